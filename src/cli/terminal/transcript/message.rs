//! How messages are laid out, and what agents add to them.

use super::layout::Layout;
use crate::agents::boilerplate;
use crate::cli::terminal::line::Line;
use crate::cli::terminal::{DIM, PLAIN, text};
use crate::model::content::{Content, Part};
use crate::model::entry::Item;
use crate::model::search;

/// Goes before what no person or model said.
const ASIDE: &str = "┆ ";

pub fn prose(layout: &mut Layout, content: &Content) {
    for block in content.blocks().iter() {
        match &block.part {
            Part::Text { text } => layout.markdown(text, PLAIN),
            Part::Thinking(thinking) if layout.is_full() => layout.markdown(&thinking.text, DIM.italic()),
            Part::Thinking(_) => {}
            Part::Json { value } => layout.wrapped("", Line::new(PLAIN, value.text())),
            attachment => layout.wrapped("", Line::new(DIM, &attachment.to_text())),
        }
    }
}

/// What a person sent. Folded, that is without what their agent put around it.
pub fn prompt(layout: &mut Layout, content: &Content) {
    let typed = if layout.is_full() { None } else { boilerplate::typed_part(content) };
    let Some(typed) = typed else { return prose(layout, content) };
    layout.markdown(&typed, PLAIN);
    for block in content.blocks().iter().filter(|block| matches!(block.part, Part::Image(_) | Part::File(_))) {
        layout.wrapped("", Line::new(DIM, &block.part.to_text()));
    }
    let added = content.text().trim().lines().count().saturating_sub(typed.lines().count()).max(1);
    layout.wrapped(ASIDE, Line::new(DIM, &format!("added by the agent ({})", text::counted(added, "line"))));
}

/// What an agent or its host wrote into the conversation. Folded, one line says what it is.
pub fn injected(layout: &mut Layout, content: &Content) {
    let whole: Vec<_> = content.blocks().iter().map(|block| block.part.to_text()).collect();
    let whole = whole.join("\n");
    if layout.is_full() {
        return layout.verbatim(ASIDE, &whole, DIM);
    }
    let text = boilerplate::typed_part(content).unwrap_or(whole);
    let Some(first_line) = text.trim().lines().next() else { return };
    let tag = first_line.strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
    let size = match text.trim().lines().count() {
        1 => String::new(),
        count => format!(" ({count} lines)"),
    };
    layout.clipped(Line::new(DIM, ASIDE).and(DIM, tag.unwrap_or(first_line)), Line::new(DIM, &size));
}

pub fn event(layout: &mut Layout, name: &str, item: &Item) {
    if layout.is_full() {
        layout.verbatim(ASIDE, &format!("{name}\n{}", search::texts(item).join("\n")), DIM);
    }
}
