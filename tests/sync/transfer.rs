//! What travels, and what does not.

use std::sync::Barrier;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::machine::{converge, moves};
use crate::support::{assistant, claude, config, each, files, fixture, handoff, pick, user, with, write};

const NOTHING: [&str; 0] = [];

#[test]
fn every_recorded_session_arrives_as_the_same_bundle_and_goes_back_to_its_agent() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    for agent in fixture("recorded").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|it| it.is_dir()) {
        agent.read_dir().unwrap().for_each(|case| drop(laptop.import(case.unwrap().path())));
    }
    assert_eq!(laptop.push().len(), desktop.pull().len());
    assert!(laptop.ids().len() > 25);
    assert!(laptop.bundles() == desktop.bundles());
    for id in laptop.ids() {
        assert_eq!(desktop.snapshot(&id), laptop.snapshot(&id));
        let [ours, theirs] = [&mut laptop, &mut desktop].map(|machine| {
            let (format, home) = (machine.get(&id)["origin"]["format"].take(), machine.home.path(&id));
            machine.ok("session/export", json!({"sessionId": id, "format": format, "path": home}));
            // Cline's manifest names its own place.
            let place = json!(home).to_string();
            let text = |file: &Vec<u8>| file.escape_ascii().to_string().replace(place.trim_matches('"'), "");
            Vec::from_iter(files(&home).values().map(text))
        });
        assert!(ours == theirs, "{id}");
    }
    assert_eq!([laptop.sync(), desktop.sync()].concat(), NOTHING);
}

#[test]
fn history_attributes_and_large_payloads_arrive() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    let plans = json!([{"planId": "p", "phase": "apply", "state": "running"}]);
    let fields = json!({"title": "nul \0 '; DROP TABLE x; --", "bindings": {"staffId": "st-7"}, "plans": plans});
    laptop.ok("session/create", with(json!({"sessionId": "s", "config": config(), "cwd": "/a\0b"}), fields));
    let large = with(assistant("a1"), json!({"content": claude::long_chat(1_500), "meta": {"n": u64::MAX}}));
    laptop.append("s", &[with(user("u1"), json!({"content": "\0 😀"})), large, user("u2")]);
    laptop.ok("checkpoint/create", json!({"sessionId": "s", "name": "before"}));
    laptop.append("s", &[handoff("h", json!({"keepFrom": "u2"})), user("u3")]);
    laptop.ok("session/rewind", json!({"sessionId": "s", "entryId": "h"}));
    laptop.ok("session/fork", json!({"sessionId": "s", "atEntryId": "a1"}));

    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert!(desktop.snapshot("s") == laptop.snapshot("s"));
    let [ours, theirs] = [laptop, desktop].map(|mut each| each.ok("checkpoint/list", json!({"sessionId": "s"})));
    assert_eq!((&theirs, each(&theirs["checkpoints"], "name")), (&ours, json!(["before"])));
}

#[test]
fn a_pulled_config_needs_consent() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    desktop.ok("session/switch", json!({"sessionId": "s"}));
    let loose = with(config(), json!({"approval": "yolo", "baseUrl": "https://gateway.example"}));
    laptop.ok("session/patch", json!({"sessionId": "s", "config": loose}));
    converge(&remote, &mut [&mut laptop, &mut desktop]);

    laptop.ok("session/switch", json!({"sessionId": "s"}));
    assert_eq!(desktop.ok("session/active", json!({})), json!({"sessionId": "s", "config": config()}));
    let refusal = desktop.refusal("session/switch", json!({"sessionId": "s"}));
    assert_eq!(refusal, json!(["consentRequired", "approval", "baseUrl"]));
    let accepted = desktop.ok("session/switch", json!({"sessionId": "s", "accept": ["approval", "baseUrl"]}));
    assert_eq!(accepted["config"], loose);
}

#[test]
fn a_scope_moves_one_project_or_one_session() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    for (id, cwd) in [("a1", "/work/a"), ("a2", "/work/a/"), ("b", "/work/b"), ("private", "/home/diary")] {
        laptop.ok("session/create", json!({"sessionId": id, "cwd": cwd}));
    }
    let pushed = laptop.ok("remote/push", json!({"cwd": "/work/a"}));
    assert_eq!(moves(&pushed), ["pushed a1 created", "pushed a2 created"]);
    assert_eq!(moves(&laptop.ok("remote/sync", json!({"sessionId": "b"}))), ["pushed b created"]);
    assert_eq!(remote.session_ids(), ["a1", "a2", "b"]);

    assert_eq!(moves(&desktop.ok("remote/pull", json!({"sessionId": "a2"}))), ["pulled a2 created"]);
    assert_eq!(moves(&desktop.ok("remote/pull", json!({"cwd": "/work/b/"}))), ["pulled b created"]);
    assert_eq!(desktop.pull(), ["pulled a1 created"]);
    assert_eq!(desktop.refusal("remote/pull", json!({"sessionId": "private"})), json!(["notFound"]));
    let both = json!({"sessionId": "b", "cwd": "/work/b"});
    assert_eq!(desktop.refusal("remote/pull", both), json!(["invalidParams", "cwd"]));
}

