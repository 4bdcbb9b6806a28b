//! Makes sessions of transcripts. A subagent's lies in `<parent's id>/subagents`.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Cursor, MAIN, PROJECTS, TRANSCRIPTS};
use crate::agents::kit::{self, AgentCopy, Detail, DiskFile, Findings, Source, editor};
use crate::model::attribute::{Change, key};
use crate::model::error::Result;
use crate::model::time::Time;

const SUBAGENTS: &str = "subagents";

pub fn gather(mut files: Vec<DiskFile>, findings: &mut Findings) {
    if findings.is_single_file
        && let [file] = &files[..]
        && file.folder.name() == file.stem()
        && let Some(folder) = file.folder.open_without_links(SUBAGENTS)
    {
        let listing = findings.note_failure(folder.list_where(|name| name.ends_with(".jsonl"))).unwrap_or_default();
        files.extend(findings.files_in(listing));
    }
    // A chat may have a transcript in each of the layouts that there have been. The newest comes last.
    files.sort_by_cached_key(|file| {
        (file.name().ends_with(".jsonl"), file.folder.name() == file.stem(), file.input().weight())
    });
    let mut newest = BTreeMap::new();
    for file in files {
        if let Some(older) = newest.insert(file.stem(), file) {
            findings.skip(&older.path(), "the chat has a newer transcript");
        }
    }
    let sessions = newest.values().filter_map(|file| findings.note_failure(session(file))).collect();
    findings.trees.extend(kit::trees(sessions));
}

/// The project's folder in `.cursor/projects`, for a transcript that lies there.
pub fn project_storage(transcript: &Path) -> Option<&Path> {
    transcript.ancestors().skip(1).take(3).find(|folder| folder.ends_with(TRANSCRIPTS))?.parent()
}

fn session(file: &DiskFile) -> Result<AgentCopy> {
    let (path, id) = (file.path(), file.stem());
    let name_of = |folder: &Path| Some(folder.file_name()?.to_string_lossy().into_owned());
    let parent = path.parent().filter(|folder| folder.ends_with(SUBAGENTS)).and_then(Path::parent).and_then(name_of);
    let storage = project_storage(&path);
    let project = storage.and_then(name_of).unwrap_or_else(|| "unknown".to_owned());
    let source = Source::new(MAIN, &format!("{PROJECTS}/{project}/{TRANSCRIPTS}/{}", file.name()), file.input())?;

    let mut copy =
        AgentCopy::new(&Cursor, &id, vec![source]).with_parent(parent.as_deref().filter(|parent| *parent != id));
    copy.search_context.detail = Some(Detail::Abridged);
    copy.search_context.written_at = written_at(&path);
    // Cursor's command line leaves this in each project that the user has trusted.
    let trust = storage.and_then(|storage| editor::document_in(storage, ".workspace-trusted"));
    let folder = trust.and_then(|trust| trust.node().object().get("workspacePath").string());
    copy.search_context.attributes.extend(folder.map(|folder| Change::new(key::CWD, &folder)));
    Ok(copy)
}

fn written_at(file: &Path) -> Option<Time> {
    let modified = file.symlink_metadata().ok()?.modified().ok()?;
    Time::from_millis(jiff::Timestamp::try_from(modified).ok()?.as_millisecond())
}
