//! Reads a tool call as a [`CallIntent`], and tells from the call's result how much of that has happened.

use std::sync::LazyLock;

use regex::Regex;

use super::intent::{CallIntent, CommitOutput};
use super::{Tool, script, shell};
use crate::agents::kit::pattern::{Pattern, pattern};
use crate::model::entry::{Entry, Item};
use crate::model::json::{Node, Object};
use crate::model::recording::{acp_kind, acp_paths};
use crate::model::search::{searchable_text, strings_in};
use crate::model::shell_quoting;

/// For a tool that no agent's table describes: the usual input keys for a file, a command and the command's folder.
const PATH_KEYS: &[&str] =
    &["file_path", "filePath", "path", "file", "filename", "file_name", "filepath", "target_file", "absolute_path"];
const COMMAND_KEYS: &[&str] = &["command", "cmd"];
const FOLDER_KEYS: &[&str] = &["workdir", "cwd", "dir_path", "directory"];

/// What a call has done.
#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    pub changed: Vec<String>,
    pub read: Vec<String>,
    pub commits: Vec<PrintedCommit>,
}

#[derive(Debug, PartialEq)]
pub struct PrintedCommit {
    pub hash: String,
    /// The line of output that has the hash.
    pub line: String,
}

impl CallIntent {
    /// Looks the call's tool up in `tools`, and guesses if it is not there. An entry that is no call has an empty
    /// intent.
    pub fn of(tools: &[Tool], call: &Entry) -> Self {
        let mut intent = Self::default();
        let Item::ToolCall { name, input, .. } = &call.item else { return intent };
        let (input, fields) = (input.node(), input.node().object());
        let mut is_known = false;
        for tool in tools.iter().filter(|tool| tool.name() == name) {
            match *tool {
                // If the input has another shape, the call is to another agent's tool of the same name.
                Tool::Edit(_, key) | Tool::Read(_, key) | Tool::Shell(_, key) if !fields.has(key) => continue,
                Tool::ShellEach(_, key) if !fields.has(key) => continue,
                Tool::Patch(_) if !input.text().contains("*** ") => continue,
                Tool::Script(_) if !fields.first_of(COMMAND_KEYS).is_null() => continue,
                Tool::Edit(_, key) => intent.changes = strings_of(fields.get(key)),
                Tool::EditEach(_, list, key) => {
                    let items = fields.get(list).array().into_iter();
                    intent.changes = items.filter_map(|item| item.object().get(key).string()).collect();
                }
                Tool::Read(_, key) => intent.reads = strings_of(fields.get(key)),
                Tool::Patch(_) => intent.add_patch(&text_of(input), ""),
                Tool::Shell(_, key) => intent.add_command(fields.get(key), &fields),
                Tool::ShellEach(_, key) => {
                    let commands = fields.get(key).as_array().unwrap_or_else(|| vec![fields.get(key)]);
                    for command in commands {
                        intent.add_command(command, &fields);
                    }
                }
                Tool::ShellOutput(_) => intent.commit_output = CommitOutput::SummaryLine,
                Tool::Script(_) => script::add(&mut intent, &text_of(input)),
                Tool::SetTodos(..) | Tool::AddTodo(_) | Tool::UpdateTodo(_) => {}
            }
            is_known = true;
            break;
        }
        let kind = acp_kind(call);
        if !is_known {
            // The kind of call that ACP reports is a better hint than the tool's name.
            let hint = match kind.as_deref() {
                Some("other") | None => name,
                Some(kind) => kind,
            };
            intent.guess(hint, input);
        }
        match kind.as_deref() {
            Some("edit" | "delete" | "move") => intent.changes.extend(acp_paths(call)),
            Some("read") => intent.reads.extend(acp_paths(call)),
            _ => {}
        }
        intent
    }

    /// Guesses what an unknown tool does from the words in its name. Most frontends use the same few verbs.
    fn guess(&mut self, name: &str, input: Node<'_>) {
        let fields = input.object();
        let name_has_any =
            |verbs: &[&str]| NAME_WORD.find_iter(name).any(|word| verbs.contains(&&*word.as_str().to_lowercase()));
        let (paths, command) = (strings_of(fields.first_of(PATH_KEYS)), fields.first_of(COMMAND_KEYS));
        if name_has_any(&["bash", "shell", "exec", "execute", "run", "command", "terminal"]) && !command.is_null() {
            self.add_command(command, &fields);
        } else if name_has_any(&["read", "view", "open", "cat"]) || fields.tag("command") == "view" {
            self.reads = paths;
        } else if name_has_any(&[
            "edit", "editor", "write", "create", "replace", "patch", "diff", "insert", "append", "delete",
        ]) {
            self.changes = paths;
            if self.changes.is_empty() {
                self.add_patch(&text_of(input), "");
            }
        }
    }

