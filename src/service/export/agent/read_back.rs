//! Reads an export back, which proves that it can be read and tells how to recognise it later.

use std::fmt::Display;

use super::{Draft, Export};
use crate::agents::Format;
use crate::agents::discover::discover;
use crate::agents::kit::{AgentCopy, Depth};
use crate::model::accounts::CostReport;
use crate::model::attribute::Change;
use crate::model::config::Config;
use crate::model::entry::Entry;
use crate::model::error::{Error, Result};
use crate::model::link::{Fit, Link, Sent, Written};
use crate::model::record::{Facts, Op};
use crate::service::import::copy::CopyState;

impl Export<'_> {
    /// The link to the copy that `draft` is. It continues `found`, if that is given, with the entries that were `sent`.
    pub(super) fn read_back(
        &self,
        draft: &Draft,
        found: Option<(&AgentCopy, &CopyState)>,
        mut sent: Sent,
        fit: Option<Fit>,
    ) -> Result<Link> {
        let copy = self.copy_in(draft, found.map(|(copy, _)| copy))?;
        let earlier = found.and_then(|(_, state)| state.written.as_ref());
        let mut entries = earlier.map(|earlier| earlier.entries.clone()).unwrap_or_default();
        let (mut tip, mut trailing, mut reported_cost) = (None, 0, 0.0);
        let reading = copy.read(&mut |record| {
            match (&record.header().op, record.facts()) {
                (Op::Entry { id, .. }, _) => {
                    (tip, trailing) = (Some(id.clone()), 0);
                    if !entries.remaps(id) && self.reader.node(self.log(), id)?.is_none() {
                        let entry = Entry::from_stored(record.body().text()).map_err(unreadable)?;
                        entries.insert(id.clone(), sent.counterpart(&entry.item));
                    }
                }
                (Op::Rewind { to, .. }, _) => tip.clone_from(to),
                (Op::Config, _) | (_, Facts::Usage(_)) => trailing += 1,
                (_, Facts::Cost(CostReport::Own(total))) => (reported_cost, trailing) = (total.amount(), trailing + 1),
                _ => {}
            }
            Ok(())
        })?;

        let state = &self.log().state;
        entries.extend(tip.map(|tip| (tip, state.tip.entry.clone())));
        let written = Written {
            native_id: Some(draft.native_id.clone()),
            length: state.conversation_length,
            entries,
            trailing,
            config: self.session.config.as_ref().map(Config::hash),
            is_config_agents_own: self.target.choice.is_agents_own(),
            folder: self.target.cwd.clone(),
            fit,
            attributes: reading.attributes.iter().map(Change::hash).collect(),
            reported_cost: Some(reported_cost),
            is_of_older_reading: false,
            erasures: self.reader.erasure_count(&self.tree[0].id, self.log())?,
        };
        Ok(Link {
            reached: state.conversation_length,
            last_entry: reading.last_entry,
            written: Some(written),
            ..Link::to_origin(&self.tree[0].id, &copy.id, self.target.program.name())
        })
    }

    fn copy_in(&self, draft: &Draft, found: Option<&AgentCopy>) -> Result<AgentCopy> {
        // The draft may hold only the main file of a copy that the agent has.
        if let Some(mut copy) = found.cloned() {
            copy.sources[0].input = draft.files.main()?;
            return Ok(copy);
        }
        let findings =
            discover(draft.files.draft(), Some(Format::Agent(self.target.program)), Depth::All, &|_| Ok(None))?;
        let copy = findings.trees.into_iter().map(|tree| tree.root).find(|copy| copy.native_id == draft.native_id);
        copy.ok_or_else(|| findings.failures.first().map_or_else(|| unreadable("it holds no session"), unreadable))
    }
}

fn unreadable(why: impl Display) -> Error {
    Error::export(format!("the export could not be read back: {why}"))
}
