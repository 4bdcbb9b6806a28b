//! Turns a session's messages into entries, with its last compaction where that was made.

use super::compaction::{Compaction, is_only_shown, is_summary};
use super::{COMPACTION, FILE_VERSION, MANIFEST, PROVIDERS, blocks, config, document, manifest, task, wrappers};
use crate::agents::kit::{AddedEntry, AgentCopy, TokenKeys, Transcript, editor};
use crate::model::attribute::key;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Node, Object};
use crate::model::usage::{Usage, Usd};

/// The kinds of user message that the agent writes itself.
const NOTICES: [&str; 7] = [
    "auto_compaction",
    "compaction_budget_emergency",
    "completion_reminder",
    "loop_detection_notice",
    "manual_compaction",
    "mistake_stop_notice",
    "recovery_notice",
];

const TOKEN_KEYS: TokenKeys = TokenKeys(["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]);

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let main = copy.main()?;
    let document = match document(main) {
        // A subagent's damage must not keep its session out.
        Err(error) if copy.parent.is_some() && !error.file_problems().is_empty() => {
            for problem in error.file_problems() {
                transcript.report(problem.clone());
            }
            return Ok(());
        }
        document => document?,
    };
    let fields = document.node().object();
    if let Some(version) = fields.get("version").u64().filter(|&version| version > FILE_VERSION) {
        return Err(
            main.refuse(None, format!("it has version {version} of Cline's format; look for a newer Threadkeep"))
        );
    }
    // The first releases wrote the list alone.
    let list = fields.member("messages").unwrap_or(document.node()).as_array();
    let list = list.ok_or_else(|| main.refuse(None, "it has no list of messages"))?;
    let messages: Vec<_> = list.into_iter().map(Node::object).collect();

    let manifest = transcript.read_side_file(copy.source(MANIFEST))?;
    let manifest = manifest.as_ref().map(|manifest| manifest.node().object()).unwrap_or_default();
    let compaction_file = transcript.read_side_file(copy.source(COMPACTION))?;
    let mut compaction = match &compaction_file {
        Some(document) => Compaction::of(document, &messages, main)?,
        None => None,
    };

    let (original, copied_at) = manifest::original(&manifest).unzip();
    transcript.set_once(key::CREATED_AT, &manifest.get("started_at").time().map(|at| at.normalized()));
    transcript.set(key::FORKED_FROM, &original);
    let copied_at = copied_at.map(|at| at.millis());
    let began_at = manifest::start_millis(&manifest);
    let task_message_count = if manifest::is_of_converted_task(&manifest) { task_length(&messages) } else { 0 };

    let mut reader = Reader { is_subagent: copy.parent.is_some(), ..Reader::default() };
    let mut task = task::Conversation::default();
    for (index, message) in messages.iter().enumerate() {
        reader.compact_if_due(transcript, &mut compaction)?;
        let at = message.get("ts").time().map(|at| at.millis());
        // The copy that `/undo` makes names no original. Only their age tells which messages it was given.
        let is_older_than_session = at.zip(began_at).is_some_and(|(at, began_at)| at < began_at);
        transcript.set_inheriting(
            index < task_message_count || copied_at.is_some() && at <= copied_at || is_older_than_session,
        );
        reader.message(transcript, index, message, (index < task_message_count).then_some(&mut task))?;
    }
    reader.compact_if_due(transcript, &mut compaction)?;
    if reader.model_info.is_none() {
        transcript.configure(config(&manifest.tag("provider"), &manifest.tag("model")), None)?;
    }
    let attributes = manifest::attributes(&manifest, &reader.first_prompt.unwrap_or_default());
    transcript.set_document_version(fields.get("updated_at").time(), None, attributes);
    Ok(())
}

/// How many messages are those of the task that the session was made from.
fn task_length(messages: &[Object<'_>]) -> usize {
    let is_new = |message: &Object<'_>| {
        message.tag("role") == "user" && wrappers::is_marked_as_input(message.get("content").text())
    };
    messages.iter().position(is_new).unwrap_or(messages.len())
}

#[derive(Default)]
struct Reader {
    is_subagent: bool,
    /// For each message that a model is sent, the entry before its own.
    starts: Vec<Option<AddedEntry>>,
    /// The provider and the model of the last reply, as JSON.
    model_info: Option<String>,
    first_prompt: Option<String>,
}

impl Reader {
    fn message(
        &mut self,
        transcript: &mut Transcript<'_>,
        index: usize,
        message: &Object<'_>,
        task: Option<&mut task::Conversation>,
    ) -> Result<()> {
        let id = message.get("id").string().unwrap_or_else(|| index.to_string());
        let items = if is_only_shown(message) {
            let shown = blocks::items(transcript, Role::Assistant, message.get("content"), None);
            shown.iter().filter_map(Item::content).map(|content| editor::notice("error", content.text())).collect()
        } else {
            self.starts.push(transcript.tip());
            self.configure(transcript, message)?;
            match task {
                Some(task) => task.items(transcript, index, message),
                None if index == 0 && is_summary(message) => vec![handoff(transcript, Some(message), Kept::Nothing {})],
                None => self.items(transcript, message),
            }
        };
        let (at, mut usage) = (message.get("ts").time(), usage(message));
        for item in items {
            if self.first_prompt.is_none()
                && let Some(content) = item.as_prompt()
            {
                let typed = wrappers::typed(content).unwrap_or_default();
                transcript.title_from_prompt(content, &typed);
                self.first_prompt = Some(typed);
            }
            transcript.add(transcript.tip(), &id, Entry { at: at.clone(), usage: usage.take(), ..item.into() })?;
        }
        // A message without entries may still have cost something.
        if let Some(usage) = usage {
            transcript.usage(usage, at)?;
        }
        Ok(())
    }

    fn configure(&mut self, transcript: &mut Transcript<'_>, message: &Object<'_>) -> Result<()> {
        let info = message.get("modelInfo");
        if info.is_null() || Some(info.text()) == self.model_info.as_deref() {
            return Ok(());
        }
        self.model_info = Some(info.text().to_owned());
        transcript.configure(config(&info.object().tag("provider"), &info.object().tag("id")), message.get("ts").time())
    }

    fn items(&self, transcript: &mut Transcript<'_>, message: &Object<'_>) -> Vec<Item> {
        let Some(role) = blocks::role(transcript, message) else { return Vec::new() };
        let provider = message.get("modelInfo").object().get("provider").str();
        let mut items = blocks::items(
            transcript,
            role,
            message.get("content"),
            provider.as_deref().map(|name| PROVIDERS.our_name(name)),
        );
        let is_from_agent = self.is_subagent || is_notice(&message.get("metadata").object());
        for item in &mut items {
            if let Item::Message { role: Role::User, content, synthetic } = item {
                *synthetic = is_from_agent || wrappers::is_written_by_agent(content);
            }
        }
        items
    }

    /// Adds the handoff for `compaction` once all the messages that it replaces have been read.
    fn compact_if_due(&self, transcript: &mut Transcript<'_>, compaction: &mut Option<Compaction<'_>>) -> Result<()> {
        let Some(compaction) = compaction.take_if(|compaction| compaction.replaced == self.starts.len()) else {
            return Ok(());
        };
        let Compaction { replaced, summary, kept, keeps_originals } = compaction;
        let keep = if keeps_originals && let Some(&before_kept) = self.starts.get(replaced - kept.len()) {
            transcript.keep_after(before_kept, transcript.tip())
        } else {
            Kept::Nothing {}
        };

        let id = format!("compaction of {replaced}");
        let at = summary.as_ref().and_then(|summary| summary.get("metadata").object().get("generatedAt").time());
        let item = handoff(transcript, summary.as_ref(), keep);
        transcript.add(transcript.tip(), &id, Entry { at: at.clone(), ..item.into() })?;
        if keeps_originals {
            return Ok(());
        }
        for message in &kept {
            for mut item in self.items(transcript, message) {
                // This is a copy, so it must not count as a second prompt.
                if let Item::Message { role: Role::User, synthetic, .. } = &mut item {
                    *synthetic = true;
                }
                transcript.add(transcript.tip(), &id, Entry { at: at.clone(), ..item.into() })?;
            }
        }
        Ok(())
    }
}

fn handoff(transcript: &mut Transcript<'_>, summary: Option<&Object<'_>>, kept: Kept) -> Item {
    let items =
        summary.map(|summary| blocks::items(transcript, Role::User, summary.get("content"), None)).unwrap_or_default();
    Item::handoff(items.iter().find_map(Item::content).map(|content| content.text()).unwrap_or_default(), kept)
}

fn is_notice(metadata: &Object<'_>) -> bool {
    let kind = metadata.tag("kind");
    metadata.get("userRunSpan").u64() == Some(0) || kind == "compaction_summary" || NOTICES.contains(&&*kind)
}

fn usage(message: &Object<'_>) -> Option<Usage> {
    let metrics = message.get("metrics").as_object()?;
    let tokens = TOKEN_KEYS.read(&metrics);
    // The id alone is so short that it may repeat. A fork keeps both the id and the time, so its copy has the same.
    let reply_id = message.get("id").str().zip(message.get("ts").u64());
    (!tokens.is_zero()).then(|| Usage {
        // It is zero for a model whose price the agent does not know.
        cost_usd: metrics.get("cost").f64().filter(|&cost| cost > 0.0).and_then(Usd::new),
        model: message.get("modelInfo").object().get("id").string(),
        reply_id: reply_id.map(|(id, at)| format!("{id}@{at}")),
        ..tokens.into()
    })
}
