//! Writes turns as the records that Claude Code resumes.

use super::{ClaudeCode, ROOT, TASKS, permission_mode_of, project_slug};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Losses, MainFile, MovedFile, OutgoingSession,
    Output, Resume,
};
use crate::agents::{AgentHome, Program};
use crate::formats::anthropic;
use crate::formats::lines::find_in_records;
use crate::model::config::Approval;
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Members, object};
use crate::model::replay::{InputSource, Said, Turn, TurnBody, in_order};
use crate::model::source::SafePath;
use crate::model::time::Time;

const PROVIDER: &str = "anthropic";
const DEFAULT_MODEL: &str = "claude-opus-5-6";

impl Program for ClaudeCode {
    fn executable(&self) -> &'static str {
        "claude"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let named = home.settings(".claude/settings.json").node().object().get("model").string();
        // These are short names for the latest models.
        let model = named.filter(|name| !["default", "opus", "sonnet"].contains(&name.as_str()));
        let model = Some(model.unwrap_or_else(|| DEFAULT_MODEL.to_owned()));
        Ok(AgentSettings { provider: Some(PROVIDER.to_owned()), model, ..AgentSettings::default() })
    }

    fn can_use_provider(&self, provider: &str, _: &AgentSettings, _: ConfigSource) -> bool {
        provider == PROVIDER
    }

    fn provider(&self, _: &LaunchConfig) -> Option<String> {
        Some(PROVIDER.to_owned())
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["CLAUDE.md", ".claude/CLAUDE.md"]
    }

    fn records_approval(&self) -> bool {
        true
    }

    /// A project's `memory` folder holds instructions, which an imported file must not be able to plant.
    fn is_session_path(&self, path: &SafePath) -> bool {
        match path.names_below(ROOT).as_deref() {
            Some([_, file]) => file.ends_with(".jsonl") || file.ends_with(".meta.json"),
            Some([_, folder, _, ..]) => !folder.eq_ignore_ascii_case("memory"),
            _ => matches!(path.names_below(TASKS).as_deref(), Some([_, item]) if item.ends_with(".json")),
        }
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        let id = session.seed;
        if let Some(title) = session.title {
            file.push_line(&object! {"type": "custom-title", "customTitle": title, "sessionId": id});
        } else if let Some(title) = session.auto_title {
            file.push_line(&object! {"type": "ai-title", "aiTitle": title, "sessionId": id});
        }
        Writer { session, id, losses, file, parent: None, records: 0 }.write(turns);
        Converted::new(id, format!("{ROOT}/{}/{id}.jsonl", project_slug(session.cwd)))
    }

    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let id = find_in_records(main, |record| record.get("sessionId").string())?.unwrap_or_default();
        let parent = super::read::leaf(main)?;
        file.copy_lines(main)?;
        if session.is_moved {
            file.push_line(&object! {"type": "relocated", "sessionId": id, "relocatedCwd": session.cwd});
        }
        Writer { session, id: &id, losses, file, parent, records: 0 }.write(turns);
        Ok(())
    }

    fn move_file(&self, path: &SafePath, cwd: &str) -> Result<MovedFile> {
        MovedFile::into_project(path, ROOT, &project_slug(cwd))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = Command::new(&["claude", "--resume"]).operand(session.native_id);
        let command = command.words(&["--permission-mode", permission_mode(session.launch)]);
        vec![command.option("--model", session.launch.model_name())]
    }
}

/// The mode to start Claude Code in. It has no sandbox, so a session that had one gets a stricter mode instead.
fn permission_mode(launch: &LaunchConfig) -> &'static str {
    let config = &launch.config;
    let approval = config.approval_without_sandbox();
    let recorded_mode =
        config.settings.as_ref().and_then(|settings| settings.node().object().get("permissionMode").str());
    match (recorded_mode.as_deref(), approval) {
        (Some("plan"), Approval::Interactive) => "plan",
        (Some("dontAsk"), Approval::Interactive) if launch.is_from_same_agent() => "dontAsk",
        (Some("auto"), Approval::Auto) if launch.is_from_same_agent() => "auto",
        _ => permission_mode_of(approval),
    }
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    id: &'a str,
    losses: &'a mut Losses,
    file: &'a mut MainFile,
    parent: Option<String>,
    records: usize,
}

impl Writer<'_> {
    fn write(mut self, turns: impl Iterator<Item = Turn>) {
        let launch = self.session.launch;
        self.losses.add_sandbox_of(&launch.config);
        // Without a recorded mode, the agent opens the file in auto mode.
        let mode = permission_mode(launch);
        self.file.push_line(&object! {"type": "permission-mode", "permissionMode": mode, "sessionId": self.id});

        for turn in turns {
            let at = self.session.time_of(&turn);
            match &turn.body {
                TurnBody::Input { source, blocks } => {
                    let message = object! {"role": "user", "content": self.blocks(blocks)};
                    let marks = match source {
                        InputSource::Prompt => object! {"permissionMode": mode},
                        // Only a summary at the very start is marked as one. Claude Code would drop the turns before
                        // any other.
                        InputSource::Summary if self.parent.is_none() => object! {"isCompactSummary": true},
                        InputSource::Summary | InputSource::Synthetic | InputSource::System => object! {"isMeta": true},
                    };
                    self.record("user", &at, message, marks);
                }
                TurnBody::Reply { blocks, calls } => {
                    let id = format!("msg_{}", self.session.uuid(self.records).replace('-', ""));
                    let encode = |part| match part {
                        Said::Blocks(blocks) => blocks.iter().map(|block| self.block_without_media(block)).collect(),
                        Said::Call(call) => vec![anthropic::tool_use(call)],
                    };
                    for block in Vec::from_iter(in_order(blocks, calls).into_iter().flat_map(encode)) {
                        let message = object! {"id": id, "type": "message", "role": "assistant", "model": launch.model_name(), "content": [block]};
                        self.record("assistant", &at, message, object! {});
                    }
                    for call in calls {
                        let content = self.blocks(&call.result);
                        let result = object! {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": call.is_error};
                        self.record("user", &at, object! {"role": "user", "content": [result]}, object! {});
                    }
                }
            }
        }
    }

    fn record(&mut self, kind: &str, at: &Time, message: Members, marks: Members) {
        let uuid = self.session.uuid(self.records);
        let record = object! {"type": kind, "uuid": uuid, "isSidechain": false, "timestamp": at}
            .with_nullable("parentUuid", &self.parent)
            .and(object! {"sessionId": self.id, "cwd": self.session.cwd, "message": message});
        self.file.push_line(&record.and(marks));
        self.parent = Some(uuid);
        self.records += 1;
    }

    fn blocks(&mut self, blocks: &[Block]) -> Vec<Members> {
        blocks.iter().map(|block| self.block(block)).collect()
    }

    fn block(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Image(media) | Part::File(media) if let Some(encoded) = anthropic::media(media) => encoded,
            _ => self.block_without_media(block),
        }
    }

    /// An image or a file becomes a note, because a reply cannot hold one.
    fn block_without_media(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Image(media) | Part::File(media) => object! {"type": "text", "text": self.losses.note_for(media)},
            Part::Text { .. } | Part::Json { .. } | Part::Opaque { .. } => {
                object! {"type": "text", "text": block.part.to_text()}
            }
            Part::Thinking(thinking) => anthropic::thinking(thinking),
        }
    }
}
