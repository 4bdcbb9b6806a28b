//! Writes turns as the records that Qwen Code resumes.

use std::collections::HashSet;
use std::path::Path;

use super::read::can_end_branch;
use super::{ARCHIVE, CHATS, QwenCode, ROOT, SUBAGENTS, USUAL_PROVIDER, chat_path, project_slug, provider_of, setting};
use crate::agents::kit::gemini_parts::{ACKNOWLEDGEMENT, inline_data, response_parts};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, Key, LaunchConfig, Losses, MainFile, MovedFile,
    OutgoingSession, Output, Resume, ReturningSession, TurnWriter,
};
use crate::agents::{AgentHome, Program};
use crate::formats::lines::for_each_record;
use crate::model::config::Approval;
use crate::model::content::Block;
use crate::model::error::Result;
use crate::model::json::{Members, object, with_member};
use crate::model::replay::{Call, InputSource, Turn};
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Program for QwenCode {
    fn executable(&self) -> &'static str {
        "qwen"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let provider = setting(home, "/security/auth/selectedType").and_then(|auth_type| provider_of(&auth_type));
        Ok(AgentSettings {
            provider: provider.map(str::to_owned),
            model: setting(home, "/model/name"),
            ..AgentSettings::default()
        })
    }

    /// Its providers are kinds of API, and the endpoint behind one seldom has another agent's model.
    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        source != ConfigSource::OtherAgent && agent_settings.provider.as_deref().unwrap_or(USUAL_PROVIDER) == provider
    }

    /// Nothing says which provider is behind its endpoint, so no reasoning is written.
    fn provider(&self, _: &LaunchConfig) -> Option<String> {
        None
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["QWEN.md", "AGENTS.md"]
    }

    /// A project's folder also holds the agent's memory, which an imported file must not be able to plant.
    fn is_session_path(&self, path: &SafePath) -> bool {
        match path.names_below(ROOT).as_deref() {
            Some([_, CHATS, file] | [_, CHATS, ARCHIVE, file]) => file.ends_with(".jsonl"),
            Some([_, SUBAGENTS, _, file]) => file.ends_with(".jsonl") || file.ends_with(".meta.json"),
            _ => false,
        }
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        let id = session.seed;
        let mut writer = Writer { session, id, file, losses, parent: None, records: 0 };
        writer.write(turns);
        // The agent looks for a title near the file's end.
        let title = session.title.map(|title| (title, "manual")).or(session.auto_title.map(|title| (title, "auto")));
        if let Some((title, source)) = title {
            writer.system("custom_title", session.updated_at, object! {"customTitle": title, "titleSource": source});
        }
        Converted::new(id, chat_path(&project_slug(session.cwd), id))
    }

    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let chain = Chain::of(main)?;
        if session.is_moved {
            // The agent finds no session whose records name another folder.
            for_each_record(main, |record| file.push_line(&with_member(record, "cwd", &session.cwd)))?;
        } else {
            file.copy_lines(main)?;
        }
        Writer { session, id: &chain.session_id, file, losses, parent: chain.leaf, records: 0 }.write(turns);
        Ok(())
    }

    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        let Ok(chain) = Chain::of(returning.main) else { return false };
        // It would add its next record to a torn line, and then lose both.
        let is_torn =
            returning.main.read_range(returning.main.size().saturating_sub(1), 1).is_ok_and(|end| end != b"\n");
        let is_archived = Path::new(&returning.main.path).parent().is_some_and(|folder| folder.ends_with(ARCHIVE));
        // After `/cd`, only a file that we do not keep ties the session to its new folder.
        let is_found = chain.folders.len() <= 1 || returning.agent_has_it || returning.is_moved;
        // Its system prompt names the folder and the machine's tools.
        let is_refused = returning.breaks_bound_reasoning();
        is_found && !(is_torn || is_archived || is_refused || chain.has_gap || chain.is_of_subagent)
    }

    fn move_file(&self, path: &SafePath, cwd: &str) -> Result<MovedFile> {
        MovedFile::into_project(path, ROOT, &project_slug(cwd))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        // Without the flag, a model decides which calls are safe to run.
        let mode = match session.launch.config.approval_without_sandbox() {
            Approval::Interactive => "default",
            Approval::Auto => "auto-edit",
            Approval::Yolo => "yolo",
        };
        let command = Command::new(&["qwen", "--resume"]).operand(session.native_id).words(&["--approval-mode", mode]);
        vec![command.option("--model", session.launch.model_name())]
    }
}

