//! Appending entries, and reading them back.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, each, handoff, texts, user, with};

#[test]
fn a_callers_json_is_kept_exactly() {
    const EXACT: &str = r#"{"z":18446744073709551617,"a":[1.10,1e400,-0],"a":"\u00e9"}"#;
    let spaced = EXACT.replace(',', " ,\t");
    let mut sidecar = Sidecar::start();
    sidecar.send("session/create", format!(r#"{{"sessionId":"s","metadata":{spaced}}}"#));
    let call = format!(r#"{{"kind":"toolCall","callId":"c","name":"n","input":{spaced},"meta":{spaced}}}"#);
    let block =
        format!(r#"{{"kind":"message","role":"user","content":[{{"type":"text","text":"t","more":{spaced}}}]}}"#);
    sidecar.send("session/append", format!(r#"{{"sessionId":"s","entries":[{call},{block}]}}"#));
    sidecar.receive_line();
    sidecar.receive_line();

    for mut sidecar in [sidecar.moved("s"), sidecar.restart()] {
        for (method, copies) in [("session/get", 1), ("session/entries", 3), ("session/window", 3)] {
            sidecar.send(method, json!({"sessionId": "s"}));
            assert_eq!(sidecar.receive_line().matches(EXACT).count(), copies, "{method}");
        }
    }
}

#[test]
fn a_retry_is_harmless_even_with_the_head_that_it_first_expected() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[]);
    let call = |input: &str| format!(r#"{{"id":"c","kind":"toolCall","callId":"c","name":"n","input":{input}}}"#);
    let head = sidecar.get("s")["head"].take();
    let params =
        |input| format!(r#"{{"sessionId":"s","expectedHead":{head},"entries":[{},{}]}}"#, user("u"), call(input));
    sidecar.send("session/append", params(r#"{"a":1,"b":2}"#));
    let first = sidecar.receive()["result"].take();
    assert_eq!(first, json!({"head": sidecar.get("s")["head"], "entryIds": ["u", "c"]}));

    let mut sidecar = sidecar.restart();
    sidecar.send("session/append", params(r#"{"b":2,"a":1}"#));
    assert_eq!(sidecar.receive()["result"], first);
    assert_eq!(sidecar.append("s", &[user("u"), user("v"), user("v")])["entryIds"], json!(["u", "v", "v"]));
    assert_eq!(each(&sidecar.entries("s"), "id"), json!(["u", "c", "v"]));
}

#[test]
fn a_refused_batch_adds_nothing() {
    let mut sidecar = Sidecar::start();
    sidecar.create("other", &[user("foreign")]);
    sidecar.create("s", &[user("u")]);
    let before = sidecar.snapshot("s");
    let invalid = |field: &str| json!(["invalidParams", field]);
    let cases = [
        (assistant("u"), json!(["conflict"])),
        (with(user("u"), json!({"at": "2020-01-01T00:00:00Z"})), json!(["conflict"])),
        (assistant("new"), json!(["conflict"])),
        (json!({"kind": "note"}), invalid("entries[1]")),
        (with(user("x"), json!({"contnet": "x"})), invalid("entries[1]")),
        (with(user("x"), json!({"at": "yesterday"})), invalid("entries[1]")),
        (with(user("x"), json!({"content": [{"type": "video"}]})), invalid("entries[1]")),
        (with(user("x"), json!({"usage": {"costUsd": -1}})), invalid("entries[1]")),
        (handoff("h", json!({"keepFrom": "u", "keep": []})), invalid("entries[1]")),
        (handoff("h", json!({"keepFrom": "foreign"})), invalid("entries[1].keepFrom")),
        (handoff("h", json!({"keep": ["u", "nope"]})), invalid("entries[1].keep")),
    ];
    for (entry, expected) in cases {
        assert_eq!(
            sidecar.refusal("session/append", json!({"sessionId": "s", "entries": [user("new"), entry]})),
            expected
        );
    }
    assert_eq!(sidecar.snapshot("s"), before);
}

#[test]
fn of_two_writers_that_expect_one_head_the_second_gets_a_conflict() {
    let mut first = Sidecar::start();
    let mut second = first.home.sidecar();
    first.create("s", &[]);
    let expecting = json!({"sessionId": "s", "expectedHead": second.get("s")["head"]});
    let won = first.ok("session/append", with(expecting.clone(), json!({"entries": [user("a")]})));
    let lost = second.error("session/append", with(expecting, json!({"entries": [user("b")]})));
    assert_eq!(lost["data"], json!({"kind": "conflict", "head": won["head"]}));
    assert_eq!(texts(&second.entries("s")), ["a"]);
}

#[test]
fn order_is_that_of_appending_and_never_of_time() {
    let mut sidecar = Sidecar::start();
    let times = ["2026-01-02T00:00:00Z", "2026-01-01T02:00:00.5+02:00", "2026-01-02T00:00:00Z"];
    let entries = [0, 1, 2].map(|index| with(user(&format!("e{}", 9 - index)), json!({"at": times[index]})));
    sidecar.create("s", &entries);
    assert_eq!(sidecar.all("session/entries", json!({"sessionId": "s", "limit": 2}), "entries"), json!(entries));
}

#[test]
fn a_page_stops_at_four_mebibytes_with_one_entry_at_least() {
    let mut sidecar = Sidecar::start();
    let sized = |id: &str, bytes: usize| with(user(id), json!({"content": "x".repeat(bytes)}));
    sidecar.create("s", &[sized("a", 5 << 20), sized("b", 3 << 19), sized("c", 3 << 19), sized("d", 3 << 19)]);
    for method in ["session/entries", "session/window"] {
        let (mut params, mut pages) = (json!({"sessionId": "s"}), Vec::new());
        while pages.is_empty() || !params["cursor"].is_null() {
            let mut page = sidecar.ok(method, params.clone());
            pages.push(each(&page["entries"], "id"));
            params["cursor"] = page["nextCursor"].take();
        }
        assert_eq!(json!(pages), json!([["a"], ["b", "c"], ["d"]]));
    }

    let cursor = sidecar.ok("session/switch", json!({"sessionId": "s"}))["window"]["nextCursor"].take();
    sidecar.create("other", &[user("b")]);
    let mut refusal = |method, id| sidecar.refusal(method, json!({"sessionId": id, "cursor": cursor}));
    assert_eq!(refusal("session/window", "other"), json!(["invalidParams", "cursor"]));
    assert_eq!(refusal("session/entries", "s"), json!(["invalidParams", "cursor"]));
    sidecar.append("s", &[handoff("h", json!({"keepFrom": "b"}))]);
    assert_eq!(sidecar.refusal("session/window", json!({"sessionId": "s", "cursor": cursor})), json!(["conflict"]));
}

#[test]
fn a_large_payload_is_stored_once() {
    let mut noise = [0; 300_000];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let data = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, noise);
    let mut sidecar = Sidecar::start();
    for id in ["a", "b", "c"] {
        let content = json!([{"type": "text", "text": id}, {"type": "image", "mimeType": "image/png", "data": data}]);
        sidecar.create(id, &[with(user(id), json!({"content": content}))]);
        assert!(sidecar.entries(id)[0]["content"] == content);
    }
    let stored = sidecar.home.query("SELECT sum(length(data)) AS bytes FROM blobs")[0]["bytes"].as_u64().unwrap();
    assert!((300_000..400_000).contains(&stored), "{stored}");
}

#[test]
fn an_entry_that_was_rewound_away_is_no_retry() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("a"), user("b")]);
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "a"}));
    for entries in [json!([user("b"), user("c")]), json!([user("b")])] {
        assert_eq!(
            sidecar.refusal("session/append", json!({"sessionId": "s", "entries": entries})),
            json!(["conflict"])
        );
    }
    assert_eq!(each(&sidecar.window("s"), "id"), json!(["a"]));
}

/// A call that retries, names or changes what the calls just before it have added, or else a plain one.
fn random_append(random: &mut fastrand::Rng, number: usize) -> Value {
    let recent = |random: &mut fastrand::Rng| format!("e{}", number.saturating_sub(random.usize(1..4)));
    let id = format!("e{number}");
    let (entry, more) = match random.usize(..12) {
        0 => (user(&recent(random)), json!({})),
        1 => (assistant(&recent(random)), json!({})),
        2 => (handoff(&id, json!({"keepFrom": recent(random)})), json!({})),
        3 => (with(user(&id), json!({"partial": true})), json!({})),
        4 => (user(&id), json!({"expectedHead": "0".repeat(64)})),
        5 => (user(&id), json!({"patch": {"title": id}})),
        _ => (user(&id), json!({})),
    };
    let session = if random.usize(..20) == 0 { "other" } else { "s" };
    with(json!({"sessionId": session, "entries": [with(entry, json!({"at": "2026-01-01T00:00:00Z"}))]}), more)
}

#[test]
fn appends_that_share_a_commit_do_what_they_would_do_one_by_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let calls: Vec<_> = (0..300).map(|number| random_append(&mut random, number)).collect();
    let [mut one_by_one, mut pipelined] = [(); 2].map(|()| Sidecar::start());
    for id in ["s", "other"] {
        one_by_one.ok("session/create", json!({"sessionId": id}));
        pipelined.ok("session/import", json!({"content": one_by_one.bundle(id)}));
    }
    let expected: Vec<_> = calls.iter().map(|params| one_by_one.call("session/append", params.clone())).collect();

    // The lock keeps the first call waiting, so that the others gather behind it.
    let lock = rusqlite::Connection::open(pipelined.home.database()).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    calls.iter().for_each(|params| _ = pipelined.send("session/append", params));
    drop(lock);
    let outcome = |mut reply: Value| reply.get("result").cloned().ok_or_else(|| reply["error"].take());
    assert_eq!(calls.iter().map(|_| outcome(pipelined.receive())).collect::<Vec<_>>(), expected);

    for id in ["s", "other"] {
        let [expected, actual] = [&mut one_by_one, &mut pipelined]
            .map(|sidecar| json!([sidecar.entries(id), sidecar.window(id), sidecar.get(id)["title"]]));
        assert_eq!(actual, expected);
    }
    let blobs = |sidecar: &Sidecar| sidecar.home.query("SELECT id FROM blobs").as_array().unwrap().len();
    assert!(blobs(&pipelined) < blobs(&one_by_one), "no two appends have shared a blob");
    pipelined.assert_durable("s");
}
