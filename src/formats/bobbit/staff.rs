//! bobbit's `staff.json`, from which a missing `staffId` can be filled in.

use crate::formats::findings::Findings;
use crate::formats::lines;
use crate::formats::walk::Folder;
use crate::model::backfill::Member;
use crate::model::error::Result;
use crate::model::json::Node;

impl Findings {
    /// The staff that lies beside the bobbit registries, pooled as bobbit pools it.
    pub fn bobbit_staff(&self) -> Result<Vec<Member>> {
        self.bobbit_states.iter().map(staff).collect::<Result<Vec<_>>>().map(|each| each.concat())
    }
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
