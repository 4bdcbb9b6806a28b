//! Hides the differences between operating systems that the standard library does not.
//! Every layer but `model` may use it.

pub mod allocator;
pub mod files;
pub mod git;
pub mod paths;
pub mod process;
#[cfg(windows)]
pub mod windows;
