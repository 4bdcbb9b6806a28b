//! Machines that push before each other's files have arrived. With a server, the second would have seen the first.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::converge;
use crate::shared_folder::SharedFolder;
use crate::support::goose::{self, Goose};
use crate::support::{Sidecar, claude, config, each, pick, texts, user, with, write};
use crate::sync::secrets::{SECRET, erase, tells};

/// Each machine pushes to the folder as it is now, and only then do their files meet.
fn push_apart(folder: &SharedFolder, machines: [&mut Sidecar; 2]) {
    let before = folder.backup();
    let results = machines.map(|machine| {
        folder.restore(&before);
        machine.push();
        folder.files()
    });
    folder.clear();
    results.iter().for_each(|files| folder.add(files));
}

#[test]
fn the_first_turn_to_be_pushed_keeps_the_id_and_the_other_is_a_fork() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    desktop.say("s", "desktop");
    laptop.say("s", "laptop");
    push_apart(&folder, [&mut laptop, &mut desktop]);

    // It takes neither of the two to sort it out.
    let mut third = folder.machine();
    third.pull();
    assert_eq!(third.conversations(), ["u1 desktop", "u1 laptop"]);
    assert_eq!(texts(&third.entries("s")), ["u1", "laptop"]);
    converge(&folder, &mut [&mut desktop, &mut laptop, &mut third]);
    assert_eq!(desktop.conversations(), ["u1 desktop", "u1 laptop"]);
}

#[test]
fn two_machines_that_sort_it_out_at_once_make_one_fork() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    laptop.say("s", "laptop");
    desktop.say("s", "desktop");
    push_apart(&folder, [&mut laptop, &mut desktop]);
    desktop.say("s", "more");
    push_apart(&folder, [&mut laptop, &mut desktop]);
    converge(&folder, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.conversations(), ["u1 desktop more", "u1 laptop"]);
}

#[test]
fn a_rename_and_a_new_config_beside_a_turn_are_no_divergence() {
    for is_turn_first in [true, false] {
        let folder = SharedFolder::start();
        let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
        let other = with(config(), json!({"model": "model-b"}));
        laptop.say("s", "u2");
        desktop.ok("session/patch", json!({"sessionId": "s", "title": "Renamed", "config": other}));
        push_apart(&folder, if is_turn_first { [&mut laptop, &mut desktop] } else { [&mut desktop, &mut laptop] });
        converge(&folder, &mut [&mut laptop, &mut desktop]);
        assert_eq!(laptop.conversations(), ["u1 u2"]);
        assert_eq!(pick(&laptop.get("s"), &["title", "config"]), json!({"title": "Renamed", "config": other}));
    }
}

#[test]
fn a_subagent_goes_with_the_continuation_that_started_it() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    for (machine, name) in [(&mut laptop, "laptop"), (&mut desktop, "desktop")] {
        machine.say("s", name);
        machine.ok("session/create", json!({"sessionId": format!("of-{name}"), "parentSessionId": "s"}));
    }
    push_apart(&folder, [&mut laptop, &mut desktop]);
    converge(&folder, &mut [&mut laptop, &mut desktop]);

    let fork = laptop.ids().into_iter().find(|id| id != "s").unwrap();
    let parents = ["of-laptop", "of-desktop"].map(|id| laptop.get(id)["parentSessionId"].take());
    assert_eq!(json!(parents), json!(["s", fork]));
}

#[test]
fn one_transcript_that_both_have_imported_is_one_session() {
    let folder = SharedFolder::start();
    let mut machines = [4, 8].map(|turns| {
        let mut machine = folder.machine();
        machine.import_one(write(machine.home.path(&format!("{}.jsonl", claude::ID)), claude::long_chat(turns)));
        machine
    });
    let longer = machines[1].bundles();
    push_apart(&folder, machines.each_mut());
    converge(&folder, &mut machines.each_mut());
    assert!(machines[0].bundles() == longer);
}

