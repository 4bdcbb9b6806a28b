//! Imports of files that are damaged, unreadable, oddly saved, or behind links.

use std::path::Path;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{self, ID, chat, record};
use crate::support::{Sidecar, each, texts, write};

const OTHER: &str = "bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb";

/// The paths in a report's list, from `base` on.
fn paths(items: &Value, base: &Path) -> Vec<String> {
    let relative =
        |item: &Value| Path::new(item["path"].as_str().unwrap()).strip_prefix(base).unwrap().display().to_string();
    items.as_array().unwrap().iter().map(relative).collect()
}

#[test]
fn damage_is_named_kept_and_bridged_unless_the_import_is_strict() {
    let clean = chat(&["a", "b", "c", "d"]);
    let line: Vec<&[u8]> = clean.split_inclusive('\n').map(str::as_bytes).collect();
    let bad_byte = [&line[1][..10], b"\xff", &line[1][10..]].concat();
    let cases: [(Vec<&[u8]>, _, &[_]); _] = [
        (vec![line[0], line[1], line[2], &line[3][..40]], 4, &["a", "b", "c"]),
        (vec![line[0], b"{corrupt\n", line[2], line[3]], 2, &["a", "c", "d"]),
        (vec![b"[1]\n", line[1], line[2], line[3]], 1, &["b", "c", "d"]),
        (vec![line[0], &line[1][..40], line[2], line[3]], 2, &["a", "c", "d"]),
        (vec![line[0], line[1].trim_ascii(), line[2], line[3]], 2, &["a", "b", "c", "d"]),
        (vec![line[0], &[0; 300], line[1], line[2], line[3]], 2, &["a", "b", "c", "d"]),
        (vec![line[0], &bad_byte, line[2], line[3]], 2, &["a", "b", "c", "d"]),
        (vec![line[0], line[2], line[3]], 2, &["a", "c", "d"]),
    ];
    for (pieces, damaged_line, window) in cases {
        let mut sidecar = Sidecar::start();
        let path = write(sidecar.home.path(&format!("{ID}.jsonl")), pieces.concat());
        let refused = sidecar.error("session/import", json!({"path": path, "strict": true}))["data"].take();
        assert_eq!(sidecar.list(json!({})), json!([]));

        let report = sidecar.import(&path);
        assert_eq!(
            refused,
            json!({"kind": "importFailed", "sessions": [], "problems": report["problems"], "skipped": []})
        );
        assert_eq!(
            [each(&report["problems"], "path"), each(&report["problems"], "line")],
            [json!([path]), json!([damaged_line])]
        );
        let id = report["sessions"][0]["sessionId"].as_str().unwrap();
        assert_eq!(texts(&sidecar.window(id)), window);
        assert!(
            sidecar.bundle(id).contains(&base64::Engine::encode(&base64::prelude::BASE64_STANDARD, pieces.concat()))
        );
    }
}

#[test]
fn a_file_saved_another_way_gives_the_same_session() {
    let clean = chat(&["größe 日本 🛒", "b"]);
    let utf16 = |text: &str, encode: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(encode).collect::<Vec<u8>>();
    let mut reference = Sidecar::start();
    let (id, _) = reference.import_one(write(reference.home.path("clean.jsonl"), &clean));

    for original in [clean.clone(), reference.bundle(&id)] {
        let with_bom = format!("\u{feff}{}", original.replace('\n', "\r\n"));
        let variants = [
            with_bom.clone().into_bytes(),
            original.replace('\n', "\n\n \n").into_bytes(),
            original.trim_end().into(),
            utf16(&with_bom, u16::to_le_bytes),
            utf16(&with_bom, u16::to_be_bytes),
            utf16(&original, u16::to_le_bytes),
        ];
        for bytes in variants {
            let mut sidecar = Sidecar::start();
            sidecar.import_one(write(sidecar.home.path("copy of it.txt"), bytes));
            assert_eq!(sidecar.snapshot(&id), reference.snapshot(&id));
        }
    }
}

#[test]
fn unknown_records_are_counted_and_half_an_emoji_is_replaced() {
    let mut sidecar = Sidecar::start();
    let transcript = chat(&["HALF"]).replace("HALF", "a\\ud83d") + &"{\"type\":\"novel\"}\n".repeat(2);
    let imported = sidecar.import(write(sidecar.home.path("t.jsonl"), transcript))["sessions"][0].take();
    assert_eq!(imported["unknownRecords"], json!({"novel": 2}));
    assert_eq!(texts(&sidecar.window(imported["sessionId"].as_str().unwrap())), ["a\u{fffd}"]);
}

