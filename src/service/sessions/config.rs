//! Restoring and saving a session's config, for every call that does either.

use crate::model::config::{Config, ConfigField, Overrides};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::record::Record;
use crate::model::restore::{Consents, Grant, ModelNeed, Restore, Restored, ValidConfig, Warning, loosenings};
use crate::model::time::Time;
use crate::service::Service;
use crate::store::{Log, Reader, StoredSession, Writer};

/// What a caller says about restoring a config.
pub(in crate::service) struct RestoreOptions<'a> {
    pub overrides: Option<&'a Overrides>,
    pub accept: &'a [ConfigField],
    pub required_bindings: &'a [String],
    /// Whether the caller is given the `settings` to act on.
    pub uses_settings: bool,
    pub model_need: ModelNeed,
    /// A provider that passes although it is not in the list.
    pub known_provider: Option<String>,
}

impl<'a> RestoreOptions<'a> {
    pub fn new(overrides: &'a Option<Overrides>, accept: &'a Option<Vec<ConfigField>>) -> Self {
        let accept = accept.as_deref().unwrap_or_default();
        Self {
            overrides: overrides.as_ref(),
            accept,
            required_bindings: &[],
            uses_settings: true,
            model_need: ModelNeed::Required,
            known_provider: None,
        }
    }
}

impl Service {
    /// Checks that this host can run `stored`, once the caller's overrides are applied. `stored` is the config of the
    /// session `id`, or an earlier one. Nothing is written.
    pub(in crate::service) fn restore_config(
        &self,
        reader: &Reader<'_>,
        id: &SessionId,
        stored: Option<Config>,
        options: RestoreOptions<'_>,
    ) -> Result<Restored> {
        self.policy().knowing(options.known_provider).restore(Restore {
            stored: stored.unwrap_or_default(),
            overrides: options.overrides.cloned().unwrap_or_default(),
            accept: options.accept,
            consents: &reader.consents(id)?,
            known: reader.known_config(id, &self.client)?.as_ref(),
            uses_settings: options.uses_settings,
            model_need: options.model_need,
            bindings: &reader.profile(id)?.bindings,
            required_bindings: options.required_bindings,
        })
    }

    /// Stores a checked config: in the log, as what this client last knew, and with the consents that the call gave.
    pub(in crate::service) fn save_config(
        &self,
        writer: &Writer<'_>,
        session: &mut StoredSession,
        restored: &Restored,
    ) -> Result<()> {
        writer.add_consents(&session.id, &restored.consents)?;
        writer.set_known_config(&session.id, &self.client, &restored.config.to_stored())?;
        log_config(writer, &mut session.log, Some(&restored.config), &Time::now())
    }

    /// Like [`Self::save_config`], unless the caller passed `save: false`. Then the log stays as it is, and the
    /// overrides count as no consent. What the user has accepted is still stored.
    pub(in crate::service) fn use_config(
        &self,
        writer: &Writer<'_>,
        session: &mut StoredSession,
        restored: &Restored,
        save: Option<bool>,
    ) -> Result<()> {
        if save.unwrap_or(true) {
            return self.save_config(writer, session, restored);
        }
        writer.add_consents(&session.id, &Consents { given: Vec::new(), ..restored.consents.clone() })?;
        writer.set_known_config(&session.id, &self.client, &restored.config.to_stored())
    }

    /// Saves a config that the caller has given whole.
    pub(in crate::service) fn save_given_config(
        &self,
        writer: &Writer<'_>,
        (id, log): (&SessionId, &mut Log),
        config: Option<&ValidConfig>,
        now: &Time,
    ) -> Result<()> {
        let before = log.state.config.clone().unwrap_or_default();
        log_config(writer, log, config, now)?;
        let Some(logged) = &log.state.config else { return Ok(()) };
        let mut given = Grant::values_of(logged, &ConfigField::ALL);
        // A caller that reads the config, changes the model and writes it all back has not chosen the settings.
        given.retain(|grant| grant.field != ConfigField::Settings || !logged.agrees_with(&before, grant.field));
        writer.add_consents(id, &Consents::given(given))?;
        writer.set_known_config(id, &self.client, logged)
    }
}

/// Adds `config` to the log, if it differs from the present one. A caller's config reaches a log only through this
/// function, and the type `ValidConfig` proves that it was checked.
pub(super) fn log_config(writer: &Writer<'_>, log: &mut Log, config: Option<&ValidConfig>, now: &Time) -> Result<()> {
    let config = config.map(ValidConfig::to_stored);
    if Json::of(&config).node().same_value(Json::of(&log.state.config).node()) {
        return Ok(());
    }
    writer.append(log, vec![Record::config(config, Some(now.clone()))])
}

/// Returns the warnings of `restored`, and one for each way in which it allows more than `previous`.
pub(in crate::service) fn with_loosenings(previous: Option<&Config>, restored: &Restored) -> Vec<Warning> {
    let mut warnings = previous.map(|previous| loosenings(previous, &restored.config.to_stored())).unwrap_or_default();
    warnings.retain(|warning| restored.warnings.iter().all(|other| other.kind != warning.kind));
    warnings.extend(restored.warnings.iter().cloned());
    warnings
}
