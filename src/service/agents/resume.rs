//! `session/resume`: gets a session ready for an agent on this machine. The caller then starts that agent.
//!
//! The config is checked and the files are written beside their places first. One transaction then saves the config
//! and names the files, so a failure leaves nothing behind but what the agents themselves had added.

use super::copies::TakeIn;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agents::kit::{AgentSettings, ConfigSource, LaunchConfig, Tree};
use crate::agents::{AgentHome, Format, Program, leaks};
use crate::model::config::{ConfigField, Overrides};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::fit::Size;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::patch::Patch;
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::model::restore::{ModelNeed, Restored, ValidConfig, WarningKind};
use crate::model::session::Session;
use crate::os::paths;
use crate::service::agent_configs::AgentConfigs;
use crate::service::export::agent::{FoundCopy, Prepared, Purpose, Target, prepare};
use crate::service::export::{ExportResult, ResumeCommand, snapshot};
use crate::service::import::copy::{CopyState, state_of};
use crate::service::import::importer::Importer;
use crate::service::import::reread;
use crate::service::projects;
use crate::service::sessions::config::RestoreOptions;
use crate::service::sessions::fork::{ForkParams, fork_then};
use crate::service::task::Task;
use crate::service::{Service, expect_head};
use crate::store::{Reader, Store, StoredSession, Writer, kept_changing};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResumeParams {
    pub session_id: SessionId,
    /// By default, the agent that added the latest turns.
    pub agent: Option<Format>,
    /// The folder to work in, if not the session's own.
    pub cwd: Option<String>,
    /// Resume a new fork that ends with this entry.
    pub at_entry_id: Option<EntryId>,
    /// As in `session/export`.
    pub max_tokens: Option<u64>,
    /// As in `session/switch`.
    pub overrides: Option<Overrides>,
    /// False leaves the session's saved config as it is.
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
            max_tokens: None,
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
    /// Those of `losses` that a person can act on.
    pub notable_losses: Vec<String>,
    pub size: Size,
    /// The id under which the agent knows the session.
    pub native_id: String,
    pub resume: ResumeCommand,
    /// Variables for the agent's process: the session's id, its bindings, and any that the agent itself needs.
    pub env: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// The agent that a session is resumed in, on this machine.
struct Destination {
    program: &'static dyn Program,
    home: AgentHome,
    setup: AgentSettings,
    cwd: String,
    has_session: bool,
}

/// A session whose config has passed the switch's check.
struct Checked {
    stored: StoredSession,
    /// It has that config.
    session: Session,
    restored: Restored,
    choice: LaunchConfig,
}

/// A resume that only has to be written.
struct Plan {
    session: StoredSession,
    restored: Restored,
    result: ResumeResult,
    export: Prepared,
}

impl Service {
    /// The agent that added the session's latest turns, up to the entry `at`, or else the one that it came from.
    pub fn last_agent(&self, id: &SessionId, at: Option<&EntryId>) -> Result<Option<&'static dyn Program>> {
        self.store().read(|reader| {
            let log = reader.live_session(id)?.log;
            let length = at.map_or(Ok(u64::MAX), |at| reader.named_node(&log, at).map(|node| node.tip.length))?;
            Ok(AgentConfigs::load(reader, id)?.last_agent(length))
        })
    }

    /// The agent that `params` name or imply.
    pub fn agent_to_resume_in(&self, params: &ResumeParams) -> Result<&'static dyn Program> {
        if let Some(format) = params.agent {
            return format
                .program()
                .ok_or_else(|| Error::invalid_param("agent", format!("nothing can be resumed in {format:?}")));
        }
        let message = "the session came from no agent that can resume it";
        self.last_agent(&params.session_id, params.at_entry_id.as_ref())?
            .ok_or_else(|| Error::in_param(FieldProblem::new("agent", ProblemCode::Missing, message)))
    }

    /// Imports what the agents have added, checks the config, and writes the session for the chosen agent.
    pub fn resume(&self, params: ResumeParams, task: &Task) -> Result<ResumeResult> {
        let store = self.store_for_long_call()?;
        let task = &task.quietly();
        let is_dry = params.dry_run == Some(true);
        let id = &params.session_id;
        let named = if params.agent.is_some() { Some(self.agent_to_resume_in(&params)?) } else { None };
        let session_folder = store.read(|reader| {
            expect_head(&reader.live_session(id)?, params.expected_head)?;
            projects::local_folder(reader, reader.profile(id)?.cwd.as_deref())
        })?;
        let folder = params.cwd.clone().or(session_folder);
        // An agent that we cannot write for is refused before anything is imported.
        let named = named.map(|program| Destination::new(program, folder.clone())).transpose()?;
        let take_in = if is_dry { TakeIn::Nothing } else { TakeIn::BeforeWriting(named.as_ref().map(|it| it.program)) };
        let mut found = self.find_copies(id, take_in, task)?;
        // Without a named agent, it is the one with the latest turns, which we know only after that import.
        let mut to = match named {
            Some(destination) => destination,
            None => Destination::new(self.agent_to_resume_in(&params)?, folder)?,
        };
        if !is_dry {
            reread::if_due(&store, id, &task.meter(0))?;
        }
        found.copies.retain(|copy| copy.root.agent.name() == to.program.name());
        to.has_session = !found.copies.is_empty();

        let (mut result, config) = match &params.at_entry_id {
            None => {
                let plan = self.plan_with_copies(&store, &params, &to, std::mem::take(&mut found.copies), task)?;
                if is_dry {
                    (plan.result, None)
                } else {
                    let commit = store.read(|reader| plan.stage(self, reader, params.save))?;
                    store.write(commit)?
                }
            }
            Some(entry) => self.resume_fork(&store, &params, entry, &to, task)?,
        };
        if config.as_ref().is_some_and(ValidConfig::is_complete) {
            self.update_active_config(&result.session_id, |_| config);
        }
        result.warnings.splice(..0, found.into_warnings());
        Ok(result)
    }

    /// Plans a resume that may reuse one of the agent's `copies`, preferring the one that has most of the session.
    fn plan_with_copies(
        &self,
        store: &Store,
        params: &ResumeParams,
        to: &Destination,
        copies: Vec<Tree>,
        task: &Task,
    ) -> Result<Plan> {
        let checked = store.read(|reader| self.check_resume(reader, &params.session_id, params, to))?;
        let (meter, mut found) = (task.meter(0), Vec::new());
        for tree in copies {
            let state = Importer::run(store, &meter, 1, |importer| {
                // The agent would send an erased secret to its model again.
                for source in tree.copies().flat_map(|copy| &copy.sources) {
                    if leaks::are_in(&source.input, &importer.erasures.secrets)? {
                        return Ok(None);
                    }
                }
                state_of(&importer, &tree.root, &checked.session, &to.cwd)
            })?;
            found.push(FoundCopy { tree, state });
        }
        let left_out = |state: &CopyState| state.written.as_ref().and_then(|it| it.fit).map(|fit| fit.left_out_tokens);
        let rank = |state: &CopyState| (state.reached, !state.is_reconfigured, Reverse(left_out(state)));
        found.sort_by_key(|copy| Reverse(copy.state.as_ref().map(rank)));
        store.read(|reader| self.plan(reader, checked, params, (to, &found), task))
    }

    fn plan(
        &self,
        reader: &Reader<'_>,
        Checked { stored, session, restored, choice }: Checked,
        params: &ResumeParams,
        (to, copies): (&Destination, &[FoundCopy]),
        task: &Task,
    ) -> Result<Plan> {
        let target = Target {
            program: to.program,
            context: choice.context(&self.settings.contexts),
            choice,
            home: to.home.clone(),
            cwd: Some(to.cwd.clone()),
            purpose: Purpose::Resume { copies },
            max_tokens: params.max_tokens,
        };
        let export = prepare(reader, &snapshot(reader, &stored.id, task)?, session.clone(), target, None, task)?;
        let result = self.describe_resume(&session, &restored, to.program, export.describe()?)?;
        Ok(Plan { session: stored, restored, result, export })
    }

    /// The fork is published in the transaction that resumes it, so it is never seen unless all goes well.
    fn resume_fork(
        &self,
        store: &Store,
        params: &ResumeParams,
        entry: &EntryId,
        to: &Destination,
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
            let plan =
                self.plan(writer, self.check_resume(writer, &fork.session_id, params, to)?, params, (to, &[]), task)?;
            if params.dry_run == Some(true) {
                dry_result = Some(plan.result);
                return Err(Error::new(ErrorKind::Cancelled, "a dry run is undone"));
            }
            let commit = plan.stage(self, writer, params.save)?;
            commit(writer)
        });
        match dry_result {
            Some(result) => Ok((result, None)),
            None => outcome,
        }
    }

    /// Chooses the config for this agent, and checks it as a switch would.
    fn check_resume(
        &self,
        reader: &Reader<'_>,
        id: &SessionId,
        params: &ResumeParams,
        to: &Destination,
    ) -> Result<Checked> {
        let (stored, agents) = (reader.live_session(id)?, AgentConfigs::load(reader, id)?);
        let saved = agents.config_for(to.program, stored.log.state.config.clone().unwrap_or_default());
        let is_from_other_agent = agents.source_of(&saved, to.program) == ConfigSource::OtherAgent;
        let mut overrides = params.overrides.clone().unwrap_or_default();
        // If the caller names only a model, and the agent cannot use the saved provider, the model must be one of the
        // agent's own provider.
        if let Some(provider) = &to.setup.provider
            && overrides.model.is_given()
            && !overrides.provider.is_given()
            && saved
                .provider()
                .is_none_or(|it| !to.program.can_use_provider(&it, &to.setup, agents.source_of(&saved, to.program)))
        {
            overrides.provider = Patch::Set(Json::of(provider));
        }
        let wanted = saved.clone().overridden(overrides.clone());
        let is_known = |provider: &String| {
            is_from_other_agent && !overrides.provider.is_given()
                || to.setup.lists_provider(provider)
                || agents.has_carried_to(&wanted)
        };
        // Some files name no model, and the user should not have to make one up.
        let is_as_imported =
            reader.profile(id)?.origin.is_some() && !overrides.provider.is_given() && !overrides.model.is_given();
        let options = RestoreOptions {
            model_need: if is_as_imported { ModelNeed::Optional } else { ModelNeed::Required },
            overrides: Some(&overrides),
            // An agent is started with our own mapping of the approval mode, and never with the settings themselves.
            uses_settings: false,
            known_provider: wanted.provider().filter(is_known),
            ..RestoreOptions::new(&None, &params.accept)
        };
        let is_restored = stored.log.state.config.as_ref() != Some(&saved);
        let mut restored = self.restore_config(reader, id, Some(saved), options)?;
        let mut session = reader.describe(stored.clone())?;
        let config = restored.config.to_stored();
        if !Json::of(&config).node().same_value(Json::of(&session.config).node()) {
            session.config = Some(config.clone());
        }
        let lacks_key = !to.has_session
            && restored.config.provider().is_some_and(|it| !to.program.may_have_key(it, &to.setup, &to.home));
        let source = match agents.source_of(&config, to.program) {
            // The same agent on another machine has chosen it.
            ConfigSource::SameAgent if lacks_key && !overrides.provider.is_given() => ConfigSource::OtherAgent,
            ConfigSource::OtherAgent if overrides.provider.is_given() => ConfigSource::Caller,
            source => source,
        };
        let choice = LaunchConfig::new(to.program, to.setup.clone(), config, source, overrides.model.is_given());
        // The user need not be warned of a change back to this agent's earlier config, nor of a provider that is not
        // used.
        if is_restored || choice.objection.is_some() {
            restored.warnings.retain(|warning| warning.kind != WarningKind::ConfigChanged);
        }
        Ok(Checked { stored, session, restored, choice })
    }

    fn describe_resume(
        &self,
        session: &Session,
        restored: &Restored,
        program: &'static dyn Program,
        export: ExportResult,
    ) -> Result<ResumeResult> {
        let ExportResult {
            files,
            losses,
            notable_losses: Some(notable_losses),
            size: Some(size),
            native_id: Some(native_id),
            resume: Some(resume),
            ..
        } = export
        else {
            return Err(Error::export("the agent has no command to resume with"));
        };
        let mut env = session.bindings.env(&session.session_id, &self.policy().env_prefix);
        let variables = program.variables(&restored.config.to_stored());
        env.extend(variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
        let warnings = restored.warnings.iter().map(|warning| warning.message.clone()).collect();
        let session_id = session.session_id.clone();
        let resume = ResumeCommand::new(resume.cwd, resume.commands, &env);
        Ok(ResumeResult {
            session_id,
            agent: Format::Agent(program),
            files,
            losses,
            notable_losses,
            size,
            native_id,
            resume,
            env,
            warnings,
        })
    }
}

