//! `source/append`. The lines, and the records that their format's reader makes of them, are committed together.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Holder, Place, SourceKey};
use crate::agents::kit::AgentCopy;
use crate::formats::input::{Input, Source};
use crate::model::attribute::{self, Change, key};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::limits;
use crate::model::record::{Op, Record};
use crate::model::source::{Coverage, SourceInfo};
use crate::model::time::Time;
use crate::service::Service;
use crate::store::{Reader, Writer};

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

/// What an append adds to one session.
struct Growth {
    place: Place,
    /// The session as it was when this was worked out.
    before: Option<Holder>,
    lines: usize,
    bytes: Vec<u8>,
    grown: SourceInfo,
    records: Vec<Record>,
    attributes: Vec<Change>,
}

impl Service {
    pub fn append_source(&self, params: SourceAppendParams) -> Result<SourceAppendResult> {
        params.check()?;
        let SourceAppendParams { key, lines, batch_id, unique_by } = &params;
        let plan = |reader: &Reader<'_>| Growth::plan(reader, key.place(reader)?, lines, unique_by.as_deref());
        let digest = Hash::of(Json::of(lines).text().as_bytes());
        let store = self.store();
        // Reading is the costly part, so it is done under the write lock only if another writer came between.
        let planned = store.read(plan)?;
        store.write(|writer| {
            let growth = if planned.is_current(writer, key)? { planned } else { plan(writer)? };
            let session_id = growth.place.id.clone();
            let earlier = batch_id.as_ref().map(|batch| writer.batch(&session_id, batch)).transpose()?.flatten();
            if earlier.is_some_and(|earlier| earlier != digest) {
                return Err(Error::conflict("that `batchId` came with other lines before; give these a new one"));
            }
            let appended = if earlier.is_some() { 0 } else { growth.lines };
            if appended > 0 {
                if growth.place.parent.is_some() {
                    start_parent(writer, key)?;
                }
                growth.commit(writer)?;
                batch_id.iter().try_for_each(|batch| writer.add_batch(&session_id, batch, digest))?;
            }
            Ok(SourceAppendResult { session_id, appended })
        })
    }
}

impl SourceAppendParams {
    fn check(&self) -> Result<()> {
        if self.batch_id.as_ref().is_some_and(|batch| !(1..=limits::ID_BYTES).contains(&batch.len())) {
            return Err(Error::invalid_param("batchId", format!("must have 1 to {} bytes", limits::ID_BYTES)));
        }
        let stray = self.lines.iter().position(|line| !line.text().starts_with('{'));
        stray.map_or(Ok(()), |index| Err(Error::invalid_param(format!("lines[{index}]"), "must be a JSON object")))
    }
}

/// A subagent's lines may come first. An empty main file then holds the session's id for this project.
fn start_parent(writer: &Writer<'_>, key: &SourceKey) -> Result<()> {
    let place = key.main().place(writer)?;
    match writer.find(&place.id)? {
        Some(_) => writer.live_session(&place.id).map(drop),
        None => Growth::plan(writer, place, &[], None)?.commit(writer),
    }
}

