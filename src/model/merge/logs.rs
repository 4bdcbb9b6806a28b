//! Compares two logs of one session. A log only grows, so it is enough to compare the digests of their records.

use std::collections::HashMap;

use super::{Bytes, NewTurns, Relation, relate};
use crate::model::hash::Hash;

/// All that this comparison needs to know of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint {
    pub digest: Hash,
    pub is_conversation: bool,
}

pub struct LogDifference {
    pub relation: Relation,
    /// For each of their records, whether we lack it.
    pub missing: Vec<bool>,
    /// The index of their first conversation record that we lack.
    pub first_new_turn: Option<usize>,
}

impl LogDifference {
    pub fn of(ours: &[Fingerprint], theirs: &[Fingerprint]) -> Self {
        let mut our_turns = ours.iter().filter(|record| record.is_conversation).peekable();
        let mut our_others: Digests =
            ours.iter().filter(|record| !record.is_conversation).map(|it| it.digest).collect();
        let (mut missing, mut first_new_turn) = (Vec::new(), None);
        for (index, record) in theirs.iter().enumerate() {
            if !record.is_conversation {
                missing.push(!our_others.take(record.digest));
                continue;
            }
            if first_new_turn.is_none() && our_turns.next_if_eq(&record).is_none() {
                first_new_turn = Some(index);
            }
            missing.push(first_new_turn.is_some());
        }
        let bytes = if missing.contains(&true) { Bytes::Longer } else { Bytes::Contained };
        let relation = relate(bytes, NewTurns { theirs: first_new_turn.is_some(), ours: our_turns.peek().is_some() });
        Self { relation, missing, first_new_turn }
    }

    /// The index of their first record that contradicts ours, if one does.
    pub fn divergence(&self) -> Option<usize> {
        if self.relation == Relation::Forked { self.first_new_turn } else { None }
    }
}

/// Counts how often each digest occurs.
struct Digests(HashMap<Hash, usize>);

impl Digests {
    /// Takes one out, and returns whether it was there.
    fn take(&mut self, digest: Hash) -> bool {
        match self.0.get_mut(&digest) {
            Some(left) if *left > 0 => {
                *left -= 1;
                true
            }
            _ => false,
        }
    }
}

impl FromIterator<Hash> for Digests {
    fn from_iter<I: IntoIterator<Item = Hash>>(digests: I) -> Self {
        let mut counts = HashMap::new();
        for digest in digests {
            *counts.entry(digest).or_default() += 1;
        }
        Self(counts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Letters are conversation records, and digits are the others.
    fn log(records: &str) -> Vec<Fingerprint> {
        let record = |byte: u8| Fingerprint { digest: Hash::of(&[byte]), is_conversation: byte.is_ascii_alphabetic() };
        records.bytes().map(record).collect()
    }

    #[test]
    fn only_conversation_diverges() {
        let cases = [
            ("1ab", "1a", "", None),
            ("1a", "1abc", "bc", None),
            ("1a2", "1a3b", "3b", None),
            ("1a", "1a2b1", "2b1", None),
            ("1ab", "1a2", "2", None),
            ("1ab", "1a2cb", "2cb", Some(3)),
        ];
        for (ours, theirs, missing, divergence) in cases {
            let found = LogDifference::of(&log(ours), &log(theirs));
            let lacked: String =
                theirs.chars().zip(&found.missing).filter_map(|(c, lacks)| lacks.then_some(c)).collect();
            assert_eq!((&*lacked, found.divergence()), (missing, divergence), "{ours} against {theirs}");
        }
    }
}
