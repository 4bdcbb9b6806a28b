//! The copies that this machine's agents have of one session: taking in what they added, and comparing them.

use super::agents::ReadDatabases;
use super::continuation;
use super::incoming::{Attributes, Incoming, Tree};
use crate::agents::{self, Format};
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::project;
use crate::model::record::Op;
use crate::model::report::ImportStatus;
use crate::model::session::Session;
use crate::service::Service;
use crate::service::task::Task;

/// A session as an agent has it.
pub struct AgentCopy {
    pub agent: Format,
    pub incoming: Incoming,
}

/// How a copy stands to the stored session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It has the same conversation, config and folder.
    Current,
    /// It is the original, and needs only additions.
    Behind,
    Apart,
}

impl Service {
    /// Imports the agents' copies of `session`. Returns them, and what the user should hear of that.
    pub(in crate::service) fn take_in_copies(
        &self,
        session: &Session,
        task: &Task,
    ) -> Result<(Vec<AgentCopy>, Vec<String>)> {
        let exported = self.store().read(|reader| reader.copies_of(&session.session_id))?;
        let (mut copies, mut notes) = (Vec::<AgentCopy>::new(), Vec::new());
        for agent in agents::programs() {
            let origin = session.origin.as_ref().filter(|origin| origin.format == agent.name());
            if origin.is_none() && exported.is_empty() {
                continue;
            }
            let mut choose = |tree: &mut Tree| {
                let is_copy = exported.contains(&tree.root.id)
                    || origin.is_some_and(|origin| origin.native_id == tree.root.native_id);
                copies.extend(is_copy.then(|| AgentCopy { agent: Format::Agent(agent), incoming: tree.root.clone() }));
                is_copy
            };
            let found = self.import_from(agent, &mut ReadDatabases::default(), &mut choose, task)?;
            notes.extend(found.report.sessions.iter().filter_map(|imported| match imported.status {
                ImportStatus::Extended => Some(format!("what {} had added was imported first", agent.name())),
                ImportStatus::Forked => Some(format!(
                    "the copy in {} went another way, and is kept as session {}",
                    agent.name(),
                    imported.session_id
                )),
                ImportStatus::Created | ImportStatus::Unchanged => None,
            }));
            let is_about_a_copy = |path: &str| {
                found.places.iter().any(|place| place == path) || copies.iter().any(|copy| copy.incoming.path == path)
            };
            let failures = found.failures.iter().filter(|failure| is_about_a_copy(&failure.path));
            notes.extend(failures.map(|failure| format!("later turns may be missing: {failure}")));
        }
        Ok((copies, notes))
    }

    pub(in crate::service) fn standing(&self, copy: &AgentCopy, session: &Session, cwd: &str) -> Result<Standing> {
        let store = self.own_store()?;
        let stored = store.read(|reader| reader.fingerprints(&reader.session(&session.session_id)?.log))?;
        let ours: Vec<_> = stored.iter().filter(|record| record.is_conversation).map(|record| record.digest).collect();

        let resolved = continuation::resolve(&store, &copy.incoming)?;
        let (mut theirs, mut config) = (Vec::new(), None);
        (resolved.read)(&mut |record| {
            theirs.extend(record.header().op.is_conversation().then(|| record.digest()));
            if record.header().op == Op::Config {
                config = Some(record.body_hash());
            }
            Ok(())
        })?;
        let has_config = config == session.config.as_ref().map(Config::hash);
        let is_continued = resolved.sources.iter().any(|source| source.name.is_continuation());
        Ok(if ours == theirs && has_config && is_in_folder(&copy.incoming, cwd)? {
            Standing::Current
        } else if ours.starts_with(&theirs) && !is_continued {
            Standing::Behind
        } else {
            Standing::Apart
        })
    }
}

/// Most agents look for a session only among those of the folder that they run in.
fn is_in_folder(copy: &Incoming, cwd: &str) -> Result<bool> {
    let Attributes::Observed(changes) = (copy.read)(&mut |_| Ok(()))?.attributes else { return Ok(false) };
    let own = changes.iter().rfind(|change| change.key == key::CWD).and_then(|change| change.value.node().string());
    Ok(own.is_none_or(|own| project::key(&own) == project::key(cwd)))
}
