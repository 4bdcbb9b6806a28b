//! `agent/list`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::agents::{AGENTS, Agent, Format, find_executable};
use crate::model::error::Result;
use crate::service::Service;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct AgentListResult {
    pub agents: Vec<AgentInfo>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentInfo {
    /// What to pass as `agent` or `format`.
    pub agent: Format,
    /// What to show to people.
    pub name: &'static str,
    /// Whether its executable is on the sidecar's PATH. For an agent that is only read: whether it has a folder.
    pub installed: bool,
    /// Whether `session/resume` can get a session ready for it.
    pub can_resume: bool,
    /// Where its executable is.
    pub program: Option<String>,
    /// Those of its session folders and databases that exist.
    pub places: Vec<String>,
}

impl Service {
    pub fn list_agents(&self) -> Result<AgentListResult> {
        let name = |path: PathBuf| path.to_string_lossy().into_owned();
        let describe = |&agent: &&'static dyn Agent| {
            let places: Vec<_> = agent.layout().paths()?.into_iter().filter(|place| place.exists()).map(name).collect();
            let can_resume = agent.program().is_some();
            let program = agent.program().and_then(|it| find_executable(it.executable()));
            let installed = if can_resume { program.is_some() } else { !places.is_empty() };
            Ok(AgentInfo {
                agent: Format::Agent(agent),
                name: agent.display_name(),
                installed,
                can_resume,
                program: program.map(name),
                places,
            })
        };
        Ok(AgentListResult { agents: AGENTS.iter().map(describe).collect::<Result<_>>()? })
    }
}
