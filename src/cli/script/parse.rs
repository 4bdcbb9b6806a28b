//! Reads a script into steps.

use serde_json::{Value, json};

use crate::model::json::{Json, without_position};

pub enum Step {
    Comment(String),
    Call {
        method: String,
        params: Option<Json>,
        expected: Expectation,
    },
    Notify {
        method: String,
        params: Option<Json>,
    },
    /// Kills the sidecar. The next one opens the same database, or the scratch one of this name.
    Restart {
        database: Option<String>,
    },
}

pub struct Expectation {
    pub is_error: bool,
    pub pattern: Value,
}

/// The steps with their line numbers, or the line that is wrong and why.
pub fn parse(script: &str) -> Result<Vec<(usize, Step)>, (usize, String)> {
    let mut steps = Vec::new();
    let mut awaits_reply = false;
    for (line, statement) in statements(script.trim_start_matches('\u{feff}')) {
        let (keyword, rest) = first_word(&statement);
        match (keyword, steps.last_mut()) {
            ("<--", Some((at, Step::Call { expected, .. }))) if awaits_reply => {
                *expected = expectation(rest).map_err(|why| (line, why))?;
                *at = line;
            }
            _ => steps.push((line, step(keyword, rest, &statement).map_err(|why| (line, why))?)),
        }
        awaits_reply = keyword == "-->";
    }
    if !steps.iter().any(|(_, step)| matches!(step, Step::Call { .. })) {
        return Err((1, "the script has no request; one starts with `-->`".to_owned()));
    }
    Ok(steps)
}

/// A statement starts in the first column, and indented lines continue it.
fn statements(script: &str) -> Vec<(usize, String)> {
    let mut statements: Vec<(usize, String)> = Vec::new();
    for (index, line) in script.lines().enumerate() {
        match statements.last_mut() {
            Some((_, open)) if !open.is_empty() && line.starts_with([' ', '\t']) => open.push_str(line),
            _ => statements.push((index + 1, line.trim().to_owned())),
        }
    }
    statements
}

fn step(keyword: &str, rest: &str, statement: &str) -> Result<Step, String> {
    let request = || {
        let (method, params) = first_word(rest);
        let params = if params.is_empty() { None } else { Some(Json::parse(params).map_err(not_json)?) };
        if method.is_empty() { Err("a method name is missing".to_owned()) } else { Ok((method.to_owned(), params)) }
    };
    match keyword {
        _ if keyword.is_empty() || keyword.starts_with('#') => Ok(Step::Comment(statement.to_owned())),
        "-->" => request().map(|(method, params)| Step::Call {
            method,
            params,
            expected: Expectation { is_error: false, pattern: json!("*") },
        }),
        "notify" => request().map(|(method, params)| Step::Notify { method, params }),
        "restart" if rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
            Ok(Step::Restart { database: (!rest.is_empty()).then(|| rest.to_owned()) })
        }
        "restart" => Err("a database's name is letters, digits and `-`".to_owned()),
        "<--" => Err("a reply must directly follow its request".to_owned()),
        _ => Err("expected `-->`, `<--`, `notify`, `restart` or `#`".to_owned()),
    }
}

fn expectation(text: &str) -> Result<Expectation, String> {
    let error = text.strip_prefix("error");
    Ok(Expectation {
        is_error: error.is_some(),
        pattern: serde_json::from_str(error.unwrap_or(text)).map_err(not_json)?,
    })
}

fn not_json(error: serde_json::Error) -> String {
    format!("invalid JSON: {}", without_position(&error))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
