//! Finds the system and developer messages of schema version 1, which had no other window group.

use rusqlite::params;

use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::record::Group;
use crate::store::Writer;
use crate::store::blobs::{Bodies, BodyPlace};

/// A body that is damaged gets no group, and must not keep the other sessions from opening.
pub fn fill(writer: &Writer<'_>) -> Result<()> {
    let sql = "SELECT e.key, r.blob, r.offset, r.size FROM entries e
               CROSS JOIN records r ON r.log = e.log AND r.seq = e.body_seq ORDER BY e.key";
    let (mut bodies, mut grouped) = (Bodies::default(), Vec::<(i64, Group)>::new());
    writer.rows(sql, [], |row| {
        let body = bodies.get(writer, BodyPlace::from_row(row, 1)?).ok();
        // Decoding every body would take far longer.
        let likely = body.filter(|body| body.contains("\"system\"") || body.contains("\"developer\""));
        if let Some(group) = likely.and_then(|body| Group::of(&Entry::from_stored(body).ok()?)) {
            grouped.push((row.get(0)?, group));
        }
        Ok(())
    })?;
    for (key, group) in grouped {
        writer.execute("UPDATE entries SET window_group = ? WHERE key = ?", params![group, key])?;
    }
    Ok(())
}
