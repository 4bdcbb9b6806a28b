//! Works out a session from all of its items in the folder. The order in which they arrived does not matter, so all
//! machines that have the same files see the same session.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::files::PackId;
use super::item::{End, Item, ItemId, Kind, PieceKind, Removals, Version};

/// An item, and the pack that it is in.
#[derive(Debug, Clone)]
pub struct PlacedItem {
    pub pack: PackId,
    /// Of that pack.
    pub generation: u64,
    pub item: Item,
}

/// An item that is a version.
#[derive(Clone, Copy)]
pub struct PlacedVersion<'a> {
    pub placed: &'a PlacedItem,
    pub version: &'a Version,
}

impl<'a> PlacedVersion<'a> {
    pub fn id(&self) -> &'a ItemId {
        &self.placed.item.id
    }
}

/// Whether an item has to stay in the folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// A current version is made of it.
    Needed = 0,
    /// A version that is not complete yet may be made of it.
    Awaited = 1,
    /// It is a version that another has taken in. It still tells which ones it had taken in itself.
    Superseded = 2,
    /// Nothing needs it, or a newer pack has it too.
    Spare = 3,
    /// Nothing needs it, and it may hold what was purged or erased.
    MustGo = 4,
}

pub struct History {
    /// By id, each once.
    items: HashMap<ItemId, PlacedItem>,
    /// Further copies of those.
    copies: Vec<PlacedItem>,
    /// For each end that pieces reach from the start without a gap, the last of those pieces.
    reached: HashMap<(PieceKind, End), ItemId>,
    /// The complete versions that no other complete one has taken in. The first is the winner, and others are
    /// concurrent.
    current: Vec<ItemId>,
    /// The versions that lack a piece, and still matter.
    waiting: Vec<ItemId>,
}

impl History {
    pub fn of(mut all: Vec<PlacedItem>) -> Self {
        // A piece comes after those that it can follow. Of equal pieces, the longest and then the earliest is used.
        let start = |placed: &PlacedItem| placed.item.piece().map(|piece| piece.from.count());
        all.sort_by(|a, b| {
            let newest_copy = (b.generation, &b.pack).cmp(&(a.generation, &a.pack));
            (start(a), &a.item.id).cmp(&(start(b), &b.item.id)).then(newest_copy)
        });
        let (items, reached) = (HashMap::new(), HashMap::new());
        let mut history = Self { items, copies: Vec::new(), reached, current: Vec::new(), waiting: Vec::new() };
        for placed in all {
            if history.items.contains_key(&placed.item.id) {
                history.copies.push(placed);
                continue;
            }
            if let Some(piece) = placed.item.piece()
                && piece.from.count() < piece.to.count()
                && history.reaches(piece.of, piece.from)
            {
                history.reached.entry((piece.of, piece.to)).or_insert_with(|| placed.item.id.clone());
            }
            history.items.insert(placed.item.id.clone(), placed);
        }
        (history.current, history.waiting) = history.judge_versions();
        history
    }

