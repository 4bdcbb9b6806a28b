//! An erasure masks the agents' own files, and an agent can still resume the session.

use pretty_assertions::assert_eq;

use super::*;

#[cfg(unix)]
#[test]
fn all_that_the_agents_keep_of_conversations_is_masked_or_named() {
    let mut sidecar = Sidecar::start();
    let searched = [
        ".claude/debug/s.txt",
        ".claude/file-history/s/a@v1",
        ".claude/plans/a.md",
        ".claude/projects/shop/s/tool-results/get_secret.json",
        ".claude/shell-snapshots/a.sh",
        ".claude/tasks/s/1.json",
        ".claude/todos/s.json",
        ".codex/memories/a.md",
        ".codex/shell_snapshots/a.sh",
        ".gemini/tmp/shop/checkpoint-oauth.json",
    ];
    let left = [".claude/.credentials.json", ".codex/auth.json", "elsewhere/s.jsonl"];
    let path = |name: &str| sidecar.home.path(name);
    let (searched, left) = (searched.map(|it| write(path(it), WORD)), left.map(|it| write(path(it), WORD)));
    let link = path(".claude/projects/linked");
    std::os::unix::fs::symlink(path("elsewhere"), &link).unwrap();
    std::os::unix::fs::symlink(&searched[0], path(".claude/debug/latest")).unwrap();

    let result = sidecar.ok("store/erase", json!({"secret": WORD, "maskAgentFiles": true}));
    let warning = format!("not searched: {}: cannot be read: a symbolic link is not followed", link.display());
    assert_eq!(result["warnings"], json!([warning]));
    assert_eq!(searched.map(read), ["[erased_________]"; 10]);
    assert_eq!(left.map(read), [WORD; 3]);
}

#[test]
fn the_agent_gets_its_own_file_back_without_those_bytes_alone() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    let original = read(&file);
    let still_there = json!([{"agent": "claude-code", "path": file, "isMasked": false}]);
    assert_eq!((erase(&mut sidecar, json!({}))["agentFiles"].take(), read(&file)), (still_there, original.clone()));

    std::fs::remove_file(&file).unwrap();
    assert_eq!(
        pick(&resume(&mut sidecar, &id, json!({})), &["nativeId", "files"]),
        json!({"nativeId": ID, "files": [file]})
    );
    assert_eq!(read(&file), masked_file(&original));
    add_turn(&file, turn("user", "u2", "a1", "more"));
    assert_eq!(sidecar.import_one(&file), (id.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.entries(&id)), ["my key is [erased], ok?", "noted", "more"]);
    assert_eq!(sidecar.branches(&id).len(), 1);
}

#[test]
fn no_agent_is_resumed_on_a_file_that_holds_what_was_erased() {
    for (agent, method) in ["claude-code", "codex", "pi", "gemini-cli"]
        .into_iter()
        .flat_map(|agent| [(agent, "store/erase"), (agent, "session/erase")])
    {
        let mut sidecar = Sidecar::start();
        let (id, _) = with_transcript(&mut sidecar);
        let before = resume(&mut sidecar, &id, json!({"agent": agent}));
        let entry = json!({"sessionId": id, "entryId": sidecar.entries(&id)[0]["id"]});
        sidecar.ok(method, if method == "store/erase" { json!({"secret": SECRET}) } else { entry });

        let after = resume(&mut sidecar, &id, json!({"agent": agent}));
        assert_ne!(after["nativeId"], before["nativeId"], "{agent} {method}");
        let written = read(after["files"][0].as_str().unwrap());
        assert!(written.contains("noted") && !written.contains(WORD), "{written}");
        let again = resume(&mut sidecar, &id, json!({"agent": agent}));
        assert_eq!(pick(&again, &["nativeId", "files"]), json!({"nativeId": after["nativeId"], "files": []}));
        assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
        assert_gone(&mut sidecar);
    }
}

#[test]
fn the_agents_files_lose_only_the_secret_and_go_on_as_before() {
    let mut sidecar = Sidecar::start();
    let (id, file) = with_transcript(&mut sidecar);
    let line = lines(&[json!({"display": SECRET})]);
    let history = write(sidecar.home.path(".claude/history.jsonl"), &line);
    let settings = write(sidecar.home.path(".claude/settings.json"), &line);
    let old = sidecar.home.path(".codex/sessions/old.jsonl.zst");
    write(&old, zstd::encode_all(line.repeat(9).as_bytes(), 0).unwrap());
    let (original, modified) = (read(&file), file.metadata().unwrap().modified().unwrap());
    let mut running_agent = std::fs::File::options().append(true).open(&file).unwrap();

    let found = erase(&mut sidecar, json!({"maskAgentFiles": true}))["agentFiles"].take();
    assert_eq!(
        [each(&found, "path"), each(&found, "isMasked")],
        [json!([file, history, old]), json!([true, true, true])]
    );
    assert_eq!(
        [read(&file), read(history), read(settings)],
        [masked_file(&original), masked_file(&line), line.clone()]
    );
    assert_eq!(zstd::decode_all(&std::fs::read(&old).unwrap()[..]).unwrap(), masked_file(&line).repeat(9).as_bytes());
    assert_eq!(file.metadata().unwrap().modified().unwrap(), modified);

    running_agent.write_all(lines(&[turn("user", "u2", "a1", "more")]).as_bytes()).unwrap();
    assert_eq!(
        pick(&resume(&mut sidecar, &id, json!({})), &["nativeId", "files"]),
        json!({"nativeId": ID, "files": []})
    );
    assert_eq!(texts(&sidecar.entries(&id)), ["my key is [erased], ok?", "noted", "more"]);
}

