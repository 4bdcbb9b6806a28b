//! The entries that have every term of a query, and how well each of them matches.

use std::cmp::Reverse;
use std::ops::Range;

use super::segment::{Directory, Posting, Run};

/// BM25's `k1`: how soon more mentions of a word stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a text's length counts against it.
const LENGTH_EFFECT: f32 = 0.75;

pub struct Matches {
    directory: Directory,
    /// For each term, the visible entries that have it.
    postings: Vec<Vec<Posting>>,
    /// The numbers of the entries that have all of them, in order.
    numbers: Vec<u32>,
    /// The runs that have a match, each with the places of those in `numbers`.
    runs: Vec<(Run, Range<usize>)>,
}

pub struct ScoredMatch {
    pub key: i64,
    /// By BM25. Higher is better.
    pub score: f32,
}

impl Matches {
    pub fn new(directory: Directory, postings: Vec<Vec<Posting>>) -> Self {
        let mut rarest_first = Vec::from_iter(&postings);
        rarest_first.sort_by_key(|of_term| of_term.len());
        let mut numbers = Vec::new();
        if let Some((rarest, others)) = rarest_first.split_first() {
            numbers.extend(rarest.iter().map(|posting| posting.entry() as u32));
            for of_term in others {
                let mut entries = of_term.iter().map(|posting| posting.entry() as u32).peekable();
                numbers.retain(|number| {
                    while entries.next_if(|entry| entry < number).is_some() {}
                    entries.peek() == Some(number)
                });
            }
        }
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in directory.runs() {
            let count = numbers[start..].iter().take_while(|&&number| (number as usize) < run.numbers().end).count();
            if count > 0 {
                runs.push((*run, start..start + count));
                start += count;
            }
        }
        Self { directory, postings, numbers, runs }
    }

    /// The keys of all matches, in order. Keys grow in the order in which entries were stored.
    pub fn keys(&self) -> Vec<i64> {
        let mut keys = Vec::new();
        for run in &self.runs {
            keys.extend(self.entries_of(run).map(|(key, _)| key));
        }
        keys.sort_unstable();
        keys
    }

    /// The runs that have a match, those with the latest entries first, each with the keys of its matches.
    pub fn latest_runs(&self) -> impl Iterator<Item = (&Run, impl Iterator<Item = i64>)> {
        let mut runs = Vec::from_iter(&self.runs);
        runs.sort_by_key(|(run, _)| Reverse(*run.times().end()));
        runs.into_iter().map(|each| (&each.0, self.entries_of(each).map(|(key, _)| key)))
    }

    /// The `count` matches with the highest keys up to `top`, the highest first.
    pub fn last_stored(&self, top: i64, count: usize) -> Vec<ScoredMatch> {
        let mut runs = Vec::from_iter(self.runs.iter().filter(|(run, _)| run.keys().start <= top));
        runs.sort_by_key(|(run, _)| Reverse(run.keys().end));
        // The keys of two runs overlap only where an entry of one has been revised, and so is in another too.
        let mut found = Vec::new();
        for each in runs {
            if found.get(count.saturating_sub(1)).is_some_and(|&(lowest, _)| lowest >= each.0.keys().end) {
                break;
            }
            found.extend(self.entries_of(each).filter(|&(key, _)| key <= top));
            if found.len() >= count {
                found.sort_by_key(|&(key, _)| Reverse(key));
                found.truncate(count);
            }
        }
        found.sort_by_key(|&(key, _)| Reverse(key));

        let lengths = found.iter().map(|&(_, number)| self.directory.length(number));
        let usual_length = lengths.sum::<f32>() / found.len() as f32;
        found.into_iter().map(|(key, number)| ScoredMatch { key, score: self.score(number, usual_length) }).collect()
    }

    /// The key and the number of each match in a run.
    fn entries_of<'a>(&'a self, (run, places): &'a (Run, Range<usize>)) -> impl Iterator<Item = (i64, usize)> {
        self.numbers[places.clone()].iter().map(|&number| (run.key_of(number as usize), number as usize))
    }

    fn score(&self, number: usize, usual_length: f32) -> f32 {
        let damping = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * self.directory.length(number) / usual_length);
        let of_term = |postings: &Vec<Posting>| {
            let place = postings.binary_search_by_key(&number, |posting| posting.entry()).ok()?;
            let count = Posting::COUNTS[postings[place].level()];
            let rarity = ((self.directory.len() as f32 + 1.0) / (postings.len() as f32 + 0.5)).ln();
            Some(rarity * count / (count + damping))
        };
        self.postings.iter().filter_map(of_term).sum()
    }
}
