//! Turns a log of events into the entries that the agent would resume.
//!
//! The order of the lines decides. The agent ignores `parentId`, and a rewind erases lines.

use serde::{Deserialize, Serialize};

use super::call_order::{CallOrder, LoggedEntry};
use super::message::{self, Assets};
use super::usage::{self, Counter};
use super::{CopilotCli, FILE_VERSION, GITHUB, WORKSPACE, document, event, workspace};
use crate::agents::Agent;
use crate::agents::kit::{AddedEntry, AgentCopy, Input, Key, List, Map, ReaderState, Table, Transcript};
use crate::model::attribute::{ForkOrigin, key};
use crate::model::config::{Approval, Config};
use crate::model::content::Content;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Json, Node, Object};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::time::Time;
use crate::model::usage::Usage;

/// Events after which no tool is still running.
const ENDS_OF_CALLS: &[&str] = &[
    "abort",
    "assistant.message",
    "session.compaction_complete",
    "session.compaction_start",
    "session.resume",
    "session.shutdown",
];

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let log = copy.main()?;
    let new_reader = || Reader { is_subagent: copy.parent.is_some(), ..Reader::default() };
    match document::read(log)? {
        Some(session) => new_reader().document(transcript, &session.node().object())?,
        None => {
            let reader = transcript.read_main_file(
                log,
                |_| Ok(new_reader()),
                |reader, transcript, line| reader.line(transcript, log, line),
            )?;
            if reader.call_order.has_early_result() {
                let message = "the log ends while a tool runs, so the results of later calls wait for that one";
                transcript.report(FileProblem::new(&log.path, None, ProblemCode::Unfinished, message));
            }
        }
    }
    if let Some(input) = copy.source(WORKSPACE) {
        workspace::read(transcript, input)?;
    }
    Ok(())
}

struct Event<'a> {
    kind: &'a str,
    id: &'a str,
    at: Option<Time>,
    data: Object<'a>,
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    is_subagent: bool,
    /// The events that have been read, in case a line is repeated.
    seen: Map<bool>,
    /// The session's start time, for as long as the events are older than that. A fork has copied those events.
    copied_before: Option<Time>,
    /// The provider, if the user has set up an API key of their own in place of GitHub's service.
    #[serde(rename = "own_provider")]
    custom_provider: Option<String>,
    model: Option<String>,
    approval: Option<Approval>,
    counter: Counter,
    assets: Assets,
    call_order: CallOrder,
    /// Every prompt so far. After a compaction, the agent still sends those from index `first_prompt` on.
    prompts: List<Option<AddedEntry>>,
    first_prompt: usize,
    /// How many entries have been added since a compaction began. They are not in its summary.
    added_while_compacting: Option<usize>,
    /// What the user has last run with `!`.
    shell_command: Option<String>,
}

impl ReaderState for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        vec![self.seen.table(), self.assets.places.table(), self.prompts.table()]
    }
}

impl Reader {
    fn line(&mut self, transcript: &mut Transcript<'_>, log: &Input, line: &Object<'_>) -> Result<()> {
        let (kind, id) = (line.tag("type"), line.tag("id"));
        if line.get("ephemeral").is_true() {
            return Ok(());
        }
        if !event::is_read(&kind) {
            if !event::is_known(&kind) {
                transcript.unknown(&kind);
            }
            return Ok(());
        }
        let Some(data) = line.get("data").as_object() else {
            transcript.problem("the event has no data");
            return Ok(());
        };
        if !id.is_empty() && !self.seen.insert(Key::of(format!("{id}{kind}{}", line.tag("timestamp"))), true) {
            return Ok(());
        }
        let event = Event { kind: &kind, id: &id, at: line.get("timestamp").time(), data };
        if !self.is_subagent && !event::subagent_names(line, &event.data).is_empty() {
            self.skip_subagent_event(transcript, &event);
            return Ok(());
        }
        if event.kind != "session.start" {
            self.copied_before.take_if(|start| event.at.as_ref().is_none_or(|at| at.instant() >= start.instant()));
            transcript.set_inheriting(self.copied_before.is_some());
        }
        if ENDS_OF_CALLS.contains(&event.kind) {
            let early = self.call_order.stop_waiting();
            self.add_ready(transcript, early)?;
        }
        self.note_session_state(transcript, &event);
        self.configure(transcript, event.at.clone())?;
        self.add_entries_and_usage(transcript, log, &event)
    }

    /// A subagent's lines are a session of their own, but the totals on exit include them.
    fn skip_subagent_event(&mut self, transcript: &Transcript<'_>, Event { kind, data, .. }: &Event<'_>) {
        match *kind {
            "assistant.message" => drop(self.counter.reply(data)),
            "session.binary_asset" => self.assets.note(&data.tag("assetId"), transcript.line_start()),
            _ => {}
        }
    }

