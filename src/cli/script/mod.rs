//! `threadkeep script`: the protocol's test client. `protocol/script.md` describes its files.

mod parse;
mod pattern;
mod sidecar;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Args;
use serde_json::{Value, json};

use crate::model::json::Json;
use parse::{Expectation, Step};
use pattern::Variables;
use sidecar::Sidecar;

/// Replies are shown on one line up to this width, and strings in them are cut at it.
const WIDTH: usize = 100;

#[derive(Args)]
pub struct ScriptArgs {
    /// The script, such as protocol/examples/tour.rpc
    file: PathBuf,
    /// Start on this database instead of a scratch one
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Show whole replies, not only the parts that the script looks at
    #[arg(long)]
    full: bool,
}

pub fn run(args: &ScriptArgs) -> anyhow::Result<ExitCode> {
    let name = args.file.display();
    let text = std::fs::read_to_string(&args.file).with_context(|| format!("cannot read {name}"))?;
    let steps = parse::parse(&text).map_err(|(line, why)| anyhow::anyhow!("{name}:{line}: {why}"))?;
    let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
    let here = std::path::absolute(&args.file)?.parent().map(Path::to_owned).unwrap_or_default();

    let mut player = Player {
        variables: Variables::from([("scratch", json!(scratch.path())), ("here", json!(here))]),
        database: args.db.clone().unwrap_or_else(|| scratch.path().join("sessions.db")),
        scratch: scratch.path(),
        sidecar: None,
        full: args.full,
        checked: 0,
    };
    for (line, step) in steps {
        player.play(step).with_context(|| format!("{name}:{line}"))?;
    }
    if let Some(sidecar) = player.sidecar.take() {
        sidecar.close()?;
    }
    print_line(&format!("\nok: {} replies as expected", player.checked));
    Ok(ExitCode::SUCCESS)
}

struct Player<'a> {
    variables: Variables,
    scratch: &'a Path,
    database: PathBuf,
    /// Started by the first request that needs it.
    sidecar: Option<Sidecar>,
    full: bool,
    checked: usize,
}

impl Player<'_> {
    fn play(&mut self, step: Step) -> anyhow::Result<()> {
        match step {
            Step::Comment(text) => print_line(&text),
            Step::Restart { database } => {
                self.sidecar = None;
                print_line(&format!("restart {}", database.as_deref().unwrap_or("(kill -9)")));
                if let Some(name) = database {
                    self.database = self.scratch.join(name).with_extension("db");
                }
            }
            Step::Notify { method, params } => {
                let params = self.fill_in("notify", &method, params)?;
                self.sidecar()?.notify(&method, &params)?;
            }
            Step::Call { method, params, expected } => {
                let params = self.fill_in("-->", &method, params)?;
                let reply =
                    self.sidecar()?.call(&method, &params, |method, params| show(&format!("<.. {method}"), params))?;
                self.check(expected, reply)?;
            }
        }
        Ok(())
    }

    fn fill_in(&self, arrow: &str, method: &str, params: Option<Json>) -> anyhow::Result<String> {
        let params = params.map_or(Ok("{}".to_owned()), |params| self.variables.substitute(params.node()))?;
        show(&format!("{arrow} {method}"), &serde_json::from_str(&params).unwrap_or_else(|_| json!(params)));
        Ok(params)
    }

    fn check(&mut self, expected: Expectation, reply: Result<Value, Value>) -> anyhow::Result<()> {
        let (arrow, actual) = match reply {
            Ok(result) => ("<--", result),
            Err(error) => ("<-- error", error),
        };
        let expected_arrow = if expected.is_error { "<-- error" } else { "<--" };
        let comparison = self.variables.compare(&expected.pattern, &actual);
        if arrow == expected_arrow && comparison.expected == comparison.actual {
            self.checked += 1;
            match expected.pattern.as_str() {
                _ if self.full => show(arrow, &actual),
                Some("*") => print_line(&format!("{arrow} ok")),
                _ => show(arrow, &comparison.actual),
            }
            return Ok(());
        }
        let actual = if arrow == expected_arrow { comparison.actual } else { actual };
        let (expected, actual) =
            (format!("{expected_arrow} {:#}\n", comparison.expected), format!("{arrow} {actual:#}\n"));
        let diff = similar::TextDiff::from_lines(&expected, &actual);
        bail!("the reply is not as expected\n{}", diff.unified_diff().header("expected", "actual"));
    }

    fn sidecar(&mut self) -> anyhow::Result<&mut Sidecar> {
        let sidecar = match self.sidecar.take() {
            Some(running) => running,
            None => Sidecar::spawn(&self.database, self.scratch)?,
        };
        Ok(self.sidecar.insert(sidecar))
    }
}

fn show(label: &str, value: &Value) {
    print_line(&format!("{label} {}", layout(value, label.len(), 4)));
}

/// JSON on as few lines as keep it readable.
fn layout(value: &Value, column: usize, indent: usize) -> String {
    let flat = value.to_string();
    let nested = |prefix: String, value| {
        format!("\n{:indent$}  {prefix}{}", "", layout(value, indent + prefix.len(), indent + 2))
    };
    let (open, members, close): (_, Vec<_>, _) = match value {
        _ if column + flat.chars().count() <= WIDTH => return flat,
        Value::Array(items) => ('[', items.iter().map(|item| nested(String::new(), item)).collect(), ']'),
        Value::Object(members) => {
            ('{', members.iter().map(|(key, item)| nested(format!("{}: ", json!(key)), item)).collect(), '}')
        }
        _ if flat.chars().count() > WIDTH => return flat.chars().take(WIDTH).chain("…".chars()).collect(),
        _ => return flat,
    };
    format!("{open}{}\n{:indent$}{close}", members.join(","), "")
}

/// The verdict is the exit status, so a closed stdout is no reason to stop.
fn print_line(text: &str) {
    // JSON escapes the C0 controls, but not DEL and the C1 ones.
    let text = text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    writeln!(io::stdout(), "{text}").ok();
}
