//! The backups that are made unasked, and commands on a store that cannot be written.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

#[cfg(unix)]
use super::finish;
use super::{claude_session, import_all, json_of, ok, refusal};
use crate::support::{Home, Sidecar, claude, each, eventually, files, texts, user, with, write};

/// The oldest first.
fn backups(home: &Home) -> Vec<PathBuf> {
    let all = std::fs::read_dir(home.path("state/backups-of-sessions-db")).into_iter().flatten();
    let mut backups: Vec<_> =
        all.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("db".as_ref())).collect();
    backups.sort();
    backups
}

fn ids_in(database: &Path) -> Value {
    let mut other = Sidecar::start();
    each(&other.import(database)["sessions"], "sessionId")
}

/// A closed store with the sessions `a` and `b`, and no backup yet.
fn filled() -> Home {
    let mut sidecar = Home::new().sidecar();
    for id in ["a", "b"] {
        sidecar.create(id, &[with(user("u"), json!({"content": format!("the words of {id}")}))]);
    }
    let home = sidecar.close();
    assert_eq!(backups(&home), [] as [PathBuf; 0]);
    home
}

#[test]
fn a_command_that_writes_is_followed_by_a_backup_and_a_large_one_by_another_process() {
    let home = Home::with_backups();
    let file = claude_session(&home, &["first words"]);
    let id = import_all(&home);
    assert_eq!(backups(&home).iter().map(|backup| ids_in(backup)).collect::<Value>(), json!([[id]]));

    write(file, claude::long_chat(1_500));
    import_all(&home);
    let larger = eventually(|| backups(&home).get(1).cloned().ok_or("no second backup"));
    assert!(larger.metadata().unwrap().len() > 4 << 20);
}

#[test]
fn an_idle_sidecar_gets_a_backup_and_a_file_that_is_whole_by_itself() {
    let mut sidecar = Home::with_backups().sidecar();
    sidecar.create("s", &[user("kept")]);
    let copy = Home::new();
    eventually(|| {
        write(copy.path("alone.db"), std::fs::read(sidecar.home.database()).unwrap());
        let mut other = Sidecar::start();
        other.call("session/import", json!({"path": copy.path("alone.db")}))?;
        if texts(&other.window("s")) == ["kept"] { Ok(()) } else { Err(Value::Null) }
    });
    assert_eq!(ids_in(&eventually(|| backups(&sidecar.home).pop().ok_or("no backup"))), json!(["s"]));
}

#[test]
fn three_are_kept_with_the_last_of_each_day_first_and_all_within_the_size() {
    let home = filled();
    let back_up_as = |name: &str| {
        let made = PathBuf::from(json_of(&home, &["backup", "--automatic"])["path"].as_str().unwrap());
        std::fs::rename(&made, made.with_file_name(format!("{name}0000.000Z.db"))).unwrap();
    };
    ["20010101T10", "20010102T10", "20010102T11", "20010103T10"].into_iter().for_each(back_up_as);
    let names =
        || Vec::from_iter(backups(&home).iter().map(|it| it.file_name().unwrap().to_string_lossy()[..11].to_owned()));
    assert_eq!(names(), ["20010101T10", "20010102T11", "20010103T10"]);

    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(600_000).collect();
    home.sidecar().append("a", &[with(user("large"), json!({"content": noise}))]);
    home.set_settings("[backups]\nenabled = false\nmax_megabytes = 1");
    back_up_as("20010104T10");
    assert!(backups(&home).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>() <= 1 << 20);
    assert_eq!(names().last().unwrap(), "20010104T10");

    home.set_settings("[backups]\nmax_megabytes = 0");
    let too_large = "it would not fit within `max_megabytes`, which is 0";
    assert_eq!(refusal(&home, &["backup", "--automatic"]), too_large);
    assert_eq!(
        json_of(&home, &["doctor"])["backups"]["warnings"],
        json!([format!("the last automatic backup failed: {too_large}")])
    );
}

#[test]
fn a_damaged_store_replaces_no_backup() {
    let home = filled();
    ok(&home, &["backup", "named.db"]);
    (0..3).for_each(|_| drop(ok(&home, &["backup", "--automatic"])));
    let all =
        || Vec::from_iter(backups(&home).iter().chain([&home.path("named.db")]).map(|it| std::fs::read(it).unwrap()));
    let before = all();
    home.query("UPDATE blobs SET data = cast(replace(data, 'words of a', 'wards of a') AS BLOB)");
    for args in [&["backup", "--automatic"][..], &["backup", "named.db", "--force"]] {
        assert!(refusal(&home, args).contains("session a: the database is damaged"));
    }
    assert!(all() == before);
}

