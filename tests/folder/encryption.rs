//! The key, and what a folder shows to somebody without it.

use std::fs;
use std::process::Stdio;

use age::secrecy::ExposeSecret;
use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::converge;
use crate::shared_folder::SharedFolder;
use crate::support::{Home, Sidecar, claude, files, user, write};
use crate::sync::commands::run;

/// A machine that syncs through the folder, and has no key.
fn keyless(folder: &SharedFolder) -> Sidecar {
    let home = folder.home("");
    fs::remove_file(home.key_file()).unwrap();
    home.sidecar()
}

fn failure_of_sync(machine: &mut Sidecar) -> String {
    let error = machine.error("remote/sync", json!({}));
    assert_eq!(error["data"]["kind"], "remote");
    error["message"].as_str().unwrap().to_owned()
}

/// What a sync says on stderr, with the usual level of logging.
fn remarks_of_sync(home: &Home) -> String {
    let output = home.command().env_remove("THREADKEEP_LOG").arg("sync").stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn one_command_makes_a_key_and_never_replaces_it() {
    let folder = SharedFolder::start();
    let (mut laptop, mut desktop) = (keyless(&folder), keyless(&folder));
    let path = laptop.home.key_file();
    let make = || run(&laptop.home, &["key", "--json"]).1.parse::<serde_json::Value>().unwrap();
    assert_eq!(make(), json!({"path": path, "isNew": true}));
    let key = fs::read(&path).unwrap();
    assert_eq!((make(), fs::read(&path).unwrap()), (json!({"path": path, "isNew": false}), key.clone()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777, 0o600);

    write(desktop.home.key_file(), key);
    laptop.create("s", &[user("u1")]);
    assert_eq!([laptop.sync(), desktop.sync()], [["pushed s created"], ["pulled s created"]]);
}

#[test]
fn the_folder_and_its_index_show_no_text_title_or_path() {
    let folder = SharedFolder::start();
    let mut laptop = folder.machine();
    laptop.create_in("/work/merger-plans", "telling-id", &[user("confidential words")]);
    laptop.ok("session/patch", json!({"sessionId": "telling-id", "title": "A telling title"}));
    laptop.import_one(write(laptop.home.path(&format!("{}.jsonl", claude::ID)), claude::chat(&["imported words"])));
    laptop.sync();

    let texts = ["merger-plans", "confidential words", "A telling title", "imported words"];
    let shows = |bytes: &[u8], text: &str| String::from_utf8_lossy(bytes).contains(text);
    for (name, bytes) in folder.files() {
        assert_eq!(name.to_str().unwrap(), format!("tk-{}.age", &blake3::hash(&bytes).to_hex()[..32]));
        assert!(bytes.starts_with(b"age-encryption.org/v1\n"));
        assert!(!texts.iter().chain(&["telling-id", claude::ID]).any(|text| shows(&bytes, text)));
    }
    assert!(texts.iter().all(|text| folder.holds(text)), "the key shows them");
    let state = files(&laptop.home.path("state"));
    let index = Vec::from_iter(state.iter().filter(|(name, _)| name.to_str().unwrap().contains("-folder-")));
    assert!(index.iter().any(|(_, bytes)| shows(bytes, "telling-id")));
    assert!(!index.iter().any(|(_, bytes)| texts.iter().any(|text| shows(bytes, text))));
}

#[test]
fn a_missing_or_wrong_key_is_named_and_nothing_is_written() {
    let folder = SharedFolder::start();
    let [mut laptop] = folder.sharing(&["u1"]);
    let (before, mut desktop) = (folder.files(), keyless(&folder));
    desktop.create("t", &[user("must not go out")]);
    let (path, name) = (folder.url(), before.keys().next().unwrap().display());

    let missing = |home: &Home| {
        let key = home.key_file();
        format!(
            "the folder {path}: is encrypted, and this machine has no key; copy the other machine's to {}",
            key.display()
        )
    };
    let wrong = |home: &Home| {
        let key = home.key_file();
        format!(
            "the folder {path}: {name} was encrypted with another key than {}; all machines need the same one",
            key.display()
        )
    };
    // The laptop has no new file to read, and must notice all the same.
    fs::remove_file(laptop.home.key_file()).unwrap();
    laptop.say("s", "must not go out");
    for machine in [&mut desktop, &mut laptop] {
        assert_eq!(failure_of_sync(machine), missing(&machine.home));
        run(&machine.home, &["key"]);
        assert_eq!(failure_of_sync(machine), wrong(&machine.home));
    }
    assert!(folder.files() == before);
}

#[test]
fn a_key_file_may_come_from_age_or_through_windows_but_must_hold_a_key() {
    let folder = SharedFolder::start();
    let (mut laptop, mut desktop) = (keyless(&folder), keyless(&folder));
    #[expect(deprecated, reason = "it is the kind that `age-keygen` makes by default")]
    let key = age::x25519::Identity::generate().to_string();
    let key = key.expose_secret();
    write(laptop.home.key_file(), format!("# created: 2026-01-02\n{key}\n"));
    laptop.create("s", &[user("u1")]);
    laptop.push();

    let utf16 = Vec::from_iter(format!("\u{FEFF}{key}\r\n").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [format!("\u{FEFF}# a comment\r\n{key}\r\n").into_bytes(), format!("  {key} \n\n").into_bytes(), utf16]
    {
        write(desktop.home.key_file(), saved);
        desktop.pull();
        assert_eq!(desktop.conversations(), ["u1"]);
    }
    for broken in ["", "hunter2", &key[..40]] {
        let path = write(desktop.home.key_file(), broken);
        let why = "it holds no key of age; copy it again from the machine that made it";
        assert_eq!(failure_of_sync(&mut desktop), format!("the key file {}: {why}", path.display()));
    }
}

#[test]
fn a_key_file_that_the_settings_name_must_be_there() {
    let folder = SharedFolder::start();
    let mut laptop = folder.home("key_file = '~/stick/sync.key'").sidecar();
    laptop.create("s", &[user("u1")]);
    let expected = format!("the key file {}: ", laptop.home.path("stick/sync.key").display());
    assert!(failure_of_sync(&mut laptop).starts_with(&expected));
    assert!(folder.files().is_empty());
    run(&laptop.home, &["key"]);
    assert_eq!(laptop.sync(), ["pushed s created"]);
}

#[test]
fn a_folder_without_a_key_is_warned_of_once() {
    let folder = SharedFolder::start();
    let mut laptop = keyless(&folder);
    laptop.create("s", &[user("u1")]);
    let first = remarks_of_sync(&laptop.home);
    let risk = "so whoever can read it can read your sessions; `threadkeep key` makes a key";
    assert_eq!(first.lines().next().unwrap(), format!(" WARN the folder {} is not encrypted, {risk}", folder.url()));
    assert_eq!([remarks_of_sync(&laptop.home), remarks_of_sync(&folder.home(""))], ["", ""]);
}

#[test]
fn a_key_that_comes_later_encrypts_what_is_there() {
    let folder = SharedFolder::start();
    let (mut laptop, mut desktop) = (keyless(&folder), keyless(&folder));
    laptop.create("s", &[user("u1")]);
    desktop.create("t", &[user("u2")]);
    converge(&folder, &mut [&mut laptop, &mut desktop]);
    desktop.say("t", "late");
    let late = folder.held_back(|| desktop.push());

    let key = fs::read(folder.home("").key_file()).unwrap();
    let is_all_encrypted = || folder.files().values().all(|bytes| bytes.starts_with(b"age-encryption.org/"));
    write(laptop.home.key_file(), &key);
    laptop.sync();
    assert!(is_all_encrypted());

    // Anybody could have written a plain file, so only the machine that did so believes it.
    folder.add(&late);
    assert!(remarks_of_sync(&laptop.home).contains("not encrypted"));
    assert_eq!(laptop.conversations(), ["u1", "u2"]);
    assert!(failure_of_sync(&mut desktop).contains("this machine has no key"));
    write(desktop.home.key_file(), &key);
    converge(&folder, &mut [&mut desktop, &mut laptop]);
    assert_eq!(laptop.conversations(), ["u1", "u2 late"]);
    assert!(is_all_encrypted());
}
