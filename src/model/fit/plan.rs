//! Decides what of a window is kept, shortened and left out.

use std::collections::HashMap;

use super::tokens::{self, PER_IMAGE, SHORTEST};
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::{Error, Result};
use crate::model::image::{self, ImageLimits, Verdict};
use crate::model::replay::RepairKind;

/// What is left of an old tool's output: enough to show what it was.
const OLD_OUTPUT_TOKENS: u64 = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The first request, a summary, a pinned entry or an opening instruction. It is never left out.
    Essential,
    Prompt,
    /// A tool's result, with the index of its call.
    Output(Option<usize>),
    Other,
}

/// What the plan knows of an entry.
#[derive(Clone)]
struct PlannedEntry {
    kind: Kind,
    /// With the images that it keeps.
    tokens: u64,
    /// How many of its images, from the first on, give way to newer ones.
    old_images: usize,
    is_shortened: bool,
    is_left_out: bool,
}

/// The sizes of a window's entries, in order.
#[derive(Default)]
pub struct PlanBuilder {
    entries: Vec<PlannedEntry>,
    /// The index of its entry and its bytes, for each inline image.
    images: Vec<(usize, usize)>,
    unanswered: HashMap<String, usize>,
    has_prompt: bool,
}

/// What becomes of each entry of a window.
pub struct Plan {
    entries: Vec<PlannedEntry>,
    images: Option<ImageLimits>,
    pub has_images: bool,
    /// The size before fitting.
    pub whole_tokens: u64,
}

impl PlanBuilder {
    /// `provider` is the one that will get the window.
    pub fn add(&mut self, entry: &Entry, provider: Option<&str>) {
        let index = self.entries.len();
        let kind = match &entry.item {
            Item::ToolResult { call_id, .. } => Kind::Output(self.unanswered.remove(call_id)),
            Item::ToolCall { call_id, .. } => {
                self.unanswered.insert(call_id.clone(), index);
                Kind::Other
            }
            item if item.as_prompt().is_some() && !self.has_prompt => {
                self.has_prompt = true;
                Kind::Essential
            }
            item if entry.pinned || item.as_handoff().is_some() => Kind::Essential,
            Item::Message { role: Role::System | Role::Developer, .. } if !self.has_prompt => Kind::Essential,
            item if item.as_prompt().is_some() => Kind::Prompt,
            _ => Kind::Other,
        };
        if let Some(Content::Blocks(blocks)) = entry.item.content() {
            let images = blocks.iter().filter_map(|block| image::inline(&block.part)?.data.as_ref());
            self.images.extend(images.map(|data| (index, data.len())));
        }
        let tokens = tokens::estimate(&entry.item, provider);
        self.entries.push(PlannedEntry { kind, tokens, old_images: 0, is_shortened: false, is_left_out: false });
    }

    /// A plan that keeps every entry, and the newest images within `limits`. Without any, images are not looked at.
    pub fn into_plan(self, limits: Option<ImageLimits>) -> Plan {
        let Self { mut entries, images, .. } = self;
        let most = limits.unwrap_or(ImageLimits::NONE);
        let (mut kept, mut bytes) = (0, 0_usize);
        for (index, size) in images.into_iter().rev() {
            bytes = bytes.saturating_add(size.min(most.bytes_each));
            if kept < most.count && bytes <= most.bytes_in_all {
                kept += 1;
                entries[index].tokens += PER_IMAGE;
            } else {
                entries[index].old_images += 1;
            }
        }
        let whole_tokens = entries.iter().map(|planned| planned.tokens).sum();
        Plan { entries, images: limits.map(|limits| limits.among(kept)), has_images: bytes > 0, whole_tokens }
    }
}

impl Plan {
    pub fn tokens(&self) -> u64 {
        self.kept().map(|planned| planned.tokens).sum()
    }

    pub fn shortened_entries(&self) -> u64 {
        self.kept().filter(|planned| planned.is_shortened).count() as u64
    }

    pub fn left_out_entries(&self) -> u64 {
        (self.entries.len() - self.kept().count()) as u64
    }

    /// The index of the first entry that is left out.
    pub fn gap(&self) -> Option<usize> {
        self.entries.iter().position(|planned| planned.is_left_out)
    }

    /// Shortens and leaves out entries until the plan has at most `limit` tokens. Each step is taken only if those
    /// before it were not enough.
    pub fn fit(&mut self, limit: u64) -> Result<()> {
        let steps = [Self::shorten_old_output, Self::shorten_giants, Self::leave_out_oldest, Self::shorten_evenly];
        for step in steps {
            if self.tokens() > limit {
                step(self, limit);
            }
        }
        if self.tokens() > limit {
            return Err(Error::invalid_param(
                "maxTokens",
                "is too small even for the first request and the last reply",
            ));
        }
        Ok(())
    }

