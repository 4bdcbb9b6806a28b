//! `maxTokens`: a window of any length is fitted, and the stored session stays whole.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, config, each, texts, user, with, write};

/// Turn `n` is a prompt, a call, `bytes` of output and an answer.
fn session(turns: usize, bytes: usize) -> Sidecar {
    let mut sidecar = Sidecar::start();
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": "/w", "config": config()}));
    let turn = |n| {
        let (call, output) = (format!("c{n}"), format!("start{}end", "é".repeat(bytes / 2)));
        [
            user(&format!("q{n}")),
            json!({"id": call, "kind": "toolCall", "callId": call, "name": "sh", "input": {}}),
            json!({"id": format!("r{n}"), "kind": "toolResult", "callId": call, "content": output}),
            assistant(&format!("a{n}")),
        ]
    };
    sidecar.append("s", &(0..turns).flat_map(turn).collect::<Vec<_>>());
    sidecar
}

fn window(sidecar: &mut Sidecar, more: Value) -> Value {
    sidecar.ok("session/window", with(json!({"sessionId": "s"}), more))
}

fn repairs(window: &Value) -> Vec<String> {
    let brief = |repair: &Value| format!("{} {}", repair["kind"], repair["entryId"]).replace('"', "");
    window["repairs"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn old_output_is_shortened_first_and_then_the_oldest_turns_go() {
    let mut sidecar = session(6, 3_500);
    let before = sidecar.bundle("s");
    let whole = window(&mut sidecar, json!({"maxTokens": 0}));
    assert_eq!((&whole["entries"], &whole["size"]), (&sidecar.window("s"), &json!({"tokens": 6_426, "limit": null})));

    let shortened = window(&mut sidecar, json!({"maxTokens": 5_000}));
    assert_eq!(repairs(&shortened), ["shortened r0", "shortened r1"]);
    assert_eq!(shortened["size"], json!({"tokens": 4_960, "limit": 5_000}));
    let output = &texts(&shortened["entries"])[2];
    assert!(output.starts_with("starté") && output.contains(" characters left out ") && output.ends_with("éend"));

    let cut = window(&mut sidecar, json!({"maxTokens": 500}));
    assert_eq!(each(&cut["entries"], "id"), json!(["q0", "q3", "a3", "q4", "c4", "r4", "a4", "q5", "c5", "r5", "a5"]));
    assert_eq!(repairs(&cut), ["droppedTurns c0", "shortened r4", "shortened r5"]);
    let messages = window(&mut sidecar, json!({"maxTokens": 500, "format": "openai-chat"}))["messages"].take();
    let gap = "[Earlier turns are left out here, because the conversation was too long.]";
    assert_eq!(texts(&messages)[..3], ["q0", gap, "q3"]);

    let refusal = sidecar.refusal("session/window", json!({"sessionId": "s", "maxTokens": 10}));
    assert_eq!((refusal, sidecar.bundle("s")), (json!(["invalidParams", "maxTokens"]), before));
}

#[test]
fn any_window_fits_any_limit_and_keeps_its_first_request_and_its_end() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..30 {
        let (mut sidecar, mut entries) = (Sidecar::start(), vec![user("first")]);
        for n in 0..random.usize(1..40) {
            let text = "word ".repeat([1, 50, 20_000][random.usize(..3)]);
            match random.u8(..3) {
                0 => entries.push(with(user(&format!("q{n}")), json!({"content": text}))),
                1 => entries.push(with(assistant(&format!("a{n}")), json!({"content": text}))),
                _ => entries.extend([
                    json!({"kind": "toolCall", "callId": n.to_string(), "name": "sh", "input": {"text": text}}),
                    json!({"kind": "toolResult", "callId": n.to_string(), "content": text}),
                ]),
            }
        }
        entries.push(assistant("last"));
        sidecar.create("s", &entries);
        let limit = random.u64(600..60_000);
        let fitted = window(&mut sidecar, json!({"maxTokens": limit, "format": "openai-chat"}));
        let sent = fitted["messages"].to_string();
        assert!(fitted["size"]["tokens"].as_u64().unwrap() <= limit && sent.len() as u64 <= 4 * limit, "{limit}");
        assert!(texts(&fitted["messages"])[0] == "first" && sent.contains("last\""), "{sent}");
        let is_broken = |repair: &String| repair.starts_with("stray") || repair.starts_with("interrupted");
        assert_eq!(repairs(&fitted).into_iter().find(is_broken), None);
    }
}

#[test]
fn a_conversion_leaves_its_model_room_to_work() {
    let mut sidecar = session(1, 10);
    let settings = "[contexts]\n\"house-model\" = 40000";
    write(sidecar.home.settings_file(), settings);
    sidecar = sidecar.restart();
    let cases = [
        ("claude-code", "anthropic/claude-haiku-4-5-20251001", 90_000),
        ("claude-code", "openai/gpt-5.5", 450_000),
        ("codex", "anthropic/claude-opus-5-6", 116_280),
        ("gemini-cli", "anthropic/claude-opus-5-6", 471_859),
        ("pi", "openai/gpt-4.1", 450_000),
        ("pi", "ollama/unheard-of", 57_600),
        ("pi", "ollama/house-model", 18_000),
    ];
    for (index, (agent, model, limit)) in cases.into_iter().enumerate() {
        let (id, (provider, model)) = (index.to_string(), model.split_once('/').unwrap());
        let config = with(config(), json!({"provider": provider, "model": model}));
        sidecar.ok("session/create", json!({"sessionId": id, "cwd": "/w", "config": config}));
        sidecar.append(&id, &[user("q")]);
        let result = sidecar.ok("session/export", json!({"sessionId": id, "format": agent, "path": id}));
        assert_eq!(result["size"]["limit"], limit, "{agent} {model}");
    }
}

#[test]
fn a_fitted_conversion_says_so_and_is_still_known_as_its_session() {
    let mut sidecar = session(200, 3_500);
    for agent in ["claude-code", "codex", "pi", "gemini-cli", "opencode", "qwen-code", "copilot-cli", "goose", "cline"]
    {
        let params = json!({"sessionId": "s", "format": agent, "path": agent, "maxTokens": 4_000});
        let result = sidecar.ok("session/export", params);
        let told = result["notableLosses"][0].as_str().unwrap();
        assert!(told.starts_with("about 214400 tokens do not fit into 4000"), "{told}");

        let mut other = Sidecar::start();
        let (copy, _) = other.import_one(sidecar.home.path(agent));
        let sent = texts(&other.window(&copy));
        assert!(sent[0].contains("too long to pass on whole") && sent[0].contains("threadkeep show s --full"));
        assert_eq!((&*sent[1], sent.last().unwrap().as_str()), ("q0", "a199"));
        assert!(sent.concat().len() < 4 * 4_000, "{agent}");
        assert_eq!(sidecar.import_one(sidecar.home.path(agent)), ("s".to_owned(), "unchanged".to_owned()));
    }
}

#[test]
fn an_erasure_reaches_the_pages_that_have_not_been_sent() {
    let mut sidecar = session(3, 3 << 20);
    let first = window(&mut sidecar, json!({"format": "openai-chat"}));
    sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": "a2"}));
    let (mut cursor, mut rest) = (first["nextCursor"].clone(), String::new());
    assert!(cursor.is_string());
    while cursor.is_string() {
        let mut page = window(&mut sidecar, json!({"format": "openai-chat", "cursor": cursor}));
        (cursor, rest) = (page["nextCursor"].take(), rest + &page["messages"].to_string());
    }
    assert_eq!([rest.contains("\"a1\""), rest.contains("\"a2\"")], [true, false]);
}
