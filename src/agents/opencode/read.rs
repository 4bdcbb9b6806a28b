//! Reads one session's document.
//!
//! opencode changes a reply in place until it is complete. Each part therefore becomes an entry of its own, and
//! reading stops at the first that may still change.

use std::collections::HashMap;

use super::{parts, permission};
use crate::agents::kit::{Added, Transcript};
use crate::model::attribute::{Change, key};
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Content};
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, object};
use crate::model::time::Time;
use crate::model::usage::Usage;

/// Part types that say nothing to a model.
const BOOKKEEPING: &[&str] = &["agent", "patch", "retry", "snapshot", "step-finish", "step-start"];

pub fn read(transcript: &mut Transcript<'_>, document: &Object<'_>) -> Result<()> {
    let info = document.get("info").object();
    let (created, is_subagent) = (info.get("time").object().get("created").time(), info.has("parentID"));
    let attributes = vec![
        Change::new(key::CREATED_AT, &created),
        Change::new(key::CWD, &info.get("directory").string().filter(|cwd| !cwd.is_empty())),
        Change::new(key::TITLE, &info.get("title").string().filter(|title| !is_placeholder(title))),
        Change::new(key::PERSONA, &info.get("agent").string().filter(|_| is_subagent)),
        Change::new(key::METADATA, &info.get("metadata").json()),
    ];
    transcript.set_edition(info.get("time").object().get("updated").time(), None, attributes);

    let mut reader = Reader {
        transcript,
        is_subagent,
        approval: permission::approval_of(&info.get("permission").array()),
        entries: Vec::new(),
        starts: HashMap::new(),
        tails: HashMap::new(),
    };
    let messages = document.get("messages").array();
    let running = running_reply(&messages);
    reader.transcript.is_unsettled = running.is_some();
    for (index, message) in messages.iter().enumerate().take(running.map_or(usize::MAX, |index| index + 1)) {
        let Some(message) = reader.open(index, *message)? else { continue };
        // A fork starts with copies of older messages, and does not name their session.
        reader.transcript.set_inheriting(
            message.at.as_ref().zip(created.as_ref()).is_some_and(|(at, created)| at.millis() < created.millis()),
        );
        match &*message.info.tag("role") {
            "user" => reader.input(&message)?,
            "assistant" => reader.reply(&message, running != Some(index))?,
            other => reader.transcript.unknown(&format!("message:{other}")),
        }
    }
    let model = info.get("model").object();
    reader.configure(model.get("providerID"), model.get("id"), None)?;
    reader.revert(&info.get("revert").object())
}

/// The reply that may still be written to. One that never completed was given up once another began.
pub fn running_reply(messages: &[Node<'_>]) -> Option<usize> {
    let infos = messages.iter().map(|message| message.object().get("info").object()).enumerate();
    let (index, last) = infos.rev().find(|(_, info)| info.tag("role") == "assistant")?;
    (!last.get("time").object().has("completed")).then_some(index)
}

/// Whether this is what opencode calls a session that has no name yet.
fn is_placeholder(title: &str) -> bool {
    let time = title.strip_prefix("New session - ").or_else(|| title.strip_prefix("Child session - "));
    title.is_empty() || time.and_then(Time::parse).is_some()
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

    /// A message repeats the tokens of its last step only, so the steps count where it has any.
    fn usages(&self) -> Vec<Usage> {
        let usage = |report| parts::usage(report, self.info.get("modelID").string());
        let steps: Vec<_> = self.parts_of_type("step-finish").filter_map(usage).collect();
        if steps.is_empty() { usage(&self.info).into_iter().collect() } else { steps }
    }

    fn parts_of_type(&self, kind: &str) -> impl Iterator<Item = &Object<'_>> {
        self.parts.iter().filter(move |part| part.tag("type") == kind)
    }
}

struct Reader<'a, 't> {
    transcript: &'a mut Transcript<'t>,
    is_subagent: bool,
    approval: Approval,
    entries: Vec<Added>,
    /// For each message and part, how many entries came before it.
    starts: HashMap<String, usize>,
    /// For each request to compact, the first message that it keeps.
    tails: HashMap<String, String>,
}

