//! Reads requests on a thread of its own, so that a cancellation is seen while a call runs.

use std::collections::HashMap;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::frame::{Frame, FrameReader};
use super::message::{Call, Message, Request};
use super::outbox::{BatchReply, Outbox, ReplyTo};
use crate::model::error::Result;
use crate::model::json::Json;
use crate::model::limits;
use crate::service::task::Cancellation;

/// Reading pauses while this much waits. It is generous, because a client may write all before it reads.
const QUEUED_BYTES: usize = limits::MESSAGE_BYTES;
const BYTES_A_REQUEST: usize = 512;

pub const CANCEL_REQUEST: &str = "$/cancelRequest";

/// A request that waits for its turn.
pub struct Queued {
    pub call: Result<Call>,
    pub reply: ReplyTo,
    pub ticket: Ticket,
    /// Its share of the queue's size, given back when its turn comes.
    _room: Arc<Option<OwnedSemaphorePermit>>,
}

/// Keeps a request cancellable until it is dropped.
pub struct Ticket {
    pub cancellation: Cancellation,
    number: u64,
    inbox: Inbox,
}

#[derive(Clone)]
pub struct Inbox(Arc<Shared>);

struct Shared {
    /// `None` marks the end.
    queue: Sender<Option<Queued>>,
    open: Mutex<HashMap<u64, (Option<Json>, Cancellation)>>,
    is_stopped: AtomicBool,
}

impl Inbox {
    pub fn spawn(input: impl Read + Send + 'static, outbox: Arc<Outbox>) -> (Self, Receiver<Option<Queued>>) {
        let (queue, calls) = mpsc::channel();
        let inbox = Self(Arc::new(Shared { queue, open: Mutex::default(), is_stopped: AtomicBool::new(false) }));
        let (reader, runtime) = (inbox.clone(), Handle::current());
        // Never joined: nothing can interrupt a read of stdin.
        std::thread::spawn(move || {
            if let Err(error) = reader.read_all(FrameReader::new(input), &outbox, &runtime) {
                tracing::warn!(%error, "cannot read requests");
            }
            reader.0.queue.send(None).ok();
        });
        (inbox, calls)
    }

    /// Cancels what is running, and drops what waits.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
        self.open().values().for_each(|(_, cancellation)| cancellation.cancel());
        self.0.queue.send(None).ok();
    }

    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::Relaxed)
    }

    fn read_all(&self, mut frames: FrameReader<impl Read>, outbox: &Outbox, runtime: &Handle) -> std::io::Result<()> {
        let (room, mut count) = (Arc::new(Semaphore::new(QUEUED_BYTES)), 0);
        while let Some((framing, frame)) = frames.next_frame()? {
            outbox.adopt(framing);
            let size = if let Frame::Message(bytes) = &frame { bytes.len() } else { 0 };
            let (batch, requests) = match Message::parse(frame) {
                Message::Single(request) => (None, vec![request]),
                Message::Batch(requests) => (Some(BatchReply::new(requests.len())), requests),
            };
            requests.iter().for_each(|request| self.cancel_if_asked(request));

            let size = (size + requests.len() * BYTES_A_REQUEST).min(QUEUED_BYTES) as u32;
            let wait = |_| runtime.block_on(Arc::clone(&room).acquire_many_owned(size));
            let held = Arc::new(Arc::clone(&room).try_acquire_many_owned(size).or_else(wait).ok());
            for Request { id, call } in requests {
                count += 1;
                let cancellation = Cancellation::default();
                self.open().insert(count, (id.clone(), cancellation.clone()));
                let ticket = Ticket { cancellation, number: count, inbox: self.clone() };
                let reply = ReplyTo { id, batch: batch.clone() };
                if self.0.queue.send(Some(Queued { call, reply, ticket, _room: Arc::clone(&held) })).is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn cancel_if_asked(&self, request: &Request) {
        if let Ok(call) = &request.call
            && call.method == CANCEL_REQUEST
            && let Some(target) = call.param("id")
        {
            let open = self.open();
            let named =
                open.values().filter(|(id, _)| id.as_ref().is_some_and(|id| id.node().same_value(target.node())));
            named.for_each(|(_, cancellation)| cancellation.cancel());
        }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, (Option<Json>, Cancellation)>> {
        self.0.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.inbox.open().remove(&self.number);
    }
}
