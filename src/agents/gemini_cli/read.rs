//! Replays a chat file's records, as the agent does when it resumes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::history::{History, Kind, MessageIndex};
use super::message::{self, Piece, Slot};
use super::wrappers::WRAPPERS;
use super::{PROVIDER, is_header};
use crate::agents::kit::gemini_parts::{self, ACKNOWLEDGEMENT};
use crate::agents::kit::{Input, Key, Map, ReaderState, Table, Transcript, typed_text};
use crate::formats::lines::{self, Lines};
use crate::model::attribute::key;
use crate::model::config::{Approval, Config};
use crate::model::content::Content;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, object};
use crate::model::limits;
use crate::model::usage::{CountedTokens, Usage};

pub fn read(transcript: &mut Transcript<'_>, input: &Input, is_subagent: bool) -> Result<()> {
    let mut reader = Reader { is_subagent, ..Reader::default() };
    match document(input)? {
        Some(document) => reader.record(transcript, &document.node().object())?,
        None => reader = transcript.read_main_file(input, |_| Ok(reader), Reader::line)?,
    }
    // A file that ends with what may be a summary was read in mid-write. The next import will tell.
    reader.held.take_if(|held| may_be_summary(&gemini_parts::text(held.node().object().get("content"))));
    reader.add_held_message(transcript, Kind::Prompt)
}

/// The whole file, if it is one JSON value on many lines.
pub fn document(input: &Input) -> Result<Option<Json>> {
    let mut lines = Lines::open(input)?;
    let is_open = |line: &[u8]| line.starts_with(b"{") && !line.ends_with(b"}");
    let may_be_one = input.size() <= limits::DOCUMENT_BYTES || input.path.ends_with(".json");
    match lines.next_line()? {
        Some((_, line)) if may_be_one && is_open(line) => Ok(lines::document(input)?.ok()),
        _ => Ok(None),
    }
}

fn may_be_summary(text: &str) -> bool {
    text.contains("<state_snapshot>") || text.starts_with("<summary>")
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    session_id: String,
    is_subagent: bool,
    history: History,
    /// A new user message that has not been added yet, because only the next record shows whether it is a prompt or a
    /// summary.
    held: Option<Json>,
    /// The agent is writing earlier messages again, under new ids.
    is_copying: bool,
    /// The digests of the prompts so far.
    prompts: Map<()>,
    /// Each copy of a reply repeats its tokens.
    counted: Map<CountedTokens>,
    model: Option<String>,
    /// How many problems there were after the last record.
    problems: u64,
}

impl ReaderState for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        self.history.tables().into_iter().chain([self.prompts.table(), self.counted.table()]).collect()
    }
}

impl Reader {
    fn line(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        if transcript.problem_count() > self.problems {
            self.history.mark_gap(usize::from(self.held.is_some()));
        }
        self.record(transcript, record)?;
        self.problems = transcript.problem_count();
        Ok(())
    }

    fn record(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        if record.get("id").str().is_some() && !record.has("$patch") {
            return self.message(transcript, record);
        }
        self.add_held_message(transcript, Kind::Prompt)?;
        self.is_copying = false;
        if let Some(id) = record.get("$rewindTo").str() {
            self.history.rewind(transcript, &id)
        } else if let Some(patch) = record.get("$patch").as_object() {
            self.patch(transcript, &patch)
        } else if let Some(changes) = record.get("$set").as_object() {
            describe(transcript, &changes);
            match changes.get("messages").as_array() {
                Some(messages) => self.replace(transcript, &messages),
                None => Ok(()),
            }
        } else if is_header(record) {
            self.session_id = record.tag("sessionId").into();
            self.is_subagent |= record.tag("kind") == "subagent";
            describe(transcript, record);
            record.get("messages").array().iter().try_for_each(|message| self.message(transcript, &message.object()))
        } else {
            let first_key = record.iter().next().map_or("", |(key, _)| key);
            transcript.unknown(&record.get("type").str().unwrap_or(first_key.into()));
            Ok(())
        }
    }

