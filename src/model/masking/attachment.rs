//! Masks the text files that JSON holds in base64. A mask is as long as its secret, so the base64 keeps its length.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Patch;

/// What stands before an attached file's bytes: the key of a block, or the start of a data URL.
const STARTS: [&str; 3] = [r#""data":""#, r#""data": ""#, ";base64,"];

/// One patch for each attached text in which `find` has something to change.
pub fn patches(bytes: &[u8], find: impl Fn(&[u8]) -> Vec<Patch>) -> impl Iterator<Item = Patch> {
    let starts = STARTS
        .into_iter()
        .flat_map(move |start| memchr::memmem::find_iter(bytes, start).map(move |at| at + start.len()));
    starts.filter_map(move |start| {
        let rest = &bytes[start..];
        let is_of_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let encoded = &rest[..rest.iter().take_while(is_of_base64).count()];
        let mut text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?.into_bytes();
        let found = find(&text);
        for patch in &found {
            patch.apply(&mut text, 0);
        }
        (!found.is_empty()).then(|| Patch {
            offset: start as u64,
            before: encoded.to_vec(),
            after: BASE64_STANDARD.encode(text).into_bytes(),
        })
    })
}
