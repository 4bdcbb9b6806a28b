//! Stages what an agent's copy brings to its session, and writes all else that goes with that.

use super::saved_bookmark::SavedBookmark;
use super::{CopyOutcome, Linked};
use crate::agents::kit::{AgentCopy, ChangedPages, Reading};
use crate::model::aliases::Aliases;
use crate::model::attribute::{Attribute, Change, ForkOrigin, key};
use crate::model::checkpoint;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::link::Link;
use crate::model::readers::Readers;
use crate::model::record::{Record, Sink};
use crate::model::report::ImportStatus;
use crate::model::session::Shelf;
use crate::model::source::{Coverage, SafePath};
use crate::service::import::cache::version_of;
use crate::service::import::erasures::ErasedIds;
use crate::service::import::importer::Importer;
use crate::service::import::outcome::{Placement, SessionOutcome};
use crate::service::import::sources::NewBytes;
use crate::service::projects;
use crate::service::sessions::shelve;
use crate::store::{Destination, Log, Writer};

/// Smaller files get no bookmark at first, since one takes about 6 KB and most small files never grow. If such a file
/// does grow, it is read whole once more, and gets its bookmark then.
const BOOKMARKED_FROM_BYTES: u64 = 256 << 10;

/// Gives the records to add, in order.
pub type NewRecords<'a> = Box<dyn FnOnce(Sink<'_>) -> Result<()> + 'a>;

/// What a stored session is to take from a copy.
pub struct CopyUpdate<'a> {
    pub linked: Linked,
    /// Present if the linked session stays as it is, and a fork of it takes the update.
    pub fork: Option<Fork>,
    pub records: Option<NewRecords<'a>>,
    pub erased: ErasedIds,
    pub files: Vec<NewBytes>,
    /// Whether the first of `files` is the copy's main file.
    pub has_main: bool,
    pub coverage: Coverage,
    /// Whether the agent has gone on with the session, which brings that back from the trash.
    pub has_grown: bool,
    pub renames: Aliases,
    /// Its `attributes` are only those that the session has not seen.
    pub reading: Reading,
}

pub struct Fork {
    pub id: SessionId,
    /// How many of the original's records it starts with.
    pub shared: usize,
    /// The last entry that both have.
    pub entry_id: Option<EntryId>,
}

/// What a session takes from a copy besides its records and files.
struct Extras {
    link: Link,
    attributes: Vec<Change>,
    /// The new value of the attribute `readers`, if it has changed.
    readers: Option<Attribute>,
    bookmark: Option<(SafePath, SavedBookmark, ChangedPages)>,
}

/// Makes a session of a copy that belongs to none yet.
pub fn create(
    importer: &mut Importer<'_>,
    copy: &AgentCopy,
    place: Placement,
) -> Result<(SessionOutcome, CopyOutcome)> {
    let is_erased = !importer.erasures.has_no_entries()
        && importer.erasures.cover_any(&importer.read_record_infos(&|sink| copy.read(sink))?.0);
    // The files still hold the text of an erased entry, so they are not kept then.
    let mut files = Vec::new();
    if !is_erased {
        files.extend(copy.sources.iter().cloned().map(NewBytes::whole));
    }
    let read = |sink: Sink<'_>| {
        let mut coverage = Coverage::default();
        let reading = copy.read(&mut |record| {
            coverage.add(&record);
            sink(record)
        });
        reading.map(|reading| (reading, coverage))
    };
    let (staged, (mut reading, coverage)) = importer.stage_whole(&read, &mut files)?;
    if is_erased {
        reading.attributes.retain(|change| change.key != key::AUTO_TITLE);
    }
    if reading.attributes.iter().all(|change| change.key != key::CREATED_AT) {
        reading.attributes.extend(copy.search_context.written_at.as_ref().map(|at| Change::new(key::CREATED_AT, at)));
    }
    let is_small = files.first().is_some_and(|main| main.hash.size() < BOOKMARKED_FROM_BYTES);
    if is_small && !copy.search_context.is_vouched_for {
        reading.bookmark = None;
    }
    let link = Link { reached: coverage.records, ..Link::to_origin(&place.id, &place.id, copy.agent.name()) };
    let (extras, copy_outcome) =
        Extras::of(copy, (link, &[]), (files.first_mut(), coverage), Aliases::default(), reading);
    // A new subagent shows that its agent has gone on with the parent, which then comes back from the trash.
    let mut trashed_parent = None;
    if let Some(parent) = place.moved_under.as_ref().or(copy.parent.as_ref())
        && importer.store.read(|reader| reader.shelf(parent))? == Some(Shelf::Trashed)
    {
        trashed_parent = Some(parent.clone());
    }
    let outcome =
        SessionOutcome { restored: trashed_parent.is_some(), ..SessionOutcome::new(&place.id, ImportStatus::Created) };
    importer.add((&outcome.session, None), staged, &files, move |writer, log| {
        if let Some(parent) = trashed_parent {
            shelve::bring_back(writer, &parent)?;
        }
        extras.write(writer, log, place.moved_under)
    })?;
    Ok((outcome, copy_outcome))
}

