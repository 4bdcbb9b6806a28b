//! Reasoning whose signature an erasure has broken is sent to no model.

use pretty_assertions::assert_eq;

use super::*;

fn thinks(text: &str, signature: &str) -> Value {
    json!([{"type": "thinking", "thinking": text, "signature": signature}, {"type": "text", "text": "noted"}])
}

#[test]
fn no_api_gets_reasoning_whose_signature_an_erasure_has_broken() {
    // Only the newer model binds its reasoning to all that came before.
    for (model, thought, expected) in [
        ("claude-opus-4-5", "hm", [true, true]),
        ("claude-opus-4-5", SECRET, [false, true]),
        ("claude-opus-5-5", "hm", [false, false]),
    ] {
        let mut sidecar = Sidecar::start();
        let config = with(config(), json!({"provider": "anthropic", "model": model}));
        sidecar.ok("session/create", json!({"sessionId": "s", "config": config}));
        let reply = |id, text| {
            let thinking =
                json!({"type": "thinking", "text": text, "signature": format!("SIGNED-{id}"), "provider": "anthropic"});
            with(assistant(id), json!({"content": [thinking, {"type": "text", "text": "noted"}]}))
        };
        sidecar.append("s", &[says("u1", SECRET), reply("a1", thought), user("u2"), reply("a2", "so")]);
        let sent = |sidecar: &mut Sidecar| {
            let window = sidecar.ok("session/window", json!({"sessionId": "s", "format": "anthropic-messages"}));
            ["SIGNED-a1", "SIGNED-a2"].map(|signature| window.to_string().contains(signature))
        };
        assert_eq!(sent(&mut sidecar), [true, true]);
        erase(&mut sidecar, json!({}));
        assert_eq!(sent(&mut sidecar), expected, "{model} {thought}");
    }
}

#[test]
fn no_agent_gets_reasoning_whose_signature_holds_the_secret() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    add_turn(&file, turn("user", "u2", "a1", "think"));
    add_turn(&file, saying(record("assistant", "a2", "u2"), json!({"content": thinks(SECRET, "SIGNED")})));
    erase(&mut sidecar, json!({"maskAgentFiles": true}));

    let resumed = resume(&mut sidecar, &id, json!({}));
    let written = read(resumed["files"][0].as_str().unwrap());
    assert_eq!(["my key is [erased], ok?", "SIGNED", WORD].map(|text| written.contains(text)), [true, false, false]);
    let again = resume(&mut sidecar, &id, json!({}));
    assert_eq!(pick(&again, &["nativeId", "files"]), json!({"nativeId": resumed["nativeId"], "files": []}));
}
