//! What an agent's writer is given, and what it gives back.

use super::setup::LaunchConfig;
use std::fs::File;
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::command::Operand;
use crate::formats::input::Input;
use crate::formats::lines;
use crate::formats::losses::Losses;
use crate::formats::output::write_failed;
use crate::model::content::Block;
use crate::model::error::{Error, Result};
use crate::model::id::derived_uuid;
use crate::model::json::Json;
use crate::model::replay::{Call, InputSource, Turn, TurnBody};
use crate::model::source::SafePath;
use crate::model::time::Time;

/// A session on its way to an agent. The same one must give the same bytes.
pub struct OutgoingSession<'a> {
    /// A UUID that differs for each session, head, format and folder. Make native ids from it.
    pub seed: &'a str,
    pub cwd: &'a str,
    /// The title that a person gave.
    pub title: Option<&'a str>,
    /// The title that an agent made up.
    pub auto_title: Option<&'a str>,
    pub display_title: Option<&'a str>,
    pub choice: &'a LaunchConfig,
    /// Whether the file that is amended was written for another folder than `cwd`.
    pub is_moved: bool,
    /// Whether the agent is about to start in this home. An export's folder need not be set up yet.
    pub is_resumed_here: bool,
    pub has_turns: bool,
    /// Whether one of the turns is a summary.
    pub has_summary: bool,
    pub created_at: &'a Time,
    /// Also the time of each turn that has none.
    pub updated_at: &'a Time,
}

impl OutgoingSession<'_> {
    /// A UUID for the `index`th record that is written.
    pub fn uuid(&self, index: usize) -> String {
        derived_uuid(&[self.seed.as_bytes(), &(index as u64).to_le_bytes()])
    }

    pub fn time_of(&self, turn: &Turn) -> Time {
        turn.at.as_ref().unwrap_or(self.updated_at).normalized()
    }

    /// Gives `writer` each turn. Returns the time of the last.
    pub fn write_turns(&self, turns: impl Iterator<Item = Turn>, writer: &mut impl TurnWriter) -> Option<Time> {
        let mut last = None;
        for turn in turns {
            let at = last.insert(self.time_of(&turn));
            match &turn.body {
                TurnBody::Input { source, blocks } => writer.input(at, *source, blocks),
                TurnBody::Reply { blocks, calls } => writer.reply(at, blocks, calls),
            }
        }
        last
    }
}

/// Spells each turn as an agent's records.
pub trait TurnWriter {
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]);

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]);
}

/// The turns to write, and where to write them. They come one at a time, so a session need not fit in memory.
pub struct Output<'a> {
    pub turns: &'a mut dyn Iterator<Item = Turn>,
    pub file: &'a mut MainFile,
    pub losses: &'a mut Losses,
}

/// A session's main file while it is written. The first failure is kept for [`Self::finish`].
pub struct MainFile {
    file: BufWriter<File>,
    size: usize,
    failure: Option<io::Error>,
}

impl MainFile {
    pub fn new(file: File) -> Self {
        Self { file: BufWriter::with_capacity(256 << 10, file), size: 0, failure: None }
    }

    /// How many bytes it has so far.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn push(&mut self, text: &str) {
        self.size += text.len();
        if self.failure.is_none() {
            self.failure = self.file.write_all(text.as_bytes()).err();
        }
    }

    pub fn push_line(&mut self, record: &impl Serialize) {
        self.push(Json::of(record).text());
        self.push("\n");
    }

    /// Copies a JSON Lines file, so that more lines can follow.
    pub fn copy_lines(&mut self, kept: &Input) -> Result<()> {
        self.copy_rest(lines::utf8_from(kept, 0)?, kept)
    }

    /// The same with another first line.
    pub fn copy_lines_after(&mut self, first: &Json, kept: &Input) -> Result<()> {
        let mut lines = lines::utf8_from(kept, 0)?;
        lines.skip_until(b'\n').map_err(|error| kept.unreadable(error))?;
        self.push_line(first);
        self.copy_rest(lines, kept)
    }

    fn copy_rest(&mut self, mut lines: impl BufRead, kept: &Input) -> Result<()> {
        self.size += io::copy(&mut lines, &mut self.file).map_err(write_failed)? as usize;
        // A record written straight after a torn line would be lost with it.
        self.push(if kept.read_range(kept.size().saturating_sub(1), 1)? == b"\n" { "" } else { "\n" });
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.failure.take().map_or_else(|| self.file.flush(), Err).map_err(write_failed)
    }
}

pub struct Converted {
    pub native_id: String,
    /// Where the main file goes, below the home folder.
    pub path: SafePath,
    /// Further files, with their bytes.
    pub sidecars: Vec<(SafePath, Vec<u8>)>,
}

impl Converted {
    pub fn new(native_id: &str, path: String) -> Result<Self> {
        Ok(Self {
            native_id: native_id.to_owned(),
            path: SafePath::new(path).map_err(Error::export)?,
            sidecars: Vec::new(),
        })
    }

    pub fn with(mut self, path: String, bytes: Vec<u8>) -> Result<Self> {
        self.sidecars.push((SafePath::new(path).map_err(Error::export)?, bytes));
        Ok(self)
    }
}

pub struct MovedFile {
    pub path: SafePath,
    /// Present if the file names the folder, and so cannot stay as it is.
    pub content: Option<Vec<u8>>,
}

impl MovedFile {
    /// For an agent that keeps a folder for each project in `root`. A file that lies elsewhere stays there.
    pub fn into_project(path: &SafePath, root: &str, project: &str) -> Result<Self> {
        let moved =
            path.names_below(root).and_then(|names| Some(format!("{root}/{project}/{}", names.get(1..)?.join("/"))));
        Ok(Self { path: moved.map_or(Ok(path.clone()), SafePath::new).map_err(Error::export)?, content: None })
    }
}

/// A folder's path with a dash for all but ASCII letters and digits, as several agents name a project's folder.
pub fn dashed_path(path: &str) -> String {
    // Those agents are written in JavaScript, where an emoji is two units.
    let plain = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    path.encode_utf16().map(plain).collect()
}

/// A session's return to an agent in that agent's own files.
pub struct ReturningSession<'a> {
    pub main: &'a Input,
    pub choice: &'a LaunchConfig,
    /// Whether the agent has the session on this machine, and whether that is up to date.
    pub agent_has_it: bool,
    pub is_current: bool,
    pub is_moved: bool,
    /// Whether the files hold reasoning that Anthropic refuses under another system prompt.
    pub has_bound_reasoning: bool,
    /// Whether an erasure has changed the text that such reasoning is bound to.
    pub is_masked: bool,
}

impl ReturningSession<'_> {
    /// Whether Anthropic would refuse its reasoning, in an agent whose system prompt names the folder and the machine.
    pub fn breaks_bound_reasoning(&self) -> bool {
        self.has_bound_reasoning && (self.is_moved || !self.agent_has_it || self.is_masked)
    }
}

pub struct Resume<'a> {
    pub native_id: Operand<'a>,
    /// The session's files that the agent has to be told of, the main one first.
    pub files: &'a [&'a Path],
    /// The bytes of the main file.
    pub main: &'a Input,
    pub choice: &'a LaunchConfig,
    /// The folder to work in, if the agent first had the session in another.
    pub moved_to: Option<&'a str>,
}
