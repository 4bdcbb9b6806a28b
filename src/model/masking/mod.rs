//! Masks an erased secret wherever it occurs, without knowing the secret.
//!
//! A store remembers only a [`SecretHash`], by which `search` finds the secret in any text. In a file the mask is as
//! long as what it covers, such as `[erased_____]`, so no other byte moves. In an entry or an attribute it is
//! `[erased]`. Readers shorten the long mask to the short one, so a masked file reads as the masked session.

mod attachment;
mod json_line;
mod search;
mod stream;
mod unescape;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::content::{CUT_MARK, excerpt};
use super::erasure::ERASED;
use super::error::{Error, Result};
use super::json::Json;
pub use search::{SecretHash, Secrets};
pub use stream::{Masking, Patch};

/// Shorter texts turn up everywhere, and leave no room for a mask.
const SHORTEST_SECRET: usize = ERASED.len();
pub const LONGEST_SECRET_BYTES: usize = 64 << 10;
/// A shorter line of a secret, such as `"type": "user",`, is likely to stand in other texts too.
const SHORTEST_LINE: usize = 20;
/// Each line is looked for in all that is written from then on.
const MOST_LINES: usize = 200;
const MASK_START: &str = "[erased";
const PADDING: u8 = b'_';
static LONG_MASK: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("[erased_"));

/// A text to erase, such as a key or a password.
#[derive(Clone, JsonSchema)]
#[schemars(inline)]
pub struct Secret(String);

impl Secret {
    /// Fails for a text that cannot be masked. No error quotes it.
    pub fn hash(&self) -> Result<SecretHash> {
        let refuse = |why: &str| Err(Error::invalid_param("secret", why));
        let inside_mask = format!("{MASK_START}{}]", "_".repeat(self.0.matches('_').count()));
        match self.0.trim() {
            "" => refuse("is empty"),
            text if text.chars().count() < SHORTEST_SECRET => refuse(
                "must have at least 8 characters, or other text would be masked too; add some of what stands beside it",
            ),
            _ if self.0.len() > LONGEST_SECRET_BYTES => refuse("must have at most 64 KiB; erase it line by line"),
            text if text.contains(MASK_START) || inside_mask.contains(text) => refuse("is a mask, or holds one"),
            _ if self.long_lines().count() > MOST_LINES => refuse("must have at most 200 long lines; erase its keys"),
            _ => Ok(SecretHash::of(self.0.as_bytes())),
        }
    }

    /// The secret, each of its long lines, and each start of it at which one of `titles` was cut.
    ///
    /// The hashes of all its starts would give it away letter by letter, so only those that occur are among them.
    pub fn with_pieces(&self, titles: &[String]) -> Result<Secrets> {
        let mut hashes = BTreeSet::from([self.hash()?]);
        hashes.extend(self.long_lines().map(|line| SecretHash::of(line.as_bytes())));
        for text in self.long_lines().chain([self.0.as_str()]) {
            let start = excerpt(text);
            let cuts = titles.iter().filter_map(|title| cut_start(&start, title));
            hashes.extend(cuts.map(|cut| SecretHash::of(cut.as_bytes())));
        }
        Ok(hashes.into_iter().collect())
    }

    pub fn is_part_of(&self, text: &str) -> bool {
        text.contains(&self.0)
    }

    /// Agents read a file with line numbers or other line ends. The frame of a PEM file is the same for all keys.
    fn long_lines(&self) -> impl Iterator<Item = &str> {
        let is_telling = |line: &&str| line.len() >= SHORTEST_LINE && !line.starts_with("-----");
        self.0.lines().map(str::trim).filter(is_telling)
    }
}

/// The end of `title` with the mark of its cut, if that is the start of `text` and has room for a mask.
fn cut_start<'a>(text: &str, title: &'a str) -> Option<&'a str> {
    let kept = title.strip_suffix(CUT_MARK)?;
    let (start, _) = kept.char_indices().find(|&(start, _)| text.starts_with(&kept[start..]))?;
    Some(&title[start..]).filter(|cut| cut.len() >= SHORTEST_SECRET)
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ERASED)
    }
}

