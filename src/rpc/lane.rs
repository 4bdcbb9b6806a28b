//! Runs calls one at a time in the order sent, and keeps the lifecycle.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use serde_json::json;

use super::Ending;
use super::inbox::{Inbox, Queued, Ticket};
use super::jobs::{Concern, Jobs};
use super::message::{self, Call};
use super::outbox::{Outbox, ReplyTo};
use super::progress::{self, Progress};
use super::table::{Order, Table};
use crate::model::error::{Error, ErrorKind, Result};
use crate::service::task::{Task, TaskEvent};

/// Bounds on the appends that share a commit, and so on how long they hold the write lock.
const GROUP_CALLS: usize = 256;
const GROUP_BYTES: usize = 4 << 20;

pub struct Lane {
    table: Arc<Table>,
    outbox: Arc<Outbox>,
    inbox: Inbox,
    jobs: Arc<Jobs>,
    is_shut_down: bool,
}

impl Lane {
    pub fn new(table: Table, outbox: Arc<Outbox>, inbox: Inbox) -> Self {
        Self { table: Arc::new(table), outbox, inbox, jobs: Arc::default(), is_shut_down: false }
    }

    pub fn run(mut self, calls: Receiver<Option<Queued>>) -> Ending {
        let (mut ending, mut ahead) = (Ending::Orderly, None);
        while let Some(queued) = ahead.take().unwrap_or_else(|| calls.recv().ok().flatten()) {
            if self.inbox.is_stopped() {
                break;
            }
            let order = match self.admit(&queued) {
                Ok(order) => order,
                Err(error) => {
                    self.outbox.send(queued.reply.resolve(&error.into()));
                    continue;
                }
            };
            let Queued { call: Ok(call), reply, ticket, .. } = queued else { continue };
            match order {
                Order::Exit => {
                    ending = if self.is_shut_down { Ending::Orderly } else { Ending::Abrupt };
                    self.outbox.send(reply.resolve(&self.table.call(&call, None)));
                    self.inbox.stop();
                }
                Order::Long | Order::Query | Order::Backup | Order::Network => {
                    self.run_beside(order, call, reply, ticket)
                }
                Order::Append if self.jobs.is_idle() => ahead = self.append_together(vec![(call, reply)], &calls),
                Order::Anytime | Order::Read => self.outbox.send(reply.resolve(&self.table.call(&call, None))),
                Order::Append | Order::Write | Order::RepeatableWrite | Order::Create | Order::Shutdown => {
                    self.wait_for_jobs(&call, order);
                    let outcome =
                        ticket.cancellation.check().map_or_else(Into::into, |()| self.table.call(&call, None));
                    self.is_shut_down |= order == Order::Shutdown && outcome.error_code().is_none();
                    self.outbox.send(reply.resolve(&outcome));
                }
            }
        }
        self.jobs.wait_until_idle();
        if let Ok(service) = self.table.service() {
            service.finish_background_sync();
        }
        ending
    }

    /// How to run a request, or why it is refused.
    fn admit(&self, queued: &Queued) -> Result<Order> {
        let call = queued.call.as_ref().map_err(Clone::clone)?;
        match self.table.order(&call.method) {
            Some(Order::Exit) => Ok(Order::Exit),
            _ if self.is_shut_down => Err(message::invalid("only `exit` may follow `shutdown`")),
            Some(Order::Anytime) => Ok(Order::Anytime),
            _ if let Err(uninitialized) = self.table.service() => Err(uninitialized),
            None => Err(Error::new(ErrorKind::MethodNotFound, format!("there is no method {}", call.method))),
            Some(Order::Network) if self.jobs.is_network_full() => {
                Err(Error::new(ErrorKind::Remote, "too many calls are waiting for a remote; await them first"))
            }
            Some(_) if queued.reply.is_batch_full() => {
                Err(Error::too_large("the batch's replies exceed 64 MiB, so this call was not run; send it alone"))
            }
            Some(order) => queued.ticket.cancellation.check().map(|()| order),
        }
    }

    /// A change must come after the long calls that concern its session.
    fn wait_for_jobs(&self, call: &Call, order: Order) {
        if !self.jobs.is_idle() {
            match named_sessions(call) {
                _ if order == Order::Shutdown => self.jobs.wait_until_idle(),
                None if order == Order::Create => {}
                named => self.jobs.wait_for_all_with(&named.unwrap_or(Concern::Everything)),
            }
        }
    }

    /// Commits the appends that are waiting in one transaction. Returns what it took from the queue besides.
    fn append_together(
        &self,
        mut group: Vec<(Call, ReplyTo)>,
        calls: &Receiver<Option<Queued>>,
    ) -> Option<Option<Queued>> {
        let (mut ahead, mut bytes) = (None, 0);
        while ahead.is_none() && group.len() < GROUP_CALLS && bytes < GROUP_BYTES {
            match calls.try_recv() {
                Ok(Some(queued)) if self.admit(&queued) == Ok(Order::Append) => {
                    bytes += queued.call.as_ref().ok().and_then(Call::params).map_or(0, str::len);
                    group.extend(queued.call.ok().map(|call| (call, queued.reply)));
                }
                Ok(other) => ahead = Some(other),
                Err(_) => break,
            }
        }
        let (group, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let together = (group.len() > 1).then(|| self.table.append_together(&group)).flatten();
        // If the shared commit failed, none took effect. Alone, each gets its own verdict.
        let outcomes = together.unwrap_or_else(|| group.iter().map(|call| self.table.call(call, None)).collect());
        self.outbox.send(replies.into_iter().zip(outcomes).filter_map(|(reply, outcome)| reply.resolve(&outcome)));
        ahead
    }

    /// Runs a long call on another thread, and waits for it only while it looks short.
    fn run_beside(&self, order: Order, mut call: Call, reply: ReplyTo, ticket: Ticket) {
        let concern = match order {
            Order::Query | Order::Backup => Concern::Nothing,
            _ => named_sessions(&call).unwrap_or(Concern::Everything),
        };
        let job = if order == Order::Network { self.jobs.start_on_network() } else { self.jobs.start(concern.clone()) };
        let number = job.number;
        let (table, outbox, jobs) = (Arc::clone(&self.table), Arc::clone(&self.outbox), Arc::clone(&self.jobs));

        let progress = Progress::new(call.take_param(progress::TOKEN), Arc::clone(&outbox));
        let report = progress.reporter();
        let task = Task::new(ticket.cancellation.clone(), move |event| match event {
            TaskEvent::Lengthy => jobs.set_lengthy(number),
            TaskEvent::Concerns(sessions) => jobs.set_concern(number, Concern::Sessions(sessions)),
            TaskEvent::Progress { percent } => report(json!({"kind": "report", "percentage": percent})),
        });

        tokio::task::spawn_blocking(move || {
            job.wait_for_turn(&concern);
            progress.reporter()(json!({"kind": "begin", "title": call.method, "cancellable": true, "percentage": 0}));
            let outcome = ticket.cancellation.check().map_or_else(Into::into, |()| table.call(&call, Some(task)));
            progress.end();
            outbox.send(reply.resolve(&outcome));
        });
        self.jobs.wait_if_short(number);
    }
}

fn named_sessions(call: &Call) -> Option<Concern> {
    let named =
        ["sessionId", "parentSessionId", "newSessionId"].iter().filter_map(|param| call.param(param)?.decode().ok());
    Some(named.collect::<HashSet<_>>()).filter(|named| !named.is_empty()).map(Concern::Sessions)
}
