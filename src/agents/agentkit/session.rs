//! Makes sessions of a tape and the files that name it.
//!
//! A session's id is derived from its tape's, so files that are imported one by one end up in the same session. A file
//! that contradicts that session becomes a fork of it: a second session record, or a checkpoint whose entries are not
//! on the tape.

use super::checkpoint::{self, CheckpointFiles};
use super::{Agentkit, DATA_ROOT, RECORD, SIMPLE_ROOT, STATUS, TAPE, config_of, tape};
use crate::agents::Agent;
use crate::agents::kit::{AgentCopy, DiskFile, Input, Source, Transcript, Tree};
use crate::model::attribute::{Change, ForkOrigin, key};
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object, object};
use crate::model::time::Time;

/// A session record, which holds the config and names the tape.
#[derive(Clone)]
pub struct Record {
    pub file: DiskFile,
    id: String,
    fields: Json,
}

impl Record {
    pub fn new(file: &DiskFile, fields: Json) -> Result<Self> {
        let id = fields.node().object().get("id").string().filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| file.input().refuse(None, "the session record's `id` is empty or not a string"))?;
        Ok(Self { file: file.clone(), id, fields })
    }

    /// The id of its tape. One that has no tape yet goes by its own id.
    pub fn tape_id(&self) -> String {
        self.fields().get("tape_id").string().filter(|id| !id.is_empty()).unwrap_or_else(|| self.id.clone())
    }

    fn fields(&self) -> Object<'_> {
        self.fields.node().object()
    }

    fn last_activity(&self) -> Option<Time> {
        self.fields().get("last_activity").time()
    }
}

/// The files of one tape. Any of them may be absent.
#[derive(Clone, Default)]
pub struct TapeFiles {
    /// The tape's id.
    pub id: String,
    pub tape: Option<DiskFile>,
    /// The simple session format's file.
    pub status: Option<DiskFile>,
    pub records: Vec<Record>,
    pub checkpoints: Vec<CheckpointFiles>,
}

impl TapeFiles {
    pub fn into_trees(mut self) -> Result<Vec<Tree>> {
        self.checkpoints.sort_by_key(CheckpointFiles::sort_key);
        // Without the tape, the latest copy of it stands in.
        let latest_copy = || self.checkpoints.iter().rev().find_map(|saved| saved.entries.clone());
        let lines = self.tape.as_ref().map(DiskFile::input).or_else(latest_copy);
        let strays = self.take_stray_checkpoints(lines.as_ref())?;

        let mut records = std::mem::take(&mut self.records);
        records.sort_by_cached_key(|record| record.last_activity().as_ref().map(Time::instant));
        let latest = records.pop();
        let main = Session { parts: self, record: latest, fork: None };
        let mut forks: Vec<Session> = Vec::new();
        for record in records {
            let is_copy =
                |session: &Session| session.record.as_ref().is_some_and(|known| known.fields == record.fields);
            if !is_copy(&main) && !forks.iter().any(is_copy) {
                let fork = Some(format!("record {}", record.fields));
                forks.push(Session { record: Some(record), fork, ..main.clone() });
            }
        }
        forks.extend(strays.into_iter().map(|stray| Session {
            record: None,
            fork: Some(format!("checkpoint {}", stray.id)),
            parts: TapeFiles { id: main.parts.id.clone(), checkpoints: vec![stray], ..TapeFiles::default() },
        }));
        std::iter::once(main).chain(forks).map(Session::into_tree).collect()
    }

    /// Takes out the checkpoints whose entries are not the start of `lines`.
    fn take_stray_checkpoints(&mut self, lines: Option<&Input>) -> Result<Vec<CheckpointFiles>> {
        let Some(lines) = lines else { return Ok(Vec::new()) };
        if self.checkpoints.is_empty() {
            return Ok(Vec::new());
        }
        let (on_tape, mut strays) = (tape::digests(lines)?, Vec::new());
        for saved in std::mem::take(&mut self.checkpoints) {
            let copied = saved.entries.as_ref().map(tape::digests).transpose()?;

            if copied.is_none_or(|copied| on_tape.starts_with(&copied)) {
                self.checkpoints.push(saved);
            } else {
                strays.push(saved);
            }
        }
        Ok(strays)
    }
}

