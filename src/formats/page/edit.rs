//! Shows what a tool call does to files, as diffs. It recognises an edit by the names of the call's arguments.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::argument_names::path_in;
use crate::formats::patch;
use crate::model::json::{Json, Object};
use crate::model::search::strings_in;

/// The names of the text to replace, and of its replacement.
const REPLACEMENTS: [(&str, &str); 5] = [
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_text", "new_text"),
    ("old_str", "new_str"),
];
/// The name of a list of replacements.
const REPLACEMENT_LIST: &str = "edits";
/// The names of a file's whole new text.
const CONTENTS: [&str; 3] = ["content", "file_text", "new_source"];

const CONTEXT_LINES: usize = 3;
/// The time limit for computing a diff. A diff that hits it is still correct, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub struct Edit {
    pub path: String,
    pub action: Action,
    /// Each starts with `+`, `-` or a space, or with `@@` between two places in the file.
    pub lines: Vec<String>,
}

#[derive(PartialEq, Eq)]
pub enum Action {
    Change,
    Write,
    Delete,
    MoveTo(String),
}

impl Edit {
    /// The file, and what happens to it if the lines do not tell.
    pub fn label(&self) -> String {
        match &self.action {
            Action::Change | Action::Write => self.path.clone(),
            Action::Delete => format!("{} (deleted)", self.path),
            Action::MoveTo(path) => format!("{} (moved to {path})", self.path),
        }
    }
}

pub fn edits(input: &Json) -> Vec<Edit> {
    if let Some(edit) = edit_in_arguments(&input.node().object()) {
        return vec![edit];
    }
    let mut strings = Vec::new();
    strings_in(input.node(), &mut strings);
    strings.iter().flat_map(|text| patch::patches_in(text)).flat_map(|patch| edits_of_patch(&patch)).collect()
}

/// Whether [`edits`] makes its lines from the argument with this name.
pub fn is_edit_argument(name: &str) -> bool {
    name == REPLACEMENT_LIST
        || CONTENTS.contains(&name)
        || REPLACEMENTS.iter().any(|(old, new)| [*old, *new].contains(&name))
}

fn edit_in_arguments(arguments: &Object<'_>) -> Option<Edit> {
    let path = path_in(arguments)?;
    let listed = arguments.get(REPLACEMENT_LIST).array().into_iter().map(|each| replacement(&each.object()));
    let mut replacements = listed.collect::<Option<Vec<_>>>()?;
    replacements.extend(replacement(arguments));
    if !replacements.is_empty() {
        let hunks: Vec<_> = replacements.iter().flat_map(|(old, new)| hunks(old, new)).collect();
        return Some(Edit { path, action: Action::Change, lines: hunks.join(&"@@".to_owned()) });
    }
    let content = arguments.first_of(&CONTENTS).string()?;
    Some(Edit { path, action: Action::Write, lines: content.lines().map(|line| format!("+{line}")).collect() })
}

fn replacement(arguments: &Object<'_>) -> Option<(String, String)> {
    REPLACEMENTS.iter().find_map(|(old, new)| arguments.get(old).string().zip(arguments.get(new).string()))
}

/// Each run of changed lines, with some lines around it.
fn hunks(old: &str, new: &str) -> Vec<Vec<String>> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIME));
    let mut hunks = Vec::new();
    for group in similar::group_diff_ops(steps, CONTEXT_LINES) {
        let mut lines = Vec::new();
        for (tag, in_old, in_new) in group.iter().map(|step| step.as_tag_tuple()) {
            if tag == DiffTag::Equal {
                lines.extend(old[in_old].iter().map(|line| format!(" {line}")));
            } else {
                lines.extend(old[in_old].iter().map(|line| format!("-{line}")));
                lines.extend(new[in_new].iter().map(|line| format!("+{line}")));
            }
        }
        hunks.push(lines);
    }
    hunks
}

fn edits_of_patch(patch: &str) -> Vec<Edit> {
    let mut edits = Vec::<Edit>::new();
    for line in patch.lines() {
        let file = |path: &str, action| Edit { path: path.to_owned(), action, lines: Vec::new() };
        match (patch::header(line), edits.last_mut()) {
            (Some((patch::Header::Add, path)), _) => edits.push(file(path, Action::Write)),
            (Some((patch::Header::Update, path)), _) => edits.push(file(path, Action::Change)),
            (Some((patch::Header::Delete, path)), _) => edits.push(file(path, Action::Delete)),
            (Some((patch::Header::MoveTo, path)), Some(edit)) => edit.action = Action::MoveTo(path.to_owned()),
            (_, Some(edit)) if line == "*** End of File" || line == "@@" && edit.lines.is_empty() => {}
            (_, Some(edit)) => edit.lines.push(line.to_owned()),
            (_, None) => {}
        }
    }
    edits
}
