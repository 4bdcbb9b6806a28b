//! The JSON keys and tags of the agents' formats, and of our own. Masking one of these as a secret would make every
//! file that has it unreadable.

/// The list has only the words that are long enough to be taken for a secret.
pub fn all() -> impl Iterator<Item = &'static str> {
    include_str!("format_words.txt").split_whitespace()
}
