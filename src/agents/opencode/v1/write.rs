//! Writes turns as a document for `opencode import`.

use std::collections::BTreeMap;

use super::{model, read};
use crate::agents::kit::{Losses, OutgoingSession, Output};
use crate::agents::opencode::document_writer::DocumentWriter;
use crate::agents::opencode::permission;
use crate::formats::anthropic;
use crate::model::content::{Block, Media, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Node, Object, object};
use crate::model::replay::{Call, InputSource, Said, Turn, TurnBody, in_order};

pub fn convert(session: &OutgoingSession<'_>, id: &str, Output { turns, file, losses }: Output<'_>) -> Result<()> {
    let created = session.created_at.millis().max(0);
    let info = object! {
        "id": id,
        "slug": id,
        "projectID": "global",
        "directory": session.cwd,
        "title": session.title.or(session.display_title).unwrap_or_default(),
        "agent": AGENT,
        "model": session_model(session),
        "version": VERSION,
        "permission": permission::V1.tightened(&[], session.launch.config.approval_without_sandbox()),
        "time": object! {"created": created, "updated": session.updated_at.millis().max(created)},
    };
    Writer { time: created, ..Writer::new(session, id, DocumentWriter::start(file, &info), losses) }.write(turns)
}

pub fn amend(
    session: &OutgoingSession<'_>,
    kept: &Object<'_>,
    Output { turns, file, losses }: Output<'_>,
) -> Result<()> {
    let info = kept.get("info").object();
    let (id, rules, approval) =
        (info.tag("id"), info.get("permission").array(), session.launch.config.approval_without_sandbox());

    let mut changes = Vec::new();
    if permission::V1.approval_of(&rules) > approval {
        losses.add_notable("if opencode has this session already, it keeps its looser permission rules");
        changes.push(("permission", Json::of(&permission::V1.tightened(&rules, approval))));
    }
    let mut messages: Vec<_> = kept.get("messages").array().into_iter().map(Node::to_json).collect();
    if session.has_turns {
        if info.has("revert") {
            losses.add_notable(
                "reverted messages are left out; if opencode has this session already, delete it there first",
            );
            drop_reverted(&mut messages, &info.get("revert").object());
            changes.push(("revert", Json::null()));
        }
        close_running_reply(&mut messages);
    }

    changes.extend(session_model(session).map(|model| ("model", Json::of(&model))));
    if session.is_moved {
        changes.push(("directory", Json::of(session.cwd)));
    }
    let mut writer = Writer::new(session, &id, DocumentWriter::start(file, &changed(&info, changes)), losses);
    for message in messages {
        writer.keep(message);
    }
    writer.write(turns)
}

fn session_model(session: &OutgoingSession<'_>) -> Option<Members> {
    model::writable(session.launch).map(|(provider, model)| object! {"id": model, "providerID": provider})
}

const AGENT: &str = "build";
/// The version whose documents these are.
const VERSION: &str = "1.19.5";

/// `object` with members replaced. A null removes one.
fn changed<'a>(object: &'a Object<'_>, changes: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    let mut members: BTreeMap<_, _> = object.iter().map(|(key, node)| (key, node.to_json())).chain(changes).collect();
    members.retain(|_, value| !value.is_null());
    Json::of(&members)
}

/// Does what opencode does before the next prompt, which would otherwise delete the new turns too.
fn drop_reverted(messages: &mut Vec<Json>, revert: &Object<'_>) {
    let is_first = |message: &Json| message.node().object().get("info").object().tag("id") == revert.tag("messageID");
    let Some(first) = messages.iter().position(is_first) else { return };
    let reverted = messages.split_off(first);
    if let Some(part_id) = revert.get("partID").str() {
        let message = reverted[0].node().object();
        let parts = message.get("parts").array().into_iter().take_while(|part| part.object().tag("id") != part_id);
        messages.push(changed(&message, [("parts", Json::of(&parts.map(Node::to_json).collect::<Vec<_>>()))]));
    }
}

