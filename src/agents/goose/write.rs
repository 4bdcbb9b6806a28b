//! Writes turns as a document for `goose session import`, or at the end of an early file.

use super::PROVIDERS;
use super::document::{self, MESSAGES, export_in, is_header};
use super::identity::{MARK, name_ending};

use crate::agents::kit::{Input, Losses, MainFile, OutgoingSession, Output, TurnWriter};
use crate::formats::{anthropic, lines};
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Object, object, with_member};
use crate::model::replay::{Call, InputSource, Said, Turn, in_order};
use crate::model::time::Time;

/// The part of `extension_data` that lists the session's extensions, with the commands that start them.
const EXTENSIONS: &str = "enabled_extensions.v0";
/// goose has a reply after each summary. The reader knows a summary by that.
const AFTER_SUMMARY: &str = "I will go on from that summary.";

pub fn convert(session: &OutgoingSession<'_>, id: &str, Output { turns, file, losses }: Output<'_>) {
    let given = object! {"id": id, "created_at": session.created_at.normalized()};
    file.push(&document::opening(&header(session, given, &Object::default())));
    Writer::new(session, Shape::Export, file, losses).finish(turns);
}

pub fn amend(session: &OutgoingSession<'_>, main: &Input, out: Output<'_>) -> Result<()> {
    let Some(export) = export_in(main)? else { return amend_early_file(session, main, out) };
    let (export, Output { turns, file, losses }) = (export.node().object(), out);
    let states = export.get("extension_data").object();
    // The session may have come from anybody, and goose would run the commands in its extensions and its recipe.
    if states.has(EXTENSIONS) || export.has("recipe") {
        losses.add("the session's extensions and its recipe give way to those that goose is set up with");
    }
    let created_at = export.get("created_at").time().unwrap_or(session.created_at.clone()).normalized();
    let given = object! {"id": export.tag("id"), "created_at": created_at};
    file.push(&document::opening(&header(session, given, &states)));
    let mut writer = Writer::new(session, Shape::Export, file, losses);
    for message in export.get(MESSAGES).items() {
        writer.seconds = writer.seconds.max(seconds_of(&message.object()));
        writer.push(&message.to_json());
    }
    writer.finish(turns);
    Ok(())
}

fn amend_early_file(
    session: &OutgoingSession<'_>,
    main: &Input,
    Output { turns, file, losses }: Output<'_>,
) -> Result<()> {
    let moved = |first: &Object<'_>| Some(is_header(first).then(|| with_member(first, "working_dir", &session.cwd)));
    match lines::find_in_records(main, moved)?.flatten() {
        Some(header) if session.is_moved => file.copy_lines_with_new_first(&header, main)?,
        _ => file.copy_lines(main)?,
    }
    let mut writer = Writer::new(session, Shape::EarlyFile, file, losses);
    lines::for_each_record(main, |line| writer.seconds = writer.seconds.max(seconds_of(line)))?;
    writer.finish(turns);
    Ok(())
}

/// `states` is the `extension_data` that the session had.
fn header(session: &OutgoingSession<'_>, given: Members, states: &Object<'_>) -> Json {
    let states = states.iter().filter(|(key, _)| ![EXTENSIONS, MARK].contains(key));
    let states: Members = states.map(|(key, state)| (key, state.to_json())).collect();
    let title = session.title.or(session.display_title).unwrap_or("Session");
    Json::of(&given.and(object! {
        "name": format!("{title}{}", name_ending(session.seed)),
        "user_set_name": true,
        "working_dir": session.cwd,
        "updated_at": session.updated_at.normalized(),
        "extension_data": states.with(MARK, session.seed),
        "provider_name": session.launch.provider().map(|name| PROVIDERS.agents_name(name)),
        "model_config": session.launch.model_name().map(|name| object! {"model_name": name, "toolshim": false}),
        "goose_mode": mode_for(&session.launch.config),
        "message_count": 0,
    }))
}

/// goose's name for the approval mode of `config`.
pub fn mode_for(config: &Config) -> &'static str {
    match config.approval_without_sandbox() {
        Approval::Interactive => "approve",
        Approval::Auto => "smart_approve",
        Approval::Yolo => "auto",
    }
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

/// An export has its messages in a list, and an early file has one on each line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Export,
    EarlyFile,
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    shape: Shape,
    file: &'a mut MainFile,
    losses: &'a mut Losses,
    /// Whether the file has no message yet.
    is_empty: bool,
    /// How many messages have been made.
    made: usize,
    /// The time of the last message. goose sorts messages by time, so a later one must never get an earlier time.
    seconds: u64,
}

impl TurnWriter for Writer<'_> {
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]) {
        // A compaction hides all that is before it, so a later summary is plain context.
        let is_compaction = source == InputSource::Summary && self.is_empty;
        let audience = if source == InputSource::Prompt { Audience::Both } else { Audience::Model };
        let content = self.blocks_with_images(blocks);
        self.message("user", at, content, audience);
        if is_compaction {
            self.message("assistant", at, vec![text(AFTER_SUMMARY)], Audience::Model);
        }
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        let encode = |part| match part {
            Said::Blocks(blocks) => blocks.iter().map(|block| self.block(block)).collect(),
            Said::Call(call) => vec![request(call)],
        };
        let content = in_order(blocks, calls).into_iter().flat_map(encode).collect();
        self.message("assistant", at, content, Audience::Both);
        if !calls.is_empty() {
            let results = calls.iter().map(|call| self.response(call)).collect();
            self.message("user", at, results, Audience::Both);
        }
    }
}

impl<'a> Writer<'a> {
    fn new(session: &'a OutgoingSession<'a>, shape: Shape, file: &'a mut MainFile, losses: &'a mut Losses) -> Self {
        losses.add_sandbox_of(&session.launch.config);
        // An early file is only ever added to.
        Self { session, shape, file, losses, is_empty: shape == Shape::Export, made: 0, seconds: 0 }
    }

    fn finish(mut self, turns: impl Iterator<Item = Turn>) {
        self.session.write_turns(turns, &mut self);
        if self.shape == Shape::Export {
            self.file.push(document::CLOSING);
        }
    }

    fn push(&mut self, message: &Json) {
        match self.shape {
            Shape::Export => {
                self.file.push(if self.is_empty { "\n" } else { ",\n" });
                self.file.push(message.text());
            }
            Shape::EarlyFile => self.file.push_line(message),
        }
        self.is_empty = false;
    }

    fn message(&mut self, role: &str, at: &Time, content: Vec<Members>, audience: Audience) {
        self.made += 1;
        self.seconds = self.seconds.max(u64::try_from(at.millis() / 1000).unwrap_or(0));
        self.push(&Json::of(&object! {
            "id": format!("msg_{}", self.session.uuid(self.made)),
            "role": role,
            "created": self.seconds,
            "content": content,
            "metadata": object! {"userVisible": audience == Audience::Both, "agentVisible": true},
        }));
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
                if thinking.redacted {
                    object! {"type": "redactedThinking", "data": signature}
                } else {
                    object! {"type": "thinking", "thinking": thinking.text, "signature": signature}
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
