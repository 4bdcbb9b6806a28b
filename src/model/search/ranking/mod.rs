//! Ranks sessions for a question. `docs/search.md` explains the score.
//!
//! A first pass gives every session a quick score from its single entries. The best sessions are then scored in detail,
//! a *tier* of them at a time. That counts neighbouring turns too, leaves out what a fork has copied, and picks the hits.

mod dates;
mod passages;
mod weights;

use std::collections::HashSet;
use std::ops::Range;

use super::Question;
use super::segment::{Directory, Kind, Posting, Run, Shape};
use crate::model::error::Result;
use passages::Match;
use weights::{Counts, Size, Weights};

const SESSIONS_PER_TIER: usize = 50;
/// Small, so that it decides only among near equals.
const RECENCY_BONUS: f32 = 0.02;
const RECENCY_HALF_LIFE_MILLIS: f32 = 30.0 * 86_400_000.0;

/// What the index has for a question, within a search's scope.
pub struct RankingInput {
    pub directory: Directory,
    /// For each clue, the visible entries that have it, in order.
    pub postings: Vec<Vec<Posting>>,
    /// By log, the clues that its session's title has.
    pub titles: Vec<(i64, Vec<usize>)>,
}

#[derive(Clone, Copy)]
pub enum SessionOrder {
    BestFirst,
    LatestFirst,
}

/// A text that matches. Another session may have a copy of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Occurrence {
    pub fingerprint: u32,
    pub log: i64,
    pub entry: i64,
}

pub struct RankedSession {
    pub log: i64,
    pub hits: Hits,
}

/// Entries by their keys.
pub enum Hits {
    /// The best first.
    Entries(Vec<i64>),
    /// Only the title matches, and this is where the session starts.
    Title(i64),
}

impl Hits {
    pub fn keys(&self) -> &[i64] {
        match self {
            Self::Entries(keys) => keys,
            Self::Title(key) => std::slice::from_ref(key),
        }
    }
}

pub struct Ranking {
    directory: Directory,
    postings: Vec<Vec<Posting>>,
    /// The directory's runs, each session's together and in the order of their keys.
    runs: Vec<usize>,
    sessions: Vec<Session>,
    weights: Weights,
    order: SessionOrder,
    /// The highest of each part of the score, so that the two parts count alike.
    best_scores: Scores,
    latest: i64,
    /// The sessions that match, and have only their quick score so far.
    not_yet_detailed: Vec<ScoredSession>,
}

struct Session {
    log: i64,
    /// Places in [`Ranking::runs`].
    runs: Range<usize>,
    size: Size,
    latest: i64,
    /// The clues that its title has.
    title: Vec<usize>,
    date_bonus: f32,
}

#[derive(Clone, Copy, Default)]
struct Scores {
    /// Of the session as one text.
    whole: f32,
    /// Of its best passage.
    passage: f32,
}

#[derive(Clone, Copy)]
struct ScoredSession {
    session: usize,
    score: f32,
    latest: i64,
}

impl Ranking {
    pub fn new(question: &Question, input: RankingInput, order: SessionOrder) -> Self {
        let RankingInput { directory, mut postings, titles } = input;
        let mut importance: Vec<_> = question.clues.iter().map(|clue| clue.weight).collect();
        if question.asks_only_when {
            postings.push(dates::prompts_within(&question.periods, &directory));
            importance.push(1.0);
        }
        let (runs, mut sessions) = sessions_of(&directory);
        for (log, clues) in titles {
            if let Ok(place) = sessions.binary_search_by_key(&log, |session| session.log) {
                sessions[place].title = clues;
            }
        }
        let weights = Weights::new(sessions.iter().map(|session| &session.size), importance, &postings);
        let latest = sessions.iter().map(|session| session.latest).max().unwrap_or(0);
        let (best_scores, not_yet_detailed) = (Scores::default(), Vec::new());
        let mut ranking =
            Self { directory, postings, runs, sessions, weights, order, best_scores, latest, not_yet_detailed };
        if !question.periods.is_empty() {
            let all = (0..ranking.sessions.len()).map(|session| ranking.runs_of(session));
            let bonuses = dates::bonuses(&question.periods, all);
            for (session, bonus) in ranking.sessions.iter_mut().zip(bonuses) {
                session.date_bonus = bonus;
            }
        }
        if !ranking.postings.is_empty() {
            ranking.score_all();
        }
        ranking
    }

