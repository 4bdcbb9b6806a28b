//! What ranking needs to know of each indexed entry: its session, its time, its kind and its length.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::unreadable;
use crate::model::entry::{Item, Role};
use crate::model::error::Result;
use crate::model::search::Speaker;

/// The times of a run's entries are this close, so that the run's time can stand for theirs.
const LONGEST_RUN_MILLIS: i64 = 60 * 60 * 1_000;
const FINGERPRINT_BYTES: usize = 4;
/// A length is kept in one byte, which counts this many steps for each doubling.
const LENGTH_STEPS: f32 = 12.0;

/// Entries, numbered from 0. It describes one segment, or all of them one after the other.
#[derive(Default)]
pub struct Directory {
    runs: Vec<Run>,
    /// One [`Shape`] for each entry.
    shapes: Vec<u8>,
    /// Each entry's number of words, in steps of [`LENGTH_STEPS`].
    lengths: Vec<u8>,
    fingerprints: Vec<[u8; FINGERPRINT_BYTES]>,
}

/// What a directory knows of one entry.
#[derive(Clone, Copy)]
pub(super) struct EntrySummary {
    shape: Shape,
    length: u8,
    fingerprint: u32,
}

/// Entries of one log with consecutive keys.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Run {
    pub log: i64,
    first_key: i64,
    length: u32,
    earliest: i64,
    duration: u32,
    #[serde(skip)]
    first_number: usize,
}

/// An entry's kind and its rough length, in one byte.
#[derive(Clone, Copy)]
pub struct Shape(pub u8);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Never a hit: it has been replaced, or is outside a search's scope.
    Hidden,
    Prompt,
    Reply,
    Summary,
    /// A message in the user's name that no person wrote.
    Injected,
    Tool,
    System,
    /// A call of our own tools, or its output. It quotes other sessions, so it does not count for a ranking.
    ThreadkeepCall,
}

/// A group of kinds whose words have the same weight in a ranking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Prompts,
    Replies,
    /// Tool calls, their output, and all else that nobody said.
    Background,
}

impl Directory {
    /// Appends the entries of an encoded directory, and hides those of `stale`, which are sorted keys.
    pub fn append(&mut self, encoded: &[u8], stale: &[i64]) -> Result<()> {
        let (runs, shapes, lengths, fingerprints): (Vec<Run>, &[u8], &[u8], &[u8]) =
            postcard::from_bytes(encoded).map_err(unreadable)?;
        let (fingerprints, _) = fingerprints.as_chunks();
        let length: usize = runs.iter().map(|run| run.length as usize).sum();
        if [shapes.len(), lengths.len(), fingerprints.len()] != [length; 3] {
            return Err(unreadable("a segment's parts differ in length"));
        }
        let mut first_number = self.len();
        self.shapes.extend_from_slice(shapes);
        self.lengths.extend_from_slice(lengths);
        self.fingerprints.extend_from_slice(fingerprints);
        self.runs.reserve(runs.len());
        for run in runs {
            let run = Run { first_number, ..run };
            first_number = run.numbers().end;
            self.hide_keys(&run, stale);
            self.runs.push(run);
        }
        Ok(())
    }

    /// Makes room for the entries of encoded directories with this many bytes in all.
    pub fn reserve_for(&mut self, encoded_bytes: usize) {
        let most_entries = encoded_bytes / (size_of::<Shape>() + size_of::<u8>() + FINGERPRINT_BYTES);
        self.shapes.reserve(most_entries);
        self.lengths.reserve(most_entries);
        self.fingerprints.reserve(most_entries);
    }

    pub fn len(&self) -> usize {
        self.shapes.len()
    }

    /// In the order of their entries' numbers.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn shape(&self, number: usize) -> Shape {
        Shape(self.shapes[number])
    }

    pub fn shapes(&self, run: &Run) -> impl Iterator<Item = Shape> {
        self.shapes[run.numbers()].iter().map(|&shape| Shape(shape))
    }

    /// The same for entries with the same words.
    pub fn fingerprint(&self, number: usize) -> u32 {
        u32::from_le_bytes(self.fingerprints[number])
    }

    /// About how many words it has.
    pub fn length(&self, number: usize) -> f32 {
        (f32::from(self.lengths[number]) / LENGTH_STEPS).exp2()
    }

    pub(super) fn entry_summary(&self, number: usize) -> EntrySummary {
        EntrySummary { shape: self.shape(number), length: self.lengths[number], fingerprint: self.fingerprint(number) }
    }

    pub fn is_visible(&self, number: usize) -> bool {
        self.shapes.get(number).is_some_and(|&shape| shape >> Shape::LENGTH_BITS != Kind::Hidden as u8)
    }

    /// Hides the entries of each run that is not `wanted`, and forgets the run.
    pub fn retain_runs(&mut self, wanted: impl Fn(&Run) -> bool) {
        for run in self.runs.extract_if(.., |run| !wanted(run)) {
            self.shapes[run.numbers()].fill(Shape::HIDDEN.0);
        }
    }

    /// Hides the entries whose kind is not `wanted`.
    pub fn retain_kinds(&mut self, wanted: impl Fn(Kind) -> bool) {
        for shape in &mut self.shapes {
            *shape = if wanted(Shape(*shape).kind()) { *shape } else { Shape::HIDDEN.0 };
        }
    }

    /// Hides the entries of `run` that have these `keys`, which are sorted.
    pub fn hide_keys(&mut self, run: &Run, keys: &[i64]) {
        for number in run.numbers_of(keys) {
            self.shapes[number] = Shape::HIDDEN.0;
        }
    }

    /// Hides the entries with these `keys`, which are sorted.
    pub fn hide_all(&mut self, keys: &[i64]) {
        if keys.is_empty() {
            return;
        }
        for number in self.runs.iter().flat_map(|run| run.numbers_of(keys)) {
            self.shapes[number] = Shape::HIDDEN.0;
        }
    }

    /// Gives a log's runs to the log that `new_log` names for it, if any.
    pub fn move_runs(&mut self, new_log: impl Fn(i64) -> Option<i64>) {
        for run in &mut self.runs {
            run.log = new_log(run.log).unwrap_or(run.log);
        }
    }

    /// Adds the one entry of `run`, and returns its number.
    pub(super) fn push(&mut self, run: Run, EntrySummary { shape, length, fingerprint }: EntrySummary) -> usize {
        let number = self.len();
        if !self.runs.last_mut().is_some_and(|last| last.try_extend(&run)) {
            self.runs.push(Run { first_number: number, ..run });
        }
        self.shapes.push(shape.0);
        self.lengths.push(length);
        self.fingerprints.push(fingerprint.to_le_bytes());
        number
    }

    pub fn encoded(&self) -> Vec<u8> {
        let parts = (&self.runs, &self.shapes, &self.lengths, self.fingerprints.as_flattened());
        postcard::to_stdvec(&parts).expect("numbers and bytes can always be written to memory")
    }
}

