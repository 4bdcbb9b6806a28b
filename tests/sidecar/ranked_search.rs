//! `session/search` with `match: best`.

use jiff::{Timestamp, ToSpan};
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::questions::{self, Recall};
use crate::support::{Sidecar, config, each, files_hold, fixture, with};

fn prompt(text: &str) -> Value {
    json!({"id": text, "kind": "message", "role": "user", "content": text})
}

fn reply(text: &str) -> Value {
    with(prompt(text), json!({"role": "assistant"}))
}

fn call(id: &str, name: &str, input: Value) -> Value {
    json!({"id": id, "kind": "toolCall", "callId": id, "name": name, "input": input})
}

fn output(call: &str, text: &str) -> Value {
    json!({"id": format!("output of {call}"), "kind": "toolResult", "callId": call, "content": text})
}

fn at(time: &str, entry: Value) -> Value {
    with(entry, json!({"at": time}))
}

fn hits(sidecar: &mut Sidecar, question: &str, more: Value) -> Value {
    sidecar.all("session/search", with(json!({"query": question, "match": "best"}), more), "hits")
}

/// The sessions of the hits. One whose hits were not together would be there twice.
fn sessions_with(sidecar: &mut Sidecar, question: &str, more: Value) -> Vec<String> {
    let mut ids: Vec<String> = serde_json::from_value(each(&hits(sidecar, question, more), "sessionId")).unwrap();
    ids.dedup();
    ids
}

fn sessions(sidecar: &mut Sidecar, question: &str) -> Vec<String> {
    sessions_with(sidecar, question, json!({}))
}

/// Each hit as its session and entry.
fn places(sidecar: &mut Sidecar, question: &str) -> Vec<String> {
    let place = |hit: &Value| format!("{}: {}", hit["sessionId"].as_str().unwrap(), hit["entryId"].as_str().unwrap());
    hits(sidecar, question, json!({})).as_array().unwrap().iter().map(place).collect()
}

#[test]
fn questions_asked_weeks_later_find_their_sessions() {
    let mut sidecar = Sidecar::start();
    questions::add_composed_sessions(&mut sidecar);
    for half in questions::halves("composed.txt") {
        let recall = Recall::of(&mut sidecar, &half, str::to_owned);
        println!("{recall}");
        assert!(recall.in_first_five >= 0.88, "{recall}");
    }
}

#[test]
fn a_hit_marks_every_form_of_the_words_where_most_of_them_are() {
    let mut sidecar = Sidecar::start();
    let text = format!("Uploads. {}We chose to retry the uploaded files.", "Other things. ".repeat(20));
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w/shop", "title": "Files"}));
    sidecar.append("s", &[at("2026-01-01T00:00:00Z", with(reply(&text), json!({"id": "e"})))]);
    let hit = json!({
        "sessionId": "s", "entryId": "e", "role": "assistant", "at": "2026-01-01T00:00:00Z", "parentSessionId": null,
        "displayTitle": "Files", "cwd": "/w/shop", "agent": null,
        "snippet": format!("… {}We chose to retry the uploaded files.", "Other things. ".repeat(4)),
        "matches": [{"start": 61, "end": 66}, {"start": 70, "end": 75}, {"start": 80, "end": 88}],
    });
    let question = "Why did we choose retries for uploading, of all zebras?";
    assert_eq!(hits(&mut sidecar, question, json!({})), json!([hit]));
    assert_eq!(sidecar.ok("session/search", json!({"query": question}))["hits"], json!([]));
}

#[test]
fn phrases_prefixes_names_and_other_languages_are_understood() {
    let mut sidecar = Sidecar::start();
    for (id, text) in [
        ("phrase", "red green blue"),
        ("apart", "green or red"),
        ("camel", "call getUserName(id)"),
        ("user", "a user"),
        ("path", "open src/cart/total.rs"),
        ("total", "total cart rs src"),
        ("chinese", "请检查数据库连接"),
        ("korean", "데이터베이스를 확인"),
        ("russian", "исправил ошибку"),
        ("french", "le Résumé"),
        ("status", "HTTP 404 in C++"),
        ("hamlet", "to be"),
        ("running", "running configuration"),
    ] {
        sidecar.create(id, &[prompt(text)]);
    }
    let cases: [(&str, &[&str]); _] = [
        ("\"red green\"", &["phrase"]),
        ("\"red gr\"*", &["phrase"]),
        ("where is blu*", &["phrase"]),
        ("blu", &[]),
        ("runn*", &["running"]),
        ("configurat*", &["running"]),
        ("runs*", &["running"]),
        ("getusername", &["camel"]),
        ("UserName", &["camel", "user"]),
        ("src/cart/total.rs", &["path", "total"]),
        ("为什么数据库很慢", &["chinese"]),
        ("데이터베이스는", &["korean"]),
        ("где ошибки", &["russian"]),
        ("RESUMES", &["french"]),
        ("what was the 404?", &["status"]),
        ("c++", &["status"]),
        ("to be", &["hamlet"]),
        ("zebra to be", &[]),
        ("NEAR(terms: AND \"", &[]),
        ("", &[]),
        ("* \" ^ ' ;-- \0 ⑴ ″ ＂", &[]),
    ];
    for (question, expected) in cases {
        assert_eq!(sessions(&mut sidecar, question), expected, "{question}");
    }
}

