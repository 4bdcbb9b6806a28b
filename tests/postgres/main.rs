//! Sync through real PostgreSQL servers. `tests/postgres/run` installs one and runs these.
#![cfg(unix)]

mod access;
mod agents;
mod background;
mod commands;
mod connecting;
mod convergence;
mod damage;
mod divergence;
mod faults;
mod machine;
mod projects;
mod readings;
mod relay;
mod released;
mod removal;
mod secrets;
mod server;
mod sleepers;
mod transfer;

#[expect(unused, reason = "the sidecar tests use the rest")]
#[path = "../sidecar/support/mod.rs"]
mod support;
