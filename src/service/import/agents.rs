//! Imports from the folders that this machine's agents are using, once or again and again.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;

use super::ImportParams;
use super::incoming::Tree;
use crate::agents::{Agent, Format};
use crate::model::error::{Error, Result};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::report::{ImportReport, Skipped};
use crate::service::Service;
use crate::service::task::Task;
use crate::store::sibling;

/// What an import found of one agent.
#[derive(Debug, Serialize)]
pub struct AgentReport {
    pub agent: Format,
    /// Those of its folders that exist.
    pub places: Vec<String>,
    /// Its `problems` are only the damage that was bridged.
    #[serde(flatten)]
    pub report: ImportReport,
    /// What could not be read.
    pub failures: Vec<FileProblem>,
}

/// The agents' databases as they were when last read. Reading one again costs as much as the first time.
#[derive(Default)]
pub struct ReadDatabases(HashMap<PathBuf, DatabaseStamp>);

/// The size and time of a database and of its write-ahead log.
type DatabaseStamp = [Option<(u64, SystemTime)>; 2];

impl Service {
    /// Imports all of an agent's sessions, except those that were purged here.
    pub fn import_agent(
        &self,
        agent: &'static dyn Agent,
        read: &mut ReadDatabases,
        task: &Task,
    ) -> Result<AgentReport> {
        let purged = self.store().read(|reader| reader.purged_copies())?;
        let mut left_out = Vec::new();
        let mut choose = |tree: &mut Tree| {
            tree.subagents.retain(|subagent| !purged.contains(&subagent.id));
            let is_purged = purged.contains(&tree.root.id);
            let reason = "it was purged; import it by its path to have it back".to_owned();
            left_out.extend(is_purged.then(|| Skipped { path: tree.root.path.clone(), reason }));
            !is_purged
        };
        let mut found = self.import_from(agent, read, &mut choose, task)?;
        found.report.skipped.append(&mut left_out);
        Ok(found)
    }

    pub(super) fn import_from(
        &self,
        agent: &'static dyn Agent,
        read: &mut ReadDatabases,
        choose: &mut dyn FnMut(&mut Tree) -> bool,
        task: &Task,
    ) -> Result<AgentReport> {
        let (mut places, mut all, mut failures) = (Vec::new(), ImportReport::default(), Vec::<FileProblem>::new());
        for place in agent.layout().places()?.into_iter().filter(|place| !is_absent(place)) {
            places.push(place.to_string_lossy().into_owned());
            let stamp = place.is_file().then(|| stamp_of(&place));
            if stamp.is_some() && read.0.get(&place) == stamp.as_ref() {
                continue;
            }
            let params =
                ImportParams { path: Some(place.clone()), format: Some(Format::Agent(agent)), ..Default::default() };
            let (report, failed) = self.import_chosen(params, Some(&mut *choose), task)?;
            all.sessions.extend(report.sessions);
            all.problems.extend(report.problems.into_iter().filter(|problem| !is_unfinished(problem)));
            all.skipped.extend(report.skipped);
            failures.extend(failed.iter().flat_map(Error::file_problems).cloned());
            read.0.extend(stamp.filter(|_| failed.is_empty()).map(|stamp| (place, stamp)));
        }
        let reason = "it is still being written";
        let unfinished = failures.extract_if(.., |problem| is_unfinished(problem));
        all.skipped.extend(unfinished.map(|problem| Skipped { path: problem.path, reason: reason.to_owned() }));
        Ok(AgentReport { agent: Format::Agent(agent), places, report: all, failures })
    }
}

/// Any other trouble with a place is for the import to report.
fn is_absent(place: &Path) -> bool {
    place.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

fn stamp_of(database: &Path) -> DatabaseStamp {
    ["", "-wal"].map(|suffix| {
        let file = std::fs::metadata(sibling(database, suffix)).ok()?;
        Some((file.len(), file.modified().ok()?))
    })
}

fn is_unfinished(problem: &FileProblem) -> bool {
    problem.code == ProblemCode::Unfinished
}
