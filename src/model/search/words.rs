//! Splits text into the words that are indexed.
//!
//! SQLite's tokenizers miss a Chinese word inside a sentence and `UserName` in `getUserName`, and its
//! trigram one makes the index several times larger. So words are made here, and SQLite only stores them.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words are hashes or encoded data. They are cut, and never split into parts.
const LONGEST_WORD: usize = 64;

/// The byte ranges of the words in `text`. In a script without spaces, each character is a word.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(char::is_alphanumeric)?;
        let mut characters = text[start..].char_indices();
        let stands_alone = characters.next().is_some_and(|(_, first)| is_unspaced(first));
        let continues = |c: char| match c {
            _ if c.is_ascii() => c.is_ascii_alphanumeric() && !stands_alone,
            _ => is_combining_mark(c) || !stands_alone && c.is_alphanumeric() && !is_unspaced(c),
        };
        let end = characters.find(|&(_, c)| !continues(c)).map_or(text.len(), |(length, _)| start + length);
        // `C++` and `F#` are not `C` and `F`.
        let suffix = ["++", "#"].iter().find(|suffix| end - start == 1 && text[end..].starts_with(**suffix));
        from = end + suffix.map_or(0, |suffix| suffix.len());
        Some(start..from)
    })
}

/// The parts of a word such as `getUserName` or `HTTPServer`. Any other word is its own only part.
pub fn parts(text: &str, word: Range<usize>) -> Vec<Range<usize>> {
    let letters: Vec<_> = text[word.clone()].char_indices().take(LONGEST_WORD + 1).collect();
    let starts_part = |&index: &usize| {
        let ends_acronym = letters.get(index + 1).is_some_and(|(_, next)| next.is_lowercase());
        word.len() <= LONGEST_WORD
            && letters[index].1.is_uppercase()
            && (!letters[index - 1].1.is_uppercase() || ends_acronym)
    };
    let cuts = (1..letters.len()).filter(starts_part).map(|index| word.start + letters[index].0);
    let mut start = word.start;
    cuts.chain([word.end]).map(|end| std::mem::replace(&mut start, end)..end).collect()
}

/// Adds `word` in lower case and without accents.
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

/// What to index for `text`: its words a space apart, and after them the parts of its compound words.
pub fn index_terms(text: &str) -> String {
    let (mut terms, mut compounds) = (String::with_capacity(text.len()), String::new());
    for word in words(text) {
        let spelled = &text[word.clone()];
        push_folded(spelled, &mut terms);
        terms.push(' ');
        let may_be_compound = spelled.chars().skip(1).any(char::is_uppercase) && spelled.contains(char::is_lowercase);
        for part in may_be_compound.then(|| parts(text, word)).filter(|parts| parts.len() > 1).unwrap_or_default() {
            push_folded(&text[part], &mut compounds);
            compounds.push(' ');
        }
    }
    terms + &compounds
}

/// Thai, Lao, Khmer, Myanmar, kana, Han, and Hangul, whose particles join their word.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}'
        | '\u{20000}'..='\u{323af}')
}
