//! Reads what is left of a damaged database, page by page, into a scratch store that SQLite can query again.
//!
//! SQLite's own recovery extension is not in the library that we link, and cannot name the tables once the schema's
//! page is lost. We know the schema, so the shape of a row tells its table. The rows are not checked here.

mod bytes;
mod node;
mod pages;
mod sessions;
mod table;
mod trees;
mod wal;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use rusqlite::types::Value;

use super::migrations::MIGRATIONS;
use super::{Store, Writer};
use crate::model::error::{Error, ErrorKind, Result};
use bytes::PageNumber;
use node::{Node, RawRow};
use pages::Pages;
use table::Table;
use trees::Tree;

pub(super) use bytes::{PAGE_BYTES, read_at};
pub use wal::has_damaged_wal;

/// Tables whose rows look like no other's, so that they are found without the schema. `blob_parts` needs `blobs`.
const KNOWN_BY_SHAPE: [&str; 12] = [
    "blobs",
    "blob_parts",
    "logs",
    "records",
    "attributes",
    "sources",
    "source_chunks",
    "catalog",
    "catalog_by_log",
    "tombstones",
    "purges",
    "erased_secrets",
];
/// The other tables that cannot be derived anew.
const KNOWN_BY_NAME: [&str; 11] = [
    "schema_version",
    "shares",
    "backup_marks",
    "followed_places",
    "gaps",
    "links",
    "batches",
    "consents",
    "known_configs",
    "last_sessions",
    "own_forks",
];

/// Adapts the scratch store. `catalog_by_log` becomes a table, since it is a second list of the sessions.
/// `sources_by_path` is dropped, since it could refuse a damaged row.
const SCRATCH_SCHEMA: &str = "
    DELETE FROM schema_version;
    DROP INDEX sources_by_path;
    DROP INDEX catalog_by_log;
    CREATE TABLE catalog_by_log (log INTEGER, id TEXT, PRIMARY KEY (log, id)) STRICT, WITHOUT ROWID;";

pub struct Salvage {
    pub store: Store,
    /// The tables of which no row is missing, as far as the file's structure tells.
    intact: HashSet<&'static str>,
}

impl Salvage {
    /// `path` must not be a database that this process has open, since closing it would drop the process's locks.
    pub fn of(path: &Path) -> Result<Self> {
        let pages = Pages::open(path).map_err(|error| Error::storage(format!("{}: {error}", path.display())))?;
        let file = DamagedFile::scan(pages);
        let (store, mut intact) = (Store::temporary()?, HashSet::new());
        store.write(|writer| {
            writer.db.execute_batch(SCRATCH_SCHEMA)?;
            let our_table_names = writer.values::<String>("SELECT name FROM sqlite_schema", [])?;
            if !file.roots.is_empty() && !our_table_names.iter().any(|name| file.roots.contains_key(name)) {
                return Err(Error::storage("it is another program's database and was left untouched"));
            }
            let named_roots = our_table_names.iter().filter_map(|name| file.roots.get(name)).copied().collect();
            for name in KNOWN_BY_SHAPE.into_iter().chain(KNOWN_BY_NAME) {
                let is_intact = file.copy_table(&Table::load(writer, name)?, &named_roots, writer)?;
                if is_intact {
                    intact.insert(name);
                }
            }
            if writer.value::<bool>("SELECT 1 FROM schema_version WHERE version > ?", [MIGRATIONS.len()])?.is_some() {
                let message = "a newer Threadkeep has written it, so restore it with that; it was left untouched";
                return Err(Error::new(ErrorKind::SchemaTooNew, message));
            }
            Ok(())
        })?;
        Ok(Self { store, intact })
    }
}

struct DamagedFile {
    pages: Pages,
    trees: BTreeMap<PageNumber, Tree>,
    /// The root of each table and index, as far as the schema is left.
    roots: HashMap<String, PageNumber>,
}

