//! `source/append`. The lines, and the records that their format's reader makes of them, are committed together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seen_lines::SeenLines;
use super::{Address, SourceKey, StoredTranscript};
use crate::agents::kit::AgentCopy;
use crate::formats::input::{Input, Source};
use crate::model::attribute::{Change, key};
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::limits;
use crate::model::record::Record;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::import::copy::{self, Trust};
use crate::service::import::importer::Importer;
use crate::service::import::outcome::Placement;
use crate::service::import::sources::kept_source;
use crate::service::task::Task;
use crate::store::{Log, Reader, kept_changing};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceAppendParams {
    pub key: SourceKey,
    /// JSON objects, each kept exactly as one line.
    pub lines: Vec<Json>,
    /// Makes a retry safe: the same lines under this id again add nothing, and other lines are a `conflict`.
    pub batch_id: Option<String>,
    /// A line that has this member is left out if the very same line is kept already.
    pub unique_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceAppendResult {
    /// The session that the key names. It exists once it has a line.
    pub session_id: SessionId,
    /// How many of the lines were added.
    pub appended: usize,
}

/// How often to try. An attempt fails only because another writer has succeeded, and costs little.
const ATTEMPTS: usize = 1_000;

impl Service {
    pub fn append_source(&self, params: SourceAppendParams) -> Result<SourceAppendResult> {
        params.check()?;
        let (store, task) = (self.store(), Task::default());
        let meter = task.meter(0);
        Importer::run(&store, &meter, ATTEMPTS, |importer| append(importer, &params))?
    }
}

/// Makes one attempt. An outer `conflict` means that another writer got in between, and is tried again. The inner error
/// is a refusal, which goes to the caller.
fn append(mut importer: Importer<'_>, params: &SourceAppendParams) -> Result<Result<SourceAppendResult>> {
    let SourceAppendParams { key, lines, batch_id, unique_by } = params;
    let store = importer.store;
    let first_line = lines.first().map(|line| line.node().object()).unwrap_or_default();
    let digest = Hash::of(Json::of(lines).text().as_bytes());
    let found = store.read(|reader| {
        let address = key.address_for(reader, &first_line)?;
        let earlier = batch_id.as_ref().map(|batch| reader.batch(&address.id, batch)).transpose()?.flatten();
        if earlier.is_some_and(|earlier| earlier != digest) {
            return Err(Error::conflict("that `batchId` came with other lines before; give these a new one"));
        }
        Ok((address.find_transcript(reader)?, address, earlier.is_some()))
    });
    let (transcript, address, is_retry) = match found {
        Ok(found) => found,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let kept = transcript.as_ref().and_then(StoredTranscript::file);
    let file = match kept {
        Some((log, kept)) => {
            Source { name: address.name.clone(), ..kept_source(&store.shared()?, log, kept, kept.name.as_str()) }
        }
        None => address.empty_file(),
    };
    if let Err(refusal) = address.check_start(&file.input) {
        return Ok(Err(refusal));
    }
    let mut seen = if unique_by.is_some() { Some(SeenLines::load(store, kept, &file.input)?) } else { None };
    let as_kept = |line: &Json| {
        let mut bytes = line.text().as_bytes().to_vec();
        importer.erasures.secrets.mask(&mut bytes);
        bytes
    };
    let is_new = |line: &&Json| match (&mut seen, unique_by) {
        (Some(seen), Some(member)) => seen.add(&as_kept(line)) || !line.node().object().has(member),
        _ => true,
    };
    let new: Vec<_> = if is_retry { Vec::new() } else { lines.iter().filter(is_new).collect() };
    let result = SourceAppendResult { session_id: address.id.clone(), appended: new.len() };
    if new.is_empty() {
        return Ok(Ok(result));
    }

    // A subagent's lines may come first. An empty main file then holds the session's id for this project.
    if let Some(parent) = &address.parent
        && store.read(|reader| reader.find(parent))?.is_none()
    {
        let parent = store.read(|reader| key.main().address(reader))?;
        parent.import(&mut importer, parent.empty_file())?;
    }
    // An imported file may end in a torn line.
    let is_torn =
        file.input.read_range(file.input.size().saturating_sub(1), 1)?.last().is_some_and(|&last| last != b'\n');
    let mut bytes = Vec::new();
    if is_torn {
        bytes.push(b'\n');
    }
    for line in new {
        bytes.extend_from_slice(line.text().as_bytes());
        bytes.push(b'\n');
    }
    let grown = Source { covers: None, input: file.input.clone().followed_by(bytes), ..file };
    let hash = address.import(&mut importer, grown);
    // Another writer, or a newer reader, may have changed what `grown` was built on. That is checked before any
    // error of `import`, which it may have caused.
    let now = store.read(|reader| address.find_transcript(reader))?;
    let is_as_before = match (now.as_ref().and_then(StoredTranscript::file), kept) {
        (Some((log, file)), Some((log_before, file_before))) => log.is_still(log_before) && file == file_before,
        (now, before) => now.is_none() && before.is_none(),
    };
    if !is_as_before {
        return Err(kept_changing(&address.id));
    }
    let Some(hash) = hash? else {
        return Ok(Err(Error::conflict("the lines hold an entry that was erased, so they cannot be kept")));
    };
    let callers_config = match &transcript {
        Some(transcript) => store.read(|reader| callers_config(reader, &transcript.session.log))?,
        None => None,
    };
    importer.publish(|writer| {
        for id in address.parent.iter().chain([&address.id]) {
            // Until a line gives the time, the session must not look old enough to prune.
            if writer.profile(id)?.created_at.is_none() {
                writer.change_attributes(id, vec![Change::new(key::CREATED_AT, &Time::now())], None)?;
                writer.publish(id, &writer.session(id)?.log)?;
            }
        }
        let mut log = writer.session(&address.id)?.log;
        if callers_config.is_some() && callers_config != log.state.config {
            writer.append(&mut log, vec![Record::config(callers_config, Some(Time::now()))])?;
        }
        if let Some(batch) = batch_id {
            writer.add_batch(&address.id, batch, digest)?;
        }
        if let Some(seen) = seen {
            seen.save(writer, &log, hash)?;
        }
        writer.mark_used(&address.id, &log)
    })?;
    Ok(Ok(result))
}

/// The session's config, unless it is only what a reader made of the lines. Lines know no `baseUrl` or `sandbox`, so
/// what they say must not take the place of a caller's choice.
fn callers_config(reader: &Reader<'_>, log: &Log) -> Result<Option<Config>> {
    let read: Vec<_> = reader.sources(log)?.iter().filter_map(|source| source.covers?.config).collect();
    Ok(log.state.config.clone().filter(|config| !read.contains(&config.hash())))
}

impl Address {
    fn empty_file(&self) -> Source {
        Source {
            name: self.name.clone(),
            path: self.path.clone(),
            covers: None,
            input: Input::memory(self.name.as_str(), []),
        }
    }

    /// Refuses to go on with a file in another encoding, or to start one with another session's header.
    fn check_start(&self, file: &Input) -> Result<()> {
        if file.read_range(0, 2)?.iter().any(|byte| matches!(byte, 0 | 0xFE | 0xFF)) {
            return Err(Error::conflict(
                "the session was imported from a file that is not UTF-8, so no line can be added",
            ));
        }
        match self.recorded_id.as_ref().filter(|recorded| file.size() == 0 && **recorded != self.native_id) {
            Some(recorded) => {
                Err(Error::invalid_param("key.nativeId", format!("the first line names the session {recorded:?}")))
            }
            None => Ok(()),
        }
    }

    /// Stages `file` as an import would, and returns its hash. That is `None` if the file holds an erased entry, and so
    /// cannot be kept.
    fn import(&self, importer: &mut Importer<'_>, file: Source) -> Result<Option<Hash>> {
        let mut copy =
            AgentCopy { parent: self.parent.clone(), ..AgentCopy::new(self.agent, &self.native_id, vec![file]) };
        copy.search_context.is_vouched_for = true;
        let id = self.written.as_ref().map_or(&self.id, |link| &link.copy_id).clone();
        let (outcome, copy_outcome) =
            copy::import(importer, &copy, Placement { id, moved_under: None }, Trust::Caller)?;
        if self.written.is_some() && outcome.session != self.id {
            return Err(Error::invalid_param("lines", "must begin with those that source/window gave for this key"));
        }
        Ok(copy_outcome.main)
    }
}

impl SourceAppendParams {
    fn check(&self) -> Result<()> {
        if self.batch_id.as_ref().is_some_and(|batch| !(1..=limits::ID_BYTES).contains(&batch.len())) {
            return Err(Error::invalid_param("batchId", format!("must have 1 to {} bytes", limits::ID_BYTES)));
        }
        if let Some(index) = self.lines.iter().position(|line| !line.text().starts_with('{')) {
            return Err(Error::invalid_param(format!("lines[{index}]"), "must be a JSON object"));
        }
        Ok(())
    }
}
