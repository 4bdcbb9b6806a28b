//! Files that are late, cut short, damaged or doubled, and folders that are empty or not there.

use std::fs;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::machine::{converge, moves};
use crate::packs;
use crate::shared_folder::SharedFolder;
use crate::support::{Home, Sidecar, claude, eventually, files, user, write};
use crate::sync::commands::run;

fn pull_while_waiting(machine: &mut Sidecar) -> Value {
    let report = machine.ok("remote/pull", json!({}));
    assert_eq!(moves(&report), [] as [&str; 0]);
    report["waiting"].clone()
}

#[test]
fn a_file_that_is_cut_short_or_damaged_is_waited_for() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    laptop.say("s", "u2");
    let (name, whole) = folder.held_back(|| laptop.push()).pop_first().unwrap();

    for at in (0..whole.len()).step_by(97).chain([whole.len() - 1]) {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        // Some tools make the file at its full size, and then fill it.
        let half_filled = [&whole[..at], &vec![0xAA; whole.len() - at]].concat();
        for bytes in [whole[..at].to_vec(), flipped, half_filled].into_iter().filter(|bytes| *bytes != whole) {
            write(folder.path().join(&name), bytes);
            assert_eq!(pull_while_waiting(&mut desktop), json!({"fileCount": 1, "sessionCount": 0}), "at {at}");
        }
    }
    assert_eq!(run(&desktop.home, &["sync"]), (0, "Waiting for the rest of 1 file to arrive in the folder.".into()));
    write(folder.path().join(name), whole);
    assert_eq!(desktop.pull(), ["pulled s extended"]);
    assert_eq!(desktop.conversations(), ["u1 u2"]);
}

#[test]
fn a_turn_that_overtakes_the_one_before_waits_for_it() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    let start = folder.backup();
    let [first, second] = ["u2", "u3"].map(|turn| {
        laptop.say("s", turn);
        folder.added_by(|| laptop.push())
    });
    folder.restore(&start);
    folder.add(&second);
    assert_eq!(pull_while_waiting(&mut desktop), json!({"fileCount": 0, "sessionCount": 1}));
    folder.add(&first);
    assert_eq!(desktop.pull(), ["pulled s extended"]);
    assert_eq!(desktop.conversations(), ["u1 u2 u3"]);
}

#[test]
fn a_conflict_copy_counts_as_its_file_and_other_files_are_left_alone() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    laptop.say("s", "u2");
    let (name, bytes) = folder.held_back(|| laptop.push()).pop_first().unwrap();
    let stem = name.file_stem().unwrap().display();
    write(folder.path().join(&name), &bytes[..100]);
    write(folder.path().join(format!("{stem}.sync-conflict-20260102-030405-ABCDEFG.age")), &bytes);
    write(folder.path().join(format!("{stem} (conflicted copy).age")), &bytes);
    let others = [".DS_Store", "notes.txt", ".stfolder/marker", &format!(".syncthing.{stem}.age.tmp")];
    let others = others.map(|name| write(folder.path().join(name), "not ours"));
    assert_eq!(desktop.ok("remote/pull", json!({})).get("waiting"), None);
    assert_eq!(desktop.conversations(), ["u1 u2"]);

    desktop.purge("s");
    desktop.push();
    others.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert!(!folder.has_records());
}

#[test]
fn an_emptied_folder_deletes_nothing_and_is_filled_again() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    let bundles = laptop.bundles();
    folder.clear();
    assert_eq!((desktop.pull(), desktop.bundles()), (vec![], bundles.clone()));
    assert_eq!(desktop.sync(), ["pushed s created"]);
    converge(&folder, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.bundles(), bundles);
}

#[test]
fn a_file_that_is_lost_for_good_is_made_up_for_by_a_machine_that_has_its_turns() {
    let folder = SharedFolder::start();
    let [mut laptop] = folder.sharing(&["u1"]);
    let [lost, _] = ["u2", "u3"].map(|turn| {
        laptop.say("s", turn);
        folder.added_by(|| laptop.push())
    });
    lost.keys().for_each(|name| fs::remove_file(folder.path().join(name)).unwrap());
    assert_eq!(laptop.sync(), ["pushed s extended"]);
    let mut newcomer = folder.machine();
    assert_eq!(newcomer.ok("remote/pull", json!({})).get("waiting"), None);
    assert_eq!(newcomer.conversations(), ["u1 u2 u3"]);
}

#[test]
fn a_folder_that_is_not_mounted_is_an_error_and_is_not_made() {
    let mut folder = SharedFolder::start();
    let [mut laptop] = folder.sharing(&["u1"]);
    folder.go_offline();
    let expected = format!(
        "the folder {}: is not there any more; mount its drive, or make the folder to have it filled again",
        folder.url()
    );
    for method in ["remote/push", "remote/pull", "remote/sync", "remote/list"] {
        let error = laptop.error(method, json!({}));
        assert_eq!(json!([error["data"]["kind"], error["message"]]), json!(["remote", expected]));
    }
    let on_missing_drive = folder.beside("no drive/threadkeep");
    assert_eq!(laptop.refusal("remote/push", json!({"remote": on_missing_drive})), json!(["remote"]));
    assert!(!folder.path().exists() && !folder.beside("no drive").exists());
    assert_eq!(laptop.conversations(), ["u1"]);
}

