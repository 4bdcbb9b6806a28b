//! Compares the whole of an agent's copy with the sessions that it may belong to.
//!
//! The copy is read twice. The first reading keeps only headers and hashes, from which we learn what the session lacks.
//! The second stages those records. Throughout, *ours* is the stored session and *theirs* is the copy.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::update::{CopyUpdate, Fork, NewRecords};
use super::{Linked, Trust, linked_sessions};
use crate::agents::kit::{AgentCopy, Detail, Reading};
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::document_version::{self, ConfigNews, DocumentVersion};
use crate::model::entry::Item;
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::link::{Link, Translation, Written};
use crate::model::merge::{
    Bytes, NewTurns, ReadingDifference, RecordInfo, Relation, conversation_length, index_after, last_config, relate,
};
use crate::model::project;
use crate::model::record::{Facts, Op, Record, Sink};
use crate::model::session::Session;
use crate::model::source::{Coverage, SourceInfo};
use crate::service::import::base_session::BaseSession;
use crate::service::import::erasures::erased_ids;
use crate::service::import::importer::Importer;
use crate::service::import::sources::{self, NewBytes};
use crate::service::import::translate::read_translated;

pub struct Comparison {
    linked: Linked,
    /// The session's records, and the copy's as they would be in the session.
    ours: Vec<RecordInfo>,
    theirs: Vec<RecordInfo>,
    /// How much of the session comes before the first of `theirs`.
    start: u64,
    translation: Translation,
    difference: ReadingDifference,
    /// The copy's files, each against its kept version.
    files: Vec<(Bytes, NewBytes)>,
    bytes: Bytes,
    /// The files are an older snapshot than the one that was last imported, and not the result of an undo.
    is_stale: bool,
    /// The session has turns that did not come from this copy.
    has_local_turns: bool,
    relation: Relation,
    reading: Reading,
}

/// What the session gains from the copy, which decides the files that are worth keeping.
#[derive(Clone, Copy)]
struct Gains {
    /// Any record or attribute, or a caller's lines.
    has_news: bool,
    has_turns: bool,
    is_fork: bool,
}

/// What a resume needs to know of a copy. The session has all of the copy's turns, and may have more.
pub struct CopyState {
    /// Present if we wrote the copy.
    pub written: Option<Written>,
    /// How many of the session's conversation records it has, and the session's entry that it ends with.
    pub reached: u64,
    pub tip: Option<EntryId>,
    /// Whether the copy has all of the session's conversation.
    pub has_all: bool,
    pub is_reconfigured: bool,
    /// Whether it is in another folder than the one to resume in. Most agents would not find it then.
    pub is_moved: bool,
    /// Whether its files name another folder than the one to resume in. They may still do so after we have moved them.
    pub names_other_folder: bool,
}

/// Compares `copy` with each of `candidates`, and returns the comparison with the session that lacks the least of it.
/// It is `None` if the copy belongs to none of them.
pub fn closest(
    importer: &Importer<'_>,
    copy: &AgentCopy,
    candidates: Vec<Linked>,
    trust: Trust<'_>,
) -> Result<Option<Comparison>> {
    if candidates.is_empty() {
        return Ok(None);
    }
    let (infos, reading) = importer.read_record_infos(&|sink| copy.read(sink))?;
    let compare = |linked| Comparison::new(importer, copy, linked, (&infos, &reading), trust);
    let applying = candidates.into_iter().filter(|each| each.link.fits(&infos));
    let all = applying.map(compare).collect::<Result<Vec<_>>>()?;
    let distance =
        |it: &Comparison| (it.difference.new_turns, it.relation == Relation::Forked, it.bytes == Bytes::Rewritten);
    let Some(mut best) = all.into_iter().min_by_key(distance) else { return Ok(None) };
    // A fork has the same id on every machine, so it may be here without a link.
    while let Some(id) = best.fork_id()
        && let Some(base) = importer.store.read(|reader| BaseSession::load(reader, &id))?
    {
        best = compare(Linked {
            link: Link { session: id, reached: best.linked.link.start(), ..best.linked.link },
            base,
        })?;
    }
    Ok(Some(Comparison { reading, ..best }))
}