#[test]
fn two_goose_sessions_with_one_id_stay_two() {
    let folder = SharedFolder::start();
    let mut machines = [("laptop", 0), ("desktop", 600)].map(|(prompt, later)| {
        let mut machine = folder.machine();
        let created = goose::MORNING + later;
        Goose::install(&machine.home).start(goose::FIRST, created, &goose::turn(prompt, created));
        machine.import_agents();
        machine
    });
    push_apart(&folder, machines.each_mut());
    converge(&folder, &mut machines.each_mut());
    assert_eq!(machines[0].conversations(), ["desktop re desktop", "laptop re laptop"]);
    assert_eq!(each(&machines[0].list(json!({})), "forkedFrom"), json!([null, null]));
}

#[test]
fn a_turn_that_a_purge_never_saw_goes_to_the_trash() {
    for is_purge_first in [true, false] {
        let folder = SharedFolder::start();
        let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
        laptop.purge("s");
        desktop.say("s", "unseen");
        push_apart(&folder, if is_purge_first { [&mut laptop, &mut desktop] } else { [&mut desktop, &mut laptop] });
        converge(&folder, &mut [&mut laptop, &mut desktop]);
        assert_eq!([laptop.ids_on(&["trashed"]), laptop.conversations()], [["s"], ["u1 unseen"]]);
    }
}

#[test]
fn a_secret_in_a_file_that_comes_after_its_erasure_leaves_the_folder() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    desktop.create("late", &[tells("d1"), user("d2")]);
    let late = folder.held_back(|| desktop.push());
    erase(&mut laptop);
    laptop.push();
    folder.add(&late);

    assert!(folder.holds(SECRET));
    laptop.sync();
    assert_eq!(laptop.conversations(), ["d1 [erased] d2", "u1"]);
    assert!(!folder.holds(SECRET));
    converge(&folder, &mut [&mut laptop, &mut desktop]);
}

#[test]
fn a_late_turn_does_not_keep_the_start_of_an_erased_first_prompt() {
    // What a list shows of the prompt ends inside the secret.
    let filler = "word ".repeat(13);
    for is_whole_entry in [true, false] {
        let folder = SharedFolder::start();
        let [mut laptop, mut desktop] = [(); 2].map(|()| folder.machine());
        laptop.create("s", &[with(user("u1"), json!({"content": format!("{filler}{SECRET} and more")}))]);
        converge(&folder, &mut [&mut laptop, &mut desktop]);
        desktop.say("s", "u2");
        let late = folder.held_back(|| desktop.push());
        if is_whole_entry {
            laptop.ok("session/erase", json!({"sessionId": "s", "entryId": "u1"}));
        } else {
            erase(&mut laptop);
        }
        laptop.push();
        folder.add(&late);

        assert!(folder.holds(&SECRET[..12]));
        laptop.sync();
        assert!(!folder.holds(&SECRET[..12]), "whole entry: {is_whole_entry}");
        converge(&folder, &mut [&mut laptop, &mut desktop]);
        let left = if is_whole_entry { "[erased]".to_owned() } else { format!("{filler}[erased] and more") };
        assert_eq!(laptop.conversations(), [format!("{left} u2")]);
        let listed = laptop.ok("remote/list", json!({}))["sessions"].take();
        assert_eq!(each(&listed, "displayTitle"), each(&laptop.list(json!({})), "displayTitle"));
    }
}

#[test]
fn an_erasure_removes_the_scratch_store_of_a_killed_sync() {
    let folder = SharedFolder::start();
    let [mut laptop] = folder.sharing(&["u1"]);
    let left = write(laptop.home.database().with_file_name(".threadkeep-killed.tmp").join("rival.db"), SECRET);
    erase(&mut laptop);
    laptop.push();
    assert!(!left.exists());
}

#[test]
fn files_that_a_tool_brings_back_do_not_undo_a_purge() {
    let folder = SharedFolder::start();
    let [mut laptop, mut desktop] = folder.sharing(&["purged words"]);
    let before = folder.backup();
    laptop.purge("s");
    laptop.push();
    folder.add(&before);
    assert_eq!((folder.machine().pull(), desktop.sync()), (vec![], vec!["pulled s purged".to_owned()]));
    assert!(!folder.holds("purged words"));
}
