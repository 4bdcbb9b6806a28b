//! Recorded sessions whose files were torn, renamed or rewritten, or that go back to their agent changed.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::recorded::{import, markers};
use crate::support::{Sidecar, assistant, each, files, fixture, texts, with, write};

/// A copy of a recorded case, in a sidecar's home.
struct Case {
    sidecar: Sidecar,
    home: PathBuf,
    main: PathBuf,
    expected: Value,
}

impl Case {
    fn new(name: &str) -> Self {
        let (sidecar, mut recorded) = (Sidecar::start(), files(&fixture("recorded").join(name)));
        let expected: Value = serde_json::from_slice(&recorded.remove(Path::new("expected.json")).unwrap()).unwrap();
        let home = sidecar.home.path("h");
        recorded.iter().for_each(|(path, bytes)| drop(write(home.join(path), bytes)));
        Self { main: home.join(expected["transcript"].as_str().unwrap()), sidecar, home, expected }
    }

    fn import(&mut self) -> String {
        import(&mut self.sidecar, &self.home, &self.expected)
    }

    /// Exports to the case's own agent, unless `params` say otherwise.
    fn export(&mut self, id: &str, folder: &str, params: Value) -> Value {
        let own = json!({"sessionId": id, "format": self.expected["agent"], "path": self.sidecar.home.path(folder)});
        self.sidecar.ok("session/export", with(own, params))
    }

    /// The other files of the case whose path has `part`.
    fn others(&self, part: &str) -> Vec<PathBuf> {
        let paths = files(&self.home).into_keys().filter(|path| path.to_string_lossy().contains(part));
        paths.map(|path| self.home.join(path)).filter(|path| *path != self.main).collect()
    }

    #[track_caller]
    fn assert_window(&mut self, id: &str) {
        assert_eq!(json!(markers(&self.sidecar.window(id), &self.expected)), self.expected["in_window"]);
    }
}

fn edit(path: &Path, change: impl FnOnce(String) -> String) {
    write(path, change(std::fs::read_to_string(path).unwrap()));
}

fn tear(path: &Path, number: usize) {
    let cut = |(line, at): (&str, usize)| format!("{}\n", if at == number { &line[..25] } else { line });
    edit(path, |text| text.lines().zip(1..).map(cut).collect());
}

#[test]
fn a_torn_line_costs_no_other_part_of_the_window() {
    for (name, line) in [("gemini-cli/compress-rewind", 35), ("claude-code/tools", 34)] {
        let mut case = Case::new(name);
        tear(&case.main, line);
        let report = case.sidecar.import(&case.home);
        assert_eq!(each(&report["problems"], "line"), json!([line]), "{name}");
        case.assert_window(report["sessions"][0]["sessionId"].as_str().unwrap());
    }
}

#[test]
fn a_file_that_yields_nothing_is_refused_with_the_cause() {
    type Change = fn(String) -> String;
    let indent: Change = |text| {
        format!(
            "{:#}",
            text.lines()
                .map(|line| line.parse::<Value>().unwrap())
                .filter(|record| record["message"].is_object())
                .collect::<Value>()
        )
    };
    let changes: [(_, Change, _); _] = [
        ("codex/tools-image", |text| text.replace("response_item", "item_v2"), "record types \"item_v2\""),
        (
            "pi/minimal-handbuilt",
            |text| format!("{}\n{}\n", text.lines().next().unwrap(), json!({"type": "msg"})),
            "record types \"msg\"",
        ),
        ("claude-code/tools", indent, "one JSON record a line"),
    ];
    for (name, change, cause) in changes {
        let mut case = Case::new(name);
        edit(&case.main, change);
        let error = case.sidecar.error("session/import", json!({"path": case.main}));
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
        assert_eq!(case.sidecar.list(json!({})), json!([]));
    }
}

#[test]
fn a_renamed_claude_code_transcript_keeps_its_subagents_and_sidecars() {
    for is_single in [true, false] {
        let mut case = Case::new("claude-code/subagent-bigoutput");
        let (original, renamed) = (files(&case.home), case.main.with_file_name("my session.jsonl"));
        std::fs::rename(&case.main, &renamed).unwrap();
        let report = case.sidecar.import(if is_single { &renamed } else { &case.home });
        assert_eq!(json!([each(&report["sessions"], "subagentCount"), report["skipped"]]), json!([[1], []]));
        case.export(report["sessions"][0]["sessionId"].as_str().unwrap(), "out", json!({}));
        assert!(files(&case.sidecar.home.path("out")) == original);
    }
}

#[test]
fn renamed_codex_files_find_each_other() {
    for name in ["codex/revert", "codex/fork-rename-model"] {
        let mut case = Case::new(name);
        let folder = case.sidecar.home.path("loose");
        let paths = [case.others("rollout-"), vec![case.main.clone()]].concat();
        let copy = |(number, path)| write(folder.join(format!("f{number}.jsonl")), std::fs::read(path).unwrap());
        let copies: Vec<_> = paths.iter().enumerate().map(copy).collect();
        let (id, _) = case.sidecar.import_one(copies.last().unwrap());
        case.assert_window(&id);

        let before = case.sidecar.snapshot(&id);
        case.export(&id, "out", json!({}));
        for path in [folder, case.sidecar.home.path("out")] {
            let mut other = Sidecar::start();
            assert_eq!(import(&mut other, &path, &case.expected), id);
            assert_eq!(other.snapshot(&id), before);
        }
        assert_eq!(case.import(), id);
        assert_eq!(case.sidecar.entries(&id), before["entries"]);
    }
}