#[test]
fn what_was_said_counts_above_what_tools_printed() {
    let mut sidecar = Sidecar::start();
    sidecar.create("asked", &[prompt("fix the teapot handle"), reply("fixed that handle now")]);
    sidecar.create("answered", &[prompt("fix the kettle handle"), reply("fixed that teapot now")]);
    let mut printed = vec![prompt("fix the kettle spout"), reply("fixed that spout now")];
    printed.extend((0..20).map(|index| output(&index.to_string(), &"teapot ".repeat(50 + index))));
    sidecar.create("printed", &printed);
    assert_eq!(
        each(&hits(&mut sidecar, "teapots", json!({})), "role"),
        json!(["user", "assistant", "tool", "tool", "tool"])
    );
    assert_eq!(hits(&mut sidecar, "teapots", json!({"sessionId": "printed"})).as_array().unwrap().len(), 20);
}

#[test]
fn words_in_neighbouring_turns_count_together() {
    let mut sidecar = Sidecar::start();
    let session = |texts: [&str; 4]| texts.map(prompt);
    sidecar.create("near", &session(["the teapot", "it leaks", "one thing", "another matter"]));
    sidecar.create("far", &session(["a teapot", "one matter", "another thing", "that leaks"]));
    assert_eq!(sessions(&mut sidecar, "leaking teapot"), ["near", "far"]);
}

#[test]
fn a_named_date_counts_and_the_latest_comes_first_among_equals() {
    let mut sidecar = Sidecar::start();
    let days_ago = |days: i64| (Timestamp::now() - (24 * days).hours()).to_string();
    let times = [
        ("yesterday", days_ago(1)),
        ("now", days_ago(0)),
        ("fortnight", days_ago(14)),
        ("march", "2024-03-04T12:00:00Z".to_owned()),
        ("june", "2024-06-20T12:00:00Z".to_owned()),
    ];
    let mut command = sidecar.home.command();
    command.env("TZ", "UTC");
    sidecar = sidecar.home.spawn(command).initialized(json!({}));
    for (id, time) in &times {
        sidecar.create(id, &[at(time, prompt("the teapot leaks"))]);
    }
    assert_eq!(sessions(&mut sidecar, "teapot"), ["now", "yesterday", "fortnight", "june", "march"]);
    for (date, expected) in [
        ("yesterday", "yesterday"),
        ("two weeks ago", "fortnight"),
        ("in June 2024", "june"),
        ("on 2024-03-04", "march"),
    ] {
        assert_eq!(sessions(&mut sidecar, &format!("the teapot {date}?"))[0], expected);
        assert_eq!(sessions(&mut sidecar, &format!("what did we work on {date}?")), [expected]);
    }
}

#[test]
fn a_title_counts_as_soon_as_it_is_given() {
    let mut sidecar = Sidecar::start();
    sidecar.create("named", &[reply("Hello"), prompt("mend it")]);
    sidecar.create("other", &[prompt("mend that")]);
    assert_eq!(sessions(&mut sidecar, "mending teapots"), ["other", "named"]);
    sidecar.ok("session/patch", json!({"sessionId": "named", "title": "The teapot"}));
    assert_eq!(sessions(&mut sidecar, "mending teapots"), ["named", "other"]);
    sidecar.ok("session/fork", json!({"sessionId": "named", "newSessionId": "fork"}));
    assert_eq!(places(&mut sidecar, "teapots"), ["named: mend it"]);
    assert_eq!(each(&hits(&mut sidecar, "teapots", json!({})), "snippet"), json!(["The teapot"]));
}