#[test]
fn a_backup_with_sessions_that_the_store_has_lost_is_never_rotated_out() {
    let home = filled();
    ok(&home, &["backup", "--automatic"]);
    let only_copy = backups(&home).remove(0);
    std::fs::remove_file(home.database()).unwrap();
    home.sidecar().create("new", &[user("u")]);
    (0..4).for_each(|_| drop(ok(&home, &["backup", "--automatic"])));
    let warning =
        format!("{} may have what the store has lost; `threadkeep restore` takes it back", only_copy.display());
    assert_eq!(json_of(&home, &["doctor"])["backups"]["warnings"], json!([warning]));
    assert_eq!(each(&home.restore(&[])["sessions"], "sessionId"), json!(["a", "b", "new"]));
}

#[test]
fn a_backup_with_more_turns_than_an_older_copy_that_took_the_stores_place_is_kept_and_restored() {
    let home = filled();
    ok(&home, &["backup", "old.db"]);
    let mut sidecar = home.sidecar();
    sidecar.append("a", &[user("newer")]);
    sidecar.ok("session/patch", json!({"sessionId": "a", "title": "newer title"}));
    let bundle = sidecar.bundle("a");
    ok(&sidecar.close(), &["backup", "--automatic"]);
    std::fs::copy(home.path("old.db"), home.database()).unwrap();
    (0..4).for_each(|_| drop(ok(&home, &["backup", "--automatic"])));
    assert_ne!(json_of(&home, &["doctor"])["backups"]["warnings"], json!([]));

    assert_eq!(each(&home.restore(&["old.db"])["sessions"], "sessionId"), json!(["a", "b"]));
    assert_eq!(home.sidecar().bundle("a"), bundle);
    assert_eq!(json_of(&home, &["doctor"])["backups"]["warnings"], json!([]));
    ok(&home, &["backup", "--automatic"]);
    assert_eq!(backups(&home).len(), 3);
}

#[test]
fn an_erasure_and_a_purge_reach_the_backups() {
    let home = filled();
    let holders = |text: &str| {
        let all = files(&home.path("state")).into_iter();
        all.filter(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some()).count()
    };
    (0..2).for_each(|_| drop(ok(&home, &["backup", "--automatic"])));
    ok(&home, &["backup", "state/sessions.db.v1.backup"]);
    assert_eq!(holders("words of a"), 4);

    let mut sidecar = home.sidecar();
    sidecar.ok("session/erase", json!({"sessionId": "a", "entryId": "u"}));
    assert_eq!((holders("words of a"), holders("words of b")), (0, 2));
    sidecar.ok("session/delete", json!({"sessionId": "b"}));
    sidecar.ok("session/purge", json!({"all": true}));
    assert_eq!(holders("words of b"), 0);
    assert_eq!(ids_in(backups(&home).last().unwrap()), json!(["a"]));
}

#[cfg(unix)] // It needs Unix's permissions.
#[test]
fn commands_that_only_read_work_on_a_read_only_store() {
    let home = filled();
    ok(&home, &["search", "words"]);
    let mut sidecar = home.sidecar();
    sidecar.append("a", &[with(user("late"), json!({"content": "words that no index has"}))]);
    sidecar.close();
    for (path, mode) in [("state/sessions.db", 0o444), ("state", 0o555)] {
        std::fs::set_permissions(home.path(path), PermissionsExt::from_mode(mode)).unwrap();
    }
    let before = files(&home.path("state"));
    let run = |args: &[&str]| finish(home.unprivileged_command().args(args).stderr(std::process::Stdio::piped()));
    for args in [
        &["list"][..],
        &["show", "a"],
        &["stats"],
        &["scan"],
        &["export", "a", "a.bundle"],
        &["backup", "copy.db"],
        &["doctor"],
    ] {
        let ran = run(args);
        assert_eq!(ran.code, 0, "{args:?}: {ran:?}");
    }
    let hits: Value = serde_json::from_str(&run(&["search", "words", "--json"]).out).unwrap();
    let mut found: Vec<String> = serde_json::from_value(each(&hits["hits"], "entryId")).unwrap();
    found.sort();
    assert_eq!(found, ["late", "u", "u"]);
    let ranked: Value =
        serde_json::from_str(&run(&["search", "indexed word", "--match", "best", "--json"]).out).unwrap();
    assert_eq!(each(&ranked["hits"], "entryId"), json!(["late", "u", "u"]));
    let advice = "it is read-only; check that the database file and its folder are writable";
    assert_eq!(
        run(&["rename", "a", "new"]).err,
        format!("threadkeep: cannot write to {}: {advice}\n", home.database().display())
    );
    assert!(files(&home.path("state")) == before);
    std::fs::set_permissions(home.path("state"), PermissionsExt::from_mode(0o755)).unwrap();
}
