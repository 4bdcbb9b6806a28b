//! Reads one session's document.
//!
//! opencode changes a reply in place until it is complete. Each part therefore becomes an entry of its own, and
//! reading stops at the first that may still change.

use std::collections::HashMap;

use super::parts;
use crate::agents::opencode::conversation::{Conversation, failure};
use crate::agents::opencode::permission;
use crate::model::content::{Block, Content};
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, object};
use crate::model::time::Time;
use crate::model::usage::Usage;

/// Part types that say nothing to a model.
const BOOKKEEPING: &[&str] = &["agent", "patch", "retry", "snapshot", "step-finish", "step-start"];

pub fn read(conversation: &mut Conversation<'_, '_>, document: &Object<'_>) -> Result<()> {
    read_messages(conversation, document)?;
    let info = document.get("info").object();
    let (model, revert) = (info.get("model").object(), info.get("revert").object());
    conversation.configure(model.get("providerID"), model.get("id"), None)?;
    // Reverted messages stay in the document until the next prompt.
    let ids = ["partID", "messageID"].map(|key| revert.tag(key));
    match ids.into_iter().find(|id| conversation.starts.contains_key(id.as_ref())) {
        Some(id) => conversation.go_back_before(&id),
        None => Ok(()),
    }
}

pub fn read_messages(conversation: &mut Conversation<'_, '_>, document: &Object<'_>) -> Result<()> {
    let rules = document.get("info").object().get("permission").array();
    conversation.approval = permission::V1.approval_of(&rules);
    let messages = document.get("messages").array();
    let running = running_reply(&messages);
    conversation.transcript.is_unsettled = running.is_some();
    let mut reader = Reader { conversation, tails: HashMap::new() };
    for (index, message) in messages.iter().enumerate().take(running.map_or(usize::MAX, |index| index + 1)) {
        let Some(message) = reader.open(index, *message)? else { continue };
        match &*message.info.tag("role") {
            "user" => reader.input(&message)?,
            "assistant" => reader.reply(&message, running != Some(index))?,
            other => reader.conversation.transcript.unknown(&format!("message:{other}")),
        }
    }
    Ok(())
}

/// The reply that may still be written to. One that never completed was given up once another began.
pub fn running_reply(messages: &[Node<'_>]) -> Option<usize> {
    let infos = messages.iter().map(|message| message.object().get("info").object()).enumerate();
    let (index, last) = infos.rev().find(|(_, info)| info.tag("role") == "assistant")?;
    (!last.get("time").object().has("completed")).then_some(index)
}

struct Message<'a> {
    id: String,
    at: Option<Time>,
    info: Object<'a>,
    parts: Vec<Object<'a>>,
}

impl Message<'_> {
    fn entry(&self, item: Item) -> Entry {
        Entry { at: self.at.clone(), ..item.into() }
    }

    fn result(&self, part: &Object<'_>) -> Option<Entry> {
        let state = part.get("state").object();
        let at = state.get("time").object().get("end").time().or(self.at.clone());
        let child = state.get("metadata").object().get("sessionId").string();
        let meta = child.map(|child| Json::of(&object! {"subagent": child}));
        Some(Entry { at, meta, ..parts::result(part)?.into() })
    }

    fn parts_of_type(&self, kind: &str) -> impl Iterator<Item = &Object<'_>> {
        self.parts.iter().filter(move |part| part.tag("type") == kind)
    }
}

struct Reader<'r, 'a, 't> {
    conversation: &'r mut Conversation<'a, 't>,
    /// For each request to compact, the first message that it keeps.
    tails: HashMap<String, String>,
}

