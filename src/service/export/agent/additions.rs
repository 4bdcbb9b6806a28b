//! Finds the entries that a session has gained since an agent's file was last in step with it.

use std::collections::HashSet;
use std::ops::ControlFlow;

use crate::model::entry::Item;
use crate::model::error::Result;
use crate::model::record::{Op, Visibility};
use crate::model::window::Window;
use crate::service::conversation::window::{WindowEntries, window_of};
use crate::store::{Log, Reader};

/// Finds the position of the first entry that was added after the first `known` conversation records. If there is none,
/// that is the branch's length.
///
/// It returns `None` if anything but appending has happened since, such as a rewind, because that cannot be added to a
/// file.
pub fn start(reader: &Reader<'_>, log: &Log, known: u64) -> Result<Option<u64>> {
    let length = log.state.tip.length;
    let mut conversation = (1..).zip(reader.fingerprints(log)?).filter(|(_, record)| record.is_conversation);
    let Some((first, _)) = conversation.nth(known as usize) else { return Ok(Some(length)) };
    let (mut appended, mut is_plain) = (Vec::new(), true);
    reader.each_record(log, first..=log.state.records, |stored| {
        match &stored.record.header().op {
            Op::Entry { id, .. } => appended.push(id.clone()),
            Op::Revise { id, .. } | Op::Exclude { id, .. } if appended.iter().rev().any(|added| added == id) => {}
            op => is_plain &= !op.is_conversation(),
        }
        Ok(())
    })?;
    // They have to be the end of the active branch, one after the other.
    if !is_plain {
        return Ok(None);
    }
    let Some(start) = length.checked_sub(appended.len() as u64) else { return Ok(None) };
    let mut appended = appended.into_iter();
    let added = Window::starting_at(start, length, None);
    reader.each_entry(log, added.runs(), |entry| {
        is_plain &= appended.next() == Some(entry.id) && entry.visibility != Visibility::Handoff;
        Ok(ControlFlow::Continue(()))
    })?;
    Ok((is_plain && !answers_earlier_call(reader, log, added)?).then_some(start))
}

/// Whether `added` has the result of a call that was made before it. A turn holds a call together with its result, so
/// that one cannot be added to a file.
fn answers_earlier_call(reader: &Reader<'_>, log: &Log, added: Window) -> Result<bool> {
    let (mut called, mut unmatched) = (HashSet::new(), HashSet::new());
    for entry in WindowEntries::new(reader, log, added) {
        match entry?.1.item {
            Item::ToolCall { call_id, .. } => {
                called.insert(call_id);
            }
            Item::ToolResult { call_id, .. } if !called.contains(&call_id) => {
                unmatched.insert(call_id);
            }
            _ => {}
        }
    }
    if unmatched.is_empty() {
        return Ok(false);
    }
    for entry in WindowEntries::new(reader, log, window_of(reader, log, None)?) {
        if matches!(entry?.1.item, Item::ToolCall { call_id, .. } if unmatched.contains(&call_id)) {
            return Ok(true);
        }
    }
    Ok(false)
}
