//! Crashes, cut connections, and a remote that is not what it should be.

use std::net::TcpListener;

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::machine::{converge, moves};
use crate::relay::{Relay, url_at};
use crate::server::Server;
use crate::support::{Home, claude, each, eventually, fixture, texts, user, write};
use crate::sync::background::BACKGROUND_SETTINGS;
use crate::sync::secrets::{SECRET, erase, import, tells, turn};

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
        let found = json!([data["kind"], data["pulled"], each(&data["problems"], "sessionId")]);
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
fn a_remote_that_never_answers_does_not_keep_a_sidecar_from_ending() {
    let (silent, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), Home::new());
    let settings =
        format!("remote = '{}?connect_timeout=600'\n{BACKGROUND_SETTINGS}\nexit_wait_seconds = 1", url_at(&silent));
    write(home.path(".config/threadkeep/config.toml"), settings);
    let mut laptop = home.sidecar();
    laptop.create_in("/work/shop", "s", &[user("u1")]);
    drop(laptop.process.stdin.take());
    assert!(laptop.wait().success());
}

#[test]
fn a_damaged_session_on_the_remote_is_reported_and_the_others_are_masked() {
    let server = Server::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| server.machine());
    desktop.create("damaged", &[user("u1")]);
    desktop.create("whole", &[tells("u2")]);
    desktop.push();
    server.sql("UPDATE threadkeep.records SET data = substr(data, 2) WHERE entry = 'u1'");

    erase(&mut laptop);
    let report = laptop.error("remote/push", json!({}))["data"].take();
    assert_eq!((each(&report["problems"], "sessionId"), moves(&report)), (json!(["damaged"]), vec![]));
    assert!(report["problems"][0]["message"].as_str().unwrap().contains("may still hold an erased secret"));
    assert_eq!((server.holds(SECRET), laptop.push()), (false, vec![]));
}

#[test]
fn erasing_again_searches_a_session_that_was_damaged_the_first_time() {
    let server = Server::start();
    let mut laptop = server.machine();
    import(&mut laptop, &[turn("u1", "")]);
    laptop.push();
    let flip = || server.sql("UPDATE threadkeep.chunks SET data = set_byte(data, 20, get_byte(data, 20) # 1)");
    flip();
    erase(&mut laptop);
    let problems = laptop.error("remote/push", json!({}))["data"]["problems"].take();
    assert_eq!(problems.as_array().unwrap().len(), 1);
    assert!(problems[0]["message"].as_str().unwrap().contains("may still hold an erased secret"), "{problems}");

    flip();
    assert!(server.holds(SECRET));
    erase(&mut laptop);
    assert_eq!((laptop.ok("remote/push", json!({}))["erasureCount"].take(), server.holds(SECRET)), (json!(1), false));
    assert_eq!(laptop.ok("remote/push", json!({}))["erasureCount"], 0);
}

#[test]
fn a_damaged_row_does_not_stop_the_pull_of_the_other_sessions() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    ["a", "bad", "c"].iter().for_each(|id| laptop.create(id, &[user("u1")]));
    laptop.push();
    server.sql("UPDATE threadkeep.sessions SET digest = 'short' WHERE id = 'bad'");
    server.sql("INSERT INTO threadkeep.sessions (id, version) VALUES ('', 1000)");
    let report = desktop.error("remote/pull", json!({}))["data"].take();
    assert_eq!(moves(&report), ["pulled a created", "pulled c created"]);
    assert_eq!(each(&report["problems"], "sessionId"), json!(["bad"]));
}
