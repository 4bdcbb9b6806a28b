//! agentkit's tapes, records and checkpoints, against what its own loaders make of them.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, each, files, fixture, pick, texts, with, write};

fn sample(path: &str) -> PathBuf {
    fixture("systems/agentkit").join(path)
}

fn read(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(sample(path)).unwrap()).unwrap()
}

fn copy(from: &str, to: PathBuf) -> PathBuf {
    files(&sample(from)).into_iter().for_each(|(path, bytes)| drop(write(to.join(path), bytes)));
    to
}

fn ids(report: &Value) -> Vec<String> {
    serde_json::from_value(each(&report["sessions"], "sessionId")).unwrap()
}

/// The entry count and the window's start.
fn extent(sidecar: &mut Sidecar, id: &str) -> Value {
    json!([sidecar.get(id)["entryCount"], sidecar.ok("session/window", json!({"sessionId": id}))["windowStart"]])
}

/// The member `kind` of each bundle line that has it.
fn bundled(sidecar: &mut Sidecar, id: &str, kind: &str) -> Vec<Value> {
    sidecar.bundle(id).lines().filter_map(|line| line.parse::<Value>().unwrap().get(kind).cloned()).collect()
}

fn checkpoints(sidecar: &mut Sidecar, id: &str) -> Value {
    let is_checkpoint = |attribute: &Value| attribute["key"].as_str().unwrap().starts_with("checkpoints/");
    each(&bundled(sidecar, id, "attribute").into_iter().filter(is_checkpoint).collect(), "value")
}

fn edit(path: &Path, from: &str, to: &str) {
    write(path, std::fs::read_to_string(path).unwrap().replace(from, to));
}

fn config(model: &str) -> Value {
    json!({"provider": "anthropic", "model": model, "approval": "auto", "maxSteps": 30})
}

#[test]
fn every_tape_has_the_entries_and_window_that_agentkit_gives_it() {
    let mut sidecar = Sidecar::start();
    let expected = read("expected.json");
    for (path, tape) in expected["tapes"].as_object().unwrap().iter().filter(|(_, tape)| tape["error"].is_null()) {
        let report = sidecar.ok("session/import", json!({"path": sample(path), "format": "agentkit", "strict": true}));
        let id = &ids(&report)[0];
        assert_eq!(extent(&mut sidecar, id), json!([tape["entry_count"], tape["window_start"]]), "{path}");
        let types = each(&sidecar.entries(id), "anchorType");
        let anchors = types.as_array().unwrap().iter().enumerate().filter(|(_, name)| !name.is_null());
        assert_eq!(anchors.map(|(at, name)| (at.to_string(), name.clone())).collect::<Value>(), tape["anchors"]);
    }
    assert_eq!(
        sidecar.error("session/import", json!({"path": sample("tapes/empty.jsonl")}))["data"]["kind"],
        "importFailed"
    );
}

#[test]
fn what_agentkit_hides_is_kept_out_of_the_window() {
    let line = |kind: &str, payload: Value, more: Value| {
        format!("{}\n", with(json!({"id": "same", "kind": kind, "payload": payload, "timestamp": 1.5}), more))
    };
    let tape = [
        line("message", json!({"role": "user", "content": "asked"}), json!({"meta": {"skip": true}})),
        line("message", json!({"role": "user", "content": "child"}), json!({"meta": {"skip_context": 1}})),
        line("anchor", json!({"content": "fold"}), json!({"anchor_type": "fold"})),
        line("anchor", json!({"content": "end"}), json!({"meta": {"anchor_type": "topic_finalized"}})),
        line("anchor", json!({"content": "skipped"}), json!({"meta": {"skip": "yes"}})),
        line("anchor", json!({"content": "shown"}), json!({"meta": {"skip": 0, "is_handoff": []}})),
        line("memory_record", json!({}), json!({})),
        line("message", json!({"role": "assistant", "content": "said", "reasoning_content": "thought"}), json!({})),
    ];
    let mut sidecar = Sidecar::start();
    let path = sidecar.home.path("tape.jsonl");
    sidecar.import_one(write(&path, tape[..3].concat()));
    let report = sidecar.import(write(&path, tape.concat()));
    assert_eq!(
        pick(&report["sessions"][0], &["status", "unknownRecords"]),
        json!({"status": "extended", "unknownRecords": {"memory_record": 1}})
    );
    let id = &ids(&report)[0];
    let window = sidecar.window(id);
    assert_eq!(texts(&window), ["asked", "shown", "thought"]);
    assert_eq!(pick(&window[0], &["at", "meta"]), json!({"at": "1970-01-01T00:00:01.500Z", "meta": {"skip": true}}));
    assert_eq!(pick(&sidecar.get(id), &["entryCount", "promptCount"]), json!({"entryCount": 8, "promptCount": 1}));
}

