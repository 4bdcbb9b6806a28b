//! The rules of each model API hold for any log.

use crate::support::PNG;
use std::cell::RefCell;
use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::replay::FORMATS;
use crate::support::{Sidecar, with};

fn content() -> impl Strategy<Value = Value> {
    let thinking = (select(&["anthropic", "openai"]), select(&["", "sig", "sig"]), select(&["", "rs_1", "rs_2", "rs_3"]))
        .prop_map(|(provider, signature, id)| json!({"type": "thinking", "text": "hm", "provider": provider, "signature": signature, "id": id}));
    let media =
        (select(&["image", "file"]), select(&["image/png", "application/pdf", "audio/wav"]), select(&["", PNG, "?"]))
            .prop_map(|(kind, mime, data)| json!({"type": kind, "mimeType": mime, "data": data, "own": 1}));
    let text = || select(&["", " \n", "tea", "milk"]);
    let block = prop_oneof![text().prop_map(|text| json!({"type": "text", "text": text})), thinking, media];
    prop_oneof![1 => text().prop_map(Value::from), 3 => prop::collection::vec(block, 0..4).prop_map(Value::from)]
}

fn entry() -> impl Strategy<Value = Value> {
    let call_id = || select(&["a", "b", "a_1", "a.1", "", "an-id-that-is-longer-than-the-forty-characters-allowed"]);
    let roles = select(&["user", "user", "assistant", "assistant", "assistant", "system", "developer"]);
    let inputs = select(vec![json!({"n": 1}), json!("text"), json!([1]), json!(null)]);
    let item = prop_oneof![
        6 => (roles, content()).prop_map(|(role, content)| json!({"kind": "message", "role": role, "content": content})),
        4 => (call_id(), select(&["ls", "mcp.ls", ""]), inputs)
            .prop_map(|(id, name, input)| json!({"kind": "toolCall", "callId": id, "name": name, "input": input})),
        4 => (call_id(), content(), any::<bool>())
            .prop_map(|(id, content, failed)| json!({"kind": "toolResult", "callId": id, "content": content, "isError": failed})),
        1 => (select(&["handoff", "topic"]), content())
            .prop_map(|(kind, content)| json!({"kind": "anchor", "anchorType": kind, "content": content})),
        1 => Just(json!({"kind": "event", "name": "tick"})),
        1 => (call_id(), select(&["allow", "deny"]))
            .prop_map(|(id, decision)| json!({"kind": "approval", "callId": id, "decision": decision})),
    ];
    (item, prop::bool::weighted(0.05)).prop_map(|(item, excluded)| with(item, json!({"excluded": excluded})))
}

/// Entries with ids, whose handoffs keep from some earlier entry on.
fn log() -> impl Strategy<Value = Vec<Value>> {
    let place = |(position, (mut entry, kept)): (usize, (Value, usize))| {
        if entry["anchorType"] == "handoff" && kept < position {
            entry["keepFrom"] = kept.to_string().into();
        }
        with(entry, json!({"id": position.to_string()}))
    };
    prop::collection::vec((entry(), 0..12usize), 1..24)
        .prop_map(move |entries| entries.into_iter().enumerate().map(place).collect())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

enum Step<'a> {
    Call(&'a Value),
    Result(&'a Value),
    /// Anything that may not come between a call and its result.
    Other,
}

fn steps<'a>(format: &str, message: &'a Value) -> Vec<Step<'a>> {
    let step = |item: &'a Value| match item["type"].as_str() {
        Some("tool_use" | "function") => Step::Call(&item["id"]),
        Some("tool_result") => Step::Result(&item["tool_use_id"]),
        Some("function_call") => Step::Call(&item["call_id"]),
        Some("function_call_output") => Step::Result(&item["call_id"]),
        Some("toolCall") => Step::Call(&item["callId"]),
        Some("toolResult") => Step::Result(&item["callId"]),
        _ => Step::Other,
    };
    match (format, message["role"].as_str()) {
        // The model's own reasoning and text stay where they were among its calls.
        ("openai-responses", role) if role == Some("assistant") || message["type"] == "reasoning" => Vec::new(),
        ("openai-responses", _) => vec![step(message)],
        ("openai-chat", Some("tool")) => vec![Step::Result(&message["tool_call_id"])],
        ("openai-chat", _) => {
            std::iter::once(Step::Other).chain(list(&message["tool_calls"]).iter().map(step)).collect()
        }
        ("anthropic-messages", role) => {
            let start = (role == Some("assistant")).then_some(Step::Other);
            let blocks =
                list(&message["content"]).iter().filter(|it| role != Some("assistant") || it["type"] == "tool_use");
            start.into_iter().chain(blocks.map(step)).collect()
        }
        ("gemini-contents", role) => {
            let step = |part: &'a Value| match (part.get("functionCall"), part.get("functionResponse")) {
                (Some(call), _) => Step::Call(&call["id"]),
                (_, Some(response)) => Step::Result(&response["id"]),
                _ => Step::Other,
            };
            let start = (role == Some("model")).then_some(Step::Other);
            start.into_iter().chain(list(&message["parts"]).iter().map(step)).collect()
        }
        _ => list(&message["parts"]).iter().map(|part| step(&part["data"])).collect(),
    }
}

