//! Finding a stored log's window, and reading it whole.

use crate::model::id::EntryId;
use crate::model::limits;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::{ControlFlow, Range};

use crate::model::content::{Content, Part};
use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::{Error, Result};
use crate::model::record::Group;
use crate::model::replay::{PendingApproval, Providers, Repair, RepairKind, Replay};
use crate::model::window::{KeptPositions, Window, WindowMarks};
use crate::store::{Log, Reader, StoredEntry};

/// Finds the window of the active branch. `explicit_start` is a caller's `windowStart`, which overrides any handoff.
pub fn window_of(reader: &Reader<'_>, log: &Log, explicit_start: Option<u64>) -> Result<Window> {
    window_at(reader, log, log.state.tip.marks, explicit_start)
}

/// Finds the window for `provider`. If that cannot read a summary, because another provider has encrypted it, the
/// window has the history before the summary instead. The id of the latest such summary is returned too.
pub fn readable_window(
    reader: &Reader<'_>,
    log: &Log,
    explicit_start: Option<u64>,
    provider: Option<&str>,
) -> Result<(Window, Option<EntryId>)> {
    let (mut marks, mut unreadable) = (log.state.tip.marks, None);
    while explicit_start.is_none()
        && marks.restored_start.is_none()
        && let Some(position) = marks.handoff
    {
        let anchor = reader.entry_at(log, position)?;
        if !anchor.decode()?.item.is_unreadable_to(provider) {
            break;
        }
        marks = match reader.named_node(log, &anchor.id)?.parent {
            Some(parent) => reader.named_node(log, &parent)?.tip.marks,
            None => WindowMarks::default(),
        };
        unreadable.get_or_insert(anchor.id);
    }
    Ok((window_at(reader, log, marks, explicit_start)?, unreadable))
}

fn window_at(reader: &Reader<'_>, log: &Log, marks: WindowMarks, explicit_start: Option<u64>) -> Result<Window> {
    let pinned = reader.group(log, Group::Pinned, 0..log.state.tip.length)?;
    let pinned: Vec<_> = pinned.into_iter().map(|(position, _)| position).collect();
    Ok(unpinned_window(reader, log, marks, explicit_start)?.with_pinned(&pinned))
}

fn unpinned_window(reader: &Reader<'_>, log: &Log, marks: WindowMarks, explicit_start: Option<u64>) -> Result<Window> {
    let length = log.state.tip.length;
    let anchor = match (explicit_start.or(marks.restored_start), marks.handoff) {
        (Some(start), _) if start > length => {
            return Err(Error::invalid_param("windowStart", format!("must be from 0 to {length}, the entry count")));
        }
        (None, Some(anchor)) => anchor,
        (start, handoff) => return Ok(Window::starting_at(start.unwrap_or(0), length, handoff)),
    };
    let entry = reader.entry_at(log, anchor)?.decode()?;
    let kept = entry.item.as_handoff().unwrap_or(&Kept::Nothing {});
    let positions =
        kept.ids().iter().filter_map(|id| reader.position(log, id).transpose()).collect::<Result<Vec<_>>>()?;
    let kept = match (kept, &positions[..]) {
        (Kept::From { .. }, &[first]) => KeptPositions::From(first),
        _ => KeptPositions::Listed(with_approvals(reader, log, positions, anchor)?),
    };
    Ok(Window::after_handoff(anchor, kept, length))
}

/// Adds to the `kept` positions those of each kept call's approvals, which say why a call may have no result.
fn with_approvals(reader: &Reader<'_>, log: &Log, kept: Vec<u64>, anchor: u64) -> Result<Vec<u64>> {
    let mut by_call = HashMap::<String, Vec<u64>>::new();
    let first_kept = kept.iter().min().copied().unwrap_or(anchor);
    for (position, id) in reader.group(log, Group::Approval, first_kept..anchor)? {
        if let Item::Approval { call_id, .. } = reader.named_entry(log, &id)?.item {
            by_call.entry(call_id).or_default().push(position);
        }
    }
    let mut positions = Vec::new();
    for position in kept {
        positions.push(position);
        if !by_call.is_empty()
            && let Item::ToolCall { call_id, .. } = reader.entry_at(log, position)?.decode()?.item
        {
            positions.extend(by_call.remove(&call_id).into_iter().flatten().filter(|&approval| approval > position));
        }
    }
    Ok(positions)
}

