//! The agents on this machine: which there are, taking their sessions in, and resuming in them.

pub(super) mod configs;
pub mod copies;
pub mod frontend;
pub mod import;
pub mod list;
pub mod resume;
