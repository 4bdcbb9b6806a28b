//! The schema's versions, and the steps from each to the next.
//!
//! Every plugin brings its own binary, so several versions share one database. A migration that only adds tables or
//! indexes leaves `oldest_compatible` as it was, and the versions before it go on working.

mod checksums;
mod given_config_values;
mod links;
mod log_states;
mod window_groups;

use super::Writer;
use crate::model::error::Result;

#[derive(Clone, Copy)]
pub struct Migration {
    pub sql: &'static str,
    /// Runs after the SQL, in the same transaction.
    pub step: fn(&Writer<'_>) -> Result<()>,
    /// The oldest schema version that may use the database after it.
    pub oldest_compatible: usize,
}

/// A schema's version is the number of these that it has had. They are only ever added to.
pub const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("001_initial.sql"), step: |_| Ok(()), oldest_compatible: 1 },
    // Version 1 would fork every session that a newer reader has read.
    Migration { sql: include_str!("002_links_and_live_turns.sql"), step: fill_version_2, oldest_compatible: 2 },
];

fn fill_version_2(writer: &Writer<'_>) -> Result<()> {
    links::fill(writer)?;
    window_groups::fill(writer)?;
    given_config_values::fill(writer)?;
    log_states::fill(writer)?;
    checksums::fill(writer)?;
    // The search index is of another kind now, and is filled by the first search.
    writer.clear_index()
}