/// Marks an unfinished reply as completed. Our reader stops at such a reply, and would miss the turns added after it.
fn close_running_reply(messages: &mut [Json]) {
    let Some(index) = read::running_reply(&messages.iter().map(Json::node).collect::<Vec<_>>()) else { return };
    let message = messages[index].node().object();
    let info = message.get("info").object();
    let time = info.get("time").object();
    let time = changed(&time, [("completed", time.get("created").to_json())]);
    messages[index] = changed(&message, [("info", changed(&info, [("time", time)]))]);
}

/// opencode sorts messages by time and then by id, and parts by id. So the writer's times and ids only ever rise.
struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    id: &'a str,
    losses: &'a mut Losses,
    provider: String,
    model: String,
    agent: String,
    document: DocumentWriter<'a>,
    /// The user message that replies answer.
    last_user_message: Option<String>,
    time: i64,
    /// An id starts with this. opencode takes it from the clock, so counting from zero stays below its later ones.
    counter: u64,
}

impl<'a> Writer<'a> {
    fn new(
        session: &'a OutgoingSession<'a>,
        id: &'a str,
        document: DocumentWriter<'a>,
        losses: &'a mut Losses,
    ) -> Self {
        losses.add_sandbox_of(&session.launch.config);
        let (provider, model) = model::writable(session.launch).unwrap_or_else(|| model::placeholder(session));
        let agent = AGENT.to_owned();
        Self { session, id, losses, provider, model, agent, document, last_user_message: None, time: 0, counter: 0 }
    }

    /// Takes over a message that opencode wrote, and goes on after it.
    fn keep(&mut self, message: Json) {
        let info = message.node().object().get("info").object();
        let id = info.tag("id");
        let counter = id.get(4..16).and_then(|digits| u64::from_str_radix(digits, 16).ok());
        self.counter = counter.unwrap_or(self.counter);
        self.time = self.time.max(info.get("time").object().get("created").time().map_or(0, |at| at.millis() + 1));
        if info.tag("role") == "user" {
            self.last_user_message = Some(id.into_owned());
            self.agent = info.get("agent").string().unwrap_or_else(|| AGENT.to_owned());
        }
        self.document.push(&message);
    }

    fn write(mut self, turns: impl Iterator<Item = Turn>) -> Result<()> {
        let kept_bytes = self.document.size();
        for turn in turns {
            self.time = self.time.max(self.session.time_of(&turn).millis());
            match &turn.body {
                // A compaction hides all that is before it, so a later summary is plain context.
                TurnBody::Input { source: InputSource::Summary, blocks } if self.document.message_count() == 0 => {
                    self.user(vec![object! {"type": "compaction", "auto": false}]);
                    let text = object! {"type": "text", "text": self.losses.text_of(blocks)};
                    let id = self.next_id("msg");
                    self.reply(id, vec![text], object! {"summary": true, "finish": "stop"});
                }
                TurnBody::Input { source, blocks } => {
                    let synthetic = (*source != InputSource::Prompt).then_some(true);
                    let parts = blocks.iter().map(|block| self.part(block).with("synthetic", &synthetic)).collect();
                    self.user(parts);
                }
                TurnBody::Reply { blocks, calls } => {
                    let id = self.next_id("msg");
                    let encode = |part| match part {
                        Said::Blocks(blocks) => blocks.iter().map(|block| self.part_without_media(block)).collect(),
                        Said::Call(call) => vec![self.tool(call, &id)],
                    };
                    let parts = in_order(blocks, calls).into_iter().flat_map(encode).collect();
                    self.reply(id, parts, object! {"finish": if calls.is_empty() { "stop" } else { "tool-calls" }});
                }
            }
            self.document.check_size(kept_bytes)?;
        }
        self.document.finish();
        Ok(())
    }