/// Each call has a plain id of its own, and one result, which comes before anything else. Returns how many there are.
pub fn check_pairing(format: &str, messages: &Value) -> usize {
    let (mut seen, mut open) = (HashSet::new(), HashSet::new());
    for step in list(messages).iter().flat_map(|message| steps(format, message)) {
        let holds = match step {
            Step::Call(id) => {
                let text = id.as_str().unwrap();
                let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                is_plain && (1..=40).contains(&text.len()) && seen.insert(id) && open.insert(id)
            }
            Step::Result(id) => open.remove(id),
            Step::Other => open.is_empty(),
        };
        assert!(holds, "{format}: {messages}");
    }
    assert!(open.is_empty(), "{format}: {messages}");
    seen.len()
}

fn is_anthropic_block(block: &Value, role: &Value) -> bool {
    match block["type"].as_str().unwrap() {
        "text" => !block["text"].as_str().unwrap().trim().is_empty(),
        "thinking" => role == "assistant" && block["signature"] == "sig",
        "tool_use" => role == "assistant" && block["input"].is_object() && block["name"] != "",
        "tool_result" => {
            let content = list(&block["content"]);
            role == "user"
                && content.iter().all(|block| is_anthropic_block(block, role))
                && (block["is_error"] != true || !content.is_empty())
        }
        _ => role == "user" && block["source"]["data"] == PNG,
    }
}

fn is_in_order(format: &str, messages: &[Value], index: usize) -> bool {
    let message = &messages[index];
    match format {
        "anthropic-messages" => {
            let (role, blocks) = (&message["role"], list(&message["content"]));
            let is_thinking = |block: &Value| block["type"] == "thinking";
            role == ["user", "assistant"][index % 2]
                && blocks.iter().all(|block| is_anthropic_block(block, role))
                && blocks.last().is_some_and(|last| !is_thinking(last))
        }
        "openai-responses" if message["type"] == "reasoning" => {
            let is_models = |next: &Value| {
                next["role"] == "assistant" || next["type"] == "function_call" || next["type"] == "reasoning"
            };
            message["id"] != ""
                // Its id goes only with that of the next item.
                && (message["id"].is_null() || messages.get(index + 1).is_some_and(|next| next["id"].is_string()))
                && messages[..index].iter().all(|earlier| earlier["id"].is_null() || earlier["id"] != message["id"])
                && messages.get(index + 1).is_some_and(is_models)
        }
        "openai-responses" => message["content"] != "" && message["content"] != json!([]),
        "openai-chat" => match message["role"].as_str().unwrap() {
            "user" => !list(&message["content"]).is_empty(),
            _ => message["content"].is_string() || !list(&message["tool_calls"]).is_empty(),
        },
        "gemini-contents" => {
            let follows_user = index > 0 && messages[index - 1]["role"] == "user";
            !list(&message["parts"]).is_empty() && (message["role"] == "user" || follows_user)
        }
        _ => !list(&message["parts"]).is_empty() && message["taskId"].is_null(),
    }
}

#[test]
fn any_log_gives_messages_that_each_api_accepts_and_stays_as_it_was() {
    let state = RefCell::new((Sidecar::start(), 0));
    let config = Config { cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(log(), prop::option::of(0..24usize)), |(entries, start)| {
        let (sidecar, sessions) = &mut *state.borrow_mut();
        *sessions += 1;
        let id = sessions.to_string();
        sidecar.create(&id, &entries);
        let stored = sidecar.bundle(&id);
        let params = json!({"sessionId": id, "windowStart": start.map(|start| start % entries.len())});
        let window = sidecar.ok("session/window", params.clone());
        let count = |items: &Value, kind: &str| list(items).iter().filter(|item| item["kind"] == kind).count();

        for format in FORMATS {
            let page = sidecar.ok("session/window", with(params.clone(), json!({"format": format})));
            let (messages, calls) = (list(&page["messages"]), check_pairing(format, &page["messages"]));
            prop_assert!((0..messages.len()).all(|index| is_in_order(format, messages, index)), "{format}: {page}");
            // No call is lost, and every result that was added or left out is listed.
            prop_assert_eq!(calls, count(&window["entries"], "toolCall"));
            prop_assert_eq!(
                calls + count(&page["repairs"], "strayResult"),
                count(&window["entries"], "toolResult")
                    + count(&page["repairs"], "interruptedCall")
                    + count(&page["repairs"], "deniedCall")
            );
            prop_assert_eq!(&page["windowStart"], &window["windowStart"]);
        }
        prop_assert_eq!(sidecar.bundle(&id), stored);
        Ok(())
    });
    outcome.unwrap();
}
