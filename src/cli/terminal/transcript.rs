//! A conversation as styled lines, for `show` and for the screen's preview.

use crate::model::search;
use anstyle::Style;

use super::{ACCENT, BAD, BOLD, DIM, GOOD, NOTICE, PLAIN, text};
use crate::formats::page::text::printable;
use crate::formats::page::tool::gist;
use crate::model::content::{Content, Part};
use crate::model::entry::{Decision, Entry, Item, Role};

pub const WINDOW_MARK: (Style, &str) = (NOTICE, "── the window begins here ──");

/// How many lines are shown of what no person or model said, unless all is asked for.
const ASIDE_LINES: usize = 3;

pub struct Lines {
    /// Who speaks. Calls, results and events go on under the heading before them.
    pub heading: Option<(Style, String)>,
    pub body: Vec<(Style, String)>,
}

/// Unless `is_full`, reasoning and events are left out, and tools' output and injected text are cut.
pub fn lines(entry: &Entry, is_full: bool) -> Lines {
    let aside = if is_full { usize::MAX } else { ASIDE_LINES };
    let (heading, body) = match &entry.item {
        Item::Message { role: Role::User, content, synthetic: false } => {
            (Some((ACCENT.bold(), "You".to_owned())), said(content, PLAIN, is_full))
        }
        Item::Message { role: Role::Assistant, content, .. } => {
            let body = said(content, PLAIN, is_full);
            ((!body.is_empty()).then(|| (GOOD.bold(), "Agent".to_owned())), body)
        }
        Item::Message { content, .. } => (Some((DIM, "Context".to_owned())), cut(said(content, DIM, is_full), aside)),
        Item::Anchor { content, .. } if entry.item.as_handoff().is_some() && content.text().is_empty() => {
            (Some((BOLD, "Context cleared".to_owned())), Vec::new())
        }
        Item::Anchor { anchor_type, content, .. } => {
            let name = if entry.item.as_handoff().is_some() { "Summary" } else { anchor_type };
            (Some((BOLD, text::one_line(name))), said(content, PLAIN, is_full))
        }
        Item::ToolCall { name, input, .. } => {
            let input = if is_full { input.to_string() } else { gist(input) };
            (None, split(&format!("→ {name} {input}"), NOTICE))
        }
        Item::ToolResult { content, is_error, .. } => {
            let output = cut(said(content, if *is_error == Some(true) { BAD } else { DIM }, is_full), aside);
            (None, output.into_iter().map(|(style, line)| (style, format!("  {line}"))).collect())
        }
        Item::Approval { decision, reason, .. } => {
            (None, split(&format!("  {}", Decision::describe(*decision, reason.as_deref())), NOTICE))
        }
        Item::Event { name, .. } if is_full => {
            (None, split(format!("· {name}\n{}", search::texts(&entry.item).join("\n")).trim_end(), DIM))
        }
        Item::Event { .. } => (None, Vec::new()),
    };
    let note = match entry {
        Entry { excluded: true, .. } => " (left out of the window)",
        Entry { partial: true, .. } => " (unfinished)",
        Entry { pinned: true, .. } => " (pinned: first in every window)",
        _ => "",
    };
    Lines { heading: heading.map(|(style, name)| (style, name + note)), body }
}

fn said(content: &Content, style: Style, is_full: bool) -> Vec<(Style, String)> {
    let blocks = content.blocks();
    let lines = blocks.iter().flat_map(|block| match &block.part {
        Part::Text { text } => split(text, style),
        Part::Thinking(thinking) if is_full => split(&thinking.text, DIM.italic()),
        Part::Thinking(_) => Vec::new(),
        Part::Json { value } => split(value.text(), style),
        Part::Image(_) | Part::File(_) | Part::Opaque { .. } => split(&block.part.to_text(), DIM),
    });
    lines.collect()
}

fn split(text: &str, style: Style) -> Vec<(Style, String)> {
    printable(text).trim_end().lines().map(|line| (style, line.replace('\t', "    "))).collect()
}

pub fn cut(mut lines: Vec<(Style, String)>, most: usize) -> Vec<(Style, String)> {
    if let Some(more) = lines.len().checked_sub(most).filter(|&more| more > 1) {
        lines.truncate(most);
        lines.push((DIM, format!("… {more} more lines")));
    }
    lines
}
