//! The keys and tags of the agents' formats and of our own. A mask in one would spoil every file that has it.

/// Only those that are long enough to be taken for a secret.
pub fn all() -> impl Iterator<Item = &'static str> {
    include_str!("format_words.txt").split_whitespace()
}