    /// The next sessions in order, or `None` after the last. `find_copies` says which of their texts are no hits.
    pub fn next_tier(
        &mut self,
        find_copies: impl FnOnce(Vec<Occurrence>) -> Result<HashSet<Occurrence>>,
    ) -> Result<Option<Vec<RankedSession>>> {
        if self.not_yet_detailed.is_empty() {
            return Ok(None);
        }
        let (order, count) = (self.order, self.not_yet_detailed.len().min(SESSIONS_PER_TIER));
        self.not_yet_detailed.select_nth_unstable_by(count - 1, |a, b| order.compare(a, b));
        let tier: Vec<_> = self.not_yet_detailed.drain(..count).map(|scored| scored.session).collect();
        let tier: Vec<_> = tier.into_iter().map(|session| (session, self.matches_in(session))).collect();

        let mut occurrences = Vec::new();
        for (session, matches) in &tier {
            occurrences.extend(matches.iter().map(|found| found.occurrence));
            occurrences.extend(self.title_occurrence(*session));
        }
        occurrences.dedup();
        let copies = find_copies(occurrences)?;

        let mut ranked = Vec::new();
        for (session, matches) in tier {
            let (copied, matches): (Vec<_>, Vec<_>) =
                matches.into_iter().partition(|found| copies.contains(&found.occurrence));
            // A title is often made of the first prompt. So it gives no hit if all its clues are in copied texts too.
            let is_copied = |clue: &usize| copied.iter().any(|found| found.clue == *clue);
            let has_uncopied_title = !self.sessions[session].title.iter().all(is_copied);
            let title = if has_uncopied_title { self.title_occurrence(session) } else { None };
            let title = title.filter(|title| !copies.contains(title));
            ranked.extend(self.score_in_detail(session, &matches, title));
        }
        ranked.sort_by(|(a, _), (b, _)| order.compare(a, b));
        Ok(Some(ranked.into_iter().map(|(_, session)| session).collect()))
    }

    /// The first pass. It visits each posting once, in the order in which they lie in memory.
    fn score_all(&mut self) {
        let clues = self.postings.len();
        let mut session_of_run = vec![0; self.runs.len()];
        for (place, session) in self.sessions.iter().enumerate() {
            for &run in &self.runs[session.runs.clone()] {
                session_of_run[run] = place;
            }
        }
        let mut counts = vec![Counts::default(); self.sessions.len() * clues];
        let mut scores = vec![Scores::default(); self.sessions.len()];
        let mut unread: Vec<_> = self.postings.iter().map(Vec::as_slice).collect();
        let mut entry_scores = Vec::new();
        for (run, session) in self.directory.runs().iter().zip(session_of_run) {
            let numbers = run.numbers();
            entry_scores.clear();
            entry_scores.resize(numbers.len(), 0.0);
            for (clue, unread) in unread.iter_mut().enumerate() {
                let rarity = self.weights.rarity_among_entries(clue);
                let mut in_run = Counts::default();
                let mut read = 0;
                for &posting in unread.iter().take_while(|posting| posting.entry() < numbers.end) {
                    let posting_score = self.weights.posting_score(self.directory.shape(posting.entry()), posting);
                    entry_scores[posting.entry() - numbers.start] += rarity * posting_score.strength;
                    in_run.add(posting_score.counts);
                    read += 1;
                }
                if read > 0 {
                    counts[session * clues + clue].add(in_run);
                    *unread = &unread[read..];
                }
            }
            // Scores are never negative, so their bits order as they do, and integers compare several at once.
            let best_bits = entry_scores.iter().map(|score: &f32| score.to_bits()).fold(0, u32::max);
            scores[session].passage = scores[session].passage.max(f32::from_bits(best_bits));
        }

        self.weights.count_sessions(&counts);
        for ((session, counts), scores) in self.sessions.iter().zip(counts.chunks(clues)).zip(&mut scores) {
            scores.passage = scores.passage.max(self.weights.of_title(&session.title));
            if scores.passage > 0.0 {
                scores.whole = self.weights.of_session(&session.size, counts, &session.title);
                self.best_scores.whole = self.best_scores.whole.max(scores.whole);
                self.best_scores.passage = self.best_scores.passage.max(scores.passage);
            }
        }
        let matching = scores.into_iter().enumerate().filter(|(_, scores)| scores.passage > 0.0);
        self.not_yet_detailed = matching.map(|(session, scores)| self.scored(session, scores)).collect();
    }

    /// Scores a session by its passages, and picks its hits. `None` if all that matches in it is a copy.
    fn score_in_detail(
        &self,
        place: usize,
        matches: &[Match],
        title: Option<Occurrence>,
    ) -> Option<(ScoredSession, RankedSession)> {
        let session = &self.sessions[place];
        let title_clues = if title.is_some() { &session.title[..] } else { &[] };
        let mut counts = vec![Counts::default(); self.postings.len()];
        for found in matches {
            counts[found.clue].add(found.posting_score.counts);
        }
        let passages = passages::best_first(matches, &self.weights, self.postings.len());
        let scores = Scores {
            whole: self.weights.of_session(&session.size, &counts, title_clues),
            passage: passages.first().map_or(0.0, |best| best.score).max(self.weights.of_title(title_clues)),
        };
        let hits = if passages.is_empty() {
            Hits::Title(title?.entry)
        } else {
            Hits::Entries(passages.into_iter().map(|passage| passage.occurrence.entry).collect())
        };
        Some((self.scored(place, scores), RankedSession { log: session.log, hits }))
    }

