//! Passes over JSON text that need no parser.

use std::borrow::Cow;

use crate::model::limits;

/// Rewrites each unpaired `\uD800`-`\uDFFF` escape as `\ufffd`, which has the same length.
pub fn replace_lone_surrogates(text: &mut [u8]) {
    let unit_at = |text: &[u8], at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (escapes, mut from) = (memchr::memmem::Finder::new(b"\\u"), 0);
    while let Some(found) = escapes.find(&text[from..]) {
        let at = from + found;
        from = match unit_at(text, at) {
            Some(_) if is_escaped(text, at) => at + 2,
            Some(0xD800..=0xDBFF) if matches!(unit_at(text, at + 6), Some(0xDC00..=0xDFFF)) => at + 12,
            Some(0xD800..=0xDFFF) => {
                text[at..at + 6].copy_from_slice(b"\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
}

/// Whether arrays and objects nest deeper than the limit.
pub fn nests_too_deep(text: &[u8]) -> bool {
    nests_deeper_than(text, limits::NESTING)
}

pub fn nests_deeper_than(text: &[u8], limit: usize) -> bool {
    // Most texts have too few brackets to matter, and counting them is much faster than lexing.
    if memchr::memchr2_iter(b'[', b'{', text).nth(limit).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    outside_strings(text).any(|(_, byte)| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}

/// Whether there are more than `limit` values, at all depths together. An empty array or object counts twice.
pub fn has_more_values_than(text: &[u8], limit: usize) -> bool {
    // A value follows each of these, and a text with few of them needs no lexing.
    text.len() >= limit
        && memchr::memchr3_iter(b',', b'[', b'{', text).nth(limit - 1).is_some()
        && outside_strings(text).filter(|(_, byte)| matches!(byte, b',' | b'[' | b'{')).nth(limit - 1).is_some()
}

/// Valid JSON text without the white space between its tokens.
pub(super) fn minify(text: &str) -> Cow<'_, str> {
    let mut compact = String::new();
    let mut copied = 0;
    for (at, _) in outside_strings(text.as_bytes()).filter(|(_, byte)| byte.is_ascii_whitespace()) {
        compact.push_str(&text[copied..at]);
        copied = at + 1;
    }
    if copied == 0 { text.into() } else { (compact + &text[copied..]).into() }
}

/// Valid JSON text with only the escapes that its strings need.
pub(super) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find('"')
        && let Some(end) = end_of_string(rest.as_bytes(), start + 1)
    {
        let literal = &rest[start..end];
        let respelled = serde_json::from_str::<String>(literal).and_then(|string| serde_json::to_string(&string));
        plain.extend([&rest[..start], respelled.as_deref().unwrap_or(literal)]);
        rest = &rest[end..];
    }
    plain + rest
}

/// What a valid string literal says. None for any other value, and for a string with half a surrogate pair.
///
/// A parser would check the text again, and copy it twice.
pub(super) fn string_value(literal: &str) -> Option<Cow<'_, str>> {
    let text = literal.strip_prefix('"')?.strip_suffix('"')?;
    let (mut value, mut copied) = (String::new(), 0);
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        // The second of two backslashes starts no escape.
        if at < copied {
            continue;
        }
        let meaning = match text.as_bytes().get(at + 1)? {
            b'n' => '\n',
            b't' => '\t',
            b'r' => '\r',
            &itself @ (b'"' | b'\\' | b'/') => char::from(itself),
            _ => return serde_json::from_str(literal).ok().map(Cow::Owned),
        };
        if copied == 0 {
            value.reserve(text.len());
        }
        value.push_str(&text[copied..at]);
        value.push(meaning);
        copied = at + 2;
    }
    Some(if copied == 0 { text.into() } else { (value + &text[copied..]).into() })
}

/// The items of a valid array, or the keys and values of a valid object in turn.
///
/// A parser would check every string once more for each level that it lies below.
pub(super) fn children(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut start) = (0_usize, 1);
    outside_strings(text.as_bytes()).filter_map(move |(at, byte)| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        let ends_child = depth == 0 || depth == 1 && matches!(byte, b',' | b':');
        if !ends_child {
            return None;
        }
        let child = text[start..at].trim_ascii();
        start = at + 1;
        (!child.is_empty()).then_some(child)
    })
}

