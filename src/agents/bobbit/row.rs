//! One row of the registry, as a session.

use std::collections::BTreeMap;

use super::Bobbit;
use crate::agents::kit::{AgentCopy, Input, Source, Transcript};
use crate::agents::pi::{self, Model, Speaker};
use crate::formats::lines;
use crate::model::attribute::{Change, key};
use crate::model::config::{Config, Sandbox};
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Node, Object};
use crate::model::problem::{FileProblem, ProblemCode};

/// The names of a session's sources.
const TRANSCRIPT: &str = "transcript.jsonl";
const ROW: &str = "sessions.json";

const BINDINGS: [&str; 7] =
    ["staffId", "goalId", "taskId", "projectId", "teamGoalId", "teamLeadSessionId", "reattemptGoalId"];
/// These fields become attributes or config, so they are left out of the metadata.
const NON_METADATA_FIELDS: [&str; 7] = ["id", "title", "cwd", "createdAt", "lastActivity", "modelProvider", "modelId"];

/// Where rows were read from.
pub struct Provenance {
    /// The file to name in a report.
    pub path: String,
    /// A counter that bobbit raises with each write. It is needed because an edit does not always change a row's time.
    pub epoch: Option<u64>,
    /// Which backup the rows are from, and why.
    pub fallback: Option<String>,
}

#[derive(Clone)]
pub struct Row {
    pub id: String,
    pub delegate_of: Option<String>,
    json: Json,
}

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let rows = copy.source(ROW).map(lines::document).transpose()?.and_then(Result::ok);
    let row = rows.and_then(|rows| Row::new(&rows.node().array().first()?.to_json()));
    let row = row.ok_or_else(|| Error::import("the session's row of the registry is missing"))?;
    row.read(transcript, copy.source(TRANSCRIPT), copy.search_context.revision)
}

impl Row {
    pub fn is_like(record: &Object<'_>) -> bool {
        let has_times = ["createdAt", "lastActivity"].iter().all(|key| record.get(key).f64().is_some());
        record.has("id") && (record.has("agentSessionFile") || has_times)
    }

    pub fn new(json: &Json) -> Option<Self> {
        let fields = json.node().object();
        Some(Self { id: text(fields.get("id"))?, delegate_of: text(fields.get("delegateOf")), json: json.clone() })
    }

    /// The file name of its transcript, if it has had one.
    pub fn transcript_name(&self) -> Option<String> {
        text(self.json.node().object().get("agentSessionFile")).map(|path| pi::base_name(&path).to_owned())
    }

    pub fn session(&self, from: &Provenance, parent: Option<&str>, file: Option<Input>) -> Result<AgentCopy> {
        let mut sources = Vec::new();
        if let Some(file) = &file {
            sources.push(Source::new(TRANSCRIPT, ".bobbit/agent/sessions/transcript.jsonl", file.clone())?);
        }
        let row_as_registry = Input::memory(&from.path, format!("[{}]", self.json).into_bytes());
        sources.push(Source::new(ROW, ".bobbit/state/sessions.json", row_as_registry)?);

        let missing = if file.is_none() { self.transcript_name() } else { None };
        let missing = missing.map(|name| format!("has no entries, because its transcript {name:?} was not found"));
        let mut copy = AgentCopy::new(&Bobbit, &self.id, sources).with_parent(parent);
        copy.search_context.revision = from.epoch;
        for problem in from.fallback.iter().chain(&missing) {
            let message = format!("session {} {problem}", self.id);
            copy.search_context.problems.push(FileProblem::new(&from.path, None, ProblemCode::Damaged, message));
        }
        Ok(copy)
    }

    fn read(&self, transcript: &mut Transcript<'_>, file: Option<&Input>, epoch: Option<u64>) -> Result<()> {
        let row = self.json.node().object();
        let (bindings, metadata) = self.bindings_and_metadata(&row);
        let tags: Vec<_> = row.get("user_tags").array().into_iter().filter_map(text).collect();
        let attributes = vec![
            Change::new(key::TITLE, &text(row.get("title"))),
            Change::new(key::CWD, &text(row.get("cwd"))),
            Change::new(key::CREATED_AT, &row.get("createdAt").time().map(|at| at.normalized())),
            Change::new(key::BINDINGS, &bindings),
            Change::new(key::METADATA, &metadata),
            Change::new(key::TAGS, &tags),
        ];
        transcript.set_document_version(row.get("lastActivity").time(), epoch, attributes);

        let speaker = if self.delegate_of.is_some() { Speaker::Agent } else { Speaker::Person };
        let last_used = file.map(|file| pi::read_hosted(transcript, file, speaker)).transpose()?;
        let model = Model::named(row.get("modelProvider"), row.get("modelId")).or(last_used).unwrap_or_default();
        let sandbox = row.get("readOnly").is_true().then(|| Json::of(&Sandbox::ReadOnly));
        transcript.configure(Config { sandbox, ..model.config() }, row.get("lastActivity").time())
    }

    fn bindings_and_metadata(&self, row: &Object<'_>) -> (BTreeMap<&'static str, String>, BTreeMap<String, Json>) {
        let mut fields = self.upgraded(row);
        fields.retain(|name, _| !NON_METADATA_FIELDS.contains(&name.as_str()));
        let mut bindings = BTreeMap::new();
        for name in BINDINGS {
            // What no environment variable can hold stays in the metadata.
            let id = fields.get(name).and_then(|id| id.node().string()).filter(|id| !id.contains('\0'));
            let Some(id) = id else { continue };
            fields.remove(name);
            if !id.is_empty() {
                bindings.insert(name, id);
            }
        }
        (bindings, fields)
    }

    /// The fields as bobbit has them after loading a row of an earlier version.
    fn upgraded(&self, row: &Object<'_>) -> BTreeMap<String, Json> {
        let mut fields: BTreeMap<_, _> = row.iter().map(|(name, value)| (name.to_owned(), value.to_json())).collect();
        fields.remove("personalities");
        let mut team_goal = fields.remove("swarmGoalId");
        if ["llm-review-", "agent-qa-"].iter().any(|start| self.id.starts_with(start))
            && let Some(goal) = text(row.get("goalId"))
        {
            fields.insert("nonInteractive".to_owned(), Json::of(&true));
            team_goal = team_goal.or(Some(Json::of(&goal)));
        }
        let assistant =
            ["goal", "role", "tool"].into_iter().find(|kind| row.get(&format!("{kind}Assistant")).is_true());
        for (name, value) in [("teamGoalId", team_goal), ("assistantType", assistant.map(Json::of))] {
            if let Some(value) = value
                && text(row.get(name)).is_none()
            {
                fields.insert(name.to_owned(), value);
            }
        }
        fields
    }
}

fn text(value: Node<'_>) -> Option<String> {
    value.string().filter(|text| !text.is_empty())
}
