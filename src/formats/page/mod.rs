//! Renders a session as a page for people to read. [`PageWriter`] decides what is shown, and a [`Markup`] writes that
//! as Markdown or HTML.

mod argument_names;
pub mod edit;
mod facts;
pub mod fragments;
mod html;
mod markdown;
pub mod text;
pub mod tool;

use std::collections::HashSet;
use std::io::Write;

use super::losses::Losses;
use super::output::write_failed;
use crate::model::content::{Content, Media, Part, excerpt};
use crate::model::entry::{Decision, Entry, HANDOFF, Item, Role};
use crate::model::error::Result;
use crate::model::session::Session;

pub use html::{Html, STYLE};
pub use markdown::Markdown;

const WINDOW_BEGINS: &str = "The model's window begins here";

/// Writes the elements of a page in one language. Any `&str` may come from a transcript, so it must never be able to
/// act as markup.
pub trait Markup {
    fn begin(&mut self, title: &str);
    /// Starts the session with this index. All but the first are subagents.
    fn session(&mut self, index: usize, title: &str, facts: &[(&str, String)]);
    fn link_to_session(&mut self, index: usize, label: &str);
    /// Starts what one speaker says and does.
    fn turn(&mut self, speaker: Speaker, time: Option<&str>);
    /// A line across the conversation, which ends any turn.
    fn divider(&mut self, label: &str);
    fn prose(&mut self, markdown: &str, losses: &mut Losses);
    /// `language` is a name or a file extension.
    fn code(&mut self, label: &str, language: &str, code: &str);
    fn media(&mut self, media: &Media, losses: &mut Losses);
    fn note(&mut self, text: &str);
    /// Starts a section that is collapsed at first. `label` and `gist` stay visible.
    fn open_fold(&mut self, kind: Fold, label: &str, gist: &str);
    fn close_fold(&mut self);
    fn end(&mut self);
    /// Takes out the text that has been written since the last call.
    fn take(&mut self) -> String;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    User,
    Assistant,
}

/// What a collapsed section holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Tool,
    FailedTool,
    Summary,
    /// Thinking, injected context and events.
    Aside,
}

/// A session's active branch.
pub struct Branch {
    pub entries: Vec<Entry>,
    pub window_start: usize,
    pub on_other_branches: u64,
}

pub struct PageWriter<'a, M: ?Sized = dyn Markup> {
    markup: Box<M>,
    /// The session, then its subagents.
    sessions: &'a [Session],
    out: &'a mut dyn Write,
    losses: Losses,
    speaker: Option<Speaker>,
}

impl<'a, M: Markup + ?Sized> PageWriter<'a, M> {
    pub fn new(markup: Box<M>, sessions: &'a [Session], out: &'a mut dyn Write) -> Self {
        let mut losses = Losses::default();
        losses.add("a page cannot be imported: ids, signatures, settings, metadata and kept sources are left out");
        Self { markup, sessions, out, losses, speaker: None }
    }

