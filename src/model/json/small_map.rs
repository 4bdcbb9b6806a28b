//! An object's members, sorted by key.

use serde::{Serialize, Serializer};

use super::Json;

/// A map for very few members. A `BTreeMap` takes 450 bytes for its first, and one entry may have 333,000 blocks with
/// one member each.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SmallMap(Vec<(String, Json)>);

impl SmallMap {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.find(key).ok().map(|index| &self.0[index].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.find(key).is_ok()
    }

    pub fn insert(&mut self, key: String, value: Json) {
        match self.find(&key) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (key, value)),
        }
    }

    pub fn extend(&mut self, more: Self) {
        for (key, value) in more.0 {
            self.insert(key, value);
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(key, _)| key)
    }

    fn find(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(key))
    }
}

impl<'a> IntoIterator for &'a SmallMap {
    type Item = (&'a String, &'a Json);
    type IntoIter = std::iter::Map<std::slice::Iter<'a, (String, Json)>, fn(&'a (String, Json)) -> Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl FromIterator<(String, Json)> for SmallMap {
    /// It is quick for members that come in order.
    fn from_iter<I: IntoIterator<Item = (String, Json)>>(members: I) -> Self {
        let members = members.into_iter();
        let mut map = Self(Vec::with_capacity(members.size_hint().0));
        for (key, value) in members {
            map.insert(key, value);
        }
        map
    }
}

impl Serialize for SmallMap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}
