//! What reaches the database, and when.

use crate::support::claude;
use pretty_assertions::assert_eq;

use super::*;
use crate::support::{each, pick};

#[test]
fn a_turn_becomes_ordinary_entries() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    let server = json!({"name": "db", "command": "db", "args": [], "env": [{"name": "KEY", "value": "hunter2"}]});
    proxy.exchange("session/new", json!({"cwd": "/shop", "mcpServers": [server]}), json!({"sessionId": "s"}));
    proxy.prompt("s", "Fix it");
    assert_eq!(recorded(&home, "s"), json!([said("user", "Fix it")]));

    let plan = json!({"sessionUpdate": "plan", "entries": []});
    let updates = [
        chunk("user_message", "Fix it"),
        chunk("agent_thought", "Hm"),
        chunk("agent_thought", "m"),
        chunk("agent_message", "Look"),
        json!({"sessionUpdate": "usage_update", "used": 5, "size": 9, "cost": {"amount": 0.25, "currency": "USD"}}),
        chunk("agent_message", "ing"),
        plan.clone(),
        json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "List", "kind": "execute"}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "rawInput": {"command": "ls"}}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "failed", "rawOutput": "walrus"}),
        json!({"sessionUpdate": "compaction_summary_chunk", "compactionId": "k", "content": text("So far")}),
        json!({"sessionUpdate": "compaction_update", "compactionId": "k", "status": "completed"}),
        json!({"sessionUpdate": "session_info_update", "title": "A fix"}),
        json!({"sessionUpdate": "usage_update", "used": 2, "size": 9, "cost": {"amount": 0.5, "currency": "USD"}}),
    ];
    assert_eq!(proxy.finish("s", &updates), updates);
    drop(proxy);

    let expected = json!([
        said("user", "Fix it"),
        {"kind": "message", "role": "assistant", "content": [{"type": "thinking", "text": "Hmm"}]},
        said("assistant", "Looking"),
        {"kind": "event", "name": "acp/plan", "data": plan},
        {"kind": "toolCall", "callId": "c", "name": "execute", "input": {"command": "ls"}},
        {"kind": "toolResult", "callId": "c", "content": "walrus", "isError": true},
        {"kind": "anchor", "anchorType": "handoff", "content": "So far"},
        {"kind": "event", "name": "turnEnded", "data": {"stopReason": "end_turn", "context": {"used": 2, "size": 9}}},
    ]);
    assert_eq!(recorded(&home, "s"), expected);
    let mut sidecar = home.sidecar().assert_durable("s");
    let session = sidecar.get("s");
    assert_eq!(pick(&session, &["cwd", "displayTitle"]), json!({"cwd": "/shop", "displayTitle": "A fix"}));
    assert_eq!(session["usage"]["costUsd"], 0.5);
    assert_eq!(each(&sidecar.ok("session/search", json!({"query": "looking"}))["hits"], "sessionId"), json!(["s"]));
    assert!(!sidecar.bundle("s").contains("hunter2"));
    for format in ["claude-code", "codex", "pi", "gemini-cli"] {
        let export =
            sidecar.ok("session/export", json!({"sessionId": "s", "format": format, "path": home.path(format)}));
        assert!(std::fs::read_to_string(export["files"][0].as_str().unwrap()).unwrap().contains("So far"), "{format}");
    }
}

#[test]
fn a_permission_and_a_terminal_are_recorded_although_both_sides_use_one_id() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(json!({"sessionId": "s"}));
    proxy.prompt("s", "Run");
    let (call, options) = (json!({"toolCallId": "c", "title": "ls"}), json!([{"optionId": "y", "kind": "allow_once"}]));
    proxy.agent.ask("session/request_permission", json!({"sessionId": "s", "toolCall": call, "options": options}));
    proxy.editor.serve("session/request_permission", json!({"outcome": {"outcome": "selected", "optionId": "y"}}));
    proxy.agent.receive();
    proxy.agent.ask("terminal/output", json!({"sessionId": "s", "terminalId": "t"}));
    proxy.editor.serve("terminal/output", json!({"output": "a.txt"}));
    proxy.agent.receive();
    let done = json!({"status": "completed", "content": [{"type": "terminal", "terminalId": "t"}]});
    proxy.finish("s", &[with(json!({"sessionUpdate": "tool_call_update", "toolCallId": "c"}), done)]);

    let expected = json!([
        said("user", "Run"),
        {"kind": "toolCall", "callId": "c", "name": "tool", "input": {"title": "ls"}},
        {"kind": "approval", "callId": "c"},
        {"kind": "approval", "callId": "c", "decision": "allow"},
        {"kind": "toolResult", "callId": "c", "content": "a.txt"},
        turn_ended(),
    ]);
    assert_eq!(recorded(&home, "s"), expected);
}

