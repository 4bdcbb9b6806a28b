//! How an incoming copy of a session relates to the one we have.
//!
//! Only the conversation can diverge. A config change or a usage report on one side never conflicts
//! with a turn on the other.

use std::collections::HashMap;

use super::hash::Hash;

/// All that a comparison needs to know of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint {
    pub digest: Hash,
    pub is_conversation: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Relation {
    /// One conversation continues the other. `missing` tells, for each incoming record, whether we lack it.
    Compatible { missing: Vec<bool> },
    /// The incoming record at this index is the first that contradicts ours.
    Diverged { at: usize },
}

pub fn compare(ours: &[Fingerprint], incoming: &[Fingerprint]) -> Relation {
    let mut conversation = ours.iter().filter(|record| record.is_conversation);
    let mut others = HashMap::<Hash, usize>::new();
    for record in ours.iter().filter(|record| !record.is_conversation) {
        *others.entry(record.digest).or_default() += 1;
    }

    let mut missing = Vec::with_capacity(incoming.len());
    for (at, record) in incoming.iter().enumerate() {
        let known = if record.is_conversation {
            match conversation.next() {
                Some(own) if own.digest != record.digest => return Relation::Diverged { at },
                own => own.is_some(),
            }
        } else {
            others.get_mut(&record.digest).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
        };
        missing.push(!known);
    }
    Relation::Compatible { missing }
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
            ("1ab", "1a", Ok("")),
            ("1a", "1abc", Ok("bc")),
            ("1a2", "1a3b", Ok("3b")),
            ("1a", "1a2b1", Ok("2b1")),
            ("1ab", "1a2", Ok("2")),
            ("1ab", "1a2c", Err(3)),
        ];
        for (ours, incoming, expected) in cases {
            let found = match compare(&log(ours), &log(incoming)) {
                Relation::Diverged { at } => Err(at),
                Relation::Compatible { missing } => {
                    Ok(incoming.chars().zip(missing).filter_map(|(c, lacks)| lacks.then_some(c)).collect::<String>())
                }
            };
            assert_eq!(found, expected.map(str::to_owned), "{ours} against {incoming}");
        }
    }
}
