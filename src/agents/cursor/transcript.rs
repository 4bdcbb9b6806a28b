//! Reads a transcript: a message on each line, without ids or the results of calls.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::{PROJECTS, config};
use crate::agents::kit::{AgentCopy, ReaderState, Transcript, Wrapper, editor, text_of_tag, typed_text};
use crate::model::attribute::key;
use crate::model::content::Content;
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::project;
use crate::model::time::Time;

/// Cursor writes this in place of the model's reasoning.
const REDACTED: &str = "[REDACTED]";

/// No system has longer paths, and the search in one takes the square of its length.
const LONGEST_PATH: usize = 4096;

/// What Cursor sends in the user's name, without a query.
const WRAPPERS: &[Wrapper] = &[
    Wrapper::Tag("agent_skills"),
    Wrapper::Tag("agent_transcripts"),
    Wrapper::Tag("attached_files"),
    Wrapper::Tag("available_subagent_types"),
    Wrapper::Tag("git_status"),
    Wrapper::Tag("rules"),
    Wrapper::Tag("system_reminder"),
    Wrapper::Tag("timestamp"),
    Wrapper::Tag("user_info"),
];

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    transcript.read_main_file(copy.main()?, |transcript| Reader::start(transcript, copy), Reader::record).map(drop)
}

/// What the person typed, if the message has that in Cursor's element for it.
pub fn query(message: &Content) -> Option<String> {
    message.texts().find_map(|text| text_of_tag(text, "user_query")).map(str::to_owned)
}

#[derive(Serialize, Deserialize)]
pub struct Reader {
    is_subagent: bool,
    /// The name of the project's folder in `.cursor/projects`, until the project has been found.
    project: Option<String>,
    calls: u64,
}

impl ReaderState for Reader {}

impl Reader {
    pub fn start(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<Self> {
        transcript.configure(config(None), None)?;
        let project = copy.sources.first().and_then(|main| main.path.names_below(PROJECTS)?.first().copied());
        Ok(Self { is_subagent: copy.parent.is_some(), project: project.map(str::to_owned), calls: 0 })
    }

    fn record(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        match (&*record.tag("role"), &*record.tag("type")) {
            (role @ ("user" | "assistant"), _) => {
                self.message(transcript, role, record.get("message").object().get("content"))
            }
            (_, "turn_ended" | "error") => match record.get("error").string() {
                Some(message) => add(transcript, editor::notice("error", message)),
                None => Ok(()),
            },
            ("", kind) | (kind, _) => {
                transcript.unknown(kind);
                Ok(())
            }
        }
    }

    fn message(&mut self, transcript: &mut Transcript<'_>, role: &str, content: Node<'_>) -> Result<()> {
        let (mut texts, mut thinking, mut calls) = (Vec::from_iter(content.string()), String::new(), Vec::new());
        for block in content.items().map(Node::object) {
            match &*block.tag("type") {
                "text" => texts.push(block.get("text").to_plain_text()),
                "thinking" => thinking.push_str(&block.first_of(&["thinking", "text"]).to_plain_text()),
                "tool_use" => calls.push((block.tag("name").into_owned(), block.get("input").to_json())),
                kind => transcript.unknown(kind),
            }
        }
        let text = texts.join("\n");
        if role == "user" {
            return self.prompt(transcript, text);
        }
        let said = text.strip_suffix(REDACTED).filter(|said| said.is_empty() || said.ends_with('\n'));
        if let Some(reply) = editor::reply(thinking, said.map_or(&*text, str::trim_end).to_owned()) {
            add(transcript, reply)?;
        }
        calls.into_iter().try_for_each(|(name, input)| self.call(transcript, name, input, None))
    }

    pub fn prompt(&self, transcript: &mut Transcript<'_>, text: String) -> Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        // A notification brings a query that nobody typed.
        let before_query = text.split("<user_query>").next().unwrap_or_default();
        let is_notification = before_query.contains("<system_notification>");
        let at = text_of_tag(before_query, "timestamp").and_then(time_of);
        let content = Content::Text(text);
        let typed = if is_notification { None } else { query(&content).or_else(|| typed_text(&content, WRAPPERS)) };
        if let Some(typed) = &typed {
            transcript.title_from_prompt(&content, typed);
        }
        let prompt = Item::Message { role: Role::User, content, synthetic: typed.is_none() || self.is_subagent };
        add(transcript, Entry { at, ..prompt.into() })
    }

    /// Adds a call with its result.
    pub fn call(
        &mut self,
        transcript: &mut Transcript<'_>,
        name: String,
        input: Json,
        output: Option<String>,
    ) -> Result<()> {
        self.look_for_project(transcript, &input);
        self.calls += 1;
        let call_id = format!("call_{}", self.calls);
        let content = output.unwrap_or_else(|| editor::UNRECORDED_RESULT.to_owned()).into();
        add(transcript, Item::ToolCall { call_id: call_id.clone(), name, input })?;
        add(transcript, Item::ToolResult { call_id, content, is_error: None })
    }

    /// Tries to find the session's folder in a call's path. Cursor names a project's storage after its path, with
    /// dashes for all but letters and digits. That cannot be reversed, but we can look for the start of the path that
    /// gives this name.
    fn look_for_project(&mut self, transcript: &mut Transcript<'_>, input: &Json) {
        let Some(name) = &self.project else { return };
        let path =
            input.node().object().first_of(&["path", "file_path", "target_directory", "working_directory"]).string();
        let Some(path) = path.filter(|path| project::is_absolute(path) && path.len() < LONGEST_PATH) else { return };
        let ends = path.match_indices(['/', '\\']).map(|(at, _)| at).chain([path.len()]);
        if let Some(folder) = ends.map(|end| &path[..end]).find(|folder| words(folder).eq(words(name))) {
            transcript.set(key::CWD, &folder);
            self.project = None;
        }
    }
}

/// An entry's id follows from its position.
pub fn add(transcript: &mut Transcript<'_>, entry: impl Into<Entry>) -> Result<()> {
    transcript.add(transcript.tip(), "line", entry.into()).map(drop)
}

/// Later versions tell the model the time, as in `Sunday, Mar 1, 2026, 3:30 PM (UTC+5:30)`.
fn time_of(words: &str) -> Option<Time> {
    let (local, offset) = words.split_once(", ")?.1.strip_suffix(')')?.split_once(" (UTC")?;
    let local = DateTime::strptime("%b %d, %Y, %I:%M %p", local).ok()?;
    let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let minutes = i64::from(hours).abs() * 60 + i64::from(minutes.parse::<u8>().ok()?);
    let ahead = if offset.starts_with('-') { -minutes } else { minutes };
    Time::from_millis(Offset::UTC.to_timestamp(local).ok()?.as_millisecond() - ahead * 60_000)
}

fn words(path: &str) -> impl Iterator<Item = String> {
    path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}
