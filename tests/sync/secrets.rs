//! A secret that is erased on one machine is masked on the remote and on all others, and does not come back.

use std::collections::BTreeMap;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::machine::converge;
use crate::support::claude::{self, lines, record, saying};
use crate::support::{Sidecar, each, files_hold, user, with, write};

pub const SECRET: &str = "zq7hunter2xk9w4mv";

pub fn erase(machine: &mut Sidecar) {
    assert_eq!(machine.ok("store/erase", json!({"secret": SECRET}))["warnings"], json!([]));
}

pub fn tells(id: &str) -> Value {
    with(user(id), json!({"content": format!("{id} {SECRET}")}))
}

pub fn turn(uuid: &str, parent: &str) -> Value {
    saying(record("user", uuid, parent), json!({"content": format!("{uuid} {SECRET}")}))
}

pub fn import(machine: &mut Sidecar, transcript: &[Value]) -> String {
    machine.import_one(write(machine.home.path(&format!("{}.jsonl", claude::ID)), lines(transcript))).0
}

fn kept_lines(machine: &mut Sidecar) -> String {
    lines(machine.ok("source/read", json!({"key": claude::key()}))["lines"].as_array().unwrap())
}

fn masked_lines(transcript: &[Value]) -> String {
    lines(transcript).replace(SECRET, "[erased_________]")
}

fn heads(machine: &mut Sidecar) -> BTreeMap<String, Value> {
    machine.ids().into_iter().map(|id| (id.clone(), machine.get(&id)["head"].take())).collect()
}

#[test]
fn it_leaves_every_machine_and_sessions_that_the_eraser_never_had() {
    let remote = Remote::start();
    let [mut laptop, mut desktop, mut offline] = [(); 3].map(|()| remote.machine());
    // The last line lies in a later chunk than the first.
    let filler = json!({"type": "filler", "text": "long ".repeat(60_000)});
    let transcript = [turn("u1", ""), filler, turn("u2", "u1")];
    let id = import(&mut desktop, &transcript);
    converge(&remote, &mut [&mut desktop, &mut laptop, &mut offline]);
    desktop.create("unseen", &[tells("d1"), with(tells("d2"), json!({"partial": true}))]);
    desktop.ok("session/patch", json!({"sessionId": "unseen", "title": format!("use {SECRET}")}));
    desktop.push();
    offline.create("unsent", &[tells("o1")]);
    offline.ok("session/patch", json!({"sessionId": id, "tags": [SECRET]}));
    let before = heads(&mut desktop);

    assert!(remote.holds(SECRET));
    erase(&mut laptop);
    let report = laptop.ok("remote/push", json!({}));
    assert_eq!(report, json!({"pulled": [], "pushed": [], "erasureCount": 1, "problems": []}));
    assert!(!remote.holds(SECRET));
    let listed = laptop.ok("remote/list", json!({}));
    assert_eq!(each(&listed["sessions"], "displayTitle"), json!(["use [erased]", "u1 [erased]"]));
    assert_eq!((desktop.pull(), heads(&mut desktop)), (vec![], before));
    assert_eq!(offline.ok("remote/push", json!({}))["erasureCount"], 1);
    assert!(!remote.holds(SECRET));

    converge(&remote, &mut [&mut laptop, &mut desktop, &mut offline]);
    for mut machine in [laptop, desktop, offline] {
        assert_eq!(machine.conversations(), ["d1 [erased] d2 [erased]", "o1 [erased]", "u1 [erased] u2 [erased]"]);
        assert!(kept_lines(&mut machine) == masked_lines(&transcript));
        assert!(!files_hold(&machine.home, SECRET) && !machine.bundle(&id).contains("(replaced)"));
    }
}

#[test]
fn an_agent_that_goes_on_in_its_unmasked_file_extends_the_same_session() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| remote.machine());
    let transcript = [turn("u1", ""), turn("u2", "u1"), turn("u3", "u2")];
    let id = import(&mut desktop, &transcript[..1]);
    converge(&remote, &mut [&mut desktop, &mut laptop]);
    erase(&mut laptop);
    laptop.push();
    // The first turn comes before the desktop has heard of the erasure, and the second after.
    for count in [2, 3] {
        import(&mut desktop, &transcript[..count]);
        assert_eq!(desktop.push(), [format!("pushed {id} extended")]);
        assert!(!remote.holds(SECRET));
    }
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.conversations(), ["u1 [erased] u2 [erased] u3 [erased]"]);
    assert_eq!(kept_lines(&mut laptop), masked_lines(&transcript));
}

#[test]
fn a_pull_does_not_bring_it_back_from_a_remote_that_still_holds_it() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| remote.machine());
    let transcript = [turn("u1", ""), turn("u2", "u1")];
    let id = import(&mut desktop, &transcript[..1]);
    converge(&remote, &mut [&mut desktop, &mut laptop]);
    erase(&mut laptop);
    import(&mut desktop, &transcript);
    desktop.create("new", &[tells("d1")]);
    desktop.ok("session/patch", json!({"sessionId": id, "title": SECRET}));
    desktop.push();

    laptop.pull();
    assert_eq!(laptop.conversations(), ["d1 [erased]", "u1 [erased] u2 [erased]"]);
    assert_eq!(
        (kept_lines(&mut laptop), laptop.get(&id)["title"].take()),
        (masked_lines(&transcript), json!("[erased]"))
    );
    assert_eq!([files_hold(&laptop.home, SECRET), remote.holds(SECRET)], [false, true]);
    assert_eq!((laptop.sync(), remote.holds(SECRET)), (vec![], false));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert!(!laptop.bundle(&id).contains("(replaced)"));
}

#[test]
fn a_remote_that_is_restored_from_a_backup_loses_it_again() {
    let remote = Remote::start();
    let mut laptop = remote.machine();
    laptop.create("s", &[tells("u1")]);
    laptop.push();
    let backup = remote.backup();
    erase(&mut laptop);
    laptop.push();

    remote.restore(&backup);
    assert_eq!((laptop.sync(), remote.holds(SECRET), files_hold(&laptop.home, SECRET)), (vec![], false, false));
}

#[test]
fn a_title_that_was_cut_inside_it_is_masked_on_every_machine() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    laptop.ok("session/patch", json!({"sessionId": "s", "title": format!("use {}…", &SECRET[..12])}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    erase(&mut laptop);
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!(desktop.get("s")["title"], "use [erased]");
    assert!(!remote.holds(&SECRET[..12]) && !files_hold(&desktop.home, &SECRET[..12]));
}

#[test]
fn masked_records_from_a_bundle_travel() {
    let remote = Remote::start();
    let [mut eraser, mut laptop] = [(); 2].map(|()| remote.machine());
    eraser.create("s", &[tells("u1")]);
    erase(&mut eraser);
    laptop.import(write(laptop.home.path("s.bundle"), eraser.bundle("s")));
    converge(&remote, &mut [&mut laptop]);
    assert_eq!(laptop.bundle("s"), eraser.bundle("s"));
}
