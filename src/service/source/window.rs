//! `source/window`: the lines that make an agent see a session's window, whatever has happened to the session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::read::{SourceReadResult, page};
use super::{SourceKey, StoredTranscript};
use crate::agents::AgentHome;
use crate::agents::kit::LaunchConfig;
use crate::formats::scratch::Scratch;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::link::Link;
use crate::model::merge::index_after;
use crate::model::record::Op;
use crate::model::source::SourceInfo;
use crate::service::Service;
use crate::service::agent_configs::AgentConfigs;
use crate::service::conversation::window::{WindowEntries, window_of};
use crate::service::export::agent::{Purpose, Target, prepare};
use crate::service::task::Task;
use crate::store::{Reader, StoredSession};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceWindowParams {
    /// For a session without lines of its own, such as a fork, `nativeId` is the session's id.
    pub key: SourceKey,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceWindowResult {
    /// Null if the key names no session, or one in the trash.
    pub session_id: Option<SessionId>,
    /// Where the lines that follow these are to be appended.
    pub key: SourceKey,
    pub lines: Vec<Json>,
    /// If false, the first append to `key` must begin with `lines`.
    pub is_kept: bool,
    pub next_cursor: Option<String>,
}

impl Service {
    pub fn source_window(&self, params: SourceWindowParams) -> Result<SourceWindowResult> {
        let (result, new_link) = self.store().read(|reader| window_lines(reader, params))?;
        if let Some(link) = new_link {
            self.store().write(|writer| writer.save_link(&link))?;
        }
        Ok(result)
    }
}

/// Also returns the link by which appends will find the session, if the lines are a new conversion.
fn window_lines(reader: &Reader<'_>, params: SourceWindowParams) -> Result<(SourceWindowResult, Option<Link>)> {
    let SourceWindowParams { key, cursor } = params;
    let session = reader.find(&key.session(reader)?)?.filter(|session| !session.is_trashed);
    let result = |key, is_kept, SourceReadResult { lines, next_cursor, .. }| {
        let session_id = session.as_ref().map(|session| session.id.clone());
        SourceWindowResult { session_id, key, lines, is_kept, next_cursor }
    };
    let Some(session) = &session else { return Ok((result(key, true, page(std::io::empty(), None, cursor)?), None)) };
    if let Some((key, source)) = current_copy(reader, &key, session)? {
        return Ok((result(key, true, page(reader.open_source(&session.log, &source), None, cursor)?), None));
    }
    if WindowEntries::new(reader, &session.log, window_of(reader, &session.log, None)?).next().transpose()?.is_none() {
        return Ok((result(key, true, page(std::io::empty(), None, cursor)?), None));
    }

    let program =
        key.format.program().ok_or_else(|| Error::invalid_param("key.format", "its lines cannot be written"))?;
    let scratch = Scratch::inside(&std::env::temp_dir()).map_err(Error::export)?;
    let described = reader.describe(session.clone())?;
    let config = described.config.clone().unwrap_or_default();
    let source = AgentConfigs::load(reader, &session.id)?.source_of(&config, program);
    let home = AgentHome::at(scratch.path().to_owned());
    // The SDK's caller chooses the model.
    let choice = LaunchConfig::new(program, program.read_settings(&home)?, config, source, true);
    let target = Target { program, choice, home, cwd: None, purpose: Purpose::Lines, max_tokens: None, context: 0 };
    let prepared = prepare(reader, std::slice::from_ref(session), described, target, None, &Task::default())?;
    let lines = page(prepared.open_main_file()?, None, cursor)?;
    let (native_id, link) = prepared.into_link(reader)?;
    Ok((result(SourceKey { native_id, subpath: None, ..key }, false, lines), link))
}

/// A kept file that says all that the session does, with its key.
fn current_copy(
    reader: &Reader<'_>,
    key: &SourceKey,
    session: &StoredSession,
) -> Result<Option<(SourceKey, SourceInfo)>> {
    let mut keys = vec![key.clone()];
    // A partial entry changes without a record, so no conversion of it can be trusted to be current.
    if key.subpath.is_none() && reader.partial_states(&session.id)?.is_empty() {
        let links =
            reader.links_of(&session.id)?.into_iter().filter(|link| link.agent.as_deref() == Some(key.format.name()));
        keys.extend(
            links.filter_map(|link| link.written?.native_id).map(|native_id| SourceKey { native_id, ..key.clone() }),
        );
    }
    let infos = reader.record_infos(&session.log)?;
    for key in keys {
        let address = key.address(reader)?;
        if key.subpath.is_none() && address.has_lost_lines(reader)? {
            continue;
        }
        let Some(StoredTranscript { source: Some(source), .. }) = address.find_transcript(reader)? else { continue };
        // A running agent's later lines cover the whole log again, but know nothing of a caller's exclusion.
        let since = index_after(&infos, address.written.as_ref().map_or(0, Link::start));
        let has_exclusion = infos[since..]
            .iter()
            .any(|record| matches!(record.header.op, Op::Exclude { .. }) && !record.could_be_read());
        let covers_all = source.covers.is_none_or(|covers| covers.records == session.log.state.conversation_length);
        // A `subpath` names a subagent's lines. They are not part of the main conversation, so a change
        // to its window does not make them stale.
        if key.subpath.is_some() || address.id == session.id && covers_all && !has_exclusion {
            return Ok(Some((key, source)));
        }
    }
    Ok(None)
}
