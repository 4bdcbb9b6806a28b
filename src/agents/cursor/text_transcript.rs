//! Reads the first transcripts, which were plain text with a line that marks the start of each section.

use std::io::Read;

use super::transcript::{Reader, add};
use crate::agents::kit::{AgentCopy, Transcript, editor};
use crate::formats::lines::utf8_from;
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Members};
use crate::model::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Prompt,
    Reply,
    Thinking,
    Call,
    Result,
}

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let (input, mut bytes) = (copy.main()?, Vec::new());
    if input.size() > limits::MESSAGE_BYTES as u64 {
        return Err(Error::too_large("the transcript is larger than 64 MiB").in_file(&input.path, None));
    }
    utf8_from(input, 0)?.read_to_end(&mut bytes).map_err(|error| input.unreadable(error))?;
    let text = String::from_utf8_lossy(&bytes);
    let sections = if text.contains('\n') { sections(&text) } else { sections(&text.replace('\r', "\n")) };
    if sections.is_empty() {
        return Err(input.refuse(None, "it has no line `user:` or `assistant:`, so it is no transcript"));
    }

    let mut reader = Reader::start(transcript, copy)?;
    let mut sections = sections.into_iter().map(|(kind, text)| (kind, text.trim().to_owned())).peekable();
    while let Some((kind, text)) = sections.next() {
        let reply = match kind {
            Kind::Prompt => reader.prompt(transcript, text).map(|()| None)?,
            Kind::Reply => editor::reply(String::new(), text),
            // Nothing but an empty line ends the reasoning.
            Kind::Thinking => {
                let (thinking, said) = text.split_once("\n\n").unwrap_or((&text, ""));
                editor::reply(thinking.to_owned(), said.to_owned())
            }
            Kind::Call => {
                let (name, arguments) = after_name(&text);
                let result = sections.next_if(|(kind, _)| *kind == Kind::Result);
                let output = result.map(|(_, text)| after_name(&text).1.trim().to_owned());
                let output = output.filter(|output| !output.is_empty());
                reader.call(transcript, name.to_owned(), input_of(arguments), output).map(|()| None)?
            }
            // A result without a call just before it cannot be matched to one, so it becomes an event.
            Kind::Result => {
                let output = after_name(&text).1.trim();
                (!output.is_empty()).then(|| editor::notice("output", output.to_owned()))
            }
        };
        if let Some(reply) = reply {
            add(transcript, reply)?;
        }
    }
    Ok(())
}

fn sections(text: &str) -> Vec<(Kind, String)> {
    let (mut sections, mut is_in_query) = (Vec::<(Kind, String)>::new(), false);
    for line in text.lines() {
        let is_in_prompt = sections.last().is_some_and(|(kind, _)| *kind == Kind::Prompt);
        let start = match line.trim_end() {
            _ if is_in_query => None,
            "user:" => Some((Kind::Prompt, "")),
            "assistant:" | "A:" => Some((Kind::Reply, "")),
            _ if is_in_prompt => None,
            line => [("[Thinking]", Kind::Thinking), ("[Tool call]", Kind::Call), ("[Tool result]", Kind::Result)]
                .into_iter()
                .find_map(|(mark, kind)| Some((kind, line.strip_prefix(mark)?))),
        };
        match (start, sections.last_mut()) {
            (Some((kind, rest)), _) => sections.push((kind, rest.to_owned())),
            (None, Some((_, text))) => text.extend(["\n", line]),
            (None, None) => {}
        }
        is_in_query = (is_in_query || is_in_prompt && line.contains("<user_query>")) && !line.contains("</user_query>");
    }
    sections
}

/// A call and a result each start with the tool's name.
fn after_name(section: &str) -> (&str, &str) {
    section.split_once('\n').unwrap_or((section, ""))
}

/// Each argument starts with a line `  name: value`.
fn input_of(arguments: &str) -> Json {
    let mut members = Vec::<(&str, String)>::new();
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    for line in arguments.lines() {
        let start = line.strip_prefix("  ").and_then(|line| line.split_once(": ")).filter(|(name, _)| is_name(name));
        match (start, members.last_mut()) {
            (Some((name, value)), _) => members.push((name, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => members.push(("input", line.to_owned())),
        }
    }
    Json::of(&members.iter().map(|(name, value)| (*name, Json::of(value))).collect::<Members>())
}
