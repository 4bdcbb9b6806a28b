//! Erasing bodies on the remote: in every session that has them, also in forks that this machine has never seen.

use std::collections::HashMap;

use tokio_postgres::types::Type;

use super::Postgres;
use super::columns::{self, Columns};
use super::connection::Params;
use super::update::Transaction;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::Record;
use crate::remote::listing::excerpt_of;
use crate::remote::{Snapshot, Summary, Update};

impl Postgres {
    pub(super) fn erase_bodies(&self, bodies: &[(EntryId, Hash)]) -> Result<()> {
        self.write_alone(|update| {
            let mut erased_in = HashMap::<SessionId, Vec<&EntryId>>::new();
            for (entry, body) in bodies {
                for holder in update.erase(entry, *body)? {
                    erased_in.entry(holder).or_default().push(entry);
                }
            }
            let replicas = update.replicas(&Vec::from_iter(erased_in.keys().cloned()), &[])?;
            let summaries = replicas.values().filter_map(|replica| {
                let mut manifest = replica.manifest.clone()?;
                manifest.drop_sources();
                for entry in erased_in.get(&replica.id)? {
                    manifest.drop_partial_state(entry);
                }
                Some(Summary { replica, manifest, log: None })
            });
            update.save(&summaries.collect::<Vec<_>>())
        })
    }
}

impl Transaction<'_> {
    /// Erases all bodies of `entry` in the sessions where it has had `body`, and returns those sessions.
    fn erase(&self, entry: &EntryId, body: Hash) -> Result<Vec<SessionId>> {
        let sql = "SELECT s.id, r.* FROM threadkeep.records r JOIN threadkeep.sessions s ON s.key = r.session
                   WHERE entry = $1 AND session IN (SELECT session FROM threadkeep.records WHERE entry = $1 AND body_hash = $2)";
        let held = self.connection.rows(sql, &[(&entry.as_str(), Type::TEXT), (&&body.0[..], Type::BYTEA)], |row| {
            Ok((row.id("id")?, row.value("session")?, row.value("seq")?, row.record()?))
        })?;
        let bodies = held.iter().map(|(.., record)| record.body_hash()).chain([body]);
        self.connection.execute(
            "INSERT INTO threadkeep.erasures SELECT $1, unnest($2) ON CONFLICT DO NOTHING",
            &[(&entry.as_str(), Type::TEXT), (&Vec::from_iter(bodies.map(|body| body.0.to_vec())), Type::BYTEA_ARRAY)],
        )?;
        held.into_iter()
            .map(|(id, key, seq, record)| self.replace_body(key, seq, &record, &record.erased()).map(|()| id))
            .collect()
    }

    /// `erased` is `record` with a stand-in, or with a secret masked.
    pub(super) fn replace_body(&self, session: i64, seq: i64, record: &Record, erased: &Record) -> Result<()> {
        let (_, size, data) = columns::pack_body(erased.body().text().as_bytes(), erased.state());
        let excerpt = |record: &Record| columns::without_nul(excerpt_of(record));
        let sql = "WITH s AS (UPDATE threadkeep.sessions SET first_prompt = $6 WHERE key = $1 AND first_prompt = $5)
                   UPDATE threadkeep.records SET is_erased = true, size = $3, data = $4 WHERE session = $1 AND seq = $2";
        let params: Params<'_> = &[
            (&session, Type::INT8),
            (&seq, Type::INT8),
            (&size, Type::INT4),
            (&&*data, Type::BYTEA),
            (&excerpt(record), Type::TEXT),
            (&excerpt(erased), Type::TEXT),
        ];
        self.connection.execute(sql, params).map(drop)
    }
}
