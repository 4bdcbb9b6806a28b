//! Answers `session/load` and `session/resume`.
//!
//! We ask the agent to load or resume its own session. If it cannot, we start a new one, and give it a transcript.
//!
//! The editor hears nothing of a session until its settings are restored, so a failure leaves no trace there.

use std::sync::atomic::Ordering;

use super::from_agent::{deliver, show_warnings};
use super::mapping::recorder::Recorder;
use super::mapping::settings::OfferedSettings;
use super::mapping::{is_conversation, start_of, transcript};
use super::request::Request;
use super::session::{AgentReplay, Session};
use super::wire::{self, Failure, Message};
use super::{lock, restore};
use crate::model::error::{Error, ErrorKind};
use crate::model::id::SessionId;
use crate::model::json::{Json, object, with_member};
use crate::model::recording::{AcpLink, Memory};
use crate::service::conversation::entries::EntriesParams;
use crate::service::recording::ownership::Ownership;
use crate::service::recording::record::Saved;

/// How agents say that they have no such session, where they do not use the code for it.
const SESSION_GONE_PHRASES: [&str; 7] = [
    "not found",
    "no such session",
    "unknown session",
    "invalid session",
    "no previous session",
    "no conversation found",
    "no rollout found",
];

/// Whether the editor wants to be sent the conversation so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum History {
    Replayed,
    Omitted,
}

/// The ACP method with which the agent has opened its side of a session.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OpenMethod {
    Load,
    Resume,
    New,
}

/// The agent's side of a session.
struct Opened {
    opened_by: OpenMethod,
    agent_id: String,
    result: Json,
}

pub fn answer(request: &Request<'_>, history: History) {
    let answered = request.session_id().map_err(Failure::from).and_then(|id| {
        if let Some(session) = request.proxy.session_of_editor(id.as_str()) {
            return show_again(request, &session, history);
        }
        request.proxy.opening_count.fetch_add(1, Ordering::SeqCst);
        let answered = open(request, &id, history);
        request.proxy.end_opening(&mut lock(&request.proxy.held_updates));
        answered
    });
    if let Err(failure) = answered {
        request.answer(&Err(failure));
    }
}

/// The agent still has the session open, and only the editor has forgotten it.
fn show_again(request: &Request<'_>, session: &Session, history: History) -> Result<(), Failure> {
    if history == History::Replayed {
        session.commit_all(&request.proxy.database);
        replay(request, &session.id)?;
    }
    let result = session.state().recorder.offer().written_into(&Json::null());
    request.answer(&Ok(result));
    Ok(())
}

fn open(request: &Request<'_>, id: &SessionId, history: History) -> Result<(), Failure> {
    let proxy = request.proxy;
    let ownership = proxy.database.lock_session(id)?;
    let saved = match proxy.database.service() {
        Ok(service) => service.saved(id)?,
        Err(_) if native_open_method(request, history).is_some() => None,
        Err(error) => return Err(error.into()),
    };
    let opened = match &saved {
        Some(saved) => {
            proxy.database.mark_crashed_turn(id);
            reopen(request, saved, history)?
        }
        None => {
            let unknown = || Error::not_found(format!("there is no session {id}"));
            open_natively(request, native_open_method(request, history).ok_or_else(unknown)?, id.as_str())?
        }
    };
    let session = match &saved {
        Some(saved) => continue_session(request, saved, &opened, history, ownership),
        None => Ok(adopt_session(request, id, &opened, ownership)),
    };
    let answered = session.map(|session| answer_with_session(request, session, &opened, history));
    if answered.is_err() {
        abandon(request, &opened.agent_id);
        if request.peers.can_close {
            let _ = request.call("session/close", &object! {"sessionId": opened.agent_id});
        }
    }
    lock(&proxy.editor_ids_while_loading).remove(&opened.agent_id);
    answered
}

/// Chooses between the agent's `session/load` and `session/resume`, if it has either.
fn native_open_method(request: &Request<'_>, history: History) -> Option<OpenMethod> {
    let load = request.peers.can_load.then_some(OpenMethod::Load);
    let resume = request.peers.can_resume.then_some(OpenMethod::Resume);
    if history == History::Replayed { load.or(resume) } else { resume.or(load) }
}

