//! `store/verify`, `store/rebuild`, `store/backup` and `store/space`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::output::{self, PendingFile};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::service::queries::search;
use crate::service::task::{Task, TaskEvent};
use crate::service::{LongCallStore, Service};
use crate::store::{Filter, Store};

/// From this many bytes on, other calls should not wait for work on the whole database.
const LENGTHY_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpkeepResult {
    /// How many sessions were gone through, subagents included.
    pub session_count: usize,
    /// What is wrong. After a rebuild it is what that could not repair.
    pub problems: Vec<StoreProblem>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreProblem {
    /// Null for the file as a whole.
    pub session_id: Option<SessionId>,
    pub message: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackupParams {
    pub path: PathBuf,
    /// Replace a file that exists.
    pub overwrite: Option<bool>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct BackupResult {
    pub path: String,
    pub bytes: u64,
}

/// What the parts leave of `totalBytes` is tables and their indexes.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpaceResult {
    pub path: String,
    /// Subagents and the trash included.
    pub session_count: usize,
    pub total_bytes: u64,
    /// Compressed. A long string that an entry shares with a source counts in both.
    pub entry_bytes: u64,
    pub source_bytes: u64,
    pub search_index_bytes: u64,
    /// Unused, and given back by a purge.
    pub free_bytes: u64,
}

impl Service {
    pub fn verify(&self, task: &Task) -> Result<UpkeepResult> {
        let store = self.whole_store(task)?;
        let scratch = Store::temporary()?;
        let mut structure =
            store.read(|reader| reader.integrity_problems()).unwrap_or_else(|error| vec![error.message]);
        structure.extend(store.read(|reader| reader.check_segments()).err().map(|error| error.message));
        let mut result = each_session(&store, task, |id| store.read(|reader| reader.problems_of(id, &scratch)))?;
        store.change_damage_notes(|ids| *ids = result.problems.iter().filter_map(|it| it.session_id.clone()).collect());
        result.problems.splice(..0, structure.into_iter().map(|message| StoreProblem { session_id: None, message }));
        Ok(result)
    }

    pub fn rebuild(&self, task: &Task) -> Result<UpkeepResult> {
        let store = self.whole_store(task)?;
        store.write(|writer| writer.clear_index())?;
        let result =
            each_session(&store, task, |id| store.write(|writer| writer.derive_anew(id)).map(|()| Vec::new()))?;
        search::update_index(&store, &task.quietly())?;
        Ok(result)
    }

    pub fn backup(&self, params: BackupParams, task: &Task) -> Result<BackupResult> {
        let BackupParams { path, overwrite } = params;
        if overwrite != Some(true) {
            output::refuse_existing(&path)?;
        }
        self.refuse_database_file(&path)?;
        let store = self.whole_store(task)?;
        let path = PendingFile::fill(&path, |empty| store.verified_copy_into(empty, &|| task.check()))
            .map_err(|error| if error.is_damage() { error.context("no backup was written") } else { error })?
            .commit(overwrite == Some(true))?;
        Ok(BackupResult {
            bytes: path.metadata().map_err(Error::export)?.len(),
            path: path.to_string_lossy().into_owned(),
        })
    }

    pub fn space(&self, task: &Task) -> Result<SpaceResult> {
        self.whole_store(task)?.read(|reader| {
            let pages = reader.pages()?;
            Ok(SpaceResult {
                path: self.database.to_string_lossy().into_owned(),
                session_count: reader.session_ids(&Filter::default(), false)?.len(),
                total_bytes: reader.size()?,
                entry_bytes: pages.entries,
                source_bytes: pages.sources,
                search_index_bytes: pages.index,
                free_bytes: pages.free,
            })
        })
    }

    fn whole_store(&self, task: &Task) -> Result<LongCallStore<'_>> {
        let store = self.store_for_long_call()?;
        if store.read(|reader| reader.size())? > LENGTHY_BYTES {
            task.tell(TaskEvent::Lengthy);
        }
        Ok(store)
    }
}

/// Runs `examine` on one session after another. Damage to one does not stop the others.
fn each_session(
    store: &Store,
    task: &Task,
    examine: impl Fn(&SessionId) -> Result<Vec<String>>,
) -> Result<UpkeepResult> {
    let ids = store.read(|reader| reader.session_ids(&Filter::default(), false))?;
    let (meter, mut problems) = (task.meter(ids.len() as u64), Vec::new());
    for id in &ids {
        let messages = match examine(id) {
            // It has been purged meanwhile.
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            found => found.unwrap_or_else(|error| vec![error.message]),
        };
        problems.extend(messages.into_iter().map(|message| StoreProblem { session_id: Some(id.clone()), message }));
        meter.advance(1)?;
    }
    Ok(UpkeepResult { session_count: ids.len(), problems })
}