/// Finds out whether a resume in the folder `cwd` can use `copy`. `session` has the config to resume with.
///
/// It returns `None` if the copy has turns that the session lacks, or may hold an entry that has been erased.
pub fn state_of(importer: &Importer<'_>, copy: &AgentCopy, session: &Session, cwd: &str) -> Result<Option<CopyState>> {
    let mut candidates = importer.store.read(|reader| linked_sessions(reader, copy, &copy.id, Trust::Nothing))?;
    candidates.retain(|each| each.base.id == session.session_id);
    let copy = &copy.without(&importer.erasures.secrets);
    let Some(found) = closest(importer, copy, candidates, Trust::Nothing)? else { return Ok(None) };
    if found.linked.predates_erasure(importer.store)? {
        return Ok(None);
    }
    let written = found.linked.link.written.as_ref();
    let is_misread = written.is_some_and(|written| written.is_of_older_reading);
    if found.difference.new_turns > 0 || found.linked.base.id != session.session_id || is_misread {
        return Ok(None);
    }
    let config = last_config(&found.theirs).or(written.and_then(|written| written.config));
    let named = found.reading.attributes.iter().rfind(|change| change.key == key::CWD);
    let is_other = |folder: &String| project::key(folder) != project::key(cwd);
    let names_other_folder = named.and_then(|it| it.value.node().string()).as_ref().is_some_and(is_other);
    Ok(Some(CopyState {
        // The kept file may be that of the same copy in another folder.
        reached: if written.is_some() { found.linked.link.reached } else { found.linked.reached() },
        has_all: !found.has_local_turns && !found.difference.ends_elsewhere,
        is_reconfigured: config != session.config.as_ref().map(Config::hash),
        is_moved: written.and_then(|written| written.folder.as_ref()).map_or(names_other_folder, is_other),
        names_other_folder,
        tip: found.difference.tip,
        written: found.linked.link.written,
    }))
}

impl Comparison {
    fn new(
        importer: &Importer<'_>,
        copy: &AgentCopy,
        linked: Linked,
        (infos, reading): (&[RecordInfo], &Reading),
        trust: Trust<'_>,
    ) -> Result<Self> {
        let Linked { link, base } = &linked;
        let ours = importer.store.read(|reader| reader.record_infos_as_read_now(&base.log))?;
        // If a newer Threadkeep made the session's records, we keep them, and only add what follows them.
        let is_read_better = linked.reader_version(copy) > copy.agent.reader_version();
        let known = if is_read_better { &ours } else { &ours[..index_after(&ours, link.start())] };
        let translation = Translation::after(link, copy.agent.name(), infos, known);
        let theirs = match translation.skipped {
            0 => infos.to_vec(),
            _ => importer.read_record_infos(&|sink| read_translated(copy, &translation, sink))?.0,
        };
        let mut start = link.start();
        if is_read_better
            && let Some(first_parent) = &translation.first_parent
            && let Some(last_known) = ours.iter().position(|record| record.entry() == Some(first_parent))
        {
            start = conversation_length(&ours[..=last_known]);
        }
        let mut difference = ReadingDifference::of(&ours, &theirs, start, translation.first_parent.as_ref());

        let files = copy.sources.iter().map(|source| sources::compare(importer.store, base, linked.named(source)));
        let files = files.collect::<Result<Vec<_>>>()?;
        let shared = conversation_length(&ours[..difference.shared]);
        let lacks_turns = shared < linked.reached();
        let bytes = bytes_of(&files, link.main_source(&base.sources), lacks_turns);
        // Some agents rewrite a whole document at each turn. Such a document tells its own age.
        let age = match link.written {
            None => DocumentVersion::age_among(&reading.attributes, &base.history),
            Some(_) => None,
        };
        let is_stale = match age {
            Some(Ordering::Less) => true,
            Some(Ordering::Greater) if bytes == Bytes::Rewritten => false,
            _ => lacks_turns && !difference.has_our_tip && difference.new_turns == 0,
        };
        // Turns that came through `source/append` were never in the file, so the agent has not undone them.
        let lacks_callers_turns = lacks_turns && linked.has_callers_lines(importer.store)?;
        let has_local_turns = lacks_callers_turns || base.log.state.conversation_length > linked.reached().max(shared);
        if has_local_turns {
            difference.forgo_revised_events(&theirs);
        }
        let is_contradicted = !matches!(trust, Trust::Caller) && (has_local_turns || age == Some(Ordering::Less));
        let relation = relate(bytes, NewTurns { theirs: difference.new_turns > 0, ours: is_contradicted });
        let reading = Reading::default();
        Ok(Self {
            linked,
            ours,
            theirs,
            start,
            translation,
            difference,
            files,
            bytes,
            is_stale,
            has_local_turns,
            relation,
            reading,
        })
    }

    /// The id of the fork that the copy has to become, if both sides have new turns.
    fn fork_id(&self) -> Option<SessionId> {
        if self.relation != Relation::Forked {
            return None;
        }
        let first = self.difference.first_new_turn.as_ref()?;
        Some(self.linked.base.id.diverged_at(&first.digest))
    }

