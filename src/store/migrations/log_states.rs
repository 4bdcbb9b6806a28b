//! Derives the state of each log of schema version 1 again, to get its charges, today's prices, and titles without
//! colour codes.

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::log::LogState;
use crate::store::{Log, Writer};

/// A session that is damaged keeps its state, and must not keep the others from opening.
pub fn fill(writer: &Writer<'_>) -> Result<()> {
    for id in writer.values::<SessionId>("SELECT id FROM catalog", [])? {
        let Ok(session) = writer.session(&id) else { continue };
        let mut log =
            Log { state: LogState { tip: session.log.state.tip.clone(), ..LogState::default() }, ..session.log };
        let folded = writer.each_record(&session.log, session.log.all(), |each| {
            let booking = log.state.absorb(&each.record);
            match booking {
                Some(booking) => writer.book(&log, booking),
                None => Ok(()),
            }
        });
        if folded.is_ok() && log.state.head == session.log.state.head && writer.profile(&id).is_ok() {
            writer.save_state(&log)?;
            writer.refresh(&id, &log, None)?;
        }
    }
    Ok(())
}
