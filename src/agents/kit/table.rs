//! A [`List`] and a [`Map`] for what a reader has to remember about every line, such as the entry for each id.
//!
//! They are saved beside a bookmark, in small pages. A reader that goes on from the bookmark loads only the pages that
//! it uses, so reading one more turn costs the same in a long session as in a short one.
//!
//! Pages are encoded with postcard, which stores no field names. So an item must not use serde's `skip_serializing_if`
//! or `flatten`, and the order of its fields must not change.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::hash::Hash;

const ITEMS_PER_PAGE: usize = 64;
/// A map's page grows by this many items. Doubling would leave a third of its memory unused.
const ITEMS_ADDED_AT_ONCE: usize = 8;

/// An eight-byte hash of a text, such as an id. A large file has too many ids to keep them whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(u64);

impl Key {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self(u64::from_le_bytes(Hash::of(text.as_ref()).prefix()))
    }
}

/// What a reader remembers from one line to the next. A bookmark saves it as JSON, field names included. Anything that
/// grows with the file belongs in a [`List`] or a [`Map`].
pub trait ReaderState: Serialize + DeserializeOwned {
    /// The `table()` of each of the reader's lists and maps, always in the same order.
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        Vec::new()
    }
}

/// The pages to save, each with its number. A number is unique among all tables of one reader.
pub type ChangedPages = Vec<(u64, Arc<[u8]>)>;

/// The pages of a [`List`] or a [`Map`], as a bookmark loads and saves them.
pub trait Table {
    fn load_from(&mut self, saved: &Rc<SavedPages>, first_number: u64);
    fn add_changes_to(&mut self, changed: &mut ChangedPages, first_number: u64);
}

/// Loads the pages that were saved with a bookmark. A page that cannot be loaded reads as empty, and the whole reading
/// then fails at its end.
pub struct SavedPages {
    load: Box<dyn Fn(u64) -> Option<Vec<u8>>>,
    has_failed: Cell<bool>,
}

impl SavedPages {
    pub fn new(load: impl Fn(u64) -> Option<Vec<u8>> + 'static) -> Rc<Self> {
        Rc::new(Self { load: Box::new(load), has_failed: Cell::new(false) })
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// Makes `tables` load their pages from here.
    pub fn supply(self: &Rc<Self>, tables: Vec<&mut dyn Table>) {
        for (index, table) in tables.into_iter().enumerate() {
            table.load_from(self, first_page_number(index));
        }
    }
}

pub fn changed_pages(tables: Vec<&mut dyn Table>) -> ChangedPages {
    let mut changed = ChangedPages::new();
    for (index, table) in tables.into_iter().enumerate() {
        table.add_changes_to(&mut changed, first_page_number(index));
    }
    changed
}

/// The upper half of a page's number says which table the page belongs to.
fn first_page_number(table_index: usize) -> u64 {
    (table_index as u64) << 32
}

#[derive(Default, Serialize, Deserialize)]
#[serde(bound = "")]
struct Pages<T> {
    count: usize,
    /// One cell for each page. It is filled when the page is first used.
    #[serde(skip)]
    loaded: Vec<OnceCell<Vec<T>>>,
    #[serde(skip)]
    is_changed: Vec<bool>,
    /// By index, the changed pages that have been encoded for a bookmark. Their cells are emptied then, so that a large
    /// table is not in memory twice.
    #[serde(skip)]
    encoded: HashMap<usize, Arc<[u8]>>,
    /// Where to load pages from, and the number of this table's first page.
    #[serde(skip)]
    saved: Option<(Rc<SavedPages>, u64)>,
}

impl<T: DeserializeOwned> Pages<T> {
    fn get(&self, page: usize) -> &[T] {
        let load = || {
            if let Some(bytes) = self.encoded.get(&page) {
                return postcard::from_bytes(bytes).expect("this process has encoded it");
            }
            let Some((saved, first_number)) = &self.saved else { return Vec::new() };
            let items = (saved.load)(first_number + page as u64).and_then(|bytes| postcard::from_bytes(&bytes).ok());
            if items.is_none() {
                saved.has_failed.set(true);
            }
            items.unwrap_or_default()
        };
        self.loaded.get(page).map_or(&[], |cell| cell.get_or_init(load))
    }

