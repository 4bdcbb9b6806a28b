//! Keeps a mask from breaking JSON. No string of JSON runs over a line's end, so each line can be judged alone.

use std::ops::Range;

use super::Place;
use super::unescape::escape_at_start;

/// What to mask, in order and without overlaps, for the secrets that were `found` in `text`.
pub fn places(text: &[u8], mut found: Vec<Range<usize>>) -> Vec<Place> {
    found.sort_by_key(|range| range.start);
    let mut places = Vec::new();
    let mut line = 0..0;
    let mut strings = None;
    for range in found {
        if range.start >= line.end {
            let start = memchr::memrchr(b'\n', &text[..range.start]).map_or(0, |end| end + 1);
            line = start..memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
            strings = strings_in(text, line.clone());
        }
        let place = match &strings {
            Some(strings) if range.end <= line.end => place_in_json(text, strings, range),
            _ => Some(Place::Text(range)),
        };
        match (places.last_mut(), place) {
            (Some(Place::Text(last)), Some(Place::Text(next))) if next.start < last.end => {
                *last = last.start.min(next.start)..last.end.max(next.end);
            }
            (last, place) if last.as_deref() == place.as_ref() => {}
            (_, place) => places.extend(place),
        }
    }
    places
}

/// None where the secret only happens to be spelt by the JSON's own syntax, or by a part of a number.
fn place_in_json(text: &[u8], strings: &[Range<usize>], range: Range<usize>) -> Option<Place> {
    let string = strings.get(strings.partition_point(|string| string.end <= range.start));
    if string.is_some_and(|string| string.start <= range.start && range.end <= string.end) {
        let start = escape_across(text, range.start).map_or(range.start, |escape| escape.start);
        let end = escape_across(text, range.end).map_or(range.end, |escape| escape.end);
        return Some(Place::Text(start..end));
    }
    let is_alone =
        !text[..range.start].last().is_some_and(is_of_number) && !text.get(range.end).is_some_and(is_of_number);
    (is_alone && text[range.clone()].iter().all(is_of_number)).then_some(Place::Number(range))
}

/// The escape that starts before `index`, and goes on there.
fn escape_across(text: &[u8], index: usize) -> Option<Range<usize>> {
    const LONGEST_ESCAPE: usize = r"\ud83d\udd11".len();
    (index.saturating_sub(LONGEST_ESCAPE - 1)..index).find_map(|start| {
        let (_, length) = escape_at_start(&text[start..])?;
        let is_escaped_itself = text[..start].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        (start + length > index && !is_escaped_itself).then_some(start..start + length)
    })
}

/// The contents of the line's strings, if it has some, and otherwise only what JSON has between them.
fn strings_in(text: &[u8], line: Range<usize>) -> Option<Vec<Range<usize>>> {
    const WORDS: [&str; 4] = ["true", "false", "null", "\u{feff}"];
    let text = &text[..line.end];
    let mut index = line.start;
    let mut strings = Vec::new();
    while let Some(byte) = text.get(index) {
        index += match byte {
            b'"' => {
                let end = closing_quote(text, index + 1)?;
                strings.push(index + 1..end);
                end + 1 - index
            }
            _ if is_of_number(byte) || b"{}[]:, \t\r".contains(byte) => 1,
            _ => WORDS.iter().find(|word| text[index..].starts_with(word.as_bytes()))?.len(),
        };
    }
    (!strings.is_empty()).then_some(strings)
}

fn closing_quote(text: &[u8], mut index: usize) -> Option<usize> {
    loop {
        index += memchr::memchr2(b'"', b'\\', text.get(index..)?)?;
        if text[index] == b'"' {
            return Some(index);
        }
        index += 2;
    }
}

fn is_of_number(byte: &u8) -> bool {
    byte.is_ascii_digit() || b"+-.eE".contains(byte)
}
