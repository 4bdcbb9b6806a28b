//! Adapts a stored window to the model API or agent that is to get it.
//!
//! [`Fitted::measure`] reads the window and plans to keep all of it. The caller may then give the plan a token limit.
//! [`Fitted::entries`] yields the entries as planned, without what the recipient would refuse.

use std::ops::Range;
use std::rc::Rc;

use super::resolve::WindowEntries;
use crate::model::content::Part;
use crate::model::entry::{Entry, Item, Role};
use crate::model::erasure::ERASED;
use crate::model::error::Result;
use crate::model::fit::{Plan, PlanBuilder};
use crate::model::image::{self, ImageLimits, Verdict};
use crate::model::models;
use crate::model::replay::{Repair, RepairKind};
use crate::model::window::Window;
use crate::store::{Log, Reader};

/// A window up to this size stays in memory once it has been measured. A larger one is read twice.
const MOST_HELD_BYTES: usize = 20 << 20;
const ANTHROPIC: &str = "anthropic";
/// Tells the model where turns are missing.
const GAP: &str = "[Earlier turns are left out here, because the conversation was too long.]";
/// The tokens that a limit has to leave free for [`GAP`].
pub const GAP_TOKENS: u64 = 40;

type Adapt = Rc<dyn Fn(Entry) -> Option<Entry>>;

/// Who is to get a window.
#[derive(Clone)]
pub struct Recipient {
    pub provider: Option<String>,
    pub images: Option<ImageLimits>,
    /// Changes an entry, or leaves it out, before it is measured.
    pub adapt: Adapt,
}

pub struct Fitted<'a> {
    reader: &'a Reader<'a>,
    log: &'a Log,
    window: Window,
    recipient: Recipient,
    /// The window's entries with their positions, unless there are too many to keep in memory.
    held: Option<Vec<(u64, Entry)>>,
    pub plan: Plan,
    pub entry_count: u64,
    pub has_summary: bool,
    has_signed_reasoning: bool,
    /// Whether it has signed reasoning in which an erased secret is masked.
    pub has_masked_reasoning: bool,
    /// The positions at which Anthropic's reasoning is left out. See [`Self::unbind_reasoning`].
    unbound: Range<u64>,
}

impl<'a> Fitted<'a> {
    /// Measures `window`. All of it is kept until the `plan` is given a limit.
    pub fn measure(reader: &'a Reader<'a>, log: &'a Log, window: Window, recipient: Recipient) -> Result<Self> {
        let mut builder = PlanBuilder::default();
        let mut held = Some(Vec::new());
        let mut bytes = 0;
        let mut entry_count = 0;
        let mut has_summary = false;
        let mut has_signed_reasoning = false;
        let mut has_masked_reasoning = false;
        for each in adapted(WindowEntries::new(reader, log, window.clone()), Rc::clone(&recipient.adapt)) {
            let (position, mut entry) = each?;
            builder.add(&entry, recipient.provider.as_deref());
            entry_count += u64::from(!matches!(entry.item, Item::Approval { .. }));
            has_summary |= entry.item.as_handoff().is_some();
            has_signed_reasoning |= signatures(&mut entry).any(|signature| signature.is_some());
            has_masked_reasoning |= masked_signatures(&mut entry).any(|signature| signature.is_some());
            bytes += entry.item.weight();
            if bytes > MOST_HELD_BYTES {
                held = None;
            }
            if let Some(held) = &mut held {
                held.push((position, entry));
            }
        }
        let plan = builder.into_plan(recipient.images);
        Ok(Self {
            reader,
            log,
            window,
            recipient,
            held,
            plan,
            entry_count,
            has_summary,
            has_signed_reasoning,
            has_masked_reasoning,
            unbound: 0..0,
        })
    }

    /// Leaves out Anthropic's reasoning before the position `end`, if the model has bound it to the history before it.
    ///
    /// Call this when that history has changed, since Anthropic would then refuse the request.
    pub fn unbind_reasoning(&mut self, end: u64) -> Result<()> {
        // Masked reasoning is always left out. Anthropic takes no gap between two blocks either, so all of it has to
        // go.
        let end = if self.has_masked_reasoning { u64::MAX } else { end };
        self.unbound = if self.has_bound_reasoning()? { 0..end } else { 0..0 };
        Ok(())
    }

