//! The agents on this machine: which there are, setting them up, taking their sessions in, and resuming in them.

pub mod copies;
pub mod following;
pub mod frontend;
pub mod hook;
pub mod import;
pub mod list;
pub mod resume;
pub mod setup;
