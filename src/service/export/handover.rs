//! Reads an export back, which proves that it can be read and tells how to recognise it later.

use crate::agents::discover::discover;
use crate::agents::{Format, HomeFiles};
use crate::model::attribute::Change;
use crate::model::entry::Entry;
use crate::model::error::{Error, Result};
use crate::model::handover::{self, Conversation, Handover};
use crate::model::id::SessionId;
use crate::model::record::{Facts, Op};
use crate::service::conversation::window::whole_window;
use crate::store::{Reader, StoredSession};

pub fn read_back(
    reader: &Reader<'_>,
    session: &StoredSession,
    files: &HomeFiles,
    format: Format,
    native_id: &str,
) -> Result<(SessionId, Handover)> {
    let unreadable = |why: &dyn std::fmt::Display| Error::export(format!("the export could not be read back: {why}"));
    let findings = discover(files.draft(), Some(format), &|_| Ok(None))?;
    let tree = findings.trees.iter().find(|tree| tree.root.native_id == native_id);
    let tree = tree.ok_or_else(|| {
        findings.failures.first().map_or_else(|| unreadable(&"it holds no session"), |why| unreadable(why))
    })?;

    let (mut written, mut foreign, mut tip, mut reported_cost) = (Conversation::default(), Vec::new(), None, 0.0);
    let mut entries = std::collections::HashMap::new();
    let mut trailing = 0;
    let reading = tree.root.read(&mut |record| {
        written.add(&record);
        trailing = if record.header().op.is_conversation() { 0 } else { trailing };
        match (&record.header().op, record.facts()) {
            (Op::Entry { id, .. }, _) => {
                tip = Some(id.clone());
                if reader.node(&session.log, id)?.is_some() {
                    entries.insert(id.clone(), tip.clone());
                } else {
                    foreign.push(Entry { id: tip.clone(), ..record.body().decode().map_err(|why| unreadable(&why))? });
                }
            }
            (Op::Rewind { to, .. }, _) => tip.clone_from(to),
            (Op::Config, _) | (_, Facts::Usage(_)) => trailing += 1,
            (_, Facts::Cost(total)) => reported_cost = total.amount(),
            _ => {}
        }
        Ok(())
    })?;

    let mut window = whole_window(reader, &session.log)?;
    window.retain(|entry| entry.id.as_ref().is_some_and(|id| !entries.contains_key(id)));
    entries.extend(handover::align(&foreign, &window));
    let state = &session.log.state;
    entries.extend(tip.map(|tip| (tip, state.tip.entry.clone())));
    let cost = state.usage.known_cost() + state.inherited_usage.unwrap_or_default().known_cost();
    let handover = Handover {
        session: session.id.clone(),
        records: state.records,
        head: state.head,
        written,
        trailing,
        entries,
        attributes: reading.attributes.iter().map(Change::hash).collect(),
        unreported_cost: (cost - reported_cost).max(0.0),
    };
    Ok((tree.root.id.clone(), handover))
}
