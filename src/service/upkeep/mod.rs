//! Looking after the database: checking it, and removing things from it for good.

pub mod caretaking;
pub mod erase;
pub mod erase_secret;
pub mod health;
pub mod purge;
