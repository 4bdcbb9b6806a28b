//! Reads token counts for an agent that includes cached tokens in its input count. Our input count leaves them out.

use crate::model::json::Object;
use crate::model::usage::Tokens;

/// The agent's JSON keys for input, output, cache reads and cache writes, in that order.
pub struct TokenKeys(pub [&'static str; 4]);

impl TokenKeys {
    pub fn read(&self, counts: &Object<'_>) -> Tokens {
        let [input, output_tokens, cache_read_tokens, cache_write_tokens] =
            self.0.map(|key| counts.get(key).u64().unwrap_or(0));
        let input_tokens = input.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens);
        Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, ..Tokens::default() }
    }
}
