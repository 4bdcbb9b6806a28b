//! Writes turns as the records that pi resumes.

use super::{Pi, ROOT, file_name, is_plain, project_slug, read};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Losses, MainFile, MovedFile, Operand,
    OutgoingSession, Output, Resume, ReturningSession,
};
use crate::agents::{AgentHome, Program, installed_major_version};
use crate::formats::blocks::is_model_image;
use crate::formats::lines::Lines;
use crate::model::config::{Approval, Sandbox};
use crate::model::content::{Block, Media, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, object, with_member};
use crate::model::replay::{Call, InputSource, Said, Turn, TurnBody, in_order};
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Program for Pi {
    fn executable(&self) -> &'static str {
        "pi"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let (settings, models) = (home.settings(super::SETTINGS), home.settings(".pi/agent/models.json"));
        let (settings, added) = (settings.node().object(), models.node().object().get("providers").object());
        Ok(AgentSettings {
            provider: settings.get("defaultProvider").string(),
            model: settings.get("defaultModel").string(),
            added_providers: added.iter().map(|(name, _)| name.to_owned()).collect(),
            ..AgentSettings::default()
        })
    }

    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        source != ConfigSource::OtherAgent || agent_settings.prefers(provider)
    }

    /// We never open pi's file of keys. If it is not empty, we assume that it may have this provider's.
    fn may_have_key(&self, provider: &str, agent_settings: &AgentSettings, home: &AgentHome) -> bool {
        let has_keys =
            home.locate(".pi/agent/auth.json").metadata().is_ok_and(|file| file.len() > "{}\r\n".len() as u64);
        let variable = format!("{}_API_KEY", provider.to_uppercase().replace('-', "_"));
        let has_no_settings = agent_settings.provider.is_none() && agent_settings.added_providers.is_empty();
        has_no_settings || has_keys || agent_settings.lists_provider(provider) || std::env::var_os(variable).is_some()
    }

    /// Other providers' reasoning is tied to ids of replies and calls that a replay does not have.
    fn provider(&self, launch: &LaunchConfig) -> Option<String> {
        launch.provider().filter(|&provider| provider == "anthropic").map(str::to_owned)
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["AGENTS.md", "CLAUDE.md"]
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        matches!(path.names_below(ROOT).as_deref(), Some([_, file]) if file.ends_with(".jsonl"))
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        let (id, at) = (session.seed, session.created_at.normalized());
        file.push_line(
            &object! {"type": "session", "version": super::FILE_VERSION, "id": id, "timestamp": at, "cwd": session.cwd},
        );
        let mut writer = Writer { session, losses, file, parent: None, records: 0, has_links: true };
        if let Some(title) = session.title {
            writer.record("session_info", &at, object! {"name": title});
        }
        writer.write(turns, &at, true);
        Converted::new(id, format!("{ROOT}/{}/{}", project_slug(session.cwd), file_name(&at, id)))
    }

    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let end = read::end(main)?;
        if !end.has_header {
            losses.add_notable("the file's header is damaged, so the agent will not find the session");
        }
        // The agent works in the folder that the header names.
        match session.is_moved.then(|| moved_header(main, session.cwd)).transpose()?.flatten() {
            Some(header) => file.copy_lines_with_new_first(&header, main)?,
            None => file.copy_lines(main)?,
        }
        let writer = Writer { session, losses, file, parent: end.leaf, records: 0, has_links: end.has_links };
        writer.write(turns, &session.updated_at.normalized(), false);
        Ok(())
    }

    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        // It sends its calls' ids as they are, and another provider may refuse those.
        let changes_provider = !returning.agent_has_it && !returning.launch.is_from_same_agent();
        // Its system prompt names the folder and the machine's tools. Version 0 fails for good on refused reasoning.
        let is_refused = returning.breaks_bound_reasoning();
        !changes_provider && (!is_refused || installed_major_version(self.executable()) != Some(0))
    }

    fn move_file(&self, path: &SafePath, cwd: &str) -> Result<MovedFile> {
        MovedFile::into_project(path, ROOT, &project_slug(cwd))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        // pi takes an id with unusual characters for a path, and would overwrite the file there. So it gets the real
        // path instead.
        let path = session.files.first().and_then(|main| Operand::new(main.to_str()?));
        let target = if session.native_id.as_str().chars().all(is_plain) { None } else { path };
        let mut command = Command::new(&["pi", "--session"]).operand(target.unwrap_or(session.native_id));
        // Where it does not know the file's model, it would take its default without a word.
        if let Some(model) = session.launch.qualified_model().as_deref().and_then(Operand::new) {
            command = command.words(&["--model"]).operand(model);
        }
        if session.launch.config.sandbox() == Some(Sandbox::ReadOnly) {
            command = command.words(&["--tools", "read,grep,find,ls"]);
            // That leaves the tools of MCP servers on. Version 0 has none, and refuses the flag.
            if installed_major_version(self.executable()).is_some_and(|major| major >= 1) {
                command = command.words(&["--no-mcp"]);
            }
        }
        vec![command]
    }
}

/// The provider and the model to write into the file, if any. pi calls the file's model without asking, even if it has
/// not been set up for that provider.
fn model_in_file(launch: &LaunchConfig) -> Option<(String, String)> {
    launch
        .model
        .clone()
        .filter(|(provider, _)| launch.is_from_same_agent() || matches!(&**provider, "anthropic" | "openai"))
}

