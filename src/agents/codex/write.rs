//! Writes turns as the records that Codex resumes and lists.

use super::rollout::{dated_path, file_name};
use super::settings::{self, Settings, approval_policy, sandbox_mode};
use super::{ARCHIVE, Codex, DEFAULT_PROVIDER, INDEX, ROOT, is_rollout_name, meta_of, search_root};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Losses, MainFile, OutgoingSession, Output,
    Resume, ReturningSession, TurnWriter,
};
use crate::agents::{AgentHome, Program};
use crate::formats::blocks::{is_model_image, text_of};
use crate::formats::{lines, openai};
use crate::model::config::Approval;
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Object, object};
use crate::model::replay::{Call, InputSource, Said, Turn, in_order};
use crate::model::source::SafePath;
use crate::model::time::Time;

const ORIGINATOR: &str = "threadkeep";

/// The types in the event that shows a message on Codex's screen.
struct ScreenEventTypes {
    /// For a file without ordinals. The other two are for a paginated file.
    legacy_event: &'static str,
    item: &'static str,
    part: &'static str,
}

const SHOWN_PROMPT: ScreenEventTypes =
    ScreenEventTypes { legacy_event: "user_message", item: "UserMessage", part: "text" };
const SHOWN_REPLY: ScreenEventTypes =
    ScreenEventTypes { legacy_event: "agent_message", item: "AgentMessage", part: "Text" };

impl Program for Codex {
    fn executable(&self) -> &'static str {
        "codex"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        Ok(settings::read_agent_settings(home))
    }

    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        match source {
            ConfigSource::SameAgent => true,
            // It offers only some of OpenAI's models, and stops to ask about an older one.
            ConfigSource::OtherAgent => false,
            ConfigSource::Caller => provider == DEFAULT_PROVIDER || agent_settings.lists_provider(provider),
        }
    }

    fn provider(&self, launch: &LaunchConfig) -> Option<String> {
        Some(settings::provider(launch).to_owned())
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["AGENTS.md"]
    }

    fn records_approval(&self) -> bool {
        true
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        let is_rollout_in = |root| {
            let below = path.as_str().strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
            below.and_then(|below| below.rsplit('/').next()).is_some_and(is_rollout_name)
        };
        path.as_str() == INDEX || [ROOT, ARCHIVE].into_iter().any(is_rollout_in)
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        let (id, at) = (session.seed, session.created_at.normalized());
        let mut writer = Writer::new(session, file, losses, id.to_owned(), None);
        // If Codex has never run here, the default provider is left out. At its first start, Codex then gives the
        // thread whichever provider the user has set up by that time.
        let has_final_settings = session.is_resumed_here || session.launch.agent_settings.has_run;
        let provider = settings::provider(session.launch);
        let provider = (has_final_settings || provider != DEFAULT_PROVIDER).then_some(provider);
        let meta = object! {
            "id": id, "timestamp": at, "cwd": session.cwd, "source": "cli", "model_provider": provider,
            "originator": ORIGINATOR, "cli_version": env!("CARGO_PKG_VERSION"),
        };
        writer.record("session_meta", &at, meta, None);
        writer.write(turns);
        let converted = Converted::new(id, dated_path(&file_name(&at, id)))?;
        let Some(title) = session.title else { return Ok(converted) };
        let line = object! {"id": id, "thread_name": title, "updated_at": session.updated_at.normalized()};
        converted.with_side_file(INDEX.to_owned(), format!("{}\n", Json::of(&line)).into())
    }

    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let (mut thread, mut last, mut recorded) = (None, None, Settings::default());
        lines::for_each_record(main, |record| {
            if thread.is_none()
                && let Some(meta) = meta_of(record)
            {
                thread = meta.get("id").string();
                recorded.update(&meta);
            }
            last = last.max(record.get("ordinal").u64());
        })?;
        if session.launch.config.provider().is_some_and(|provider| provider != recorded.provider()) {
            losses.add("the thread keeps the provider that it was started with");
        }
        file.copy_lines(main)?;
        Writer::new(session, file, losses, thread.unwrap_or_default(), last).write(turns);
        Ok(())
    }

    /// Codex refuses to go on with a thread whose provider it does not know. A thread that names no provider works only
    /// if Codex made it, or found it at its very first start.
    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        let read = |record: &Object<'_>| {
            meta_of(record).map(|meta| (meta.get("model_provider").string(), meta.get("originator").string()))
        };
        match lines::find_in_records(returning.main, read).ok().flatten().unwrap_or_default() {
            _ if !returning.launch.agent_settings.has_run => true,
            (Some(provider), _) => {
                settings::is_known_provider(&returning.launch.agent_settings, &provider) || returning.agent_has_it
            }
            (None, maker) => returning.agent_has_it && maker.as_deref() != Some(ORIGINATOR),
        }
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = |verb| Command::new(&["codex", verb]).operand(session.native_id);
        // No flag gives `untrusted`, but the agent restores it from the file.
        let policy = (session.launch.config.approval() != Approval::Interactive)
            .then(|| approval_policy(&session.launch.config));
        // It restores a thread's own model as well. Given an older one as a flag, it stops to offer a newer.
        let is_restored =
            session.launch.is_from_same_agent() && !session.launch.is_named && session.launch.agent_settings.has_run;
        let resume = command("resume")
            .option("--ask-for-approval", policy)
            .option("--sandbox", Some(sandbox_mode(session.launch)))
            .option("--model", if is_restored { None } else { session.launch.model_name() })
            .option("--cd", session.moved_to);
        let is_archived = session.files.first().is_some_and(|main| search_root::is_in_archive(main));
        if is_archived { vec![command("unarchive"), resume] } else { vec![resume] }
    }
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    losses: &'a mut Losses,
    thread: String,
    file: &'a mut MainFile,
    /// That of the last record, in a paginated file.
    ordinal: Option<u64>,
    /// The items so far, while a summary is still to come. The summary's record has to repeat them.
    items: Option<Vec<Members>>,
    /// The id of the turn that is under way.
    turn: Option<String>,
}

