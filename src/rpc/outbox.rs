//! The only writer of the output stream.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::sync::Notify;

use super::frame::Framing;
use super::message::Outcome;
use crate::model::json::Json;
use crate::model::limits;

/// Writes block while the client does not read, which is what keeps a slow client from growing our memory.
pub struct Outbox {
    output: Mutex<Box<dyn Write + Send>>,
    framing: OnceLock<Framing>,
    closed: Notify,
}

impl Outbox {
    pub fn new(output: impl Write + Send + 'static) -> Self {
        Self { output: Mutex::new(Box::new(output)), framing: OnceLock::new(), closed: Notify::new() }
    }

    /// The client's first message decides the framing of all of ours.
    pub fn set_framing_once(&self, framing: Framing) {
        self.framing.get_or_init(|| framing);
    }

    pub fn send(&self, messages: impl IntoIterator<Item = String>) {
        let framing = self.framing.get().unwrap_or(&Framing::Lines);
        let frames = messages.into_iter().map(|message| framing.frame(escape_separators(message)));
        // Unlike `collect`, this is sure not to copy the first frame, which may be large.
        let text = frames.reduce(|all, frame| all + &frame).unwrap_or_default();
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        if output.write_all(text.as_bytes()).and_then(|()| output.flush()).is_err() {
            self.closed.notify_one();
        }
    }

    /// Resolves once a write has failed.
    pub async fn closed(&self) {
        self.closed.notified().await;
    }
}

/// JSON allows U+2028 and U+2029 in strings, but some line readers split at them.
fn escape_separators(message: String) -> String {
    let bytes = message.as_bytes();
    if memchr::memmem::find_iter(bytes, b"\xE2\x80").any(|at| matches!(bytes.get(at + 2), Some(0xA8 | 0xA9))) {
        message.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
    } else {
        message
    }
}

/// Where a call's outcome goes.
pub struct ReplyTo {
    pub id: Option<Json>,
    pub batch: Option<Arc<BatchReply>>,
}

impl ReplyTo {
    /// Returns the message to send now, if any. A notification gets none, and a batch gets one after its last call.
    pub fn resolve(self, outcome: Outcome) -> Option<String> {
        let response = self.id.map(|id| outcome.into_response(&id));
        match self.batch {
            Some(batch) => batch.add(response),
            None => response,
        }
    }

    /// Whether the batch's earlier responses already fill a message.
    pub fn is_batch_full(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.state().text.len() > limits::MESSAGE_BYTES)
    }
}

/// Collects the responses to a batch's calls into one array.
pub struct BatchReply(Mutex<BatchState>);

struct BatchState {
    unanswered_count: usize,
    /// The array so far, without its closing bracket.
    text: String,
}

impl BatchReply {
    pub fn new(call_count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(BatchState { unanswered_count: call_count, text: String::new() })))
    }

    /// Counts one call as answered. After the last one, it returns the array, unless that is empty.
    fn add(&self, response: Option<String>) -> Option<String> {
        let mut state = self.state();
        state.unanswered_count -= 1;
        if let Some(response) = response {
            let separator = if state.text.is_empty() { "[" } else { "," };
            state.text.extend([separator, &response]);
        }
        if state.unanswered_count > 0 || state.text.is_empty() {
            return None;
        }
        Some(std::mem::take(&mut state.text) + "]")
    }

    fn state(&self) -> MutexGuard<'_, BatchState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
