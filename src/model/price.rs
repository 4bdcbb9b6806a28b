//! Cost estimates from list prices. The only module that knows the price library.

use std::time::SystemTime;

use genai_prices::{PriceRequest, UsageKey};

use super::time::Time;
use super::usage::Tokens;

/// What `tokens` cost at time `at`, or `None` if the model has no known price.
pub fn estimate(provider: Option<&str>, model: &str, tokens: Tokens, at: Option<&Time>) -> Option<f64> {
    let (read, written) = (tokens.cache_read_tokens as f64, tokens.cache_write_tokens as f64);
    let usage = genai_prices::Usage::from([
        // The library counts cached tokens as part of the input.
        (UsageKey::INPUT_TOKENS, tokens.input_tokens as f64 + read + written),
        (UsageKey::OUTPUT_TOKENS, tokens.output_tokens as f64),
        (UsageKey::CACHE_READ_TOKENS, read),
        (UsageKey::CACHE_WRITE_TOKENS, written),
    ]);
    let request = || {
        let request = PriceRequest::new(model, &usage);
        match at.and_then(|at| SystemTime::try_from(at.instant()).ok()) {
            Some(at) => request.with_timestamp(at),
            None => request,
        }
    };
    // A gateway's name means nothing to the library, but the model's may.
    let by_provider = provider.and_then(|id| genai_prices::calculate(&request().with_provider_id(id)).ok());
    let price = by_provider.or_else(|| genai_prices::calculate(&request()).ok())?;
    Some(price.total_price).filter(|usd| usd.is_finite())
}
