//! Two machines that change one session.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::Remote;
use crate::machine::converge;
use crate::support::{assistant, claude, config, pick, texts, with, write};

#[test]
fn both_continuations_stay_and_one_is_a_fork() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    laptop.say("s", "laptop");
    desktop.say("s", "desktop");
    desktop.ok("checkpoint/create", json!({"sessionId": "s", "name": "mine"}));
    laptop.push();

    let report = desktop.ok("remote/sync", json!({}));
    let fork = report["pulled"][0]["forkId"].as_str().unwrap();
    let pulled = json!([{"sessionId": "s", "status": "forked", "forkId": fork}]);
    let pushed = json!([{"sessionId": fork, "status": "created"}]);
    assert_eq!(report, json!({"pulled": pulled, "pushed": pushed, "erasureCount": 0, "problems": []}));

    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!([texts(&laptop.entries("s")), texts(&laptop.entries(fork))], [["u1", "laptop"], ["u1", "desktop"]]);
    assert_eq!(laptop.get(fork)["forkedFrom"], json!({"sessionId": "s", "entryId": "u1"}));
    assert_eq!(laptop.ok("checkpoint/list", json!({"sessionId": "s"}))["checkpoints"], json!([]));
    laptop.ok("checkpoint/restore", json!({"sessionId": fork, "name": "mine"}));

    laptop.say(fork, "on");
    desktop.say("s", "off");
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!(desktop.conversations(), ["u1 desktop on", "u1 laptop off"]);
}

#[test]
fn a_worker_that_only_pushes_keeps_its_session_and_extends_one_fork() {
    let remote = Remote::start();
    let [mut laptop, mut worker] = remote.sharing(&["u1"]);
    laptop.say("s", "laptop");
    laptop.push();
    for turn in ["w1", "w2", "w3"] {
        worker.say("s", turn);
        assert_eq!(worker.push()[0], "pushed s forked");
    }
    assert_eq!(texts(&worker.entries("s")), ["u1", "w1", "w2", "w3"]);
    converge(&remote, &mut [&mut laptop, &mut worker]);
    assert_eq!(laptop.conversations(), ["u1 laptop", "u1 w1 w2 w3"]);
}

#[test]
fn a_rename_or_a_new_config_beside_a_turn_is_no_divergence() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    let other = with(config(), json!({"model": "model-b"}));
    laptop.say("s", "u2");
    desktop.ok("session/patch", json!({"sessionId": "s", "title": "Renamed", "config": other}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    laptop.ok("session/patch", json!({"sessionId": "s", "config": config(), "persona": "reviewer"}));
    desktop.say("s", "u3");
    converge(&remote, &mut [&mut laptop, &mut desktop]);

    assert_eq!(laptop.conversations(), ["u1 u2 u3"]);
    let expected = json!({"title": "Renamed", "persona": "reviewer", "config": config()});
    assert_eq!(pick(&desktop.get("s"), &["title", "persona", "config"]), expected);
}

#[test]
fn of_two_configs_the_last_to_sync_stands() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    for (machine, model) in [(&mut laptop, "first"), (&mut desktop, "last")] {
        machine.ok("session/patch", json!({"sessionId": "s", "config": with(config(), json!({"model": model}))}));
    }
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!((laptop.ids(), laptop.get("s")["config"]["model"].take()), (vec!["s".to_owned()], json!("last")));
}

#[test]
fn machines_that_import_one_transcript_at_different_lengths_agree() {
    let remote = Remote::start();
    let mut machines = [4, 8, 6].map(|turns| {
        let mut machine = remote.machine();
        machine.import_one(write(machine.home.path(&format!("{}.jsonl", claude::ID)), claude::long_chat(turns)));
        machine
    });
    let longest = machines[1].bundles();
    converge(&remote, &mut machines.each_mut());
    assert_eq!(machines[0].bundles(), longest);
}

#[test]
fn consent_goes_with_the_fork() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = ["laptop", "desktop"].map(|prompt| {
        let mut machine = remote.machine();
        machine.ok("session/create", json!({"sessionId": "s", "config": with(config(), json!({"approval": "yolo"}))}));
        machine.say("s", prompt);
        machine
    });
    laptop.push();
    let fork = desktop.ok("remote/pull", json!({}))["pulled"][0]["forkId"].take();
    desktop.ok("session/switch", json!({"sessionId": fork}));
    assert_eq!(desktop.refusal("session/switch", json!({"sessionId": "s"})), json!(["consentRequired", "approval"]));
}

#[test]
fn a_reply_that_is_synced_while_it_streams_ends_as_one_finished_entry_everywhere() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    let reply = |text: &str, partial: bool| with(assistant("reply"), json!({"content": text, "partial": partial}));
    laptop.append("s", &[reply("One", true)]);
    for (text, partial) in [("One two", true), ("One two three", true), ("Done", false)] {
        laptop.ok("session/revise", json!({"sessionId": "s", "entryId": "reply", "entry": reply(text, partial)}));
        laptop.push();
        // The desktop still has the earlier state, and offers it.
        desktop.push();
        converge(&remote, &mut [&mut laptop, &mut desktop]);
        assert_eq!(desktop.conversations(), [format!("u1 {text}")]);
    }
    assert!(!desktop.bundle("s").contains("One"));
}
