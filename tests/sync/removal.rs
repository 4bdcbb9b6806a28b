//! Deletes, purges and erasures travel, and what they removed does not come back.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::Remote;
use crate::machine::converge;
use crate::support::{Sidecar, claude, files, user, with, write};

const SECRET: &str = "k7f3a9c2e5b8d1";

#[test]
fn a_delete_travels_and_can_be_undone_elsewhere() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    laptop.ok("session/delete", json!({"sessionId": "s"}));
    converge(&remote, &mut [&mut desktop, &mut laptop]);
    assert_eq!(desktop.ids_on(&["trashed"]), ["s"]);
    desktop.ok("session/undelete", json!({"sessionId": "s"}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.ids_on(&["active"]), ["s"]);
}

#[test]
fn a_purged_session_is_not_brought_back_by_a_stale_machine() {
    let remote = Remote::start();
    let [mut laptop, mut desktop, mut stale] = remote.sharing(&["u1"]);
    laptop.purge("s");
    assert_eq!(laptop.pull(), [] as [&str; 0]);
    assert_eq!(laptop.push(), ["pushed s purged"]);
    assert_eq!(desktop.pull(), ["pulled s purged"]);
    stale.ok("session/patch", json!({"sessionId": "s", "title": "Renamed"}));
    assert_eq!(stale.push(), ["pulled s purged"]);
    converge(&remote, &mut [&mut laptop, &mut desktop, &mut stale]);
    assert_eq!((laptop.ids(), remote.has_records()), (vec![], false));

    desktop.create("s", &[user("anew")]);
    converge(&remote, &mut [&mut laptop, &mut desktop, &mut stale]);
    assert_eq!(stale.conversations(), ["anew"]);
}

#[test]
fn a_purge_leaves_in_the_trash_what_its_user_never_saw() {
    for is_pushed_first in [true, false] {
        let remote = Remote::start();
        let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
        desktop.say("s", "unseen");
        if is_pushed_first {
            desktop.push();
        }
        laptop.purge("s");
        converge(&remote, &mut [&mut laptop, &mut desktop]);
        assert_eq!([laptop.ids_on(&["trashed"]), laptop.conversations()], [["s"], ["u1 unseen"]]);
    }
}

