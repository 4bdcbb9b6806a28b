//! Counts a session's tokens and cost. goose stores each request's counts on its reply, and a total on the session.
//! Only the total includes compactions.
//!
//! Earlier versions have only the total.

use super::document::time_of_timestamp;
use super::message::{Message, stable_id};
use crate::agents::kit::{TokenKeys, Transcript};
use crate::model::error::Result;
use crate::model::json::Object;
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage, Usd};

/// The table with a row for each request, and the key under which a document that we make of a database has them.
pub const LEDGER: &str = "usage_ledger";

const IN_REPLY: TokenKeys = TokenKeys(["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]);
const IN_LEDGER: TokenKeys = TokenKeys(["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"]);
const IN_EXPORT: TokenKeys =
    TokenKeys(["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_write_input_tokens"]);
const IN_ROW: TokenKeys = TokenKeys([
    "accumulated_input_tokens",
    "accumulated_output_tokens",
    "accumulated_cache_read_tokens",
    "accumulated_cache_write_tokens",
]);

/// Tokens, and their cost as far as goose knows it.
#[derive(Clone, Copy, Default)]
struct TokensAndCost {
    tokens: Tokens,
    usd: f64,
}

impl TokensAndCost {
    fn new(counts: &Object<'_>, keys: TokenKeys, usd: Option<f64>) -> Self {
        Self { tokens: keys.read(counts), usd: usd.unwrap_or(0.0) }
    }

    fn plus(self, other: Self) -> Self {
        Self { tokens: self.tokens.plus(other.tokens), usd: self.usd + other.usd }
    }

    fn usage(self) -> Usage {
        Usage { cost_usd: Usd::new(self.usd).filter(|usd| usd.amount() > 0.0), ..self.tokens.into() }
    }
}

/// What the replies so far have used.
#[derive(Default)]
pub struct Replies {
    not_inherited: TokensAndCost,
    /// Those that a fork or an import has copied.
    inherited: TokensAndCost,
}

impl Replies {
    /// Counts the request that `reply` is the answer to.
    pub fn add(&mut self, transcript: &Transcript<'_>, reply: &Message<'_>) -> Option<Usage> {
        let counts = reply.metadata.get("usage").as_object()?;
        let spent = TokensAndCost::new(&counts, IN_REPLY, counts.get("cost").f64());
        let sum = if transcript.is_inheriting() { &mut self.inherited } else { &mut self.not_inherited };
        *sum = sum.plus(spent);
        let model = reply.metadata.get("inference").object().first_of(&["resolvedModel", "requestedModel"]).string();
        Some(Usage { model, reply_id: stable_id(&reply.fields), ..spent.usage() })
    }

    pub fn is_empty(&self) -> bool {
        self.not_inherited.plus(self.inherited).tokens.is_zero()
    }

    /// Adds what goose's total has beyond the replies.
    pub fn add_rest_of_total(
        &self,
        transcript: &mut Transcript<'_>,
        header: &Object<'_>,
        at: Option<Time>,
    ) -> Result<()> {
        let usd = header.get("accumulated_cost").f64();
        let total = match header.get("accumulated_usage").as_object() {
            Some(counts) => TokensAndCost::new(&counts, IN_EXPORT, usd),
            None => TokensAndCost::new(header, IN_ROW, usd),
        };
        // An import copies the total with the replies, but a fork starts its total anew.
        let has_inherited = total.tokens.all() >= self.not_inherited.plus(self.inherited).tokens.all();
        self.raise_to(transcript, if has_inherited { total } else { total.plus(self.inherited) }, at)
    }

    /// Use this in place of [`Self::add_rest_of_total`] during a turn, when goose's total may include a reply that it
    /// has not saved yet.
    pub fn add_compactions_to_total(
        &self,
        transcript: &mut Transcript<'_>,
        header: &Object<'_>,
        at: Option<Time>,
    ) -> Result<()> {
        let total =
            compactions(header).fold(self.not_inherited.plus(self.inherited), |sum, (_, spent)| sum.plus(spent));
        self.raise_to(transcript, total, at)
    }

    fn raise_to(&self, transcript: &mut Transcript<'_>, total: TokensAndCost, at: Option<Time>) -> Result<()> {
        let counted = self.not_inherited.plus(self.inherited);
        if total.tokens.beyond(counted.tokens).is_zero() {
            return Ok(());
        }
        transcript.total_usage(total.usage(), at)
    }
}

/// Counts the compactions one by one. This is for a copy that we wrote, whose total lacks the session's earlier usage.
pub fn add_each_compaction(transcript: &mut Transcript<'_>, header: &Object<'_>) -> Result<()> {
    compactions(header).try_for_each(|(request, spent)| {
        let usage = Usage { model: request.get("model").string(), ..spent.usage() };
        transcript.usage(usage, time_of_timestamp(request.get("created_timestamp")))
    })
}

fn compactions<'a>(header: &Object<'a>) -> impl Iterator<Item = (Object<'a>, TokensAndCost)> + use<'a> {
    let requests = header.get(LEDGER).array().into_iter().map(|request| request.object());
    requests.filter(|request| request.get("is_compaction").u64() == Some(1)).map(|request| {
        let spent = TokensAndCost::new(&request, IN_LEDGER, request.get("cost").f64());
        (request, spent)
    })
}
