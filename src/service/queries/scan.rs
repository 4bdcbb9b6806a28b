//! Looks for likely secrets in what is stored, and says where they are without repeating them.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::model::error::{ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::redact::{Findings, Place, Redactor};
use crate::model::session::Shelf;
use crate::service::Service;
use crate::service::redact;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Filter, Reader, StoredSession};

/// Starts the `field` of a place in a kept source. The file's name follows.
const SOURCE_FIELD: &str = "source/";

pub struct ScanParams {
    /// These and their subagents. If there are none, all sessions, in the archive and the trash too.
    pub session_ids: Vec<SessionId>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScanResult {
    /// How many sessions were searched.
    pub scanned: usize,
    /// How many different secrets were found.
    pub secret_count: usize,
    /// Those that hold any.
    pub sessions: Vec<ScannedSession>,
    pub unreadable: Vec<UnreadableSession>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScannedSession {
    pub session_id: SessionId,
    /// With its secrets masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session_id: Option<SessionId>,
    pub shelf: Shelf,
    pub secrets: Vec<LikelySecret>,
}

#[derive(Debug, Serialize)]
pub struct LikelySecret {
    /// The same secret has the same number in every session of one scan.
    pub number: usize,
    pub rule: String,
    pub places: Vec<Place>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UnreadableSession {
    pub session_id: SessionId,
    pub message: String,
}

impl Service {
    pub fn scan(&self, params: ScanParams, task: &Task) -> Result<ScanResult> {
        task.tell(TaskEvent::Lengthy);
        let store = self.store_for_long_call()?;
        let ids = store.read(|reader| sessions_to_scan(reader, &params.session_ids))?;
        let meter = task.meter(ids.len() as u64);
        let mut numbers = HashMap::new();
        let mut result = ScanResult::default();
        for session_id in ids {
            let findings = Findings::new(&self.settings.redact.patterns);
            // A transaction for each, so that a long scan does not keep the write-ahead log from being emptied.
            match store.read(|reader| scan_session(reader, &session_id, findings, &mut numbers, task)) {
                Ok(found) => {
                    result.scanned += 1;
                    result.sessions.extend(found);
                }
                // It has been purged meanwhile.
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => result.unreadable.push(UnreadableSession { session_id, message: error.to_string() }),
            }
            meter.advance(1)?;
        }
        Ok(ScanResult { secret_count: numbers.len(), ..result })
    }
}

fn sessions_to_scan(reader: &Reader<'_>, named: &[SessionId]) -> Result<Vec<SessionId>> {
    if named.is_empty() {
        return reader.session_ids(&Filter::default(), false);
    }
    let (mut ids, mut seen) = (Vec::new(), HashSet::new());
    for id in named {
        ids.extend(reader.tree(id)?.into_iter().map(|stored| stored.id).filter(|id| seen.insert(id.clone())));
    }
    Ok(ids)
}

/// `None` if the session holds no secret. `numbers` has that of each secret found so far.
fn scan_session(
    reader: &Reader<'_>,
    id: &SessionId,
    mut findings: Findings,
    numbers: &mut HashMap<Hash, usize>,
    task: &Task,
) -> Result<Option<ScannedSession>> {
    let stored = reader.session(id)?;
    search_session(reader, &stored, &mut findings, task)?;
    if findings.places.is_empty() {
        return Ok(None);
    }
    let display_title = redact::describe(reader, &stored, Some(&mut findings.apart()))?.display_title;
    let session = reader.describe(stored)?;
    Ok(Some(ScannedSession {
        session_id: id.clone(),
        display_title,
        shelf: session.shelf(),
        parent_session_id: session.parent_session_id,
        secrets: by_secret(findings, numbers),
    }))
}

fn by_secret(findings: Findings, numbers: &mut HashMap<Hash, usize>) -> Vec<LikelySecret> {
    let (mut secrets, mut listed) = (BTreeMap::new(), HashSet::new());
    for at in findings.places {
        for found in at.secrets.into_iter().filter(|found| listed.insert((found.digest, at.place.clone()))) {
            let next = numbers.len() + 1;
            let number = *numbers.entry(found.digest).or_insert(next);
            let new = || LikelySecret { number, rule: found.rule.into_owned(), places: Vec::new() };
            secrets.entry(number).or_insert_with(new).places.push(at.place.clone());
        }
    }
    secrets.into_values().collect()
}

/// Searches every version of the session's attributes, every record of its log, and its kept sources.
fn search_session(reader: &Reader<'_>, session: &StoredSession, findings: &mut Findings, task: &Task) -> Result<()> {
    let StoredSession { id, log, .. } = session;
    let mut redactor = Redactor::new(id, findings);
    for attribute in reader.attributes(id)? {
        redactor.search_attribute(&attribute);
    }
    reader.each_record(log, log.all(), |stored| {
        redactor.search_record(&stored.record);
        task.check()
    })?;
    // An agent's files hold more than is read from them, such as the whole of a file that it edited.
    for source in reader.sources(log)? {
        let field = redact::text(id, findings, format!("{SOURCE_FIELD}{}", source.name.as_str()));
        redact::search_file(&mut Redactor::new(id, findings), &field, reader.open_source(log, &source), task)?;
    }
    Ok(())
}
