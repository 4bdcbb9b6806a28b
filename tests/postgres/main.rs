//! Sync through real PostgreSQL servers. `tests/postgres/run` installs one and runs these.
#![cfg(unix)]

mod access;
mod connecting;
mod faults;
mod relay;
mod released;
mod server;
mod sleepers;
mod traffic;
mod versions;

#[path = "../sync/machine.rs"]
mod machine;
#[expect(unused, reason = "the sidecar tests use the rest")]
#[path = "../sidecar/support/mod.rs"]
mod support;
#[path = "../sync/mod.rs"]
mod sync;

use server::Server as Remote;