    /// Takes in what an event says about the session.
    fn note_session_state(&mut self, transcript: &mut Transcript<'_>, Event { kind, data, at, .. }: &Event<'_>) {
        match *kind {
            "session.start" => {
                if let Some(version) = data.get("version").u64().filter(|&version| version > FILE_VERSION) {
                    transcript.unknown(&format!("session of version {version}"));
                }
                self.copied_before = data.get("startTime").time().or(at.clone());
                self.start_run(transcript, data);
            }
            "session.resume" => self.start_run(transcript, data),
            "session.context_changed" => set_folder(transcript, data),
            "session.model_change" => self.set_model(data.get("newModel")),
            // If the chosen model is `auto` or the default, only a reply shows which one was used.
            "assistant.message" | "tool.execution_complete"
                if self.model.as_deref().is_none_or(|model| model == "auto") =>
            {
                self.set_model(data.get("model"));
            }
            "session.usage_record" => {
                let usage = data.get("usage").object();
                let uses_own_key = usage.get("isByok").is_true();
                self.custom_provider = if uses_own_key { usage.get("providerType").string() } else { None };
            }
            "session.permissions_changed" => {
                self.approval =
                    Some(approval(data.first_of(&["mode", "allowAllPermissionMode", "allowAllPermissions"])));
            }
            // A run without a terminal starts strict, and no other event says so.
            "permission.requested" if data.has("permissionMode") => {
                self.approval = Some(approval(data.get("permissionMode")));
            }
            "session.info" if data.tag("infoType") == "fork" => {
                if let Some(origin) = fork_origin(&data.tag("message")) {
                    transcript.set(key::FORKED_FROM, &origin);
                }
            }
            "subagent.started" => {
                self.set_model(data.get("model"));
                transcript.set(key::PERSONA, &data.get("agentName").string());
                // Versions without `agentType` describe the kind of agent, and not its task.
                let task = data.get(if data.has("agentType") { "agentDescription" } else { "agentDisplayName" });
                transcript.set(key::AUTO_TITLE, &task.string());
            }
            "session.binary_asset" => self.assets.note(&data.tag("assetId"), transcript.line_start()),
            "skill.invoked" => self.assets.note(&format!("skill-{}", data.tag("name")), transcript.line_start()),
            "session.compaction_start" => self.added_while_compacting = Some(0),
            "tool.user_requested" => self.shell_command = data.get("arguments").object().get("command").string(),
            _ => {}
        }
    }

    fn start_run(&mut self, transcript: &mut Transcript<'_>, data: &Object<'_>) {
        self.counter.start_run();
        self.set_model(data.get("selectedModel"));
        set_folder(transcript, &data.get("context").object());
    }

    fn set_model(&mut self, model: Node<'_>) {
        self.model = model.string().filter(|model| !model.is_empty()).or(self.model.take());
    }

    fn provider(&self) -> &str {
        self.custom_provider.as_deref().unwrap_or(GITHUB)
    }

    fn configure(&self, transcript: &mut Transcript<'_>, at: Option<Time>) -> Result<()> {
        let config = Config {
            provider: self.model.as_ref().map(|_| Json::of(self.provider())),
            model: self.model.as_ref().map(Json::of),
            approval: Some(Json::of(&self.approval.unwrap_or(Approval::Interactive))),
            ..Config::default()
        };
        transcript.configure(config, at)
    }

    /// Adds an event's entries and usage.
    fn add_entries_and_usage(&mut self, transcript: &mut Transcript<'_>, log: &Input, event: &Event<'_>) -> Result<()> {
        let data = &event.data;
        match event.kind {
            "user.message" => self.user_message(transcript, log, event),
            "assistant.message" => {
                self.add(transcript, event, message::reply(data, self.provider()))?;
                count(transcript, event, self.counter.reply(data))
            }
            "tool.execution_complete" if data.get("isUserRequested").is_true() => {
                let command = self.shell_command.take().unwrap_or_default();
                let text = format!("The user ran a shell command.\n\n$ {command}\n{}", message::output(data));
                self.add(transcript, event, message::injected(text))
            }
            "tool.execution_complete" => {
                let media = self.assets.media(log, data.get("result").object().get("binaryResultsForLlm"))?;
                let result = Item::ToolResult {
                    call_id: data.tag("toolCallId").into(),
                    content: message::with_media(message::output(data), media).unwrap_or(Content::Text(String::new())),
                    is_error: message::has_failed(data).then_some(true),
                };
                self.add(transcript, event, [result])
            }
            "system.notification" | "session.mode_notice_delivered" | "skill.context_delivered" => {
                self.add(transcript, event, message::injected(data.tag("content")))
            }
            "skill.context_delivered_ref" => {
                let skill = self.assets.fetch(log, &data.tag("source"), "content")?.unwrap_or_default();
                self.add(
                    transcript,
                    event,
                    message::injected([data.tag("prefix"), skill.into(), data.tag("suffix")].concat()),
                )
            }
            "session.compaction_complete" => self.compaction(transcript, event),
            "session.context_cleared" => {
                (self.first_prompt, self.added_while_compacting) = (self.prompts.len(), None);
                self.add(transcript, event, [Item::handoff(data.tag("initialMessage").into_owned(), Kept::Nothing {})])
            }
            "session.import_legacy" => self.document(transcript, &data.get("legacySession").object()),
            "session.usage_record" => count(transcript, event, self.counter.record(&data.get("usage").object())),
            "session.shutdown" => count(transcript, event, self.counter.shutdown(data)),
            _ => Ok(()),
        }
    }

