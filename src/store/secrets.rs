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

/// What holds on this machine only and may quote a caller or a file. Any such row can be done without.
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
pub struct Holdings {
    /// None if damage keeps it from being found.
    log: Option<Log>,
    sources: Vec<SourceInfo>,
    /// By sequence number.
    records: Vec<u64>,
    patches: Vec<(SourceInfo, Vec<Patch>)>,
    has_attributes: bool,
    /// It is a word of the format in a record, such as a role, which a mask would make unreadable.
    pub is_in_structure: bool,
    /// It is in an id or in the name of a file, which cannot change.
    pub is_in_name: bool,
    /// It is in the path of the session's folder, which a mask makes another path.
    pub is_in_folder: bool,
    /// A part of the session could not be read.
    pub is_damaged: bool,
}

impl Holdings {
    pub fn has_text_to_mask(&self) -> bool {
        !self.records.is_empty() || !self.patches.is_empty() || self.has_attributes
    }
}

impl Reader<'_> {
    pub fn erased_secrets(&self) -> Result<Secrets> {
        self.secrets_from("SELECT length, hint, hash, checksum FROM erased_secrets")
    }

    /// Those that the next push has to look for on the remote, even if that lists them.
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
        has_table.map_or(Ok(Secrets::default()), |_| self.erased_secrets())
    }

    /// Whether an erasure was cut short after masking a secret, so that unused parts of the file may still hold it.
    pub fn owes_scrub(&self) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM erased_secrets WHERE NOT is_scrubbed", [])?.is_some())
    }

    /// What each session holds of `secrets`. It reads only those that have changed since they gave `earlier`.
    pub fn holdings(
        &self,
        secrets: &Secrets,
        mut earlier: BTreeMap<SessionId, Holdings>,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<BTreeMap<SessionId, Holdings>> {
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
            let Ok((sources, log)) = self.session(&id).and_then(|it| Ok((self.sources(&it.log)?, it.log))) else {
                all.insert(id, Holdings { is_damaged: true, ..Holdings::default() });
                continue;
            };
            let is_current =
                |it: &Holdings| it.log.as_ref().is_some_and(|it| it.is_still(&log)) && it.sources == sources;
            let known = earlier.remove(&id).filter(is_current);
            let mut holdings = known.map_or_else(|| self.holdings_of(log.clone(), sources, secrets, go_on), Ok)?;
            holdings.has_attributes = in_attributes.contains(&id);
            holdings.is_in_folder = in_folder.contains(&id);
            // Damage to one session must not fail the transaction that masks all others.
            if holdings.has_text_to_mask() {
                let has_whole_attributes = self.attributes(&id).is_ok();
                holdings.has_attributes &= has_whole_attributes;
                holdings.is_damaged |=
                    !has_whole_attributes || self.each_record(&log, 1..=log.state.records, |_| Ok(())).is_err();
            }
            holdings.is_in_name |= secrets.are_in(id.as_str().as_bytes());
            all.insert(id, holdings);
        }
        Ok(all)
    }

    fn holdings_of(
        &self,
        log: Log,
        sources: Vec<SourceInfo>,
        secrets: &Secrets,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<Holdings> {
        let (mut bodies, mut records, mut patches) = (Bodies::default(), Vec::new(), Vec::new());
        let (mut is_in_structure, mut is_in_name, mut is_damaged) = (false, false, false);
        let mut pass_over_damage = |outcome: Result<()>| match outcome {
            Err(error) if error.kind != ErrorKind::Cancelled => {
                is_damaged = true;
                go_on()
            }
            outcome => outcome.and_then(|()| go_on()),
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
                patches.extend((!found.is_empty()).then(|| (source.clone(), found)));
            }))?;
        }
        Ok(Holdings {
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
    /// Masks `secrets` where `holdings` say that they are, and in all that is written from now on.
    pub fn mask_secrets(&self, secrets: &Secrets, holdings: &BTreeMap<SessionId, Holdings>) -> Result<()> {
        for &secret in secrets.hashes() {
            let ((length, hint, hash), checksum) = (secret.parts(), checksums::of(&checked_bytes(secret)));
            let sql = "INSERT OR REPLACE INTO erased_secrets VALUES (?, ?, ?, ?, 0, 0)";
            self.execute(sql, params![hash, length, hint, checksum])?;
        }
        // Forks go on sharing their bodies.
        let mut masked_bodies = HashMap::new();
        for (id, holdings) in holdings.iter().filter(|(_, holdings)| holdings.has_text_to_mask()) {
            let Holdings { log: Some(log), records, patches, has_attributes, is_damaged, .. } = holdings else {
                continue;
            };
            records.iter().try_for_each(|&seq| self.mask_record(log, seq, secrets, &mut masked_bodies))?;
            patches.iter().try_for_each(|(source, patches)| self.patch_source(log, source, patches))?;
            if *has_attributes {
                self.mask_attributes(id, secrets)?;
            }
            // Nothing can be derived from a damaged log.
            if *is_damaged { self.drop_bookmarks(log)? } else { self.derive_anew(id)? }
        }
        let old_blobs = BTreeSet::from_iter(masked_bodies.into_keys().map(|(blob, _)| blob));
        old_blobs.into_iter().try_for_each(|blob| self.blank_unused_bytes(blob))?;
        self.mask_local_texts(secrets)
    }

    pub fn note_scrubbed(&self, secrets: &Secrets) -> Result<()> {
        let sql = "UPDATE erased_secrets SET is_scrubbed = 1 WHERE hash = ?";
        secrets.hashes().iter().try_for_each(|secret| self.execute(sql, [secret.parts().2]).map(drop))
    }

    pub fn set_owes_remote_search(&self, secrets: &Secrets, is_owed: bool) -> Result<()> {
        let sql = "UPDATE erased_secrets SET owes_remote_search = ? WHERE hash = ?";
        secrets.hashes().iter().try_for_each(|secret| self.execute(sql, params![is_owed, secret.parts().2]).map(drop))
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
            patches.iter().for_each(|patch| patch.apply(&mut after, offset));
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
