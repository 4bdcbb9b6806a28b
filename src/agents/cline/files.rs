//! Which files make up a session: its messages, its manifest, its last compaction, and its subagents' messages.

use std::collections::HashSet;

use super::{
    COMPACTION, COMPACTION_ENDING, Cline, MANIFEST, MANIFEST_ENDING, MESSAGES, MESSAGES_ENDING, ROOT, document, task,
};
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Folder, Source, Tree};
use crate::model::error::Result;
use crate::model::json::Object;
use crate::model::source::SafePath;

/// A file without a message has at most a system prompt, and is smaller than this.
const EMPTY_FILE_BYTES: u64 = 32 << 10;

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let (mut gathered_folders, mut task_lists) = (HashSet::new(), task::Lists::default());
    for file in files {
        let is_in_session = is_in_session_folder(&file);
        let tree = if !is_in_session && !task::is_in_task_folder(&file) {
            moved_file(&file, findings)
        } else if !gathered_folders.insert(file.folder.path()) {
            continue;
        } else if is_in_session {
            session_in(&file.folder, findings)
        } else {
            task::in_folder(&file.folder, &mut task_lists, findings)
        };
        if let Some(tree) = tree.transpose() {
            findings.add(tree);
        }
    }
}

/// Whether it is one of a session's files, in the folder that is named after that session.
pub fn is_in_session_folder(file: &DiskFile) -> bool {
    let id = file.folder.name();
    is_session_file(&id, &file.name()) && file.folder.has_file(&format!("{id}{MESSAGES_ENDING}"))
}

/// Whether the session `id` has a file of this name in its folder.
pub fn is_session_file(id: &str, name: &str) -> bool {
    name.ends_with(MESSAGES_ENDING) || matches!(name.strip_prefix(id), Some(MANIFEST_ENDING | COMPACTION_ENDING))
}

pub fn path_of(id: &str, ending: &str) -> String {
    format!("{ROOT}/{id}/{id}{ending}")
}

/// The session in `folder`, or `None` if it is skipped.
fn session_in(folder: &Folder, findings: &mut Findings) -> Result<Option<Tree>> {
    let id = folder.name();
    let mut files = findings.files_in(folder.list_where(|name| is_session_file(&id, name))?);
    let main_name = format!("{id}{MESSAGES_ENDING}");
    let Some(main) = files.extract_if(.., |file| file.name() == main_name).next() else { return Ok(None) };
    if is_empty(&main) {
        findings.skip(&main.path(), "it holds no conversation");
        return Ok(None);
    }
    let mut tree = session(&id, &main, &files)?.into_tree();
    for file in &files {
        if let Some(agent) = file.name().strip_suffix(MESSAGES_ENDING) {
            let source = Source::new(MESSAGES, &format!("{ROOT}/{id}/{}", file.name()), file.input())?;
            tree.subagents.push(AgentCopy::new(&Cline, &format!("{id}__{agent}"), vec![source]).with_parent(Some(&id)));
        }
    }
    Ok(Some(tree))
}

/// Handles a file of messages that has been renamed or taken out of its folder. Its id is taken from its content.
fn moved_file(file: &DiskFile, findings: &mut Findings) -> Result<Option<Tree>> {
    let (document, name) = (document(&file.input())?, file.name());
    let stem = name.strip_suffix(MESSAGES_ENDING);
    if stem.is_none()
        && let Some(first) = document.node().items().next()
    {
        return task::moved_history(file, first, findings);
    }
    let fields = document.node().object();
    let recorded = fields.get("sessionId").string().filter(|id| !id.is_empty());
    let id = recorded.unwrap_or_else(|| stem.map_or_else(|| file.stem(), str::to_owned));
    let is_side_file = |name: &str| stem.is_some_and(|stem| is_session_file(stem, name)) && name != file.name();
    let beside = findings.files_in(file.folder.list_where(is_side_file)?);
    Ok(Some(session(&id, file, &beside)?.with_parent(parent_of(&id, &fields).as_deref()).into_tree()))
}

fn parent_of(id: &str, document: &Object<'_>) -> Option<String> {
    let is_child = ["subagent", "teammate"].contains(&&*document.tag("agent"));
    let (parent, _) = id.split_once("__")?;
    is_child.then(|| parent.to_owned())
}

fn session(id: &str, main: &DiskFile, beside: &[DiskFile]) -> Result<AgentCopy> {
    let main_name = main.name();
    let stem = main_name.strip_suffix(MESSAGES_ENDING).unwrap_or_default();
    let side_file = |ending: &str| beside.iter().find(|file| file.name().strip_prefix(stem) == Some(ending));
    // Cline cannot resume a session without its manifest. Such a session gets paths that are not Cline's, so that a
    // resume converts it.
    let can_be_written_back = side_file(MANIFEST_ENDING).is_some() && SafePath::new(path_of(id, "")).is_ok();
    let source = |name: &str, ending: &str, file: &DiskFile| {
        Source::new(name, &if can_be_written_back { path_of(id, ending) } else { name.to_owned() }, file.input())
    };
    let mut sources = vec![source(MESSAGES, MESSAGES_ENDING, main)?];
    for (name, ending) in [(MANIFEST, MANIFEST_ENDING), (COMPACTION, COMPACTION_ENDING)] {
        sources.extend(side_file(ending).map(|file| source(name, ending, file)).transpose()?);
    }
    Ok(AgentCopy::new(&Cline, id, sources))
}

/// Whether the file has no messages. Each start of Cline leaves such a file.
fn is_empty(main: &DiskFile) -> bool {
    let input = main.input();
    input.size() < EMPTY_FILE_BYTES
        && document(&input).is_ok_and(|document| document.node().object().get("messages").text() == "[]")
}