#[test]
fn an_agents_database_is_masked_while_it_is_open() {
    let mut sidecar = Sidecar::start();
    let folder = sidecar.home.path(".local/share/opencode");
    let schema =
        "PRAGMA journal_mode = WAL; CREATE TABLE \"a part\" (id INTEGER PRIMARY KEY, data TEXT, edits DEFAULT 0);
        CREATE TRIGGER counts AFTER UPDATE OF data ON \"a part\" BEGIN UPDATE \"a part\" SET edits = edits + 1; END;";
    let agent = database(folder.join("opencode.db"), write(sidecar.home.path("schema.sql"), schema));
    let data = json!({"text": format!("{} {SECRET} b", "long ".repeat(2_000))}).to_string();
    agent.execute("INSERT INTO \"a part\" (data) VALUES (?1), ('other'), (?1)", [&data]).unwrap();
    agent.execute_batch("DELETE FROM \"a part\" WHERE id = 3").unwrap();

    let found = erase(&mut sidecar, json!({"maskAgentFiles": true}))["agentFiles"].take();
    assert_eq!(found, json!([{"agent": "opencode", "path": folder.join("opencode.db"), "isMasked": true}]));
    let mut rows = agent.prepare("SELECT * FROM \"a part\"").unwrap();
    let rows: Vec<(i64, String, i64)> = rows.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    assert_eq!(rows, [(1, masked_file(&data), 0), (2, "other".to_owned(), 0)]);
    assert!(files(&folder).values().all(|bytes| memchr::memmem::find(bytes, WORD.as_bytes()).is_none()));
}

/// Words of the recordings stand in for secrets, so that each reader meets masks where real agents put text.
#[test]
fn each_agents_recordings_read_the_same_whenever_the_secret_is_masked() {
    // One is in prompts, and one in all replies.
    const MARKERS: [&str; 2] = ["ASK_daisy", "voilà, 完了"];
    let (mut early, mut late) = (Sidecar::start(), Sidecar::start());
    let import = |sidecar: &mut Sidecar| {
        let cases = files(&fixture("recorded")).into_keys().filter(|path| path.ends_with("expected.json"));
        let reports = cases.map(|case| sidecar.import(fixture("recorded").join(case.parent().unwrap())));
        Vec::from_iter(reports.flat_map(|report| report["sessions"].as_array().unwrap().clone()))
    };
    let imported = import(&mut late);
    for marker in MARKERS {
        early.ok("store/erase", json!({"secret": marker}));
        assert!(late.ok("store/erase", json!({"secret": marker}))["sessionIds"].as_array().unwrap().len() > 3);
    }
    import(&mut early);
    rusqlite::Connection::open(late.home.database()).unwrap().execute("DELETE FROM seen_copies", []).unwrap();
    assert_eq!(import(&mut late).into_iter().find(|again| again["status"] != "unchanged"), None);
    for id in imported.iter().map(|session| session["sessionId"].as_str().unwrap()) {
        assert_eq!(late.entries(id), early.entries(id));
    }
    assert_eq!(MARKERS.map(|marker| [&late, &early].map(|it| files_hold(&it.home, marker))), [[false; 2]; 2]);
}

#[test]
fn an_sdk_goes_on_in_its_own_lines() {
    let (mut sidecar, key) = (Sidecar::start(), json!({"key": claude::key()}));
    let append = |sidecar: &mut Sidecar, lines: Vec<Value>| {
        sidecar.ok("source/append", with(key.clone(), json!({"lines": lines, "uniqueBy": "uuid"})))["appended"].take()
    };
    append(&mut sidecar, transcript());
    erase(&mut sidecar, json!({}));
    let more = turn("user", "u2", "a1", SECRET);
    assert_eq!(append(&mut sidecar, vec![transcript().remove(0), more.clone()]), 1);

    let window = sidecar.ok("source/window", key);
    let expected = masked_file(&lines(&[transcript(), vec![more]].concat()));
    assert_eq!((lines(window["lines"].as_array().unwrap()), &window["isKept"]), (expected, &json!(true)));
    assert_eq!(
        texts(&sidecar.entries(window["sessionId"].as_str().unwrap())),
        ["my key is [erased], ok?", "noted", "[erased]"]
    );
    assert_gone(&mut sidecar);
}

#[test]
fn an_sdk_goes_on_in_new_lines_after_each_erased_entry() {
    let (mut sidecar, key) = (Sidecar::start(), json!({"key": claude::key()}));
    let id = sidecar.ok("source/append", with(key.clone(), json!({"lines": transcript()})))["sessionId"].take();
    let id = id.as_str().unwrap();
    for (index, erased_text) in [(0, WORD), (2, "turn 0 0")] {
        let entry = sidecar.entries(id)[index]["id"].take();
        sidecar.ok("session/erase", json!({"sessionId": id, "entryId": entry}));
        for step in 0..2 {
            let window = sidecar.ok("source/window", key.clone());
            assert!(window["isKept"] == (step > 0) && !window.to_string().contains(erased_text), "{window}");
            let mut lines = window["lines"].as_array().unwrap().clone();
            let last = lines.iter().rev().find_map(|line| line["uuid"].as_str()).unwrap();
            let next = with(
                record("user", &format!("turn {index} {step}"), last),
                json!({"sessionId": window["key"]["nativeId"]}),
            );
            lines.retain(|_| window["isKept"] == false);
            lines.push(next);
            sidecar.ok("source/append", json!({"key": window["key"], "lines": lines}));
        }
    }
    assert_eq!(texts(&sidecar.entries(id)), ["[erased]", "noted", "[erased]", "turn 0 1", "turn 2 0", "turn 2 1"]);
    assert_gone(&mut sidecar);
}
