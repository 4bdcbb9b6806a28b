//! A secret that is erased on one machine is masked on the remote and on all others, and does not come back.

use std::collections::BTreeMap;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::machine::{converge, moves};
use crate::server::Server;
use crate::support::claude::{self, lines, record, saying};
use crate::support::{Sidecar, each, files_hold, texts, user, with, write};

pub const SECRET: &str = "zq7hunter2xk9w4mv";

pub fn erase(machine: &mut Sidecar) {
    assert_eq!(machine.ok("store/erase", json!({"secret": SECRET}))["warnings"], json!([]));
}

/// Whether any row holds it, as it is or compressed.
pub fn remote_holds(server: &Server) -> bool {
    let sql = "SELECT encode(data, 'hex') FROM threadkeep.records UNION ALL
               SELECT encode(data, 'hex') FROM threadkeep.chunks";
    let holds = |hex: &str| {
        let bytes =
            Vec::from_iter((0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()));
        String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)).contains(SECRET)
    };
    server.sql(sql).lines().any(holds) || server.dump().contains(SECRET)
}

fn tells(id: &str) -> Value {
    with(user(id), json!({"content": format!("{id} {SECRET}")}))
}

fn turn(uuid: &str, parent: &str) -> Value {
    saying(record("user", uuid, parent), json!({"content": format!("{uuid} {SECRET}")}))
}

fn import(machine: &mut Sidecar, transcript: &[Value]) -> String {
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
    let server = Server::start();
    let [mut laptop, mut desktop, mut offline] = [(); 3].map(|()| server.machine());
    // The last line lies in a later chunk than the first.
    let filler = json!({"type": "filler", "text": "long ".repeat(60_000)});
    let transcript = [turn("u1", ""), filler, turn("u2", "u1")];
    let id = import(&mut desktop, &transcript);
    converge(&server, &mut [&mut desktop, &mut laptop, &mut offline]);
    desktop.create("unseen", &[tells("d1"), with(tells("d2"), json!({"partial": true}))]);
    desktop.ok("session/patch", json!({"sessionId": "unseen", "title": format!("use {SECRET}")}));
    desktop.push();
    offline.create("unsent", &[tells("o1")]);
    offline.ok("session/patch", json!({"sessionId": id, "tags": [SECRET]}));
    let before = heads(&mut desktop);

    assert!(remote_holds(&server));
    erase(&mut laptop);
    let report = laptop.ok("remote/push", json!({}));
    assert_eq!(report, json!({"pulled": [], "pushed": [], "erasureCount": 1, "problems": []}));
    assert_eq!((remote_holds(&server), server.sql("SELECT version FROM threadkeep.version")), (false, "2".to_owned()));
    let listed = laptop.ok("remote/list", json!({}));
    assert_eq!(each(&listed["sessions"], "displayTitle"), json!(["use [erased]", "u1 [erased]"]));
    assert_eq!((desktop.pull(), heads(&mut desktop)), (vec![], before));
    assert_eq!(offline.ok("remote/push", json!({}))["erasureCount"], 1);
    assert!(!remote_holds(&server));

    converge(&server, &mut [&mut laptop, &mut desktop, &mut offline]);
    for mut machine in [laptop, desktop, offline] {
        assert_eq!(machine.conversations(), ["d1 [erased] d2 [erased]", "o1 [erased]", "u1 [erased] u2 [erased]"]);
        assert!(kept_lines(&mut machine) == masked_lines(&transcript));
        assert!(!files_hold(&machine.home, SECRET) && !machine.bundle(&id).contains("(replaced)"));
    }
}

#[test]
fn an_agent_that_goes_on_in_its_unmasked_file_extends_the_same_session() {
    let server = Server::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| server.machine());
    let transcript = [turn("u1", ""), turn("u2", "u1"), turn("u3", "u2")];
    let id = import(&mut desktop, &transcript[..1]);
    converge(&server, &mut [&mut desktop, &mut laptop]);
    erase(&mut laptop);
    laptop.push();
    // The first turn comes before the desktop has heard of the erasure, and the second after.
    for count in [2, 3] {
        import(&mut desktop, &transcript[..count]);
        assert_eq!(desktop.push(), [format!("pushed {id} extended")]);
        assert!(!remote_holds(&server));
    }
    converge(&server, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.conversations(), ["u1 [erased] u2 [erased] u3 [erased]"]);
    assert_eq!(kept_lines(&mut laptop), masked_lines(&transcript));
}