    /// Decides which records, attributes and files the session takes from the copy.
    pub fn into_update<'a>(mut self, importer: &Importer<'_>, copy: &'a AgentCopy) -> Result<CopyUpdate<'a>> {
        let fork = self.fork_id().map(|id| self.turn_into_fork(id));
        let Linked { link, base } = &self.linked;
        if self.relation == Relation::Unchanged {
            self.difference.missing.fill(false);
            self.difference.new_turns = 0;
        }
        self.reading.attributes.retain(|change| link.takes_attribute(change, copy.agent.titles_itself()));
        let changes = std::mem::take(&mut self.reading.attributes);
        let (attributes, config) = document_version::news(changes, &base.history, self.is_stale);
        let configs =
            self.theirs.iter().zip(&mut self.difference.missing).filter(|(record, _)| record.header.op == Op::Config);
        match config {
            ConfigNews::Outdated if fork.is_none() => {
                for (_, is_missing) in configs {
                    *is_missing = false;
                }
            }
            ConfigNews::Changed => {
                if let Some((_, is_missing)) = configs.last() {
                    *is_missing = true;
                }
            }
            _ => {}
        }
        self.reading.attributes = attributes;

        let closing = self.closing_rewind();
        let retractions = if fork.is_none() { self.retract_abridged_prompts(importer, copy)? } else { Vec::new() };
        let new_turns = self.difference.new_turns + retractions.len() as u64 + u64::from(closing.is_some());
        let has_records = closing.is_some() || self.difference.missing.contains(&true);
        let shared = conversation_length(&self.ours[..self.difference.shared]);
        let length =
            if new_turns > 0 { conversation_length(&self.ours) + new_turns } else { self.linked.reached().max(shared) };
        let coverage = Coverage { records: length, config: last_config(&self.theirs) };
        let has_grown = new_turns > 0
            || self.files.first().is_some_and(|(bytes, main)| *bytes == Bytes::Longer && main.hash.size() > 0);
        let is_erased = self.may_hold_erased_text(importer, copy)?;
        if is_erased {
            self.reading.attributes.retain(|change| change.key != key::AUTO_TITLE);
            self.files.clear();
        }
        // A caller's lines may be in no file, so they are kept even if they say nothing new.
        let has_news = has_records || !self.reading.attributes.is_empty() || copy.search_context.is_vouched_for;
        let gains = Gains { has_news, has_turns: new_turns > 0, is_fork: fork.is_some() };
        let (has_main, files) = self.files_to_keep(gains);

        let Self { linked, ours, theirs, translation, difference, reading, .. } = self;
        let (erased, renames) = (erased_ids(&ours), difference.renames.clone());
        let emit = move |sink: Sink<'_>| {
            retractions.into_iter().try_for_each(&mut *sink)?;
            emit_missing(copy, &translation, (&ours, &theirs), &difference, sink)?;
            match closing {
                Some(rewind) => sink(rewind),
                None => Ok(()),
            }
        };
        let records = has_records.then(|| Box::new(emit) as NewRecords<'a>);
        Ok(CopyUpdate { linked, fork, records, erased, files, coverage, has_main, has_grown, renames, reading })
    }

    /// Whether the copy's files may quote something that was erased, and so must not be kept.
    fn may_hold_erased_text(&self, importer: &Importer<'_>, copy: &AgentCopy) -> Result<bool> {
        if self.linked.base.profile.sources_dropped {
            // An SDK goes on in lines that we wrote for it after the erasure, and it has them nowhere else.
            let is_clean = copy.search_context.is_vouched_for && !self.linked.predates_erasure(importer.store)?;
            if !is_clean {
                return Ok(true);
            }
        }
        Ok(importer.erasures.cover_any(&self.theirs))
    }

    /// Makes the prompts of an abridged copy synthetic. The full copy brings each again, and each must count once.
    fn retract_abridged_prompts(&self, importer: &Importer<'_>, copy: &AgentCopy) -> Result<Vec<Record>> {
        let (log, mut retractions) = (&self.linked.base.log, Vec::new());
        let is_full = copy.search_context.detail == Some(Detail::Full);
        if !is_full || self.linked.is_known_in_full() || self.difference.new_turns == 0 {
            return Ok(retractions);
        }
        importer.store.read(|reader| {
            reader.each_record(log, log.all(), |each| {
                if matches!(each.record.facts(), Facts::Entry(entry) if entry.is_prompt)
                    && let Op::Entry { id, .. } = &each.record.header().op
                    && !each.record.is_erased()
                    && let Some(mut entry) = each.record.decode_entry()
                    && let Item::Message { synthetic, .. } = &mut entry.item
                {
                    *synthetic = true;
                    retractions.push(Record::reclassify(id.clone(), entry));
                }
                Ok(())
            })
        })?;
        Ok(retractions)
    }

    /// Compares the copy again, now with only the records that both sides share, since the fork begins as those.
    fn turn_into_fork(&mut self, id: SessionId) -> Fork {
        let entry_id = self.difference.first_new_turn.as_ref().and_then(RecordInfo::parent).cloned();
        self.ours.truncate(self.difference.shared);
        self.difference =
            ReadingDifference::of(&self.ours, &self.theirs, self.start, self.translation.first_parent.as_ref());
        Fork { id, shared: self.ours.len(), entry_id }
    }

