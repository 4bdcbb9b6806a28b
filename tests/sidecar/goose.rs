//! The rules by which goose's rows and files become sessions, and what it gets back.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::recorded::cases;
use crate::resume::resume;
use crate::support::claude::lines;
use crate::support::editors::outline;
use crate::support::goose::{FIRST, Goose, MORNING, flagged, message, sessions_folder, turn};
use crate::support::{
    Sidecar, assistant, carried_texts, database, each, files, files_hold, fixture, pick, texts, user, with, write,
};

fn machine() -> (Sidecar, Goose) {
    let sidecar = Sidecar::start();
    let goose = Goose::install(&sidecar.home);
    (sidecar, goose)
}

/// A machine whose first session of the day has been imported.
fn machine_with(messages: &[Value]) -> (Sidecar, Goose, String) {
    let (mut sidecar, goose) = machine();
    goose.start(FIRST, MORNING, messages);
    assert_eq!(sidecar.import_places_of("goose"), json!(["created"]));
    let id = sidecar.id_of_native(FIRST);
    (sidecar, goose, id)
}

/// The texts of every session's window, sorted. No session may be a fork.
fn all_windows(sidecar: &mut Sidecar) -> Vec<Vec<String>> {
    let sessions = sidecar.list(json!({}));
    let window = |session: &Value| {
        assert_eq!(session["forkedFrom"], Value::Null);
        carried_texts(&sidecar.window(session["sessionId"].as_str().unwrap()))
    };
    let mut windows: Vec<_> = sessions.as_array().unwrap().iter().map(window).collect();
    windows.sort();
    windows
}

fn output_tokens(sidecar: &mut Sidecar, id: &str) -> Value {
    sidecar.get(id)["usage"]["outputTokens"].take()
}

fn hidden(role: &str, text: &str) -> Value {
    flagged(message(role, text, MORNING + 5), json!({"userVisible": false}))
}

fn unsent(role: &str, text: &str) -> Value {
    flagged(message(role, text, MORNING + 5), json!({"agentVisible": false}))
}

fn with_content(role: &str, id: &str, content: Value) -> Value {
    with(message(role, id, MORNING), json!({"content": content}))
}

#[test]
fn the_database_and_gooses_own_exports_give_the_same_sessions() {
    for (case, expected) in cases().into_iter().filter(|(_, expected)| expected["agent"] == "goose") {
        let (mut of_rows, mut of_files) = (Sidecar::start(), Sidecar::start());
        let path = of_rows.home.path(&format!("{}/sessions.db", sessions_folder()));
        drop(database(&path, case.join("sessions.db.sql")));
        let before = files(path.parent().unwrap());
        of_rows.import_places_of("goose");
        assert!(files(path.parent().unwrap()) == before);

        let id = crate::recorded::import(&mut of_files, &case, &expected);
        assert_eq!(of_rows.snapshot(&id), of_files.snapshot(&id), "{case:?}");
        let again = of_rows.import(&case)["sessions"].take();
        assert!(again.as_array().unwrap().iter().all(|it| it["status"] == "unchanged"), "{case:?}");
        assert_eq!(each(&of_files.import(path.parent().unwrap())["sessions"], "status"), each(&again, "status"));
    }
}

#[test]
fn its_database_is_found_in_a_home_of_any_name_and_no_other_of_that_name_is_opened() {
    let (mut sidecar, rows) = (Sidecar::start(), fixture("recorded/goose/tools-model/sessions.db.sql"));
    drop(database(sidecar.home.path("goose/.local/share/goose/sessions/sessions.db"), &rows));
    assert_eq!(sidecar.import_one(sidecar.home.path("goose")).1, "created");

    let elsewhere = sidecar.home.path("sessions/sessions.db");
    drop(database(&elsewhere, &rows));
    assert_eq!(sidecar.refusal("session/import", json!({"path": elsewhere.parent()}))[0], "importFailed");
    assert_eq!(sidecar.import_one(elsewhere).1, "unchanged");
}

