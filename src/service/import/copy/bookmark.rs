//! The quick way to import a copy whose main file has only grown.
//!
//! The last import stored a *bookmark*: the reader's state after the last line. From that, the reader goes on with just
//! the new lines. Whenever there is any doubt, we give up and let the caller compare the whole copy.

use std::collections::HashSet;
use std::rc::Rc;

use super::saved_bookmark::SavedBookmark;
use super::update::{CopyUpdate, NewRecords};
use super::{Linked, Trust, linked_sessions};
use crate::agents::kit::{AgentCopy, SavedPages};
use crate::model::attribute;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::link::Translation;
use crate::model::merge::{Bytes, RecordInfo, conversation_length, last_config};
use crate::model::record::Sink;
use crate::model::source::Coverage;
use crate::service::import::cache::version_of;
use crate::service::import::erasures::ErasedIds;
use crate::service::import::importer::Importer;
use crate::service::import::sources::{self, NewBytes, has_ends_of, kept_source};
use crate::store::{Log, Reader, Store};

/// The new records are held in memory, so a file that has gained more than this is compared whole.
const MOST_NEW_BYTES: u64 = 4 << 20;

/// Reads the new lines for the first candidate that has a usable bookmark. It returns `None` if the whole copy has to
/// be compared.
pub fn try_new_lines_only<'a>(
    importer: &Importer<'_>,
    copy: &AgentCopy,
    candidates: &[Linked],
    trust: Trust<'_>,
) -> Result<Option<CopyUpdate<'a>>> {
    if let Trust::Nothing = trust {
        return Ok(None);
    }
    for (index, linked) in candidates.iter().enumerate() {
        // Only a session's latest link counts. We may have exported more to this file since an earlier link, and must
        // not take that for the agent's new lines.
        let is_latest_link = candidates[..index].iter().all(|earlier| earlier.base.id != linked.base.id);
        let is_in_step = linked.reached() == linked.base.log.state.conversation_length;
        if is_latest_link
            && is_in_step
            && linked.reader_version(copy) == copy.agent.reader_version()
            && let Some((bookmark, main)) = usable_bookmark(importer.store, copy, linked, trust)?
        {
            return read_new_lines(importer, copy, linked, (bookmark, main), trust);
        }
    }
    Ok(None)
}

/// Returns the bookmark and the main file's new end, if that file is the kept one with more after it.
fn usable_bookmark(
    store: &Store,
    copy: &AgentCopy,
    linked: &Linked,
    trust: Trust<'_>,
) -> Result<Option<(SavedBookmark, NewBytes)>> {
    let Some(main) = copy.sources.first().map(|main| linked.named(main)) else { return Ok(None) };
    let Linked { link, base } = linked;
    let saved = store.read(|reader| reader.bookmark::<SavedBookmark>(&base.log, main.name.as_str()))?;
    let Some((saved, kept)) = saved.zip(base.source(&main.name)) else { return Ok(None) };
    let is_current = saved.version == version_of(copy)
        && saved.hash.hash() == kept.hash
        && saved.link_start == link.written.as_ref().map(|written| written.length);
    let Some(gained) = main.input.size().checked_sub(kept.size) else { return Ok(None) };
    if !is_current || gained > MOST_NEW_BYTES {
        return Ok(None);
    }
    let starts_alike = match trust {
        Trust::Caller => true,
        Trust::Ends(Some(cached)) if gained == 0 && cached.has(&copy.sources[0]) && cached.found.session == base.id => {
            true
        }
        _ if gained > 0 && saved.identity == main.input.identity() => {
            has_ends_of(&main.input, &kept_source(&store.shared()?, &base.log, kept, copy.path()).input)?
        }
        _ => sources::compare(store, base, main.clone())?.0 != Bytes::Rewritten,
    };
    let main = NewBytes { hash: saved.hash.clone(), ..NewBytes::whole(main) };
    Ok(starts_alike.then_some((saved, main)))
}

