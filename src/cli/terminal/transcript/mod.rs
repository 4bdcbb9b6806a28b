//! A conversation as styled lines, for `show` and for the screen's preview.

mod layout;
mod message;
mod tool;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::line::{Line, UNLIMITED};
use super::{ACCENT, BOLD, Colour, DIM, GOOD, NOTICE, text};
use crate::formats::page::tool::results_by_call;
use crate::model::entry::{Decision, Entry, Item, Role};
use crate::model::session::Session;
use crate::service::conversation::entry_range::EntryRange;
use layout::Layout;

/// Goes before each line of the entry that a range is around.
const FOCUS_MARK: &str = "▌ ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Reasoning and events are left out. Boilerplate, tools' output and long diffs are cut short.
    Folded,
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LayoutOptions {
    /// `None` for a pipe, which gets Markdown as it was written, and no line wrapped or cut.
    pub width: Option<usize>,
    pub colour: Colour,
    pub detail: Detail,
}

/// A part of a session, ready to be laid out. A position here is an index into `entries`.
pub struct Transcript {
    entries: Vec<Entry>,
    wanted: Range<usize>,
    focus: Option<usize>,
    /// The position of each call's result.
    results: HashMap<usize, usize>,
    /// The results that are shown with their calls.
    results_with_calls: HashSet<usize>,
    /// The line across the conversation, and the position that it comes before.
    divider: Option<(usize, &'static str)>,
    window_start: usize,
    entries_before: u64,
    entries_after: u64,
    /// Paths below it are shown without it.
    folder: Option<String>,
    /// For a subagent: the position of what it was asked to do.
    task: Option<usize>,
}

/// The lines of one entry, or of a call and its result.
#[derive(Default)]
pub struct Block {
    /// The gap, divider and heading before it.
    pub opening: Vec<Line>,
    pub body: Vec<Line>,
    pub is_focus: bool,
    pub is_before_window: bool,
}

impl Block {
    pub fn into_lines(self) -> impl Iterator<Item = Line> {
        self.opening.into_iter().chain(self.body)
    }
}

/// Whose heading an entry comes under.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Person,
    Agent,
    /// Injected text and events, which have no heading.
    Aside,
    Anchor,
}

impl Transcript {
    pub fn new(range: &EntryRange, session: &Session) -> anyhow::Result<Self> {
        let entries = range.entries.iter().map(|entry| entry.decode().map_err(anyhow::Error::msg));
        let entries = entries.collect::<anyhow::Result<Vec<_>>>()?;
        let index = |position: u64| position.saturating_sub(range.start) as usize;
        let wanted = index(range.wanted.start)..index(range.wanted.end);
        let divider = match (range.abandoned_from, range.window_start) {
            (Some(position), _) => Some((index(position).max(wanted.start), "an abandoned branch")),
            (None, position) if position > 0 && position >= range.wanted.start => {
                Some((index(position), "the window begins here"))
            }
            (None, _) => None,
        };
        let is_user_message = |entry: &Entry| matches!(entry.item, Item::Message { role: Role::User, .. });
        let has_task = session.parent_session_id.is_some() && range.start == 0;
        let results = results_by_call(&entries);
        Ok(Self {
            task: if has_task { entries.iter().position(is_user_message) } else { None },
            entries,
            wanted,
            focus: range.focus.map(index),
            results_with_calls: results.values().copied().collect(),
            results,
            divider,
            window_start: index(range.window_start),
            entries_before: range.wanted.start,
            entries_after: range.branch_length - range.wanted.end,
            folder: session.cwd.clone(),
        })
    }

    /// Each is laid out only when it is asked for. The first line of all is an empty one.
    pub fn blocks(&self, options: LayoutOptions) -> impl Iterator<Item = Block> {
        let mut last_author = None;
        let conversation = (0..=self.wanted.end).map(move |position| self.block(position, options, &mut last_author));
        let left_out = |count: u64, which: &str| {
            let note = format!("… {count} {which} {}", if count == 1 { "entry" } else { "entries" });
            (count > 0).then(|| Block { opening: vec![Line::default(), Line::new(DIM, &note)], ..Block::default() })
        };
        let (earlier, later) = (left_out(self.entries_before, "earlier"), left_out(self.entries_after, "later"));
        earlier.into_iter().chain(conversation).chain(later)
    }

