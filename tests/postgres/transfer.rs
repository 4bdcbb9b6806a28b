//! What travels, and what does not.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::machine::{converge, moves};
use crate::relay::Relay;
use crate::server::Server;
use crate::support::{assistant, claude, config, each, files, fixture, handoff, pick, user, with, write};

const NOTHING: [&str; 0] = [];

#[test]
fn every_recorded_session_arrives_as_the_same_bundle_and_goes_back_to_its_agent() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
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
            Vec::from_iter(files(&home).into_values())
        });
        assert!(ours == theirs, "{id}");
    }
    assert_eq!([laptop.sync(), desktop.sync()].concat(), NOTHING);
}

#[test]
fn history_attributes_and_large_payloads_arrive() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    let plans = json!([{"planId": "p", "phase": "apply", "state": "running"}]);
    let fields = json!({"title": "nul \0 '; DROP TABLE x; --", "bindings": {"staffId": "st-7"}, "plans": plans});
    laptop.ok("session/create", with(json!({"sessionId": "s", "config": config(), "cwd": "/a\0b"}), fields));
    let large = with(assistant("a1"), json!({"content": claude::long_chat(1_500), "meta": {"n": u64::MAX}}));
    laptop.append("s", &[with(user("u1"), json!({"content": "\0 😀"})), large, user("u2")]);
    laptop.ok("checkpoint/create", json!({"sessionId": "s", "name": "before"}));
    laptop.append("s", &[handoff("h", json!({"keepFrom": "u2"})), user("u3")]);
    laptop.ok("session/rewind", json!({"sessionId": "s", "entryId": "h"}));
    laptop.ok("session/fork", json!({"sessionId": "s", "atEntryId": "a1"}));

    converge(&server, &mut [&mut laptop, &mut desktop]);
    assert!(desktop.snapshot("s") == laptop.snapshot("s"));
    let [ours, theirs] = [laptop, desktop].map(|mut each| each.ok("checkpoint/list", json!({"sessionId": "s"})));
    assert_eq!((&theirs, each(&theirs["checkpoints"], "name")), (&ours, json!(["before"])));
}

#[test]
fn only_the_difference_travels() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    let transcript = laptop.home.path(&format!("{}.jsonl", claude::ID));
    let (id, _) = laptop.import_one(write(&transcript, claude::long_chat(500)));
    let travelled = |from: &mut crate::support::Sidecar, to: &mut crate::support::Sidecar| {
        let relay = Relay::to(&server, usize::MAX);
        from.ok("remote/push", json!({"remote": relay.url}));
        to.ok("remote/pull", json!({"remote": relay.url}));
        assert!(from.bundles() == to.bundles());
        relay.bytes()
    };
    let first = travelled(&mut laptop, &mut desktop);
    assert!(first > 2_000_000, "{first}");

    laptop.import_one(write(&transcript, claude::long_chat(502)));
    let grown = travelled(&mut laptop, &mut desktop);
    desktop.say(&id, "one more");
    let turn = travelled(&mut desktop, &mut laptop);
    desktop.ok("session/fork", json!({"sessionId": id}));
    let fork = travelled(&mut desktop, &mut laptop);
    assert!(grown.max(turn).max(fork) < first / 50, "{first}, then {grown}, {turn} and {fork}");
}

#[test]
fn a_pulled_config_needs_consent() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    desktop.ok("session/switch", json!({"sessionId": "s"}));
    let loose = with(config(), json!({"approval": "yolo", "baseUrl": "https://gateway.example"}));
    laptop.ok("session/patch", json!({"sessionId": "s", "config": loose}));
    converge(&server, &mut [&mut laptop, &mut desktop]);

    laptop.ok("session/switch", json!({"sessionId": "s"}));
    assert_eq!(desktop.ok("session/active", json!({})), json!({"sessionId": "s", "config": config()}));
    let refusal = desktop.refusal("session/switch", json!({"sessionId": "s"}));
    assert_eq!(refusal, json!(["consentRequired", "approval", "baseUrl"]));
    let accepted = desktop.ok("session/switch", json!({"sessionId": "s", "accept": ["approval", "baseUrl"]}));
    assert_eq!(accepted["config"], loose);
}

#[test]
fn a_scope_moves_one_project_or_one_session() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    for (id, cwd) in [("a1", "/work/a"), ("a2", "/work/a/"), ("b", "/work/b"), ("private", "/home/diary")] {
        laptop.ok("session/create", json!({"sessionId": id, "cwd": cwd}));
    }
    let pushed = laptop.ok("remote/push", json!({"cwd": "/work/a"}));
    assert_eq!(moves(&pushed), ["pushed a1 created", "pushed a2 created"]);
    assert_eq!(moves(&laptop.ok("remote/sync", json!({"sessionId": "b"}))), ["pushed b created"]);
    assert_eq!(server.sql("SELECT id FROM threadkeep.sessions ORDER BY id"), "a1\na2\nb");

    assert_eq!(moves(&desktop.ok("remote/pull", json!({"sessionId": "a2"}))), ["pulled a2 created"]);
    assert_eq!(moves(&desktop.ok("remote/pull", json!({"cwd": "/work/b/"}))), ["pulled b created"]);
    assert_eq!(desktop.pull(), ["pulled a1 created"]);
    assert_eq!(desktop.refusal("remote/pull", json!({"sessionId": "private"})), json!(["notFound"]));
    let both = json!({"sessionId": "b", "cwd": "/work/b"});
    assert_eq!(desktop.refusal("remote/pull", both), json!(["invalidParams", "cwd"]));
}

#[test]
fn the_remote_is_listed_without_a_pull() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    assert_eq!(desktop.ok("remote/list", json!({})), json!({"sessions": [], "nextCursor": null}));
    assert_eq!(desktop.pull(), NOTHING);
    laptop.import(fixture("recorded/claude-code/subagent-bigoutput"));
    ["s1", "s2", "s3", "shelved"].iter().for_each(|id| laptop.create(id, &[user(&format!("about-{id}"))]));
    laptop.ok("session/patch", json!({"sessionId": "s2", "title": "Named", "cwd": "/work/a"}));
    laptop.ok("session/archive", json!({"sessionId": "shelved"}));
    laptop.push();

    let described = |session: &Value| {
        let shared = pick(session, &["sessionId", "head", "cwd", "displayTitle", "origin", "promptCount", "updatedAt"]);
        with(shared, json!({"shelf": "active", "pushedBy": "admin"}))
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
    let server = Server::start();
    let mut laptop = server.machine();
    laptop.import_one(write(laptop.home.path(&format!("{}.jsonl", claude::ID)), claude::long_chat(300)));
    laptop.send("remote/sync", json!({"workDoneToken": "t"}));
    let steps = std::iter::from_fn(|| laptop.receive().get("params").map(|params| params["value"].clone()));
    let steps = Value::from_iter(steps);
    let mut kinds = each(&steps, "kind").as_array().unwrap().clone();
    kinds.dedup();
    assert_eq!(kinds, ["begin", "report", "end"]);
    assert!(each(&steps, "percentage").as_array().unwrap().iter().filter_map(Value::as_u64).is_sorted(), "{steps}");
}