impl Destination {
    fn new(program: &'static dyn Program, folder: Option<String>) -> Result<Self> {
        let (cwd, home) = (working_folder(folder)?, program.layout().home()?);
        Ok(Self { program, setup: program.read_settings(&home)?, home, cwd, has_session: false })
    }
}

impl Plan {
    /// Writes the files beside their places, and returns what is left to do in a transaction.
    fn stage<'s>(
        self,
        service: &'s Service,
        reader: &Reader<'_>,
        save: Option<bool>,
    ) -> Result<impl FnOnce(&Writer<'_>) -> Result<(ResumeResult, Option<ValidConfig>)> + use<'s>> {
        let Self { session, restored, result, export } = self;
        let ready = export.stage(reader)?;
        Ok(move |writer: &Writer<'_>| {
            let mut now = writer.live_session(&session.id)?;
            if !now.log.is_still(&session.log) {
                return Err(kept_changing(&session.id));
            }
            service.use_config(writer, &mut now, &restored, save)?;
            if let Some(cwd) = &result.resume.cwd {
                projects::add_sighting_on_resume(writer, &now.id, cwd)?;
            }
            writer.mark_used(&now.id, &now.log)?;
            ready.commit(writer)?;
            Ok((result, Some(restored.config)))
        })
    }
}

pub(super) fn working_folder(folder: Option<String>) -> Result<String> {
    let message = match folder {
        // An agent files a session under its folder's name as the system gives it.
        Some(folder) if Path::new(&folder).is_dir() => {
            return Ok(paths::usual_spelling(Path::new(&folder)).to_string_lossy().into_owned());
        }
        Some(folder) => format!("the folder {folder} is not there"),
        None => "the session has no folder".to_owned(),
    };
    Err(Error::in_param(FieldProblem::new("cwd", ProblemCode::FolderMissing, message)))
}