/// Asks the agent to open the session that we have recorded. If the agent no longer has it, it starts a new one.
fn reopen(request: &Request<'_>, saved: &Saved, history: History) -> Result<Opened, Failure> {
    let link = saved.link.as_ref().filter(|link| {
        let is_in_use = request.proxy.session_of_agent(&link.agent_session_id).is_some();
        link.agent == request.peers.agent && link.memory != Memory::Lacking && !is_in_use
    });
    if let Some((link, method)) = link.zip(native_open_method(request, history)) {
        match open_natively(request, method, &link.agent_session_id) {
            Err(failure) if is_gone(request, &failure, saved, &link.agent_session_id) => {}
            outcome => return outcome,
        }
    }
    let params = with_member(&with_servers(request).node().object(), "sessionId", &Json::null());
    let result = request.call("session/new", &params)?;
    let agent_id = result.node().object().get("sessionId").string();
    let agent_id = agent_id.ok_or_else(|| Error::new(ErrorKind::Internal, "the agent's new session has no id"))?;
    lock(&request.proxy.editor_ids_while_loading).insert(agent_id.clone(), saved.session.session_id.to_string());
    Ok(Opened {
        opened_by: OpenMethod::New,
        agent_id,
        result: with_member(&result.node().object(), "sessionId", &Json::null()),
    })
}

fn open_natively(request: &Request<'_>, opened_by: OpenMethod, agent_id: &str) -> Result<Opened, Failure> {
    lock(&request.proxy.editor_ids_while_loading).insert(agent_id.to_owned(), request.session_id()?.to_string());
    let method = if opened_by == OpenMethod::Load { "session/load" } else { "session/resume" };
    let outcome = request.call(method, &with_member(&with_servers(request).node().object(), "sessionId", &agent_id));
    let result = outcome.inspect_err(|_| abandon(request, agent_id))?;
    Ok(Opened { opened_by, agent_id: agent_id.to_owned(), result })
}

/// A resume may leave out the list of servers, which the other two methods need.
fn with_servers(request: &Request<'_>) -> Json {
    let params = request.params.node().object();
    if params.has("mcpServers") { request.params.clone() } else { with_member(&params, "mcpServers", &[(); 0]) }
}

/// Drops all updates, held or still to come, for a session of the agent's that failed to open.
fn abandon(request: &Request<'_>, agent_id: &str) {
    lock(&request.proxy.editor_ids_while_loading).remove(agent_id);
    let mut held = lock(&request.proxy.held_updates);
    held.take_early(agent_id);
    held.abandoned.insert(agent_id.to_owned());
}

/// Whether a failure to open means that the agent no longer has the session.
///
/// After a temporary fault we must not start a new session, in which the model would have only a transcript.
fn is_gone(request: &Request<'_>, failure: &Failure, saved: &Saved, agent_id: &str) -> bool {
    let message = failure.0.text().to_lowercase();
    match failure.code() {
        Some(wire::AUTH_REQUIRED | wire::CANCELLED) => false,
        Some(wire::NOT_FOUND) => true,
        _ if saved.session.entry_count == 0 => true,
        _ if message.contains("session") && SESSION_GONE_PHRASES.iter().any(|words| message.contains(words)) => true,
        _ => request.peers.can_list && is_unlisted(request, agent_id),
    }
}

/// Whether the agent lists all its sessions, and this one is not among them.
fn is_unlisted(request: &Request<'_>, agent_id: &str) -> bool {
    let mut cursor = None;
    loop {
        let params = object! {"cwd": request.params.node().object().get("cwd").json(), "cursor": cursor};
        let Ok(page) = request.call("session/list", &params) else { return false };
        let page = page.node().object();
        if page.get("sessions").array().iter().any(|session| session.object().tag("sessionId") == agent_id) {
            return false;
        }
        match page.get("nextCursor").string() {
            None => return true,
            next if next == cursor => return false,
            next => cursor = next,
        }
    }
}

/// Starts to record a session that the agent had before it ran behind the proxy. What the agent replays is recorded.
fn adopt_session(request: &Request<'_>, id: &SessionId, opened: &Opened, ownership: Option<Ownership>) -> Session {
    let start = start_of(&request.params.node().object());
    let offer = OfferedSettings::of(&opened.result.node().object());
    Session::new(id.clone(), Recorder::starting(start, &request.peers.agent, &opened.agent_id, offer), ownership)
}

