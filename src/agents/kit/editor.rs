//! What VS Code and the editors that are built on it do alike.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::transcript::{AddedEntry, Transcript};
use super::walk::{self, DiskFile, FileOrFolder};
use crate::agents::AgentHome;
use crate::formats::lines;
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Content, Part, Thinking};
use crate::model::entry::{Item, Kept, Role};
use crate::model::json::{Json, Node, object};

/// Stands for the result of a call that has run. A call without any would be taken for an interrupted one.
pub const UNRECORDED_RESULT: &str = "[not recorded]";

/// Applies the variables that move the editors' folders on Linux and on Windows.
pub fn follow_variables(home: &mut AgentHome) {
    for (variable, usual) in [("XDG_CONFIG_HOME", ".config"), ("APPDATA", "AppData/Roaming")] {
        if let Some(named) = std::env::var_os(variable).filter(|named| Path::new(named).is_absolute()) {
            home.move_folder(usual, named.into());
        }
    }
}

/// Whether it is named like the database in which an editor keeps its state.
pub fn is_state_database(file: &DiskFile) -> bool {
    file.name().ends_with(".vscdb")
}

/// The file with this name in `folder`, unless it is a link or cannot be found.
pub fn file_in(folder: &Path, name: &str) -> Option<DiskFile> {
    let FileOrFolder::Folder(folder) = walk::open(folder).ok()? else { return None };
    folder.look_up(name).ok()?.files.pop()
}

/// The JSON in such a file.
pub fn document_in(folder: &Path, name: &str) -> Option<Json> {
    lines::document(&file_in(folder, name)?.input()).ok()?.ok()
}

/// The project that a folder in `workspaceStorage` belongs to. For a workspace of several, it is the folder that
/// holds the `.code-workspace` file.
pub fn project_folder(storage: &Path) -> Option<String> {
    let document = document_in(storage, "workspace.json")?;
    let workspace = document.node().object();
    path_of_uri(workspace.get("folder")).or_else(|| {
        let file = path_of_uri(workspace.get("workspace"))?;
        Some(file.strip_suffix(".code-workspace")?.rsplit_once(['/', '\\'])?.0.to_owned())
    })
}

/// The path in a URI, which is a string or an object. It is spelled as on the system that it comes from.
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

/// What the model has thought and said, unless both are blank.
pub fn reply(thinking: String, text: String) -> Option<Item> {
    let has_text = !text.trim().is_empty();
    if thinking.trim().is_empty() {
        return has_text.then(|| Item::message(Role::Assistant, text));
    }
    let mut blocks = vec![Part::Thinking(Thinking { text: thinking, ..Thinking::default() }).into()];
    blocks.extend(has_text.then(|| Block::text(text)));
    Some(Item::message(Role::Assistant, Content::Blocks(blocks)))
}

/// An event with words for the user, such as an error.
pub fn notice(name: &str, message: String) -> Item {
    Item::Event { name: name.to_owned(), data: Some(Json::of(&object! {"message": message})) }
}

/// A compaction, to follow the tip, whose `summary` stands for all up to and including `last_replaced`.
pub fn compaction(transcript: &Transcript<'_>, summary: String, last_replaced: AddedEntry) -> Item {
    let first_kept = transcript.branch(transcript.tip()).take_while(|&entry| entry > last_replaced).last();
    Item::handoff(summary, first_kept.map_or(Kept::Nothing {}, |first| Kept::From { keep_from: transcript.id(first) }))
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