    /// Whether it has reasoning of Anthropic's, and the session may have used a model that binds that.
    pub fn has_bound_reasoning(&self) -> Result<bool> {
        if !self.has_signed_reasoning {
            return Ok(false);
        }
        let mut configs = self.reader.configs(self.log)?;
        configs.retain(|config| config.provider().as_deref() == Some(ANTHROPIC));
        let mut used = configs.iter().filter_map(|config| config.model()).peekable();
        Ok(used.peek().is_none() || used.any(|model| models::binds_reasoning(&model)))
    }

    /// The position from which the rest of the branch is in memory, and those entries in order. A caller that needs the
    /// whole branch has to read only what comes before. For a window too large to hold, that is all of it.
    pub fn held_end(&self) -> (u64, impl Iterator<Item = &Entry>) {
        let start = match self.window.runs().last() {
            Some(last_run) if self.held.is_some() => last_run.start,
            _ => self.log.state.tip.length,
        };
        (start, self.held.iter().flatten().filter(move |(position, _)| *position >= start).map(|(_, entry)| entry))
    }

    /// Whether it has an image that is not what its label says.
    pub fn has_bad_image(&self) -> Result<bool> {
        if !self.plan.has_images {
            return Ok(false);
        }
        let entries = WindowEntries::new(self.reader, self.log, self.window.clone());
        for each in adapted(entries, Rc::new(Some)) {
            let (_, mut entry) = each?;
            let mut images = entry.item.blocks_mut().iter().filter_map(|block| image::inline(&block.part).cloned());
            if images.any(|mut media| !matches!(image::settle(&mut media, ImageLimits::NONE), Verdict::Unchanged)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The entries to send, with a message where turns are missing. That message alone has no id.
    ///
    /// `before_fitting` sees each entry while it is still whole, and `repaired` hears of each change.
    pub fn entries(
        self,
        mut before_fitting: impl FnMut(Entry) -> Result<Entry> + 'a,
        mut repaired: impl FnMut(Repair) + 'a,
    ) -> impl Iterator<Item = Result<Entry>> + 'a {
        let Self { reader, log, window, recipient, held, plan, unbound, .. } = self;
        let measured: Box<dyn Iterator<Item = _>> = match held {
            Some(held) => Box::new(held.into_iter().map(Ok)),
            None => Box::new(adapted(WindowEntries::new(reader, log, window), recipient.adapt)),
        };
        let gap = plan.gap();
        let mut fit = move |index, (position, mut entry): (u64, Entry)| {
            let entry_id = entry.id.clone();
            let mut repaired = |kind| repaired(Repair { kind, entry_id: entry_id.clone() });
            if gap == Some(index) {
                repaired(RepairKind::DroppedTurns);
                return Ok(Some(Entry { at: entry.at, ..Item::synthetic(Role::User, GAP.to_owned()).into() }));
            }
            if !plan.keeps(index) {
                return Ok(None);
            }
            if unbound.contains(&position) {
                // A replay leaves out reasoning that is not signed, and says so.
                for signature in signatures(&mut entry) {
                    *signature = None;
                }
            }
            for signature in masked_signatures(&mut entry) {
                *signature = None;
            }
            Ok(Some(plan.apply(index, before_fitting(entry)?, repaired)))
        };
        measured.enumerate().filter_map(move |(index, each)| each.and_then(|each| fit(index, each)).transpose())
    }
}

fn adapted(entries: WindowEntries<'_>, adapt: Adapt) -> impl Iterator<Item = Result<(u64, Entry)>> {
    let prepare = move |(position, mut entry): (u64, Entry)| {
        for block in entry.item.blocks_mut() {
            if let Part::Image(media) | Part::File(media) = &mut block.part {
                media.settle_source();
            }
        }
        Some((position, adapt(entry)?))
    };
    entries.filter_map(move |each| each.map(&prepare).transpose())
}

/// The signatures of the reasoning in `entry` that Anthropic issued.
fn signatures(entry: &mut Entry) -> impl Iterator<Item = &mut Option<String>> {
    entry.item.blocks_mut().iter_mut().filter_map(|block| match &mut block.part {
        Part::Thinking(thinking) if thinking.provider.as_deref() == Some(ANTHROPIC) => Some(&mut thinking.signature),
        _ => None,
    })
}

/// The signatures of the reasoning in which a secret is masked. They no longer fit its text, and may hold the secret
/// encrypted.
fn masked_signatures(entry: &mut Entry) -> impl Iterator<Item = &mut Option<String>> {
    entry.item.blocks_mut().iter_mut().filter_map(|block| match &mut block.part {
        Part::Thinking(thinking) if thinking.text.contains(ERASED) => Some(&mut thinking.signature),
        _ => None,
    })
}
