//! Reads an export back, which proves that it can be read and tells how to recognise it later.

use crate::model::accounts::CostReport;
use std::collections::HashSet;

use crate::agents::discover::discover;
use crate::agents::kit::Depth;
use crate::agents::{Agent, Format, HomeFiles};
use crate::model::aliases::Aliases;
use crate::model::attribute::Change;
use crate::model::config::Config;
use crate::model::entry::Entry;
use crate::model::error::{Error, Result};
use crate::model::link::{Link, Written, align};
use crate::model::record::{Facts, Op};
use crate::service::conversation::window::whole_window;
use crate::store::{Reader, StoredSession};

/// The link to the copy that `files` are. It is written with `config`.
pub fn link(
    reader: &Reader<'_>,
    session: &StoredSession,
    config: Option<&Config>,
    files: &HomeFiles,
    (agent, native_id): (&'static dyn Agent, &str),
) -> Result<Link> {
    let unreadable = |why: &dyn std::fmt::Display| Error::export(format!("the export could not be read back: {why}"));
    let findings = discover(files.draft(), Some(Format::Agent(agent)), Depth::All, &|_| Ok(None))?;
    let tree = findings.trees.iter().find(|tree| tree.root.native_id == native_id);
    let tree = tree.ok_or_else(|| {
        findings.failures.first().map_or_else(|| unreadable(&"it holds no session"), |why| unreadable(why))
    })?;

    let (mut foreign, mut tip, mut reported_cost) = (Vec::new(), None, 0.0);
    let mut native = HashSet::new();
    let mut trailing = 0;
    let reading = tree.root.read(&mut |record| {
        match (&record.header().op, record.facts()) {
            (Op::Entry { id, .. }, _) => {
                (tip, trailing) = (Some(id.clone()), 0);
                if reader.node(&session.log, id)?.is_some() {
                    native.insert(id.clone());
                } else {
                    foreign.push(Entry { id: tip.clone(), ..record.body().decode().map_err(|why| unreadable(&why))? });
                }
            }
            (Op::Rewind { to, .. }, _) => tip.clone_from(to),
            (Op::Config, _) | (_, Facts::Usage(_)) => trailing += 1,
            (_, Facts::Cost(CostReport::Own(total))) => (reported_cost, trailing) = (total.amount(), trailing + 1),
            _ => {}
        }
        Ok(())
    })?;

    let mut window = whole_window(reader, &session.log)?;
    window.retain(|entry| entry.id.as_ref().is_some_and(|id| !native.contains(id)));
    let mut entries = Aliases::default();
    entries.extend(align(&foreign, &window));
    let state = &session.log.state;
    entries.extend(tip.map(|tip| (tip, state.tip.entry.clone())));
    let length = state.conversation_length;
    let written = Written {
        native_id: Some(native_id.to_owned()),
        length,
        entries,
        trailing,
        config: config.map(Config::hash),
        attributes: reading.attributes.iter().map(Change::hash).collect(),
        reported_cost: Some(reported_cost),
        is_of_older_reading: false,
    };
    Ok(Link {
        reached: length,
        last_entry: reading.last_entry,
        written: Some(written),
        ..Link::to_origin(&session.id, &tree.root.id, agent.name())
    })
}
