//! Reads one session.
//!
//! goose hides old messages from the model by changing their flags. An entry must stay the same when its session grows,
//! so it never depends on such a flag. A compaction or an exclusion is a separate record instead.

use super::document::{MESSAGES, is_header};
use super::identity::{mark_in, name_ending};
use super::message::{Message, first_text};
use super::usage::{self, Replies};
use super::{PROVIDERS, content};
use crate::agents::kit::{AgentCopy, Input, Transcript};
use crate::formats::lines;
use crate::model::attribute::{Change, key};
use crate::model::config::{Approval, Config};
use crate::model::content::excerpt;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Node, Object, object};
use crate::model::limits;
use crate::model::time::Time;

/// What goose calls a session before a model has named it.
const PLACEHOLDERS: [&str; 6] = ["", "ACP Session", "CLI Session", "Delegated task", "New Chat", "New session"];

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let input = copy.main()?;
    if copy.sources[0].path.as_str().ends_with(".jsonl") {
        return read_early_file(transcript, input);
    }
    let export = whole_export(input)?;
    let header = export.node().object();
    transcript.set_document_version(header.get("updated_at").time(), None, attributes(&header));
    read_conversation(transcript, &header, header.get(MESSAGES).items().map(Message::new).collect())
}

pub fn whole_export(input: &Input) -> Result<Json> {
    lines::document(input)?.map_err(|error| input.refuse(Some(error.line() as u64), lines::describe_invalid(&error)))
}

fn read_early_file(transcript: &mut Transcript<'_>, input: &Input) -> Result<()> {
    if input.size() > limits::DOCUMENT_BYTES {
        return Err(Error::too_large("the session is larger than 128 MiB").in_file(&input.path, None));
    }
    let (mut header, mut messages) = (Json::null(), Vec::new());
    transcript.read_lines(input, |transcript, line| {
        if line.has("role") {
            messages.push(line.keeping(|_| true));
        } else if is_header(line) {
            header = line.keeping(|_| true);
        } else {
            transcript.unknown(&line.tag("type"));
        }
        Ok(())
    })?;
    let header = header.node().object();
    for change in attributes(&header) {
        transcript.set(&change.key, &change.value);
    }
    read_conversation(transcript, &header, messages.iter().map(|message| Message::new(message.node())).collect())
}

fn attributes(header: &Object<'_>) -> Vec<Change> {
    let name = header.first_of(&["name", "description"]).string().filter(|name| !PLACEHOLDERS.contains(&name.trim()));
    let named_by_us =
        name.as_deref().zip(mark_in(header)).and_then(|(name, mark)| name.strip_suffix(&name_ending(&mark)));
    let title = match named_by_us {
        None if header.get("user_set_name").is_true() => Change::new(key::TITLE, &name),
        _ => Change::new(key::AUTO_TITLE, &named_by_us.or(name.as_deref()).map(excerpt)),
    };
    vec![
        Change::new(key::CREATED_AT, &header.get("created_at").time().map(|at| at.normalized())),
        Change::new(key::CWD, &header.get("working_dir").string().filter(|cwd| !cwd.is_empty())),
        title,
    ]
}

fn read_conversation(transcript: &mut Transcript<'_>, header: &Object<'_>, messages: Vec<Message<'_>>) -> Result<()> {
    // Nothing before a summary is sent any more.
    let first_sent = messages.iter().position(Message::is_sent).unwrap_or(messages.len());
    let is_summary = |index: usize| {
        index <= first_sent && messages.get(index + 1).is_some_and(|next| messages[index].looks_like_summary(next))
    };
    let window_start = (0..messages.len()).rfind(|&index| is_summary(index)).unwrap_or(0);
    let is_command = |index: usize| messages[index].is_command(messages.get(index + 1));

    let mut reader = Reader::new(transcript, header);
    for (index, message) in messages.iter().enumerate() {
        let before = index.checked_sub(1);
        let is_answer_to_command =
            || message.role == Some(Role::Assistant) && !message.is_sent() && before.is_some_and(is_command);
        let message_kind = if before.is_some_and(is_summary) {
            // It only asks the model to go on from the summary.
            continue;
        } else if is_summary(index) {
            MessageKind::Summary
        } else if is_command(index) || is_answer_to_command() {
            MessageKind::Command
        } else if index >= window_start && !message.is_sent() {
            MessageKind::Withdrawn
        } else {
            MessageKind::Turn
        };
        reader.message(index + 1, message, message_kind)?;
    }
    reader.finish(header, messages.last().and_then(|last| last.at.clone()))
}

/// What part a message plays in its conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MessageKind {
    Turn,
    Summary,
    /// A slash command, or goose's answer to one.
    Command,
    /// It is no longer sent, although no compaction covers it. goose does that to old calls that it has summed up.
    Withdrawn,
}

struct Reader<'r, 't> {
    transcript: &'r mut Transcript<'t>,
    created_at: Option<Time>,
    is_subagent: bool,
    config: Config,
    replies: Replies,
    has_reply: bool,
    /// Whether the last item is the model's answer, so that no turn is under way.
    ends_with_answer: bool,
}

