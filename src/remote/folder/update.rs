//! Changing sessions. An update is one new pack, so it arrives whole or not at all.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Folder;
use super::description::{Description, Succession, base_of};
use super::history::History;
use super::item::{End, ItemId, Kind, Piece, PieceKind};
use super::pack_writer::PackWriter;
use super::snapshot::log_of;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::source::{SafePath, SourceInfo};
use crate::model::sync::{Manifest, Packed, PackedRun, Purge};
use crate::remote::listing::Listing;
use crate::remote::update::{Chunks, FileSink, RecordSink, Upload};
use crate::remote::{Replica, Snapshot, Summary, Update};

pub struct NewPack<'a> {
    folder: &'a Folder,
    pack: RefCell<PackWriter>,
    /// What the new version of each changed session is to say.
    changed: RefCell<BTreeMap<SessionId, Description>>,
}

impl<'a> NewPack<'a> {
    pub fn begin(folder: &'a Folder) -> Result<Self> {
        Ok(Self { folder, pack: RefCell::new(folder.new_pack()?), changed: RefCell::default() })
    }

    pub fn commit(self) -> Result<()> {
        let folder = self.folder;
        let mut pack = self.pack.into_inner();
        let changed = self.changed.into_inner();
        if changed.is_empty() {
            return Ok(());
        }
        let pushed_by = whoami::hostname().unwrap_or_default();
        for (id, description) in &changed {
            let history = folder.history(id)?;
            let mut succession = succession(&history, description);
            if let Some(parent) = &description.listing.parent
                && history.winner().is_none_or(|winner| winner.version.content.is_none())
            {
                succession.parent_log = match changed.get(parent) {
                    Some(parent) => parent.manifest.as_ref().map(|manifest| End(manifest.records, manifest.head)),
                    None => folder.winner(parent)?.map(|parent| parent.log()),
                };
            }
            let description = Description { pushed_by: pushed_by.clone(), ..description.clone() };
            folder.add_version(&mut pack, id, description, succession)?;
        }
        folder.publish(pack, folder.new_cover())
    }

    fn change(&self, replica: &Replica, change: impl FnOnce(&mut Description)) -> Result<()> {
        let mut changed = self.changed.borrow_mut();
        change(match changed.entry(replica.id.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => {
                let history = self.folder.history(&replica.id)?;
                let before = history.winner().map(|winner| self.folder.description(&history, winner)).transpose()?;
                free.insert(before.unwrap_or_else(Description::blank))
            }
        });
        Ok(())
    }

    fn add_run(&self, session: &SessionId, from: End, run: PackedRun) -> Result<End> {
        let added = self.pack.borrow_mut().add_run(ItemId::generate(), session, from, run);
        added.map_err(|error| self.folder.unwritable(error))
    }
}

/// Where the version with this `description` stands, if it follows the session's winner.
pub fn succession<'a>(history: &'a History, description: &Description) -> Succession<'a> {
    let Some(winner) = history.winner().map(|winner| winner.version) else {
        return Succession { supersedes: Vec::new(), parent_log: None, base: None };
    };
    let mut supersedes = Vec::from_iter(history.same_as(winner).cloned());
    let parent_log = if winner.parent == description.listing.parent { winner.parent_log } else { None };
    if description.removals() == winner.removals() {
        return Succession { supersedes, parent_log, base: base_of(history, winner) };
    }
    // All that came before is about to leave the folder, pack by pack. None of it may become current meanwhile.
    let earlier = history.ancestors(supersedes.iter().filter_map(|id| Some(history.version(id)?.version)));
    supersedes.extend(Vec::from_iter(earlier.into_iter().cloned()));
    Succession { supersedes, parent_log, base: None }
}

