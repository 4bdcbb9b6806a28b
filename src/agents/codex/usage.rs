//! Counts each request's tokens once, although the agent repeats them and carries its totals over.

use serde::{Deserialize, Serialize};

use crate::agents::kit::{Key, Map, TokenKeys};
use crate::model::json::Object;
use crate::model::usage::Tokens;

#[derive(Default, Serialize, Deserialize)]
pub struct Counter {
    /// The requests that have a record of their own. Once there is one, running totals add nothing.
    pub responses: Map<()>,
    total: Option<Tokens>,
    /// Whether the first total may hold what another thread used.
    pub is_fork: bool,
}

impl Counter {
    /// What a `token_usage_record` adds.
    pub fn request(&mut self, record: &Object<'_>) -> Option<Tokens> {
        let id = record.tag("response_id");
        let is_new = self.responses.insert(Key::of(&*id), ()) || id.is_empty();
        is_new.then(|| tokens(&record.get("usage").object()))
    }

    /// What a `token_count` event adds.
    pub fn running_total(&mut self, event: &Object<'_>) -> Option<Tokens> {
        if !self.responses.is_empty() {
            return None;
        }
        let info = event.get("info").as_object()?;
        let total = tokens(&info.get("total_token_usage").as_object()?);
        let last = || info.get("last_token_usage").as_object().map(|last| tokens(&last));
        match self.total.replace(total) {
            Some(before) if before.beyond(total).is_zero() => Some(total.beyond(before)),
            None if !self.is_fork => Some(total),
            // The total was started again, rolled back or inherited.
            _ => last(),
        }
    }
}

fn tokens(usage: &Object<'_>) -> Tokens {
    let keys = TokenKeys(["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"]);
    Tokens { reasoning_tokens: usage.get("reasoning_output_tokens").u64().unwrap_or(0), ..keys.read(usage) }
}