    fn message(&mut self, transcript: &mut Transcript<'_>, message: &Object<'_>) -> Result<()> {
        let kind = match &*message.tag("type") {
            "user" => Kind::Prompt,
            "gemini" if is_acknowledgement(message) && self.held.is_some() => Kind::Acknowledgement,
            "gemini" => Kind::Reply,
            "info" | "warning" | "error" => Kind::Notice,
            other => {
                transcript.unknown(other);
                Kind::Notice
            }
        };
        self.add_held_message(transcript, if kind == Kind::Acknowledgement { Kind::Summary } else { Kind::Prompt })?;
        self.is_copying |= kind == Kind::Acknowledgement;
        if message.get("id").str().is_none() {
            transcript.problem("a message has no id, and is left out");
            return Ok(());
        }
        if kind == Kind::Prompt && self.history.find(&message.tag("id")).is_none() {
            self.held = Some(Json::of(&object! {
                "id": message.tag("id"),
                "timestamp": message.get("timestamp").json(),
                "content": message.get("content").json(),
                "synthetic": message.get("synthetic").json(),
            }));
            return Ok(());
        }
        self.add_or_replace(transcript, message, kind)
    }

    /// Writes the held message, now that its `kind` is known.
    fn add_held_message(&mut self, transcript: &mut Transcript<'_>, mut kind: Kind) -> Result<()> {
        let Some(held) = self.held.take() else { return Ok(()) };
        let message = held.node().object();
        if kind == Kind::Prompt {
            let text = gemini_parts::text(message.get("content"));
            let is_copy = !self.prompts.insert(Key::of(&text), ()) && self.is_copying;
            let is_marked = message.get("synthetic").is_true();
            let content = Content::Text(text);
            match typed_text(&content, WRAPPERS).filter(|typed| !message::is_command(typed)) {
                Some(typed) if !is_copy && !is_marked && !self.is_subagent => {
                    if !message::is_context(&content.text()) {
                        transcript.title_from_prompt(&content, &typed);
                    }
                }
                _ => kind = Kind::Synthetic,
            }
        }
        self.add_or_replace(transcript, &message, kind)
    }

    /// Adds a message, or replaces the one with its id.
    fn add_or_replace(&mut self, transcript: &mut Transcript<'_>, message: &Object<'_>, kind: Kind) -> Result<()> {
        let (id, at) = (message.tag("id"), message.get("timestamp").time());
        let model = message.get("model").string().filter(|model| !model.is_empty());
        let known = self.history.find(&id);
        if known.is_none() || self.model.is_none() {
            self.model = model.clone().or(self.model.take());
            let config = Config {
                provider: Some(Json::of(PROVIDER)),
                model: self.model.as_ref().map(Json::of),
                approval: Some(Json::of(&Approval::Interactive)),
                ..Config::default()
            };
            transcript.configure(config, at.clone())?;
        }
        let index = known.unwrap_or_else(|| self.history.push(&id, kind, at.clone()));
        self.update(transcript, index, message)?;

        // Tokens can arrive after their reply, so they are recorded apart from it.
        let Some(reported) = message.get("tokens").as_object() else { return Ok(()) };
        let tokens = self.counted.entry(Key::of(&*id)).raise_to(message::tokens(&reported));
        if tokens.is_zero() {
            Ok(())
        } else {
            transcript.usage(Usage { model, reply_id: Some(format!("{}/{id}", self.session_id)), ..tokens.into() }, at)
        }
    }

    /// Updates a message's entries from `fields`, which are the whole message or a patch to it.
    fn update(&mut self, transcript: &mut Transcript<'_>, index: MessageIndex, fields: &Object<'_>) -> Result<()> {
        let (kind, content) = (self.history.message(index).kind, fields.get("content"));
        let pieces: Vec<Piece> = match kind {
            Kind::Acknowledgement => Vec::new(),
            Kind::Reply => message::reply(transcript, fields),
            Kind::Notice => {
                event(&fields.tag("type"), gemini_parts::text(content)).map(text_piece).into_iter().collect()
            }
            Kind::Prompt | Kind::Synthetic | Kind::Summary => {
                let (results, said) = message::input(transcript, content);
                // Text beside tool results is the agent's, or a prompt that it has merged in.
                let kind = if kind == Kind::Prompt && !results.is_empty() { Kind::Synthetic } else { kind };
                let owner = self.history.message(index).answers.unwrap_or(index);
                results.into_iter().try_for_each(|result| self.history.put(transcript, owner, result, true))?;
                said.and_then(|said| user_entry(kind, said)).map(text_piece).into_iter().collect()
            }
        };
        let is_replaced = |slot: &Slot| match slot {
            Slot::Text => fields.has("content") && kind != Kind::Summary,
            Slot::Call(..) => fields.has("type"),
            Slot::Thinking | Slot::Result(..) => false,
        };
        let is_gone = |slot: &Slot| is_replaced(slot) && pieces.iter().all(|piece| piece.slot != *slot);
        self.history.drop_pieces(transcript, index, is_gone)?;
        pieces.into_iter().try_for_each(|piece| self.history.put(transcript, index, piece, false))
    }

