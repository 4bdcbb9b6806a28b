//! What an agent's writer is given, and what it gives back.

use std::io::{BufRead, Write};
use std::path::Path;

use serde::Serialize;

use super::command::Operand;
use crate::formats::input::Input;
use crate::formats::lines;
use crate::formats::output::write_failed;
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::id::derived_uuid;
use crate::model::json::Json;
use crate::model::replay::Turn;
use crate::model::source::SafePath;
use crate::model::time::Time;

/// A session on its way to an agent. The same one must give the same bytes.
pub struct Outgoing<'a> {
    /// A UUID that differs for each session, head, format and folder. Make native ids from it.
    pub seed: &'a str,
    pub cwd: &'a str,
    /// The title that a person gave.
    pub title: Option<&'a str>,
    /// The title that an agent made up.
    pub auto_title: Option<&'a str>,
    pub display_title: Option<&'a str>,
    /// Whatever is written for `approval` and `sandbox` must not be looser than these.
    pub config: &'a Config,
    /// Whether the session was imported from this same agent, which then knows its model and `settings`.
    pub is_native: bool,
    pub created_at: &'a Time,
    /// Also the time of each turn that has none.
    pub updated_at: &'a Time,
    pub turns: &'a [Turn],
}

impl Outgoing<'_> {
    /// A UUID for the `index`th record that is written.
    pub fn uuid(&self, index: usize) -> String {
        derived_uuid(&[self.seed.as_bytes(), &(index as u64).to_le_bytes()])
    }

    pub fn time_of(&self, turn: &Turn) -> Time {
        turn.at.as_ref().unwrap_or(self.updated_at).normalized()
    }
}

pub struct Converted {
    pub native_id: String,
    /// Paths below the home folder and their bytes, the main file first.
    pub files: Vec<(SafePath, Vec<u8>)>,
}

impl Converted {
    pub fn single(native_id: String, path: String, bytes: Vec<u8>) -> Result<Self> {
        Self { native_id, files: Vec::new() }.with(path, bytes)
    }

    pub fn with(mut self, path: String, bytes: Vec<u8>) -> Result<Self> {
        self.files.push((SafePath::new(path).map_err(Error::export)?, bytes));
        Ok(self)
    }
}

/// How to change a main file.
pub enum Amendment {
    /// Whole lines for its end.
    Lines(Vec<u8>),
    /// All of it anew, for a file that is one JSON value.
    Document(Vec<u8>),
}

impl Amendment {
    /// Writes the amended file.
    pub fn write(&self, kept: &Input, out: &mut dyn Write) -> Result<()> {
        let added = match self {
            Self::Document(whole) => whole,
            Self::Lines(lines) => {
                std::io::copy(&mut lines::utf8_from(kept, 0)?, out).map_err(write_failed)?;
                // A record written straight after a torn line would be lost with it.
                let last = kept.read_from(kept.size().saturating_sub(1))?.fill_buf().map_err(write_failed)?.to_vec();
                out.write_all(if last == b"\n" { b"" } else { b"\n" }).map_err(write_failed)?;
                lines
            }
        };
        out.write_all(added).map_err(write_failed)
    }
}

pub struct Resume<'a> {
    pub native_id: Operand<'a>,
    /// What was written, the main file first.
    pub files: &'a [&'a Path],
    /// The bytes of the main file.
    pub main: &'a Input,
    pub config: &'a Config,
    /// As in [`Outgoing`].
    pub is_native: bool,
}

/// Adds `record` to a JSON Lines file.
pub fn push_line(file: &mut Vec<u8>, record: &impl Serialize) {
    file.extend(Json::of(record).text().bytes().chain([b'\n']));
}
