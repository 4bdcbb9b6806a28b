//! Gets a session ready for an agent on this machine: the switch's check, and an export if one is needed.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Serialize;

use crate::agents::kit::{Operand, Resume};
use crate::agents::{self, Agent, Format, Program};
use crate::model::attribute::key;
use crate::model::config::Overrides;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::model::recording::Link;
use crate::model::restore::{ConfigField, WarningKind};
use crate::model::session::Session;
use crate::service::Service;
use crate::service::connection::switch::SwitchParams;
use crate::service::export::{ExportResult, ResumeCommand};
use crate::service::import::copies::{AgentCopy, Standing};
use crate::service::sessions::get::SessionParams;
use crate::service::task::Task;
use crate::store::Reader;

#[derive(Clone)]
pub struct ResumeParams {
    pub session_id: SessionId,
    pub agent: &'static dyn Program,
    /// The folder to work in, if not the session's own.
    pub cwd: Option<String>,
    pub overrides: Overrides,
    pub accept: Vec<ConfigField>,
}

/// How to start the agent, which now has the session.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub session_id: SessionId,
    pub agent: Format,
    /// It names no files if the agent had the session already.
    #[serde(flatten)]
    pub export: ExportResult,
    pub env: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Service {
    pub fn own_agent(&self, id: &SessionId) -> Result<Option<&'static dyn Program>> {
        self.store().read(|reader| own_agent(reader, id))
    }

    /// A refusal changes none of the agent's files, and adds to the store only what the agents had added.
    pub fn resume(&self, params: ResumeParams, task: &Task) -> Result<Launch> {
        let ResumeParams { session_id, agent, cwd, overrides, accept } = params;
        let session = self.get(SessionParams { session_id: session_id.clone() })?.session;
        let cwd = working_folder(cwd.or_else(|| Some(self.settings.local_folder(session.cwd.as_ref()?))))?;
        let (mut copies, mut warnings) = self.take_in_copies(&session, task)?;
        copies.retain(|copy| copy.agent == Format::Agent(agent));

        let switched = self.switch(SwitchParams {
            session_id: session_id.clone(),
            overrides: Some(overrides),
            accept: Some(accept),
            require_bindings: None,
            dry_run: None,
            expected_head: None,
        })?;
        let relevant = switched.warnings.into_iter().filter(|warning| warning.kind != WarningKind::FolderMissing);
        warnings.extend(relevant.map(|warning| warning.message));
        let export = self.hand_over(&switched.session, agent, &copies, cwd, task)?;
        Ok(Launch { session_id, agent: Format::Agent(agent), export, env: switched.env, warnings })
    }

    fn hand_over(
        &self,
        session: &Session,
        agent: &'static dyn Program,
        copies: &[AgentCopy],
        cwd: String,
        task: &Task,
    ) -> Result<ExportResult> {
        let origin = session.origin.as_ref().filter(|origin| origin.format == agent.name());
        let mut spares_original = false;
        for copy in copies {
            let native_id = &copy.incoming.native_id;
            let Some(operand) = Operand::new(native_id) else { continue };
            match self.standing(copy, session, &cwd)? {
                Standing::Current => {
                    let files: &[&Path] =
                        if agent.layout().inbox.is_some() { &[] } else { &[Path::new(&copy.incoming.path)] };
                    let (config, is_native) = (&session.config.clone().unwrap_or_default(), origin.is_some());
                    let commands = agent.resume(&Resume { native_id: operand, files, config, is_native });
                    let resume = Some(ResumeCommand::new(Some(cwd), commands));
                    return Ok(ExportResult { native_id: Some(native_id.clone()), resume, ..ExportResult::default() });
                }
                Standing::Apart => spares_original |= origin.is_some_and(|origin| origin.native_id == *native_id),
                Standing::Behind => {}
            }
        }
        self.export_live(&session.session_id, agent, &cwd, spares_original, task)
    }
}

fn working_folder(folder: Option<String>) -> Result<String> {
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
        if let Some(link) = reader.attribute(&id, key::ACP)?.and_then(|link| link.decode::<Link>().ok()) {
            return Ok(agents::named(&link.agent).and_then(Agent::program));
        }
        next = profile.forked_from.map(|origin| origin.session_id);
    }
    Ok(None)
}
