//! `import --all` and `--watch`.

use crate::opencode;
use std::process::Child;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::{claude_session, command, eventually, finish, import_all, json_of, ok, run};
#[cfg(target_os = "linux")]
use crate::support::Sidecar;
use crate::support::{Home, claude, each, files, fixture, native, texts, write};

/// Ends a process that a failed test would leave running.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
    }
}

#[cfg(unix)]
impl Running {
    fn interrupt(mut self) -> (Option<i32>, String) {
        use rustix::process::{Pid, Signal, kill_process};

        kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
        let err = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        (self.0.wait().unwrap().code(), err)
    }
}

#[test]
fn the_agents_are_found_where_their_variables_point() {
    let home = Home::new();
    let moved = [
        ("CLAUDE_CONFIG_DIR", "claude-code/tools/.claude", ""),
        ("CODEX_HOME", "codex/tools-image/.codex", ""),
        ("PI_CODING_AGENT_DIR", "pi/compact-twice/.pi/agent", ""),
        ("GEMINI_CLI_HOME", "gemini-cli/tools/.gemini", ".gemini"),
        ("QWEN_HOME", "qwen-code/rewind-rename/.qwen", ""),
        ("COPILOT_HOME", "copilot-cli/compact-twice/.copilot", ""),
        ("CLINE_DATA_DIR", "cline/basic-compaction/.cline/data", ""),
    ];
    let mut import = command(&home, &["import", "--all", "--json"]);
    for (variable, case, below) in moved {
        let folder = home.path("moved").join(variable);
        files(&fixture(&format!("recorded/{case}")))
            .iter()
            .for_each(|(path, bytes)| drop(write(folder.join(below).join(path), bytes)));
        import.env(variable, folder);
    }
    write(home.path("moved/data/opencode/opencode.db"), "");
    let database = rusqlite::Connection::open(home.path("moved/data/opencode/opencode.db")).unwrap();
    database.execute_batch(&std::fs::read_to_string(fixture("opencode/schema.sql")).unwrap()).unwrap();
    let rows = fixture("recorded/goose/tools-model/sessions.db.sql");
    drop(crate::support::database(home.path("moved/goose/data/sessions/sessions.db"), rows));
    import.env("GOOSE_PATH_ROOT", home.path("moved/goose"));
    claude_session(&home, &["in the usual place"]);
    let before = files(&home.path("moved"));

    let ran = finish(import.env("XDG_DATA_HOME", home.path("moved/data")));
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
    let agents = &serde_json::from_str::<Value>(&ran.out).unwrap()["agents"];
    let statuses: Vec<_> = agents.as_array().unwrap().iter().map(|agent| each(&agent["sessions"], "status")).collect();
    assert_eq!(
        json!(statuses),
        json!([
            ["created"],
            ["created"],
            ["created"],
            ["created"],
            [],
            ["created"],
            ["created"],
            ["created"],
            ["created"]
        ])
    );
    assert_eq!(agents[4]["places"], json!([home.path("moved/data/opencode/opencode.db")]));
    assert_eq!(files(&home.path("moved")), before);
}

#[test]
fn a_partial_import_says_what_failed_and_fails() {
    let home = Home::new();
    let good = claude_session(&home, &["hello", "hi"]);
    let bad = write(good.with_file_name("bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb.jsonl"), "nonsense\n");
    write(good.with_file_name("cccccccc-bbbb-4bbb-8bbb-bbbbbbbbbbbb.jsonl"), "");
    let ran = run(&home, &["import", "--all"]);
    let summary = [
        "AGENT        FOUND  ADDED  UPDATED  SKIPPED  FAILED  FROM",
        &native("claude-code      1      1        0        1       1  ~/.claude/projects"),
        "codex            0      0        0        0       0  (no sessions folder)",
    ];
    assert_eq!((ran.code, ran.out.lines().take(3).collect::<Vec<_>>()), (1, summary.to_vec()));
    assert!(ran.err.starts_with(&format!("could not read: {}:1: ", bad.display())), "{ran:?}");
    assert_eq!(finish(command(&home, &["import", ".claude"]).stdout(std::io::pipe().unwrap().1)).code, 1);
}

#[test]
fn a_purged_session_comes_back_only_by_its_path() {
    let home = Home::new();
    let path = claude_session(&home, &["hello", "hi"]);
    let id = import_all(&home);
    ok(&home, &["resume", &id, "--in", "codex", "--print"]);
    ok(&home, &["delete", &id]);
    ok(&home, &["prune", "--trash", "--yes"]);
    ok(&home, &["import", "--all"]);
    assert_eq!(json_of(&home, &["list"])["sessions"], json!([]));

    ok(&home, &["import", path.to_str().unwrap()]);
    claude_session(&home, &["hello", "hi", "more"]);
    ok(&home, &["import", "--all"]);
    assert_eq!(texts(&json_of(&home, &["show", &id])["entries"]), ["hello", "hi", "more"]);
}

