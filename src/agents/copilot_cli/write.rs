//! Writes turns as the events that GitHub Copilot CLI resumes.

use super::{CopilotCli, EVENTS, FILE_VERSION, GITHUB, ROOT, SETTINGS, WORKSPACE, files, workspace};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Losses, MainFile, Operand, OutgoingSession,
    Output, Resume, ReturningSession, TurnWriter,
};
use crate::agents::{AgentHome, Program};
use crate::formats::blocks::is_model_image;
use crate::formats::lines::{find_in_records, for_each_record};
use crate::model::config::Approval;
use crate::model::content::{Block, Media, Part};
use crate::model::error::Result;
use crate::model::json::{Members, Object, object};
use crate::model::models::CAREFUL_CONTEXT;
use crate::model::replay::{Call, InputSource, Turn, TurnBody};
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Program for CopilotCli {
    fn executable(&self) -> &'static str {
        "copilot"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let model =
            variable("COPILOT_MODEL").or_else(|| home.json_setting(SETTINGS, "/model")?.as_str().map(str::to_owned));
        Ok(if variable("COPILOT_PROVIDER_BASE_URL").is_some() {
            let provider = variable("COPILOT_PROVIDER_TYPE").unwrap_or_else(|| "openai".to_owned());
            AgentSettings { provider: Some(provider), model, ..AgentSettings::default() }
        } else {
            // GitHub serves many models with less context than their makers do.
            let (added_providers, context) = (vec!["copilot".to_owned()], Some(CAREFUL_CONTEXT));
            AgentSettings {
                provider: Some(GITHUB.to_owned()),
                model,
                added_providers,
                context,
                ..AgentSettings::default()
            }
        })
    }

    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        source == ConfigSource::SameAgent || agent_settings.lists_provider(provider)
    }

    /// Copilot CLI sends only reasoning that it has received itself, so none is written.
    fn provider(&self, _: &LaunchConfig) -> Option<String> {
        None
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["AGENTS.md", ".github/copilot-instructions.md", "CLAUDE.md", "GEMINI.md"]
    }

    fn records_approval(&self) -> bool {
        true
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        matches!(path.names_below(ROOT).as_deref(), Some([_, names @ ..]) if files::is_session_file(names))
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        let (id, at) = (session.seed, session.created_at.normalized());
        let mut writer = Writer { session, losses, file, parent: None, events: 0 };
        let start =
            object! {"sessionId": id, "version": FILE_VERSION, "producer": "threadkeep", "copilotVersion": "0.0.0"};
        let (model, context) = (session.launch.model_name(), object! {"cwd": session.cwd});
        writer.event(
            "session.start",
            &at,
            start.and(object! {"startTime": at, "selectedModel": model, "context": context}),
        );

        // Anywhere else, a compaction would cut off the turns before it.
        let mut turns = turns.peekable();
        let summary = turns.next_if(|turn| matches!(turn.body, TurnBody::Input { source: InputSource::Summary, .. }));
        if let Some(turn @ Turn { body: TurnBody::Input { blocks, .. }, .. }) = &summary {
            let data = object! {"success": true, "summaryContent": writer.losses.text_of(blocks)};
            writer.event("session.compaction_complete", &session.time_of(turn), data);
        }
        writer.turns(turns);
        Converted::new(id, format!("{ROOT}/{id}/{EVENTS}"))?
            .with_side_file(format!("{ROOT}/{id}/{WORKSPACE}"), workspace::of_conversion(session))
    }

    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let (mut parent, mut events) = (None, 0);
        for_each_record(main, |event| (parent, events) = (event.get("id").string(), events + 1))?;
        file.copy_lines(main)?;
        let (mut writer, at) = (Writer { session, losses, file, parent, events }, session.updated_at.normalized());
        if session.is_moved {
            writer.event("session.context_changed", &at, object! {"cwd": session.cwd});
        }
        if let Some(model) = session.launch.model_name() {
            writer.event("session.model_change", &at, object! {"newModel": model});
        }
        // The agent restores the mode that the file ends with, and has no flag for a stricter one.
        if session.launch.config.approval_without_sandbox() < Approval::Yolo {
            let data = object! {"allowAllPermissions": false, "allowAllPermissionMode": "off"};
            writer.event("session.permissions_changed", &at, data);
        }
        writer.turns(turns);
        Ok(())
    }

    /// Today's versions refuse the older layouts, and a log that starts with a document of the oldest.
    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        let starts_with_document = |event: &Object<'_>| match &*event.tag("type") {
            "session.import_legacy" => Some(true),
            "user.message" => Some(false),
            _ => None,
        };
        let is_in_folder = !returning.is_current || returning.main.path.ends_with(EVENTS);
        is_in_folder && !matches!(find_in_records(returning.main, starts_with_document), Ok(Some(true)))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = Command::new(&["copilot"]).option("--resume", Some(session.native_id.as_str()));
        let mut command = command.option("--model", session.launch.model_name());
        // Without it the agent goes back to the folder in `workspace.yaml`.
        if let Some(folder) = session.moved_to.and_then(Operand::new) {
            command = command.words(&["-C"]).operand(folder);
        }
        vec![command.words(match session.launch.config.approval_without_sandbox() {
            Approval::Interactive => &[],
            Approval::Auto => &["--allow-tool=write"],
            Approval::Yolo => &["--allow-all"],
        })]
    }
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    losses: &'a mut Losses,
    file: &'a mut MainFile,
    parent: Option<String>,
    /// How many the file has.
    events: usize,
}

