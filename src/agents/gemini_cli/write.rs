//! Writes turns as the messages that Gemini CLI resumes.
//!
//! At start-up the agent deletes sessions whose `lastUpdated` is old, and takes a missing one for the
//! present. So none is written: the session survives, and no clock enters the file.

use std::collections::BTreeMap;
use std::path::Path;

use super::project::{self, MARKER};
use super::{ACKNOWLEDGEMENT, CHATS, GeminiCli, PROVIDER, ROOT, file_stem, message};
use crate::agents::Program;
use crate::agents::kit::{Amendment, Command, Converted, Input, Losses, Outgoing, Resume, push_line};
use crate::formats::lines;
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Node, object};
use crate::model::replay::{Call, InputSource, TurnBody};
use crate::model::source::SafePath;

impl Program for GeminiCli {
    fn executable(&self) -> &'static str {
        "gemini"
    }

    /// The agent sends no earlier reasoning again.
    fn provider(&self, _: &Config) -> Option<String> {
        None
    }

    fn owns(&self, path: &SafePath) -> bool {
        match path.names_below(ROOT).as_deref() {
            Some([_, MARKER]) => true,
            Some([_, CHATS, file] | [_, CHATS, _, file]) => file.ends_with(".jsonl") || file.ends_with(".json"),
            _ => false,
        }
    }

    fn relocate(&self, home: &Path, cwd: &str, paths: &mut [SafePath]) -> Result<()> {
        project::relocate(home, cwd, paths)
    }

    fn convert(&self, session: &Outgoing<'_>, losses: &mut Losses) -> Result<Converted> {
        let (id, mut file) = (session.seed, Vec::new());
        let header = object! {"sessionId": id, "projectHash": project::hash(session.cwd), "kind": "main"};
        let header = header.and(object! {"startTime": session.created_at.normalized(), "summary": session.title});
        push_line(&mut file, &header);
        for (message, ends_compression) in messages(session, true, losses) {
            push_line(&mut file, &message);
            // Without a record between, what follows would be read as copies of earlier messages.
            if ends_compression {
                push_line(&mut file, &object! {"$set": object! {"sessionId": id}});
            }
        }

        let folder = format!("{ROOT}/{}", project::slug(session.cwd));
        let path = format!("{folder}/{CHATS}/{}.jsonl", file_stem(id, session.created_at));
        // The marker keeps another project of the same name from taking the folder.
        let cwd = Some(session.cwd.trim_end_matches('/')).filter(|cwd| !cwd.is_empty()).unwrap_or(session.cwd);
        Converted::single(id.to_owned(), path, file)?.with(format!("{folder}/{MARKER}"), cwd.into())
    }

    fn amend(&self, session: &Outgoing<'_>, main: &Input, losses: &mut Losses) -> Result<Amendment> {
        let added = messages(session, false, losses).into_iter().map(|(message, _)| Json::of(&message));
        let mut file = Vec::new();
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
            push_line(&mut file, &members);
            return Ok(Amendment::Document(file));
        }
        push_line(&mut file, &object! {"$set": object! {}.with_nullable("lastUpdated", &())});
        added.for_each(|message| push_line(&mut file, &message));
        Ok(Amendment::Lines(file))
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let command = Command::new(&["gemini", "--resume"]).operand(session.native_id);
        let command = command.words(&["--approval-mode", approval_mode(session.config)]);
        vec![command.option("--model", model(session.config).as_deref())]
    }
}

/// A session that had a sandbox does not get the mode that it was safe in.
fn approval_mode(config: &Config) -> &'static str {
    match config.approval_without_sandbox() {
        Approval::Interactive => "default",
        Approval::Auto => "auto_edit",
        Approval::Yolo => "yolo",
    }
}

fn model(config: &Config) -> Option<String> {
    config.model().filter(|_| config.provider().as_deref() == Some(PROVIDER))
}

/// The session's turns, each message with whether it is the acknowledgement of a summary.
fn messages(session: &Outgoing<'_>, is_new: bool, losses: &mut Losses) -> Vec<(Members, bool)> {
    let model = model(session.config);
    losses.add_sandbox_of(session.config);
    if session.config.model().is_some() && model.is_none() {
        losses.add("the model is not one of Google's, so the agent's default is used");
    }

    let mut messages = Vec::new();
    for (position, turn) in session.turns.iter().enumerate() {
        let mut push = |kind: &str, fields: Members, is_acknowledgement| {
            let head = object! {"id": session.uuid(messages.len()), "timestamp": session.time_of(turn), "type": kind};
            messages.push((head.and(fields), is_acknowledgement));
        };
        match &turn.body {
            TurnBody::Input { source, blocks } => {
                // The agent ignores `synthetic`. It tells a later import that this is no prompt.
                let synthetic = (*source != InputSource::Prompt).then_some(true);
                push("user", object! {"content": user_parts(blocks, losses), "synthetic": synthetic}, false);
                // A later summary would, as a compression, cut off what it keeps before it.
                if *source == InputSource::Summary && is_new && position == 0 {
                    push("gemini", object! {"content": [object! {"text": ACKNOWLEDGEMENT}]}, true);
                }
            }
            TurnBody::Reply { blocks, calls } => {
                let listed = (!calls.is_empty()).then(|| calls.iter().map(listed_call).collect::<Vec<_>>());
                push("gemini", object! {"content": losses.text_of(blocks), "model": model, "toolCalls": listed}, false);
                if !calls.is_empty() {
                    let responses: Vec<_> = calls.iter().flat_map(|call| response(call, losses)).collect();
                    push("user", object! {"content": responses}, false);
                }
            }
        }
    }
    messages
}

fn listed_call(call: &Call) -> Members {
    let status = if call.is_error { "error" } else { "success" };
    object! {"id": call.id, "name": call.name, "args": call.input, "status": status}
}

/// A call's response, followed by the files that it gave.
fn response(call: &Call, losses: &mut Losses) -> Vec<Members> {
    let others: Vec<_> = call.result.iter().filter(|block| inline_data(block).is_none()).cloned().collect();
    let body = object! {}.with(if call.is_error { "error" } else { "output" }, &losses.text_of(&others));
    let response = object! {"functionResponse": object! {"id": call.id, "name": call.name, "response": body}};
    std::iter::once(response).chain(call.result.iter().filter_map(inline_data)).collect()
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

/// The API fetches only its own files, so a link cannot be handed over.
fn inline_data(block: &Block) -> Option<Members> {
    let (Part::Image(media) | Part::File(media)) = &block.part else { return None };
    Some(object! {"inlineData": object! {"mimeType": media.mime_type.as_ref()?, "data": media.data.as_ref()?}})
}
