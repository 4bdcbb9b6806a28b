//! Sessions that the real agents wrote, against what each agent sent to its model on resuming them.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Sidecar, files, fixture, write};

/// Each recorded case's folder, which is laid out like a home, and its `expected.json`.
pub fn cases() -> Vec<(PathBuf, Value)> {
    let folders =
        |path: &Path| path.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let read = |case: PathBuf| {
        let expected = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        (case, expected)
    };
    let cases: Vec<_> = folders(&fixture("recorded")).flat_map(|agent| folders(&agent)).map(read).collect();
    assert!(!cases.is_empty());
    cases
}

/// Imports a case, and returns the id of the session that it is about.
pub fn import(sidecar: &mut Sidecar, home: &Path, expected: &Value) -> String {
    let report = sidecar.import(home);
    assert_eq!(report["problems"], json!([]), "{home:?}");
    let sessions = report["sessions"].as_array().unwrap();
    assert!(sessions.iter().all(|session| session.get("unknownRecords").is_none()), "{report}");
    let own = sessions.iter().find(|session| session["nativeId"] == expected["session_id"]);
    own.unwrap_or_else(|| panic!("{home:?}: {report}"))["sessionId"].as_str().unwrap().to_owned()
}

/// The case's markers that `window` holds, in the order of their first appearance.
pub fn markers(window: &Value, expected: &Value) -> Vec<String> {
    let text = window.to_string();
    let all = ["in_window", "not_in_window"].iter().flat_map(|list| expected[list].as_array().unwrap());
    let mut found: Vec<_> =
        all.filter_map(Value::as_str).filter_map(|marker| Some((text.find(marker)?, marker))).collect();
    found.sort();
    // Some agents do not send thinking again. It stays in our window.
    let counts = |marker: &&str| {
        !marker.starts_with("THK_") || expected["in_window"].as_array().unwrap().contains(&json!(marker))
    };
    found.into_iter().map(|(_, marker)| marker).filter(counts).map(str::to_owned).collect()
}

#[test]
fn each_case_imports_as_its_agent_resumes_it() {
    for (home, expected) in cases() {
        let mut sidecar = Sidecar::start();
        let id = import(&mut sidecar, &home, &expected);
        let session = sidecar.get(&id);
        let found = json!({
            "in_window": markers(&sidecar.window(&id), &expected),
            "agent": session["origin"]["format"],
            "title": session["title"],
            "model": session["config"]["model"],
            "cwd": session["cwd"],
            "user_prompts": session["promptCount"],
            "subagent_count": sidecar.list(json!({"parentSessionId": id})).as_array().unwrap().len(),
        });
        assert_eq!(crate::support::with(expected.clone(), found), expected, "{home:?}");
        for (name, count) in expected["usage"].as_object().into_iter().flatten() {
            assert_eq!(session["usage"][name], *count, "{home:?}: {name}");
        }
    }
}

#[test]
fn each_case_is_the_same_on_every_machine_and_after_a_bundle() {
    for (home, expected) in cases() {
        let (mut first, mut second) = (Sidecar::start(), Sidecar::start());
        let id = import(&mut first, &home, &expected);
        import(&mut second, &home, &expected);
        assert!(first.bundle(&id) == second.bundle(&id), "{home:?}");

        let mut moved = first.moved(&id);
        assert_eq!(moved.snapshot(&id), first.snapshot(&id));
        assert!(moved.bundle(&id) == first.bundle(&id), "{home:?}");
        let again = moved.import(&home);
        let own = again["sessions"].as_array().unwrap().iter().find(|session| session["sessionId"] == id);
        assert_eq!(own.unwrap()["status"], "unchanged", "{home:?}");
    }
}

#[test]
fn a_transcript_imported_while_it_grows_ends_as_one_imported_whole() {
    let is_line_based = |expected: &Value| expected["transcript"].as_str().unwrap().ends_with(".jsonl");
    for (home, expected) in cases().into_iter().filter(|(_, expected)| is_line_based(expected)) {
        let (mut whole, mut growing) = (Sidecar::start(), Sidecar::start());
        let id = import(&mut whole, &home, &expected);

        let copy = growing.home.path("copy");
        crate::support::files(&home)
            .iter()
            .for_each(|(path, bytes)| drop(crate::support::write(copy.join(path), bytes)));
        let transcript = copy.join(expected["transcript"].as_str().unwrap());
        let bytes = std::fs::read(&transcript).unwrap();
        // Most of these cuts tear a line, as reading a file in mid-write does.
        for length in (1..=16).map(|part| bytes.len() * part / 16) {
            std::fs::write(&transcript, &bytes[..length]).unwrap();
            growing.call("session/import", json!({"path": copy})).ok();
        }
        assert_eq!(
            growing.list(json!({})).as_array().unwrap().len(),
            whole.list(json!({})).as_array().unwrap().len(),
            "{home:?}"
        );
        assert_eq!(growing.snapshot(&id), whole.snapshot(&id), "{home:?}");
    }
}

#[test]
fn bare_carriage_returns_give_the_same_sessions() {
    let cases = ["claude-code/tools", "copilot-cli/subagent-compact", "qwen-code/subagent-compress"];
    for case in cases.map(|case| format!("recorded/{case}")).into_iter().chain(["systems/cursor/projects".to_owned()]) {
        let heads = |line_end: &str| {
            let mut sidecar = Sidecar::start();
            for (path, bytes) in files(&fixture(&case)) {
                let has_lines = path.extension().is_some_and(|it| it == "jsonl" || it == "txt");
                let text = String::from_utf8_lossy(&bytes).replace('\n', if has_lines { line_end } else { "\n" });
                write(sidecar.home.path("case").join(path), text);
            }
            let report = sidecar.import(sidecar.home.path("case"));
            assert_eq!(report["problems"], json!([]), "{case}");
            sidecar.home.query("SELECT hex(hash) AS hash FROM records ORDER BY hash")
        };
        assert_eq!(heads("\r"), heads("\n"), "{case}");
    }
}
