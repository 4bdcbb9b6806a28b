//! Erasing an entry: what stands in its place, and how to find other copies of what it held.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem::Finder;

use super::entry::{Entry, Item};
use super::hash::Hash;
use super::id::EntryId;
use super::json::Json;
use super::search;

/// The content of an erased entry.
pub const ERASED: &str = "[erased]";
/// Shorter texts are not looked for. Words such as "yes" turn up everywhere, and are no secrets.
const SHORTEST_TRACE: usize = 8;
const SHORTEST_TOKEN: usize = 12;
const MOST_TRACES: usize = 32;

/// `entry` without anything that it said. Its place, its role and its cost stay.
pub fn stand_in(mut entry: Entry) -> Entry {
    entry.item.blank(ERASED, Json::of(&serde_json::json!({ "erased": true })));
    Entry { partial: false, provider_options: None, meta: None, ..entry }
}

/// The bodies that have been erased, by entry.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tombstones(BTreeMap<EntryId, BTreeSet<Hash>>);

impl Tombstones {
    /// Whether this body of `entry` has been erased.
    pub fn cover(&self, entry: &EntryId, body: Hash) -> bool {
        self.0.get(entry).is_some_and(|bodies| bodies.contains(&body))
    }

    /// Whether this body has been erased in any entry. It is a quick first check, for callers that would have to parse
    /// a header to learn the entry.
    pub fn have_body(&self, body: Hash) -> bool {
        self.0.values().any(|bodies| bodies.contains(&body))
    }

    pub fn count(&self) -> usize {
        self.0.values().map(BTreeSet::len).sum()
    }

    /// Those that `other` lacks.
    pub fn beyond(&self, other: &Self) -> Vec<(EntryId, Hash)> {
        let all = self.0.iter().flat_map(|(entry, bodies)| bodies.iter().map(move |&body| (entry, body)));
        all.filter(|&(entry, body)| !other.cover(entry, body)).map(|(entry, body)| (entry.clone(), body)).collect()
    }
}

impl FromIterator<(EntryId, Hash)> for Tombstones {
    fn from_iter<I: IntoIterator<Item = (EntryId, Hash)>>(bodies: I) -> Self {
        let mut all = Self::default();
        for (entry, body) in bodies {
            all.0.entry(entry).or_default().insert(body);
        }
        all
    }
}

/// Texts whose presence shows that something holds the secret too.
pub struct Traces(Vec<Finder<'static>>);

impl Traces {
    pub fn of_secret(secret: &str) -> Self {
        Self::new([secret])
    }

    /// Where the secret is not known: the entry's texts, and the words in them that look like keys.
    pub fn of_entry(entry: &Entry) -> Self {
        let mut texts = search::texts(&entry.item);
        if let Item::ToolCall { .. } = entry.item {
            // The first text is the tool's name, which is no secret.
            texts.remove(0);
        }
        if let Some(meta) = &entry.meta {
            search::strings_in(meta.node(), &mut texts);
        }
        texts.retain(|text| text.len() >= SHORTEST_TRACE && text != ERASED);

        let tokens =
            texts.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)));
        let is_mixed = |token: &str| token.contains(char::is_numeric) && token.contains(char::is_alphabetic);
        let keys = tokens.filter(|token| token.len() >= SHORTEST_TOKEN && is_mixed(token));
        Self::new(texts.iter().map(String::as_str).chain(keys).take(MOST_TRACES))
    }

    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let spellings = texts.into_iter().flat_map(|text| {
            let quoted = Json::of(text);
            let escaped = quoted.text()[1..quoted.text().len() - 1].to_owned();
            [(escaped != text).then_some(escaped), Some(text.to_owned())]
        });
        Self(spellings.flatten().map(|text| Finder::new(&text).into_owned()).collect())
    }

    /// Whether `bytes`, which are plain text or JSON, hold any.
    pub fn are_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|trace| trace.find(bytes).is_some())
    }

    pub fn longest(&self) -> usize {
        self.0.iter().map(|trace| trace.needle().len()).max().unwrap_or(0)
    }
}