impl<'a> Writer<'a> {
    fn new(
        session: &'a OutgoingSession<'a>,
        file: &'a mut MainFile,
        losses: &'a mut Losses,
        thread: String,
        ordinal: Option<u64>,
    ) -> Self {
        Self { session, losses, thread, file, ordinal, items: session.has_summary.then(Vec::new), turn: None }
    }

    fn write(mut self, turns: impl Iterator<Item = Turn>) {
        let mut turns = turns.peekable();
        let start = turns.peek().map_or(self.session.updated_at.normalized(), |turn| self.session.time_of(turn));
        self.settings(&start);
        let end = self.session.write_turns(turns, &mut self).unwrap_or(start);
        self.end_turn(&end);
    }

    /// The agent resumes with the approval policy that was recorded last. It ignores a record without a model.
    fn settings(&mut self, at: &Time) {
        let OutgoingSession { launch, cwd, .. } = *self.session;
        let context = object! {
            "cwd": cwd,
            "approval_policy": approval_policy(&launch.config),
            "sandbox_policy": object! {"type": sandbox_mode(launch)},
            "model": launch.model_name().or(launch.agent_settings.model.as_deref()),
            "summary": "auto",
        };
        self.record("turn_context", at, context, None);
    }

    /// The item for a block of a reply, and the text to show for it.
    fn reply_item(&mut self, block: &Block) -> (Members, Option<String>) {
        if let Part::Thinking(thinking) = &block.part {
            return (openai::reasoning(thinking), None);
        }
        let text = self.losses.text_of(std::slice::from_ref(block));
        (message("assistant", &[object! {"type": "output_text", "text": text}]).or(&block.extra), Some(text))
    }

