//! The only writer of the output stream.

use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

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
    pub fn adopt(&self, framing: Framing) {
        self.framing.get_or_init(|| framing);
    }

    pub fn send(&self, messages: impl IntoIterator<Item = String>) {
        let framing = self.framing.get().unwrap_or(&Framing::Lines);
        let frames = messages.into_iter().map(|message| framing.frame(escape_separators(message)));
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
    /// The message to send now, if any: a batch is answered once its last call is.
    pub fn resolve(self, outcome: &Outcome) -> Option<String> {
        let reply = self.id.map(|id| outcome.with_id(&id));
        let Some(batch) = self.batch else { return reply };
        let mut state = batch.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (unanswered, text) = &mut *state;
        *unanswered -= 1;
        if let Some(reply) = reply {
            text.extend([if text.is_empty() { "[" } else { "," }, &reply]);
        }
        (*unanswered == 0 && !text.is_empty()).then(|| std::mem::take(text) + "]")
    }

    /// Whether the replies that wait for this one already fill a message.
    pub fn is_batch_full(&self) -> bool {
        let size = |batch: &BatchReply| batch.0.lock().unwrap_or_else(PoisonError::into_inner).1.len();
        self.batch.as_deref().is_some_and(|batch| size(batch) > limits::MESSAGE_BYTES)
    }
}

/// How many of a batch's calls are unanswered, and the replies so far.
pub struct BatchReply(Mutex<(usize, String)>);

impl BatchReply {
    pub fn new(calls: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new((calls, String::new()))))
    }
}
