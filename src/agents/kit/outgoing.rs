//! The arguments and results of the methods of [`Program`](crate::agents::Program) that write and resume a session.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::command::Operand;
use super::launch::LaunchConfig;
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

/// What a writer needs to know about a session besides its turns. The same input must always give the same bytes, so a
/// writer uses neither a clock nor a random value.
pub struct OutgoingSession<'a> {
    /// A UUID to make native ids from. It differs for each session, head, format and folder.
    pub seed: &'a str,
    pub cwd: &'a str,
    /// The title that a person gave.
    pub title: Option<&'a str>,
    /// The title that an agent made up.
    pub auto_title: Option<&'a str>,
    /// The title that a list of sessions shows.
    pub display_title: Option<&'a str>,
    pub launch: &'a LaunchConfig,
    /// Whether the file that is amended was written for another folder than `cwd`.
    pub is_moved: bool,
    /// True for a resume. False for an export, whose folder the agent may never have run in.
    pub is_resumed_here: bool,
    pub has_turns: bool,
    /// Whether one of the turns is a summary.
    pub has_summary: bool,
    pub created_at: &'a Time,
    /// When the session last changed. A turn without a time gets this one.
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

/// Writes each turn in an agent's format. [`OutgoingSession::write_turns`] calls it.
pub trait TurnWriter {
    /// Writes something that the model is told: a prompt, a summary or injected text.
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]);

    /// Writes a reply of the model, with its tool calls and their results.
    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]);
}

/// The turns to write, and where to write them. They come one at a time, so a session need not fit in memory.
pub struct Output<'a> {
    pub turns: &'a mut dyn Iterator<Item = Turn>,
    pub file: &'a mut MainFile,
    pub losses: &'a mut Losses,
}

/// A session's main file while it is written. So that writers need not check each `push`, the first error is kept, and
/// [`Self::finish`] returns it.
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
    pub fn copy_lines(&mut self, original: &Input) -> Result<()> {
        self.copy_rest(lines::utf8_from(original, 0)?, original)
    }

    /// Like [`Self::copy_lines`], but writes `first` in place of the file's first line.
    pub fn copy_lines_with_new_first(&mut self, first: &Json, original: &Input) -> Result<()> {
        let mut lines = lines::utf8_from(original, 0)?;
        lines.skip_until(b'\n').map_err(|error| original.unreadable(error))?;
        self.push_line(first);
        self.copy_rest(lines, original)
    }

    fn copy_rest(&mut self, mut lines: impl BufRead, original: &Input) -> Result<()> {
        self.size += io::copy(&mut lines, &mut self.file).map_err(write_failed)? as usize;
        // If the last line is unfinished, a record that is written straight after it would be unreadable too.
        if !ends_with_newline(original)? {
            self.push("\n");
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            return Err(write_failed(failure));
        }
        self.file.flush().map_err(write_failed)
    }
}

fn ends_with_newline(file: &Input) -> Result<bool> {
    Ok(file.read_range(file.size().saturating_sub(1), 1)? == b"\n")
}

/// The new session that a conversion has written.
pub struct Converted {
    pub native_id: String,
    /// Where the main file goes, below the home folder.
    pub path: SafePath,
    /// Further files, with their bytes.
    pub side_files: Vec<(SafePath, Vec<u8>)>,
}

impl Converted {
    pub fn new(native_id: &str, path: String) -> Result<Self> {
        Ok(Self {
            native_id: native_id.to_owned(),
            path: SafePath::new(path).map_err(Error::export)?,
            side_files: Vec::new(),
        })
    }

    pub fn with_side_file(mut self, path: String, bytes: Vec<u8>) -> Result<Self> {
        self.side_files.push((SafePath::new(path).map_err(Error::export)?, bytes));
        Ok(self)
    }
}

/// One of a session's files, after the session has moved to another project folder.
pub struct MovedFile {
    pub path: SafePath,
    /// The new content, for a file that names the project folder.
    pub content: Option<Vec<u8>>,
}

impl MovedFile {
    /// Turns `<root>/<old project>/<rest>` into `<root>/<project>/<rest>`. A file outside `root` keeps its path.
    pub fn into_project(path: &SafePath, root: &str, project: &str) -> Result<Self> {
        let path = match path.names_below(root).as_deref() {
            Some([_old_project, rest @ ..]) => {
                SafePath::new(format!("{root}/{project}/{}", rest.join("/"))).map_err(Error::export)?
            }
            _ => path.clone(),
        };
        Ok(Self { path, content: None })
    }
}

/// Replaces all but ASCII letters and digits with dashes. Several agents name a project's folder that way, so
/// `/home/dev/shop` becomes `-home-dev-shop`.
pub fn dashed_path(path: &str) -> String {
    // Those agents are written in JavaScript, which counts UTF-16 units. So an emoji gives two dashes.
    let letter_or_dash = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
        _ => '-',
    };
    path.encode_utf16().map(letter_or_dash).collect()
}

/// A session that may go back to an agent in the files which that agent wrote.
pub struct ReturningSession<'a> {
    pub main: &'a Input,
    pub launch: &'a LaunchConfig,
    /// Whether the agent has a copy of the session on this machine.
    pub agent_has_it: bool,
    /// Whether that copy is up to date.
    pub is_current: bool,
    /// Whether the session is to go on in another folder than the one that the files name.
    pub is_moved: bool,
    /// Whether the files hold *bound* reasoning, which Anthropic accepts only while the system prompt and the text
    /// before it stay the same.
    pub has_bound_reasoning: bool,
    /// Whether an erasure has changed the text that such reasoning is bound to.
    pub is_masked: bool,
}

impl ReturningSession<'_> {
    /// Whether Anthropic would now refuse the bound reasoning. This is for agents whose system prompt names the folder
    /// and the machine, and so changes with either.
    pub fn breaks_bound_reasoning(&self) -> bool {
        self.has_bound_reasoning && (self.is_moved || !self.agent_has_it || self.is_masked)
    }
}

/// What an agent's resume command is built from.
pub struct Resume<'a> {
    pub native_id: Operand<'a>,
    /// The session's files that the agent has to be told of, the main one first.
    pub files: &'a [&'a Path],
    /// The bytes of the main file.
    pub main: &'a Input,
    pub launch: &'a LaunchConfig,
    /// The folder to work in, if the agent first had the session in another.
    pub moved_to: Option<&'a str>,
}
