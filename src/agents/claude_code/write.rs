//! Writes turns as the records that Claude Code resumes.

use super::{ClaudeCode, ROOT, TASKS, permission_mode_of, project_slug};
use crate::agents::Program;
use crate::agents::kit::{Amendment, Command, Converted, Input, Losses, Outgoing, Resume, push_line};
use crate::formats::anthropic;
use crate::formats::lines::find_in_records;
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Members, object};
use crate::model::replay::{InputSource, TurnBody};
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Program for ClaudeCode {
    fn executable(&self) -> &'static str {
        "claude"
    }

    fn provider(&self, _: &Config) -> Option<String> {
        Some("anthropic".to_owned())
    }

    /// A project's `memory` folder holds instructions, which an imported file must not be able to plant.
    fn owns(&self, path: &SafePath) -> bool {
        match path.names_below(ROOT).as_deref() {
            Some([_, file]) => file.ends_with(".jsonl") || file.ends_with(".meta.json"),
            Some([_, folder, _, ..]) => !folder.eq_ignore_ascii_case("memory"),
            _ => matches!(path.names_below(TASKS).as_deref(), Some([_, item]) if item.ends_with(".json")),
        }
    }

    fn convert(&self, session: &Outgoing<'_>, losses: &mut Losses) -> Result<Converted> {
        let id = session.seed;
        let mut writer = Writer { session, id, losses, file: Vec::new(), parent: None, records: 0 };
        if let Some(title) = session.title {
            push_line(&mut writer.file, &object! {"type": "custom-title", "customTitle": title, "sessionId": id});
        } else if let Some(title) = session.auto_title {
            push_line(&mut writer.file, &object! {"type": "ai-title", "aiTitle": title, "sessionId": id});
        }
        Converted::single(id.to_owned(), format!("{ROOT}/{}/{id}.jsonl", project_slug(session.cwd)), writer.finish())
    }

    fn amend(&self, session: &Outgoing<'_>, main: &Input, losses: &mut Losses) -> Result<Amendment> {
        let id = find_in_records(main, |record| record.get("sessionId").string())?.unwrap_or_default();
        let parent = super::read::leaf(main)?;
        Ok(Amendment::Lines(Writer { session, id: &id, losses, file: Vec::new(), parent, records: 0 }.finish()))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = Command::new(&["claude", "--resume"]).operand(session.native_id);
        let command = command.words(&["--permission-mode", permission_mode(session.config, session.is_native)]);
        vec![command.option("--model", model(session.config).as_deref())]
    }
}

/// Claude Code has no sandbox setting, so a session that had one does not get the mode that it was safe in.
fn permission_mode(config: &Config, is_native: bool) -> &'static str {
    let approval = config.approval_without_sandbox();
    let own = config.settings.as_ref().and_then(|settings| settings.node().object().get("permissionMode").str());
    match (own.as_deref(), approval) {
        (Some("plan"), Approval::Interactive) => "plan",
        (Some("dontAsk"), Approval::Interactive) if is_native => "dontAsk",
        (Some("auto"), Approval::Auto) if is_native => "auto",
        _ => permission_mode_of(approval),
    }
}

fn model(config: &Config) -> Option<String> {
    config.model().filter(|_| config.provider().as_deref() == Some("anthropic"))
}

struct Writer<'a> {
    session: &'a Outgoing<'a>,
    id: &'a str,
    losses: &'a mut Losses,
    file: Vec<u8>,
    parent: Option<String>,
    records: usize,
}

impl Writer<'_> {
    fn finish(mut self) -> Vec<u8> {
        let config = self.session.config;
        self.losses.add_sandbox_of(config);
        if config.model().is_some() && model(config).is_none() {
            self.losses.add("the model is not one of Anthropic's, so the agent's default is used");
        }
        // Without a recorded mode, the agent opens the file in auto mode.
        let mode = permission_mode(config, self.session.is_native);
        push_line(&mut self.file, &object! {"type": "permission-mode", "permissionMode": mode, "sessionId": self.id});

        for turn in self.session.turns {
            let at = self.session.time_of(turn);
            match &turn.body {
                TurnBody::Input { source, blocks } => {
                    let message = object! {"role": "user", "content": self.blocks(blocks)};
                    let marks = match source {
                        InputSource::Prompt => object! {"permissionMode": mode},
                        // What a handoff keeps comes before its summary here, and would be cut off by one.
                        InputSource::Summary if self.parent.is_none() => object! {"isCompactSummary": true},
                        InputSource::Summary | InputSource::Synthetic | InputSource::System => object! {"isMeta": true},
                    };
                    self.record("user", &at, message, marks);
                }
                TurnBody::Reply { blocks, calls } => {
                    let id = format!("msg_{}", self.session.uuid(self.records).replace('-', ""));
                    let said: Vec<_> = blocks.iter().map(|block| self.block(block, false)).collect();
                    for block in said.into_iter().chain(calls.iter().map(anthropic::tool_use)) {
                        let message = object! {"id": id, "type": "message", "role": "assistant", "model": model(config), "content": [block]};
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
        self.file
    }

    fn record(&mut self, kind: &str, at: &Time, message: Members, marks: Members) {
        let uuid = self.session.uuid(self.records);
        let record = object! {"type": kind, "uuid": uuid, "isSidechain": false, "timestamp": at}
            .with_nullable("parentUuid", &self.parent)
            .and(object! {"sessionId": self.id, "cwd": self.session.cwd, "message": message});
        push_line(&mut self.file, &record.and(marks));
        (self.parent, self.records) = (Some(uuid), self.records + 1);
    }

    fn blocks(&mut self, blocks: &[Block]) -> Vec<Members> {
        blocks.iter().map(|block| self.block(block, true)).collect()
    }

    fn block(&mut self, block: &Block, takes_media: bool) -> Members {
        match &block.part {
            Part::Image(media) | Part::File(media) => anthropic::media(media)
                .filter(|_| takes_media)
                .unwrap_or_else(|| object! {"type": "text", "text": self.losses.note_for(media)}),
            Part::Text { .. } | Part::Json { .. } | Part::Opaque { .. } => {
                object! {"type": "text", "text": block.part.to_text()}
            }
            Part::Thinking(thinking) => anthropic::thinking(thinking),
        }
    }
}
