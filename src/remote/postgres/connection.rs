//! The connection. Its calls block, but never for ever, and never beyond a cancellation.

use std::collections::BTreeSet;
use std::error::Error as _;
use std::fmt::Display;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use tokio::runtime::Runtime;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, RowStream};

use super::Address;
use crate::model::error::{Error, ErrorKind, Result};

const POLL: Duration = Duration::from_millis(50);
/// How long a server that is connected may take over one step, such as waiting for another push's locks.
const PATIENCE: Duration = Duration::from_secs(300);

/// Values with their types, so that a statement takes one round trip and leaves nothing behind in a pooler.
pub type Params<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

type Outcome<T> = Result<T, tokio_postgres::Error>;

pub struct Connection {
    client: Client,
    waiter: Waiter,
}

impl Connection {
    pub fn open(address: &Address, check_cancelled: Box<dyn Fn() -> Result<()>>) -> Result<Self> {
        let name = address.to_string();
        let tls = address.security.connector().map_err(|why| Error::invalid_param("remote", why))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let waiter = Waiter { runtime: Some(runtime.map_err(|error| failure(&name, error))?), check_cancelled, name };

        let (mut config, mut causes) = (address.config.clone(), Vec::new());
        let patience = address.connect_timeout() * config.get_hosts().len() as u32;
        for &negotiation in address.security.attempts() {
            match waiter.wait(patience, config.ssl_mode(negotiation).connect(tls.clone()))? {
                Ok((client, driver)) => {
                    waiter.runtime().spawn(driver);
                    if address.security.is_preferred() && !tls.has_handshake() {
                        warn_of_plain_text(
                            &waiter.name,
                            causes.first().map_or("the server has no TLS", String::as_str),
                        );
                    }
                    return Ok(Self { client, waiter });
                }
                Err(error) => {
                    causes.push(cause(&error));
                    if !may_be_about_tls(&error) {
                        break;
                    }
                }
            }
        }
        causes.dedup();
        Err(failure(&waiter.name, format_args!("cannot connect: {}", causes.join("; "))))
    }

    /// Runs statements that take no params.
    pub fn run(&self, sql: &str) -> Result<()> {
        self.wait(self.client.batch_execute(sql))
    }

    /// Returns how many rows changed.
    pub fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        self.wait(self.client.execute_typed(sql, params))
    }

    pub fn rows<T>(&self, sql: &str, params: Params<'_>, decode: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.wait(self.client.query_typed(sql, params))?.iter().map(decode).collect()
    }

    pub fn row<T>(&self, sql: &str, params: Params<'_>, decode: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        self.rows(sql, params, decode).map(|mut rows| rows.pop())
    }

    /// Rows that need not fit in memory together. No other statement gets its answer until they are dropped.
    pub fn stream(&self, sql: &str, params: Params<'_>) -> Result<Rows<'_>> {
        let rows = self.wait(self.client.query_typed_raw(sql, params.iter().cloned()))?;
        Ok(Rows { connection: self, rows: Box::pin(rows) })
    }

    /// Runs a binary `COPY` of the rows that `write` gives.
    pub fn copy_in(&self, sql: &str, types: &[Type], write: impl FnOnce(&mut Copy<'_>) -> Result<()>) -> Result<()> {
        let rows = Box::pin(BinaryCopyInWriter::new(self.wait(self.client.copy_in(sql))?, types));
        let mut copy = Copy { connection: self, rows };
        write(&mut copy)?;
        self.wait(copy.rows.as_mut().finish()).map(drop)
    }

    /// Runs `work`, which must end the transaction that `begin` starts if it succeeds.
    pub fn transaction<T>(&self, begin: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(begin).and_then(|()| work()).inspect_err(|error| {
            // After these the connection is closed, which rolls back too.
            if !matches!(error.kind, ErrorKind::Remote | ErrorKind::Cancelled) {
                self.run("ROLLBACK").ok();
            }
        })
    }

    /// Waits, unless the call is cancelled.
    pub fn pause(&self, time: Duration) -> Result<()> {
        self.waiter.wait(PATIENCE, async { tokio::time::sleep(time).await })
    }

    /// An error after which this remote is of no use.
    pub fn failure(&self, why: impl Display) -> Error {
        failure(&self.waiter.name, why)
    }

    fn wait<T>(&self, step: impl Future<Output = Outcome<T>>) -> Result<T> {
        self.waiter.wait(PATIENCE, step)?.map_err(|error| {
            let Some(refusal) = error.as_db_error() else {
                return self.failure(format_args!("{}; both sides are whole, so try again", cause(&error)));
            };
            match refusal.code() {
                &SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION => self.failure(format_args!(
                    "{}; a role needs SELECT on the schema's tables to pull, and the right to change them to push",
                    refusal.message()
                )),
                &SqlState::T_R_DEADLOCK_DETECTED | &SqlState::T_R_SERIALIZATION_FAILURE => {
                    Error::conflict(refusal.message())
                }
                &SqlState::LOCK_NOT_AVAILABLE => {
                    Error::new(ErrorKind::Busy, "another machine is in the middle of pushing it; try again later")
                }
                // A value that the server cannot hold is one session's problem.
                code if code.code().starts_with("22") || code.code().starts_with("54") => {
                    Error::sync(refusal.message())
                }
                _ => self.failure(refusal.message()),
            }
        })
    }
}

pub struct Rows<'a> {
    connection: &'a Connection,
    rows: Pin<Box<RowStream>>,
}

