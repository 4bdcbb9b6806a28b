//! How messages are laid out, and what agents add to them.

use super::layout::Layout;
use crate::agents::boilerplate;
use crate::cli::terminal::line::Line;
use crate::cli::terminal::{DIM, PLAIN, text};
use crate::model::content::{Content, Part};
use crate::model::entry::Item;
use crate::model::search;

/// Goes before what the person and the model did not say to each other.
const ASIDE: &str = "┆ ";

pub fn reply(layout: &mut Layout, content: &Content) {
    for block in content.blocks().iter() {
        match &block.part {
            Part::Text { text } => layout.markdown("", text, PLAIN),
            other => non_text_part(layout, other),
        }
    }
}

/// What a person sent. Folded, that is without what their agent put around it.
pub fn prompt(layout: &mut Layout, content: &Content) {
    if !layout.is_full()
        && let Some(typed) = boilerplate::typed_part(content)
    {
        layout.as_typed(&typed);
        for block in content.blocks().iter().filter(|block| matches!(block.part, Part::Image(_) | Part::File(_))) {
            non_text_part(layout, &block.part);
        }
        return added_by_agent(layout, content, &typed);
    }
    for block in content.blocks().iter() {
        match &block.part {
            Part::Text { text } => layout.as_typed(text),
            other => non_text_part(layout, other),
        }
    }
}

/// What an anchor holds. Folded, that is without the words with which an agent hands it to the model.
pub fn summary(layout: &mut Layout, content: &Content) {
    if !layout.is_full()
        && let Some(bare) = boilerplate::unwrap_injected_text(&content.text())
    {
        layout.markdown("", &bare, PLAIN);
        added_by_agent(layout, content, &bare);
    } else {
        reply(layout, content);
    }
}

fn non_text_part(layout: &mut Layout, part: &Part) {
    match part {
        Part::Thinking(thinking) if layout.is_full() && !thinking.text.trim().is_empty() => {
            layout.markdown(ASIDE, &format!("reasoning\n{}", thinking.text.trim()), DIM.italic());
        }
        Part::Thinking(_) => {}
        Part::Json { value } => layout.wrapped("", Line::new(PLAIN, value.text())),
        attachment => layout.wrapped("", Line::new(DIM, &attachment.to_text())),
    }
}

/// Says how much more than `shown` there is.
fn added_by_agent(layout: &mut Layout, content: &Content, shown: &str) {
    let added = content.text().trim().lines().count().saturating_sub(shown.lines().count()).max(1);
    layout.wrapped(ASIDE, Line::new(DIM, &format!("added by the agent ({})", text::counted(added, "line"))));
}

/// What an agent or its host wrote into the conversation. Folded, one line says what it is.
pub fn injected(layout: &mut Layout, content: &Content) {
    let whole: Vec<_> = content.blocks().iter().map(|block| block.part.to_text()).collect();
    let whole = whole.join("\n");
    if layout.is_full() {
        return layout.verbatim(ASIDE, &whole, DIM);
    }
    let text = boilerplate::typed_part(content).or_else(|| boilerplate::unwrap_injected_text(&whole)).unwrap_or(whole);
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
