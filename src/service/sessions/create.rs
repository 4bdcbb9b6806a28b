//! `session/create`. Bindings and all else are stored with the session, in one transaction.

use schemars::JsonSchema;
use serde::Deserialize;

use super::get::SessionResult;
use crate::model::attribute::{Bindings, Change, Plan, key};
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::restore::ValidConfig;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::projects;
use crate::store::Reader;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateParams {
    /// Generated if absent.
    pub session_id: Option<SessionId>,
    #[schemars(with = "Option<ValidConfig>")]
    pub config: Option<Config>,
    /// The project's folder.
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub persona: Option<String>,
    pub bindings: Option<Bindings>,
    pub plans: Option<Vec<Plan>>,
    pub tags: Option<Vec<String>>,
    /// The caller's own data, kept exactly.
    pub metadata: Option<Json>,
    /// Makes it a subagent of that session.
    pub parent_session_id: Option<SessionId>,
}

impl Service {
    pub fn create(&self, params: CreateParams) -> Result<SessionResult> {
        let CreateParams {
            session_id,
            config,
            cwd,
            title,
            persona,
            bindings,
            plans,
            tags,
            metadata,
            parent_session_id,
        } = params;
        let config = config.map(|config| self.policy().check(&config)).transpose()?;
        let (id, now) = (session_id.unwrap_or_else(SessionId::generate), Time::now());
        let attributes = vec![
            Change::new(key::CREATED_AT, &now),
            Change::new(key::CLIENT, &self.client),
            Change::new(key::CWD, &cwd),
            Change::new(key::TITLE, &title),
            Change::new(key::PERSONA, &persona),
            Change::new(key::BINDINGS, &bindings),
            Change::new(key::PLANS, &plans),
            Change::new(key::TAGS, &tags),
            Change::new(key::METADATA, &metadata),
            Change::new(key::PARENT, &parent_session_id),
        ];

        self.store().write(|writer| {
            refuse_taken(writer, &id)?;
            if let Some(parent) = &parent_session_id {
                // This fails if the parent does not exist, or is in the trash.
                writer.live_session(parent)?;
            }
            let mut log = writer.new_log()?;
            self.save_given_config(writer, (&id, &mut log), config.as_ref(), &now)?;
            writer.change_attributes(&id, attributes, Some(&now))?;
            projects::add_sighting(writer, &id)?;
            let session = writer.publish(&id, &log)?;
            writer.mark_used(&id, &log)?;
            Ok(SessionResult { session })
        })
    }
}

/// Fails if a session has the id `id` already.
pub(in crate::service) fn refuse_taken(reader: &Reader<'_>, id: &SessionId) -> Result<()> {
    if reader.find(id)?.is_some() {
        return Err(Error::conflict(format!("session {id} exists; choose another id")));
    }
    Ok(())
}
