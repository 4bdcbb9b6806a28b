//! ATIF. Harbor's converters wrote the fixtures `harbor-*` from recorded cases. `tests/vendors` runs its validator.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::calls::{call, failing, timed};
use crate::support::editors::outline;
use crate::support::{Sidecar, assistant, each, files, fixture, handoff, pick, user, with, write};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const TOKENS: [&str; 4] = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];

/// The trajectory and the rest of the reply.
fn export(sidecar: &mut Sidecar, id: &str, more: Value) -> (Value, Value) {
    let reply = sidecar.ok("session/export", with(json!({"sessionId": id, "format": "atif", "inline": true}), more));
    (serde_json::from_str(reply["content"].as_str().unwrap()).unwrap(), reply)
}

fn trajectory(steps: &[Value]) -> Value {
    let steps: Vec<_> = steps.iter().zip(1..).map(|(step, id)| with(json!({"step_id": id}), step.clone())).collect();
    json!({"schema_version": "ATIF-v1.8", "session_id": "run", "agent": {"name": "a", "version": "1"}, "steps": steps})
}

fn step(source: &str, message: &str) -> Value {
    json!({"source": source, "message": message})
}

fn put(sidecar: &Sidecar, name: &str, trajectory: &Value) -> PathBuf {
    write(sidecar.home.path(name), format!("{trajectory:#}"))
}

fn subagents(sidecar: &mut Sidecar, id: &str) -> Vec<String> {
    serde_json::from_value(each(&sidecar.list(json!({"parentSessionId": id})), "sessionId")).unwrap()
}

#[test]
fn a_reply_is_one_step_and_what_a_compaction_keeps_is_said_again() {
    const AT: &str = "2026-03-01T10:00:00.000Z";
    let mut sidecar = Sidecar::start();
    let usage =
        json!({"inputTokens": 5, "outputTokens": 7, "cacheReadTokens": 20, "cacheWriteTokens": 3, "costUsd": 0.5});
    let blocks = json!([{"type": "thinking", "text": "Hm.", "signature": "c2ln"}, {"type": "text", "text": "Look."}]);
    let entries = [
        vec![user("ask"), with(assistant("look"), json!({"content": blocks, "usage": usage}))],
        failing(call("c1", "patch", json!("free text"), "No.")),
        vec![json!({"kind": "event", "name": "tick"}), with(user("junk"), json!({"excluded": true}))],
        vec![user("again"), handoff("summary", json!({"keepFrom": "again"}))],
        vec![json!({"kind": "toolCall", "callId": "c2", "name": "ls", "input": {}})],
    ];
    sidecar.create("s", &timed(AT, entries.concat()));

    let (exported, reply) = export(&mut sidecar, "s", json!({}));
    let cache_writes = json!({"cache_creation_input_tokens": 3});
    let steps = [
        step("user", "ask"),
        json!({
            "source": "agent", "model_name": "model-a", "message": "Look.", "reasoning_content": "Hm.",
            "tool_calls": [{
                "tool_call_id": "c1", "function_name": "patch",
                "arguments": {"input": "free text"}, "extra": {"arguments_wrapped": true},
            }],
            "observation": {"results": [{"source_call_id": "c1", "content": "No.", "extra": {"is_error": true}}]},
            "metrics": {"prompt_tokens": 28, "completion_tokens": 7, "cached_tokens": 20, "cost_usd": 0.5, "extra": cache_writes},
        }),
        step("user", "again"),
        json!({
            "source": "system", "message": "Compacted", "observation": {"results": [{"content": "summary"}]},
            "extra": {"context_management": {"type": "compaction", "boundary": "replace"}},
        }),
        with(step("user", "again"), json!({"is_copied_context": true, "extra": {"synthetic": true}})),
        json!({
            "source": "agent", "model_name": "model-a", "message": "",
            "tool_calls": [{"tool_call_id": "c2", "function_name": "ls", "arguments": {}}],
        }),
    ];
    let rest = json!({
        "session_id": "s",
        "trajectory_id": "s",
        "agent": {"name": sidecar.get("s")["client"], "version": "unknown", "model_name": "model-a", "extra": {"provider": "anthropic"}},
        "extra": {"title": "ask"},
        "final_metrics": {
            "total_prompt_tokens": 28, "total_completion_tokens": 7, "total_cached_tokens": 20, "total_cost_usd": 0.5,
            "total_steps": 6, "extra": cache_writes,
        },
    });
    assert_eq!(exported, with(trajectory(&steps.map(|step| with(step, json!({"timestamp": AT})))), rest));
    let losses = [
        "a signature or encrypted reasoning is left out",
        "an entry that is excluded from the window is left out",
        "an event or an approval is left out",
    ];
    assert_eq!(reply["losses"], json!(losses));

    let (copy, _) = sidecar.import_one(put(&sidecar, "trajectory.json", &exported));
    assert_eq!(outline(&sidecar.window(&copy)), outline(&sidecar.window("s")));
    let facts = ["config", "usage", "displayTitle"];
    assert_eq!(sidecar.get(&copy)["promptCount"], 2);
    assert_eq!(pick(&sidecar.get(&copy), &facts), pick(&sidecar.get("s"), &facts));
    assert_eq!(export(&mut sidecar, &copy, json!({})).0["steps"], exported["steps"]);
}

