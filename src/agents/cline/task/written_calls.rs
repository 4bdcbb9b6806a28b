//! Calls that a model has written into its text, as an element with one more for each argument.

use crate::model::json::{Json, Members};

const TOOLS: &[&str] = &[
    "access_mcp_resource",
    "act_mode_respond",
    "apply_patch",
    "ask_followup_question",
    "attempt_completion",
    "browser_action",
    "condense",
    "execute_command",
    "focus_chain",
    "generate_explanation",
    "list_code_definition_names",
    "list_files",
    "load_mcp_documentation",
    "new_rule",
    "new_task",
    "plan_mode_respond",
    "plan_mode_response",
    "read_file",
    "replace_in_file",
    "report_bug",
    "search_files",
    "summarize_task",
    "use_mcp_tool",
    "use_skill",
    "use_subagents",
    "web_fetch",
    "web_search",
    "write_to_file",
];
/// The arguments that hold a file's text, in which any tag may occur.
const FILE_TEXTS: [&str; 2] = ["content", "diff"];

pub enum Piece<'t> {
    Text(&'t str),
    Call { name: &'t str, input: Json },
}

/// A call that was never closed has not run, and is text.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((start, name)) = opening_tags(rest).find(|(_, name)| TOOLS.contains(name))
        && let Some((inside, after)) = rest[start + name.len() + 2..].split_once(&format!("</{name}>"))
    {
        pieces.extend([Piece::Text(&rest[..start]), Piece::Call { name, input: arguments(inside) }]);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.trim().is_empty()));
    pieces
}

fn arguments(mut rest: &str) -> Json {
    let mut arguments = Vec::new();
    while let Some((start, name)) = opening_tags(rest).next() {
        let (inside, closing) = (&rest[start + name.len() + 2..], format!("</{name}>"));
        let parts = if FILE_TEXTS.contains(&name) { inside.rsplit_once(&closing) } else { inside.split_once(&closing) };
        let (value, after) = parts.unwrap_or((inside, ""));
        arguments.push((name, Json::of(value.trim())));
        rest = after;
    }
    Json::of(&Members::from_iter(arguments))
}

/// Each one's place and name.
fn opening_tags(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('<').filter_map(move |(start, _)| {
        let rest = &text[start + 1..];
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
        (!name.is_empty() && after.starts_with('>')).then_some((start, name))
    })
}
