//! Which files make up a session, and which of a session's layouts is its latest.

use std::path::Path;

use super::{CopilotCli, DOCUMENTS, EVENTS, ROOT, WORKSPACE, document, subagents};
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Source, Tree};
use crate::formats::lines::find_in_records;
use crate::model::error::Result;
use crate::model::json::Json;

const PLAN: &str = "plan.md";
const CHECKPOINTS: &str = "checkpoints";

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    for file in files {
        if let Some(tree) = tree(&file, findings).transpose() {
            findings.add(tree);
        }
    }
}

/// Whether a session has a file of this name, below its folder.
pub fn is_session_file(names: &[&str]) -> bool {
    match names {
        [name] => [EVENTS, WORKSPACE, PLAN].contains(name),
        [CHECKPOINTS, name] => name.ends_with(".md"),
        _ => false,
    }
}

/// The session in `file`, or `None` if the file is skipped.
fn tree(file: &DiskFile, findings: &mut Findings) -> Result<Option<Tree>> {
    let input = file.input();
    if let Some(session) = document::read(&input)? {
        return tree_of_document(file, &session, findings);
    }
    let start =
        find_in_records(&input, |first| Some((first.tag("type") == "session.start").then(|| first.keeping(|_| true))))?
            .flatten();
    let header = start.as_ref().map(|start| start.node().object().get("data").object()).unwrap_or_default();
    if header.has("vscodeVersion") && !findings.is_single_file {
        findings.skip(&file.path(), "it repeats a chat that VS Code keeps");
        return Ok(None);
    }

    // Copilot CLI takes the id from the name of the folder or the file. If that has been renamed, we take the recorded
    // id.
    let is_in_session_folder = file.name() == EVENTS;
    let named = if is_in_session_folder { file.folder.name() } else { file.stem() };
    let recorded = header.get("sessionId").string().filter(|id| !id.is_empty());
    let id = if uuid::Uuid::try_parse(&named).is_ok() { named } else { recorded.unwrap_or(named) };
    if !is_in_session_folder && has_session_folder(&file.folder.path(), &id) {
        return Ok(skip_superseded(file, findings));
    }

    // A flat file goes back into a folder too, since today's versions resume no other.
    let folder = format!("{ROOT}/{}", file_safe(&id));
    let mut sources = vec![Source::new(EVENTS, &format!("{folder}/{EVENTS}"), input)?];
    if is_in_session_folder {
        for (name, side_file) in side_files(file, findings)? {
            sources.push(Source::new(&name, &format!("{folder}/{name}"), side_file.input())?);
        }
    }
    let root = AgentCopy::new(&CopilotCli, &id, sources);
    Ok(Some(Tree { subagents: subagents::of(&root, &folder, start.as_ref())?, root }))
}

fn tree_of_document(file: &DiskFile, session: &Json, findings: &mut Findings) -> Result<Option<Tree>> {
    let fields = session.node().object();
    let (id, started) = (fields.tag("sessionId"), fields.get("startTime").time().unwrap_or_default());
    let (name, logs) = (file_safe(&id), file.folder.path().with_file_name("session-state"));
    if has_session_folder(&logs, &id) || logs.join(format!("{name}.jsonl")).is_file() {
        return Ok(skip_superseded(file, findings));
    }
    let source = Source::new(EVENTS, &format!("{DOCUMENTS}/session_{name}_{}.json", started.millis()), file.input())?;
    Ok(Some(AgentCopy::new(&CopilotCli, &id, vec![source]).into_tree()))
}

fn has_session_folder(root: &Path, id: &str) -> bool {
    root.join(file_safe(id)).join(EVENTS).is_file()
}

/// Resuming a session of an older layout copies it into a newer one, and may leave the old file.
fn skip_superseded(file: &DiskFile, findings: &mut Findings) -> Option<Tree> {
    findings.skip(&file.path(), "its session goes on in a newer file in session-state");
    None
}

/// Each with its path below the session's folder.
fn side_files(log: &DiskFile, findings: &mut Findings) -> Result<Vec<(String, DiskFile)>> {
    let listing = log.folder.list_where(|name| [WORKSPACE, PLAN, CHECKPOINTS].contains(&name))?;
    let (files, folders) = findings.without_links(listing);
    let mut side_files: Vec<_> = files.into_iter().map(|file| (file.name(), file)).collect();
    for folder in folders.iter().filter(|folder| folder.is_named(CHECKPOINTS)) {
        let files = findings.files_in(folder.list_where(|name| is_session_file(&[CHECKPOINTS, name]))?);
        side_files.extend(files.into_iter().map(|file| (format!("{CHECKPOINTS}/{}", file.name()), file)));
    }
    Ok(side_files)
}

/// A program that embeds the agent can choose any id.
fn file_safe(id: &str) -> String {
    id.chars().take(100).map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).collect()
}
