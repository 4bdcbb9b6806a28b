//! Prices, and counting each request once.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Home, Sidecar, assistant, claude, each, files, fixture, pick, rounded, user, with, write};

fn reply(id: &str, usage: Value) -> Value {
    with(assistant(id), json!({"usage": usage}))
}

fn total(sidecar: &mut Sidecar) -> Value {
    rounded(sidecar.ok("usage/totals", json!({}))["total"].take())
}

#[test]
fn todays_default_models_have_a_price() {
    let mut sidecar = Sidecar::start();
    let costs = [
        ("claude-opus-5-6", 1_000, 0.044),
        ("claude-sonnet-5-6[1m]", 1_000, 0.022),
        ("openai/gpt-6.3-astra", 1_000, 0.088),
        ("gpt-6.3-astra-2026-10-01", 1_000, 0.088),
        ("us.anthropic.claude-sonnet-5-6-v1:0", 1_000, 0.022),
        ("claude-sonnet-5-6@20261001", 1_000, 0.022),
        // A long prompt makes all of its request cost more.
        ("gpt-6.3-astra", 300_000, 4.92),
    ];
    for (index, (model, input, cost)) in costs.into_iter().enumerate() {
        let id = format!("s{index}");
        sidecar.create(&id, &[reply("a", json!({"model": model, "inputTokens": input, "outputTokens": 2_000}))]);
        assert_eq!(
            rounded(pick(&sidecar.get(&id)["usage"], &["costUsd", "costEstimated"])),
            json!({"costUsd": cost, "costEstimated": true})
        );
    }
}

#[test]
fn a_users_price_counts_for_old_sessions_but_never_replaces_a_reported_cost() {
    let mut sidecar = Sidecar::start();
    let usage = |model| json!({"model": model, "inputTokens": 1_000_000, "cacheWriteTokens": 3_000_000, "cacheWrite1hTokens": 1_000_000});
    let replies = [
        reply("unknown", usage("house-model")),
        reply("listed", usage("claude-opus-4-5-20251101")),
        reply("reported", with(usage("house-model"), json!({"costUsd": 0.5}))),
    ];
    sidecar.create("s", &replies);
    let cost = |usage: &Value| pick(usage, &["costUsd", "costIncomplete"]);
    assert_eq!(cost(&sidecar.get("s")["usage"]), json!({"costUsd": 28.0, "costIncomplete": true}));

    let prices = "[prices]\nhouse-model = { input = 1, output = 2, cache_write = 3, cache_write_1h = 4 }
        claude-opus-4-5 = { input = 2, output = 9 }";
    write(sidecar.home.settings_file(), prices);
    let mut sidecar = sidecar.restart();
    let priced = json!({"costUsd": 11.0 + 8.0 + 0.5, "costIncomplete": null});
    assert_eq!([cost(&sidecar.get("s")["usage"]), cost(&total(&mut sidecar))], [priced.clone(), priced]);
    assert_eq!(sidecar.ok("store/verify", json!({}))["problems"], json!([]));
}

#[test]
fn a_price_that_makes_no_sense_is_refused_with_its_line() {
    for (price, cause) in [("{ input = -1, output = 1 }", "a cost is a number from 0"), ("{ input = 1 }", "output")] {
        let home = Home::new();
        write(home.settings_file(), format!("[prices]\nm = {price}"));
        let said = String::from_utf8(home.command().arg("stats").output().unwrap().stderr).unwrap();
        assert!(said.contains("config.toml: line 2") && said.contains(cause), "{said}");
    }
}

#[test]
fn a_reply_counts_once_for_as_long_as_any_session_holds_it() {
    let mut sidecar = Sidecar::start();
    let shared = reply("a", json!({"inputTokens": 1, "replyId": "r"}));
    let alike = with(reply("b", json!({"inputTokens": 10})), json!({"at": "2026-03-01T10:00:00Z"}));
    sidecar.create("first", &[shared.clone(), alike.clone()]);
    sidecar.create("second", &[shared, alike, reply("c", json!({"inputTokens": 100}))]);
    sidecar.ok("session/fork", json!({"sessionId": "second", "newSessionId": "fork"}));
    sidecar.ok("session/fork", json!({"sessionId": "fork"}));
    assert_eq!(total(&mut sidecar)["inputTokens"], 121);

    for (id, rest) in [("first", 111), ("second", 111), ("fork", 111)] {
        sidecar.ok("session/delete", json!({"sessionId": id}));
        sidecar.ok("session/purge", json!({"all": true}));
        assert_eq!(total(&mut sidecar)["inputTokens"], rest, "without {id}");
    }
}

