//! `agent/import`: takes in the sessions in the folders that this machine's agents are using.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agents::kit::{Findings, SearchScope, Tree};
use crate::agents::{AGENTS, Agent, Format, FormatSigns};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::report::{FormatWarning, ImportReport, ImportStatus, Skipped};
use crate::service::Service;
use crate::service::import::cache::{CachedImport, ImportCache};
use crate::service::import::copy::hides_change;
use crate::service::import::followed_places::PlaceBeforeImport;
use crate::service::import::outcome::SessionOutcome;
use crate::service::import::tree::ImportOptions;
use crate::service::import::{Batch, conclude, reread};
use crate::service::task::Task;
use crate::service::upkeep::health::StoreProblem;
use crate::store::Reader;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentImportParams {
    /// By default, every agent.
    pub agent: Option<Format>,
}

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

impl Service {
    pub fn import_agents(&self, params: AgentImportParams, task: &Task) -> Result<ImportReport> {
        let not_an_agent = |format: Format| Error::invalid_param("agent", format!("{format:?} is not an agent"));
        let only = params.agent.map(|format| format.agent().ok_or_else(|| not_an_agent(format))).transpose()?;
        let agents = only.as_ref().map_or(AGENTS, std::slice::from_ref);
        let (mut all, mut failures) = (ImportReport::default(), Vec::new());
        for (index, &agent) in agents.iter().enumerate() {
            let [from, to] = [index, index + 1].map(|done| (100 * done / agents.len()) as u8);
            let found = self.import_agent(agent, &task.part(from..to))?;
            all.absorb(found.report);
            failures.extend(found.failures.into_iter().map(Error::from));
        }
        conclude(all, failures)
    }

    /// Imports all of an agent's sessions, and follows its places from then on. Sessions that an older reader made are
    /// read again, even if the agent's files are gone.
    pub fn import_agent(&self, agent: &'static dyn Agent, task: &Task) -> Result<AgentReport> {
        let paths = agent.layout().paths()?;
        let places: Vec<_> = paths.iter().map(|path| PlaceBeforeImport::look_at(agent, path.clone())).collect();
        let mut found = self.import_places(agent, paths, SearchScope::All, task)?;
        self.follow(&places, &found.failures)?;
        let (store, quiet) = (self.store_for_long_call()?, task.quietly());
        for id in store.read(|reader| reader.sessions_read_before_version(agent.name(), agent.reader_version()))? {
            match reread::session(&store, &id, agent, None, &quiet.meter(0)) {
                Ok(false) => {}
                Ok(true) => store.read(|reader| report_reread(reader, &id, agent, &mut found.report))?,
                Err(error) if error.stops_all() => return Err(error),
                Err(error) => found.failures.extend_from_slice(error.in_file(id.as_str(), None).file_problems()),
            }
        }
        store.reclaim()?;
        Ok(found)
    }

    /// Imports what an agent has in some of its places, or in folders below them. What was purged here stays out.
    pub fn import_places(
        &self,
        agent: &'static dyn Agent,
        places: Vec<PathBuf>,
        depth: SearchScope,
        task: &Task,
    ) -> Result<AgentReport> {
        let (found, mut batch) = self.find_in(agent, places.clone(), depth, task)?;
        let mut signs = FormatSigns::in_findings(agent, &places, &mut batch.findings);
        let mains = batch
            .findings
            .trees
            .iter()
            .filter_map(|tree| Some((tree.root.native_id.clone(), tree.root.main().ok()?.detached())));
        let mains: HashMap<_, _> = mains.collect();
        let (mut report, failures) =
            self.import_batch(batch, ImportOptions { respects_purges: true, ..ImportOptions::default() }, task)?;
        let mut failures: Vec<_> = failures.iter().flat_map(Error::file_problems).cloned().collect();
        // An unfinished last line is no damage: the agent is in the middle of writing it.
        report.problems.retain(|problem| problem.code != ProblemCode::Unfinished);
        let unfinished =
            failures.extract_if(.., |it| it.code == ProblemCode::Unfinished && !is_long_unchanged(&it.path));
        report
            .skipped
            .extend(unfinished.map(|it| Skipped { path: it.path, reason: "it is still being written".to_owned() }));
        for imported in &report.sessions {
            if let Some(main) = mains.get(&imported.native_id) {
                signs.add_unknown_records(main, imported.unknown_records.keys());
            }
        }
        report.warnings = signs.warnings();
        Ok(AgentReport { agent: Format::Agent(agent), places: found, report, failures })
    }

