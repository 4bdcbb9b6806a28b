//! `search_sessions` and `list_sessions`.

use serde::Deserialize;

use super::call::{Call, Scope};
use super::reply::{self, QuotedHistory};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::json::Json;
use crate::service::queries::search::Relation;
use crate::service::recall::{FoundSession, Recall, ShownHit, Sought};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchArguments {
    query: Option<String>,
    file: Option<String>,
    commit: Option<String>,
    #[serde(default)]
    all_projects: Scope,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ListArguments {
    cursor: Option<String>,
    #[serde(default)]
    all_projects: Scope,
}

pub fn search(call: &Call, SearchArguments { query, file, commit, all_projects }: SearchArguments) -> Result<String> {
    if query.is_none() && file.is_none() && commit.is_none() {
        let message = "give `query`, `file` or `commit`; list_sessions shows the latest sessions without any";
        return Err(Error::new(ErrorKind::InvalidParams, message));
    }
    let recall = call.open(all_projects)?;
    let found = recall.search(Sought { query, file, commit }, &call.task)?;
    if found.sessions.is_empty() {
        return Ok(empty_reply("No session matches", all_projects, &recall));
    }
    let (mut history, mut has_more) = (QuotedHistory::default(), found.has_more);
    for text in found.sessions.iter().map(describe_hits) {
        if text.len() > history.room() {
            has_more = true;
            break;
        }
        history.add(&text);
    }
    let mut remarks = vec!["To read on, call read_session with a sessionId, and an entryId as `around`.".to_owned()];
    if has_more {
        remarks.push("More sessions match. A narrower search shows others.".to_owned());
    }
    remarks.extend(remark_on_caller(&recall));
    Ok(history.into_reply(&remarks))
}

pub fn list(call: &Call, ListArguments { cursor, all_projects }: ListArguments) -> Result<String> {
    let recall = call.open(all_projects)?;
    let sessions = recall.list(cursor.as_deref())?;
    if sessions.is_empty() {
        return Ok(empty_reply("There are no sessions", all_projects, &recall));
    }
    let (mut history, mut next) = (QuotedHistory::default(), None);
    for (session, cursor) in sessions {
        let text = reply::heading(&session) + "\n";
        if text.len() > history.room() {
            break;
        }
        history.add(&text);
        next = cursor;
    }
    let mut remarks = Vec::from_iter(remark_on_caller(&recall));
    if let Some(cursor) = next {
        remarks.push(format!("For older sessions, call list_sessions with cursor: \"{cursor}\""));
    }
    Ok(history.into_reply(&remarks))
}

fn describe_hits(found: &FoundSession) -> String {
    let mut text = reply::heading(&found.session);
    text.extend(found.hits.iter().map(describe_hit));
    if found.other_hits > 0 {
        text += &format!("- and {} more\n", found.other_hits);
    }
    text + "\n"
}

fn describe_hit(hit: &ShownHit) -> String {
    let what = match hit.relation {
        Some(Relation::Committed) => "made the commit".to_owned(),
        Some(Relation::LikelyCommitted) => "likely in the commit, as it changed this file shortly before".to_owned(),
        Some(Relation::Changed) => "changed the file".to_owned(),
        Some(Relation::Read) => "read the file".to_owned(),
        None => Json::of(&hit.speaker).node().to_plain_text(),
    };
    let when = hit.at.as_ref().map(|at| format!(", {}", at.to_minute())).unwrap_or_default();
    format!("- entryId: {} ({what}{when})\n  {}\n", hit.entry_id, reply::line(&hit.text))
}

fn empty_reply(finding: &str, scope: Scope, recall: &Recall) -> String {
    let place = match scope {
        Scope::ThisProject => "in this project. With `allProjects`, the user's other projects count too.",
        Scope::AllProjects => "in any project.",
    };
    let mut lines = vec![format!("{finding} {place}")];
    lines.extend(remark_on_caller(recall));
    lines.join("\n")
}

/// Results leave out the caller's session. This names it, because the model may want to read it after a compaction.
fn remark_on_caller(recall: &Recall) -> Option<String> {
    recall.callers_session().map(|id| format!("Your own session, {}, is left out.", Json::of(id)))
}
