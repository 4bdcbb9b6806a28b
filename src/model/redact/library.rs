//! Finds the keys that the `redact-secret` crate knows, which are those of about a hundred services.

use std::ops::Range;
use std::sync::LazyLock;

use redact_secret::{Action, BuiltInRegistry, DetectedFinding, DetectionSelection, PolicyContext, WholeInputLimits};

use super::secret::Secret;
use super::values::{is_filled_in, is_random};

/// Each key that it knows has a word of such a length. A longer one is an encoded file.
const KEY_BYTES: Range<usize> = 20..8 << 10;
/// How much of a word's line goes with it, since some keys count only beside their service's name.
const CONTEXT_BYTES: usize = 120;
/// These go by names and places, across lines, and raise more false alarms in code than our own rules for the same.
const UNUSED_DETECTORS: [&str; 4] = ["generic-token", "connection-string", "bearer-token", "private-key"];

static REGISTRY: LazyLock<BuiltInRegistry> = LazyLock::new(|| {
    let all = BuiltInRegistry::with_built_in().expect("the built-in detectors are valid");
    all.with_detection(&DetectionSelection::exclude(UNUSED_DETECTORS)).expect("it has detectors of these names")
});

pub fn find(text: &str, secrets: &mut Vec<Secret>) {
    let keep_all = |_: &DetectedFinding, _: &PolicyContext| Ok(Action::Redact);
    for stretch in stretches(text) {
        let limits = WholeInputLimits::new(stretch.len(), stretch.len());
        let findings = limits.and_then(|limits| REGISTRY.scan_with_limits(&text[stretch.clone()], &keep_all, &limits));
        let Ok(findings) = findings else {
            // To mask too much does less harm than to pass a key.
            secrets.push(Secret::new(stretch, "unchecked"));
            continue;
        };
        for found in findings {
            let span = stretch.start + found.range().start()..stretch.start + found.range().end();
            if is_filled_in(&text[span.clone()]) {
                secrets.push(Secret { span, rule: found.detector().to_owned().into() });
            }
        }
    }
}

/// The parts of `text` that could hold a key. The library is too slow to be given all of a large session.
fn stretches(text: &str) -> Vec<Range<usize>> {
    let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte);
    let (mut stretches, mut next) = (Vec::<Range<usize>>::new(), 0);
    for word in text.as_bytes().split(|byte| !is_in_key(byte)) {
        let (start, end) = (next, next + word.len());
        next = end + 1;
        if !KEY_BYTES.contains(&word.len()) || !is_random(&text[start..end]) {
            continue;
        }
        let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
        let after = &text[end..text.floor_char_boundary(end + CONTEXT_BYTES)];
        let start = start - before.rsplit('\n').next().map_or(0, str::len);
        let end = end + after.split('\n').next().map_or(0, str::len);
        match stretches.last_mut() {
            Some(last) if last.end >= start => last.end = end,
            _ => stretches.push(start..end),
        }
    }
    stretches
}
