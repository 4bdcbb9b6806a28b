//! What is said in a session: its entries, branches, checkpoints and window.

pub(super) mod additions;
pub mod append;
pub mod branches;
mod check;
pub mod checkpoint;
pub mod entries;
pub mod entry_range;
pub mod exclude;
pub mod render;
mod retry;
pub mod revise;
pub mod rewind;
pub mod window;
