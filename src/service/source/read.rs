//! `source/read`.

use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SourceKey, StoredTranscript};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{self, Json};
use crate::service::Service;
use crate::service::paging::{self, Room};

const LIST: &str = "source/read";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceReadParams {
    pub key: SourceKey,
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceReadResult {
    /// Null if the key has no lines, or its session is in the trash.
    pub session_id: Option<SessionId>,
    /// Oldest first. An imported file's damaged lines are left out.
    pub lines: Vec<Json>,
    pub next_cursor: Option<String>,
}

/// How many bytes the earlier pages took, and their hash.
#[derive(Serialize, Deserialize)]
struct Start(u64, Hash);

impl Service {
    pub fn read_source(&self, params: SourceReadParams) -> Result<SourceReadResult> {
        let SourceReadParams { key, limit, cursor } = params;
        self.store().read(|reader| match key.address(reader)?.find_transcript(reader)? {
            Some(StoredTranscript { session, source: Some(source) }) if source.size > 0 && !session.is_trashed => {
                let page = page(reader.open_source(&session.log, &source), limit, cursor)?;
                Ok(SourceReadResult { session_id: Some(session.id), ..page })
            }
            _ => page(io::empty(), limit, cursor),
        })
    }
}

/// A page of the lines of `file`, without a session's id.
pub(super) fn page(file: impl Read, limit: Option<NonZeroU32>, cursor: Option<String>) -> Result<SourceReadResult> {
    let (mut file, mut hasher) = (BufReader::new(file), blake3::Hasher::new());
    if let Some(Start(bytes, hash)) = cursor.map(|cursor| paging::decode(LIST, &cursor)).transpose()? {
        hasher.update_reader(file.by_ref().take(bytes)).map_err(Error::storage)?;
        if Hash::from(hasher.finalize()) != hash {
            return Err(paging::stale());
        }
    }

    let mut page = SourceReadResult::default();
    let mut room = Room::new(limit);
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line).map_err(Error::storage)? > 0 {
        if let Some(object) = decode(&line) {
            if !room.take(object.text().len()) {
                page.next_cursor = Some(paging::encode(LIST, &Start(hasher.count(), hasher.finalize().into())));
                break;
            }
            page.lines.push(object);
        }
        hasher.update(&line);
        line.clear();
    }
    Ok(page)
}

fn decode(line: &[u8]) -> Option<Json> {
    let mut line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).to_vec();
    json::replace_lone_surrogates(&mut line);
    serde_json::from_slice(&line).ok().filter(|json: &Json| json.text().starts_with('{'))
}