fn read_new_lines<'a>(
    importer: &Importer<'_>,
    copy: &AgentCopy,
    linked: &Linked,
    (saved, main): (SavedBookmark, NewBytes),
    trust: Trust<'_>,
) -> Result<Option<CopyUpdate<'a>>> {
    let (Linked { link, base }, store) = (linked, importer.store);
    let translation = Translation::of(link, copy.agent.name());
    let mut records = Vec::new();
    let pages = saved_pages(store, &base.log, main.source.name.as_str())?;
    let reading = copy.read_on(saved.reader, pages, &mut |record| {
        if let Some(record) = translation.apply(record) {
            records.push(saved.renames.apply_to_record(record));
        }
        Ok(())
    });
    // The error is dropped here, because the whole comparison meets it again and reports it better.
    let Ok(mut reading) = reading else { return Ok(None) };
    let infos: Vec<_> = records.iter().map(RecordInfo::of).collect();
    if importer.erasures.cover_any(&infos) || !store.read(|reader| fit_into_log(reader, &base.log, &infos))? {
        return Ok(None);
    }

    let has_grown = main.source.input.size() > main.hash.size();
    let mut files = Vec::from_iter(has_grown.then_some(main));
    for source in copy.sources.iter().skip(1) {
        let is_seen =
            matches!(trust, Trust::Ends(Some(cached)) if cached.has(source) && cached.found.session == base.id);
        if !is_seen
            && let (Bytes::Longer | Bytes::Rewritten, file) = sources::compare(store, base, linked.named(source))?
        {
            files.push(file);
        }
    }
    reading.attributes.retain(|change| link.takes_attribute(change, copy.agent.titles_itself()));
    reading.attributes = attribute::unseen(&base.history, reading.attributes);
    let config = last_config(&infos).or(linked.coverage().and_then(|coverage| coverage.config));
    let coverage = Coverage { records: linked.reached() + conversation_length(&infos), config };
    let records: Option<NewRecords<'a>> =
        if records.is_empty() { None } else { Some(Box::new(|sink: Sink<'_>| records.into_iter().try_for_each(sink))) };
    Ok(Some(CopyUpdate {
        linked: linked.clone(),
        fork: None,
        records,
        erased: ErasedIds::new(),
        files,
        coverage,
        has_main: has_grown,
        has_grown,
        renames: saved.renames,
        reading,
    }))
}

/// Whether `copy`'s main file was changed in the middle. An import compares only the two ends, and would miss that.
pub fn hides_change(store: &Store, copy: &AgentCopy, session: &SessionId) -> Result<bool> {
    let candidates = store.read(|reader| linked_sessions(reader, copy, &copy.id, Trust::Nothing))?;
    let linked = candidates.iter().find(|linked| linked.base.id == *session);
    let Some((linked, main)) = linked.zip(copy.sources.first()) else { return Ok(false) };
    let base = &linked.base;
    let main = linked.named(main).without(&store.read(|reader| reader.erased_secrets())?);
    let Some(kept) = base.source(&main.name) else { return Ok(false) };
    Ok(has_ends_of(&main.input, &kept_source(&store.shared()?, &base.log, kept, copy.path()).input)?
        && sources::compare(store, base, main)?.0 == Bytes::Rewritten)
}

pub fn saved_pages(store: &Store, log: &Log, name: &str) -> Result<Rc<SavedPages>> {
    let store = store.shared()?;
    let log = log.clone();
    let name = name.to_owned();
    Ok(SavedPages::new(move |page| store.read(|reader| reader.bookmark_page(&log, &name, page as i64)).ok()?))
}

/// Whether each new entry has an id that is free, and a parent that is there.
fn fit_into_log(reader: &Reader<'_>, log: &Log, new: &[RecordInfo]) -> Result<bool> {
    let mut added = HashSet::new();
    for record in new {
        let Some(id) = record.entry() else { continue };
        if reader.node(log, id)?.is_some() {
            return Ok(false);
        }
        if let Some(parent) = record.parent()
            && !added.contains(parent)
            && reader.node(log, parent)?.is_none()
        {
            return Ok(false);
        }
        added.insert(id);
    }
    Ok(true)
}
