//! Importing again a source that is rewritten whole, and so shows only its present values.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, fixture, pick, with, write};

fn load(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(path)).unwrap()).unwrap()
}

fn time(second: u8) -> String {
    format!("2030-01-01T00:00:{second:02}Z")
}

/// Takes a document through A, B and A again, and then offers the old B. `edition` makes it from a time and
/// whether it is B, and `expected` gives the session's fields for A and for B.
fn check(edition: impl Fn(u8, bool) -> Value, expected: [Value; 2]) {
    let keys: Vec<_> = expected[0].as_object().unwrap().keys().map(String::as_str).collect();
    let import = |sidecar: &mut Sidecar, second, is_b| {
        let path = write(sidecar.home.path("sessions.json"), edition(second, is_b).to_string());
        let imported = sidecar.import(path)["sessions"][0].take();
        (imported["sessionId"].as_str().unwrap().to_owned(), imported["status"].clone())
    };
    let (mut sidecar, mut id) = (Sidecar::start(), String::new());
    for (second, is_b, status) in [(1, false, "created"), (3, true, "extended"), (5, false, "extended")] {
        let imported = import(&mut sidecar, second, is_b);
        id = imported.0;
        assert_eq!((imported.1, &pick(&sidecar.get(&id), &keys)), (json!(status), &expected[usize::from(is_b)]));
    }
    let mut sidecar = sidecar.moved(&id);
    for second in [3, 4] {
        import(&mut sidecar, second, true);
        assert_eq!(pick(&sidecar.get(&id), &keys), expected[0]);
    }

    sidecar.ok("session/patch", json!({"sessionId": id, "title": "mine"}));
    assert_eq!(import(&mut sidecar, 5, false).1, "unchanged");
    import(&mut sidecar, 6, false);
    assert_eq!(sidecar.get(&id)["title"], "mine");
}

#[test]
fn the_newest_cleveragents_export_gives_the_plans() {
    let plan = |is_b| json!({"phase": "execute", "state": if is_b { "errored" } else { "queued" }});
    let edition = |second, is_b| {
        let plans = [with(plan(is_b), json!({"plan_id": "p"}))];
        let own = json!({"checksum": null, "updated_at": time(second), "linked_plans": plans, "linked_plan_ids": []});
        with(load("systems/cleveragents/plain.json"), own)
    };
    check(edition, [false, true].map(|is_b| json!({"plans": [with(plan(is_b), json!({"planId": "p"}))]})));
}

#[test]
fn the_newest_bobbit_registry_gives_title_bindings_and_config() {
    let config = |model| json!({"provider": "openai", "model": model, "approval": "interactive"});
    let expected = [
        json!({"title": "A", "bindings": {}, "config": config("a")}),
        json!({"title": "B", "bindings": {"goalId": "g"}, "config": config("b")}),
    ];
    let registry = |epoch: u8, last_activity: u8, is_b| {
        let own = match is_b {
            false => json!({"title": "A", "modelId": "a"}),
            true => json!({"title": "B", "modelId": "b", "goalId": "g"}),
        };
        let row = json!({"id": "s", "createdAt": 0, "lastActivity": 1000 * u32::from(last_activity), "modelProvider": "openai"});
        json!({"version": 2, "epoch": epoch, "sessions": [with(row, own)]})
    };
    check(|second, is_b| registry(1, second, is_b), expected.clone());
    check(|epoch, is_b| registry(epoch, 1, is_b), expected);
}

#[test]
fn the_newest_opencode_export_gives_the_title_or_removes_it() {
    for other in [json!("B"), Value::Null] {
        let edition = |second: u8, is_b| {
            let mut export = load("recorded/opencode/minimal-handbuilt/export/ses_min1.json");
            export["info"]["title"] = if is_b { other.clone() } else { json!("A") };
            export["info"]["time"]["updated"] = json!(1_900_000_000_000 + u64::from(second));
            export
        };
        check(edition, [json!({"title": "A"}), json!({"title": other})]);
    }
}

#[test]
fn the_newest_agentkit_record_gives_the_config() {
    let approval = |is_b| if is_b { "auto" } else { "interactive" };
    let edition = |second, is_b| {
        let own = json!({"last_activity": time(second), "approval_policy": approval(is_b)});
        with(load("systems/agentkit/records/managed.json"), own)
    };
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(fixture("systems/agentkit/records/managed.json"));
    let config = sidecar.get(&id)["config"].take();
    check(
        edition,
        [false, true].map(|is_b| json!({"config": with(config.clone(), json!({"approval": approval(is_b)}))})),
    );
}

#[test]
fn an_opencode_export_that_moved_on_extends_however_it_is_escaped() {
    let whole = load("recorded/opencode/tools-subagent-model/export/ses_d54f06cdfffen4COB4oP5Y8rCG.json");
    let (mut streaming, mut reverted) = (whole.clone(), whole.clone());
    streaming["messages"][7]["info"]["time"]["completed"].take();
    streaming["messages"][7]["parts"] = json!([{"type": "text", "text": "AN", "time": {"start": 1}}]);
    reverted["info"]["revert"] = json!({"messageID": whole["messages"][5]["info"]["id"]});

    let mut sidecar = Sidecar::start();
    let escaped = |export: Value| export.to_string().replace('ü', "\\u00fc").replace('/', "\\/");
    let statuses = [escaped(streaming), whole.to_string(), escaped(reverted)]
        .map(|export| sidecar.import_one(write(sidecar.home.path("a.json"), export)).1);
    assert_eq!(statuses, ["created", "extended", "extended"]);
}
