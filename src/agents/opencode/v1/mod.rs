//! opencode 1: a message has an `info` and a list of `parts`, each in a row of its own.

pub mod model;
mod parts;
pub mod read;
pub mod tables;
pub mod write;
