//! Reads a session's kept sources again, once their reader has a newer version. The session keeps its id, and all
//! that did not come from those files.

use std::collections::HashSet;

use super::base_session::BaseSession;
use super::erasures::{ErasedIds, erased_ids};
use super::importer::{ATTEMPTS, Importer, Records};
use super::sources::kept_source;
use super::translate::read_translated;
use crate::agents::kit::{AgentCopy, Reading};
use crate::agents::{AGENTS, Agent};
use crate::formats::input::Source;
use crate::model::attribute::{self, Attribute, Change, key};
use crate::model::checkpoint::Checkpoint;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::link::{Link, Translation};
use crate::model::merge::{OldReading, RecordInfo, Splice, index_after, last_config};
use crate::model::readers::Readers;
use crate::model::record::{Record, Sink};
use crate::model::source::{Coverage, SourceInfo};
use crate::service::task::Meter;
use crate::store::{Destination, Log, Store, Writer};

/// Reads a session again with each reader that is newer than the one that made its records.
pub fn if_due(store: &Store, id: &SessionId, meter: &Meter<'_>) -> Result<()> {
    let (attributes, sources) = store.read(|reader| {
        let sources = reader.find(id)?.map(|session| reader.sources(&session.log)).transpose()?;
        Ok((reader.attributes(id)?, sources.unwrap_or_default()))
    })?;
    if sources.is_empty() {
        return Ok(());
    }
    let readers = Readers::current(&attributes);
    let newer = AGENTS.iter().filter(|agent| readers.version(agent.name()) < agent.reader_version());
    for &agent in newer {
        session(store, id, agent, None, meter)?;
    }
    Ok(())
}

/// Reads the session `id` again with `agent`'s present reader, and returns whether any record has changed.
///
/// If the session keeps no files, it is read from the copy `at_hand` instead. That comes with the id which its links
/// have.
pub fn session(
    store: &Store,
    id: &SessionId,
    agent: &'static dyn Agent,
    at_hand: Option<(&AgentCopy, &SessionId)>,
    meter: &Meter<'_>,
) -> Result<bool> {
    let (mut has_changed, mut done) = (false, HashSet::new());
    // Each step moves the links, so they are loaded anew for the next.
    loop {
        let step = Importer::run(store, meter, ATTEMPTS, |mut importer| {
            let step = next_link(&mut importer, id, agent, at_hand, &done)?;
            // The last step also saves the reader's version, so that no crash leaves new records under the old version.
            let is_last = step.as_ref().is_some_and(|step| step.is_last);
            importer.publish(|writer| if is_last { save_reader_version(writer, id, agent) } else { Ok(()) })?;
            Ok(step)
        })?;
        let Some(Step { settled, is_changed, .. }) = step else { break };
        has_changed |= is_changed;
        done.extend(settled);
    }
    if !done.is_empty() {
        store.write(|writer| save_reader_version(writer, id, agent))?;
    }
    Ok(has_changed)
}

/// Stores that `agent`'s present reader made the session's records, unless that is stored already.
fn save_reader_version(writer: &Writer<'_>, id: &SessionId, agent: &dyn Agent) -> Result<()> {
    let history = writer.attributes(id)?;
    let readers = Readers::current(&history);
    if let Some(session) = writer.find(id)?
        && readers.version(agent.name()) < agent.reader_version()
    {
        writer.merge_attribute(id, &readers.with(agent.name(), agent.reader_version()).to_next_attribute(&history))?;
        writer.publish(id, &session.log)?;
    }
    Ok(())
}

/// Names one set of kept files: a copy's id, and whether we wrote that copy. Several links to a copy share its files.
type Files = (SessionId, bool);

struct Step {
    /// The files that need no further step.
    settled: Vec<Files>,
    /// Whether it changes any record.
    is_changed: bool,
    is_last: bool,
}

/// Stages the new reading of one more link.
fn next_link(
    importer: &mut Importer<'_>,
    id: &SessionId,
    agent: &'static dyn Agent,
    at_hand: Option<(&AgentCopy, &SessionId)>,
    done: &HashSet<Files>,
) -> Result<Option<Step>> {
    let store = importer.store;
    let (Some(base), links) = store.read(|reader| Ok((BaseSession::load(reader, id)?, reader.links_of(id)?)))? else {
        return Ok(None);
    };
    for link in links.iter().rev() {
        let mut files = vec![(link.copy_id.clone(), link.written.is_some())];
        if done.contains(&files[0]) {
            continue;
        }
        let has_turns = link.written.is_none() || base.log.state.conversation_length > link.start();
        let copy = match (kept_copy(store, &base, link, agent)?, at_hand) {
            (Some(kept), _) => kept.without(&importer.erasures.secrets),
            (None, Some((copy, copy_id))) if *copy_id == link.copy_id && has_turns && base.sources.is_empty() => {
                // What we wrote into this file would read as turns of the original's.
                files.push((link.copy_id.clone(), false));
                copy.clone()
            }
            (None, _) => continue,
        };
        let (infos, reading) = importer.read_record_infos(&|sink| copy.read(sink))?;
        if link.fits(&infos) {
            let is_changed = stage(importer, &base, link, &copy, (infos, reading))?;
            let mut all = links.iter().map(|link| (link.copy_id.clone(), link.written.is_some()));
            let is_last = all.all(|each| done.contains(&each) || files.contains(&each));
            return Ok(Some(Step { settled: files, is_changed, is_last }));
        }
    }
    Ok(None)
}

