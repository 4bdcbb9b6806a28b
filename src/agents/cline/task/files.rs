//! Which files make up a task.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{HISTORY, LISTING, METADATA, SHOWN};
use crate::agents::Agent;
use crate::agents::cline::Cline;

use crate::agents::kit::{AgentCopy, DiskFile, FileOrFolder, Findings, Folder, Input, Source, Tree, walk};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Node};

const HISTORY_FILE: &str = "api_conversation_history.json";
/// A task's files, each with the name of its source. If two give the same source, the first is used.
const FILES: [(&str, &str); 5] = [
    (HISTORY_FILE, HISTORY),
    ("ui_messages.json", SHOWN),
    ("claude_messages.json", SHOWN),
    ("task_metadata.json", METADATA),
    ("context_history.json", "edits"),
];
const EXTENSION: &str = "saoudrizwan.";

/// For each folder of tasks, what its list says about each. A list is read once, however many tasks it has.
#[derive(Default)]
pub struct Lists(HashMap<PathBuf, HashMap<String, Json>>);

/// Whether it is one of a task's files, in a folder that is named as Cline names them.
pub fn is_in_task_folder(file: &DiskFile) -> bool {
    is_task_file(&file.name())
        && file.folder.name().parse::<u64>().is_ok()
        && !is_of_other_extension(&file.path())
        && file.folder.has_file(HISTORY_FILE)
}

pub fn in_folder(folder: &Folder, lists: &mut Lists, findings: &mut Findings) -> Result<Option<Tree>> {
    let (id, mut sources) = (folder.name(), sources_in(folder, findings)?);
    if sources.first().is_none_or(|history| history.input.size() == "[]".len() as u64) {
        findings.skip(&folder.path().join(HISTORY_FILE), "it holds no conversation");
        return Ok(None);
    }
    let tasks = folder.path().parent().map(Path::to_owned).unwrap_or_default();
    if let Some(listing) = lists.0.entry(tasks).or_insert_with_key(|tasks| list_of(tasks)).get(&id) {
        let bytes = listing.text().as_bytes().to_vec();
        let place = folder.path().to_string_lossy().into_owned();
        let input = Input::lazy(place, Hash::of(&bytes), Arc::new(move || Ok(bytes.clone())));
        sources.push(source(LISTING, input)?);
    }
    Ok(Some(task(&id, sources)))
}

/// Handles a history that has been renamed or taken out of its folder. Its id is a hash of its `first` message.
pub fn moved_history(file: &DiskFile, first: Node<'_>, findings: &mut Findings) -> Result<Option<Tree>> {
    if is_of_other_extension(&file.path()) {
        findings.skip(&file.path(), "it belongs to another extension than Cline");
        return Ok(None);
    }
    let sources = if file.name() == HISTORY_FILE {
        sources_in(&file.folder, findings)?
    } else {
        vec![source(HISTORY, file.input())?]
    };
    let digest = Hash::of(first.to_json().unescaped().text().as_bytes()).to_string();
    Ok(Some(task(&format!("task-{}", &digest[..16]), sources)))
}

fn is_task_file(name: &str) -> bool {
    FILES.iter().any(|(file_name, _)| *file_name == name)
}

/// Extensions that are derived from Cline have kept its names for files.
fn is_of_other_extension(path: &Path) -> bool {
    let extension = path.iter().skip_while(|name| *name != "globalStorage").nth(1);
    extension.is_some_and(|extension| !extension.to_string_lossy().starts_with(EXTENSION))
}

fn sources_in(folder: &Folder, findings: &mut Findings) -> Result<Vec<Source>> {
    let files = findings.files_in(folder.list_where(is_task_file)?);
    let mut sources: Vec<Source> = Vec::new();
    for (file_name, name) in FILES {
        if let Some(file) = files.iter().find(|file| file.name() == file_name)
            && sources.iter().all(|source| source.name.as_str() != name)
        {
            sources.push(source(name, file.input())?);
        }
    }
    Ok(sources)
}

/// Cline's command line cannot resume a task, so a resume always converts it. Its sources therefore need no real path.
fn source(name: &str, input: Input) -> Result<Source> {
    Source::new(name, &format!("{name}.json"), input)
}

/// A task gets an id of its own kind, because the extension can turn it into a session with the same native id.
fn task(id: &str, sources: Vec<Source>) -> Tree {
    AgentCopy { id: SessionId::imported(Cline.name(), id, "task"), ..AgentCopy::new(&Cline, id, sources) }.into_tree()
}

/// Cline's list of tasks, by id. It is empty if it cannot be read, since a task's first message names its project too.
fn list_of(tasks: &Path) -> HashMap<String, Json> {
    let read = || {
        let FileOrFolder::Folder(data) = walk::open(tasks.parent()?).ok()? else { return None };
        let list_in = |name: &&str| data.open_without_links(name)?.look_up("taskHistory.json").ok()?.files.pop();
        lines::document(&["state", "tasks"].iter().find_map(list_in)?.input()).ok()?.ok()
    };
    let Some(list) = read() else { return HashMap::new() };
    list.node().items().map(|task| (task.object().tag("id").into_owned(), task.to_json())).collect()
}
