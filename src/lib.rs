//! Threadkeep keeps the sessions of AI coding agents.
//!
//! The layers, from the top: [`cli`], [`rpc`] and [`acp`] are the ways in, [`service`] holds the use cases,
//! `store`, [`formats`] and `remote` do the I/O, and [`model`] is the pure core. Imports point down only.

pub mod acp;
pub mod cli;
pub mod formats;
pub mod model;
mod remote;
pub mod rpc;
pub mod service;
mod store;
