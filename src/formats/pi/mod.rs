//! pi: a header and a tree of records in `.pi/agent/sessions/--<project>--/<time>_<id>.jsonl`.

mod message;
mod read;
mod write;

pub(super) use read::{Model, Speaker, read_hosted};
pub(super) use write::EXPORTER;

use super::Format;
use super::importer::{Importer, Recognition};
use super::incoming::{Source, Tree};
use super::lines::find_in_records;
use super::transcript::NativeSession;
use super::walk::DiskFile;
use crate::model::error::Result;
use crate::model::json::Object;
use crate::model::time::Time;

const ROOT: &str = ".pi/agent/sessions";

pub(super) const IMPORTER: Importer = Importer {
    format: Format::Pi,
    roots: &[ROOT],
    names_transcript: |name| id_in_name(name).is_some(),
    has_sidecar_folder: false,
    recognise,
    claims: |_, _| false,
    gather: |files, findings| files.iter().for_each(|file| findings.add(tree(file))),
};

/// Record types that say nothing to a model.
const BOOKKEEPING: &[&str] = &["custom", "label", "leaf", "model_change", "session_info", "thinking_level_change"];

fn recognise(record: &Object<'_>) -> Recognition {
    match &*record.tag("type") {
        "session" if record.has("id") && (record.has("cwd") || record.has("timestamp")) => Recognition::Session,
        // The header may be damaged.
        "message" if record.get("message").object().has("role") => Recognition::Session,
        kind if BOOKKEEPING.contains(&kind) => Recognition::Bookkeeping,
        _ => Recognition::Foreign,
    }
}

/// What the first line says.
#[derive(Default)]
struct Header {
    id: Option<String>,
    cwd: Option<String>,
    at: Option<Time>,
}

impl Header {
    fn of(record: &Object<'_>) -> Option<Self> {
        let text = |key| record.get(key).string().filter(|text| !text.is_empty());
        let header = || Self { id: text("id"), cwd: text("cwd"), at: record.get("timestamp").time() };
        (record.tag("type") == "session").then(header)
    }
}

fn tree(file: &DiskFile) -> Result<Tree> {
    let (input, name) = (file.input(), file.name());
    let header = find_in_records(&input, |first| Some(Header::of(first).unwrap_or_default()))?
        .ok_or_else(|| input.refuse(None, "it is one JSON document, but a pi session has one record a line"))?;
    let id = header.id.or_else(|| id_in_name(&name).map(str::to_owned)).unwrap_or_else(|| file.stem());
    let name = if id_in_name(&name) == Some(&id) { name } else { file_name(&header.at.unwrap_or_default(), &id) };
    let is_in_place = file.folder.path().parent().is_some_and(|up| up.ends_with(ROOT));
    let project = if is_in_place { file.folder.name() } else { project_slug(&header.cwd.unwrap_or_default()) };
    let source = Source::new("transcript.jsonl", &format!("{ROOT}/{project}/{name}"), input.clone())?;
    let root =
        NativeSession::new(Format::Pi, &id).read_by(vec![source], move |transcript| read::read(transcript, &input));
    Ok(Tree { format: Format::Pi, root, subagents: Vec::new() })
}

/// The last part of a path, which may have been written on another platform.
pub(super) fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The session id in a name such as `2026-01-31T09-30-00-000Z_<id>.jsonl`.
fn id_in_name(name: &str) -> Option<&str> {
    let (time, id) = name.strip_suffix(".jsonl")?.split_once("Z_")?;
    let is_time = time.len() == 23 && time.bytes().all(|byte| byte.is_ascii_digit() || b"-T".contains(&byte));
    (is_time && !id.is_empty()).then_some(id)
}

fn file_name(at: &Time, id: &str) -> String {
    let id: String = id.chars().take(100).map(|c| if is_plain(c) { c } else { '-' }).collect();
    format!("{}_{id}.jsonl", at.normalized().as_str().replace([':', '.'], "-"))
}

/// Whether an id may hold this character without looking like a path.
fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

/// The name of the folder that holds the sessions of the project `cwd`.
fn project_slug(cwd: &str) -> String {
    format!("--{}--", cwd.strip_prefix(['/', '\\']).unwrap_or(cwd).replace(['/', '\\', ':', '\0'], "-"))
}

#[cfg(test)]
mod tests {
    use super::project_slug;

    #[test]
    fn slugs_are_those_of_the_agent() {
        assert_eq!(project_slug("/home/dev/my_café.v2"), "--home-dev-my_café.v2--");
        assert_eq!(project_slug(r"C:\Users\dev\shop"), "--C--Users-dev-shop--");
    }
}
