//! Makes a chat's source of its rows: the composer on the first line, and then each bubble on one.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension};

use crate::agents::kit::{editor, embedded_json};
use crate::formats::input::unreadable;
use crate::model::error::{Error, Result};
use crate::model::json::{self, Json, Members, Node, Object, object};
use crate::model::limits;

/// A composer also has keys for encryption and the draft in the input box, so only these members are kept.
const COMPOSER_MEMBERS: &[&str] = &[
    "_v",
    "createdAt",
    "createdOnBranch",
    "lastUpdatedAt",
    "latestConversationSummary",
    "modelConfig",
    "name",
    "subagentInfo",
    "todos",
    "unifiedMode",
    "usageData",
    "workspaceIdentifier",
];
/// A bubble's member is left out if its name contains one of these words.
const PRIVATE_WORDS: [&str; 7] = ["accesstoken", "account", "auth", "email", "key", "secret", "username"];
/// A source is built in memory, so its size needs a limit.
const MOST_BYTES: usize = 512 << 20;

/// The chat's own row, and what later versions have moved from there to a table of headers. A deleted chat has none.
/// `path` names the chat in an error.
pub fn composer(database: &Connection, id: &str, path: &str) -> Result<Option<Json>> {
    let Some(text) = value(database, &format!("composerData:{id}"), path)? else { return Ok(None) };
    let damaged = || Error::import("the chat's row is not a JSON object").in_file(path, None);
    let composer = parse(&text).ok_or_else(damaged)?;
    let header = text_of(database, "SELECT value FROM composerHeaders WHERE composerId = ?", id).ok().flatten();
    Ok(Some(match header.as_deref().and_then(parse) {
        Some(header) => json::merge_patch(Some(header.node()), composer.node()),
        None => composer,
    }))
}

/// The chat's bubbles, in order. Early versions store each one here, and later versions only its id.
pub fn listed_bubbles<'a>(composer: &Object<'a>) -> Vec<Node<'a>> {
    let headers = composer.get("fullConversationHeadersOnly").array();
    if headers.is_empty() { composer.get("conversation").array() } else { headers }
}

/// `project` is asked for the chat's folder if the chat does not name one.
pub fn source(database: &Connection, id: &str, path: &str, project: impl Fn() -> Option<String>) -> Result<Vec<u8>> {
    let composer = composer(database, id, path)?.ok_or_else(|| Error::import("the chat has been deleted"))?;
    let composer = composer.node().object();
    let folder = editor::path_of_uri(composer.get("workspaceIdentifier").object().get("uri")).or_else(project);
    let first = object! {"composer": composer.keeping(|key| COMPOSER_MEMBERS.contains(&key)), "folder": folder};
    let mut source = format!("{}\n", Json::of(&first)).into_bytes();

    let (inlined, calls) = (composer.get("conversationMap").object(), calls_in_capabilities(&composer));
    let inlined: HashMap<_, _> = inlined.iter().collect();
    let is_running = composer.tag("status") == "generating";
    let unfinished: Vec<_> = composer.get("generatingBubbleIds").items().filter_map(Node::str).collect();
    let has_headers = composer.get("fullConversationHeadersOnly").items().next().is_some();
    for listed in listed_bubbles(&composer) {
        let bubble_id = listed.object().tag("bubbleId");
        // A reply that is still being written is left out, because each state of it would become a branch.
        if is_running && unfinished.contains(&bubble_id) {
            break;
        }
        let text = if has_headers {
            value(database, &format!("bubbleId:{id}:{bubble_id}"), path)?
        } else {
            Some(listed.to_json().to_string())
        };
        let text = text.or_else(|| Some(inlined.get(&*bubble_id)?.to_json().to_string()));
        let line = match text.as_deref().map(Object::parse) {
            Some(Ok(bubble)) => public_members(&bubble).or_else("toolFormerData", &calls.get(&*bubble_id)),
            Some(Err(_)) => object! {"damagedRow": text},
            None => object! {"missingRow": true},
        };
        source.extend(Json::of(&line.or_else("bubbleId", &bubble_id)).text().bytes().chain([b'\n']));
        if source.len() > MOST_BYTES {
            return Err(Error::too_large("the chat is larger than 512 MiB").in_file(path, None));
        }
    }
    Ok(source)
}

/// The value of the one row that `sql` finds for `key`, be it text or bytes.
pub fn text_of(database: &Connection, sql: &str, key: &str) -> rusqlite::Result<Option<String>> {
    let bytes = database.query_row(sql, [key], |row| Ok(row.get_ref(0)?.as_bytes().ok().map(<[u8]>::to_vec)));
    Ok(bytes.optional()?.flatten().filter(|bytes| !bytes.is_empty()).map(|mut bytes| {
        json::replace_lone_surrogates(&mut bytes);
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }))
}

fn value(database: &Connection, key: &str, path: &str) -> Result<Option<String>> {
    let text = text_of(database, "SELECT value FROM cursorDiskKV WHERE key = ?", key);
    match text.map_err(|error| unreadable(path, error))? {
        Some(text) if text.len() as u64 > limits::DOCUMENT_BYTES => {
            Err(Error::too_large("a row of the chat is larger than 128 MiB").in_file(path, None))
        }
        text => Ok(text.filter(|text| text != "null")),
    }
}

fn parse(text: &str) -> Option<Json> {
    if text.trim_start().starts_with('{') && !json::nests_too_deep(text.as_bytes()) {
        Json::parse(text).ok()
    } else {
        None
    }
}

/// Most of a bubble's many members are empty, and are left out too.
fn public_members(bubble: &Object<'_>) -> Members {
    let is_private = |name: String| PRIVATE_WORDS.iter().any(|word| name.contains(word));
    let filled = bubble.iter().filter(|(_, value)| !matches!(value.text(), "[]" | "{}" | "null" | "false" | r#""""#));
    filled
        .filter(|(name, _)| !is_private(name.to_ascii_lowercase()))
        .map(|(name, value)| (name, value.to_json()))
        .collect()
}

/// The first versions keep the tool calls in the composer, by the ids of their bubbles.
fn calls_in_capabilities(composer: &Object<'_>) -> HashMap<String, Json> {
    let mut calls = HashMap::new();
    for capability in composer.get("capabilities").items() {
        let map = embedded_json(capability.object().get("data").object().get("bubbleDataMap"));
        calls.extend(map.node().object().iter().map(|(id, call)| (id.to_owned(), call.to_json())));
    }
    calls
}
