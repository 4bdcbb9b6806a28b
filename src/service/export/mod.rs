//! `session/export`.

mod bundle;

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use super::task::{Task, TaskEvent};
use crate::formats::Format;
use crate::formats::output::{self, PendingFile};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;

/// From this many records on, other calls should not wait for an export.
const LENGTHY_RECORDS: u64 = 2_000;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExportParams {
    pub session_id: SessionId,
    /// The file to write.
    pub path: Option<PathBuf>,
    /// Return the file as `content`, instead of writing it to `path`.
    pub inline: Option<bool>,
    /// The default is `bundle`.
    pub format: Option<Format>,
    /// Replace files that exist.
    pub overwrite: Option<bool>,
    /// Report progress with `$/progress` under this token.
    pub work_done_token: Option<Json>,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExportResult {
    /// What was written, the main file first.
    pub files: Vec<String>,
    /// What the format could not hold.
    pub losses: Vec<String>,
    /// The file, for an inline export.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

impl Service {
    pub fn export(&self, params: ExportParams, task: &Task) -> Result<ExportResult> {
        if params.format.is_some_and(|format| format != Format::Bundle) {
            return Err(Error::invalid_param("format", "can be imported, but not exported"));
        }
        if params.path.is_some() == (params.inline == Some(true)) {
            return Err(Error::invalid_param("path", "give either `path` or `inline`"));
        }
        let overwrite = params.overwrite == Some(true);
        self.own_store()?.read(|reader| {
            let tree = reader.tree(&params.session_id)?;
            // This transaction's snapshot is all that the export sees from here on.
            task.tell(TaskEvent::Concerns(HashSet::new()));
            if tree.iter().map(|session| session.log.state.records).sum::<u64>() > LENGTHY_RECORDS {
                task.tell(TaskEvent::Lengthy);
            }
            let Some(path) = params.path else {
                let content = output::inline(|out| bundle::write(reader, &tree, out, task))?;
                return Ok(ExportResult { content: Some(content), ..ExportResult::default() });
            };
            if !overwrite {
                output::refuse_existing(&path)?;
            }
            let path = PendingFile::write(&path, |out| bundle::write(reader, &tree, out, task))?.commit(overwrite)?;
            Ok(ExportResult { files: vec![path.to_string_lossy().into_owned()], ..ExportResult::default() })
        })
    }
}
