//! Writes turns as the messages that Gemini CLI resumes.
//!
//! At start-up the agent deletes sessions whose `lastUpdated` is old, and takes a missing one for the
//! present. So none is written: the session survives, and no clock enters the file.

use std::collections::BTreeMap;
use std::path::Path;

use super::project::{self, MARKER};
use super::{CHATS, GeminiCli, PROVIDER, ROOT, file_stem, message};
use crate::agents::kit::gemini_parts::{ACKNOWLEDGEMENT, inline_data, response_parts};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Losses, MovedFile, OutgoingSession, Output,
    Resume,
};
use crate::agents::{AgentHome, Program};
use crate::formats::lines;
use crate::model::config::{Approval, Config};
use crate::model::content::Block;
use crate::model::error::Result;
use crate::model::json::{Json, Members, Node, object};
use crate::model::replay::{Call, InputSource, Turn, TurnBody};
use crate::model::source::SafePath;

const DEFAULT_MODEL: &str = "gemini-3.1-pro-preview";

impl Program for GeminiCli {
    fn executable(&self) -> &'static str {
        "gemini"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let named = home.settings(".gemini/settings.json").node().object().get("model").object().get("name").string();
        // Any other name lets the agent choose among its models.
        let model = named.filter(|name| name.starts_with("gem")).unwrap_or_else(|| DEFAULT_MODEL.to_owned());
        Ok(AgentSettings { provider: Some(PROVIDER.to_owned()), model: Some(model), ..AgentSettings::default() })
    }

    fn can_use_provider(&self, provider: &str, _: &AgentSettings, _: ConfigSource) -> bool {
        provider == PROVIDER
    }

    /// The agent sends no earlier reasoning again.
    fn provider(&self, _: &LaunchConfig) -> Option<String> {
        None
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["GEMINI.md"]
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        match path.names_below(ROOT).as_deref() {
            Some([_, MARKER]) => true,
            Some([_, CHATS, file] | [_, CHATS, _, file]) => file.ends_with(".jsonl") || file.ends_with(".json"),
            _ => false,
        }
    }

    fn relocate(&self, home: &Path, cwd: &str, paths: &mut [SafePath]) -> Result<()> {
        project::relocate(home, cwd, paths)
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        let id = session.seed;
        let header = object! {"sessionId": id, "projectHash": project::hash(session.cwd), "kind": "main"};
        let header = header.and(object! {"startTime": session.created_at.normalized(), "summary": session.title});
        file.push_line(&header);
        for (message, ends_compression) in messages(session, turns, Target::NewFile, losses) {
            file.push_line(&message);
            // Without a record between, what follows would be read as copies of earlier messages.
            if ends_compression {
                file.push_line(&object! {"$set": object! {"sessionId": id}});
            }
        }

        let folder = format!("{ROOT}/{}", project::slug(session.cwd));
        let path = format!("{folder}/{CHATS}/{}.jsonl", file_stem(id, session.created_at));
        // The marker keeps another project of the same name from taking the folder.
        Converted::new(id, path)?.with_side_file(format!("{folder}/{MARKER}"), marker_of(session.cwd))
    }

    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let added = messages(session, turns, Target::ExistingFile, losses).map(|(message, _)| Json::of(&message));
        if main.path.ends_with(".json")
            && let Ok(document) = lines::document(main)?
        {
            let fields = document.node().object();
            let messages: Vec<_> = fields.get("messages").array().into_iter().map(Node::to_json).chain(added).collect();
            let mut members: BTreeMap<_, _> = fields
                .iter()
                .filter(|(key, _)| *key != "lastUpdated")
                .map(|(key, value)| (key, value.to_json()))
                .collect();
            members.insert("messages", Json::of(&messages));
            // On one line it is read as a log. An indented document would expire by its `startTime`.
            file.push_line(&members);
            return Ok(());
        }
        file.copy_lines(main)?;
        file.push_line(&object! {"$set": object! {}.with_nullable("lastUpdated", &())});
        for message in added {
            file.push_line(&message);
        }
        Ok(())
    }

    fn move_file(&self, path: &SafePath, cwd: &str) -> Result<MovedFile> {
        let content = matches!(path.names_below(ROOT).as_deref(), Some([_, MARKER])).then(|| marker_of(cwd));
        Ok(MovedFile { content, ..MovedFile::into_project(path, ROOT, &project::slug(cwd))? })
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = Command::new(&["gemini", "--resume"]).operand(session.native_id);
        let command = command.words(&["--approval-mode", approval_mode(&session.launch.config)]);
        vec![command.option("--model", session.launch.model_name())]
    }
}

