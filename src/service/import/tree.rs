//! Imports one session with its subagents: all of them, or none.

use std::collections::HashMap;
use std::io::BufReader;

use super::continuation;
use super::erasures::Erasures;
use super::incoming::{Attributes, Incoming, Reading, Tree};
use super::plan::{self, Action, Extension, Plan};
use crate::model::attribute::{Change, ForkOrigin, key};
use crate::model::error::{Advice, Details, Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::problem::FileProblem;
use crate::model::record::{Op, Record};
use crate::model::report::{ImportReport, ImportStatus, Imported};
use crate::model::source::{Coverage, SourceInfo};
use crate::service::landing::{Content, Room};
use crate::service::task::Meter;
use crate::store::{Draft, Drafts, Packer, Staging, Store, Writer};

/// How often to plan again when another writer changes a session between the plan and its publication.
const ATTEMPTS: usize = 5;
/// Below this, threads cost more than they save.
const PARALLEL_FROM_BYTES: u64 = 1 << 20;

pub fn import(store: &Store, tree: &Tree, strict: bool, meter: &Meter<'_>) -> Result<(Imported, Vec<FileProblem>)> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let attempt = Attempt { staging: Staging::new(store), meter, room: Room::default(), staged: Vec::new() };
        match attempt.run(store, tree, strict) {
            Err(error) if error.kind == ErrorKind::Conflict && attempts < ATTEMPTS => {}
            outcome => return outcome,
        }
    }
}

struct Attempt<'a> {
    staging: Staging<'a>,
    meter: &'a Meter<'a>,
    room: Room,
    staged: Vec<Staged>,
}

/// One session, ready to be published.
struct Staged {
    id: SessionId,
    /// Its parent, if that became a fork and so has another id than the files say.
    moved_under: Option<SessionId>,
    draft: Draft,
    content: Content,
    attributes: Attributes,
}

impl Attempt<'_> {
    fn run(mut self, store: &Store, tree: &Tree, strict: bool) -> Result<(Imported, Vec<FileProblem>)> {
        let mut imported = Imported {
            session_id: tree.root.id.clone(),
            native_id: tree.root.native_id.clone(),
            format: tree.format.name().to_owned(),
            status: ImportStatus::Unchanged,
            subagent_count: tree.subagents.len(),
            unknown_records: Default::default(),
        };
        let erasures = Erasures::load(store)?;
        let (mut problems, mut moved) = (Vec::new(), HashMap::<&SessionId, SessionId>::new());
        for incoming in tree.sessions() {
            let moved_under = incoming.parent.as_ref().and_then(|parent| moved.get(parent)).cloned();
            let resolved = continuation::resolve(store, incoming)?;
            let id = match &moved_under {
                // A sync moves a subagent to a fork under the id that it has.
                Some(fork) if store.read(|reader| reader.profile(&resolved.id))?.parent.as_ref() != Some(fork) => {
                    resolved.id.under(fork)
                }
                _ => resolved.id.clone(),
            };
            let resolved = erasures.honour(store, &id, resolved)?;
            let plan = plan::plan(store, id, &resolved, self.meter)?;
            if plan.id != incoming.id {
                moved.insert(&incoming.id, plan.id.clone());
            }
            match (&plan.action, incoming.id == tree.root.id) {
                (Action::Create, true) => imported.status = ImportStatus::Created,
                (Action::Fork { .. }, true) => imported.status = ImportStatus::Forked,
                (Action::Nothing(_), _) => {}
                _ if imported.status == ImportStatus::Unchanged => imported.status = ImportStatus::Extended,
                _ => {}
            }
            let reading = self.stage(plan, &resolved, moved_under)?;
            problems.extend(reading.problems);
            for (kind, count) in reading.unknown_records {
                *imported.unknown_records.entry(kind).or_default() += count;
            }
        }
        imported.session_id = moved.remove(&tree.root.id).unwrap_or(imported.session_id);

        if let Some(first) = problems.first().filter(|_| strict) {
            let error = Error::import(first).advising(Advice::BridgeDamage);
            return Err(error.with_details(Details::Import(ImportReport { problems, ..ImportReport::default() })));
        }
        let Self { staging, staged, .. } = self;
        if !staged.is_empty() {
            staging.finish(|writer, drafts| {
                erasures.check_unchanged(writer)?;
                staged.into_iter().try_for_each(|each| each.publish(writer, drafts))
            })?;
        }
        erasures.apply_news(store)?;
        Ok((imported, problems))
    }

    fn stage(&mut self, plan: Plan, incoming: &Incoming, moved_under: Option<SessionId>) -> Result<Reading> {
        let (draft, content, mut reading) = match plan.action {
            Action::Nothing(reading) => return Ok(reading),
            Action::Create => self.stage_whole(incoming, None)?,
            Action::Fork { of, at } => self.stage_whole(incoming, Some((of, at)))?,
            Action::Extend(extension) => self.stage_extension(incoming, *extension)?,
        };
        let attributes = std::mem::replace(&mut reading.attributes, Attributes::Exact(Vec::new()));
        self.staged.push(Staged { id: plan.id, moved_under, draft, content, attributes });
        Ok(reading)
    }

    fn stage_whole(
        &mut self,
        incoming: &Incoming,
        fork: Option<(SessionId, usize)>,
    ) -> Result<(Draft, Content, Reading)> {
        let draft = self.staging.draft();
        let meter = self.meter;
        let read = |packer: &mut Packer<'_>| {
            let (mut coverage, mut index, mut origin) = (Coverage::default(), 0, None);
            let reading = (incoming.read)(&mut |record| {
                if let Some((of, _)) = fork.as_ref().filter(|(_, at)| *at == index) {
                    let entry_id =
                        if let Op::Entry { parent, .. } = &record.header().op { parent.clone() } else { None };
                    origin = Some(ForkOrigin { session_id: of.clone(), entry_id });
                    packer.push(Record::inherit())?;
                }
                index += 1;
                plan::cover(&mut coverage, &record);
                meter.advance(record.body().text().len() as u64)?;
                packer.push(record)
            })?;
            Ok((reading, coverage, origin))
        };
        let store = |packer: &mut Packer<'_>| store_sources(packer, incoming, 0..incoming.sources.len(), meter);
        let is_large = incoming.sources.iter().map(|source| source.input.size()).sum::<u64>() > PARALLEL_FROM_BYTES;
        let ((reading, coverage, origin), stored) = match is_large {
            true => self.staging.fill_in_parallel(draft, read, store)?,
            false => self.staging.fill(draft, |packer| Ok((read(packer)?, store(packer)?)))?,
        };
        self.staging.fill(draft, |packer| list_sources(packer, incoming, stored, coverage))?;
        Ok((draft, Content::New(origin), reading))
    }

    fn stage_extension(&mut self, incoming: &Incoming, extension: Extension) -> Result<(Draft, Content, Reading)> {
        let Extension { log, survey, missing, sources } = extension;
        let draft = self.staging.draft();
        let sizes = survey.body_sizes.iter().zip(&missing).filter(|(_, is_missing)| **is_missing);
        let mut tail = self.room.take(sizes.map(|(size, _)| *size as usize)).then(Vec::new);
        let meter = self.meter;
        self.staging.fill(draft, |packer| {
            if tail.is_none() {
                packer.copy(&log, log.all())?;
            }
            if missing.contains(&true) {
                let changed = || Error::conflict("the file changed while it was read; try again");
                let mut surveyed = survey.fingerprints.iter().zip(missing);
                (incoming.read)(&mut |record| {
                    meter.advance(0)?;
                    match (surveyed.next().filter(|(seen, _)| seen.digest == record.digest()), &mut tail) {
                        (None, _) => return Err(changed()),
                        (Some((_, false)), _) => {}
                        (Some((_, true)), Some(tail)) => tail.push(record),
                        (Some((_, true)), None) => packer.push(record)?,
                    }
                    Ok(())
                })?;
                surveyed.next().map_or(Ok(()), |_| Err(changed()))?;
            }
            let stored = store_sources(packer, incoming, sources.into_iter(), meter)?;
            list_sources(packer, incoming, stored, survey.coverage)
        })?;
        let content = match tail {
            Some(tail) => Content::Tail(log, tail),
            None => Content::Rebuilt(log),
        };
        Ok((draft, content, survey.reading))
    }
}

