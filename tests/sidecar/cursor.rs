//! Cursor's database and transcripts. The fixtures were composed from published descriptions, and not recorded.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use pretty_assertions::assert_eq;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::editors::outline;
use crate::support::{Sidecar, database, each, files, fixture, pick, write};

const ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const OLD_ID: &str = "aaaaaaaa-0000-4000-8000-000000000003";
const TEXT_ID: &str = "aaaaaaaa-0000-4000-8000-000000000004";
const USER: &str = ".config/Cursor/User";

const HISTORY: [&str; 9] = [
    "user: Count the teapots.",
    "assistant: (The cart has it.) I will look.",
    r#"run_terminal_command_v2 {"command":"wc -l cart.ts"}"#,
    "result: 57",
    "assistant: There are 57.",
    "user: Add one.",
    "summary: There were 57.",
    r#"edit_file_v2 {"relativeWorkspacePath":"cart.ts"}"#,
    "failed: Read only.",
];

fn install_database(sidecar: &Sidecar) -> Connection {
    database(sidecar.home.path(USER).join("globalStorage/state.vscdb"), fixture("systems/cursor/state.sql"))
}

fn install_transcripts(sidecar: &Sidecar) {
    for (path, bytes) in files(&fixture("systems/cursor/projects")) {
        write(sidecar.home.path(".cursor/projects").join(path), bytes);
    }
}

/// Lists one more message in the chat, and gives that a row if there is a `value`.
fn add_bubble(editor: &Connection, id: &str, value: Option<&str>) {
    let list =
        "UPDATE cursorDiskKV SET value = json_insert(value, '$.fullConversationHeadersOnly[#]', json(?)) WHERE key = ?";
    editor.execute(list, [json!({"bubbleId": id}).to_string(), format!("composerData:{ID}")]).unwrap();
    if let Some(value) = value {
        editor
            .execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (format!("bubbleId:{ID}:{id}"), value.as_bytes()))
            .unwrap();
    }
}

