//! Writes turns as the records that Codex resumes and lists.

use super::rollout::{dated_path, file_name};
use super::settings::{Settings, approval_policy, model, sandbox_mode};
use super::{ARCHIVE, Codex, DEFAULT_PROVIDER, INDEX, ROOT, is_rollout_name, meta_of, site};
use crate::agents::Program;
use crate::agents::kit::{Amendment, Command, Converted, Input, Losses, Outgoing, Resume, push_line};
use crate::formats::blocks::text_of;
use crate::formats::{lines, openai};
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, object};
use crate::model::replay::{Call, InputSource, TurnBody};
use crate::model::source::SafePath;
use crate::model::time::Time;

/// The agent ignores recorded settings that name no model, and with them their approval policy.
const DEFAULT_MODEL: &str = "gpt-6.3-astra";

impl Program for Codex {
    fn executable(&self) -> &'static str {
        "codex"
    }

    fn provider(&self, _: &Config) -> Option<String> {
        Some(DEFAULT_PROVIDER.to_owned())
    }

    fn owns(&self, path: &SafePath) -> bool {
        let is_rollout_in = |root| {
            let below = path.as_str().strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
            below.and_then(|below| below.rsplit('/').next()).is_some_and(is_rollout_name)
        };
        path.as_str() == INDEX || [ROOT, ARCHIVE].into_iter().any(is_rollout_in)
    }

    fn convert(&self, session: &Outgoing<'_>, losses: &mut Losses) -> Result<Converted> {
        let (id, at) = (session.seed, session.created_at.normalized());
        let mut writer = Writer::new(session, losses, id.to_owned(), None);
        // The agent refuses and hides a thread whose provider is not in its config, so none is named.
        let meta = object! {
            "id": id, "timestamp": at, "cwd": session.cwd, "source": "cli",
            "originator": "threadkeep", "cli_version": env!("CARGO_PKG_VERSION"),
        };
        writer.record("session_meta", &at, meta, None);
        let converted = Converted::single(id.to_owned(), dated_path(&file_name(&at, id)), writer.finish())?;
        let Some(title) = session.title else { return Ok(converted) };
        let mut line = Vec::new();
        push_line(&mut line, &object! {"id": id, "thread_name": title, "updated_at": session.updated_at.normalized()});
        converted.with(INDEX.to_owned(), line)
    }

    fn amend(&self, session: &Outgoing<'_>, main: &Input, losses: &mut Losses) -> Result<Amendment> {
        let (mut thread, mut last, mut recorded) = (None, None, Settings::default());
        lines::each_whole_record(main, |record| {
            if let Some(meta) = meta_of(record).filter(|_| thread.is_none()) {
                thread = meta.get("id").string();
                recorded.update(&meta);
            }
            last = last.max(record.get("ordinal").u64());
        })?;
        if session.config.provider().is_some_and(|provider| provider != recorded.provider()) {
            losses.add("the thread keeps the provider that it was started with");
        }
        Ok(Amendment::Lines(Writer::new(session, losses, thread.unwrap_or_default(), last).finish()))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = |verb| Command::new(&["codex", verb]).operand(session.native_id);
        // No flag gives `untrusted`, but the agent restores it from the file.
        let policy = (session.config.approval() != Approval::Interactive).then(|| approval_policy(session.config));
        let resume = command("resume")
            .option("--ask-for-approval", policy)
            .option("--sandbox", Some(sandbox_mode(session.config, session.is_native)))
            .option("--model", model(session.config, session.is_native).as_deref());
        let is_archived = session.files.first().is_some_and(|main| site::is_in_archive(main));
        if is_archived { vec![command("unarchive"), resume] } else { vec![resume] }
    }
}

struct Writer<'a> {
    session: &'a Outgoing<'a>,
    losses: &'a mut Losses,
    thread: String,
    file: Vec<u8>,
    /// That of the last record, in a paginated file.
    ordinal: Option<u64>,
    /// What the model has been given, which a summary has to repeat.
    items: Vec<Members>,
    /// The id of the turn that is under way.
    turn: Option<String>,
}

impl<'a> Writer<'a> {
    fn new(session: &'a Outgoing<'a>, losses: &'a mut Losses, thread: String, ordinal: Option<u64>) -> Self {
        Self { session, losses, thread, file: Vec::new(), ordinal, items: Vec::new(), turn: None }
    }

    fn finish(mut self) -> Vec<u8> {
        let Outgoing { config, is_native, turns, .. } = *self.session;
        if config.model().is_some() && model(config, is_native).is_none() {
            self.losses.add("the model is not one of OpenAI's, so the agent's default is used");
        }
        let mut at = turns.first().map_or(self.session.updated_at.normalized(), |turn| self.session.time_of(turn));
        self.settings(&at);
        for turn in turns {
            at = self.session.time_of(turn);
            match &turn.body {
                TurnBody::Input { source, blocks } => self.input(&at, *source, blocks),
                TurnBody::Reply { blocks, calls } => self.reply(&at, blocks, calls),
            }
        }
        self.end_turn(&at);
        self.file
    }