#[test]
fn a_codex_subagent_that_cannot_be_identified_is_reported() {
    let mut case = Case::new("codex/subagent");
    let subagent = case.others("rollout-").remove(0);
    tear(&subagent, 1);
    let reason = "its first record is damaged, so it may be a subagent that is left out";
    assert_eq!(case.sidecar.import(&case.main)["skipped"], json!([{"path": subagent, "reason": reason}]));
}

#[cfg(unix)]
#[test]
fn a_codex_subagent_behind_a_link_is_listed_and_an_unreadable_one_is_an_error() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let Case { home, main, sidecar, .. } = &Case::new("codex/subagent");
    let subagent = files(home).into_keys().map(|path| home.join(path)).find(|path| path != main).unwrap();
    let mut command = sidecar.home.unprivileged_command();
    command.env("THREADKEEP_DB", sidecar.home.path("unprivileged/sessions.db"));
    let mut sidecar = sidecar.home.spawn(command).initialized(json!({}));
    std::fs::set_permissions(&subagent, std::fs::Permissions::from_mode(0o000)).unwrap();
    let error = sidecar.error("session/import", json!({"path": main}));
    assert!(error["message"].as_str().unwrap().contains("cannot be read"), "{error}");

    let elsewhere = sidecar.home.path("elsewhere");
    std::fs::rename(&subagent, &elsewhere).unwrap();
    symlink(elsewhere, &subagent).unwrap();
    let skipped = json!([{"path": subagent, "reason": "a symbolic link is not followed"}]);
    assert_eq!(sidecar.import(main)["skipped"], skipped);
}

#[test]
fn a_rewritten_sidecar_is_taken() {
    let mut case = Case::new("claude-code/subagent-bigoutput");
    let id = case.import();
    write(&case.others("tool-results")[0], "changed");
    for status in ["extended", "unchanged"] {
        assert_eq!(case.sidecar.import_one(&case.home), (id.clone(), status.to_owned()));
    }
    case.export(&id, "out", json!({}));
    assert!(files(&case.sidecar.home.path("out")) == files(&case.home));
}

#[test]
fn the_result_of_a_call_that_was_left_open_reaches_its_agent() {
    for name in ["claude-code/killed-mid-tool", "codex/killed-mid-tool"] {
        let mut case = Case::new(name);
        let id = case.import();
        let window = case.sidecar.window(&id);
        let call = window.as_array().unwrap().iter().rfind(|entry| entry["kind"] == "toolCall").unwrap();
        let result = json!({"kind": "toolResult", "callId": call["callId"], "content": "late"});
        case.sidecar.append(&id, &[result, assistant("done")]);
        let losses = case.export(&id, "out", json!({}))["losses"].to_string();
        assert!(!losses.contains("without a"), "{losses}");

        let mut other = Sidecar::start();
        let (copy, _) = other.import_one(case.sidecar.home.path("out"));
        assert!(texts(&other.window(&copy)).ends_with(&["late", "done"].map(str::to_owned)), "{name}");
    }
}

#[test]
fn an_exports_folder_must_be_absolute_and_its_spelling_is_no_move() {
    let mut case = Case::new("claude-code/subagent-bigoutput");
    let id = case.import();
    case.export(&id, "same", json!({"cwd": "/home/dev/shop/"}));
    assert!(files(&case.sidecar.home.path("same")) == files(&case.home));
    for (given, cwd, slug) in [("/x/y//", "/x/y", "-x-y"), ("C:\\x\\", "C:\\x", "C--x"), ("/", "/", "-")] {
        let result = case.export(&id, "moved", json!({"cwd": given}));
        assert_eq!(result["resume"]["cwd"], cwd);
        assert!(Path::new(result["files"][0].as_str().unwrap()).parent().unwrap().ends_with(slug), "{result}");
    }
    for cwd in ["", "shop", "C:shop"] {
        let params = json!({"sessionId": id, "format": "pi", "path": "refused", "cwd": cwd});
        assert_eq!(case.sidecar.refusal("session/export", params), json!(["invalidParams", "cwd"]));
    }
}

#[test]
fn pi_is_given_another_providers_model_in_the_command_and_not_in_the_file() {
    let mut case = Case::new("gemini-cli/tools");
    let id = case.import();
    let result = case.export(&id, "out", json!({"format": "pi"}));
    let command = json!(["pi", "--session", result["nativeId"], "--model", "google/gemini-2.5-pro"]);
    assert_eq!(result["resume"]["commands"], json!([command]));
    let loss = "the file does not name the model google/gemini-2.5-pro, so the resume command selects it";
    assert!(result["losses"].as_array().unwrap().contains(&json!(loss)), "{result}");
    let file = std::fs::read_to_string(result["files"][0].as_str().unwrap()).unwrap();
    assert!(!file.contains("google") && !file.contains("gemini-2.5-pro"), "{file}");
}
