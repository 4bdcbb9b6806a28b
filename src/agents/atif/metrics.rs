//! Tokens and cost. ATIF counts cached tokens among the prompt's, and has cache writes and reasoning only in `extra`.

use crate::model::json::{Members, Object, object};
use crate::model::usage::{Tokens, Usage, Usd};

/// The keys that different programs use in `extra`. We write the first of each list.
const CACHE_WRITES: [&str; 3] = ["cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens"];
const REASONING: [&str; 2] = ["reasoning_tokens", "reasoning_output_tokens"];

/// The keys of the prompt's, the completion's and the cached tokens, and of the cost.
pub struct MetricKeys([&'static str; 4]);

pub const OF_STEP: MetricKeys = MetricKeys(["prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd"]);
pub const OF_TRAJECTORY: MetricKeys =
    MetricKeys(["total_prompt_tokens", "total_completion_tokens", "total_cached_tokens", "total_cost_usd"]);

impl MetricKeys {
    /// None if it has neither tokens nor a cost.
    pub fn read(&self, metrics: &Object<'_>) -> Option<Usage> {
        let [prompt, completion, cached, cost] = self.0.map(|key| metrics.get(key).f64());
        let [prompt, completion, cached] = [prompt, completion, cached].map(|count| count.unwrap_or(0.0) as u64);
        let extra = metrics.get("extra").object();
        let count = |keys: &[&str]| {
            let is_count = |key: &str| keys.contains(&key.trim_start_matches("total_"));
            extra.iter().find(|(key, _)| is_count(key)).and_then(|(_, count)| count.u64()).unwrap_or(0)
        };
        let (uncached, written) = (prompt.saturating_sub(cached), count(&CACHE_WRITES));
        let tokens = Tokens {
            // Not every producer counts the cache writes among the prompt's tokens.
            input_tokens: uncached.checked_sub(written).unwrap_or(uncached),
            output_tokens: completion,
            reasoning_tokens: count(&REASONING).min(completion),
            cache_read_tokens: cached,
            cache_write_tokens: written,
            cache_write_1h_tokens: count(&["cache_write_1h_tokens"]).min(written),
        };
        let (cost_usd, reply_id) = (cost.and_then(Usd::new), extra.get("reply_id").string());
        (!tokens.is_zero() || cost_usd.is_some()).then(|| Usage { cost_usd, reply_id, ..tokens.into() })
    }

    pub fn write(&self, tokens: Tokens, cost: Option<f64>, extra: Members) -> Members {
        let [prompt_key, completion_key, cached_key, cost_key] = self.0;
        let if_any = |count: u64| (count > 0).then_some(count);
        let extra = extra
            .with(CACHE_WRITES[0], &if_any(tokens.cache_write_tokens))
            .with("cache_write_1h_tokens", &if_any(tokens.cache_write_1h_tokens))
            .with(REASONING[0], &if_any(tokens.reasoning_tokens));
        // No prompt is empty, so zero means that it was not counted.
        let prompt = if_any(Tokens { output_tokens: 0, ..tokens }.all());
        let counts = object! {}.with(prompt_key, &prompt).with(completion_key, &tokens.output_tokens);
        counts.with(cached_key, &tokens.cache_read_tokens).with(cost_key, &cost).with("extra", &extra.unless_empty())
    }
}