    fn scored(&self, session: usize, scores: Scores) -> ScoredSession {
        let Session { latest, date_bonus, .. } = self.sessions[session];
        let of_words = (scores.whole / self.best_scores.whole + scores.passage / self.best_scores.passage) / 2.0;
        let recency = ((latest - self.latest) as f32 / RECENCY_HALF_LIFE_MILLIS).exp2();
        ScoredSession { session, score: of_words * (1.0 + RECENCY_BONUS * recency) + date_bonus, latest }
    }

    /// In the order of the session's entries.
    fn matches_in(&self, session: usize) -> Vec<Match> {
        let (mut matches, mut turn) = (Vec::new(), 0);
        for run in self.runs_of(session) {
            let numbers = run.numbers();
            let turn_of = |shape: Shape| {
                turn += usize::from(shape.kind() == Kind::Prompt);
                turn
            };
            let turns: Vec<_> = self.directory.shapes(run).map(turn_of).collect();
            for (clue, postings) in self.postings.iter().enumerate() {
                let from_run = &postings[postings.partition_point(|posting| posting.entry() < numbers.start)..];
                for &posting in from_run.iter().take_while(|posting| posting.entry() < numbers.end) {
                    let number = posting.entry();
                    let fingerprint = self.directory.fingerprint(number);
                    matches.push(Match {
                        occurrence: Occurrence { fingerprint, log: run.log, entry: run.key_of(number) },
                        turn: turns[number - numbers.start],
                        clue,
                        posting_score: self.weights.posting_score(self.directory.shape(number), posting),
                    });
                }
            }
        }
        matches.sort_by_key(|found| found.occurrence.entry);
        matches
    }

    /// A fork's title is often its original's with a word added, so titles that have the same clues count as the same.
    fn title_occurrence(&self, session: usize) -> Option<Occurrence> {
        let Session { log, title, .. } = &self.sessions[session];
        if title.is_empty() {
            return None;
        }
        let entries = || self.runs_of(session).flat_map(|run| run.numbers().map(move |number| (run, number)));
        let first_prompt = entries().find(|&(_, number)| self.directory.shape(number).kind() == Kind::Prompt);
        let (run, number) =
            first_prompt.or_else(|| entries().find(|&(_, number)| self.directory.is_visible(number)))?;
        let clues: Vec<_> = title.iter().flat_map(|clue| clue.to_le_bytes()).collect();
        Some(Occurrence { fingerprint: crc32fast::hash(&clues), log: *log, entry: run.key_of(number) })
    }

    fn runs_of(&self, session: usize) -> impl Iterator<Item = &Run> {
        self.runs[self.sessions[session].runs.clone()].iter().map(|&run| &self.directory.runs()[run])
    }
}

impl SessionOrder {
    fn compare(self, a: &ScoredSession, b: &ScoredSession) -> std::cmp::Ordering {
        let by_score = b.score.total_cmp(&a.score);
        let by_time = b.latest.cmp(&a.latest);
        let ordering = match self {
            Self::BestFirst => by_score.then(by_time),
            Self::LatestFirst => by_time.then(by_score),
        };
        ordering.then(b.session.cmp(&a.session))
    }
}

/// The directory's runs grouped by session, and the sessions in the order of their logs.
fn sessions_of(directory: &Directory) -> (Vec<usize>, Vec<Session>) {
    let all = directory.runs();
    let mut runs: Vec<_> = (0..all.len()).collect();
    runs.sort_by_key(|&run| (all[run].log, all[run].keys().start));
    let sizes = Size::of_each_shape();
    let mut sessions = Vec::with_capacity(runs.len());
    let mut start = 0;
    for runs_of_log in runs.chunk_by(|&a, &b| all[a].log == all[b].log) {
        let (mut size, mut latest) = (Size::default(), i64::MIN);
        for run in runs_of_log.iter().map(|&run| &all[run]) {
            for shape in directory.shapes(run) {
                size.add(&sizes[usize::from(shape.0)]);
            }
            latest = latest.max(*run.times().end());
        }
        sessions.push(Session {
            log: all[runs_of_log[0]].log,
            runs: start..start + runs_of_log.len(),
            size,
            latest,
            title: Vec::new(),
            date_bonus: 0.0,
        });
        start += runs_of_log.len();
    }
    (runs, sessions)
}
