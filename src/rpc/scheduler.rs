//! Decides when each call runs. Calls start in the order sent, and only long calls overlap with others.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use serde_json::json;

use super::Ending;
use super::inbox::{Cancellable, Inbox, QueueItem, QueuedRequest};
use super::jobs::{Affected, Jobs};
use super::message::{self, Call, Outcome};
use super::outbox::{Outbox, ReplyTo};
use super::progress::{self, Progress};
use super::table::{Order, Table, prepare_append};
use crate::model::error::{Error, ErrorKind, Result};
use crate::service::conversation::append::PreparedAppend;
use crate::service::task::{Cancellation, Task, TaskEvent};

/// Bounds on the appends that share a commit, and so on how long they hold the write lock.
const MAX_GROUP_CALLS: usize = 1_024;
const MAX_GROUP_BYTES: usize = 4 << 20;

pub struct Scheduler {
    table: Arc<Table>,
    outbox: Arc<Outbox>,
    inbox: Inbox,
    jobs: Arc<Jobs>,
    is_shut_down: bool,
}

struct WaitingAppend {
    call: Call,
    prepared: Option<Box<PreparedAppend>>,
    reply: ReplyTo,
}

impl Scheduler {
    pub fn new(table: Table, outbox: Arc<Outbox>, inbox: Inbox) -> Self {
        Self { table: Arc::new(table), outbox, inbox, jobs: Arc::default(), is_shut_down: false }
    }

    /// Serves the queue until it ends, or until the inbox is stopped.
    pub fn run(mut self, queue: Receiver<QueueItem>) -> Ending {
        let mut ending = Ending::Orderly;
        // What `append_together` took from the queue, and found to be no append.
        let mut put_back = None;
        while let Some(QueueItem::Request(queued)) = put_back.take().or_else(|| queue.recv().ok()) {
            if self.inbox.is_stopped() {
                break;
            }
            let order = match self.admit(&queued) {
                Ok(order) => order,
                Err(error) => {
                    self.answer(queued.reply, error.into());
                    continue;
                }
            };
            let QueuedRequest { call: Ok(call), prepared, reply, cancellable, .. } = queued else { continue };
            match order {
                Order::Exit => {
                    ending = if self.is_shut_down { Ending::Orderly } else { Ending::Abrupt };
                    self.answer(reply, self.table.call(&call, None));
                    self.inbox.stop();
                }
                Order::Long | Order::Query | Order::Backup | Order::Network => {
                    self.start_long_call(order, call, reply, cancellable)
                }
                Order::Append if self.jobs.is_idle() => {
                    put_back = self.append_together(WaitingAppend { call, prepared, reply }, &queue)
                }
                Order::Anytime | Order::Read => self.answer(reply, self.table.call(&call, None)),
                Order::Append | Order::Write | Order::RepeatableWrite | Order::Create | Order::Shutdown => {
                    self.wait_for_jobs(&call, order);
                    let outcome = call_unless_cancelled(&self.table, &call, &cancellable.cancellation, None);
                    if order == Order::Shutdown && outcome.error_code().is_none() {
                        self.is_shut_down = true;
                    }
                    self.answer(reply, outcome);
                }
            }
        }
        self.jobs.wait_until_idle();
        if let Ok(service) = self.table.service() {
            service.finish_background_sync();
        }
        ending
    }

    fn answer(&self, reply: ReplyTo, outcome: Outcome) {
        self.outbox.send(reply.resolve(outcome));
    }

    /// Returns how to run a request, or the error that refuses it.
    fn admit(&self, queued: &QueuedRequest) -> Result<Order> {
        let call = queued.call.as_ref().map_err(Clone::clone)?;
        let order = self.table.order(&call.method);
        if order == Some(Order::Exit) {
            return Ok(Order::Exit);
        }
        if self.is_shut_down {
            return Err(message::invalid("only `exit` may follow `shutdown`"));
        }
        if order == Some(Order::Anytime) {
            return Ok(Order::Anytime);
        }
        // This fails before `initialize`.
        self.table.service()?;
        let Some(order) = order else {
            return Err(Error::new(ErrorKind::MethodNotFound, format!("there is no method {}", call.method)));
        };
        if order == Order::Network && self.jobs.is_network_full() {
            return Err(Error::new(ErrorKind::Remote, "too many calls are waiting for a remote; await them first"));
        }
        if queued.reply.is_batch_full() {
            return Err(Error::too_large("the batch's replies exceed 64 MiB, so this call was not run; send it alone"));
        }
        queued.cancellable.cancellation.check()?;
        Ok(order)
    }

