//! `search_sessions` and `list_sessions`.

use serde::Deserialize;

use super::Call;
use super::reply::{self, History};
use super::tools::Scope;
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
        return Ok(nothing("No session matches", all_projects, &recall));
    }
    let (mut history, mut has_more) = (History::default(), found.has_more);
    for text in found.sessions.iter().map(describe_hits) {
        if text.len() > history.room() {
            has_more = true;
            break;
        }
        history.add(&text);
    }
    let mut remarks = vec!["To read on, call read_session with a sessionId, and an entryId as `around`.".to_owned()];
    remarks.extend(has_more.then(|| "More sessions match. A narrower search shows others.".to_owned()));
    remarks.extend(own_session(&recall));
    Ok(history.into_reply(&remarks))
}

pub fn list(call: &Call, ListArguments { cursor, all_projects }: ListArguments) -> Result<String> {
    let recall = call.open(all_projects)?;
    let sessions = recall.list(cursor.as_deref())?;
    if sessions.is_empty() {
        return Ok(nothing("There are no sessions", all_projects, &recall));
    }
    let (mut history, mut next) = (History::default(), None);
    for (session, cursor) in sessions {
        let text = reply::heading(&session) + "\n";
        if text.len() > history.room() {
            break;
        }
        history.add(&text);
        next = cursor;
    }
    let older = next.map(|cursor| format!("For older sessions, call list_sessions with cursor: \"{cursor}\""));
    Ok(history.into_reply(&Vec::from_iter(own_session(&recall).into_iter().chain(older))))
}

fn describe_hits(found: &FoundSession) -> String {
    let mut text = reply::heading(&found.session);
    text.extend(found.hits.iter().map(describe_hit));
    text.extend((found.other_hits > 0).then(|| format!("- and {} more\n", found.other_hits)));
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

fn nothing(finding: &str, scope: Scope, recall: &Recall) -> String {
    let place = match scope {
        Scope::ThisProject => "in this project. With `allProjects`, the user's other projects count too.",
        Scope::AllProjects => "in any project.",
    };
    Vec::from_iter([format!("{finding} {place}")].into_iter().chain(own_session(recall))).join("\n")
}

/// The model may still want to read it, as after a compaction.
fn own_session(recall: &Recall) -> Option<String> {
    recall.own_session().map(|id| format!("Your own session, {}, is left out.", Json::of(id)))
}
