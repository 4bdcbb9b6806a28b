//! BM25: what a word is worth in an entry, and in a session as a whole.

use crate::model::search::segment::{Field, Kind, Posting, Shape};

/// BM25's `k1`: how soon more mentions of a word stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a text's length counts against it. A very short prompt says little, so entries get less.
const SESSION_LENGTH_EFFECT: f32 = 0.75;
const ENTRY_LENGTH_EFFECT: f32 = 0.5;
/// Of a mention in a prompt, by [`Field`].
const ENTRY_WEIGHTS: [f32; FIELDS] = [1.0, 0.9, 0.3];
/// In a session, a word of a reply counts less the wordier replies are than prompts, but at least this.
const LEAST_REPLY_WEIGHT: f32 = 0.4;
/// What all of a session's tool output can add to a word's count, however often it repeats the word.
const MOST_FROM_BACKGROUND: f32 = 0.4;
/// A word in a session's title counts as this many mentions.
const TITLE_MENTIONS: f32 = 2.0;

const FIELDS: usize = 3;
const SHAPES: usize = 1 << u8::BITS;

/// How often a word occurs in each [`Field`].
#[derive(Clone, Copy, Default)]
pub struct Counts([f32; FIELDS]);

/// How much there is of each [`Field`].
#[derive(Clone, Copy, Default)]
pub struct Size {
    words: Counts,
    entries: Counts,
}

/// What a posting adds to its entry's score, and to its session's counts.
#[derive(Clone, Copy)]
pub struct PostingScore {
    pub strength: f32,
    pub counts: Counts,
}

pub struct Weights {
    /// By shape and level, so that a posting costs one lookup.
    posting_score: Vec<[PostingScore; Posting::COUNTS.len()]>,
    /// The geometric mean over the sessions that have the field. By a plain mean, a few huge sessions would make
    /// all others count as equally short.
    usual_words: Counts,
    reply_weight: f32,
    /// These three are by clue.
    importance: Vec<f32>,
    rarity_among_entries: Vec<f32>,
    rarity_among_sessions: Vec<f32>,
}

impl Counts {
    pub fn add(&mut self, more: Self) {
        let ([a, b, c], [x, y, z]) = (self.0, more.0);
        self.0 = [a + x, b + y, c + z];
    }

    fn only(field: Field, count: f32) -> Self {
        let mut counts = Self::default();
        counts.0[field as usize] = count;
        counts
    }

    fn is_zero(&self) -> bool {
        self.0 == [0.0; FIELDS]
    }
}

impl Size {
    /// The size of one entry, by its shape.
    pub fn of_each_shape() -> [Self; SHAPES] {
        std::array::from_fn(|shape| match Shape(shape as u8) {
            shape if shape.kind() == Kind::Hidden => Self::default(),
            shape => {
                let field = shape.kind().field();
                Self { words: Counts::only(field, shape.words()), entries: Counts::only(field, 1.0) }
            }
        })
    }

    pub fn add(&mut self, more: &Self) {
        self.words.add(more.words);
        self.entries.add(more.entries);
    }
}

impl Weights {
    pub fn new<'a>(sessions: impl Iterator<Item = &'a Size>, importance: Vec<f32>, postings: &[Vec<Posting>]) -> Self {
        let (mut total, mut sessions_with, mut logarithms) = (Size::default(), Counts::default(), Counts::default());
        for size in sessions {
            total.add(size);
            sessions_with.add(Counts(size.entries.0.map(|entries| entries.min(1.0))));
            logarithms.add(Counts(size.words.0.map(|words| words.max(1.0).ln())));
        }
        let average = |sum: f32, count: f32| (sum / count.max(1.0)).max(1.0);
        let usual_words =
            Counts(std::array::from_fn(|field| (logarithms.0[field] / sessions_with.0[field].max(1.0)).exp()));
        let [prompt_words, reply_words, background_words] = total.words.0;
        let [prompts, replies, background] = total.entries.0;

        // Prompts and replies are measured against one length, so that a long reply counts as long.
        let spoken_length = average(prompt_words + reply_words, prompts + replies);
        let usual_lengths = [spoken_length, spoken_length, average(background_words, background)];
        let scores_by_level = |shape: Shape| {
            let field = shape.kind().field();
            let length = length_factor(shape.words() / usual_lengths[field as usize], ENTRY_LENGTH_EFFECT);
            Posting::COUNTS.map(|count| PostingScore {
                strength: ENTRY_WEIGHTS[field as usize] * saturated(count / length),
                counts: Counts::only(field, count),
            })
        };
        let entries = prompts + replies + background;
        let rarity_among_entries =
            importance.iter().zip(postings).map(|(weight, found)| weight * rarity(found.len(), entries));
        Self {
            posting_score: (0..=u8::MAX).map(Shape).map(scores_by_level).collect(),
            usual_words,
            reply_weight: (usual_words.0[0] / usual_words.0[1]).sqrt().clamp(LEAST_REPLY_WEIGHT, ENTRY_WEIGHTS[1]),
            rarity_among_entries: rarity_among_entries.collect(),
            rarity_among_sessions: Vec::new(),
            importance,
        }
    }

    /// Learns how rare each clue is among sessions. `counts` has each session's, clue by clue.
    pub fn count_sessions(&mut self, counts: &[Counts]) {
        let clues = self.importance.len();
        let sessions = (counts.len() / clues) as f32;
        let sessions_with = |clue| counts.iter().skip(clue).step_by(clues).filter(|counts| !counts.is_zero()).count();
        self.rarity_among_sessions = self
            .importance
            .iter()
            .enumerate()
            .map(|(clue, weight)| weight * rarity(sessions_with(clue), sessions))
            .collect();
    }

    pub fn posting_score(&self, shape: Shape, posting: Posting) -> PostingScore {
        self.posting_score[usize::from(shape.0)][posting.level()]
    }

    pub fn rarity_among_entries(&self, clue: usize) -> f32 {
        self.rarity_among_entries[clue]
    }

    /// A title's score as a passage, where each clue counts as in a prompt of the usual length.
    pub fn of_title(&self, clues: &[usize]) -> f32 {
        clues.iter().map(|&clue| self.rarity_among_entries[clue]).sum()
    }

    /// BM25F. Each field is measured against its own usual length, so long replies take nothing from the prompts.
    pub fn of_session(&self, size: &Size, counts: &[Counts], title: &[usize]) -> f32 {
        let lengths: [f32; FIELDS] = std::array::from_fn(|field| {
            length_factor(size.words.0[field] / self.usual_words.0[field], SESSION_LENGTH_EFFECT)
        });
        let of_clue = |(clue, counts): (usize, &Counts)| {
            if counts.is_zero() && title.is_empty() {
                return 0.0;
            }
            let [prompts, replies, background] = std::array::from_fn(|field| counts.0[field] / lengths[field]);
            let from_background = MOST_FROM_BACKGROUND * background / (background + SATURATION);
            let from_title = if title.contains(&clue) { TITLE_MENTIONS } else { 0.0 };
            self.rarity_among_sessions[clue]
                * saturated(prompts + self.reply_weight * replies + from_background + from_title)
        };
        counts.iter().enumerate().map(of_clue).sum()
    }
}

/// The inverse document frequency, in the form that is never negative.
fn rarity(having: usize, all: f32) -> f32 {
    ((all + 1.0) / (having as f32 + 0.5)).ln().max(f32::EPSILON)
}

fn saturated(count: f32) -> f32 {
    count * (SATURATION + 1.0) / (count + SATURATION)
}

fn length_factor(relative_length: f32, effect: f32) -> f32 {
    1.0 - effect + effect * relative_length
}
