//! Reads the token counts of an agent whose count of input includes the cache. Ours does not.

use crate::model::json::Object;
use crate::model::usage::Tokens;

/// The keys of the counts of input, output, cache reads and cache writes.
pub struct TokenKeys(pub [&'static str; 4]);

impl TokenKeys {
    pub fn read(&self, counts: &Object<'_>) -> Tokens {
        let [input, output_tokens, cache_read_tokens, cache_write_tokens] =
            self.0.map(|key| counts.get(key).u64().unwrap_or(0));
        let input_tokens = input.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens);
        Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, ..Tokens::default() }
    }
}
