//! What Codex writes in the user's name, or around what they typed and what a command printed.

use crate::agents::kit::Wrapper::{self, Heading, Notice, Tag};
use crate::model::json::Object;

const SUMMARY_OPENING: &str = "Another language model started to solve this problem";

/// Text that describes the agent's own tools and surroundings. It would mislead any other agent, and makes no entry.
pub const SETUP: &[Wrapper] = &[
    Tag("apps_instructions"),
    Tag("collaboration_mode"),
    Tag("environment_context"),
    Tag("model_switch"),
    Notice("<permissions instructions>"),
    Tag("personality_spec"),
    Tag("plugins_instructions"),
    Tag("skills_instructions"),
];

pub const WRAPPERS: &[Wrapper] = &[
    // Context from the editor and the desktop app.
    Heading("## My request for Codex:"),
    Notice("# Context from my IDE setup"),
    Notice("# Diff comments"),
    Notice("# Files mentioned by the user"),
    Notice("# In app browser"),
    Notice("# Review findings"),
    Notice("# Selected text"),
    Tag("ide_selection"),
    // Instructions, skills and plugins.
    Notice("# AGENTS.md instructions"),
    Tag("hook_prompt"),
    Tag("recommended_plugins"),
    Tag("skill"),
    Tag("user_instructions"),
    // What keeps the agent going, or stops it.
    Tag("codex_internal_context"),
    Tag("goal_context"),
    Tag("heartbeat"),
    Tag("turn_aborted"),
    // Commands, other agents and summaries.
    Tag("subagent_notification"),
    Tag("user_action"),
    Tag("user_shell_command"),
    Notice(SUMMARY_OPENING),
];

/// How the lines start that come before a command's output.
const REPORT_LINES: [&str; 9] = [
    "Chunk ID: ",
    "Exit code: ",
    "Original token count: ",
    "Process exited with code ",
    "Process running with session ID ",
    "Script completed",
    "Script failed",
    "Total output lines: ",
    "Wall time",
];

/// What a command printed, after its exit code if it failed. The report is lines of text, or JSON.
pub fn unwrap_tool_output(result: &str) -> Option<String> {
    let (exit_code, output) = json_report(result).or_else(|| text_report(result))?;
    Some(if ["", "0"].contains(&exit_code.as_str()) { output } else { format!("exit code {exit_code}\n{output}") })
}

/// A summary without the line that introduces it.
pub fn unwrap_injected_text(injected: &str) -> Option<String> {
    let (_, summary) = injected.strip_prefix(SUMMARY_OPENING)?.split_once('\n')?;
    Some(summary.trim().to_owned())
}

fn json_report(result: &str) -> Option<(String, String)> {
    let report = Object::parse(result).ok()?;
    let exit_code = report.member("exit_code").or_else(|| report.get("metadata").object().member("exit_code"))?;
    Some((exit_code.text().to_owned(), report.get("output").string()?))
}

fn text_report(result: &str) -> Option<(String, String)> {
    let (report, output) = result.split_once("\nOutput:")?;
    if !report.lines().all(|line| REPORT_LINES.iter().any(|start| line.starts_with(start))) {
        return None;
    }
    let exit_code = report
        .lines()
        .find_map(|line| line.strip_prefix("Exit code: ").or_else(|| line.strip_prefix("Process exited with code ")));
    Some((exit_code.unwrap_or_default().to_owned(), output.trim_start_matches('\n').to_owned()))
}
