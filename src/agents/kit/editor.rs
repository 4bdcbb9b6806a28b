//! Helpers for VS Code and the editors that are built on it, such as Cursor.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::transcript::{AddedEntry, Transcript};
use super::walk::{self, DiskFile, FileOrFolder};
use crate::agents::AgentHome;
use crate::formats::lines;
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Content, Part, Thinking};
use crate::model::entry::{Item, Role};
use crate::model::json::{Json, Node, object};

/// The result that we give a call which has run, if the editor has not stored its output. Without any result, the call
/// would look interrupted.
pub const UNRECORDED_RESULT: &str = "[not recorded]";

/// Applies the variables that move the editors' folders on Linux and on Windows.
pub fn follow_variables(home: &mut AgentHome) {
    for (variable, usual) in [("XDG_CONFIG_HOME", ".config"), ("APPDATA", "AppData/Roaming")] {
        if let Some(folder) = std::env::var_os(variable)
            && Path::new(&folder).is_absolute()
        {
            home.move_folder(usual, folder.into());
        }
    }
}

/// Whether `file` is named like the database in which an editor keeps its state.
pub fn is_state_database(file: &DiskFile) -> bool {
    file.name().ends_with(".vscdb")
}

/// The file with this name in `folder`, unless it is a link or cannot be found.
pub fn file_in(folder: &Path, name: &str) -> Option<DiskFile> {
    let FileOrFolder::Folder(folder) = walk::open(folder).ok()? else { return None };
    folder.look_up(name).ok()?.files.pop()
}

/// The JSON in the file that [`file_in`] finds, if that can be read and parsed.
pub fn document_in(folder: &Path, name: &str) -> Option<Json> {
    lines::document(&file_in(folder, name)?.input()).ok()?.ok()
}

/// The project that a folder in `workspaceStorage` belongs to. For a workspace with several projects, it is the folder
/// that holds the `.code-workspace` file.
pub fn project_folder(storage: &Path) -> Option<String> {
    let document = document_in(storage, "workspace.json")?;
    let workspace = document.node().object();
    if let Some(folder) = path_of_uri(workspace.get("folder")) {
        return Some(folder);
    }
    let file = path_of_uri(workspace.get("workspace"))?;
    let (folder, _) = file.strip_suffix(".code-workspace")?.rsplit_once(['/', '\\'])?;
    Some(folder.to_owned())
}

/// The path in a URI, which editors store as a string or as an object. A Windows path gets backslashes on every system.
pub fn path_of_uri(uri: Node<'_>) -> Option<String> {
    match uri.str() {
        Some(text) => path_of_url(&text),
        None => uri.object().get("path").string().map(native_path).or_else(|| uri.object().get("fsPath").string()),
    }
}

pub fn path_of_url(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let (host, path) = rest.split_at(rest.find('/')?);
    let path = percent_decode_str(path.split('#').next()?).decode_utf8_lossy().into_owned();
    let is_share = scheme == "file" && !host.is_empty();
    Some(if is_share { format!("//{host}{path}").replace('/', "\\") } else { native_path(path) })
}

/// Turns `/c:/Users` into `c:\Users`, and leaves other paths as they are.
fn native_path(path: String) -> String {
    match path.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => path[1..].replace('/', "\\"),
        _ => path,
    }
}

pub fn config(provider: Option<&str>, model: Option<&str>, approval: Approval) -> Config {
    Config {
        provider: provider.map(Json::of),
        model: model.map(Json::of),
        approval: Some(Json::of(&approval)),
        ..Config::default()
    }
}

/// An assistant message with the model's reasoning and text, or `None` if both are blank.
pub fn reply(thinking: String, text: String) -> Option<Item> {
    let has_text = !text.trim().is_empty();
    if thinking.trim().is_empty() {
        return has_text.then(|| Item::message(Role::Assistant, text));
    }
    let mut blocks = vec![Part::Thinking(Thinking { text: thinking, ..Thinking::default() }).into()];
    if has_text {
        blocks.push(Block::text(text));
    }
    Some(Item::message(Role::Assistant, Content::Blocks(blocks)))
}

/// An event with words for the user, such as an error.
pub fn notice(name: &str, message: String) -> Item {
    Item::Event { name: name.to_owned(), data: Some(Json::of(&object! {"message": message})) }
}

/// A handoff to add after the tip. Its `summary` replaces all entries up to and including `last_replaced`.
pub fn compaction(transcript: &Transcript<'_>, summary: String, last_replaced: AddedEntry) -> Item {
    Item::handoff(summary, transcript.keep_after(Some(last_replaced), transcript.tip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_the_path_as_its_system_spells_it() {
        let cases = [
            ("file:///home/dev/tea%20shop", Some("/home/dev/tea shop")),
            ("file:///home/dev/a.rs#L3", Some("/home/dev/a.rs")),
            ("file:///c%3A/Users/dev/shop", Some(r"c:\Users\dev\shop")),
            ("file://server/share/shop", Some(r"\\server\share\shop")),
            ("vscode-remote://ssh-remote%2Bbox/srv/shop", Some("/srv/shop")),
            ("untitled:Untitled-1", None),
        ];
        for (url, path) in cases {
            assert_eq!(path_of_url(url).as_deref(), path);
        }
    }
}
