//! Deletes, purges and erasures travel, and what they removed does not come back.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::converge;
use crate::server::Server;
use crate::support::{Sidecar, claude, files, user, write};

const SECRET: &str = "k7f3a9c2e5b8d1";

#[test]
fn a_delete_travels_and_can_be_undone_elsewhere() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    laptop.ok("session/delete", json!({"sessionId": "s"}));
    converge(&server, &mut [&mut desktop, &mut laptop]);
    assert_eq!(desktop.ids_on(&["trashed"]), ["s"]);
    desktop.ok("session/undelete", json!({"sessionId": "s"}));
    converge(&server, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.ids_on(&["active"]), ["s"]);
}

#[test]
fn a_purged_session_is_not_brought_back_by_a_stale_machine() {
    let server = Server::start();
    let [mut laptop, mut desktop, mut stale] = server.sharing(&["u1"]);
    laptop.purge("s");
    assert_eq!(laptop.pull(), [] as [&str; 0]);
    assert_eq!(laptop.push(), ["pushed s purged"]);
    assert_eq!(desktop.pull(), ["pulled s purged"]);
    stale.ok("session/patch", json!({"sessionId": "s", "title": "Renamed"}));
    assert_eq!(stale.push(), ["pulled s purged"]);
    converge(&server, &mut [&mut laptop, &mut desktop, &mut stale]);
    assert_eq!((laptop.ids(), server.sql("SELECT count(*) FROM threadkeep.records")), (vec![], "0".to_owned()));

    desktop.create("s", &[user("anew")]);
    converge(&server, &mut [&mut laptop, &mut desktop, &mut stale]);
    assert_eq!(stale.conversations(), ["anew"]);
}

#[test]
fn a_purge_leaves_in_the_trash_what_its_user_never_saw() {
    for is_pushed_first in [true, false] {
        let server = Server::start();
        let [mut laptop, mut desktop] = server.sharing(&["u1"]);
        desktop.say("s", "unseen");
        if is_pushed_first {
            desktop.push();
        }
        laptop.purge("s");
        converge(&server, &mut [&mut laptop, &mut desktop]);
        assert_eq!([laptop.ids_on(&["trashed"]), laptop.conversations()], [["s"], ["u1 unseen"]]);
    }
}

#[test]
fn an_erased_secret_leaves_every_copy_and_stays_away() {
    let server = Server::start();
    let [mut laptop, mut desktop, mut offline] = [(); 3].map(|()| server.machine());
    let secret = claude::saying(claude::record("user", "u1", ""), json!({"content": format!("use {SECRET}")}));
    let transcript = claude::lines(&[secret, claude::record("assistant", "a1", "u1")]);
    let import = |machine: &mut Sidecar| {
        let path = write(machine.home.path(&format!("{}.jsonl", claude::ID)), &transcript);
        machine.import_one(path).0
    };
    let id = import(&mut laptop);
    import(&mut offline);
    offline.ok("session/fork", json!({"sessionId": id}));
    converge(&server, &mut [&mut laptop, &mut desktop]);
    desktop.ok("session/fork", json!({"sessionId": id}));
    desktop.push();

    let remote_has_it = || {
        let (dump, hex) = (server.dump(), String::from_iter(SECRET.bytes().map(|byte| format!("{byte:02x}"))));
        dump.contains(SECRET) || dump.contains(&hex)
    };
    assert!(remote_has_it());
    let entry = laptop.entries(&id)[0]["id"].take();
    laptop.ok("session/erase", json!({"sessionId": id, "entryId": entry}));
    assert_eq!(laptop.ok("remote/push", json!({}))["erasureCount"], 1);
    assert!(!remote_has_it(), "also a fork that the eraser never had must lose it");
    offline.push();
    assert!(!remote_has_it());

    converge(&server, &mut [&mut laptop, &mut desktop, &mut offline]);
    import(&mut desktop);
    converge(&server, &mut [&mut laptop, &mut desktop, &mut offline]);
    assert_eq!(laptop.conversations(), ["[erased] a1"; 3]);
    assert_eq!((remote_has_it(), server.sql("SELECT count(*) FROM threadkeep.chunks")), (false, "0".to_owned()));
    for mut machine in [laptop, desktop, offline] {
        let stored =
            String::from_iter(files(&machine.home.path("state")).values().map(|it| String::from_utf8_lossy(it)));
        assert!(!stored.contains(SECRET) && !format!("{:?}", machine.bundles()).contains(SECRET));
    }
}

