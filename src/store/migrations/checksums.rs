//! Gives the rows of schema version 1 their checksums.

use rusqlite::params;

use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::store::Writer;
use crate::store::blobs::{Bodies, BodyPlace};
use crate::store::checksums::{self, Checksum, entry_checksum};

/// The checksum for a row that is damaged already, so that reads notice the damage from now on.
const WRONG: Checksum = 0;

pub fn fill(writer: &Writer<'_>) -> Result<()> {
    writer.db.execute_batch(
        "UPDATE logs SET checksum = checksum(0, key, state);
         UPDATE catalog SET checksum = checksum(0, id, log, shelf);
         UPDATE sources SET checksum = checksum(0, name, info);",
    )?;
    for id in writer.values::<SessionId>("SELECT id FROM catalog", [])? {
        writer.execute(
            "UPDATE catalog SET attribute_sum = ? WHERE id = ?",
            params![writer.sum_of_attributes(&id)?, id],
        )?;
    }
    for blob in writer.values::<i64>("SELECT DISTINCT blob FROM source_chunks", [])? {
        let of_bytes = writer.blob(blob).map_or(WRONG, |bytes| checksums::of(&bytes));
        writer.execute(
            "UPDATE source_chunks SET checksum = checksum(?, offset) WHERE blob = ?",
            params![of_bytes, blob],
        )?;
    }
    fill_entries(writer)
}

fn fill_entries(writer: &Writer<'_>) -> Result<()> {
    let (mut bodies, sql) = (Bodies::default(), "SELECT log, seq, blob, offset, size FROM records WHERE is_erased");
    let stand_ins = writer.rows(sql, [], |row| {
        let body = bodies.get(writer, BodyPlace::from_row(row, 2)?);
        Ok((body.map_or(WRONG, |body| checksums::of(body.as_bytes())), row.get::<_, i64>(0)?, row.get::<_, i64>(1)?))
    })?;
    for values in stand_ins {
        writer.execute("UPDATE records SET stand_in_checksum = ? WHERE log = ? AND seq = ?", values)?;
    }

    let sql = "SELECT e.key, r.blob, r.offset, r.size, iif(r.is_erased, NULL, r.body_hash) FROM entries e
               CROSS JOIN records r ON r.log = e.log AND r.seq = e.body_seq ORDER BY e.key";
    let entries = writer.rows(sql, [], |row| {
        let (body, hash) = (bodies.get(writer, BodyPlace::from_row(row, 1)?).ok(), row.get::<_, Option<Hash>>(4)?);
        let is_whole = |body: &&str| match hash {
            Some(hash) => hash == Hash::of(body.as_bytes()),
            None => Entry::from_stored(body).is_ok(),
        };
        Ok((body.filter(is_whole).map_or(WRONG, |body| checksums::of(body.as_bytes())), row.get::<_, i64>(0)?))
    })?;
    let sql = concat!("UPDATE entries AS e SET checksum = ", entry_checksum!("?"), " WHERE key = ?");
    for values in entries {
        writer.execute(sql, values)?;
    }
    Ok(())
}
