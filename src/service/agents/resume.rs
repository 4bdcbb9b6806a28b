//! `session/resume`: gets a session ready for an agent on this machine. The caller then starts that agent.
//!
//! The config is checked and the files are written beside their places first. One transaction then saves the config
//! and names the files, so a failure leaves nothing behind but what the agents themselves had added.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agents::kit::{AgentCopy, Depth, Operand, Resume};
use crate::agents::{self, Agent, Format, HomeFiles, Program};
use crate::model::attribute::key;
use crate::model::config::{ConfigField, Overrides};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::model::recording::AcpLink;
use crate::model::report::ImportStatus;
use crate::model::restore::{Restored, ValidConfig};
use crate::model::session::Session;
use crate::service::export::agent::{Prepared, Target, prepare};
use crate::service::export::{ExportResult, ResumeCommand, snapshot};
use crate::service::import::copy::{CopyState, state_of};
use crate::service::import::intake::Intake;
use crate::service::import::reread;
use crate::service::import::tree::Terms;
use crate::service::sessions::config::ConfigTerms;
use crate::service::sessions::fork::{ForkParams, fork_then};
use crate::service::task::Task;
use crate::service::{Service, expect_head};
use crate::store::{Reader, Store, StoredSession, Writer, kept_changing};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResumeParams {
    pub session_id: SessionId,
    /// By default, the agent that the session came from.
    pub agent: Option<Format>,
    /// The folder to work in, if not the session's own.
    pub cwd: Option<String>,
    /// Resume a new fork that ends with this entry.
    pub at_entry_id: Option<EntryId>,
    /// As in `session/switch`.
    pub overrides: Option<Overrides>,
    pub save: Option<bool>,
    pub accept: Option<Vec<ConfigField>>,
    /// Check and answer, but change nothing. What the agents have added since the last import is not taken in.
    pub dry_run: Option<bool>,
    /// Refuse with `conflict` unless this is the session's head, before anything is taken in from the agents.
    pub expected_head: Option<Hash>,
}

impl ResumeParams {
    pub fn new(session_id: SessionId, agent: Option<&'static dyn Program>) -> Self {
        let agent = agent.map(|program| Format::Agent(program));
        Self {
            session_id,
            agent,
            cwd: None,
            at_entry_id: None,
            overrides: None,
            save: None,
            accept: None,
            dry_run: None,
            expected_head: None,
        }
    }
}

/// How to start the agent, which now has the session.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResumeResult {
    /// With `atEntryId`, the fork's.
    pub session_id: SessionId,
    pub agent: Format,
    /// What was written, the main file first. Nothing, if the agent had the session already.
    pub files: Vec<String>,
    /// What the agent's format could not hold.
    pub losses: Vec<String>,
    /// The id under which the agent knows the session.
    pub native_id: String,
    pub resume: ResumeCommand,
    /// The session's id and bindings, as variables for the agent's process.
    pub env: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// A resume that has passed its checks.
struct Plan {
    session: StoredSession,
    restored: Restored,
    result: ResumeResult,
    /// Absent if the agent has the session as it is.
    export: Option<Prepared>,
}

