//! Says which config values of schema version 1 a caller on this machine gave, and which config its clients knew.
//! That version noted neither.

use crate::model::config::ConfigField;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::restore::{Consents, Grant};
use crate::store::Writer;
use crate::store::local_state::EARLIER_CLIENTS;

/// If a session was not imported from an agent, a caller on this machine probably gave its config. But it may have come
/// in a bundle, so its `settings`, and whatever still needs consent, stay marked as imported.
pub fn fill(writer: &Writer<'_>) -> Result<()> {
    for id in writer.values::<SessionId>("SELECT id FROM catalog", [])? {
        let Some(config) = writer.session(&id).ok().and_then(|session| session.log.state.config) else { continue };
        writer.set_known_config(&id, EARLIER_CLIENTS, &config)?;
        if !writer.profile(&id).is_ok_and(|profile| profile.origin.is_none()) {
            continue;
        }
        let (needed, consents) = (Grant::needed_by(&config), writer.consents(&id)?);
        let mut given = Grant::values_of(&config, &ConfigField::ALL);
        given
            .retain(|grant| grant.field != ConfigField::Settings && (!needed.contains(grant) || consents.cover(grant)));
        writer.add_consents(&id, &Consents::given(given))?;
    }
    Ok(())
}
