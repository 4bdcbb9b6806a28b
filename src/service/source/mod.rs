//! `source/*`: lets an agent's SDK keep its transcript files in Threadkeep.
//!
//! The SDK appends and reads lines in the agent's own format. We keep them as the source of an ordinary session, give
//! them back as they came, and read them into entries as an import would.

mod append;
mod list;
mod read;
mod seen_lines;
mod window;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use super::task::Task;
use super::upkeep::purge::RemovalResult;
use crate::agents::{Agent, Format, TranscriptFile, TranscriptKey};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Object;
use crate::model::link::Link;
use crate::model::source::{SafePath, SourceInfo};
use crate::service::projects;
use crate::store::{Log, Reader, StoredSession};

/// Names one transcript as its agent does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceKey {
    /// An agent that keeps a session as one file of lines.
    pub format: Format,
    /// The name of the project's folder among the agent's files.
    pub project: String,
    pub native_id: String,
    /// A subagent's path below its session, such as `subagents/agent-1`. Absent for the main transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subpath: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceDeleteParams {
    pub key: SourceKey,
}

/// Where a key's lines are kept, or would be.
struct Address {
    agent: &'static dyn Agent,
    id: SessionId,
    /// Present if the key names a copy that we wrote of the session.
    written: Option<Link>,
    native_id: String,
    parent: Option<SessionId>,
    name: SafePath,
    path: SafePath,
    /// The session's id according to the line that a new file would start with.
    recorded_id: Option<String>,
}

/// A session that a key names, and its file if that has been started.
struct StoredTranscript {
    session: StoredSession,
    source: Option<SourceInfo>,
}

impl Service {
    pub fn delete_source(&self, params: SourceDeleteParams, task: &Task) -> Result<RemovalResult> {
        self.remove(task, |reader| {
            let session = reader.find(&params.key.session(reader)?)?;
            Ok(session.into_iter().map(|session| session.id).collect())
        })
    }
}

