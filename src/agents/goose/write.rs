//! Writes turns as a document for `goose session import`, or at the end of an early file.

use super::document::{self, MESSAGES, export_in, is_header};
use super::identity::{MARK, name_ending};
use super::its_name_of;
use super::program::mode_for;
use crate::agents::kit::{Input, Losses, MainFile, Outgoing, Output};
use crate::formats::{anthropic, lines};
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Object, object, with_member};
use crate::model::replay::{Call, InputSource, Said, Turn, TurnBody, in_order};

/// The part of `extension_data` that lists the session's extensions, with the commands that start them.
const EXTENSIONS: &str = "enabled_extensions.v0";
/// goose has a reply after each summary. The reader knows a summary by that.
const AFTER_SUMMARY: &str = "I will go on from that summary.";

pub fn convert(session: &Outgoing<'_>, id: &str, Output { turns, file, losses }: Output<'_>) {
    let given = object! {"id": id, "created_at": session.created_at.normalized()};
    file.push(&document::opening(&header(session, given, &Object::default())));
    Writer::new(session, file, losses).finish_export(turns);
}

pub fn amend(session: &Outgoing<'_>, main: &Input, out: Output<'_>) -> Result<()> {
    let Some(export) = export_in(main)? else { return amend_early_file(session, main, out) };
    let (export, Output { turns, file, losses }) = (export.node().object(), out);
    let states = export.get("extension_data").object();
    // They may have come from anywhere, and goose would run the commands in them.
    if states.has(EXTENSIONS) || export.has("recipe") {
        losses.add("the session's extensions and its recipe give way to those that goose is set up with");
    }
    let created_at = export.get("created_at").time().unwrap_or(session.created_at.clone()).normalized();
    let given = object! {"id": export.tag("id"), "created_at": created_at};
    file.push(&document::opening(&header(session, given, &states)));
    let mut writer = Writer::new(session, file, losses);
    for message in export.get(MESSAGES).items() {
        writer.seconds = writer.seconds.max(seconds_of(&message.object()));
        writer.list(&message.to_json());
    }
    writer.finish_export(turns);
    Ok(())
}

fn amend_early_file(session: &Outgoing<'_>, main: &Input, Output { turns, file, losses }: Output<'_>) -> Result<()> {
    let moved = |first: &Object<'_>| Some(is_header(first).then(|| with_member(first, "working_dir", &session.cwd)));
    match lines::find_in_records(main, moved)?.flatten().filter(|_| session.is_moved) {
        Some(header) => file.copy_lines_after(&header, main)?,
        None => file.copy_lines(main)?,
    }
    let mut writer = Writer::new(session, file, losses);
    lines::each_whole_record(main, |line| writer.seconds = writer.seconds.max(seconds_of(line)))?;
    for turn in turns {
        writer.messages(&turn).iter().for_each(|message| writer.file.push_line(message));
    }
    Ok(())
}

/// `states` is the `extension_data` that the session had.
fn header(session: &Outgoing<'_>, given: Members, states: &Object<'_>) -> Json {
    let states = states.iter().filter(|(key, _)| ![EXTENSIONS, MARK].contains(key));
    let states: Members = states.map(|(key, state)| (key, state.to_json())).collect();
    let title = session.title.or(session.display_title).unwrap_or("Session");
    Json::of(&given.and(object! {
        "name": format!("{title}{}", name_ending(session.seed)),
        "user_set_name": true,
        "working_dir": session.cwd,
        "updated_at": session.updated_at.normalized(),
        "extension_data": states.with(MARK, session.seed),
        "provider_name": session.choice.provider().map(its_name_of),
        "model_config": session.choice.model_name().map(|name| object! {"model_name": name, "toolshim": false}),
        "goose_mode": mode_for(&session.choice.config),
        "message_count": 0,
    }))
}

fn seconds_of(message: &Object<'_>) -> u64 {
    message.get("created").u64().unwrap_or(0)
}

/// Who gets to see a message.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    Both,
    Model,
}

