//! Recognises a file that we exported for an agent, so that what the agent added continues the original.

use std::path::Path;
use std::sync::Arc;

use super::incoming::{Attributes, Incoming};
use crate::model::attribute::key;
use crate::model::error::{Error, Result};
use crate::model::handover::{Conversation, Handover};
use crate::model::record::{Facts, Op, Sink};
use crate::model::source::SafePath;
use crate::store::Store;

/// These describe the original, whatever the agent's copy says.
const OWN_ATTRIBUTES: [&str; 6] = [key::CREATED_AT, key::CWD, key::EDITION, key::FORKED_FROM, key::ORIGIN, key::PARENT];

/// `incoming` as the session that it was exported from, or else as it is.
pub fn resolve(store: &Store, incoming: &Incoming) -> Result<Incoming> {
    let handovers = store.read(|reader| reader.handovers(&incoming.id))?;
    let Some(handover) = latest_that_starts(incoming, handovers)? else { return Ok(incoming.clone()) };

    let mut sources = incoming.sources.clone();
    for source in &mut sources {
        source.name = SafePath::continuation(&incoming.id, &source.name).map_err(Error::import)?;
    }
    let (id, database, native) = (handover.session.clone(), store.path().to_owned(), incoming.read.clone());
    let read = Arc::new(move |sink: Sink<'_>| {
        replay_original(&database, &handover, sink)?;
        let (mut skipped, mut trailing) = (Conversation::default(), handover.trailing);
        let mut reading = native(&mut |record| {
            if skipped.records < handover.written.records {
                skipped.add(&record);
                return Ok(());
            }
            if record.header().op.is_conversation() {
                trailing = 0;
            } else if trailing > 0 && (record.header().op == Op::Config || matches!(record.facts(), Facts::Usage(_))) {
                trailing -= 1;
                return Ok(());
            }
            handover.translate(record).map_err(Error::import)?.map_or(Ok(()), &mut *sink)
        })?;
        if let Attributes::Observed(changes) = &mut reading.attributes {
            changes.retain(|change| {
                !OWN_ATTRIBUTES.contains(&&*change.key) && !handover.attributes.contains(&change.hash())
            });
        }
        Ok(reading)
    });
    Ok(Incoming { id, sources, read, parent: None, ..incoming.clone() })
}

/// Of the exports under this id, the latest whose conversation `incoming` starts with.
fn latest_that_starts(incoming: &Incoming, mut handovers: Vec<Handover>) -> Result<Option<Handover>> {
    if handovers.is_empty() {
        return Ok(None);
    }
    let (mut seen, mut latest) = (Conversation::default(), None);
    let reading = (incoming.read)(&mut |record| {
        seen.add(&record);
        latest = handovers.iter().rposition(|handover| handover.written == seen).or(latest);
        Ok(())
    })?;
    // A bundle is a session in its own right, and says so itself.
    let is_agents_file = matches!(reading.attributes, Attributes::Observed(_));
    Ok(latest.filter(|_| is_agents_file).map(|index| handovers.swap_remove(index)))
}

fn replay_original(database: &Path, handover: &Handover, sink: Sink<'_>) -> Result<()> {
    let store = Store::open(database)?;
    let log = store.read(|reader| reader.session(&handover.session))?.log;
    store.each_record(&log, 1..=handover.records, sink)
}
