//! `initialize`: a client says who it is and what it can run, and the database is opened.

use std::sync::{Mutex, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::locations::Locations;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::project;
use crate::model::restore::{Host, Policy};
use crate::service::Service;
use crate::store::Store;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InitializeParams {
    pub client_info: ProgramInfo,
    /// The folder that the client has open. The last active session is remembered for it.
    pub workspace: Option<String>,
    pub host: Option<Host>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramInfo {
    pub name: String,
    pub version: Option<String>,
}

impl Service {
    pub fn open(locations: &Locations, params: InitializeParams) -> Result<Self> {
        let host = params.host.unwrap_or_default();
        let env_prefix = host.env_prefix.clone().unwrap_or_else(|| "THREADKEEP_".to_owned());
        if env_prefix.starts_with(|c: char| c.is_ascii_digit())
            || env_prefix.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        {
            return Err(Error::invalid_param(
                "host.envPrefix",
                "must be ASCII letters, digits and `_`, and no digit first",
            ));
        }
        let settings = locations.settings()?;
        let policy = Policy::new(&host, &settings.providers);
        let database = locations.database()?;
        Ok(Self {
            store: Mutex::new(Store::open(&database)?),
            database,
            client: params.client_info.name,
            workspace: params.workspace.as_deref().map(project::key).unwrap_or_default(),
            policy,
            settings,
            env_prefix,
            spare: Mutex::default(),
            active: Mutex::default(),
            subscription: Mutex::default(),
            indexer: Mutex::default(),
            syncer: OnceLock::new(),
        })
    }

    /// The session that this client last switched to in this workspace.
    pub fn last_session(&self) -> Result<Option<SessionId>> {
        self.store().read(|reader| reader.last_session(&self.client, &self.workspace))
    }
}