impl<'r, 't> Reader<'r, 't> {
    fn new(transcript: &'r mut Transcript<'t>, header: &Object<'_>) -> Self {
        // `smart_approve` asks before any change, as `approve` does.
        let approval = if header.tag("goose_mode") == "auto" { Approval::Yolo } else { Approval::Interactive };
        Self {
            transcript,
            created_at: header.get("created_at").time(),
            is_subagent: header.tag("session_type") == "sub_agent",
            config: Config { approval: Some(Json::of(&approval)), ..Config::default() },
            replies: Replies::default(),
            has_reply: false,
            ends_with_answer: false,
        }
    }

    /// `number` counts from 1.
    fn message(&mut self, number: usize, message: &Message<'_>, message_kind: MessageKind) -> Result<()> {
        if !message.fields.has("role") || !message.fields.get("content").text().starts_with('[') {
            self.transcript.problem(format!("message {number} is damaged: it has no role, or no list of content"));
            return self.transcript.bridge_gap(&message.native_id()).map(drop);
        }
        let Some(role) = message.role else {
            self.transcript.unknown(&format!("message:{}", message.fields.tag("role")));
            return Ok(());
        };
        if message.fields.has("metadata") && !message.fields.get("metadata").text().starts_with('{') {
            self.transcript.problem(format!("the metadata of message {number} is damaged: it is not a JSON object"));
        }
        // A fork and an import start with copies of older messages.
        let start = self.created_at.as_ref().map(Time::millis);
        self.transcript.set_inheriting(message.at.as_ref().is_some_and(|at| Some(at.millis()) < start));
        if let Some(inference) = message.metadata.get("inference").as_object() {
            self.configure(inference.get("provider"), inference.get("requestedModel"))?;
        }

        let (native_id, mut usage) = (message.native_id(), self.replies.add(self.transcript, message));
        self.has_reply |= role == Role::Assistant;
        for item in content::items(self.transcript, message, role) {
            self.ends_with_answer = role == Role::Assistant && !matches!(item, Item::ToolCall { .. });
            let is_result = matches!(item, Item::ToolResult { .. });
            let entry = Entry {
                at: message.at.clone(),
                excluded: message_kind == MessageKind::Command,
                usage: usage.take(),
                meta: if is_result { subagent_of(message) } else { None },
                ..self.adjust_for_kind(item, message, message_kind).into()
            };
            let added = self.transcript.add(self.transcript.tip(), &native_id, entry)?;
            if message_kind == MessageKind::Withdrawn {
                self.transcript.exclude(added, true)?;
            }
        }
        // A message without entries may still have cost something.
        if let Some(usage) = usage {
            self.transcript.usage(usage, message.at.clone())?;
        }
        Ok(())
    }

    fn adjust_for_kind(&mut self, item: Item, message: &Message<'_>, message_kind: MessageKind) -> Item {
        let Item::Message { role, content, .. } = item else { return item };
        if message_kind == MessageKind::Summary {
            return Item::handoff(content.text(), Kept::Nothing {});
        }
        let is_task = self.is_subagent && role == Role::User && message.is_shown();
        if is_task {
            let text = first_text(&message.fields);
            let task = text.strip_prefix("Subagent ID: ").and_then(|rest| Some(rest.split_once('\n')?.1));
            self.transcript.set_once(key::AUTO_TITLE, &excerpt(task.unwrap_or(&text)));
        }
        Item::Message {
            role,
            content,
            synthetic: is_task || message_kind == MessageKind::Command || !message.is_shown(),
        }
    }

    fn configure(&mut self, provider: Node<'_>, model: Node<'_>) -> Result<()> {
        if let Some(provider) = provider.str() {
            (self.config.provider, self.config.model) = (Some(Json::of(PROVIDERS.our_name(&provider))), model.json());
        }
        self.transcript.configure(self.config.clone(), None)
    }

    /// `at` is the time of the last message.
    fn finish(mut self, header: &Object<'_>, at: Option<Time>) -> Result<()> {
        self.transcript.set_inheriting(false);
        self.configure(header.get("provider_name"), header.get("model_config").object().get("model_name"))?;
        let has_only_total = self.has_reply && self.replies.is_empty();
        if mark_in(header).is_some() {
            usage::add_each_compaction(self.transcript, header)
        } else if self.ends_with_answer || has_only_total {
            self.replies.add_rest_of_total(self.transcript, header, at)
        } else {
            self.replies.add_compactions_to_total(self.transcript, header, at)
        }
    }
}

/// The subagent whose answer a message is.
fn subagent_of(message: &Message<'_>) -> Option<Json> {
    const KEY: &str = "subagent_session_id";
    let content = message.fields.get("content");
    memchr::memmem::find(content.text().as_bytes(), KEY.as_bytes())?;
    let value = content.items().next()?.object().get("toolResult").object().get("value");
    Some(Json::of(&object! {"subagent": value.object().get("_meta").object().get(KEY).string()?}))
}
