//! Reads one Qwen Code transcript. Its records form a tree, and so do the entries made from them. The active branch is
//! the one that Qwen Code would resume.

use serde::{Deserialize, Serialize};

use super::{QwenCode, TASK, config, message, provider_of, usage};
use crate::agents::Agent;
use crate::agents::kit::{AddedEntry, AgentCopy, Key, Map, ReaderState, Table, Transcript};
use crate::model::attribute::{ForkOrigin, key};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Object;
use crate::model::usage::{Tokens, Usage};

const TYPES: [&str; 4] = ["user", "assistant", "tool_result", "system"];
/// The subtypes of `system` records that say nothing to a model.
const BOOKKEEPING: &[&str] = &[
    "agent_launch_prompt",
    "agent_retry",
    "agent_session_ready",
    "at_command",
    "attribution_snapshot",
    "background_task_completed",
    "branch_checkpoint",
    "file_history_snapshot",
    "goal_state",
    "goal_turn_end",
    "omni_recall",
    "parent_session",
    "rewind",
    "session_artifact_event",
    "session_artifact_snapshot",
    "session_source",
    "session_sources_snapshot",
    "turn_result",
    "user_text_elements",
];

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let task = transcript.read_side_file(copy.source(TASK))?;
    let task = task.as_ref().map(|task| task.node().object());
    let flags = task.as_ref().map(|task| task.get("persistedCliFlags").object()).unwrap_or_default();
    let reader = Reader {
        is_subagent: copy.parent.is_some(),
        provider: provider_of(&flags.tag("authType")).map(str::to_owned),
        model: flags.get("model").string(),
        ..Reader::default()
    };
    transcript.read_main_file(copy.main()?, |_| Ok(reader), Reader::record)?;
    if let Some(task) = task {
        transcript.set(key::PERSONA, &task.get("agentType").string());
        transcript.set(key::AUTO_TITLE, &task.get("description").string());
        // The flags name an endpoint, which may hold a key.
        transcript.set(key::METADATA, &task.keeping(|key| key != "persistedCliFlags"));
    }
    Ok(())
}

/// Whether the agent would resume from this record, if it were the last.
pub fn can_end_branch(record: &Object<'_>) -> bool {
    let subtype = record.tag("subtype");
    let is_aside = ["session_artifact_", "session_sources_", "managed_"].iter().any(|start| subtype.starts_with(start));
    TYPES.contains(&&*record.tag("type")) && record.has("uuid") && !is_aside
}

/// What is remembered of a record.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct KnownRecord {
    /// The entry that its children follow.
    end: Option<AddedEntry>,
    /// The digest of its message.
    message: Key,
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    is_subagent: bool,
    /// By their uuids.
    nodes: Map<KnownRecord>,
    cwd: String,
    provider: Option<String>,
    model: Option<String>,
    /// The provider of the last request. It becomes the session's if a reply follows.
    last_asked: Option<String>,
    /// Whether the file has telemetry records. They count every request, so the usage on replies is then ignored.
    has_telemetry: bool,
    /// The slash command that the next prompt is the expansion of.
    expanded_command: Option<String>,
    /// The last message, if it is a prompt that may turn out to be a command that no model was given.
    possible_command: Option<(AddedEntry, Entry)>,
}

impl ReaderState for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        vec![self.nodes.table()]
    }
}

impl Reader {
    fn record(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let (uuid, message) = (record.tag("uuid"), Key::of(record.get("message").text()));
        if uuid.is_empty() {
            match &*record.tag("type") {
                kind if TYPES.contains(&kind) => transcript.problem("the record has no uuid, and is left out"),
                kind => transcript.unknown(kind),
            }
            return Ok(());
        }
        // Records that share a uuid are pieces of one message.
        let mut end = match self.nodes.get(Key::of(&*uuid)) {
            Some(same) if same.message == message => return Ok(()),
            Some(earlier_piece) => earlier_piece.end,
            None => self.parent(transcript, record)?,
        };
        self.describe(transcript, record);

        let at = record.get("timestamp").time();
        // A spoken exchange is shown, and never sent to the model that does the work.
        let excluded = record.tag("subtype") == "realtime_message";
        for item in self.items(transcript, record)? {
            let entry = Entry { at: at.clone(), excluded, ..item.into() };
            let is_command =
                entry.item.as_prompt().is_some_and(|prompt| prompt.texts().any(|text| text.starts_with('/')));
            let command = is_command.then(|| entry.clone());
            end = Some(transcript.add(end, &uuid, entry)?);
            self.possible_command = end.zip(command);
        }
        self.nodes.insert(Key::of(&*uuid), KnownRecord { end, message });
        if can_end_branch(record) { transcript.rewind(end) } else { Ok(()) }
    }

