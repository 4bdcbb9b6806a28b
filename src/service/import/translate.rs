//! Reads an agent's copy as records of the session that it is linked to.

use crate::agents::kit::{AgentCopy, Reading};
use crate::model::error::Result;
use crate::model::link::Translation;
use crate::model::record::Sink;

/// Gives `sink` the records that `copy` yields, as records of its session.
pub fn read_translated(copy: &AgentCopy, translation: &Translation, sink: Sink<'_>) -> Result<Reading> {
    let mut count = 0;
    copy.read(&mut |record| {
        count += 1;
        if count <= translation.skipped {
            return Ok(());
        }
        match translation.apply(record) {
            Some(record) => sink(record),
            None => Ok(()),
        }
    })
}
