//! A turn that is still under way: streamed replies, calls that wait for approval, and pinned entries.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, config, each, handoff, pick, texts, user, with};

const AT: &str = "2026-01-01T00:00:00Z";

fn reply(text: &str) -> Value {
    with(assistant("reply"), json!({"content": text, "at": AT}))
}

fn partial(text: &str) -> Value {
    with(reply(text), json!({"partial": true}))
}

fn revision(entry: Value) -> Value {
    json!({"sessionId": "s", "entryId": "reply", "entry": entry})
}

/// Session `s`, with a prompt and a reply that has got as far as "One two".
fn streaming() -> Sidecar {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("count"), partial("One")]);
    sidecar.ok("session/revise", revision(partial("One two")));
    sidecar
}

fn hits(sidecar: &mut Sidecar, query: &str) -> Value {
    each(&sidecar.ok("session/search", json!({"query": query}))["hits"], "entryId")
}

fn window_as(sidecar: &mut Sidecar, format: &str) -> Value {
    sidecar.ok("session/window", json!({"sessionId": "s", "format": format}))
}

#[test]
fn a_partial_reply_survives_a_kill_a_bundle_and_a_fork_and_can_be_finished_in_each() {
    let mut sidecar = streaming().assert_durable("s");
    sidecar.ok("session/fork", json!({"sessionId": "s", "newSessionId": "fork"}));
    let mut moved = sidecar.moved("s");
    assert_eq!(moved.bundle("s"), sidecar.bundle("s"));

    let finished = with(reply("One two three"), json!({"usage": {"outputTokens": 9, "reasoningTokens": 4}}));
    for (sidecar, id) in [(&mut moved, "s"), (&mut sidecar, "fork")] {
        assert_eq!(sidecar.window(id)[1], partial("One two"));
        let head =
            sidecar.ok("session/revise", with(revision(finished.clone()), json!({"sessionId": id})))["head"].take();
        let session = sidecar.get(id);
        assert_eq!(sidecar.entries(id)[1], finished);
        assert_eq!(pick(&session, &["head", "preview"]), json!({"head": head, "preview": "One two three"}));
        assert_eq!(pick(&session["usage"], &["outputTokens", "reasoningTokens"]), finished["usage"]);
    }
    assert_eq!(sidecar.window("s")[1], partial("One two"));
    sidecar.assert_durable("fork");
}

#[test]
fn a_finished_reply_takes_the_space_of_its_last_state_only() {
    let size_after = |deltas: usize| {
        let (mut sidecar, words) = (Sidecar::start(), "word ".repeat(100));
        sidecar.create("s", &[partial("first draft")]);
        (1..=deltas).for_each(|count| drop(sidecar.ok("session/revise", revision(partial(&words[..count * 5])))));
        sidecar.ok("session/revise", revision(reply(&words)));
        let bundle = sidecar.bundle("s");
        assert!(!bundle.contains("first draft"));
        let stored = "SELECT (SELECT sum(size) FROM blobs) + (SELECT sum(length(value)) FROM attributes) AS bytes";
        (bundle.len(), sidecar.home.query(stored))
    };
    assert_eq!(size_after(100), size_after(0));
}

#[test]
fn bundles_of_a_reply_that_grows_meet_without_a_fork_in_any_order() {
    let mut sidecar = streaming();
    let early = sidecar.bundle("s");
    sidecar.ok("session/revise", revision(partial("One two three")));
    let later = sidecar.bundle("s");
    sidecar.ok("session/revise", revision(reply("Done")));
    let last = sidecar.bundle("s");

    let mut other = Sidecar::start();
    let steps = [
        (&early, "created", "One two"),
        (&later, "extended", "One two three"),
        (&early, "unchanged", "One two three"),
        (&last, "extended", "Done"),
        (&later, "unchanged", "Done"),
    ];
    for (bundle, status, text) in steps {
        assert_eq!(
            each(&other.ok("session/import", json!({"content": bundle}))["sessions"], "status"),
            json!([status])
        );
        assert_eq!(texts(&other.entries("s")), ["count", text]);
    }
    assert_eq!(other.bundle("s"), last);
}

