//! What the agent sends.

use super::mapping::start_of;
use std::sync::atomic::Ordering;

use super::lock;
use super::mapping::is_conversation;
use super::mapping::recorder::Recorder;
use super::mapping::settings::Offer;
use super::peers::{self, Peers};
use super::proxy::{AskedOfAgent, AskedOfEditor, Proxy};
use super::session::{AgentReplay, Session};
use super::wire::{self, Message, RequestId};
use crate::model::id::SessionId;
use crate::model::json::{Json, Object, with_member};
use crate::model::recording::Start;

pub fn relay(proxy: &Proxy, line: &[u8]) {
    let is_message = Message::read(line, |message| match (&*message.method, message.id()) {
        ("", Some(id)) => answer(proxy, &id, message),
        ("session/update", None) => update(proxy, message),
        _ => request(proxy, message),
    });
    if !is_message {
        proxy.send_to_editor(line);
    }
}

fn update(proxy: &Proxy, message: &Message<'_>) {
    let (mut gate, id) = (lock(&proxy.gate), message.params.tag("sessionId"));
    match proxy.session_of_agent(&id) {
        Some(session) => deliver(proxy, &session, message),
        None if proxy.opening.load(Ordering::SeqCst) > 0 => gate.early.push((id.into_owned(), message.line().to_vec())),
        None if gate.abandoned.contains(&*id) => {}
        None => proxy.send_to_editor(message.line()),
    }
}

/// Records an update and passes it on. The caller holds the gate.
pub fn deliver(proxy: &Proxy, session: &Session, message: &Message<'_>) {
    let update = message.params.get("update");
    let members = update.object();
    let kind = members.tag("sessionUpdate");
    let mut state = session.state();
    match state.replay.filter(|_| is_conversation(&kind)) {
        Some(AgentReplay::Dropped) => return,
        Some(AgentReplay::Shown) => {}
        None => state.recorder.update(update, message.halves()),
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
        session.commit(&proxy.archive);
    }
}

pub fn show_warnings(proxy: &Proxy, session: &Session) {
    let warnings = std::mem::take(&mut session.state().warnings);
    for update in proxy.peers().iter().flat_map(|peers| warnings.iter().map(|text| peers.display.warning(text))) {
        proxy.send_to_editor(&wire::update(&session.editor_id, &update));
    }
}

fn follow_subagent(proxy: &Proxy, parent: &Session, update: &Object<'_>) {
    let (Some(peers), Some(agent_id)) = (proxy.peers(), update.get("sessionId").string()) else { return };
    let child = proxy.session_of_agent(&agent_id).unwrap_or_else(|| {
        // Nothing says when a subagent is done, and a turn may have hundreds.
        for earlier in proxy.sessions().iter().filter(|session| session.is_subagent) {
            earlier.state().recorder.forget_finished_calls();
        }
        let start = Start { parent: Some(parent.id.clone()), ..start_of(update) };
        let recorder = Recorder::starting(start, &peers.agent, &agent_id, Offer::default());
        let mut child = Session::new(SessionId::imported("acp", parent.id.as_str(), &agent_id), recorder, None);
        (child.editor_id, child.is_subagent) = (agent_id, true);
        proxy.add(child)
    });
    child.state().recorder.set_title(update);
}

fn request(proxy: &Proxy, message: &Message<'_>) {
    let Some(agent_id) = message.session_id() else { return proxy.send_to_editor(message.line()) };
    let Some(session) = proxy.session_of_agent(&agent_id) else {
        let editor_id = lock(&proxy.loading).get(&*agent_id).cloned();
        return proxy.send_to_editor(&message.for_session(editor_id.as_deref().unwrap_or(&agent_id)));
    };
    let line = message.for_session(&session.editor_id);
    let asked = match &*message.method {
        "session/request_permission" => {
            session.state().recorder.permission_asked(&message.params);
            // The user may take hours, and the question must be there after a crash.
            session.commit_all(&proxy.archive);
            Some(AskedOfEditor::Permission { session, params: message.raw_params() })
        }
        "terminal/output" => {
            Some(AskedOfEditor::TerminalOutput { session, terminal_id: message.params.tag("terminalId").into_owned() })
        }
        _ => None,
    };
    lock(&proxy.asked_of_editor).extend(message.id().zip(asked));
    proxy.send_to_editor(&line);
}