impl Writer<'_> {
    fn turns(mut self, turns: impl Iterator<Item = Turn>) {
        self.losses.add_sandbox_of(&self.session.launch.config);
        self.session.write_turns(turns, &mut self);
    }

    /// The agent refuses a whole file for one id that is no UUID.
    fn event(&mut self, kind: &str, at: &Time, data: Members) {
        let id = self.session.uuid(self.events);
        let event = object! {"type": kind, "data": data, "id": id, "timestamp": at};
        self.file.push_line(&event.with_nullable("parentId", &self.parent));
        self.parent = Some(id);
        self.events += 1;
    }
}

impl TurnWriter for Writer<'_> {
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]) {
        let (mut images, mut rest) = (Vec::new(), Vec::new());
        for block in blocks {
            match &block.part {
                Part::Image(Media { data: Some(data), mime_type: Some(mime), name, .. }) if is_model_image(mime) => {
                    images.push(object! {"type": "blob", "data": data, "mimeType": mime, "displayName": name});
                }
                _ => rest.push(block.clone()),
            }
        }
        // Vendors refuse empty text, and the agent would send it.
        let text = if rest.is_empty() { "[image]".to_owned() } else { self.losses.text_of(&rest) };
        let source = (source != InputSource::Prompt).then_some("system");
        self.event("user.message", at, object! {"content": text, "source": source, "attachments": images});
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        let request = |call: &Call| object! {"toolCallId": call.id, "name": call.name, "arguments": call.input};
        let (id, requests) = (self.session.uuid(self.events), Vec::from_iter(calls.iter().map(request)));
        let reply = object! {"messageId": id, "content": self.losses.text_of(blocks), "toolRequests": requests};
        self.event("assistant.message", at, reply);
        for call in calls {
            // The agent shows a call only from this event on.
            let start = object! {"toolCallId": call.id, "toolName": call.name, "arguments": call.input};
            self.event("tool.execution_start", at, start);
            let text = self.losses.text_of(&call.result);
            let outcome = if call.is_error {
                object! {"success": false, "error": object! {"message": text}}
            } else {
                object! {"success": true, "result": object! {"content": text}}
            };
            self.event("tool.execution_complete", at, object! {"toolCallId": call.id}.and(outcome));
        }
    }
}
