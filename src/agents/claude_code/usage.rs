//! Counts tokens and cost once, although the agent repeats the one and starts the other again.

use serde::{Deserialize, Serialize};

use super::links::key_of;
use crate::agents::kit::Map;
use crate::model::json::Object;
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
    /// What a message adds.
    pub fn message(&mut self, message: &Object<'_>, model: Option<String>) -> Option<Usage> {
        let mut tokens = tokens(&message.get("usage").as_object()?);
        if let Some(id) = key_of(message.get("id")) {
            tokens = self.counted.entry(id).raise_to(tokens);
        }
        (!tokens.is_zero()).then(|| Usage { model, ..tokens.into() })
    }

    /// The cost of all runs, if a `cost-state` record changes it.
    pub fn total_cost(&mut self, record: &Object<'_>) -> Option<Usd> {
        let reported = record.get("totalCostUSD").f64().filter(|&usd| usd > 0.0 && usd != self.last_cost);
        let reported = reported.filter(|_| !record.get("hasUnknownModelCost").is_true())?;
        if reported < self.last_cost {
            self.earlier_cost += self.last_cost;
        }
        self.last_cost = reported;
        Usd::new(reported + self.earlier_cost)
    }
}

fn tokens(usage: &Object<'_>) -> Tokens {
    let count = |key| usage.get(key).u64().unwrap_or(0);
    Tokens {
        input_tokens: count("input_tokens"),
        output_tokens: count("output_tokens"),
        reasoning_tokens: 0,
        cache_read_tokens: count("cache_read_input_tokens"),
        cache_write_tokens: count("cache_creation_input_tokens"),
    }
}
