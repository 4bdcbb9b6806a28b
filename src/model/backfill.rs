//! Which member of a registry a session belongs to, where its binding was never stored.

use schemars::JsonSchema;
use serde::Deserialize;

use super::project;
use super::session::Session;

/// Somebody whom sessions are bound to, such as a staff member.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    /// The binding's value.
    pub id: String,
    pub name: String,
    pub worktree: Option<String>,
    pub cwd: Option<String>,
}

/// The ids of the members whose name is the session's title and whose worktree or folder is its own.
///
/// A session's worktree is `worktreePath` in its metadata. `local_cwd` is where its folder is on this machine.
pub fn candidates(session: &Session, local_cwd: &Option<String>, registry: &[Member]) -> Vec<String> {
    let key = |folder: &Option<String>| folder.as_deref().filter(|folder| !folder.is_empty()).map(project::key);
    let same = |a: &Option<String>, b: &Option<String>| key(a).is_some() && key(a) == key(b);
    let worktree = session.metadata.as_ref().and_then(|metadata| metadata.node().object().get("worktreePath").string());
    let matching = registry.iter().filter(|member| {
        let is_there = same(&member.worktree, &worktree)
            || [&session.cwd, local_cwd].iter().any(|cwd| same(&member.worktree, cwd) || same(&member.cwd, cwd));
        !member.id.is_empty() && session.title.as_ref() == Some(&member.name) && is_there
    });
    let mut ids: Vec<_> = matching.map(|member| member.id.clone()).collect();
    ids.sort();
    ids.dedup();
    ids
}
