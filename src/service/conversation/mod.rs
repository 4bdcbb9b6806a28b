//! What is said in a session: its entries, branches, checkpoints and window.

pub mod append;
pub mod branches;
pub mod checkpoint;
pub mod entries;
pub mod exclude;
pub mod rewind;
pub mod window;
