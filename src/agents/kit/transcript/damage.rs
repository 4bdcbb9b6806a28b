//! Reads a transcript's files past damage, and notes what was damaged or not understood.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::ControlFlow;

use super::Transcript;
use crate::formats::input::Input;
use crate::formats::lines::{self, Found};
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Object};
use crate::model::problem::{FileProblem, ProblemCode};

/// A file of noise must not fill the reply.
const PROBLEMS_LISTED: usize = 100;
const UNKNOWN_TYPES_LISTED: usize = 100;

#[derive(Default)]
pub struct Damage {
    /// The file and line being read.
    path: String,
    line: Option<u64>,
    /// How many more lines were damaged than held a record.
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
        self.read_lines_until(input, |transcript, record| read(transcript, record).map(ControlFlow::Continue))
    }

    /// As [`Self::read_lines`], until `read` breaks.
    pub fn read_lines_until(
        &mut self,
        input: &Input,
        mut read: impl FnMut(&mut Self, &Object<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.damage.path.clone_from(&input.path);
        lines::each_record(input, |line, found| {
            self.damage.line = Some(line);
            self.damage.excess += if matches!(found, Found::Damage(..)) { 1 } else { -1 };
            match found {
                Found::Record(record) => return read(self, record),
                Found::Damage(code, cause) => self.report(FileProblem::new(&input.path, Some(line), code, cause)),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        self.damage.line = None;
        Ok(())
    }

    /// The object in a JSON file that accompanies the transcript. A damaged one is reported, and counts as absent.
    pub fn read_sidecar(&mut self, input: Option<&Input>) -> Result<Option<Json>> {
        let Some(input) = input else { return Ok(None) };
        let object = lines::document(input)?.ok().filter(|json| json.text().starts_with('{'));
        if object.is_none() {
            self.problem_in(input.path.clone(), None, "the file is not a JSON object");
        }
        Ok(object)
    }

    /// The line being read.
    pub fn line(&self) -> Option<u64> {
        self.damage.line
    }

    /// Reports damage at the line being read.
    pub fn problem(&mut self, message: impl Display) {
        self.problem_in(self.damage.path.clone(), self.damage.line, message);
    }

    pub fn problem_in(&mut self, path: String, line: Option<u64>, message: impl Display) {
        self.report(FileProblem::new(&path, line, ProblemCode::Damaged, message));
    }

    pub(super) fn report(&mut self, problem: FileProblem) {
        if self.damage.problems.len() < PROBLEMS_LISTED {
            self.damage.problems.push(problem);
        } else {
            self.damage.unlisted_problems += 1;
        }
    }

    pub fn problem_count(&self) -> u64 {
        self.damage.problems.len() as u64 + self.damage.unlisted_problems
    }

    /// Counts a record or block that this version cannot read. It stays in the kept source.
    pub fn unknown(&mut self, kind: &str) {
        let has_room =
            self.damage.unknown_records.len() < UNKNOWN_TYPES_LISTED || self.damage.unknown_records.contains_key(kind);
        let kind = if has_room && (1..=100).contains(&kind.len()) { kind } else { "(other)" };
        *self.damage.unknown_records.entry(kind.to_owned()).or_default() += 1;
    }
}

impl Damage {
    pub fn starting_in(path: String) -> Self {
        Self { path, ..Self::default() }
    }

    /// For a file that gave no entry. A session may be empty, but what could not be understood must not pass for one.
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
    pub fn finish(mut self) -> (Vec<FileProblem>, BTreeMap<String, u64>) {
        if self.unlisted_problems > 0 {
            let message = format!("{} more problems are not listed", self.unlisted_problems);
            self.problems.push(FileProblem::new(&self.path, None, ProblemCode::Damaged, message));
        }
        (self.problems, self.unknown_records)
    }
}