#[test]
fn tapes_that_agentkit_cannot_load_are_read() {
    let mut sidecar = Sidecar::start();
    for (name, lines, expected) in [
        ("edited-missing-payload", json!([2]), json!([7, 4])),
        ("edited-torn-last-line", json!([7]), json!([6, 4])),
        ("gen0-integer-ids", json!([]), json!([5, 3])),
    ] {
        let report = sidecar.import(sample(&format!("tapes/{name}.jsonl")));
        assert_eq!((each(&report["problems"], "line"), extent(&mut sidecar, &ids(&report)[0])), (lines, expected));
    }
    let (id, _) = sidecar.import_one(sample("tapes/gen0-integer-ids.jsonl"));
    let entries = sidecar.entries(&id);
    assert_eq!(texts(&entries), ["Explain the cart module", "file_read", "ok", "cart read", "Done"]);
    assert_eq!(each(&entries, "callId"), json!([null, "c1", "c1", null, null]));
    assert_eq!(entries[1]["input"], json!({"path": "cart.py"}));
}

#[test]
fn every_record_imports_and_a_bad_one_is_refused_at_the_switch() {
    // The built-in list has more providers than agentkit knows.
    let host = json!({"host": {"providers": [{"id": "anthropic"}, {"id": "openai"}]}});
    for path in read("expected.json")["records"].as_object().unwrap().keys() {
        let (record, mut sidecar) = (read(path), Sidecar::fresh().initialized(host.clone()));
        let (id, _) = sidecar.import_one(sample(path));
        let mut stored = json!({
            "provider": record["provider_name"], "model": record["model_name"], "approval": record["approval_policy"],
            "baseUrl": record["base_url"], "maxSteps": record["max_steps"],
        });
        stored.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(pick(&sidecar.get(&id), &["config", "cwd"]), json!({"config": stored, "cwd": record["repo_path"]}));

        let at_fault = match path.trim_start_matches("records/").trim_start_matches("edited-").trim_end_matches(".json")
        {
            "managed" | "cloud" | "steps-zero" | "no-binding" => None,
            "provider-null" | "provider-unknown" => Some("provider"),
            "model-empty" | "model-blank" => Some("model"),
            "steps-negative" | "steps-true" | "steps-wrong-type" => Some("maxSteps"),
            "base-url-number" | "base-url-not-url" => Some("baseUrl"),
            "policy-unknown" => Some("approval"),
            other => panic!("no expectation for {other}"),
        };
        let params = json!({"sessionId": id, "accept": ["approval", "baseUrl"]});
        match at_fault {
            None => assert_eq!(sidecar.ok("session/switch", params)["config"], stored),
            Some(field) => assert_eq!(sidecar.refusal("session/switch", params), json!(["invalidConfig", field])),
        }
    }
}

#[test]
fn of_records_for_one_tape_the_latest_is_the_session_and_the_others_are_forks() {
    let mut sidecar = Sidecar::start();
    let folder = copy("data", sidecar.home.path("data"));
    let (tape, _) = sidecar.import_one(&folder);
    let record = |model, at| with(read("records/managed.json"), json!({"model_name": model, "last_activity": at}));
    write(folder.join("a.json"), record("new", "2027-01-02T00:00:00").to_string());
    write(folder.join("b.json"), record("old", "2027-01-01T00:00:00").to_string());
    write(folder.join("b-copy.json"), record("old", "2027-01-01T00:00:00").to_string());
    let sessions: Value = ids(&sidecar.import(&folder)).iter().map(|id| sidecar.get(id)).collect();
    assert_eq!(sessions[0]["sessionId"], tape);
    assert_eq!(each(&sessions, "config"), json!([config("new"), config("old")]));
    assert_eq!(each(&sessions, "forkedFrom"), json!([null, {"sessionId": tape}]));
    assert_eq!(each(&sessions, "entryCount"), json!([11, 11]));
    assert_eq!(each(&sidecar.import(&folder)["sessions"], "status"), json!(["unchanged", "unchanged"]));
    assert_eq!(ids(&Sidecar::start().import(sample("records"))).len(), files(&sample("records")).len());
}

#[test]
fn a_tape_id_leads_nowhere_outside_the_imported_folder() {
    let mut sidecar = Sidecar::start();
    let outside = copy("tapes", sidecar.home.path("outside")).join("one-handoff");
    for tape_id in [json!("../outside/one-handoff"), json!(outside)] {
        let record = with(read("records/managed.json"), json!({"tape_id": tape_id}));
        write(sidecar.home.path("inside/record.json"), record.to_string());
        let (id, _) = sidecar.import_one(sidecar.home.path("inside"));
        assert_eq!(sidecar.entries(&id), json!([]));
    }
}

