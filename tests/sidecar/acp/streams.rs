//! Chunks that split a character, inputs that grow, long turns and long lines.

use pretty_assertions::assert_eq;

use super::*;
use crate::support::{each, eventually};

const LIMIT: usize = 64 << 20;

fn in_turn(home: &Home) -> Proxy {
    let mut proxy = Proxy::with_agent(home, json!({}));
    proxy.create(json!({"sessionId": "s"}));
    proxy.prompt("s", "Go");
    proxy
}

/// An agent that took the id `s` when the store had one already, and the id that the editor knows.
fn in_turn_under_another_id(home: &Home) -> (Proxy, String) {
    let mut proxy = Proxy::with_agent(home, json!({}));
    let id = proxy.create(json!({"sessionId": "s"}))["sessionId"].as_str().unwrap().to_owned();
    proxy.prompt(&id, "Go");
    (proxy, id)
}

/// `escaped` goes into the line as it is, since no Rust string can hold half a character.
fn chunk_line(session: &str, kind: &str, escaped: &str) -> String {
    let message = json!({"method": "session/update", "params": {"sessionId": session, "update": chunk(kind, "TEXT")}});
    message.to_string().replace("TEXT", escaped)
}

fn relay(proxy: &mut Proxy, update: Value) {
    proxy.agent.update("s", update);
    proxy.editor.line();
}

fn call_update(id: &str, fields: Value) -> Value {
    with(json!({"sessionUpdate": "tool_call_update", "toolCallId": id}), fields)
}

#[test]
fn a_character_in_two_chunks_reaches_the_editor_and_the_store_whole() {
    let home = home_with_session(json!({}));
    let (mut proxy, id) = in_turn_under_another_id(&home);
    let long = "x".repeat(256 << 10);
    let chunks = [
        ("agent_thought", r"hm \uD83E"),
        ("agent_thought", r"\uDD14"),
        ("agent_message", r"a\ud83d"),
        ("agent_message", ""),
        ("agent_message", r"\ude00\ud83d"),
        ("agent_message", r"\ude01 \\ud83d"),
        ("agent_message", r"\ude00 \ud83d"),
        ("agent_message", &format!(r"{long}\ud83d")),
        ("agent_message", r"\ude00 end"),
    ];
    for (kind, text) in chunks {
        proxy.agent.send_line(&chunk_line("s", kind, text));
        assert_eq!(proxy.editor.line(), chunk_line(&id, kind, text));
    }
    proxy.finish("s", &[]);
    let expected = json!([
        said("user", "Go"),
        {"kind": "message", "role": "assistant", "content": [{"type": "thinking", "text": "hm 🤔"}]},
        said("assistant", &format!("a😀😁 \\ud83d\u{fffd} \u{fffd}{long}😀")),
        said("assistant", " end"),
        turn_ended(),
    ]);
    assert_eq!(recorded(&home, &id), expected);
}

#[test]
fn the_log_gets_only_the_last_state_of_a_streamed_input() {
    let home = Home::new();
    let (mut proxy, mut sidecar) = (in_turn(&home), home.sidecar());
    for state in ["draft one", "draft two", "draft three"] {
        relay(&mut proxy, call_update("c", json!({"status": "in_progress", "rawInput": {"text": state}})));
        eventually(|| Some(sidecar.entries("s")).filter(|entries| entries[1]["input"]["text"] == state).ok_or(state));
    }
    proxy.finish(
        "s",
        &[call_update("c", json!({"status": "completed", "rawInput": {"text": "all"}, "rawOutput": "ok"}))],
    );
    let expected = json!([
        said("user", "Go"),
        {"kind": "toolCall", "callId": "c", "name": "tool", "input": {"text": "all"}},
        {"kind": "toolResult", "callId": "c", "content": "ok"},
        turn_ended(),
    ]);
    assert_eq!((recorded(&home, "s"), sidecar.bundle("s").matches("draft").count()), (expected, 0));
}

