//! Imports a session that another Threadkeep has stored: from a bundle, a database, a backup or the remote.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::base_session::BaseSession;
use super::database::local_session;
use super::erasures::ErasedIds;
use super::importer::Importer;
use super::outcome::{Placement, SessionOutcome};
use super::reread::{erased_in_new, move_references, write_spliced};
use super::sources::{self, NewBytes};
use crate::formats::bundle::SavedSession;
use crate::model::attribute::{self, Attribute, Change, ForkOrigin, key};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::merge::{Bytes, LogDifference, RecordInfo, Relation, Side, Splice, conversation_length};
use crate::model::readers::{Rank, Readers};
use crate::model::record::{Record, Sink};
use crate::model::report::ImportStatus;
use crate::model::source::SourceInfo;
use crate::store::{Destination, Store, StoredSession, Writer, kept_changing};

/// Compares a saved session (*theirs*) with the one that is here (*ours*).
struct Comparison {
    base: BaseSession,
    ours: Vec<RecordInfo>,
    files: Vec<(Bytes, NewBytes)>,
    joining: Join,
}

/// How the two logs become one.
enum Join {
    /// Both were read alike. It says for each of their records whether we lack it.
    Add(Vec<bool>),
    /// Their reading is the newer.
    TakeReading(Splice),
    /// Ours is the newer.
    KeepReading(Splice),
    /// Both have turns of their own, from these indexes on.
    Fork { ours: Option<usize>, theirs: usize },
}

/// Stages what `saved` has that the store lacks. The caller publishes it.
pub fn import(importer: &mut Importer<'_>, saved: &SavedSession, place: Placement) -> Result<SessionOutcome> {
    let (store, Placement { mut id, moved_under }) = (importer.store, place);
    let saved = &saved.without(&importer.erasures.secrets);
    let mut next = store.read(|reader| BaseSession::load(reader, &id))?;
    let (mut theirs, mut fork) = (Vec::new(), None);
    if next.is_some() || !importer.erasures.has_no_entries() {
        // An erasure that it brings counts even if it brings nothing else.
        let erasures = &importer.erasures;
        theirs = importer
            .read_record_infos(&|sink| {
                (saved.records)(&mut |record| sink(erasures.apply_to(record, &ErasedIds::new())))
            })?
            .0;
    }
    // If the two have diverged, `saved` becomes a fork. An earlier import may have made that fork already, so we
    // compare with it in turn.
    while let Some(base) = next {
        let comparison = Comparison::new(store, base, saved, &theirs)?;
        let Join::Fork { theirs: at, .. } = comparison.joining else {
            return comparison.stage(importer, saved, &theirs);
        };
        fork = Some((ForkOrigin { session_id: id.clone(), entry_id: theirs[at].parent().cloned() }, at));
        id = id.diverged_at(&theirs[at].digest);
        next = store.read(|reader| BaseSession::load(reader, &id))?;
    }

    let is_erased = importer.erasures.cover_any(&theirs);
    let mut files = Vec::new();
    if !is_erased {
        files.extend(saved.sources.iter().cloned().map(NewBytes::whole));
    }
    let records = match &fork {
        Some((_, at)) => saved.inheriting(*at).records,
        None => saved.records.clone(),
    };
    let (staged, ()) = importer.stage_whole(&*records, &mut files)?;
    let attributes = new_attributes(saved, &[], is_erased);
    let outcome = SessionOutcome::new(&id, if fork.is_some() { ImportStatus::Forked } else { ImportStatus::Created });
    importer.add((&outcome.session, None), staged, &files, move |writer, _| {
        attributes.iter().try_for_each(|version| writer.merge_attribute(&id, version))?;
        let mut changes: Vec<_> = moved_under.iter().map(|parent| Change::new(key::PARENT, parent)).collect();
        if let Some((origin, _)) = fork {
            writer.inherit_consents(&id, &origin.session_id)?;
            changes.push(Change::new(key::FORKED_FROM, &origin));
        }
        writer.change_attributes(&id, changes, None)
    })?;
    Ok(outcome)
}

/// For a session that different readers made here and there: if both sides have new turns, returns the index and the
/// digest of our first.
pub fn first_local_divergence(importer: &Importer<'_>, saved: &SavedSession) -> Result<Option<(usize, Hash)>> {
    let Some(base) = importer.store.read(|reader| BaseSession::load(reader, &saved.id))? else { return Ok(None) };
    let saved = &saved.without(&importer.erasures.secrets);
    let found = Comparison::new(importer.store, base, saved, &importer.read_record_infos(&*saved.records)?.0)?;
    Ok(if let Join::Fork { ours: Some(at), .. } = found.joining { Some((at, found.ours[at].digest)) } else { None })
}

