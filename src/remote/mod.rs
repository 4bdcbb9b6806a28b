//! The PostgreSQL database through which stores sync. No SQL for it stands outside this module.
//!
//! A [`Remote`] answers questions about many sessions. Their contents are read from a [`Snapshot`], and changed
//! in an [`Update`]. Each statement takes a whole batch of sessions, since a round trip costs more than a row.

mod address;
mod catalog;
mod columns;
pub mod connection_string;
mod erase;
mod link;
mod options;
mod passfile;
mod schema;
mod secrets;
mod service_file;
mod snapshot;
mod tls;
mod update;
mod upload;

use std::cell::Cell;

pub use address::{Address, RemoteUrl};
pub use catalog::ListPlace;
pub use snapshot::{Replica, Snapshot, Tails};
pub use update::{Summary, Update};

use crate::model::error::Result;
use link::Link;

pub struct Remote {
    link: Link,
    /// Until something is pushed there is none, and a reader must not need the right to make it.
    has_schema: Cell<bool>,
}

impl Remote {
    /// Whenever it has to wait, it asks `go_on` from time to time.
    pub fn connect(address: &Address, go_on: impl Fn() -> Result<()> + 'static) -> Result<Self> {
        let link = Link::open(address, Box::new(go_on))?;
        Ok(Self { has_schema: schema::exists(&link)?.into(), link })
    }
}
