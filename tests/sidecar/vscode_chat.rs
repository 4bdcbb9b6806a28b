//! VS Code's chats. The fixtures were composed from its source, and not recorded.

use std::path::PathBuf;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::lines;
use crate::support::editors::outline;
use crate::support::{Home, Sidecar, each, files, fixture, pick, texts, write};

const ID: &str = "11111111-1111-4111-8111-111111111111";
const OLD_ID: &str = "22222222-2222-4222-8222-222222222222";

fn install(home: &Home, editor: &str) {
    for (path, bytes) in files(&fixture("systems/vscode-chat")) {
        write(home.path(editor).join("User").join(path), bytes);
    }
}

fn put(sidecar: &Sidecar, extension: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    write(sidecar.home.path(&format!(".config/Code/User/workspaceStorage/1/chatSessions/{ID}.{extension}")), bytes)
}

fn log() -> String {
    std::fs::read_to_string(fixture(&format!("systems/vscode-chat/workspaceStorage/0a1b/chatSessions/{ID}.jsonl")))
        .unwrap()
}

fn request(word: &str) -> Value {
    json!({"requestId": word, "message": {"text": word}, "response": [{"value": word.to_uppercase()}]})
}

fn chat(words: &[&str]) -> Value {
    json!({"sessionId": ID, "creationDate": 1, "requests": Vec::from_iter(words.iter().map(|word| request(word)))})
}

fn start(words: &[&str]) -> Value {
    json!({"kind": 0, "v": chat(words)})
}

fn push(word: &str) -> Value {
    json!({"kind": 2, "k": ["requests"], "v": [request(word)]})
}

#[test]
fn a_log_is_replayed_with_its_rounds_summary_and_undone_request() {
    let mut sidecar = Sidecar::start();
    install(&sidecar.home, ".config/Code");
    assert_eq!(sidecar.import_places_of("vscode-chat"), json!(["created", "created"]));
    let id = sidecar.id_of_native(ID);
    let edit = r#"multi_replace_string_in_file {"replacements":[{"filePath":"/work/tea shop/cart.ts","newString":"58","oldString":"57"}]}"#;
    let history = [
        "user: Count the teapots.",
        "assistant: (The cart has it.) I will look.",
        r#"read_file {"filePath":"/work/tea shop/cart.ts"}"#,
        "result: cart.ts:\nlet teapots = 57",
        "assistant: There are 57.",
        "user: Add one.",
        "summary: The cart was read.",
        edit,
        "result: Edited.",
        "assistant: Now there are 58.",
        r#"search {"description":"Searching"}"#,
        "result: Found 2",
    ];
    assert_eq!(outline(&sidecar.entries(&id)), history);
    assert_eq!(outline(&sidecar.window(&id)), [6, 4, 5, 7, 8, 9].map(|index| history[index]));
    assert_eq!(sidecar.branches(&id), ["Found 2", "Sold."]);
    assert_eq!(sidecar.carried_outline(&id), [4, 7, 8, 9].map(|index| history[index]));

    let session = sidecar.get(&id);
    let config = json!({"provider": "github-copilot", "model": "claude-sonnet-4.5", "approval": "yolo"});
    assert_eq!(
        pick(&session, &["title", "cwd", "createdAt", "config"]),
        json!({"title": "Teapots", "cwd": "/work/tea shop", "createdAt": "2026-03-01T10:00:00.000Z", "config": config})
    );
    assert_eq!(
        pick(&session["usage"], &["inputTokens", "outputTokens", "cacheReadTokens"]),
        json!({"inputTokens": 1340, "outputTokens": 55, "cacheReadTokens": 60})
    );
    for params in [json!({"query": "teapots"}), json!({"file": "cart.ts"})] {
        assert_eq!(sidecar.ok("session/search", params)["hits"][0]["sessionId"], id);
    }
    sidecar.assert_keeps_nothing_private(&id);
    assert_eq!(sidecar.import_places_of("vscode-chat"), json!(["unchanged", "unchanged"]));
    sidecar.assert_durable(&id);
}

#[test]
fn a_response_without_rounds_is_read_as_it_was_shown() {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar
        .import_one(fixture(&format!("systems/vscode-chat/globalStorage/emptyWindowChatSessions/{OLD_ID}.json")));
    let history = [
        "user: Test the kettle. [image AQID]",
        "assistant: It is in `kettle.ts`.",
        r#"run_in_terminal {"command":"npm test"}"#,
        "failed: 1 failed",
        r#"textEditGroup {"filePath":"/work/kettle.ts","texts":["boil()"]}"#,
        "result: [not recorded]",
        "assistant: Mended.",
        "event: error",
    ];
    assert_eq!(outline(&sidecar.entries(&id)), history);
    sidecar.assert_keeps_nothing_private(&id);
}