#[derive(Clone)]
struct Session {
    parts: TapeFiles,
    record: Option<Record>,
    /// For a fork: what sets it apart from the tape's own session.
    fork: Option<String>,
}

impl Session {
    fn into_tree(self) -> Result<Tree> {
        let native_id = self.record.as_ref().map_or(&self.parts.id, |record| &record.id);
        let id = |fork: &str| SessionId::imported(Agentkit.name(), &self.parts.id, fork);
        let mut copy = AgentCopy::new(&Agentkit, native_id, self.sources()?);
        copy.id = id(self.fork.as_deref().unwrap_or_default());
        let origin = self.fork.as_ref().map(|_| ForkOrigin { session_id: id(""), entry_id: None });
        copy.search_context.attributes.push(Change::new(key::FORKED_FROM, &origin));
        Ok(copy.into_tree())
    }

    fn sources(&self) -> Result<Vec<Source>> {
        let TapeFiles { tape, status, checkpoints, .. } = &self.parts;
        let folder = if status.is_some() { SIMPLE_ROOT } else { DATA_ROOT };
        let keep = |name, file: &DiskFile| Source::new(name, &format!("{folder}/{}", file.name()), file.input());
        // agentkit keeps records in a database, so their file has no place of its own.
        let record = self.record.iter().map(|record| Source::new(RECORD, RECORD, record.file.input()));
        (tape.iter().map(|tape| keep(TAPE, tape)))
            .chain(status.iter().map(|file| keep(STATUS, file)))
            .chain(record)
            .chain(checkpoints.iter().flat_map(CheckpointFiles::sources))
            .collect()
    }
}

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    if let Some(status) = transcript.read_side_file(copy.source(STATUS))? {
        let status = status.node().object();
        transcript.set(key::CREATED_AT, &status.get("created_at").time().as_ref().map(Time::normalized));
        transcript.set(key::METADATA, &object! {"status": status.get("status").json()});
    }
    let record = transcript.read_side_file(copy.source(RECORD))?;
    let recorded = record.map(|record| describe(transcript, &record.node().object()));
    // Every reading starts with this, so a later import of the bare tape adds no config.
    transcript.configure(config_of(&Object::default()), None)?;
    let saved = CheckpointFiles::from_sources(copy)?;
    let lines = copy.source(TAPE).or_else(|| saved.iter().rev().find_map(|each| each.entries.as_ref()));
    let entries = lines.map(|lines| tape::read(transcript, lines)).transpose()?.unwrap_or_default();
    let checkpoints = checkpoint::read_all(transcript, &entries, &saved)?;
    let latest_saved = || checkpoints.into_iter().rev().find_map(|each| Some((each.config?, Some(each.created_at))));
    if let Some((config, at)) = recorded.or_else(latest_saved) {
        transcript.configure(config, at)?;
    }
    Ok(())
}

/// Takes the attributes from a session record, and returns its config and time.
fn describe(transcript: &mut Transcript<'_>, record: &Object<'_>) -> (Config, Option<Time>) {
    let (binding, last_activity) = (record.get("execution_binding"), record.get("last_activity").time());
    let is_cloud = binding.object().tag("kind") == "cloud";
    let cwd = binding.object().get("workspace_root").string().or_else(|| record.get("repo_path").string());
    let attributes = vec![
        Change::new(key::CREATED_AT, &record.get("created_at").time().as_ref().map(Time::normalized)),
        Change::new(key::METADATA, &is_cloud.then(|| object! {"execution_binding": binding.to_json()})),
        Change::new(key::CWD, &cwd),
    ];
    transcript.set_document_version(last_activity.clone(), None, attributes);
    (config_of(record), last_activity)
}