fn answer(proxy: &Proxy, id: &RequestId, message: &Message<'_>) {
    let Some(asked) = lock(&proxy.asked_of_agent).remove(id) else { return proxy.send_to_editor(message.line()) };
    match (asked, message.outcome()) {
        (AskedOfAgent::Own { answer, .. }, outcome) => return drop(answer.send(outcome)),
        (AskedOfAgent::Initialize { params }, Ok(result)) => return initialized(proxy, &params, &result, message),
        (AskedOfAgent::NewSession { start }, outcome) => return created(proxy, start, outcome.ok(), message),
        (AskedOfAgent::Prompt { session, transcript }, outcome) => {
            let mut state = session.state();
            match (&outcome, transcript) {
                (_, None) => {}
                (Ok(_), Some(_)) => state.recorder.transcript_given(),
                (Err(_), unread) => state.transcript = unread,
            }
            state.recorder.end_turn(outcome.as_ref().map_err(|failure| &failure.0));
            drop(state);
            // The turn's subagents are among them, and a session with nothing new costs nothing.
            for open in proxy.sessions() {
                open.commit_all(&proxy.archive);
            }
            show_warnings(proxy, &session);
        }
        (AskedOfAgent::Choose { session, choice }, Ok(result)) => {
            session.state().recorder.chosen(&choice, &result.node().object());
            session.commit(&proxy.archive);
        }
        (AskedOfAgent::Close { session }, Ok(_)) => proxy.close(&session),
        (_, Err(_)) => {}
    }
    proxy.send_to_editor(message.line());
}

fn initialized(proxy: &Proxy, params: &Json, result: &Json, message: &Message<'_>) {
    let result = result.node().object();
    let peers = Peers::new(&params.node().object(), &result, &proxy.options.command);
    // The lock on the output keeps an answer that has waited for the peers from going first.
    let _output = std::io::stdout().lock();
    if proxy.peers.get_or_init(|| peers).is_some() {
        proxy.send_to_editor(&message.with("result", &peers::advertise(&result)));
    } else {
        tracing::warn!("the editor and the agent have not agreed on ACP version 1, so nothing is recorded");
        proxy.send_to_editor(message.line());
    }
}

fn created(proxy: &Proxy, start: Start, result: Option<Json>, message: &Message<'_>) {
    let result = result.as_ref().map(|result| result.node().object()).unwrap_or_default();
    let mut gate = lock(&proxy.gate);
    let Some((peers, agent_id)) = proxy.peers().zip(result.get("sessionId").string()) else {
        proxy.end_opening(&mut gate);
        return proxy.send_to_editor(message.line());
    };
    // The agent's id serves as ours unless it is taken: some agents count from 1 at each start.
    let free = SessionId::try_from(agent_id.clone()).ok().filter(|id| !proxy.archive.has(id));
    let owned = free.and_then(|id| Some((proxy.archive.own(&id).ok()?, id)));
    let (ownership, id) = owned.unwrap_or_else(|| {
        let id = SessionId::generate();
        (proxy.archive.own(&id).ok().flatten(), id)
    });
    let recorder = Recorder::starting(start, &peers.agent, &agent_id, Offer::of(&result));
    let session = proxy.add(Session::new(id, recorder, ownership));
    for line in gate.take_early(&agent_id) {
        Message::read(&line, |early| deliver(proxy, &session, early));
    }
    session.commit(&proxy.archive);
    proxy.end_opening(&mut gate);
    if session.editor_id == agent_id {
        proxy.send_to_editor(message.line());
    } else {
        proxy.send_to_editor(&message.with("result", &with_member(&result, "sessionId", &session.editor_id)));
    }
}