    fn block(&self, position: usize, options: LayoutOptions, last_author: &mut Option<Author>) -> Block {
        let mut block = Block { is_before_window: position < self.window_start, ..Block::default() };
        if let Some((_, label)) = self.divider.filter(|(before, _)| *before == position) {
            block.opening = vec![Line::default(), Line::new(NOTICE, &format!("── {label} ──"))];
            *last_author = None;
        }
        let result = self.results.get(&position).copied();
        let own_positions = [Some(position), result];
        let is_wanted = own_positions.iter().flatten().any(|each| self.wanted.contains(each));
        if !is_wanted || self.results_with_calls.contains(&position) {
            return block;
        }

        let (entry, result) = (&self.entries[position], result.map(|result| &self.entries[result]));
        block.is_focus = self.focus.is_some() && own_positions.contains(&self.focus);
        if block.is_focus {
            // What was searched for may be in a part that is usually folded.
            let width = options.width.map(|width| width.saturating_sub(FOCUS_MARK.chars().count()));
            let body = self.body(position, result, LayoutOptions { width, detail: Detail::Full, ..options });
            let marked = |line| Line::new(NOTICE, FOCUS_MARK).followed_by(line).trim_end();
            block.body = body.into_iter().map(marked).collect();
        } else {
            block.body = self.body(position, result, options);
        }

        let author = self.author(position);
        if block.body.is_empty() && author != Author::Anchor {
            return block;
        }
        let is_same_author = last_author.replace(author) == Some(author);
        let is_message = matches!(entry.item, Item::Message { .. });
        // In full, each message has a heading, for its id.
        let has_heading = match author {
            Author::Person | Author::Anchor => true,
            Author::Agent => !is_same_author || is_message && options.detail == Detail::Full,
            Author::Aside => false,
        };
        let is_attached = matches!(entry.item, Item::Approval { .. }) || author == Author::Aside;
        if !(is_same_author && is_attached) {
            block.opening.push(Line::default());
        }
        if has_heading {
            block.opening.push(self.heading(position, options));
        }
        block
    }

    fn author(&self, position: usize) -> Author {
        match &self.entries[position].item {
            _ if self.task == Some(position) => Author::Person,
            Item::Message { role: Role::User, synthetic: false, .. } => Author::Person,
            Item::Message { role: Role::Assistant, .. }
            | Item::ToolCall { .. }
            | Item::ToolResult { .. }
            | Item::Approval { .. } => Author::Agent,
            Item::Message { .. } | Item::Event { .. } => Author::Aside,
            Item::Anchor { .. } => Author::Anchor,
        }
    }

    fn heading(&self, position: usize, options: LayoutOptions) -> Line {
        let entry = &self.entries[position];
        let mut heading = match &entry.item {
            Item::Anchor { anchor_type, .. } if entry.item.as_handoff().is_none() => Line::new(BOLD, anchor_type),
            Item::Anchor { content, .. } if content.text().is_empty() => Line::new(BOLD, "Context cleared"),
            Item::Anchor { .. } => Line::new(BOLD, "Summary"),
            _ if self.task == Some(position) => Line::new(ACCENT.bold(), "Task"),
            _ if self.author(position) == Author::Person => Line::new(ACCENT.bold(), "You"),
            _ => Line::new(GOOD.bold(), "Agent"),
        };
        if let Some(at) = &entry.at
            && (options.width.is_some() || options.detail == Detail::Full)
        {
            heading.push(DIM, &format!("  {}", text::local_time(at)));
        }
        if let Some(id) = &entry.id
            && options.detail == Detail::Full
        {
            heading.push(DIM, &format!("  {id}"));
        }
        heading.clip(options.width.unwrap_or(UNLIMITED))
    }

    fn body(&self, position: usize, result: Option<&Entry>, options: LayoutOptions) -> Vec<Line> {
        let (entry, mut layout) = (&self.entries[position], Layout::new(options));
        match &entry.item {
            Item::Message { content, .. } => match self.author(position) {
                Author::Person => message::prompt(&mut layout, content),
                Author::Aside => message::injected(&mut layout, content),
                Author::Agent | Author::Anchor => message::reply(&mut layout, content),
            },
            Item::Anchor { content, .. } => message::summary(&mut layout, content),
            Item::ToolCall { name, input, .. } => tool::call(&mut layout, name, input, result, self.folder.as_deref()),
            Item::ToolResult { .. } => tool::lone_result(&mut layout, entry),
            Item::Approval { decision, reason, .. } => {
                layout.wrapped("  ", Line::new(NOTICE, &Decision::describe(*decision, reason.as_deref())));
            }
            Item::Event { name, .. } => message::event(&mut layout, name, &entry.item),
        }
        if let Some(note) = [entry].into_iter().chain(result).find_map(note)
            && !layout.is_empty()
        {
            layout.wrapped("", Line::new(DIM, note));
        }
        layout.into_lines()
    }
}

fn note(entry: &Entry) -> Option<&'static str> {
    match entry {
        Entry { excluded: true, .. } => Some("(left out of the window)"),
        Entry { partial: true, .. } => Some("(unfinished)"),
        Entry { pinned: true, .. } => Some("(pinned: first in every window)"),
        _ => None,
    }
}
