//! The state and the steps that the readers for opencode 1 and 2 share.

use std::collections::HashMap;

use crate::agents::kit::{AddedEntry, Transcript};
use crate::model::attribute::{Change, key};
use crate::model::config::{Approval, Config};
use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage, Usd};

/// The entries of one session so far.
pub struct Conversation<'a, 't> {
    pub transcript: &'a mut Transcript<'t>,
    pub is_subagent: bool,
    pub approval: Approval,
    /// The active branch.
    pub entries: Vec<AddedEntry>,
    /// For each message and part, how many entries came before it.
    pub starts: HashMap<String, usize>,
    session_id: String,
    created: Option<Time>,
}

impl<'a, 't> Conversation<'a, 't> {
    /// Takes the attributes from a document's `info`.
    pub fn start(transcript: &'a mut Transcript<'t>, info: &Object<'_>) -> Self {
        let (times, is_subagent) = (info.get("time").object(), info.has("parentID"));
        let folder = info.get("directory").string().or_else(|| info.get("location").object().get("directory").string());
        let persona = if is_subagent { info.get("agent").string() } else { None };
        let attributes = vec![
            Change::new(key::CREATED_AT, &times.get("created").time()),
            Change::new(key::CWD, &folder.filter(|cwd| !cwd.is_empty())),
            Change::new(key::TITLE, &info.get("title").string().filter(|title| !is_placeholder(title))),
            Change::new(key::PERSONA, &persona),
            Change::new(key::METADATA, &info.get("metadata").json()),
        ];
        transcript.set_document_version(times.get("updated").time(), None, attributes);
        Self {
            transcript,
            is_subagent,
            approval: Approval::Interactive,
            entries: Vec::new(),
            starts: HashMap::new(),
            session_id: info.tag("id").into(),
            created: times.get("created").time(),
        }
    }

    pub fn begin_message(&mut self, id: &str, at: Option<&Time>) {
        self.note_start(id, self.entries.len());
        // A fork starts with copies of older messages.
        let is_older = at.zip(self.created.as_ref()).is_some_and(|(at, created)| at.millis() < created.millis());
        self.transcript.set_inheriting(is_older);
    }

    pub fn note_start(&mut self, id: &str, entries_before: usize) {
        if !id.is_empty() {
            self.starts.insert(id.to_owned(), entries_before);
        }
    }

    pub fn add(&mut self, message_id: &str, entry: Entry) -> Result<()> {
        self.entries.push(self.transcript.add(self.transcript.tip(), message_id, entry)?);
        Ok(())
    }

    /// Reports the message with this `number`, counted from 1, as damaged, and adds a gap in its place.
    pub fn bridge_damage(&mut self, number: usize, lacks: &str) -> Result<()> {
        self.transcript.problem(format!("message {number} is damaged: it has no {lacks}"));
        self.entries.push(self.transcript.bridge_gap(&number.to_string())?);
        Ok(())
    }

    /// For a compaction that keeps this message and all after it.
    pub fn kept_from(&self, message_id: &str) -> Kept {
        let first = self.starts.get(message_id).and_then(|&start| self.entries.get(start));
        first.map_or(Kept::Nothing {}, |&first| Kept::From { keep_from: self.transcript.id(first) })
    }

    /// Rewinds to just before the message or part `id`.
    pub fn go_back_before(&mut self, id: &str) -> Result<()> {
        let Some(&start) = self.starts.get(id) else { return Ok(()) };
        self.entries.truncate(start);
        self.transcript.rewind(self.entries.last().copied())
    }

    pub fn configure(&mut self, provider: Node<'_>, model: Node<'_>, at: Option<Time>) -> Result<()> {
        if provider.is_null() && model.is_null() {
            return Ok(());
        }
        let approval = Some(Json::of(&self.approval));
        let config = Config { provider: provider.json(), model: model.json(), approval, ..Config::default() };
        self.transcript.configure(config, at)
    }

    /// The `tokens` and `cost` in `report`, which is the message `message_id` or a part of it.
    pub fn usage(&self, message_id: &str, report: &Object<'_>, model: Option<String>) -> Option<Usage> {
        let counts = report.get("tokens").object();
        let cache = counts.get("cache").object();
        let count = |object: &Object<'_>, key| object.get(key).u64().unwrap_or(0);
        let tokens = Tokens {
            input_tokens: count(&counts, "input"),
            output_tokens: count(&counts, "output").saturating_add(count(&counts, "reasoning")),
            reasoning_tokens: count(&counts, "reasoning"),
            cache_read_tokens: count(&cache, "read"),
            cache_write_tokens: count(&cache, "write"),
            cache_write_1h_tokens: 0,
        };
        // opencode writes 0 for a model whose price it does not know.
        let cost_usd = report.get("cost").f64().filter(|&cost| cost > 0.0).and_then(Usd::new);
        // A fork gives its copies new ids, which would hide that they are the same requests.
        let reply_id = (!self.transcript.is_inheriting()).then(|| format!("{}/{message_id}", self.session_id));
        (!tokens.is_zero() || cost_usd.is_some()).then(|| Usage { model, cost_usd, reply_id, ..tokens.into() })
    }
}

/// The event for a reply that has failed.
pub fn failure(name: &str, message: Option<String>) -> Item {
    Item::Event { name: "error".to_owned(), data: Some(Json::of(&object! {"name": name, "message": message})) }
}

/// Whether this is what opencode calls a session that has no name yet.
fn is_placeholder(title: &str) -> bool {
    let time = title.strip_prefix("New session - ").or_else(|| title.strip_prefix("Child session - "));
    title.is_empty() || time.and_then(Time::parse).is_some()
}
