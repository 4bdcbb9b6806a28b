//! opencode 2: a message is one object with a `type`, in one row.

mod content;
pub mod read;
pub mod tables;

pub mod write;
