//! Keeping the folder small, and free of what was purged. No pack is ever changed: a new one takes over what is still
//! needed of some, and says that it replaces them.
//!
//! A machine tidies its own packs. It takes over another's only to remove something for good, to encrypt it, or when
//! machines that are gone have left too many.

use std::collections::{BTreeSet, HashSet};

use super::Folder;
use super::erasures::Erasures;
use super::files::{self, PackId, Unfinished};
use super::history::{History, Need, PlacedItem};
use super::item::{ItemId, Kind, Version};
use super::pack::{Cover, Pack};
use super::pack_writer::PackWriter;
use super::update::succession;
use crate::model::error::Result;
use crate::model::id::SessionId;

/// Packs below each of these sizes are merged once there are [`MERGED_AT`] of them. So a turn is written at most a
/// few times, and a machine has few small files.
const SIZE_CLASSES: [u64; 2] = [64 << 10, 2 << 20];
const MERGED_AT: usize = 32;
/// From this many in one class on, other machines' packs are merged too.
const CROWD: usize = 256;
/// Packs are written anew in groups of at most this size, or else one by one.
const GROUP_BYTES: u64 = 16 << 20;
const GROUP_PACKS: usize = 128;
/// A pack is written anew when more than half of it is waste, and at least this much.
const WASTE_BYTES: u64 = 32 << 10;
/// A tool that never deletes brings replaced packs back, so a new pack also names those that its own had replaced.
const REPLACED_NAMED: usize = 256;

impl Folder {
    /// Rewrites wasteful packs, merges small ones, and removes those that are replaced. `pushed` are the sessions of
    /// which the folder now has all that this machine has.
    pub fn tidy(&self, pushed: &[SessionId]) -> Result<()> {
        self.rewrite(self.packs_to_rewrite()?, &BTreeSet::new())?;
        self.give_up_local_waiting_versions(pushed)?;
        let mut smallest = 0;
        for largest in SIZE_CLASSES {
            let mut class = self.packs_where(|pack| (smallest..largest).contains(&pack.file.size));
            if class.len() < CROWD {
                class.retain(|pack| self.is_written_here(pack));
            }
            if class.len() >= MERGED_AT {
                self.rewrite(class, &BTreeSet::new())?;
            }
            smallest = largest;
        }
        self.remove_replaced_files(Unfinished::LeftBy(&self.writer))
    }

    /// Leaves nothing of `sessions` in the packs that are `is_chosen`, but what their current versions are made of.
    pub(super) fn strip(&self, sessions: &BTreeSet<SessionId>, is_chosen: impl Fn(&Pack) -> bool) -> Result<()> {
        let mut holders = BTreeSet::new();
        for id in sessions {
            let history = self.history(id)?;
            let unneeded = history.needs().into_iter().filter(|(_, need)| *need != Need::Needed);
            holders.extend(unneeded.map(|(placed, _)| placed.pack.clone()));
        }
        self.rewrite(self.packs_where(|pack| holders.contains(&pack.id) && is_chosen(pack)), sessions)
    }

    /// Removes the files of the packs that have been replaced, with their conflict copies and any that are cut short.
    pub(super) fn remove_replaced_files(&self, unfinished: Unfinished<'_>) -> Result<()> {
        let whole = BTreeSet::from_iter(self.packs.borrow().keys().cloned());
        let replaced = self.replaced_by(&whole);
        for (_, files) in self.list_files()?.into_iter().filter(|(id, _)| replaced.contains(id)) {
            for name in files.into_iter().map(|file| file.name) {
                let failed =
                    |error| self.failure(format_args!("{name} is out of date, and cannot be removed: {error}"));
                files::remove(&self.path.join(&name)).map_err(failed)?;
            }
        }
        files::remove_unfinished(&self.path, unfinished).map_err(|error| self.unwritable(error))
    }

    pub(super) fn packs_where(&self, is_wanted: impl Fn(&Pack) -> bool) -> Vec<Pack> {
        self.packs.borrow().values().filter(|pack| is_wanted(pack)).cloned().collect()
    }

    fn is_written_here(&self, pack: &Pack) -> bool {
        pack.cover.writer == self.writer
    }

    fn packs_to_rewrite(&self) -> Result<Vec<Pack>> {
        let waste = self.index.waste()?;
        Ok(self.packs_where(|pack| {
            let found = waste.iter().find(|(id, ..)| *id == pack.id);
            let (wasted, must_go) = found.map_or((0, false), |&(_, wasted, must_go)| (wasted, must_go));
            let is_wasteful = wasted >= WASTE_BYTES && wasted > pack.file.size / 2;
            must_go || (is_wasteful && self.is_written_here(pack)) || (self.key.is_some() && !pack.is_encrypted)
        }))
    }

    /// The sessions of which this machine has written a version that lacks a piece.
    pub fn sessions_with_local_waiting_version(&self) -> Result<Vec<SessionId>> {
        let mut sessions = Vec::new();
        for id in self.index.ids("SELECT id FROM sessions WHERE is_waiting", [])? {
            if self.history(&id)?.waiting().any(|each| each.version.writer == self.writer) {
                sessions.push(id);
            }
        }
        Ok(sessions)
    }