#[test]
fn the_remote_is_listed_without_a_pull() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    assert_eq!(desktop.ok("remote/list", json!({})), json!({"sessions": [], "nextCursor": null}));
    assert_eq!(desktop.pull(), NOTHING);
    laptop.import(fixture("recorded/claude-code/subagent-bigoutput"));
    ["s1", "s2", "s3", "shelved"].iter().for_each(|id| laptop.create(id, &[user(&format!("about-{id}"))]));
    laptop.ok("session/patch", json!({"sessionId": "s2", "title": "Named", "cwd": "/work/a"}));
    laptop.ok("session/archive", json!({"sessionId": "shelved"}));
    laptop.push();

    let described = |session: &Value| {
        let shared = pick(session, &["sessionId", "head", "cwd", "displayTitle", "origin", "promptCount", "updatedAt"]);
        with(shared, json!({"shelf": "active", "pushedBy": remote.pusher_name()}))
    };
    let mut expected = Vec::from_iter(laptop.list(json!({})).as_array().unwrap().iter().map(described));
    expected.sort_by_key(|each| std::cmp::Reverse(format!("{} {}", each["updatedAt"], each["sessionId"])));
    assert_eq!(desktop.all("remote/list", json!({"limit": 1}), "sessions"), json!(expected));
    for (filter, id) in [(json!({"cwd": "/work/a/"}), "s2"), (json!({"shelves": ["archived"]}), "shelved")] {
        assert_eq!(each(&desktop.all("remote/list", filter, "sessions"), "sessionId"), json!([id]));
    }
    assert_eq!(desktop.ids(), NOTHING);
}

#[test]
fn progress_runs_from_begin_to_end() {
    let remote = Remote::start();
    let mut laptop = remote.machine();
    laptop.import_one(write(laptop.home.path(&format!("{}.jsonl", claude::ID)), claude::long_chat(300)));
    laptop.send("remote/sync", json!({"workDoneToken": "t"}));
    let steps = std::iter::from_fn(|| laptop.receive().get("params").map(|params| params["value"].clone()));
    let steps = Value::from_iter(steps);
    let mut kinds = each(&steps, "kind").as_array().unwrap().clone();
    kinds.dedup();
    assert_eq!(kinds, ["begin", "report", "end"]);
    assert!(each(&steps, "percentage").as_array().unwrap().iter().filter_map(Value::as_u64).is_sorted(), "{steps}");
}

#[test]
fn sixteen_workers_push_at_once_to_an_empty_remote() {
    let remote = Remote::start();
    let mut origin = remote.machine();
    origin.create("shared", &[user("start")]);
    let (bundle, together) = (origin.bundle("shared"), Barrier::new(16));
    let mut workers: Vec<_> = (0..16).map(|_| remote.machine()).collect();
    for (number, worker) in workers.iter_mut().enumerate() {
        worker.ok("session/import", json!({"content": bundle}));
        worker.create(&format!("own-{number}"), &[]);
    }
    for turn in ["a", "b"] {
        std::thread::scope(|scope| {
            for (number, worker) in workers.iter_mut().enumerate() {
                let together = &together;
                scope.spawn(move || {
                    worker.say("shared", &format!("{turn}{number}"));
                    worker.say(&format!("own-{number}"), &format!("{turn}{number}"));
                    together.wait();
                    worker.push();
                });
            }
        });
    }
    let mut expected = Vec::from_iter((0..16).flat_map(|n| [format!("a{n} b{n}"), format!("start a{n} b{n}")]));
    expected.sort();
    origin.pull();
    assert_eq!(origin.conversations(), expected);
    converge(&remote, &mut Vec::from_iter(workers.iter_mut().take(4)));
    assert_eq!(workers[0].conversations(), expected);
}

#[test]
fn a_remote_restored_from_a_backup_is_filled_again() {
    let remote = Remote::start();
    let [mut laptop, mut desktop] = remote.sharing(&["u1"]);
    let backup = remote.backup();
    laptop.say("s", "u2");
    laptop.sync();
    remote.restore(&backup);
    desktop.create("t", &[user("other")]);
    converge(&remote, &mut [&mut desktop, &mut laptop]);
    assert_eq!(desktop.conversations(), ["other", "u1 u2"]);
}
