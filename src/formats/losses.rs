//! What an export could not hold.

use std::collections::BTreeMap;

use super::blocks;
use crate::model::config::{Config, Sandbox};
use crate::model::content::{Block, Media, Part};

const MEDIA_REPLACED: &str = "an image or a file is replaced by a note";

/// What an export could not hold, counted by kind.
#[derive(Clone, Default)]
pub struct Losses {
    counts: BTreeMap<String, u64>,
    notable: Vec<String>,
}

impl Losses {
    /// `what` is a clause such as "reasoning is left out". It is listed once, with its count.
    pub fn add(&mut self, what: impl Into<String>) {
        self.add_many(what, 1);
    }

    pub fn add_many(&mut self, what: impl Into<String>, count: u64) {
        if count > 0 {
            *self.counts.entry(what.into()).or_default() += count;
        }
    }

    /// One of the few that a person can act on, or must know of to be safe.
    pub fn add_notable(&mut self, what: impl Into<String>) {
        let what = what.into();
        self.add(what.clone());
        self.notable.push(what);
    }

    pub fn notable(&self) -> Vec<String> {
        self.notable.clone()
    }

    pub fn absorb(&mut self, other: Self) {
        other.counts.into_iter().for_each(|(what, count)| self.add_many(what, count));
        self.notable.extend(other.notable);
    }

    /// For an agent that has no sandbox, and is given [`Config::approval_without_sandbox`].
    pub fn add_sandbox_of(&mut self, config: &Config) {
        if config.sandbox().is_some_and(|sandbox| sandbox < Sandbox::FullAccess) {
            self.add_notable("the sandbox is not kept, and approval is made strict enough to do without it");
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
        self.counts
            .into_iter()
            .map(|(what, count)| if count == 1 { what } else { format!("{what} ({count} times)") })
            .collect()
    }
}
