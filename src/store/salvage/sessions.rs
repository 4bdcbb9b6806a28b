//! Which sessions a damaged database had.

use std::collections::HashSet;

use super::Salvage;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::remains::Listing;

impl Salvage {
    /// Whether every session that the database had is among [`Self::listings`], under its own id.
    pub fn knows_every_id(&self) -> bool {
        self.intact.contains("catalog") || self.intact.contains("catalog_by_log")
    }

    pub fn listings(&self) -> Result<Vec<Listing>> {
        // The catalog is the best witness, and then its index. A log that neither names gets an id of its own.
        let sql = "SELECT id, log, last_used, attribute_sum, 1 AS rank FROM catalog
                   WHERE checksum = checksum(0, id, log, shelf) IS NOT FALSE
                   UNION ALL SELECT id, log, NULL, NULL, 2 FROM catalog_by_log
                   UNION ALL SELECT 'recovered-' || lower(hex(substr(r.hash, 1, 8))) || '-' || l.key, l.key, NULL, NULL, 3
                   FROM logs l JOIN records r ON r.log = l.key AND r.seq = 1 WHERE NOT l.staged AND NOT ?
                   ORDER BY rank, id";
        let listings = self.store.read(|reader| {
            reader.rows(sql, [self.knows_every_id()], |row| {
                let (id, log, last_used, attribute_sum, rank): (String, _, _, _, u8) = row.try_into()?;
                let (has_all_records, has_all_attributes) =
                    (self.intact.contains("records"), self.intact.contains("attributes") && rank < 3);
                let listing = |id| Listing { id, log, last_used, attribute_sum, has_all_records, has_all_attributes };
                Ok(SessionId::try_from(id).ok().map(listing))
            })
        })?;
        let (mut ids, mut logs) = (HashSet::new(), HashSet::new());
        let is_new = |listing: &Listing| {
            !logs.contains(&listing.log) && ids.insert(listing.id.clone()) && logs.insert(listing.log)
        };
        Ok(listings.into_iter().flatten().filter(is_new).collect())
    }
}
