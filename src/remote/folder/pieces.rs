//! The pieces of logs and files.
//!
//! A piece of a log is one line of JSON that lists its records, and then their bodies, one after the other. A piece
//! of a file is its bytes.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::Folder;
use super::history::{History, PlacedItem};
use super::item::{End, ItemId, Kind, Piece, PieceKind};
use super::pack_writer::PackWriter;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::record::{BodyState, Record};
use crate::model::sync::{PackedRun, RecordRun, RunRow, head_after};
use crate::remote::checks::{checked_record, damaged};

/// A record's header, the length of its body, and what an erasure has done to that.
#[derive(Serialize, Deserialize)]
struct Listed<S>(S, usize, Option<Altered>);

/// The hash of a whole body is left out, since the reader has to compute it anyway.
#[derive(Serialize, Deserialize)]
struct Altered {
    original: Hash,
    /// The hash of a masked body. Without it, the body is a stand-in.
    masked: Option<Hash>,
}

impl PackWriter {
    /// Adds `run` as the piece of a log that follows `from`, and returns how far the log then goes.
    pub fn add_run(&mut self, id: ItemId, session: &SessionId, from: End, run: PackedRun) -> io::Result<End> {
        let listed = run.rows.iter().map(|row| {
            let altered = match row.state {
                BodyState::Whole => None,
                BodyState::Masked(hash) => Some(Altered { original: row.body_hash, masked: Some(hash) }),
                BodyState::Erased => Some(Altered { original: row.body_hash, masked: None }),
            };
            Listed(row.header.as_str(), row.size, altered)
        });
        self.add(format!("{}\n", Json::of(&Vec::from_iter(listed))).as_bytes())?;
        self.add_packed(run.bodies)?;
        let to = End(from.count() + run.rows.len() as u64, head_after(from.1, &run.rows));
        self.end_item(id, session, Kind::Piece(Piece { of: PieceKind::Log, from, to }));
        Ok(to)
    }
}

impl Folder {
    /// The records of a log's piece, checked against the heads before and after it.
    pub(super) fn run(&self, placed: &PlacedItem) -> Result<RecordRun> {
        (self.check_cancelled)()?;
        let piece = placed.item.piece().ok_or_else(|| damaged("a piece is missing"))?;
        let is_right = |run: &RecordRun| {
            End(piece.from.count().saturating_add(run.rows().len() as u64), head_after(piece.from.1, run.rows()))
                == piece.to
        };
        let run = decode_run(&self.bytes(placed)?).filter(is_right);
        run.ok_or_else(|| self.damaged_pack(&placed.pack, "its hash chain is broken"))
    }

    /// The records of the log that goes to `end`, after the first `after`.
    pub(super) fn runs<'a>(
        &'a self,
        history: &History,
        end: End,
        after: u64,
    ) -> impl Iterator<Item = Result<RecordRun>> + use<'a> {
        let pieces = history.pieces(PieceKind::Log, end).into_iter();
        let wanted = pieces.filter_map(|placed| Some((placed.clone(), placed.item.piece()?)));
        let wanted = Vec::from_iter(wanted.filter(|(_, piece)| piece.to.count() > after));
        wanted.into_iter().map(move |(placed, piece)| {
            let run = self.run(&placed)?;
            Ok(match after.saturating_sub(piece.from.count()) {
                0 => run,
                skipped => part_of(&run, skipped as usize..run.rows().len()),
            })
        })
    }

    /// Finds the piece that holds the record `seq` of the log that goes to `end`. It returns where that piece starts,
    /// and its records up to that one.
    pub(super) fn run_up_to(&self, history: &History, end: End, seq: u64) -> Result<(End, RecordRun)> {
        let pieces = history.pieces(PieceKind::Log, end).into_iter();
        let mut pieces = pieces.filter_map(|placed| Some((placed, placed.item.piece()?)));
        let (placed, piece) =
            pieces.find(|(_, piece)| piece.to.count() >= seq).ok_or_else(|| damaged("a record is missing"))?;
        Ok((piece.from, part_of(&self.run(placed)?, 0..(seq - piece.from.count()) as usize)))
    }

    /// The head that the log which goes to `end` had after its record `seq`.
    pub(super) fn head_at(&self, history: &History, end: End, seq: u64) -> Result<Hash> {
        if seq == end.count() {
            return Ok(end.1);
        }
        let (from, run) = self.run_up_to(history, end, seq)?;
        Ok(head_after(from.1, run.rows()))
    }

    /// The bytes of these pieces of a file, one after the other. The reader's errors wrap our own.
    pub(super) fn file<'a>(&'a self, pieces: &[&PlacedItem]) -> impl Read + use<'a> {
        let pieces = Vec::from_iter(pieces.iter().copied().cloned()).into_iter();
        Joined { current: None, rest: pieces.map(move |placed| self.stream(&placed)) }
    }
}

pub fn records(run: &RecordRun) -> impl Iterator<Item = Result<Record>> {
    run.iter().map(|(row, body)| checked_record(&row.header, body, row.state, row.body_hash))
}

fn decode_run(bytes: &[u8]) -> Option<RecordRun> {
    let (list, mut bodies) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
    let mut run = RecordRun::default();
    for Listed(header, size, altered) in serde_json::from_slice::<Vec<Listed<String>>>(list).ok()? {
        let body = bodies.split_off(..size)?;
        let (body_hash, state) = match altered {
            None => (Hash::of(body), BodyState::Whole),
            Some(Altered { original, masked }) => (original, masked.map_or(BodyState::Erased, BodyState::Masked)),
        };
        run.push(RunRow { header, body_hash, state, size }, body);
    }
    Some(run)
}

fn part_of(run: &RecordRun, indexes: std::ops::Range<usize>) -> RecordRun {
    let mut part = RecordRun::default();
    for (row, body) in run.iter().take(indexes.end).skip(indexes.start) {
        part.push(row.clone(), body);
    }
    part
}

/// Reads several readers as one, and opens each only when it is reached.
struct Joined<R, I> {
    current: Option<R>,
    rest: I,
}

impl<R: Read, I: Iterator<Item = Result<R>>> Read for Joined<R, I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.as_mut().map_or(Ok(0), |current| current.read(buffer))?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            match self.rest.next() {
                Some(next) => self.current = Some(next.map_err(io::Error::other)?),
                None => return Ok(0),
            }
        }
    }
}
