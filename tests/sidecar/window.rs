//! Which entries a model gets on resume.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, each, handoff, user, with};

fn event(id: &str) -> Value {
    json!({"id": id, "kind": "event", "name": id})
}

#[test]
fn the_window_is_the_same_live_after_a_restart_and_after_an_import() {
    let [a, b, c] = ["a", "b", "c"].map(user);
    let topic = with(handoff("t", json!({"keepFrom": "b"})), json!({"anchorType": "topic_start"}));
    let (first, hidden) = (handoff("h1", json!({})), with(user("x"), json!({"excluded": true})));
    let second = |kept| json!([a, first, b, event("e"), c, handoff("h2", kept), user("d")]);
    let cases = [
        (json!([]), None, 0, json!([])),
        (json!([a, event("e"), hidden, b]), None, 0, json!(["a", "b"])),
        (json!([a, b, topic, c]), None, 0, json!(["a", "b", "t", "c"])),
        (json!([a, b, first]), None, 2, json!(["h1"])),
        (json!([a, first, b, topic, c]), None, 1, json!(["h1", "b", "t", "c"])),
        (second(json!({})), None, 5, json!(["h2", "d"])),
        (second(json!({"keepFrom": "b"})), None, 2, json!(["h2", "b", "c", "d"])),
        (second(json!({"keepFrom": "a"})), None, 0, json!(["h2", "a", "b", "c", "d"])),
        (second(json!({"keepFrom": "h2"})), None, 5, json!(["h2", "d"])),
        (second(json!({"keep": ["c", "h1", "b", "c"]})), None, 1, json!(["h2", "c", "b", "d"])),
        (second(json!({"keep": ["a", "c", "h2"]})), None, 0, json!(["a", "c", "h2", "d"])),
        (second(json!({})), Some(0), 0, json!(["a", "b", "c", "h2", "d"])),
        (second(json!({"keepFrom": "a"})), Some(4), 4, json!(["c", "h2", "d"])),
        (second(json!({})), Some(7), 7, json!([])),
    ];

    let (mut live, mut imported) = (Sidecar::start(), Sidecar::start());
    for (index, (entries, ..)) in cases.iter().enumerate() {
        live.create(&index.to_string(), entries.as_array().unwrap());
        imported.ok("session/import", json!({"content": live.bundle(&index.to_string())}));
    }
    let check = |sidecar: &mut Sidecar| {
        for (index, (_, explicit, start, ids)) in cases.iter().enumerate() {
            let window = sidecar.ok("session/window", json!({"sessionId": index.to_string(), "windowStart": explicit}));
            assert_eq!((&window["windowStart"], &each(&window["entries"], "id")), (&json!(start), ids), "case {index}");
            if explicit.is_none() {
                assert_eq!(sidecar.ok("session/switch", json!({"sessionId": index.to_string()}))["window"], window);
            }
        }
    };
    check(&mut live);
    check(&mut live.restart());
    check(&mut imported);
}

#[test]
fn a_start_outside_the_branch_is_an_error() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("a")]);
    for start in [json!(2), json!(-1), json!(0.5), json!("0")] {
        let refusal = sidecar.refusal("session/window", json!({"sessionId": "s", "windowStart": start}));
        assert_eq!(refusal, json!(["invalidParams", "windowStart"]));
    }
}
