//! Counts a session's tokens and cost. Claude Code repeats a reply's tokens on each of its records, and restarts its
//! running cost from zero in each run.

use serde::{Deserialize, Serialize};

use crate::agents::kit::{Key, Map};
use crate::model::json::{Node, Object};
use crate::model::usage::{CountedTokens, Tokens, Usage, Usd};

#[derive(Default, Serialize, Deserialize)]
pub struct Counter {
    /// Every block of a reply repeats its usage, and the last is the most complete.
    pub counted: Map<CountedTokens>,
    last_cost: f64,
    /// The cost of earlier runs, whose counter has started again.
    earlier_cost: f64,
}

impl Counter {
    /// The usage that `message` adds: first its own model's, then that of any model which the provider consulted for
    /// it.
    pub fn message(&mut self, message: &Object<'_>, model: Option<String>) -> Vec<Usage> {
        let Some(usage) = message.get("usage").as_object() else { return Vec::new() };
        let reply_id = message.get("id").string();
        let mut added = Vec::from_iter(self.count_increase(reply_id.clone(), tokens(&usage), model.clone()));
        // Iterations of the type `message` are in the message's own count.
        let iterations = usage.get("iterations").array().into_iter().map(Node::object);
        let separate_iterations =
            iterations.filter(|iteration| matches!(&*iteration.tag("type"), "advisor_message" | "compaction"));
        for (index, iteration) in separate_iterations.enumerate() {
            let id = reply_id.as_ref().map(|id| format!("{id}/{index}"));
            added.extend(self.count_increase(
                id,
                tokens(&iteration),
                iteration.get("model").string().or(model.clone()),
            ));
        }
        added
    }

    fn count_increase(&mut self, reply_id: Option<String>, mut tokens: Tokens, model: Option<String>) -> Option<Usage> {
        if let Some(id) = &reply_id {
            tokens = self.counted.entry(Key::of(id)).raise_to(tokens);
        }
        (!tokens.is_zero()).then(|| Usage { model, reply_id, ..tokens.into() })
    }

    /// The cost of all runs, if a `cost-state` record changes it.
    pub fn total_cost(&mut self, record: &Object<'_>) -> Option<Usd> {
        let reported = record.get("totalCostUSD").f64()?;
        if reported <= 0.0 || reported == self.last_cost || record.get("hasUnknownModelCost").is_true() {
            return None;
        }
        if reported < self.last_cost {
            self.earlier_cost += self.last_cost;
        }
        self.last_cost = reported;
        Usd::new(reported + self.earlier_cost)
    }
}

fn tokens(usage: &Object<'_>) -> Tokens {
    let count = |object: &Object<'_>, key| object.get(key).u64().unwrap_or(0);
    let writes = usage.get("cache_creation").object();
    let for_an_hour = count(&writes, "ephemeral_1h_input_tokens");
    let all_writes = count(&writes, "ephemeral_5m_input_tokens").saturating_add(for_an_hour);
    Tokens {
        input_tokens: count(usage, "input_tokens"),
        output_tokens: count(usage, "output_tokens"),
        reasoning_tokens: count(&usage.get("output_tokens_details").object(), "thinking_tokens"),
        cache_read_tokens: count(usage, "cache_read_input_tokens"),
        cache_write_tokens: count(usage, "cache_creation_input_tokens").max(all_writes),
        cache_write_1h_tokens: for_an_hour,
    }
}
