//! `session/switch`: makes a session this sidecar's active one, and returns all that is needed to go on with it.
//!
//! A switch has three steps. It checks the session's config, commits the config and builds the reply, and only then
//! makes the session active. Nothing can fail after the commit, so a refused switch changes nothing.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::api::ApiFormat;
use crate::model::config::{ConfigField, Overrides};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::restore::{Restored, ValidConfig, ValueOrigin, Warning, WarningKind};
use crate::model::session::Session;
use crate::service::conversation::window::{self, WindowPage, WindowResult};
use crate::service::projects;
use crate::service::recording::ownership::{self, Ownership};
use crate::service::sessions::config::{RestoreOptions, with_loosenings};
use crate::service::{Service, expect_head};
use crate::store::{Reader, StoredSession};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SwitchParams {
    pub session_id: SessionId,
    /// Repairs to the stored config. They are checked too.
    pub overrides: Option<Overrides>,
    /// False applies `overrides` to this switch alone. By default they are recorded in the log.
    pub save: Option<bool>,
    /// The fields to whose values the user consents.
    pub accept: Option<Vec<ConfigField>>,
    /// Refuse with `missingBinding` unless the session has these bindings.
    pub require_bindings: Option<Vec<String>>,
    /// Hold the session until this sidecar switches away or ends. Refuse with `busy` if another holds it.
    pub exclusive: Option<bool>,
    /// Give the window as `session/window` does with this format.
    pub format: Option<ApiFormat>,
    /// With `format`: as in `session/window`, whose reasoning and data the window may hold.
    pub provider: Option<String>,
    /// Check and answer, but change nothing.
    pub dry_run: Option<bool>,
    /// Refuse with `conflict` unless this is the session's head.
    pub expected_head: Option<Hash>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum SwitchReply {
    Entries(SwitchResult),
    Formatted(FormattedSwitchResult),
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SwitchResult {
    #[serde(flatten)]
    switched: Switched,
    /// The window's first page.
    window: WindowPage,
}

/// The result of a switch with a `format`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FormattedSwitchResult {
    #[serde(flatten)]
    switched: Switched,
    /// The window's first page.
    window: WindowResult,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Switched {
    session: Session,
    /// Where the session's folder is on this machine, if that is not its `cwd`.
    #[serde(skip_serializing_if = "Option::is_none")]
    local_cwd: Option<String>,
    config: ValidConfig,
    /// Where each field of `config` came from.
    #[schemars(with = "BTreeMap<String, ValueOrigin>")]
    origins: BTreeMap<ConfigField, ValueOrigin>,
    /// The session's id and bindings, as variables for the agent's process.
    env: BTreeMap<String, String>,
    warnings: Vec<Warning>,
}

impl Service {
    pub fn switch(&self, params: SwitchParams) -> Result<SwitchReply> {
        if params.provider.is_some() && params.format.is_none() {
            return Err(Error::invalid_param(
                "provider",
                "has a meaning only with `format`; did you mean `overrides`?",
            ));
        }
        let (ownership, busy) = self.ownership_for_switch(&params)?;
        if params.dry_run == Some(true) {
            return self.store().read(|reader| {
                let (session, restored) = self.check_switch(reader, &params)?;
                self.describe_switch(reader, session, restored, busy, &params)
            });
        }
        let (reply, config) = self.store().write(|writer| {
            let (mut session, restored) = self.check_switch(writer, &params)?;
            self.use_config(writer, &mut session, &restored, params.save)?;
            writer.mark_used(&session.id, &session.log)?;
            writer.set_last_session(&self.client, &self.workspace, &session.id)?;
            let config = restored.config.clone();
            Ok((self.describe_switch(writer, session, restored, busy, &params)?, config))
        })?;
        self.activate(params.session_id, config, ownership);
        Ok(reply)
    }

    /// Takes ownership of the session if the switch is exclusive. Otherwise it returns a warning if another process
    /// owns it.
    fn ownership_for_switch(&self, params: &SwitchParams) -> Result<(Option<Ownership>, Option<Warning>)> {
        let id = &params.session_id;
        if self.owns(id) {
            return Ok((None, None));
        }
        if params.exclusive == Some(true) {
            return Ok((Some(self.take_ownership(id)?), None));
        }
        if ownership::is_owned(&self.database, id) {
            let warning = Warning::new(WarningKind::Busy, format!("session {id} is open in another editor"));
            return Ok((None, Some(warning)));
        }
        Ok((None, None))
    }

    /// Checks that the session is not in the trash, has the expected head, and has a config that this host can run.
    fn check_switch(&self, reader: &Reader<'_>, params: &SwitchParams) -> Result<(StoredSession, Restored)> {
        let session = reader.live_session(&params.session_id)?;
        expect_head(&session, params.expected_head)?;
        let required_bindings = params.require_bindings.as_deref().unwrap_or_default();
        let options = RestoreOptions { required_bindings, ..RestoreOptions::new(&params.overrides, &params.accept) };
        let restored = self.restore_config(reader, &session.id, session.log.state.config.clone(), options)?;
        Ok((session, restored))
    }

    /// Builds the reply: the session, its checked config, the agent's environment, any warnings and the window.
    fn describe_switch(
        &self,
        reader: &Reader<'_>,
        stored: StoredSession,
        restored: Restored,
        busy: Option<Warning>,
        params: &SwitchParams,
    ) -> Result<SwitchReply> {
        let session = reader.describe(stored.clone())?;
        let previous = self.active().config.map(|config| config.to_stored());
        let mut warnings = with_loosenings(previous.as_ref(), &restored);
        let folder = projects::local_folder(reader, session.cwd.as_deref())?;
        if let Some(folder) = folder.as_ref().filter(|folder| !Path::new(folder).is_dir()) {
            warnings
                .push(Warning::new(WarningKind::FolderMissing, format!("the session's folder {folder} is not there")));
        }
        warnings.extend(busy);
        let env = session.bindings.env(&session.session_id, &self.policy().env_prefix);
        let local_cwd = folder.filter(|folder| Some(folder) != session.cwd.as_ref());
        let switched =
            Switched { session, local_cwd, config: restored.config, origins: restored.origins, env, warnings };
        Ok(match params.format {
            None => SwitchReply::Entries(SwitchResult { switched, window: window::first_page(reader, &stored)? }),
            Some(format) => {
                let window = window::first_api_page(reader, &stored, format, params.provider.clone())?;
                SwitchReply::Formatted(FormattedSwitchResult { switched, window })
            }
        })
    }
}
