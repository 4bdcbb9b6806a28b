//! Gives each distinct word a number. Every word of every entry passes through here.

use foldhash::HashMap;

use crate::model::search::bitwise::ShortWord;
use crate::model::search::stems::is_stop_word;
use crate::model::search::words::Folded;

/// Looking a word up is mostly waiting for memory. So the commonest words have a table with the smallest items.
#[derive(Default)]
pub(super) struct Vocabulary {
    /// Those of up to 8 bytes.
    tiny: HashMap<u64, Word>,
    short: HashMap<ShortWord, Word>,
    long: HashMap<Box<str>, Word>,
    spellings: Spellings,
}

#[derive(Clone, Copy)]
pub(super) struct Word {
    /// Its number, and in the lowest bit whether it is a stop word.
    bits: u32,
    /// The same in every segment.
    pub checksum: u32,
}

impl Word {
    pub fn number(self) -> u32 {
        self.bits >> 1
    }

    pub fn is_stop_word(self) -> bool {
        self.bits & 1 == 1
    }
}

impl Vocabulary {
    #[inline]
    pub fn word(&mut self, folded: Folded<'_>) -> Word {
        let known = match folded {
            Folded::Short(short) => short.to_u64().map_or_else(|| self.short.get(&short), |tiny| self.tiny.get(&tiny)),
            Folded::Long(spelling) => self.long.get(spelling),
        };
        known.copied().unwrap_or_else(|| self.add(folded))
    }

    #[cold]
    fn add(&mut self, folded: Folded<'_>) -> Word {
        let word = match folded {
            Folded::Short(short) => self.spellings.add(&short.to_text()),
            Folded::Long(spelling) => self.spellings.add(spelling),
        };
        match folded {
            Folded::Short(short) => match short.to_u64() {
                Some(tiny) => self.tiny.insert(tiny, word),
                None => self.short.insert(short, word),
            },
            Folded::Long(spelling) => self.long.insert(spelling.into(), word),
        };
        word
    }

    /// Frees the tables, which are much larger than the words themselves.
    pub fn into_spellings(self) -> Spellings {
        self.spellings
    }
}

/// All words of a vocabulary, one after the other, and where each of them ends.
#[derive(Default)]
pub(super) struct Spellings {
    text: String,
    ends: Vec<usize>,
}

impl Spellings {
    fn add(&mut self, spelling: &str) -> Word {
        let number = self.ends.len() as u32;
        self.text.push_str(spelling);
        self.ends.push(self.text.len());
        Word { bits: number << 1 | u32::from(is_stop_word(spelling)), checksum: crc32fast::hash(spelling.as_bytes()) }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let starts = [&0].into_iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.text[start..end])
    }
}
