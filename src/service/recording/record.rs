//! Recording a session that an ACP agent runs, and finding it again.

use crate::model::accounts::CostReport;
use crate::service::projects;
use std::collections::HashSet;
use std::ops::ControlFlow;

use crate::model::attribute::{Change, key};
use crate::model::config::{Config, ConfigField};
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::record::{Op, Record};
use crate::model::recording::{self, AcpLink, Batch};
use crate::model::restore::{Consents, Grant};
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::conversation::additions::{Additions, NewEntry};
use crate::service::conversation::window::whole_window;
use crate::service::sessions::create::refuse_taken;
use crate::store::{Log, Reader};

/// The config fields that the user chooses in the agent itself. The approval mode is not one: we only derive it from
/// the agent's mode.
const CHOSEN_FIELDS: [ConfigField; 3] = [ConfigField::Provider, ConfigField::Model, ConfigField::Settings];

/// What it takes to go on with a stored session.
pub struct Saved {
    pub session: Session,
    /// The agent's session to go on in. It is `None` too if the conversation has since been changed elsewhere, which
    /// that agent cannot know.
    pub link: Option<AcpLink>,
    /// Whether the user chose the config's settings through the proxy, or has accepted them.
    pub has_consent: bool,
    /// The cost that an agent's next running total has to start from.
    pub spent: f64,
}

impl Service {
    /// Commits all of `batch` or none. Its config is what the agent reports, so like an import's it may be incomplete.
    pub fn record(&self, id: &SessionId, batch: &Batch) -> Result<()> {
        let now = Time::now();
        let mut changes = Vec::new();
        changes.extend(batch.link.as_ref().map(|link| Change::new(key::ACP, link)));
        changes.extend(batch.title.as_ref().map(|title| Change::new(key::AUTO_TITLE, title)));

        self.store().write(|writer| {
            let mut log = match &batch.start {
                // A subagent's id is derived, so it may be one that has worked before.
                Some(start) if start.parent.is_none() || writer.find(id)?.is_none() => {
                    refuse_taken(writer, id)?;
                    changes.extend([
                        Change::new(key::CREATED_AT, &now),
                        Change::new(key::CWD, &start.cwd),
                        Change::new(key::PARENT, &start.parent),
                    ]);
                    writer.new_log()?
                }
                _ => writer.live_session(id)?.log,
            };
            if let Some(directories) = &batch.directories
                && *directories != directories_of(writer, id)?
            {
                changes.push(Change::new(key::ADDITIONAL_DIRECTORIES, directories));
            }
            let chosen = batch.config.as_ref().map(|config| Grant::values_of(config, &CHOSEN_FIELDS));
            writer.add_consents(id, &Consents::given(chosen.unwrap_or_default()))?;
            if let Some(config) = &batch.config {
                writer.set_known_config(id, &self.client, config)?;
            }
            let additions = additions_of(writer, (id, &log), batch, &now)?;
            if !additions.is_empty() {
                additions.write(writer, &mut log)?;
                writer.save_state(&log)?;
            }
            if !changes.is_empty() {
                writer.change_attributes(id, changes, Some(&now))?;
                if batch.start.is_some() {
                    projects::add_sighting(writer, id)?;
                }
                writer.publish(id, &log)?;
            }
            writer.mark_used(id, &log)
        })
    }

    /// `None` if there is no such session, and an error if it is in the trash.
    pub fn saved(&self, id: &SessionId) -> Result<Option<Saved>> {
        self.store().read(|reader| {
            if reader.find(id)?.is_none() {
                return Ok(None);
            }
            let stored = reader.live_session(id)?;
            let is_current = was_last_changed_live(reader, &stored.log)?;
            let link = match reader.attribute(id, key::ACP)? {
                Some(link) if is_current => link.decode().ok(),
                _ => None,
            };
            let config = stored.log.state.config.clone().unwrap_or_default();
            let recorded = reader.config_noted_by(id, &self.client)?;
            // Another client's own settings are not the user's choice in this agent.
            let has_consent = recorded.is_some_and(|recorded| recorded.agrees_with(&config, ConfigField::Settings))
                || reader.consents(id)?.accepted.contains(&Grant::of(&config, ConfigField::Settings));
            let spent = stored.log.state.accounts.origin_agent_total().known_cost();
            Ok(Some(Saved { session: reader.describe(stored)?, link, has_consent, spent }))
        })
    }

    /// The folders beside its own that an editor last opened a session with.
    pub fn additional_directories(&self, id: &SessionId) -> Result<Vec<String>> {
        self.store().read(|reader| directories_of(reader, id))
    }

    /// Whether a session has this id, even in the trash.
    pub fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.store().read(|reader| Ok(reader.find(id)?.is_some()))
    }

    /// The ids of `agent`'s own sessions that have ever been recorded.
    pub fn recorded_sessions_of(&self, agent: &str) -> Result<HashSet<String>> {
        self.store().read(|reader| reader.acp_sessions_of(agent)).map(HashSet::from_iter)
    }

    /// The end of the active branch, from the last entry that `is_first` accepts.
    pub fn last_entries(&self, id: &SessionId, is_first: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
        self.store().read(|reader| {
            let (log, mut entries) = (reader.session(id)?.log, Vec::new());
            reader.each_entry_before(&log, log.state.tip.length, |stored| {
                let entry = stored.decode()?;
                let flow = if is_first(&entry) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
                entries.push(entry);
                Ok(flow)
            })?;
            entries.reverse();
            Ok(entries)
        })
    }

    pub fn whole_window(&self, id: &SessionId) -> Result<Vec<Entry>> {
        self.store().read(|reader| whole_window(reader, &reader.session(id)?.log))
    }
}

fn additions_of(
    reader: &Reader<'_>,
    (session, log): (&SessionId, &Log),
    batch: &Batch,
    now: &Time,
) -> Result<Additions> {
    let mut additions = Additions::new(session, log);
    let is_news = |config: &&Config| !Json::of(config).node().same_value(Json::of(&log.state.config).node());
    if let Some(config) = batch.config.as_ref().filter(is_news) {
        additions.record(Record::config(Some(config.clone()), Some(now.clone())));
    }
    for entry in batch.entries.iter().cloned() {
        let id = entry.id.clone().unwrap_or_else(EntryId::generate);
        match reader.node(log, &id)? {
            None => additions.add(NewEntry::new(session, id, entry)),
            Some(_) if reader.placeholder(log, &id)?.is_some() => additions.revise(id, entry),
            // An agent may still correct what it has finished.
            Some(_) => additions.record(Record::revise(id, Entry { partial: false, ..entry })),
        }
    }
    if let Some(total) = batch.total_cost {
        additions.record(Record::cost(CostReport::Own(total), Some(now.clone())));
    }
    Ok(additions)
}

/// Whether the last change to the conversation came through the ACP proxy.
fn was_last_changed_live(reader: &Reader<'_>, log: &Log) -> Result<bool> {
    for seq in log.all().rev() {
        let mut last = None;
        reader.each_record(log, seq..=seq, |stored| {
            last = Some(stored.record.header().op.clone());
            Ok(())
        })?;
        match last.filter(Op::is_conversation) {
            Some(Op::Entry { id, .. } | Op::Revise { id, .. }) => return Ok(recording::is_live(&id)),
            Some(_) => return Ok(false),
            None => {}
        }
    }
    Ok(true)
}

fn directories_of(reader: &Reader<'_>, id: &SessionId) -> Result<Vec<String>> {
    Ok(reader.attribute(id, key::ADDITIONAL_DIRECTORIES)?.and_then(|value| value.decode().ok()).unwrap_or_default())
}