impl Reader<'_, '_> {
    fn open<'d>(&mut self, index: usize, message: Node<'d>) -> Result<Option<Message<'d>>> {
        let (message, number) = (message.object(), index + 1);
        let info = message.get("info").object();
        if !info.has("role") {
            self.transcript.problem(format!("message {number} is damaged: it has no role"));
            self.entries.push(self.transcript.bridge_gap(&number.to_string())?);
            return Ok(None);
        }
        let written = message.get("parts").array();
        let parts: Vec<_> = written.iter().filter_map(|part| part.as_object()).collect();
        if parts.len() < written.len() {
            self.transcript.problem(format!("a part of message {number} is damaged: it is not a JSON object"));
        }
        let id = info.tag("id").into_owned();
        self.starts.insert(id.clone(), self.entries.len());
        Ok(Some(Message { id, at: info.get("time").object().get("created").time(), info, parts }))
    }

    /// What a person sent is one entry. What opencode added to it is not part of that.
    fn input(&mut self, message: &Message<'_>) -> Result<()> {
        let model = message.info.get("model").object();
        self.configure(model.get("providerID"), model.get("modelID"), message.at.clone())?;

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
            let item =
                Item::Message { role: Role::User, content: Content::Blocks(prompt), synthetic: self.is_subagent };
            entries.insert(place, message.entry(item));
        }
        entries.into_iter().try_for_each(|entry| self.add(message, entry))
    }

    fn reply(&mut self, message: &Message<'_>, is_final: bool) -> Result<()> {
        let (info, start) = (&message.info, self.entries.len());
        let mut entries = match info.get("summary").is_true() {
            true if !is_final => return Ok(()),
            true if info.has("finish") && !info.has("error") => vec![self.summary(message)],
            _ => self.said(message, is_final),
        };
        // Usage is known last, and goes with the last entry. That waits, unless a result is still to follow it.
        let has_calls = entries.iter().any(|entry| matches!(entry.item, Item::ToolCall { .. }));
        if !is_final {
            if !has_calls {
                entries.pop();
            }
            return entries.into_iter().try_for_each(|entry| self.add(message, entry));
        }
        entries.extend(message.parts_of_type("tool").filter_map(|part| message.result(part)));
        let mut usages = message.usages();
        if let Some(last) = entries.last_mut().filter(|last| !has_calls || matches!(last.item, Item::ToolResult { .. }))
        {
            last.usage = usages.pop();
        }
        let last = entries.pop();
        entries.into_iter().try_for_each(|entry| self.add(message, entry))?;
        usages.into_iter().try_for_each(|usage| self.transcript.usage(usage, message.at.clone()))?;
        last.map_or(Ok(()), |last| self.add(message, last))?;
        if info.has("error") { self.failure(message, start) } else { Ok(()) }
    }

    /// What a reply says and calls, as far as that is settled.
    fn said(&mut self, message: &Message<'_>, is_final: bool) -> Vec<Entry> {
        let mut entries = Vec::new();
        for part in message.parts.iter().take_while(|part| is_final || parts::is_settled(part)) {
            self.starts.insert(part.tag("id").into(), self.entries.len() + entries.len());
            let said = |block| Item::message(Role::Assistant, Content::Blocks(vec![block]));
            entries.push(message.entry(match &*part.tag("type") {
                "text" if part.tag("text").is_empty() => continue,
                "text" => said(Block::text(part.tag("text"))),
                "reasoning" => said(parts::reasoning(part, message.info.get("providerID").string())),
                "file" => said(parts::file(part)),
                "tool" => Item::ToolCall {
                    call_id: part.tag("callID").into(),
                    name: part.tag("tool").into(),
                    // The whole document is written anew each time, and other escapes are no other conversation.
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
            self.entries[start..].iter().try_for_each(|&entry| self.transcript.exclude(entry))?;
        }
        let data = object! {"name": error.tag("name"), "message": error.get("data").object().get("message").string()};
        self.add(message, message.entry(Item::Event { name: "error".to_owned(), data: Some(Json::of(&data)) }))
    }

    fn summary(&self, message: &Message<'_>) -> Entry {
        let tail = self.tails.get(&*message.info.tag("parentID"));
        let first = tail.and_then(|tail| self.entries.get(*self.starts.get(tail)?));
        let kept = first.map_or(Kept::Nothing {}, |&first| Kept::From { keep_from: self.transcript.id(first) });
        let texts: Vec<_> = message.parts_of_type("text").map(|part| part.tag("text")).collect();
        message.entry(Item::handoff(texts.join("\n"), kept))
    }

    /// Reverted messages stay in the document until the next prompt.
    fn revert(&mut self, revert: &Object<'_>) -> Result<()> {
        let start = ["partID", "messageID"].iter().find_map(|key| self.starts.get(&*revert.get(key).str()?));
        // A part of a running reply may lie beyond the entries so far, because the last one waits for its usage.
        start.map_or(Ok(()), |&start| self.transcript.rewind(self.entries.iter().take(start).next_back().copied()))
    }

    fn configure(&mut self, provider: Node<'_>, model: Node<'_>, at: Option<Time>) -> Result<()> {
        if model.str().is_none_or(|model| model.is_empty()) {
            return Ok(());
        }
        let approval = Some(Json::of(&self.approval));
        self.transcript
            .configure(Config { provider: provider.json(), model: model.json(), approval, ..Config::default() }, at)
    }

    fn add(&mut self, message: &Message<'_>, entry: Entry) -> Result<()> {
        self.entries.push(self.transcript.add(self.transcript.tip(), &message.id, entry)?);
        Ok(())
    }

    fn pass_over(&mut self, kind: &str) {
        if !BOOKKEEPING.contains(&kind) {
            self.transcript.unknown(&format!("part:{kind}"));
        }
    }
}
