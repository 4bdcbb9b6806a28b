//! Erases in the folder: in every session, even one that this machine has never seen, and in packs that arrive late.
//!
//! A new pack gets a clean version of each session that holds something erased. Then the packs with the old items are
//! written anew without them. Until both steps are done the packs count as unsearched, so a crash only delays the
//! erasure.

use std::collections::{BTreeSet, HashSet};
use std::io::{BufReader, Read};

use super::description::{Stored, Succession};
use super::erasures::Erasures;
use super::files::{PackId, Unfinished};
use super::history::{History, Need, PlacedItem, PlacedVersion};
use super::item::{End, ItemId, Kind, Piece, PieceKind};
use super::pack::Cover;
use super::pack_writer::PackWriter;
use super::{Folder, pieces};
use crate::model::erasure::Tombstones;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::log::LogState;
use crate::model::masking::{Masking, Secrets};
use crate::model::partial;
use crate::model::record::{BodyState, Record};
use crate::model::source::SourceInfo;
use crate::model::sync::{RecordRun, RunRow};
use crate::remote::checks::damaged;
use crate::remote::listing::excerpt_of;

const CHUNK_BYTES: u64 = 256 << 10;

/// The sessions that could not be searched, and why.
type Unsearched = Vec<(SessionId, Error)>;

struct Eraser<'a> {
    folder: &'a Folder,
    tombstones: Tombstones,
    secrets: Secrets,
    /// It is begun when there is something to write.
    pack: Option<PackWriter>,
    /// The other bodies of erased entries, which are erased with them.
    more_bodies: Vec<(EntryId, Hash)>,
}

impl Folder {
    /// Searches the packs whose writers did not know of all erasures.
    pub fn erase_in_late_packs(&self) -> Result<()> {
        let erasures = self.all_erasures();
        let digest = erasures.digest();
        let late = self.packs_where(|pack| !erasures.is_empty() && pack.cover.free_of != digest);
        if !late.is_empty() {
            warn_of(&self.erase_in(late.into_iter().map(|pack| pack.id).collect(), &Erasures::default())?);
        }
        Ok(())
    }

    /// Searches all packs, and passes `new` on.
    pub(super) fn erase_everywhere(&self, new: &Erasures) -> Result<Unsearched> {
        let all = self.packs.borrow().keys().cloned().collect();
        self.erase_in(all, new)
    }

    fn erase_in(&self, suspects: BTreeSet<PackId>, new: &Erasures) -> Result<Unsearched> {
        let all = Erasures::union([&self.all_erasures(), new]);
        let (tombstones, secrets) = (all.tombstones(), all.secrets());
        let mut eraser = Eraser { folder: self, tombstones, secrets, pack: None, more_bodies: Vec::new() };
        let mut sessions = BTreeSet::new();
        let mut cleaned = BTreeSet::new();
        let mut unsearched = Vec::new();
        for pack in &suspects {
            sessions.extend(self.index.sessions_in(pack)?);
        }
        for id in sessions {
            let items_before = eraser.pack.as_ref().map_or(0, PackWriter::item_count);
            match eraser.clean(&id, &suspects) {
                Ok(false) => {}
                Ok(true) => {
                    cleaned.insert(id);
                }
                Err(error) if error.kind == ErrorKind::SyncFailed => {
                    if let Some(pack) = &mut eraser.pack {
                        pack.keep_items(items_before);
                    }
                    unsearched.push((id, error));
                }
                Err(error) => return Err(error),
            }
        }

        let erasures = Erasures::union([new, &Erasures::of_bodies(eraser.more_bodies)]);
        if eraser.pack.is_some() || !erasures.is_empty() {
            // Its masked pieces have the ids of the old ones, and must count in their place.
            let generation = self.packs.borrow().values().map(|pack| pack.cover.generation + 1).max().unwrap_or(0);
            let free_of = Erasures::union([&all, &erasures]).digest();
            let cover = Cover { generation, erasures, free_of, ..self.new_cover() };
            self.publish(eraser.pack.map_or_else(|| self.new_pack(), Ok)?, cover)?;
        }
        self.strip(&cleaned, |_| true)?;
        self.remove_replaced_files(if new.is_empty() { Unfinished::LeftBy(&self.writer) } else { Unfinished::All })?;

        // A pack that could not be searched or replaced is tried again by the next push.
        let mut doubtful = HashSet::new();
        for id in &cleaned {
            let history = self.history(id)?;
            let left = history.needs().into_iter().filter(|(_, need)| *need != Need::Needed);
            doubtful.extend(left.map(|(placed, _)| placed.pack.clone()));
        }
        for (id, _) in &unsearched {
            doubtful.extend(self.history(id)?.needs().into_iter().map(|(placed, _)| placed.pack.clone()));
        }
        let digest = self.all_erasures().digest();
        for pack in suspects.iter().filter(|pack| !doubtful.contains(pack)) {
            self.update_pack(pack, |pack| pack.cover.free_of = digest)?;
        }
        Ok(unsearched)
    }
}

