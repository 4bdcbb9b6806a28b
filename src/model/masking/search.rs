//! Finds secrets of which only a hash is known, also behind JSON escapes.

use std::ops::Range;
use std::sync::Arc;

use super::unescape::Unescaped;
use super::{LONGEST_SECRET_BYTES, SHORTEST_SECRET};
use crate::model::hash::Hash;

/// A transcript is JSON, a tool's arguments are JSON in that, and they may hold a command that sends JSON.
const MOST_LAYERS_OF_ESCAPES: usize = 4;
/// More bits would spare the search little, and tell more about the secret.
const HINT_BITS: u32 = 12;

/// All that is kept of an erased secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretHash {
    length: usize,
    /// A few bits that follow from its first bytes. They rule out nearly every place in a text, without hashing it.
    hint: usize,
    hash: Hash,
}

impl SecretHash {
    pub(super) fn of(secret: &[u8]) -> Self {
        let hint = secret.first_chunk().map_or(0, |start| hint_of(*start));
        Self { length: secret.len(), hint, hash: Hash::of_parts(&[b"secret", secret]) }
    }

    /// The inverse of [`Self::parts`]. None if no secret could have given them.
    pub fn from_parts(length: usize, hint: usize, hash: Hash) -> Option<Self> {
        let is_possible = (SHORTEST_SECRET..=LONGEST_SECRET_BYTES).contains(&length) && hint < 1 << HINT_BITS;
        is_possible.then_some(Self { length, hint, hash })
    }

    pub fn parts(self) -> (usize, usize, Hash) {
        (self.length, self.hint, self.hash)
    }
}

fn hint_of(start: [u8; SHORTEST_SECRET]) -> usize {
    (u64::from_le_bytes(start).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - HINT_BITS)) as usize
}

/// Secrets to look for, all in one pass.
#[derive(Clone, Default)]
pub struct Secrets {
    hashes: Arc<[SecretHash]>,
    /// For each possible hint, whether one of them has it.
    has_hint: Arc<[bool]>,
}

impl FromIterator<SecretHash> for Secrets {
    fn from_iter<I: IntoIterator<Item = SecretHash>>(hashes: I) -> Self {
        let hashes = Vec::from_iter(hashes);
        if hashes.is_empty() {
            return Self::default();
        }
        let mut has_hint = vec![false; 1 << HINT_BITS];
        for secret in &hashes {
            has_hint[secret.hint] = true;
        }
        Self { hashes: hashes.into(), has_hint: has_hint.into() }
    }
}

impl Secrets {
    pub fn hashes(&self) -> &[SecretHash] {
        &self.hashes
    }

    pub fn count(&self) -> usize {
        self.hashes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Those that `other` lacks.
    pub fn beyond(&self, other: &Self) -> Self {
        self.hashes.iter().filter(|secret| !other.hashes.contains(secret)).copied().collect()
    }

    /// How far from a line's start a secret that runs over several lines may begin. UTF-16 doubles its length.
    pub fn reach(&self) -> usize {
        2 * self.longest()
    }

    fn longest(&self) -> usize {
        self.hashes.iter().map(|secret| secret.length).max().unwrap_or(0)
    }

    /// Where `text` spells a secret in any way. The ranges may overlap.
    pub(super) fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        self.find_starting_in(text, std::slice::from_ref(&(0..text.len())), MOST_LAYERS_OF_ESCAPES)
    }

    fn find_starting_in(&self, text: &[u8], starts: &[Range<usize>], layers: usize) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for starts in starts {
            let windows = text[starts.start..].array_windows().take(starts.len());
            for (start, window) in (starts.start..).zip(windows) {
                let hint = hint_of(*window);
                if self.has_hint[hint] {
                    found.extend(self.matches_at(text, start, hint));
                }
            }
        }
        if layers > 0
            && let Some(unescaped) = Unescaped::of(text)
        {
            // A spelling without an escape has been found above.
            let inner = self.find_starting_in(&unescaped.text, &unescaped.before_escapes(self.longest()), layers - 1);
            found.extend(inner.into_iter().map(|range| unescaped.original(range)));
        }
        found
    }

    fn matches_at(&self, text: &[u8], start: usize, hint: usize) -> impl Iterator<Item = Range<usize>> {
        self.hashes.iter().filter(move |secret| secret.hint == hint).filter_map(move |secret| {
            let range = start..start + secret.length;
            (SecretHash::of(text.get(range.clone())?) == *secret).then_some(range)
        })
    }
}