impl Comparison {
    fn new(store: &Store, base: BaseSession, saved: &SavedSession, theirs: &[RecordInfo]) -> Result<Self> {
        let ours = store.read(|reader| reader.record_infos(&base.log))?;
        let files = saved.sources.iter().map(|source| sources::compare(store, &base, source.clone()));
        let files = files.collect::<Result<Vec<_>>>()?;
        let [our_prints, their_prints] =
            [&ours[..], theirs].map(|log| Vec::from_iter(log.iter().map(RecordInfo::fingerprint)));
        let difference = LogDifference::of(&our_prints, &their_prints);
        let (mut our_side, mut their_side) = (Side::new(&ours), Side::new(theirs));
        for (bytes, file) in &files {
            let Some(kept_file) = base.source(&file.source.name) else { continue };
            let (Some(kept), Some(offered)) = (kept_file.covers, file.source.covers) else { continue };
            let is_same = *bytes == Bytes::Contained && kept_file.size == file.hash.size();
            our_side.add_file(kept, is_same || *bytes == Bytes::Longer);
            their_side.add_file(offered, *bytes == Bytes::Contained);
        }
        let joining = match Rank::of(&saved.attributes).cmp(&Rank::of(&base.history)) {
            Ordering::Greater if LogDifference::of(&their_prints, &our_prints).relation != Relation::Unchanged => {
                match our_side.splice_into(&their_side) {
                    Ok(splice) => Join::TakeReading(splice),
                    Err((ours, theirs)) => Join::Fork { ours: Some(ours), theirs },
                }
            }
            Ordering::Less if difference.relation != Relation::Unchanged => match their_side.splice_into(&our_side) {
                Ok(splice) => Join::KeepReading(splice),
                Err((theirs, ours)) => Join::Fork { ours: Some(ours), theirs },
            },
            _ => difference
                .divergence()
                .map_or(Join::Add(difference.missing), |theirs| Join::Fork { ours: None, theirs }),
        };
        Ok(Self { base, ours, files, joining })
    }

    fn stage(
        mut self,
        importer: &mut Importer<'_>,
        saved: &SavedSession,
        theirs: &[RecordInfo],
    ) -> Result<SessionOutcome> {
        let is_erased = self.base.profile.sources_dropped || importer.erasures.cover_any(theirs);
        let mut attributes = new_attributes(saved, &self.base.history, is_erased);
        importer.store.read(|reader| reader.leave_out_finished_states(&self.base.log, &mut attributes))?;
        let has_records = match &self.joining {
            Join::Add(missing) => missing.contains(&true),
            Join::KeepReading(splice) => !splice.survivors.is_empty(),
            Join::TakeReading(_) | Join::Fork { .. } => true,
        };
        let has_news = has_records || !attributes.is_empty();
        let mut files = if is_erased { Vec::new() } else { self.files_to_keep(theirs, has_news) };
        let Self { base, ours, joining, .. } = self;
        let erased = match joining {
            Join::TakeReading(_) => erased_in_new(&ours, theirs),
            Join::KeepReading(_) => erased_in_new(theirs, &ours),
            _ => ErasedIds::new(),
        };
        // What they have erased may have another body here, which only a new tombstone reaches.
        for record in ours.iter().filter(|record| !record.is_erased) {
            importer.erasures.extend_to(record, &erased);
        }
        if !has_news && files.is_empty() {
            return Ok(SessionOutcome::new(&base.id, ImportStatus::Unchanged));
        }

        let (store, log) = (importer.store, &base.log);
        let fill = |sink: Sink<'_>| match &joining {
            Join::TakeReading(splice) => {
                write_spliced(splice, theirs, &*saved.records, &mut |index| store.record(log, index), sink)
            }
            Join::KeepReading(splice) if has_records => {
                let wanted = HashSet::<_>::from_iter(splice.survivors.iter().map(|it| it.index));
                let mut held = HashMap::new();
                each_record(saved, |index, record| {
                    if wanted.contains(&index) {
                        held.insert(index, record);
                    }
                    Ok(())
                })?;
                let mut old = |index| held.get(&index).cloned().ok_or_else(|| kept_changing(&saved.id));
                let local =
                    local_session(store, StoredSession { id: base.id.clone(), log: log.clone(), is_trashed: false })?;
                write_spliced(splice, &ours, &*local.records, &mut old, sink)
            }
            Join::Add(missing) if has_records => {
                each_record(saved, |index, it| if missing.get(index) == Some(&true) { sink(it) } else { Ok(()) })
            }
            _ => Ok(()),
        };
        let is_rebuilt = has_records && !matches!(joining, Join::Add(_));
        let destination =
            if is_rebuilt { Destination::Replace(log.clone()) } else { Destination::Append(log.clone(), Vec::new()) };
        let staged = importer.stage(destination, None, (fill, &erased), &mut files)?;

