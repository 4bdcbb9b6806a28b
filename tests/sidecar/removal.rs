//! Archive, trash, purge, prune and erase.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{self, ID};
use crate::support::{Sidecar, assistant, each, files, files_hold, handoff, pick, texts, user, with, write};

/// Search splits nothing off it and folds nothing in it, so the index holds it as it is.
const SECRET: &str = "zq7hunter2xk9w4mv";

fn shelf(sidecar: &mut Sidecar, shelf: &str) -> Value {
    each(&sidecar.list(json!({"shelves": [shelf]})), "sessionId")
}

fn hits(sidecar: &mut Sidecar, query: &str) -> Value {
    each(&sidecar.ok("session/search", json!({"query": query}))["hits"], "sessionId")
}

#[test]
fn the_archive_hides_from_lists_and_the_trash_from_everything_until_undone() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("word")]);
    sidecar.ok("session/create", json!({"sessionId": "child", "parentSessionId": "s"}));
    sidecar.append("child", &[user("inner")]);
    let (named, before) = (json!({"sessionId": "s"}), sidecar.snapshot("s"));

    sidecar.ok("session/archive", named.clone());
    let mut sidecar = sidecar.assert_durable("s");
    assert_eq!(
        [shelf(&mut sidecar, "active"), shelf(&mut sidecar, "archived"), hits(&mut sidecar, "word")],
        [json!([]), json!(["s"]), json!(["s"])]
    );
    sidecar.ok("session/archive", json!({"sessionId": "s", "archived": false}));

    sidecar.ok("session/switch", named.clone());
    sidecar.ok("session/delete", named.clone());
    assert_eq!(sidecar.ok("session/active", json!({})), json!({"sessionId": null, "config": null}));
    let mut sidecar = sidecar.assert_durable("s");
    assert_eq!(
        [shelf(&mut sidecar, "active"), hits(&mut sidecar, "word"), hits(&mut sidecar, "inner")],
        [(); 3].map(|()| json!([]))
    );
    assert_eq!(
        [shelf(&mut sidecar, "trashed"), sidecar.home.query("SELECT * FROM sessions")],
        [json!(["s"]), json!([])]
    );
    assert_eq!(sidecar.refusal("session/switch", named.clone()), json!(["notFound"]));
    assert_eq!(sidecar.refusal("session/append", json!({"sessionId": "child", "entries": []})), json!(["notFound"]));

    sidecar.ok("session/undelete", named);
    assert_eq!((sidecar.snapshot("s"), hits(&mut sidecar, "inner")), (before, json!(["child"])));
}

#[test]
fn a_purge_gives_the_space_back_and_spares_a_fork() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write(sidecar.home.path("long.jsonl"), claude::long_chat(600)));
    let early = sidecar.entries(&id)[3]["id"].take();
    sidecar.ok("session/fork", json!({"sessionId": id, "atEntryId": early, "newSessionId": "fork"}));
    hits(&mut sidecar, "w0");
    let fork = sidecar.snapshot("fork");
    assert_eq!(sidecar.refusal("session/purge", json!({"sessionId": id})), json!(["conflict"]));

    sidecar.ok("session/delete", json!({"sessionId": id}));
    assert_eq!(sidecar.refusal("session/purge", json!({"sessionId": null})), json!(["invalidParams", "sessionId"]));
    let purged = sidecar.ok("session/purge", json!({"all": true}));
    assert_eq!(each(&purged["sessions"], "sessionId"), json!([id]));
    let left: usize = files(&sidecar.home.path("state")).values().map(Vec::len).sum();
    assert!(purged["freedBytes"].as_u64() > Some(2 << 20) && left < 600 << 10, "{purged} and {left} bytes left");
    assert_eq!(sidecar.refusal("session/get", json!({"sessionId": id})), json!(["notFound"]));
    assert_eq!(sidecar.assert_durable("fork").snapshot("fork"), fork);
}

#[test]
fn a_prune_is_a_preview_until_it_is_confirmed() {
    let mut sidecar = Sidecar::start();
    let mut import = |name: &str| {
        let path = sidecar.home.path(&format!("{name}.jsonl"));
        sidecar.import_one(write(path, claude::chat(&[name]).replace(ID, name))).0
    };
    let [old, archived, busy] = ["old", "archived", "busy"].map(&mut import);
    sidecar.ok("session/archive", json!({"sessionId": archived}));
    sidecar.ok("session/create", json!({"sessionId": "recent subagent", "parentSessionId": busy}));

    let params = json!({"before": "2026-03-02T00:00:00Z"});
    let doomed = json!([{"sessionId": old, "displayTitle": "old", "updatedAt": "2026-03-01T10:00:00.000Z"}]);
    assert_eq!(sidecar.ok("session/prune", params.clone()), json!({"sessions": doomed, "freedBytes": 0}));
    assert_eq!(sidecar.ok("store/space", json!({}))["sessionCount"], 4);
    assert_eq!(sidecar.ok("session/prune", with(params, json!({"confirm": true})))["sessions"], doomed);
    assert_eq!([shelf(&mut sidecar, "active"), shelf(&mut sidecar, "archived")], [json!([busy]), json!([archived])]);
}

