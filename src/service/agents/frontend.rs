//! Resumes a session in a frontend that keeps its sessions in Threadkeep. We only build the command, since the frontend
//! switches to the session itself.

use std::collections::BTreeMap;

use serde::Serialize;

use super::resume::working_folder;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::export::ResumeCommand;
use crate::service::projects;

/// How to start the frontend on the session.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FrontendResume {
    pub session_id: SessionId,
    pub frontend: String,
    pub resume: ResumeCommand,
    pub env: BTreeMap<String, String>,
}

impl Service {
    /// The names of the frontends that `config.toml` has a command for.
    pub fn frontends(&self) -> Vec<String> {
        self.settings.frontends.keys().cloned().collect()
    }

    /// The frontend that made the session, if it has a command.
    pub fn origin_frontend(&self, id: &SessionId) -> Result<Option<String>> {
        let client = self.store().read(|reader| reader.profile(&reader.live_session(id)?.id))?.client;
        Ok(client.filter(|client| self.settings.frontends.contains_key(client)))
    }

    /// `cwd` takes the place of the session's own folder.
    pub fn resume_in_frontend(&self, id: &SessionId, name: &str, cwd: Option<String>) -> Result<FrontendResume> {
        let unknown = || Error::not_found(format!("config.toml has no [frontends.{name}]"));
        let template = &self.settings.frontends.get(name).ok_or_else(unknown)?.command;
        let profile = self.store().read(|reader| reader.profile(&reader.live_session(id)?.id))?;
        let folder = cwd.or(self.store().read(|reader| projects::local_folder(reader, profile.cwd.as_deref()))?);
        let cwd = folder.map(|folder| working_folder(Some(folder))).transpose()?;
        let command = template.fill_in(id, profile.persona.as_deref()).map_err(Error::export)?;

        let prefix = &self.policy().env_prefix;
        let mut env = profile.bindings.env(id, prefix);
        env.extend(profile.persona.map(|persona| (format!("{prefix}PERSONA"), persona)));
        // Its sidecar has to open the database that the session is in.
        let database = std::path::absolute(&self.database).map_err(Error::storage)?;
        env.insert("THREADKEEP_DB".to_owned(), database.to_string_lossy().into_owned());
        let resume = ResumeCommand::new(cwd, vec![command], &env);
        Ok(FrontendResume { session_id: id.clone(), frontend: name.to_owned(), resume, env })
    }
}
