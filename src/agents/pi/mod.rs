//! pi: a header and a tree of records in `.pi/agent/sessions/--<project>--/<time>_<id>.jsonl`.

mod context_edit;
mod integration;
mod message;
mod read;
mod wrappers;
mod write;

pub(super) use read::{Model, Speaker, read_hosted};

use std::ffi::OsString;

use super::kit::{AgentCopy, DiskFile, Findings, Source, Tool, Transcript, Tree};
use super::{Agent, AgentHome, Confidence, Integration, Layout, Program, TranscriptFile, TranscriptKey};
use crate::formats::lines::find_in_records;
use crate::model::attribute::{Change, key};
use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::json::Object;
use crate::model::time::Time;

const ROOT: &str = ".pi/agent/sessions";
/// The latest version of the format that we know.
const FILE_VERSION: u64 = 3;
const SETTINGS: &str = ".pi/agent/settings.json";
const MAIN: &str = "transcript.jsonl";

pub struct Pi;

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn display_name(&self) -> &'static str {
        "pi"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        match &*record.tag("type") {
            "session" if record.has("id") && (record.has("cwd") || record.has("timestamp")) => Confidence::Sure,
            // The header may be damaged.
            "message" if record.get("message").object().has("role") => Confidence::Likely,
            kind if BOOKKEEPING.contains(&kind) => Confidence::Bookkeeping,
            _ => Confidence::Foreign,
        }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        for file in &files {
            findings.add(tree(file));
        }
    }

    fn finds_related_files(&self) -> bool {
        true
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        read::read(transcript, copy.main()?)
    }

    fn reader_version(&self) -> u32 {
        2
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[ROOT],
            moved_by: Some(("PI_CODING_AGENT_DIR", ".pi/agent")),
            follow_settings: Some(follow_session_dir),
            ..Layout::default()
        }
    }

    fn is_transcript_name(&self, name: &str) -> bool {
        id_in_name(name).is_some()
    }

    fn transcript_file(&self, key: &TranscriptKey<'_>, first: &Object<'_>) -> Option<TranscriptFile> {
        let (header, project_folder) = (Header::of(first).unwrap_or_default(), format!("{ROOT}/{}", key.project));
        let path = format!("{project_folder}/{}", file_name(&header.at.unwrap_or_default(), key.native_id));
        key.subpath.is_none().then(|| TranscriptFile {
            project_folder,
            name: MAIN.to_owned(),
            path,
            recorded_id: header.id,
        })
    }

    fn project_of(&self, cwd: &str) -> Option<String> {
        Some(project_slug(cwd))
    }

    fn tools(&self) -> &'static [Tool] {
        &[
            Tool::Edit("edit", "path"),
            Tool::Edit("write", "path"),
            Tool::Read("read", "path"),
            Tool::Shell("bash", "command"),
        ]
    }

    fn typed_text(&self, message: &Content) -> Option<String> {
        wrappers::typed(message)
    }

    fn program(&self) -> Option<&dyn Program> {
        Some(self)
    }

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }
}

/// Record types that say nothing to a model.
const BOOKKEEPING: &[&str] =
    &["context_edit", "custom", "label", "leaf", "model_change", "session_info", "thinking_level_change", "usage"];

/// The user can give the agent one folder for the sessions of all projects. A relative one differs for each project.
fn follow_session_dir(home: &mut AgentHome) {
    let setting = || home.settings(SETTINGS).node().object().get("sessionDir").string().map(OsString::from);
    let named = std::env::var_os("PI_CODING_AGENT_SESSION_DIR").filter(|value| !value.is_empty()).or_else(setting);
    if let Some(folder) = named.map(|named| home.expand(named)).filter(|folder| folder.is_absolute()) {
        home.keep_sessions_in(ROOT, folder);
    }
}

/// What the first line says.
#[derive(Default)]
struct Header {
    id: Option<String>,
    cwd: Option<String>,
    at: Option<Time>,
    /// For a fork: the path of the file that it was made from.
    original: Option<String>,
}

impl Header {
    fn of(record: &Object<'_>) -> Option<Self> {
        let text = |key| record.get(key).string().filter(|text| !text.is_empty());
        let header = || Self {
            id: text("id"),
            cwd: text("cwd"),
            at: record.get("timestamp").time(),
            original: text("parentSession").or_else(|| text("branchedFrom")),
        };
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
    let source = Source::new(MAIN, &format!("{ROOT}/{project}/{name}"), input)?;
    let mut copy = AgentCopy::new(&Pi, &id, vec![source]);
    if let Some(original) = &header.original
        && file.folder.look_up(base_name(original))?.files.is_empty()
    {
        copy.search_context.attributes.push(Change::new(key::ORIGINAL_LOST, &true));
    }
    Ok(copy.into_tree())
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
