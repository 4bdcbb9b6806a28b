//! `session/rewind`: making another entry the end of the active branch. Nothing is deleted.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::window::{self, WindowPage};
use crate::model::config::{Config, ConfigField, Overrides};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::Record;
use crate::model::restore::Warning;
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::sessions::config::{RestoreOptions, with_loosenings};
use crate::service::{Service, expect_head};
use crate::store::{Reader, StoredSession};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RewindParams {
    pub session_id: SessionId,
    /// The entry to end with, on any branch. Null goes back to before the first.
    #[serde(deserialize_with = "required")]
    #[schemars(with = "Nullable<EntryId>")]
    pub entry_id: Option<EntryId>,
    /// Keep the present config, instead of going back to that of the entry.
    pub keep_config: Option<bool>,
    /// As in `session/switch`.
    pub overrides: Option<Overrides>,
    pub accept: Option<Vec<ConfigField>>,
    pub expected_head: Option<Hash>,
}

/// A forgotten `entryId` must not be taken for null, which would empty the window.
fn required<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<EntryId>, D::Error> {
    Option::deserialize(deserializer)
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes a param that is required and may be null")]
enum Nullable<T> {
    Some(T),
    Null,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RewindResult {
    pub session: Session,
    pub warnings: Vec<Warning>,
    /// The window's first page.
    pub window: WindowPage,
}

/// A state of a session to go back to.
pub(in crate::service) struct Target {
    pub entry: Option<EntryId>,
    pub window_start: Option<u64>,
    /// `None` leaves the config as it is.
    pub config: Option<Config>,
}

impl Service {
    pub fn rewind(&self, params: RewindParams) -> Result<RewindResult> {
        let RewindParams { session_id, entry_id, keep_config, overrides, accept, expected_head } = params;
        self.restore_point(&session_id, RestoreOptions::new(&overrides, &accept), expected_head, |reader, session| {
            let config = match &entry_id {
                Some(id) if keep_config != Some(true) => reader.config_at(&session.log, id)?,
                _ => None,
            };
            Ok(Target { entry: entry_id, window_start: None, config })
        })
    }

    /// Restores a branch, its window and its config in one transaction. A config that changes is checked first.
    pub(in crate::service) fn restore_point(
        &self,
        id: &SessionId,
        options: RestoreOptions<'_>,
        expected_head: Option<Hash>,
        target: impl FnOnce(&Reader<'_>, &StoredSession) -> Result<Target>,
    ) -> Result<RewindResult> {
        let (result, config) = self.store().write(|writer| {
            let mut session = writer.live_session(id)?;
            expect_head(&session, expected_head)?;
            let Target { entry, window_start, config } = target(writer, &session)?;
            let node = entry.as_ref().map(|entry| writer.named_node(&session.log, entry)).transpose()?;

            let present = session.log.state.config.clone();
            let stored = config.or(present.clone());
            let is_changed = stored != present || options.overrides.is_some();
            let restored = if is_changed { Some(self.restore_config(writer, id, stored, options)?) } else { None };

            let mut tip = node.map(|node| node.tip).unwrap_or_default();
            tip.marks.restored_start = window_start.or(tip.marks.restored_start);
            if tip != session.log.state.tip {
                writer.append(&mut session.log, vec![Record::rewind(entry, window_start, Some(Time::now()))])?;
            }
            let mut warnings = Vec::new();
            if let Some(restored) = &restored {
                self.save_config(writer, &mut session, restored)?;
                warnings = with_loosenings(present.as_ref(), restored);
            }
            writer.mark_used(id, &session.log)?;
            let window = window::first_page(writer, &session)?;
            let result = RewindResult { session: writer.describe(session)?, warnings, window };
            Ok((result, restored.map(|restored| restored.config)))
        })?;
        if config.is_some() {
            self.update_active_config(id, |_| config);
        }
        Ok(result)
    }
}