impl<'de> Deserialize<'de> for Secret {
    /// The usual error would quote a secret that was sent as a number.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Json::deserialize(deserializer)?.node().string();
        text.map(Self).ok_or_else(|| serde::de::Error::custom("must be a string"))
    }
}

/// Bytes to mask, and how.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Place {
    Text(Range<usize>),
    /// A whole JSON number. It becomes 0, since a mask would break the JSON.
    Number(Range<usize>),
}

impl Secrets {
    /// Masks `bytes`, which are any text or whole lines of JSON. Returns what it has changed.
    pub fn mask(&self, bytes: &mut [u8]) -> Vec<Patch> {
        let patches = self.patches(bytes);
        for patch in &patches {
            patch.apply(bytes, 0);
        }
        patches
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        !self.patches(bytes).is_empty()
    }

    /// `text` with short masks, if it holds a secret.
    pub fn masked_text(&self, text: &str) -> Option<String> {
        let patches = self.patches(text.as_bytes());
        if patches.is_empty() {
            return None;
        }
        let mut bytes = text.as_bytes().to_vec();
        for patch in &patches {
            patch.apply(&mut bytes, 0);
        }
        let masked = String::from_utf8_lossy(&bytes);
        Some(with_short_masks(&masked).unwrap_or_else(|| masked.into_owned()))
    }

    pub fn masked_json(&self, json: &Json) -> Option<Json> {
        Json::parse(&self.masked_text(json.text())?).ok()
    }

    /// `json` as a reader has to give it, if that differs. The reader may have put a secret together from pieces.
    pub fn as_read(&self, json: &Json) -> Option<Json> {
        self.masked_json(json).or_else(|| Json::parse(&with_short_masks(json.text())?).ok())
    }

    fn patches(&self, bytes: &[u8]) -> Vec<Patch> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut patches = self.patches_in_text(bytes);
        let in_attachments = attachment::patches(bytes, |text| self.patches_in_text(text));
        // A secret may itself be a piece of base64.
        let apart = Vec::from_iter(in_attachments.filter(|whole| !patches.iter().any(|patch| patch.overlaps(whole))));
        patches.extend(apart);
        patches
    }

    fn patches_in_text(&self, bytes: &[u8]) -> Vec<Patch> {
        let mut patches = self.patches_at_every(1, 0, bytes, bytes);
        // In UTF-16, an ASCII character is every second byte.
        if memchr::memchr(0, bytes).is_some() {
            for first in 0..2 {
                let characters = Vec::from_iter(bytes.iter().skip(first).step_by(2).copied());
                patches.extend(self.patches_at_every(2, first, &characters, bytes));
            }
        }
        patches
    }

    /// `text` is every `step`th of `bytes`, from the index `first` on.
    fn patches_at_every(&self, step: usize, first: usize, text: &[u8], bytes: &[u8]) -> Vec<Patch> {
        let patch = |place| {
            let (range, mask) = match place {
                Place::Text(range) => (range.clone(), long_mask(range.len())),
                Place::Number(range) => (range.clone(), format!("{:<width$}", 0, width = range.len()).into_bytes()),
            };
            let start = first + step * range.start;
            let before = bytes[start..=start + step * (mask.len() - 1)].to_vec();
            let mut after = before.clone();
            for (byte, mask) in after.iter_mut().step_by(step).zip(mask) {
                *byte = mask;
            }
            Patch { offset: start as u64, before, after }
        };
        json_line::places(text, self.find(text)).into_iter().map(patch).collect()
    }
}

pub fn has_long_mask(bytes: &[u8]) -> bool {
    LONG_MASK.find(bytes).is_some()
}

fn long_mask(length: usize) -> Vec<u8> {
    let mut mask = MASK_START.as_bytes().to_vec();
    mask.resize(length - 1, PADDING);
    mask.push(b']');
    mask
}

