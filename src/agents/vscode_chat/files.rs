//! Makes a session of each chat's file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::{VscodeChat, edit_log, private};
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Input, Source, editor};
use crate::formats::lines;
use crate::model::attribute::{Change, key};
use crate::model::error::{Error, Result};
use crate::model::json::{Node, Object};

/// One name serves both layouts, so that a log takes the place of the object that it continues.
const MAIN: &str = "chat";
/// A log can only be replayed in memory.
const MOST_BYTES: u64 = 512 << 20;

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let mut projects = HashMap::new();
    for file in files {
        if !findings.is_single_file && is_continued_by_log(&file) {
            findings.skip(&file.path(), "a .jsonl file of the same name continues it");
            continue;
        }
        let project = projects.entry(file.folder.path()).or_insert_with_key(|folder| project_of(folder));
        let tree = chat(&file).map(|mut copy| {
            copy.search_context.attributes.extend(project.as_ref().map(|folder| Change::new(key::CWD, folder)));
            copy.into_tree()
        });
        findings.add(tree);
    }
}

/// Whether `file` has a chat's name and folder, but not one whole record. The import should then report it, and not
/// skip it.
pub fn is_damaged_chat(file: &DiskFile) -> bool {
    let input = file.input();
    if !is_named_by_editor(file) || input.size() == 0 {
        return false;
    }
    if file.name().ends_with(".json") {
        matches!(lines::document(&input), Ok(Err(_)))
    } else {
        matches!(lines::find_in_records(&input, |_| Some(())), Ok(None))
    }
}

fn chat(file: &DiskFile) -> Result<AgentCopy> {
    let raw = file.input();
    if raw.weight() > MOST_BYTES {
        return Err(Error::too_large("the chat is larger than 512 MiB").in_file(&raw.path, None));
    }
    // Taking the id from the file's name saves opening a file that has not changed.
    let id = if is_named_by_editor(file) { file.stem() } else { recorded_id(&raw)?.unwrap_or_else(|| file.stem()) };
    let (path, make) = (raw.path.clone(), Arc::new(move || private::without_private_parts(&raw)));
    let input = Input::lazy(path, file.stamp().unwrap_or_default(), make).marked(file.stamp(), None);
    let source = Source::new(MAIN, &format!("chatSessions/{}", file.name()), input)?;
    Ok(AgentCopy::new(&VscodeChat, &id, vec![source]))
}

fn is_named_by_editor(file: &DiskFile) -> bool {
    matches!(&*file.folder.name(), "chatSessions" | "emptyWindowChatSessions")
        && uuid::Uuid::try_parse(&file.stem()).is_ok()
}

/// A chat that has been exported has no id, and goes by that of its first request.
fn recorded_id(input: &Input) -> Result<Option<String>> {
    let id_in = |record: &Object<'_>| {
        let chat = record.member("v").map_or_else(|| record.clone(), Node::object);
        let id = chat.get("sessionId").string();
        id.or_else(|| chat.get("requests").items().next()?.object().get("requestId").string())
    };
    let id = match edit_log::whole_object(input)? {
        Some(document) => id_in(&document.node().object()),
        None => lines::find_in_records(input, |first| Some(id_in(first)))?.flatten(),
    };
    Ok(id.filter(|id| !id.is_empty()))
}

fn is_continued_by_log(file: &DiskFile) -> bool {
    let log = || file.folder.look_up(&format!("{}l", file.name())).ok()?.files.pop();
    file.name().ends_with(".json") && log().is_some_and(|log| log.input().size() > 0)
}

fn project_of(chats: &Path) -> Option<String> {
    if chats.ends_with("chatSessions") { editor::project_folder(chats.parent()?) } else { None }
}
