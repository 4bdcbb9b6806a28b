//! `source/list`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SourceKey, check_name};
use crate::agents::Format;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object};
use crate::model::project::key;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::agent_configs::origin_agent;
use crate::service::paging::{self, Room};
use crate::service::projects::{self, Viewpoint};
use crate::store::{KeptFile, Reader};

const LIST: &str = "source/list";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceListParams {
    pub format: Format,
    pub project: String,
    /// List this session's subagents, instead of the project's main transcripts.
    pub native_id: Option<String>,
    /// Also list the forks of the project's sessions that have no lines of their own. `source/window` reads those.
    pub forks: Option<bool>,
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceListResult {
    /// In the order of their file names, imported and moved ones included.
    pub sources: Vec<ListedSource>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedSource {
    pub session_id: SessionId,
    pub native_id: String,
    pub subpath: Option<String>,
    /// It changes with the lines.
    pub hash: Hash,
    /// When the session was last appended to or otherwise used.
    pub last_used: Time,
}

/// By the path that the agent would give each file, below the project's folder.
type Listing = BTreeMap<String, ListedSource>;

impl Service {
    pub fn list_sources(&self, params: SourceListParams) -> Result<SourceListResult> {
        let SourceListParams { format, project, native_id: parent, forks, limit, cursor } = params;
        check_name("project", &project)?;
        if let Some(parent) = &parent {
            check_name("nativeId", parent)?;
        }
        let first: String = cursor.map(|cursor| paging::decode(LIST, &cursor)).transpose()?.unwrap_or_default();
        let key =
            SourceKey { format, project, native_id: parent.clone().unwrap_or_else(|| "any".to_owned()), subpath: None };
        let mut listing = self.store().read(|reader| match parent {
            Some(_) => subagents(reader, &key),
            None => main_transcripts(reader, &key, forks == Some(true)),
        })?;
        let (mut sources, mut room) = (Vec::new(), Room::new(limit));
        for (path, listed) in listing.split_off(&first) {
            if !room.take(Json::of(&listed).text().len()) {
                return Ok(SourceListResult { sources, next_cursor: Some(paging::encode(LIST, &path)) });
            }
            sources.push(listed);
        }
        Ok(SourceListResult { sources, next_cursor: None })
    }
}

/// `project` is any key of the project.
fn main_transcripts(reader: &Reader<'_>, project: &SourceKey, with_forks: bool) -> Result<Listing> {
    let folder = format!("{}/", project.file(&Object::default())?.project_folder);
    let (mut files, mut listing) = (reader.files_below(&folder)?, Listing::new());
    let keys = projects::load(reader, Viewpoint::Current)?.keys_where(|cwd| project.is_project_of(Some(cwd)));
    // A session that was moved here keeps its file under the old project.
    for (id, last_used) in reader.top_sessions_in(|cwd| project.is_project_of(Some(cwd)) || keys.contains(&key(cwd)))? {
        let kept = reader.files_of(&id)?;
        if with_forks && is_fork_of_agent(reader, &id, project)? {
            let head = reader.session(&id)?.log.state.head;
            let parts: Vec<&[u8]> =
                kept.iter().map(|file| &file.source.hash).chain([&head]).map(|hash| &hash.0[..]).collect();
            let (native_id, hash) = (id.to_string(), Hash::of_parts(&parts));
            listing
                .insert(native_id.clone(), ListedSource { session_id: id, native_id, subpath: None, hash, last_used });
        }
        files.extend(kept.into_iter().filter(|file| !file.source.path.as_str().starts_with(&folder)));
    }
    for file in files {
        let Some(origin) = reader.profile(&file.session)?.origin else { continue };
        let name = file.source.path.as_str().rsplit('/').next().unwrap_or_default().to_owned();
        let key = SourceKey { native_id: origin.native_id, ..project.clone() };
        listing.extend(listed(reader, key, file).map(|listed| (name, listed)));
    }
    Ok(listing)
}

/// Whether `id` is a fork of a session of the key's agent. Once the original is gone, nothing tells its agent, so every
/// agent lists the fork.
fn is_fork_of_agent(reader: &Reader<'_>, id: &SessionId, key: &SourceKey) -> Result<bool> {
    let profile = reader.profile(id)?;
    let (Some(original), None) = (profile.forked_from, profile.origin) else { return Ok(false) };
    let is_agents = origin_agent(reader, id)?.is_some_and(|agent| agent.name() == key.format.name());
    Ok(is_agents || reader.find(&original.session_id)?.is_none())
}

fn subagents(reader: &Reader<'_>, parent: &SourceKey) -> Result<Listing> {
    let (id, mut listing) = (parent.session(reader)?, Listing::new());
    let tree = if reader.find(&id)?.is_some() { reader.tree(&id)? } else { Vec::new() };
    for session in tree {
        for file in reader.files_of(&session.id)? {
            let below = file
                .source
                .path
                .as_str()
                .split_once(&format!("/{}/", parent.native_id))
                .map(|(_, below)| below.to_owned());
            let Some(subpath) = below.as_ref().and_then(|below| below.strip_suffix(".jsonl")) else { continue };
            let key = SourceKey { subpath: Some(subpath.to_owned()), ..parent.clone() };
            listing.extend(below.clone().zip(listed(reader, key, file)));
        }
    }
    Ok(listing)
}

/// `None` unless `key` names this very file. A fork keeps a file of the same name, and a session keeps its side files.
fn listed(reader: &Reader<'_>, key: SourceKey, file: KeptFile) -> Option<ListedSource> {
    let KeptFile { session, source, last_used } = file;
    let address = key.address(reader).ok()?;
    let SourceKey { native_id, subpath, .. } = key;
    (source.size > 0 && address.id == session && address.name == source.name).then_some(ListedSource {
        session_id: session,
        native_id,
        subpath,
        hash: source.hash,
        last_used,
    })
}
