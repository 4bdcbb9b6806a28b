//! The older format: a folder `tasks/<start in milliseconds>`, with what was sent in one file and what was shown in
//! another. A list beside the folders has each task's project.

mod conversation;
mod files;
mod shown;
mod written_calls;

use std::collections::{HashSet, VecDeque};

pub use conversation::Conversation;
pub use files::{Lists, in_folder, is_in_task_folder, moved_history};

use super::wrappers::ENVIRONMENT_TAG;
use super::{config, document};
use crate::agents::kit::{AddedEntry, AgentCopy, Input, Transcript};
use crate::model::attribute::key;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;
use shown::Shown;

/// The names of a task's sources.
pub const HISTORY: &str = "history";
const SHOWN: &str = "shown";
const METADATA: &str = "metadata";
const LISTING: &str = "listing";

/// However much is cut out of a long task, the model still gets this many of its first messages.
const ALWAYS_SENT: usize = 2;

/// Agents that are derived from Cline start their tasks alike, but name their mode in a `<slug>`.
pub fn is_first_message(record: &Object<'_>) -> bool {
    let content = record.get("content").text();
    record.tag("role") == "user"
        && content.contains(r#""<task>\n"#)
        && content.contains(ENVIRONMENT_TAG)
        && !content.contains("<slug>")
}

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy, history: &Input) -> Result<()> {
    let document = document(history)?;
    let list = document.node().as_array().ok_or_else(|| history.refuse(None, "it is not a list of messages"))?;
    let messages: Vec<_> = list.into_iter().map(Node::object).collect();
    let (listing, metadata) =
        (transcript.read_side_file(copy.source(LISTING))?, transcript.read_side_file(copy.source(METADATA))?);
    let [listing, metadata] = [&listing, &metadata].map(members);
    let shown = Shown::read(transcript, copy.source(SHOWN), &metadata)?;

    transcript.set_once(key::CREATED_AT, &copy.native_id.parse().ok().and_then(Time::from_millis));
    let cwd = listing.get("cwdOnTaskInitialization").string().filter(|cwd| !cwd.is_empty());
    transcript.set(key::CWD, &cwd.or_else(|| folder_in(messages.first()?)));
    let last_cut = shown::last_cut(&listing).or(shown.last_cut).filter(|&last| last >= ALWAYS_SENT);

    let mut conversation = Conversation::default();
    let mut by_message = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        by_message.push(conversation.items(transcript, index, message));
        if Some(index) == last_cut {
            conversation.cut();
        }
    }
    let mut unsent = unsent_answers(shown.answers, &by_message);
    let (mut always_sent, mut has_config) = (Vec::new(), false);
    for (index, (message, items)) in messages.iter().zip(by_message).enumerate() {
        let at = message.get("ts").time();
        if let Some(info) = message.get("modelInfo").as_object() {
            transcript.configure(config(&info.tag("providerId"), &info.tag("modelId")), at.clone())?;
            has_config = true;
        }
        for item in items {
            if item.as_prompt().is_some() {
                add_answers(transcript, &mut unsent, at.as_ref().map_or(i64::MIN, Time::millis))?;
            }
            let is_message = matches!(item, Item::Message { .. });
            let added =
                transcript.add(transcript.tip(), &index.to_string(), Entry { at: at.clone(), ..item.into() })?;
            if index < ALWAYS_SENT && is_message {
                always_sent.push(added);
            }
        }
        if Some(index) == last_cut {
            add_cut(transcript, &always_sent, index)?;
        }
    }
    add_answers(transcript, &mut unsent, i64::MAX)?;
    if !has_config {
        let last = metadata.get("model_usage").items().last().map(Node::object).unwrap_or_default();
        let model = last.get("model_id").str().unwrap_or_else(|| listing.tag("modelId"));
        transcript.configure(config(&last.tag("model_provider_id"), &model), None)?;
    }
    shown.requests.into_iter().try_for_each(|(usage, at)| transcript.usage(usage, at))
}

fn members(side_file: &Option<Json>) -> Object<'_> {
    side_file.as_ref().map(|side_file| side_file.node().object()).unwrap_or_default()
}

/// The folder that a task's first message tells the model about.
fn folder_in(first: &Object<'_>) -> Option<String> {
    first.get("content").items().find_map(|block| {
        let text = block.object().tag("text");
        let (_, rest) = text.split_once("\n# Current Working Directory (")?;
        Some(rest.lines().next()?.strip_suffix(") Files")?.to_owned())
    })
}

/// The answers that were shown but are not among the messages. A headless run often ends before it stores its last
/// reply.
fn unsent_answers(answers: Vec<(String, Option<Time>)>, by_message: &[Vec<Item>]) -> VecDeque<(String, Option<Time>)> {
    let replies =
        by_message.iter().flatten().filter(|item| matches!(item, Item::Message { role: Role::Assistant, .. }));
    let sent: HashSet<_> =
        replies.filter_map(Item::content).flat_map(|content| content.texts().map(str::trim)).collect();
    answers.into_iter().filter(|(answer, _)| !sent.contains(answer.as_str())).collect()
}

/// Adds the `unsent` answers that were shown before the time `until`, as excluded entries.
fn add_answers(
    transcript: &mut Transcript<'_>,
    unsent: &mut VecDeque<(String, Option<Time>)>,
    until: i64,
) -> Result<()> {
    while unsent.front().is_some_and(|(_, at)| at.as_ref().map_or(0, Time::millis) < until)
        && let Some((answer, at)) = unsent.pop_front()
    {
        let entry = Entry { at, excluded: true, ..Item::message(Role::Assistant, answer).into() };
        transcript.add(transcript.tip(), "unsent answer", entry)?;
    }
    Ok(())
}

/// Adds a handoff for the messages that Cline has cut from a long task. It has no summary, because Cline makes none.
fn add_cut(transcript: &mut Transcript<'_>, always_sent: &[AddedEntry], last_cut: usize) -> Result<()> {
    let id = format!("cut after {last_cut}");
    let keep = always_sent.iter().map(|&entry| transcript.id(entry)).chain([transcript.next_id(&id)]).collect();
    transcript.add(transcript.tip(), &id, Item::handoff(String::new(), Kept::Listed { keep }).into()).map(drop)
}