impl EntrySummary {
    /// `content_words` are those that are no stop words.
    pub fn new(kind: Kind, all_words: u32, content_words: u32, fingerprint: u32) -> Self {
        let length = (LENGTH_STEPS * (all_words.max(1) as f32).log2()).round() as u8;
        Self { shape: Shape::new(kind, content_words), length, fingerprint }
    }
}

impl Run {
    pub(super) fn of_one(log: i64, key: i64, times: RangeInclusive<i64>) -> Self {
        let duration = (times.end() - times.start()) as u32;
        Self { log, first_key: key, length: 1, earliest: *times.start(), duration, first_number: 0 }
    }

    pub fn numbers(&self) -> Range<usize> {
        self.first_number..self.first_number + self.length as usize
    }

    pub fn keys(&self) -> Range<i64> {
        self.first_key..self.first_key + i64::from(self.length)
    }

    /// In milliseconds since the epoch.
    pub fn times(&self) -> RangeInclusive<i64> {
        self.earliest..=self.earliest + i64::from(self.duration)
    }

    pub fn key_of(&self, number: usize) -> i64 {
        self.first_key + (number - self.first_number) as i64
    }

    /// The numbers of its entries among `keys`, which are sorted.
    pub fn numbers_of(&self, keys: &[i64]) -> impl Iterator<Item = usize> {
        let from_first = &keys[keys.partition_point(|&key| key < self.first_key)..];
        let keys_in_run = from_first.iter().take_while(|key| self.keys().contains(key));
        keys_in_run.map(|key| self.first_number + (key - self.first_key) as usize)
    }

    /// Returns whether `next` goes on where this run ends, and so has become a part of it.
    fn try_extend(&mut self, next: &Run) -> bool {
        let (earliest, latest) = (self.earliest.min(next.earliest), *self.times().end().max(next.times().end()));
        let goes_on =
            self.log == next.log && self.keys().end == next.first_key && latest - earliest <= LONGEST_RUN_MILLIS;
        if goes_on {
            *self = Self { length: self.length + next.length, earliest, duration: (latest - earliest) as u32, ..*self };
        }
        goes_on
    }
}

impl Shape {
    const HIDDEN: Self = Self(0);
    const LENGTH_BITS: u32 = 5;
    const LONGEST: u8 = (1 << Self::LENGTH_BITS) - 1;

    /// The length is kept in steps of half a doubling.
    fn new(kind: Kind, words: u32) -> Self {
        let steps = (2.0 * (words.max(1) as f32).log2()).round() as u8;
        Self((kind as u8) << Self::LENGTH_BITS | steps.min(Self::LONGEST))
    }

    pub fn kind(self) -> Kind {
        match self.0 >> Self::LENGTH_BITS {
            1 => Kind::Prompt,
            2 => Kind::Reply,
            3 => Kind::Summary,
            4 => Kind::Injected,
            5 => Kind::Tool,
            6 => Kind::System,
            7 => Kind::ThreadkeepCall,
            _ => Kind::Hidden,
        }
    }

    /// Without stop words.
    pub fn words(self) -> f32 {
        (f32::from(self.0 & Self::LONGEST) / 2.0).exp2()
    }
}

impl Kind {
    pub fn of(item: &Item) -> Self {
        match item {
            Item::Message { role: Role::User, synthetic: false, .. } => Self::Prompt,
            Item::Message { role: Role::User, .. } => Self::Injected,
            Item::Message { role: Role::Assistant, .. } => Self::Reply,
            Item::ToolCall { .. } | Item::ToolResult { .. } | Item::Approval { .. } => Self::Tool,
            _ if item.as_handoff().is_some() => Self::Summary,
            Item::Message { .. } | Item::Anchor { .. } | Item::Event { .. } => Self::System,
        }
    }

    pub fn field(self) -> Field {
        match self {
            Self::Prompt => Field::Prompts,
            Self::Reply | Self::Summary => Field::Replies,
            Self::Hidden | Self::Injected | Self::Tool | Self::ThreadkeepCall | Self::System => Field::Background,
        }
    }

    pub fn speaker(self) -> Speaker {
        match self {
            Self::Prompt | Self::Injected => Speaker::User,
            Self::Reply => Speaker::Assistant,
            Self::Tool | Self::ThreadkeepCall => Speaker::Tool,
            Self::Hidden | Self::Summary | Self::System => Speaker::System,
        }
    }
}
