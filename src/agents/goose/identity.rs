//! Derives our id for a goose session.
//!
//! goose numbers each day's sessions, as in `20260131_1`. Every machine has those ids, and a deleted session's is given
//! again. Our id therefore also follows from when and how the session began, which goose never changes.
//!
//! goose gives a session that it imports a new id and a new start. A document that we write is known again by a mark in
//! its `extension_data`, which goose keeps.

use super::Goose;
use super::document::time_of_timestamp;
use super::message::{first_text, stable_id};
use crate::agents::Agent;
use crate::agents::kit::{AgentCopy, Input, Source};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object};
use crate::model::time::Time;

/// The key of our mark in `extension_data`.
pub const MARK: &str = "threadkeep.v0";
/// The name of the only source. It is the same for all shapes, so that a later one takes the place of an earlier.
const SOURCE: &str = "session";
const LENGTH_OF_UUID: usize = 36;

/// A session in a database or a file.
pub struct Identity {
    pub id: SessionId,
    pub native_id: String,
    native_parent: Option<String>,
    created_at: Option<Time>,
    first_message_at: Option<Time>,
}

impl Identity {
    pub fn new(native_id: &str, header: &Object<'_>, first_message: &Object<'_>) -> Self {
        let (created_at, first_message_at) =
            (header.get("created_at").time(), time_of_timestamp(first_message.get("created")));
        let id = match mark_in(header) {
            Some(mark) => SessionId::imported(Goose.name(), &mark, MARK),
            None => {
                // An early file has no time of creation. goose makes one up when it moves the session to its database.
                let created = if is_numbered(native_id) { created_at.as_ref().map(Time::millis) } else { None };
                // An erasure may change the first message's text, so that is used only if the message has no random id.
                let random_id = stable_id(first_message).filter(|id| id.len() >= LENGTH_OF_UUID);
                let words = random_id.unwrap_or_else(|| first_text(first_message));
                let beginning = Json::of(&(created, first_message_at.as_ref().map(Time::millis), words));
                SessionId::imported(Goose.name(), native_id, beginning.text())
            }
        };
        let native_parent = header.get("parent_session_id").string().filter(|parent| parent != native_id);
        Self { id, native_id: native_id.to_owned(), native_parent, created_at, first_message_at }
    }

    /// Finds its parent among `others`. Several may have the parent's native id, so it takes the last that began before
    /// it.
    pub fn parent_among<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Option<SessionId> {
        let (parent, created_millis) = (self.native_parent.as_ref()?, self.created_at.as_ref()?.millis());
        let start = |other: &Self| other.first_message_at.as_ref().map(Time::millis);
        let earlier = others.filter(|other| other.native_id == *parent && start(other) <= Some(created_millis));
        earlier.max_by_key(|other| start(other)).map(|other| other.id.clone())
    }

    /// `path` is where the source goes back to, below a home.
    pub fn copy(&self, path: &str, input: Input, parent: Option<SessionId>) -> Result<AgentCopy> {
        let sources = vec![Source::new(SOURCE, path, input)?];
        Ok(AgentCopy { id: self.id.clone(), parent, ..AgentCopy::new(&Goose, &self.native_id, sources) })
    }
}

/// The mark of a document that we wrote. A fork inherits it, but not `user_set_name`, which we always set.
pub fn mark_in(header: &Object<'_>) -> Option<String> {
    if !header.get("user_set_name").is_true() {
        return None;
    }
    header.get("extension_data").object().get(MARK).string()
}

/// What ends the name of a session with this mark. It is unique, so that goose can be asked for the session by name.
pub fn name_ending(mark: &str) -> String {
    format!(" ({})", short(mark))
}

pub fn short(mark: &str) -> String {
    mark.chars().take(8).collect()
}

/// Early versions named a session after its date and time, or as the user liked.
fn is_numbered(native_id: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    native_id.split_once('_').is_some_and(|(day, number)| {
        day.len() == 8 && (1..6).contains(&number.len()) && is_digits(day) && is_digits(number)
    })
}
