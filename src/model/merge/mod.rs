//! Decides how another copy of a session relates to ours. An import, `source/append` and a sync all ask [`relate`].
//!
//! The other files find out what each side has that the other lacks:
//!
//! - `logs` does so for a copy in a bundle or on a remote, and `reading` for an agent's files.
//! - `splice` puts a newer reading in the place of an older one, and `side` does that between two whole logs.
//!
//! They all work on [`RecordInfo`]s. Only *conversation* records can conflict: entries, revisions, exclusions and
//! rewinds. The code calls these *turns* for short.

mod logs;
mod reading;
mod record_info;
mod side;
mod splice;

pub use logs::{Fingerprint, LogDifference};
pub use reading::ReadingDifference;
pub use record_info::{RecordInfo, conversation_length, index_after, last_config};
pub use side::Side;
pub use splice::{OldReading, Splice};

/// How the other copy's bytes compare with those that we have of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bytes {
    /// The same, or a prefix.
    Contained,
    Longer,
    Rewritten,
}

/// Which sides have conversation that the other lacks. Config, usage and attributes never conflict with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NewTurns {
    pub theirs: bool,
    pub ours: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Unchanged,
    /// The session takes whatever it lacks.
    Extended,
    /// The session takes whatever it lacks, and the turns that the other copy has dropped stay as a branch.
    Branched,
    /// One of the two has to go on as a fork.
    Forked,
}

pub fn relate(bytes: Bytes, new_turns: NewTurns) -> Relation {
    match (bytes, new_turns) {
        (Bytes::Contained, _) => Relation::Unchanged,
        (_, NewTurns { theirs: true, ours: true }) => Relation::Forked,
        (Bytes::Rewritten, NewTurns { ours: false, .. }) => Relation::Branched,
        (Bytes::Longer | Bytes::Rewritten, _) => Relation::Extended,
    }
}

#[cfg(test)]
mod tests {
    use super::Bytes::{Contained, Longer, Rewritten};
    use super::Relation::{Branched, Extended, Forked, Unchanged};
    use super::*;

    #[test]
    fn only_new_turns_on_both_sides_fork() {
        // The columns have new turns on neither side, on theirs, on ours, and on both.
        let cases = [
            (Contained, [Unchanged, Unchanged, Unchanged, Unchanged]),
            (Longer, [Extended, Extended, Extended, Forked]),
            (Rewritten, [Branched, Branched, Extended, Forked]),
        ];
        for (bytes, expected) in cases {
            let sides = [(false, false), (true, false), (false, true), (true, true)];
            assert_eq!(sides.map(|(theirs, ours)| relate(bytes, NewTurns { theirs, ours })), expected, "{bytes:?}");
        }
    }
}