    fn user_message(&mut self, transcript: &mut Transcript<'_>, log: &Input, event: &Event<'_>) -> Result<()> {
        let data = &event.data;
        let is_typed = matches!(&*data.tag("source"), "" | "user") && !data.get("isAutopilotContinuation").is_true();
        let content = message::with_media(message::typed(data), self.assets.media(log, data.get("attachments"))?);
        let item = content.map(|content| Item::Message {
            role: Role::User,
            content,
            synthetic: !is_typed || self.is_subagent,
        });
        self.add(transcript, event, item.into_iter().chain(message::added_context(data)))
    }

    fn compaction(&mut self, transcript: &mut Transcript<'_>, event: &Event<'_>) -> Result<()> {
        let (data, added) = (&event.data, self.added_while_compacting.take().unwrap_or(0));
        count(transcript, event, usage::of_request(&data.get("compactionTokensUsed").object()))?;
        let summary = data.tag("summaryContent");
        if !data.get("success").is_true() || summary.is_empty() {
            return Ok(());
        }
        let tail = transcript.last_entries(transcript.tip(), added);
        let prompts = (self.first_prompt..self.prompts.len()).filter_map(|index| self.prompts[index]);
        let earlier = prompts.filter(|prompt| tail.first().is_none_or(|first| prompt < first));
        let mut keep: Vec<_> = earlier.map(|prompt| transcript.id(prompt)).collect();
        keep.push(transcript.next_id(event.id));
        keep.extend(tail.iter().map(|&entry| transcript.id(entry)));
        let kept = if keep.len() == 1 { Kept::Nothing {} } else { Kept::Listed { keep } };
        self.add(transcript, event, [Item::handoff(summary.into_owned(), kept)])
    }

    fn document(&mut self, transcript: &mut Transcript<'_>, session: &Object<'_>) -> Result<()> {
        self.set_model(session.get("selectedModel"));
        self.configure(transcript, session.get("startTime").time())?;
        // Its messages have no ids, so their entries' ids depend only on their positions.
        let entries = document::entries(transcript, session);
        entries.into_iter().try_for_each(|entry| self.add_entry(transcript, "chatMessages", entry))
    }

    fn add(
        &mut self,
        transcript: &mut Transcript<'_>,
        event: &Event<'_>,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<()> {
        for item in items {
            let ready = self.call_order.take((event.id.to_owned(), Entry { at: event.at.clone(), ..item.into() }));
            self.add_ready(transcript, ready)?;
        }
        Ok(())
    }

    fn add_ready(&mut self, transcript: &mut Transcript<'_>, ready: Vec<LoggedEntry>) -> Result<()> {
        ready.into_iter().try_for_each(|(event_id, entry)| self.add_entry(transcript, &event_id, entry))
    }

    fn add_entry(&mut self, transcript: &mut Transcript<'_>, native_id: &str, entry: Entry) -> Result<()> {
        let is_prompt = entry.item.as_prompt().is_some();
        let added = transcript.add(transcript.tip(), native_id, entry)?;
        if is_prompt {
            self.prompts.push(Some(added));
        }
        if let Some(count) = &mut self.added_while_compacting {
            *count += 1;
        }
        Ok(())
    }
}

fn count(transcript: &mut Transcript<'_>, event: &Event<'_>, usage: impl IntoIterator<Item = Usage>) -> Result<()> {
    usage.into_iter().try_for_each(|usage| transcript.usage(usage, event.at.clone()))
}

fn set_folder(transcript: &mut Transcript<'_>, context: &Object<'_>) {
    if let Some(cwd) = context.get("cwd").string().filter(|cwd| !cwd.is_empty()) {
        transcript.set(key::CWD, &cwd);
    }
}

/// Versions have spelled the modes in three ways. An unknown one is the strictest.
fn approval(mode: Node<'_>) -> Approval {
    match &*mode.to_plain_text() {
        "allow-all" | "on" | "true" => Approval::Yolo,
        "assisted" | "auto" => Approval::Auto,
        _ => Approval::Interactive,
    }
}

/// Only a sentence names the original: `Forked from "name" (id) as "name" (id).`
fn fork_origin(sentence: &str) -> Option<ForkOrigin> {
    let mut words = sentence.strip_prefix("Forked from ")?.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    let id = words.find(|word| word.contains('-') && uuid::Uuid::try_parse(word).is_ok())?;
    Some(ForkOrigin { session_id: SessionId::imported(CopilotCli.name(), id, ""), entry_id: None })
}
