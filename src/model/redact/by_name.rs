//! Finds the values that a name gives away, in any language.
//!
//! It looks for the name, then for what ties a value to it, and then judges the value. The looser the tie, the more
//! the value has to look like a secret.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use super::names::{self, Named};
use super::secret::{Secret, cue_finder};
use super::values::{self, is_key, is_literal, is_random};

const LONGEST_NAME: usize = 80;
/// How much of the text after a name is judged, so that a long line full of names takes linear time.
const JUDGED_BYTES: usize = 400;
/// How far from its name a random word may be.
const NEAR_BYTES: usize = 56;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tie {
    /// `API_TOKEN=x`
    Variable,
    /// `password: x` at the start of a line.
    Setting,
    /// `password = x`, and the like in other languages.
    Assignment,
    /// `password x` and `login("password", "x")`, where `x` may as well be something else.
    Mention,
}

/// What can stand between a name and its value. Each is tried.
#[rustfmt::skip]
const TIES: [(Tie, &str); 10] = [
    (Tie::Assignment, r"<close> *(?::=|=>|\?=|:-|={1,3}|:|\xEF\xBC\x9A| is:?\s)(?:\*\*)?[ \t]*"),
    // With a type: `key: &str = x`, `var key string = x` and `char key[] = x`.
    (Tie::Assignment, r"(?:\??: *[&A-Za-z][\w&'<>\[\]|.?; ]{0,40}| +string *|\[\d*\] *)= *"),
    // The name is itself a value, and the secret is in the next field.
    (Tie::Assignment, r"<close>(?:</\w+>)?[ \t,:{]*(?:<break>)?(?:type *= *string<break>)?<?<close>(?i:\w*value|default|string)<close> *[:=>][ \t]*"),
    // A YAML block.
    (Tie::Assignment, r": *[|>][+-]? *<break>"),
    // An XML element.
    (Tie::Assignment, r#"(?: +[\w:]+=\\?"[^"]*")*>(?:<!\[CDATA\[)?"#),
    // An element that an attribute names.
    (Tie::Mention, r#"\\?"(?: +[\w:]+=\\?"[^"]*")*>"#),
    // The next argument, the next cell, or a default.
    (Tie::Mention, r"<close>\)?[ \t]*(?:,|\|\|?|\?\?|or |->)[ \t]*"),
    (Tie::Mention, r"<close> *(?:[:=] *\(?|[(,>\\])[ \t]*<break>"),
    (Tie::Mention, r"<close>[ \t]+(?:(?:to|was|--body|--value) +)?"),
    (Tie::Mention, r"\("),
];

/// A quote may be escaped. In a tool's output, a line may start with its number or with the sign of a diff.
const FRAGMENTS: [(&str, &str); 2] = [
    ("<close>", r#"(?:\\*["'`]|\]|\*\*){0,3}"#),
    ("<break>", r"(?:\r?\n|(?:\\r)?\\n)[ \t]*(?:\d+(?:\xE2\x86\x92|[\t:|]|\\t))?\+?[ \t]*(?:- )?"),
];

static CUES: LazyLock<AhoCorasick> = LazyLock::new(|| cue_finder(names::CUES));
static COMPILED_TIES: LazyLock<[Regex; TIES.len()]> =
    LazyLock::new(|| TIES.map(|(_, tie)| compile(&format!("^(?:{tie})"))));
/// What can come before a string's first quote: `Some(String::from(`, `[` or `b`.
static WRAPPER: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:(?:new )?(?:\[\])?[\w:.!]*[(\[]){0,2}(?:r#+|[bfru@L])?\\*["'`]"#));
/// A word without quotes ends at a space, or where the next field starts.
static END_OF_WORD: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"[\s"'`\\]|</|\]\]>|[&;,][\w.-]+[=:]|\xE3\x80[\x81\x82]|\xEF\xBC\x8C"#));

fn compile(pattern: &str) -> Regex {
    let pattern = FRAGMENTS.iter().fold(pattern.to_owned(), |all, (name, part)| all.replace(name, part));
    RegexBuilder::new(&pattern).unicode(false).build().expect("the tests use every pattern")
}

pub fn find(text: &str, secrets: &mut Vec<Secret>) {
    let mut done = 0;
    for cue in CUES.find_iter(text) {
        if cue.start() < done {
            continue;
        }
        let name = name_around(text, cue.range());
        done = name.end;
        if let Some(secret) = value_after(text, name) {
            done = secret.span.end;
            secrets.push(secret);
        }
    }
}

/// The whole of `text`, if it is a secret as the value of the JSON member `key`.
pub fn member(key: &str, text: &str) -> Option<Secret> {
    if !CUES.is_match(key) {
        return None;
    }
    let named = Named::of(key, "")?;
    let tie = if is_variable(key) { Tie::Variable } else { Tie::Assignment };
    rule_for(named, tie, text, Form::Quoted).map(|rule| Secret::new(0..text.len(), rule))
}

fn name_around(text: &str, cue: Range<usize>) -> Range<usize> {
    let (before, after) = (text[..cue.start].bytes().rev(), text[cue.end..].bytes());
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let start = cue.start - before.take(LONGEST_NAME).take_while(is_part).count();
    let is_after_escape = start < cue.start && text[..start].ends_with('\\');
    start + usize::from(is_after_escape)..cue.end + after.take_while(is_part).count()
}

fn value_after(text: &str, span: Range<usize>) -> Option<Secret> {
    let (before, name) = (&text[..span.start], &text[span.clone()]);
    if name.len() > LONGEST_NAME || before.ends_with("[REDACTED:") {
        return None;
    }
    let word_before = before.strip_suffix([' ', '.']).map_or("", last_word);
    let named = Named::of(name, word_before)?;
    if is_random(name) {
        return None;
    }
    let after = &text[span.end..text.floor_char_boundary(span.end + JUDGED_BYTES)];

    let tied = TIES.iter().zip(&*COMPILED_TIES).find_map(|((tie, _), pattern)| {
        let (between, rest) = after.split_at_checked(pattern.find(after.as_bytes())?.end())?;
        let (value, form) = Form::read(rest);
        let tie = match between.trim_end() {
            // A call's argument without quotes is a variable, and `pass` before a space is a verb.
            "(" if form == Form::Word => return None,
            "" if name.eq_ignore_ascii_case("pass") => return None,
            _ if form == Form::Argument => Tie::Mention,
            "=" if between == "=" && is_variable(name) => Tie::Variable,
            "" if word_before == "ENV" && is_variable(name) => Tie::Variable,
            ":" | "=" if !between.ends_with("= ") && is_start_of_line(before) => Tie::Setting,
            // `Option<Password>` is no element.
            element if element.starts_with('>') && !before.ends_with('<') => return None,
            _ => *tie,
        };
        let rule = rule_for(named, tie, &rest[value], form)?;
        let start = span.end + between.len();
        let (whole, _) = Form::read(&text[start..]);
        Some(Secret::new(start + whole.start..start + whole.end, rule))
    });
    tied.or_else(|| {
        if !matches!(named, Named::Password | Named::Secret) {
            return None;
        }
        let start = span.end + random_word_near(after)?;
        let length = text[start..].find(|c| !is_in_key(c)).unwrap_or(text.len() - start);
        Some(Secret::new(start..start + text[start..start + length].trim_end_matches('.').len(), "named-secret"))
    })
}

fn rule_for(named: Named, tie: Tie, value: &str, form: Form) -> Option<&'static str> {
    let is_delimited = matches!(form, Form::Quoted | Form::RestOfLine);
    // `prompt("Password: ") + name + "!"` has a quote after the name too.
    let is_between_strings = value.starts_with([' ', ')', ',', ';']) && !is_random(value);
    let is_secret = match (named, tie) {
        _ if is_between_strings => false,
        (Named::Password | Named::Secret, Tie::Variable) => is_literal(value),
        (Named::Password, Tie::Setting | Tie::Assignment) if form == Form::Quoted => values::may_be_password(value),
        (Named::Password, Tie::Setting) if is_delimited && values::is_password_setting(value) => true,
        (Named::Password | Named::PerhapsPassword, _) => values::looks_like_password(value),
        (Named::Secret, Tie::Setting) if is_delimited => is_key(value),
        (Named::Secret, Tie::Assignment) if form == Form::Quoted => is_key(value),
        (Named::Key, Tie::Variable) if values::is_long_word(value) => true,
        (Named::Key, Tie::Setting | Tie::Assignment) if form == Form::Quoted && values::is_long_word(value) => true,
        (Named::Secret | Named::Key, _) => is_random(value),
        (Named::PerhapsKey, Tie::Mention) => false,
        (Named::PerhapsKey, _) => is_random(value) && !(values::is_hexadecimal(value) && value.contains('-')),
    };
    is_secret.then_some(match (named, tie) {
        (_, Tie::Variable) => "env-secret",
        (Named::Password | Named::PerhapsPassword, _) => "password",
        _ => "named-secret",
    })
}

/// How a value is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Quoted,
    /// In quotes, inside a call or a list.
    Argument,
    /// One word, with which the line ends.
    RestOfLine,
    Word,
}

impl Form {
    /// The value at the start of `text`, without its quotes.
    fn read(text: &str) -> (Range<usize>, Self) {
        let Some(opening) = WRAPPER.find(text.as_bytes()).map(|opening| &text[..opening.end()]) else {
            return Self::read_word(text, 0);
        };
        let quote = &opening[opening.trim_end_matches(['"', '\'', '`']).trim_end_matches('\\').len()..];
        let is_triple = text[opening.len()..].starts_with(&quote.repeat(2));
        let start = opening.len() + if is_triple { 2 * quote.len() } else { 0 };
        let is_end = |at: usize| text[at..].starts_with(quote) && !text[..at].ends_with('\\');
        let mut ends = text[start..].match_indices(['"', '\'', '`', '\\', '\n']).map(|(at, found)| (start + at, found));
        match ends.find(|&(at, found)| found == "\n" || is_end(at)) {
            // Output that is cut short lacks the last quote.
            None | Some((_, "\n")) => (Self::read_word(text, start).0, Self::Word),
            Some((end, _)) if opening.contains(['(', '[']) => (start..end, Self::Argument),
            Some((end, _)) => (start..end, Self::Quoted),
        }
    }

    fn read_word(text: &str, start: usize) -> (Range<usize>, Self) {
        let end = END_OF_WORD.find_at(text.as_bytes(), start).map_or(text.len(), |end| end.start());
        let (word, rest) = (&text[start..end], text[end..].trim_start_matches([' ', '\t']));
        let is_last = rest.is_empty() || ["\n", "\r", "\\n", "\\r", "#"].iter().any(|end| rest.starts_with(end));
        if rest.starts_with("</") || rest.starts_with("]]>") {
            (start..end, Self::Quoted)
        } else if is_last && !word.ends_with([',', ';', ')', ']', '}', '.']) {
            (start..end, Self::RestOfLine)
        } else {
            // A call keeps its bracket, by which it is told from a secret.
            let is_punctuation = |c| ",;]}.:|".contains(c) || c == ')' && !word.contains('(');
            (start..start + word.trim_end_matches(is_punctuation).len(), Self::Word)
        }
    }
}

/// Where the first random word of the clause starts, as in `the token for staging: x`.
fn random_word_near(after: &str) -> Option<usize> {
    let clause = after.strip_prefix(' ')?.split(['\n', '\\', ',', ';', '(', '<']).next()?;
    let (mut start, mut previous) = (0, "");
    for piece in clause.split_inclusive(|c| !is_in_key(c)) {
        let word = piece.trim_end_matches(|c| !is_in_key(c) || c == '.');
        if start > NEAR_BYTES || values::words(word).take(4).any(names::is_property) && !is_random(word) {
            return None;
        }
        // A commit or an id is often mentioned in the same sentence.
        let is_introduced = previous == "is" || clause[..start].trim_end_matches([' ', '"', '\'', '`']).ends_with(':');
        if is_random(word) && !word.trim_end_matches('=').contains('=') && is_introduced {
            return Some(1 + start);
        }
        start += piece.len();
        if !word.is_empty() {
            previous = word;
        }
    }
    None
}

fn is_in_key(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-+/=.~".contains(character)
}

fn is_variable(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase())
}

fn last_word(text: &str) -> &str {
    &text[text.len() - text.bytes().rev().take(LONGEST_NAME).take_while(u8::is_ascii_alphabetic).count()..]
}

/// Indentation, a line's number and the rest of a dotted name do not count.
fn is_start_of_line(before: &str) -> bool {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_NAME))..];
    let line = near.rsplit('\n').next().and_then(|line| line.rsplit("\\n").next()).unwrap_or_default();
    let indentation = line.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "._-".contains(c));
    !indentation.contains(|c: char| c.is_alphabetic() || "(#/*".contains(c))
}