    fn patch(&mut self, transcript: &mut Transcript<'_>, patch: &Object<'_>) -> Result<()> {
        let updates: Vec<_> = patch.get("updates").array().into_iter().map(Node::object).collect();
        for update in std::iter::once(patch).chain(&updates) {
            if let Some(index) = update.get("id").str().and_then(|id| self.history.find(&id)) {
                self.update(transcript, index, update)?;
            }
        }
        let ids = |key| patch.get(key).array().into_iter().filter_map(Node::string);
        let (removed, order): (HashSet<_>, Vec<_>) = (ids("removeIds").collect(), ids("orderIds").collect());
        if removed.is_empty() && order.is_empty() {
            return Ok(());
        }
        self.history.remove(|id| removed.contains(id));
        self.history.reorder(&order);
        self.history.match_window_to_list(transcript)
    }

    /// Makes `messages` the whole list.
    fn replace(&mut self, transcript: &mut Transcript<'_>, messages: &[Node<'_>]) -> Result<()> {
        let messages: Vec<_> = messages.iter().map(|message| message.object()).collect();
        self.is_copying = transcript.tip().is_some();
        messages.iter().try_for_each(|message| self.message(transcript, message))?;
        self.add_held_message(transcript, Kind::Prompt)?;
        self.is_copying = false;

        let order: Vec<_> = messages.iter().filter_map(|message| message.get("id").string()).collect();
        let listed: HashSet<_> = order.iter().map(String::as_str).collect();
        self.history.remove(|id| !listed.contains(id));
        self.history.reorder(&order);
        self.history.match_window_to_list(transcript)
    }
}

/// Takes the attributes from a header, or from a change to it.
fn describe(transcript: &mut Transcript<'_>, header: &Object<'_>) {
    transcript.set_once(key::CREATED_AT, &header.get("startTime").time().map(|start| start.normalized()));
    if let Some(summary) = header.get("summary").string().filter(|summary| !summary.trim().is_empty()) {
        transcript.set(key::AUTO_TITLE, &summary);
    }
}

/// Whether `reply` is the agent's fixed answer to a summary. A real reply with the same words would name its model.
fn is_acknowledgement(reply: &Object<'_>) -> bool {
    reply.get("model").is_null() && gemini_parts::text(reply.get("content")) == ACKNOWLEDGEMENT
}

fn user_entry(kind: Kind, content: Content) -> Option<Entry> {
    let text = content.text();
    let item = match kind {
        Kind::Summary => return Some(Item::handoff(content, Kept::Nothing {}).into()),
        _ if message::is_context(&text) => return event("context", text),
        Kind::Prompt => Item::message(Role::User, content),
        _ => Item::synthetic(Role::User, content),
    };
    // The agent forgets a prompt that follows a hook's context too, but its answer makes no sense without it.
    let excluded = message::is_dropped_on_resume(&text) && !text.trim_start().starts_with("<hook_context>");
    Some(Entry { excluded, ..item.into() })
}

fn event(name: &str, text: String) -> Option<Entry> {
    let name = if name.is_empty() { "info" } else { name }.to_owned();
    (!text.is_empty()).then(|| Item::Event { name, data: Some(Json::of(&object! {"text": text})) }.into())
}

fn text_piece(entry: Entry) -> Piece {
    Piece { slot: Slot::Text, entry }
}