fn subagents(sidecar: &mut Sidecar, id: &str) -> Value {
    let sql = "SELECT session_id AS id FROM attributes WHERE key = 'parentSessionId'";
    let children = sidecar.home.query(sql);
    let describe = |child: &Value| {
        let child = child["id"].as_str().unwrap();
        let session = sidecar.get(child);
        assert_eq!(session["parentSessionId"], id);
        json!([session["persona"], session["promptCount"], outline(&sidecar.entries(child)).last()])
    };
    children.as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn the_database_gives_old_and_new_chats_and_nothing_private() {
    let mut sidecar = Sidecar::start();
    install_database(&sidecar);
    let workspace = sidecar.home.path(USER).join("workspaceStorage/0a1b");
    write(workspace.join("workspace.json"), r#"{"folder": "file:///c%3A/kettle"}"#);
    let list = json!({"allComposers": [{"composerId": OLD_ID}]});
    let sql = format!(
        "CREATE TABLE ItemTable (key, value); INSERT INTO ItemTable VALUES ('composer.composerData', '{list}')"
    );
    Connection::open(workspace.join("state.vscdb")).unwrap().execute_batch(&sql).unwrap();
    let before = files(&sidecar.home.path(USER));
    assert_eq!(sidecar.import_places_of("cursor"), json!(["created", "created"]));
    assert!(files(&sidecar.home.path(USER)) == before);

    let id = sidecar.id_of_native(ID);
    assert_eq!(outline(&sidecar.entries(&id)), HISTORY);
    assert_eq!(outline(&sidecar.window(&id)), [6, 5, 7, 8].map(|index| HISTORY[index]));
    assert_eq!(sidecar.carried_outline(&id), HISTORY[7..]);
    let session = sidecar.get(&id);
    let config = json!({"provider": "cursor", "model": "composer-1", "approval": "interactive"});
    assert_eq!(
        pick(&session, &["title", "cwd", "promptCount", "config"]),
        json!({"title": "Teapots", "cwd": "/work/tea-shop", "promptCount": 2, "config": config})
    );
    assert_eq!(
        pick(&session["usage"], &["inputTokens", "outputTokens", "costUsd"]),
        json!({"inputTokens": 900, "outputTokens": 30, "costUsd": 0.25})
    );
    assert_eq!(subagents(&mut sidecar, &id), json!([["explore", 0, "assistant: In cart.ts."]]));

    let old = sidecar.id_of_native(OLD_ID);
    assert_eq!(
        outline(&sidecar.entries(&old)),
        [
            "user: Read the kettle.",
            r#"read_file {"target_file":"kettle.ts"}"#,
            "result: boil()",
            "assistant: It boils."
        ]
    );
    assert_eq!(sidecar.get(&old)["cwd"], r"c:\kettle");
    sidecar.assert_keeps_nothing_private(&id);
    sidecar.assert_durable(&id);
}

#[test]
fn a_database_in_use_is_read_while_its_editor_writes() {
    for mode in ["wal", "delete"] {
        let mut sidecar = Sidecar::start();
        let editor = install_database(&sidecar);
        editor.pragma_update(None, "journal_mode", mode).unwrap();
        assert_eq!(sidecar.import_places_of("cursor"), json!(["created", "created"]));
        add_bubble(&editor, "b7", Some(r#"{"type": 2, "text": "I cannot."}"#));
        editor.execute_batch("BEGIN EXCLUSIVE; DELETE FROM ItemTable").unwrap();
        assert_eq!(sidecar.import_places_of("cursor"), json!(["extended", "unchanged"]));
        editor.execute_batch("COMMIT").unwrap();
        let id = sidecar.id_of_native(ID);
        assert_eq!(sidecar.branches(&id), ["I cannot."]);
        assert_eq!(sidecar.get(&id)["usage"]["inputTokens"], 900);
    }
}

#[test]
fn transcripts_of_each_layout_are_read() {
    let mut sidecar = Sidecar::start();
    install_transcripts(&sidecar);
    write(sidecar.home.path(".cursor/projects/work-tea-shop/mcps/tool.json"), "{}");
    let undated = sidecar.home.path(&format!(".cursor/projects/work-tea-shop/agent-transcripts/{TEXT_ID}.txt"));
    File::options().write(true).open(undated).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(86_400)).unwrap();
    assert_eq!(sidecar.import_places_of("cursor"), json!(["created", "created"]));
    let id = sidecar.id_of_native(ID);
    let steps = [
        "assistant: I will look.",
        r#"Write {"contents":"57","path":"/work/tea-shop/src/count.txt"}"#,
        "result: [not recorded]",
        "assistant: There are 57.",
    ];
    assert_eq!(outline(&sidecar.entries(&id))[1..], steps);
    assert_eq!(sidecar.carried_outline(&id), steps);
    assert_eq!(
        pick(&sidecar.get(&id), &["displayTitle", "cwd", "createdAt"]),
        json!({"displayTitle": "Count the teapots.", "cwd": "/work/tea-shop", "createdAt": "2026-03-01T10:00:00.000Z"})
    );
    assert_eq!(subagents(&mut sidecar, &id), json!([[null, 0, "assistant: In cart.ts."]]));
    assert_eq!(sidecar.ok("session/search", json!({"file": "count.txt"}))["hits"][0]["sessionId"], id);

    let text = sidecar.id_of_native(TEXT_ID);
    let history = [
        "user: <user_query>\nWhat does this mean?\nassistant:\n</user_query>",
        "assistant: (It is a label.) I will search.",
        r#"Grep {"path":"/work/tea-shop","pattern":"assistant"}"#,
        "result: [not recorded]",
        "assistant: It marks a reply.",
    ];
    assert_eq!(outline(&sidecar.entries(&text)), history);
    assert_eq!(sidecar.get(&text)["createdAt"], "1970-01-02T00:00:00.000Z");
}

#[test]
fn a_chat_in_both_places_is_one_session_whichever_comes_first() {
    let mut sidecar = Sidecar::start();
    let editor = install_database(&sidecar);
    install_transcripts(&sidecar);
    assert_eq!(sidecar.import_places_of("cursor"), json!(["created", "created", "created"]));
    let id = sidecar.id_of_native(ID);
    let before = sidecar.snapshot(&id);
    assert_eq!(outline(&before["entries"]), HISTORY);
    editor.execute_batch("DELETE FROM cursorDiskKV").unwrap();
    assert_eq!(sidecar.import_places_of("cursor"), json!(["unchanged", "unchanged"]));
    assert_eq!(sidecar.snapshot(&id), before);

    let mut sidecar = Sidecar::start();
    install_transcripts(&sidecar);
    sidecar.import_places_of("cursor");
    let editor = install_database(&sidecar);
    assert_eq!(sidecar.import_places_of("cursor"), json!(["extended", "created", "unchanged"]));
    assert_eq!(outline(&sidecar.entries(&id)), HISTORY);
    assert_eq!(pick(&sidecar.get(&id), &["title", "promptCount"]), json!({"title": "Teapots", "promptCount": 2}));
    add_bubble(&editor, "b7", Some(r#"{"type": 1, "text": "Try again."}"#));
    assert_eq!(sidecar.import_places_of("cursor"), json!(["extended", "unchanged", "unchanged"]));
    assert_eq!(sidecar.get(&id)["promptCount"], 3);
    sidecar.assert_durable(&id);
}

#[test]
fn damaged_rows_are_reported_and_the_rest_is_read() {
    let mut sidecar = Sidecar::start();
    let editor = install_database(&sidecar);
    add_bubble(&editor, "gone", None);
    add_bubble(&editor, "torn", Some(r#"{"type": 2, "te"#));
    add_bubble(&editor, "novel", Some(r#"{"type": 7}"#));
    add_bubble(&editor, "last", Some(r#"{"type": 1, "text": "Hello?"}"#));
    editor.execute_batch("INSERT INTO cursorDiskKV VALUES ('composerData:torn', '{\"name')").unwrap();
    let report = sidecar.error("agent/import", json!({"agent": "cursor"}))["data"].take();
    let messages = [
        "the row of message gone is missing",
        "the row of message torn is not a JSON object",
        "the chat's row is not a JSON object",
    ];
    assert_eq!(each(&report["problems"], "message"), json!(messages));
    assert_eq!(each(&report["sessions"], "unknownRecords"), json!([{"message of type 7": 1}, null]));
    let id = sidecar.id_of_native(ID);
    assert_eq!(outline(&sidecar.entries(&id))[HISTORY.len()..], ["event: gap", "event: gap", "user: Hello?"]);
}

#[test]
fn an_erasure_searches_only_the_chats_and_never_changes_the_database() {
    let mut sidecar = Sidecar::start();
    add_bubble(&install_database(&sidecar), "b7", Some(r#"{"type": 1, "text": "Use zq81-leaked-77xk"}"#));
    let before = files(&sidecar.home.path(USER));
    let mut erase = |secret: &str| {
        let result = sidecar.ok("store/erase", json!({"secret": secret, "maskAgentFiles": true}));
        each(&result["agentFiles"], "isMasked")
    };
    assert_eq!([erase("KEY_of_login"), erase("zq81-leaked-77xk")], [json!([]), json!([false])]);
    assert!(files(&sidecar.home.path(USER)) == before);
}