    /// The entry that `record` follows. If its parent is missing, Qwen Code would forget all before it. We add a gap
    /// instead.
    fn parent(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<Option<AddedEntry>> {
        let Some(parent) = record.member("parentUuid") else { return Ok(transcript.tip()) };
        let Some(parent) = parent.str().filter(|parent| !parent.is_empty()) else { return Ok(None) };
        if let Some(node) = self.nodes.get(Key::of(&*parent)) {
            return Ok(node.end);
        }
        transcript.problem("the record's parent is not in the file, so it follows the record before it");
        let end = Some(transcript.bridge_gap(&record.tag("uuid"))?);
        self.nodes.insert(Key::of(&*parent), KnownRecord { end, ..KnownRecord::default() });
        Ok(end)
    }

    /// Takes what each record says of its session. `/cd` changes the folder.
    fn describe(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) {
        if let Some(cwd) = record.get("cwd").str().filter(|cwd| !cwd.is_empty() && *cwd != self.cwd) {
            self.cwd = cwd.into_owned();
            transcript.set(key::CWD, &self.cwd);
        }
        let original = record.get("forkedFrom").object().get("sessionId").str();
        if !transcript.is_inheriting()
            && let Some(original) = &original
        {
            let session_id = SessionId::imported(QwenCode.name(), original, "");
            transcript.set_once(key::FORKED_FROM, &ForkOrigin { session_id, entry_id: None });
        }
        transcript.set_inheriting(original.is_some());
    }

    fn items(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<Vec<Item>> {
        match &*record.tag("type") {
            "user" | "tool_result" => self.input(transcript, record),
            "assistant" => self.reply(transcript, record),
            "system" => self.system(transcript, record),
            kind => {
                transcript.unknown(kind);
                Ok(Vec::new())
            }
        }
    }

    fn input(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<Vec<Item>> {
        self.configure(transcript, record)?;
        let parts = record.get("message").object().get("parts");
        if parts.is_null() {
            transcript.problem("the record has no message");
        }
        let mut items = message::input(transcript, parts);
        let is_from_person = !self.is_subagent
            && record.tag("type") == "user"
            && ["", "real_user"].contains(&&*record.tag("provenance"))
            && ["", "mid_turn_user_message", "realtime_message"].contains(&&*record.tag("subtype"));
        let command = self.expanded_command.take();
        if is_from_person && let Some((content, typed)) = items.first_mut().and_then(message::make_prompt) {
            let shown = record.get("systemPayload").object().get("displayText").string();
            transcript.title_from_prompt(content, &command.or(shown).unwrap_or(typed));
        }
        Ok(items)
    }

    fn reply(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<Vec<Item>> {
        let model = record.get("model").string().filter(|model| !model.is_empty());
        if record.tag("subtype") != "realtime_message" {
            self.model = model.clone().or(self.model.take());
            self.provider = self.last_asked.take().or(self.provider.take());
        }
        self.configure(transcript, record)?;
        // A subagent's requests are in its parent's telemetry.
        if !self.has_telemetry && !self.is_subagent {
            count(transcript, record, usage::IN_REPLY.tokens(&record.get("usageMetadata").object()), model)?;
        }
        Ok(message::reply(transcript, &record.get("message").object().get("parts").array(), self.model.as_deref()))
    }

    fn system(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<Vec<Item>> {
        let payload = record.get("systemPayload").object();
        match &*record.tag("subtype") {
            "chat_compression" => {
                if let Some(history) = payload.get("compressedHistory").as_array() {
                    return Ok(message::compression(transcript, &history));
                }
            }
            // A subagent that starts with its parent's conversation.
            "agent_bootstrap" => return Ok(message::copies(transcript, &payload.get("history").array())),
            "ui_telemetry" => self.telemetry(transcript, record, &payload.get("uiEvent").object())?,
            "slash_command" => self.slash_command(transcript, &payload)?,
            "custom_title" => {
                let key = if payload.tag("titleSource") == "auto" { key::AUTO_TITLE } else { key::TITLE };
                transcript.set(key, &payload.get("customTitle").string().filter(|title| !title.trim().is_empty()));
            }
            "session_model" => {
                self.model = payload.get("modelId").string().or(self.model.take());
                self.provider = provider_of(&payload.tag("authType")).map(str::to_owned);
                self.last_asked = None;
                self.configure(transcript, record)?;
            }
            subtype if BOOKKEEPING.contains(&subtype) => {}
            subtype => transcript.unknown(&format!("system:{subtype}")),
        }
        Ok(Vec::new())
    }

    fn telemetry(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, event: &Object<'_>) -> Result<()> {
        if !event.tag("event.name").ends_with(".api_response") {
            return Ok(());
        }
        self.has_telemetry = true;
        if !event.has("subagent_name") {
            self.last_asked = provider_of(&event.tag("auth_type")).map(str::to_owned);
        }
        count(transcript, record, usage::IN_TELEMETRY.tokens(event), event.get("model").string())
    }

    /// In an editor, a command is first recorded as a prompt. The agent takes that back if it has answered by itself.
    fn slash_command(&mut self, transcript: &mut Transcript<'_>, payload: &Object<'_>) -> Result<()> {
        let (command, is_sent) = (payload.tag("rawCommand"), payload.get("sentToModel").is_true());
        self.expanded_command = is_sent.then(|| command.to_string());
        let Some((added, prompt)) = self.possible_command.take() else { return Ok(()) };
        let output = payload.get("outputHistoryItems").array();
        let is_answered = !output.is_empty() && output.iter().all(|item| item.object().tag("type") == "assistant");
        if is_sent || !is_answered || prompt.item.content().is_none_or(|typed| typed.text() != command) {
            return Ok(());
        }
        transcript.reclassify(added, Entry { item: Item::synthetic(Role::User, command.into_owned()), ..prompt })?;
        transcript.exclude(added, true)
    }

    fn configure(&self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        transcript.configure(config(self.provider.as_deref(), self.model.as_deref()), record.get("timestamp").time())
    }
}

/// Records a request's usage, with the record's uuid as its id. A fork keeps that uuid, and unlike the reply id of a
/// local server it is always unique.
fn count(transcript: &mut Transcript<'_>, record: &Object<'_>, tokens: Tokens, model: Option<String>) -> Result<()> {
    if tokens.is_zero() {
        return Ok(());
    }
    let usage = Usage { model, reply_id: record.get("uuid").string(), ..tokens.into() };
    transcript.usage(usage, record.get("timestamp").time())
}
