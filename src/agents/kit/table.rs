//! Lists and maps for what a reader remembers of every record.
//!
//! They are saved with a bookmark in small pages. A reader that goes on from there loads only the pages that it
//! touches, so one more turn costs the same in a long session as in a short one. A page does not name its items'
//! fields, so an item must not use serde's `skip_serializing_if` or `flatten`.

use std::cell::{Cell, OnceCell};
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::hash::Hash;

const ITEMS_A_PAGE: usize = 64;

/// Stands for a text of which a big file has too many to keep.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(u64);

impl Key {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self(u64::from_le_bytes(Hash::of(text.as_ref()).prefix()))
    }
}

/// A reader's state. Whatever grows with the file belongs in its tables, and the rest is saved whole.
pub trait ReaderState: Serialize + DeserializeOwned {
    /// All of them, always in the same order.
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        Vec::new()
    }
}

/// Pages by their numbers, which are unique among one reader's tables.
pub type ChangedPages = Vec<(u64, Vec<u8>)>;

pub trait Table {
    fn load_from(&mut self, saved: &Rc<SavedPages>, first_number: u64);
    fn add_changes_to(&mut self, changed: &mut ChangedPages, first_number: u64);
}

/// Where saved pages come from. One that cannot be had reads as empty, and spoils the whole reading.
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

    pub fn supply(self: &Rc<Self>, tables: Vec<&mut dyn Table>) {
        tables.into_iter().zip(0..).for_each(|(table, number)| table.load_from(self, number << 32));
    }
}

pub fn changed_pages(tables: Vec<&mut dyn Table>) -> ChangedPages {
    let mut changed = ChangedPages::new();
    tables.into_iter().zip(0..).for_each(|(table, number)| table.add_changes_to(&mut changed, number << 32));
    changed
}

#[derive(Default, Serialize, Deserialize)]
#[serde(bound = "")]
struct Pages<T> {
    count: usize,
    #[serde(skip)]
    loaded: Vec<OnceCell<Vec<T>>>,
    #[serde(skip)]
    is_changed: Vec<bool>,
    #[serde(skip)]
    saved: Option<(Rc<SavedPages>, u64)>,
}

impl<T: DeserializeOwned> Pages<T> {
    fn get(&self, page: usize) -> &[T] {
        let load = || {
            let Some((saved, first_number)) = &self.saved else { return Vec::new() };
            let items = (saved.load)(first_number + page as u64).and_then(|bytes| postcard::from_bytes(&bytes).ok());
            saved.has_failed.set(saved.has_failed() || items.is_none());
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
        let pages = (first_number..).zip(&self.loaded).zip(&self.is_changed).filter(|(_, is_changed)| **is_changed);
        changed
            .extend(pages.filter_map(|((number, items), _)| Some((number, postcard::to_stdvec(items.get()?).ok()?))));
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
        self.pages.get_mut(self.length / ITEMS_A_PAGE).push(item);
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
        self.pages.get(index / ITEMS_A_PAGE).get(index % ITEMS_A_PAGE).unwrap_or(&self.default)
    }
}

impl<T: DeserializeOwned> IndexMut<usize> for List<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.pages
            .get_mut(index.min(self.length) / ITEMS_A_PAGE)
            .get_mut(index % ITEMS_A_PAGE)
            .unwrap_or(&mut self.default)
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
        self.pages.get(self.page_of(key)).iter().find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    /// Returns whether the key is new.
    pub fn insert(&mut self, key: Key, value: V) -> bool {
        let before = self.length;
        *self.entry(key) = value;
        self.length > before
    }

    /// The key's value, which starts as the default.
    pub fn entry(&mut self, key: Key) -> &mut V {
        if self.length >= self.pages.count * ITEMS_A_PAGE {
            self.spread();
        }
        let page = self.pages.get_mut(self.page_of(key));
        let index = page.iter().position(|(own, _)| *own == key).unwrap_or_else(|| {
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

    /// Shares the items out among twice as many pages.
    fn spread(&mut self) {
        let count = self.pages.count;
        let items: Vec<_> = (0..count).flat_map(|page| std::mem::take(self.pages.get_mut(page))).collect();
        self.pages.get_mut((2 * count).saturating_sub(1));
        for item in items {
            self.pages.get_mut(self.page_of(item.0)).push(item);
        }
    }
}
