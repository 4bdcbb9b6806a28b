//! Prints for people. All text passes through [`printable`] here, so none of it can act on a terminal.

pub mod hits;
pub mod keyboard;
pub mod line;
mod markdown;
pub mod pager;
pub mod snippet;
pub mod table;
pub mod text;
pub mod transcript;

use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::model::escapes::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    On,
    Off,
}

fn style_of_diff_line(line: &str) -> Style {
    match line.as_bytes() {
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        [b'@', b'@', ..] => ACCENT,
        _ => DIM,
    }
}

/// Standard output. Its errors are returned, so that a closed pipe ends a command quietly.
pub struct Out {
    stream: BufWriter<Box<dyn Write>>,
    pub colour: Colour,
    /// The columns that a line may take, if it goes to a terminal.
    pub width: Option<usize>,
    height: Option<usize>,
}

impl Out {
    pub fn stdout() -> Self {
        let stdout = io::stdout();
        let size = terminal_size::terminal_size_of(&stdout);
        let (width, height) = size.map(|(width, height)| (usize::from(width.0), usize::from(height.0))).unzip();
        let colour = if AutoStream::choice(&stdout) == ColorChoice::Never { Colour::Off } else { Colour::On };
        Self { stream: BufWriter::new(Box::new(stdout)), colour, width, height }
    }

    /// For text that reaches the same terminal through another program.
    fn redirected(&self, stream: impl Write + 'static) -> Self {
        Self { stream: BufWriter::new(Box::new(stream)), ..*self }
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.spans([(PLAIN, text)])
    }

    pub fn spans(&mut self, spans: impl IntoIterator<Item = (Style, impl AsRef<str>)>) -> io::Result<()> {
        for (style, text) in spans {
            let style = if self.colour == Colour::On { style } else { PLAIN };
            write!(self.stream, "{style}{}{style:#}", printable(text.as_ref()))?;
        }
        writeln!(self.stream)
    }

    /// One line of JSON. The controls that JSON allows in a string are escaped too.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_string(value)?;
        for piece in json.split_inclusive(text::is_control) {
            match piece.char_indices().next_back().filter(|(_, last)| text::is_control(*last)) {
                Some((at, control)) => write!(self.stream, "{}\\u{:04x}", &piece[..at], u32::from(control))?,
                None => self.stream.write_all(piece.as_bytes())?,
            }
        }
        writeln!(self.stream)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Prints `label: message` on stderr. If that is closed, there is nobody to tell.
pub fn remark(label: &str, message: &str) {
    let _ = writeln!(anstream::stderr(), "{NOTICE}{label}:{NOTICE:#} {}", printable(message));
}

/// Prints one [`remark`] for each message.
pub fn remarks(label: &str, messages: impl IntoIterator<Item = impl ToString>) {
    for message in messages {
        remark(label, &message.to_string());
    }
}

/// Asks a question, and returns the user's answer, or `None` if there is no terminal to ask on.
pub fn confirm(question: &str) -> io::Result<Option<bool>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    write!(io::stderr(), "{} [y/N] ", printable(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(is_yes(&answer)))
}

pub fn wait_for_enter(prompt: &str) -> io::Result<()> {
    write!(io::stderr(), "{prompt} ")?;
    io::stdin().read_line(&mut String::new()).map(drop)
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Copies a finished file to stdout: exactly, unless that is a terminal.
pub fn copy_to_stdout(path: &std::path::Path) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        stdout.write_all(printable(&String::from_utf8_lossy(&std::fs::read(path)?)).as_bytes())?;
    } else {
        io::copy(&mut std::fs::File::open(path)?, &mut stdout)?;
    }
    stdout.flush()
}
