//! Token counts, which the agent spells in three ways.

use crate::model::json::Object;
use crate::model::usage::Tokens;

/// The keys of the counts of input, cached input, output, thoughts, and all of them together.
pub struct CountKeys([&'static str; 5]);

pub const IN_TELEMETRY: CountKeys = CountKeys([
    "input_token_count",
    "cached_content_token_count",
    "output_token_count",
    "thoughts_token_count",
    "total_token_count",
]);
pub const IN_REPLY: CountKeys = CountKeys([
    "promptTokenCount",
    "cachedContentTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "totalTokenCount",
]);
pub const IN_EARLY_CHAT: CountKeys = CountKeys(["input", "cached", "output", "thoughts", "total"]);

impl CountKeys {
    /// Only the total shows whether the provider has counted the thoughts as output, as OpenAI does, or apart.
    pub fn tokens(&self, counts: &Object<'_>) -> Tokens {
        let [input, cached, output, thoughts, total] =
            self.0.map(|key| counts.get(key).f64().map_or(0, |count| count as u64));
        let with_thoughts = output.saturating_add(thoughts);
        let output_tokens = if total >= input.saturating_add(with_thoughts) { with_thoughts } else { output };
        Tokens {
            input_tokens: input.saturating_sub(cached),
            output_tokens,
            reasoning_tokens: thoughts.min(output_tokens),
            cache_read_tokens: cached,
            ..Tokens::default()
        }
    }
}