#[test]
fn a_fork_pays_for_its_history_until_its_original_is_imported() {
    let (mut sidecar, case) = (Sidecar::start(), fixture("recorded/pi/fork"));
    let (name, fork) = files(&case).into_iter().rfind(|(path, _)| path.starts_with(".pi")).unwrap();
    let (id, _) = sidecar.import_one(write(sidecar.home.path("alone").join(name), fork));
    let input = |sidecar: &mut Sidecar| {
        let session = sidecar.get(&id);
        json!([
            session["usage"]["inputTokens"],
            session["inheritedUsage"]["inputTokens"],
            total(sidecar)["inputTokens"]
        ])
    };
    assert_eq!(input(&mut sidecar), json!([3200, null, 3200]));
    assert_eq!(sidecar.get(&id)["createdAt"], sidecar.entries(&id)[0]["at"]);

    let mut both = Sidecar::start();
    both.import(&case);
    sidecar.import(&case);
    assert_eq!(input(&mut sidecar), json!([800, 2400, total(&mut both)["inputTokens"]]));
}

#[test]
fn forks_and_subagents_of_every_agent_add_only_their_own_requests() {
    for (case, _) in crate::recorded::cases() {
        let mut sidecar = Sidecar::start();
        sidecar.import(&case);
        let ids = sidecar.home.query("SELECT id FROM sessions");
        let own = |row: &Value| sidecar.get(row["id"].as_str().unwrap())["usage"]["outputTokens"].as_u64().unwrap();
        let sum: u64 = ids.as_array().unwrap().iter().map(own).sum();
        assert_eq!(total(&mut sidecar)["outputTokens"], sum, "{case:?}");
    }
}

#[test]
fn a_carried_session_books_each_turn_to_its_agent_and_keeps_its_title() {
    let mut sidecar = Sidecar::start();
    let answer = claude::saying(claude::record("assistant", "a", "q"), json!({"usage": {"input_tokens": 10}}));
    let report = |usd: f64| json!({"type": "cost-state", "totalCostUSD": usd});
    let mut records = vec![claude::record("user", "q", ""), answer, report(1.0)];
    let own_file = sidecar.home.path(&format!("{}.jsonl", claude::ID));
    let (id, _) = sidecar.import_one(write(&own_file, claude::lines(&records)));

    let exported = sidecar.ok("session/export", json!({"sessionId": id, "format": "codex", "path": "there"}));
    let usage = json!({"model": "gpt-6.3-astra", "response_id": "r", "usage": {"input_tokens": 100_000}});
    let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "more"}]});
    let turn =
        [json!({"type": "response_item", "payload": said}), json!({"type": "token_usage_record", "payload": usage})];
    let rollout = exported["files"][0].as_str().unwrap();
    write(rollout, std::fs::read_to_string(rollout).unwrap() + &claude::lines(&turn));
    let title = json!({"id": exported["nativeId"], "thread_name": "Made up"});
    write(sidecar.home.path("there/.codex/session_index.jsonl"), claude::lines(&[title]));
    sidecar.import("there");
    // The first agent reports once more as it exits.
    records.push(report(2.0));
    assert_eq!(sidecar.import_one(write(&own_file, claude::lines(&records))).0, id);
    sidecar.append(&id, &[user("here")]);

    let session = sidecar.get(&id);
    assert_eq!(session["displayTitle"], "q");
    assert_eq!(pick(&session["usage"], &["costUsd", "costEstimated"]), json!({"costUsd": 2.8, "costEstimated": true}));
    let groups = sidecar.ok("usage/totals", json!({"groupBy": ["agent"]}))["groups"].take();
    assert_eq!(
        [each(&groups, "agent"), each(&each(&groups, "usage"), "costUsd")],
        [json!(["claude-code", "codex"]), json!([2.0, 0.8])]
    );
    assert_eq!(sidecar.ok("usage/totals", json!({"agent": "codex"}))["total"]["inputTokens"], 100_000);
    sidecar.assert_durable(&id);
}
