//! Which user messages a person sent.
//!
//! Newer versions of the agent mark each message. Otherwise its text gives a guess, which the events for the agent's
//! screen then confirm or correct: a prompt has one, just before or after it, and injected text has none.

use serde::{Deserialize, Serialize};

use super::item;
use crate::agents::kit::{Added, Key, Map, Transcript};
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
    /// The last run of user messages, while no event has spoken for them.
    guesses: Vec<(Added, Entry)>,
    is_run_over: bool,
    /// The text of an event whose message is still to come.
    announced: Option<String>,
    has_events: bool,
    has_confirmed_prompt: bool,
}

impl Prompts {
    /// Whether an event has announced this message.
    pub fn is_announced(&mut self, message: &Item) -> bool {
        let is_announced = self.announced.take_if(|typed| says(message, typed)).is_some();
        self.has_confirmed_prompt |= is_announced;
        is_announced
    }

    /// Takes in a user message that has been added. `guess` is its entry, unless it is known who sent that.
    pub fn add(&mut self, transcript: &Transcript<'_>, added: Added, starts_turn: bool, guess: Option<Entry>) {
        self.starts_turn.insert(Key::of(transcript.id(added).as_str()), starts_turn);
        if std::mem::take(&mut self.is_run_over) {
            self.guesses.clear();
        }
        self.guesses.extend(guess.filter(|_| self.guesses.len() < MOST_GUESSES).map(|entry| (added, entry)));
    }

    /// The model has said or called something.
    pub fn end_run(&mut self) {
        (self.is_run_over, self.announced) = (true, None);
    }

    /// The screen shows that a person has sent `typed`.
    pub fn shown_prompt(&mut self, transcript: &mut Transcript<'_>, typed: &str) -> Result<()> {
        self.has_events = true;
        let mut guesses = std::mem::take(&mut self.guesses);
        let sent = guesses.iter().rposition(|(_, entry)| says(&entry.item, typed.trim()));
        let Some((added, entry)) = sent.filter(|_| !self.is_run_over).map(|index| guesses.remove(index)) else {
            self.announced = Some(typed.trim().to_owned());
            return Ok(());
        };
        let follows_wrong_guess = guesses.iter().any(|(_, other)| other.item.as_prompt().is_some());
        if let Some(content) = entry.item.content() {
            let typed = item::typed(content).unwrap_or_else(|| typed.to_owned());
            transcript.title_from_prompt(content, &typed);
            if follows_wrong_guess && !self.has_confirmed_prompt {
                transcript.set(key::AUTO_TITLE, &excerpt(&typed));
            }
        }
        self.has_confirmed_prompt = true;
        guesses.into_iter().try_for_each(|(added, entry)| self.settle(transcript, added, entry, false))?;
        self.settle(transcript, added, entry, true)
    }

    /// The screen shows a reply. It has not shown the messages before that, so nobody typed those.
    pub fn shown_reply(&mut self, transcript: &mut Transcript<'_>) -> Result<()> {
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
        added: Added,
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
    message.content().is_some_and(|content| content.text().contains(typed))
}
