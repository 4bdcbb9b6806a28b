//! Takes one layer of JSON escapes off a text, and remembers where each was.

use std::ops::Range;

pub struct Unescaped {
    pub text: Vec<u8>,
    /// Where each escape ends: in `text`, and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// None if `original` has no escape. A backslash that starts none stays.
    pub fn of(original: &[u8]) -> Option<Self> {
        let mut text = Vec::new();
        let mut ends = Vec::new();
        let mut copied = 0;
        for start in memchr::memchr_iter(b'\\', original) {
            if start >= copied
                && let Some((character, length)) = escape_at_start(&original[start..])
            {
                text.extend_from_slice(&original[copied..start]);
                text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                copied = start + length;
                ends.push((text.len(), copied));
            }
        }
        if ends.is_empty() {
            return None;
        }
        text.extend_from_slice(&original[copied..]);
        Some(Self { text, ends })
    }

    /// Where a piece of up to `length` bytes has to start, to hold a character that was escaped.
    pub fn before_escapes(&self, length: usize) -> Vec<Range<usize>> {
        let mut ranges = Vec::<Range<usize>>::new();
        for &(end, _) in &self.ends {
            match ranges.last_mut() {
                Some(last) if last.end + length >= end => last.end = end,
                _ => ranges.push(end.saturating_sub(length)..end),
            }
        }
        ranges
    }

    /// The part of the original that gave `range`, which holds whole characters.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let position = |index: usize| match self.ends[..self.ends.partition_point(|&(end, _)| end <= index)].last() {
            Some((end, original_end)) => original_end + (index - end),
            None => index,
        };
        position(range.start)..position(range.end)
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
pub fn escape_at_start(text: &[u8]) -> Option<(char, usize)> {
    let character = match text.strip_prefix(b"\\")?.first()? {
        b'u' => {
            let units = [0, 6].into_iter().map_while(|start| code_unit(text.get(start..)?));
            let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        &same @ (b'"' | b'\\' | b'/') => char::from(same),
        _ => return None,
    };
    Some((character, 2))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