/// Puts the link's copy together from the session's kept files. It is `None` if they are not kept, or are not
/// `agent`'s.
fn kept_copy(store: &Store, base: &BaseSession, link: &Link, agent: &'static dyn Agent) -> Result<Option<AgentCopy>> {
    let is_its = |main: &&SourceInfo| match &link.agent {
        Some(name) => name == agent.name(),
        None => agent.program().is_some_and(|program| program.is_session_path(&main.path)),
    };
    let Some(main) = link.main_source(&base.sources).filter(is_its) else { return Ok(None) };
    let (shared, mut sources) = (store.shared()?, Vec::new());
    for kept in std::iter::once(main).chain(base.sources.iter().filter(|other| *other != main)) {
        let source = kept_source(&shared, &base.log, kept, &format!("{} (as kept in session {})", kept.path, base.id));
        sources.extend(link.name_in_copy(&kept.name).map(|name| Source { name, ..source }));
    }
    let native_id = base.profile.origin.as_ref().map_or("", |origin| &origin.native_id);
    let mut copy = AgentCopy { parent: base.profile.parent.clone(), ..AgentCopy::new(agent, native_id, sources) };
    if let Some(parent) = &copy.parent
        && let Some(root) = store.read(|reader| BaseSession::load(reader, parent))?
    {
        let place = |kept: &SourceInfo| format!("{} (as kept in session {parent})", kept.path);
        copy.sources_of_root =
            root.sources.iter().map(|kept| kept_source(&shared, &root.log, kept, &place(kept))).collect();
    }
    copy.search_context.is_vouched_for = base.log.state.conversation_length == link.start();
    Ok(Some(copy))
}

/// Stages the session with the new reading of `copy` in place of the old one. It returns whether the two differ.
fn stage(
    importer: &mut Importer<'_>,
    base: &BaseSession,
    link: &Link,
    copy: &AgentCopy,
    (infos, reading): (Vec<RecordInfo>, Reading),
) -> Result<bool> {
    let old = importer.store.read(|reader| reader.record_infos_as_read_now(&base.log))?;
    let translation = Translation::after(link, copy.agent.name(), &infos, &old[..index_after(&old, link.start())]);
    let read = |sink: Sink<'_>| read_translated(copy, &translation, sink).map(drop);
    let mut new = if translation.skipped == 0 { infos } else { importer.read_record_infos(&read)?.0 };
    let main = link.main_source(&base.sources).cloned();
    if main.is_none() {
        new.truncate(known_part(&new, &old));
    }
    let end = main.as_ref().and_then(|main| Some(main.covers?.records));
    let is_fork = base.profile.forked_from.is_some() && base.id != link.copy_id && link.written.is_none();
    let splice = Splice::of(&old, &new, &OldReading { start: link.start(), end, has_source: main.is_some(), is_fork });

    let is_changed = splice.differs_from(&old);
    let (store, log) = (importer.store, base.log.clone());
    let staged = if is_changed {
        let mut old_record = |index: usize| store.record(&log, index);
        let fill = |sink: Sink<'_>| write_spliced(&splice, &new, &read, &mut old_record, sink);
        importer.stage(Destination::Replace(log.clone()), None, (fill, &erased_in_new(&old, &new)), &mut [])?
    } else {
        importer.stage(
            Destination::Append(log.clone(), Vec::new()),
            None,
            (|_: Sink<'_>| Ok(()), &ErasedIds::new()),
            &mut [],
        )?
    };

    let mut changes = reading.attributes;
    let is_erased = base.profile.sources_dropped;
    changes.retain(|it| {
        link.takes_attribute(it, copy.agent.titles_itself())
            && it.key != key::DOCUMENT_VERSION
            && !(is_erased && it.key == key::AUTO_TITLE)
    });
    let (before, start) = (base.clone(), link.start());
    importer.add((&base.id, Some(base)), staged, &[], move |writer, log| {
        move_references(writer, (&before, log), (&splice, &old), start)?;
        if let Some(mut main) =
            writer.sources(log)?.into_iter().find(|it| main.as_ref().is_some_and(|main| main.name == it.name))
        {
            main.covers = main.covers.map(|covers| Coverage { config: last_config(&new), ..covers });
            writer.describe_source(log, &main)?;
        }
        take_attributes(writer, &before, changes)
    })?;
    Ok(is_changed)
}

/// Counts the records at the start of `new` that the old reading covered. The file may have grown since.
fn known_part(new: &[RecordInfo], old: &[RecordInfo]) -> usize {
    let (entries, digests): (HashSet<_>, HashSet<_>) =
        (old.iter().filter_map(RecordInfo::entry).collect(), old.iter().map(|it| it.digest).collect());
    let is_known =
        |record: &RecordInfo| record.entry().map_or(digests.contains(&record.digest), |id| entries.contains(id));
    let Some(last) = new.iter().rposition(|record| record.entry().is_some() && is_known(record)) else { return 0 };
    last + new[last..].iter().take_while(|record| is_known(record) || !record.is_conversation()).count()
}

/// Finds the entries of either log that may hold erased text. The new reader may have moved such text to an entry with
/// a new id, so a new entry counts too if it has the body or the time of an erased one.
pub fn erased_in_new(old: &[RecordInfo], new: &[RecordInfo]) -> ErasedIds {
    let erased: Vec<_> = old.iter().filter(|record| record.is_erased).collect();
    let known: HashSet<_> = old.iter().filter_map(RecordInfo::entry).collect();
    let last_known = new.iter().rposition(|record| record.entry().is_some_and(|id| known.contains(id))).unwrap_or(0);
    let unknown = new.iter().enumerate().filter(|(_, record)| record.entry().is_some_and(|id| !known.contains(id)));
    let suspects = unknown.filter(|&(index, record)| {
        erased.iter().any(|it| {
            it.body_hash == record.body_hash
                || index < last_known && it.header.at.is_some() && it.header.at == record.header.at
        })
    });
    suspects.filter_map(|(_, record)| record.entry().cloned()).chain(erased_ids(old.iter().chain(new))).collect()
}

/// Gives `sink` the joined log: the new reading, with the old log's surviving records in their places.
///
/// `read` gives the records that `new` describes, and perhaps more. `old` fetches a record of the old log by its index.
pub fn write_spliced(
    splice: &Splice,
    new: &[RecordInfo],
    read: Records<'_, ()>,
    old: &mut dyn FnMut(usize) -> Result<Record>,
    sink: Sink<'_>,
) -> Result<()> {
    let (mut survivors, mut index) = (splice.survivors.iter().peekable(), 0);
    let mut survivors_before = |index: usize, sink: Sink<'_>| {
        while let Some(survivor) = survivors.next_if(|survivor| survivor.before <= index) {
            sink(old(survivor.index)?.with_op(survivor.record.header.op.clone()))?;
        }
        Ok(())
    };
    read(&mut |record| match new.get(index) {
        Some(expected) if expected.digest == record.digest() => {
            survivors_before(index, sink)?;
            index += 1;
            sink(record)
        }
        Some(_) => Err(Error::conflict("the file changed while it was read; try again")),
        None => Ok(()),
    })?;
    survivors_before(new.len(), sink)
}

