//! Reads files that may be damaged. It goes on after a bad line, and keeps a list of what it could not understand.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::Transcript;
use crate::formats::input::Input;
use crate::formats::lines::{self, Lines, Place};
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Object};
use crate::model::problem::{FileProblem, ProblemCode};

/// Limits that keep a file full of garbage from filling the import's report.
const PROBLEMS_LISTED: usize = 100;
const UNKNOWN_TYPES_LISTED: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Damage {
    /// The number of damaged lines, minus the number of records. If it is positive, the file is mostly damage.
    excess: i64,
    problems: Vec<FileProblem>,
    unlisted_problems: u64,
    unknown_records: BTreeMap<String, u64>,
}

impl Transcript<'_> {
    /// Calls `read` with each record of a JSON Lines file, and reports the damaged lines.
    pub fn read_lines(
        &mut self,
        input: &Input,
        mut read: impl FnMut(&mut Self, &Object<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut lines = Lines::open(input)?;
        while lines.advance()? {
            self.read_line(&lines, &mut read)?;
        }
        Ok(())
    }

    /// Like [`Self::read_lines`], for the current line of `lines` only.
    pub fn read_line(
        &mut self,
        lines: &Lines,
        mut read: impl FnMut(&mut Self, &Object<'_>) -> Result<()>,
    ) -> Result<()> {
        lines.path().clone_into(&mut self.path);
        self.line_start = lines.start_of_line();
        self.at_line(Some(lines.place().line), |transcript| {
            lines.with_records(|damage, records| {
                transcript.state.damage.excess += i64::from(damage.is_some()) - records.len() as i64;
                if let Some(damage) = damage {
                    transcript.report(damage);
                }
                records.iter().try_for_each(|record| read(transcript, record))
            })
        })
    }

    /// Runs `read` with `line` as the current line, so that a problem in a record which was held back names its line.
    pub fn at_line<T>(&mut self, line: Option<u64>, read: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.line, line);
        let outcome = read(self);
        self.line = before;
        outcome
    }

    /// Reads a side file that holds one JSON object. A damaged one is reported, and counts as absent.
    pub fn read_side_file(&mut self, input: Option<&Input>) -> Result<Option<Json>> {
        let Some(input) = input else { return Ok(None) };
        let object = lines::document(input)?.ok().filter(|json| json.text().starts_with('{'));
        if object.is_none() {
            self.problem_in(input.path.clone(), None, "the file is not a JSON object");
        }
        Ok(object)
    }

    /// The number of the line that is being read.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// Where that line starts, for a reader that may have to look at it again.
    pub fn line_start(&self) -> Place {
        self.line_start
    }

    /// Reports damage at the line being read.
    pub fn problem(&mut self, message: impl Display) {
        self.problem_in(self.path.clone(), self.line, message);
    }

    pub fn problem_in(&mut self, path: String, line: Option<u64>, message: impl Display) {
        self.report(FileProblem::new(&path, line, ProblemCode::Damaged, message));
    }

    pub fn report(&mut self, problem: FileProblem) {
        if self.state.damage.problems.len() < PROBLEMS_LISTED {
            self.state.damage.problems.push(problem);
        } else {
            self.state.damage.unlisted_problems += 1;
        }
    }

    pub fn problem_count(&self) -> u64 {
        self.state.damage.problems.len() as u64 + self.state.damage.unlisted_problems
    }

    /// Counts a record or block that this version cannot read. It stays in the kept source.
    pub fn unknown(&mut self, kind: &str) {
        let counts = &mut self.state.damage.unknown_records;
        let has_room = counts.len() < UNKNOWN_TYPES_LISTED || counts.contains_key(kind);
        let kind = if has_room && (1..=100).contains(&kind.len()) { kind } else { "(other)" };
        *counts.entry(kind.to_owned()).or_default() += 1;
    }
}

impl Damage {
    /// Call this for a file that gave no entry. It fails if the file only looks empty because we could not understand
    /// it.
    pub fn refuse_if_unread(&self) -> Result<()> {
        let cause = if self.excess > 0 {
            "most of its lines are not whole records, and a transcript has one JSON record a line".to_owned()
        } else if !self.unknown_records.is_empty() {
            let kinds: Vec<_> = self.unknown_records.keys().map(|kind| format!("{kind:?}")).collect();
            format!("this version does not know its record types {}", kinds.join(", "))
        } else {
            return Ok(());
        };
        Err(Error::import(format!("no conversation could be read from it: {cause}")))
    }

    /// The problems, and how often each unknown type of record came.
    pub fn finish(mut self, path: &str) -> (Vec<FileProblem>, BTreeMap<String, u64>) {
        if self.unlisted_problems > 0 {
            let message = format!("{} more problems are not listed", self.unlisted_problems);
            self.problems.push(FileProblem::new(path, None, ProblemCode::Damaged, message));
        }
        (self.problems, self.unknown_records)
    }
}