#[test]
fn a_watch_follows_a_file_in_mid_write_and_outlasts_its_removal() {
    let home = Home::new();
    let path = claude_session(&home, &["one", "two"]);
    let id = import_all(&home);
    let has = |expected: &[&str]| {
        eventually(|| match texts(&json_of(&home, &["show", &id])["entries"]) {
            stored if stored == expected => Ok(()),
            stored => Err(format!("{stored:?}")),
        });
    };
    let whole = std::fs::read(claude_session(&home, &["one", "two", "three", "four"])).unwrap();
    write(&path, &whole[..whole.len() - 20]);
    let watch = Running(command(&home, &["import", "--watch", "--interval", "10ms"]).spawn().unwrap());
    has(&["one", "two", "three"]);
    std::io::Write::write_all(
        &mut std::fs::File::options().append(true).open(&path).unwrap(),
        &whole[whole.len() - 20..],
    )
    .unwrap();
    has(&["one", "two", "three", "four"]);
    #[cfg(unix)] // It needs signals.
    assert_eq!(watch.interrupt(), (Some(0), "watching: Ctrl-C stops\n".to_owned()));
    #[cfg(windows)]
    drop(watch);

    std::fs::remove_file(&path).unwrap();
    ok(&home, &["resume", &id, "--print"]);
    assert_eq!(std::fs::read(&path).unwrap(), whole);
}

#[cfg(unix)] // It needs signals.
#[test]
fn an_interrupted_import_leaves_the_store_whole() {
    let home = Home::new();
    let first = claude_session(&home, &["small"]);
    let other = "bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb";
    write(first.with_file_name(format!("{other}.jsonl")), claude::long_chat(4_000).replace(claude::ID, other));
    let mut sidecar = home.sidecar();
    let import = Running(command(&home, &["import", "--all"]).spawn().unwrap());
    eventually(|| if sidecar.list(json!({})) == json!([]) { Err("nothing came".to_owned()) } else { Ok(()) });
    assert_eq!(import.interrupt(), (Some(130), "threadkeep: interrupted; what was finished is kept\n".to_owned()));
    assert_eq!(each(&json_of(&home, &["list"])["sessions"], "displayTitle"), json!(["small"]));
    assert_eq!(json_of(&home, &["doctor"])["problems"], json!([]));
}

#[test]
fn a_watch_finds_folders_that_appear_later_with_notifications_and_without() {
    for flags in [&[][..], &["--poll"]] {
        let home = Home::new();
        let mut watch =
            Running(command(&home, &["import", "--watch", "--interval", "10ms"]).args(flags).spawn().unwrap());
        std::io::Read::read_exact(watch.0.stderr.as_mut().unwrap(), &mut [0; "watching".len()]).unwrap();
        let has = |title: &str, prompts: u64| {
            eventually(|| match json_of(&home, &["list"])["sessions"].take() {
                all if all[0]["displayTitle"] == title && all[0]["promptCount"] == prompts => Ok(()),
                all => Err(all),
            });
        };
        claude_session(&home, &["one"]);
        has("one", 1);
        std::fs::rename(home.path(".claude"), home.path("old")).unwrap();
        claude_session(&home, &["one", "two", "three"]);
        has("one", 2);
        let other = claude::chat(&["other"]).replace(claude::ID, "other").replace("2026-03", "2026-04");
        write(home.path(".claude/projects/new/other.jsonl"), other);
        has("other", 1);
    }
}

#[cfg(target_os = "linux")]
fn bytes_read_by(sidecar: &mut Sidecar, work: impl FnOnce(&mut Sidecar)) -> usize {
    let io = format!("/proc/{}/io", sidecar.process.id());
    let read = || std::fs::read_to_string(&io).unwrap().split_whitespace().nth(1).unwrap().parse::<usize>().unwrap();
    let before = read();
    work(sidecar);
    read() - before
}

