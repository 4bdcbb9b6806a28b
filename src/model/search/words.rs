//! Splits text into the words that are indexed.
//!
//! The usual tokenizers miss a Chinese word inside a sentence, and `UserName` in `getUserName`.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words are hashes or encoded data. They are cut, and never split into parts.
const LONGEST_WORD: usize = 64;

/// The byte ranges of the words in `text`. In a script without spaces, each character is a word.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut from, bytes) = (0, text.as_bytes());
    std::iter::from_fn(move || {
        // Most text is ASCII, which needs no decoding.
        from += bytes[from..].iter().position(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())?;
        let start = if bytes[from].is_ascii() { from } else { from + text[from..].find(char::is_alphanumeric)? };
        let ascii = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = if bytes.get(ascii).is_none_or(u8::is_ascii) { ascii } else { end_of_word(text, start) };
        // `C++` and `F#` are not `C` and `F`.
        from = match bytes[end..] {
            [b'+', b'+', ..] if end - start == 1 => end + 2,
            [b'#', ..] if end - start == 1 => end + 1,
            _ => end,
        };
        Some(start..from)
    })
}

fn end_of_word(text: &str, start: usize) -> usize {
    let mut characters = text[start..].char_indices();
    let stands_alone = characters.next().is_some_and(|(_, first)| is_unspaced(first));
    let continues = |c: char| is_combining_mark(c) || !stands_alone && c.is_alphanumeric() && !is_unspaced(c);
    characters.find(|&(_, c)| !continues(c)).map_or(text.len(), |(length, _)| start + length)
}

/// The parts of a word such as `getUserName` or `HTTPServer`; none for any other word.
pub fn parts(text: &str, word: Range<usize>) -> Vec<Range<usize>> {
    let spelled = &text[word.clone()];
    let is_plain = spelled.bytes().skip(1).all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_plain || word.len() > LONGEST_WORD || !spelled.contains(char::is_lowercase) {
        return Vec::new();
    }
    let letters: Vec<_> = spelled.char_indices().collect();
    let starts_part = |&index: &usize| {
        let ends_acronym = letters.get(index + 1).is_some_and(|(_, next)| next.is_lowercase());
        letters[index].1.is_uppercase() && (!letters[index - 1].1.is_uppercase() || ends_acronym)
    };
    let cuts = (1..letters.len()).filter(starts_part).map(|index| word.start + letters[index].0);
    let mut start = word.start;
    let mut parts = Vec::new();
    for end in cuts.chain([word.end]) {
        parts.push(start..end);
        start = end;
    }
    if parts.len() > 1 { parts } else { Vec::new() }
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

/// Calls `visit` with each folded word of `text`, and after all of them with the parts of its compound words.
pub fn each_indexed_word(text: &str, mut visit: impl FnMut(&str)) {
    let (mut folded, mut compounds) = (String::new(), Vec::new());
    for word in words(text) {
        let spelled = &text[word.clone()];
        // Most words are folded already.
        if spelled.len() <= LONGEST_WORD && spelled.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
            visit(spelled);
        } else {
            visit_folded(spelled, &mut folded, &mut visit);
            compounds.extend(parts(text, word));
        }
    }
    for part in compounds {
        visit_folded(&text[part], &mut folded, &mut visit);
    }
}

/// `folded` is only room to work in.
fn visit_folded(word: &str, folded: &mut String, visit: &mut impl FnMut(&str)) {
    folded.clear();
    push_folded(word, folded);
    if !folded.is_empty() {
        visit(folded);
    }
}

/// Thai, Lao, Khmer, Myanmar, kana, Han, and Hangul, whose particles join their word.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}'
        | '\u{20000}'..='\u{323af}')
}
