//! Writes turns as the records that pi resumes.

use super::{Pi, ROOT, file_name, is_plain, project_slug, read};
use crate::agents::Program;
use crate::agents::kit::{Amendment, Command, Converted, Input, Losses, Operand, Outgoing, Resume, push_line};
use crate::formats::blocks::is_model_image;
use crate::model::config::{Approval, Config, Sandbox};
use crate::model::content::{Block, Media, Part};
use crate::model::error::Result;
use crate::model::json::{Members, object};
use crate::model::replay::{Call, InputSource, TurnBody};
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Program for Pi {
    fn executable(&self) -> &'static str {
        "pi"
    }

    /// Other providers' reasoning is tied to ids of replies and calls that a replay does not have.
    fn provider(&self, config: &Config) -> Option<String> {
        config.provider().filter(|provider| provider == "anthropic")
    }

    fn owns(&self, path: &SafePath) -> bool {
        matches!(path.names_below(ROOT).as_deref(), Some([_, file]) if file.ends_with(".jsonl"))
    }

    fn convert(&self, session: &Outgoing<'_>, losses: &mut Losses) -> Result<Converted> {
        let (id, at) = (session.seed, session.created_at.normalized());
        let mut writer = Writer { session, losses, file: Vec::new(), parent: None, records: 0, has_links: true };
        push_line(
            &mut writer.file,
            &object! {"type": "session", "version": super::FILE_VERSION, "id": id, "timestamp": at, "cwd": session.cwd},
        );
        if let Some(title) = session.title {
            writer.record("session_info", &at, object! {"name": title});
        }
        let path = format!("{ROOT}/{}/{}", project_slug(session.cwd), file_name(&at, id));
        Converted::single(id.to_owned(), path, writer.finish(&at, true))
    }

    fn amend(&self, session: &Outgoing<'_>, main: &Input, losses: &mut Losses) -> Result<Amendment> {
        let end = read::end(main)?;
        if !end.has_header {
            losses.add("the file's header is damaged, so the agent will not find the session");
        }
        let writer =
            Writer { session, losses, file: Vec::new(), parent: end.leaf, records: 0, has_links: end.has_links };
        Ok(Amendment::Lines(writer.finish(&session.updated_at.normalized(), false)))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        // It would take any other id for a path, and overwrite the file there.
        let path = session.files.first().and_then(|main| Operand::new(main.to_str()?));
        let target = if session.native_id.as_str().chars().all(is_plain) { None } else { path };
        let mut command = Command::new(&["pi", "--session"]).operand(target.unwrap_or(session.native_id));
        // Where it does not know the file's model, it would take its default without a word.
        if let Some(model) = qualified_model(session.config).as_deref().and_then(Operand::new) {
            command = command.words(&["--model"]).operand(model);
        }
        if session.config.sandbox() == Some(Sandbox::ReadOnly) {
            command = command.words(&["--tools", "read,grep,find,ls"]);
        }
        vec![command]
    }
}

/// Whether the file may name the session's model. The agent calls the one in the file unasked, also where
/// it has not been set up for that provider.
fn names_model(config: &Config, is_native: bool) -> bool {
    is_native || config.provider().is_some_and(|provider| matches!(&*provider, "anthropic" | "openai"))
}

/// The model as `--model` takes it.
fn qualified_model(config: &Config) -> Option<String> {
    config.provider().zip(config.model()).map(|(provider, model)| format!("{provider}/{model}"))
}

struct Writer<'a> {
    session: &'a Outgoing<'a>,
    losses: &'a mut Losses,
    file: Vec<u8>,
    parent: Option<String>,
    records: usize,
    /// In a file of version 1, each record follows the one before it.
    has_links: bool,
}

