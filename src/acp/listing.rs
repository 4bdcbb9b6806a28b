//! Answers `session/list` and `session/delete`, from our database and from the agent's own sessions.

use std::cmp::Reverse;

use super::request::Request;
use super::wire::{Failure, Outcome};
use crate::model::error::ErrorKind;
use crate::model::json::{Json, Members, object, with_member};
use crate::service::sessions::get::SessionParams;
use crate::service::sessions::list::ListParams;

/// Our pages come first. The cursors of the agent's own pages start with this.
const AGENT_CURSOR: &str = "agent:";

pub fn list(request: &Request<'_>) -> Outcome {
    let params = request.params.node().object();
    let (cwd, cursor) = (params.get("cwd").string(), params.get("cursor").string());
    if let Some(cursor) = cursor.as_ref().and_then(|cursor| cursor.strip_prefix(AGENT_CURSOR)) {
        return Ok(list_unrecorded(request, Some(cursor))?.into_result());
    }
    let list_params = ListParams { cwd: cwd.clone(), cursor, ..ListParams::default() };
    let listed = match request.proxy.database.service().and_then(|service| service.list(list_params)) {
        Err(error) if error.kind == ErrorKind::Storage && request.peers.can_list => {
            tracing::warn!(%error, "only the agent's own sessions are listed");
            return Ok(list_unrecorded(request, None)?.into_result());
        }
        listed => listed?,
    };
    let service = request.proxy.database.service()?;
    let projects = service.projects()?;
    let sessions = listed.sessions.iter().filter_map(|session| {
        // An editor compares folders as text, and cannot open a session that has none.
        let cwd = cwd.clone().or_else(|| Some(projects.local_folder(session.cwd.as_ref()?)))?;
        let directories = service.additional_directories(&session.session_id);
        Some(Json::of(&object! {
            "additionalDirectories": directories.ok().filter(|directories| !directories.is_empty()),
            "sessionId": session.session_id, "cwd": cwd, "title": session.display_title, "updatedAt": session.updated_at,
        }))
    });
    let mut page = Page { sessions: sessions.collect(), next_cursor: listed.next_cursor };
    if page.next_cursor.is_none() && request.peers.can_list {
        match list_unrecorded(request, None) {
            Ok(more) => {
                page.sessions.extend(more.sessions);
                page.sessions.sort_by_cached_key(|session| {
                    Reverse(session.node().object().get("updatedAt").time().map(|time| time.instant()))
                });
                page.next_cursor = more.next_cursor;
            }
            Err(failure) => tracing::warn!(code = failure.code(), "the agent did not list its own sessions"),
        }
    }
    Ok(page.into_result())
}

struct Page {
    sessions: Vec<Json>,
    next_cursor: Option<String>,
}

impl Page {
    fn into_result(self) -> Json {
        Json::of(&object! {"sessions": self.sessions, "nextCursor": self.next_cursor})
    }
}

/// A page of the agent's own sessions, without those that we have or have deleted.
fn list_unrecorded(request: &Request<'_>, cursor: Option<&str>) -> Result<Page, Failure> {
    let result = request.call("session/list", &with_member(&request.params.node().object(), "cursor", &cursor))?;
    let result = result.node().object();
    let recorded =
        request.proxy.database.service().and_then(|service| service.recorded_sessions_of(&request.peers.agent));
    let recorded = recorded.unwrap_or_default();
    let sessions = result.get("sessions").array().into_iter();
    let sessions = sessions.filter(|session| !recorded.contains(&*session.object().tag("sessionId")));
    Ok(Page {
        sessions: sessions.map(|session| session.to_json()).collect(),
        next_cursor: result.get("nextCursor").str().map(|cursor| format!("{AGENT_CURSOR}{cursor}")),
    })
}

/// Moves our session to the trash, and has the agent delete its own if it can.
pub fn delete(request: &Request<'_>) -> Outcome {
    let Request { proxy, peers, .. } = request;
    let id = request.session_id()?;
    let service = proxy.database.service()?;
    let done = Json::of(&Members::default());
    if !service.has_session(&id)? {
        return if peers.can_delete { request.call_for("session/delete", id.as_str()) } else { Ok(done) };
    }
    let open = proxy.session_of_editor(id.as_str());
    if let Some(session) = &open {
        proxy.close(session);
    }
    let _ownership = proxy.database.lock_session(&id)?;
    let link = service.saved(&id).ok().flatten().and_then(|saved| saved.link).filter(|link| link.agent == peers.agent);
    service.delete(SessionParams { session_id: id })?;

    let agent_id = open.as_ref().map(|session| session.agent_id.clone()).or(link.map(|link| link.agent_session_id));
    let method = if peers.can_delete {
        "session/delete"
    } else if open.is_some() && peers.can_close {
        "session/close"
    } else {
        return Ok(done);
    };
    if let Some(agent_id) = agent_id
        && let Err(failure) = request.call_for(method, &agent_id)
    {
        tracing::warn!(code = failure.code(), "the agent has kept its copy of a deleted session");
    }
    Ok(done)
}
