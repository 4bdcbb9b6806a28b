//! A session's last compaction, which says what the model gets in place of the first messages.

use sha2::{Digest, Sha256};

use super::wrappers;
use crate::agents::leaks;
use crate::formats::input::Input;
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, with_member};

pub struct Compaction<'a> {
    /// How many messages it replaces, without those that are only shown.
    pub replaced: usize,
    pub summary: Option<Object<'a>>,
    /// What follows the summary.
    pub kept: Vec<Object<'a>>,
    /// Whether `kept` are the last of the replaced messages, unchanged.
    pub keeps_originals: bool,
}

impl<'a> Compaction<'a> {
    /// Reads the compaction in `document`. Returns `None` if Cline would ignore it, as it does once a replaced message
    /// has changed. `messages` are those of the file `main`.
    pub fn of(document: &'a Json, messages: &[Object<'_>], main: &Input) -> Result<Option<Self>> {
        let fields = document.node().object();
        let sent: Vec<_> = messages.iter().filter(|message| !is_only_shown(message)).collect();
        let count = fields.get("source_message_count").u64().and_then(|count| usize::try_from(count).ok());
        let (Some(replaced), Some(kept)) =
            (count.and_then(|count| sent.get(..count)), fields.get("messages").as_array())
        else {
            return Ok(None);
        };
        let last_key = replaced.last().map(|last| format!("id:{}", last.tag("id")));
        let has_same_last_message = last_key.is_some() && fields.get("source_last_message_key").string() == last_key;
        let applies = match fields.get("source_prefix_hash").str() {
            Some(hash) => {
                hash == hash_of(replaced) || has_same_last_message && may_differ_from_hashed_text(replaced, main)?
            }
            None => has_same_last_message,
        };
        if !applies {
            return Ok(None);
        }
        let mut kept: Vec<_> = kept.into_iter().map(Node::object).collect();
        let summary = kept.first().is_some_and(is_summary).then(|| kept.remove(0));
        let is_same = |(kept, original): (&Object<'_>, &&Object<'_>)| {
            kept.get("content").same_value(original.get("content")) && kept.tag("role") == original.tag("role")
        };
        let keeps_originals = kept.len() <= replaced.len() && kept.iter().rev().zip(replaced.iter().rev()).all(is_same);
        Ok(Some(Self { replaced: replaced.len(), summary, kept, keeps_originals }))
    }
}

pub fn is_summary(message: &Object<'_>) -> bool {
    message.get("metadata").object().tag("kind") == "compaction_summary"
}

/// Whether the message is shown to the user but never sent to the model, as an error is.
pub fn is_only_shown(message: &Object<'_>) -> bool {
    message.get("metadata").object().get("displayOnly").is_true()
}

/// Whether the hash cannot match because our text is not what Cline hashed: a secret has been masked, or half an emoji
/// has been replaced.
fn may_differ_from_hashed_text(messages: &[&Object<'_>], main: &Input) -> Result<bool> {
    Ok(messages.iter().any(|message| message.get("content").text().contains(r"\ufffd")) || leaks::were_masked_in(main)?)
}

/// The agent's hash of these messages, over JSON as JavaScript writes it.
fn hash_of(messages: &[&Object<'_>]) -> String {
    let mut hash = Sha256::new();
    hash.update(format!("cline-session-compaction-source-v2\n{}\n", messages.len()));
    for message in messages {
        let members =
            ["role", "content", "agent", "sessionId", "metadata", "modelInfo", "metrics"].map(|key| match key {
                "content" if message.tag("role") == "user" => (key, as_shown(message.get(key))),
                _ => (key, message.get(key).to_json()),
            });
        hash.update(Json::of(&members).unescaped().text());
        hash.update("\n");
    }
    let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

fn as_shown(content: Node<'_>) -> Json {
    let block = |block: Node<'_>| match block.object() {
        fields if fields.tag("type") == "text" => {
            with_member(&fields, "text", &wrappers::as_shown(&fields.tag("text")))
        }
        _ => block.to_json(),
    };
    match content.str() {
        Some(text) => Json::of(&wrappers::as_shown(&text)),
        None => Json::of(&Vec::from_iter(content.items().map(block))),
    }
}