#[test]
fn chats_are_found_on_each_system_and_nothing_beside_them_is_opened() {
    for editor in [".config/VSCodium", "Library/Application Support/Code - Insiders", "AppData/Roaming/Code"] {
        let mut sidecar = Sidecar::start();
        install(&sidecar.home, editor);
        let user = sidecar.home.path(editor).join("User");
        write(user.join("workspaceStorage/0a1b/some.extension/other.jsonl"), lines(&[start(&["other"])]));
        write(user.join("globalStorage/state.vscdb"), "");
        for path in [sidecar.home.path(""), user] {
            let report = sidecar.import(path);
            assert_eq!(each(&report["sessions"], "nativeId"), json!([ID, OLD_ID]));
        }
    }

    let home = Home::new();
    install(&home, "moved/Code");
    write(home.path("moved/Code/User/workspaceStorage/0a1b/chatEditingSessions/state.json"), "{}");
    let mut command = home.command();
    command.env("XDG_CONFIG_HOME", home.path("moved"));
    let mut sidecar = home.spawn(command).initialized(json!({}));
    assert_eq!(sidecar.import_places_of("vscode-chat"), json!(["created", "created"]));
}

#[test]
fn a_log_continues_its_object_and_an_undo_moves_the_window() {
    let mut sidecar = Sidecar::start();
    put(&sidecar, "json", format!("{:#}", chat(&[])));
    assert_eq!(sidecar.import_places_of("vscode-chat"), json!([]));
    put(&sidecar, "json", format!("{:#}", chat(&["a"])));
    assert_eq!(sidecar.import_places_of("vscode-chat"), json!(["created"]));
    let id = sidecar.id_of_native(ID);

    let undo = json!({"kind": 1, "k": ["requests", 1, "shouldBeRemovedOnSend"], "v": {"requestId": "b"}});
    let cut = json!({"kind": 2, "k": ["requests"], "i": 1});
    let steps = [
        (vec![start(&["a"]), push("b")], "a A b B"),
        (vec![start(&["a"]), push("b"), undo.clone()], "a A"),
        (vec![start(&["a"]), push("b"), undo, cut, push("c")], "a A c C"),
        // The editor rewrites a long log as one line.
        (vec![start(&["a", "c", "d"])], "a A c C d D"),
    ];
    for (edits, window) in steps {
        put(&sidecar, "jsonl", lines(&edits));
        assert_eq!(sidecar.import_places_of("vscode-chat"), json!(["extended"]));
        assert_eq!(texts(&sidecar.window(&id)).join(" "), window);
    }
    assert_eq!(sidecar.branches(&id), ["B", "D"]);
}

#[test]
fn other_encodings_and_names_give_the_same_session() {
    let mut clean = Sidecar::start();
    let (id, _) = clean.import_one(put(&clean, "jsonl", log()));
    let utf16 = format!("\u{feff}{}", log()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let [crlf, cr] = ["\r\n\r\n", "\r"].map(|end| log().replace('\n', end).into_bytes());
    for bytes in [utf16, crlf, cr, log().trim_end().into()] {
        let mut sidecar = Sidecar::start();
        assert_eq!(sidecar.import_one(write(sidecar.home.path("renamed.jsonl"), bytes)).0, id);
        assert_eq!(sidecar.get(&id)["head"], clean.get(&id)["head"]);
        sidecar.assert_keeps_nothing_private(&id);
    }
}

#[test]
fn damage_is_bridged_and_keeps_no_account() {
    let mut sidecar = Sidecar::start();
    let reply =
        |position: u8, text: &str| json!({"kind": 2, "k": ["requests", position, "response"], "v": [{"value": text}]});
    let torn = r#"{"kind":1,"k":["inputState"],"v":{"auth":{"accountLabel":"ACCOUNT_name"#;
    let unknown =
        [json!({"kind": 9}), json!({"kind": 2, "k": ["requests", 0, "response"], "v": [{"kind": "hologram"}]})];
    let text = [
        lines(&[start(&["a"])]),
        format!("{torn}\n{}\n", &push("lost").to_string()[..30]),
        lines(&[reply(1, "LOST"), push("c"), reply(2, "!")]),
        lines(&unknown),
    ];
    let report = sidecar.import(put(&sidecar, "jsonl", text.concat()));
    assert_eq!(each(&report["problems"], "line"), json!([2, 3]));
    assert_eq!(report["sessions"][0]["unknownRecords"], json!({"hologram": 1, "kind 9": 1}));
    let id = sidecar.id_of_native(ID);
    let history = ["user: a", "assistant: A", "event: gap", "assistant: LOST", "user: c", "assistant: C!"];
    assert_eq!(outline(&sidecar.entries(&id)), history);
    sidecar.assert_keeps_nothing_private(&id);
}

#[test]
fn a_broken_object_and_a_line_past_the_limits_are_refused() {
    let mut sidecar = Sidecar::start();
    let path = put(&sidecar, "json", "{\n  \"requests\": [}\n");
    let error = sidecar.error("session/import", json!({"path": path.parent()}));
    let problem = json!({"path": path, "line": 2, "message": "the file is not valid JSON (expected value)"});
    assert_eq!(pick(&error["data"]["problems"][0], &["path", "line", "message"]), problem);

    let path = put(&sidecar, "jsonl", lines(&[start(&["a"])]) + &"[".repeat(200));
    assert_eq!(sidecar.error("session/import", json!({"path": path}))["data"]["kind"], "tooLarge");
    assert_eq!(sidecar.list(json!({})), json!([]));
}
