//! Questions about all sessions at once.

pub mod search;
pub mod totals;
