//! `$/progress`, sent from a thread of its own.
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

/// The param with which any long call asks for it.
pub const TOKEN: &str = "workDoneToken";

#[derive(Serialize)]
struct Params<'a> {
    token: &'a Json,
    value: Value,
}

pub struct Progress {
    /// `None` marks the end.
    reports: Sender<Option<Value>>,
    sender: Option<JoinHandle<()>>,
}

impl Progress {
    /// Without a token, nothing is sent.
    pub fn new(token: Option<Json>, outbox: Arc<Outbox>) -> Self {
        let (reports, waiting) = mpsc::channel::<Option<Value>>();
        let sender = token.map(|token| {
            std::thread::spawn(move || {
                for value in waiting.into_iter().map_while(|report| report).chain([json!({"kind": "end"})]) {
                    outbox.send([message::notification("$/progress", &Params { token: &token, value })]);
                }
            })
        });
        Self { reports, sender }
    }

    pub fn reporter(&self) -> impl Fn(Value) + use<> {
        let reports = self.reports.clone();
        move |value| drop(reports.send(Some(value)))
    }

    /// Returns once all has been sent, so that the call's reply comes last.
    pub fn end(self) {
        self.reports.send(None).ok();
        self.sender.map(JoinHandle::join);
    }
}