    /// Makes a write wait for the long calls that affect its session.
    fn wait_for_jobs(&self, call: &Call, order: Order) {
        if self.jobs.is_idle() {
            return;
        }
        if order == Order::Shutdown {
            return self.jobs.wait_until_idle();
        }
        match named_sessions(call) {
            Some(named) => self.jobs.wait_for_overlapping(&named),
            None if order == Order::Create => {}
            None => self.jobs.wait_for_overlapping(&Affected::Everything),
        }
    }

    /// Commits an append in one transaction with the appends that wait right behind it, so that they share one sync
    /// of the disk. If it takes anything else from the queue, it returns that.
    fn append_together(&self, first: WaitingAppend, queue: &Receiver<QueueItem>) -> Option<QueueItem> {
        let mut group = vec![first];
        let mut bytes = 0;
        let mut put_back = None;
        while put_back.is_none() && group.len() < MAX_GROUP_CALLS && bytes < MAX_GROUP_BYTES {
            match queue.try_recv() {
                Ok(QueueItem::Request(queued)) if self.admit(&queued) == Ok(Order::Append) => {
                    let QueuedRequest { call: Ok(call), prepared, reply, .. } = queued else { continue };
                    bytes += call.params().map_or(0, str::len);
                    group.push(WaitingAppend { call, prepared, reply });
                }
                Ok(other) => put_back = Some(other),
                Err(_) => break,
            }
        }
        let is_alone = matches!(group[..], [WaitingAppend { prepared: None, .. }]);
        let together = if is_alone { None } else { self.commit_together(&mut group) };
        // If the shared commit failed, no append took effect. Each then runs alone, and gets its own outcome.
        let outcomes = together.unwrap_or_else(|| group.iter().map(|each| self.table.call(&each.call, None)).collect());
        self.outbox.send(group.into_iter().zip(outcomes).filter_map(|(each, outcome)| each.reply.resolve(outcome)));
        put_back
    }

    fn commit_together(&self, group: &mut [WaitingAppend]) -> Option<Vec<Outcome>> {
        let prepared =
            |each: &mut WaitingAppend| each.prepared.take().map(|it| *it).or_else(|| prepare_append(&each.call));
        self.table.append_together(group.iter_mut().map(prepared).collect::<Option<_>>()?)
    }

    /// Runs a long call on another thread. If it turns out short, we wait for it, so that replies keep their order.
    fn start_long_call(&self, order: Order, mut call: Call, reply: ReplyTo, cancellable: Cancellable) {
        let affected = match order {
            Order::Query | Order::Backup => Affected::Nothing,
            _ => named_sessions(&call).unwrap_or(Affected::Everything),
        };
        let job =
            if order == Order::Network { self.jobs.start_on_network() } else { self.jobs.start(affected.clone()) };
        let number = job.number;
        let (table, outbox, jobs) = (Arc::clone(&self.table), Arc::clone(&self.outbox), Arc::clone(&self.jobs));

        let progress = Progress::new(call.take_param(progress::TOKEN), Arc::clone(&outbox));
        let report = progress.reporter();
        let task = Task::new(cancellable.cancellation.clone(), move |event| match event {
            TaskEvent::Lengthy => jobs.set_lengthy(number),
            TaskEvent::Concerns(sessions) => jobs.set_affected(number, Affected::Sessions(sessions)),
            TaskEvent::Progress { percent } => report(json!({"kind": "report", "percentage": percent})),
        });

        tokio::task::spawn_blocking(move || {
            job.wait_for_turn(&affected);
            progress.reporter()(json!({"kind": "begin", "title": call.method, "cancellable": true, "percentage": 0}));
            let outcome = call_unless_cancelled(&table, &call, &cancellable.cancellation, Some(task));
            progress.end();
            outbox.send(reply.resolve(outcome));
        });
        self.jobs.wait_if_short(number);
    }
}

fn call_unless_cancelled(table: &Table, call: &Call, cancellation: &Cancellation, task: Option<Task>) -> Outcome {
    match cancellation.check() {
        Ok(()) => table.call(call, task),
        Err(cancelled) => cancelled.into(),
    }
}

/// The sessions that a call's params name, if there are any.
fn named_sessions(call: &Call) -> Option<Affected> {
    let params = ["sessionId", "parentSessionId", "newSessionId"];
    let named: HashSet<_> = params.iter().filter_map(|param| call.param(param)?.decode().ok()).collect();
    if named.is_empty() { None } else { Some(Affected::Sessions(named)) }
}
