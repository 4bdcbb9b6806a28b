//! Transcripts that the agent's SDK hands over line by line, named and read as their files would be.

use super::{ROOT, read};
use crate::formats::Format;
use crate::formats::incoming::{Incoming, Source};
use crate::formats::input::Input;
use crate::formats::lines;
use crate::formats::transcript::NativeSession;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;

const EXTENSION: &str = ".jsonl";

/// Where the files of `project` lie below the home folder, with a final slash.
pub fn folder(project: &str) -> String {
    format!("{ROOT}/{project}/")
}

/// A transcript's path below its project's folder.
pub fn file_name(native_id: &str, subpath: Option<&str>) -> String {
    match subpath {
        Some(subpath) => format!("{native_id}/{subpath}{EXTENSION}"),
        None => format!("{native_id}{EXTENSION}"),
    }
}

/// The inverse of [`file_name`].
pub fn parse_file_name(name: &str) -> Option<(&str, Option<&str>)> {
    let stem = name.strip_suffix(EXTENSION)?;
    Some(stem.split_once('/').map_or((stem, None), |(native_id, subpath)| (native_id, Some(subpath))))
}

/// The session `id` that `source` yields. It is a subagent if it has a `parent`.
pub fn session(id: SessionId, parent: Option<SessionId>, source: Source) -> Incoming {
    let file = source.name.as_str().rsplit('/').next().unwrap_or_default();
    let native_id = file.strip_suffix(EXTENSION).unwrap_or(file).to_owned();
    let (input, is_subagent) = (source.input.clone(), parent.is_some());
    NativeSession { format: Format::ClaudeCode, id, native_id, parent }.read_by(vec![source], move |transcript| {
        transcript.is_opaque = true;
        if is_subagent {
            read::subagent(transcript, &input, last_metadata(&input)?)
        } else {
            read::session(transcript, &input)
        }
    })
}

/// The SDK sends what a subagent's sidecar file holds as one more line, to which it adds a type.
fn last_metadata(input: &Input) -> Result<Option<Json>> {
    let mut last = None;
    lines::each_whole_record(input, |record| {
        if record.tag("type") == "agent_metadata" {
            let members = record.iter().filter(|(name, _)| *name != "type");
            let members: Vec<_> = members.map(|(name, value)| format!("{}:{}", Json::of(name), value.text())).collect();
            last = Json::parse(&format!("{{{}}}", members.join(","))).ok();
        }
    })?;
    Ok(last)
}
