//! What the standard library leaves to us of the differences between systems. Every layer but `model` may use it.

pub mod files;
pub mod git;
pub mod paths;
#[cfg(windows)]
pub mod windows;
