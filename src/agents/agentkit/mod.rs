//! agentkit: a tape in `tapes/<id>.jsonl`, checkpoints of it, and a session record that names it.

mod checkpoint;
mod files;
mod session;
mod tape;

use super::kit::{AgentCopy, DiskFile, Findings, Transcript};
use super::{Agent, Confidence, Layout, TranscriptFile, TranscriptKey};
use crate::model::config::{Approval, Config};
use crate::model::error::Result;
use crate::model::json::{Json, Object};

/// Where the simple session format lies. Other tapes lie in a data folder of the user's choice.
const SIMPLE_ROOT: &str = ".coding-agent/tapes";
const DATA_ROOT: &str = "data/tapes";
/// The names of a session's sources.
const TAPE: &str = "tape.jsonl";
const STATUS: &str = "status.json";
const RECORD: &str = "record.json";

pub struct Agentkit;

impl Agent for Agentkit {
    fn name(&self) -> &'static str {
        "agentkit"
    }

    fn display_name(&self) -> &'static str {
        "agentkit"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        if Shape::of(record).is_some() { Confidence::Sure } else { Confidence::Foreign }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        session::read(transcript, copy)
    }

    fn layout(&self) -> Layout {
        Layout { session_folders: &[SIMPLE_ROOT], ..Layout::default() }
    }

    /// A tape has no header, so only the user can say that an empty file is one.
    fn claims_unrecognised_file(&self, file: &DiskFile, is_only_format: bool) -> bool {
        is_only_format && file.name().ends_with(".jsonl") && file.input().size() == 0
    }

    fn transcript_file(&self, key: &TranscriptKey<'_>, _: &Object<'_>) -> Option<TranscriptFile> {
        let (project_folder, path) = (DATA_ROOT.to_owned(), format!("{DATA_ROOT}/{}.jsonl", key.native_id));
        key.subpath.is_none().then(|| TranscriptFile { project_folder, name: TAPE.to_owned(), path, recorded_id: None })
    }
}

/// The objects that agentkit writes. None of them names its own type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    TapeLine,
    Record,
    /// What the simple session format keeps beside a tape.
    Status,
    /// A checkpoint's meta or state file.
    Checkpoint,
}

impl Shape {
    fn of(object: &Object<'_>) -> Option<Self> {
        const KEYS: &[(Shape, &[&str])] = &[
            (Shape::TapeLine, &["id", "kind", "payload", "timestamp"]),
            (Shape::Record, &["id", "last_activity", "approval_policy"]),
            (Shape::Record, &["id", "provider_name", "model_name"]),
            (Shape::Record, &["id", "last_activity", "tape_id"]),
            (Shape::Checkpoint, &["checkpoint_id", "tape_id"]),
            (Shape::Checkpoint, &["plugin_states", "extra"]),
        ];
        let has_all = |keys: &[&str]| keys.iter().all(|key| object.member(key).is_some());
        // Many programs write these four keys among others.
        let is_status = has_all(&["session_id", "status", "created_at", "updated_at"]) && object.iter().count() == 4;
        KEYS.iter().find(|(_, keys)| has_all(keys)).map(|&(shape, _)| shape).or(is_status.then_some(Self::Status))
    }
}

/// The config in a session record or a checkpoint. An invalid value is kept, so that a switch can report it.
fn config_of(settings: &Object<'_>) -> Config {
    Config {
        provider: settings.get("provider_name").json(),
        model: settings.get("model_name").json(),
        approval: settings.get("approval_policy").json().or_else(|| Some(Json::of(&Approval::Interactive))),
        base_url: settings.get("base_url").json(),
        max_steps: settings.get("max_steps").json(),
        ..Config::default()
    }
}
