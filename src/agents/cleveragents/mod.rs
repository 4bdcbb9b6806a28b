//! cleveragents: a session export, which is one JSON document with a checksum.
//!
//! No real export was at hand, so the keys of a message are looked for under several names.

mod checksum;

use std::io::Read;

use super::kit::{AgentCopy, DiskFile, Findings, Input, Source, Transcript, Tree};
use super::{Agent, Confidence};
use crate::formats::lines;
use crate::model::attribute::{Change, Plan, key};
use crate::model::config::{Approval, Config};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::json::{self, Json, Node, Object};
use crate::model::time::Time;
use crate::model::usage::{Usage, Usd};

pub struct Cleveragents;

impl Agent for Cleveragents {
    fn name(&self) -> &'static str {
        "cleveragents"
    }

    fn display_name(&self) -> &'static str {
        "cleveragents"
    }

    fn recognise(&self, export: &Object<'_>) -> Confidence {
        let is_marked = ["schema_version", "actor_name", "linked_plan_ids"].iter().any(|key| export.has(key));
        if is_marked && export.has("session_id") && export.has("messages") {
            Confidence::Sure
        } else {
            Confidence::Foreign
        }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        for file in files {
            findings.add(open(file.input()));
        }
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        read(transcript, copy.main()?)
    }
}

fn open(input: Input) -> Result<Tree> {
    let id = document(&input)?.node().object().get("session_id").to_plain_text();
    if id.is_empty() {
        return Err(input.refuse(None, "a cleveragents export is one JSON object with a `session_id`"));
    }
    Ok(AgentCopy::new(&Cleveragents, &id, vec![Source::new("export.json", "export.json", input)?]).into_tree())
}

fn document(input: &Input) -> Result<Json> {
    lines::document(input)?.map_err(|error| {
        let why = format!("the export is not one JSON value ({})", json::without_position(&error));
        input.refuse(Some(error.line() as u64), why)
    })
}

fn read(transcript: &mut Transcript<'_>, input: &Input) -> Result<()> {
    let document = document(input)?;
    let export = document.node().object();
    match export.get(checksum::KEY) {
        stated if stated.is_null() => transcript.problem("the export has no checksum, so it could not be verified"),
        stated => verify(input, &stated.to_plain_text())?,
    }

    let attributes = vec![
        Change::new(key::CREATED_AT, &export.get("created_at").time().as_ref().map(Time::normalized)),
        Change::new(key::PERSONA, &export.get("actor_name").string()),
        Change::new(key::METADATA, &export.get("metadata").json()),
        Change::new(key::PLANS, &plans(&export)),
    ];
    transcript.set_document_version(export.get("updated_at").time(), None, attributes);
    transcript.configure(Config { approval: Some(Json::of(&Approval::Interactive)), ..Config::default() }, None)?;

    let messages = export.get("messages").as_array();
    let mut messages = messages.ok_or_else(|| input.refuse(None, "the export's `messages` is not an array"))?;
    let sequence = |message: &Node<'_>| message.object().first_of(&["sequence", "sequence_number", "seq"]).u64();
    if messages.iter().all(|message| sequence(message).is_some()) {
        messages.sort_by_cached_key(sequence);
    }
    for (index, message) in messages.into_iter().enumerate() {
        match message.as_object() {
            Some(message) => add_message(transcript, &message)?,
            None => transcript.problem(format_args!("`messages[{index}]` is not an object")),
        }
    }

    let usage = export.get("token_usage").object();
    let total = Usage {
        input_tokens: usage.get("input_tokens").u64(),
        output_tokens: usage.get("output_tokens").u64(),
        cost_usd: usage.get("estimated_cost").f64().and_then(Usd::new),
        ..Usage::default()
    };
    transcript.total_usage(total, export.get("updated_at").time())
}

fn verify(input: &Input, stated: &str) -> Result<()> {
    // The parsed document will not do: its lone surrogates have been replaced.
    let mut bytes = Vec::new();
    lines::utf8_from(input, 0)?.read_to_end(&mut bytes).map_err(|error| input.unreadable(error))?;
    let actual = checksum::of(&bytes).map_err(|error| input.refuse(None, error))?;
    if stated.strip_prefix("sha256:").unwrap_or(stated).eq_ignore_ascii_case(&actual) {
        return Ok(());
    }
    let why = format!("the checksum does not match the content, whose SHA-256 is {actual}");
    Err(input.refuse(None, format!("{why}; the file was changed or damaged, so export the session again")))
}

/// The linked plans, and then those of which only the id is given.
fn plans(export: &Object<'_>) -> Vec<Plan> {
    let mut plans = Vec::<Plan>::new();
    for link in ["linked_plans", "linked_plan_ids"].into_iter().flat_map(|key| export.get(key).array()) {
        let fields = link.object();
        let plan_id = link.string().or_else(|| fields.first_of(&["plan_id", "id"]).string());
        if let Some(plan_id) = plan_id.filter(|id| plans.iter().all(|plan| plan.plan_id != *id)) {
            plans.push(Plan { plan_id, phase: fields.get("phase").string(), state: fields.get("state").string() });
        }
    }
    plans
}

fn add_message(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Result<()> {
    let content = message.first_of(&["content", "text"]).to_plain_text();
    let item = match &*message.tag("role").to_ascii_lowercase() {
        "user" => Item::message(Role::User, content),
        "assistant" => Item::message(Role::Assistant, content),
        "system" => Item::message(Role::System, content),
        "tool" => {
            let call_id = message.first_of(&["tool_call_id", "call_id"]).to_plain_text();
            Item::ToolResult { call_id, content: content.into(), is_error: None }
        }
        other => {
            transcript.unknown(other);
            Item::Event { name: other.to_owned(), data: Some(Json::of(&content)) }
        }
    };
    let entry = Entry {
        at: message.first_of(&["timestamp", "created_at"]).time(),
        meta: message.first_of(&["metadata", "meta"]).json().filter(|meta| meta.text() != "{}"),
        ..item.into()
    };
    transcript.add(transcript.tip(), &message.first_of(&["message_id", "id"]).to_plain_text(), entry).map(drop)
}