#[test]
fn two_machines_sessions_with_one_id_stay_apart_in_bundles_and_on_resume() {
    // Even in the same second, as when both run one schedule.
    let (mut laptop, _laptops_goose, of_laptop) = machine_with(&turn("tea", MORNING));
    let (mut desktop, goose, of_desktop) = machine_with(&turn("milk", MORNING));
    let send = |from: &mut Sidecar, id: &str, to: &mut Sidecar| {
        let bundle = write(to.home.path("sent.bundle"), from.bundle(id));
        to.import_one(bundle)
    };
    assert_eq!(send(&mut laptop, &of_laptop, &mut desktop), (of_laptop.clone(), "created".to_owned()));
    assert_eq!(send(&mut desktop, &of_desktop, &mut laptop), (of_desktop.clone(), "created".to_owned()));
    for sidecar in [&mut laptop, &mut desktop] {
        assert_eq!(sidecar.import_places_of("goose"), json!(["unchanged"]));
        assert_eq!(all_windows(sidecar), [["milk", "re milk"], ["tea", "re tea"]]);
    }

    let (rows, shop) = (files(&desktop.home.path(sessions_folder())), desktop.home.path("shop"));
    let resumed = resume(&mut desktop, &of_laptop, json!({"cwd": shop}));
    assert!(files(&desktop.home.path(sessions_folder())) == rows);
    let export = goose.import(&resumed, "20260131_2", MORNING + 60);
    let name = format!("--name={}", export["name"].as_str().unwrap());
    let open = json!(["goose", "session", "--resume", name, "--provider=anthropic", "--model=claude-of-today"]);
    assert_eq!(resumed["resume"]["commands"], json!([["goose", "session", "import", resumed["files"][0]], open]));

    goose.add("20260131_2", &turn("sugar", MORNING + 90));
    goose.add(FIRST, &turn("cream", MORNING + 90));
    assert_eq!(desktop.import_places_of("goose"), json!(["extended", "extended"]));
    assert_eq!(send(&mut desktop, &of_laptop, &mut laptop), (of_laptop.clone(), "extended".to_owned()));
    assert_eq!(send(&mut desktop, &of_desktop, &mut laptop), (of_desktop.clone(), "extended".to_owned()));
    for sidecar in [&mut laptop, &mut desktop] {
        let expected = [["milk", "re milk", "cream", "re cream"], ["tea", "re tea", "sugar", "re sugar"]];
        assert_eq!(all_windows(sidecar), expected);
        assert_eq!(output_tokens(sidecar, &of_laptop), 20);
    }
    assert_eq!(resume(&mut desktop, &of_desktop, json!({}))["resume"]["commands"][0][4], FIRST);
}

#[test]
fn a_deleted_sessions_id_is_given_to_another() {
    let (mut sidecar, goose, deleted) = machine_with(&turn("tea", MORNING));
    goose.delete(FIRST);
    // Like a fork, it starts with the same messages.
    goose.start(FIRST, MORNING + 60, &[turn("tea", MORNING), turn("milk", MORNING + 60)].concat());
    assert_eq!(sidecar.import_places_of("goose"), json!(["created"]));

    let resumed = resume(&mut sidecar, &deleted, json!({}));
    let export = goose.import(&resumed, "20260131_2", MORNING + 120);
    let expected = json!({"created_at": "2026-01-31T09:00:00.000Z", "conversation": turn("tea", MORNING)});
    assert_eq!(pick(&export, &["created_at", "conversation"]), expected);
    goose.add("20260131_2", &turn("sugar", MORNING + 130));
    assert_eq!(sidecar.import_places_of("goose"), json!(["unchanged", "extended"]));
    let expected = [["tea", "re tea", "milk", "re milk"], ["tea", "re tea", "sugar", "re sugar"]];
    assert_eq!(all_windows(&mut sidecar), expected);
    assert_eq!(sidecar.ok("usage/totals", json!({}))["total"]["outputTokens"], 30);
}