#[test]
fn a_purged_fork_is_not_made_again() {
    let server = Server::start();
    let [mut laptop, mut worker] = server.sharing(&["u1"]);
    laptop.say("s", "laptop");
    laptop.push();
    worker.say("s", "worker");
    let fork = worker.ok("remote/push", json!({}))["pushed"][0]["forkId"].take();
    laptop.pull();
    laptop.purge(fork.as_str().unwrap());
    converge(&server, &mut [&mut laptop, &mut worker]);
    assert_eq!(worker.conversations(), ["u1 laptop"]);
}

#[test]
fn of_two_purges_the_one_that_saw_all_prevails() {
    let server = Server::start();
    let [mut stale, mut desktop] = server.sharing(&["u1"]);
    desktop.say("s", "u2");
    desktop.sync();
    [&mut stale, &mut desktop].into_iter().for_each(|machine| machine.purge("s"));
    converge(&server, &mut [&mut stale, &mut desktop]);
    assert_eq!(desktop.ids(), [] as [&str; 0]);
}

#[test]
fn a_subagent_that_the_purge_never_saw_keeps_its_whole_tree_in_the_trash() {
    for is_pushed_first in [true, false] {
        let server = Server::start();
        let [mut laptop, mut desktop] = server.sharing(&["u1"]);
        desktop.ok("session/create", json!({"sessionId": "seen", "parentSessionId": "s"}));
        converge(&server, &mut [&mut desktop, &mut laptop]);
        desktop.ok("session/create", json!({"sessionId": "unseen", "parentSessionId": "s"}));
        if is_pushed_first {
            desktop.push();
        }
        laptop.purge("s");
        converge(&server, &mut [&mut laptop, &mut desktop]);
        assert_eq!([laptop.ids(), laptop.ids_on(&["trashed"])], [["s"], ["s"]]);
        laptop.ok("session/undelete", json!({"sessionId": "s"}));
        assert_eq!(laptop.snapshot("s")["subagents"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_source_that_was_dropped_for_a_secret_is_scrubbed_elsewhere_too() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&[]);
    let title = json!({"type": "ai-title", "aiTitle": format!("use {SECRET}")});
    laptop.ok("source/append", json!({"key": claude::key(), "lines": [claude::record("user", "u1", ""), title]}));
    laptop.create("t", &[user("t")]);
    converge(&server, &mut [&mut laptop, &mut desktop]);
    laptop.ok("session/erase", json!({"sessionId": "t", "entryId": "t", "secret": format!("use {SECRET}")}));
    converge(&server, &mut [&mut laptop, &mut desktop]);
    let stored = String::from_iter(files(&desktop.home.path("state")).values().map(|it| String::from_utf8_lossy(it)));
    assert!(!stored.contains(&format!("use {SECRET}")));
}

#[test]
fn a_prune_spares_what_another_machine_chose_to_keep() {
    for (choice, shelf) in [("session/archive", "archived"), ("session/undelete", "active")] {
        for is_pushed_first in [true, false] {
            let server = Server::start();
            let [mut laptop, mut desktop, mut stale] = server.sharing(&["u1"]);
            laptop.ok("session/create", json!({"sessionId": "sub", "parentSessionId": "s"}));
            laptop.create("unwanted", &[user("u2")]);
            if choice == "session/undelete" {
                laptop.ok("session/delete", json!({"sessionId": "s"}));
            }
            converge(&server, &mut [&mut laptop, &mut desktop, &mut stale]);
            desktop.ok(choice, json!({"sessionId": "s"}));
            let kept = desktop.bundle("s");
            if is_pushed_first {
                desktop.push();
            }

            laptop.ok("session/prune", json!({"before": "2100-01-01T00:00:00Z", "confirm": true}));
            let moves = [laptop.push(), desktop.pull()].concat();
            let way = if is_pushed_first { "pushed" } else { "pulled" };
            assert!(moves.contains(&format!("{way} s kept")), "{moves:?}");
            converge(&server, &mut [&mut stale, &mut laptop, &mut desktop]);
            assert_eq!([laptop.ids(), laptop.ids_on(&[shelf])], [["s"], ["s"]]);
            assert_eq!(laptop.bundle("s"), kept);

            // Now the user has seen that choice.
            laptop.purge("s");
            converge(&server, &mut [&mut laptop, &mut desktop, &mut stale]);
            assert_eq!(desktop.ids(), [] as [&str; 0]);
        }
    }
}
