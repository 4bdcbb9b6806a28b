//! One session's entries as redacted text, by their number.

use super::Recall;
use crate::model::content::{Content, Part};
use crate::model::entry::{Decision, Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::id::EntryId;
use crate::model::json::{Json, Node};
use crate::model::session::Session;
use crate::store::{Reader, StoredEntry, StoredSession};

pub struct Transcript<'a> {
    pub session: Session,
    recall: &'a Recall,
    reader: &'a Reader<'a>,
    stored: StoredSession,
    /// Present once the entries that a rewind has left behind count too.
    every_entry: Option<Vec<EntryId>>,
}

impl<'a> Transcript<'a> {
    pub(super) fn new(recall: &'a Recall, reader: &'a Reader<'a>, stored: StoredSession) -> Result<Self> {
        Ok(Self { session: recall.describe(reader, &stored)?, recall, reader, stored, every_entry: None })
    }

    /// From now on, it has the entries of all branches, in the order in which they were added.
    pub fn include_all_branches(&mut self) -> Result<()> {
        self.every_entry = Some(self.reader.every_entry_id(&self.stored.log)?);
        Ok(())
    }

    pub fn has_all_branches(&self) -> bool {
        self.every_entry.is_some()
    }

    pub fn entry_count(&self) -> usize {
        self.every_entry.as_ref().map_or(self.stored.log.state.tip.length as usize, Vec::len)
    }

    /// The number of the entry that has the id `start`, or is the only one whose id starts so, as the command line
    /// prints it. If a rewind has left that behind, all branches are included.
    pub fn find(&mut self, start: &str) -> Result<usize> {
        let unknown =
            || Error::invalid_param("around", "is no entry of this session; give an entryId of one of its hits");
        let id = match &self.reader.entry_ids_starting_with(&self.stored.log, start, 2)?[..] {
            [first, others @ ..] if others.is_empty() || first.as_str() == start => first.clone(),
            _ => return Err(unknown()),
        };
        if let Some(position) = self.reader.position(&self.stored.log, &id)? {
            return Ok(position as usize);
        }
        self.include_all_branches()?;
        self.every_entry.iter().flatten().position(|each| *each == id).ok_or_else(unknown)
    }

    pub fn id(&self, number: usize) -> Result<EntryId> {
        Ok(self.stored_entry(number)?.id)
    }

    /// A heading, and all that the entry says. `number` has to be below [`Self::entry_count`].
    pub fn text(&self, number: usize) -> Result<String> {
        let stored = self.stored_entry(number)?;
        let entry = self.recall.mask_entry(&self.stored.id, stored.decode()?)?;
        let is_left_behind = self.has_all_branches() && self.reader.position(&self.stored.log, &stored.id)?.is_none();
        let (heading, body) = heading_and_body(&entry);
        let remark = if is_left_behind { " (undone by a rewind)" } else { "" };
        Ok(self.recall.mask_text(&self.stored.id, &format!("## {heading}{remark}\n{body}\n\n")))
    }

    fn stored_entry(&self, number: usize) -> Result<StoredEntry> {
        match &self.every_entry {
            Some(ids) => self.reader.named_stored_entry(&self.stored.log, &ids[number]),
            None => self.reader.entry_at(&self.stored.log, number as u64),
        }
    }
}

fn heading_and_body(entry: &Entry) -> (String, String) {
    match &entry.item {
        Item::Message { role, content, synthetic } => {
            let mut heading = Json::of(role).node().to_plain_text();
            if *synthetic {
                heading.push_str(" (added by the agent)");
            } else if let (Some(_), Some(at)) = (entry.item.as_prompt(), &entry.at) {
                heading = format!("{heading}, {}", at.to_minute());
            }
            (heading, text_of(content))
        }
        Item::ToolCall { name, input, .. } => (format!("call of {name}"), fields(input.node())),
        Item::ToolResult { content, is_error: Some(true), .. } => ("error".to_owned(), text_of(content)),
        Item::ToolResult { content, .. } => ("result".to_owned(), text_of(content)),
        Item::Approval { decision, reason, .. } => {
            ("approval".to_owned(), Decision::describe(*decision, reason.as_deref()))
        }
        Item::Anchor { content, .. } if entry.item.as_handoff().is_some() => {
            ("summary of the earlier turns".to_owned(), text_of(content))
        }
        Item::Anchor { anchor_type, content, .. } => (anchor_type.clone(), text_of(content)),
        Item::Event { name, data } => {
            (format!("event {name}"), data.as_ref().map(|data| fields(data.node())).unwrap_or_default())
        }
    }
}

fn text_of(content: &Content) -> String {
    let text = |part: &Part| match part {
        Part::Thinking(thinking) if !thinking.text.is_empty() => format!("(reasoning) {}", thinking.text),
        other => other.to_text(),
    };
    content.blocks().iter().map(|block| text(&block.part)).collect::<Vec<_>>().join("\n")
}

/// A line for each member of an object, so that code is not shown with JSON's escapes.
fn fields(value: Node<'_>) -> String {
    let Some(object) = value.as_object() else { return value.to_plain_text() };
    object.iter().map(|(key, member)| format!("{key}: {}", member.to_plain_text())).collect::<Vec<_>>().join("\n")
}
