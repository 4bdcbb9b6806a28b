//! The rules of sync, which hold for every kind of remote. `tests/folder` and `tests/postgres` both run these tests,
//! each with its own `Remote`.

mod agents;
#[cfg(unix)]
pub mod background;
pub mod commands;
mod convergence;
mod damage;
mod divergence;
mod projects;
pub mod random_user;
pub mod readings;
mod removal;
pub mod secrets;
mod transfer;