    fn user(&mut self, parts: Vec<Members>) {
        let id = self.next_id("msg");
        let model = object! {"providerID": self.provider, "modelID": self.model};
        self.message(&id, object! {"role": "user", "time": object! {"created": self.time}, "model": model}, parts);
        self.last_user_message = Some(id);
    }

    fn reply(&mut self, id: String, parts: Vec<Members>, marks: Members) {
        let info = object! {
            "role": "assistant",
            "parentID": self.last_user_message.as_ref().unwrap_or(&id),
            "time": object! {"created": self.time, "completed": self.time},
            "providerID": self.provider,
            "modelID": self.model,
            "mode": self.agent,
            "path": object! {"cwd": self.session.cwd, "root": self.session.cwd},
            "cost": 0,
            "tokens": object! {"input": 0, "output": 0, "reasoning": 0, "cache": object! {"read": 0, "write": 0}},
        };
        self.message(&id, info.and(marks), parts);
    }

    fn message(&mut self, id: &str, info: Members, parts: Vec<Members>) {
        let info = object! {"id": id, "sessionID": self.id, "agent": self.agent}.and(info);
        let parts: Vec<_> = parts.into_iter().map(|part| self.part_keys(id).and(part)).collect();
        self.document.push(&Json::of(&object! {"info": info, "parts": parts}));
    }

    fn part(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Image(media) | Part::File(media) if let Some(part) = file(media) => part,
            _ => self.part_without_media(block),
        }
    }

    /// An image or a file becomes a note, because a reply cannot hold one.
    fn part_without_media(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Text { .. } | Part::Json { .. } | Part::Opaque { .. } => {
                object! {"type": "text", "text": block.part.to_text()}
            }
            Part::Image(media) | Part::File(media) => object! {"type": "text", "text": self.losses.note_for(media)},
            Part::Thinking(thinking) => {
                let key = if thinking.redacted { "redactedData" } else { "signature" };
                let metadata = object! {"anthropic": Members::default().with(key, &thinking.signature)};
                object! {"type": "reasoning", "text": thinking.text, "metadata": metadata, "time": self.span()}
            }
        }
    }

    fn tool(&mut self, call: &Call, message: &str) -> Members {
        let outcome = if call.is_error {
            object! {"status": "error", "error": self.losses.text_of(&call.result)}
        } else {
            let (mut other_blocks, mut attachments) = (Vec::new(), Vec::new());
            for block in &call.result {
                match &block.part {
                    Part::Image(media) | Part::File(media) if let Some(file) = file(media) => {
                        attachments.push(self.part_keys(message).and(file));
                    }
                    _ => other_blocks.push(block.clone()),
                }
            }
            object! {"status": "completed", "output": self.losses.text_of(&other_blocks), "title": "", "metadata": object! {}}
                .with("attachments", &Some(attachments).filter(|attachments| !attachments.is_empty()))
        };
        let state = outcome.and(object! {"input": call.input, "time": self.span()});
        object! {"type": "tool", "tool": call.name, "callID": call.id, "state": state}
    }

    fn span(&self) -> Members {
        object! {"start": self.time, "end": self.time}
    }

    fn part_keys(&mut self, message: &str) -> Members {
        object! {"id": self.next_id("prt"), "sessionID": self.id, "messageID": message}
    }

    /// Ids are unique across opencode's whole database, so each ends with a piece of the seed.
    fn next_id(&mut self, prefix: &str) -> String {
        self.counter += 1;
        format!("{prefix}_{:012x}{}", self.counter, &self.session.seed.replace('-', "")[18..])
    }
}

/// The part for an image or a PDF that is given by value. Other files would not reach the model.
fn file(media: &Media) -> Option<Members> {
    (media.data.is_some() && anthropic::media(media).is_some())
        .then(|| object! {"type": "file", "mime": media.mime_type, "filename": media.name, "url": media.to_url()})
}
