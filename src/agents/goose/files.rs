//! Makes sessions of exports and early files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::document::{MESSAGES, export_in};
use super::identity::Identity;
use super::{EXPORTS, SESSIONS, message};
use crate::agents::kit::{AgentCopy, Detail, DiskFile, Findings, trees};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::json::{Node, Object};

/// A subagent is an export of its own, and joins its parent if that is in the same folder.
pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let mut folders = BTreeMap::<PathBuf, Vec<_>>::new();
    for file in files {
        match findings.note_failure(export_in(&file.input())) {
            Some(Some(export)) => {
                let identity = identity_of_export(&export.node().object());
                folders.entry(file.folder.path()).or_default().push((identity, file));
            }
            Some(None) => findings.add(early_session(&file).map(AgentCopy::into_tree)),
            None => {}
        }
    }
    for exports in folders.values() {
        let copies = exports.iter().filter_map(|(identity, file)| {
            let parent = identity.parent_among(exports.iter().map(|(other, _)| other));
            findings.note_failure(identity.copy(&format!("{EXPORTS}/{}.json", file.stem()), file.input(), parent))
        });
        let copies = copies.collect();
        findings.trees.extend(trees(copies));
    }
}

fn identity_of_export(export: &Object<'_>) -> Identity {
    let first = export.get(MESSAGES).items().next().map(Node::object).unwrap_or_default();
    Identity::new(&export.tag("id"), export, &first)
}

/// goose leaves the file as it is when it moves the session to its database, where that goes on.
fn early_session(file: &DiskFile) -> Result<AgentCopy> {
    let (input, native_id) = (file.input(), file.stem());
    let identify =
        |line: &Object<'_>| message::is_message(line).then(|| Identity::new(&native_id, &Object::default(), line));
    let identity = lines::find_in_records(&input, identify)?.ok_or_else(|| input.refuse(None, "it has no message"))?;
    let mut copy = identity.copy(&format!("{SESSIONS}/{native_id}.jsonl"), input, None)?;
    copy.search_context.detail = Some(Detail::Abridged);
    Ok(copy)
}
