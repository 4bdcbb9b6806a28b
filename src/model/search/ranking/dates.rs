//! What a date in a question adds to the sessions of that time. Times are in milliseconds since the epoch.

use std::ops::Range;

use crate::model::search::segment::{Directory, Kind, Posting, Run};

/// For a date that only few sessions are from, and for one that nearly all are. The best score without it is 1.
const MOST_BONUS: f32 = 0.5;
const LEAST_BONUS: f32 = 0.05;
/// People misremember a date, and talk of a day some days later. Within this, up to half of the bonus is left.
const SLACK_MILLIS: f32 = 7.0 * 86_400_000.0;

/// What each session gains, given its runs. Like a word, a date says less the more sessions have it.
pub fn bonuses<'a>(periods: &[Range<i64>], sessions: impl Iterator<Item = impl Iterator<Item = &'a Run>>) -> Vec<f32> {
    let distances: Vec<_> =
        sessions.map(|runs| runs.map(|run| distance(periods, run)).fold(i64::MAX, i64::min)).collect();
    let share_outside = distances.iter().filter(|&&distance| distance > 0).count() as f32 / distances.len() as f32;
    let full = (MOST_BONUS * share_outside.powi(2)).max(LEAST_BONUS);
    let bonus = |distance| match distance {
        0 => full,
        millis => full / 2.0 * (1.0 - millis as f32 / SLACK_MILLIS).max(0.0),
    };
    distances.into_iter().map(bonus).collect()
}

pub fn prompts_within(periods: &[Range<i64>], directory: &Directory) -> Vec<Posting> {
    let runs = directory.runs().iter().filter(|run| distance(periods, run) == 0);
    let prompts = runs.flat_map(Run::numbers).filter(|&number| directory.shape(number).kind() == Kind::Prompt);
    prompts.map(|number| Posting::new(number, 1)).collect()
}

/// To the nearest of `periods`.
fn distance(periods: &[Range<i64>], run: &Run) -> i64 {
    let to_period =
        |period: &Range<i64>| (period.start - run.times().end()).max(run.times().start() - (period.end - 1));
    periods.iter().map(to_period).fold(i64::MAX, i64::min).max(0)
}