/// The calls that wait, or `None` if the window has no approvals at all.
pub fn pending_approvals(reader: &Reader<'_>, log: &Log, window: &Window) -> Result<Option<Vec<PendingApproval>>> {
    let mut approvals = reader.group(log, Group::Approval, window.start..log.state.tip.length)?;
    approvals.retain(|(position, _)| window.holds(*position));
    let mut unanswered = HashSet::new();
    for (_, id) in &approvals {
        match reader.named_entry(log, id)?.item {
            Item::Approval { call_id, decision: None, .. } => unanswered.insert(call_id),
            Item::Approval { call_id, .. } => unanswered.remove(&call_id),
            _ => false,
        };
    }
    // Only a request without an answer makes it worth reading the whole window.
    let entries = if unanswered.is_empty() { Vec::new() } else { entries_of(reader, log, window)? };
    let pending = Replay::of(entries, Providers { target: None, session: None }).pending_approvals;
    Ok((!approvals.is_empty()).then_some(pending))
}

/// The system and developer messages that are on the branch, but not in the window.
pub fn dropped_instructions(reader: &Reader<'_>, log: &Log, window: &Window) -> Result<Vec<Repair>> {
    let instructions = reader.group(log, Group::Instruction, 0..log.state.tip.length)?;
    let dropped = instructions.into_iter().filter(|(position, _)| !window.holds(*position));
    Ok(dropped.map(|(_, id)| Repair { kind: RepairKind::DroppedSystemMessage, entry_id: Some(id) }).collect())
}

/// All of the window, decoded, with the approvals that say what became of its calls.
pub fn whole_window(reader: &Reader<'_>, log: &Log) -> Result<Vec<Entry>> {
    entries_of(reader, log, &window_of(reader, log, None)?)
}

fn entries_of(reader: &Reader<'_>, log: &Log, window: &Window) -> Result<Vec<Entry>> {
    WindowEntries::new(reader, log, window.clone()).map(|entry| Ok(entry?.1)).collect()
}

/// A window's entries with their positions, read some megabytes at a time.
pub struct WindowEntries<'a> {
    reader: &'a Reader<'a>,
    log: &'a Log,
    window: Window,
    /// The runs that have not been read.
    unread: Vec<Range<u64>>,
    read: VecDeque<(u64, Entry)>,
}

impl<'a> WindowEntries<'a> {
    pub fn new(reader: &'a Reader<'a>, log: &'a Log, window: Window) -> Self {
        Self { reader, log, unread: window.runs().to_vec(), window, read: VecDeque::new() }
    }

    fn read_on(&mut self) -> Result<()> {
        let (Self { reader, log, window, unread, read }, mut bytes) = (self, 0);
        reader.each_entry(log, &std::mem::take(unread), |entry| {
            if bytes > limits::PAGE_BYTES {
                *unread = window.runs_from(entry.position).unwrap_or_default();
                return Ok(ControlFlow::Break(()));
            }
            if entry.is_approval && !entry.excluded || window.shows(entry.position, entry.visibility, entry.excluded) {
                bytes += entry.text.as_str().len() + size_of::<Entry>();
                read.push_back((entry.position, with_signers(reader, log, &entry)?));
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}

impl Iterator for WindowEntries<'_> {
    type Item = Result<(u64, Entry)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.read.is_empty()
            && let Err(error) = self.read_on()
        {
            return Some(Err(error));
        }
        self.read.pop_front().map(Ok)
    }
}

/// Decodes an entry, and fills in the provider of signed reasoning that names none. That is the provider which the
/// session had at the time, and it may have another now.
fn with_signers(reader: &Reader<'_>, log: &Log, stored: &StoredEntry) -> Result<Entry> {
    let mut entry = stored.decode()?;
    if let Item::Message { content: Content::Blocks(blocks), .. } = &mut entry.item {
        for block in blocks {
            if let Part::Thinking(thinking) = &mut block.part
                && thinking.signature.is_some()
                && thinking.provider.is_none()
            {
                thinking.provider = reader.config_at(log, &stored.id)?.and_then(|config| config.provider());
            }
        }
    }
    Ok(entry)
}
