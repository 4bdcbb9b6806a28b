//! What all the ways of finding a credential share.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// A credential's place in a text, and the rule that found it.
pub struct Secret {
    pub span: Range<usize>,
    pub rule: Cow<'static, str>,
}

impl Secret {
    pub fn new(span: Range<usize>, rule: &'static str) -> Self {
        Self { span, rule: rule.into() }
    }
}

/// Finds any of `cues`, in upper or lower case.
pub fn cue_finder(cues: impl IntoIterator<Item = &'static str>) -> AhoCorasick {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(cues).expect("the cues are few")
}
