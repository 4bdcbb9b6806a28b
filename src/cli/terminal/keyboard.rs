//! Reads a secret or an answer from the terminal itself, which also works while stdin is a pipe.

use std::io::{self, Write};

use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyModifiers};
use ratatui::crossterm::{execute, terminal};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Echo {
    Shown,
    Hidden,
}

/// Reads a line without showing it. Pasted text may have several lines. Returns `None` after Ctrl-C or Esc.
pub fn hidden_line(prompt: &str) -> io::Result<Option<String>> {
    read_line(prompt, Echo::Hidden)
}

/// Whether the user answers yes.
pub fn confirm(question: &str) -> io::Result<bool> {
    let answer = read_line(&format!("{question} [y/N] "), Echo::Shown)?;
    Ok(answer.is_some_and(|answer| super::is_yes(&answer)))
}

fn read_line(prompt: &str, echo: Echo) -> io::Result<Option<String>> {
    terminal::enable_raw_mode()?;
    // An old Windows console cannot mark what is pasted.
    execute!(io::stderr(), EnableBracketedPaste).ok();
    let line = read_keys(prompt, echo);
    execute!(io::stderr(), DisableBracketedPaste).ok();
    terminal::disable_raw_mode()?;
    writeln!(io::stderr()).and(line)
}

fn read_keys(prompt: &str, echo: Echo) -> io::Result<Option<String>> {
    let mut line = String::new();
    write!(io::stderr(), "{prompt}")?;
    loop {
        match event::read()? {
            Event::Paste(text) => line.push_str(&text.replace("\r\n", "\n").replace('\r', "\n")),
            Event::Key(key) if !key.is_release() => match (key.code, key.modifiers == KeyModifiers::CONTROL) {
                (KeyCode::Enter, _) | (KeyCode::Char('d' | 'j'), true) => return Ok(Some(line)),
                (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return Ok(None),
                (KeyCode::Char('u'), true) => line.clear(),
                (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(line.pop()),
                (KeyCode::Tab, _) => line.push('\t'),
                (KeyCode::Char(character), false) => line.push(character),
                _ => {}
            },
            _ => {}
        }
        if echo == Echo::Shown {
            execute!(io::stderr(), terminal::Clear(terminal::ClearType::CurrentLine))?;
            write!(io::stderr(), "\r{prompt}{}", super::printable(&line))?;
        }
    }
}
