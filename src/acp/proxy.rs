//! What the threads share: the two outputs, the open sessions, and the requests that await an answer.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::database::Database;
use super::mapping::settings::Choice;
use super::peers::Peers;
use super::session::Session;
use super::wire::{self, Outcome, RequestId};
use super::{Options, lock};
use crate::model::error::{Error, ErrorKind};
use crate::model::json::Json;
use crate::model::recording::Start;

/// How long our own answers may still use the agent once the editor has stopped writing.
const LAST_ANSWERS_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Proxy {
    pub options: Options,
    pub database: Database,
    /// Whether the editor has sent `initialize`, so that `peers` is set or soon will be.
    pub has_seen_initialize: AtomicBool,
    /// Set by the answer to `initialize`, to `None` for a protocol that we only relay.
    pub peers: OnceLock<Option<Peers>>,
    /// Each side numbers its own requests, so each has a table.
    pub asked_of_agent: Mutex<HashMap<RequestId, AskedOfAgent>>,
    pub asked_of_editor: Mutex<HashMap<RequestId, AskedOfEditor>>,
    /// How many sessions are being opened.
    pub opening_count: AtomicUsize,
    /// Locked while any update is relayed, so that none overtakes the held ones. The editor's thread never locks it.
    pub held_updates: Mutex<HeldUpdates>,
    /// The editor's ids of the sessions that are being loaded, by the agent's.
    pub editor_ids_while_loading: Mutex<HashMap<String, String>>,
    sessions: Mutex<Vec<Arc<Session>>>,
    answering_threads: Mutex<Vec<JoinHandle<()>>>,
    to_agent: Mutex<Option<Sender<Vec<u8>>>>,
}

/// A request that the agent has yet to answer, with what we need to handle the answer.
pub enum AskedOfAgent {
    Initialize {
        params: Json,
    },
    NewSession {
        start: Start,
    },
    Prompt {
        session: Arc<Session>,
        transcript: Option<String>,
    },
    Choose {
        session: Arc<Session>,
        choice: Choice,
    },
    Close {
        session: Arc<Session>,
    },
    /// A request of ours, made to answer the editor's.
    Own {
        editor_request: RequestId,
        answer: Sender<Outcome>,
    },
}

/// A request that the editor has yet to answer, and whose answer we record.
pub enum AskedOfEditor {
    Permission { session: Arc<Session>, params: Json },
    TerminalOutput { session: Arc<Session>, terminal_id: String },
}

/// An agent may send updates for a session before it answers the request that opens it. We hold those back.
#[derive(Default)]
pub struct HeldUpdates {
    /// Updates that came before their session was open, each with the agent's id for it.
    pub early: Vec<(String, Vec<u8>)>,
    /// The agent's sessions that failed to load, of which the editor must hear nothing.
    pub abandoned: HashSet<String>,
}

impl HeldUpdates {
    pub fn take_early(&mut self, agent_id: &str) -> Vec<Vec<u8>> {
        self.early.extract_if(.., |(id, _)| id == agent_id).map(|(_, line)| line).collect()
    }
}

impl Proxy {
    pub fn new(options: Options, to_agent: Sender<Vec<u8>>) -> Self {
        Self {
            database: Database::new(options.locations.clone()),
            options,
            has_seen_initialize: AtomicBool::default(),
            peers: OnceLock::new(),
            asked_of_agent: Mutex::default(),
            asked_of_editor: Mutex::default(),
            opening_count: AtomicUsize::default(),
            held_updates: Mutex::default(),
            editor_ids_while_loading: Mutex::default(),
            sessions: Mutex::default(),
            answering_threads: Mutex::default(),
            to_agent: Mutex::new(Some(to_agent)),
        }
    }

    pub fn peers(&self) -> Option<&Peers> {
        self.peers.get()?.as_ref()
    }

    /// Waits while the editor is not reading, which holds the agent back as a plain pipe would.
    pub fn send_to_editor(&self, line: &[u8]) {
        let mut output = io::stdout().lock();
        // An editor that has gone is noticed by the end of its output.
        let _ = output.write_all(line).and_then(|()| output.flush());
    }

    /// Never waits, and says whether the agent's input is still open.
    pub fn send_to_agent(&self, line: impl Into<Vec<u8>>) -> bool {
        lock(&self.to_agent).as_ref().is_some_and(|queue| queue.send(line.into()).is_ok())
    }

    /// Closes the agent's stdin, after a short wait for the requests that we are answering ourselves.
    pub fn close_agent_input(&self) {
        let deadline = Instant::now() + LAST_ANSWERS_TIMEOUT;
        while !lock(&self.answering_threads).iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        lock(&self.to_agent).take();
    }

    /// Asks the agent, and waits for its answer.
    pub fn call(&self, editor_request: &RequestId, method: &str, params: &impl Serialize) -> Outcome {
        let id = RequestId::generate();
        let (answer, outcome) = mpsc::channel();
        lock(&self.asked_of_agent)
            .insert(id.clone(), AskedOfAgent::Own { editor_request: editor_request.clone(), answer });
        let has_ended = || Err(Error::new(ErrorKind::Internal, "the agent has ended").into());
        if !self.send_to_agent(wire::request(&id, method, params)) {
            return has_ended();
        }
        outcome.recv().unwrap_or_else(|_| has_ended())
    }

    /// Gives `answer` a thread, so that it may wait for the agent, the editor or the disk.
    pub fn answer_on_thread(self: &Arc<Self>, answer: impl FnOnce(&Self) + Send + 'static) {
        let (proxy, mut answering_threads) = (self.clone(), lock(&self.answering_threads));
        answering_threads.retain(|thread| !thread.is_finished());
        answering_threads.push(thread::spawn(move || answer(&proxy)));
    }

    pub fn sessions(&self) -> Vec<Arc<Session>> {
        lock(&self.sessions).clone()
    }

    pub fn session_of_editor(&self, id: &str) -> Option<Arc<Session>> {
        lock(&self.sessions).iter().rfind(|session| session.editor_id == id).cloned()
    }

    pub fn session_of_agent(&self, id: &str) -> Option<Arc<Session>> {
        lock(&self.sessions).iter().rfind(|session| session.agent_id == id).cloned()
    }

    pub fn add(&self, session: Session) -> Arc<Session> {
        let session = Arc::new(session);
        lock(&self.sessions).push(session.clone());
        session
    }

    /// Commits what is left of a session, and lets another editor have it.
    pub fn close(&self, session: &Arc<Session>) {
        session.close(&self.database);
        lock(&self.sessions).retain(|open| !Arc::ptr_eq(open, session));
    }

    /// Notes that one session is no longer being opened. After the last, the updates still held go to the editor.
    pub fn end_opening(&self, held: &mut HeldUpdates) {
        if self.opening_count.fetch_sub(1, Ordering::SeqCst) == 1 {
            for (id, line) in std::mem::take(&mut held.early) {
                if !held.abandoned.contains(&id) {
                    self.send_to_editor(&line);
                }
            }
        }
    }
}
