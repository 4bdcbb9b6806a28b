//! Gives each distinct word a number. Every word of every entry passes through here.

use foldhash::HashMap;

use crate::model::search::stems::is_stop_word;

#[derive(Default)]
pub(super) struct Vocabulary {
    /// Nearly all words fit into an integer, which is hashed and compared without a look at other memory.
    short: HashMap<u128, Word>,
    long: HashMap<Box<str>, Word>,
    /// All words, one after the other, and where each of them ends.
    spellings: String,
    ends: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Word {
    pub number: u32,
    /// The same in every segment.
    pub checksum: u32,
    pub is_stop_word: bool,
}

impl Vocabulary {
    pub fn word(&mut self, spelling: &str) -> Word {
        let Self { short, long, spellings, ends } = self;
        let mut add = || {
            spellings.push_str(spelling);
            ends.push(spellings.len());
            let checksum = crc32fast::hash(spelling.as_bytes());
            Word { number: ends.len() as u32 - 1, checksum, is_stop_word: is_stop_word(spelling) }
        };
        if spelling.len() <= size_of::<u128>() {
            let key = spelling.bytes().fold(0, |key, byte| key << 8 | u128::from(byte));
            *short.entry(key).or_insert_with(add)
        } else if let Some(&known) = long.get(spelling) {
            known
        } else {
            *long.entry(spelling.into()).or_insert(add())
        }
    }

    /// Frees the tables, which are much larger than the words themselves.
    pub fn into_spellings(self) -> Spellings {
        Spellings { text: self.spellings, ends: self.ends }
    }
}

/// All words of a vocabulary, one after the other, and where each of them ends.
pub(super) struct Spellings {
    text: String,
    ends: Vec<usize>,
}

impl Spellings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let starts = [&0].into_iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.text[start..end])
    }
}
