//! Decides which session a request counts for, where several hold it.
//!
//! Agents copy replies into forks and side conversations, and do not always say so.

use std::collections::HashMap;

use super::accounts::Charge;
use super::hash::Hash;
use super::json::Json;
use super::time::Time;

/// The keys by which a request is recognised in another session.
#[derive(Debug, Clone, Copy)]
pub struct RequestKeys {
    /// From the id of its reply.
    pub reply: Option<i64>,
    /// From its time, model and tokens. Two different requests can share those, so this is only used to find what a
    /// fork has copied.
    pub likeness: Option<i64>,
}

impl RequestKeys {
    pub fn of(reply_id: Option<&str>, at: Option<&Time>, Charge { model, tokens, .. }: &Charge) -> Self {
        let key = |text: &str| i64::from_le_bytes(Hash::of(text.as_bytes()).prefix());
        let likeness = at.map(|at| Json::of(&(at.millis(), model, tokens.input_tokens, tokens.all())));
        Self { reply: reply_id.filter(|id| !id.is_empty()).map(key), likeness: likeness.map(|it| key(it.text())) }
    }
}

/// The requests that have been counted. The first session to offer one gets it, so offer all sessions' own requests
/// before any inherited ones.
#[derive(Default)]
pub struct Ledger {
    by_reply: HashMap<i64, usize>,
    /// Each with whether the request had a reply's id too.
    by_likeness: HashMap<i64, (usize, bool)>,
}

impl Ledger {
    /// Whether a request that `session` holds as its own counts for it.
    pub fn counts_own(&mut self, session: usize, keys: RequestKeys) -> bool {
        if let Some(likeness) = keys.likeness {
            self.by_likeness.entry(likeness).or_insert((session, keys.reply.is_some()));
        }
        keys.reply.is_none_or(|reply| *self.by_reply.entry(reply).or_insert(session) == session)
    }

    /// Whether a request that `session` has inherited counts for it, as no other session has it.
    pub fn counts_inherited(&mut self, session: usize, keys: RequestKeys) -> bool {
        let is_elsewhere = match keys.likeness.and_then(|likeness| self.by_likeness.get(&likeness)) {
            // Where both have an id, that decides.
            Some(&(holder, has_reply_id)) => holder != session && !(has_reply_id && keys.reply.is_some()),
            // A request without keys cannot be recognised, so we assume that the original session has it.
            None => keys.reply.is_none() && keys.likeness.is_none(),
        };
        !is_elsewhere && self.counts_own(session, keys)
    }
}
