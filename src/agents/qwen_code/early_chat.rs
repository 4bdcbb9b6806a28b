//! The one JSON document in which early versions kept a session. No version resumes it.

use super::{config, message, usage};
use crate::agents::kit::gemini_parts::{self, Response};
use crate::agents::kit::{Input, Transcript};
use crate::formats::lines;
use crate::model::attribute::key;
use crate::model::content::{Block, Content, Part, Thinking};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::usage::Usage;

pub const ROOT: &str = ".qwen/tmp";
/// The name of its source.
pub const SOURCE: &str = "early-chat";

/// Only the type of its replies tells it from Gemini CLI's document.
pub fn is_early_chat(document: &Object<'_>) -> bool {
    document.has("projectHash")
        && document.get("messages").array().iter().any(|message| message.object().tag("type") == "qwen")
}

pub fn parse(input: &Input) -> Result<Json> {
    lines::document(input)?.map_err(|error| input.refuse(Some(error.line() as u64), lines::describe_invalid(&error)))
}

pub fn read(transcript: &mut Transcript<'_>, input: &Input) -> Result<()> {
    let document = parse(input)?;
    let fields = document.node().object();
    transcript.set(key::CREATED_AT, &fields.get("startTime").time().map(|start| start.normalized()));
    for record in fields.get("messages").array().into_iter().map(Node::object) {
        let (id, at, model) = (record.tag("id"), record.get("timestamp").time(), record.get("model").string());
        if let Some(model) = &model {
            transcript.configure(config(None, Some(model)), at.clone())?;
        }
        for item in items(transcript, &record) {
            transcript.add(transcript.tip(), &id, Entry { at: at.clone(), ..item.into() })?;
        }
        let tokens = usage::IN_EARLY_CHAT.tokens(&record.get("tokens").object());
        if !tokens.is_zero() {
            transcript.usage(Usage { model, ..tokens.into() }, at)?;
        }
    }
    Ok(())
}

fn items(transcript: &mut Transcript<'_>, record: &Object<'_>) -> Vec<Item> {
    let mut items = Vec::new();
    match &*record.tag("type") {
        "user" => {
            items = message::input(transcript, record.get("content"));
            if let Some((content, typed)) = items.first_mut().and_then(message::make_prompt) {
                transcript.title_from_prompt(content, &typed);
            }
        }
        "qwen" => {
            let thoughts: Vec<_> = record.get("thoughts").array().into_iter().map(thought).collect();
            if !thoughts.is_empty() {
                items.push(Item::message(Role::Assistant, Content::Blocks(thoughts)));
            }
            items.extend(message::reply(transcript, &gemini_parts::parts(record.get("content")), None));
            for call in record.get("toolCalls").array().into_iter().map(Node::object) {
                items.push(gemini_parts::call(&call));
                items.extend(Response::of_listed_call(transcript, &call).map(Response::into_item));
            }
        }
        kind => transcript.unknown(kind),
    }
    items
}

fn thought(listed: Node<'_>) -> Block {
    Part::Thinking(Thinking { text: gemini_parts::listed_thought(&listed.object()), ..Thinking::default() }).into()
}