struct Writer<'a> {
    session: &'a Outgoing<'a>,
    file: &'a mut MainFile,
    losses: &'a mut Losses,
    is_empty: bool,
    /// How many messages have been made.
    made: usize,
    /// goose orders messages by their time, so that never goes back.
    seconds: u64,
}

impl<'a> Writer<'a> {
    fn new(session: &'a Outgoing<'a>, file: &'a mut MainFile, losses: &'a mut Losses) -> Self {
        losses.add_sandbox_of(&session.choice.config);
        Self { session, file, losses, is_empty: true, made: 0, seconds: 0 }
    }

    /// Adds a message to an export's list.
    fn list(&mut self, message: &Json) {
        self.file.push(if std::mem::take(&mut self.is_empty) { "\n" } else { ",\n" });
        self.file.push(message.text());
    }

    fn finish_export(mut self, turns: impl Iterator<Item = Turn>) {
        for turn in turns {
            self.messages(&turn).iter().for_each(|message| self.list(message));
        }
        self.file.push(document::CLOSING);
    }

    fn messages(&mut self, turn: &Turn) -> Vec<Json> {
        self.seconds = self.seconds.max(u64::try_from(self.session.time_of(turn).millis() / 1000).unwrap_or(0));
        match &turn.body {
            TurnBody::Input { source, blocks } => {
                let audience = if *source == InputSource::Prompt { Audience::Both } else { Audience::Model };
                let content = self.blocks_with_images(blocks);
                let mut messages = vec![self.message("user", content, audience)];
                // A compaction hides all that is before it, so a later summary is plain context.
                if *source == InputSource::Summary && self.is_empty {
                    messages.push(self.message("assistant", vec![text(AFTER_SUMMARY)], Audience::Model));
                }
                messages
            }
            TurnBody::Reply { blocks, calls } => {
                let encode = |part| match part {
                    Said::Blocks(blocks) => blocks.iter().map(|block| self.block(block)).collect(),
                    Said::Call(call) => vec![request(call)],
                };
                let said = in_order(blocks, calls).into_iter().flat_map(encode).collect();
                let mut messages = vec![self.message("assistant", said, Audience::Both)];
                if !calls.is_empty() {
                    let results = calls.iter().map(|call| self.response(call)).collect();
                    messages.push(self.message("user", results, Audience::Both));
                }
                messages
            }
        }
    }

    fn message(&mut self, role: &str, content: Vec<Members>, audience: Audience) -> Json {
        self.made += 1;
        Json::of(&object! {
            "id": format!("msg_{}", self.session.uuid(self.made)),
            "role": role,
            "created": self.seconds,
            "content": content,
            "metadata": object! {"userVisible": audience == Audience::Both, "agentVisible": true},
        })
    }

    fn response(&mut self, call: &Call) -> Members {
        let value = object! {"content": self.blocks_with_images(&call.result), "isError": call.is_error};
        object! {"type": "toolResponse", "id": call.id, "toolResult": object! {"status": "success", "value": value}}
    }

    fn blocks_with_images(&mut self, blocks: &[Block]) -> Vec<Members> {
        let encode = |block: &Block| match &block.part {
            Part::Image(image) if image.data.is_some() && anthropic::media(image).is_some() => {
                object! {"type": "image", "data": image.data, "mimeType": image.mime_type}
            }
            _ => self.block(block),
        };
        blocks.iter().map(encode).collect()
    }

    fn block(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Text { .. } | Part::Json { .. } | Part::Opaque { .. } => text(&block.part.to_text()),
            Part::Image(media) | Part::File(media) => text(&self.losses.note_for(media)),
            Part::Thinking(thinking) => {
                let signature = thinking.signature.as_deref().unwrap_or_default();
                match thinking.redacted {
                    true => object! {"type": "redactedThinking", "data": signature},
                    false => object! {"type": "thinking", "thinking": thinking.text, "signature": signature},
                }
            }
        }
    }
}

fn text(text: &str) -> Members {
    object! {"type": "text", "text": text}
}

fn request(call: &Call) -> Members {
    let value = object! {"name": call.name, "arguments": call.input};
    object! {"type": "toolRequest", "id": call.id, "toolCall": object! {"status": "success", "value": value}}
}