impl Eraser<'_> {
    /// Returns whether the session's items in the packs `suspects` hold anything. It then gets clean versions.
    fn clean(&mut self, session: &SessionId, suspects: &BTreeSet<PackId>) -> Result<bool> {
        let history = self.folder.history(session)?;
        if !self.finds_any(&history, suspects)? {
            return Ok(false);
        }
        let mut written = HashSet::new();
        for current in history.current() {
            self.add_clean_version(&history, current, &mut written)?;
        }
        Ok(true)
    }

    fn finds_any(&self, history: &History, suspects: &BTreeSet<PackId>) -> Result<bool> {
        let (folder, mut first_prompts) = (self.folder, HashSet::new());
        for (placed, need) in history.needs().into_iter().filter(|(placed, _)| suspects.contains(&placed.pack)) {
            let holds_any = match placed.item.kind {
                Kind::Piece(Piece { of: PieceKind::Log, .. }) => self.is_in_run(&folder.run(placed)?)?,
                // A secret may lie across two pieces, so the files that are in use are searched whole.
                Kind::Piece(_) => {
                    !self.secrets.is_empty() && need != Need::Needed && self.is_in_file(folder.stream(placed)?)?
                }
                Kind::Version(_) | Kind::Base(_) => self.is_in_attributes(history, &folder.bytes(placed)?)?,
            };
            if holds_any {
                return Ok(true);
            }
            if placed.item.version().is_some() {
                first_prompts.extend(folder.decoded::<Stored>(placed)?.listing.first_prompt);
            }
        }
        if self.any_quotes_erased_text(history, first_prompts)? {
            return Ok(true);
        }
        if self.secrets.is_empty() {
            return Ok(false);
        }
        for current in history.current() {
            for source in folder.description(history, current)?.manifest.iter().flat_map(|it| &it.sources) {
                let pieces = history.pieces(PieceKind::File, End::of_file(source));
                if pieces.iter().any(|placed| suspects.contains(&placed.pack))
                    && self.is_in_file(folder.file(&pieces))?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether any of `quotes` is from an erased prompt.
    ///
    /// A version quotes the start of its first prompt, and one that arrives late may still do so after the record is
    /// clean. No hash can find a part of a text. So we take a quote for erased if something was erased, and no record
    /// starts that way.
    fn any_quotes_erased_text(&self, history: &History, mut quotes: HashSet<String>) -> Result<bool> {
        let mut has_erasure = false;
        for placed in history.all_log_pieces() {
            let run = self.folder.run(placed)?;
            has_erasure |= run.rows().iter().any(|row| row.state != BodyState::Whole);
            for record in pieces::records(&run) {
                let record = record?;
                quotes.retain(|quote| excerpt_of(&record) != Some(quote.as_str()));
                if quotes.is_empty() {
                    return Ok(false);
                }
            }
        }
        Ok(has_erasure)
    }

    fn is_in_run(&self, run: &RecordRun) -> Result<bool> {
        let may_be_erased = |row: &RunRow| row.state != BodyState::Erased && self.tombstones.have_body(row.body_hash);
        if !run.iter().any(|(row, body)| may_be_erased(row) || self.secrets.are_in(body)) {
            return Ok(false);
        }
        let holds_any = |record: &Record| {
            !record.is_erased() && record.is_among(&self.tombstones) || record.masked(&self.secrets).is_some()
        };
        Ok(pieces::records(run).collect::<Result<Vec<_>>>()?.iter().any(holds_any))
    }

    /// An entry that is still being streamed has its words in an attribute.
    fn is_in_attributes(&self, history: &History, json: &[u8]) -> Result<bool> {
        let has = |text: &str| memchr::memmem::find(json, text.as_bytes()).is_some();
        if has(partial::KEY_PREFIX) {
            for current in history.current() {
                let erased = self.erased_entries(&history.pieces(PieceKind::Log, current.version.log()))?;
                if erased.iter().any(|entry| has(Json::of(&partial::key(entry)).text())) {
                    return Ok(true);
                }
            }
        }
        Ok(self.secrets.are_in(json))
    }

    fn is_in_file(&self, bytes: impl Read) -> Result<bool> {
        let patches = Masking::new(BufReader::new(bytes), self.secrets.clone()).into_patches();
        Ok(!patches.map_err(Error::of_reading)?.is_empty())
    }

    /// `written` are the pieces that another version of the session has made clean already.
    fn add_clean_version(
        &mut self,
        history: &History,
        current: PlacedVersion<'_>,
        written: &mut HashSet<ItemId>,
    ) -> Result<()> {
        let (folder, session) = (self.folder, &current.placed.item.session);
        let mut description = folder.description(history, current)?;
        let log = history.pieces(PieceKind::Log, current.version.log());
        let erased_entries = self.erased_entries(&log)?;
        let mut clean_log = LogState::default();
        for placed in log {
            self.add_clean_piece(placed, &erased_entries, &mut clean_log, written)?;
        }
        description.listing.first_prompt = clean_log.first_prompt;
        if let Some(manifest) = &mut description.manifest {
            if !erased_entries.is_empty() {
                manifest.drop_sources();
            }
            for entry in &erased_entries {
                manifest.drop_partial_state(entry);
            }
            manifest.mask_attributes(&self.secrets);
            for source in &mut manifest.sources {
                self.add_clean_file(session, history, source)?;
            }
        }
        description.listing.follow_erasure(session, description.manifest.as_ref(), &self.secrets)?;
        // The old versions leave pack by pack, and none of them may become current meanwhile.
        let supersedes = history.ancestors([current.version]).into_iter().chain([current.id()]).cloned().collect();
        let succession = Succession { supersedes, parent_log: current.version.parent_log, base: None };
        folder.add_version(self.pack()?, session, description, succession)
    }

    /// The entries of a log that have had a body which is erased.
    fn erased_entries(&self, log: &[&PlacedItem]) -> Result<HashSet<EntryId>> {
        let mut entries = HashSet::new();
        if self.tombstones.count() == 0 {
            return Ok(entries);
        }
        for placed in log {
            for row in self.folder.run(placed)?.rows().iter().filter(|row| self.tombstones.have_body(row.body_hash)) {
                entries.extend(row.entry_id().filter(|entry| self.tombstones.cover(entry, row.body_hash)));
            }
        }
        Ok(entries)
    }

    /// An erased record keeps its digest, so the new piece fits exactly where the old one was.
    fn add_clean_piece(
        &mut self,
        placed: &PlacedItem,
        erased_entries: &HashSet<EntryId>,
        clean_log: &mut LogState,
        written: &mut HashSet<ItemId>,
    ) -> Result<()> {
        let folder = self.folder;
        let mut clean = RecordRun::default();
        let mut has_changed = false;
        for record in pieces::records(&folder.run(placed)?) {
            let before = record?;
            let after = match before.entry_id().filter(|entry| erased_entries.contains(entry)) {
                Some(entry) => {
                    if !before.is_among(&self.tombstones) {
                        self.more_bodies.push((entry.clone(), before.body_hash()));
                    }
                    before.erased().without(&self.secrets)
                }
                None => before.clone().without(&self.secrets),
            };
            clean_log.absorb(&after);
            has_changed |= after != before;
            clean.push_record(&after);
        }
        let item = &placed.item;
        if has_changed
            && let Some(piece) = item.piece()
            && written.insert(item.id.clone())
        {
            let added = self.pack()?.add_run(item.id.clone(), &item.session, piece.from, clean.into());
            added.map_err(|error| folder.unwritable(error))?;
        }
        Ok(())
    }

    /// Gives `source` its new hash, if it holds a secret.
    fn add_clean_file(&mut self, session: &SessionId, history: &History, source: &mut SourceInfo) -> Result<()> {
        let folder = self.folder;
        let pieces = history.pieces(PieceKind::File, End::of_file(source));
        if self.secrets.is_empty() || !self.is_in_file(folder.file(&pieces))? {
            return Ok(());
        }
        // A new hash would vouch for damaged bytes.
        if Hash::of_reader(folder.file(&pieces)).map_err(Error::of_reading)? != source.hash {
            return Err(damaged("a file does not match its hash"));
        }
        let mut masked = Masking::new(BufReader::new(folder.file(&pieces)), self.secrets.clone());
        let pack = self.pack()?;
        let mut hasher = blake3::Hasher::new();
        let mut chunk = Vec::new();
        while masked.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(Error::of_reading)? > 0 {
            hasher.update(&chunk);
            pack.add(&chunk).map_err(|error| folder.unwritable(error))?;
            chunk.clear();
        }
        source.hash = hasher.finalize().into();
        let piece = Piece { of: PieceKind::File, from: End::default(), to: End::of_file(source) };
        pack.end_item(ItemId::generate(), session, Kind::Piece(piece));
        Ok(())
    }

    fn pack(&mut self) -> Result<&mut PackWriter> {
        let pack = self.pack.take().map_or_else(|| self.folder.new_pack(), Ok)?;
        Ok(self.pack.insert(pack))
    }
}

pub fn warn_of(unsearched: &Unsearched) {
    for (session, error) in unsearched {
        tracing::warn!(%session, %error, "a session in the folder may still hold what was erased");
    }
}