    fn parts(&mut self, blocks: &[Block]) -> Vec<Members> {
        let part = |block: &Block| match &block.part {
            Part::Image(media) if media.data.is_some() && media.mime_type.as_deref().is_some_and(is_model_image) => {
                object! {"type": "input_image", "image_url": media.to_url()}
            }
            _ => object! {"type": "input_text", "text": self.losses.text_of(std::slice::from_ref(block))},
        };
        blocks.iter().map(part).collect()
    }

    fn start_turn(&mut self, at: &Time) {
        if self.turn.is_none() {
            self.turn = Some(self.session.uuid(self.file.size()));
            self.record("event_msg", at, object! {"type": "task_started", "turn_id": self.turn}, None);
        }
    }

    fn end_turn(&mut self, at: &Time) {
        if let Some(turn) = self.turn.take() {
            self.record("event_msg", at, object! {"type": "task_complete", "turn_id": turn}, None);
        }
    }

    /// Repeats a message for the agent's own display. A thread without such events is not listed.
    fn show(&mut self, at: &Time, types: &ScreenEventTypes, text: &str) {
        let event = if self.ordinal.is_some() {
            let id = self.session.uuid(self.file.size());
            let item = object! {"type": types.item, "id": id, "content": [object! {"type": types.part, "text": text}]};
            object! {
                "type": "item_completed", "thread_id": self.thread, "turn_id": self.turn, "item": item,
                "completed_at_ms": at.millis(),
            }
        } else {
            object! {"type": types.legacy_event, "message": text}
        };
        self.record("event_msg", at, event, None);
    }

    fn item(&mut self, at: &Time, item: Members, synthetic: Option<bool>) {
        if let Some(items) = &mut self.items {
            items.push(item.clone());
        }
        self.record("response_item", at, item, synthetic);
    }

    /// The agent ignores `synthetic`, which tells our importer whether a person wrote a message.
    fn record(&mut self, kind: &str, at: &Time, payload: Members, synthetic: Option<bool>) {
        self.ordinal = self.ordinal.map(|last| last.saturating_add(1));
        let record = object! {"timestamp": at, "ordinal": self.ordinal, "type": kind, "payload": payload};
        self.file.push_line(&record.with("synthetic", &synthetic));
    }
}

impl TurnWriter for Writer<'_> {
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]) {
        if source == InputSource::Summary {
            let encrypted = openai::compaction(blocks);
            let text = if encrypted.is_some() { String::new() } else { self.losses.text_of(blocks) };
            let mut items = self.items.take().unwrap_or_default();
            items.push(encrypted.unwrap_or_else(|| message("user", &[object! {"type": "input_text", "text": text}])));
            return self.record("compacted", at, object! {"message": text, "replacement_history": items}, None);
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
            self.show(at, &SHOWN_PROMPT, &text_of(blocks));
        }
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        self.start_turn(at);
        let mut items = Vec::new();
        for part in in_order(blocks, calls) {
            match part {
                Said::Blocks(blocks) => items.extend(blocks.iter().map(|block| self.reply_item(block))),
                Said::Call(call) => items.push((openai::call(call), None)),
            }
        }
        let (items, texts): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        for (item, text) in openai::with_paired_ids(items).into_iter().zip(texts) {
            self.item(at, item, None);
            if let Some(text) = text {
                self.show(at, &SHOWN_REPLY, &text);
            }
        }
        for call in calls {
            if call.is_error {
                self.losses.add("a result's mark as an error is left out");
            }
            let has_image = call.result.iter().any(|block| matches!(block.part, Part::Image(_)));
            let output = if has_image {
                Json::of(&self.parts(&call.result))
            } else {
                Json::of(&self.losses.text_of(&call.result))
            };
            self.item(at, openai::output_for(call).with("output", &output), None);
        }
    }
}

fn message(role: &str, content: &[Members]) -> Members {
    object! {"type": "message", "role": role, "content": content}
}
