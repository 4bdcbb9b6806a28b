//! Which pages belong together in one b-tree, also where the pages above them are lost.
//!
//! Two things tell a page's parent: the parent itself, and the pointer map that SQLite keeps for shrinking the file.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::bytes::{PAGE_BYTES, PageNumber, u32_at};
use super::node::Node;
use super::pages::Pages;

/// Page 2 is the first of the pointer map. Each has an entry of five bytes for each page up to the next.
const MAP_INTERVAL: PageNumber = PAGE_BYTES as PageNumber / 5 + 1;
/// SQLite's own limit. It ends a ring of parents.
const GREATEST_DEPTH: usize = 20;

#[derive(Default)]
pub struct Tree {
    pub pages: Vec<PageNumber>,
    /// One of its pages names a child that is not there.
    pub lacks_pages: bool,
    /// Its top is known to be a root, so it is no mere part of a tree.
    pub has_root: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mapped {
    Root,
    Free,
    Below(PageNumber),
    Unknown,
}

/// The trees by their top page. That is the root, unless the way up is lost.
pub fn find(pages: &Pages) -> BTreeMap<PageNumber, Tree> {
    let map = pointer_map(pages);
    let mapped = |page: PageNumber| map.get(&page).copied().unwrap_or(Mapped::Unknown);
    let numbers = (1..=pages.count).filter(|&number| number % MAP_INTERVAL != 2);
    let nodes = numbers.filter_map(|number| Some((number, Node::read(pages, number)?.children())));
    let children: BTreeMap<PageNumber, Vec<PageNumber>> = nodes.collect();

    let mut parents = HashMap::new();
    for (&parent, below) in children.iter().filter(|(page, _)| mapped(**page) != Mapped::Free) {
        for &child in below.iter().filter(|&&child| child != 1 && mapped(child) != Mapped::Root) {
            if mapped(child) == Mapped::Below(parent) || !parents.contains_key(&child) {
                parents.insert(child, parent);
            }
        }
    }
    // A free page still holds the rows that were deleted from it.
    let is_used = |page: &PageNumber| mapped(*page) != Mapped::Free || parents.contains_key(page);
    let used: HashSet<PageNumber> = children.keys().copied().filter(is_used).collect();
    let parent_of = |page: &PageNumber| match (parents.get(page), mapped(*page)) {
        (Some(&parent), _) | (None, Mapped::Below(parent)) => Some(parent),
        _ => None,
    };

    let mut trees = BTreeMap::<PageNumber, Tree>::new();
    for (&page, below) in children.iter().filter(|(page, _)| used.contains(page)) {
        let top = std::iter::successors(Some(page), parent_of).take(GREATEST_DEPTH).last().unwrap_or(page);
        let tree = trees.entry(top).or_default();
        tree.pages.push(page);
        tree.has_root = mapped(top) == Mapped::Root;
        tree.lacks_pages |= !used.contains(&top) || below.iter().any(|child| !used.contains(child));
    }
    trees
}

fn pointer_map(pages: &Pages) -> HashMap<PageNumber, Mapped> {
    let mut map = HashMap::new();
    for map_page in (2..=pages.count).step_by(MAP_INTERVAL as usize) {
        for (entry, page) in pages.get(map_page).chunks_exact(5).zip(map_page + 1..=pages.count) {
            match (entry[0], u32_at(entry, 1)) {
                (1, _) => map.insert(page, Mapped::Root),
                (2, _) => map.insert(page, Mapped::Free),
                (5, Some(parent)) => map.insert(page, Mapped::Below(parent)),
                _ => None,
            };
        }
    }
    map
}