impl Update for NewPack<'_> {
    fn snapshot(&self) -> &dyn Snapshot {
        self.folder
    }

    fn save(&self, summaries: &[Summary<'_>]) -> Result<()> {
        for summary in summaries {
            let new = Listing::of(summary)?;
            self.change(summary.replica, |Description { manifest, listing, .. }| {
                *manifest = Some(summary.manifest.clone());
                *listing = Listing {
                    first_prompt: listing.first_prompt.take().or(new.first_prompt.clone()),
                    prompt_count: listing.prompt_count.max(new.prompt_count),
                    updated_at: listing.updated_at.max(new.updated_at),
                    ..new
                };
            })?;
        }
        Ok(())
    }

    fn record_purge(&self, replica: &Replica, purge: &Purge) -> Result<()> {
        self.change(replica, |description| description.purge = Some(purge.clone()))
    }

    fn remove(&self, replicas: &[&Replica]) -> Result<()> {
        let remove = |Description { manifest, listing, .. }: &mut Description| {
            *manifest = None;
            *listing = Listing { parent: listing.parent.take(), project: listing.project.take(), ..Listing::blank() };
        };
        replicas.iter().try_for_each(|replica| self.change(replica, remove))
    }
}

impl Upload for NewPack<'_> {
    /// Sessions share no pieces, so that each can leave the folder without the others.
    fn copy_records(&self, from: &Replica, to: &Replica, (count, _): (u64, Hash)) -> Result<()> {
        let history = self.folder.history(&from.id)?;
        let (last_start, last_run) = self.folder.run_up_to(&history, log_of(from), count)?;
        let mut end = End::default();
        for run in self.folder.runs(&history, last_start, 0).chain([Ok(last_run)]) {
            end = self.add_run(&to.id, end, run?.into())?;
        }
        Ok(())
    }

    /// The next piece can only start where another ends.
    fn truncate(&self, replica: &Replica, count: u64) -> Result<()> {
        if count > 0 {
            let (start, run) = self.folder.run_up_to(&*self.folder.history(&replica.id)?, log_of(replica), count)?;
            self.add_run(&replica.id, start, run.into())?;
        }
        self.change(replica, |Description { listing, .. }| (listing.first_prompt, listing.prompt_count) = (None, 0))
    }

    fn add_records(&self, write: &mut dyn FnMut(&mut dyn RecordSink) -> Result<()>) -> Result<()> {
        write(&mut &*self)
    }

    fn add_files(&self, write: &mut dyn FnMut(&mut dyn FileSink) -> Result<()>) -> Result<()> {
        write(&mut &*self)
    }

    /// A file's pieces are found by its hash, whatever its name.
    fn rename_file(&self, _: &Replica, _: &SafePath, _: &SafePath) -> Result<()> {
        Ok(())
    }

    /// Pieces that no version needs go when their pack is written anew.
    fn remove_file(&self, _: &Replica, _: &SafePath) -> Result<()> {
        Ok(())
    }
}

impl RecordSink for &NewPack<'_> {
    fn add(&mut self, replica: &Replica, manifest: &mut Manifest, run: PackedRun) -> Result<()> {
        End(manifest.records, manifest.head) = self.add_run(&replica.id, End(manifest.records, manifest.head), run)?;
        Ok(())
    }
}

impl FileSink for &NewPack<'_> {
    fn add(&mut self, replica: &Replica, file: &SourceInfo, start: Option<&SourceInfo>, all: Chunks<'_>) -> Result<()> {
        let piece =
            Piece { of: PieceKind::File, from: start.map(End::of_file).unwrap_or_default(), to: End::of_file(file) };
        if piece.from.count() == piece.to.count() {
            return Ok(());
        }
        let (mut pack, mut to_skip) = (self.pack.borrow_mut(), piece.from.count());
        for chunk in all {
            (self.folder.check_cancelled)()?;
            let chunk = chunk?;
            let skipped = to_skip.min(chunk.size() as u64);
            to_skip -= skipped;
            let new_part = match skipped as usize {
                0 => chunk,
                all if all == chunk.size() => continue,
                some => Packed::Plain(chunk.into_plain()?.into_iter().skip(some).collect()),
            };
            pack.add_packed(new_part).map_err(|error| self.folder.unwritable(error))?;
        }
        pack.end_item(ItemId::generate(), &replica.id, Kind::Piece(piece));
        Ok(())
    }
}
