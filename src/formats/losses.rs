//! Collects the *losses* of an export: what it had to leave out or change, because the format has no place for it.

use std::collections::BTreeMap;

use super::blocks;
use crate::model::config::{Config, Sandbox};
use crate::model::content::{Block, Media, Part};

const MEDIA_REPLACED: &str = "an image or a file is replaced by a note";

/// Each kind of loss, with how often it happened.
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

    /// Adds a loss that the user can act on, or has to know about to be safe. A resume shows these, and not the rest.
    pub fn add_notable(&mut self, what: impl Into<String>) {
        let what = what.into();
        self.add(what.clone());
        self.notable.push(what);
    }

    pub fn notable(&self) -> Vec<String> {
        self.notable.clone()
    }

    pub fn absorb(&mut self, other: Self) {
        for (what, count) in other.counts {
            self.add_many(what, count);
        }
        self.notable.extend(other.notable);
    }

    /// Notes that the sandbox of `config` is lost, if it has one. It is for agents without a sandbox, which are started
    /// with [`Config::approval_without_sandbox`] instead.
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
