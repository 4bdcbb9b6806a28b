//! `project/relocate`: telling the store that a folder has moved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::attribute::{Change, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::project::{self, Projects, SessionFolder};
use crate::service::Service;
use crate::service::projects::{self, Viewpoint};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RelocateParams {
    /// The old folder, however it is spelled. Sessions in folders below it move too.
    pub from: String,
    pub to: String,
    /// Answer, but change nothing.
    pub dry_run: Option<bool>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RelocateResult {
    pub sessions: Vec<Relocated>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Relocated {
    pub session_id: SessionId,
    /// Its new folder on this machine.
    pub cwd: String,
}

impl Service {
    pub fn relocate(&self, params: RelocateParams) -> Result<RelocateResult> {
        let RelocateParams { from, to, dry_run } = params;
        for (field, folder) in [("from", &from), ("to", &to)] {
            if project::key(folder).is_empty() {
                return Err(Error::invalid_param(field, "must name a folder"));
            }
        }
        self.store().write(|writer| {
            let projects = projects::load(writer, Viewpoint::Moved(&from))?;
            let mut sessions = Vec::new();
            let has_synced = writer.has_synced()?;
            for (session_id, folder) in writer.folders(None)? {
                let keeps_cwd = has_synced && projects.is_foreign(&folder.path);
                let Some((cwd, after)) = relocated(&projects, folder, &from, &to, keeps_cwd) else { continue };
                if dry_run != Some(true) {
                    // The change gets the session's last time, so that it does not move its `updatedAt`.
                    let updated_at = writer.describe(writer.session(&session_id)?)?.updated_at;
                    writer.change_attributes(
                        &session_id,
                        vec![Change::new(key::CWD, &after.path)],
                        Some(&updated_at),
                    )?;
                    writer.change_attributes(&session_id, vec![after.to_change()], None)?;
                    writer.publish(&session_id, &writer.session(&session_id)?.log)?;
                }
                sessions.push(Relocated { session_id, cwd });
            }
            Ok(RelocateResult { sessions })
        })
    }
}

/// If the move concerns a session in `folder`: its new folder on this machine, and what it is to store.
///
/// A session that `keeps_cwd` only gains a sighting, because a sync would carry a new `cwd` to the machine that it came
/// from. Any other gets the new folder and remembers the old one, since there may be a machine that still has it.
fn relocated(
    projects: &Projects,
    mut folder: SessionFolder,
    from: &str,
    to: &str,
    keeps_cwd: bool,
) -> Option<(String, SessionFolder)> {
    let named = project::moved(&folder.path, from, to);
    if let Some(new) = &named
        && !keeps_cwd
    {
        if *new == folder.path {
            return None;
        }
        folder.path.clone_from(new);
        folder.add(projects::sight(new));
        return Some((new.clone(), folder));
    }
    let (old, before) = (projects.local_folder(&folder.path), folder.clone());
    let new = named.or_else(|| project::moved(&old, from, to))?;
    if project::key(&new) == project::key(&folder.path) && project::key(&old) == project::key(&new) {
        return None;
    }
    folder.replace(&old, projects::sight(&new));
    (folder != before).then_some((new, folder))
}