/// The bytes that are no part of a string literal, with their offsets.
fn outside_strings(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        while *text.get(next)? == b'"' {
            next = end_of_string(text, next + 1)?;
        }
        next += 1;
        Some((next - 1, text[next - 1]))
    })
}

fn end_of_string(text: &[u8], start: usize) -> Option<usize> {
    // Most strings are keys, and end before a vectorised search would pay.
    const SHORT: usize = 24;
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\');
    if let Some(length) = text[start..].iter().take(SHORT).position(is_special)
        && text[start + length] == b'"'
    {
        return Some(start + length + 1);
    }
    memchr::memchr_iter(b'"', &text[start..])
        .map(|found| start + found)
        .find(|&at| !is_escaped(text, at))
        .map(|at| at + 1)
}

fn is_escaped(text: &[u8], at: usize) -> bool {
    text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        let cases = [
            (r#""\ud83d""#, r#""\ufffd""#),
            (r#""\ud83d\ude00""#, r#""\ud83d\ude00""#),
            (r#""\ude00\ud83d\ud83d\ude00""#, r#""\ufffd\ufffd\ud83d\ude00""#),
            (r#""\\ud83d""#, r#""\\ud83d""#),
            (r#""\ud8"#, r#""\ud8"#),
            ("\\", "\\"),
        ];
        for (input, expected) in cases {
            let mut bytes = input.as_bytes().to_vec();
            replace_lone_surrogates(&mut bytes);
            assert_eq!(String::from_utf8(bytes).unwrap(), expected);
        }
    }

    #[test]
    fn minifying_leaves_strings_and_numbers_alone() {
        let text = "{ \"a b\\\\\" :\r\n [1.10, \"\\\" x\" ,\t18446744073709551617] }";
        assert_eq!(minify(text), r#"{"a b\\":[1.10,"\" x",18446744073709551617]}"#);
    }

    #[test]
    fn a_string_says_what_a_parser_reads_in_it() {
        let pieces =
            ["a", "é", "n", r"\n", r"\t", r"\r", r"\b", r"\/", r"\\", r#"\""#, r"\u00e9", r"\ud83d", r"\ude00"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..6)).filter_map(|_| random.choice(pieces)).collect();
            let literal = format!("\"{text}\"");
            assert_eq!(string_value(&literal), serde_json::from_str::<Cow<'_, str>>(&literal).ok(), "{literal}");
        }
        assert_eq!(["1", "null", r#"["a"]"#].map(string_value), [None, None, None]);
    }

    #[test]
    fn children_end_only_at_their_own_level() {
        let children = |text| children(text).collect::<Vec<_>>();
        let object = r#"{ "a:\\" : [1, {"b": 2}] ,"":"\",}"}"#;
        assert_eq!(children(object), [r#""a:\\""#, r#"[1, {"b": 2}]"#, r#""""#, r#""\",}""#]);
        assert_eq!(children("[[],\n{} ,null]"), ["[]", "{}", "null"]);
        assert!(children("[ ]").is_empty());
    }

    #[test]
    fn values_are_counted_at_every_depth_but_not_in_strings() {
        let five = br#"{"a,[":[1,"{,"],"b":2}"#;
        assert_eq!([4, 5].map(|limit| has_more_values_than(five, limit)), [true, false]);
    }

    #[test]
    fn brackets_in_strings_do_not_nest() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(!nests_too_deep(nested(128).as_bytes()));
        assert!(nests_too_deep(nested(129).as_bytes()));
        assert!(!nests_too_deep(format!("\"{}\"", nested(500)).as_bytes()));
    }
}