impl Service {
    pub fn own_agent(&self, id: &SessionId) -> Result<Option<&'static dyn Program>> {
        self.store().read(|reader| own_agent(reader, &reader.live_session(id)?.id))
    }

    /// The agent that `params` name or imply.
    pub fn agent_to_resume_in(&self, params: &ResumeParams) -> Result<&'static dyn Program> {
        if let Some(format) = params.agent {
            return format
                .program()
                .ok_or_else(|| Error::invalid_param("agent", format!("nothing can be resumed in {format:?}")));
        }
        let message = "the session came from no agent that can resume it";
        self.own_agent(&params.session_id)?
            .ok_or_else(|| Error::in_param(FieldProblem::new("agent", ProblemCode::Missing, message)))
    }

    pub fn resume(&self, params: ResumeParams, task: &Task) -> Result<ResumeResult> {
        let (store, task, is_dry) = (self.own_store()?, &task.quietly(), params.dry_run == Some(true));
        let (program, id) = (self.agent_to_resume_in(&params)?, &params.session_id);
        let own_folder = store.read(|reader| {
            expect_head(&reader.live_session(id)?, params.expected_head)?;
            Ok(reader.profile(id)?.cwd)
        })?;
        let cwd =
            working_folder(params.cwd.clone().or_else(|| Some(self.settings.local_folder(own_folder.as_ref()?))))?;
        let (mut copies, warnings) = self.take_in_copies(id, is_dry, task)?;
        if !is_dry {
            reread::if_due(&store, id, &task.meter(0))?;
        }
        copies.retain(|copy| copy.agent.name() == program.name());

        let (mut result, config) = match &params.at_entry_id {
            None => {
                let plan = self.plan(&store, &params, (program, &cwd), &copies, task)?;
                if is_dry { (plan.result, None) } else { store.write(plan.stage(self, params.save)?)? }
            }
            Some(entry) => self.resume_fork(&store, &params, entry, (program, &cwd), task)?,
        };
        if config.is_some() {
            self.follow_config(&result.session_id, |_| config);
        }
        result.warnings.splice(..0, warnings);
        Ok(result)
    }

    /// Imports the agents' copies of the session, unless `is_dry`. Returns them, and what the user should hear of that.
    fn take_in_copies(&self, id: &SessionId, is_dry: bool, task: &Task) -> Result<(Vec<AgentCopy>, Vec<String>)> {
        let (links, mut copies, mut warnings) =
            (self.store().read(|reader| reader.links_of(id))?, Vec::new(), Vec::new());
        for agent in agents::programs() {
            if links.iter().all(|link| link.agent.as_ref().is_some_and(|linked| linked != agent.name())) {
                continue;
            }
            let (places, mut batch) = self.find_in(agent, agent.layout().paths()?, Depth::All, task)?;
            batch.findings.trees.retain(|tree| links.iter().any(|link| link.copy_id == tree.root.id));
            copies.extend(batch.findings.trees.iter().map(|tree| tree.root.clone()));
            if is_dry {
                continue;
            }
            let (report, failures) =
                self.import_batch(batch, Terms { is_thorough: true, respects_purges: true, ..Terms::default() }, task)?;
            warnings.extend(report.sessions.iter().filter_map(|imported| match imported.status {
                ImportStatus::Extended => Some(format!("what {} had added was imported first", agent.name())),
                ImportStatus::Forked => Some(format!(
                    "the copy in {} went another way, and is kept as session {}",
                    agent.name(),
                    imported.session_id
                )),
                ImportStatus::Created | ImportStatus::Unchanged => None,
            }));
            let is_about_a_copy =
                |path: &String| places.contains(path) || copies.iter().any(|copy: &AgentCopy| copy.path() == path);
            let failures =
                failures.iter().flat_map(Error::file_problems).filter(|failure| is_about_a_copy(&failure.path));
            warnings.extend(failures.map(|failure| format!("later turns may be missing: {failure}")));
        }
        Ok((copies, warnings))
    }

    fn plan(
        &self,
        store: &Store,
        params: &ResumeParams,
        (program, cwd): (&'static dyn Program, &str),
        copies: &[AgentCopy],
        task: &Task,
    ) -> Result<Plan> {
        let (stored, session, restored) = store.read(|reader| self.check_resume(reader, &params.session_id, params))?;
        let (meter, mut spares_original) = (task.meter(0), false);
        for copy in copies {
            let is_original = session.origin.as_ref().is_some_and(|origin| origin.native_id == copy.native_id);
            match (
                Intake::run(store, &meter, 1, |intake| state_of(&intake, copy, &session, cwd))?,
                Operand::new(&copy.native_id),
            ) {
                (CopyState::Current, Some(native_id)) => {
                    let files: &[&Path] =
                        if program.layout().inbox.is_some() { &[] } else { &[Path::new(copy.path())] };
                    let own = store.read(|reader| own_agent(reader, &stored.id))?;
                    let is_native = own.is_some_and(|own| own.name() == program.name());
                    let resume = Resume {
                        native_id,
                        files,
                        main: copy.main()?,
                        config: &restored.config.to_stored(),
                        is_native,
                    };
                    let resume = Some(ResumeCommand::of(program, &resume, Some(cwd.to_owned())));
                    let export =
                        ExportResult { native_id: Some(copy.native_id.clone()), resume, ..ExportResult::default() };
                    let result = self.describe_resume(&session, &restored, program, export)?;
                    return Ok(Plan { session: stored, restored, result, export: None });
                }
                (CopyState::Behind, _) => {}
                _ => spares_original |= is_original,
            }
        }
        store.read(|reader| self.plan_export(reader, &stored.id, params, (program, cwd), spares_original, task))
    }

    /// A file of the agent's is replaced only by one that starts with it. Otherwise the agent gets a new session.
    fn plan_export(
        &self,
        reader: &Reader<'_>,
        id: &SessionId,
        params: &ResumeParams,
        (program, cwd): (&'static dyn Program, &str),
        spares_original: bool,
        task: &Task,
    ) -> Result<Plan> {
        let (stored, session, restored) = self.check_resume(reader, id, params)?;
        let files = HomeFiles::within(program.layout().home()?, true)?;
        let target = Target { program, files, cwd: Some(cwd.to_owned()), spares_original };
        let prepared = prepare(reader, &snapshot(reader, id, task)?, session.clone(), target, None, task)?;
        // An inbox holds only our own earlier exports.
        match prepared.endangered().filter(|_| program.layout().inbox.is_none()) {
            Some(_) if !spares_original => self.plan_export(reader, id, params, (program, cwd), true, task),
            Some(path) => Err(Error::export(format!("{} is in the way; move it elsewhere", path.display()))),
            None => {
                let result = self.describe_resume(&session, &restored, program, prepared.describe()?)?;
                Ok(Plan { session: stored, restored, result, export: Some(prepared) })
            }
        }
    }

    /// The fork is published in the transaction that resumes it, so it is never seen unless all goes well.
    fn resume_fork(
        &self,
        store: &Store,
        params: &ResumeParams,
        entry: &EntryId,
        target: (&'static dyn Program, &str),
        task: &Task,
    ) -> Result<(ResumeResult, Option<ValidConfig>)> {
        let fork = ForkParams {
            session_id: params.session_id.clone(),
            at_entry_id: Some(entry.clone()),
            new_session_id: None,
            title: None,
        };
        let mut dry_result = None;
        let outcome = fork_then(store, fork, task, |writer, fork| {
            let plan = self.plan_export(writer, &fork.session_id, params, target, true, task)?;
            if params.dry_run == Some(true) {
                dry_result = Some(plan.result);
                return Err(Error::new(ErrorKind::Cancelled, "a dry run is undone"));
            }
            plan.stage(self, params.save)?(writer)
        });
        dry_result.map_or(outcome, |result| Ok((result, None)))
    }

    /// The switch's check. The session is described with the config that has passed it.
    fn check_resume(
        &self,
        reader: &Reader<'_>,
        id: &SessionId,
        params: &ResumeParams,
    ) -> Result<(StoredSession, Session, Restored)> {
        let stored = reader.live_session(id)?;
        // An agent is started with our own mapping of the approval mode, and never with the settings themselves.
        let terms = ConfigTerms { uses_settings: false, ..ConfigTerms::new(&params.overrides, &params.accept) };
        let restored = self.restore_config(reader, id, stored.log.state.config.clone(), terms)?;
        let (mut session, config) = (reader.describe(stored.clone())?, restored.config.to_stored());
        if !Json::of(&config).node().same_value(Json::of(&session.config).node()) {
            session.config = Some(config);
        }
        Ok((stored, session, restored))
    }

    fn describe_resume(
        &self,
        session: &Session,
        restored: &Restored,
        program: &'static dyn Program,
        export: ExportResult,
    ) -> Result<ResumeResult> {
        let ExportResult { files, losses, native_id: Some(native_id), resume: Some(resume), .. } = export else {
            return Err(Error::export("the agent has no command to resume with"));
        };
        let env = session.bindings.env(&session.session_id, &self.policy().env_prefix);
        let warnings = restored.warnings.iter().map(|warning| warning.message.clone()).collect();
        let (session_id, resume) = (session.session_id.clone(), ResumeCommand::new(resume.cwd, resume.commands, &env));
        Ok(ResumeResult { session_id, agent: Format::Agent(program), files, losses, native_id, resume, env, warnings })
    }
}

impl Plan {
    /// Writes the files beside their places, and returns what is left to do in a transaction.
    fn stage(
        self,
        service: &Service,
        save: Option<bool>,
    ) -> Result<impl FnOnce(&Writer<'_>) -> Result<(ResumeResult, Option<ValidConfig>)>> {
        let Self { session, restored, result, export } = self;
        let ready = export.map(Prepared::stage).transpose()?;
        Ok(move |writer: &Writer<'_>| {
            let mut now = writer.live_session(&session.id)?;
            if !now.log.is_still(&session.log) {
                return Err(kept_changing(&session.id));
            }
            service.use_config(writer, &mut now, &restored, save)?;
            writer.mark_used(&now.id, &now.log)?;
            ready.map_or(Ok(()), |ready| ready.commit(writer))?;
            Ok((result, Some(restored.config)))
        })
    }
}

pub(super) fn working_folder(folder: Option<String>) -> Result<String> {
    let message = match folder {
        Some(folder) if Path::new(&folder).is_dir() => return Ok(folder),
        Some(folder) => format!("the folder {folder} is not there"),
        None => "the session has no folder".to_owned(),
    };
    Err(Error::in_param(FieldProblem::new("cwd", ProblemCode::FolderMissing, message)))
}

/// The agent that a session came from. A fork's is that of its original.
pub(in crate::service) fn own_agent(reader: &Reader<'_>, id: &SessionId) -> Result<Option<&'static dyn Program>> {
    let (mut next, mut seen) = (Some(id.clone()), HashSet::new());
    while let Some(id) = next.filter(|id| seen.insert(id.clone())) {
        let profile = reader.profile(&id)?;
        if let Some(origin) = profile.origin {
            return Ok(agents::named(&origin.format).and_then(Agent::program));
        }
        if let Some(link) = reader.attribute(&id, key::ACP)?.and_then(|link| link.decode::<AcpLink>().ok()) {
            return Ok(agents::named(&link.agent).and_then(Agent::program));
        }
        next = profile.forked_from.map(|origin| origin.session_id);
    }
    Ok(None)
}