#[test]
fn an_erased_secret_leaves_every_copy_and_stays_away() {
    let remote = Remote::start();
    let [mut laptop, mut desktop, mut offline] = [(); 3].map(|()| remote.machine());
    let secret = claude::saying(claude::record("user", "u1", ""), json!({"content": format!("use {SECRET}")}));
    let transcript = claude::lines(&[secret, claude::record("assistant", "a1", "u1")]);
    let import = |machine: &mut Sidecar| {
        let path = write(machine.home.path(&format!("{}.jsonl", claude::ID)), &transcript);
        machine.import_one(path).0
    };
    let id = import(&mut laptop);
    import(&mut offline);
    offline.ok("session/fork", json!({"sessionId": id}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    desktop.ok("session/fork", json!({"sessionId": id}));
    desktop.push();

    assert!(remote.holds(SECRET));
    let entry = laptop.entries(&id)[0]["id"].take();
    laptop.ok("session/erase", json!({"sessionId": id, "entryId": entry}));
    assert_eq!(laptop.ok("remote/push", json!({}))["erasureCount"], 1);
    assert!(!remote.holds(SECRET), "also a fork that the eraser never had must lose it");
    offline.push();
    assert!(!remote.holds(SECRET));

    converge(&remote, &mut [&mut laptop, &mut desktop, &mut offline]);
    import(&mut desktop);
    converge(&remote, &mut [&mut laptop, &mut desktop, &mut offline]);
    assert_eq!(laptop.conversations(), ["[erased] a1"; 3]);
    assert_eq!((remote.holds(SECRET), remote.has_files()), (false, false));
    for mut machine in [laptop, desktop, offline] {
        let stored =
            String::from_iter(files(&machine.home.path("state")).values().map(|it| String::from_utf8_lossy(it)));
        assert!(!stored.contains(SECRET) && !format!("{:?}", machine.bundles()).contains(SECRET));
    }
}

#[test]
fn an_entry_that_is_erased_while_it_streams_leaves_a_fork_that_the_eraser_never_had() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    desktop.append("s", &[with(user("reply"), json!({"content": SECRET, "partial": true}))]);
    converge(&remote, &mut [&mut desktop, &mut laptop]);
    desktop.ok("session/fork", json!({"sessionId": "s"}));
    desktop.push();
    laptop.ok("session/erase", json!({"sessionId": "s", "entryId": "reply"}));
    laptop.push();
    assert!(!remote.holds(SECRET));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
}

#[test]
fn a_purged_fork_is_not_made_again() {
    let remote = Remote::start();
    let [mut laptop, mut worker] = remote.sharing(&["u1"]);
    laptop.say("s", "laptop");
    laptop.push();
    worker.say("s", "worker");
    let fork = worker.ok("remote/push", json!({}))["pushed"][0]["forkId"].take();
    laptop.pull();
    laptop.purge(fork.as_str().unwrap());
    converge(&remote, &mut [&mut laptop, &mut worker]);
    assert_eq!(worker.conversations(), ["u1 laptop"]);
}

#[test]
fn of_two_purges_the_one_that_saw_all_prevails() {
    let remote = Remote::start();
    let [mut stale, mut desktop] = remote.sharing(&["u1"]);
    desktop.say("s", "u2");
    desktop.sync();
    [&mut stale, &mut desktop].into_iter().for_each(|machine| machine.purge("s"));
    converge(&remote, &mut [&mut stale, &mut desktop]);
    assert_eq!(desktop.ids(), [] as [&str; 0]);
}

#[test]
fn a_subagent_that_the_purge_never_saw_keeps_its_whole_tree_in_the_trash() {
    for is_pushed_first in [true, false] {
        let remote = Remote::start();
        let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
        desktop.ok("session/create", json!({"sessionId": "seen", "parentSessionId": "s"}));
        converge(&remote, &mut [&mut desktop, &mut laptop]);
        desktop.ok("session/create", json!({"sessionId": "unseen", "parentSessionId": "s"}));
        if is_pushed_first {
            desktop.push();
        }
        laptop.purge("s");
        converge(&remote, &mut [&mut laptop, &mut desktop]);
        assert_eq!([laptop.ids(), laptop.ids_on(&["trashed"])], [["s"], ["s"]]);
        laptop.ok("session/undelete", json!({"sessionId": "s"}));
        assert_eq!(laptop.snapshot("s")["subagents"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_source_that_was_dropped_for_a_secret_is_scrubbed_elsewhere_too() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&[]);
    let title = json!({"type": "ai-title", "aiTitle": format!("use {SECRET}")});
    laptop.ok("source/append", json!({"key": claude::key(), "lines": [claude::record("user", "u1", ""), title]}));
    laptop.create("t", &[user("t")]);
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    laptop.ok("session/erase", json!({"sessionId": "t", "entryId": "t", "secret": format!("use {SECRET}")}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    let stored = String::from_iter(files(&desktop.home.path("state")).values().map(|it| String::from_utf8_lossy(it)));
    assert!(!stored.contains(&format!("use {SECRET}")));
}

#[test]
fn a_prune_spares_what_another_machine_chose_to_keep() {
    for (choice, shelf) in [("session/archive", "archived"), ("session/undelete", "active")] {
        for is_pushed_first in [true, false] {
            let remote = Remote::start();
            let [mut laptop, mut desktop, mut stale] = remote.sharing(&["u1"]);
            laptop.ok("session/create", json!({"sessionId": "sub", "parentSessionId": "s"}));
            laptop.create("unwanted", &[user("u2")]);
            if choice == "session/undelete" {
                laptop.ok("session/delete", json!({"sessionId": "s"}));
            }
            converge(&remote, &mut [&mut laptop, &mut desktop, &mut stale]);
            desktop.ok(choice, json!({"sessionId": "s"}));
            let kept = desktop.bundle("s");
            if is_pushed_first {
                desktop.push();
            }

            laptop.ok("session/prune", json!({"before": "2100-01-01T00:00:00Z", "confirm": true}));
            let moves = [laptop.push(), desktop.pull()].concat();
            let way = if is_pushed_first { "pushed" } else { "pulled" };
            assert!(moves.contains(&format!("{way} s kept")), "{moves:?}");
            converge(&remote, &mut [&mut stale, &mut laptop, &mut desktop]);
            assert_eq!([laptop.ids(), laptop.ids_on(&[shelf])], [["s"], ["s"]]);
            assert_eq!(laptop.bundle("s"), kept);

            // Now the user has seen that choice.
            laptop.purge("s");
            converge(&remote, &mut [&mut laptop, &mut desktop, &mut stale]);
            assert_eq!(desktop.ids(), [] as [&str; 0]);
        }
    }
}
