//! The BLAKE3 hash of a file that grows, in a form that can be saved and continued.

use std::io::{self, BufRead};

use blake3::CHUNK_LEN;
use blake3::hazmat::{HasherExt, Mode, max_subtree_len, merge_subtrees_non_root, merge_subtrees_root};
use serde::{Deserialize, Serialize};

use super::hash::Hash;

/// BLAKE3 is a binary tree, so the hashes of its finished subtrees stand for all but the last few bytes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GrowingHash {
    /// From the largest to the smallest.
    subtrees: Vec<Hash>,
    /// How many bytes those cover.
    covered: u64,
    /// Never empty once there is a subtree, since the last bytes are hashed differently.
    rest: Vec<u8>,
}

impl GrowingHash {
    pub fn size(&self) -> u64 {
        self.covered + self.rest.len() as u64
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let all = [&self.rest, bytes].concat();
        let mut rest = &all[..];
        while rest.len() > CHUNK_LEN {
            let length = (1 << (rest.len() - 1).ilog2()).min(max_subtree_len(self.covered).unwrap_or(u64::MAX));
            let mut subtree = self.subtree(rest.split_off(..length as usize).unwrap_or_default());
            self.covered += length;
            // There is one subtree for each bit of the length.
            while self.subtrees.len() >= self.covered.count_ones() as usize
                && let Some(left) = self.subtrees.pop()
            {
                subtree = merge_subtrees_non_root(&left.0, &subtree, Mode::Hash);
            }
            self.subtrees.push(Hash(subtree));
        }
        self.rest = rest.to_vec();
    }

    pub fn add_all(&mut self, mut bytes: impl BufRead) -> io::Result<()> {
        loop {
            let buffer = bytes.fill_buf()?;
            let count = buffer.len();
            if count == 0 {
                return Ok(());
            }
            self.add(buffer);
            bytes.consume(count);
        }
    }

    pub fn hash(&self) -> Hash {
        let Some((first, others)) = self.subtrees.split_first() else { return Hash::of(&self.rest) };
        let right = others
            .iter()
            .rfold(self.subtree(&self.rest), |right, left| merge_subtrees_non_root(&left.0, &right, Mode::Hash));
        merge_subtrees_root(&first.0, &right, Mode::Hash).into()
    }

    fn subtree(&self, bytes: &[u8]) -> [u8; 32] {
        blake3::Hasher::new().set_input_offset(self.covered).update(bytes).finalize_non_root()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_hash_of_all_the_bytes_however_they_come() {
        let (mut random, mut growing, mut all) = (fastrand::Rng::with_seed(1), GrowingHash::default(), Vec::new());
        let sizes = [0, 1, 1023, 1, 1023, 2048, 4096, 70_000].into_iter().chain((0..60).map(|n| n * n * 7));
        for size in sizes {
            let piece: Vec<_> = (0..size).map(|_| random.u8(..)).collect();
            growing.add(&piece);
            all.extend(piece);
            assert_eq!((growing.size(), growing.hash()), (all.len() as u64, Hash::of(&all)));
        }
    }
}