    /// The version that counts as the session.
    pub fn winner(&self) -> Option<PlacedVersion<'_>> {
        self.current().next()
    }

    pub fn current(&self) -> impl Iterator<Item = PlacedVersion<'_>> {
        self.current.iter().filter_map(|id| self.version(id))
    }

    /// The current versions that were pushed without knowing of the winner, and differ from it.
    pub fn concurrent_versions(&self) -> impl Iterator<Item = PlacedVersion<'_>> {
        let winner = self.winner();
        self.current().filter(move |each| winner.is_some_and(|winner| !winner.version.is_same_as(each.version)))
    }

    pub fn waiting(&self) -> impl Iterator<Item = PlacedVersion<'_>> {
        self.waiting.iter().filter_map(|id| self.version(id))
    }

    /// The current versions that are the same as `version`.
    pub fn same_as<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a ItemId> {
        self.current().filter(|each| each.version.is_same_as(version)).map(|each| each.id())
    }

    /// Puts the current versions in another order, in which those that are `is_first` lead.
    pub fn reorder(&mut self, is_first: impl Fn(&Version) -> bool) {
        let items = &self.items;
        self.current.sort_by_key(|id| !items[id].item.version().is_some_and(&is_first));
    }

    pub fn item(&self, id: &ItemId) -> Option<&PlacedItem> {
        self.items.get(id)
    }

    pub fn version(&self, id: &ItemId) -> Option<PlacedVersion<'_>> {
        let placed = self.items.get(id)?;
        Some(PlacedVersion { placed, version: placed.item.version()? })
    }

    /// The pieces of the log or file that goes to `end`, from its start. There are none if one is missing.
    pub fn pieces(&self, of: PieceKind, end: End) -> Vec<&PlacedItem> {
        let ending_at = |end: End| self.items.get(self.reached.get(&(of, end))?);
        let before = |placed: &&PlacedItem| ending_at(placed.item.piece()?.from);
        let mut pieces = Vec::from_iter(std::iter::successors(ending_at(end), before));
        pieces.reverse();
        pieces
    }

    /// The pieces of all versions' logs, the earliest in a log first.
    pub fn all_log_pieces(&self) -> Vec<&PlacedItem> {
        let start =
            |placed: &PlacedItem| placed.item.piece().filter(|it| it.of == PieceKind::Log).map(|it| it.from.count());
        let mut pieces = Vec::from_iter(self.items.values().filter(|placed| start(placed).is_some()));
        pieces.sort_by_key(|placed| start(placed));
        pieces
    }

    /// The versions here that any of `versions` has taken in, directly or through others.
    pub fn ancestors<'a>(&'a self, versions: impl IntoIterator<Item = &'a Version>) -> HashSet<&'a ItemId> {
        let mut open = Vec::from_iter(versions.into_iter().flat_map(|version| &version.supersedes));
        let mut found = HashSet::new();
        while let Some(id) = open.pop() {
            if let Some(ancestor) = self.version(id)
                && found.insert(id)
            {
                open.extend(&ancestor.version.supersedes);
            }
        }
        found
    }

    /// All items and their copies.
    pub fn needs(&self) -> Vec<(&PlacedItem, Need)> {
        let needed = HashSet::<_>::from_iter(self.current().flat_map(|current| self.parts(current)));
        let removals = self.removals();
        let need = |placed: &PlacedItem| match &placed.item.kind {
            _ if needed.contains(&placed.item.id) => Need::Needed,
            Kind::Version(_) if self.waiting.contains(&placed.item.id) => Need::Awaited,
            Kind::Version(version) if version.removals() < removals => Need::MustGo,
            Kind::Version(_) => Need::Superseded,
            // Which pieces a waiting version has cannot be told across its gap.
            _ if !self.waiting.is_empty() => Need::Awaited,
            _ if removals > Removals::default() => Need::MustGo,
            _ => Need::Spare,
        };
        let of_copy = |copy: &PlacedItem| match self.items.get(&copy.item.id).map(need) {
            Some(Need::MustGo) => Need::MustGo,
            _ => Need::Spare,
        };
        let items = self.items.values().map(|placed| (placed, need(placed)));
        items.chain(self.copies.iter().map(|copy| (copy, of_copy(copy)))).collect()
    }

    /// Returns the current versions and the waiting ones.
    fn judge_versions(&self) -> (Vec<ItemId>, Vec<ItemId>) {
        let versions = self.items.keys().filter_map(|id| self.version(id));
        let (mut complete, mut waiting): (Vec<_>, Vec<_>) = versions.partition(|each| self.is_complete(each.version));
        let superseded = self.ancestors(complete.iter().map(|each| each.version));
        complete.retain(|each| !superseded.contains(each.id()));
        complete.sort_by_cached_key(|each| self.rank(*each));

        let removals = complete.first().map(|winner| winner.version.removals()).unwrap_or_default();
        // After a purge, the pieces that an earlier version lacks will never come. Its writer pushes it anew.
        let still_matters = |each: &PlacedVersion<'_>| {
            !superseded.contains(each.id())
                && each.version.removals() >= removals
                && !complete.iter().any(|other| other.version.is_same_as(each.version))
        };
        waiting.retain(still_matters);
        let ids = |versions: &[PlacedVersion<'_>]| Vec::from_iter(versions.iter().map(|each| each.id().clone()));
        (ids(&complete), ids(&waiting))
    }

    /// Orders the current versions, and the lowest wins. The rules, in order:
    ///
    /// 1. A version after a purge wins over all before it.
    /// 2. Where two logs part, the one whose piece was pushed first wins, however much is added to either later.
    /// 3. A log wins over its own start. That is why each list of pieces ends in an `Err`, which sorts after any `Ok`.
    fn rank<'a>(&'a self, each: PlacedVersion<'a>) -> impl Ord + 'a {
        let pieces = self.pieces(PieceKind::Log, each.version.log()).into_iter().map(|placed| Ok(&placed.item.id));
        let pieces_and_end = Vec::from_iter(pieces.chain([Err(())]));
        (Reverse(each.version.purges), pieces_and_end, each.version.content.is_none(), each.id())
    }

    fn removals(&self) -> Removals {
        self.winner().map(|winner| winner.version.removals()).unwrap_or_default()
    }

    fn reaches(&self, of: PieceKind, end: End) -> bool {
        end.count() == 0 || self.reached.contains_key(&(of, end))
    }

    fn is_complete(&self, version: &Version) -> bool {
        let has_files = |files: Vec<End>| files.into_iter().all(|end| self.reaches(PieceKind::File, end));
        self.reaches(PieceKind::Log, version.log()) && self.files(version).is_some_and(has_files)
    }

    /// With those of its base. None if that is missing.
    fn files(&self, version: &Version) -> Option<Vec<End>> {
        let Some(content) = &version.content else { return Some(Vec::new()) };
        match content.base.as_ref().map(|id| self.items.get(id).map(|base| &base.item.kind)) {
            None => Some(content.files.clone()),
            Some(Some(Kind::Base(base))) => Some([&content.files[..], &base.files].concat()),
            Some(_) => None,
        }
    }

    /// All the items that a complete version is made of, itself included.
    fn parts<'a>(&'a self, each: PlacedVersion<'a>) -> impl Iterator<Item = &'a ItemId> {
        let files = self.files(each.version).unwrap_or_default().into_iter().map(|end| (PieceKind::File, end));
        let pieces = files.chain([(PieceKind::Log, each.version.log())]).flat_map(|(of, end)| self.pieces(of, end));
        let base = each.version.content.as_ref().and_then(|content| content.base.as_ref());
        pieces.map(|placed| &placed.item.id).chain(base).chain([each.id()])
    }
}
