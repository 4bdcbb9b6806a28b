//! A reader of packs that follows docs/folder-format.md, and shares no code with the product's.

use age::pq::Identity;
use serde_json::Value;

pub const FIRST_LINE: &[u8] = b"threadkeep pack 1\n";

pub struct Pack {
    /// Its items and its list of them, decompressed.
    pub text: String,
    pub items: Vec<Value>,
}

impl Pack {
    pub fn read(file: &[u8], key: &Identity) -> Self {
        let plain = if file.starts_with(FIRST_LINE) { file.to_vec() } else { age::decrypt(key, file).unwrap() };
        let (frames, length) = plain.strip_prefix(FIRST_LINE).unwrap().split_last_chunk::<8>().unwrap();
        let contents = &frames[frames.len() - u64::from_le_bytes(*length) as usize..];
        let contents: Value = serde_json::from_slice(&zstd::decode_all(contents).unwrap()).unwrap();
        let text = String::from_utf8_lossy(&zstd::decode_all(frames).unwrap()).into_owned();
        Self { text, items: contents["items"].as_array().unwrap().clone() }
    }
}

/// The name that a plain pack with these bytes has.
pub fn name_of(bytes: &[u8]) -> String {
    format!("tk-{}.pack", &blake3::hash(bytes).to_hex()[..32])
}
