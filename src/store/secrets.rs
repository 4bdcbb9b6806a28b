//! The secrets that have been erased, and masking one in all that is stored.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::BufReader;

use rusqlite::params;

use super::blobs::{Blob, BlobId, Bodies, BodyPlace};
use super::checksums;
use super::sql::{self, damaged};
use super::{Log, Reader, Writer};
use crate::model::attribute::key;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::masking::{Masking, Patch, SecretHash, Secrets};
use crate::model::source::SourceInfo;

/// The columns of local state that may quote a secret. A row that does is deleted, since none is essential.
const LOCAL_TEXTS: [(&str, &str); 6] = [
    ("batches", "id"),
    ("consents", "consent"),
    ("followed_places", "path"),
    ("known_configs", "config"),
    ("last_sessions", "workspace"),
    ("seen_copies", "note"),
];

/// Where one session holds a secret.
#[derive(Default)]
pub struct SecretPlaces {
    /// `None` if the session is too damaged to find its log.
    log: Option<Log>,
    sources: Vec<SourceInfo>,
    /// The sequence numbers of the records to mask.
    records: Vec<u64>,
    patches: Vec<(SourceInfo, Vec<Patch>)>,
    has_attributes: bool,
    /// The secret is also a word of the record format, such as a role. Masking it would make the record unreadable.
    pub is_in_structure: bool,
    /// The secret is in an id or in the name of a file, which cannot change.
    pub is_in_name: bool,
    /// The secret is in the path of the session's folder, so masking it changes that path.
    pub is_in_folder: bool,
    /// A part of the session could not be read.
    pub is_damaged: bool,
}

impl SecretPlaces {
    pub fn has_text_to_mask(&self) -> bool {
        !self.records.is_empty() || !self.patches.is_empty() || self.has_attributes
    }
}

