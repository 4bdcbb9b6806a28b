//! Turns a chat's requests into entries.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::edit_log::Chat;
use super::{rounds, shown};
use crate::agents::kit::{AddedEntry, Transcript, editor};
use crate::model::attribute::key;
use crate::model::config::Approval;
use crate::model::content::{Block, Content, Media, Part};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::json::{Node, Object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage};

pub fn read(transcript: &mut Transcript<'_>, chat: &Chat) -> Result<()> {
    let members = chat.members();
    let members = members.node().object();
    transcript.set_once(key::CREATED_AT, &members.get("creationDate").time());
    let title = members.first_of(&["customTitle", "computedTitle"]).string();
    transcript.set(key::TITLE, &title.filter(|title| !title.trim().is_empty()));

    let mut reader =
        Reader { transcript, request_id: String::new(), at: None, has_config: false, round_ends: HashMap::new() };
    let (mut ends, mut undone) = (Vec::<Option<AddedEntry>>::new(), HashSet::new());
    for (index, request) in chat.requests.iter().enumerate() {
        reader.transcript.rewind(request.parent.and_then(|parent| ends[parent]))?;
        let json = request.to_json();
        let fields = json.node().object();
        reader.request_id = fields.get("requestId").string().unwrap_or_else(|| index.to_string());
        if request.follows_damage {
            reader.transcript.bridge_gap(&reader.request_id)?;
        } else if !fields.has("message") {
            reader.transcript.problem(format_args!("request {} has no message", index + 1));
        }
        reader.request(&fields)?;
        ends.push(reader.transcript.tip());
        if is_undone(&fields) {
            undone.insert(index);
        }
    }
    let last = chat.listed.iter().rev().flatten().find(|index| !undone.contains(*index));
    reader.transcript.rewind(last.and_then(|&index| ends[index]))
}

/// Whether the user has undone `request`. The editor removes it from the list only at the next prompt.
fn is_undone(request: &Object<'_>) -> bool {
    let removal = request.get("shouldBeRemovedOnSend").as_object();
    request.get("isHidden").is_true() || removal.is_some_and(|removal| !removal.has("afterUndoStop"))
}

struct Reader<'a, 't> {
    transcript: &'a mut Transcript<'t>,
    request_id: String,
    at: Option<Time>,
    has_config: bool,
    /// The last entry of each round, by the round's id.
    round_ends: HashMap<String, AddedEntry>,
}

impl Reader<'_, '_> {
    fn request(&mut self, request: &Object<'_>) -> Result<()> {
        let result = request.get("result").object();
        let metadata = result.get("metadata").object();
        self.at = request.get("timestamp").time();
        let model = self.configure(request)?;
        let summaries = metadata.get("summaries").as_array().unwrap_or_else(|| vec![metadata.get("summary")]);
        let summaries: Vec<_> = summaries.into_iter().filter_map(Node::as_object).collect();
        if request.has("message") {
            self.add(prompt(request).into())?;
        }
        self.compact(&summaries)?;

        let shown = shown::Response::of(self.transcript, request.get("response"));
        let rounds = rounds::of(&metadata, &shown);
        if rounds.is_empty() {
            shown.items(&self.request_id).into_iter().try_for_each(|item| self.add(item.into()))?;
        }
        for round in rounds {
            round.items.into_iter().try_for_each(|item| self.add(item.into()))?;
            self.round_ends.extend(self.transcript.tip().map(|end| (round.id, end)));
            self.compact(&summaries)?;
        }
        for item in shown.of_subagents {
            self.add(Entry { excluded: true, ..item.into() })?;
        }
        let error = result.get("errorDetails").object().get("message").string();
        for notice in shown.warnings.into_iter().chain(error.map(|message| editor::notice("error", message))) {
            self.add(notice.into())?;
        }

        let model = metadata.get("resolvedModel").string().or(model);
        let reply_id = metadata.get("responseId").string().or_else(|| request.get("responseId").string());
        self.count(tokens_of_request(request, &result, &metadata), model.clone(), reply_id.clone())?;
        for summary in &summaries {
            let reply_id = reply_id.as_ref().map(|id| format!("{id}/{}", summary.tag("toolCallRoundId")));
            self.count(tokens_of_summary(summary), summary.get("model").string().or(model.clone()), reply_id)?;
        }
        Ok(())
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        let entry = Entry { at: self.at.clone(), ..entry };
        self.transcript.add(self.transcript.tip(), &self.request_id, entry).map(drop)
    }

