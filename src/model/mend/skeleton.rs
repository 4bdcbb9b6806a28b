//! A log without its bodies, of which rows may be missing or wrong.
//!
//! Each row holds the log's head after it. So rows from anywhere are proven to be the log's own, if chaining them onto
//! a known head leads to a later one. Say that a log had the rows `a` to `g`, and `c` to `e` are lost. If a copy has
//! `c`, `d` and `e` after its `b`, and chaining those and our `f` onto the head in our `b` gives the head in our `f`, then
//! they are the lost rows.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::model::hash::Hash;
use crate::model::record::{self, Record};

/// A proof passes over this many heads that do not match, since those may be the damaged ones.
const WRONG_HEADS: usize = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub header: String,
    pub body_hash: Hash,
    /// The log's head after this record.
    pub head: Hash,
}

impl Row {
    fn digest(&self) -> Hash {
        record::digest(&self.header, self.body_hash)
    }

    fn after(&self, head: Hash) -> Self {
        Self { head: record::chain(head, self.digest()), ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub records: u64,
    pub head: Hash,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skeleton {
    /// By sequence number, from 1.
    pub rows: BTreeMap<u64, Row>,
    pub end: Option<End>,
    /// Rows may be missing, but none is wrong.
    is_proven: bool,
}

impl Skeleton {
    pub fn is_complete(&self) -> bool {
        self.is_proven && self.rows.len() as u64 == self.last().records
    }

    /// Adds the next record of a log.
    pub fn push(&mut self, record: &Record) {
        let header = record.header_text().text().to_owned();
        self.push_row(&Row { header, body_hash: record.body_hash(), head: Hash::default() });
    }

    pub fn push_row(&mut self, row: &Row) {
        let End { records, head } = self.end.unwrap_or_default();
        let row = row.after(head);
        self.end = Some(End { records: records + 1, head: row.head });
        self.rows.insert(records + 1, row);
    }

    /// The log's end, or else the last row that follows from the one before it.
    pub fn last(&self) -> End {
        let last_chained = || self.rows.iter().rev().find(|(seq, _)| self.is_chained(**seq));
        let last = || last_chained().map(|(&records, row)| End { records, head: row.head });
        self.end.or_else(last).unwrap_or_default()
    }

    /// Only the rows that are surely the log's: its own that are right, and those of `copies` that fill a gap.
    pub fn proven(&self, copies: &[Self]) -> Self {
        let (end, mut rows) = (self.last(), BTreeMap::new());
        // The head before the row `seq`, which is unknown after a row that is gone.
        let (mut seq, mut head) = (1, Some(Hash::default()));
        while seq <= end.records {
            let stretch = head.and_then(|head| {
                let stored = (seq..).map_while(|seq| self.rows.get(&seq));
                let mut of_copies = copies.iter().map(|copy| copy.rows_after(seq - 1, rows.get(&(seq - 1))));
                self.prove(seq, head, stored).or_else(|| of_copies.find_map(|rows| self.prove(seq, head, rows)))
            });
            // With the row before it gone, only what comes after a row can vouch for it.
            let first_after_gap = || {
                if head.is_some() {
                    return None;
                }
                let row = self.rows.get(&seq)?;
                (self.is_proven || self.is_chained(seq + 1) || row.head == end.head).then(|| vec![row.clone()])
            };
            match stretch.or_else(first_after_gap) {
                Some(stretch) => {
                    for row in stretch {
                        head = Some(row.head);
                        rows.insert(seq, row);
                        seq += 1;
                    }
                }
                None => (seq, head) = (seq + 1, self.head_at(seq)),
            }
        }
        Self { rows, end: Some(end), is_proven: true }
    }

    /// For a log whose end is lost: goes on as the longest copy does that has the same rows so far.
    pub fn continue_from(&mut self, copies: &[Self]) {
        let End { records, head } = self.last();
        let same_so_far = copies.iter().filter(|copy| copy.head_at(records) == Some(head));
        if let Some(longest) = same_so_far.max_by_key(|copy| copy.rows.len()) {
            for (_, row) in longest.rows.range(records + 1..) {
                self.push_row(row);
            }
        }
    }

    /// Returns its rows in order. A gap is filled as far as some copy can, even though nothing proves those rows.
    pub fn filled<'a>(&'a self, copies: &'a [Self]) -> Vec<&'a Row> {
        let known: HashSet<_> = self.rows.values().map(Row::digest).collect();
        let (mut filled, mut seq) = (Vec::new(), 0);
        let past_the_end = (self.last().records + 1, None);
        for (next, row) in self.rows.iter().map(|(&seq, row)| (seq, Some(row))).chain([past_the_end]) {
            if next > seq + 1 {
                let guess = |copy: &'a Self| {
                    let following = copy.rows_after(seq, self.rows.get(&seq)).take((next - seq - 1) as usize);
                    following.take_while(|row| !known.contains(&row.digest())).collect::<Vec<_>>()
                };
                filled.extend(copies.iter().map(guess).max_by_key(Vec::len).unwrap_or_default());
            }
            filled.extend(row);
            seq = next;
        }
        filled
    }

    /// The rows that follow another log's row `seq`, if this log has that too.
    fn rows_after<'a>(&'a self, seq: u64, row: Option<&Row>) -> impl Iterator<Item = &'a Row> + use<'a> {
        let place = match row {
            None => (seq == 0).then_some(0),
            Some(row) if self.head_at(seq) == Some(row.head) => Some(seq),
            // Records of our own, such as a changed config, are not in an agent's file.
            Some(row) => {
                let is_same = |other: &Row| (other.body_hash, &other.header) == (row.body_hash, &row.header);
                self.rows.iter().find(|(_, other)| is_same(other)).map(|(&place, _)| place)
            }
        };
        place.into_iter().flat_map(|place| self.rows.range(place + 1..).map(|(_, row)| row))
    }

    /// Chains `candidates` onto `head` until that gives a head which this log has. The rows used are then proven to be
    /// its rows from `first` on, and are returned.
    fn prove<'a>(
        &'a self,
        first: u64,
        mut head: Hash,
        mut candidates: impl Iterator<Item = &'a Row>,
    ) -> Option<Vec<Row>> {
        let (mut stretch, mut wrong_heads) = (Vec::new(), 0);
        while wrong_heads <= WRONG_HEADS {
            let seq = first + stretch.len() as u64;
            // A copy may end where the gap does.
            let stored = self.rows.get(&seq).filter(|stored| stored.after(head).head == stored.head);
            let row = stored.or(candidates.next())?.after(head);
            head = row.head;
            stretch.push(row);
            match self.head_at(seq) {
                Some(known) if known == head => return Some(stretch),
                Some(_) => wrong_heads += 1,
                None => {}
            }
        }
        None
    }

