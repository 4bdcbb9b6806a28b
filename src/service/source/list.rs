//! `source/list`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, SourceKey, check_name};
use crate::agents::Format;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object};
use crate::model::time::Time;
use crate::service::Service;
use crate::service::paging::{self, Room};
use crate::store::KeptFile;

const LIST: &str = "source/list";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceListParams {
    pub format: Format,
    pub project: String,
    /// List this session's subagents, instead of the project's main transcripts.
    pub native_id: Option<String>,
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceListResult {
    /// In the order of their file names, imported ones included.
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

impl Service {
    pub fn list_sources(&self, params: SourceListParams) -> Result<SourceListResult> {
        let SourceListParams { format, project, native_id: parent, limit, cursor } = params;
        check_name("project", &project)?;
        parent.iter().try_for_each(|parent| check_name("nativeId", parent))?;
        let any = SourceKey { format, project: project.clone(), native_id: "any".to_owned(), subpath: None };
        let folder = any.file(&Object::default())?.project_folder;
        let folder = parent.as_ref().map_or(format!("{folder}/"), |parent| format!("{folder}/{parent}/"));
        let first: String = cursor.map(|cursor| paging::decode(LIST, &cursor)).transpose()?.unwrap_or_default();
        self.store().read(|reader| {
            let (mut sources, mut room) = (Vec::new(), Room::new(limit));
            for KeptFile { session, source, last_used } in reader.files_below(&folder, &first)? {
                let Some(native_id) =
                    parent.clone().or(reader.profile(&session)?.origin.map(|origin| origin.native_id))
                else {
                    continue;
                };
                let subpath = source.path.as_str().strip_prefix(&folder).and_then(|path| path.strip_suffix(".jsonl"));
                let subpath = parent.as_ref().and(subpath).map(str::to_owned);
                let key = SourceKey { native_id, subpath, ..any.clone() };
                // A fork keeps a file of the same name, and a session keeps its sidecars.
                let is_its_file = |address: Address| address.id == session && address.name == source.name;
                if source.size == 0 || !key.address(reader).is_ok_and(is_its_file) {
                    continue;
                }
                let SourceKey { native_id, subpath, .. } = key;
                let listed = ListedSource { session_id: session, native_id, subpath, hash: source.hash, last_used };
                if !room.take(Json::of(&listed).text().len()) {
                    return Ok(SourceListResult { sources, next_cursor: Some(paging::encode(LIST, &source.path)) });
                }
                sources.push(listed);
            }
            Ok(SourceListResult { sources, next_cursor: None })
        })
    }
}