#[test]
fn a_carried_session_goes_on_through_each_new_copy_and_its_fork_is_another() {
    let (mut sidecar, goose) = machine();
    let config = json!({"provider": "anthropic", "model": "claude-of-today", "approval": "interactive"});
    let params = json!({"sessionId": "s", "title": "Tea", "cwd": sidecar.home.path("shop"), "config": config});
    sidecar.ok("session/create", params);
    sidecar.append("s", &[user("here"), assistant("so")]);
    let to_goose = |sidecar: &mut Sidecar| resume(sidecar, "s", json!({"agent": "goose"}));
    let later = 4_000_000_000;

    let first = to_goose(&mut sidecar);
    assert_eq!(first["env"]["GOOSE_MODE"], "approve");
    goose.import(&first, FIRST, later);
    goose.add(FIRST, &turn("there", later));
    let current = to_goose(&mut sidecar);
    assert_eq!(json!([current["files"], current["resume"]["commands"][0][4]]), json!([[], FIRST]));

    sidecar.append("s", &[user("again"), assistant("yes")]);
    let second = to_goose(&mut sidecar);
    goose.import(&second, "20260131_2", later + 10);
    goose.add("20260131_2", &turn("back", later + 20));
    goose.import(&second, "20260131_3", later + 30);
    goose.add("20260131_3", &turn("aside", later + 30));
    goose.set("20260131_3", "user_set_name = FALSE");
    assert_eq!(sidecar.import_places_of("goose"), json!(["unchanged", "extended", "created"]));
    assert_eq!(texts(&sidecar.window("s")), ["here", "so", "there", "re there", "again", "yes", "back", "re back"]);
    assert_eq!(json!([sidecar.get("s")["title"], output_tokens(&mut sidecar, "s")]), json!(["Tea", 20]));
}

#[test]
fn a_compaction_and_a_summed_up_call_change_no_earlier_entry() {
    let call = json!([{"type": "toolRequest", "id": "c", "toolCall": {"value": {"name": "shell", "arguments": {}}}}]);
    let output = json!([{"type": "toolResponse", "id": "c", "toolResult": {"value": {"content": []}}}]);
    let steps = vec![with_content("assistant", "call", call), with_content("user", "output", output)];
    let (mut sidecar, goose, id) = machine_with(&[turn("/tmp/a is full", MORNING), steps].concat());
    let entries = sidecar.entries(&id);
    let unsend = |which: &str| {
        let sql = "UPDATE messages SET metadata_json = json_set(metadata_json, '$.agentVisible', json('false')) WHERE";
        goose.database.execute(&format!("{sql} {which}"), []).unwrap();
    };

    unsend("content_json LIKE '%\"c\"%'");
    goose.add(FIRST, &[hidden("user", "a call was made")]);
    assert_eq!(sidecar.import_places_of("goose"), json!(["extended"]));
    assert_eq!(texts(&sidecar.window(&id)), ["/tmp/a is full", "re /tmp/a is full", "a call was made"]);

    unsend("TRUE");
    let compaction = [hidden("user", "summary"), hidden("assistant", "go on")];
    goose.add(FIRST, &[&compaction[..], &[unsent("user", "/compact"), unsent("assistant", "done")]].concat());
    goose.add(FIRST, &turn("next", MORNING + 9));
    assert_eq!(sidecar.import_places_of("goose"), json!(["extended"]));
    assert_eq!(outline(&sidecar.window(&id)), ["summary: summary", "user: next", "assistant: re next"]);
    let ids = |entries: &Value| each(entries, "id").as_array().unwrap()[..4].to_vec();
    assert_eq!(ids(&sidecar.entries(&id)), ids(&entries));
    assert_eq!(sidecar.get(&id)["promptCount"], 2);
}

#[test]
fn usage_is_gooses_total_whenever_the_session_is_imported() {
    let (mut sidecar, goose, id) = machine_with(&turn("tea", MORNING));
    let mut total_is = |output: u64| {
        goose.set(FIRST, &format!("accumulated_input_tokens = {}, accumulated_output_tokens = {output}", 10 * output));
        sidecar.import_places_of("goose");
        output_tokens(&mut sidecar, &id)
    };
    // A request is counted before its reply is saved.
    let [prompt, reply] = <[Value; 2]>::try_from(turn("milk", MORNING + 1)).unwrap();
    goose.add(FIRST, &[prompt]);
    assert_eq!(total_is(20), 10);
    goose.add(FIRST, &[reply]);
    assert_eq!(total_is(20), 20);
    // A compaction has no reply.
    assert_eq!(total_is(27), 27);
    // A prompt that is edited takes the place of its turn.
    goose.database.execute("DELETE FROM messages WHERE created_timestamp > ?", [MORNING]).unwrap();
    goose.add(FIRST, &turn("cream", MORNING + 2));
    assert_eq!(total_is(37), 37);
    assert_eq!(all_windows(&mut sidecar), [["tea", "re tea", "cream", "re cream"]]);
}

