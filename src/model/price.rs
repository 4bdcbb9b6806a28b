//! What tokens cost.

use super::models;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use genai_prices::{PriceRequest, UsageKey};
use serde::Deserialize;

use super::time::Time;
use super::usage::{Tokens, Usd};

/// A model's prices, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Usd,
    output: Usd,
    /// By default, as `input`.
    cache_read: Option<Usd>,
    /// By default, as `input`.
    cache_write: Option<Usd>,
    /// By default, as `cache_write`.
    cache_write_1h: Option<Usd>,
}

/// The prices in `config.toml`, by model. They are applied when a cost is read, so they count for old sessions too.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct UserPrices(BTreeMap<String, Price>);

/// The list prices of models that are newer than the library's table.
#[derive(Deserialize)]
struct NewerModel {
    price: Price,
    /// The size of a prompt above which all of the request costs more, and what it costs then.
    long_prompt: Option<(u64, Price)>,
}

static NEWER_MODELS: LazyLock<BTreeMap<String, NewerModel>> =
    LazyLock::new(|| toml::from_str(include_str!("newer_models.toml")).expect("a test reads this table"));

static NEEDS_PRICE_TABLE: AtomicBool = AtomicBool::new(false);

/// Whether this process has needed the full table of list prices. Loading that takes longer than the hook may, so the
/// hook then leaves its turn to a background process.
pub fn has_needed_price_table() -> bool {
    NEEDS_PRICE_TABLE.load(Ordering::Relaxed)
}

impl Price {
    fn of(&self, tokens: Tokens) -> f64 {
        let cache_write = self.cache_write.unwrap_or(self.input);
        let for_an_hour = tokens.cache_write_1h_tokens.min(tokens.cache_write_tokens);
        let parts = [
            (tokens.input_tokens, self.input),
            (tokens.output_tokens, self.output),
            (tokens.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write_tokens - for_an_hour, cache_write),
            (for_an_hour, self.cache_write_1h.unwrap_or(cache_write)),
        ];
        parts.iter().map(|(count, price)| *count as f64 * price.amount()).sum::<f64>() / 1e6
    }
}

impl UserPrices {
    /// What `tokens` cost, if the user has given a price for `model`.
    pub fn cost(&self, model: &str, tokens: Tokens) -> Option<f64> {
        models::find(&self.0, model).map(|price| price.of(tokens))
    }
}

/// What one request's `tokens` cost at time `at` by the list prices, or `None` if the model has none.
pub fn list_cost(provider: Option<&str>, model: &str, tokens: Tokens, at: Option<&Time>) -> Option<f64> {
    let read = tokens.cache_read_tokens as f64;
    let written = tokens.cache_write_tokens as f64;
    let prompt = tokens.input_tokens as f64 + read + written;
    if let Some(NewerModel { price, long_prompt }) = models::find(&NEWER_MODELS, model) {
        let higher = long_prompt.filter(|(threshold, _)| prompt > *threshold as f64);
        return Some(higher.map_or(*price, |(_, price)| price).of(tokens));
    }
    NEEDS_PRICE_TABLE.store(true, Ordering::Relaxed);
    // The library counts cached tokens as part of the input, and writes for an hour as part of all writes.
    let usage = genai_prices::Usage::from([
        (UsageKey::INPUT_TOKENS, prompt),
        (UsageKey::OUTPUT_TOKENS, tokens.output_tokens as f64),
        (UsageKey::CACHE_READ_TOKENS, read),
        (UsageKey::CACHE_WRITE_TOKENS, written),
        (UsageKey::CACHE_WRITE_1H_TOKENS, written.min(tokens.cache_write_1h_tokens as f64)),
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
