//! Decides which user messages a person typed, and which Codex injected.
//!
//! Newer versions of Codex mark each message. For older ones we guess from the text, and then check the guess against
//! the events that Codex logs for its screen. A prompt has such an event just before or after it. Injected text has
//! none.
//!
//! For example, take the records `injected text, prompt, event, reply`. The event repeats the prompt's text, which
//! confirms the prompt and rejects the injected text. In `injected text, reply`, the reply's event rejects it.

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
    /// The user messages whose guess no event has confirmed or rejected yet.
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
        let Some(typed) = self.announced.take_if(|typed| contains_typed_text(message, typed)) else { return Ok(false) };
        self.confirm(transcript, message, &typed).map(|()| true)
    }

    /// Takes in a user message that has been added. `guess` is its entry, unless it is known who sent that.
    pub fn add(&mut self, transcript: &Transcript<'_>, added: AddedEntry, starts_turn: bool, guess: Option<Entry>) {
        self.starts_turn.insert(Key::of(transcript.id(added).as_str()), starts_turn);
        if let Some(entry) = guess
            && self.guesses.len() < MOST_GUESSES
        {
            self.guesses.push((added, entry));
        }
    }

    /// Call this when the model has said or called something.
    pub fn end_run(&mut self) {
        // Turns from before the first event may be those of a version that wrote none.
        if !self.has_events {
            self.guesses.clear();
        }
        (self.answered, self.announced) = (self.guesses.len(), None);
    }

    /// Handles the event which shows that a person has sent `typed`.
    pub fn shown_prompt(&mut self, transcript: &mut Transcript<'_>, typed: &str) -> Result<()> {
        self.has_events = true;
        let sent = self.guesses.iter().rposition(|(_, entry)| contains_typed_text(&entry.item, typed.trim()));
        let Some(index) = sent.filter(|&index| index >= self.answered) else {
            self.announced = Some(typed.trim().to_owned());
            return Ok(());
        };
        let (added, entry) = self.guesses.remove(index);
        self.confirm(transcript, &entry.item, typed)?;
        self.correct_guess(transcript, added, entry, true)
    }

    /// Records that a person has sent `message`, and therefore none of the messages that are still guessed.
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
                self.correct_guess(transcript, added, entry, false)?;
            }
        }
        Ok(())
    }

    fn correct_guess(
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

fn contains_typed_text(message: &Item, typed: &str) -> bool {
    // A short prompt may well be a part of some wrapper's words.
    message.content().is_some_and(|content| {
        content.text().trim() == typed || item::typed(content).is_some() && content.text().contains(typed)
    })
}
