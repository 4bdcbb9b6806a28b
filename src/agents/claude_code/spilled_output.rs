//! Reads tool output that was too large for the transcript. Claude Code gives the model only its start, and saves all
//! of it in a side file.

use std::io::Read;

use crate::agents::kit::{AddedEntry, AgentCopy, Transcript};
use crate::formats::lines::utf8_from;
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::json::{Json, object};

pub const FOLDER: &str = "tool-results";
/// How much of the output becomes an event. The rest is only in the stored side file.
const MOST_BYTES: u64 = 8 << 20;

/// The name of the file that holds the whole output, if `entry` is such a result.
pub fn file_of(entry: &Entry) -> Option<String> {
    let Item::ToolResult { content, .. } = &entry.item else { return None };
    let start = content.texts().next()?.trim_start();
    let note = &start[..start.floor_char_boundary(1024)];
    let (_, path) = note.split_once("saved to")?;
    let name = path.lines().next()?.split_once(FOLDER)?.1.strip_prefix(['/', '\\'])?.split_whitespace().next()?;
    Some(name.trim_end_matches('.').to_owned())
}

/// Adds an event with the whole output after `result`, where a search finds it and a model does not.
///
/// The text comes as a revision, so that the entries are the same whether the file was at hand or not.
pub fn add(transcript: &mut Transcript<'_>, copy: &AgentCopy, result: AddedEntry, name: &str) -> Result<AddedEntry> {
    let event = |text: Option<&str>| {
        let data = Some(Json::of(&object! {"file": name, "text": text}));
        Entry::from(Item::Event { name: "fullOutput".to_owned(), data })
    };
    let added = transcript.add(Some(result), &format!("output in {name}"), event(None))?;
    let ending = format!("/{FOLDER}/{name}");
    let mut sources = copy.sources.iter().chain(copy.sources_of_root.iter());
    if let Some(source) = sources.find(|source| source.name.as_str().ends_with(&ending)) {
        let mut bytes = Vec::new();
        let read = utf8_from(&source.input, 0)?.take(MOST_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| source.input.unreadable(error))?;
        transcript.revise(added, event(Some(&String::from_utf8_lossy(&bytes))))?;
    }
    Ok(added)
}
