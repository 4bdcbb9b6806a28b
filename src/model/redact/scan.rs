//! Finds and masks credentials in one text.

use super::patterns::UserPatterns;
use super::rules::{PLACES, SHAPES};
use super::secret::Secret;
use super::{by_name, library};

/// A longer value is a document, of which its key says nothing.
const KEYED_VALUE_BYTES: usize = 2 << 10;
const MASK_START: &str = "[REDACTED:";

/// The credentials in `text`, in order and without overlaps.
///
/// `key` is the name that the text is the value of, since `hunter2` is a secret only as a `password`.
pub fn find(patterns: &UserPatterns, key: Option<&str>, text: &str) -> Vec<Secret> {
    // Where two overlap, the one that was found first names the mask.
    let mut found = Vec::new();
    patterns.find(text, &mut found);
    SHAPES.find(text, &mut found);
    library::find(text, &mut found);
    PLACES.find(text, &mut found);
    if text.len() <= KEYED_VALUE_BYTES
        && let Some(key) = key
    {
        found.extend(in_header(key, text));
        found.extend(by_name::member(key, text));
    }
    by_name::find(text, &mut found);

    let is_new = |secret: &Secret| !secret.span.is_empty() && !is_in_mask(text, secret.span.start);
    let mut ranked: Vec<_> = found.into_iter().filter(is_new).enumerate().collect();
    ranked.sort_by_key(|(_, secret)| secret.span.start);
    // Merge the secrets that overlap.
    ranked.dedup_by(|(next_rank, next), (rank, secret)| {
        let overlaps = next.span.start < secret.span.end;
        if overlaps {
            secret.span.end = secret.span.end.max(next.span.end);
            if next_rank < rank {
                (*rank, secret.rule) = (*next_rank, std::mem::take(&mut next.rule));
            }
        }
        overlaps
    });
    ranked.into_iter().map(|(_, secret)| secret).collect()
}

/// `text` with a mask in place of each of its `secrets`, or `None` if it has none.
pub fn mask(text: &str, secrets: &[Secret]) -> Option<String> {
    let (mut masked, mut copied) = (String::new(), 0);
    for Secret { span, rule } in secrets {
        masked.extend([&text[copied..span.start], MASK_START, rule, "]"]);
        copied = span.end;
    }
    (copied > 0).then(|| masked + &text[copied..])
}

/// The secrets in `text`, if `key` names a header that carries credentials.
fn in_header(key: &str, text: &str) -> Vec<Secret> {
    let ends_with =
        |end: &str| key.get(key.len().saturating_sub(end.len())..).is_some_and(|it| it.eq_ignore_ascii_case(end));
    let Some(header) = ["authorization", "cookie"].into_iter().find(|header| ends_with(header)) else {
        return Vec::new();
    };
    let (mut secrets, start) = (Vec::new(), header.len() + 1);
    PLACES.find(&format!("{header}:{text}"), &mut secrets);
    for Secret { span, .. } in &mut secrets {
        *span = span.start.saturating_sub(start)..span.end.saturating_sub(start);
    }
    secrets
}

/// A pattern may match a word of a mask.
fn is_in_mask(text: &str, at: usize) -> bool {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "-_:".contains(c);
    let near = text.floor_char_boundary(at.saturating_sub(64));
    let start = near + text[near..at].trim_end_matches(is_in_word).len();
    let is_opened = text[..start].ends_with('[') && text[start - 1..].starts_with(MASK_START);
    is_opened && text[at..].trim_start_matches(is_in_word).starts_with(']')
}

#[cfg(test)]
mod tests;
