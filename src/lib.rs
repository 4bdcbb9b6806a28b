//! Threadkeep keeps the sessions of AI coding agents.
//!
//! Programs use it by spawning `threadkeep serve` and speaking its protocol. This library has one public item,
//! [`run`], for a binary that wants to carry Threadkeep inside it.
//!
//! The layers, from the top: `cli`, `rpc`, `acp` and `mcp` are the ways in, `service` holds the use cases, `store`,
//! `agents`, `remote` and `formats` do the I/O, and `model` is the pure core. Imports point down only.

// What the fuzz targets can reach is not dead code.
#![cfg_attr(feature = "fuzzing", allow(unfulfilled_lint_expectations))]

mod acp;
mod agents;
mod cli;
mod formats;
mod mcp;
mod model;
mod os;
mod remote;
mod rpc;
mod service;
mod store;

pub use cli::run;

/// What the fuzz targets drive.
#[cfg(feature = "fuzzing")]
pub mod internals {
    pub use crate::agents::{Format, discover, kit};
    pub use crate::formats::{bundle, input};
    pub use crate::model::{attribute, hash, id, json, log, record};
    pub use crate::remote::postgres::connection_string;
    pub use crate::rpc::{frame, message};
    pub use crate::service::connection::{initialize, locations};
    pub use crate::service::import::ImportParams;
    pub use crate::service::{Service, task};
}