    /// Adds empty pages up to `page`, if it is not there yet.
    fn get_mut(&mut self, page: usize) -> &mut Vec<T> {
        self.count = self.count.max(page + 1);
        self.loaded.resize_with(self.count, || Vec::new().into());
        self.is_changed.resize(self.count, true);
        self.is_changed[page] = true;
        // This loads the page.
        self.get(page);
        self.loaded[page].get_mut().expect("it has just been loaded")
    }
}

impl<T: Serialize> Table for Pages<T> {
    fn load_from(&mut self, saved: &Rc<SavedPages>, first_number: u64) {
        self.loaded.resize_with(self.count, OnceCell::new);
        self.is_changed.resize(self.count, false);
        self.saved = Some((Rc::clone(saved), first_number));
    }

    fn add_changes_to(&mut self, changed: &mut ChangedPages, first_number: u64) {
        for (index, page) in self.loaded.iter_mut().enumerate() {
            if !self.is_changed[index] {
                continue;
            }
            if let Some(items) = page.take() {
                let bytes = postcard::to_stdvec(&items).expect("a table's items can be written to memory");
                self.encoded.insert(index, bytes.into());
            }
            if let Some(bytes) = self.encoded.get(&index) {
                changed.push((first_number + index as u64, Arc::clone(bytes)));
            }
        }
    }
}

/// A list that only grows. An index beyond its end gives a default item.
#[derive(Default, Serialize, Deserialize)]
#[serde(bound(serialize = "", deserialize = "T: Default"))]
pub struct List<T> {
    pages: Pages<T>,
    length: usize,
    #[serde(skip)]
    default: T,
}

impl<T: Serialize + DeserializeOwned> List<T> {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Returns the item's index.
    pub fn push(&mut self, item: T) -> usize {
        self.pages.get_mut(self.length / ITEMS_PER_PAGE).push(item);
        self.length += 1;
        self.length - 1
    }

    pub fn table(&mut self) -> &mut dyn Table {
        &mut self.pages
    }
}

impl<T: DeserializeOwned> Index<usize> for List<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        self.pages.get(index / ITEMS_PER_PAGE).get(index % ITEMS_PER_PAGE).unwrap_or(&self.default)
    }
}

impl<T: DeserializeOwned> IndexMut<usize> for List<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        // `min` keeps an index beyond the end from adding pages.
        let page = self.pages.get_mut(index.min(self.length) / ITEMS_PER_PAGE);
        page.get_mut(index % ITEMS_PER_PAGE).unwrap_or(&mut self.default)
    }
}

/// A hash table whose buckets are its pages.
#[derive(Default, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Map<V> {
    pages: Pages<(Key, V)>,
    length: usize,
}

impl<V: Default + Serialize + DeserializeOwned> Map<V> {
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn get(&self, key: Key) -> Option<&V> {
        self.pages.get(self.page_of(key)).iter().find(|(stored_key, _)| *stored_key == key).map(|(_, value)| value)
    }

    /// Returns whether the key is new.
    pub fn insert(&mut self, key: Key, value: V) -> bool {
        let before = self.length;
        *self.entry(key) = value;
        self.length > before
    }

    /// The key's value, which starts as the default.
    pub fn entry(&mut self, key: Key) -> &mut V {
        if self.length >= self.pages.count * ITEMS_PER_PAGE {
            self.double_pages();
        }
        let page = self.pages.get_mut(self.page_of(key));
        let index = page.iter().position(|(stored_key, _)| *stored_key == key).unwrap_or_else(|| {
            if page.len() == page.capacity() {
                page.reserve_exact(ITEMS_ADDED_AT_ONCE);
            }
            page.push((key, V::default()));
            self.length += 1;
            page.len() - 1
        });
        &mut page[index].1
    }

    pub fn table(&mut self) -> &mut dyn Table {
        &mut self.pages
    }

    fn page_of(&self, key: Key) -> usize {
        (key.0 % self.pages.count.max(1) as u64) as usize
    }

    /// Doubles the number of pages, and moves each item to its new page.
    fn double_pages(&mut self) {
        let count = self.pages.count;
        // Asking for the new last page adds all that are missing.
        self.pages.get_mut((2 * count).saturating_sub(1));
        // An item either stays, or moves on by `count` pages.
        for page in 0..count {
            let items = std::mem::take(self.pages.get_mut(page));
            let (staying, moving): (Vec<_>, Vec<_>) =
                items.into_iter().partition(|(key, _)| self.page_of(*key) == page);
            for (new_page, mut items) in [(page, staying), (page + count, moving)] {
                items.shrink_to_fit();
                *self.pages.get_mut(new_page) = items;
            }
        }
    }
}
