//! Finds the projects of older chats, which only their workspace's own database lists.

use std::collections::HashMap;
use std::path::Path;

use super::rows;
use crate::agents::kit::{FileOrFolder, Folder, database, editor, walk};
use crate::model::json::Object;

/// By the chat's id. A workspace that cannot be read leaves its chats without a folder, which is no reason to fail.
pub fn projects_of_chats(global_storage: &Path) -> HashMap<String, String> {
    let storage = global_storage.with_file_name("workspaceStorage");
    let Ok(FileOrFolder::Folder(storage)) = walk::open(&storage) else { return HashMap::new() };
    let workspaces = storage.list_where(|_| true).unwrap_or_default().folders;
    workspaces.iter().filter_map(chats_of).flatten().collect()
}

/// Each chat's id, with the workspace's project.
fn chats_of(workspace: &Folder) -> Option<Vec<(String, String)>> {
    let project = editor::project_folder(&workspace.path())?;
    let file = workspace.look_up("state.vscdb").ok()?.files.pop()?;
    let sql = "SELECT value FROM ItemTable WHERE key = ?";
    let list =
        database::read(&file, |database| Ok(rows::text_of(database, sql, "composer.composerData"))).ok()?.ok()??;
    let list = Object::parse(&list).ok()?;
    let listed = list.get("allComposers").items().map(|composer| composer.object().get("composerId"));
    let ids = listed.chain(list.get("selectedComposerIds").items());
    Some(ids.filter_map(|id| Some((id.string()?, project.clone()))).collect())
}
