//! The agents on this machine: which there are, taking their sessions in, and resuming in them.

pub mod frontend;
pub mod import;
pub mod list;
pub mod resume;
