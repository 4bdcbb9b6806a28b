//! `session/patch`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::get::SessionResult;
use crate::model::attribute::{Bindings, Change, Plan, key};
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::patch::Patch;
use crate::model::record::Record;
use crate::model::restore::{Grant, ValidConfig};
use crate::model::time::Time;
use crate::service::Service;
use crate::store::{Log, Writer};

/// An absent field stays, null clears it, and a value replaces it whole.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PatchParams {
    pub session_id: SessionId,
    #[serde(default)]
    #[schemars(with = "Patch<ValidConfig>")]
    pub config: Patch<Config>,
    #[serde(default)]
    pub cwd: Patch<String>,
    #[serde(default)]
    pub title: Patch<String>,
    #[serde(default)]
    pub persona: Patch<String>,
    #[serde(default)]
    pub bindings: Patch<Bindings>,
    #[serde(default)]
    pub plans: Patch<Vec<Plan>>,
    #[serde(default)]
    pub tags: Patch<Vec<String>>,
    #[serde(default)]
    pub metadata: Patch<Json>,
}

impl Service {
    pub fn patch(&self, params: PatchParams) -> Result<SessionResult> {
        fn change<T: Serialize>(key: &str, patch: Patch<T>) -> Option<Change> {
            patch.change().map(|value| Change::new(key, &value))
        }

        let PatchParams { session_id: id, config, cwd, title, persona, bindings, plans, tags, metadata } = params;
        let check = |config: Option<Config>| config.map(|config| self.policy.check(&config)).transpose();
        let config = config.change().map(check).transpose()?;
        let changes = [
            change(key::CWD, cwd),
            change(key::TITLE, title),
            change(key::PERSONA, persona),
            change(key::BINDINGS, bindings),
            change(key::PLANS, plans),
            change(key::TAGS, tags),
            change(key::METADATA, metadata),
        ];

        let now = Time::now();
        let session = self.store().write(|writer| {
            let mut log = writer.live_session(&id)?.log;
            if let Some(config) = &config {
                set_config(writer, &id, &mut log, config.as_ref(), &now)?;
            }
            writer.change_attributes(&id, changes.into_iter().flatten().collect(), Some(&now))?;
            writer.publish(&id, &log)
        })?;
        if let Some(config) = config {
            self.follow_config(&id, config);
        }
        Ok(SessionResult { session })
    }
}

/// The only way in which a caller's config reaches a log, and it takes none that is unchecked.
pub(in crate::service) fn set_config(
    writer: &Writer<'_>,
    session: &SessionId,
    log: &mut Log,
    config: Option<&ValidConfig>,
    now: &Time,
) -> Result<()> {
    let config = config.map(ValidConfig::to_stored);
    writer.add_consents(session, &config.as_ref().map(Grant::needed_by).unwrap_or_default())?;
    if Json::of(&config).node().same_value(Json::of(&log.state.config).node()) {
        return Ok(());
    }
    writer.append(log, vec![Record::config(config, Some(now.clone()))])
}