#[test]
fn each_recorded_case_comes_back_with_its_window_subagents_and_tokens() {
    for (home, expected) in crate::recorded::cases() {
        let (mut sidecar, mut other) = (Sidecar::start(), Sidecar::start());
        let id = crate::recorded::import(&mut sidecar, &home, &expected);
        let path = other.home.path("out/trajectory.json");
        sidecar.ok("session/export", json!({"sessionId": id, "format": "atif", "path": path}));
        let report = other.import(&path);
        assert_eq!(report["problems"], json!([]), "{home:?}");
        let facts = |sidecar: &mut Sidecar, id: &str| {
            // A summary comes first in ATIF, also where the agent has it after what it keeps.
            let mut markers = crate::recorded::markers(&sidecar.window(id), &expected);
            markers.sort();
            let session = sidecar.get(id);
            (markers, pick(&session["usage"], &TOKENS), session["cwd"].clone(), subagents(sidecar, id).len())
        };
        let copy = other.id_of_native(&id);
        assert_eq!(facts(&mut other, &copy), facts(&mut sidecar, &id), "{home:?}");
    }
}

#[test]
fn usage_that_is_recorded_before_or_after_a_reply_goes_to_its_step() {
    for case in ["codex/tools-image", "qwen-code/v0.5-tools", "copilot-cli/tools-model", "opencode/v2-tools"] {
        let mut sidecar = Sidecar::start();
        let (id, _) = sidecar.import_one(fixture(&format!("recorded/{case}")));
        let (exported, _) = export(&mut sidecar, &id, json!({}));
        let is_reply = |step: &&Value| step["source"] == "agent" && step["is_copied_context"].is_null();
        let replies = exported["steps"].as_array().unwrap().iter().filter(is_reply);
        let tokens: u64 = replies.map(|step| step["metrics"]["prompt_tokens"].as_u64().expect(case)).sum();
        assert_eq!(json!(tokens), exported["final_metrics"]["total_prompt_tokens"], "{case}");
    }
}

#[test]
fn a_result_refers_to_its_embedded_subagent() {
    let mut sidecar = Sidecar::start();
    sidecar.import(fixture("recorded/claude-code/subagent-bigoutput"));
    let id = sidecar.list(json!({}))[0]["sessionId"].as_str().unwrap().to_owned();
    for more in [json!({}), json!({"redact": true})] {
        let (exported, _) = export(&mut sidecar, &id, more);
        let steps = exported["steps"].as_array().unwrap();
        let results = steps.iter().filter_map(|step| step["observation"]["results"].as_array()).flatten();
        let referred: Value = results.filter_map(|it| it["subagent_trajectory_ref"].get(0).cloned()).collect();
        assert_eq!(each(&referred, "trajectory_id"), each(&exported["subagent_trajectories"], "trajectory_id"));
    }
}

#[test]
fn an_image_lies_beside_the_file_and_is_a_note_where_there_is_no_folder() {
    let mut sidecar = Sidecar::start();
    let image = json!({"type": "image", "mimeType": "image/png", "data": PNG});
    let content = json!([{"type": "text", "text": "See."}, image]);
    sidecar.create("s", &["a", "b"].map(|id| with(user(id), json!({"content": content}))));

    let path = sidecar.home.path("out/trajectory.json");
    let reply = sidecar.ok("session/export", json!({"sessionId": "s", "format": "atif", "path": path}));
    let written = reply["files"].as_array().unwrap();
    assert_eq!((written.len(), files(&sidecar.home.path("out")).len()), (2, 2));
    assert_eq!(BASE64_STANDARD.encode(std::fs::read(written[1].as_str().unwrap()).unwrap()), PNG);
    let (copy, _) = sidecar.import_one(&path);
    assert_eq!(each(&sidecar.entries(&copy), "content"), json!([content, content]));

    let (inline, reply) = export(&mut sidecar, "s", json!({}));
    assert_eq!(inline["steps"][0]["message"], "See.\n[attachment: image/png]");
    assert_eq!(reply["losses"], json!(["an image or a file is replaced by a note (2 times)"]));
    let printed = sidecar.home.command().args(["export", "s", "--format", "atif"]).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&printed.stdout).unwrap(), inline);
}