/// The first line with `cwd` as its folder, if it is a header.
fn moved_header(main: &Input, cwd: &str) -> Result<Option<Json>> {
    let mut lines = Lines::open(main)?;
    lines.advance()?;
    Ok(lines.with_records(|_, records| match records {
        [header] if header.tag("type") == "session" => Some(with_member(header, "cwd", &cwd)),
        _ => None,
    }))
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    losses: &'a mut Losses,
    file: &'a mut MainFile,
    parent: Option<String>,
    records: usize,
    /// In a file of version 1, each record follows the one before it.
    has_links: bool,
}

impl Writer<'_> {
    fn write(mut self, turns: impl Iterator<Item = Turn>, start: &Time, is_new_file: bool) {
        let (launch, config) = (self.session.launch, &self.session.launch.config);
        if config.approval() < Approval::Yolo {
            self.losses.add_notable("approval is not kept: pi never asks before it runs a tool");
        }
        match config.sandbox() {
            Some(Sandbox::ReadOnly) => {
                self.losses.add_notable("pi has no sandbox, so the resume command limits it to reading")
            }
            Some(Sandbox::WorkspaceWrite) => {
                self.losses.add_notable("pi has no sandbox, so it can write outside the folder")
            }
            Some(Sandbox::FullAccess) | None => {}
        }
        if let Some((provider, model)) = model_in_file(launch) {
            self.record("model_change", start, object! {"provider": provider, "modelId": model});
        } else if let Some(model) = launch.qualified_model() {
            self.losses.add(format!("the file does not name the model {model}, so the resume command selects it"));
        }

        for (index, turn) in turns.enumerate() {
            let at = self.session.time_of(&turn);
            match &turn.body {
                // Anywhere else, a compaction would cut off the turns before it, or move in front of them.
                TurnBody::Input { source: InputSource::Summary, blocks } if is_new_file && index == 0 => {
                    let (summary, compaction_id) = (self.losses.text_of(blocks), self.next_id());
                    let fields = object! {"summary": summary, "firstKeptEntryId": compaction_id, "tokensBefore": 0};
                    self.record("compaction", &at, fields);
                }
                TurnBody::Input { source: InputSource::Prompt, blocks } => {
                    let content = self.blocks(blocks);
                    self.message(&at, object! {"role": "user", "content": content});
                }
                TurnBody::Input { blocks, .. } => {
                    let content = self.blocks(blocks);
                    let fields = object! {"customType": "context", "content": content, "display": true};
                    self.record("custom_message", &at, fields);
                }
                TurnBody::Reply { blocks, calls } => self.reply(&at, blocks, calls),
            }
        }
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        let encode = |part| match part {
            // Version 0 sends all texts of a reply under one id, and OpenAI refuses that.
            Said::Blocks(blocks)
                if blocks.len() > 1 && !blocks.iter().any(|block| matches!(block.part, Part::Thinking(_))) =>
            {
                vec![object! {"type": "text", "text": self.losses.text_of(blocks)}]
            }
            Said::Blocks(blocks) => blocks.iter().map(|block| self.block_without_images(block)).collect(),
            Said::Call(call) => {
                vec![object! {"type": "toolCall", "id": call.id, "name": call.name, "arguments": call.input}]
            }
        };
        let content: Vec<_> = in_order(blocks, calls).into_iter().flat_map(encode).collect();
        // The agent exits on a reply without usage.
        let zero = object! {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0};
        let usage = zero.clone().and(object! {"totalTokens": 0, "cost": zero.with("total", &0)});
        // It sends reasoning as such only if provider, API and model are those in use.
        let (provider, model) = model_in_file(self.session.launch).unzip();
        let api = (provider.as_deref() == Some("anthropic")).then_some("anthropic-messages");
        let stop = if calls.is_empty() { "stop" } else { "toolUse" };
        let reply = object! {"role": "assistant", "content": content, "api": api, "provider": provider, "model": model};
        self.message(at, reply.and(object! {"usage": usage, "stopReason": stop}));

        for call in calls {
            let content = self.blocks(&call.result);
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
        self.file.push_line(&head.with("timestamp", at).and(fields));
        self.parent = Some(id);
        self.records += 1;
    }

    /// The agent's own ids are too short to be derived without a risk of collision, and it accepts UUIDs.
    fn next_id(&self) -> String {
        self.session.uuid(self.records)
    }

    fn blocks(&mut self, blocks: &[Block]) -> Vec<Members> {
        let encode = |block: &Block| match &block.part {
            Part::Image(Media { data: Some(data), mime_type: Some(mime), .. }) if is_model_image(mime) => {
                object! {"type": "image", "data": data, "mimeType": mime}
            }
            _ => self.block_without_images(block),
        };
        blocks.iter().map(encode).collect()
    }

    /// An image or a file becomes a note, because a reply cannot hold one.
    fn block_without_images(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Text { .. } | Part::Json { .. } | Part::Opaque { .. } => {
                object! {"type": "text", "text": block.part.to_text()}
            }
            Part::Thinking(thinking) => object! {
                "type": "thinking",
                "thinking": thinking.text,
                "thinkingSignature": thinking.signature,
                "redacted": thinking.redacted.then_some(true),
            },

            Part::Image(media) | Part::File(media) => object! {"type": "text", "text": self.losses.note_for(media)},
        }
    }
}