/// The mode to start Gemini CLI in. The sandbox is not kept, so a session that had one gets a stricter mode instead.
fn approval_mode(config: &Config) -> &'static str {
    match config.approval_without_sandbox() {
        Approval::Interactive => "default",
        Approval::Auto => "auto_edit",
        Approval::Yolo => "yolo",
    }
}

fn marker_of(cwd: &str) -> Vec<u8> {
    Some(cwd.trim_end_matches('/')).filter(|cwd| !cwd.is_empty()).unwrap_or(cwd).into()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    NewFile,
    ExistingFile,
}

/// The turns as Gemini CLI's messages. Each comes with a flag that is true for the acknowledgement of a summary.
fn messages(
    session: &OutgoingSession<'_>,
    turns: impl Iterator<Item = Turn>,
    target: Target,
    losses: &mut Losses,
) -> impl Iterator<Item = (Members, bool)> {
    losses.add_sandbox_of(&session.launch.config);
    let (model, mut count) = (session.launch.model_name(), 0);
    turns.enumerate().flat_map(move |(position, turn)| {
        let mut messages = Vec::new();
        let mut push = |kind: &str, fields: Members, is_acknowledgement| {
            let head = object! {"id": session.uuid(count), "timestamp": session.time_of(&turn), "type": kind};
            count += 1;
            messages.push((head.and(fields), is_acknowledgement));
        };
        match &turn.body {
            TurnBody::Input { source, blocks } => {
                // The agent ignores `synthetic`. It tells a later import that this is no prompt.
                let synthetic = (*source != InputSource::Prompt).then_some(true);
                push("user", object! {"content": user_parts(blocks, losses), "synthetic": synthetic}, false);
                // Only a summary at the very start is marked as one. The agent would drop the turns before any other.
                if *source == InputSource::Summary && target == Target::NewFile && position == 0 {
                    push("gemini", object! {"content": [object! {"text": ACKNOWLEDGEMENT}]}, true);
                }
            }
            TurnBody::Reply { blocks, calls } => {
                let listed = (!calls.is_empty()).then(|| calls.iter().map(listed_call).collect::<Vec<_>>());
                push("gemini", object! {"content": losses.text_of(blocks), "model": model, "toolCalls": listed}, false);
                if !calls.is_empty() {
                    let responses: Vec<_> = calls.iter().flat_map(|call| response_parts(call, losses)).collect();
                    push("user", object! {"content": responses}, false);
                }
            }
        }
        messages
    })
}

fn listed_call(call: &Call) -> Members {
    let status = if call.is_error { "error" } else { "success" };
    object! {"id": call.id, "name": call.name, "args": call.input, "status": status}
}

fn user_parts(blocks: &[Block], losses: &mut Losses) -> Vec<Members> {
    let mut has_text = false;
    let part = |block: &Block| {
        inline_data(block).unwrap_or_else(|| {
            let mut text = losses.text_of(std::slice::from_ref(block));
            if !std::mem::replace(&mut has_text, true) && message::is_dropped_on_resume(&text) {
                losses.add("a message that the agent would take for a command starts with a zero-width space");
                text.insert(0, '\u{200b}');
            }
            object! {"text": text}
        })
    };
    blocks.iter().map(part).collect()
}