#[test]
fn secrets_are_masked_on_request_and_otherwise_warned_of() {
    let mut sidecar = Sidecar::start();
    let secret = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3nR6");
    let prompt = with(user("ask"), json!({"content": format!("Use {secret}")}));
    sidecar.create("s", &[vec![prompt], call("c", "sh", json!({"command": secret}), &secret)].concat());
    let (_, plain) = export(&mut sidecar, "s", json!({}));
    assert_eq!(plain["likelySecrets"].as_array().unwrap().len(), 1);

    let (masked, reply) = export(&mut sidecar, "s", json!({"redact": true}));
    assert!(!masked.to_string().contains("ghp_"), "{masked}");
    assert_eq!(reply["redactions"].as_array().unwrap().len(), 3);
    let (copy, _) = sidecar.import_one(put(&sidecar, "masked.json", &masked));
    assert_eq!(sidecar.get(&copy)["redacted"], true);
}

#[test]
fn an_empty_session_is_refused() {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "s"}));
    let error = sidecar.error("session/export", json!({"sessionId": "s", "format": "atif", "inline": true}));
    assert!(error.to_string().contains("needs at least one step"), "{error}");
}

#[test]
fn a_subagents_file_goes_under_its_parent_and_is_paid_for_once() {
    for path in ["systems/atif/terminal", "systems/atif/terminal/trajectory.json"] {
        let mut sidecar = Sidecar::start();
        assert_eq!(sidecar.import(fixture(path))["problems"], json!([]));
        let id = sidecar.id_of_native("run-1");
        let history = [
            "user: Count the teapots.",
            "assistant: (They are in the shop.) I will look.",
            r#"bash_command {"keystrokes":"cd shop\n"}"#,
            r#"bash_command {"keystrokes":"ls | wc -l\n"}"#,
            "result: ",
            "result: 57",
            "summary: The context was summarized.",
            "assistant: There are 57.",
            "user: Are you sure?",
        ];
        assert_eq!(outline(&sidecar.entries(&id)), history);
        assert_eq!(outline(&sidecar.window(&id)), history[6..]);
        let usage = |input, output, cached| json!({"inputTokens": input, "outputTokens": output, "cacheReadTokens": cached, "cacheWriteTokens": 0, "costUsd": 0.5});
        let config = json!({"provider": "openai", "model": "gpt-4o", "approval": "interactive"});
        let expected = json!({"config": config, "promptCount": 1, "usage": usage(110, 15, 40)});
        assert_eq!(pick(&sidecar.get(&id), &["config", "promptCount", "usage"]), expected);
        let listed = sidecar.list(json!({"parentSessionId": id}));
        assert_eq!(each(&listed, "usage"), json!([usage(20, 2, 0)]));
        let carry = json!({"sessionId": id, "agent": "codex", "cwd": sidecar.home.path(""), "dryRun": true});
        assert_eq!(sidecar.ok("session/resume", carry)["agent"], "codex");
        sidecar.assert_durable(&id);
    }
}

