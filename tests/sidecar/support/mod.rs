//! What the tests share: a sidecar to talk to, and short ways to write entries and transcripts.

pub mod calls;
pub mod claude;
pub mod damage;
pub mod editors;
pub mod goose;
pub mod misread;
pub mod projects;
pub mod questions;
pub mod released;
pub mod schema;
mod sidecar;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
pub use sidecar::{Home, Sidecar};

pub fn config() -> Value {
    json!({"provider": "anthropic", "model": "model-a", "approval": "interactive"})
}

/// `base` with the members of `more` set.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// The members `keys` of `object`.
pub fn pick(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (key.to_string(), object[key].clone())).collect()
}

/// The member `key` of each item.
pub fn each(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// A prompt whose id is also its text.
pub fn user(id: &str) -> Value {
    json!({"id": id, "kind": "message", "role": "user", "content": id})
}

pub fn assistant(id: &str) -> Value {
    with(user(id), json!({"role": "assistant"}))
}

pub fn handoff(id: &str, kept: Value) -> Value {
    with(json!({"id": id, "kind": "anchor", "anchorType": "handoff", "content": id}), kept)
}

/// What each entry says, or its name if it says nothing.
pub fn texts(entries: &Value) -> Vec<String> {
    let text = |entry: &Value| {
        let block =
            entry["content"].as_array().and_then(|blocks| blocks.iter().find_map(|block| block["text"].as_str()));
        entry["content"].as_str().or(block).or(entry["name"].as_str()).unwrap_or_default().to_owned()
    };
    entries.as_array().unwrap().iter().map(text).collect()
}

/// An image of one pixel, in base64.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

/// [`texts`], with `NOTE` for the note that a conversion gives the model.
pub fn carried_texts(entries: &Value) -> Vec<String> {
    let short = |text: String| if text.starts_with("[Note from Threadkeep") { "NOTE".to_owned() } else { text };
    texts(entries).into_iter().map(short).collect()
}

/// Waits for `probe` to succeed. The limit is only there so that a hang fails.
#[track_caller]
pub fn eventually<T, E: Debug>(mut probe: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(state) => assert!(start.elapsed() < Duration::from_secs(60), "{state:#?}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn fixture(path: &str) -> PathBuf {
    repository().join("tests/fixtures").join(path).components().collect()
}

pub fn repository() -> PathBuf {
    plain(Path::new(env!("CARGO_MANIFEST_DIR")))
}

/// `path` with its links resolved, and without the prefix that Windows then gives it.
pub fn plain(path: &Path) -> PathBuf {
    path.canonicalize().unwrap().to_str().unwrap().trim_start_matches(r"\\?\").into()
}

/// `text` with this system's separator in its paths.
pub fn native(text: &str) -> String {
    text.replace('/', std::path::MAIN_SEPARATOR_STR)
}

pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path.as_ref().to_owned()
}

/// Every file below `folder`, by its path from there.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            found.extend(
                files(&entry.path()).into_iter().map(|(path, bytes)| (Path::new(&entry.file_name()).join(path), bytes)),
            );
        } else {
            match std::fs::read(entry.path()) {
                // A backup that was being made has got its name meanwhile.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                bytes => drop(found.insert(entry.file_name().into(), bytes.unwrap())),
            }
        }
    }
    found
}

/// `value` with each fraction cut to nine places. The last places of a sum depend on the order of its terms.
pub fn rounded(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!((number.as_f64().unwrap() * 1e9).round() / 1e9),
        Value::Array(items) => items.into_iter().map(rounded).collect(),
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, rounded(value))).collect(),
        other => other,
    }
}

/// Makes the database `path` from the SQL in the file `script`.
pub fn database(path: impl AsRef<Path>, script: impl AsRef<Path>) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(write(path, "")).unwrap();
    database
        .execute_batch(&format!("PRAGMA foreign_keys = OFF; {}", std::fs::read_to_string(script).unwrap()))
        .unwrap();
    database
}

/// Whether the database's files hold the secret, as it is or in anything compressed.
pub fn files_hold(home: &Home, secret: &str) -> bool {
    // The index stores a word without the start that it shares with the word before.
    let holds = |bytes: &[u8]| memchr::memmem::find(bytes, &secret.as_bytes()[2..]).is_some();
    let database = rusqlite::Connection::open(home.database()).unwrap();
    let mut blobs = database.prepare("SELECT data FROM blobs WHERE compressed").unwrap();
    let mut blobs = blobs.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
    let is_compressed = blobs.any(|blob| holds(&zstd::decode_all(&blob.unwrap()[..]).unwrap()));
    is_compressed || files(&home.path("state")).values().any(|bytes| holds(bytes))
}