#[test]
fn a_retry_is_harmless_and_any_other_change_to_what_is_settled_is_refused() {
    let mut sidecar = streaming();
    sidecar.append("s", &[partial("One")]);
    assert_eq!(sidecar.entries("s")[1], partial("One two"));
    let refusals = [
        (with(partial("x"), json!({"role": "user"})), "entry.role"),
        (with(partial("x"), json!({"pinned": true})), "entry.pinned"),
        (with(partial("x"), json!({"id": "other"})), "entry.id"),
        (json!({"kind": "event", "name": "x"}), "entry.kind"),
    ];
    for (entry, field) in refusals {
        assert_eq!(sidecar.refusal("session/revise", revision(entry)), json!(["invalidParams", field]));
    }

    let finished = sidecar.ok("session/revise", revision(reply("Done")));
    assert_eq!(sidecar.ok("session/revise", revision(reply("Done"))), finished);
    assert_eq!(sidecar.append("s", &[partial("One")])["head"], finished["head"]);
    assert_eq!(sidecar.refusal("session/revise", revision(reply("Again"))), json!(["conflict"]));
    assert_eq!(
        sidecar.refusal("session/append", json!({"sessionId": "s", "entries": [partial("Two")]})),
        json!(["conflict"])
    );
    let unknown = json!({"sessionId": "s", "entryId": "none", "entry": {"kind": "event", "name": "x"}});
    assert_eq!(sidecar.refusal("session/revise", unknown), json!(["notFound"]));
}

#[test]
fn search_redaction_and_erasure_reach_a_partial_state() {
    let (mut sidecar, key) = (streaming(), format!("sk-ant-api03-{}", "Ab1x".repeat(24)));
    assert_eq!(hits(&mut sidecar, "two"), json!(["reply"]));
    sidecar.ok("session/revise", revision(partial(&format!("Use {key}"))));
    assert_eq!([hits(&mut sidecar, "two"), hits(&mut sidecar, "use")], [json!([]), json!(["reply"])]);
    let redacted = sidecar.ok("session/export", json!({"sessionId": "s", "inline": true, "redact": true}));
    assert_eq!([&key, "Use "].map(|text| redacted["content"].as_str().unwrap().contains(text)), [false, true]);

    // Another session's reply has the same id and began alike, and is no copy.
    sidecar.create("other", &[partial("One")]);
    sidecar.ok("session/fork", json!({"sessionId": "s", "newSessionId": "fork"}));
    let before = sidecar.bundle("s");
    let erased = sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": "reply"}));
    assert_eq!(erased, json!({"sessionIds": ["fork", "s"], "sourcesDropped": [], "alsoIn": []}));
    sidecar.ok("session/import", json!({"content": before}));
    assert_eq!(
        [sidecar.entries("s")[1].take(), sidecar.entries("other")[0].take()],
        [reply("[erased]"), partial("One")]
    );
    let file = std::fs::read(sidecar.home.database()).unwrap();
    assert!(!file.windows(key.len()).any(|bytes| bytes == key.as_bytes()) && !sidecar.bundle("s").contains(&key));
}