#[test]
fn a_crashed_turn_keeps_what_was_streamed_and_is_marked() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(json!({"sessionId": "s"}));
    proxy.prompt("s", "Go");
    proxy.agent.update("s", json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "ls", "rawInput": {}}));
    proxy.agent.update("s", chunk("agent_message", "Half"));
    let await_entries = |count: usize| {
        let mut sidecar = home.sidecar();
        crate::support::eventually(|| {
            Some(sidecar.get("s")).filter(|it| it["entryCount"] != count).map_or(Ok(()), Err)
        });
    };
    await_entries(3);
    drop(proxy);

    let _next = Proxy::with_agent(&home, json!({}));
    await_entries(5);
    let expected = json!([
        said("user", "Go"),
        {"kind": "toolCall", "callId": "c", "name": "tool", "input": {}},
        with(said("assistant", "Half"), json!({"partial": true})),
        {"kind": "toolResult", "callId": "c", "content": "The tool call was interrupted, and has no result.", "isError": true},
        {"kind": "event", "name": "turnInterrupted"},
    ]);
    assert_eq!(recorded(&home, "s"), expected);
}

#[test]
fn the_conversation_outlasts_a_database_that_cannot_be_opened() {
    let home = Home::new();
    std::fs::create_dir_all(home.database()).unwrap();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(json!({"sessionId": "s"}));
    proxy.prompt("s", "Lost");
    let shown = proxy.finish("s", &[chunk("agent_message", "Also lost")]);
    assert!(shown[0]["content"]["text"].as_str().unwrap().contains("is not being saved"), "{shown:?}");
    assert_eq!(shown[1..], [chunk("agent_message", "Also lost")]);

    std::fs::remove_dir(home.database()).unwrap();
    proxy.prompt("s", "Kept");
    proxy.finish("s", &[]);
    let entries = recorded(&home, "s");
    assert_eq!(entries[0]["name"], "recordingGap");
    assert_eq!(entries.as_array().unwrap()[1..], [said("user", "Kept"), turn_ended()]);
}

#[test]
fn an_id_that_the_agent_uses_again_gets_another_session() {
    let home = home_with_session(json!({}));
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.editor.ask("session/new", json!({"cwd": "/shop", "mcpServers": []}));
    proxy.agent.receive();
    proxy.agent.update("s", chunk("agent_message", "Welcome"));
    proxy.agent.send(json!({"id": 0, "result": {"sessionId": "s"}}));
    let (early, answer) = (proxy.editor.receive(), proxy.editor.receive());
    let id = answer["result"]["sessionId"].as_str().unwrap();
    assert_eq!(early["params"], json!({"sessionId": id, "update": chunk("agent_message", "Welcome")}));
    assert_eq!(proxy.prompt(id, "Other")["sessionId"], "s");
    assert_eq!(recorded(&home, id), json!([said("assistant", "Welcome"), said("user", "Other")]));
    assert_eq!(recorded(&home, "s"), json!([said("user", "Hello"), said("assistant", "Hi"), turn_ended()]));
}

#[test]
fn a_subagent_is_a_session_under_its_parent() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(json!({"sessionId": "s"}));
    proxy.prompt("s", "Delegate");
    proxy.agent.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "kid", "title": "Scout"}));
    proxy.finish("kid", &[chunk("agent_message", "Found")]);
    let children = home.sidecar().list(json!({"parentSessionId": "s"}));
    assert_eq!(each(&children, "displayTitle"), json!(["Scout"]));
    assert_eq!(recorded(&home, children[0]["sessionId"].as_str().unwrap()), json!([said("assistant", "Found")]));
}

