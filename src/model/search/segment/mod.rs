//! The search index: for each word and each stem, the entries that have it. It is made of segments, which never change.
//!
//! Ranking sessions has to visit every entry that has any word of a question. SQLite's FTS5 takes a microsecond to
//! score one, and knows no stems. Here that takes a few nanoseconds, since all that a score needs is in plain arrays.
//!
//! A segment has a [`Directory`] of its entries, and [`Page`]s of words. Each word has a list of [`Posting`]s, one for
//! each entry that has it. An entry's *key* is that of its row in the database, and its *number* is its place in a directory.

mod builder;
mod directory;
mod lookup;
mod merge;
mod page;
mod postings;
mod vocabulary;

pub use builder::{IndexedEntry, SegmentBuilder};
pub use directory::{Directory, Field, Kind, Run, Shape};
pub use lookup::{PageSource, postings_of_stem, postings_of_term};
pub use merge::Merger;
pub use page::{Page, PageBytes};
pub use postings::Posting;

use crate::model::error::Error;

/// A segment as it is stored.
#[derive(Default)]
pub struct Segment {
    pub directory: Directory,
    /// In the order of their words.
    pub pages: Vec<Page>,
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::damaged(format_args!("the search index cannot be read: {cause}"))
}
