//! Takes the user's account and the draft in the input box out of a chat's file, before it is read or kept.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::edit_log;
use crate::agents::kit::Input;
use crate::formats::lines::Lines;
use crate::model::error::Result;
use crate::model::json::{Node, Object};

/// Members of a chat. `repoData` has the address of the repository, which may hold a login.
const PRIVATE_MEMBERS: [&str; 4] = ["inputState", "repoData", "requesterAvatarIconUri", "requesterUsername"];

/// Finds the name of such a member, or of the account in it.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#""(?:accountLabel|{})""#, PRIVATE_MEMBERS.join("|"))).expect("the pattern is valid")
});

/// The file's bytes without the private members. A single object is put on one line. A log keeps its line numbers, so
/// that a log which has grown still starts with the same bytes.
pub fn without_private_parts(input: &Input) -> Result<Vec<u8>> {
    if let Some(document) = edit_log::whole_object(input)? {
        return Ok(format!("{}\n", public_record(&document.node().object())).into_bytes());
    }
    let (mut lines, mut kept, mut count) = (Lines::open(input)?, Vec::with_capacity(input.weight() as usize), 0);
    while let Some((number, line)) = lines.next_line()? {
        kept.resize(kept.len() + (number - count - 1) as usize, b'\n');
        match PRIVATE_KEY.find(line) {
            None => kept.extend(line),
            Some(key) => match Object::parse(&String::from_utf8_lossy(line)) {
                Ok(record) => kept.extend(public_record(&record).into_bytes()),
                // Nothing tells where the private part of a damaged line ends.
                Err(_) => kept.extend(&line[..key.start()]),
            },
        }
        if lines.is_line_whole() {
            kept.push(b'\n');
        }
        count = number;
    }
    Ok(kept)
}

/// It is empty for an edit of a private member.
fn public_record(record: &Object<'_>) -> String {
    let public = |chat: &Object<'_>| chat.keeping(|key| !PRIVATE_MEMBERS.contains(&key));
    let edited = record.get("k").items().next().and_then(Node::str);
    match record.get("kind").u64() {
        Some(0) => format!(r#"{{"kind":0,"v":{}}}"#, public(&record.get("v").object())),
        _ if edited.is_some_and(|key| PRIVATE_MEMBERS.contains(&&*key)) => String::new(),
        _ => public(record).to_string(),
    }
}
