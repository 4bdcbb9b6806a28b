//! Reads a chat from the editor's database, out of the source that `rows` has made. A *bubble* is Cursor's word for a
//! message.

use std::collections::{HashMap, HashSet};

use super::config;
use crate::agents::kit::{AddedEntry, AgentCopy, Transcript, editor, embedded_json};
use crate::model::attribute::{Change, key};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage, Usd};

const USER: u64 = 1;
const ASSISTANT: u64 = 2;

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let mut reader = Reader { is_subagent: copy.parent.is_some(), ..Reader::default() };
    transcript.read_lines(copy.main()?, |transcript, line| {
        if transcript.line() == Some(1) {
            reader.describe(transcript, line);
            Ok(())
        } else {
            reader.bubble(transcript, line)
        }
    })?;
    if let Some(cost) = reader.cost {
        transcript.total_cost(cost)?;
    }
    transcript.configure(config(reader.chosen_model.or(reader.model).as_deref()), None)
}

#[derive(Default)]
struct Reader {
    is_subagent: bool,
    /// The model that the next prompt would go to.
    chosen_model: Option<String>,
    /// The model that a bubble has named last.
    model: Option<String>,
    cost: Option<Usd>,
    /// For each bubble, under both of its ids: the tip after it was read.
    ends: HashMap<String, AddedEntry>,
    /// The summaries that have been added, because later bubbles repeat them.
    summaries: HashSet<String>,
}

impl Reader {
    fn describe(&mut self, transcript: &mut Transcript<'_>, first: &Object<'_>) {
        let composer = first.get("composer").object();
        let attributes = vec![
            Change::new(key::CREATED_AT, &composer.get("createdAt").time().as_ref().map(Time::normalized)),
            Change::new(key::TITLE, &composer.get("name").string().filter(|name| !name.trim().is_empty())),
            Change::new(key::PERSONA, &composer.get("subagentInfo").object().get("subagentTypeName").string()),
        ];
        transcript.set_document_version(composer.first_of(&["lastUpdatedAt", "createdAt"]).time(), None, attributes);
        transcript.set(key::CWD, &first.get("folder").string());
        self.chosen_model = model_name(composer.get("modelConfig"));
        let bills = composer.get("usageData").object();
        let cents: f64 = bills.iter().filter_map(|(_, bill)| bill.object().get("costInCents").f64()).sum();
        self.cost = if cents > 0.0 { Usd::new(cents / 100.0) } else { None };
    }

    fn bubble(&mut self, transcript: &mut Transcript<'_>, bubble: &Object<'_>) -> Result<()> {
        let id = bubble.tag("bubbleId");
        if bubble.has("missingRow") || bubble.has("damagedRow") {
            let fault = if bubble.has("missingRow") { "is missing" } else { "is not a JSON object" };
            transcript.problem(format_args!("the row of message {id} {fault}"));
            return transcript.bridge_gap(&id).map(drop);
        }
        // Some versions count this time from the editor's start, so a small value is ignored.
        let sent =
            || bubble.get("timingInfo").object().get("clientRpcSendTime").time().filter(|at| at.millis() > 1 << 40);
        let at = bubble.first_of(&["createdAt", "timestamp"]).time().or_else(sent);
        if let Some(model) = model_name(bubble.get("modelInfo")) {
            transcript.configure(config(Some(&model)), at.clone())?;
            self.model = Some(model);
        }
        transcript.set_once(key::CWD, &bubble.get("workspaceUris").items().find_map(editor::path_of_uri));

        let mut items = Vec::from_iter(self.compaction(transcript, bubble));
        match bubble.get("type").u64() {
            Some(USER) => items.extend(self.prompt(bubble)),
            Some(ASSISTANT) => items.extend(reply(bubble)),
            _ => transcript.unknown(&format!("message of type {}", bubble.get("type").to_plain_text())),
        }
        for item in items {
            transcript.add(transcript.tip(), &id, Entry { at: at.clone(), ..item.into() })?;
        }
        if let Some(end) = transcript.tip() {
            let ids = ["bubbleId", "serverBubbleId"].into_iter().filter_map(|key| bubble.get(key).string());
            self.ends.extend(ids.map(|id| (id, end)));
        }

        let counts = bubble.get("tokenCount").object();
        let count = |key| counts.get(key).u64().unwrap_or(0);
        let tokens =
            Tokens { input_tokens: count("inputTokens"), output_tokens: count("outputTokens"), ..Tokens::default() };
        if tokens.is_zero() {
            return Ok(());
        }
        // A chat that has been duplicated has the same ids from the server.
        let reply_id = bubble.first_of(&["serverBubbleId", "bubbleId"]).string();
        transcript.usage(Usage { model: self.model.clone(), reply_id, ..tokens.into() }, at)
    }

