//! Reads one session's document. A reply is read once it is complete, since opencode changes it in place until then.

use std::collections::HashSet;

use super::content;
use crate::agents::Agent;
use crate::agents::opencode::conversation::{Conversation, failure};
use crate::agents::opencode::{Opencode, permission, v1};
use crate::model::attribute::{ForkOrigin, key};
use crate::model::content::{Block, Content};
use crate::model::entry::{ENCRYPTED_SUMMARY, Entry, Item, Role};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Json, Node, Object, object};
use crate::model::time::Time;

/// Message types that say nothing to a model, or, as `system` does, describe opencode's own tools and instructions.
const BOOKKEEPING: &[&str] = &["agent-switched", "idle", "system"];

/// `before_upgrade` is the session as version 1 has it. What the two share is read from there, so that a session which
/// was imported before the upgrade only grows.
pub fn read(
    conversation: &mut Conversation<'_, '_>,
    document: &Object<'_>,
    before_upgrade: Option<&Object<'_>>,
) -> Result<()> {
    let info = document.get("info").object();
    let messages: Vec<_> = document.get("messages").array().into_iter().map(Node::object).collect();
    let shared = match before_upgrade {
        Some(old) => read_shared_start(conversation, old, &messages)?,
        None => 0,
    };
    conversation.approval = permission::V2.approval_of(&info.get("permissions").array());
    if let Some(original) = info.get("fork").object().get("sessionID").str() {
        let session_id = SessionId::imported(Opencode.name(), &original, "");
        conversation.transcript.set(key::FORKED_FROM, &ForkOrigin { session_id, entry_id: None });
    }

    let running = running_reply(&messages);
    conversation.transcript.is_unsettled = running.is_some() || messages.last().is_some_and(is_running);
    let mut reader = Reader { conversation, commands: HashSet::new() };
    for (index, message) in messages.iter().enumerate().take(running.unwrap_or(usize::MAX)).skip(shared) {
        if message.has("type") {
            reader.message(message, messages.get(index + 1))?;
        } else {
            reader.conversation.bridge_damage(index + 1, "type")?;
        }
    }
    let model = info.get("model").object();
    conversation.configure(model.get("providerID"), model.get("id"), None)?;
    // Reverted messages stay in the document until the next prompt.
    conversation.go_back_before(&info.get("revert").object().tag("messageID"))
}

