//! Questions about all sessions at once.

pub mod scan;
pub mod search;
pub mod totals;