#[test]
fn an_erased_secret_is_in_no_byte_of_the_files_and_no_import_brings_it_back() {
    let mut sidecar = Sidecar::start();
    let leak = claude::saying(claude::record("user", "leak", ""), json!({"content": format!("my key is {SECRET}")}));
    let mut records =
        vec![leak, json!({"type": "ai-title", "aiTitle": SECRET}), claude::record("assistant", "noted", "leak")];
    let path = write(sidecar.home.path(&format!("{ID}.jsonl")), claude::lines(&records));
    let (id, _) = sidecar.import_one(&path);
    sidecar.ok("session/fork", json!({"sessionId": id, "newSessionId": "fork"}));
    assert_eq!(hits(&mut sidecar, SECRET).as_array().unwrap().len(), 2);
    let (before, old_bundle, mut replica) = (sidecar.get(&id), sidecar.bundle(&id), sidecar.moved(&id));
    assert!(files_hold(&sidecar.home, SECRET));

    let entry = sidecar.entries(&id)[0]["id"].take();
    let erased = sidecar.ok("session/erase", json!({"sessionId": id, "entryId": entry}));
    assert_eq!(erased, json!({"sessionIds": [id, "fork"], "sourcesDropped": [id], "alsoIn": []}));
    assert!(!files_hold(&sidecar.home, SECRET));
    assert_eq!(sidecar.get(&id), with(before, json!({"displayTitle": "[erased]"})));
    assert_eq!(
        (texts(&sidecar.window("fork")), hits(&mut sidecar, "noted").as_array().unwrap().len()),
        (vec!["[erased]".into(), "noted".into()], 2)
    );

    assert_eq!(sidecar.import_one(&path).1, "unchanged");
    assert_eq!(sidecar.ok("session/import", json!({"content": old_bundle}))["sessions"][0]["status"], "unchanged");
    replica.ok("session/import", json!({"content": sidecar.bundle(&id)}));
    assert!(!files_hold(&replica.home, SECRET));
    assert_eq!(replica.bundle(&id), sidecar.bundle(&id));

    records.push(claude::record("user", "more", "noted"));
    assert_eq!(sidecar.import_one(write(&path, claude::lines(&records))).1, "extended");
    sidecar.ok("session/delete", json!({"sessionId": id}));
    sidecar.ok("session/purge", json!({"all": true}));
    assert_eq!(sidecar.import_one(&path).1, "created");
    let mut sidecar = sidecar.assert_durable(&id);
    assert_eq!(
        (texts(&sidecar.window(&id)), hits(&mut sidecar, SECRET)),
        (["[erased]", "noted", "more"].map(String::from).to_vec(), json!([]))
    );
    assert!(!files_hold(&sidecar.home, SECRET));
}

#[test]
fn an_erase_keeps_the_entrys_place_and_names_what_else_holds_the_secret() {
    let mut sidecar = Sidecar::start();
    let long = format!("KEY={SECRET}\n{}", "padding ".repeat(4000));
    let call = json!({"id": "call", "kind": "toolCall", "callId": "c", "name": "cat", "input": {"key": SECRET}, "meta": SECRET});
    let result = json!({"id": "result", "kind": "toolResult", "callId": "c", "content": long});
    let summary = with(handoff("summary", json!({"keepFrom": "call"})), json!({"content": format!("It is {SECRET}.")}));
    sidecar.create("s", &[user("before"), call, result, summary, assistant("after")]);
    sidecar.ok("session/create", json!({"sessionId": "titled", "title": SECRET}));
    write(sidecar.home.path(&format!("p/{ID}/tool-results/out.txt")), SECRET);
    let (imported, _) = sidecar.import_one(write(sidecar.home.path(&format!("p/{ID}.jsonl")), claude::chat(&["q"])));

    let mut erase = |entry: &str, secret: Option<&str>| {
        pick(
            &sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": entry, "secret": secret})),
            &["alsoIn", "sourcesDropped"],
        )
    };
    let (entry, title) =
        (|id| json!({"sessionId": "s", "entryId": id}), json!({"sessionId": "titled", "attribute": "title"}));
    let source = json!({"sessionId": imported, "source": format!("{ID}/tool-results/out.txt")});
    assert_eq!(
        erase("result", None),
        json!({"alsoIn": [entry("call"), entry("summary"), title, source], "sourcesDropped": []})
    );
    assert_eq!(erase("call", Some(SECRET)), json!({"alsoIn": [entry("summary"), title], "sourcesDropped": [imported]}));
    sidecar.ok("session/delete", json!({"sessionId": "titled"}));
    sidecar.ok("session/purge", json!({"all": true}));
    assert_eq!(sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": "summary"}))["alsoIn"], json!([]));
    assert_eq!(sidecar.import_one("p").1, "unchanged");

    assert!(!files_hold(&sidecar.home, SECRET));
    let mut sidecar = sidecar.assert_durable("s");
    assert_eq!(texts(&sidecar.window("s")), ["[erased]", "cat", "[erased]", "after"]);
    assert_eq!(texts(&sidecar.entries("s"))[0], "before");
    assert_eq!(
        sidecar.refusal("session/erase", json!({"sessionId": imported, "entryId": "after"})),
        json!(["notFound"])
    );
}

#[test]
fn a_subagent_does_not_leave_the_trash_without_its_parent() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(crate::support::fixture("recorded/claude-code/subagent-bigoutput"));
    let subagent = sidecar.list(json!({"parentSessionId": id}))[0]["sessionId"].take();
    sidecar.ok("session/delete", json!({"sessionId": id}));
    assert_eq!(sidecar.refusal("session/undelete", json!({"sessionId": subagent})), json!(["conflict"]));
}