/// Stores the bytes of the sources with these indexes.
fn store_sources(
    packer: &mut Packer<'_>,
    incoming: &Incoming,
    indexes: impl Iterator<Item = usize>,
    meter: &Meter<'_>,
) -> Result<Vec<(usize, SourceInfo)>> {
    let store = |index: usize| {
        let source = &incoming.sources[index];
        let bytes = BufReader::new(meter.reading(source.input.read_from(0)?));
        let unreadable = |error| meter.cancelled_or(source.input.unreadable(error));
        Ok((index, packer.store_source((&source.name, &source.path), bytes, unreadable)?))
    };
    indexes.map(store).collect()
}

fn list_sources(
    packer: &mut Packer<'_>,
    incoming: &Incoming,
    stored: Vec<(usize, SourceInfo)>,
    coverage: Coverage,
) -> Result<()> {
    let says_itself = incoming.sources.iter().any(|source| source.covers.is_some());
    stored.into_iter().try_for_each(|(index, info)| {
        packer.list_source(info, incoming.sources[index].covers.or((index == 0 && !says_itself).then_some(coverage)))
    })
}

impl Staged {
    fn publish(self, writer: &Writer<'_>, drafts: &Drafts) -> Result<()> {
        let (id, draft) = (&self.id, drafts.log(self.draft));
        let mut changes: Vec<_> = self.moved_under.iter().map(|parent| Change::new(key::PARENT, parent)).collect();
        if let Content::New(Some(origin)) = &self.content {
            writer.add_consents(id, &writer.consents(&origin.session_id)?)?;
            changes.push(Change::new(key::FORKED_FROM, origin));
        }
        let log = self.content.land(writer, id, draft)?;
        match self.attributes {
            Attributes::Observed(observed) => writer.change_attributes(id, observed, None)?,
            Attributes::Exact(versions) => versions.iter().try_for_each(|each| writer.merge_attribute(id, each))?,
        }
        writer.change_attributes(id, changes, None)?;
        writer.publish(id, &log).map(drop)
    }
}
