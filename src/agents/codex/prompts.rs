//! Which user messages a person sent.
//!
//! Newer versions of the agent mark each message. Otherwise its text gives a guess, which the events for the agent's
//! screen then confirm or correct: a prompt has one, just before or after it, and injected text has none.
//!
//! In `hint, prompt, event, reply` and in `hint, event, prompt, reply`, the event confirms the prompt and shows that
//! nobody typed the hint. In a later `goal, reply`, the reply's own event shows that of the goal.

use serde::{Deserialize, Serialize};

use super::item;
use crate::agents::kit::{AddedEntry, Key, Map, Transcript};
use crate::model::attribute::key;
use crate::model::content::excerpt;
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;

/// More user messages in a row than this are left as they were guessed.
const MOST_GUESSES: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Prompts {
    /// Whether each user message starts a turn, by its entry's id.
    pub starts_turn: Map<bool>,
    /// The user messages that no event has spoken for.
    guesses: Vec<(AddedEntry, Entry)>,
    /// How many of those the model has answered. No event is still to come for them.
    answered: usize,
    /// The text of an event whose message is still to come.
    announced: Option<String>,
    has_events: bool,
    has_confirmed_prompt: bool,
}

impl Prompts {
    /// Whether an event has announced this message.
    pub fn is_announced(&mut self, transcript: &mut Transcript<'_>, message: &Item) -> Result<bool> {
        let Some(typed) = self.announced.take_if(|typed| says(message, typed)) else { return Ok(false) };
        self.confirm(transcript, message, &typed).map(|()| true)
    }

    /// Takes in a user message that has been added. `guess` is its entry, unless it is known who sent that.
    pub fn add(&mut self, transcript: &Transcript<'_>, added: AddedEntry, starts_turn: bool, guess: Option<Entry>) {
        self.starts_turn.insert(Key::of(transcript.id(added).as_str()), starts_turn);
        self.guesses.extend(guess.filter(|_| self.guesses.len() < MOST_GUESSES).map(|entry| (added, entry)));
    }

    /// The model has said or called something.
    pub fn end_run(&mut self) {
        // Turns from before the first event may be those of a version that wrote none.
        if !self.has_events {
            self.guesses.clear();
        }
        (self.answered, self.announced) = (self.guesses.len(), None);
    }

    /// The screen shows that a person has sent `typed`.
    pub fn shown_prompt(&mut self, transcript: &mut Transcript<'_>, typed: &str) -> Result<()> {
        self.has_events = true;
        let sent = self.guesses.iter().rposition(|(_, entry)| says(&entry.item, typed.trim()));
        let Some(index) = sent.filter(|&index| index >= self.answered) else {
            self.announced = Some(typed.trim().to_owned());
            return Ok(());
        };
        let (added, entry) = self.guesses.remove(index);
        self.confirm(transcript, &entry.item, typed)?;
        self.settle(transcript, added, entry, true)
    }

    /// A person has sent `message`, and none of those that are still guessed.
    fn confirm(&mut self, transcript: &mut Transcript<'_>, message: &Item, typed: &str) -> Result<()> {
        let follows_wrong_guess = self.guesses.iter().any(|(_, other)| other.item.as_prompt().is_some());
        if let Some(content) = message.content() {
            let typed = item::typed(content).unwrap_or_else(|| typed.to_owned());
            transcript.title_from_prompt(content, &typed);
            if follows_wrong_guess && !self.has_confirmed_prompt {
                transcript.set(key::AUTO_TITLE, &excerpt(&typed));
            }
        }
        self.has_confirmed_prompt = true;
        self.reject_guesses(transcript)
    }

    /// The screen has gone on without showing the guessed messages, so nobody typed those.
    pub fn reject_guesses(&mut self, transcript: &mut Transcript<'_>) -> Result<()> {
        self.answered = 0;
        for (added, entry) in std::mem::take(&mut self.guesses) {
            if self.has_events {
                self.settle(transcript, added, entry, false)?;
            }
        }
        Ok(())
    }

    fn settle(
        &mut self,
        transcript: &mut Transcript<'_>,
        added: AddedEntry,
        mut entry: Entry,
        is_prompt: bool,
    ) -> Result<()> {
        match &mut entry.item {
            Item::Message { synthetic, .. } if *synthetic == is_prompt => *synthetic = !is_prompt,
            _ => return Ok(()),
        }
        self.starts_turn.insert(Key::of(transcript.id(added).as_str()), is_prompt);
        transcript.reclassify(added, entry)
    }
}

fn says(message: &Item, typed: &str) -> bool {
    // A short prompt may well be a part of some wrapper's words.
    message.content().is_some_and(|content| {
        content.text().trim() == typed || item::typed(content).is_some() && content.text().contains(typed)
    })
}
