//! Fits a window into a number of tokens, without a model and without changing what is stored.
//!
//! A [`PlanBuilder`] measures each entry, and a [`Plan`] then says what becomes of each. So a window of any length can
//! be fitted while only one entry is in memory.

mod plan;
mod tokens;

use schemars::JsonSchema;
use serde::Serialize;

pub use plan::{Plan, PlanBuilder};
pub use tokens::{shortened, tokens_in};

/// How much of a model's context a conversation takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Size {
    /// An estimate.
    pub tokens: u64,
    /// What it was fitted into. Null if there was no limit.
    pub limit: Option<u64>,
}