    pub(super) fn head_at(&self, seq: u64) -> Option<Hash> {
        match self.end {
            _ if seq == 0 => Some(Hash::default()),
            Some(end) if seq == end.records => Some(end.head),
            Some(end) if seq > end.records => None,
            _ => self.rows.get(&seq).map(|row| row.head),
        }
    }

    fn is_chained(&self, seq: u64) -> bool {
        let before = seq.checked_sub(1).and_then(|before| self.head_at(before));
        before.zip(self.rows.get(&seq)).is_some_and(|(head, row)| record::chain(head, row.digest()) == row.head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A log whose records have the letters of `headers` for headers.
    fn log(headers: &str) -> Skeleton {
        let mut log = Skeleton::default();
        for header in headers.chars() {
            log.push_row(&Row { header: header.into(), body_hash: Hash::default(), head: Hash::default() });
        }
        log
    }

    /// The headers that are proven, and those that a mended log would have.
    fn mended(damage: impl FnOnce(&mut Skeleton), copies: &[&str]) -> [String; 2] {
        let (mut damaged, copies) = (log("abcdefg"), Vec::from_iter(copies.iter().map(|copy| log(copy))));
        damage(&mut damaged);
        let proven = damaged.proven(&copies);
        [proven.rows.values().collect(), proven.filled(&copies)]
            .map(|rows: Vec<&Row>| rows.iter().map(|row| row.header.as_str()).collect())
    }

    #[test]
    fn the_chain_tells_which_rows_are_the_logs_own() {
        let lose_cde = |log: &mut Skeleton| log.rows.retain(|seq, _| !(3..=5).contains(seq));
        assert_eq!(mended(lose_cde, &[]), ["abfg", "abfg"]);
        assert_eq!(mended(lose_cde, &["abxyzfg", "bcdefgh"]), ["abcdefg", "abcdefg"]);
        assert_eq!(mended(lose_cde, &["abcde"]), ["abcdefg", "abcdefg"]);
        assert_eq!(mended(lose_cde, &["abc", "abcd"]), ["abfg", "abcdfg"]);
        assert_eq!(mended(|log| log.rows.clear(), &["abcdefgh"]), ["abcdefg", "abcdefg"]);

        let change_header = |log: &mut Skeleton| log.rows.get_mut(&3).unwrap().header = "x".into();
        assert_eq!(mended(change_header, &[]), ["abdefg", "abdefg"]);
        assert_eq!(mended(change_header, &["abc"]), ["abcdefg", "abcdefg"]);
        assert_eq!(mended(|log| log.rows.get_mut(&3).unwrap().head = Hash::default(), &[]), ["abcdefg", "abcdefg"]);

        let stray_row_and_no_end = |log: &mut Skeleton| {
            log.end = None;
            log.rows.insert(1 << 40, log.rows[&1].clone());
        };
        assert_eq!(mended(stray_row_and_no_end, &[]), ["abcdefg", "abcdefg"]);
    }
}