    /// The agent resumes with the approval policy that was recorded last.
    fn settings(&mut self, at: &Time) {
        let Outgoing { config, is_native, cwd, .. } = *self.session;
        let context = object! {
            "cwd": cwd,
            "approval_policy": approval_policy(config),
            "sandbox_policy": object! {"type": sandbox_mode(config, is_native)},
            "model": model(config, is_native).as_deref().unwrap_or(DEFAULT_MODEL),
            "summary": "auto",
        };
        self.record("turn_context", at, context, None);
    }

    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]) {
        if source == InputSource::Summary {
            let text = self.losses.text_of(blocks);
            self.items.push(message("user", &[object! {"type": "input_text", "text": text}]));
            return self.record("compacted", at, object! {"message": text, "replacement_history": self.items}, None);
        }
        let is_prompt = source == InputSource::Prompt;
        if is_prompt {
            self.end_turn(at);
            self.start_turn(at);
        }
        let role = if source == InputSource::System { "developer" } else { "user" };
        let item = message(role, &self.parts(blocks));
        self.item(at, item, Some(!is_prompt));
        if is_prompt {
            self.show(at, ("user_message", "UserMessage", "text"), &text_of(blocks));
        }
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        self.start_turn(at);
        for block in blocks {
            if let Part::Thinking(thinking) = &block.part {
                self.item(at, openai::reasoning(thinking), None);
            } else {
                let text = self.losses.text_of(std::slice::from_ref(block));
                self.item(at, message("assistant", &[object! {"type": "output_text", "text": text}]), None);
                self.show(at, ("agent_message", "AgentMessage", "Text"), &text);
            }
        }
        for call in calls {
            let item = object! {"type": "function_call", "name": call.name, "arguments": call.input.text(), "call_id": call.id};
            self.item(at, item, None);
        }
        for call in calls {
            self.losses.add_many("a result's mark as an error is left out", call.is_error.into());
            let output = match call.result.iter().any(|block| matches!(block.part, Part::Image(_))) {
                true => Json::of(&self.parts(&call.result)),
                false => Json::of(&self.losses.text_of(&call.result)),
            };
            self.item(at, object! {"type": "function_call_output", "call_id": call.id, "output": output}, None);
        }
    }

    fn parts(&mut self, blocks: &[Block]) -> Vec<Members> {
        let part = |block: &Block| match &block.part {
            Part::Image(media) if media.data.is_some() && media.mime_type.is_some() => {
                object! {"type": "input_image", "image_url": media.to_url()}
            }
            _ => object! {"type": "input_text", "text": self.losses.text_of(std::slice::from_ref(block))},
        };
        blocks.iter().map(part).collect()
    }

    fn start_turn(&mut self, at: &Time) {
        if self.turn.is_none() {
            self.turn = Some(self.session.uuid(self.file.len()));
            self.record("event_msg", at, object! {"type": "task_started", "turn_id": self.turn}, None);
        }
    }

    fn end_turn(&mut self, at: &Time) {
        if let Some(turn) = self.turn.take() {
            self.record("event_msg", at, object! {"type": "task_complete", "turn_id": turn}, None);
        }
    }

    /// Repeats a message for the agent's own display. A thread without such events is not listed.
    fn show(&mut self, at: &Time, (legacy, kind, part): (&str, &str, &str), text: &str) {
        let event = if self.ordinal.is_some() {
            let id = self.session.uuid(self.file.len());
            let item = object! {"type": kind, "id": id, "content": [object! {"type": part, "text": text}]};
            object! {
                "type": "item_completed", "thread_id": self.thread, "turn_id": self.turn, "item": item,
                "completed_at_ms": at.millis(),
            }
        } else {
            object! {"type": legacy, "message": text}
        };
        self.record("event_msg", at, event, None);
    }

    fn item(&mut self, at: &Time, item: Members, synthetic: Option<bool>) {
        self.items.push(item.clone());
        self.record("response_item", at, item, synthetic);
    }

    /// The agent ignores `synthetic`, which tells our importer whether a person wrote a message.
    fn record(&mut self, kind: &str, at: &Time, payload: Members, synthetic: Option<bool>) {
        self.ordinal = self.ordinal.map(|last| last.saturating_add(1));
        let record = object! {"timestamp": at, "ordinal": self.ordinal, "type": kind, "payload": payload};
        push_line(&mut self.file, &record.with("synthetic", &synthetic));
    }
}

fn message(role: &str, content: &[Members]) -> Members {
    object! {"type": "message", "role": role, "content": content}
}