    fn prompt(&self, bubble: &Object<'_>) -> Option<Item> {
        let mut text = bubble.tag("text").into_owned();
        if text.is_empty() {
            write_rich_text(embedded_json(bubble.get("richText")).node().object().get("root"), &mut text);
            text.truncate(text.trim_end().len());
        }
        let synthetic = self.is_subagent || bubble.get("isSimulatedMsg").is_true();
        (!text.is_empty()).then(|| Item::Message { role: Role::User, content: text.into(), synthetic })
    }

    fn compaction(&mut self, transcript: &Transcript<'_>, bubble: &Object<'_>) -> Option<Item> {
        let summary = embedded_json(bubble.member("conversationSummary")?);
        let summary = summary.node().object();
        let end = *self.ends.get(&*summary.tag("truncationLastBubbleIdInclusive"))?;
        let text = summary.get("summary").string().filter(|text| !text.is_empty())?;
        self.summaries.insert(text.clone()).then(|| editor::compaction(transcript, text, end))
    }
}

fn model_name(choice: Node<'_>) -> Option<String> {
    choice.object().get("modelName").string().filter(|name| !name.is_empty())
}

/// The input box keeps its text as a tree, whose inner nodes are paragraphs.
fn write_rich_text(node: Node<'_>, text: &mut String) {
    let node = node.object();
    text.push_str(&node.tag("text"));
    for child in node.get("children").items() {
        write_rich_text(child, text);
    }
    if matches!(&*node.tag("type"), "paragraph" | "linebreak") {
        text.push('\n');
    }
}

fn reply(bubble: &Object<'_>) -> Vec<Item> {
    let text_of = |block: Node<'_>| block.string().or_else(|| block.object().first_of(&["text", "thinking"]).string());
    let thinking = text_of(bubble.get("thinking"));
    let thinking = thinking.unwrap_or_else(|| bubble.get("allThinkingBlocks").items().filter_map(text_of).collect());
    let mut items = Vec::from_iter(editor::reply(thinking, bubble.tag("text").into_owned()));

    let call = bubble.get("toolFormerData").object();
    if let Some(name) = call.get("name").string().filter(|name| !name.is_empty()) {
        // Cursor joins a provider's two ids for a call with a line break.
        let id = call.get("toolCallId").str().filter(|id| !id.is_empty()).unwrap_or_else(|| bubble.tag("bubbleId"));
        let call_id = id.replace('\n', "_");
        items.push(Item::ToolCall { call_id: call_id.clone(), name, input: input_of(&call) });
        items.extend(result_of(&call, call_id));
    }
    let error = bubble.get("errorDetails").object().get("message").string();
    items.extend(error.map(|message| editor::notice("error", message)));
    items
}

/// `rawArgs` are the model's own words, but later versions may have only the editor's `params`.
fn input_of(call: &Object<'_>) -> Json {
    let mut inputs = ["rawArgs", "params"].into_iter().map(|key| embedded_json(call.get(key)));
    inputs.find(|input| !matches!(input.text(), "null" | "{}" | r#""""#)).unwrap_or_else(|| Json::of(&object! {}))
}

/// A call that is still running, or was cancelled, has none.
fn result_of(call: &Object<'_>, call_id: String) -> Option<Item> {
    let (result, error) = (embedded_json(call.get("result")), embedded_json(call.get("error")));
    let (fields, status) = (result.node().object(), call.tag("status"));
    let message = error.node().object().first_of(&["modelVisibleErrorMessage", "clientVisibleErrorMessage"]).string();
    let output = fields.first_of(&["output", "contents"]).string();
    let text = match message.or(output) {
        Some(text) => text,
        None if !result.is_null() => result.node().to_plain_text(),
        None if !error.is_null() => error.node().to_plain_text(),
        None if matches!(&*status, "completed" | "error") => editor::UNRECORDED_RESULT.to_owned(),
        None => return None,
    };
    let has_failed = status == "error"
        || call.get("additionalData").object().tag("status") == "error"
        || call.tag("userDecision") == "rejected"
        || fields.get("rejected").is_true()
        || fields.first_of(&["exitCodeV2", "exitCode"]).u64().is_some_and(|code| code != 0);
    Some(Item::ToolResult { call_id, content: text.into(), is_error: has_failed.then_some(true) })
}