    /// Supersedes this machine's versions that lack a piece. That piece may be gone for good, and all that they had has
    /// just been pushed again.
    fn give_up_local_waiting_versions(&self, pushed: &[SessionId]) -> Result<()> {
        let mut without_winner = BTreeSet::new();
        for id in self.sessions_with_local_waiting_version()?.into_iter().filter(|id| pushed.contains(id)) {
            let history = self.history(&id)?;
            let Some(winner) = history.winner() else {
                without_winner.insert(id);
                continue;
            };
            let mut pack = self.new_pack()?;
            let description = self.description(&history, winner)?;
            let mut succession = succession(&history, &description);
            let local = history.waiting().filter(|each| each.version.writer == self.writer);
            succession.supersedes.extend(local.map(|each| each.id().clone()));
            self.add_version(&mut pack, &id, description, succession)?;
            self.publish(pack, self.new_cover())?;
        }
        self.strip(&without_winner, |pack| self.is_written_here(pack))
    }

    /// Replaces `packs` by new ones. Of the sessions in `stripped`, only what their current versions are made of stays.
    fn rewrite(&self, mut packs: Vec<Pack>, stripped: &BTreeSet<SessionId>) -> Result<()> {
        packs.sort_by_key(|pack| pack.file.size);
        let mut rest = &packs[..];
        while !rest.is_empty() {
            let sizes_so_far = rest.iter().take(GROUP_PACKS).scan(0, |bytes, pack| {
                *bytes += pack.file.size;
                Some(*bytes)
            });
            let count = sizes_so_far.take_while(|bytes| *bytes <= GROUP_BYTES).count().max(1);
            match self.replace(rest.split_off(..count).unwrap_or_default(), stripped) {
                // A damaged pack is left as it is: the next look takes it out of the index.
                Err(error) if !error.stops_all() => tracing::warn!(%error, "files of the folder are left untidied"),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn replace(&self, old: &[Pack], stripped: &BTreeSet<SessionId>) -> Result<()> {
        let ids = BTreeSet::from_iter(old.iter().map(|pack| pack.id.clone()));
        let (mut new, mut sessions) = (self.new_pack()?, BTreeSet::new());
        for pack in old {
            // Items are copied without being decoded, and a new name must not vouch for damaged ones.
            self.check_whole(pack)?;
            sessions.extend(self.index.sessions_in(&pack.id)?);
        }
        for session in &sessions {
            let history = self.history(session)?;
            let is_kept = |need: Need| match need {
                Need::Needed => true,
                Need::Awaited | Need::Superseded => !stripped.contains(session),
                Need::Spare | Need::MustGo => false,
            };
            let inside = history.needs().into_iter().filter(|(placed, _)| ids.contains(&placed.pack));
            self.take_over(&mut new, &history, inside.map(|(placed, need)| (placed, need, is_kept(need))).collect())?;
        }
        let earlier = old.iter().flat_map(|pack| &pack.cover.replaces);
        let cover = Cover {
            generation: old.iter().map(|pack| pack.cover.generation + 1).max().unwrap_or(0),
            replaces: ids.iter().chain(earlier).take(REPLACED_NAMED).cloned().collect::<Vec<PackId>>(),
            erasures: Erasures::union(old.iter().map(|pack| &pack.cover.erasures)),
            ..self.new_cover()
        };
        self.publish(new, cover)
    }

    /// Copies those of a session's `items` that are to be kept.
    fn take_over(&self, new: &mut PackWriter, history: &History, items: Vec<(&PlacedItem, Need, bool)>) -> Result<()> {
        // A superseded version is of no use beside one that has taken it in, and that can name its ancestors.
        let kept_versions = items.iter().filter(|(.., is_kept)| *is_kept).filter_map(|(it, ..)| it.item.version());
        let covered = history.ancestors(kept_versions);
        let (mut kept, dropped): (Vec<_>, Vec<_>) = items.into_iter().partition(|&(placed, need, is_kept)| {
            is_kept && !(need == Need::Superseded && covered.contains(&placed.item.id))
        });
        // A spare copy of a version leaves the version itself in the folder.
        let gone = dropped.iter().filter(|(_, need, _)| *need != Need::Spare).map(|(placed, ..)| &placed.item.id);
        let gone = HashSet::from_iter(gone);
        kept.sort_by_key(|(placed, ..)| &placed.item.id);
        for (placed, ..) in kept {
            self.each_frame_part(placed, |part| new.add_frames(part).map_err(|error| self.unwritable(error)))?;
            let mut kind = placed.item.kind.clone();
            if let Kind::Version(version) = &mut kind {
                version.supersedes = remaining_ancestors(history, version, &gone);
            }
            new.end_item(placed.item.id.clone(), &placed.item.session, kind);
        }
        Ok(())
    }
}

/// What a version has to name once the versions `gone` no longer link it to earlier ones.
fn remaining_ancestors(history: &History, version: &Version, gone: &HashSet<&ItemId>) -> Vec<ItemId> {
    let mut all = BTreeSet::from_iter(history.ancestors([version]));
    // One that it names and that is not here may only be late.
    all.extend(&version.supersedes);
    all.into_iter().filter(|id| !gone.contains(id)).cloned().collect()
}