        let (before, offered) = (base.clone(), saved.attributes.clone());
        let their_files: Vec<_> =
            saved.sources.iter().map(|it| (it.name.clone(), it.input.size(), it.covers)).collect();
        let reread = matches!(joining, Join::TakeReading(_));
        importer.add((&base.id, Some(&base)), staged, &files, move |writer, log| {
            attributes.iter().try_for_each(|version| writer.merge_attribute(&before.id, version))?;
            if let Join::TakeReading(splice) = &joining {
                move_references(writer, (&before, log), (splice, &ours), 0)?;
                // For the same bytes, the side with the newer reading knows best what they cover.
                for kept in writer.sources(log)? {
                    if let Some((.., covers)) =
                        their_files.iter().find(|(name, size, _)| (name, *size) == (&kept.name, kept.size))
                    {
                        writer.describe_source(log, &SourceInfo { covers: *covers, ..kept })?;
                    }
                }
            }
            settle_readers(writer, &before, &offered, &joining)
        })?;
        Ok(SessionOutcome { reread, ..SessionOutcome::new(&base.id, ImportStatus::Extended) })
    }

    /// Chooses the files to store. A bundle may be of any age, so its files replace ours only if they are not older.
    fn files_to_keep(&mut self, theirs: &[RecordInfo], has_news: bool) -> Vec<NewBytes> {
        let covered = self.base.sources.iter().filter_map(|it| Some(it.covers?.records)).max().unwrap_or(0);
        let offered = self.files.iter().filter_map(|(_, file)| Some(file.source.covers?.records)).max();
        let is_older = offered.unwrap_or(conversation_length(theirs)) < covered;
        let mut files = Vec::new();
        for (bytes, mut file) in self.files.drain(..) {
            let is_wanted = match (bytes, self.base.source(&file.source.name)) {
                (_, None) if file.source.covers.is_none() => true,
                (_, None) if file.source.name.is_original() => !is_older,
                (_, None) => has_news,
                (Bytes::Rewritten, _) => has_news && !is_older,
                _ => bytes == Bytes::Longer,
            };
            if let (Join::KeepReading(splice), Some(covers)) = (&self.joining, &mut file.source.covers) {
                covers.records = splice.position(theirs, covers.records);
            }
            if is_wanted {
                files.push(file);
            }
        }
        files
    }
}

fn each_record(saved: &SavedSession, mut visit: impl FnMut(usize, Record) -> Result<()>) -> Result<()> {
    let mut count = 0;
    (saved.records)(&mut |record| {
        count += 1;
        visit(count - 1, record)
    })
}

fn new_attributes(saved: &SavedSession, history: &[Attribute], is_erased: bool) -> Vec<Attribute> {
    let is_known =
        |version: &Attribute| history.contains(version) || attribute::is_superseded_partial_state(version, history);
    let is_wanted = |version: &&Attribute| !(is_known(version) || is_erased && version.key == key::AUTO_TITLE);
    saved.attributes.iter().filter(is_wanted).cloned().collect()
}

/// Sets the attribute `readers` to the readers that made the joined log. Merging the attributes alone would keep
/// whichever side's counter is higher.
fn settle_readers(writer: &Writer<'_>, before: &BaseSession, offered: &[Attribute], joining: &Join) -> Result<()> {
    let (ours, theirs) = (Readers::current(&before.history), Readers::current(offered));
    let (newer, older, splice) = match joining {
        Join::TakeReading(splice) => (theirs, ours, splice),
        Join::KeepReading(splice) => (ours, theirs, splice),
        Join::Add(_) | Join::Fork { .. } => return Ok(()),
    };
    let mut added = splice.survivors.iter().filter(|survivor| survivor.record.is_conversation()).peekable();
    let (history, has_added) = (writer.attributes(&before.id)?, added.peek().is_some());
    let readers = if added.any(|survivor| survivor.record.could_be_read()) { newer.mixed_with(&older) } else { newer };
    if has_added || readers != Readers::current(&history) {
        writer.merge_attribute(&before.id, &readers.to_next_attribute(&history))
    } else {
        Ok(())
    }
}
