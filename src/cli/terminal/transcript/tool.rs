//! How a tool call is laid out, with its diffs and its result.

use super::layout::Layout;
use crate::agents::boilerplate;
use crate::cli::terminal::line::Line;
use crate::cli::terminal::{BAD, BOLD, DIM, GOOD, NOTICE, PLAIN, style_of_diff_line, text};
use crate::formats::page::edit::{self, Action, Edit};
use crate::formats::page::tool;
use crate::model::entry::{Entry, Item};
use crate::model::json::Json;

const INDENT: &str = "  ";
const OUTPUT: &str = "  │ ";

// How much of each part is shown, unless all is asked for.
const COMMAND_LINES: usize = 4;
const OUTPUT_LINES: usize = 3;
const ERROR_LINES: usize = 8;
const CHANGED_LINES: usize = 40;
const WRITTEN_LINES: usize = 10;
const ARGUMENT_COLUMNS: usize = 120;

/// Paths below `folder` are shown without it.
pub fn call(layout: &mut Layout, name: &str, input: &Json, result: Option<&Entry>, folder: Option<&str>) {
    let (edits, subject, todos) = (edit::edits(input), tool::subject(input), tool::todos(input));
    let named_edit = edits.first().filter(|edit| edits.len() == 1 && edit.label() == subject);
    // The diffs say what a patch does, so the line that applies it is enough.
    let subject = if edits.is_empty() { subject.trim() } else { subject.lines().next().unwrap_or_default() };
    let (first_line, other_lines) = subject.split_once('\n').unwrap_or((subject, ""));

    let mut title = Line::new(NOTICE.bold(), name).and(PLAIN, " ").and(PLAIN, below(folder, first_line));
    // A call that names nothing, such as one with only numbers or lists, is told by its arguments.
    let has_arguments = input.node().object().iter().next().is_some();
    if has_arguments && subject.is_empty() && edits.is_empty() && todos.is_empty() && !layout.is_full() {
        title.push(DIM, &text::clip(input.text(), ARGUMENT_COLUMNS));
    }
    if let Some(edit) = named_edit {
        title = title.followed_by(size(edit));
    }
    title = match result.map(|result| &result.item) {
        Some(Item::ToolResult { is_error: Some(true), .. }) => title.trim_end().and(BAD, " (failed)"),
        Some(_) => title,
        None => title.trim_end().and(DIM, " (no result)"),
    };
    layout.hanging(Line::new(NOTICE, "→ "), INDENT, title);

    if layout.is_full() {
        arguments(layout, input, &edits, first_line);
    } else {
        layout.excerpt(INDENT, other_lines, PLAIN, COMMAND_LINES);
        for (text, is_done) in todos {
            layout.hanging(
                Line::new(DIM, if is_done { "  [x] " } else { "  [ ] " }),
                "      ",
                Line::new(PLAIN, &text),
            );
        }
    }
    for edit in &edits {
        if named_edit.is_none() {
            layout.wrapped(INDENT, Line::new(BOLD, below(folder, &edit.label())).followed_by(size(edit)));
        }
        diff(layout, edit);
    }
    if let Some(result) = result {
        // An edit's result mostly repeats it.
        output(layout, result, if named_edit.is_some() { 1 } else { OUTPUT_LINES });
    }
}

pub fn lone_result(layout: &mut Layout, result: &Entry) {
    layout.wrapped("", Line::new(NOTICE, "→ ").and(DIM, "a result without its call"));
    output(layout, result, OUTPUT_LINES);
}

fn below<'a>(folder: Option<&str>, path: &'a str) -> &'a str {
    folder.and_then(|folder| path.strip_prefix(folder)?.strip_prefix(['/', '\\'])).unwrap_or(path)
}

/// All that the title and the diffs do not say.
fn arguments(layout: &mut Layout, input: &Json, edits: &[Edit], title: &str) {
    for argument in tool::arguments_beside(input, edits).iter().filter(|argument| argument.text != title) {
        if argument.label.is_empty() {
            layout.verbatim(INDENT, &argument.text, DIM);
        } else {
            layout.wrapped(INDENT, Line::new(DIM, &format!("{}:", argument.label)));
            layout.verbatim("    ", &argument.text, PLAIN);
        }
    }
}

/// How many lines an edit adds and removes.
fn size(edit: &Edit) -> Line {
    let mut size = Line::default();
    for (sign, style) in [('+', GOOD), ('-', BAD)] {
        let count = edit.lines.iter().filter(|line| line.starts_with(sign)).count();
        if count > 0 {
            size.push(style, &format!(" {sign}{count}"));
        }
    }
    size
}

fn diff(layout: &mut Layout, edit: &Edit) {
    let most = if edit.action == Action::Write { WRITTEN_LINES } else { CHANGED_LINES };
    let shown = layout.unfolded(edit.lines.len(), most);
    for line in &edit.lines[..shown] {
        let style = style_of_diff_line(line);
        let (sign, code) = line.split_at_checked(1).unwrap_or(("", line));
        layout.code(Line::new(PLAIN, INDENT).and(style, sign), "   ", Line::new(style, code));
    }
    layout.fold_mark(INDENT, edit.lines.len() - shown);
}

fn output(layout: &mut Layout, result: &Entry, most: usize) {
    let Item::ToolResult { content, is_error, .. } = &result.item else { return };
    let (style, most) = if *is_error == Some(true) { (BAD, ERROR_LINES) } else { (DIM, most) };
    let texts: Vec<_> = content.blocks().iter().map(|block| block.part.to_text()).collect();
    if layout.is_full() {
        return layout.verbatim(OUTPUT, &texts.join("\n"), style);
    }
    let bare: Vec<_> = texts.iter().map(|text| boilerplate::unwrap_tool_output(text)).collect();
    layout.excerpt(OUTPUT, &bare.join("\n"), style, most);
}