impl Growth {
    fn plan(reader: &Reader<'_>, place: Place, lines: &[Json], unique_by: Option<&str>) -> Result<Self> {
        let before = place.holder(reader)?;
        let (mut file, mut covers, mut fingerprints) = (Vec::new(), Coverage::default(), Vec::new());
        if let Some(Holder { session, source }) = &before {
            fingerprints = reader.fingerprints(&reader.live_session(&session.id)?.log)?;
            covers = source.as_ref().and_then(|source| source.covers).unwrap_or_default();
            reader.open_source(&session.log, &place.name)?.read_to_end(&mut file).map_err(Error::storage)?;
        }
        let kept_bytes = file.len();
        let lines = add_lines(&mut file, lines, unique_by)?;
        let (bytes, size, hash) = (file[kept_bytes..].to_vec(), file.len() as u64, Hash::of(&file));

        // A grown file yields its old records and some more. The log may also hold records that callers added.
        let mut known = HashMap::<Hash, usize>::new();
        fingerprints.iter().for_each(|record| *known.entry(record.digest).or_default() += 1);
        let (name, path) = (place.name.clone(), place.path.clone());
        let input = Input::memory(name.as_str(), file);
        let source = Source { name: name.clone(), path: path.clone(), covers: None, input };
        let mut records = Vec::new();
        let mut copy =
            AgentCopy { parent: place.parent.clone(), ..AgentCopy::new(place.agent, &place.native_id, vec![source]) };
        copy.surroundings.is_vouched_for = true;
        let reading = copy.read(&mut |record| {
            if record.header().op == Op::Config {
                covers.config = Some(record.body_hash());
            }
            match known.get_mut(&record.digest()).filter(|left| **left > 0) {
                Some(left) => *left -= 1,
                None => records.push(record),
            }
            Ok(())
        })?;
        // New turns continue the file's own branch, so whatever callers added is no longer an addition to it.
        let turns = records.iter().filter(|record| record.header().op.is_conversation()).count();
        if turns > 0 {
            covers.records = (fingerprints.iter().filter(|record| record.is_conversation).count() + turns) as u64;
        }
        let attributes = reading.attributes;
        let grown = SourceInfo { name, path, size, hash, covers: Some(covers) };
        Ok(Self { place, before, lines, bytes, grown, records, attributes })
    }

    fn is_current(&self, reader: &Reader<'_>, key: &SourceKey) -> Result<bool> {
        let place = key.place(reader)?;
        Ok(match (&self.before, place.holder(reader)?) {
            (None, None) => place.id == self.place.id,
            (Some(before), Some(now)) => {
                !now.session.is_trashed && now.session.log.is_still(&before.session.log) && now.source == before.source
            }
            _ => false,
        })
    }

    fn commit(self, writer: &Writer<'_>) -> Result<()> {
        let (id, tombstones) = (&self.place.id, writer.tombstones()?);
        if self.records.iter().any(|record| record.is_among(&tombstones)) {
            return Err(Error::conflict("the lines hold an entry that was erased, so they cannot be kept"));
        }
        let mut log = match self.before {
            Some(before) => before.session.log,
            None => writer.new_log()?,
        };
        writer.append(&mut log, self.records)?;
        writer.grow_source(&log, &self.grown, &self.bytes)?;
        writer.change_attributes(id, attribute::unseen(&writer.attributes(id)?, self.attributes), None)?;
        // Until a line gives the time, the session must not look old enough to prune.
        if writer.profile(id)?.created_at.is_none() {
            writer.change_attributes(id, vec![Change::new(key::CREATED_AT, &Time::now())], None)?;
        }
        writer.publish(id, &log)?;
        writer.mark_used(id, &log)
    }
}

/// Adds those of `lines` that are not repeats to `file`, and counts them.
fn add_lines(file: &mut Vec<u8>, lines: &[Json], unique_by: Option<&str>) -> Result<usize> {
    if file.iter().take(2).any(|byte| matches!(byte, 0 | 0xFE | 0xFF)) {
        return Err(Error::conflict("the session was imported from a file that is not UTF-8, so no line can be added"));
    }
    let mut seen: HashSet<&[u8]> = unique_by.iter().flat_map(|_| file.split(|&byte| byte == b'\n')).collect();
    let is_unique = |line: &Json| unique_by.is_some_and(|member| line.node().object().has(member));
    let new: Vec<_> = lines.iter().filter(|line| !is_unique(line) || seen.insert(line.text().as_bytes())).collect();
    // An imported file may end in a torn line.
    if file.last().is_some_and(|&byte| byte != b'\n') {
        file.push(b'\n');
    }
    for line in &new {
        file.extend_from_slice(line.text().as_bytes());
        file.push(b'\n');
    }
    Ok(new.len())
}