/// None if `text` has no long mask.
fn with_short_masks(text: &str) -> Option<String> {
    let (mut short, mut copied) = (String::new(), 0);
    for padding in LONG_MASK.find_iter(text.as_bytes()).map(|start| start + MASK_START.len()) {
        let rest = text[padding..].trim_start_matches(char::from(PADDING));
        if rest.starts_with(']') {
            short.push_str(&text[copied..padding]);
            copied = text.len() - rest.len();
        }
    }
    (copied > 0).then(|| short + &text[copied..])
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn knowing(secrets: &[&str]) -> Secrets {
        secrets.iter().map(|secret| Secret::from(secret.to_string()).hash().unwrap()).collect()
    }

    #[test]
    fn every_spelling_is_masked_and_json_stays_json() {
        let cases = [
            ("hunter2!", "a hunter2! b hunter2!", "a [erased] b [erased]"),
            ("pa\"ss/wörd", r#"{"a":"x pa\"ss/wörd y"}"#, r#"{"a":"x [erased____] y"}"#),
            ("pa\"ss/wörd", r#"{"a":"pa\"ss\/w\u00F6rd"}"#, r#"{"a":"[erased_________]"}"#),
            ("pa\"ssword", r#"{"a":"{\"b\":\"pa\\\"ssword\"}"}"#, r#"{"a":"{\"b\":\"[erased____]\"}"}"#),
            ("key🔑word", r#"["key\ud83d\udd11word"]"#, r#"["[erased___________]"]"#),
            (
                "one\ntwo\nsix",
                "a one\ntwo\nsix b\n{\"a\":\"one\\ntwo\\nsix\"}",
                "a [erased___] b\n{\"a\":\"[erased_____]\"}",
            ),
            ("password\\", r#"{"a":"password\\"}"#, r#"{"a":"[erased__]"}"#),
            ("nopassword", r#"{"a":"C:\\nopassword"}"#, r#"{"a":"C:\\[erased__]"}"#),
            ("nopassword", r#"{"a":"x\nopassword"}"#, r#"{"a":"x[erased___]"}"#),
            ("nopassword", r"C:\nopassword", r"C:\[erased__]"),
            (
                "12345678",
                r#"{"a":12345678,"b":912345678,"c":"12345678"}"#,
                r#"{"a":0       ,"b":912345678,"c":"[erased]"}"#,
            ),
            ("12345678", "[INFO] \"pin\" 12345678\n12345678", "[INFO] \"pin\" [erased]\n[erased]"),
            ("a\":\"bcdef", r#"{"a":"bcdef"}"#, r#"{"a":"bcdef"}"#),
            ("hunter2!", r#"{"torn":"hunter2!"#, r#"{"torn":"[erased]"#),
            ("abababab", "ababababab", "[erased__]"),
        ];
        for (secret, text, expected) in cases {
            let mut bytes = text.as_bytes().to_vec();
            knowing(&["another secret", secret]).mask(&mut bytes);
            assert_eq!(String::from_utf8(bytes).unwrap(), expected);
        }
    }

    #[test]
    fn utf_16_stays_utf_16() {
        for encode in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(encode));
            let mut bytes = wide("{\"é\":\"a hunter2!x b\"}");
            knowing(&["hunter2!x"]).mask(&mut bytes);
            assert_eq!(bytes, wide("{\"é\":\"a [erased_] b\"}"));
        }
    }

    #[test]
    fn a_stream_is_masked_as_its_whole_text_is() {
        let (mut random, secrets) = (fastrand::Rng::with_seed(1), knowing(&["one\ntwo\nsix", "hunter2!"]));
        let pieces = ["one\ntwo\nsix", "hunter2!", "\n", "one\n", "hunter", " some other words "];
        let mut whole: Vec<_> = (0..40_000).flat_map(|_| pieces[random.usize(..pieces.len())].bytes()).collect();
        let mut streamed = Vec::new();
        Masking::new(&whole[..], secrets.clone()).read_to_end(&mut streamed).unwrap();
        let patches = Masking::new(&whole[..], secrets.clone()).into_patches().unwrap();
        assert!(patches == secrets.mask(&mut whole) && streamed == whole);
    }
}