impl Reader<'_> {
    pub fn erased_secrets(&self) -> Result<Secrets> {
        self.secrets_from("SELECT length, hint, hash, checksum FROM erased_secrets")
    }

    /// The erased secrets that the next push has to look for on the remote, even if the remote lists them as erased.
    pub fn secrets_owing_remote_search(&self) -> Result<Secrets> {
        self.secrets_from("SELECT length, hint, hash, checksum FROM erased_secrets WHERE owes_remote_search")
    }

    fn secrets_from(&self, sql: &str) -> Result<Secrets> {
        const WHAT: &str = "the hash of an erased secret";
        let secrets = self.rows(sql, [], |row| {
            let secret = SecretHash::from_parts(row.get(0)?, row.get(1)?, row.get(2)?).ok_or_else(|| damaged(WHAT))?;
            checksums::check(Some(row.get(3)?), &checked_bytes(secret), WHAT).map(|()| secret)
        });
        secrets.map(Secrets::from_iter)
    }

    /// Each version of each session's titles. One that is damaged is left out.
    pub fn all_titles(&self) -> Result<Vec<String>> {
        let sql = "SELECT value FROM attributes WHERE key IN (?, ?)";
        let titles = self.rows(sql, [key::TITLE, key::AUTO_TITLE], |row| {
            Ok(Json::parse(sql::text(row, 0)?).ok().and_then(|title| title.node().string()))
        })?;
        Ok(titles.into_iter().flatten().collect())
    }

    /// As [`Self::erased_secrets`], for another store's database, which may be too old to have any.
    pub fn erased_secrets_if_any(&self) -> Result<Secrets> {
        let has_table = self.value::<bool>("SELECT 1 FROM sqlite_schema WHERE name = 'erased_secrets'", [])?;
        if has_table.is_some() { self.erased_secrets() } else { Ok(Secrets::default()) }
    }

    /// Whether an erasure was cut short after masking a secret, so that unused parts of the file may still hold it.
    pub fn owes_scrub(&self) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM erased_secrets WHERE NOT is_scrubbed", [])?.is_some())
    }

    /// Finds where each session holds `secrets`. `earlier` is the result of an earlier call, and spares reading the
    /// logs that have not changed since.
    pub fn find_secrets(
        &self,
        secrets: &Secrets,
        mut earlier: BTreeMap<SessionId, SecretPlaces>,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<BTreeMap<SessionId, SecretPlaces>> {
        let (mut in_attributes, mut in_folder) = (BTreeSet::<SessionId>::new(), BTreeSet::<SessionId>::new());
        self.rows("SELECT session_id, key, value, is_current FROM attributes", [], |row| {
            let name = sql::text(row, 1)?;
            if secrets.are_in(name.as_bytes()) || secrets.are_in(sql::text(row, 2)?.as_bytes()) {
                in_attributes.insert(row.get(0)?);
                if name == key::CWD && row.get::<_, bool>(3)? {
                    in_folder.insert(row.get(0)?);
                }
            }
            Ok(())
        })?;
        let mut all = BTreeMap::new();
        for id in self.values::<SessionId>("SELECT id FROM catalog", [])? {
            let readable = self.session(&id).and_then(|session| Ok((self.sources(&session.log)?, session.log)));
            let Ok((sources, log)) = readable else {
                all.insert(id, SecretPlaces { is_damaged: true, ..SecretPlaces::default() });
                continue;
            };
            let is_current = |known: &SecretPlaces| {
                known.log.as_ref().is_some_and(|known_log| known_log.is_still(&log)) && known.sources == sources
            };
            let mut secret_places = match earlier.remove(&id).filter(is_current) {
                Some(known) => known,
                None => self.find_secrets_in_log(log.clone(), sources, secrets, check_cancelled)?,
            };
            secret_places.has_attributes = in_attributes.contains(&id);
            secret_places.is_in_folder = in_folder.contains(&id);
            // Damage to one session must not fail the transaction that masks all others.
            if secret_places.has_text_to_mask() {
                let has_whole_attributes = self.attributes(&id).is_ok();
                secret_places.has_attributes &= has_whole_attributes;
                secret_places.is_damaged |=
                    !has_whole_attributes || self.each_record(&log, 1..=log.state.records, |_| Ok(())).is_err();
            }
            secret_places.is_in_name |= secrets.are_in(id.as_str().as_bytes());
            all.insert(id, secret_places);
        }
        Ok(all)
    }

    fn find_secrets_in_log(
        &self,
        log: Log,
        sources: Vec<SourceInfo>,
        secrets: &Secrets,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<SecretPlaces> {
        let (mut bodies, mut records, mut patches) = (Bodies::default(), Vec::new(), Vec::new());
        let (mut is_in_structure, mut is_in_name, mut is_damaged) = (false, false, false);
        let mut pass_over_damage = |outcome: Result<()>| match outcome {
            Err(error) if error.kind != ErrorKind::Cancelled => {
                is_damaged = true;
                check_cancelled()
            }
            outcome => outcome.and_then(|()| check_cancelled()),
        };
        let sql = "SELECT seq, header, blob, offset, size FROM records WHERE log = ?1 AND seq <= ?2 ORDER BY seq";
        self.rows_in_spans(log.key, sql, &[], |row| {
            let (seq, place) = (row.get(0)?, BodyPlace::from_row(row, 2)?);
            is_in_name |= secrets.are_in(sql::text(row, 1)?.as_bytes());
            pass_over_damage(bodies.get(self, place).and_then(|body| {
                if !secrets.are_in(body.as_bytes()) {
                    return Ok(());
                }
                self.each_record(&log, seq..=seq, |stored| {
                    match stored.record.masked(secrets) {
                        Some(_) => records.push(seq),
                        None => is_in_structure = true,
                    }
                    Ok(())
                })
            }))
        })?;
        for source in &sources {
            is_in_name |= [&source.name, &source.path].iter().any(|name| secrets.are_in(name.as_str().as_bytes()));
            let found = Masking::new(BufReader::new(self.open_source(&log, source)), secrets.clone()).into_patches();
            pass_over_damage(found.map_err(Error::of_reading).map(|found| {
                if !found.is_empty() {
                    patches.push((source.clone(), found));
                }
            }))?;
        }
        Ok(SecretPlaces {
            log: Some(log),
            sources,
            records,
            patches,
            has_attributes: false,
            is_in_structure,
            is_in_name,
            is_in_folder: false,
            is_damaged,
        })
    }
}

impl Writer<'_> {
    /// Masks `secrets` where `secret_places` say that they are, and in all that is written from now on.
    pub fn mask_secrets(&self, secrets: &Secrets, secret_places: &BTreeMap<SessionId, SecretPlaces>) -> Result<()> {
        for &secret in secrets.hashes() {
            let ((length, hint, hash), checksum) = (secret.parts(), checksums::of(&checked_bytes(secret)));
            let sql = "INSERT OR REPLACE INTO erased_secrets VALUES (?, ?, ?, ?, 0, 0)";
            self.execute(sql, params![hash, length, hint, checksum])?;
        }
        // Forks that shared a body's bytes also share the masked ones.
        let mut masked_bodies = HashMap::new();
        for (id, secret_places) in secret_places.iter().filter(|(_, secret_places)| secret_places.has_text_to_mask()) {
            let SecretPlaces { log: Some(log), records, patches, has_attributes, is_damaged, .. } = secret_places
            else {
                continue;
            };
            for &seq in records {
                self.mask_record(log, seq, secrets, &mut masked_bodies)?;
            }
            for (source, patches) in patches {
                self.patch_source(log, source, patches)?;
            }
            if *has_attributes {
                self.mask_attributes(id, secrets)?;
            }
            // Nothing can be derived from a damaged log.
            if *is_damaged { self.drop_bookmarks(log)? } else { self.derive_anew(id)? }
        }
        let old_blobs = BTreeSet::from_iter(masked_bodies.into_keys().map(|(blob, _)| blob));
        for blob in old_blobs {
            self.blank_unused_bytes(blob)?;
        }
        self.mask_local_texts(secrets)
    }

    pub fn note_scrubbed(&self, secrets: &Secrets) -> Result<()> {
        let sql = "UPDATE erased_secrets SET is_scrubbed = 1 WHERE hash = ?";
        for secret in secrets.hashes() {
            let (_, _, hash) = secret.parts();
            self.execute(sql, [hash])?;
        }
        Ok(())
    }

    pub fn set_owes_remote_search(&self, secrets: &Secrets, is_owed: bool) -> Result<()> {
        let sql = "UPDATE erased_secrets SET owes_remote_search = ? WHERE hash = ?";
        for secret in secrets.hashes() {
            let (_, _, hash) = secret.parts();
            self.execute(sql, params![is_owed, hash])?;
        }
        Ok(())
    }

    /// `masked_bodies` has the new blob for each blob and offset at which a body was.
    fn mask_record(
        &self,
        log: &Log,
        seq: u64,
        secrets: &Secrets,
        masked_bodies: &mut HashMap<(BlobId, usize), BlobId>,
    ) -> Result<()> {
        let mut found = None;
        self.each_record(log, seq..=seq, |stored| {
            found = stored.record.masked(secrets).map(|masked| (masked, (stored.place.blob, stored.place.offset)));
            Ok(())
        })?;
        let Some((masked, place)) = found else { return Ok(()) };
        let blob = match masked_bodies.get(&place) {
            Some(&blob) => blob,
            None => self.put_blob(&Blob::new(masked.body().text().as_bytes()))?,
        };
        masked_bodies.insert(place, blob);
        self.point_at(blob, (log, seq), &masked)
    }

    fn patch_source(&self, log: &Log, source: &SourceInfo, patches: &[Patch]) -> Result<()> {
        let sql = "SELECT offset, blob FROM source_chunks WHERE log = ? AND name = ?";
        for (offset, old) in self.rows(sql, params![log.key, source.name], |row| Ok(<(u64, BlobId)>::try_from(row)?))? {
            let before = self.blob(old)?;
            let mut after = before.clone();
            for patch in patches {
                patch.apply(&mut after, offset);
            }
            if after != before {
                let sql = "DELETE FROM source_chunks WHERE log = ? AND name = ? AND offset = ?";
                self.execute(sql, params![log.key, source.name, offset])?;
                self.add_chunk(log, &source.name, offset, &Blob::shared(&after))?;
                self.release_blobs(vec![old])?;
            }
        }
        let hash = Hash::of_reader(self.open_source(log, source)).map_err(Error::of_reading)?;
        self.describe_source(log, &SourceInfo { hash, ..source.clone() })
    }

    fn mask_attributes(&self, id: &SessionId, secrets: &Secrets) -> Result<()> {
        let before = self.attributes(id)?;
        let after = Vec::from_iter(before.iter().cloned().map(|version| version.without(secrets)));
        self.replace_attributes(id, &before, &after)
    }

    fn mask_local_texts(&self, secrets: &Secrets) -> Result<()> {
        for (table, column) in LOCAL_TEXTS {
            let texts = self.values::<String>(&format!("SELECT DISTINCT {column} FROM {table}"), [])?;
            for text in texts.iter().filter(|text| secrets.are_in(text.as_bytes())) {
                self.execute(&format!("DELETE FROM {table} WHERE {column} = ?"), [text])?;
            }
        }
        for written in self.values::<String>("SELECT written FROM links WHERE written IS NOT NULL", [])? {
            if let Some(masked) = secrets.masked_text(&written) {
                self.execute("UPDATE links SET written = ? WHERE written = ?", [masked, written])?;
            }
        }
        Ok(())
    }
}

fn checked_bytes(secret: SecretHash) -> Vec<u8> {
    let (length, hint, hash) = secret.parts();
    [&hash.0[..], &(length as u64).to_le_bytes(), &(hint as u64).to_le_bytes()].concat()
}
