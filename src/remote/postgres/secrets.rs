//! Masking erased secrets on the remote: in every session, also in those that this machine has never seen.
//!
//! One transaction masks a secret and lists it, so a remote never holds a secret that it lists.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::BufReader;

use tokio_postgres::types::Type;

use super::Postgres;
use super::columns::{self, Columns};
use super::connection::Params;
use super::snapshot::View;
use super::update::Transaction;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::masking::{Masking, Patch, Secrets};
use crate::model::record::Record;
use crate::model::source::{SafePath, SourceInfo};
use crate::model::sync::Manifest;
use crate::remote::checks::damaged;
use crate::remote::{Catalog, Replica, Snapshot, Summary, Update};

const SESSIONS_AT_ONCE: usize = 200;

/// For each session that was searched: what has to change in it, or why it cannot be read.
type Findings = BTreeMap<SessionId, Result<Option<Masks>>>;

struct Masks {
    replica: Replica,
    manifest: Manifest,
    /// Each record's number, and the record before and after.
    records: Vec<(i64, Record, Record)>,
    files: Vec<MaskedFile>,
}

struct MaskedFile {
    name: SafePath,
    /// The columns `upto` and `hash` of each chunk.
    ends: Vec<i64>,
    hashes: Vec<Vec<u8>>,
    /// The column `upto` and the bytes of the chunks that change.
    chunks: Vec<(i64, Vec<u8>)>,
}

impl Postgres {
    /// It reads all that the remote holds. Returns the sessions that are too damaged to be searched.
    pub(super) fn mask_secrets(&self, secrets: &Secrets) -> Result<Vec<(SessionId, Error)>> {
        // We search once without the lock. Other machines then wait only while we read what they have pushed since.
        let seen = self.latest_commit()?.map(|commit| commit.version);
        let earlier = if seen.is_some() { self.read_only(|view| view.search(secrets, 0))? } else { Findings::new() };
        let unsearched = RefCell::new(Vec::new());
        self.write_alone(|update| {
            let later = update.search(secrets, seen.unwrap_or(0))?;
            let (mut summaries, mut failures) = (Vec::new(), Vec::new());
            for (id, found) in earlier.iter().filter(|(id, _)| !later.contains_key(*id)).chain(&later) {
                match found {
                    Ok(None) => {}
                    Ok(Some(masks)) => summaries.push(update.apply(masks, secrets)?),
                    Err(error) => failures.push((id.clone(), error.clone())),
                }
            }
            unsearched.replace(failures);
            let listed = Vec::from_iter(secrets.hashes().iter().map(|secret| columns::pack_secret(*secret)));
            let sql = "INSERT INTO threadkeep.erasures SELECT '', unnest($1) ON CONFLICT DO NOTHING";
            update.connection.execute(sql, &[(&listed, Type::BYTEA_ARRAY)])?;
            update.lock_out_version_1()?;
            update.save(&summaries)
        })?;
        Ok(unsearched.into_inner())
    }
}

