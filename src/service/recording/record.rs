//! Recording a session that an ACP agent runs, and finding it again.

use std::collections::HashSet;
use std::ops::ControlFlow;

use crate::model::attribute::{Change, key};
use crate::model::config::Config;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::record::{Op, Record};
use crate::model::recording::{self, AcpLink, Batch};
use crate::model::restore::{ConfigField, Grant};
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::conversation::window::whole_window;
use crate::service::sessions::create::refuse_taken;
use crate::store::{Log, Reader};

/// What it takes to go on with a stored session.
pub struct Saved {
    pub session: Session,
    /// Absent too if the conversation has since been changed elsewhere, which that agent cannot know.
    pub link: Option<AcpLink>,
    /// Whether the config's settings were chosen on this machine.
    pub has_consent: bool,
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
            writer.add_consents(id, batch.config.as_ref().and_then(settings_grant).as_slice())?;
            let records = records_of(writer, &log, batch, &now)?;
            if !records.is_empty() {
                writer.append(&mut log, records)?;
            }
            if !changes.is_empty() {
                writer.change_attributes(id, changes, Some(&now))?;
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
            let link = reader.attribute(id, key::ACP)?.filter(|_| is_current).and_then(|link| link.decode().ok());
            let grant = stored.log.state.config.as_ref().and_then(settings_grant);
            let consents = reader.consents(id)?;
            let has_consent = grant.is_some_and(|grant| consents.contains(&grant));
            Ok(Some(Saved { session: reader.describe(stored)?, link, has_consent }))
        })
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

fn settings_grant(config: &Config) -> Option<Grant> {
    Some(Grant { field: ConfigField::Settings, value: config.settings.as_ref()?.to_string() })
}

fn records_of(reader: &Reader<'_>, log: &Log, batch: &Batch, now: &Time) -> Result<Vec<Record>> {
    let is_news = |config: &&Config| !Json::of(config).node().same_value(Json::of(&log.state.config).node());
    let config = batch.config.as_ref().filter(is_news);
    let mut records = Vec::from_iter(config.map(|config| Record::config(Some(config.clone()), Some(now.clone()))));
    let mut parent = log.state.tip.entry.clone();
    for entry in batch.entries.iter().cloned() {
        let id = entry.id.clone().unwrap_or_else(EntryId::generate);
        records.push(match reader.node(log, &id)? {
            Some(_) => Record::revise(id, entry),
            None => Record::entry(id.clone(), parent.replace(id), entry),
        });
    }
    records.extend(batch.total_cost.map(|total| Record::cost(total, Some(now.clone()))));
    Ok(records)
}

fn was_last_changed_live(reader: &Reader<'_>, log: &Log) -> Result<bool> {
    for seq in log.all().rev() {
        let mut last = None;
        reader.each_record(log, seq..=seq, |stored| {
            last = Some(stored.record.header().op.clone());
            Ok(())
        })?;
        match last.filter(Op::is_conversation) {
            Some(Op::Entry { id, .. } | Op::Revise { id }) => return Ok(recording::is_live(&id)),
            Some(_) => return Ok(false),
            None => {}
        }
    }
    Ok(true)
}
