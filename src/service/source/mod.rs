//! `source/*`: an agent's own lines, kept as the source of an ordinary session and given back as they came.

mod append;
mod list;
mod read;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Service;
use super::purge::RemovalResult;
use super::task::Task;
use crate::formats::{Format, mirror};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::source::{SafePath, SourceInfo};
use crate::store::{Reader, StoredSession};

/// Names one transcript as its agent does.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceKey {
    /// Only `claude-code` is supported.
    pub format: Format,
    /// The name of the project's folder among the agent's files.
    pub project: String,
    pub native_id: String,
    /// A subagent's path below its session, such as `subagents/agent-1`. Absent for the main transcript.
    pub subpath: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceDeleteParams {
    pub key: SourceKey,
}

/// Where a key's lines are kept, or would be.
struct Place {
    id: SessionId,
    parent: Option<SessionId>,
    name: SafePath,
    path: SafePath,
}

/// A session that a key names, and its file if that has been started.
struct Holder {
    session: StoredSession,
    source: Option<SourceInfo>,
}

impl Service {
    pub fn delete_source(&self, params: SourceDeleteParams, task: &Task) -> Result<RemovalResult> {
        self.remove(task, |reader| {
            let session = reader.find(&params.key.place(reader)?.id)?;
            Ok(session.into_iter().map(|session| session.id).collect())
        })
    }
}

impl SourceKey {
    fn main(&self) -> Self {
        Self { subpath: None, ..self.clone() }
    }

    /// A session gets the id that an import would give it, unless another project's has taken that.
    fn place(&self, reader: &Reader<'_>) -> Result<Place> {
        let folder = project_folder("key.", self.format, &self.project)?;
        check_name("key.nativeId", &self.native_id)?;
        let main_path = format!("{folder}{}", mirror::file_name(&self.native_id, None));
        let name = mirror::file_name(&self.native_id, self.subpath.as_deref());
        let safe = |path: &str| SafePath::new(path).map_err(|why| Error::invalid_param("key.subpath", why));
        self.subpath.as_deref().map(safe).transpose()?;
        let (name, path) = (safe(&name)?, safe(&format!("{folder}{name}"))?);

        let imported = |subpath| SessionId::imported(&self.format.to_string(), &self.native_id, subpath);
        let (usual, apart) = (imported(""), imported("").in_project(&self.project));
        let is_apart = match reader.find(&usual)? {
            _ if reader.find(&apart)?.is_some() => true,
            // An erasure leaves no path to tell the project by.
            Some(taken) if !reader.profile(&usual)?.sources_dropped => {
                reader.sources(&taken.log)?.iter().all(|source| source.path.as_str() != main_path)
            }
            _ => false,
        };
        let (id, parent) = match (self.subpath.as_deref(), is_apart) {
            (None, false) => (usual, None),
            (None, true) => (apart, None),
            (Some(subpath), false) => (imported(subpath), Some(usual)),
            (Some(subpath), true) => (imported(subpath).under(&apart), Some(apart)),
        };
        let parent = parent.map(|parent| reader.own_continuation(parent)).transpose()?;
        Ok(Place { id: reader.own_continuation(id)?, parent, name, path })
    }
}

impl Place {
    fn holder(&self, reader: &Reader<'_>) -> Result<Option<Holder>> {
        let Some(session) = reader.find(&self.id)? else { return Ok(None) };
        if !session.is_trashed && reader.profile(&self.id)?.sources_dropped {
            return Err(Error::conflict(format!(
                "an erasure dropped the agent's own lines of session {}; export it to go on in a new session",
                self.id
            )));
        }
        let source = reader.sources(&session.log)?.into_iter().find(|source| source.name == self.name);
        Ok(Some(Holder { session, source }))
    }
}

/// `within` leads the names of the params in an error.
fn project_folder(within: &str, format: Format, project: &str) -> Result<String> {
    if format != Format::ClaudeCode {
        return Err(Error::invalid_param(format!("{within}format"), "must be `claude-code`"));
    }
    check_name(&format!("{within}project"), project).map(|()| mirror::folder(project))
}

/// An export makes a file or a folder of it.
fn check_name(field: &str, name: &str) -> Result<()> {
    let is_plain = !name.contains('/') && SafePath::new(name).is_ok();
    is_plain.then_some(()).ok_or_else(|| Error::invalid_param(field, format!("{name:?} is not a plain file name")))
}
