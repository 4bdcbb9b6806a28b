//! Splits text into the words that are indexed.
//!
//! The usual tokenizers miss a Chinese word inside a sentence, and `UserName` in `getUserName`.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::bitwise::{ShortWord, each_run};

/// Longer words are hashes or encoded data. They are cut, and never split into parts.
const LONGEST_WORD: usize = 64;
/// A guess at how many bytes of text come to one part of a compound word. It only decides how much room is set aside.
const BYTES_PER_PART: usize = 32;

/// The byte ranges of the words in `text`. In a script without spaces, each character is a word.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut from, bytes) = (0, text.as_bytes());
    std::iter::from_fn(move || {
        // Most text is ASCII, which needs no decoding.
        from += bytes[from..].iter().position(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())?;
        let start = if bytes[from].is_ascii() { from } else { from + text[from..].find(char::is_alphanumeric)? };
        let ascii = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = if bytes.get(ascii).is_none_or(u8::is_ascii) { ascii } else { end_of_word(text, start) };
        from = if end - start == 1 { end + suffix_length(&bytes[end..]) } else { end };
        Some(start..from)
    })
}

/// How much of what follows a single letter belongs to it. `C++` and `F#` are not `C` and `F`.
fn suffix_length(rest: &[u8]) -> usize {
    match rest {
        [b'+', b'+', ..] => 2,
        [b'#', ..] => 1,
        _ => 0,
    }
}

fn end_of_word(text: &str, start: usize) -> usize {
    let mut characters = text[start..].char_indices();
    let stands_alone = characters.next().is_some_and(|(_, first)| is_unspaced(first));
    let continues = |c: char| is_combining_mark(c) || !stands_alone && c.is_alphanumeric() && !is_unspaced(c);
    characters.find(|&(_, c)| !continues(c)).map_or(text.len(), |(length, _)| start + length)
}

/// The parts of a word such as `getUserName` or `HTTPServer`; none for any other word.
pub fn parts(text: &str, word: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    push_parts(text, word, &mut parts);
    parts
}

fn push_parts(text: &str, word: Range<usize>, parts: &mut Vec<Range<usize>>) {
    let spelled = &text[word.clone()];
    if word.len() > LONGEST_WORD || !spelled.contains(char::is_lowercase) {
        return;
    }
    let (mut letters, mut start, mut follows_capital) = (spelled.char_indices().peekable(), word.start, false);
    while let Some((offset, letter)) = letters.next() {
        let is_capital = letter.is_uppercase();
        let mut ends_acronym = || letters.peek().is_some_and(|(_, next)| next.is_lowercase());
        if is_capital && offset > 0 && (!follows_capital || ends_acronym()) {
            parts.push(start..word.start + offset);
            start = word.start + offset;
        }
        follows_capital = is_capital;
    }
    if start > word.start {
        parts.push(start..word.end);
    }
}

/// Adds `word` to `out` *folded*: in lower case and without accents.
pub fn push_folded(word: &str, out: &mut String) {
    let (word, start) = (&word[..word.floor_char_boundary(LONGEST_WORD)], out.len());
    if word.is_ascii() {
        out.push_str(word);
        return out[start..].make_ascii_lowercase();
    }
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    for c in word.nfkd().filter(|c| !is_accent(c)).flat_map(char::to_lowercase) {
        match c {
            'ß' => out.push_str("ss"),
            'æ' => out.push_str("ae"),
            'œ' => out.push_str("oe"),
            'ø' => out.push('o'),
            'ł' => out.push('l'),
            'đ' => out.push('d'),
            'ı' => out.push('i'),
            'ς' => out.push('σ'),
            // A symbol may decompose into punctuation, which must not reach a query.
            _ if c.is_ascii() && !c.is_ascii_alphanumeric() => {}
            _ => out.push(c),
        }
    }
}

/// A folded word. Which of the two it is depends on its length alone.
#[derive(Debug, Clone, Copy)]
pub enum Folded<'a> {
    Short(ShortWord),
    Long(&'a str),
}

/// Calls `visit` with each folded word of `text`, and after all of them with the parts of its compound words.
pub fn each_indexed_word(text: &str, mut visit: impl FnMut(Folded<'_>)) {
    let (mut room, mut all_parts) = (String::new(), Vec::with_capacity(text.len() / BYTES_PER_PART));
    each_run(text, |run| {
        // Nearly every run is one short ASCII word.
        let suffix = || suffix_length(&text.as_bytes()[run.end..]);
        if let Some(short) = short_ascii(text, run.clone())
            && (run.len() > 1 || suffix() == 0)
        {
            if short.differs_after_first_byte(short.to_lowercase()) {
                push_parts(text, run, &mut all_parts);
            }
            return visit(Folded::Short(short.to_lowercase()));
        }
        for word in words(&text[run.start..run.end + suffix()]) {
            let word = run.start + word.start..run.start + word.end;
            visit_folded(&text[word.clone()], &mut room, &mut visit);
            push_parts(text, word, &mut all_parts);
        }
    });
    for part in all_parts {
        match short_ascii(text, part.clone()) {
            Some(short) => visit(Folded::Short(short.to_lowercase())),
            None => visit_folded(&text[part], &mut room, &mut visit),
        }
    }
}

#[inline]
fn short_ascii(text: &str, range: Range<usize>) -> Option<ShortWord> {
    (range.len() <= ShortWord::BYTES).then(|| ShortWord::of(text, range)).filter(|short| short.is_ascii())
}

/// `room` is only to work in.
fn visit_folded(word: &str, room: &mut String, visit: &mut impl FnMut(Folded<'_>)) {
    room.clear();
    push_folded(word, room);
    match room.len() {
        0 => {}
        length @ ..=ShortWord::BYTES => visit(Folded::Short(ShortWord::of(room, 0..length))),
        _ => visit(Folded::Long(room)),
    }
}

/// Thai, Lao, Khmer, Myanmar, kana, Han, and Hangul, whose particles join their word.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}'
        | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_gets_the_words_and_parts_that_a_query_is_split_into() {
        let pieces = [
            " ",
            "\n",
            "_",
            "+",
            "++",
            "#",
            "@",
            "[",
            "`",
            "{",
            "/",
            ":",
            "\0",
            "a",
            "z",
            "C",
            "Z",
            "0",
            "9",
            "get",
            "User",
            "HTTP",
            "sixteenlettersxx",
            "é",
            "É",
            "e\u{301}",
            "ß",
            "库",
            "─",
            "½",
            "😀",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3_000 {
            let text: String = (0..random.usize(..90)).filter_map(|_| random.choice(pieces)).collect();
            let all_parts = words(&text).flat_map(|word| parts(&text, word));
            let folded = words(&text).chain(all_parts).map(|word| {
                let mut folded = String::new();
                push_folded(&text[word], &mut folded);
                folded
            });
            let mut indexed = Vec::new();
            each_indexed_word(&text, |word| match word {
                Folded::Short(short) => indexed.push(short.to_text()),
                Folded::Long(word) => indexed.push(word.to_owned()),
            });
            assert_eq!(indexed, Vec::from_iter(folded.filter(|word| !word.is_empty())), "{text:?}");
        }
    }
}