    /// Returns the request's model, which the editor spells `vendor/name`.
    fn configure(&mut self, request: &Object<'_>) -> Result<Option<String>> {
        let id = request.tag("modelId");
        if id.is_empty() {
            if !self.has_config {
                self.has_config = true;
                let config = editor::config(None, None, Approval::Interactive);
                self.transcript.configure(config, self.at.clone())?;
            }
            return Ok(None);
        }
        let (provider, model) = match id.split_once('/') {
            Some(("copilot" | "github.copilot-chat", model)) => ("github-copilot", model),
            named => named.unwrap_or(("github-copilot", &*id)),
        };
        let approval = match &*request.get("modeInfo").object().tag("permissionLevel") {
            "autoApprove" | "autopilot" => Approval::Yolo,
            _ => Approval::Interactive,
        };
        self.transcript.configure(editor::config(Some(provider), Some(model), approval), self.at.clone())?;
        self.has_config = true;
        Ok(Some(model.to_owned()))
    }

    /// Adds each summary once the round that it ends with has been read. That may be an earlier request's.
    fn compact(&mut self, summaries: &[Object<'_>]) -> Result<()> {
        for summary in summaries {
            if let Some(end) = self.round_ends.remove(&*summary.tag("toolCallRoundId"))
                && self.transcript.leads_to(end, self.transcript.tip())
                && let Some(text) = summary.get("text").string()
            {
                self.add(editor::compaction(self.transcript, text, end).into())?;
            }
        }
        Ok(())
    }

    /// Tokens arrive after their reply, so they are recorded apart from it.
    fn count(&mut self, tokens: Tokens, model: Option<String>, reply_id: Option<String>) -> Result<()> {
        if tokens.is_zero() {
            return Ok(());
        }
        self.transcript.usage(Usage { model, reply_id, ..tokens.into() }, self.at.clone())
    }
}

fn prompt(request: &Object<'_>) -> Item {
    let message = request.get("message");
    let text = message.string().unwrap_or_else(|| message.object().get("text").to_plain_text());
    let variables = request.get("variableData").object().get("variables").items();
    let mut blocks: Vec<Block> =
        variables.filter_map(|variable| attachment(&variable.object())).map(Block::from).collect();
    let content = if blocks.is_empty() {
        Content::Text(text)
    } else {
        blocks.insert(0, Block::text(text));
        Content::Blocks(blocks)
    };
    // When the user answers a question with a button, such as whether to go on, the editor writes the message.
    let synthetic = request.has("confirmation") || request.get("isSystemInitiated").is_true();
    Item::Message { role: Role::User, content, synthetic }
}

/// An image or a file that the user has attached. The editor attaches the open file by itself.
fn attachment(variable: &Object<'_>) -> Option<Part> {
    let (name, value) = (variable.get("name").string(), variable.get("value").object());
    match &*variable.tag("kind") {
        "image" => {
            // Older versions wrote each byte as a member.
            let bytes = || value.iter().map(|(_, byte)| byte.text().parse::<u8>().ok()).collect::<Option<Vec<_>>>();
            let data = value.get("$base64").string().or_else(|| Some(BASE64_STANDARD.encode(bytes()?)));
            let mime_type = variable.get("mimeType").string().unwrap_or_else(|| "image/png".to_owned());
            let media = Media { mime_type: Some(mime_type), data, name, uri: None };
            media.has_source().then_some(Part::Image(media))
        }
        "file" if !variable.tag("id").starts_with("vscode.implicit") => {
            let path = editor::path_of_uri(value.member("uri").unwrap_or(variable.get("value")))?;
            Some(Part::File(Media { uri: Some(path), name, ..Media::default() }))
        }
        _ => None,
    }
}

/// Each version has had another place for them.
fn tokens_of_request(request: &Object<'_>, result: &Object<'_>, metadata: &Object<'_>) -> Tokens {
    let usage = result.get("usage").object();
    let count = |keys: &[&str]| [request, &usage, metadata].iter().find_map(|place| place.first_of(keys).u64());
    Tokens {
        input_tokens: count(&["promptTokens"]).unwrap_or(0),
        output_tokens: count(&["completionTokens", "outputTokens"]).unwrap_or(0),
        ..Tokens::default()
    }
}

fn tokens_of_summary(summary: &Object<'_>) -> Tokens {
    let usage = summary.get("usage").object();
    let cached = usage.get("prompt_tokens_details").object().get("cached_tokens").u64().unwrap_or(0);
    Tokens {
        input_tokens: usage.get("prompt_tokens").u64().unwrap_or(0).saturating_sub(cached),
        output_tokens: usage.get("completion_tokens").u64().unwrap_or(0),
        cache_read_tokens: cached,
        ..Tokens::default()
    }
}