#[test]
fn what_harbor_wrote_has_the_tokens_calls_and_subagents_of_the_agents_own_files() {
    for (trajectory, case) in [("harbor-pi", "pi/tools-image-provider"), ("harbor-codex", "codex/subagent")] {
        let facts = |path: String| {
            let mut sidecar = Sidecar::start();
            assert_eq!(sidecar.import(fixture(&path))["problems"], json!([]));
            let session = sidecar.list(json!({}))[0].take();
            let (id, tokens) = (session["sessionId"].as_str().unwrap(), pick(&session["usage"], &TOKENS));
            let entries = sidecar.entries(id);
            let calls = entries.as_array().unwrap().iter().filter(|entry| entry["kind"] == "toolCall");
            let images = entries.to_string().matches(r#""type":"image""#).count();
            (tokens, each(&calls.cloned().collect(), "name"), images, subagents(&mut sidecar, id).len())
        };
        assert_eq!(facts(format!("systems/atif/{trajectory}")), facts(format!("recorded/{case}")));
    }
}

#[test]
fn every_version_and_encoding_gives_the_same_session() {
    let mut sidecar = Sidecar::start();
    let plain = trajectory(&[step("system", "Be brief."), step("user", "Thé?"), step("agent", "Oui.")]);
    let (id, _) = sidecar.import_one(put(&sidecar, "plain.json", &plain));
    let head = sidecar.get(&id)["head"].take();
    let versions = (0..=8).map(|minor| json!(format!("ATIF-v1.{minor}"))).chain([Value::Null]);
    let mut variants: Vec<_> =
        versions.map(|it| with(plain.clone(), json!({"schema_version": it})).to_string().into_bytes()).collect();
    let pretty = format!("{plain:#}");
    variants.push(format!("\u{feff}{}", pretty.replace('\n', "\r\n")).into_bytes());
    variants.push(pretty.replace('é', r"\u00e9").into_bytes());
    variants.push(format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    for variant in variants {
        let mut other = Sidecar::start();
        assert_eq!(other.import_one(write(other.home.path("variant.json"), variant)).0, id);
        assert_eq!(other.get(&id)["head"], head);
    }
}

#[test]
fn a_trajectory_that_grows_is_one_session_and_attempts_without_ids_are_several() {
    let mut sidecar = Sidecar::start();
    let steps = [step("user", "Count."), step("agent", "57"), step("user", "Again.")];
    let (id, _) = sidecar.import_one(put(&sidecar, "run.json", &trajectory(&steps[..2])));
    assert_eq!(sidecar.import_one(put(&sidecar, "run.json", &trajectory(&steps))), (id, "extended".to_owned()));
    for answer in ["56", "58"] {
        let attempt = with(trajectory(&[steps[0].clone(), step("agent", answer)]), json!({"session_id": null}));
        assert_eq!(sidecar.import_one(put(&sidecar, "attempt.json", &attempt)).1, "created");
    }
}

#[test]
fn a_path_leads_only_to_an_image_in_the_trajectorys_folder() {
    let mut sidecar = Sidecar::start();
    let outside = write(sidecar.home.path("outside.png"), "PRIVATE");
    for name in ["run/.hidden/a.png", "run/key.pem"] {
        write(sidecar.home.path(name), "PRIVATE");
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside, sidecar.home.path("run/link.png")).unwrap();
    let paths = ["../outside.png", outside.to_str().unwrap(), ".hidden/a.png", "key.pem", "link.png", "gone.png"];
    let parts = paths.map(|path| json!({"type": "image", "source": {"media_type": "image/png", "path": path}}));
    let report =
        sidecar.import(put(&sidecar, "run/t.json", &trajectory(&[json!({"source": "user", "message": parts})])));
    assert_eq!(report["problems"].as_array().unwrap().len(), paths.len());
    let id = sidecar.id_of_native("run");
    let links = paths.map(|path| json!({"type": "image", "mimeType": "image/png", "uri": path}));
    assert_eq!(sidecar.entries(&id)[0]["content"], json!(links));
}

#[test]
fn damage_is_reported_and_what_is_no_trajectory_of_version_1_is_refused() {
    let mut sidecar = Sidecar::start();
    let mut damaged = trajectory(&[step("user", "Count."), step("judge", "Fair."), step("agent", "57")]);
    damaged["steps"][2] = json!(7);
    damaged["subagent_trajectories"] = json!([{"trajectory_id": "lost"}]);
    let report = sidecar.import(put(&sidecar, "damaged.json", &damaged));
    assert_eq!(report["problems"].as_array().unwrap().len(), 2, "{report}");
    assert_eq!(report["sessions"][0]["unknownRecords"], json!({"judge": 1}));

    let whole = trajectory(&[step("user", "Count.")]);
    let cases = [
        (with(whole.clone(), json!({"schema_version": "ATIF-v2.0"})).to_string(), "only ATIF 1 is read"),
        (json!([whole]).to_string(), "one JSON object with an array of `steps`"),
        (format!("{whole:#}")[..60].to_owned(), "not valid JSON"),
    ];
    for (text, cause) in cases {
        let path = write(sidecar.home.path("refused.json"), text);
        let error = sidecar.error("session/import", json!({"path": path}));
        assert!(error.to_string().contains(cause), "{error}");
    }
}