#[test]
fn nothing_recognised_is_an_error_and_never_an_empty_session() {
    let mut sidecar = Sidecar::start();
    let home = sidecar.home.clone();
    let too_deep = format!("{}\n{}{}\n", record("user", "a", ""), "[".repeat(129), "]".repeat(129));
    let too_long = format!("{}\n\"{}\"\n", record("user", "a", ""), "a".repeat(64 << 20));
    let cases = [
        (home.path("absent.jsonl"), "importFailed", "cannot be read"),
        (write(home.path("empty.jsonl"), ""), "importFailed", "it is empty"),
        (write(home.path("foreign.jsonl"), "{\"a\":1}\n"), "importFailed", "nothing in it is recognised"),
        (write(home.path("binary"), [0x89, 0, 0xff, 10]), "importFailed", "nothing in it is recognised"),
        (write(home.path("titles.jsonl"), "{\"type\":\"summary\"}\n"), "importFailed", "it holds no conversation"),
        (
            write(home.path("folder/notes.json"), "{}").parent().unwrap().to_owned(),
            "importFailed",
            "no sessions were found",
        ),
        (write(home.path("deep.jsonl"), too_deep), "tooLarge", ":2: the line nests more than 128 deep"),
        (write(home.path("long.jsonl"), too_long), "tooLarge", ":2: the line is longer than 64 MiB"),
    ];
    for (path, kind, cause) in cases {
        let error = sidecar.error("session/import", json!({"path": path}));
        assert_eq!((&error["data"]["kind"], each(&error["data"]["problems"], "path")), (&json!(kind), json!([path])));
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(sidecar.list(json!({})), json!([]));
}

#[test]
fn a_folder_with_one_bad_session_fails_with_the_whole_report() {
    let mut sidecar = Sidecar::start();
    let folder = sidecar.home.path("p");
    write(folder.join(format!("{ID}.jsonl")), chat(&["a"]));
    write(folder.join(format!("{OTHER}.jsonl")), "garbage\n");
    write(folder.join(format!("{OTHER}/subagents/agent-a.jsonl")), chat(&["task"]));
    write(folder.join("cccccccc-cccc-4ccc-8ccc-cccccccccccc.jsonl"), "");
    let report = sidecar.error("session/import", json!({"path": folder}))["data"].take();
    assert_eq!((&report["kind"], each(&report["sessions"], "nativeId")), (&json!("importFailed"), json!([ID])));
    assert_eq!(paths(&report["problems"], &folder), [format!("{OTHER}.jsonl")]);
    assert_eq!(each(&report["skipped"], "reason"), json!(["it is empty"]));
    assert_eq!(sidecar.home.query("SELECT title FROM sessions"), json!([{"title": "a"}]));
}

#[cfg(unix)]
mod unix {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use pretty_assertions::assert_eq;

    use super::*;
    use crate::support::Home;

    fn subagent_titles(sidecar: &mut Sidecar, report: &Value) -> Value {
        each(&sidecar.list(json!({"parentSessionId": report["sessions"][0]["sessionId"]})), "displayTitle")
    }

    #[test]
    fn no_link_below_a_root_is_followed_and_each_is_listed() {
        let mut sidecar = Sidecar::start();
        let (project, outside) = (sidecar.home.path("p"), sidecar.home.path("outside"));
        let subagents = project.join(ID).join("subagents");
        write(project.join(format!("{ID}.jsonl")), chat(&["q"]));
        write(subagents.join("real/agent-a.jsonl"), chat(&["inside"]));
        let transcript = write(outside.join("agent-x.jsonl"), chat(&["outside"]));
        let sidecar_file = write(outside.join("meta.json"), r#"{"description":"outside","customTitle":"outside"}"#);
        let links = [
            (project.join(ID).join("custom-title.json"), &sidecar_file),
            (subagents.join("agent-outside.jsonl"), &transcript),
            (subagents.join("alias"), &subagents.join("real")),
            (subagents.join("outside"), &outside),
            (subagents.join("real/agent-a.meta.json"), &sidecar_file),
            (subagents.join("real/cycle"), &subagents),
            (project.join("agent-flat.jsonl"), &transcript),
            (project.join(format!("{OTHER}.jsonl")), &transcript),
        ];
        links.iter().for_each(|(link, target)| symlink(target, link).unwrap());
        let pipe = project.join("pipe.jsonl");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());

        let report = sidecar.import(&project);
        assert_eq!(
            each(&report["skipped"], "path"),
            json!(links.iter().map(|(link, _)| link).chain([&pipe]).collect::<Vec<_>>())
        );
        assert_eq!(subagent_titles(&mut sidecar, &report), json!(["inside"]));
        assert_eq!(each(&sidecar.list(json!({})), "displayTitle"), json!(["q"]));
        assert_eq!(sidecar.error("session/import", json!({"path": pipe}))["data"]["kind"], "importFailed");
    }

    #[test]
    fn the_named_path_an_agents_root_and_a_subagents_root_may_be_links() {
        let home = Home::new();
        let main = write(home.path(&format!("dotfiles/projects/p/{ID}.jsonl")), chat(&["q"]));
        write(home.path("disk/agent-a.jsonl"), chat(&["linked"]));
        for (link, target) in [
            (format!("dotfiles/projects/p/{ID}/subagents"), home.path("disk")),
            ("user/.claude".to_owned(), home.path("dotfiles")),
            ("folder-link".to_owned(), home.path("user")),
            ("file-link".to_owned(), main),
        ] {
            std::fs::create_dir_all(home.path(&link).parent().unwrap()).unwrap();
            symlink(target, home.path(&link)).unwrap();
        }
        for path in ["folder-link", "file-link"] {
            let mut sidecar = Sidecar::start();
            let report = sidecar.import(home.path(path));
            assert_eq!((subagent_titles(&mut sidecar, &report), &report["skipped"]), (json!(["linked"]), &json!([])));
        }

        std::fs::remove_dir_all(home.path("disk")).unwrap();
        let error = home.sidecar().error("session/import", json!({"path": "file-link"}));
        assert_eq!(paths(&error["data"]["problems"], &home.path("dotfiles/projects/p")), [format!("{ID}/subagents")]);
    }

    #[test]
    fn whatever_is_unreadable_fails_its_whole_tree_until_it_is_readable() {
        let nested = format!("p/{ID}/subagents/deep");
        let locked =
            ["p".to_owned(), format!("p/{ID}.jsonl"), format!("p/{ID}"), format!("p/{ID}/subagents"), nested.clone()];
        let home = Home::new();
        write(home.path(&format!("p/{ID}.jsonl")), chat(&["q"]));
        write(home.path(&format!("p/{ID}/subagents/agent-a.jsonl")), chat(&["top"]));
        let files = [("agent-b.jsonl", chat(&["nested"])), ("agent-b.meta.json", "{}".to_owned())];
        let files = files.map(|(name, text)| write(home.path(&nested).join(name), text));
        let mut sidecar = home.spawn(home.unprivileged_command()).initialized(json!({}));

        for path in locked.iter().map(|path| home.path(path)).chain(files) {
            let open = path.metadata().unwrap().permissions();
            std::fs::set_permissions(&path, Permissions::from_mode(0o000)).unwrap();
            let report = sidecar.error("session/import", json!({"path": "p"}))["data"].take();
            std::fs::set_permissions(&path, open).unwrap();
            assert_eq!((&report["kind"], each(&report["problems"], "path")), (&json!("importFailed"), json!([path])));
            assert_eq!(home.query("SELECT * FROM logs"), json!([]));
        }
        assert_eq!(sidecar.import("p")["sessions"][0]["subagentCount"], 2);
    }

    #[test]
    fn files_that_may_hold_secrets_are_never_opened() {
        let home = Home::new();
        write(home.path(&format!("p/{ID}.jsonl")), chat(&["q"]));
        for name in ["auth.json", ".credentials.json", "oauth_creds.json", "settings.json", &format!("{ID}/auth.json")]
        {
            std::fs::set_permissions(write(home.path("p").join(name), "{}"), Permissions::from_mode(0o000)).unwrap();
        }
        assert_eq!(home.spawn(home.unprivileged_command()).initialized(json!({})).import_one("p").1, "created");
    }
}

#[test]
fn a_file_that_no_reader_is_sure_of_is_refused() {
    let mut sidecar = Sidecar::start();
    let message = json!({"type": "message", "id": "m", "timestamp": 1, "message": {"role": "user", "content": "hi"}});
    let quoted = format!("{message}\n{}", claude::chat(&["a", "b"]));
    let call = json!({"kind": "toolCall", "callId": "c", "name": "cat", "input": {}});
    sidecar.create("s", &[call, json!({"kind": "toolResult", "callId": "c", "content": quoted})]);
    for format in ["html", "markdown"] {
        sidecar.ok("session/export", json!({"sessionId": "s", "format": format, "path": format}));
    }
    let stranger = claude::lines(&[json!({"type": "session_start", "id": "x"}), message]);
    write(sidecar.home.path("stranger.jsonl"), stranger);
    for path in ["html", "markdown", "stranger.jsonl"] {
        let error = sidecar.error("session/import", json!({"path": path}));
        assert!(error["message"].as_str().unwrap().contains("nothing in it is recognised"), "{error}");
    }
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!(["s"]));
}