#[test]
fn an_early_file_the_first_schema_and_todays_are_one_session() {
    let mut sidecar = Sidecar::start();
    let plain = |role, text| json!({"role": role, "created": MORNING, "content": [{"type": "text", "text": text}]});
    let header = json!({"working_dir": "/w", "description": "Tea", "message_count": 2, "accumulated_output_tokens": 7});
    let early = lines(&[header, plain("user", "q"), plain("assistant", "a")]);
    write(sidecar.home.path(&format!("{}/20250601_090000.jsonl", sessions_folder())), &early);
    assert_eq!(sidecar.import_places_of("goose"), json!(["created"]));
    let id = sidecar.id_of_native("20250601_090000");
    assert_eq!(pick(&sidecar.get(&id), &["displayTitle", "cwd"]), json!({"displayTitle": "Tea", "cwd": "/w"}));
    let exported = sidecar.ok("session/export", json!({"sessionId": id, "format": "goose", "path": "out"}));
    assert_eq!(std::fs::read_to_string(exported["files"][0].as_str().unwrap()).unwrap(), early);

    let rows = rusqlite::Connection::open(sidecar.home.path(&format!("{}/sessions.db", sessions_folder()))).unwrap();
    let first_schema = format!(
        r#"CREATE TABLE sessions (id TEXT PRIMARY KEY, description, working_dir, created_at, updated_at, accumulated_output_tokens);
           CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content_json, created_timestamp);
           INSERT INTO sessions VALUES ('20250601_090000', 'Tea', '/w', '2026-02-01T08:00:00.5+00:00', '2026-02-01 08:00:01', 9);
           INSERT INTO messages SELECT NULL, '20250601_090000', column1, json_array(json_object('type', 'text', 'text', column2)), {MORNING}
           FROM (VALUES ('user', 'q'), ('assistant', 'a'), ('user', 'r'), ('assistant', 'b'))"#
    );
    rows.execute_batch(&first_schema).unwrap();
    assert_eq!(sidecar.import_places_of("goose"), json!(["extended"]));
    let upgrade =
        "ALTER TABLE messages ADD message_id; UPDATE messages SET message_id = 'msg_' || session_id || '_' || id;
                   ALTER TABLE sessions ADD name DEFAULT ''; ALTER TABLE sessions ADD session_type DEFAULT 'user'";
    rows.execute_batch(upgrade).unwrap();
    assert_eq!(sidecar.import_places_of("goose"), json!(["unchanged"]));
    assert_eq!(all_windows(&mut sidecar), [["q", "a", "r", "b"]]);
    assert_eq!(json!([sidecar.branches(&id).len(), output_tokens(&mut sidecar, &id)]), json!([1, 9]));
}

#[test]
fn blocks_of_every_age_are_read_as_the_model_gets_them() {
    let said =
        |text: &str, audience: &str| json!({"type": "text", "text": text, "annotations": {"audience": [audience]}});
    let calls = json!([
        {"type": "reasoning", "text": "hm"},
        {"type": "systemNotification", "notificationType": "inlineMessage", "msg": "busy"},
        {"ToolRequest": {"id": "1", "tool_call": {"Ok": {"name": "developer__shell", "arguments": {"command": "ls"}}}}},
        {"type": "toolRequest", "id": "2", "toolCall": {"status": "error", "error": "not JSON"}},
    ]);
    let file = json!({"type": "resource", "resource": {"uri": "file:///a", "text": "text of a"}});
    let results = json!([
        {"type": "toolResponse", "id": "1", "toolResult": {"value": [said("out", "assistant"), said("out", "user"), file]}},
        {"type": "toolResponse", "id": "2", "toolResult": {"status": "error", "error": "refused"}},
    ]);
    let (mut sidecar, _goose, id) = machine_with(&[
        with_content(
            "user",
            "q",
            json!([{"Text": {"text": "q"}}, {"type": "image", "data": "AAAA", "mimeType": "image/png"}]),
        ),
        with_content("assistant", "calls", calls),
        with_content("user", "results", results),
        with_content("assistant", "end", json!([{"type": "error", "kind": "other", "message": "overloaded"}])),
    ]);
    let expected = [
        "user: q [image AAAA]",
        "assistant: (hm)",
        r#"developer__shell {"command":"ls"}"#,
        r#"invalid_call {"error":"not JSON"}"#,
        "result: out text of a",
        "failed: refused",
        "event: error",
    ];
    assert_eq!(outline(&sidecar.entries(&id)), expected);
}