    /// Returns the rewind that makes the session's active branch end where the copy does, if one is needed.
    ///
    /// The rewind has a time, which no reader's rewind has. A later reading sees from it that the entries which the
    /// copy lacks were left behind on purpose.
    fn closing_rewind(&self) -> Option<Record> {
        let ReadingDifference { new_turns, ends_elsewhere, leaves_entries, tip, .. } = &self.difference;
        let is_needed = match self.relation {
            _ if *new_turns > 0 => *ends_elsewhere || *leaves_entries,
            Relation::Branched => *ends_elsewhere && !self.is_stale && !self.has_local_turns,
            _ => false,
        };
        let at = || self.linked.base.log.state.updated_at.clone().unwrap_or_default();
        is_needed.then(|| Record::rewind(tip.clone(), None, Some(at())))
    }

    /// Chooses the files to store. It also returns whether the first of them is the copy's main file, with all of its
    /// turns.
    fn files_to_keep(&mut self, Gains { has_news, has_turns, is_fork }: Gains) -> (bool, Vec<NewBytes>) {
        let Linked { link, base } = &self.linked;
        let (mut has_main, mut files) = (false, Vec::new());
        for (index, (bytes, mut file)) in self.files.drain(..).enumerate() {
            let kept = base.source(&file.source.name);
            let is_wanted = match (bytes, kept) {
                _ if is_fork => true,
                (_, None) if link.written.is_some() => has_news,
                (_, None) => !self.is_stale || index > 0,
                // A side file may have brought records, which the main file's coverage then has to include.
                (Bytes::Contained, Some(kept)) => index == 0 && has_turns && kept.size == file.source.input.size(),
                (Bytes::Longer, _) => true,
                // The same conversation in other bytes, say with CRLF, is no reason to give up the main file.
                (Bytes::Rewritten, Some(kept)) => {
                    !self.is_stale && (has_news || index > 0 || kept.size == file.source.input.size())
                }
            };
            if is_fork || bytes == Bytes::Contained {
                file = NewBytes::whole(file.source);
            } else if index == 0 && bytes == Bytes::Rewritten && self.difference.leaves_entries {
                file.displaces = kept.cloned();
            }
            if is_wanted {
                has_main |= index == 0;
                files.push(file);
            }
        }
        (has_main, files)
    }
}

/// Sums up how all of a copy's files compare with the kept ones. If the main file is not kept, we can only go by
/// whether the copy lacks turns.
fn bytes_of(files: &[(Bytes, NewBytes)], kept_main: Option<&SourceInfo>, lacks_turns: bool) -> Bytes {
    let Some((main_bytes, main)) = files.first() else { return Bytes::Contained };
    match (main_bytes, kept_main) {
        (_, None) if lacks_turns => Bytes::Rewritten,
        (Bytes::Rewritten, Some(kept)) if kept.name == main.source.name => Bytes::Rewritten,
        (Bytes::Contained, Some(kept)) if kept.name == main.source.name && main.hash.size() < kept.size => {
            Bytes::Contained
        }
        _ if files.iter().all(|(bytes, _)| *bytes == Bytes::Contained) => Bytes::Contained,
        _ => Bytes::Longer,
    }
}

/// Reads the copy once more, for the records that the session lacks.
fn emit_missing(
    copy: &AgentCopy,
    translation: &Translation,
    (ours, theirs): (&[RecordInfo], &[RecordInfo]),
    difference: &ReadingDifference,
    sink: Sink<'_>,
) -> Result<()> {
    let renamed = ours.iter().filter(|record| record.entry().is_some_and(|id| difference.renames.remaps(id)));
    let originals: HashMap<_, _> = renamed.map(|record| (record.entry(), record)).collect();
    let mut first_reading = theirs.iter().zip(&difference.missing);
    let changed = || Error::conflict("the file changed while it was read; try again");
    read_translated(copy, translation, &mut |mut record| {
        let (seen, is_missing) = first_reading.next().ok_or_else(changed)?;
        if seen.digest != record.digest() {
            return Err(changed());
        }
        match originals.get(&record.entry_id()) {
            Some(original) if original.is_erased => record = record.erased(),
            // It is the same request under another id, so its usage has been counted already.
            Some(original) if original.header.at == record.header().at => {
                record = record.edited(|entry| entry.usage = None)
            }
            _ => {}
        }
        if *is_missing { sink(difference.renames.apply_to_record(record)) } else { Ok(()) }
    })?;
    if first_reading.next().is_some() {
        return Err(changed());
    }
    Ok(())
}
