//! Handles each line that the agent sends: records it, and passes it on to the editor.

use std::sync::atomic::Ordering;

use super::lock;
use super::mapping::is_conversation;
use super::mapping::recorder::Recorder;
use super::mapping::settings::OfferedSettings;
use super::mapping::start_of;
use super::peers::{self, Peers};
use super::proxy::{AskedOfAgent, AskedOfEditor, Proxy};
use super::session::{AgentReplay, Session};
use super::wire::{self, Message, RequestId};
use crate::model::id::SessionId;
use crate::model::json::{Json, Object, with_member};
use crate::model::recording::Start;
use crate::service::recording::ownership::Ownership;

pub fn relay(proxy: &Proxy, line: &[u8]) {
    let is_message = Message::read(line, |message| match (&*message.method, message.id()) {
        ("", Some(id)) => relay_response(proxy, &id, message),
        ("session/update", None) => relay_update(proxy, message),
        _ => relay_request(proxy, message),
    });
    if !is_message {
        proxy.send_to_editor(line);
    }
}

fn relay_update(proxy: &Proxy, message: &Message<'_>) {
    let id = message.params.tag("sessionId");
    let mut held = lock(&proxy.held_updates);
    match proxy.session_of_agent(&id) {
        Some(session) => deliver(proxy, &session, message),
        None if proxy.opening_count.load(Ordering::SeqCst) > 0 => {
            held.early.push((id.into_owned(), message.line().to_vec()))
        }
        None if held.abandoned.contains(&*id) => {}
        None => proxy.send_to_editor(message.line()),
    }
}

/// Records an update and passes it on. The caller holds the lock on [`Proxy::held_updates`].
pub fn deliver(proxy: &Proxy, session: &Session, message: &Message<'_>) {
    let update = message.params.get("update");
    let members = update.object();
    let kind = members.tag("sessionUpdate");
    let mut state = session.state();
    match state.replay {
        Some(AgentReplay::Dropped) if is_conversation(&kind) => return,
        Some(AgentReplay::Shown) if is_conversation(&kind) => {}
        _ => state.recorder.update(update, message.halves()),
    }
    let (is_in_turn, is_full) = (state.recorder.is_in_turn(), state.recorder.is_full());
    let is_live = state.replay.is_none();
    drop(state);

    if is_live && kind == "subagent_update" {
        follow_subagent(proxy, session, &members);
    }
    if is_in_turn {
        show_warnings(proxy, session);
    }
    proxy.send_to_editor(&message.for_session(&session.editor_id));
    // An agent that is faster than the disk has to wait for it, or memory would grow.
    if is_full {
        session.commit(&proxy.database);
    }
}

pub fn show_warnings(proxy: &Proxy, session: &Session) {
    let warnings = std::mem::take(&mut session.state().warnings);
    let Some(peers) = proxy.peers() else { return };
    for text in &warnings {
        proxy.send_to_editor(&wire::update(&session.editor_id, &peers.editor.warning(text)));
    }
}

/// Starts to record a subagent as a session of its own, or updates its title.
fn follow_subagent(proxy: &Proxy, parent: &Session, update: &Object<'_>) {
    let (Some(peers), Some(agent_id)) = (proxy.peers(), update.get("sessionId").string()) else { return };
    let child = proxy.session_of_agent(&agent_id).unwrap_or_else(|| {
        // Free the memory of earlier subagents. ACP does not say when one is done, and a turn may have hundreds.
        for earlier in proxy.sessions().iter().filter(|session| session.is_subagent) {
            earlier.state().recorder.forget_finished_calls();
        }
        let start = Start { parent: Some(parent.id.clone()), ..start_of(update) };
        let recorder = Recorder::starting(start, &peers.agent, &agent_id, OfferedSettings::default());
        let mut child = Session::new(SessionId::imported("acp", parent.id.as_str(), &agent_id), recorder, None);
        child.editor_id = agent_id;
        child.is_subagent = true;
        proxy.add(child)
    });
    child.state().recorder.set_title(update);
}

fn relay_request(proxy: &Proxy, message: &Message<'_>) {
    let Some(agent_id) = message.session_id() else { return proxy.send_to_editor(message.line()) };
    let Some(session) = proxy.session_of_agent(&agent_id) else {
        let editor_id = lock(&proxy.editor_ids_while_loading).get(&*agent_id).cloned();
        return proxy.send_to_editor(&message.for_session(editor_id.as_deref().unwrap_or(&agent_id)));
    };
    let line = message.for_session(&session.editor_id);
    let asked = match &*message.method {
        "session/request_permission" => {
            session.state().recorder.permission_asked(&message.params);
            // The user may take hours, and the question must be there after a crash.
            session.commit_all(&proxy.database);
            Some(AskedOfEditor::Permission { session, params: message.raw_params() })
        }
        "terminal/output" => {
            Some(AskedOfEditor::TerminalOutput { session, terminal_id: message.params.tag("terminalId").into_owned() })
        }
        _ => None,
    };
    if let (Some(id), Some(asked)) = (message.id(), asked) {
        lock(&proxy.asked_of_editor).insert(id, asked);
    }
    proxy.send_to_editor(&line);
}