impl Reader<'_, '_, '_> {
    fn open<'d>(&mut self, index: usize, message: Node<'d>) -> Result<Option<Message<'d>>> {
        let (message, number) = (message.object(), index + 1);
        let info = message.get("info").object();
        if !info.has("role") {
            return self.conversation.bridge_damage(number, "role").map(|()| None);
        }
        let written = message.get("parts").array();
        let parts: Vec<_> = written.iter().filter_map(|part| part.as_object()).collect();
        if parts.len() < written.len() {
            self.conversation
                .transcript
                .problem(format!("a part of message {number} is damaged: it is not a JSON object"));
        }
        let (id, at) = (info.tag("id").into_owned(), info.get("time").object().get("created").time());
        self.conversation.begin_message(&id, at.as_ref());
        Ok(Some(Message { id, at, info, parts }))
    }

    /// What a person sent is one entry. What opencode added to it is not part of that.
    fn input(&mut self, message: &Message<'_>) -> Result<()> {
        let model = message.info.get("model").object();
        self.conversation.configure(model.get("providerID"), model.get("modelID"), message.at.clone())?;

        let (mut entries, mut prompt, mut prompt_place) = (Vec::new(), Vec::new(), None);
        for part in &message.parts {
            let block = match &*part.tag("type") {
                "text" => Block::text(part.tag("text")),
                // Their content is in a synthetic part.
                "file" if matches!(&*part.tag("mime"), "text/plain" | "application/x-directory") => continue,
                "file" => parts::file(part),
                "subtask" => Block::text("The following tool was executed by the user"),
                "compaction" => {
                    self.tails.extend(part.get("tail_start_id").string().map(|tail| (message.id.clone(), tail)));
                    continue;
                }
                other => {
                    self.pass_over(other);
                    continue;
                }
            };
            let excluded = part.get("ignored").is_true();
            if excluded || part.get("synthetic").is_true() || part.tag("type") == "subtask" {
                let item = Item::synthetic(Role::User, Content::Blocks(vec![block]));
                entries.push(Entry { excluded, ..message.entry(item) });
            } else {
                prompt_place.get_or_insert(entries.len());
                prompt.push(block);
            }
        }
        if let Some(place) = prompt_place {
            let item = Item::Message {
                role: Role::User,
                content: Content::Blocks(prompt),
                synthetic: self.conversation.is_subagent,
            };
            entries.insert(place, message.entry(item));
        }
        entries.into_iter().try_for_each(|entry| self.add(message, entry))
    }

    fn reply(&mut self, message: &Message<'_>, is_final: bool) -> Result<()> {
        let (info, start) = (&message.info, self.conversation.entries.len());
        let mut entries = match info.get("summary").is_true() {
            true if !is_final => return Ok(()),
            true if info.has("finish") && !info.has("error") => vec![self.summary(message)],
            _ => self.text_and_calls(message, is_final),
        };
        // A reply's usage is known only at its end, and is stored on its last entry. So the last entry of an unfinished
        // reply is held back, unless the reply has calls, whose results will come after it.
        let has_calls = entries.iter().any(|entry| matches!(entry.item, Item::ToolCall { .. }));
        if !is_final {
            if !has_calls {
                entries.pop();
            }
            return entries.into_iter().try_for_each(|entry| self.add(message, entry));
        }
        entries.extend(message.parts_of_type("tool").filter_map(|part| message.result(part)));
        let mut usages = self.usages(message);
        if let Some(last) = entries.last_mut().filter(|last| !has_calls || matches!(last.item, Item::ToolResult { .. }))
        {
            last.usage = usages.pop();
        }
        let last = entries.pop();
        entries.into_iter().try_for_each(|entry| self.add(message, entry))?;
        usages.into_iter().try_for_each(|usage| self.conversation.transcript.usage(usage, message.at.clone()))?;
        if let Some(last) = last {
            self.add(message, last)?;
        }
        if info.has("error") { self.failure(message, start) } else { Ok(()) }
    }

    /// The usage of each step of a reply. The message itself has only the last step's, so it counts only if it has no
    /// steps.
    fn usages(&self, message: &Message<'_>) -> Vec<Usage> {
        let usage = |report| self.conversation.usage(&message.id, report, message.info.get("modelID").string());
        let steps: Vec<_> = message.parts_of_type("step-finish").filter_map(usage).collect();
        if steps.is_empty() { usage(&message.info).into_iter().collect() } else { steps }
    }

    /// What a reply says and calls, as far as that is settled.
    fn text_and_calls(&mut self, message: &Message<'_>, is_final: bool) -> Vec<Entry> {
        let mut entries = Vec::new();
        for part in message.parts.iter().take_while(|part| is_final || parts::is_finished(part)) {
            self.conversation.note_start(&part.tag("id"), self.conversation.entries.len() + entries.len());
            let assistant_message = |block| Item::message(Role::Assistant, Content::Blocks(vec![block]));
            entries.push(message.entry(match &*part.tag("type") {
                "text" if part.tag("text").is_empty() => continue,
                "text" => assistant_message(Block::text(part.tag("text"))),
                "reasoning" => assistant_message(parts::reasoning(part, message.info.get("providerID").string())),
                "file" => assistant_message(parts::file(part)),
                "tool" => Item::ToolCall {
                    call_id: part.tag("callID").into(),
                    name: part.tag("tool").into(),
                    // opencode rewrites the whole document each time, and may escape a string differently. That must
                    // not look like a change.
                    input: part.get("state").object().get("input").to_json().unescaped(),
                },
                other => {
                    self.pass_over(other);
                    continue;
                }
            }));
        }
        entries
    }

    /// A failed reply is not sent again, unless the user stopped it after it had said or done something.
    fn failure(&mut self, message: &Message<'_>, start: usize) -> Result<()> {
        let error = message.info.get("error").object();
        let has_substance = message.parts.iter().any(|part| !matches!(&*part.tag("type"), "step-start" | "reasoning"));
        if error.tag("name") != "MessageAbortedError" || !has_substance {
            let Conversation { entries, transcript, .. } = self.conversation;
            entries[start..].iter().try_for_each(|&entry| transcript.exclude(entry, true))?;
        }
        self.add(
            message,
            message.entry(failure(&error.tag("name"), error.get("data").object().get("message").string())),
        )
    }

    fn summary(&self, message: &Message<'_>) -> Entry {
        let tail = self.tails.get(&*message.info.tag("parentID"));
        let kept = tail.map_or(Kept::Nothing {}, |tail| self.conversation.kept_from(tail));
        let texts: Vec<_> = message.parts_of_type("text").map(|part| part.tag("text")).collect();
        message.entry(Item::handoff(texts.join("\n"), kept))
    }

    fn add(&mut self, message: &Message<'_>, entry: Entry) -> Result<()> {
        self.conversation.add(&message.id, entry)
    }

    fn pass_over(&mut self, kind: &str) {
        if !BOOKKEEPING.contains(&kind) {
            self.conversation.transcript.unknown(&format!("part:{kind}"));
        }
    }
}
