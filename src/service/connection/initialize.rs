//! `initialize` and `host/update`: a client says who it is and what it can run, and the database is opened.

use std::path::Path;
use std::sync::{Mutex, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::locations::Locations;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::problem::FieldProblem;
use crate::model::project;
use crate::model::restore::{Host, Policy};
use crate::service::{Service, lock};
use crate::store::{Access, Store};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InitializeParams {
    pub client_info: ProgramInfo,
    /// The folder that the client has open. The last active session is remembered for it.
    pub workspace: Option<String>,
    pub host: Option<Host>,
}

impl InitializeParams {
    pub fn of_command_line() -> Self {
        Self { client_info: ProgramInfo { name: "threadkeep".to_owned(), version: None }, workspace: None, host: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramInfo {
    pub name: String,
    pub version: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateHostParams {
    /// It replaces all that was declared before.
    pub host: Host,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct UpdateHostResult {
    /// What the new host cannot run of the active config. The session stays active; switch again to repair it.
    pub problems: Vec<FieldProblem>,
}

impl Service {
    pub fn open(locations: &Locations, params: InitializeParams) -> Result<Self> {
        Self::open_with(locations, params, Store::open)
    }

    /// Falls back to reading only, if the database cannot be written. That suits a single command. A sidecar must not
    /// use it, since it would stay read-only after the user has fixed the permissions.
    pub fn open_even_if_read_only(locations: &Locations, params: InitializeParams) -> Result<Self> {
        let open =
            |path: &Path| Store::open(path).or_else(|error| Store::open_for(Access::ReadOnly, path).or(Err(error)));
        Self::open_with(locations, params, open)
    }

    fn open_with(locations: &Locations, params: InitializeParams, open: fn(&Path) -> Result<Store>) -> Result<Self> {
        let settings = locations.settings()?;
        let policy = Policy::new(&params.host.unwrap_or_default(), &settings.providers)?;
        let database = locations.database()?;
        let store = open(&database)?
            .for_client(&params.client_info.name, &settings.prices)
            .with_folder_map(settings.folder_map());
        Ok(Self {
            access: store.access(),
            store: Mutex::new(store),
            database,
            client: params.client_info.name,
            workspace: params.workspace.as_deref().map(project::key).unwrap_or_default(),
            policy: Mutex::new(policy.into()),
            key_file: locations.key_file(&settings),
            settings,
            spare: Mutex::default(),
            active: Mutex::default(),
            subscription: Mutex::default(),
            unsent_pages: Mutex::default(),
            indexer: Mutex::default(),
            syncer: OnceLock::new(),
        })
    }

    pub fn update_host(&self, params: UpdateHostParams) -> Result<UpdateHostResult> {
        let policy = Policy::new(&params.host, &self.settings.providers)?;
        let refusal = self.active().config.and_then(|config| policy.check(&config.to_stored()).err());
        *lock(&self.policy) = policy.into();
        Ok(UpdateHostResult { problems: refusal.map(|refusal| refusal.field_problems().to_vec()).unwrap_or_default() })
    }

    /// The session that this client last switched to in this workspace.
    pub fn last_session(&self) -> Result<Option<SessionId>> {
        self.store().read(|reader| reader.last_session(&self.client, &self.workspace))
    }
}