#[test]
fn filters_and_orders_apply() {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "shop", "cwd": "/w/shop"}));
    sidecar.ok("session/create", json!({"sessionId": "child", "parentSessionId": "shop"}));
    sidecar
        .append("shop", &[at("2026-01-01T10:00:00Z", prompt("green tea")), at("2026-01-01T10:10:00Z", reply("tea"))]);
    sidecar.append("child", &[at("2026-01-02T00:00:00Z", call("grep", "grep", json!({"for": "tea"})))]);
    sidecar.create("other", &[at("2026-01-03T00:00:00Z", prompt("tea for two"))]);
    sidecar.create("trashed", &[prompt("green tea too")]);
    sidecar.ok("session/delete", json!({"sessionId": "trashed"}));
    let cases = [
        (json!({}), json!(["green tea", "tea", "tea for two", "grep"])),
        (json!({"order": "recency"}), json!(["tea for two", "grep", "green tea", "tea"])),
        (json!({"cwd": "/w/shop/"}), json!(["green tea", "tea"])),
        (json!({"sessionId": "shop"}), json!(["green tea", "tea", "grep"])),
        (json!({"role": "tool"}), json!(["grep"])),
        (json!({"agent": "codex"}), json!([])),
        (json!({"since": "2026-01-01T10:10:00Z", "before": "2026-01-03T00:00:00Z"}), json!(["tea", "grep"])),
    ];
    for (params, expected) in cases {
        let found = hits(&mut sidecar, "green teas", with(params.clone(), json!({"limit": 1})));
        assert_eq!(each(&found, "entryId"), expected, "{params}");
    }
    let cursor = sidecar.ok("session/search", json!({"query": "tea", "limit": 1}))["nextCursor"].take();
    let params = json!({"query": "tea", "match": "best", "cursor": cursor});
    assert_eq!(sidecar.refusal("session/search", params), json!(["invalidParams", "cursor"]));
}

#[test]
fn the_oldest_of_many_sessions_is_found_and_paging_reaches_each_once() {
    let mut sidecar = Sidecar::start();
    sidecar.create("oldest", &[prompt("the teapot leaks")]);
    let mut expected = vec!["oldest".to_owned()];
    for index in 0..120 {
        let id = format!("{index:03}");
        let word = if index % 2 == 0 { "teapot" } else { "leak" };
        sidecar.create(&id, &(0..10).map(|turn| prompt(&format!("{word} {id} {turn}"))).collect::<Vec<_>>());
        // Each search adds a segment to the index, and those are merged.
        assert_eq!(sessions(&mut sidecar, &id), [id.as_str()]);
        expected.push(id);
    }
    let mut found = sessions_with(&mut sidecar, "leaking teapots", json!({"limit": 50}));
    assert_eq!(found, sessions_with(&mut sidecar, "leaking teapots", json!({"limit": 1000})));
    found[1..].sort();
    assert_eq!(found, expected);
    assert!(sidecar.home.query("SELECT key FROM segments").as_array().unwrap().len() < 24);
    sidecar.assert_verifies();
}

#[test]
fn a_forks_shared_turns_are_hits_only_once() {
    let mut sidecar = Sidecar::start();
    sidecar.create("original", &[prompt("the teapot leaks"), reply("glue the teapot")]);
    for (id, from) in [("fork", "original"), ("second", "fork")] {
        sidecar.ok("session/fork", json!({"sessionId": from, "newSessionId": id}));
    }
    sidecar.append("fork", &[prompt("the kettle too")]);
    sidecar.create("unrelated", &[at("2020-01-01T00:00:00Z", prompt("the teapot leaks"))]);
    let original = ["original: the teapot leaks", "original: glue the teapot"];
    assert_eq!(places(&mut sidecar, "teapot"), [original[0], original[1], "unrelated: the teapot leaks"]);
    assert_eq!(places(&mut sidecar, "glue kettle"), ["fork: the kettle too", original[1]]);
    assert_eq!(sessions_with(&mut sidecar, "glue", json!({"sessionId": "second"})), ["second"]);
    sidecar.ok("session/delete", json!({"sessionId": "original"}));
    assert_eq!(places(&mut sidecar, "glue"), ["fork: glue the teapot"]);
}

#[test]
fn the_turns_that_an_agents_own_fork_shares_are_hits_only_once() {
    for case in ["claude-code/fork-image", "codex/fork-of-fork", "codex/fork-rename-model"] {
        let mut sidecar = Sidecar::start();
        sidecar.import(fixture(&format!("recorded/{case}")));
        let every_copy = sidecar.all("session/search", json!({"query": "ANS", "role": "assistant"}), "hits");
        let mut replies: Vec<String> = serde_json::from_value(each(&every_copy, "snippet")).unwrap();
        replies.sort();
        replies.dedup();
        assert!(replies.len() < every_copy.as_array().unwrap().len(), "{case}");
        for reply in replies {
            let found = hits(&mut sidecar, &format!("\"{reply}\""), json!({"role": "assistant"}));
            assert_eq!(each(&found, "snippet"), json!([reply]), "{case}");
        }
    }
}

