//! Handles each line that the editor sends: records it, and passes it on to the agent or has the proxy answer it.
//!
//! Nothing here waits for the editor or the agent to read.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::mapping;
use super::mapping::settings::Choice;
use super::mapping::transcript;
use super::proxy::{AskedOfAgent, AskedOfEditor, Proxy};
use super::request::Request;
use super::session::Session;
use super::wire::{self, Message, RequestId};
use super::{listing, lock, open};
use crate::model::error::Error;
use crate::model::id::SessionId;
use crate::model::json::with_member;

pub fn relay(proxy: &Arc<Proxy>, line: &[u8]) {
    let is_other_protocol = matches!(proxy.peers.get(), Some(None));
    if is_other_protocol || !Message::read(line, |message| handle(proxy, message)) {
        proxy.send_to_agent(line);
    }
}

fn handle(proxy: &Arc<Proxy>, message: &Message<'_>) {
    let session = message.session_id().and_then(|id| proxy.session_of_editor(&id));
    let forward = || match &session {
        Some(session) => drop(proxy.send_to_agent(message.for_session(&session.agent_id))),
        None => drop(proxy.send_to_agent(message.line())),
    };
    let Some(id) = message.id() else {
        return if message.method == "$/cancel_request" { cancel(proxy, message) } else { forward() };
    };
    if let Some(answer) = proxy_handler(&message.method)
        && proxy.has_seen_initialize.load(Ordering::SeqCst)
    {
        let (params, line) = (message.raw_params(), message.line().to_vec());
        return proxy.answer_on_thread(move |proxy| match proxy.peers.wait() {
            Some(peers) => answer(&Request { proxy, peers, id, params }),
            None => drop(proxy.send_to_agent(line)),
        });
    }
    let asked = match (&*message.method, session.clone()) {
        // A response has no method.
        ("", _) => {
            record_response(proxy, &id, message);
            None
        }
        ("initialize", _) => {
            proxy.has_seen_initialize.store(true, Ordering::SeqCst);
            Some(AskedOfAgent::Initialize { params: message.raw_params() })
        }
        ("session/new" | "session/fork", _) => {
            proxy.opening_count.fetch_add(1, Ordering::SeqCst);
            Some(AskedOfAgent::NewSession { start: mapping::start_of(&message.params) })
        }
        ("session/prompt", Some(session)) => return prompt(proxy, id, session, message),
        ("session/prompt", None) if is_stored(proxy, message) => {
            let refusal = Err(Error::not_found("the session is not open here; load it first").into());
            return proxy.answer_on_thread(move |proxy| proxy.send_to_editor(&wire::response(&id, &refusal)));
        }
        ("session/close", Some(session)) => Some(AskedOfAgent::Close { session }),
        (method, Some(session)) => {
            Choice::requested(method, &message.params).map(|choice| AskedOfAgent::Choose { session, choice })
        }
        (_, None) => None,
    };
    if let Some(asked) = asked {
        lock(&proxy.asked_of_agent).insert(id, asked);
    }
    forward();
}

/// Returns the handler for a method that the proxy answers itself.
fn proxy_handler(method: &str) -> Option<fn(&Request<'_>)> {
    Some(match method {
        "session/list" => |request| request.answer(&listing::list(request)),
        "session/delete" => |request| request.answer(&listing::delete(request)),
        "session/load" => |request| open::answer(request, open::History::Replayed),
        "session/resume" => |request| open::answer(request, open::History::Omitted),
        _ => return None,
    })
}

/// Whether the message names a session in our database. If that is not open here, we refuse a prompt for it: the agent
/// might accept the prompt, and nothing would record the turn.
fn is_stored(proxy: &Proxy, message: &Message<'_>) -> bool {
    SessionId::try_from(message.params.tag("sessionId").into_owned()).is_ok_and(|id| proxy.database.has_session(&id))
}

fn prompt(proxy: &Proxy, id: RequestId, session: Arc<Session>, message: &Message<'_>) {
    let blocks = message.params.get("prompt").array();
    let transcript = {
        let mut state = session.state();
        state.replay = None;
        state.recorder.begin_turn(&blocks);
        if transcript::is_command(&blocks) { None } else { state.transcript.take() }
    };
    session.commit(&proxy.database);

    let line = match &transcript {
        Some(text) => {
            let params = with_member(&message.params, "prompt", &transcript::prepend(text, &blocks));
            message.with("params", &with_member(&params.node().object(), "sessionId", &session.agent_id))
        }
        None => message.for_session(&session.agent_id).into_owned(),
    };
    lock(&proxy.asked_of_agent).insert(id, AskedOfAgent::Prompt { session, transcript });
    proxy.send_to_agent(line);
}

/// Passes a cancellation on. If we have sent the agent a request in place of the editor's, it cancels that one.
fn cancel(proxy: &Proxy, message: &Message<'_>) {
    let cancelled = RequestId::of(message.params.get("requestId"));
    let own = lock(&proxy.asked_of_agent).iter().find_map(|(id, asked)| match asked {
        AskedOfAgent::Own { editor_request, .. } if *editor_request == cancelled => Some(id.json()),
        _ => None,
    });
    proxy.send_to_agent(match own {
        Some(id) => message.with("params", &with_member(&message.params, "requestId", &id)),
        None => message.line().to_vec(),
    });
}

fn record_response(proxy: &Proxy, id: &RequestId, message: &Message<'_>) {
    let Some(asked) = lock(&proxy.asked_of_editor).remove(id) else { return };
    let result = message.outcome().ok();
    let result = result.as_ref().map(|result| result.node().object()).unwrap_or_default();
    match asked {
        AskedOfEditor::Permission { session, params } => {
            session.state().recorder.permission_answered(&params.node().object(), result.get("outcome"));
        }
        AskedOfEditor::TerminalOutput { session, terminal_id } => {
            if let Some(output) = result.get("output").string() {
                session.state().recorder.terminal_output(terminal_id, output);
            }
        }
    }
}
