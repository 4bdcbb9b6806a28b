//! What only one provider understands goes back to it, and is a listed repair for any other.

use crate::support::PNG;
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, each, pick, user, with};

fn window(entries: &[Value], params: Value) -> Value {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", entries);
    sidecar.moved("s").ok("session/window", with(json!({"sessionId": "s"}), params))
}

fn call(options: Value) -> Value {
    json!({"id": "call", "kind": "toolCall", "callId": "c", "name": "ls", "input": {}, "providerOptions": options})
}

fn result(content: Value) -> Value {
    json!({"id": "result", "kind": "toolResult", "callId": "c", "content": content})
}

fn anthropic_turn() -> [Value; 3] {
    let cached = json!({"anthropic": {"cacheControl": {"type": "ephemeral"}}});
    let reply = json!([
        {"type": "opaque", "provider": "anthropic", "data": {"type": "server_tool_use", "id": "s1"}},
        {"type": "text", "text": "Tea.", "citations": [{"url": "https://tea.example"}], "own": 1},
    ]);
    [
        with(user("system"), json!({"role": "system", "providerOptions": cached})),
        with(
            user("prompt"),
            json!({"content": [{"type": "text", "text": "What?", "cache_control": {"type": "ephemeral"}}]}),
        ),
        with(assistant("reply"), json!({"content": reply})),
    ]
}

#[test]
fn anthropic_gets_its_blocks_citations_and_cache_marks_back() {
    let expected = json!({
        "system": [{"type": "text", "text": "system", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "What?", "cache_control": {"type": "ephemeral"}}]},
            {"role": "assistant", "content": [
                {"type": "server_tool_use", "id": "s1"},
                {"type": "text", "text": "Tea.", "citations": [{"url": "https://tea.example"}]},
            ]},
        ],
        "repairs": [], "windowStart": 0, "nextCursor": null,
    });
    assert_eq!(window(&anthropic_turn(), json!({"format": "anthropic-messages"})), expected);
}

#[test]
fn any_other_provider_gets_none_of_it_and_each_loss_is_listed() {
    let others = crate::replay::FORMATS[1..].iter().map(|format| json!({"format": format}));
    for params in others.chain([json!({"format": "anthropic-messages", "provider": "kimi"})]) {
        let window = window(&anthropic_turn(), params);
        assert_eq!(each(&window["repairs"], "kind"), json!(["droppedProviderData"; 4].to_vec()));
        assert_eq!(each(&window["repairs"], "entryId"), json!(["system", "prompt", "reply", "reply"]));
        assert!(!["ephemeral", "tea.example", "server_tool_use"].iter().any(|word| window.to_string().contains(word)));
    }
}

#[test]
fn openai_gets_its_items_ids_and_annotations_back_but_no_option_of_an_sdk() {
    let reply = json!([
        {"type": "opaque", "provider": "openai", "data": {"type": "web_search_call", "id": "ws_1"}},
        {"type": "text", "text": "Tea.", "annotations": [{"type": "url_citation"}]},
    ]);
    let options = json!({"openai": {"itemId": "msg_1", "phase": "commentary", "role": "system"}});
    let entries = [
        with(assistant("reply"), json!({"content": reply, "providerOptions": options})),
        call(json!({"openai": {"id": "fc_1", "imageDetail": "low"}})),
        result(json!([{"type": "json", "value": [1, 2]}])),
    ];
    let text = json!({"type": "output_text", "text": "Tea.", "annotations": [{"type": "url_citation"}]});
    let messages = json!([
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "message", "role": "assistant", "id": "msg_1", "phase": "commentary", "status": "completed", "content": [text]},
        {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "ls", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "[1,2]"},
    ]);
    let expected = json!({"messages": messages, "repairs": [{"kind": "droppedProviderData", "entryId": "call"}]});
    assert_eq!(pick(&window(&entries, json!({"format": "openai-responses"})), &["messages", "repairs"]), expected);
}

#[test]
fn gemini_gets_its_own_shape_with_signatures_and_json_results() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": PNG});
    let entries = [
        with(user("rules"), json!({"role": "system"})),
        with(
            user("prompt"),
            json!({"content": [image, {"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"}]}),
        ),
        call(json!({"google": {"thoughtSignature": "c2ln"}})),
        result(json!({"files": 2})),
        json!({"kind": "toolCall", "callId": "d", "name": "rm", "input": {}}),
        json!({"kind": "toolResult", "callId": "d", "content": "No", "isError": true}),
    ];
    let stand_in = "skip_thought_signature_validator";
    let expected = json!({
        "system": [{"text": "rules"}],
        "messages": [
            {"role": "user", "parts": [{"inlineData": {"mimeType": "image/png", "data": PNG}}, {"text": "[attachment: image/svg+xml]"}]},
            {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "ls", "args": {}}, "thoughtSignature": "c2ln"}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "c", "name": "ls", "response": {"files": 2}}}]},
            {"role": "model", "parts": [{"functionCall": {"id": "d", "name": "rm", "args": {}}, "thoughtSignature": stand_in}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "d", "name": "rm", "response": {"error": "No"}}}]},
        ],
        "repairs": [{"kind": "replacedMedia", "entryId": "prompt"}], "windowStart": 0, "nextCursor": null,
    });
    assert_eq!(window(&entries, json!({"format": "gemini-contents"})), expected);
}

#[test]
fn an_export_to_an_agent_names_what_it_leaves_out() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &anthropic_turn());
    let params = json!({"sessionId": "s", "format": "pi", "path": sidecar.home.path("pi"), "cwd": "/work/shop"});
    let losses = sidecar.ok("session/export", params)["losses"].to_string();
    assert!(losses.contains("a provider's own blocks, options, citations or cache marks are left out"), "{losses}");
}

#[test]
fn anthropic_gets_the_first_cache_mark_and_the_last_three() {
    let marked =
        |id| with(user(id), json!({"providerOptions": {"anthropic": {"cache_control": {"type": "ephemeral"}}}}));
    let window = window(&["1", "2", "3", "4", "5", "6"].map(marked), json!({"format": "anthropic-messages"}));
    let blocks = window["messages"][0]["content"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(blocks.iter().map(|it| it["cache_control"].is_object())),
        [true, false, false, true, true, true]
    );
    assert_eq!(each(&window["repairs"], "entryId"), json!(["2", "3"]));
}

#[test]
fn a_messages_options_go_where_each_api_has_them() {
    let texts = json!([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}, {"type": "text", "text": "", "thoughtSignature": "c2ln"}]);
    let entries = [
        with(user("u"), json!({"providerOptions": {"openai": {"name": "ann"}}})),
        with(assistant("reply"), json!({"content": texts, "providerOptions": {"openai": {"itemId": "msg_1"}}})),
    ];
    let messages = |format| window(&entries, json!({"format": format}))["messages"].take();
    let chat = json!([
        {"role": "user", "name": "ann", "content": [{"type": "text", "text": "u"}]},
        {"role": "assistant", "content": "a\nb"},
    ]);
    assert_eq!(messages("openai-chat"), chat);
    let parts = ["a", "b"].map(|text| json!({"type": "output_text", "text": text, "annotations": []}));
    let item = json!({"type": "message", "role": "assistant", "id": "msg_1", "status": "completed", "content": parts});
    assert_eq!(messages("openai-responses")[1], item);
    let parts = json!([{"text": "a"}, {"text": "b"}, {"text": "", "thoughtSignature": "c2ln"}]);
    assert_eq!(messages("gemini-contents")[1]["parts"], parts);
}