#[test]
fn a_call_that_has_made_room_still_gets_its_result_and_loses_no_update() {
    let home = Home::new();
    let (mut proxy, large) = (in_turn(&home), "x".repeat(40 << 10));
    relay(&mut proxy, call_update("done", json!({"status": "completed", "rawOutput": "first"})));
    for number in 0..100 {
        relay(&mut proxy, call_update(&number.to_string(), json!({"rawInput": large})));
    }
    let late = call_update("done", json!({"rawOutput": "corrected"}));
    proxy.finish("s", &[late.clone(), call_update("0", json!({"status": "completed", "rawOutput": "late"}))]);

    let entries = recorded(&home, "s");
    let entries = entries.as_array().unwrap();
    let after_calls = [
        json!({"kind": "event", "name": "acp/tool_call_update", "data": late}),
        json!({"kind": "toolResult", "callId": "0", "content": "late"}),
    ];
    assert_eq!(entries[103..105], after_calls);
    let ids_of = |kind: &str| {
        let mut ids: Vec<_> =
            entries.iter().filter(|it| it["kind"] == kind).map(|it| it["callId"].to_string()).collect();
        ids.sort();
        ids
    };
    assert_eq!((ids_of("toolCall").len(), ids_of("toolCall")), (101, ids_of("toolResult")));
    assert_eq!(entries.iter().filter(|entry| entry["partial"] == true).count(), 0);
}

#[cfg(target_os = "linux")]
fn peak_mib(proxy: &Proxy) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.process.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<usize>().unwrap() >> 10
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_a_turns_calls_and_terminals() {
    let (mut proxy, output) = (in_turn(&Home::new()), "x".repeat(100 << 10));
    let mut peak_after = |calls: std::ops::Range<usize>| {
        for id in calls.map(|number| number.to_string()) {
            proxy.agent.ask("terminal/output", json!({"sessionId": "s", "terminalId": id}));
            proxy.editor.serve("terminal/output", json!({"output": output}));
            proxy.agent.line();
            let content = json!([{"type": "terminal", "terminalId": id}]);
            relay(
                &mut proxy,
                call_update(&id, json!({"status": "completed", "content": content, "rawOutput": output})),
            );
        }
        peak_mib(&proxy)
    };
    let (few, many) = (peak_after(0..50), peak_after(50..300));
    // The later calls brought 50 MiB.
    assert!(many < few + 25, "{few} MiB, then {many} MiB");
}

#[test]
fn an_update_past_the_limit_reaches_the_editor_and_leaves_a_gap() {
    let home = home_with_session(json!({}));
    let (mut proxy, id) = in_turn_under_another_id(&home);
    let text = "x".repeat(LIMIT + (200 << 10));
    proxy.agent.send_line(&chunk_line("s", "agent_message", &text));
    assert!(proxy.editor.line() == chunk_line(&id, "agent_message", &text));

    let reason = "a message from the agent is larger than 64 MiB";
    let warning = remark(&format!("The saved conversation will have a gap: {reason}"));
    assert_eq!(proxy.finish("s", &[chunk("agent_message", "On")]), [warning, chunk("agent_message", "On")]);
    let gap = json!({"kind": "event", "name": "recordingGap", "data": {"reason": reason}});
    assert_eq!(recorded(&home, &id), json!([said("user", "Go"), gap, said("assistant", "On"), turn_ended()]));
}

#[test]
fn a_request_or_an_answer_past_the_limit_becomes_an_error() {
    let home = Home::new();
    let (mut proxy, text) = (in_turn(&home), "x".repeat(LIMIT));
    let error = |id: u8, sender: &str| {
        let message = format!("a message from the {sender} is larger than 64 MiB");
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": message, "data": {"kind": "tooLarge"}}})
    };
    proxy.editor.send_line(&format!(r#"{{"id":1,"method":"session/prompt","params":{{"id":2,"x":"{text}"}}}}"#));
    assert_eq!(proxy.editor.receive(), error(1, "editor"));
    proxy.editor.send_line(&format!(r#"{{"result":{{"x":"{text}","id":4}},"id":3,"jsonrpc":"2.0"}}"#));
    assert_eq!(proxy.agent.receive(), error(3, "editor"));
    proxy.agent.send_line(&format!(r#"{{"id":0,"result":"{text}"}}"#));
    assert_eq!(proxy.editor.receive(), error(0, "agent"));

    proxy.prompt("s", "Again");
    proxy.finish("s", &[]);
    assert_eq!(each(&recorded(&home, "s"), "name"), json!([null, "turnEnded", null, "turnEnded"]));
}
