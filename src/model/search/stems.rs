//! Brings the forms of a word together, and knows the words that say nothing about a session.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};

/// Longer words are names or data, which have no other forms.
const LONGEST_STEMMED_WORD: usize = 40;
/// Thai is the first of the scripts that put no space between words.
const FIRST_UNSTEMMED_CHARACTER: char = '\u{e00}';

/// Forms that no rule for endings finds, in alphabetical order. A question asks "did we choose" of "we chose".
#[rustfmt::skip]
const IRREGULAR_FORMS: [(&str, &str); 58] = [
    ("ate", "eat"), ("became", "become"), ("began", "begin"), ("begun", "begin"), ("bought", "buy"),
    ("broke", "break"), ("broken", "break"), ("brought", "bring"), ("built", "build"), ("came", "come"),
    ("caught", "catch"), ("children", "child"), ("chose", "choose"), ("chosen", "choose"), ("drew", "draw"),
    ("drove", "drive"), ("felt", "feel"), ("flew", "fly"), ("forgot", "forget"), ("found", "find"),
    ("froze", "freeze"), ("frozen", "freeze"), ("gave", "give"), ("given", "give"), ("gone", "go"), ("got", "get"),
    ("grew", "grow"), ("heard", "hear"), ("held", "hold"), ("hid", "hide"), ("hidden", "hide"), ("hung", "hang"),
    ("indices", "index"), ("kept", "keep"), ("knew", "know"), ("lost", "lose"), ("made", "make"), ("meant", "mean"),
    ("met", "meet"), ("paid", "pay"), ("ran", "run"), ("rebuilt", "rebuild"), ("rewritten", "rewrite"),
    ("rewrote", "rewrite"), ("said", "say"), ("sent", "send"), ("sold", "sell"), ("spent", "spend"),
    ("taken", "take"), ("taught", "teach"), ("thought", "think"), ("threw", "throw"), ("thrown", "throw"),
    ("told", "tell"), ("took", "take"), ("went", "go"), ("written", "write"), ("wrote", "write"),
];

/// What stands for all forms of a folded word. A number, a name such as `utf8` and a Chinese character have none.
pub fn stem(word: &str) -> Option<Cow<'_, str>> {
    let is_letter = |c: char| c < FIRST_UNSTEMMED_CHARACTER && !c.is_numeric() && !c.is_ascii_punctuation();
    if word.is_empty() || word.len() > LONGEST_STEMMED_WORD || !word.chars().all(is_letter) {
        return None;
    }
    let irregular = IRREGULAR_FORMS.binary_search_by_key(&word, |(form, _)| form);
    let word = irregular.map_or(word, |index| IRREGULAR_FORMS[index].1);
    let is_cyrillic = word.starts_with(|c| matches!(c, '\u{400}'..='\u{4ff}'));
    Some(Stemmer::create(if is_cyrillic { Algorithm::Russian } else { Algorithm::English }).stem(word))
}

/// Every word with this stem starts with one of these, so that most words of a text need no stemming.
pub fn beginnings(of_stem: &str) -> Vec<String> {
    // The stemmer makes `retri` of `retry`, `hope` of `hoping`, and `possibl` of `possibility`.
    let length = of_stem.trim_end_matches(['e', 'i', 'y', 'l']).len();
    let unchanged = &of_stem[..of_stem.ceil_char_boundary(length.max(1))];
    let irregular = IRREGULAR_FORMS.iter().filter(|(_, plain)| plain.starts_with(unchanged)).map(|(form, _)| *form);
    irregular.chain([unchanged]).map(str::to_owned).collect()
}

/// Whether a folded word is one of English grammar. That includes what an apostrophe cuts off, as in `didn't`.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    matches!(word,
        "a" | "an" | "the" | "this" | "that" | "these" | "those" | "some" | "any" | "each" | "all" | "both" | "such"
        | "i" | "me" | "my" | "myself" | "we" | "us" | "our" | "ours" | "you" | "your" | "yours" | "he" | "him" | "his"
        | "she" | "her" | "hers" | "it" | "its" | "itself" | "they" | "them" | "their" | "theirs"
        | "what" | "which" | "who" | "whom" | "whose" | "when" | "where" | "why" | "how" | "many" | "much"
        | "am" | "is" | "are" | "was" | "were" | "be" | "been" | "being" | "have" | "has" | "had" | "having"
        | "do" | "does" | "did" | "doing" | "done" | "will" | "would" | "can" | "could" | "shall" | "should"
        | "may" | "might" | "must"
        | "and" | "or" | "but" | "if" | "because" | "as" | "so" | "than" | "then" | "while" | "not" | "no" | "nor"
        | "of" | "at" | "by" | "for" | "with" | "about" | "into" | "to" | "from" | "in" | "on" | "up" | "out"
        | "over" | "through" | "during" | "between" | "before" | "after" | "again" | "here" | "there"
        | "also" | "just" | "very" | "too" | "please"
        | "s" | "t" | "d" | "m" | "ll" | "re" | "ve" | "don" | "doesn" | "didn" | "isn" | "aren" | "wasn" | "weren"
        | "hasn" | "haven" | "hadn" | "wouldn" | "couldn" | "shouldn")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_share_a_stem_and_start_with_one_of_its_beginnings() {
        assert!(IRREGULAR_FORMS.is_sorted());
        let families: [&[&str]; _] = [
            &["retry", "retries", "retried", "retrying"],
            &["possible", "possibility"],
            &["hope", "hoping"],
            &["lie", "lying"],
            &["die", "dying"],
            &["choose", "chose", "chosen", "choosing"],
            &["fly", "flew", "flies"],
            &["ошибка", "ошибки", "ошибку"],
        ];
        for forms in families {
            let shared = stem(forms[0]).unwrap();
            for form in forms {
                assert_eq!(stem(form).unwrap(), shared);
                assert!(beginnings(&shared).iter().any(|start| form.starts_with(start)), "{form}");
            }
        }
        assert_eq!(["utf8", "404", "c++", "库"].map(stem), [None, None, None, None]);
    }
}