#[test]
fn the_turns_of_a_carried_copy_are_hits_only_once_even_in_a_store_that_did_not_carry_it() {
    for agent in ["claude-code", "codex", "gemini-cli", "pi", "opencode"] {
        let mut sidecar = Sidecar::start();
        sidecar.ok("session/create", json!({"sessionId": "s", "cwd": sidecar.home.path(""), "config": config()}));
        sidecar.append("s", &[prompt("the teapot leaks"), reply("glue the lid")]);
        let resumed = sidecar.ok("session/resume", json!({"sessionId": "s", "agent": agent}));
        let mut elsewhere = sidecar.moved("s");
        for store in [&mut sidecar, &mut elsewhere] {
            store.import(resumed["files"][0].as_str().unwrap());
            let found = each(&hits(store, "leaks glue", json!({})), "snippet");
            assert_eq!(found, json!(["the teapot leaks", "glue the lid"]), "{agent}");
        }
    }
}

#[test]
fn our_own_tools_give_no_hits() {
    let mut sidecar = Sidecar::start();
    sidecar.create(
        "s",
        &[
            call("mcp", "mcp__threadkeep__search_sessions", json!({"query": "teapot 404"})),
            call("shell", "Bash", json!({"command": "threadkeep search teapot"})),
            call("grep", "Bash", json!({"command": "grep -r pot"})),
            output("mcp", "the teapot leaks"),
        ],
    );
    assert_eq!(places(&mut sidecar, "teapot 404"), [""; 0]);
    let whole_output = json!({"id": "whole", "kind": "event", "name": "fullOutput", "data": {"text": "teapot"}});
    sidecar.append("s", &[output("shell", "a teapot"), whole_output, output("grep", "teapot.rs")]);
    assert_eq!(places(&mut sidecar, "teapot 404"), ["s: output of grep"]);
    assert_eq!(sidecar.all("session/search", json!({"query": "teapot"}), "hits").as_array().unwrap().len(), 6);
}

#[test]
fn what_is_revised_erased_or_purged_leaves_the_index() {
    let mut sidecar = Sidecar::start();
    let streamed = |text: &str| json!({"kind": "message", "role": "assistant", "content": text, "partial": true});
    sidecar.create("s", &[prompt("quillowort"), prompt("kept words"), with(streamed("first"), json!({"id": "a"}))]);
    sidecar.create("purged", &[prompt("marrowblick")]);
    assert_eq!(places(&mut sidecar, "first"), ["s: a"]);
    sidecar.ok("session/revise", json!({"sessionId": "s", "entryId": "a", "entry": streamed("second")}));
    assert_eq!([places(&mut sidecar, "first").len(), places(&mut sidecar, "second").len()], [0, 1]);

    sidecar.append("s", &[with(prompt("fennelgrast"), json!({"id": "secret"}))]);
    assert_eq!(places(&mut sidecar, "fennelgrast"), ["s: secret"]);
    sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": "secret"}));
    sidecar.ok("session/delete", json!({"sessionId": "purged"}));
    sidecar.ok("session/purge", json!({"sessionId": "purged"}));
    assert_eq!(["fennelgrast", "marrowblick"].map(|word| files_hold(&sidecar.home, word)), [false, false]);
    assert_eq!(places(&mut sidecar, "fennelgrast marrowblick keeping"), ["s: kept words"]);
    sidecar.assert_verifies();
}

#[test]
fn a_purge_takes_its_words_out_of_a_damaged_index_too() {
    let mut sidecar = Sidecar::start();
    sidecar.create("kept", &[prompt("the teapot leaks")]);
    sidecar.create("purged", &[prompt("marrowblick")]);
    assert_eq!(sessions(&mut sidecar, "marrowblick"), ["purged"]);
    sidecar.home.query("UPDATE segments SET directory = x'00'");
    sidecar.ok("session/delete", json!({"sessionId": "purged"}));
    sidecar.ok("session/purge", json!({"sessionId": "purged"}));
    assert!(!files_hold(&sidecar.home, "marrowblick"));
    assert_eq!(sessions(&mut sidecar, "teapots marrowblick"), ["kept"]);
}

#[test]
fn a_damaged_index_is_noticed_done_without_and_rebuilt() {
    for fault in ["UPDATE segments SET directory = x'00'", "UPDATE segment_pages SET words = x'0161'"] {
        let mut sidecar = Sidecar::start();
        sidecar.create("s", &[prompt("the teapot leaks")]);
        let before = hits(&mut sidecar, "teapots", json!({}));
        sidecar.home.query(fault);
        assert_eq!(hits(&mut sidecar, "teapots", json!({})), before, "{fault}");
        let problems = sidecar.ok("store/verify", json!({}))["problems"].take();
        assert!(problems[0]["message"].as_str().unwrap().contains("the search index"), "{problems}");
        sidecar.ok("store/rebuild", json!({}));
        sidecar.assert_verifies();
    }
}
