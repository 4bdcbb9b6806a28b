//! What the threads share: the two outputs, the open sessions, and the requests that await an answer.

use crate::model::recording::Start;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::archive::Archive;
use super::mapping::settings::Choice;
use super::peers::Peers;
use super::session::Session;
use super::wire::{self, Outcome, RequestId};
use super::{Options, lock};
use crate::model::error::{Error, ErrorKind};
use crate::model::json::Json;

/// How long our own answers may still use the agent once the editor has stopped writing.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

pub struct Proxy {
    pub options: Options,
    pub archive: Archive,
    pub is_initializing: AtomicBool,
    /// Set by the answer to `initialize`, to `None` for a protocol that we only relay.
    pub peers: OnceLock<Option<Peers>>,
    /// Each side numbers its own requests, so each has a table.
    pub asked_of_agent: Mutex<HashMap<RequestId, AskedOfAgent>>,
    pub asked_of_editor: Mutex<HashMap<RequestId, AskedOfEditor>>,
    /// How many sessions are being opened.
    pub opening: AtomicUsize,
    /// Held while an update is relayed, so that none overtakes those that waited. The editor's thread never takes it.
    pub gate: Mutex<Gate>,
    /// The editor's ids of the sessions that are being loaded, by the agent's.
    pub loading: Mutex<HashMap<String, String>>,
    sessions: Mutex<Vec<Arc<Session>>>,
    answering: Mutex<Vec<JoinHandle<()>>>,
    to_agent: Mutex<Option<Sender<Vec<u8>>>>,
}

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
    /// A request of ours, made to answer the editor's request `serves`.
    Own {
        serves: RequestId,
        answer: Sender<Outcome>,
    },
}

pub enum AskedOfEditor {
    Permission { session: Arc<Session>, params: Json },
    TerminalOutput { session: Arc<Session>, terminal_id: String },
}

#[derive(Default)]
pub struct Gate {
    /// Updates that came before their session was open, each with the agent's id for it.
    pub early: Vec<(String, Vec<u8>)>,
    /// The agent's sessions that failed to load, of which the editor must hear nothing.
    pub abandoned: HashSet<String>,
}

impl Gate {
    pub fn take_early(&mut self, agent_id: &str) -> Vec<Vec<u8>> {
        self.early.extract_if(.., |(id, _)| id == agent_id).map(|(_, line)| line).collect()
    }
}

impl Proxy {
    pub fn new(options: Options, to_agent: Sender<Vec<u8>>) -> Self {
        Self {
            archive: Archive::new(options.locations.clone()),
            options,
            is_initializing: AtomicBool::default(),
            peers: OnceLock::new(),
            asked_of_agent: Mutex::default(),
            asked_of_editor: Mutex::default(),
            opening: AtomicUsize::default(),
            gate: Mutex::default(),
            loading: Mutex::default(),
            sessions: Mutex::default(),
            answering: Mutex::default(),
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

    pub fn close_agent_input(&self) {
        let deadline = Instant::now() + LAST_ANSWERS;
        while !lock(&self.answering).iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        lock(&self.to_agent).take();
    }

    /// Asks the agent, and waits for its answer.
    pub fn call(&self, serves: &RequestId, method: &str, params: &impl Serialize) -> Outcome {
        let (id, (answer, outcome)) = (RequestId::generate(), mpsc::channel());
        lock(&self.asked_of_agent).insert(id.clone(), AskedOfAgent::Own { serves: serves.clone(), answer });
        let answered = self.send_to_agent(wire::request(&id, method, params)).then(|| outcome.recv().ok());
        answered.flatten().unwrap_or_else(|| Err(Error::new(ErrorKind::Internal, "the agent has ended").into()))
    }

    /// Gives `answer` a thread, so that it may wait for the agent, the editor or the disk.
    pub fn answer_aside(self: &Arc<Self>, answer: impl FnOnce(&Self) + Send + 'static) {
        let (proxy, mut answering) = (self.clone(), lock(&self.answering));
        answering.retain(|thread| !thread.is_finished());
        answering.push(thread::spawn(move || answer(&proxy)));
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
        session.close(&self.archive);
        lock(&self.sessions).retain(|open| !Arc::ptr_eq(open, session));
    }

    /// Notes that an opening is over. After the last, updates that no session has claimed go on as they came.
    pub fn end_opening(&self, gate: &mut Gate) {
        if self.opening.fetch_sub(1, Ordering::SeqCst) == 1 {
            let unclaimed = std::mem::take(&mut gate.early).into_iter().filter(|(id, _)| !gate.abandoned.contains(id));
            unclaimed.for_each(|(_, line)| self.send_to_editor(&line));
        }
    }
}
