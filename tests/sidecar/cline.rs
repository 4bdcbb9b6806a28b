//! The rules by which Cline's sessions and older tasks are read, and what it gets back.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::recorded;
use crate::support::{Sidecar, assistant, carried_texts, each, files, fixture, pick, texts, user, with, write};

const ID: &str = "1796119200000_abcde";
const TASK: &str = "1700000000000";
const EXTENSION: &str = ".config/Code/User/globalStorage/saoudrizwan.claude-dev";

fn message(role: &str, texts: &[&str]) -> Value {
    json!({"role": role, "content": Value::from_iter(texts.iter().map(|text| json!({"type": "text", "text": text})))})
}

/// A message whose id is also its text.
fn ask(text: &str) -> Value {
    with(message("user", &[&format!(r#"<user_input mode="act">{text}</user_input>"#)]), json!({"id": text, "ts": 1000}))
}

fn reply(text: &str) -> Value {
    let metrics = json!({"inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 30, "cacheWriteTokens": 20});
    let model = json!({"id": "gemini-2.5-pro", "provider": "gemini"});
    with(message("assistant", &[text]), json!({"id": text, "ts": 2000, "modelInfo": model, "metrics": metrics}))
}

fn file_of(home: &Path, id: &str, ending: &str) -> PathBuf {
    home.join(".cline").join("data").join("sessions").join(id).join(format!("{id}{ending}"))
}

fn json_in(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Writes a session into the sidecar's home, with `more` in its manifest, and returns the file of its messages.
fn write_session(sidecar: &Sidecar, id: &str, messages: &[Value], more: Value) -> PathBuf {
    let (home, cwd) = (sidecar.home.path(""), sidecar.home.path("shop"));
    std::fs::create_dir_all(&cwd).unwrap();
    let document = json!({"version": 1, "agent": "lead", "sessionId": id, "messages": messages});
    let main = write(file_of(&home, id, ".messages.json"), format!("{document:#}"));
    let manifest = json!({"version": 1, "session_id": id, "provider": "anthropic", "model": "claude-sonnet-4-5",
        "cwd": cwd, "workspace_root": cwd, "enable_tools": true, "messages_path": main});
    write(file_of(&home, id, ".json"), format!("{:#}", with(manifest, more)));
    main
}

fn imported(messages: &[Value], more: Value) -> (Sidecar, String) {
    let mut sidecar = Sidecar::start();
    let (id, _) = sidecar.import_one(write_session(&sidecar, ID, messages, more));
    (sidecar, id)
}

/// Without a hash, a compaction goes by the id of the last message that it replaces.
fn compact(sidecar: &Sidecar, (count, last): (usize, &str), summary: &str, kept: &[Value]) {
    let summary = with(message("user", &[summary]), json!({"metadata": {"kind": "compaction_summary"}}));
    let compaction = json!({"version": 1, "source_message_count": count, "source_last_message_key": format!("id:{last}"),
        "messages": ([&[summary], kept].concat())});
    write(file_of(&sidecar.home.path(""), ID, ".compaction.json"), compaction.to_string());
}

fn write_task(sidecar: &Sidecar, history: &[Value], shown: Value, listing: Value) -> PathBuf {
    let file = |name: &str| sidecar.home.path(&format!("{EXTENSION}/{name}"));
    write(file("state/taskHistory.json"), json!([{"id": "1"}, with(json!({"id": TASK}), listing)]).to_string());
    write(file(&format!("tasks/{TASK}/ui_messages.json")), shown.to_string());
    write(file(&format!("tasks/{TASK}/api_conversation_history.json")), json!(history).to_string())
}

fn first_message(task: &str) -> Value {
    let environment = "<environment_details>\n# Current Working Directory (/work/a (b)) Files\n</environment_details>";
    message("user", &[&format!("<task>\n{task}\n</task>"), environment])
}

/// Each entry in few words.
fn outline(entries: &Value) -> Vec<String> {
    let line = |(entry, text): (&Value, String)| match entry["kind"].as_str().unwrap() {
        "toolCall" => format!("call {} {}", entry["name"].as_str().unwrap(), entry["input"]),
        "toolResult" if entry["isError"] == true => format!("error {text}"),
        "toolResult" => format!("result {text}"),
        "message" if entry["synthetic"] == true => "context".to_owned(),
        "message" => format!("{} {text}", entry["role"].as_str().unwrap()),
        kind => kind.to_owned(),
    };
    let text = |entry: &Value| match &entry["content"] {
        Value::Array(blocks) => Vec::from_iter(blocks.iter().filter_map(|it| it["text"].as_str())).join("|"),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    entries.as_array().unwrap().iter().map(|entry| line((entry, text(entry)))).collect()
}

fn tokens(session: &Value) -> Value {
    let counts = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
    counts.iter().map(|name| session["usage"][name].clone()).collect()
}

fn case(name: &str) -> (PathBuf, Value) {
    let home = fixture(&format!("recorded/cline/{name}"));
    (home.clone(), json_in(home.join("expected.json")))
}

#[test]
fn only_what_a_person_sent_is_a_prompt_and_an_error_is_not_sent() {
    let marked = |message, metadata: Value| with(message, json!({"metadata": metadata}));
    let messages = [
        ask("<mode_notice>Now plan.</mode_notice>\nq"),
        marked(message("assistant", &["No key."]), json!({"displayOnly": true, "displayRole": "error"})),
        marked(message("user", &["from a hook"]), json!({"userRunSpan": 0})),
        marked(message("user", &["you repeat yourself"]), json!({"kind": "loop_detection_notice"})),
        ask("[TASK RESUMPTION] Go on."),
        reply("a"),
    ];
    let (mut sidecar, id) = imported(&messages, json!({"metadata": {"title": "q"}}));
    let window = ["user <mode_notice>Now plan.</mode_notice>\nq", "context", "context", "context", "assistant a"];
    assert_eq!(outline(&sidecar.window(&id)), window);
    let session = sidecar.get(&id);
    let config = json!({"provider": "google", "model": "gemini-2.5-pro", "approval": "interactive"});
    assert_eq!(
        pick(&session, &["title", "displayTitle", "promptCount", "config"]),
        json!({"title": null, "displayTitle": "q", "promptCount": 1, "config": config})
    );
    assert_eq!(tokens(&session), json!([50, 30, 20, 10]));
}

#[test]
fn a_result_is_what_its_operations_gave_and_an_error_if_all_have_failed() {
    let report =
        |query: &str, success: bool| json!({"query": query, "result": "out", "error": "why", "success": success});
    let results = [
        (json!([report("ls", true)]), "result out"),
        (json!([report("ls", false)]), "error out|why"),
        (json!([report("ls", true), report("rm", false)]), "result > ls|out|> rm|out|why"),
        (json!(r#"{"query":"edit:a","result":"","error":"no match","success":false}"#), "error no match"),
        (json!(r#"{"query":"mine"}"#), r#"result {"query":"mine"}"#),
    ];
    let message = |content: &Value| json!({"role": "user", "content": [{"type": "tool_result", "content": content}]});
    let (mut sidecar, id) = imported(&results.each_ref().map(|(content, _)| message(content)), json!({}));
    assert_eq!(outline(&sidecar.entries(&id)), results.map(|(_, read)| read));
}

#[test]
fn a_compaction_holds_only_while_the_messages_that_it_replaces_say_the_same() {
    let (home, expected) = case("compact-fork-subagent");
    let transcript = expected["transcript"].as_str().unwrap();
    for (new, holds) in [(r"\u0041NS_apple", true), ("ANS_apple!", false), (r"ANS_apple\ud83d", true)] {
        let mut sidecar = Sidecar::start();
        let copy = sidecar.home.path("copy");
        files(&home).iter().for_each(|(path, bytes)| drop(write(copy.join(path), bytes)));
        write(copy.join(transcript), std::fs::read_to_string(home.join(transcript)).unwrap().replace("ANS_apple", new));
        let id = recorded::import(&mut sidecar, &copy, &expected);
        let window = sidecar.window(&id).to_string();
        assert_eq!([window.contains("SUM_01"), window.contains("ASK_apple")], [holds, !holds], "{new}");
    }
}

#[test]
fn catching_up_sees_a_new_title_and_each_compaction_and_counts_nothing_twice() {
    let mut sidecar = Sidecar::start();
    let mut messages = vec![ask("q"), reply("a"), ask("r"), reply("b")];
    write_session(&sidecar, ID, &messages, json!({}));
    let id = sidecar.ok("agent/import", json!({}))["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
    let caught_up = |sidecar: &mut Sidecar| {
        assert!(sidecar.home.command().arg("list").output().unwrap().status.success());
        let session = sidecar.get(&id);
        json!([texts(&sidecar.window(&id)), session["title"], session["promptCount"], session["usage"]["outputTokens"]])
    };
    compact(&sidecar, (4, "b"), "first", &messages[2..]);
    assert_eq!(caught_up(&mut sidecar), json!([["first", "r", "b"], null, 2, 20]));

    messages.extend([ask("s"), reply("c")]);
    write_session(&sidecar, ID, &messages, json!({"metadata": {"title": "Mine"}}));
    assert_eq!(caught_up(&mut sidecar), json!([["first", "r", "b", "s", "c"], "Mine", 3, 30]));

    compact(&sidecar, (6, "c"), "second", &[ask("s"), reply("c, cut short")]);
    assert_eq!(caught_up(&mut sidecar), json!([["second", "s", "c, cut short"], "Mine", 3, 30]));
    assert_eq!(sidecar.branches(&id), ["c, cut short"]);
    assert_eq!(sidecar.import_one(sidecar.home.path(".cline")), (id, "unchanged".to_owned()));
}

#[test]
fn a_fork_counts_only_its_own_requests_and_a_subagent_counts_for_itself() {
    let (mut sidecar, (home, expected)) = (Sidecar::start(), case("compact-fork-subagent"));
    let id = recorded::import(&mut sidecar, &home, &expected);
    let fork = sidecar.get(&id);
    let original = sidecar.get(fork["forkedFrom"]["sessionId"].as_str().unwrap());
    let subagent = sidecar.list(json!({"parentSessionId": id}))[0]["sessionId"].take();
    let subagent = sidecar.get(subagent.as_str().unwrap());
    assert_eq!([&original, &fork, &subagent].map(|it| it["usage"]["outputTokens"].clone()), [200, 100, 100]);
    assert_eq!(subagent["promptCount"], 0);
}

#[test]
fn a_manifest_that_is_made_anew_takes_no_requests_from_its_session() {
    let messages = [ask("q"), reply("a")].map(|message| with(message, json!({"ts": 1796119201000_u64})));
    let (mut sidecar, id) = imported(&messages, json!({"started_at": "2026-12-02T10:00:00.000Z"}));
    assert_eq!(tokens(&sidecar.get(&id)), json!([50, 30, 20, 10]));
}

#[test]
fn its_tools_tell_which_files_were_changed_and_read() {
    let (mut sidecar, (home, expected)) = (Sidecar::start(), case("work-undo"));
    sidecar.import(home.join(expected["transcript"].as_str().unwrap()));
    for (file, relations) in [("src/apple.ts", json!(["changed", "changed"])), ("notes.md", json!(["read"]))] {
        assert_eq!(each(&sidecar.ok("session/search", json!({"file": file}))["hits"], "relation"), relations);
    }
    let id = sidecar.list(json!({}))[0]["sessionId"].take();
    let shown = sidecar.home.command().args(["show", id.as_str().unwrap()]).output().unwrap().stdout;
    assert!(String::from_utf8(shown).unwrap().contains("run_commands git add src && git commit -m 'Add apple'"));
}

#[test]
fn damage_and_unknown_blocks_are_reported_and_an_empty_session_is_passed_over() {
    let mut sidecar = Sidecar::start();
    let novel = json!({"role": "assistant", "content": [{"type": "novel"}]});
    let main = write_session(&sidecar, ID, &[ask("q"), json!(7), novel, reply("a")], json!({}));
    let compaction = write(main.with_file_name(format!("{ID}.compaction.json")), "{");
    let subagent = write(main.with_file_name("agent_a.messages.json"), "{]");
    let empty = write_session(&sidecar, "1_empty", &[], json!({}));
    let report = sidecar.ok("agent/import", json!({}));
    assert_eq!(each(&report["problems"], "path"), json!([compaction, main, subagent]));
    assert_eq!(each(&report["skipped"], "path"), json!([empty]));
    assert_eq!(report["sessions"][0]["unknownRecords"], json!({"block:novel": 1}));

    for (text, cause) in [(r#"{"messages": [{"#, "not valid JSON"), (r#"{"version": 2}"#, "version 2")] {
        let error = sidecar.error("session/import", json!({"path": write(&main, text)}));
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    std::fs::File::create(&main).unwrap().set_len(129 << 20).unwrap();
    let error = sidecar.error("session/import", json!({"path": main}));
    assert!(error["message"].as_str().unwrap().contains("larger than 128 MiB"), "{error}");
}

#[test]
fn a_file_that_ends_early_is_being_written_at_first_and_damaged_later() {
    let mut sidecar = Sidecar::start();
    let main = write(write_session(&sidecar, ID, &[], json!({})), r#"{"messages": [{"#);
    assert_eq!(each(&sidecar.ok("agent/import", json!({}))["skipped"], "path"), json!([main]));
    std::fs::File::options().write(true).open(&main).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(each(&sidecar.error("agent/import", json!({}))["data"]["problems"], "path"), json!([main]));
}

#[test]
fn another_name_encoding_or_line_ends_give_the_same_entries() {
    let (mut plain, id) = imported(&[ask("café"), reply("完了")], json!({}));
    let text = std::fs::read_to_string(file_of(&plain.home.path(""), ID, ".messages.json")).unwrap();
    let utf_16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), text.replace('\n', "\r\n").into_bytes(), utf_16] {
        let mut sidecar = Sidecar::start();
        sidecar.import(write(sidecar.home.path("copy.json"), bytes));
        assert_eq!(sidecar.entries(&id), plain.entries(&id));
    }
}

#[cfg(unix)]
#[test]
fn a_link_in_a_sessions_folder_is_not_followed() {
    let mut sidecar = Sidecar::start();
    let main = write_session(&sidecar, ID, &[ask("q")], json!({}));
    let link = main.with_file_name("agent_a.messages.json");
    std::os::unix::fs::symlink(write_session(&sidecar, "1_other", &[ask("r")], json!({})), &link).unwrap();
    let report = sidecar.import(main);
    assert_eq!((each(&report["sessions"], "nativeId"), each(&report["skipped"], "path")), (json!([ID]), json!([link])));
}

#[test]
fn a_resume_mends_a_manifest_that_leads_elsewhere() {
    let (mut sidecar, id) = imported(&[ask("q"), reply("a")], json!({"messages_path": "/etc/passwd"}));
    let [main, manifest] = [".messages.json", ".json"].map(|ending| file_of(&sidecar.home.path(""), ID, ending));
    let before = json_in(&manifest);
    let resumed = sidecar.ok("session/resume", json!({"sessionId": id}));
    assert_eq!(resumed["resume"]["commands"], json!([["cline", "--id", ID, "--auto-approve", "false"]]));
    assert_eq!(json_in(&manifest), with(before, json!({"messages_path": main})));
    assert_eq!(sidecar.ok("session/resume", json!({"sessionId": id}))["files"], json!([]));
}

#[test]
fn each_return_makes_the_one_copy_longer_and_what_cline_adds_comes_back() {
    let mut sidecar = Sidecar::start();
    let cwd = sidecar.home.path("");
    sidecar.ok("session/create", json!({"sessionId": "s", "cwd": cwd, "config": crate::support::config()}));
    let mut copies = Vec::new();
    for lap in ["1", "2", "3"] {
        sidecar.append("s", &[user(&format!("here {lap}")), assistant(&format!("answer {lap}"))]);
        let resumed = sidecar.ok("session/resume", json!({"sessionId": "s", "agent": "cline"}));
        let main = file_of(&cwd, resumed["nativeId"].as_str().unwrap(), ".messages.json");
        let mut document = json_in(&main);
        document["messages"].as_array_mut().unwrap().extend([ask(&format!("there {lap}")), reply(lap)]);
        write(&main, format!("{document:#}"));
        assert_eq!(sidecar.import_one(&main), ("s".to_owned(), "extended".to_owned()));
        copies.push(main);
    }
    copies.dedup();
    assert_eq!(copies.len(), 1);
    let laps =
        ["1", "2", "3"].map(|it| [format!("here {it}"), format!("answer {it}"), format!("there {it}"), it.into()]);
    assert_eq!(texts(&sidecar.window("s")), laps.concat());
}

#[test]
fn a_session_without_its_manifest_goes_back_as_a_conversion() {
    let mut sidecar = Sidecar::start();
    let document = json!({"version": 1, "messages": [ask("q"), reply("a")]});
    let (id, _) = sidecar.import_one(write(sidecar.home.path(&format!("{ID}.messages.json")), document.to_string()));
    let result = sidecar.ok("session/export", json!({"sessionId": id, "format": "cline", "path": "out", "cwd": "/w"}));
    let manifest = json_in(result["files"][1].as_str().unwrap());
    assert_eq!(json!([manifest["cwd"], manifest["messages_path"]]), json!(["/w", result["files"][0]]));
}

#[test]
fn a_recorded_task_has_its_calls_its_usage_and_the_answers_that_were_only_shown() {
    let (mut sidecar, home) = (Sidecar::start(), fixture("systems/cline"));
    let expected = json_in(home.join("expected.json"));
    let id = recorded::import(&mut sidecar, &home, &expected);
    assert_eq!(json!(recorded::markers(&sidecar.window(&id), &expected)), expected["in_window"]);
    let entries = sidecar.entries(&id);
    let unsent: Value = entries.as_array().unwrap().iter().filter(|it| it["excluded"] == true).cloned().collect();
    assert_eq!(texts(&unsent), ["ANS_apple voilà, 完了 ✅", "ANS_birch voilà, 完了 ✅"]);
    let session = sidecar.get(&id);
    assert_eq!(
        json!([session["cwd"], session["displayTitle"], session["promptCount"], tokens(&session)]),
        json!(["/home/dev/shop", "ASK_apple #think #tool", 2, [3200, 800, 0, 200]])
    );
}

#[test]
fn a_task_talks_and_works_through_written_and_native_calls() {
    let native = |id: &str, name: &str, input: Value| json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": input}]});
    let native_result = |id: &str, text: &str| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]});
    let denial = "The user denied this operation.\n\nThe user provided the following feedback:\n<feedback>\nnot there\n</feedback>";
    let history = [
        first_message("q"),
        message(
            "assistant",
            &["So.\n<write_to_file>\n<path>a</path>\n<content>\n<content>x</content>\n</content>\n</write_to_file>"],
        ),
        message("user", &["[write_to_file for 'a'] Result:", denial]),
        native("1", "read_file", json!({"path": "b"})),
        native_result("1", "[read_file for 'b'] Result:\n<task>\nquoted\n</task>"),
        message("assistant", &["<ask_followup_question>\n<question>Which?</question>\n</ask_followup_question>"]),
        message("user", &["[ask_followup_question for 'Which?'] Result:\n<answer>\nthis\n</answer>"]),
        native("2", "attempt_completion", json!({"result": "Done."})),
        native_result("2", "[attempt_completion] Result:\nThere is more.\n<feedback>\nagain\n</feedback>"),
        message("assistant", &["<read_file>\n<path>cut off"]),
    ];
    let mut sidecar = Sidecar::start();
    write_task(&sidecar, &history, json!([{"say": "completion_result", "text": "Done.HAS_CHANGES"}]), json!({}));
    let id = sidecar.ok("agent/import", json!({}))["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
    let expected = [
        "user q",
        "context",
        "assistant So.",
        r#"call write_to_file {"content":"<content>x</content>","path":"a"}"#,
        "error The user denied this operation.",
        "user not there",
        r#"call read_file {"path":"b"}"#,
        "result <task>\nquoted\n</task>",
        "assistant Which?",
        "user this",
        "assistant Done.",
        "user again",
        "context",
        "assistant <read_file>\n<path>cut off",
    ];
    assert_eq!(outline(&sidecar.entries(&id)), expected);
    assert_eq!(sidecar.get(&id)["cwd"], "/work/a (b)");
}

#[test]
fn a_long_task_keeps_its_start_and_its_end_and_is_carried_without_the_editors_state() {
    let answer = |text: &str| message("user", &[&format!("<user_message>\n{text}\n</user_message>")]);
    let said = |text: &str| message("assistant", &[text]);
    let history = [first_message("q"), said("a"), answer("r"), said("b"), answer("s"), said("c")];
    let mut sidecar = Sidecar::start();
    let listing = json!({"conversationHistoryDeletedRange": [2, 3], "cwdOnTaskInitialization": "/w"});
    let (id, _) = sidecar.import_one(write_task(&sidecar, &history, json!([]), listing));
    assert_eq!(outline(&sidecar.window(&id)), ["user q", "context", "assistant a", "anchor", "user s", "assistant c"]);

    sidecar.ok("session/export", json!({"sessionId": id, "format": "pi", "path": "out"}));
    let mut other = Sidecar::start();
    let (copy, _) = other.import_one(sidecar.home.path("out"));
    assert_eq!(carried_texts(&other.window(&copy)), ["NOTE", "q", "a", "s", "c"]);
}

#[test]
fn a_task_and_the_session_made_of_it_count_its_tokens_once() {
    let mut sidecar = Sidecar::start();
    let request = json!({"say": "api_req_started", "text": json!({"tokensIn": 50, "tokensOut": 7}).to_string()});
    write_task(&sidecar, &[first_message("q"), message("assistant", &["a"])], json!([request]), json!({}));
    let total = with(message("assistant", &["a"]), json!({"metrics": {"inputTokens": 50, "outputTokens": 7}}));
    let messages = [first_message("q"), total, ask("r"), reply("b")];
    write_session(&sidecar, TASK, &messages, json!({"metadata": {"legacyTask": true}}));
    let ids = each(&sidecar.ok("agent/import", json!({}))["sessions"], "sessionId");
    let sessions = [0, 1].map(|index| sidecar.get(ids[index].as_str().unwrap()));
    let counts = sessions.map(|session| json!([session["promptCount"], session["usage"]["outputTokens"]]));
    assert_eq!(json!(counts), json!([[2, 10], [1, 7]]));
}

#[test]
fn the_tasks_of_an_extension_that_is_derived_from_cline_are_left_alone() {
    let mut sidecar = Sidecar::start();
    let history = format!("globalStorage/other.extension/tasks/{TASK}/api_conversation_history.json");
    write(sidecar.home.path(&format!("editor/{history}")), json!([first_message("q")]).to_string());
    write(sidecar.home.path("editor/mine.json"), json!([first_message("mine")]).to_string());
    let report = sidecar.import(sidecar.home.path("editor"));
    assert_eq!(each(&report["sessions"], "format"), json!(["cline"]));
    assert_eq!(each(&report["skipped"], "reason"), json!(["it belongs to another extension than Cline"]));
}
