//! A PostgreSQL database as a remote. No SQL for it stands outside this module.

mod address;
mod catalog;
mod columns;
mod connection;
pub mod connection_string;
mod erase;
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

pub use address::Address;

use super::{Reading, Remote, Writing};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::masking::Secrets;
use connection::Connection;

pub struct Postgres {
    connection: Connection,
    /// Until something is pushed there is none, and a reader must not need the right to make it.
    has_schema: Cell<bool>,
}

impl Postgres {
    pub fn connect(address: &Address, check_cancelled: impl Fn() -> Result<()> + 'static) -> Result<Self> {
        let connection = Connection::open(address, Box::new(check_cancelled))?;
        Ok(Self { has_schema: schema::exists(&connection)?.into(), connection })
    }
}

impl Remote for Postgres {
    fn with_snapshot(&self, read: Reading<'_>) -> Result<()> {
        self.read_only(|view| read(view))
    }

    fn with_update(&self, ids: &[SessionId], known_erasures: usize, write: Writing<'_>) -> Result<()> {
        self.write_beside_others(ids, known_erasures, |transaction| write(transaction))
    }

    fn erase(&self, bodies: &[(EntryId, Hash)]) -> Result<()> {
        self.erase_bodies(bodies)
    }

    fn mask_and_list_secrets(&self, secrets: &Secrets) -> Result<Vec<(SessionId, Error)>> {
        self.mask_secrets(secrets)
    }
}
