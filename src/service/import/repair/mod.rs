//! Mending damaged sessions from other copies of them.
//!
//! `session` mends one, from what is left of it and from `copies`. `rebuild` does that for every session of a damaged
//! file, into a new store. `heal` is how an import uses the two, and `threadkeep restore` is their other user.

pub mod copies;
pub mod foreign;
mod heal;
pub mod rebuild;
pub mod session;

pub use heal::{Suspects, heal};