/// How the records of one of the agent's files hang together.
#[derive(Default)]
struct Chain {
    session_id: String,
    /// The uuid of the record that the agent resumes from.
    leaf: Option<String>,
    folders: HashSet<Key>,
    /// A record's parent is lost. The agent would forget all before it.
    has_gap: bool,
    is_of_subagent: bool,
}

impl Chain {
    fn of(main: &Input) -> Result<Self> {
        let (mut chain, mut uuids) = (Self::default(), HashSet::new());
        for_each_record(main, |record| {
            if can_end_branch(record) {
                chain.session_id = record.tag("sessionId").into();
                chain.leaf = record.get("uuid").string();
                chain.folders.insert(Key::of(&*record.tag("cwd")));
                chain.has_gap |=
                    record.get("parentUuid").str().is_some_and(|parent| !uuids.contains(&Key::of(&*parent)));
                chain.is_of_subagent |= record.get("isSidechain").is_true();
                uuids.insert(Key::of(&*record.tag("uuid")));
            }
        })?;
        Ok(chain)
    }
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    id: &'a str,
    file: &'a mut MainFile,
    losses: &'a mut Losses,
    parent: Option<String>,
    records: usize,
}

impl Writer<'_> {
    fn write(&mut self, turns: impl Iterator<Item = Turn>) {
        self.losses.add_sandbox_of(&self.session.launch.config);
        self.session.write_turns(turns, self);
    }

    fn system(&mut self, subtype: &str, at: &Time, payload: Members) {
        self.record("system", at, object! {"subtype": subtype, "systemPayload": payload});
    }

    fn record(&mut self, kind: &str, at: &Time, fields: Members) {
        let uuid = self.session.uuid(self.records);
        let head = object! {"uuid": uuid}.with_nullable("parentUuid", &self.parent);
        let place = object! {"sessionId": self.id, "timestamp": at.normalized(), "type": kind, "cwd": self.session.cwd};
        self.file.push_line(&head.and(place).and(fields));
        self.parent = Some(uuid);
        self.records += 1;
    }
}

impl TurnWriter for Writer<'_> {
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]) {
        let part = |block: &Block| {
            inline_data(block).unwrap_or_else(|| object! {"text": self.losses.text_of(std::slice::from_ref(block))})
        };
        let parts: Vec<_> = blocks.iter().map(part).collect();
        let message = object! {"role": "user", "parts": parts};
        match source {
            InputSource::Prompt => self.record("user", at, object! {"provenance": "real_user", "message": message}),
            // Only a summary at the very start is written as a compression. The agent would drop the turns before any
            // other.
            InputSource::Summary if self.parent.is_none() => {
                let answer = object! {"role": "model", "parts": [object! {"text": ACKNOWLEDGEMENT}]};
                self.system("chat_compression", at, object! {"compressedHistory": [message, answer]});
            }
            InputSource::Summary | InputSource::Synthetic | InputSource::System => {
                self.record("user", at, object! {"provenance": "system", "message": message});
            }
        }
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        let text = Some(self.losses.text_of(blocks)).filter(|text| !text.is_empty());
        let call_part =
            |call: &Call| object! {"functionCall": object! {"id": call.id, "name": call.name, "args": call.input}};
        let parts: Vec<_> = text.iter().map(|text| object! {"text": text}).chain(calls.iter().map(call_part)).collect();
        let message = object! {"role": "model", "parts": parts};
        self.record("assistant", at, object! {"model": self.session.launch.model_name(), "message": message});
        for call in calls {
            let message = object! {"role": "user", "parts": response_parts(call, self.losses)};
            // The terminal interface shows a call by this.
            let shown = object! {"callId": call.id, "status": if call.is_error { "error" } else { "success" }};
            self.record("tool_result", at, object! {"message": message, "toolCallResult": shown});
        }
    }
}
