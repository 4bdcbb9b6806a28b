//! Groups entries into steps. An agent's step is one reply of the model, with its calls and their results.

use std::collections::{HashMap, HashSet};

use crate::agents::kit::{History, Losses};
use crate::formats::page::tool::results_by_call;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::usage::{Usage, Usd};

/// One step of a trajectory. It refers to entries by their positions in the history.
pub struct Step {
    /// One entry, or the messages and calls of a reply.
    pub entries: Vec<usize>,
    pub usage: Option<Usage>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Original,
    /// The session is a fork, and has copied the step from its original.
    Inherited,
    /// The step repeats one that a compaction has kept. ATIF needs that, because it drops all steps before a
    /// compaction.
    Repeated,
}

pub struct Steps {
    pub all: Vec<Step>,
    pub result_of_call: HashMap<usize, usize>,
}

pub fn of(history: &History, losses: &mut Losses) -> Steps {
    let entries = &history.entries[..];
    let mut result_of_call = results_by_call(entries);
    result_of_call.retain(|call, result| is_shown(&entries[*call]) && is_shown(&entries[*result]));
    let answers: HashSet<_> = result_of_call.values().copied().collect();
    let mut grouping = Grouping { entries, answers, steps: Vec::new(), is_reply_open: false, early_usage: None };

    losses.add_many("an entry on another branch is left out", history.on_other_branches);
    for (position, entry) in entries.iter().enumerate() {
        let context = &history.entry_contexts[position];
        let origin = if context.is_inherited { Origin::Inherited } else { Origin::Original };
        if entry.excluded {
            losses.add("an entry that is excluded from the window is left out");
        } else if !is_shown(entry) {
            losses.add("an event or an approval is left out");
        } else {
            grouping.add(position, origin);
        }
        if !entry.excluded
            && let Some(kept) = entry.item.as_handoff()
        {
            grouping.repeat(&kept_positions(entries, position, kept));
        }
        if matches!(entry.item, Item::ToolResult { .. })
            && let Some(usage) = &entry.usage
        {
            grouping.add_loose_usage(usage, origin);
        }
        for usage in &context.usage_after {
            grouping.add_loose_usage(usage, origin);
        }
    }
    Steps { all: grouping.steps, result_of_call }
}

pub fn is_of_reply(entry: &Entry) -> bool {
    matches!(entry.item, Item::Message { role: Role::Assistant, .. } | Item::ToolCall { .. })
}

fn is_shown(entry: &Entry) -> bool {
    !entry.excluded && !matches!(entry.item, Item::Approval { .. } | Item::Event { .. })
}

/// What stays in the window beside the summary at `anchor`.
fn kept_positions(entries: &[Entry], anchor: usize, kept: &Kept) -> Vec<usize> {
    let before = &entries[..anchor];
    let by_id: HashMap<_, _> =
        before.iter().zip(0..).filter_map(|(entry, at)| Some((entry.id.as_ref()?, at))).collect();
    let mut named: Vec<usize> = kept.ids().iter().filter_map(|id| by_id.get(id).copied()).collect();
    if let (Kept::From { .. }, &[first]) = (kept, &named[..]) {
        named = (first..anchor).collect();
    }
    let mut seen = HashSet::new();
    let all = (0..anchor).filter(|&at| before[at].pinned).chain(named);
    all.filter(|&at| is_shown(&before[at]) && before[at].item.as_handoff().is_none() && seen.insert(at)).collect()
}

struct Grouping<'a> {
    entries: &'a [Entry],
    /// The results that go into the step of their call.
    answers: HashSet<usize>,
    steps: Vec<Step>,
    /// The last step is a reply, and no result has come since.
    is_reply_open: bool,
    /// Usage that was recorded before its reply. The reply's step takes its origin from this usage.
    early_usage: Option<(Usage, Origin)>,
}

impl Grouping<'_> {
    fn add(&mut self, position: usize, origin: Origin) {
        let (entry, early_usage) = (&self.entries[position], self.early_usage.take());
        let was_open = std::mem::replace(&mut self.is_reply_open, is_of_reply(entry));
        if self.answers.contains(&position) {
            return;
        }
        if !is_of_reply(entry) {
            self.steps.push(Step { entries: vec![position], usage: None, origin });
            return;
        }
        let (usage, payer) = entry.usage.clone().map(|usage| (usage, origin)).or(early_usage).unzip();
        let continues_step = |step: &&mut Step| match step.usage.as_ref().zip(usage.as_ref()) {
            Some((earlier, later)) => is_same_reply(earlier, later),
            None => was_open,
        };
        match self.last_reply().filter(continues_step) {
            Some(step) => {
                step.entries.push(position);
                step.usage = step.usage.take().into_iter().chain(usage).reduce(sum);
            }
            None => self.steps.push(Step { entries: vec![position], usage, origin: payer.unwrap_or(origin) }),
        }
    }

    /// Some agents record a request's usage just after its reply, and others just before.
    fn add_loose_usage(&mut self, usage: &Usage, origin: Origin) {
        let owns_usage = |step: &&mut Step| step.usage.as_ref().is_none_or(|earlier| is_same_reply(earlier, usage));
        match self.last_reply().filter(owns_usage) {
            Some(step) => step.usage = step.usage.take().into_iter().chain([usage.clone()]).reduce(sum),
            None => self.early_usage = Some((usage.clone(), origin)),
        }
    }

    fn repeat(&mut self, positions: &[usize]) {
        let first = self.steps.len();
        for &position in positions {
            self.add(position, Origin::Original);
        }
        for step in &mut self.steps[first..] {
            step.origin = Origin::Repeated;
        }
    }

    fn last_reply(&mut self) -> Option<&mut Step> {
        self.steps
            .last_mut()
            .filter(|step| step.origin != Origin::Repeated && is_of_reply(&self.entries[step.entries[0]]))
    }
}

fn is_same_reply(earlier: &Usage, later: &Usage) -> bool {
    earlier.reply_id.is_some() && earlier.reply_id == later.reply_id
}

fn sum(earlier: Usage, later: Usage) -> Usage {
    let costs = earlier.cost_usd.into_iter().chain(later.cost_usd).map(Usd::amount);
    let (tokens, cost_usd) = (earlier.tokens().plus(later.tokens()), costs.reduce(|a, b| a + b).and_then(Usd::new));
    Usage { cost_usd, model: earlier.model, reply_id: earlier.reply_id, ..tokens.into() }
}
