//! `session/render`: a part of a transcript as HTML.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, each, handoff, pick, user, with};

fn render(sidecar: &mut Sidecar, params: Value) -> Value {
    sidecar.ok("session/render", with(json!({"sessionId": "s"}), params))
}

/// How many entries are before the part, the entries of each fragment, and how many are after it.
fn outline(sidecar: &mut Sidecar, params: Value) -> Value {
    let part = render(sidecar, params);
    json!([part["earlierCount"], each(&part["fragments"], "entryIds"), part["laterCount"]])
}

fn call(id: &str) -> Value {
    json!({"id": id, "kind": "toolCall", "callId": id, "name": "bash", "input": {"command": "ls"}})
}

fn result(id: &str, call: &str, content: &str) -> Value {
    json!({"id": id, "kind": "toolResult", "callId": call, "content": content})
}

#[test]
fn a_part_is_at_the_start_at_the_end_or_around_an_entry_and_never_parts_a_call_from_its_result() {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "s"}));
    assert_eq!(outline(&mut sidecar, json!({"fromEnd": true})), json!([0, [], 0]));
    sidecar
        .append("s", &[user("u"), call("c"), call("d"), result("r", "c", "1"), result("q", "d", "2"), assistant("a")]);
    for (params, expected) in [
        (json!({}), json!([0, [["u"], ["c", "r"], ["d", "q"], ["a"]], 0])),
        (json!({"limit": 2}), json!([0, [["u"], ["c", "r"]], 4])),
        (json!({"limit": 2, "fromEnd": true}), json!([4, [["d", "q"], ["a"]], 0])),
        (json!({"limit": 1, "around": "r"}), json!([3, [["c", "r"]], 2])),
    ] {
        assert_eq!(outline(&mut sidecar, params), expected);
    }
    for (params, kind) in [
        (json!({"sessionId": "s", "around": "nowhere"}), "notFound"),
        (json!({"sessionId": "other"}), "notFound"),
        (json!({"sessionId": "s", "around": "u", "fromEnd": true}), "invalidParams"),
    ] {
        assert_eq!(sidecar.error("session/render", params)["data"]["kind"], kind);
    }
}

#[test]
fn each_fragment_is_complete_and_keeps_text_as_text() {
    let mut sidecar = Sidecar::start();
    let say = |id, text| with(assistant(id), json!({"content": text, "at": "2026-01-01T00:00:00Z"}));
    sidecar.create("s", &[say("a", "**Yes** <img src=x>"), say("b", "[run](command:quit)"), handoff("h", json!({}))]);
    let html = each(&render(&mut sidecar, json!({}))["fragments"], "html");
    let lines = |index: usize| html[index].as_str().unwrap().lines().collect::<Vec<_>>();
    let first = [
        r#"<article class="assistant"><p class="speaker"><b>Assistant</b> <span>2026-01-01 00:00 UTC</span></p>"#,
        r#"<div class="prose" dir="auto"><p><strong>Yes</strong> &lt;img src=x&gt;</p>"#,
        "</div>",
        "</article>",
    ];
    let second = [
        r#"<article class="assistant continued">"#,
        r#"<div class="prose" dir="auto"><p><span>run</span></p>"#,
        "</div>",
        "</article>",
    ];
    assert_eq!([lines(0), lines(1)], [first, second]);
    assert_eq!(lines(2)[0], r#"<p class="divider">The model's window begins here</p>"#);
}

#[test]
fn an_entry_that_a_rewind_has_left_is_shown_with_its_own_branch() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("u"), assistant("a"), user("v")]);
    sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": "u"}));
    sidecar.append("s", &[assistant("b")]);
    for (around, is_active, ids) in [("v", false, json!([["a"], ["v"]])), ("b", true, json!([["u"], ["b"]]))] {
        let part = render(&mut sidecar, json!({"around": around}));
        assert_eq!((&part["isActiveBranch"], each(&part["fragments"], "entryIds")), (&json!(is_active), ids));
    }
}

#[test]
fn an_entry_of_any_size_gives_a_small_fragment() {
    let mut sidecar = Sidecar::start();
    let thoughts = vec![json!({"type": "thinking", "text": "hm"}); 5000];
    let image = json!([{"type": "image", "mimeType": "image/png", "data": "A".repeat(9 << 20)}]);
    let large = [
        with(user("long"), json!({"content": "語".repeat(100_000)})),
        with(assistant("many"), json!({"content": thoughts})),
        call("c"),
        result("r", "c", &"line\n".repeat(100_000)),
        with(user("image"), json!({"content": image})),
    ];
    sidecar.create("s", &large);
    let part = render(&mut sidecar, json!({}));
    assert_eq!(each(&part["fragments"], "isShortened"), json!([true, true, true, true]));
    for fragment in part["fragments"].as_array().unwrap() {
        let html = fragment["html"].as_str().unwrap();
        assert!(html.len() < 64 << 10, "{} bytes for {}", html.len(), pick(fragment, &["entryIds"]));
        assert_eq!(html.matches("<details").count(), html.matches("</details>").count());
    }
}