#[test]
fn a_pull_does_not_bring_it_back_from_a_remote_that_still_holds_it() {
    let server = Server::start();
    let [mut laptop, mut desktop] = [(); 2].map(|()| server.machine());
    let transcript = [turn("u1", ""), turn("u2", "u1")];
    let id = import(&mut desktop, &transcript[..1]);
    converge(&server, &mut [&mut desktop, &mut laptop]);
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
    assert_eq!([files_hold(&laptop.home, SECRET), remote_holds(&server)], [false, true]);
    assert_eq!((laptop.sync(), remote_holds(&server)), (vec![], false));
    converge(&server, &mut [&mut laptop, &mut desktop]);
    assert!(!laptop.bundle(&id).contains("(replaced)"));
}

#[test]
fn a_remote_that_is_restored_from_a_backup_loses_it_again() {
    let server = Server::start();
    let mut laptop = server.machine();
    laptop.create("s", &[tells("u1")]);
    laptop.push();
    let backup = server.dump();
    erase(&mut laptop);
    laptop.push();

    server.restore(&backup);
    assert_eq!((laptop.sync(), remote_holds(&server), files_hold(&laptop.home, SECRET)), (vec![], false, false));
}

#[test]
fn a_role_that_may_only_push_can_erase_and_one_that_may_only_pull_follows() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    laptop.append("s", &[tells("u2")]);
    converge(&server, &mut [&mut laptop, &mut desktop]);
    server.sql(
        "CREATE ROLE reader LOGIN; CREATE ROLE writer LOGIN; GRANT USAGE ON SCHEMA threadkeep TO reader, writer;
         GRANT SELECT ON ALL TABLES IN SCHEMA threadkeep TO reader, writer;
         GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA threadkeep TO writer",
    );
    erase(&mut laptop);
    laptop.ok("remote/push", json!({"remote": server.url_of("writer")}));
    desktop.ok("remote/pull", json!({"remote": server.url_of("reader")}));
    assert_eq!(texts(&desktop.entries("s")), ["u1", "u2 [erased]"]);
    assert!(!remote_holds(&server));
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
    assert_eq!((remote_holds(&server), laptop.push()), (false, vec![]));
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
    assert!(remote_holds(&server));
    erase(&mut laptop);
    assert_eq!((laptop.ok("remote/push", json!({}))["erasureCount"].take(), remote_holds(&server)), (json!(1), false));
    assert_eq!(laptop.ok("remote/push", json!({}))["erasureCount"], 0);
}

#[test]
fn a_title_that_was_cut_inside_it_is_masked_on_every_machine() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    laptop.ok("session/patch", json!({"sessionId": "s", "title": format!("use {}…", &SECRET[..12])}));
    converge(&server, &mut [&mut laptop, &mut desktop]);
    erase(&mut laptop);
    converge(&server, &mut [&mut laptop, &mut desktop]);
    assert_eq!(desktop.get("s")["title"], "use [erased]");
    assert!(!server.dump().contains(&SECRET[..12]) && !files_hold(&desktop.home, &SECRET[..12]));
}

#[test]
fn masked_records_from_a_bundle_travel_and_lock_out_the_first_release() {
    let server = Server::start();
    let [mut eraser, mut laptop] = [(); 2].map(|()| server.machine());
    eraser.create("s", &[tells("u1")]);
    erase(&mut eraser);
    laptop.import(write(laptop.home.path("s.bundle"), eraser.bundle("s")));
    converge(&server, &mut [&mut laptop]);
    assert_eq!(
        (laptop.bundle("s"), server.sql("SELECT version FROM threadkeep.version")),
        (eraser.bundle("s"), "2".to_owned())
    );
}