#[test]
fn checkpoints_keep_their_config_and_stored_window() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(sample("data"));
    let entries = sidecar.entries(&id);
    let checkpoint = |name: &str, count: usize, start: u64, model: &str, fraction: &str| {
        json!({
            "name": name, "entryId": entries[count - 1]["id"], "windowStart": start, "config": config(model),
            "createdAt": format!("2026-12-25T02:37:04.{fraction}+00:00"),
        })
    };
    let expected = json!([
        checkpoint("29f08fc133bd40feac9204501e2cc65b", 11, 6, "model-later", "796285"),
        checkpoint("compacted", 9, 6, "model-a", "792442"),
        checkpoint("first", 4, 0, "model-a", "787347"),
    ]);
    assert_eq!(checkpoints(&mut sidecar, &id), expected);
    assert_eq!(extent(&mut sidecar, &id), json!([11, 8]));
    assert_eq!(sidecar.get(&id)["config"], config("model-later"));
    assert_eq!(bundled(&mut sidecar, &id, "source").len(), files(&sample("data")).len());

    let (mut from_file, mut without_tape) = (Sidecar::start(), Sidecar::start());
    from_file.import_one(sample(read("expected.json")["managed"]["tape"].as_str().unwrap()));
    assert_eq!(from_file.bundle(&id), sidecar.bundle(&id));
    without_tape.import_one(sample("data/checkpoints"));
    assert_eq!((without_tape.entries(&id), checkpoints(&mut without_tape, &id)), (entries, expected));
}

#[test]
fn no_checkpoint_is_lost_to_a_taken_label_or_a_rewritten_tape() {
    let mut sidecar = Sidecar::start();
    let folder = copy("data", sidecar.home.path("data"));
    let (second, third) = ("2b404eec8d6f4ce5b86e14c9aad4a2da", "29f08fc133bd40feac9204501e2cc65b");
    edit(&folder.join(format!("checkpoints/{second}.meta.json")), "compacted", "first");
    edit(&folder.join(format!("checkpoints/{third}.entries.jsonl")), "Rule 9 is fine.", "Undone");
    let [tape, stray] = &ids(&sidecar.import(&folder))[..] else { panic!("expected the tape and one fork") };
    assert_eq!(each(&checkpoints(&mut sidecar, tape), "name"), json!([second, "first"]));
    let last = sidecar.entries(stray)[10].take();
    assert_eq!(last["content"], "Undone");
    assert_eq!(
        pick(&checkpoints(&mut sidecar, stray)[0], &["name", "entryId"]),
        json!({"name": third, "entryId": last["id"]})
    );
    assert_eq!(sidecar.get(stray)["forkedFrom"], json!({"sessionId": tape}));
}

#[test]
fn a_simple_session_is_the_same_from_either_file_or_a_home() {
    let mut sidecar = Sidecar::start();
    let folder = copy("simple-session", sidecar.home.path("user/.coding-agent/tapes"));
    let (id, _) = sidecar.import_one(sidecar.home.path("user"));
    assert_eq!(extent(&mut sidecar, &id), json!([3, 2]));
    assert_eq!(
        pick(&sidecar.get(&id), &["origin", "metadata", "createdAt"]),
        json!({
            "origin": {"format": "agentkit", "nativeId": "bca0bec5"}, "metadata": {"status": "completed"},
            "createdAt": "2026-12-25T02:37:04.840Z",
        })
    );
    for name in ["bca0bec5.json", "bca0bec5.jsonl"] {
        let mut other = Sidecar::start();
        other.import_one(folder.join(name));
        assert_eq!(other.bundle(&id), sidecar.bundle(&id));
    }
}

#[test]
fn the_deepest_line_that_is_accepted_comes_back_from_a_bundle() {
    let mut sidecar = Sidecar::start();
    let meta = "[".repeat(127) + &"]".repeat(127);
    let line = format!(r#"{{"id":"a","kind":"message","timestamp":1,"payload":{{"role":"user"}},"meta":{meta}}}"#);
    let (id, _) = sidecar.import_one(write(sidecar.home.path("tape.jsonl"), line));
    let bundle = write(sidecar.home.path("deep.bundle"), sidecar.bundle(&id));
    let mut other = Sidecar::start();
    other.import(&bundle);
    assert_eq!(other.bundle(&id), sidecar.bundle(&id));
}