impl Rows<'_> {
    pub fn next(&mut self) -> Result<Option<Row>> {
        self.connection.wait(self.rows.try_next())
    }
}

pub struct Copy<'a> {
    connection: &'a Connection,
    rows: Pin<Box<BinaryCopyInWriter>>,
}

impl Copy<'_> {
    pub fn row(&mut self, values: &[&(dyn ToSql + Sync)]) -> Result<()> {
        self.connection.wait(self.rows.as_mut().write(values))
    }
}

struct Waiter {
    runtime: Option<Runtime>,
    check_cancelled: Box<dyn Fn() -> Result<()>>,
    name: String,
}

impl Waiter {
    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is taken only on drop")
    }

    fn wait<T>(&self, patience: Duration, step: impl Future<Output = T>) -> Result<T> {
        let (started, mut step) = (Instant::now(), pin!(step));
        while started.elapsed() < patience {
            (self.check_cancelled)()?;
            if let Ok(outcome) = self.runtime().block_on(async { tokio::time::timeout(POLL, &mut step).await }) {
                return Ok(outcome);
            }
        }
        Err(failure(&self.name, format_args!("no answer for {} seconds", patience.as_secs())))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            // The client has been dropped. This lets the connection say goodbye, so that the server logs no complaint.
            runtime.block_on(tokio::task::yield_now());
            // A name lookup cannot be interrupted, and must not be waited for.
            runtime.shutdown_background();
        }
    }
}

fn failure(name: &str, why: impl Display) -> Error {
    Error::new(ErrorKind::Remote, format!("the remote {name}: {why}"))
}

/// Warns that a connection is not encrypted. It warns once for each remote, since a background sync connects again and
/// again.
fn warn_of_plain_text(name: &str, why: &str) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if WARNED.lock().is_ok_and(|mut warned| warned.insert(name.to_owned())) {
        tracing::warn!(
            "the connection to {name} is not encrypted ({why}); sslmode=require forbids that, and sslmode=disable accepts it"
        );
    }
}

/// The innermost message. A server's detail is left out, since it can quote a row.
pub fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

/// Whether the handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn may_be_about_tls(error: &tokio_postgres::Error) -> bool {
    let inner = error.source().and_then(|source| source.downcast_ref::<io::Error>()?.get_ref());
    inner.is_some_and(|inner| inner.is::<rustls::Error>())
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}