#[test]
fn an_erasure_spares_a_fork_that_finished_the_same_reply_with_other_words() {
    let mut sidecar = streaming();
    sidecar.ok("session/fork", json!({"sessionId": "s", "newSessionId": "fork"}));
    sidecar.ok("session/revise", revision(reply("A secret")));
    sidecar.ok("session/revise", with(revision(reply("Harmless")), json!({"sessionId": "fork"})));
    assert_eq!(sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": "reply"}))["sessionIds"], json!(["s"]));
    assert_eq!(["s", "fork"].map(|id| sidecar.entries(id)[1].take()), [reply("[erased]"), reply("Harmless")]);
    sidecar.assert_durable("fork");
}

/// Session `s`, whose last reply has two calls. The first has run, and the second waits.
fn waiting() -> Sidecar {
    let mut sidecar = Sidecar::start();
    let entries = [
        user("tidy"),
        json!({"id": "ls", "kind": "toolCall", "callId": "a", "name": "ls", "input": {}}),
        json!({"id": "rm", "kind": "toolCall", "callId": "b", "name": "rm", "input": {"path": "old"}}),
        json!({"id": "listed", "kind": "toolResult", "callId": "a", "content": {"files": 2}}),
        json!({"id": "asked", "kind": "approval", "callId": "b", "reason": "It deletes"}),
    ];
    sidecar.create("s", &entries);
    sidecar
}

fn pending() -> Value {
    json!([{"callId": "b", "entryId": "asked", "name": "rm", "input": {"path": "old"}, "reason": "It deletes"}])
}

#[test]
fn a_call_that_waits_is_listed_and_has_no_made_up_result() {
    let mut sidecar = waiting().assert_durable("s").moved("s");
    let window = sidecar.ok("session/switch", json!({"sessionId": "s"}))["window"].take();
    assert_eq!(
        [each(&window["entries"], "id"), window["pendingApprovals"].clone()],
        [json!(["tidy", "ls", "rm", "listed"]), pending()]
    );
    let with_unseen = sidecar.ok("session/window", json!({"sessionId": "s", "includeUnseen": true}));
    assert_eq!(with_unseen["entries"], sidecar.entries("s"));

    let chat = window_as(&mut sidecar, "openai-chat");
    assert_eq!(
        chat["messages"].as_array().unwrap()[2..],
        [json!({"role": "tool", "tool_call_id": "a", "content": r#"{"files":2}"#})]
    );
    for format in crate::replay::FORMATS {
        let window = window_as(&mut sidecar, format);
        assert_eq!(
            pick(&window, &["pendingApprovals", "repairs"]),
            json!({"pendingApprovals": pending(), "repairs": []})
        );
    }
}

#[test]
fn a_call_without_a_result_says_what_became_of_its_approval() {
    let answer = |decision| json!({"kind": "approval", "callId": "b", "decision": decision, "reason": "Keep it"});
    let cases = [
        (answer("deny"), "deniedCall", "The tool call was denied, and did not run. Reason: Keep it", json!([])),
        (answer("allow"), "interruptedCall", "The tool call was interrupted, and has no result.", json!([])),
        (user("hello?"), "waitingCall", "The tool call waits for approval, and has not run.", pending()),
    ];
    for (next, repair, result, pending) in cases {
        let mut sidecar = waiting();
        sidecar.append("s", &[next]);
        let chat = window_as(&mut sidecar, "openai-chat");
        assert_eq!(chat["messages"][3], json!({"role": "tool", "tool_call_id": "b", "content": result}));
        assert_eq!(chat["repairs"], json!([{"kind": repair, "entryId": "rm"}]));
        assert_eq!(sidecar.ok("session/window", json!({"sessionId": "s"}))["pendingApprovals"], pending);
    }
}

#[test]
fn a_call_that_a_handoff_keeps_still_waits() {
    let mut sidecar = waiting();
    sidecar.append("s", &[handoff("summary", json!({"keep": ["rm"]}))]);
    assert_eq!(sidecar.ok("session/window", json!({"sessionId": "s"}))["pendingApprovals"], pending());
    assert_eq!(window_as(&mut sidecar, "openai-chat")["repairs"], json!([]));
}

#[test]
fn a_result_that_was_cut_off_is_no_success() {
    let mut sidecar = waiting();
    sidecar
        .append("s", &[json!({"id": "cut", "kind": "toolResult", "callId": "b", "content": "3 of", "partial": true})]);
    let chat = window_as(&mut sidecar, "openai-chat");
    assert_eq!(chat["messages"][3]["content"], "3 of\nThe tool call was interrupted, so this output is not whole.");
    assert_eq!(chat["repairs"], json!([{"kind": "interruptedCall", "entryId": "cut"}]));
}

#[test]
fn a_pinned_entry_is_first_in_every_later_window_and_a_lost_instruction_is_listed() {
    let (mut sidecar, system) = (Sidecar::start(), |id| with(user(id), json!({"role": "system"})));
    sidecar.create("s", &[system("loose"), user("u1"), with(system("rules"), json!({"pinned": true})), user("u2")]);
    assert_eq!(texts(&sidecar.window("s")), ["rules", "loose", "u1", "u2"]);
    sidecar.append("s", &[handoff("summary", json!({"keepFrom": "u1"})), user("u3")]);
    assert_eq!(texts(&sidecar.window("s")), ["rules", "summary", "u1", "u2", "u3"]);
    sidecar.append("s", &[handoff("again", json!({}))]);
    let mut sidecar = sidecar.assert_durable("s");
    assert_eq!(texts(&sidecar.window("s")), ["rules", "again"]);

    let expected = json!({"system": [{"type": "text", "text": "rules"}], "repairs": [{"kind": "droppedSystemMessage", "entryId": "loose"}]});
    assert_eq!(pick(&window_as(&mut sidecar, "anthropic-messages"), &["system", "repairs"]), expected);
    sidecar.ok("session/exclude", json!({"sessionId": "s", "entryIds": ["rules"]}));
    assert_eq!(texts(&sidecar.window("s")), ["again"]);
    for flag in ["pinned", "partial"] {
        let params = json!({"sessionId": "s", "entries": [handoff("h", json!({flag: true}))]});
        assert_eq!(sidecar.refusal("session/append", params), json!(["invalidParams", format!("entries[0].{flag}")]));
    }
}

#[test]
fn media_without_a_source_is_refused_unless_the_caller_holds_it_under_a_key_of_its_own() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[]);
    let holding = |block| json!({"sessionId": "s", "entries": [with(user("u"), json!({"content": [block]}))]});
    for block in [json!({"type": "image", "mimeType": "image/png"}), json!({"type": "file", "data": "", "name": "a"})] {
        assert_eq!(
            sidecar.refusal("session/append", holding(block)),
            json!(["invalidParams", "entries[0].content[0]"])
        );
    }
    let kept = sidecar.ok("session/append", holding(json!({"type": "image", "source": {"data": "AAAA"}})));
    assert_eq!(each(&kept["warnings"], "kind"), json!(["mediaMissing"]));
}

#[test]
fn an_append_and_its_patch_are_one_change() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[]);
    sidecar.ok("session/switch", json!({"sessionId": "s"}));
    let append = |patch| json!({"sessionId": "s", "entries": [user("u")], "patch": patch});
    let before = sidecar.snapshot("s");
    let invalid = json!({"title": "T", "merge": true, "config": {"approval": "bold"}});
    assert_eq!(sidecar.refusal("session/append", append(invalid)), json!(["invalidConfig", "approval"]));
    assert_eq!(sidecar.snapshot("s"), before);

    let valid = append(json!({"title": "T", "merge": true, "config": {"model": "b"}}));
    let head = sidecar.ok("session/append", valid.clone())["head"].take();
    let config = with(config(), json!({"model": "b"}));
    let expected = json!({"head": head, "title": "T", "entryCount": 1, "config": config});
    assert_eq!(pick(&sidecar.get("s"), &["head", "title", "entryCount", "config"]), expected);
    assert_eq!(sidecar.ok("session/active", json!({}))["config"], config);

    sidecar.ok("session/patch", json!({"sessionId": "s", "title": "Later"}));
    sidecar.ok("session/append", valid);
    assert_eq!(sidecar.assert_durable("s").get("s")["title"], "Later");
}