impl SourceKey {
    fn agent(&self) -> Result<&'static dyn Agent> {
        self.format.agent().ok_or_else(|| Error::invalid_param("key.format", "must name an agent"))
    }

    /// The file that the agent keeps for it, if that starts with `first_line`.
    fn file(&self, first_line: &Object<'_>) -> Result<TranscriptFile> {
        check_name("key.project", &self.project)?;
        check_name("key.nativeId", &self.native_id)?;
        let (agent, subpath) = (self.agent()?, self.subpath.as_deref());
        let key = TranscriptKey { project: &self.project, native_id: &self.native_id, subpath };
        agent.transcript_file(&key, first_line).ok_or_else(|| {
            match agent.transcript_file(&TranscriptKey { subpath: None, ..key }, first_line) {
                Some(_) => Error::invalid_param("key.subpath", format!("{} has no such files", agent.name())),
                None => Error::invalid_param("key.format", format!("{} keeps no file of lines", agent.name())),
            }
        })
    }

    fn main(&self) -> Self {
        Self { subpath: None, ..self.clone() }
    }

    /// The session that this key names. A session without lines of its own, such as a fork, is named by its session id.
    fn session(&self, reader: &Reader<'_>) -> Result<SessionId> {
        let id = self.address(reader)?.id;
        match SessionId::try_from(self.native_id.clone()) {
            Ok(by_own_id)
                if self.subpath.is_none() && reader.find(&id)?.is_none() && reader.find(&by_own_id)?.is_some() =>
            {
                Ok(by_own_id)
            }
            _ => Ok(id),
        }
    }

    /// Whether the agent would look for a session in the folder `cwd` under this key's project.
    fn is_project_of(&self, cwd: Option<&str>) -> bool {
        let agent = self.format.agent();
        agent.zip(cwd).and_then(|(agent, cwd)| agent.project_of(cwd)).is_some_and(|project| project == self.project)
    }

    /// The same for a session's own folder, which may have another path on this machine.
    fn has_session_in(&self, reader: &Reader<'_>, cwd: Option<&str>) -> Result<bool> {
        Ok(self.is_project_of(cwd) || self.is_project_of(projects::local_folder(reader, cwd)?.as_deref()))
    }

    /// Finds where this key's lines are kept. A session gets the id that an import would give it, unless a session of
    /// another project has that id already.
    fn address(&self, reader: &Reader<'_>) -> Result<Address> {
        self.address_for(reader, &Object::default())
    }

    fn address_for(&self, reader: &Reader<'_>, first_line: &Object<'_>) -> Result<Address> {
        let file = self.file(first_line)?;
        let safe = |path: &str| SafePath::new(path).map_err(|why| Error::invalid_param("key.subpath", why));
        self.subpath.as_deref().map(safe).transpose()?;
        let (name, path) = (safe(&file.name)?, safe(&file.path)?);

        let imported = |subpath| SessionId::imported(self.format.name(), &self.native_id, subpath);
        let (usual, project_id) = (imported(""), imported("").in_project(&self.project));
        let uses_project_id = match reader.find(&usual)? {
            _ if reader.find(&project_id)?.is_some() => true,
            Some(_) if self.has_session_in(reader, reader.profile(&usual)?.cwd.as_deref())? => false,
            // An erasure leaves no path to tell the project by.
            Some(existing) if !reader.profile(&usual)?.sources_dropped => reader
                .sources(&existing.log)?
                .iter()
                .all(|source| source.path.names_below(&file.project_folder).is_none()),
            _ => false,
        };
        let id = match (self.subpath.as_deref(), uses_project_id) {
            (None, false) => usual,
            (None, true) => project_id,
            (Some(subpath), false) => imported(subpath),
            (Some(subpath), true) => imported(subpath).under(&project_id),
        };
        let native_id =
            self.subpath.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or(&self.native_id).to_owned();
        let parent = self.subpath.as_ref().map(|_| self.main().session(reader)).transpose()?;
        let written = match reader.find(&id)? {
            None => reader.links_to(&id)?.into_iter().find(|link| link.written.is_some()),
            Some(_) => None,
        };
        Ok(Address {
            agent: self.agent()?,
            id: reader.local_continuation(written.as_ref().map_or(id, |link| link.session.clone()))?,
            written,
            native_id,
            parent,
            name,
            path,
            recorded_id: file.recorded_id,
        })
    }
}

impl StoredTranscript {
    fn file(&self) -> Option<(&Log, &SourceInfo)> {
        Some((&self.session.log, self.source.as_ref()?))
    }
}

impl Address {
    /// The name under which the session keeps the file.
    fn kept_name(&self) -> SafePath {
        self.written.as_ref().map_or(self.name.clone(), |link| link.source_name(&self.name))
    }

    /// Whether an erasure has dropped the file. A copy that was written after that is kept again.
    fn has_lost_lines(&self, reader: &Reader<'_>) -> Result<bool> {
        let Some(session) = reader.find(&self.id)? else { return Ok(false) };
        if !reader.profile(&self.id)?.sources_dropped {
            return Ok(false);
        }
        let erasures = reader.erasure_count(&self.id, &session.log)?;
        Ok(self.written.as_ref().is_none_or(|link| link.predates(erasures)))
    }

    fn find_transcript(&self, reader: &Reader<'_>) -> Result<Option<StoredTranscript>> {
        let Some(session) = reader.find(&self.id)? else { return Ok(None) };
        if self.has_lost_lines(reader)? {
            return Err(Error::conflict(format!(
                "an erasure dropped the agent's own lines of session {}; source/window gives new ones to go on in",
                self.id
            )));
        }
        let source = reader.sources(&session.log)?.into_iter().find(|source| source.name == self.kept_name());
        Ok(Some(StoredTranscript { session, source }))
    }
}

/// Checks that `name` is a plain file name, since an export makes a file or a folder of it.
fn check_name(field: &str, name: &str) -> Result<()> {
    let is_plain = !name.contains('/') && SafePath::new(name).is_ok();
    if !is_plain {
        return Err(Error::invalid_param(field, format!("{name:?} is not a plain file name")));
    }
    Ok(())
}