    /// What the agents' folders hold that cannot be read. Unknown records are those that the last import met.
    pub fn format_warnings(&self, task: &Task) -> Result<Vec<FormatWarning>> {
        let (store, mut warnings) = (self.store_for_long_call()?, Vec::new());
        for &agent in AGENTS {
            let places = agent.layout().paths()?;
            let mut findings = self.find_in(agent, places.clone(), SearchScope::All, task)?.1.findings;
            let mut signs = FormatSigns::in_findings(agent, &places, &mut findings);
            let cache = ImportCache::load(&store, findings.trees.iter().flat_map(Tree::copies))?;
            for copy in findings.trees.iter().flat_map(Tree::copies) {
                if let Some(cached) = cache.get(copy) {
                    signs.add_unknown_records(copy.main()?, cached.found.unknown_records.keys());
                }
            }
            warnings.extend(signs.warnings());
        }
        Ok(warnings)
    }

    /// Compares every byte of the main files that imports have partly taken on trust, and names those that differ.
    /// With `repair`, it takes them in instead.
    pub fn unnoticed_changes(&self, repair: bool, task: &Task) -> Result<Vec<StoreProblem>> {
        let (store, mut problems) = (self.store_for_long_call()?, Vec::new());
        for &agent in AGENTS {
            let (_, mut batch) = self.find_in(agent, agent.layout().paths()?, SearchScope::All, task)?;
            let before = problems.len();
            let cache = ImportCache::load(&store, batch.findings.trees.iter().flat_map(Tree::copies))?;
            for copy in batch.findings.trees.iter().flat_map(Tree::copies) {
                task.check()?;
                if let Some(CachedImport { found, .. }) = cache.get(copy)
                    && hides_change(&store, copy, &found.session)?
                {
                    let message = format!("{} was changed where an import does not look", copy.path());
                    problems.push(StoreProblem { session_id: Some(found.session.clone()), message });
                }
            }
            if repair && problems.len() > before {
                batch.findings.failures.clear();
                self.import_batch(
                    batch,
                    ImportOptions { is_thorough: true, respects_purges: true, ..ImportOptions::default() },
                    task,
                )?;
                problems.truncate(before);
            }
        }
        Ok(problems)
    }

    /// Those of `places` that exist, and what is in them.
    pub(in crate::service) fn find_in(
        &self,
        agent: &'static dyn Agent,
        mut places: Vec<PathBuf>,
        depth: SearchScope,
        task: &Task,
    ) -> Result<(Vec<String>, Batch)> {
        // Any other trouble with a place is for the import to report.
        places.retain(|place| !place.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound));
        let mut findings = Findings::default();
        // A database that lies in one of the folders is found with that.
        let is_in_another = |place: &Path| {
            place.is_file() && !place.is_symlink() && places.iter().any(|other| place.parent() == Some(other))
        };
        for place in places.iter().filter(|place| !is_in_another(place)) {
            findings.absorb(self.find(place, Some(Format::Agent(agent)), None, depth, task)?.findings);
        }
        Ok((
            places.iter().map(|place| place.to_string_lossy().into_owned()).collect(),
            Batch { saved: Vec::new(), secrets: Default::default(), findings },
        ))
    }
}

/// Marks the tree that `id` is in as read again. Its files may be gone, and it is then not in the report yet.
fn report_reread(reader: &Reader<'_>, id: &SessionId, agent: &dyn Agent, report: &mut ImportReport) -> Result<()> {
    let (root, _) = reader.root_of(id)?;
    if let Some(listed) = report.sessions.iter_mut().find(|imported| imported.session_id == root) {
        listed.reread = true;
        return Ok(());
    }
    let native_id = reader.profile(&root)?.origin.map_or_else(|| root.to_string(), |origin| origin.native_id);
    let outcome = SessionOutcome { reread: true, ..SessionOutcome::new(&root, ImportStatus::Unchanged) };
    report.sessions.push(outcome.report(
        reader.shelf(&root)?,
        (agent.name(), &native_id),
        reader.tree(&root)?.len() - 1,
    ));
    Ok(())
}

/// Whether a file has not changed for a long time. If it ends in the middle of a line, it was cut short then, and no
/// agent is about to finish it.
fn is_long_unchanged(path: &str) -> bool {
    const LONGEST_WRITE: Duration = Duration::from_secs(600);
    let changed_at = std::fs::metadata(path).and_then(|file| file.modified());
    changed_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > LONGEST_WRITE))
}
