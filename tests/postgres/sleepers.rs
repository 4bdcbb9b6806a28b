//! A machine that falls asleep in mid-push holds up only those who need the sessions that it is pushing.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::{converge, moves};
use crate::relay::Relay;
use crate::server::Server;
use crate::support::{Sidecar, eventually, user, with};
use crate::sync::secrets::{SECRET, erase};

const AWAKE_BYTES: usize = 50_000;

/// Starts a push that adds much to `id`, and that stalls while it sends the records.
fn fall_asleep(server: &Server, machine: &mut Sidecar, id: &str) -> Relay {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = String::from_iter(std::iter::repeat_with(|| rng.alphanumeric()).take(4 * AWAKE_BYTES));
    machine.append(id, &[with(user("long"), json!({"content": noise}))]);
    let relay = Relay::falling_asleep(server, AWAKE_BYTES);
    machine.send("remote/push", json!({"remote": relay.url}));
    eventually(|| (relay.bytes() > AWAKE_BYTES).then_some(()).ok_or("it is still awake"));
    assert_eq!(server.sql("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'COPY%'"), "1");
    relay
}

fn unerased_copies(server: &Server) -> String {
    server.sql("SELECT count(*) FROM threadkeep.records WHERE entry = 'secret' AND NOT is_erased")
}

#[test]
fn an_erasure_passes_a_sleeper_which_cannot_bring_the_secret_back() {
    let server = Server::start();
    let [mut sleeper, mut eraser, mut third] = server.sharing(&["secret"]);
    sleeper.ok("session/fork", json!({"sessionId": "s", "newSessionId": "fork"}));
    let relay = fall_asleep(&server, &mut sleeper, "fork");

    eraser.ok("session/erase", json!({"sessionId": "s", "entryId": "secret"}));
    assert_eq!(eraser.ok("remote/push", json!({}))["erasureCount"], 1);
    third.create("other", &[user("u1")]);
    assert_eq!(third.push(), ["pushed other created"]);

    relay.wake();
    assert!(moves(&sleeper.receive()["result"]).contains(&"pushed fork created".to_owned()));
    assert_eq!(unerased_copies(&server), "0");
    converge(&server, &mut [&mut sleeper, &mut eraser, &mut third]);
}

#[test]
fn a_sleeper_cannot_push_a_secret_that_was_masked_meanwhile() {
    let server = Server::start();
    let [mut sleeper, mut eraser] = server.sharing(&["u1"]);
    sleeper.create("new", &[with(user("u1"), json!({"content": SECRET}))]);
    let relay = fall_asleep(&server, &mut sleeper, "new");
    erase(&mut eraser);
    assert_eq!(eraser.ok("remote/push", json!({}))["erasureCount"], 1);

    relay.wake();
    assert_eq!(moves(&sleeper.receive()["result"]), ["pushed new created"]);
    assert!(!server.holds(SECRET));
    converge(&server, &mut [&mut sleeper, &mut eraser]);
}

#[test]
fn an_erasure_that_has_to_wait_for_a_sleeper_holds_up_nobody() {
    let server = Server::start();
    let [mut sleeper, mut eraser, mut third] = server.sharing(&["secret"]);
    let relay = fall_asleep(&server, &mut sleeper, "s");

    eraser.ok("session/erase", json!({"sessionId": "s", "entryId": "secret"}));
    eraser.send("remote/push", json!({}));
    // It is waiting for a lock, or has just stepped back.
    let waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' OR query = 'ROLLBACK'";
    eventually(|| server.sql(waiting).parse::<u8>());
    third.create("other", &[user("u1")]);
    assert_eq!(third.push(), ["pushed other created"]);

    relay.wake();
    assert_eq!([&sleeper.receive()["error"], &eraser.receive()["error"]], [&json!(null); 2]);
    assert_eq!(unerased_copies(&server), "0");
    converge(&server, &mut [&mut sleeper, &mut eraser, &mut third]);
}

#[test]
fn a_session_that_a_sleeper_holds_is_reported_and_the_others_are_pushed() {
    let server = Server::start();
    let [mut sleeper, mut laptop] = server.sharing(&["u1"]);
    let relay = fall_asleep(&server, &mut sleeper, "s");
    laptop.ok("session/patch", json!({"sessionId": "s", "title": "Renamed"}));
    laptop.create("t", &[user("u2")]);

    let impatient = format!("{}?options=-c%20lock_timeout%3D100", server.url());
    let report = laptop.error("remote/push", json!({"remote": impatient}))["data"].take();
    let message = "another machine is in the middle of pushing it; try again later";
    assert_eq!(report["problems"], json!([{"sessionId": "s", "code": "conflict", "message": message}]));
    assert_eq!(moves(&report), ["pushed t created"]);

    relay.wake();
    sleeper.receive();
    converge(&server, &mut [&mut sleeper, &mut laptop]);
}