impl View<'_> {
    /// Searches the sessions that have changed after the commit `version`.
    fn search(&self, secrets: &Secrets, version: i64) -> Result<Findings> {
        let sql = "SELECT id FROM threadkeep.sessions WHERE version > $1";
        let ids = self.connection.rows(sql, &[(&version, Type::INT8)], |row| Ok(row.id::<SessionId>("id").ok()))?;
        let mut findings = Findings::new();
        for ids in Vec::from_iter(ids.into_iter().flatten()).chunks(SESSIONS_AT_ONCE) {
            self.search_around_damage(ids, secrets, &mut findings)?;
        }
        Ok(findings)
    }

    /// Searches `ids` together, and one by one if that meets damage. One damaged session must not keep the secret in
    /// all others.
    fn search_around_damage(&self, ids: &[SessionId], secrets: &Secrets, findings: &mut Findings) -> Result<()> {
        match (self.masks(ids, secrets), ids) {
            (Ok(found), _) => {
                findings.extend(ids.iter().map(|id| (id.clone(), Ok(None))));
                findings.extend(found.into_iter().map(|masks| (masks.replica.id.clone(), Ok(Some(masks)))));
            }
            (Err(error), _) if error.kind != ErrorKind::SyncFailed => return Err(error),
            (Err(error), [only]) => {
                findings.insert(only.clone(), Err(error));
            }
            (Err(_), _) => ids.chunks(1).try_for_each(|alone| self.search_around_damage(alone, secrets, findings))?,
        }
        Ok(())
    }

    /// For those of `ids` that hold a secret.
    fn masks(&self, ids: &[SessionId], secrets: &Secrets) -> Result<Vec<Masks>> {
        let replicas = self.replicas(ids, &[])?;
        let sessions = Vec::from_iter(replicas.values().filter_map(|it| Some((it, it.manifest.as_ref()?))));
        let records = self.masked_records(&sessions, secrets)?;
        let patches = self.patches(&sessions, secrets)?;
        let mut all = Vec::new();
        for (((replica, before), records), patches) in sessions.into_iter().zip(records).zip(patches) {
            let (mut manifest, mut files) = (before.clone(), Vec::new());
            for (source, patches) in manifest.sources.iter_mut().zip(patches).filter(|(_, found)| !found.is_empty()) {
                files.push(self.masked_file(replica, source, &patches)?);
            }
            manifest.mask_attributes(secrets);
            if !records.is_empty() || manifest != *before {
                manifest.profile().map_err(damaged)?;
                all.push(Masks { replica: replica.clone(), manifest, records, files });
            }
        }
        Ok(all)
    }

    fn masked_records(
        &self,
        sessions: &[(&Replica, &Manifest)],
        secrets: &Secrets,
    ) -> Result<Vec<Vec<(i64, Record, Record)>>> {
        let mut tails = self.tails(&Vec::from_iter(sessions.iter().map(|&(replica, _)| (replica, 0))))?;
        let search = |&(_, manifest): &(&Replica, &Manifest)| -> Result<_> {
            let (mut seq, mut found) = (0, Vec::new());
            tails.take((0, Hash::default()), manifest, |record| {
                seq += 1;
                found.extend(record.masked(secrets).map(|masked| (seq, record, masked)));
                Ok(())
            })?;
            Ok(found)
        };
        sessions.iter().map(search).collect()
    }

    /// For each file of each session.
    fn patches(&self, sessions: &[(&Replica, &Manifest)], secrets: &Secrets) -> Result<Vec<Vec<Vec<Patch>>>> {
        let wanted =
            sessions.iter().flat_map(|&(replica, manifest)| manifest.sources.iter().map(move |it| (replica, it, None)));
        let mut files = self.files(&Vec::from_iter(wanted))?;
        let mut search = |source: &SourceInfo| {
            let bytes = BufReader::new(files.next_file(source)?.1);
            Masking::new(bytes, secrets.clone()).into_patches().map_err(Error::of_reading)
        };
        sessions
            .iter()
            .map(|(_, manifest)| manifest.sources.iter().map(&mut search).collect::<Result<Vec<_>>>())
            .collect()
    }

    /// Gives `source` its new hash.
    fn masked_file(&self, replica: &Replica, source: &mut SourceInfo, patches: &[Patch]) -> Result<MaskedFile> {
        let mut file =
            MaskedFile { name: source.name.clone(), ends: Vec::new(), hashes: Vec::new(), chunks: Vec::new() };
        let sql = "SELECT upto, size, data FROM threadkeep.chunks WHERE session = $1 AND name = $2 ORDER BY upto";
        let mut rows = self.connection.stream(sql, &[(&replica.key, Type::INT8), (&file.name.as_str(), Type::TEXT)])?;
        let (mut old, mut new) = (blake3::Hasher::new(), blake3::Hasher::new());
        while let Some(row) = rows.next()? {
            let (upto, before) = (row.value("upto")?, row.unpacked()?);
            let mut after = before.clone();
            for patch in patches {
                patch.apply(&mut after, old.count());
            }
            old.update(&before);
            file.ends.push(upto);
            file.hashes.push(new.update(&after).finalize().as_bytes().to_vec());
            if after != before {
                file.chunks.push((upto, after));
            }
        }
        // A new hash would vouch for damaged bytes.
        if Hash::from(old.finalize()) != source.hash {
            return Err(damaged("a file does not match its hash"));
        }
        source.hash = new.finalize().into();
        Ok(file)
    }
}

impl Transaction<'_> {
    /// The caller saves the summary.
    fn apply<'m>(&self, masks: &'m Masks, secrets: &Secrets) -> Result<Summary<'m>> {
        let Masks { replica, manifest, records, files } = masks;
        for (seq, before, after) in records {
            self.replace_body(replica.key, *seq, before, after)?;
        }
        for file in files {
            self.replace_chunks(replica, file)?;
        }
        self.mask_first_prompt(replica, secrets)?;
        Ok(Summary { replica, manifest: manifest.clone(), log: None })
    }

    fn replace_chunks(&self, replica: &Replica, file: &MaskedFile) -> Result<()> {
        let name = file.name.as_str();
        for (upto, bytes) in &file.chunks {
            let (size, data) = columns::pack(bytes);
            let sql =
                "UPDATE threadkeep.chunks SET size = $4, data = $5 WHERE session = $1 AND name = $2 AND upto = $3";
            let params: Params<'_> = &[
                (&replica.key, Type::INT8),
                (&name, Type::TEXT),
                (upto, Type::INT8),
                (&size, Type::INT4),
                (&&*data, Type::BYTEA),
            ];
            self.connection.execute(sql, params)?;
        }
        let sql = "UPDATE threadkeep.chunks c SET hash = n.hash FROM unnest($3, $4) AS n (upto, hash)
                   WHERE session = $1 AND name = $2 AND c.upto = n.upto AND c.hash <> n.hash";
        let params: Params<'_> = &[
            (&replica.key, Type::INT8),
            (&name, Type::TEXT),
            (&file.ends, Type::INT8_ARRAY),
            (&file.hashes, Type::BYTEA_ARRAY),
        ];
        self.connection.execute(sql, params).map(drop)
    }

    /// Masks the stored start of the first prompt. It is usually replaced with its record, but not if another version
    /// of Threadkeep cut it differently.
    fn mask_first_prompt(&self, replica: &Replica, secrets: &Secrets) -> Result<()> {
        let sql = "SELECT first_prompt FROM threadkeep.sessions WHERE key = $1";
        let found = self
            .connection
            .row(sql, &[(&replica.key, Type::INT8)], |row| row.value::<Option<String>>("first_prompt"))?;
        let Some(masked) = found.flatten().and_then(|excerpt| secrets.masked_text(&excerpt)) else { return Ok(()) };
        let sql = "UPDATE threadkeep.sessions SET first_prompt = $2 WHERE key = $1";
        self.connection.execute(sql, &[(&replica.key, Type::INT8), (&masked, Type::TEXT)]).map(drop)
    }
}
