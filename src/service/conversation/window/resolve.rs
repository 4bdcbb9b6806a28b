//! Finding a stored log's window, and reading it whole.

use std::ops::ControlFlow;

use crate::model::content::{Content, Part};
use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::{Error, Result};
use crate::model::window::{KeptPositions, Window};
use crate::store::{Log, Reader, StoredEntry};

pub fn window_of(reader: &Reader<'_>, log: &Log, explicit_start: Option<u64>) -> Result<Window> {
    let (length, marks) = (log.state.tip.length, log.state.tip.marks);
    let anchor = match (explicit_start.or(marks.pinned_start), marks.handoff) {
        (Some(start), _) if start > length => {
            return Err(Error::invalid_param("windowStart", format!("must be from 0 to {length}, the entry count")));
        }
        (None, Some(anchor)) => anchor,
        (start, handoff) => return Ok(Window::starting_at(start.unwrap_or(0), length, handoff)),
    };
    let entry = reader.entry_at(log, anchor)?.decode()?;
    let kept = entry.item.as_handoff().unwrap_or(&Kept::Nothing {});
    let positions =
        kept.ids().iter().filter_map(|id| reader.position(log, id).transpose()).collect::<Result<Vec<_>>>()?;
    let kept = match (kept, &positions[..]) {
        (Kept::From { .. }, &[first]) => KeptPositions::From(first),
        _ => KeptPositions::Listed(positions),
    };
    Ok(Window::after_handoff(anchor, kept, length))
}

/// All of the window, decoded.
pub fn whole_window(reader: &Reader<'_>, log: &Log) -> Result<Vec<Entry>> {
    entries_of(reader, log, &window_of(reader, log, None)?)
}

pub fn entries_of(reader: &Reader<'_>, log: &Log, window: &Window) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    reader.each_entry(log, window.runs(), |entry| {
        if window.shows(entry.position, entry.visibility, entry.excluded) {
            entries.push(with_signers(reader, log, &entry)?);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(entries)
}

/// Reasoning that names no provider is from the one of its time, which the session may since have left.
fn with_signers(reader: &Reader<'_>, log: &Log, stored: &StoredEntry) -> Result<Entry> {
    let mut entry = stored.decode()?;
    if let Item::Message { content: Content::Blocks(blocks), .. } = &mut entry.item {
        for block in blocks {
            if let Part::Thinking(thinking) = &mut block.part
                && thinking.signature.is_some()
                && thinking.provider.is_none()
            {
                thinking.provider = reader.config_at(log, &stored.id)?.and_then(|config| config.provider());
            }
        }
    }
    Ok(entry)
}
