//! `source/list`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SourceKey, check_name, project_folder};
use crate::formats::{Format, mirror};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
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
        let mut folder = project_folder("", format, &project)?;
        if let Some(parent) = &parent {
            check_name("nativeId", parent)?;
            folder.extend([parent.as_str(), "/"]);
        }
        let first: String = cursor.map(|cursor| paging::decode(LIST, &cursor)).transpose()?.unwrap_or_default();
        self.store().read(|reader| {
            let (mut sources, mut room) = (Vec::new(), Room::new(limit));
            for KeptFile { session, source, last_used } in reader.files_below(&folder, &first)? {
                let Some((native_id, subpath)) = mirror::parse_file_name(source.name.as_str()) else { continue };
                let (native_id, subpath) = (native_id.to_owned(), subpath.map(str::to_owned));
                let key = SourceKey { format, project: project.clone(), native_id, subpath };
                // A fork keeps a file of the same name, and a session keeps its sidecars.
                if source.size == 0 || key.subpath.is_some() != parent.is_some() || key.place(reader)?.id != session {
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
