//! What an agent's exporter is given, and what it gives back.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::path::Path;

use serde::Serialize;

use super::command::{Command, Operand};
use super::input::Input;
use super::output::write_failed;
use super::{Format, blocks, lines};
use crate::model::config::{Config, Sandbox};
use crate::model::content::{Block, Media, Part};
use crate::model::error::{Error, Result};
use crate::model::id::derived_uuid;
use crate::model::json::Json;
use crate::model::replay::Turn;
use crate::model::source::SafePath;
use crate::model::time::Time;

const MEDIA_REPLACED: &str = "an image or a file is replaced by a note";

/// What the service needs to know of an agent to hand it a session.
pub struct Exporter {
    pub format: Format,
    /// The provider that the agent will send a session with this config to, if that can be told.
    /// Only that provider's reasoning is handed over.
    pub provider: fn(&Config) -> Option<String>,
    /// Whether the agent keeps sessions at this path below a home. Kept sources come from outside, and
    /// are written nowhere else.
    pub owns: fn(&SafePath) -> bool,
    /// JSON Lines files below a home that all of the agent's sessions share. Lines are only ever added to them.
    pub registries: &'static [&'static str],
    /// For an agent whose folder for a project depends on what else the home holds.
    pub relocate: Option<Relocate>,
    /// Writes turns as a new session.
    pub convert: fn(&Outgoing<'_>, &mut Losses) -> Result<Converted>,
    /// Adds turns, which may be none, and the config to a main file that the agent wrote.
    pub append: fn(&Outgoing<'_>, &Input, &mut Losses) -> Result<Amendment>,
    /// The commands that resume the session, to be run in order in its folder.
    pub resume: fn(&Resume<'_>) -> Vec<Command>,
}

/// Changes the paths of a session's files to those that the agent uses in this home, for this project folder.
pub type Relocate = fn(&Path, &str, &mut [SafePath]) -> Result<()>;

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
    pub config: &'a Config,
    /// As in [`Outgoing`].
    pub is_native: bool,
}

/// What an export could not hold, counted by kind.
#[derive(Default)]
pub struct Losses(BTreeMap<String, u64>);

impl Losses {
    /// `what` is a clause such as "reasoning is left out". It is listed once, with its count.
    pub fn add(&mut self, what: impl Into<String>) {
        self.add_many(what, 1);
    }

    pub fn add_many(&mut self, what: impl Into<String>, count: u64) {
        if count > 0 {
            *self.0.entry(what.into()).or_default() += count;
        }
    }

    /// For an agent that has no sandbox, and is given [`Config::approval_without_sandbox`].
    pub fn add_sandbox_of(&mut self, config: &Config) {
        if config.sandbox().is_some_and(|sandbox| sandbox < Sandbox::FullAccess) {
            self.add("the sandbox is not kept, and approval is made strict enough to do without it");
        }
    }

    /// The text that stands for an image or a file which the format cannot carry.
    pub fn note_for(&mut self, media: &Media) -> String {
        self.add(MEDIA_REPLACED);
        media.note()
    }

    /// `content` as plain text, for a place that can hold nothing else.
    pub fn text_of(&mut self, content: &[Block]) -> String {
        let media = content.iter().filter(|block| matches!(block.part, Part::Image(_) | Part::File(_)));
        self.add_many(MEDIA_REPLACED, media.count() as u64);
        blocks::text_of(content)
    }

    pub fn into_list(self) -> Vec<String> {
        self.0
            .into_iter()
            .map(|(what, count)| if count == 1 { what } else { format!("{what} ({count} times)") })
            .collect()
    }
}

/// Adds `record` to a JSON Lines file.
pub fn push_line(file: &mut Vec<u8>, record: &impl Serialize) {
    file.extend(Json::of(record).text().bytes().chain([b'\n']));
}