    pub fn keeps(&self, index: usize) -> bool {
        self.entries.get(index).is_some_and(|planned| !planned.is_left_out)
    }

    /// Returns the entry at `index` as it is to be sent. `repaired` is told of each change.
    pub fn apply(&self, index: usize, mut entry: Entry, mut repaired: impl FnMut(RepairKind)) -> Entry {
        let Some(planned) = self.entries.get(index) else { return entry };
        if planned.is_shortened {
            tokens::shorten(&mut entry.item, planned.tokens);
            repaired(RepairKind::Shortened);
        } else if let Some(limits) = self.images {
            let images = entry.item.blocks_mut().iter_mut().filter(|block| image::inline(&block.part).is_some());
            for (number, block) in images.enumerate() {
                let (Part::Image(media) | Part::File(media)) = &mut block.part else { continue };
                let verdict =
                    if number < planned.old_images { Verdict::Unusable } else { image::settle(media, limits) };
                match verdict {
                    Verdict::Unchanged => {}
                    Verdict::Relabelled => repaired(RepairKind::RelabelledImage),
                    Verdict::Redrawn => repaired(RepairKind::ScaledImage),
                    Verdict::Unusable => {
                        *block = Block::text(media.note());
                        repaired(RepairKind::ReplacedMedia);
                    }
                }
            }
        }
        entry
    }

    fn kept(&self) -> impl Iterator<Item = &PlannedEntry> {
        self.entries.iter().filter(|planned| !planned.is_left_out)
    }

    /// The newest output is what the model is working on, so a quarter of the limit is set aside for it.
    fn shorten_old_output(&mut self, limit: u64) {
        let (mut excess, mut set_aside) = (self.tokens() - limit, limit / 4);
        let mut outputs = Vec::new();
        for planned in self.entries.iter_mut().rev().filter(|planned| matches!(planned.kind, Kind::Output(_))) {
            let least = set_aside.max(OLD_OUTPUT_TOKENS);
            set_aside = set_aside.saturating_sub(planned.tokens);
            outputs.push((planned, least));
        }
        for (planned, least) in outputs.into_iter().rev() {
            excess -= excess.min(planned.shorten_to(least.max(planned.tokens.saturating_sub(excess))));
        }
    }

    /// One huge entry must not push out all that came before it.
    fn shorten_giants(&mut self, limit: u64) {
        let last_prompt = self.entries.iter().rposition(|planned| planned.kind == Kind::Prompt);
        for (index, planned) in self.entries.iter_mut().enumerate() {
            let is_needed = planned.kind == Kind::Essential || Some(index) == last_prompt;
            planned.shorten_to(if is_needed { limit / 3 * 2 } else { limit / 3 });
        }
    }

    /// The cut falls before a prompt or between two steps of a turn. A turn that is cut into keeps its prompt.
    fn leave_out_oldest(&mut self, limit: u64) {
        let mut tokens = self.tokens();
        let mut prompt = None::<usize>;
        let mut cut = (0, None);
        let mut follows_output = false;
        for (index, planned) in self.entries.iter().enumerate() {
            let is_output = matches!(planned.kind, Kind::Output(_));
            if planned.kind == Kind::Prompt || follows_output && !is_output {
                if planned.kind == Kind::Prompt {
                    prompt = None;
                }
                cut = (index, prompt);
                if tokens + prompt.map_or(0, |prompt| self.entries[prompt].tokens) <= limit {
                    break;
                }
            }
            follows_output = is_output;
            if planned.kind == Kind::Prompt {
                prompt = Some(index);
            }
            if planned.kind != Kind::Essential {
                tokens -= planned.tokens;
            }
        }
        let (cut, prompt) = cut;
        for (index, planned) in self.entries.iter_mut().enumerate() {
            planned.is_left_out = match planned.kind {
                Kind::Essential => false,
                Kind::Output(Some(call)) => call < cut,
                _ => index < cut && Some(index) != prompt,
            };
        }
    }

    /// Cuts the longest of the entries that are left down to one length.
    fn shorten_evenly(&mut self, limit: u64) {
        let mut sizes: Vec<_> = self.kept().map(|planned| planned.tokens).collect();
        sizes.sort_unstable();
        let mut room = limit;
        for (index, &size) in sizes.iter().enumerate() {
            let share = room / (sizes.len() - index) as u64;
            if size > share {
                for planned in &mut self.entries {
                    planned.shorten_to(share);
                }
                return;
            }
            room -= size;
        }
    }
}

impl PlannedEntry {
    /// Returns how many tokens that saves.
    fn shorten_to(&mut self, tokens: u64) -> u64 {
        let saved = self.tokens.saturating_sub(tokens.max(SHORTEST));
        self.tokens -= saved;
        self.is_shortened |= saved > 0;
        saved
    }
}