    fn add_command(&mut self, command: Node<'_>, fields: &Object<'_>) {
        let line = command.string().unwrap_or_else(|| shell_quoting::join(strings_of(command)));
        shell::add(self, &line, &fields.first_of(FOLDER_KEYS).string().unwrap_or_default());
    }

    /// What the call has done, according to its `result`. A call without a result counts as successful.
    pub fn effects(self, result: Option<&Entry>) -> Effects {
        let is_error = matches!(result.map(|result| &result.item), Some(Item::ToolResult { is_error: Some(true), .. }));
        let report = result.and_then(|result| result.item.content()).map(|content| content.text()).unwrap_or_default();
        let has_failed = is_error || STOPPED.is_match(&report) || has_only_failed_commands(&report);

        let applied_patch_count = match PATCH_FAILURE.find(&report) {
            // A script stops at the patch that fails, and the message names a file of that one.
            Some(failure) => {
                let is_named = |path: &String| failure.as_str().contains(path.as_str());
                self.patches.iter().position(|paths| paths.iter().any(is_named)).unwrap_or(0)
            }
            None if has_failed && !PATCH_SUCCESS.is_match(&report) => 0,
            None => self.patches.len(),
        };
        let mut effects = Effects { changed: self.patches[..applied_patch_count].concat(), ..Effects::default() };
        if !has_failed {
            effects.changed.extend(self.changes);
            if let Some(result) = result {
                effects.changed.extend(acp_paths(result));
            }
            effects.read = self.reads;
        }
        if let Some(result) = result
            && self.commit_output != CommitOutput::Nowhere
        {
            let output = searchable_text(&result.item);
            // A commit stands even if the push after it fails.
            effects.commits = printed_commits(&SUMMARY_LINE, &output).collect();
            let is_quiet = effects.commits.is_empty() && self.commit_output == CommitOutput::SummaryLineOrFirstHash;
            if is_quiet && !has_failed && !NOTHING_COMMITTED.is_match(&output) {
                effects.commits.extend(printed_commits(&HASH_AT_LINE_START, &output).next());
            }
        }
        effects
    }
}

static NAME_WORD: Pattern = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
/// Codex never marks a result as an error. The output of a failed call starts with these words instead.
static STOPPED: Pattern =
    LazyLock::new(|| pattern(r"^(?:Script failed|aborted|exec command rejected|failed in sandbox|execution error)"));
static PATCH_FAILURE: Pattern =
    LazyLock::new(|| pattern(r#"(?m)(?:^|"output":")(?:apply_patch verification failed|patch rejected).*"#));
static PATCH_SUCCESS: Pattern = LazyLock::new(|| pattern(r"^Script completed|Success\. Updated the following files"));
static EXIT_CODE: Pattern =
    LazyLock::new(|| pattern(r#"(?m)(?:^Exit [Cc]ode: |^Process exited with code |"exit_code": ?)(-?[0-9]+)"#));
static NOTHING_COMMITTED: Pattern =
    LazyLock::new(|| pattern("nothing to commit|nothing added to commit|no changes added to commit"));
/// In the next two patterns, group 1 is the line and group 2 the hash. Agents may put a label or JSON before the line.
static SUMMARY_LINE: Pattern = LazyLock::new(|| {
    pattern(r#"(?m)(?:^|Output: |":")(\[(?:detached HEAD|[^\s\[]+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\].*)"#)
});
static HASH_AT_LINE_START: Pattern =
    LazyLock::new(|| pattern(r#"(?m)(?:^|Output: |"output":")((?:commit |\* )?([0-9a-f]{7,64})(?:[ \r].*|$))"#));

fn printed_commits<'a>(pattern: &'a Regex, output: &'a str) -> impl Iterator<Item = PrintedCommit> {
    pattern.captures_iter(output).map(|found| PrintedCommit { hash: found[2].to_owned(), line: found[1].to_owned() })
}

fn has_only_failed_commands(report: &str) -> bool {
    let mut codes = EXIT_CODE.captures_iter(report).peekable();
    codes.peek().is_some() && codes.all(|code| &code[1] != "0")
}

fn strings_of(value: Node<'_>) -> Vec<String> {
    let mut strings = Vec::new();
    strings_in(value, &mut strings);
    strings
}

/// All strings in a call's input. A script or a patch may be the whole input, or one member of it.
pub(super) fn text_of(input: Node<'_>) -> String {
    strings_of(input).join("\n")
}
