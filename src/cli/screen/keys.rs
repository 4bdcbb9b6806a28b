//! What each key does.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::actions::Action;
use super::state::{Dialog, Purpose, Screen};
use crate::cli::launch::Target;
use crate::cli::terminal::text;

/// A key, with Ctrl and a letter as one.
#[derive(Clone, PartialEq, Eq)]
pub enum Input {
    Ctrl(char),
    Text(String),
    Key(KeyCode),
}

impl Input {
    pub fn of(event: Event) -> Option<Self> {
        match event {
            Event::Paste(pasted) => Some(Self::Text(text::one_line(&pasted))),
            Event::Key(key) if key.is_release() => None,
            Event::Key(KeyEvent { code: KeyCode::Char(letter), modifiers, .. }) => match modifiers {
                KeyModifiers::CONTROL => Some(Self::Ctrl(letter)),
                KeyModifiers::ALT => None,
                _ => (!text::is_control(letter)).then(|| Self::Text(letter.into())),
            },
            Event::Key(key) => Some(Self::Key(key.code)),
            _ => None,
        }
    }

    /// Whether it means the same whichever rows are shown.
    pub fn needs_no_rows(&self) -> bool {
        matches!(self, Self::Key(KeyCode::Esc | KeyCode::Tab)) || self.edits()
    }

    fn edits(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Ctrl('h' | 'u' | 'w') | Self::Key(KeyCode::Backspace))
    }

    fn edit(&self, line: &mut String) {
        match self {
            Self::Text(typed) => line.push_str(typed),
            Self::Ctrl('u') => line.clear(),
            Self::Ctrl('w') => {
                line.truncate(line.trim_end().trim_end_matches(|each: char| !each.is_whitespace()).len())
            }
            _ => line.truncate(line.grapheme_indices(true).next_back().map_or(0, |(last, _)| last)),
        }
    }
}

impl Screen {
    pub fn press(&mut self, input: Input) -> Option<Action> {
        self.status = None;
        if let Some(dialog) = self.dialog.take() {
            return self.answer(dialog, input);
        }
        let page = self.viewport.preview_lines.saturating_sub(1).max(1).cast_signed();
        match input {
            _ if input.edits() => self.search(|query| input.edit(&mut query.text)),
            Input::Key(KeyCode::Esc) if self.query.text.is_empty() => return Some(Action::Quit),
            Input::Key(KeyCode::Esc) => self.search(|query| query.text.clear()),
            Input::Key(KeyCode::Tab) => {
                let cwd = if self.query.cwd.is_none() { self.project.clone() } else { None };
                self.search(|query| query.cwd = cwd);
            }
            Input::Key(KeyCode::Up) | Input::Ctrl('p') => self.select(self.selected.saturating_sub(1)),
            Input::Key(KeyCode::Down) | Input::Ctrl('n') => self.select(self.selected + 1),
            Input::Key(KeyCode::Left) => self.select(self.selected.saturating_sub(self.viewport.rows)),
            Input::Key(KeyCode::Right) => self.select(self.selected + self.viewport.rows),
            Input::Key(KeyCode::Home) => self.select(0),
            Input::Key(KeyCode::End) => self.select(usize::MAX),
            Input::Key(KeyCode::PageUp) => self.preview.as_mut()?.scroll(-page),
            Input::Key(KeyCode::PageDown) => self.preview.as_mut()?.scroll(page),
            Input::Ctrl('z') => return self.deleted.pop().map(Action::Undelete),
            _ => return self.act_on_row(&input),
        }
        None
    }

    fn act_on_row(&mut self, input: &Input) -> Option<Action> {
        let session = &self.row()?.session;
        let id = session.session_id.clone();
        self.dialog = Some(match input {
            Input::Ctrl('r') | Input::Key(KeyCode::Enter) if self.purpose == Purpose::Pick => {
                return Some(Action::Pick(id));
            }
            Input::Ctrl('r') | Input::Key(KeyCode::Enter) => match Target::last(&self.service, &id, None) {
                Ok(Some(target)) => return Some(Action::resume(id, target)),
                _ => Dialog::Agent(id, 0),
            },
            Input::Ctrl('o') if self.purpose == Purpose::Resume => Dialog::Agent(id, 0),
            Input::Ctrl('f') => return Some(Action::Fork(id)),
            Input::Ctrl('d') => return Some(Action::Delete(id)),
            Input::Ctrl('t') => {
                Dialog::Rename(id, text::one_line(session.display_title.as_deref().unwrap_or_default()))
            }
            Input::Ctrl('e') => {
                let name = self.service.short_id(&id).ok()?.replace(|each: char| !each.is_alphanumeric(), "-");
                Dialog::Export(id, format!("session-{name}.md"))
            }
            _ => return None,
        });
        None
    }

    fn answer(&mut self, mut dialog: Dialog, input: Input) -> Option<Action> {
        match (&mut dialog, &input) {
            (_, Input::Key(KeyCode::Esc)) => return None,
            (Dialog::Consent(params, consent), Input::Text(answer)) if answer.eq_ignore_ascii_case("y") => {
                params.accept.get_or_insert_default().append(&mut consent.fields);
                return Some(Action::Resume(params.clone()));
            }
            (Dialog::Consent(..), _) => return None,
            (Dialog::Agent(id, chosen), Input::Key(KeyCode::Enter) | Input::Ctrl('r')) => {
                return Some(Action::resume(id.clone(), self.targets.get(*chosen)?.clone()));
            }
            (Dialog::Agent(_, chosen), Input::Key(KeyCode::Left | KeyCode::Up | KeyCode::BackTab)) => {
                *chosen = (*chosen + self.targets.len() - 1) % self.targets.len();
            }
            (Dialog::Agent(_, chosen), Input::Key(KeyCode::Right | KeyCode::Down | KeyCode::Tab)) => {
                *chosen = (*chosen + 1) % self.targets.len();
            }
            (Dialog::Rename(id, title), Input::Key(KeyCode::Enter)) => {
                return Some(Action::Rename(id.clone(), title.clone()));
            }
            (Dialog::Export(id, path), Input::Key(KeyCode::Enter)) => {
                return Some(Action::Export(id.clone(), path.clone()));
            }
            (Dialog::Rename(_, line) | Dialog::Export(_, line), _) if input.edits() => input.edit(line),
            _ => {}
        }
        self.dialog = Some(dialog);
        None
    }
}