impl Writer<'_> {
    fn finish(mut self, start: &Time, is_new_file: bool) -> Vec<u8> {
        let config = self.session.config;
        if config.approval() < Approval::Yolo {
            self.losses.add("approval is not kept: pi never asks before it runs a tool");
        }
        match config.sandbox() {
            Some(Sandbox::ReadOnly) => self.losses.add("pi has no sandbox, so the resume command limits it to reading"),
            Some(Sandbox::WorkspaceWrite) => self.losses.add("pi has no sandbox, so it can write outside the folder"),
            Some(Sandbox::FullAccess) | None => {}
        }
        if let Some(model) = qualified_model(config).filter(|_| !names_model(config, self.session.is_native)) {
            self.losses.add(format!("the file does not name the model {model}, so the resume command selects it"));
        } else if let Some((provider, model)) = config.provider().zip(config.model()) {
            self.record("model_change", start, object! {"provider": provider, "modelId": model});
        }

        for (index, turn) in self.session.turns.iter().enumerate() {
            let at = self.session.time_of(turn);
            match &turn.body {
                // Anywhere else, a compaction would cut off the turns before it, or move in front of them.
                TurnBody::Input { source: InputSource::Summary, blocks } if is_new_file && index == 0 => {
                    let (summary, own_id) = (self.losses.text_of(blocks), self.next_id());
                    let fields = object! {"summary": summary, "firstKeptEntryId": own_id, "tokensBefore": 0};
                    self.record("compaction", &at, fields);
                }
                TurnBody::Input { source: InputSource::Prompt, blocks } => {
                    let content = self.blocks(blocks, true);
                    self.message(&at, object! {"role": "user", "content": content});
                }
                TurnBody::Input { blocks, .. } => {
                    let content = self.blocks(blocks, true);
                    let fields = object! {"customType": "context", "content": content, "display": true};
                    self.record("custom_message", &at, fields);
                }
                TurnBody::Reply { blocks, calls } => self.reply(&at, blocks, calls),
            }
        }
        self.file
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        let mut content = self.blocks(blocks, false);
        let call =
            |call: &Call| object! {"type": "toolCall", "id": call.id, "name": call.name, "arguments": call.input};
        content.extend(calls.iter().map(call));
        // The agent exits on a reply without usage.
        let zero = object! {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0};
        let usage = zero.clone().and(object! {"totalTokens": 0, "cost": zero.with("total", &0)});
        // It sends reasoning as such only if provider, API and model are those in use.
        let named = Some(self.session.config).filter(|config| names_model(config, self.session.is_native));
        let (provider, model) = (named.and_then(Config::provider), named.and_then(Config::model));
        let api = (provider.as_deref() == Some("anthropic")).then_some("anthropic-messages");
        let stop = if calls.is_empty() { "stop" } else { "toolUse" };
        let reply = object! {"role": "assistant", "content": content, "api": api, "provider": provider, "model": model};
        self.message(at, reply.and(object! {"usage": usage, "stopReason": stop}));

        for call in calls {
            let content = self.blocks(&call.result, true);
            let result = object! {"role": "toolResult", "toolCallId": call.id, "toolName": call.name};
            self.message(at, result.and(object! {"content": content, "isError": call.is_error}));
        }
    }

    fn message(&mut self, at: &Time, message: Members) {
        self.record("message", at, object! {"message": message.with("timestamp", &at.millis())});
    }

    fn record(&mut self, kind: &str, at: &Time, fields: Members) {
        let id = self.next_id();
        let head = object! {"type": kind, "id": id};
        let head = if self.has_links { head.with_nullable("parentId", &self.parent) } else { head };
        push_line(&mut self.file, &head.with("timestamp", at).and(fields));
        (self.parent, self.records) = (Some(id), self.records + 1);
    }

    /// The agent's own ids are too short to be derived without a risk of collision, and it accepts UUIDs.
    fn next_id(&self) -> String {
        self.session.uuid(self.records)
    }

    fn blocks(&mut self, blocks: &[Block], takes_images: bool) -> Vec<Members> {
        let block = |block: &Block| match &block.part {
            Part::Text { .. } | Part::Json { .. } | Part::Opaque { .. } => {
                object! {"type": "text", "text": block.part.to_text()}
            }
            Part::Thinking(thinking) => object! {
                "type": "thinking",
                "thinking": thinking.text,
                "thinkingSignature": thinking.signature,
                "redacted": thinking.redacted.then_some(true),
            },
            Part::Image(Media { data: Some(data), mime_type: Some(mime), .. })
                if takes_images && is_model_image(mime) =>
            {
                object! {"type": "image", "data": data, "mimeType": mime}
            }
            Part::Image(media) | Part::File(media) => object! {"type": "text", "text": self.losses.note_for(media)},
        };
        blocks.iter().map(block).collect()
    }
}
