//! A session as a whole: making, finding, describing and shelving it.

pub mod backfill;
pub mod config;
pub mod create;
pub mod fork;
pub mod get;
pub mod list;
pub mod lookup;
pub mod patch;
pub mod relocate;
pub mod shelve;
pub mod subscribe;
