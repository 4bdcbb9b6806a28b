//! Regular expressions that are written into the program, and compiled on first use.

use std::sync::LazyLock;

use regex::Regex;

pub type Pattern = LazyLock<Regex>;

/// `text` must be a constant of ours, because an invalid one panics.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