#[test]
fn usage_counts_once_when_the_agents_own_file_is_imported_too() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(json!({"sessionId": claude::ID}));
    proxy.prompt(claude::ID, "a");
    let usage = json!({"inputTokens": 100, "outputTokens": 10, "totalTokens": 110});
    proxy.agent.send(json!({"id": 0, "result": {"stopReason": "end_turn", "usage": usage}}));
    proxy.editor.until_answer();
    let mut sidecar = home.sidecar();
    assert_eq!(sidecar.ok("usage/totals", json!({}))["total"]["inputTokens"], 100);

    let reply = claude::saying(claude::record("assistant", "b", "a"), json!({"usage": {"input_tokens": 100}}));
    sidecar.give_claude(&claude::lines(&[claude::record("user", "a", ""), reply]));
    assert_eq!(sidecar.import_agents(), json!([{"status": "created"}]));
    assert_eq!(sidecar.ok("usage/totals", json!({}))["total"]["inputTokens"], 100);
}

#[test]
fn a_question_of_permission_is_stored_before_the_user_sees_it() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(json!({"sessionId": "s"}));
    proxy.prompt("s", "Clean up");
    let call = json!({"toolCallId": "c", "name": "rm", "rawInput": {"path": "old"}});
    proxy.agent.ask("session/request_permission", json!({"sessionId": "s", "toolCall": call, "options": []}));
    proxy.editor.receive();
    drop(proxy);

    let pending = home.sidecar().ok("session/window", json!({"sessionId": "s"}))["pendingApprovals"].take();
    let expected = json!({"callId": "c", "entryId": pending[0]["entryId"], "name": "rm", "input": {"path": "old"}});
    assert_eq!(pending, json!([expected]));
}

#[test]
fn cached_and_reasoning_tokens_count_once_however_the_agent_sums_them() {
    let counts = |input, output, total| json!({"inputTokens": input, "outputTokens": output, "cachedReadTokens": 200, "thoughtTokens": 10, "totalTokens": total});
    let results = [
        json!({"usage": counts(1000, 50, 1050), "_meta": {"quota": {}}}),
        json!({"usage": counts(1000, 60, 1060)}),
        json!({"usage": counts(800, 60, 1060)}),
        json!({"usage": counts(800, 50, 1060)}),
    ];
    for result in results {
        let home = Home::new();
        let mut proxy = Proxy::with_agent(&home, json!({}));
        proxy.create(json!({"sessionId": "s"}));
        proxy.exchange("session/prompt", json!({"sessionId": "s", "prompt": [text("Go")]}), result.clone());
        let counted = json!({"inputTokens": 800, "outputTokens": 60, "reasoningTokens": 10, "cacheReadTokens": 200});
        let names = ["inputTokens", "outputTokens", "reasoningTokens", "cacheReadTokens"];
        assert_eq!(pick(&home.sidecar().get("s")["usage"], &names), counted, "{result}");
    }
}

#[test]
fn a_null_title_clears_it_and_a_list_has_the_further_folders() {
    let home = Home::new();
    let mut proxy = Proxy::with_agent(&home, json!({}));
    let params = json!({"cwd": "/shop", "mcpServers": [], "additionalDirectories": ["/lib"]});
    proxy.exchange("session/new", params, json!({"sessionId": "s"}));
    for (update, title) in [(json!({"title": "A fix"}), "A fix"), (json!({}), "A fix"), (json!({"title": null}), "Go")]
    {
        proxy.prompt("s", "Go");
        proxy.finish("s", &[crate::support::with(update, json!({"sessionUpdate": "session_info_update"}))]);
        proxy.editor.ask("session/list", json!({}));
        let listed = proxy.editor.until_answer().1["result"]["sessions"][0].take();
        assert_eq!(
            pick(&listed, &["title", "additionalDirectories"]),
            json!({"title": title, "additionalDirectories": ["/lib"]})
        );
    }
}
