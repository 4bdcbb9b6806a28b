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
struct Outline {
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
    outlines: Vec<Outline>,
    /// The index of its entry and its bytes, for each inline image.
    images: Vec<(usize, usize)>,
    unanswered: HashMap<String, usize>,
    has_prompt: bool,
}

/// What becomes of each entry that was surveyed.
pub struct Plan {
    outlines: Vec<Outline>,
    images: Option<ImageLimits>,
    pub has_images: bool,
    /// The size before fitting.
    pub whole_tokens: u64,
}

impl PlanBuilder {
    /// `provider` is the one that will get the window.
    pub fn add(&mut self, entry: &Entry, provider: Option<&str>) {
        let index = self.outlines.len();
        let kind = match &entry.item {
            Item::ToolResult { call_id, .. } => Kind::Output(self.unanswered.remove(call_id)),
            Item::ToolCall { call_id, .. } => {
                self.unanswered.insert(call_id.clone(), index);
                Kind::Other
            }
            item if item.as_prompt().is_some() && !std::mem::replace(&mut self.has_prompt, true) => Kind::Essential,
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
        self.outlines.push(Outline { kind, tokens, old_images: 0, is_shortened: false, is_left_out: false });
    }

    /// A plan that keeps every entry, and the newest images within `limits`. Without any, images are not looked at.
    pub fn into_plan(self, limits: Option<ImageLimits>) -> Plan {
        let (Self { mut outlines, images, .. }, most) = (self, limits.unwrap_or(ImageLimits::NONE));
        let (mut kept, mut bytes) = (0, 0_usize);
        for (index, size) in images.into_iter().rev() {
            bytes = bytes.saturating_add(size.min(most.bytes_each));
            if kept < most.count && bytes <= most.bytes_in_all {
                kept += 1;
                outlines[index].tokens += PER_IMAGE;
            } else {
                outlines[index].old_images += 1;
            }
        }
        let whole_tokens = outlines.iter().map(|outline| outline.tokens).sum();
        Plan { outlines, images: limits.map(|limits| limits.among(kept)), has_images: bytes > 0, whole_tokens }
    }
}

impl Plan {
    pub fn tokens(&self) -> u64 {
        self.kept().map(|outline| outline.tokens).sum()
    }

    pub fn shortened_entries(&self) -> u64 {
        self.kept().filter(|outline| outline.is_shortened).count() as u64
    }

    pub fn left_out_entries(&self) -> u64 {
        (self.outlines.len() - self.kept().count()) as u64
    }

    /// The index of the first entry that is left out.
    pub fn gap(&self) -> Option<usize> {
        self.outlines.iter().position(|outline| outline.is_left_out)
    }

    /// Each step is taken only if those before it were not enough.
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
        self.outlines.get(index).is_some_and(|outline| !outline.is_left_out)
    }

    /// The entry that was surveyed at `index` as it is to be sent. `repaired` hears of each change.
    pub fn apply(&self, index: usize, mut entry: Entry, mut repaired: impl FnMut(RepairKind)) -> Entry {
        let Some(outline) = self.outlines.get(index) else { return entry };
        if outline.is_shortened {
            tokens::shorten(&mut entry.item, outline.tokens);
            repaired(RepairKind::Shortened);
        } else if let Some(limits) = self.images {
            let images = entry.item.blocks_mut().iter_mut().filter(|block| image::inline(&block.part).is_some());
            for (number, block) in images.enumerate() {
                let (Part::Image(media) | Part::File(media)) = &mut block.part else { continue };
                match if number < outline.old_images { Verdict::Unusable } else { image::settle(media, limits) } {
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

    fn kept(&self) -> impl Iterator<Item = &Outline> {
        self.outlines.iter().filter(|outline| !outline.is_left_out)
    }

    /// The newest output is what the model is working on, so a quarter of the limit is set aside for it.
    fn shorten_old_output(&mut self, limit: u64) {
        let (mut excess, mut set_aside) = (self.tokens() - limit, limit / 4);
        let mut outputs = Vec::new();
        for outline in self.outlines.iter_mut().rev().filter(|outline| matches!(outline.kind, Kind::Output(_))) {
            let least = set_aside.max(OLD_OUTPUT_TOKENS);
            set_aside = set_aside.saturating_sub(outline.tokens);
            outputs.push((outline, least));
        }
        for (outline, least) in outputs.into_iter().rev() {
            excess -= excess.min(outline.shorten_to(least.max(outline.tokens.saturating_sub(excess))));
        }
    }

    /// One huge entry must not push out all that came before it.
    fn shorten_giants(&mut self, limit: u64) {
        let last_prompt = self.outlines.iter().rposition(|outline| outline.kind == Kind::Prompt);
        for (index, outline) in self.outlines.iter_mut().enumerate() {
            let is_needed = outline.kind == Kind::Essential || Some(index) == last_prompt;
            outline.shorten_to(if is_needed { limit / 3 * 2 } else { limit / 3 });
        }
    }

    /// The cut falls before a prompt or between two steps of a turn. A turn that is cut into keeps its prompt.
    fn leave_out_oldest(&mut self, limit: u64) {
        let (mut tokens, mut prompt, mut cut) = (self.tokens(), None::<usize>, (0, None));
        let mut follows_output = false;
        for (index, outline) in self.outlines.iter().enumerate() {
            let is_output = matches!(outline.kind, Kind::Output(_));
            if outline.kind == Kind::Prompt || follows_output && !is_output {
                prompt = prompt.filter(|_| outline.kind != Kind::Prompt);
                cut = (index, prompt);
                if tokens + prompt.map_or(0, |prompt| self.outlines[prompt].tokens) <= limit {
                    break;
                }
            }
            follows_output = is_output;
            prompt = Some(index).filter(|_| outline.kind == Kind::Prompt).or(prompt);
            tokens -= if outline.kind == Kind::Essential { 0 } else { outline.tokens };
        }
        let (cut, prompt) = cut;
        for (index, outline) in self.outlines.iter_mut().enumerate() {
            outline.is_left_out = match outline.kind {
                Kind::Essential => false,
                Kind::Output(Some(call)) => call < cut,
                _ => index < cut && Some(index) != prompt,
            };
        }
    }

    /// Cuts the longest of the entries that are left down to one length.
    fn shorten_evenly(&mut self, limit: u64) {
        let mut sizes: Vec<_> = self.kept().map(|outline| outline.tokens).collect();
        sizes.sort_unstable();
        let mut room = limit;
        for (index, &size) in sizes.iter().enumerate() {
            let share = room / (sizes.len() - index) as u64;
            if size > share {
                return self.outlines.iter_mut().for_each(|outline| _ = outline.shorten_to(share));
            }
            room -= size;
        }
    }
}

impl Outline {
    /// Returns how many tokens that saves.
    fn shorten_to(&mut self, tokens: u64) -> u64 {
        let saved = self.tokens.saturating_sub(tokens.max(SHORTEST));
        (self.tokens, self.is_shortened) = (self.tokens - saved, self.is_shortened || saved > 0);
        saved
    }
}
