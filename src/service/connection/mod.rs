//! One client's connection: how it starts, its settings, and its active session.

pub mod active;
pub mod initialize;
pub mod locations;
pub mod switch;
