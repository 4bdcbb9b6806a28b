//! Which sessions a damaged database had.

use std::collections::HashSet;

use super::Salvage;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::store::Reader;
use crate::store::remains::CatalogRow;

impl Salvage {
    /// Whether every session that the database had is among [`Self::catalog_rows`], under its own id.
    pub fn knows_every_id(&self) -> bool {
        self.intact.contains("catalog") || self.intact.contains("catalog_by_log")
    }

    /// If the catalog is lost, takes the sessions' ids from `backup`. A log has to have the same key and hash in both.
    pub fn name_logs_as(&self, backup: &Reader<'_>) -> Result<()> {
        if self.knows_every_id() {
            return Ok(());
        }
        // A fork stores no row for its first record, so this compares the first row that it does store.
        let sql = "SELECT c.log, c.id, r.hash, r.seq FROM catalog c
                   JOIN records r ON r.log = c.log AND r.seq = (SELECT min(seq) FROM records WHERE log = c.log)";
        let named: Vec<(i64, SessionId, Hash, u64)> = backup.rows(sql, [], |row| Ok(row.try_into()?))?;
        let sql =
            "INSERT OR IGNORE INTO catalog_by_log SELECT ?1, ?2 FROM records WHERE log = ?1 AND seq = ?4 AND hash = ?3
                   AND NOT EXISTS (SELECT 1 FROM catalog_by_log WHERE log = ?1 OR id = ?2)";
        self.store.write(|writer| named.into_iter().try_for_each(|values| writer.execute(sql, values).map(drop)))
    }

    pub fn catalog_rows(&self) -> Result<Vec<CatalogRow>> {
        // The catalog is trusted first, and then its index. A log that neither names gets a new id.
        let sql = "SELECT id, log, last_used, attribute_sum, 1 AS rank FROM catalog
                   WHERE checksum = checksum(0, id, log, shelf) IS NOT FALSE
                   UNION ALL SELECT id, log, NULL, NULL, 2 FROM catalog_by_log
                   UNION ALL SELECT 'recovered-' || lower(hex(substr(r.hash, 1, 8))) || '-' || l.key, l.key, NULL, NULL, 3
                   FROM logs l JOIN records r ON r.log = l.key AND r.seq = (SELECT min(seq) FROM records WHERE log = l.key)
                   WHERE NOT l.staged AND NOT ?
                   ORDER BY rank, id";
        let catalog_rows = self.store.read(|reader| {
            reader.rows(sql, [self.knows_every_id()], |row| {
                let (id, log, last_used, attribute_sum, rank): (String, _, _, _, u8) = row.try_into()?;
                let (has_all_records, has_all_attributes) =
                    (self.intact.contains("records"), self.intact.contains("attributes") && rank < 3);
                let has_all_file_names = self.intact.contains("sources") || self.intact.contains("source_chunks");
                let catalog_row = |id| CatalogRow {
                    id,
                    log,
                    last_used,
                    attribute_sum,
                    has_all_records,
                    has_all_attributes,
                    has_all_file_names,
                };
                Ok(SessionId::try_from(id).ok().map(catalog_row))
            })
        })?;
        let (mut ids, mut logs) = (HashSet::new(), HashSet::new());
        let mut distinct = Vec::new();
        for catalog_row in catalog_rows.into_iter().flatten() {
            if !logs.contains(&catalog_row.log) && !ids.contains(&catalog_row.id) {
                logs.insert(catalog_row.log);
                ids.insert(catalog_row.id.clone());
                distinct.push(catalog_row);
            }
        }
        Ok(distinct)
    }
}