/// Goes on recording a session that we have. It restores the settings, and replays the history if the agent will not.
fn continue_session(
    request: &Request<'_>,
    saved: &Saved,
    opened: &Opened,
    history: History,
    ownership: Option<Ownership>,
) -> Result<Session, Failure> {
    let id = &saved.session.session_id;
    let mut offer = OfferedSettings::of(&opened.result.node().object());
    let settings_warning = restore::settings(request, saved, &opened.agent_id, &mut offer)?;

    let spent = saved.spent;
    let (link, transcript) = match &saved.link {
        Some(link) if opened.opened_by != OpenMethod::New => (link.clone(), None),
        _ => {
            let transcript = transcript::of(&request.proxy.database.service()?.whole_window(id)?);
            let memory = if transcript.is_some() { Memory::Lacking } else { Memory::Native };
            let (agent, agent_session_id) = (request.peers.agent.clone(), opened.agent_id.clone());
            (AcpLink { agent, agent_session_id, memory, cost_before: spent }, transcript)
        }
    };
    // An agent that began with a transcript would replay it as the user's words.
    let agent_replays =
        history == History::Replayed && opened.opened_by == OpenMethod::Load && link.memory == Memory::Native;
    if history == History::Replayed && !agent_replays {
        replay(request, id)?;
    }

    let directories = start_of(&request.params.node().object()).directories;
    let recorder = Recorder::continuing(link, offer, spent).with_directories(directories);
    let session = Session::new(id.clone(), recorder, ownership);
    let mut state = session.state();
    if opened.opened_by != OpenMethod::New {
        state.replay = Some(if agent_replays { AgentReplay::Shown } else { AgentReplay::Dropped });
    }
    if transcript.is_some() {
        state.warnings.push(transcript::WARNING.to_owned());
    }
    state.warnings.extend(settings_warning);
    for warning in &state.warnings {
        tracing::warn!("{warning}");
    }
    state.transcript = transcript;
    drop(state);
    Ok(session)
}

/// Sends the editor a session's entries, as the updates that show them.
fn replay(request: &Request<'_>, id: &SessionId) -> Result<(), Error> {
    let service = request.proxy.database.service()?;
    let mut cursor = None;
    let mut replay = request.peers.editor.replay();
    loop {
        let page = service.entries(EntriesParams { cursor, ..EntriesParams::new(id.clone()) })?;
        for entry in &page.entries {
            for update in replay.updates(&entry.decode().map_err(Error::storage)?) {
                request.proxy.send_to_editor(&wire::update(id.as_str(), &update));
            }
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(());
        }
    }
}

/// Sends the agent's history, our warnings, the answer, and then the agent's other updates.
fn answer_with_session(request: &Request<'_>, session: Session, opened: &Opened, history: History) {
    let proxy = request.proxy;
    let mut held = lock(&proxy.held_updates);
    let session = proxy.add(session);
    let mut other_updates = Vec::new();
    for line in held.take_early(&opened.agent_id) {
        Message::read(&line, |message| {
            let update = message.params.get("update");
            if !is_conversation(&update.object().tag("sessionUpdate")) {
                other_updates.push(line.clone());
            } else if history == History::Replayed {
                deliver(proxy, &session, message);
            } else if session.state().replay.is_none() {
                session.state().recorder.update(update, message.halves());
            }
        });
    }
    if opened.opened_by == OpenMethod::Resume {
        session.state().replay = None;
    }
    session.commit_all(&proxy.database);
    // An editor that asked for no history may not be listening yet, so it is warned in the next turn.
    if history == History::Replayed {
        show_warnings(proxy, &session);
    }

    let result = session.state().recorder.offer().written_into(&opened.result);
    let result = result.node().object();
    let opened_by = match opened.opened_by {
        OpenMethod::Load => "load",
        OpenMethod::Resume => "resume",
        OpenMethod::New => "transcript",
    };
    let meta = with_member(&result.get("_meta").object(), "threadkeep", &object! {"restoredBy": opened_by});
    request.answer(&Ok(with_member(&result, "_meta", &meta)));
    for line in other_updates {
        Message::read(&line, |message| deliver(proxy, &session, message));
    }
}