#[test]
fn damage_and_unknown_blocks_are_reported_and_kept() {
    let (mut sidecar, goose) = machine();
    let unknown = with_content("assistant", "new", json!([{"type": "hologram", "text": "KEPT_unknown"}]));
    goose.start(FIRST, MORNING, &[turn("tea", MORNING), vec![unknown], turn("milk", MORNING)].concat());
    goose
        .database
        .execute("UPDATE messages SET content_json = '[{KEPT_torn' WHERE content_json LIKE '%re tea%'", [])
        .unwrap();
    let report = sidecar.ok("agent/import", json!({}));
    assert_eq!(report["sessions"][0]["unknownRecords"], json!({"block:hologram": 1}));
    assert_eq!(
        each(&report["problems"], "message"),
        json!(["message 2 is damaged: it has no role, or no list of content"])
    );
    assert_eq!(all_windows(&mut sidecar), [["tea", "milk", "re milk"]]);
    assert!(files_hold(&sidecar.home, "KEPT_unknown") && files_hold(&sidecar.home, "KEPT_torn"));
}

#[cfg(unix)]
#[test]
fn a_link_in_place_of_the_database_is_not_followed() {
    let (mut sidecar, goose) = machine();
    goose.start(FIRST, MORNING, &turn("tea", MORNING));
    drop(goose);
    let [link, moved] = [".local/share/goose/sessions/sessions.db", "moved.db"].map(|path| sidecar.home.path(path));
    std::fs::rename(&link, &moved).unwrap();
    std::os::unix::fs::symlink(moved, &link).unwrap();
    let report = sidecar.ok("agent/import", json!({}));
    assert_eq!(json!([report["sessions"], each(&report["skipped"], "path")]), json!([[], [link]]));
}

#[test]
fn an_extensions_keys_are_not_kept_and_its_command_does_not_go_back() {
    let (mut sidecar, goose) = machine();
    goose.start(FIRST, MORNING, &turn("tea", MORNING));
    let extension = json!({"cmd": "their-server", "envs": {"A": "KEY_in_variable"}, "headers": {"B": "KEY_in_header"}});
    let states = json!({"enabled_extensions.v0": {"extensions": [extension]}, "todo.v0": {"content": "- [ ] brew"}});
    goose.set(FIRST, &format!("extension_data = '{states}', recipe_json = '{}'", json!({"extensions": [extension]})));
    sidecar.import_places_of("goose");
    assert_eq!(["their-server", "KEY_in"].map(|text| files_hold(&sidecar.home, text)), [true, false]);

    goose.delete(FIRST);
    let id = sidecar.id_of_native(FIRST);
    let export = goose.import(&resume(&mut sidecar, &id, json!({})), FIRST, MORNING + 60);
    assert!(!export.to_string().contains("their-server"));
    assert_eq!(export["extension_data"]["todo.v0"], states["todo.v0"]);
}

#[test]
fn a_secret_is_masked_in_the_open_database_and_the_session_stays_the_same() {
    let secret = "zq81-leaked-77xk";
    let prompt = with_content("user", "q", json!([{"type": "text", "text": format!("use {secret}")}]));
    let (mut sidecar, goose, _) = machine_with(&[prompt]);
    let erased = sidecar.ok("store/erase", json!({"secret": secret, "maskAgentFiles": true}));
    assert_eq!(each(&erased["agentFiles"], "isMasked"), json!([true]));
    goose.add(FIRST, &turn("tea", MORNING + 1));
    assert_eq!(sidecar.import_places_of("goose"), json!(["extended"]));
    assert_eq!(all_windows(&mut sidecar), [["use [erased]", "tea", "re tea"]]);
}
