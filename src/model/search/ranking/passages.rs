//! Scores each entry that matches together with the turns around it, as an answer seldom repeats its question's words.

use std::collections::HashSet;

use super::Occurrence;
use super::weights::{PostingScore, Weights};

/// How much a clue counts for an entry that lacks it, if the same turn has it, or a neighbouring turn.
const SAME_TURN: f32 = 0.75;
const NEIGHBOURING_TURN: f32 = 0.5;

/// One clue in one entry.
pub struct Match {
    pub occurrence: Occurrence,
    /// How many prompts the session has had up to the entry.
    pub turn: usize,
    pub clue: usize,
    pub posting_score: PostingScore,
}

/// An entry that matches, with the score that it has together with the turns around it.
pub struct Passage {
    pub occurrence: Occurrence,
    pub score: f32,
}

/// One passage for each text among a session's `matches`, which are in the order of their entries.
pub fn best_first(matches: &[Match], weights: &Weights, clues: usize) -> Vec<Passage> {
    let turns: Vec<_> = matches.chunk_by(|a, b| a.turn == b.turn).collect();
    let mut passages = Vec::new();
    for (place, this_turn) in turns.iter().enumerate() {
        let mut around = vec![0.0; clues];
        for turn in &turns[place.saturating_sub(1)..turns.len().min(place + 2)] {
            match turn[0].turn.abs_diff(this_turn[0].turn) {
                0 => raise(&mut around, turn, SAME_TURN),
                1 => raise(&mut around, turn, NEIGHBOURING_TURN),
                _ => {}
            }
        }
        for entry in this_turn.chunk_by(|a, b| a.occurrence == b.occurrence) {
            let mut strengths = around.clone();
            raise(&mut strengths, entry, 1.0);
            let score =
                strengths.iter().enumerate().map(|(clue, strength)| strength * weights.rarity_among_entries(clue));
            passages.push(Passage { occurrence: entry[0].occurrence, score: score.sum() });
        }
    }
    passages.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut texts = HashSet::new();
    passages.retain(|passage| texts.insert(passage.occurrence.fingerprint));
    passages
}

/// A clue counts once, where it is strongest.
fn raise(strengths: &mut [f32], matches: &[Match], share: f32) {
    for found in matches {
        strengths[found.clue] = strengths[found.clue].max(share * found.posting_score.strength);
    }
}
