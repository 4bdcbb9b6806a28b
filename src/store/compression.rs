//! zstd, for blobs and for the pages of the search index.

use std::cell::RefCell;

use zstd::bulk::{Compressor, Decompressor};

use super::sql::damaged;
use crate::model::error::Result;
use crate::model::limits;

const QUICK_LEVEL: i32 = 1;
const THOROUGH_LEVEL: i32 = 3;

thread_local! {
    // Setting up a context costs more than using it on a few kilobytes.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// One zstd frame, or `None` if zstd fails. The bytes can then be stored as they are.
pub fn quickly(bytes: &[u8]) -> Option<Vec<u8>> {
    compress(bytes, QUICK_LEVEL)
}

/// As [`quickly`], but a few percent smaller, in half as much time again.
pub fn thoroughly(bytes: &[u8]) -> Option<Vec<u8>> {
    compress(bytes, THOROUGH_LEVEL)
}

fn compress(bytes: &[u8], level: i32) -> Option<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|zstd| {
        zstd.set_compression_level(level).ok()?;
        zstd.compress(bytes).ok()
    })
}

/// `size` is what the database says that `frames` hold. It may be damaged, so it does not decide alone how much is allocated.
pub fn decompress(frames: &[u8], size: usize) -> Result<Vec<u8>> {
    let size = size.min(2 * limits::MESSAGE_BYTES);
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frames, size)).map_err(damaged)
}