#[test]
fn entries_are_read_after_or_around_one() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &["0", "1", "2", "3", "4", "5", "6"].map(user));
    let mut page = |params| sidecar.ok("session/entries", with(json!({"sessionId": "s", "limit": 3}), params));
    let cases = [
        (json!({"after": "1"}), "234"),
        (json!({"after": "6"}), ""),
        (json!({"around": "0"}), "012"),
        (json!({"around": "3"}), "234"),
        (json!({"around": "6"}), "456"),
        (json!({"around": "3", "limit": 1}), "3"),
        (json!({"around": "3", "limit": null}), "0123456"),
    ];
    for (params, expected) in cases {
        assert_eq!(texts(&page(params)["entries"]).concat(), expected);
    }
    let middle = page(json!({"around": "3"}));
    let neighbours = ["previousCursor", "nextCursor"]
        .map(|cursor| texts(&page(json!({"cursor": middle[cursor]}))["entries"]).concat());
    assert_eq!(neighbours, ["01", "56"]);

    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "2"}));
    let mut refusal = |params| sidecar.refusal("session/entries", with(json!({"sessionId": "s"}), params));
    assert_eq!(refusal(json!({"after": "5"})), json!(["conflict"]));
    assert_eq!(refusal(json!({"around": "none"})), json!(["notFound"]));
    assert_eq!(refusal(json!({"after": "1", "fromEnd": true})), json!(["invalidParams", "after"]));
}
