//! Counts tokens once, in whichever way a version has recorded them.
//!
//! Today each request has a record. Before, a reply had only its output tokens, and the rest came in totals on exit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::json::Object;
use crate::model::usage::{Tokens, Usage};

#[derive(Default, Serialize, Deserialize)]
pub struct Counter {
    /// Whether the log has a usage record for each request. If so, replies and totals only repeat those.
    has_records: bool,
    run: Run,
    last_totals: BTreeMap<String, Tokens>,
    last_requests: u64,
}

/// What has been counted since the agent was started, for its subagents too.
#[derive(Default, Serialize, Deserialize)]
struct Run {
    replies: u64,
    output_tokens: u64,
}

impl Counter {
    pub fn start_run(&mut self) {
        self.run = Run::default();
    }

    pub fn record(&mut self, usage: &Object<'_>) -> Option<Usage> {
        self.has_records = true;
        of_request(usage)
    }

    pub fn reply(&mut self, reply: &Object<'_>) -> Option<Usage> {
        if self.has_records {
            return None;
        }
        self.run.replies += u64::from(reply.get("chunkIndex").u64().is_none_or(|index| index == 0));
        let count = reply.get("outputTokens").u64().filter(|&count| count > 0)?;
        self.run.output_tokens = self.run.output_tokens.saturating_add(count);
        Some(Usage { output_tokens: Some(count), model: reply.get("model").string(), ..Usage::default() })
    }

    /// What the totals on exit add, for each model.
    pub fn shutdown(&mut self, shutdown: &Object<'_>) -> Vec<Usage> {
        let mut run = std::mem::take(&mut self.run);
        if self.has_records {
            return Vec::new();
        }
        let (mut totals, mut requests) = (BTreeMap::new(), 0_u64);
        for (model, metrics) in shutdown.get("modelMetrics").object().iter() {
            let metrics = metrics.object();
            totals.insert(model.to_owned(), tokens(&metrics.get("usage").object()));
            requests = requests.saturating_add(metrics.get("requests").object().get("count").u64().unwrap_or(0));
        }
        // Some versions start from zero on resuming, and others go on counting. Only the number of requests tells.
        let continues_last_totals = requests >= self.last_requests.saturating_add(run.replies);
        let mut added = Vec::new();
        for (model, total) in &totals {
            let earlier_total = if continues_last_totals { self.last_totals.get(model).copied() } else { None };
            let mut tokens = total.beyond(earlier_total.unwrap_or_default());
            let counted = tokens.output_tokens.min(run.output_tokens);
            tokens.output_tokens -= counted;
            run.output_tokens -= counted;
            if !tokens.is_zero() {
                added.push(Usage { model: Some(model.clone()), ..tokens.into() });
            }
        }
        (self.last_totals, self.last_requests) = (totals, requests);
        added
    }
}

/// None if it has no tokens.
pub fn of_request(usage: &Object<'_>) -> Option<Usage> {
    let (tokens, model, reply_id) = (tokens(usage), usage.get("model").string(), usage.get("apiCallId").string());
    (!tokens.is_zero()).then(|| Usage { model, reply_id, ..tokens.into() })
}

/// The second names are those of older compactions. The agent counts the cached tokens among the input.
fn tokens(usage: &Object<'_>) -> Tokens {
    let count = |keys: &[&str]| usage.first_of(keys).f64().map_or(0, |count| count as u64);
    let (read, written) = (count(&["cacheReadTokens", "cachedInput"]), count(&["cacheWriteTokens"]));
    Tokens {
        input_tokens: count(&["inputTokens", "input"]).saturating_sub(read).saturating_sub(written),
        output_tokens: count(&["outputTokens", "output"]),
        reasoning_tokens: count(&["reasoningTokens"]),
        cache_read_tokens: read,
        cache_write_tokens: written,
        cache_write_1h_tokens: 0,
    }
}