impl DamagedFile {
    fn scan(pages: Pages) -> Self {
        let mut file = Self { trees: trees::find(&pages), pages, roots: HashMap::new() };
        let root_in = |row: RawRow| match &row.values[..] {
            [_, Value::Text(name), _, Value::Integer(root), _] => Some((name.clone(), u32::try_from(*root).ok()?)),
            _ => None,
        };
        let schema = file.trees.get(&1).into_iter().flat_map(|tree| file.rows_by_page(tree));
        file.roots = schema.flatten().flatten().filter_map(root_in).collect();
        file
    }

    /// Copies the rows of `table` into the scratch store, and returns whether none was lost.
    fn copy_table(&self, table: &Table, named_roots: &HashSet<PageNumber>, writer: &Writer<'_>) -> Result<bool> {
        if let Some(tree) = self.roots.get(table.name).and_then(|root| self.trees.get(root))
            && self.copy_tree(tree, table, writer)?
        {
            return Ok(true);
        }
        let mut is_intact = false;
        if KNOWN_BY_SHAPE.contains(&table.name) {
            for (_, tree) in self.trees.iter().filter(|(top, _)| !named_roots.contains(top)) {
                if self.looks_like(tree, table, writer)? {
                    is_intact |= self.copy_tree(tree, table, writer)? && tree.has_root;
                }
            }
        }
        Ok(is_intact)
    }

    /// Whether most rows of the tree's first pages could be the table's.
    fn looks_like(&self, tree: &Tree, table: &Table, writer: &Writer<'_>) -> Result<bool> {
        let (mut fitting, mut all) = (0, 0);
        for row in self.rows_by_page(tree).filter(|rows| !rows.is_empty()).take(3).flatten().flatten() {
            all += 1;
            // A row of `blob_parts` is three integers, as those of several indexes are. So it has to name real blobs
            // too.
            let is_part = || {
                let sql = "SELECT 1 FROM blobs whole, blobs part WHERE whole.id = ?1 AND whole.has_parts
                           AND whole.size >= ?2 AND part.id = ?3 AND part.hash IS NOT NULL AND NOT part.has_parts";
                writer.value::<bool>(sql, rusqlite::params_from_iter(&row.values)).map(|found| found.is_some())
            };
            fitting += usize::from(table.fits(&row) && (table.name != "blob_parts" || is_part()?));
        }
        Ok(4 * fitting > 3 * all)
    }

    /// Copies the rows of `tree` into `table`, and returns whether all could be read.
    fn copy_tree(&self, tree: &Tree, table: &Table, writer: &Writer<'_>) -> Result<bool> {
        let (mut is_intact, mut out_of_order) = (!tree.lacks_pages, Vec::new());
        for rows in self.rows_by_page(tree) {
            let count = rows.len();
            let rows: Vec<_> = rows.into_iter().flatten().filter(|row| table.fits(row)).collect();
            is_intact &= rows.len() == count;
            let keys: Vec<_> = rows.iter().map(numeric_key).collect();
            for (index, row) in rows.into_iter().enumerate() {
                // A row whose key is damaged must not take the place of the one that really has that key.
                if keys[index.saturating_sub(1)..keys.len().min(index + 2)].is_sorted() {
                    table.insert(writer, &row)?;
                } else {
                    out_of_order.push(row);
                }
            }
        }
        for row in &out_of_order {
            table.insert(writer, row)?;
        }
        Ok(is_intact && out_of_order.is_empty())
    }

    fn rows_by_page<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = Vec<Option<RawRow>>> + 'a {
        let nodes = tree.pages.iter().filter_map(|&number| Node::read(&self.pages, number));
        nodes.map(|node| node.rows(&self.pages).collect())
    }
}

/// The start of a row's key, as far as that is numbers.
fn numeric_key(row: &RawRow) -> Vec<i64> {
    let leading =
        row.values.iter().map_while(|value| if let Value::Integer(number) = value { Some(*number) } else { None });
    row.rowid.map_or_else(|| leading.take(2).collect(), |rowid| vec![rowid])
}