/// Moves the links, the files' coverage and the checkpoints from their places in the old log to those in the joined
/// one. The first `start` conversation records are the same in both.
pub fn move_references(
    writer: &Writer<'_>,
    (base, log): (&BaseSession, &Log),
    (splice, old): (&Splice, &[RecordInfo]),
    start: u64,
) -> Result<()> {
    let position = |length: u64| if length <= start { length } else { splice.position(old, length) };
    let mut written_links = Vec::new();
    let links = writer.links_of(&base.id)?;
    for mut link in links.clone() {
        let is_conversion = links.iter().all(|other| other.copy_id != link.copy_id || other.written.is_some());
        link.reached = position(link.reached);
        match &mut link.written {
            Some(written) => {
                written.is_of_older_reading |= is_conversion && written.length > start && splice.differs_from(old);
                (written.length, written.entries) =
                    (position(written.length), written.entries.followed_by(&splice.successors));
                written_links.push(link);
            }
            None => writer.save_link(&link)?,
        }
    }
    writer.replace_written_links(&base.id, written_links)?;
    for mut source in writer.sources(log)?.into_iter().filter(|source| base.sources.contains(source)) {
        source.covers = source.covers.map(|covers| Coverage { records: position(covers.records), ..covers });
        writer.describe_source(log, &source)?;
    }
    for checkpoint in writer.checkpoints(&base.id)? {
        if let Some(entry) = checkpoint.entry_id.as_ref().filter(|entry| splice.dropped.remaps(entry)) {
            let moved = Checkpoint { entry_id: splice.successors.resolve(entry), ..checkpoint };
            writer.change_attributes(&base.id, vec![Change::new(&moved.key(), &moved)], Some(&moved.created_at))?;
        }
    }
    writer.drop_bookmarks(log)
}

/// Takes the attributes of the new reading. A value that a person gave stays the current one. The reader's value is
/// then stored below it, so that the next import does not take it for a change.
fn take_attributes(writer: &Writer<'_>, base: &BaseSession, changes: Vec<Change>) -> Result<()> {
    for Change { key, value } in attribute::unseen(&base.history, changes) {
        if base.history.iter().rfind(|version| version.key == key).is_some_and(|current| current.at.is_some()) {
            writer.merge_attribute(&base.id, &Attribute { key, counter: 0, at: None, value })?;
        } else {
            writer.change_attributes(&base.id, vec![Change { key, value }], None)?;
        }
    }
    Ok(())
}
