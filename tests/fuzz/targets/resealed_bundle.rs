//! The bundle reader behind its checks: the input's hash chains and trailer are made right first.

#![no_main]

use threadkeep::internals::hash::Hash;
use threadkeep::internals::json::{Json, Object};
use threadkeep::internals::record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.lines().map(str::trim_ascii).filter(|line| !line.is_empty() && !line.starts_with(r#"{"end""#));
    let mut lines: Vec<_> = lines.map(str::to_owned).collect();
    rechain(&mut lines);

    let count = |kind: &str| lines.iter().filter(|line| line.starts_with(&format!(r#"{{"{kind}""#))).count();
    let counts = ["session", "attribute", "record", "source"].map(|kind| format!(r#""{kind}s":{}"#, count(kind)));
    let body = lines.join("\n") + "\n";
    let (counts, checksum) = (counts.join(","), Hash::of(body.as_bytes()));
    let sealed = format!(r#"{body}{{"end":{{"counts":{{{counts}}},"checksum":"{checksum}"}}}}"#);
    threadkeep_fuzz::read_bundle(sealed.as_bytes());
});

fn rechain(lines: &mut [String]) {
    let (mut session, mut head) = (0, Hash::default());
    for index in 0..lines.len() {
        if lines[index].starts_with(r#"{"session""#) {
            (session, head) = (index, Hash::default());
        } else if let Some(digest) = digest(&lines[index]) {
            head = record::chain(head, digest);
            set_hash(&mut lines[index], r#""hash":""#, head);
        }
        set_hash(&mut lines[session], r#""head":""#, head);
    }
}

fn digest(line: &str) -> Option<Hash> {
    let record = Object::parse(line).ok()?.get("record").as_object()?;
    let header: record::Header = record.get("header").to_json().decode().ok()?;
    let erased = record.get("erased").to_json().decode().ok();
    let body = erased.unwrap_or_else(|| Hash::of(record.get("body").to_json().text().as_bytes()));
    Some(record::digest(Json::of(&header).text(), body))
}

/// Replaces the string that follows the last `opening`.
fn set_hash(line: &mut String, opening: &str, hash: Hash) {
    if let Some(start) = line.rfind(opening).map(|at| at + opening.len())
        && let Some(length) = line[start..].find('"')
    {
        line.replace_range(start..start + length, &hash.to_string());
    }
}
