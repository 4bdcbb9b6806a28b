//! Tokens and cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_false;

/// What one model request used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Usage {
    /// Input tokens, without the cached ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// How many of the output tokens were reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// How many of the cache writes are kept for an hour, which costs more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u64>,
    /// If absent, the cost is estimated from list prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Usd>,
    /// The model that answered, if it may differ from the session's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The provider's id for the reply. If several sessions hold that reply, `usage/totals` counts it once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_id: Option<String>,
    /// The agent that made the request, if the session was carried to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

/// An amount in US dollars, from 0 to 10^12.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Usd(f64);

impl Usd {
    /// The bound keeps every sum finite, which JSON needs.
    pub fn new(amount: f64) -> Option<Self> {
        (0.0..=1e12).contains(&amount).then_some(Self(amount))
    }

    pub fn amount(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Usd {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        Self::new(amount).ok_or("a cost is a number from 0 to 1e12")
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    /// Input tokens, without the cached ones.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// How many of the output tokens were reasoning, if any are known to be.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// How many of the cache writes are kept for an hour, if any are known to be.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_1h_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Tokens {
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    /// How much each count exceeds `other`'s.
    pub fn beyond(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// Input, output and cache tokens together.
    pub fn all(self) -> u64 {
        let counts = [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
        counts.into_iter().fold(0, u64::saturating_add)
    }

    fn combine(self, other: Self, op: fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: op(self.input_tokens, other.input_tokens),
            output_tokens: op(self.output_tokens, other.output_tokens),
            reasoning_tokens: op(self.reasoning_tokens, other.reasoning_tokens),
            cache_read_tokens: op(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: op(self.cache_write_tokens, other.cache_write_tokens),
            cache_write_1h_tokens: op(self.cache_write_1h_tokens, other.cache_write_1h_tokens),
        }
    }
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input_tokens: self.input_tokens.unwrap_or(0),
            output_tokens: self.output_tokens.unwrap_or(0),
            reasoning_tokens: self.reasoning_tokens.unwrap_or(0),
            cache_read_tokens: self.cache_read_tokens.unwrap_or(0),
            cache_write_tokens: self.cache_write_tokens.unwrap_or(0),
            cache_write_1h_tokens: self.cache_write_1h_tokens.unwrap_or(0),
        }
    }
}

/// [`Tokens`] for a reader's table. Its pages have no names of fields, so none may be left out.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct CountedTokens([u64; 6]);

impl CountedTokens {
    /// Takes in a message's latest count, and returns what that adds to its earlier ones.
    pub fn raise_to(&mut self, latest: Tokens) -> Tokens {
        let mut added = latest;
        let counts = [
            &mut added.input_tokens,
            &mut added.output_tokens,
            &mut added.reasoning_tokens,
            &mut added.cache_read_tokens,
            &mut added.cache_write_tokens,
            &mut added.cache_write_1h_tokens,
        ];
        for (count, counted) in counts.into_iter().zip(&mut self.0) {
            *count = count.saturating_sub(*counted);
            *counted += *count;
        }
        added
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input_tokens: Some(tokens.input_tokens),
            output_tokens: Some(tokens.output_tokens),
            reasoning_tokens: Some(tokens.reasoning_tokens).filter(|count| *count > 0),
            cache_read_tokens: Some(tokens.cache_read_tokens),
            cache_write_tokens: Some(tokens.cache_write_tokens),
            cache_write_1h_tokens: Some(tokens.cache_write_1h_tokens).filter(|count| *count > 0),
            ..Self::default()
        }
    }
}

/// A sum of usage.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Null if tokens were used and none of them has a known price.
    pub cost_usd: Option<f64>,
    /// Some of the cost was estimated from list prices.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cost_estimated: bool,
    /// Some tokens have no known price, so the true cost is higher.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cost_incomplete: bool,
}

impl Default for Totals {
    fn default() -> Self {
        Self { tokens: Tokens::default(), cost_usd: Some(0.0), cost_estimated: false, cost_incomplete: false }
    }
}

impl Totals {
    pub fn plus(self, other: Self) -> Self {
        let known = self.known_cost() + other.known_cost();
        let cost_incomplete = self.cost_incomplete || other.cost_incomplete;
        Self {
            tokens: self.tokens.plus(other.tokens),
            cost_usd: (known > 0.0 || !cost_incomplete).then_some(known),
            cost_estimated: self.cost_estimated || other.cost_estimated,
            cost_incomplete,
        }
    }

    pub fn known_cost(self) -> f64 {
        self.cost_usd.unwrap_or(0.0)
    }
}
