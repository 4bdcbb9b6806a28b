//! Reading sessions' contents.

use std::collections::HashMap;
use std::io::Read;

use tokio_postgres::types::Type;

use super::Postgres;
use super::columns::{self, Columns};
use super::connection::{Connection, Params, Rows};
use crate::model::attribute::Attribute;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::merge::Fingerprint;
use crate::model::record::{self, Header};
use crate::model::source::{SourceInfo, read_chunks};
use crate::model::sync::Manifest;
use crate::remote::checks::damaged;
use crate::remote::snapshot::{Files, WantedFile};
use crate::remote::{Replica, Snapshot, Tails};

/// The database as one transaction sees it.
pub struct View<'a> {
    pub connection: &'a Connection,
}

impl Postgres {
    pub(super) fn read_only<T>(&self, read: impl FnOnce(&View<'_>) -> Result<T>) -> Result<T> {
        self.connection.transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off", || {
            let value = read(&View { connection: &self.connection })?;
            self.connection.run("COMMIT")?;
            Ok(value)
        })
    }
}

impl Snapshot for View<'_> {
    fn replicas(&self, ids: &[SessionId], known: &[&Attribute]) -> Result<HashMap<SessionId, Replica>> {
        let known: HashMap<Hash, &Attribute> = known.iter().map(|&attribute| (attribute.hash(), attribute)).collect();
        let sql = "SELECT key, id, purges, records, head, digest,
                          ARRAY (SELECT hash FROM threadkeep.attributes WHERE session = key AND hash = ANY ($2)) AS known,
                          ARRAY (SELECT attribute FROM threadkeep.attributes
                                 WHERE session = key AND hash <> ALL ($2)) AS attributes,
                          ARRAY (SELECT info FROM threadkeep.sources WHERE session = key) AS sources
                   FROM threadkeep.sessions WHERE id = ANY ($1)";
        let hashes: Vec<_> = known.keys().map(|hash| &hash.0[..]).collect();
        let params: Params<'_> = &[(&columns::texts(ids), Type::TEXT_ARRAY), (&hashes, Type::BYTEA_ARRAY)];
        let replicas = self.connection.rows(sql, params, |row| {
            let mut replica = Replica {
                key: row.value("key")?,
                id: row.id("id")?,
                purges: row.value::<i32>("purges")? as u32,
                manifest: None,
            };
            if let Some(digest) = row.optional_hash("digest")? {
                let mut attributes = row.jsons::<Attribute>("attributes")?;
                let sources = row.jsons("sources")?;
                let hashes = row.value::<Vec<&[u8]>>("known")?.into_iter().filter_map(|hash| hash.try_into().ok());
                attributes.extend(hashes.filter_map(|hash| known.get(&Hash(hash)).copied()).cloned());
                let mut manifest =
                    Manifest { records: row.count("records")?, head: row.hash("head")?, attributes, sources };
                manifest.normalize();
                if manifest.digest() != digest {
                    return Err(damaged("a session does not match its digest"));
                }
                replica.manifest = Some(manifest);
            }
            Ok((replica.id.clone(), replica))
        })?;
        Ok(replicas.into_iter().collect())
    }

    fn heads_at(&self, places: &[(&Replica, u64)]) -> Result<Vec<Hash>> {
        let sql = "SELECT (SELECT hash FROM threadkeep.records WHERE session = p.key AND seq = p.seq) AS hash
                   FROM unnest($1, $2) WITH ORDINALITY AS p (key, seq, place) ORDER BY place";
        let (keys, seqs) = unzip(places);
        self.connection.rows(sql, &[(&keys, Type::INT8_ARRAY), (&seqs, Type::INT8_ARRAY)], |row| row.hash("hash"))
    }

    fn fingerprints(&self, replica: &Replica, after: u64) -> Result<Vec<Fingerprint>> {
        let sql = "SELECT header, body_hash FROM threadkeep.records WHERE session = $1 AND seq > $2 ORDER BY seq";
        self.connection.rows(sql, &[(&replica.key, Type::INT8), (&(after as i64), Type::INT8)], |row| {
            Ok(Fingerprint {
                digest: record::digest(row.value("header")?, row.hash("body_hash")?),
                is_conversation: row.json::<Header>("header")?.op.is_conversation(),
            })
        })
    }

    fn tails(&self, places: &[(&Replica, u64)]) -> Result<Tails<'_>> {
        let sql = "SELECT r.* FROM unnest($1, $2) WITH ORDINALITY AS p (key, after, place),
                   LATERAL (SELECT seq, header, body_hash, is_erased, size, data FROM threadkeep.records
                            WHERE session = p.key AND seq > p.after OFFSET 0) r ORDER BY place, seq";
        let (keys, after) = unzip(places);
        let mut rows = self.connection.stream(sql, &[(&keys, Type::INT8_ARRAY), (&after, Type::INT8_ARRAY)])?;
        Ok(Tails::of(std::iter::from_fn(move || rows.next().transpose()).map(|row| row?.record())))
    }

    fn files(&self, wanted: &[WantedFile<'_>]) -> Result<Box<dyn Files + '_>> {
        // Each file has at least one row, which tells where its chunks start.
        let sql = "SELECT coalesce(had.upto, 0) AS start, c.size, c.data
                   FROM unnest($1, $2, $3, $4) WITH ORDINALITY AS p (key, name, size, hash, place)
                   LEFT JOIN LATERAL (SELECT upto FROM threadkeep.chunks WHERE session = p.key AND name = p.name
                                      AND upto = p.size AND hash = p.hash OFFSET 0) had ON true
                   LEFT JOIN LATERAL (SELECT upto, size, data FROM threadkeep.chunks WHERE session = p.key
                                      AND name = p.name AND upto > coalesce(had.upto, 0) OFFSET 0) c ON true
                   ORDER BY place, c.upto";
        let keys: Vec<_> = wanted.iter().map(|(replica, ..)| replica.key).collect();
        let names: Vec<_> = wanted.iter().map(|(_, file, _)| file.name.as_str()).collect();
        let sizes: Vec<_> = wanted.iter().map(|(.., ours)| ours.map(|ours| ours.size as i64)).collect();
        let hashes: Vec<_> = wanted.iter().map(|(.., ours)| ours.map(|ours| &ours.hash.0[..])).collect();
        let params: Params<'_> = &[
            (&keys, Type::INT8_ARRAY),
            (&names, Type::TEXT_ARRAY),
            (&sizes, Type::INT8_ARRAY),
            (&hashes, Type::BYTEA_ARRAY),
        ];
        Ok(Box::new(FileRows(self.connection.stream(sql, params)?)))
    }
}

fn unzip(places: &[(&Replica, u64)]) -> (Vec<i64>, Vec<i64>) {
    places.iter().map(|(replica, seq)| (replica.key, *seq as i64)).unzip()
}

struct FileRows<'a>(Rows<'a>);

impl Files for FileRows<'_> {
    fn next_file(&mut self, file: &SourceInfo) -> Result<(bool, Box<dyn Read + '_>)> {
        let first = self.0.next()?.ok_or_else(|| damaged("a file is missing"))?;
        let start = first.count("start")?;
        let mut first = first.value::<Option<i32>>("size")?.map(|_| first);
        let chunks = read_chunks(start, move |_| match first.take() {
            Some(first) => first.unpacked(),
            None => self.0.next()?.ok_or_else(|| damaged("a file is cut short"))?.unpacked(),
        });
        Ok((start > 0, Box::new(chunks.take(file.size.saturating_sub(start)))))
    }
}