impl CopyUpdate<'_> {
    pub fn stage(
        self,
        importer: &mut Importer<'_>,
        copy: &AgentCopy,
        place: Placement,
    ) -> Result<(SessionOutcome, CopyOutcome)> {
        let Self {
            linked: Linked { link, base },
            fork,
            records,
            erased,
            mut files,
            has_main,
            coverage,
            has_grown,
            renames,
            reading,
        } = self;
        let id = fork.as_ref().map_or(&base.id, |fork| &fork.id).clone();
        if records.is_none() && files.is_empty() && reading.attributes.is_empty() {
            return Ok((SessionOutcome::new(&id, ImportStatus::Unchanged), CopyOutcome::of(reading, None)));
        }
        let fill = |sink: Sink<'_>| {
            if fork.is_some() {
                sink(Record::inherit())?;
            }
            match records {
                Some(records) => records(sink),
                None => Ok(()),
            }
        };
        let staged = match &fork {
            Some(fork) => {
                importer.stage(Destination::New, Some((&base.log, fork.shared)), (fill, &erased), &mut files)?
            }
            None => {
                importer.stage(Destination::Append(base.log.clone(), Vec::new()), None, (fill, &erased), &mut files)?
            }
        };
        let link =
            Link { session: id.clone(), agent: Some(copy.agent.name().to_owned()), reached: coverage.records, ..link };
        let main = if has_main { files.first_mut() } else { None };
        let (extras, copy_outcome) = Extras::of(copy, (link, &base.history), (main, coverage), renames, reading);

        let mut outcome = SessionOutcome::new(&id, ImportStatus::Extended);
        let Some(Fork { entry_id, .. }) = fork else {
            outcome.restored = has_grown && base.profile.trashed_at.is_some();
            let is_restored = outcome.restored;
            importer.add((&id, Some(&base)), staged, &files, move |writer, log| {
                let id = extras.link.session.clone();
                extras.write(writer, log, place.moved_under)?;
                if is_restored { shelve::bring_back(writer, &id) } else { Ok(()) }
            })?;
            return Ok((outcome, copy_outcome));
        };
        outcome.status = ImportStatus::Forked;
        importer.add((&outcome.session, None), staged, &files, move |writer, log| {
            writer.inherit_consents(&id, &base.id)?;
            for version in base.history.iter().filter(|version| passes_to_fork(&version.key)) {
                writer.merge_attribute(&id, version)?;
            }
            extras.write(writer, log, place.moved_under)?;
            writer.change_attributes(
                &id,
                vec![Change::new(key::FORKED_FROM, &ForkOrigin { session_id: base.id, entry_id })],
                None,
            )
        })?;
        Ok((outcome, copy_outcome))
    }
}

/// Whether a fork inherits this attribute. It does not inherit checkpoints or the ACP agent's session, and it starts
/// outside the archive and the trash.
fn passes_to_fork(name: &str) -> bool {
    !name.starts_with(checkpoint::KEY_PREFIX) && ![key::ACP, key::ARCHIVED, key::TRASHED_AT].contains(&name)
}

impl Extras {
    /// `main` is the main file, if it has just been staged. This sets its `coverage`, and makes its bookmark.
    fn of(
        copy: &AgentCopy,
        (link, history): (Link, &[Attribute]),
        (main, coverage): (Option<&mut NewBytes>, Coverage),
        renames: Aliases,
        mut reading: Reading,
    ) -> (Self, CopyOutcome) {
        let before = Readers::current(history);
        let (mut bookmark, mut hash) = (None, None);
        if let Some(main) = main {
            main.source.covers = Some(coverage);
            hash = Some(main.hash.hash());
            bookmark = reading.bookmark.take().map(|(reader, pages)| {
                let identity = main.source.input.identity();
                let link_start = link.written.as_ref().map(|it| it.length);
                let saved = SavedBookmark {
                    version: version_of(copy),
                    link_start,
                    is_callers: copy.search_context.is_vouched_for,
                    identity,
                    hash: main.hash.clone(),
                    renames,
                    reader,
                };
                (main.source.name.clone(), saved, pages)
            });
        }
        let readers = before.clone().with(copy.agent.name(), copy.agent.reader_version());
        let readers = (readers != before).then(|| readers.to_next_attribute(history));
        let attributes = std::mem::take(&mut reading.attributes);
        let link = Link { last_entry: reading.last_entry.take(), ..link };
        (Self { link, attributes, readers, bookmark }, CopyOutcome::of(reading, hash))
    }

    fn write(mut self, writer: &Writer<'_>, log: &Log, moved_under: Option<SessionId>) -> Result<()> {
        let id = &self.link.session;
        self.attributes.extend(moved_under.map(|parent| Change::new(key::PARENT, &parent)));
        let names_folder = self.attributes.iter().any(|change| change.key == key::CWD);
        writer.change_attributes(id, self.attributes, None)?;
        if names_folder {
            projects::add_sighting(writer, id)?;
        }
        if let Some(readers) = &self.readers {
            writer.merge_attribute(id, readers)?;
        }
        if let Some((name, saved, pages)) = &self.bookmark {
            writer.save_bookmark(log, name.as_str(), saved, pages)?;
        }
        writer.forget_purge_of(&self.link.copy_id)?;
        writer.save_link(&self.link)
    }
}

impl CopyOutcome {
    fn of(Reading { problems, unknown_records, is_unsettled, .. }: Reading, main: Option<Hash>) -> Self {
        Self { problems, unknown_records, main, is_unsettled }
    }
}
