//! What one record says to a model, as entries.

use crate::agents::kit::Transcript;
use crate::formats::blocks::add_to_message;
use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::{Entry, Item, Role};
use crate::model::json::{Json, Node, Object, object};
use crate::model::usage::{Tokens, Usage, Usd};

/// The entries of a `message` or `custom_message` record.
pub fn of_record(transcript: &mut Transcript<'_>, record: &Object<'_>) -> Vec<Entry> {
    match &*record.tag("type") {
        "message" => entries(transcript, &record.get("message").object()),
        "custom_message" => vec![custom(transcript, record)],
        _ => Vec::new(),
    }
}

fn entries(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Vec<Entry> {
    let item = match &*message.tag("role") {
        "assistant" => return reply(transcript, message),
        "user" => Item::message(Role::User, content(transcript, message)),
        // Its sections are the agent's own prompt and tools, which it makes anew on each start.
        "system" => match content(transcript, message) {
            content if content.text().trim().is_empty() => return Vec::new(),
            content => Item::message(Role::System, content),
        },
        "toolResult" => Item::ToolResult {
            call_id: message.tag("toolCallId").into(),
            content: content(transcript, message),
            is_error: message.get("isError").bool(),
        },
        "bashExecution" => {
            let item = Item::synthetic(Role::User, shell_command(message));
            return vec![Entry { excluded: message.get("excludeFromContext").is_true(), ..item.into() }];
        }
        "custom" | "hookMessage" => return vec![custom(transcript, message)],
        other => {
            transcript.unknown(&format!("role:{other}"));
            return Vec::new();
        }
    };
    vec![item.into()]
}

/// What an extension told the model.
fn custom(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Entry {
    let meta = message.get("customType").string().map(|kind| Json::of(&object! {"customType": kind}));
    Entry { meta, ..Item::synthetic(Role::User, content(transcript, message)).into() }
}

/// Each call is an entry of its own, and each run of other blocks is one message.
fn reply(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Vec<Entry> {
    let text = message.get("content").string();
    let mut items = Vec::from_iter(text.map(|text| Item::message(Role::Assistant, text)));
    for block in message.get("content").array().into_iter().map(Node::object) {
        if block.tag("type") == "toolCall" {
            let input = block.get("arguments").to_json();
            items.push(Item::ToolCall { call_id: block.tag("id").into(), name: block.tag("name").into(), input });
        } else if let Some(block) = plain_block(transcript, &block, message) {
            add_to_message(&mut items, Role::Assistant, block);
        }
    }
    // The agent shows an unfinished reply, but never sends it again.
    let stop = message.tag("stopReason");
    let excluded = matches!(&*stop, "aborted" | "error");
    let meta =
        excluded.then(|| Json::of(&object! {"stopReason": stop, "errorMessage": message.get("errorMessage").string()}));
    items.into_iter().map(|item| Entry { excluded, meta: meta.clone(), ..item.into() }).collect()
}

fn content(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Content {
    let content = message.get("content");
    let Some(blocks) = content.as_array() else { return content.string().unwrap_or_default().into() };
    Content::Blocks(blocks.iter().filter_map(|block| plain_block(transcript, &block.object(), message)).collect())
}

fn plain_block(transcript: &mut Transcript<'_>, block: &Object<'_>, message: &Object<'_>) -> Option<Block> {
    match &*block.tag("type") {
        "text" => Some(Block::text(block.tag("text"))),
        "thinking" => Some(Part::Thinking(thinking(block, message)).into()),
        "image" => {
            let (mime_type, data) = (block.get("mimeType").string(), block.get("data").string());
            Some(Part::Image(Media { mime_type, data, ..Media::default() }).into())
        }
        other => {
            transcript.unknown(&format!("block:{other}"));
            None
        }
    }
}

fn thinking(block: &Object<'_>, message: &Object<'_>) -> Thinking {
    let signature = block.tag("thinkingSignature");
    let (signature, id) = match Object::parse(&signature) {
        // For the Responses API, the field holds a whole reasoning item.
        Ok(item) => (item.get("encrypted_content").string(), item.get("id").string()),
        // For Chat Completions, it only names the field that the text came in.
        Err(_) if signature.is_empty() || message.tag("api") == "openai-completions" => (None, None),
        Err(_) => (Some(signature.to_string()), None),
    };
    let (provider, redacted) = (message.get("provider").string(), block.get("redacted").is_true());
    Thinking { text: block.tag("thinking").into(), signature, provider, id, redacted }
}

/// A command that the user ran, and how it ended.
fn shell_command(message: &Object<'_>) -> String {
    let mut lines = vec![format!("$ {}", message.tag("command"))];
    lines.extend(message.get("output").string().filter(|output| !output.is_empty()));
    if message.get("cancelled").is_true() {
        lines.push("[cancelled]".to_owned());
    } else if let Some(code) = message.get("exitCode").f64().filter(|&code| code != 0.0) {
        lines.push(format!("[exit code {code}]"));
    }
    if message.get("truncated").is_true()
        && let Some(path) = message.get("fullOutputPath").str()
    {
        lines.push(format!("[the whole output is in {path}]"));
    }
    lines.join("\n")
}

pub fn usage(message: &Object<'_>) -> Option<Usage> {
    let usage = message.get("usage").as_object()?;
    let count = |key| usage.get(key).u64().unwrap_or(0);
    let tokens = Tokens {
        input_tokens: count("input"),
        output_tokens: count("output"),
        reasoning_tokens: count("reasoning"),
        cache_write_1h_tokens: count("cacheWrite1h"),
        cache_read_tokens: count("cacheRead"),
        cache_write_tokens: count("cacheWrite"),
    };
    // The agent reports zero for a model whose price it does not know.
    let cost_usd = usage.get("cost").object().get("total").f64().filter(|&usd| usd > 0.0).and_then(Usd::new);
    let (model, reply_id) =
        (message.first_of(&["responseModel", "model"]).string(), message.get("responseId").string());
    (!tokens.is_zero() || cost_usd.is_some()).then(|| Usage { cost_usd, model, reply_id, ..tokens.into() })
}