/// A bookmark that cannot be loaded gives the same session, so only the work shows it.
#[cfg(target_os = "linux")]
#[test]
fn one_more_reply_with_usage_is_read_without_the_rest_of_its_file() {
    let mut sidecar = Sidecar::start();
    let reply = |uuid: &str, parent: &str| {
        let usage = json!({"id": uuid, "usage": {"input_tokens": 5, "output_tokens": 7}});
        claude::lines(&[claude::saying(claude::record("assistant", uuid, parent), usage)])
    };
    let start = claude::long_chat(1_000) + &reply("a", "999");
    sidecar.give_claude(&start);
    sidecar.import_agents();
    sidecar.ok("session/search", json!({"query": "word"}));

    sidecar.give_claude(&(start.clone() + &reply("b", "a")));
    let read =
        bytes_read_by(&mut sidecar, |sidecar| assert_eq!(sidecar.import_agents(), json!([{"status": "extended"}])));
    assert!(read < start.len(), "{read} of {}", start.len());
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_with_a_torn_last_line_is_not_read_again() {
    let home = Home::new();
    let mut sidecar = home.sidecar();
    let whole = claude::long_chat(500);
    sidecar.give_claude(&whole[..whole.len() - 50]);
    let bytes_read_by_import = |sidecar: &mut Sidecar| bytes_read_by(sidecar, |sidecar| drop(sidecar.import_agents()));
    assert!(bytes_read_by_import(&mut sidecar) > whole.len());
    // Otherwise each import would interrupt the indexer, and its reading would count.
    sidecar.ok("session/search", json!({"query": "word"}));
    // A file that has only just changed is not remembered yet.
    eventually(|| {
        Some(bytes_read_by_import(&mut sidecar)).filter(|&bytes| bytes < whole.len() / 20).ok_or("it is read")
    });
}

#[test]
fn the_doctor_finds_a_change_in_the_middle_of_a_file_that_has_also_grown() {
    let home = Home::new();
    let mut sidecar = home.sidecar();
    let mut import = |transcript: String| {
        sidecar.give_claude(&transcript);
        sidecar.import_agents()
    };
    // A small file gets its bookmark when it first grows.
    import(claude::long_chat(19));
    import(claude::long_chat(20));
    assert_eq!(import(claude::long_chat(21).replace("w79190 ", "edited ")), json!([{"status": "extended"}]));

    let ran = run(&home, &["doctor", "--json"]);
    let problems = each(&serde_json::from_str::<Value>(&ran.out).unwrap()["problems"], "message");
    let path = home.path(&format!(".claude/projects/-work-shop/{}.jsonl", claude::ID));
    assert_eq!(
        (ran.code, problems),
        (1, json!([format!("{} was changed where an import does not look", path.display())]))
    );
    ok(&home, &["doctor", "--repair"]);
    let id = import_all(&home);
    assert!(texts(&home.sidecar().window(&id))[10].starts_with("edited "));
    ok(&home, &["doctor"]);
}

#[test]
fn a_watch_takes_a_subagents_new_message_from_opencodes_database() {
    let (home, mut documents) = (Home::new(), opencode::recorded());
    let subagent = documents.iter_mut().find(|document| document["info"]["parentID"].is_string()).unwrap();
    let whole = subagent.clone();
    subagent["messages"].as_array_mut().unwrap().pop();
    let database = opencode::database(&home.path(""), &documents);
    let id = import_all(&home);

    let mut watch = Running(command(&home, &["import", "--watch", "--json", "--interval", "10ms"]).spawn().unwrap());
    std::io::Read::read_exact(watch.0.stderr.as_mut().unwrap(), &mut [0; "watching".len()]).unwrap();
    opencode::insert(&database, &whole);
    let mut said = serde_json::Deserializer::from_reader(watch.0.stdout.take().unwrap()).into_iter::<Value>();
    let update = said.nth(1).unwrap().unwrap();
    assert_eq!(json!([update["sessionId"], update["status"], update["subagentCount"]]), json!([id, "extended", 1]));
}

#[test]
fn what_cannot_be_read_is_a_warning_that_names_the_agents_version() {
    let home = Home::new();
    let transcript = claude_session(&home, &["hello", "hi"]);
    for known in ["memory/MEMORY.md", "sessions-index.json", "gone/tool-results/a.pdf"] {
        write(transcript.with_file_name(known), "{}");
    }
    let database = crate::support::database(
        home.path(".local/share/opencode/opencode.db"),
        crate::support::fixture("recorded/opencode/v2-tools/opencode.db.sql"),
    );
    database.execute_batch("CREATE TABLE session_v3 (id, version); CREATE TABLE colour AS SELECT 1").unwrap();
    assert_eq!(run(&home, &["import", "--all"]).err, "");

    database.execute_batch("INSERT INTO session_v3 VALUES ('s', '3.0.1')").unwrap();
    write(&transcript, std::fs::read_to_string(&transcript).unwrap() + "{\"type\":\"dream\",\"version\":\"9.9.9\"}\n");
    write(home.path(".codex/sessions/2027/01/01/thread.cbor"), [0xa1, 0, 1]);
    super::install_script(&home, "codex", "echo codex-cli 1.2.3");
    let warnings = [
        "Claude Code 9.9.9 has records (dream) that",
        "Codex 1.2.3 has a file that",
        "opencode 3.0.1 has tables (session_v3) that",
    ];
    let (imported, checked) = (run(&home, &["import", "--all"]), run(&home, &["doctor"]));
    assert_eq!((imported.code, checked.code), (0, 0));
    for said in [imported.err, checked.out] {
        let lines: Vec<_> = said.lines().filter(|line| line.starts_with(&native("warning: ~/"))).collect();
        assert!(lines.len() == 3 && lines.iter().zip(warnings).all(|(line, warning)| line.contains(warning)), "{said}");
    }
}