    /// Writes the session with this index. `advance` is called for each entry, and may stop the work.
    pub fn session(&mut self, index: usize, branch: &Branch, advance: &dyn Fn() -> Result<()>) -> Result<()> {
        self.heading(index);
        self.losses.add_many("an entry on another branch is left out", branch.on_other_branches);
        let results = tool::results_by_call(&branch.entries);
        let shown_with_call: HashSet<_> = results.values().collect();
        for (position, entry) in branch.entries.iter().enumerate() {
            self.mark_window(branch, position);
            if !shown_with_call.contains(&position) {
                self.entry(entry, results.get(&position).map(|&result| &branch.entries[result]));
            }
            self.flush()?;
            advance()?;
        }
        self.mark_window(branch, branch.entries.len());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Losses> {
        self.markup.end();
        self.flush().map(|()| self.losses)
    }

    fn flush(&mut self) -> Result<()> {
        self.out.write_all(self.markup.take().as_bytes()).map_err(write_failed)
    }

    fn heading(&mut self, index: usize) {
        let session = &self.sessions[index];
        let title = facts::title(session, index);
        if index == 0 {
            self.markup.begin(&title);
        }
        self.markup.session(index, &title, &facts::of(session));
        self.speaker = None;
        if index == 0 && session.redacted {
            self.markup.note("Redacted: the credentials that were recognised are masked. Others may remain.");
        }
        for (other, relative) in self.sessions.iter().enumerate() {
            if other < index && session.parent_session_id.as_ref() == Some(&relative.session_id) {
                self.markup.link_to_session(other, &format!("Started by: {}", facts::title(relative, other)));
            } else if other > index && relative.parent_session_id.as_ref() == Some(&session.session_id) {
                self.markup.link_to_session(other, &facts::title(relative, other));
            }
        }
    }

    fn mark_window(&mut self, branch: &Branch, position: usize) {
        if position > 0 && position == branch.window_start {
            self.divider(WINDOW_BEGINS);
        }
    }

    fn divider(&mut self, label: &str) {
        self.markup.divider(label);
        self.speaker = None;
    }

    fn start_turn_if_new(&mut self, speaker: Speaker, entry: &Entry) {
        if self.speaker.replace(speaker) != Some(speaker) {
            self.markup.turn(speaker, entry.at.as_ref().map(facts::time).as_deref());
        }
    }

    fn entry(&mut self, entry: &Entry, result: Option<&Entry>) {
        match &entry.item {
            Item::Message { role: Role::User, content, synthetic: false } => {
                self.start_turn_if_new(Speaker::User, entry);
                self.content(content);
            }
            Item::Message { role: Role::Assistant, content, .. } => {
                self.start_turn_if_new(Speaker::Assistant, entry);
                self.content(content);
            }
            Item::Message { role, content, .. } => {
                let label = if *role == Role::User { "Context" } else { "Instructions" };
                self.markup.open_fold(Fold::Aside, label, &content.excerpt().unwrap_or_default());
                self.output("", content);
                self.markup.close_fold();
            }
            Item::ToolCall { name, input, .. } => {
                self.start_turn_if_new(Speaker::Assistant, entry);
                self.tool(name, &tool::gist(input), &tool::arguments_with_diffs(input), result);
            }
            Item::ToolResult { .. } => self.tool("Result", "without a call", &[], Some(entry)),
            Item::Anchor { anchor_type, content, .. } => {
                let is_handoff = anchor_type == HANDOFF;
                self.divider(if is_handoff { "Compacted" } else { anchor_type });
                let label = if is_handoff { "Summary" } else { "Note" };
                self.markup.open_fold(Fold::Summary, label, &content.excerpt().unwrap_or_default());
                self.content(content);
                self.markup.close_fold();
            }
            Item::Approval { decision, reason, .. } => {
                self.markup.note(&Decision::describe(*decision, reason.as_deref()))
            }
            Item::Event { name, data } => {
                self.markup.open_fold(Fold::Aside, "Event", &excerpt(name));
                self.arguments(&data.as_ref().map(tool::arguments).unwrap_or_default());
                self.markup.close_fold();
            }
        }
        if entry.pinned {
            self.markup.note("The entry above is pinned: it is first in every window.");
        }
        if entry.partial || result.is_some_and(|result| result.partial) {
            self.markup.note("The entry above is unfinished.");
        }
        if entry.excluded || result.is_some_and(|result| result.excluded) {
            self.markup.note("The entry above is excluded from the model's window.");
        }
    }

    fn tool(&mut self, name: &str, gist: &str, arguments: &[tool::Argument], result: Option<&Entry>) {
        let (output, failed) = match result.map(|result| &result.item) {
            Some(Item::ToolResult { content, is_error, .. }) => (Some(content), *is_error == Some(true)),
            _ => (None, false),
        };
        self.markup.open_fold(if failed { Fold::FailedTool } else { Fold::Tool }, &excerpt(name), gist);
        self.arguments(arguments);
        match output {
            Some(output) => self.output(if failed { "error" } else { "result" }, output),
            None => self.markup.note("No result was recorded."),
        }
        self.markup.close_fold();
        if let Some(index) = result.and_then(|result| self.subagent_of(result)) {
            self.markup.link_to_session(index, &facts::title(&self.sessions[index], index));
        }
    }

    fn subagent_of(&self, result: &Entry) -> Option<usize> {
        self.sessions.iter().position(|session| tool::is_result_of_subagent(result, session))
    }

    fn arguments(&mut self, arguments: &[tool::Argument]) {
        for tool::Argument { label, language, text } in arguments {
            self.markup.code(label, language, text);
        }
    }

    /// What a person or a model wrote, which is Markdown.
    fn content(&mut self, content: &Content) {
        for block in content.blocks().iter() {
            match &block.part {
                Part::Text { text } => self.markup.prose(text, &mut self.losses),
                other => self.attachment(other),
            }
        }
    }

    /// What a program wrote, which is plain text.
    fn output(&mut self, label: &str, content: &Content) {
        for block in content.blocks().iter() {
            match &block.part {
                Part::Text { text } => self.markup.code(label, tool::language_of_output(text), text),
                other => self.attachment(other),
            }
        }
    }

    fn attachment(&mut self, part: &Part) {
        match part {
            Part::Image(media) | Part::File(media) => self.markup.media(media, &mut self.losses),
            Part::Thinking(thinking) if !thinking.text.trim().is_empty() => {
                self.markup.open_fold(Fold::Aside, "Thinking", &excerpt(&thinking.text));
                self.markup.prose(&thinking.text, &mut self.losses);
                self.markup.close_fold();
            }
            Part::Json { value } => self.markup.code("", "json", value.text()),
            Part::Opaque { provider, .. } => {
                self.markup.note(&format!("A block that only {} can read.", excerpt(provider)));
                self.losses.add("a provider's own block is left out");
            }
            _ => self.losses.add("encrypted reasoning is left out"),
        }
    }
}

impl Speaker {
    fn name(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Assistant => "Assistant",
        }
    }
}