fn relay_response(proxy: &Proxy, id: &RequestId, message: &Message<'_>) {
    let Some(asked) = lock(&proxy.asked_of_agent).remove(id) else { return proxy.send_to_editor(message.line()) };
    match (asked, message.outcome()) {
        (AskedOfAgent::Own { answer, .. }, outcome) => return drop(answer.send(outcome)),
        (AskedOfAgent::Initialize { params }, Ok(result)) => {
            return relay_initialize_result(proxy, &params, &result, message);
        }
        (AskedOfAgent::NewSession { start }, outcome) => return relay_new_session(proxy, start, outcome.ok(), message),
        (AskedOfAgent::Prompt { session, transcript }, outcome) => {
            let mut state = session.state();
            match (&outcome, transcript) {
                (_, None) => {}
                (Ok(_), Some(_)) => state.recorder.transcript_given(),
                // The model may not have seen it, so it goes with the next prompt again.
                (Err(_), unread) => state.transcript = unread,
            }
            state.recorder.end_turn(outcome.as_ref().map_err(|failure| &failure.0));
            drop(state);
            // Commit all open sessions, to include the turn's subagents. One with nothing new costs nothing.
            for open in proxy.sessions() {
                open.commit_all(&proxy.database);
            }
            show_warnings(proxy, &session);
        }
        (AskedOfAgent::Choose { session, choice }, Ok(result)) => {
            session.state().recorder.chosen(&choice, &result.node().object());
            session.commit(&proxy.database);
        }
        (AskedOfAgent::Close { session }, Ok(_)) => proxy.close(&session),
        (_, Err(_)) => {}
    }
    proxy.send_to_editor(message.line());
}

fn relay_initialize_result(proxy: &Proxy, params: &Json, result: &Json, message: &Message<'_>) {
    let result = result.node().object();
    let peers = Peers::new(&params.node().object(), &result, &proxy.options.command);
    // Setting `peers` wakes the threads that wait for it. This lock keeps their answers from overtaking this one.
    let _output = std::io::stdout().lock();
    if proxy.peers.get_or_init(|| peers).is_some() {
        proxy.send_to_editor(&message.with("result", &peers::advertise(&result)));
    } else {
        tracing::warn!("the editor and the agent have not agreed on ACP version 1, so nothing is recorded");
        proxy.send_to_editor(message.line());
    }
}

fn relay_new_session(proxy: &Proxy, start: Start, result: Option<Json>, message: &Message<'_>) {
    let result = result.as_ref().map(|result| result.node().object()).unwrap_or_default();
    let mut held = lock(&proxy.held_updates);
    let Some((peers, agent_id)) = proxy.peers().zip(result.get("sessionId").string()) else {
        proxy.end_opening(&mut held);
        return proxy.send_to_editor(message.line());
    };
    let (id, ownership) = claim_session_id(proxy, &agent_id);
    let recorder = Recorder::starting(start, &peers.agent, &agent_id, OfferedSettings::of(&result));
    let session = proxy.add(Session::new(id, recorder, ownership));
    for line in held.take_early(&agent_id) {
        Message::read(&line, |early| deliver(proxy, &session, early));
    }
    session.commit(&proxy.database);
    proxy.end_opening(&mut held);
    if session.editor_id == agent_id {
        proxy.send_to_editor(message.line());
    } else {
        proxy.send_to_editor(&message.with("result", &with_member(&result, "sessionId", &session.editor_id)));
    }
}

/// Chooses our id for a new session, and locks it.
///
/// We use the agent's id unless it is taken. That happens, because some agents count from 1 at each start.
fn claim_session_id(proxy: &Proxy, agent_id: &str) -> (SessionId, Option<Ownership>) {
    if let Ok(id) = SessionId::try_from(agent_id.to_owned())
        && !proxy.database.has_session(&id)
        && let Ok(ownership) = proxy.database.lock_session(&id)
    {
        return (id, ownership);
    }
    let id = SessionId::generate();
    let ownership = proxy.database.lock_session(&id).ok().flatten();
    (id, ownership)
}
