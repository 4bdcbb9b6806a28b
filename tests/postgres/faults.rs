//! Crashes, cut connections, crowds, and a remote that is not what it should be.

use std::net::TcpListener;
use std::sync::Barrier;

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::machine::converge;
use crate::relay::{Relay, url_at};
use crate::server::Server;
use crate::support::{claude, eventually, fixture, texts, user, write};

#[test]
fn a_server_killed_in_mid_push_leaves_both_sides_whole() {
    let mut server = Server::start();
    let [mut laptop] = server.sharing(&["u1"]);
    // By the time of the files, the push has written its records.
    server.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
         CREATE TRIGGER stall AFTER INSERT ON threadkeep.chunks EXECUTE FUNCTION stall()",
    );
    laptop.say("s", "u2");
    laptop.import(fixture("recorded/claude-code/subagent-bigoutput"));
    let (there, here) = (server.dump(), laptop.bundles());

    laptop.send("remote/push", json!({}));
    let backend = eventually(|| server.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'").parse());
    kill_process(Pid::from_raw(backend).unwrap(), Signal::KILL).unwrap();
    server.crash();
    let error = laptop.receive()["error"].take();
    assert_eq!(error["data"], json!({"kind": "remote"}));
    assert!(error["message"].as_str().unwrap().ends_with("both sides are whole, so try again"), "{error}");
    assert_eq!(laptop.refusal("remote/push", json!({})), json!(["remote"]));

    server.restart(&[], "");
    assert!(server.dump() == there && laptop.bundles() == here);
    server.sql("DROP TRIGGER stall ON threadkeep.chunks");
    converge(&server, &mut [&mut laptop]);
    assert!(laptop.bundles() == here);
}

#[test]
fn a_connection_cut_at_any_point_moves_all_or_nothing() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    laptop.say("s", "u2");
    laptop.import(fixture("recorded/claude-code/subagent-bigoutput"));
    let (before, after) = (desktop.bundles(), laptop.bundles());
    let remote_now = || {
        let mut witness = server.machine();
        witness.pull();
        witness.bundles()
    };

    // The steps are shorter than the exchange after a commit, so that one cut loses only the answer.
    let mut outcomes = Vec::new();
    for limit in (0..).step_by(499) {
        let Err(error) = laptop.call("remote/push", json!({"remote": Relay::to(&server, limit).url})) else { break };
        assert_eq!(error["data"]["kind"], "remote", "{error}");
        outcomes.push(server.sql("SELECT count(*), (SELECT count(*) FROM threadkeep.chunks) FROM threadkeep.records"));
        if outcomes.len() == 1 || outcomes[outcomes.len() - 2] != outcomes[outcomes.len() - 1] {
            assert!([&before, &after].contains(&&remote_now()), "cut at {limit}");
        }
    }
    assert!(outcomes.len() > 20 && remote_now() == after);

    for limit in (0..).step_by(1_499) {
        let pulled = desktop.call("remote/pull", json!({"remote": Relay::to(&server, limit).url}));
        assert!([&before, &after].contains(&&desktop.bundles()), "cut at {limit}");
        let Err(error) = pulled else { break };
        assert_eq!(error["data"]["kind"], "remote", "{error}");
    }
    converge(&server, &mut [&mut laptop, &mut desktop]);
    assert!(desktop.bundles() == after);
}

#[test]
fn a_server_that_never_answers_holds_up_no_local_call() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut laptop = crate::support::Sidecar::start();
    laptop.create("s", &[user("u1")]);
    let remote = format!("{}?connect_timeout=600", url_at(&silent));
    let push = laptop.send("remote/push", json!({"remote": remote, "sessionId": "s"}));
    let _connection = silent.accept().unwrap();

    laptop.say("s", "u2");
    assert_eq!(texts(&laptop.window("s")), ["u1", "u2"]);
    laptop.send_line(json!({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": push}}).to_string());
    assert_eq!(laptop.receive()["error"]["data"]["kind"], "cancelled");

    let error = laptop.error("remote/push", json!({"remote": format!("{}?connect_timeout=1", url_at(&silent))}));
    assert_eq!(error["data"], json!({"kind": "remote"}));
    assert!(error["message"].as_str().unwrap().contains(&silent.local_addr().unwrap().to_string()), "{error}");
}

#[test]
fn sixteen_workers_make_the_schema_and_push_at_once() {
    let server = Server::start();
    let mut origin = server.machine();
    origin.create("shared", &[user("start")]);
    let (bundle, together) = (origin.bundle("shared"), Barrier::new(16));
    let mut workers: Vec<_> = (0..16).map(|_| server.machine()).collect();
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
    converge(&server, &mut Vec::from_iter(workers.iter_mut().take(4)));
    assert_eq!(workers[0].conversations(), expected);
}

#[test]
fn an_altered_session_is_refused_and_the_others_arrive() {
    let of_bad = "session IN (SELECT key FROM threadkeep.sessions WHERE id <> 'good')";
    let server = Server::start();
    let mut laptop = server.machine();
    laptop.create("good", &[user("u1")]);
    let transcript = write(laptop.home.path(&format!("{}.jsonl", claude::ID)), claude::chat(&["yes"]));
    let (bad, _) = laptop.import_one(transcript);
    laptop.push();
    let sound = server.dump();
    for alteration in [
        "UPDATE threadkeep.records SET data = replace(encode(data, 'escape'), 'yes', 'nay')::bytea WHERE entry > '' AND",
        "UPDATE threadkeep.records SET size = 2000000000 WHERE",
        "UPDATE threadkeep.records SET header = '{' WHERE",
        "DELETE FROM threadkeep.records WHERE seq = 1 AND",
        "UPDATE threadkeep.attributes SET attribute = replace(attribute, 'shop', 'shed') WHERE",
        "UPDATE threadkeep.sources SET info = replace(info, '\"path\":\"', '\"path\":\"../') WHERE",
        "UPDATE threadkeep.chunks SET data = set_byte(data, 20, 0) WHERE",
        "DELETE FROM threadkeep.chunks WHERE",
    ] {
        server.restore(&sound);
        server.sql(&format!("{alteration} {of_bad}"));
        let mut desktop = server.machine();
        let data = desktop.error("remote/pull", json!({}))["data"].take();
        let found = json!([data["kind"], data["pulled"], crate::support::each(&data["problems"], "sessionId")]);
        assert_eq!(found, json!(["syncFailed", [{"sessionId": "good", "status": "created"}], [bad]]), "{alteration}");
        assert_eq!(desktop.ids(), ["good"]);
    }
}

#[test]
fn a_newer_schema_is_refused_and_left_alone() {
    let server = Server::start();
    let [mut laptop] = server.sharing(&["u1"]);
    laptop.say("s", "u2");
    server.sql("UPDATE threadkeep.version SET version = 99");
    let before = server.dump();
    let expected = format!("the remote 127.0.0.1:{}/postgres: its schema has version 99", server.port);
    for method in ["remote/push", "remote/pull", "remote/list"] {
        let error = laptop.error(method, json!({}));
        assert!(error["message"].as_str().unwrap().starts_with(&expected), "{error}");
    }
    assert_eq!(server.dump(), before);
}

#[test]
fn a_remote_restored_from_a_backup_is_filled_again() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    let backup = server.dump();
    laptop.say("s", "u2");
    laptop.sync();
    server.restore(&backup);
    desktop.create("t", &[user("other")]);
    converge(&server, &mut [&mut desktop, &mut laptop]);
    assert_eq!(desktop.conversations(), ["other", "u1 u2"]);
}
