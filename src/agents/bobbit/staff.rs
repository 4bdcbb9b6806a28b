//! bobbit's `staff.json`, from which a missing `staffId` can be filled in.

use super::Bobbit;
use crate::agents::Agent;
use crate::agents::kit::{DiskFile, Folder, MemberList};
use crate::formats::lines;
use crate::model::backfill::Member;
use crate::model::error::Result;
use crate::model::json::Node;

pub fn beside(registry: &DiskFile) -> MemberList {
    let folder = registry.folder.clone();
    MemberList { agent: Bobbit.name(), binding: "staffId", read: Box::new(move || staff(&folder)) }
}

/// The staff of the state folder `folder`; none if it has no such file.
fn staff(folder: &Folder) -> Result<Vec<Member>> {
    let Some(input) = folder.look_up("staff.json")?.files.pop().map(|file| file.input()) else { return Ok(Vec::new()) };
    let document = lines::document(&input)?.ok();
    let rows = document.as_ref().and_then(|document| document.node().as_array());
    let rows = rows.ok_or_else(|| input.refuse(None, "the file is not a JSON array"))?;
    let members = rows.into_iter().map(Node::object).filter_map(|row| {
        let text = |key| row.get(key).string();
        Some(Member { id: text("id")?, name: text("name")?, worktree: text("worktreePath"), cwd: text("cwd") })
    });
    Ok(members.collect())
}
