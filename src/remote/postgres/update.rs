//! Changing sessions: one transaction, which holds their rows' locks from before it looks at them.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Deref;
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio_postgres::types::Type;

use super::Postgres;
use super::columns::{self, Columns, without_nul};
use super::connection::Params;
use super::schema::{self, BEGIN_WRITING, lock};
use super::snapshot::View;
use crate::model::attribute::Attribute;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::sync::Purge;
use crate::remote::listing::Listing;
use crate::remote::update::Upload;
use crate::remote::{Replica, Snapshot, Summary, Update};

const ERASED_MEANWHILE: &str = "something was erased on the remote meanwhile; try again";
/// It is longer than the server takes to give up a client that has fallen asleep.
const WAIT_FOR_PUSHES: Duration = Duration::from_secs(45);
const STEP_BACK: Duration = Duration::from_secs(1);

pub struct Transaction<'a> {
    view: View<'a>,
    /// The keys of the sessions that it has changed.
    changed: RefCell<Vec<i64>>,
}

impl<'a> Deref for Transaction<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl Postgres {
    /// Commits all that `write` does to the sessions `ids`, unless the remote has other than `known_erasures`.
    ///
    /// An erasure does not wait for this transaction, so the number of erasures is checked again as it commits.
    pub(super) fn write_beside_others<T>(
        &self,
        ids: &[SessionId],
        known_erasures: usize,
        write: impl FnOnce(&Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        self.update("", |update, erasures| {
            if erasures != known_erasures as u64 {
                return Err(Error::conflict(ERASED_MEANWHILE));
            }
            // One statement takes all the locks, in one order, so that two pushes cannot wait for each other.
            let sql = "INSERT INTO threadkeep.sessions (id) SELECT DISTINCT unnest($1) ORDER BY 1
                       ON CONFLICT (id) DO UPDATE SET id = excluded.id WHERE false";
            self.connection.execute(sql, &[(&columns::texts(ids), Type::TEXT_ARRAY)])?;
            let value = write(update)?;
            let (beside_others, known) = (lock::BESIDE_OTHERS, schema::REPLACED_LOGS);
            let guard = format!(
                "{beside_others};
                 DO $$ BEGIN
                     IF (SELECT count(*) FROM threadkeep.erasures) <> {erasures} THEN
                         RAISE serialization_failure USING MESSAGE = '{ERASED_MEANWHILE}';
                     ELSIF (SELECT version FROM threadkeep.version) > {known} THEN
                         RAISE serialization_failure USING MESSAGE = 'the remote was upgraded meanwhile';
                     END IF;
                 END $$"
            );
            update.commit(&guard)?;
            Ok(value)
        })
    }

    /// Commits all that `write` does, while nobody else commits anything. `write` may be run several times.
    ///
    /// Everybody waits for this, so it must not wait for a push itself: it steps back, and comes again.
    pub(super) fn write_alone(&self, write: impl Fn(&Transaction<'_>) -> Result<()>) -> Result<()> {
        let (started, lock) = (Instant::now(), format!("SET LOCAL lock_timeout = '200ms'; {}", lock::ALONE));
        loop {
            match self.update(&lock, |update, _| write(update).and_then(|()| update.commit(""))) {
                Err(error) if !matches!(error.kind, ErrorKind::Busy | ErrorKind::Conflict) => return Err(error),
                Err(_) if started.elapsed() < WAIT_FOR_PUSHES => self.connection.pause(STEP_BACK)?,
                Err(_) => {
                    let why = "an erasure has to wait for another machine, which is in mid-push; try again later";
                    return Err(self.connection.failure(why));
                }
                Ok(()) => return Ok(()),
            }
        }
    }

    /// The transaction starts with the statements `first`. `write` is given the number of erasures, and has to commit.
    fn update<T>(&self, first: &str, write: impl FnOnce(&Transaction<'_>, u64) -> Result<T>) -> Result<T> {
        if !self.has_schema.get() {
            schema::create(&self.connection)?;
            self.has_schema.set(true);
        }
        self.connection.transaction(&format!("{BEGIN_WRITING}; {first}"), || {
            let sql = "SELECT version, (SELECT count(*) FROM threadkeep.erasures) AS erasures FROM threadkeep.version";
            let found = self.connection.row(sql, &[], |row| Ok((row.count("version")?, row.count("erasures")?)))?;
            let (version, erasures) = found.ok_or_else(|| self.connection.failure("its schema has no version"))?;
            schema::check(&self.connection, version)?;
            write(&Transaction { view: View { connection: &self.connection }, changed: RefCell::default() }, erasures)
        })
    }
}

impl Update for Transaction<'_> {
    fn snapshot(&self) -> &dyn Snapshot {
        &self.view
    }

    fn save(&self, summaries: &[Summary<'_>]) -> Result<()> {
        self.save_attributes(summaries)?;
        self.save_sources(summaries)?;
        let rows = summaries.iter().map(SessionRow::of).collect::<Result<Vec<_>>>()?;
        self.changed.borrow_mut().extend(rows.iter().map(|row| row.key));
        self.execute_on_rows(
            "UPDATE threadkeep.sessions s SET records = n.records, head = n.head, digest = n.digest, parent = n.parent,
                 project = n.project, shelf = n.shelf, cwd = n.cwd, title = n.title, origin = n.origin,
                 first_prompt = coalesce(s.first_prompt, n.first_prompt),
                 prompt_count = greatest(s.prompt_count, n.prompt_count), updated_at = greatest(s.updated_at, n.updated_at)
             FROM json_populate_recordset(NULL::threadkeep.sessions, $2::json) n WHERE s.key = n.key AND s.key = ANY ($1)",
            &rows,
        )
    }

    fn record_purge(&self, replica: &Replica, purge: &Purge) -> Result<()> {
        self.changed.borrow_mut().push(replica.key);
        let params: Params<'_> =
            &[(&replica.key, Type::INT8), (&(purge.count as i32), Type::INT4), (&purge.outline.0, Type::BYTEA)];
        self.connection
            .execute("UPDATE threadkeep.sessions SET purges = $2, outline = $3 WHERE key = $1", params)
            .map(drop)
    }

    fn remove(&self, replicas: &[&Replica]) -> Result<()> {
        let sql = "WITH r AS (DELETE FROM threadkeep.records WHERE session = ANY ($1)),
                        a AS (DELETE FROM threadkeep.attributes WHERE session = ANY ($1)),
                        s AS (DELETE FROM threadkeep.sources WHERE session = ANY ($1)),
                        c AS (DELETE FROM threadkeep.chunks WHERE session = ANY ($1))
                   UPDATE threadkeep.sessions SET records = 0, head = NULL, digest = NULL, cwd = NULL, title = NULL,
                       first_prompt = NULL, origin = NULL, prompt_count = 0, updated_at = 0 WHERE key = ANY ($1)";
        let keys: Vec<_> = replicas.iter().map(|replica| replica.key).collect();
        self.connection.execute(sql, &[(&keys, Type::INT8_ARRAY)]).map(drop)
    }
}

impl Transaction<'_> {
    /// Runs the statements `guard`, and commits unless they fail.
    fn commit(&self, guard: &str) -> Result<()> {
        let keys: Vec<_> = self.changed.take().iter().map(i64::to_string).collect();
        // It is one message, so the locks that all writers need are never held while the server waits for us.
        self.connection.run(&format!(
            "SET LOCAL lock_timeout = 0; {guard}; {};
             WITH new AS (INSERT INTO threadkeep.commits (version)
                          SELECT coalesce(max(version), 0) + 1 FROM threadkeep.commits RETURNING version)
             UPDATE threadkeep.sessions SET version = (SELECT version FROM new) WHERE key = ANY ('{{{}}}');
             COMMIT",
            lock::COMMIT,
            keys.join(","),
        ))
    }

    fn execute_on_rows(&self, sql: &str, rows: &[SessionRow]) -> Result<()> {
        let keys: Vec<_> = rows.iter().map(|row| row.key).collect();
        self.connection.execute(sql, &[(&keys, Type::INT8_ARRAY), (&Json::of(rows).text(), Type::TEXT)]).map(drop)
    }

    fn save_attributes(&self, summaries: &[Summary<'_>]) -> Result<()> {
        let mut keys = Vec::new();
        let mut hashes = Vec::new();
        let mut texts = Vec::new();
        for Summary { replica, manifest, .. } in summaries {
            let before = replica.manifest.iter().flat_map(|before| &before.attributes);
            let mut gone: HashSet<_> = before.map(Attribute::hash).collect();
            for attribute in manifest.attributes.iter().filter(|attribute| !gone.remove(&attribute.hash())) {
                keys.push(replica.key);
                hashes.push(attribute.hash().0.to_vec());
                texts.push(Json::of(attribute).to_string());
            }
            for hash in gone {
                let sql = "DELETE FROM threadkeep.attributes WHERE session = $1 AND hash = $2";
                self.connection.execute(sql, &[(&replica.key, Type::INT8), (&&hash.0[..], Type::BYTEA)])?;
            }
        }
        if !keys.is_empty() {
            let params: Params<'_> =
                &[(&keys, Type::INT8_ARRAY), (&hashes, Type::BYTEA_ARRAY), (&texts, Type::TEXT_ARRAY)];
            self.connection.execute("INSERT INTO threadkeep.attributes SELECT * FROM unnest($1, $2, $3)", params)?;
        }
        Ok(())
    }

    fn save_sources(&self, summaries: &[Summary<'_>]) -> Result<()> {
        let mut keys = Vec::new();
        let mut names = Vec::new();
        let mut infos = Vec::new();
        for Summary { replica, manifest, .. } in summaries {
            let before = replica.manifest.as_ref().map_or(&[][..], |before| &before.sources);
            for source in manifest.sources.iter().filter(|source| !before.contains(source)) {
                keys.push(replica.key);
                names.push(source.name.as_str());
                infos.push(Json::of(source).to_string());
            }
            for gone in before.iter().filter(|source| manifest.source(&source.name).is_none()) {
                self.remove_file(replica, &gone.name)?;
            }
        }
        if !keys.is_empty() {
            self.connection.execute(
                "INSERT INTO threadkeep.sources SELECT * FROM unnest($1, $2, $3)
                 ON CONFLICT (session, name) DO UPDATE SET info = excluded.info",
                &[(&keys, Type::INT8_ARRAY), (&names, Type::TEXT_ARRAY), (&infos, Type::TEXT_ARRAY)],
            )?;
        }
        Ok(())
    }
}

/// The columns of `sessions` that follow from a summary.
#[derive(Serialize)]
struct SessionRow {
    key: i64,
    records: u64,
    head: String,
    digest: String,
    parent: Option<SessionId>,
    project: Option<String>,
    shelf: i32,
    cwd: Option<String>,
    title: Option<String>,
    first_prompt: Option<String>,
    origin: Option<String>,
    prompt_count: u64,
    updated_at: i64,
}

impl SessionRow {
    fn of(summary: &Summary<'_>) -> Result<Self> {
        let (manifest, listing) = (&summary.manifest, Listing::of(summary)?);
        Ok(Self {
            key: summary.replica.key,
            records: manifest.records,
            head: format!("\\x{}", manifest.head),
            digest: format!("\\x{}", manifest.digest()),
            project: without_nul(listing.project.as_deref()),
            shelf: listing.shelf as i32,
            cwd: without_nul(listing.cwd.as_deref()),
            title: without_nul(listing.title.as_deref()),
            first_prompt: without_nul(listing.first_prompt.as_deref()),
            origin: listing.origin.as_ref().map(|origin| Json::of(origin).to_string()),
            prompt_count: listing.prompt_count,
            updated_at: listing.updated_at,
            parent: listing.parent,
        })
    }
}
