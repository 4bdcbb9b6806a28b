//! Reads an export back with the agent's reader.
//!
//! That proves that it can be read. It also tells which of the session's entries each written one stands for, so that a
//! later import can skip them.

use std::fmt::Display;

use super::{Draft, Export};
use crate::agents::Format;
use crate::agents::discover::discover;
use crate::agents::kit::{AgentCopy, SearchScope, SkimmedRecord};
use crate::model::accounts::CostReport;
use crate::model::attribute::Change;
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::link::{Fit, Link, Sent, Written};
use crate::model::record::{Facts, Op};
use crate::service::import::copy::CopyState;
use crate::store::{Log, Reader};

/// The link to a copy that has been written, without what only a reading of that copy can tell.
pub struct PendingLink {
    copy: AgentCopy,
    log: Log,
    sent: Sent,
    link: Link,
    written: Written,
}

impl Export<'_> {
    /// The link to the copy that `draft` is. It continues `found`, if that is given, with the entries that were `sent`.
    pub(super) fn link_to(
        &self,
        draft: &Draft,
        found: Option<(&AgentCopy, &CopyState)>,
        sent: Sent,
        fit: Option<Fit>,
    ) -> Result<PendingLink> {
        let copy = self.copy_in(draft, found.map(|(copy, _)| copy))?;
        let (id, log) = (&self.tree[0].id, self.log().clone());
        let earlier = found.and_then(|(_, state)| state.written.as_ref());
        let written = Written {
            native_id: Some(draft.native_id.clone()),
            length: log.state.conversation_length,
            entries: earlier.map(|earlier| earlier.entries.clone()).unwrap_or_default(),
            trailing: 0,
            config: self.session.config.as_ref().map(Config::hash),
            is_config_agents_own: self.target.choice.is_from_same_agent(),
            folder: self.target.cwd.clone(),
            fit,
            attributes: Vec::new(),
            reported_cost: Some(0.0),
            is_of_older_reading: false,
            erasures: self.reader.erasure_count(id, &log)?,
        };
        let link = Link { reached: written.length, ..Link::to_origin(id, &copy.id, self.target.program.name()) };
        Ok(PendingLink { copy, log, sent, link, written })
    }

    fn copy_in(&self, draft: &Draft, found: Option<&AgentCopy>) -> Result<AgentCopy> {
        // The draft may hold only the main file of a copy that the agent has.
        if let Some(mut copy) = found.cloned()
            && !self.target.program.imports_under_new_id()
        {
            copy.sources[0].input = draft.files.main()?;
            return Ok(copy);
        }
        let findings =
            discover(draft.files.draft(), Some(Format::Agent(self.target.program)), SearchScope::All, &|_| Ok(None))?;
        let copy = findings.trees.into_iter().map(|tree| tree.root).find(|copy| copy.native_id == draft.native_id);
        copy.ok_or_else(|| findings.failures.first().map_or_else(|| unreadable("it holds no session"), unreadable))
    }
}

impl PendingLink {
    /// Reads the copy, and pairs its entries with the session's.
    pub fn read_back(self, reader: &Reader<'_>) -> Result<Link> {
        let Self { copy, log, mut sent, link, mut written } = self;
        let mut tip = None;
        let reading = copy.skim(&mut |step| {
            match step {
                SkimmedRecord::Entry(id, entry) => {
                    if !written.entries.remaps(&id) && reader.node(&log, &id)?.is_none() {
                        written.entries.insert(id.clone(), sent.counterpart(&entry.item));
                    }
                    (tip, written.trailing) = (Some(id), 0);
                }
                SkimmedRecord::Other(record) => match (&record.header().op, record.facts()) {
                    (Op::Rewind { to, .. }, _) => tip.clone_from(to),
                    (Op::Config, _) | (_, Facts::Usage(_)) => written.trailing += 1,
                    (_, Facts::Cost(CostReport::Own(total))) => {
                        written.reported_cost = Some(total.amount());
                        written.trailing += 1;
                    }
                    _ => {}
                },
            }
            Ok(())
        })?;
        written.entries.extend(tip.map(|tip| (tip, log.state.tip.entry)));
        written.attributes = reading.attributes.iter().map(Change::hash).collect();
        Ok(Link { last_entry: reading.last_entry, written: Some(written), ..link })
    }
}

fn unreadable(why: impl Display) -> Error {
    Error::export(format!("the export could not be read back: {why}"))
}
