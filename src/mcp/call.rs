//! What each tool is given for one call.

use std::sync::Arc;

use serde::Deserialize;

use crate::model::error::Result;
use crate::service::connection::locations::Locations;
use crate::service::recall::Recall;
use crate::service::task::Task;

/// Where the sessions are, and which project is served.
pub struct ServedProject {
    pub locations: Locations,
    pub folder: String,
}

/// One call of a tool.
pub struct Call {
    pub served: Arc<ServedProject>,
    /// The agent's id for the session that makes the call, if the agent has sent it.
    pub caller: Option<String>,
    pub task: Task,
}

impl Call {
    /// Opens the store. Each call does so anew, so the server needs no restart after a restore or an upgrade.
    pub fn open(&self, scope: Scope) -> Result<Recall> {
        let project = match scope {
            Scope::ThisProject => Some(self.served.folder.as_str()),
            Scope::AllProjects => None,
        };
        Recall::open(&self.served.locations, project, self.caller.as_deref())
    }
}

/// The argument `allProjects`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(from = "bool")]
pub enum Scope {
    #[default]
    ThisProject,
    AllProjects,
}

impl From<bool> for Scope {
    fn from(all_projects: bool) -> Self {
        if all_projects { Self::AllProjects } else { Self::ThisProject }
    }
}
