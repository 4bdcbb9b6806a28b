//! Sends `$/progress` notifications, from a thread of its own.
//!
//! A call reports from inside its transactions. If it waited there for a client that has stopped reading, other
//! processes would wait for its locks. A call reports only when its percentage changes, so little piles up.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use serde::Serialize;
use serde_json::{Value, json};

use super::message;
use super::outbox::Outbox;
use crate::model::json::Json;

/// The param with which a client asks for the progress of a long call.
pub const TOKEN: &str = "workDoneToken";

#[derive(Serialize)]
struct Params<'a> {
    token: &'a Json,
    value: Value,
}

pub struct Progress {
    /// `None` marks the end.
    reports: Sender<Option<Value>>,
    thread: Option<JoinHandle<()>>,
}

impl Progress {
    /// Without a token, nothing is sent.
    pub fn new(token: Option<Json>, outbox: Arc<Outbox>) -> Self {
        let (reports, waiting) = mpsc::channel::<Option<Value>>();
        let thread = token.map(|token| {
            std::thread::spawn(move || {
                let send = |value| outbox.send([message::notification("$/progress", &Params { token: &token, value })]);
                while let Ok(Some(report)) = waiting.recv() {
                    send(report);
                }
                send(json!({"kind": "end"}));
            })
        });
        Self { reports, thread }
    }

    pub fn reporter(&self) -> impl Fn(Value) + use<> {
        let reports = self.reports.clone();
        move |value| drop(reports.send(Some(value)))
    }

    /// Returns once all has been sent, so that the call's reply comes last.
    pub fn end(self) {
        self.reports.send(None).ok();
        if let Some(thread) = self.thread {
            thread.join().ok();
        }
    }
}
