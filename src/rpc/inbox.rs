//! Reads requests on a thread of its own, so that a cancellation is seen while a call runs.
//!
//! It also prepares the appends that have to wait for their turn, so that a shared commit has only to check and write
//! them.

use std::collections::HashMap;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::frame::{Frame, FrameReader};
use super::message::{Call, Message, Request, SESSION_APPEND};
use super::outbox::{BatchReply, Outbox, ReplyTo};
use super::table::prepare_append;
use crate::model::error::Result;
use crate::model::json::Json;
use crate::model::limits;
use crate::service::conversation::append::PreparedAppend;
use crate::service::task::Cancellation;

/// Reading pauses while this much is queued. It is generous, because a client may write all its requests before it
/// reads a reply.
const MAX_QUEUED_BYTES: usize = limits::MESSAGE_BYTES;
/// A prepared append takes several times the memory of its message, so none is prepared once this much is queued.
const MAX_PREPARED_BYTES: usize = 2 << 20;
const OVERHEAD_BYTES_PER_REQUEST: usize = 512;

pub const CANCEL_REQUEST: &str = "$/cancelRequest";

pub enum QueueItem {
    Request(QueuedRequest),
    /// The input has ended, or the inbox was stopped.
    End,
}

/// A request that waits for its turn.
pub struct QueuedRequest {
    pub call: Result<Call>,
    /// Present if the call is an append that has been prepared while it waited.
    pub prepared: Option<Box<PreparedAppend>>,
    pub reply: ReplyTo,
    pub cancellable: Cancellable,
    /// Counts its message towards `MAX_QUEUED_BYTES`, until it is dropped.
    _room: Arc<Option<OwnedSemaphorePermit>>,
}

/// While this exists, `$/cancelRequest` can find the request.
pub struct Cancellable {
    pub cancellation: Cancellation,
    number: u64,
    inbox: Inbox,
}

#[derive(Clone)]
pub struct Inbox(Arc<Shared>);

struct Shared {
    queue: Sender<QueueItem>,
    /// The requests that are queued or running, by their number. Ids may repeat, so they cannot be the key.
    unanswered: Mutex<HashMap<u64, Unanswered>>,
    is_stopped: AtomicBool,
}

struct Unanswered {
    id: Option<Json>,
    cancellation: Cancellation,
}

impl Inbox {
    pub fn spawn(input: impl Read + Send + 'static, outbox: Arc<Outbox>) -> (Self, Receiver<QueueItem>) {
        let (queue, calls) = mpsc::channel();
        let inbox = Self(Arc::new(Shared { queue, unanswered: Mutex::default(), is_stopped: AtomicBool::new(false) }));
        let (reader, runtime) = (inbox.clone(), Handle::current());
        // Never joined: nothing can interrupt a read of stdin.
        std::thread::spawn(move || {
            if let Err(error) = reader.read_all(FrameReader::new(input), &outbox, &runtime) {
                tracing::warn!(%error, "cannot read requests");
            }
            reader.0.queue.send(QueueItem::End).ok();
        });
        (inbox, calls)
    }

    /// Cancels what is running, and drops what waits.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
        for request in self.unanswered().values() {
            request.cancellation.cancel();
        }
        self.0.queue.send(QueueItem::End).ok();
    }

    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::Relaxed)
    }

    fn read_all(&self, mut frames: FrameReader<impl Read>, outbox: &Outbox, runtime: &Handle) -> std::io::Result<()> {
        let room = Arc::new(Semaphore::new(MAX_QUEUED_BYTES));
        let mut number = 0;
        while let Some((framing, frame)) = frames.next_frame()? {
            outbox.set_framing_once(framing);
            let size = if let Frame::Message(bytes) = &frame { bytes.len() } else { 0 };
            let (batch, requests) = match Message::parse(frame) {
                Message::Single(request) => (None, vec![request]),
                Message::Batch(requests) => (Some(BatchReply::new(requests.len())), requests),
            };
            for request in &requests {
                self.cancel_if_asked(request);
            }

            let size = (size + requests.len() * OVERHEAD_BYTES_PER_REQUEST).min(MAX_QUEUED_BYTES) as u32;
            let permit = match Arc::clone(&room).try_acquire_many_owned(size) {
                Ok(permit) => Some(permit),
                Err(_) => runtime.block_on(Arc::clone(&room).acquire_many_owned(size)).ok(),
            };
            let permit = Arc::new(permit);
            let has_room_to_prepare = MAX_QUEUED_BYTES - room.available_permits() <= MAX_PREPARED_BYTES;
            for Request { id, call } in requests {
                let prepared = if has_room_to_prepare { self.prepare_if_waiting(&call) } else { None };
                number += 1;
                let cancellation = Cancellation::default();
                self.unanswered().insert(number, Unanswered { id: id.clone(), cancellation: cancellation.clone() });
                let cancellable = Cancellable { cancellation, number, inbox: self.clone() };
                let reply = ReplyTo { id, batch: batch.clone() };
                let queued = QueuedRequest { call, prepared, reply, cancellable, _room: Arc::clone(&permit) };
                if self.0.queue.send(QueueItem::Request(queued)).is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn prepare_if_waiting(&self, call: &Result<Call>) -> Option<Box<PreparedAppend>> {
        let append = call.as_ref().ok().filter(|call| call.method == SESSION_APPEND)?;
        let has_to_wait = !self.unanswered().is_empty();
        if has_to_wait { prepare_append(append).map(Box::new) } else { None }
    }

    fn cancel_if_asked(&self, request: &Request) {
        if let Ok(call) = &request.call
            && call.method == CANCEL_REQUEST
            && let Some(target) = call.param("id")
        {
            for other in self.unanswered().values() {
                if other.id.as_ref().is_some_and(|id| id.node().same_value(target.node())) {
                    other.cancellation.cancel();
                }
            }
        }
    }

    fn unanswered(&self) -> MutexGuard<'_, HashMap<u64, Unanswered>> {
        self.0.unanswered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        self.inbox.unanswered().remove(&self.number);
    }
}
