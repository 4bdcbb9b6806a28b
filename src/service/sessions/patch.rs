//! `session/patch`, and the `patch` of an append.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::log_config;
use crate::model::attribute::{Bindings, Change, Plan, key};
use crate::model::config::{Config, ConfigField, Overrides};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::patch::Patch;
use crate::model::restore::{Consents, Grant, ValidConfig, Warning, follow_provider};
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::projects;
use crate::store::{Reader, StoredSession, Writer};

/// Declares the patch with and without a session's id. serde's `flatten` would let unknown params pass.
macro_rules! patch_params {
    ($($(#[$attribute:meta])* $field:ident: $type:ty,)*) => {
        /// An absent field stays, null clears it, and a value replaces it whole.
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct PatchParams {
            session_id: SessionId,
            $($(#[$attribute])* #[serde(default)] $field: $type,)*
        }

        /// The params of `session/patch`, without the session's id.
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct SessionPatch {
            $($(#[$attribute])* #[serde(default)] pub $field: $type,)*
        }

        impl PatchParams {
            pub fn new(session_id: SessionId, patch: SessionPatch) -> Self {
                Self { session_id, $($field: patch.$field,)* }
            }

            fn split(self) -> (SessionId, SessionPatch) {
                (self.session_id, SessionPatch { $($field: self.$field,)* })
            }
        }
    };
}

patch_params! {
    #[schemars(with = "Patch<ConfigPatch>")]
    config: Patch<Overrides>,
    cwd: Patch<String>,
    title: Patch<String>,
    persona: Patch<String>,
    /// With `merge`, a null value removes that binding.
    bindings: Patch<BTreeMap<String, Option<String>>>,
    plans: Patch<Vec<Plan>>,
    tags: Patch<Vec<String>>,
    metadata: Patch<Json>,
    /// Merge `bindings`, `metadata` and `config` by key, as in RFC 7386.
    merge: Option<bool>,
}

/// A whole config or, with `merge`, some of its fields.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes a param")]
enum ConfigPatch {
    Whole(ValidConfig),
    Fields(Overrides),
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PatchResult {
    pub session: Session,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// A patch that has passed its checks.
pub(in crate::service) struct CheckedPatch {
    changes: Vec<Change>,
    config: Option<ConfigChange>,
    pub warnings: Vec<Warning>,
}

enum ConfigChange {
    Replace(Option<ValidConfig>),
    Merge { patch: Overrides, merged: ValidConfig },
}

impl Service {
    pub fn patch(&self, params: PatchParams) -> Result<PatchResult> {
        let (id, patch) = params.split();
        let (session, checked) = self.store().write(|writer| {
            let mut session = writer.live_session(&id)?;
            let checked = self.check_patch(writer, &session, patch)?;
            Ok((self.apply_patch(writer, &mut session, &checked)?, checked))
        })?;
        self.update_active_after_patch(&id, &checked);
        Ok(PatchResult { session, warnings: checked.warnings })
    }

    pub(in crate::service) fn check_patch(
        &self,
        reader: &Reader<'_>,
        session: &StoredSession,
        patch: SessionPatch,
    ) -> Result<CheckedPatch> {
        fn change<T: Serialize>(key: &str, patch: Patch<T>) -> Option<Change> {
            patch.change().map(|value| Change::new(key, &value))
        }

        let SessionPatch { config, cwd, title, persona, bindings, plans, tags, mut metadata, merge } = patch;
        let merges = merge == Some(true);
        let present = if merges { Some(reader.profile(&session.id)?) } else { None };
        if let Some(present) = &present {
            metadata = metadata.merged_into(present.metadata.as_ref());
        }
        let bindings = match bindings {
            Patch::Set(given) => Patch::Set(bindings_after(given, present.as_ref().map(|present| &present.bindings))?),
            Patch::Clear => Patch::Clear,
            Patch::Leave => Patch::Leave,
        };
        let changes = [
            change(key::CWD, cwd),
            change(key::TITLE, title),
            change(key::PERSONA, persona),
            change(key::BINDINGS, bindings),
            change(key::PLANS, plans),
            change(key::TAGS, tags),
            change(key::METADATA, metadata),
        ];

        let (policy, mut warnings) = (self.policy(), Vec::new());
        let config = match config {
            Patch::Leave => None,
            Patch::Clear => Some(ConfigChange::Replace(None)),
            Patch::Set(mut patch) if merges => {
                let stored = session.log.state.config.clone().unwrap_or_default();
                warnings = follow_provider(&stored, &mut patch);
                Some(ConfigChange::Merge { merged: policy.check(&merged(stored, &patch))?, patch })
            }
            Patch::Set(whole) => Some(ConfigChange::Replace(Some(policy.check(&Config::default().overridden(whole))?))),
        };
        Ok(CheckedPatch { changes: changes.into_iter().flatten().collect(), config, warnings })
    }

    pub(in crate::service) fn apply_patch(
        &self,
        writer: &Writer<'_>,
        session: &mut StoredSession,
        patch: &CheckedPatch,
    ) -> Result<Session> {
        match &patch.config {
            None => {}
            Some(ConfigChange::Replace(config)) => {
                self.save_given_config(writer, (&session.id, &mut session.log), config.as_ref(), &Time::now())?
            }
            Some(ConfigChange::Merge { patch, merged }) => self.save_merged_config(writer, session, patch, merged)?,
        }
        writer.change_attributes(&session.id, patch.changes.clone(), Some(&Time::now()))?;
        if patch.changes.iter().any(|change| change.key == key::CWD) {
            projects::add_sighting(writer, &session.id)?;
        }
        writer.publish(&session.id, &session.log)
    }

    /// Saves a config into which `patch` was merged. The caller has consented only to the fields that it named. The
    /// others keep their origin, and still give their warnings at the next switch.
    fn save_merged_config(
        &self,
        writer: &Writer<'_>,
        session: &mut StoredSession,
        patch: &Overrides,
        config: &ValidConfig,
    ) -> Result<()> {
        let id = &session.id;
        let before = session.log.state.config.clone().unwrap_or_default();
        let mut named = patch.fields();
        // Adding a key to settings from outside must not make all of them the caller's own.
        if before.settings.is_some() && !writer.consents(id)?.cover(&Grant::of(&before, ConfigField::Settings)) {
            named.retain(|&field| field != ConfigField::Settings);
        }
        writer.add_consents(id, &Consents::given(Grant::values_of(&config.to_stored(), &named)))?;
        if let Some(known) = writer.known_config(id, &self.client)? {
            writer.set_known_config(id, &self.client, &merged(known, patch))?;
        }
        log_config(writer, &mut session.log, Some(config), &Time::now())
    }

    /// Applies a patch's config to the active session, if that is `id`. Call it after the patch has been committed.
    pub(in crate::service) fn update_active_after_patch(&self, id: &SessionId, patch: &CheckedPatch) {
        match &patch.config {
            None => {}
            Some(ConfigChange::Replace(config)) => self.update_active_config(id, |_| config.clone()),
            Some(ConfigChange::Merge { patch, .. }) => self.update_active_config(id, |active| {
                let stored = active.as_ref().map(ValidConfig::to_stored).unwrap_or_default();
                self.policy().check(&merged(stored, patch)).ok().or(active)
            }),
        }
    }
}

/// Merges `patch` into `config`. The stored config, the active one and the one that the client knew may each have
/// another provider, so the effects of a new provider are worked out for each.
fn merged(config: Config, patch: &Overrides) -> Config {
    let mut patch = patch.clone();
    follow_provider(&config, &mut patch);
    patch.settings = patch.settings.merged_into(config.settings.as_ref());
    config.overridden(patch)
}

/// The bindings that a patch leaves. `present` is given if the patch merges, and `None` if it replaces them all.
fn bindings_after(given: BTreeMap<String, Option<String>>, present: Option<&Bindings>) -> Result<Bindings> {
    let mut bindings = present.map(|present| present.as_map().clone()).unwrap_or_default();
    for (name, value) in given {
        match value {
            Some(value) => bindings.insert(name, value),
            None if present.is_some() => bindings.remove(&name),
            None => return Err(Error::invalid_param(format!("bindings.{name}"), "may be null only with `merge`")),
        };
    }
    bindings.try_into().map_err(|why| Error::invalid_param("bindings", why))
}
