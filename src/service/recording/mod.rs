//! Sessions that an ACP agent runs, kept as they happen.

pub mod ownership;
pub mod record;