#[test]
fn the_first_sync_makes_a_folder_in_the_home() {
    let mut laptop = Sidecar::start();
    laptop.create("s", &[user("u1")]);
    let (status, printed) = run(&laptop.home, &["pull", "--remote", "~/Sync/threadkeep"]);
    assert!(status == 1 && printed.ends_with("is not there; the first push or sync makes it"), "{printed}");
    assert_eq!(run(&laptop.home, &["sync", "--remote", "~/Sync/threadkeep"]).0, 0);

    let mut desktop = Sidecar::start();
    desktop.ok("remote/pull", json!({"remote": laptop.home.path("Sync/threadkeep")}));
    assert_eq!(desktop.bundles(), laptop.bundles());
}

#[test]
fn a_lost_or_damaged_index_is_made_again() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    let index_of = |home: &Home| {
        let is_index = |name: &str| name.contains("-folder-") && !name.ends_with("-lock") && !name.ends_with("-wal");
        let name = files(&home.path("state")).into_keys().find(|name| is_index(name.to_str().unwrap()));
        home.path("state").join(name.unwrap())
    };
    fs::remove_file(index_of(&laptop.home)).unwrap();
    write(index_of(&desktop.home), "this is no database, and it is long enough for SQLite to say so");
    laptop.say("s", "u2");
    assert_eq!([laptop.sync(), desktop.sync()], [["pushed s extended"], ["pulled s extended"]]);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let (mut laptop, folder) = (Sidecar::start(), SharedFolder::start());
    laptop.create("s", &[user("u1")]);
    let (bytes, remote) = (b"threadkeep pack 2\nwhatever comes next", json!({"remote": folder.url()}));
    write(folder.path().join(packs::name_of(bytes)), bytes);
    let message = laptop.error("remote/sync", remote)["message"].take();
    assert!(message.as_str().unwrap().ends_with("was written by a newer Threadkeep; upgrade this one"), "{message}");
    assert_eq!(folder.files().len(), 1);
}

#[test]
fn a_push_that_is_killed_leaves_nothing_that_counts() {
    let folder = SharedFolder::start();
    let mut laptop = folder.machine();
    laptop.import_one(write(laptop.home.path(&format!("{}.jsonl", claude::ID)), claude::long_chat(1_500)));
    let (bundles, home) = (laptop.bundles(), laptop.home.clone());
    laptop.send("remote/push", json!({}));
    eventually(|| fs::read_dir(folder.path()).unwrap().next().map(drop).ok_or("the push has not begun"));
    laptop.kill();

    let mut witness = folder.machine();
    assert_eq!(witness.ok("remote/pull", json!({})).get("waiting"), None);
    assert!(witness.ids().is_empty() || witness.bundles() == bundles);
    converge(&folder, &mut [&mut home.sidecar(), &mut witness]);
    assert!(witness.bundles() == bundles);
    assert_eq!(folder.packs().len(), 1);
}

#[test]
fn doctor_finds_a_file_that_has_rotted_and_the_next_push_mends_it() {
    let folder = SharedFolder::start();
    let [mut laptop] = folder.sharing(&["u1"]);
    let (name, mut bytes) = folder.files().pop_first().unwrap();
    let path = folder.path().join(name);
    let modified = path.metadata().unwrap().modified().unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::File::options().write(true).open(write(&path, bytes)).unwrap().set_modified(modified).unwrap();

    let (status, findings) = run(&laptop.home, &["doctor"]);
    assert!(status == 1 && findings.contains("cut short or damaged"), "{findings}");
    assert_eq!(laptop.push(), ["pushed s created"]);
    assert_eq!(folder.machine().pull(), ["pulled s created"]);
}

#[cfg(unix)]
#[test]
fn a_machine_that_may_only_read_the_folder_can_pull() {
    use std::os::unix::fs::PermissionsExt;

    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    laptop.say("s", "laptop");
    desktop.say("s", "desktop");
    let apart = folder.held_back(|| laptop.push());
    desktop.push();
    folder.add(&apart);
    let set_mode = |mode| {
        for path in [folder.beside(""), folder.path()] {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    set_mode(0o555);

    let home = folder.home("");
    let mut reader = home.spawn(home.unprivileged_command()).initialized(json!({}));
    assert_eq!(reader.pull(), ["pulled s created"]);
    reader.create("t", &[]);
    let message = reader.error("remote/push", json!({}))["message"].take();
    set_mode(0o755);
    assert!(message.as_str().unwrap().contains("cannot be written: Permission denied"), "{message}");
}