/// Reads the document `old` of version 1, and rewinds to the point where `messages` differ from it. Returns how many of
/// `messages` it has covered.
fn read_shared_start(
    conversation: &mut Conversation<'_, '_>,
    old: &Object<'_>,
    messages: &[Object<'_>],
) -> Result<usize> {
    v1::read::read_messages(conversation, old)?;
    let is_old = |message: &Object<'_>| conversation.starts.contains_key(&*message.tag("id"));
    let shared = messages.iter().rposition(is_old).map_or(0, |last| last + 1);
    let is_conversation = |message: &Object<'_>| !BOOKKEEPING.contains(&&*message.tag("type"));
    let old_infos: Vec<_> =
        old.get("messages").array().iter().map(|message| message.object().get("info").object()).collect();
    let last_shared = shared.checked_sub(1).map(|last| messages[last].tag("id"));
    let after = old_infos.iter().position(|info| Some(info.tag("id")) == last_shared).map_or(0, |last| last + 1);
    // Either version 2 has undone these turns, or version 1 has added them since the upgrade. In both cases, the turns
    // of version 2 become the active branch.
    if let Some(parted) = old_infos[after..].iter().find(|info| info.tag("role") == "user")
        && messages[shared..].iter().any(is_conversation)
    {
        conversation.go_back_before(&parted.tag("id"))?;
    }
    Ok(shared)
}

/// The reply that may still be written to. One that never completed was given up once another began.
fn running_reply(messages: &[Object<'_>]) -> Option<usize> {
    let last = messages.iter().rposition(|message| message.tag("type") == "assistant")?;
    time(&messages[last], "completed").is_none().then_some(last)
}

fn is_running(message: &Object<'_>) -> bool {
    message.tag("status") == "running"
}

fn time(holder: &Object<'_>, which: &str) -> Option<Time> {
    holder.get("time").object().get(which).time()
}

struct Reader<'r, 'a, 't> {
    conversation: &'r mut Conversation<'a, 't>,
    /// The ids of the user's shell commands that have an entry.
    commands: HashSet<String>,
}

impl Reader<'_, '_, '_> {
    fn message(&mut self, message: &Object<'_>, next: Option<&Object<'_>>) -> Result<()> {
        let (id, at) = (message.tag("id"), time(message, "created"));
        self.conversation.begin_message(&id, at.as_ref());
        let model = message.get("model").object();
        let injected =
            |text: String| vec![Item::synthetic(Role::User, Content::Blocks(vec![Block::text(text)])).into()];
        if message.tag("type") != "compaction" {
            self.conversation.configure(model.get("providerID"), model.get("id"), at.clone())?;
        }
        let mut entries = match &*message.tag("type") {
            "user" => self.prompt(message),
            "assistant" => self.reply(message),
            "compaction" => self.summary(message).into_iter().collect(),
            "shell" => self.command(message, next).map(injected).unwrap_or_default(),
            "synthetic" if self.commands.contains(&*message.get("metadata").object().tag("shellID")) => Vec::new(),
            "synthetic" | "skill" => injected(message.tag("text").into()),
            "location-switched" => {
                let folder = message.get("location").object().tag("directory").into_owned();
                injected(format!("The working directory has been changed to {folder}."))
            }
            kind if kind == "model-switched" || BOOKKEEPING.contains(&kind) => Vec::new(),
            kind => {
                self.conversation.transcript.unknown(&format!("message:{kind}"));
                Vec::new()
            }
        };
        match (self.conversation.usage(&id, message, model.get("id").string()), entries.last_mut()) {
            (usage, Some(last)) => last.usage = usage,
            (Some(usage), None) => self.conversation.transcript.usage(usage, at.clone())?,
            (None, None) => {}
        }
        if message.tag("type") != "idle"
            && let Some(error) = message.get("error").as_object()
        {
            entries.push(failure(&error.tag("type"), error.get("message").string()).into());
        }
        for entry in entries {
            self.conversation.add(&id, Entry { at: entry.at.or(at.clone()), ..entry })?;
        }
        Ok(())
    }

    /// What a person sent is one entry. The skills and text files that opencode adds to it are not part of that.
    fn prompt(&self, message: &Object<'_>) -> Vec<Entry> {
        let text = message.get("text").string().filter(|text| !text.is_empty());
        let (mut sent, mut attached) = (Vec::from_iter(text.map(Block::text)), Vec::new());
        for file in message.get("files").array().into_iter().map(Node::object) {
            match content::attached_text(&file) {
                Some(text) => attached.push(text),
                None => sent.push(content::media(&file)),
            }
        }
        let skills = message.get("skills").array().into_iter().filter_map(|skill| skill.object().get("text").string());
        let injected = |text| Item::synthetic(Role::User, Content::Blocks(vec![Block::text(text)]));
        let synthetic = self.conversation.is_subagent || message.get("metadata").object().has("schedule");
        let prompt =
            (!sent.is_empty()).then_some(Item::Message { role: Role::User, content: Content::Blocks(sent), synthetic });
        skills.map(injected).chain(prompt).chain(attached.into_iter().map(injected)).map(Entry::from).collect()
    }

    /// What a reply says and calls, and then the results. Of one that failed, all but the reasoning is sent again.
    fn reply(&mut self, message: &Object<'_>) -> Vec<Entry> {
        let (mut entries, mut results) = (Vec::new(), Vec::new());
        let assistant_entry = |block| Entry::from(Item::message(Role::Assistant, Content::Blocks(vec![block])));
        for block in message.get("content").array().into_iter().map(Node::object) {
            match &*block.tag("type") {
                "text" if block.tag("text").is_empty() => {}
                "text" => entries.push(assistant_entry(Block::text(block.tag("text")))),
                "reasoning" => {
                    let provider = message.get("model").object().get("providerID").string();
                    entries.push(Entry {
                        excluded: message.has("error"),
                        ..assistant_entry(content::reasoning(&block, provider))
                    });
                }
                "tool" => {
                    let state = block.get("state").object();
                    // opencode rewrites the whole document each time, and may escape a string differently. That must
                    // not look like a change.
                    let input = state.get("input").to_json().unescaped();
                    entries.push(
                        Item::ToolCall { call_id: block.tag("id").into(), name: block.tag("name").into(), input }
                            .into(),
                    );
                    let child = state.get("metadata").object().first_of(&["sessionID", "sessionId"]).string();
                    let meta = child.map(|child| Json::of(&object! {"subagent": child}));
                    let at = time(&block, "completed");
                    results.extend(content::result(&block).map(|result| Entry { at, meta, ..result.into() }));
                }
                other => self.conversation.transcript.unknown(&format!("block:{other}")),
            }
        }
        entries.extend(results);
        entries
    }

    /// opencode sends the turns that it keeps as text within the summary. Here they stay turns, where it names them.
    fn summary(&self, message: &Object<'_>) -> Option<Entry> {
        if message.tag("status") != "completed" {
            return None;
        }
        let metadata = message.get("metadata").object();
        let kept = self.conversation.kept_from(&metadata.tag("keepID"));
        let mut summary = message.get("summary").string()?;
        if summary.is_empty() {
            ENCRYPTED_SUMMARY.clone_into(&mut summary);
        }
        let recent = metadata.get("recent").string().or_else(|| message.get("recent").string());
        if let Some(recent) = recent.filter(|recent| !recent.is_empty() && kept.ids().is_empty()) {
            summary += &format!("\n\n<recent-context>\n{recent}\n</recent-context>");
        }
        Some(Item::handoff(summary, kept).into())
    }

    /// A command that the user ran. opencode repeats its output in a `synthetic` message at the next prompt, which is
    /// used instead if the conversation went on while the command ran.
    fn command(&mut self, message: &Object<'_>, next: Option<&Object<'_>>) -> Option<String> {
        let [ended, went_on] = [time(message, "completed"), next.and_then(|next| time(next, "created"))];
        let is_overtaken = ended.zip(went_on).is_some_and(|(ended, went_on)| ended.millis() > went_on.millis());
        if is_running(message) || is_overtaken && message.get("metadata").object().get("background").is_true() {
            return None;
        }
        self.commands.extend(message.get("shellID").string());
        let output = message.get("output").object();
        Some(format!("$ {}\n{}", message.tag("command"), output.tag("output")))
    }
}
