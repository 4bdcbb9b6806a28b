//! Search by `file` and by `commit`.

use std::path::Path;
use std::process::Command;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::calls::{call, edit, failing, shell, timed};
use crate::support::{Home, Sidecar, pick, user, with, write};

/// Each hit as its session, its entry and its relation, over all pages.
fn found(sidecar: &mut Sidecar, params: Value) -> Vec<String> {
    let hits = sidecar.all("session/search", params, "hits");
    let words = |hit: &Value| ["sessionId", "entryId", "relation"].map(|key| hit[key].as_str().unwrap()).join(" ");
    hits.as_array().unwrap().iter().map(words).collect()
}

#[test]
fn every_agents_calls_tell_whether_they_changed_or_read_a_file() {
    let patch = |path: &str| format!("*** Begin Patch\n*** Update File: {path}\n@@\n-x\n+y\n*** End Patch");
    let (own, other) = (patch("src/cart.ts"), patch("src/tax.ts"));
    let applying = |patch: &str| format!("await tools.apply_patch({});", json!(patch));
    let not_found = "apply_patch verification failed: Failed to find expected lines in /w/shop/src";
    let (changed, read) = (Some("changed"), Some("read"));
    let cases = [
        ("Edit", json!({"file_path": "/w/shop/src/cart.ts"}), "ok".to_owned(), changed),
        ("Edit", json!({"file_path": "/w/shop/src/mycart.ts", "new_string": "src/cart.ts"}), "ok".into(), None),
        ("Read", json!({"file_path": "/w/shop/src/cart.ts"}), "x".into(), read),
        ("Grep", json!({"pattern": "cart.ts"}), "src/cart.ts".into(), None),
        ("replace", json!({"file_path": "src/cart.ts"}), "ok".into(), changed),
        ("read_many_files", json!({"include": ["a.ts", "src/cart.ts"]}), "x".into(), read),
        ("run_shell_command", json!({"command": "cat cart.ts", "dir_path": "src"}), "x".into(), read),
        ("edit", json!({"filePath": "src/cart.ts"}), "ok".into(), changed),
        ("read", json!({"path": "./lib/../src/cart.ts"}), "x".into(), read),
        ("bash", json!({"command": "sed -i s/a/b/ src/cart.ts"}), String::new(), changed),
        ("apply_patch", json!(own), "Success. Updated the following files:".into(), changed),
        ("apply_patch", json!(own), format!("{not_found}/cart.ts"), None),
        ("apply_patch", json!(own), r#"{"output":"no","metadata":{"exit_code":1}}"#.into(), None),
        ("apply_patch", json!(format!("{other}\n+*** Update File: src/cart.ts")), "ok".into(), None),
        (
            "shell",
            json!({"command": ["apply_patch", patch("cart.ts")], "workdir": "/w/shop/src"}),
            "ok".into(),
            changed,
        ),
        ("shell", json!({"command": ["bash", "-lc", format!("apply_patch <<'E'\n{own}\nE")]}), "ok".into(), changed),
        ("exec_command", json!({"cmd": "nl -ba src/cart.ts"}), "Process exited with code 0".into(), read),
        ("exec_command", json!({"cmd": "nl -ba src/cart.ts"}), "Process exited with code 1".into(), None),
        ("exec", json!("text(await tools.exec_command({cmd: `cat cart.ts`, workdir: 'src'}))"), "x".into(), read),
        ("exec", json!(applying(&own)), "Script completed\n{\"exit_code\":1}".into(), changed),
        ("exec", json!(applying(&own) + &applying(&other)), format!("Script failed\n{not_found}/tax.ts"), changed),
        ("exec", json!(applying(&other) + &applying(&own)), format!("Script failed\n{not_found}/cart.ts"), None),
        // A frontend's own tools.
        ("editFile", json!({"path": "src/cart.ts"}), "ok".into(), changed),
        ("str_replace_editor", json!({"command": "view", "path": "src/cart.ts"}), "x".into(), read),
        ("run_terminal_command", json!({"command": "head src/cart.ts"}), "x".into(), read),
    ];
    let mut sidecar = Sidecar::start();
    for (number, (tool, input, output, relation)) in cases.into_iter().enumerate() {
        let id = format!("s{number}");
        sidecar.create_in("/w/shop", &id, &call(&id, tool, input.clone(), &output));
        let hits = found(&mut sidecar, json!({"file": "/w/shop/src/cart.ts", "sessionId": id}));
        assert_eq!(hits, Vec::from_iter(relation.map(|relation| format!("{id} {id} {relation}"))), "{tool} {input}");
    }
}

#[test]
fn sessions_that_changed_a_file_come_before_those_that_read_it() {
    let mut sidecar = Sidecar::start();
    let read = |id| call(id, "Read", json!({"file_path": "src/cart.ts"}), "x");
    let early = [read("r1"), edit("e1", "src/cart.ts"), edit("e2", "src/cart.ts")].concat();
    sidecar.create_in("/w/shop", "early", &[vec![user("rounding")], timed("2026-01-01", early)].concat());
    sidecar.create_in("/w/blog", "late", &timed("2026-01-02", edit("e3", "src/cart.ts")));
    let refusal = json!({"kind": "approval", "callId": "e5", "decision": "deny"});
    let refused =
        vec![edit("e5", "src/cart.ts").remove(0), refusal, edit("interrupted", "src/cart.ts").remove(0), user("Stop")];
    sidecar.create_in("/w/shop", "reader", &[read("r2"), failing(edit("e4", "src/cart.ts")), refused].concat());

    let (late, early, reader) = (["late e3 changed"], ["early e2 changed", "early e1 changed"], ["reader r2 read"]);
    let cases: [(Value, Vec<&str>); _] = [
        (json!({}), [&late[..], &early, &reader].concat()),
        (json!({"limit": 1}), [&late[..], &early, &reader].concat()),
        (json!({"cwd": "/w/blog"}), late.into()),
        (json!({"cwd": "/w/blog", "file": "./src/cart.ts"}), late.into()),
        (json!({"file": "shop/src/cart.ts"}), [&early[..], &reader].concat()),
        (json!({"file": "art.ts"}), vec![]),
        (json!({"before": "2026-01-01T12:00:00Z"}), early.into()),
        (json!({"role": "user"}), vec![]),
        (json!({"query": "rounding"}), early.into()),
        (json!({"query": "what about the rounding", "match": "best", "role": "user"}), early.into()),
        (json!({"query": "absent"}), vec![]),
    ];
    for (params, expected) in cases {
        assert_eq!(found(&mut sidecar, with(json!({"file": "cart.ts"}), params.clone())), expected, "{params}");
    }
    let first = &sidecar.ok("session/search", json!({"file": "cart.ts"}))["hits"][0];
    let expected = json!({"snippet": "Edit src/cart.ts", "matches": [{"start": 5, "end": 16}], "role": "tool"});
    assert_eq!(pick(first, &["snippet", "matches", "role"]), expected);
}

#[test]
fn a_fork_shows_only_its_own_calls_while_the_original_is_there() {
    let mut sidecar = Sidecar::start();
    sidecar.create_in("/w/shop", "original", &edit("shared", "cart.ts"));
    sidecar.ok("session/fork", json!({"sessionId": "original", "newSessionId": "fork"}));
    sidecar.append("fork", &timed("2099-01-01", edit("own", "cart.ts")));
    assert_eq!(found(&mut sidecar, json!({"file": "cart.ts"})), ["fork own changed", "original shared changed"]);
    sidecar.ok("session/delete", json!({"sessionId": "original"}));
    assert_eq!(found(&mut sidecar, json!({"file": "cart.ts"})), ["fork own changed", "fork shared changed"]);
}

#[test]
fn a_file_is_found_after_its_project_has_moved_and_on_windows() {
    let mut sidecar = Sidecar::start();
    sidecar.create_in("/old/shop", "moved", &edit("a", "/old/shop/src/cart.ts"));
    sidecar.ok("project/relocate", json!({"from": "/old", "to": "/new"}));
    sidecar.create_in(r"C:\Shop", "windows", &edit("b", r"src\CartItem.ts"));
    for path in ["/new/shop/src/cart.ts", "/old/shop/src/cart.ts"] {
        assert_eq!(found(&mut sidecar, json!({"file": path})), ["moved a changed"]);
    }
    for path in [r"c:\shop\src\cartitem.ts", "src/CartItem.ts"] {
        assert_eq!(found(&mut sidecar, json!({"file": path})), ["windows b changed"]);
    }
}

#[test]
fn a_file_in_the_home_folder_is_found_with_a_tilde_and_without() {
    let mut sidecar = Sidecar::start();
    let absolute = sidecar.home.path(".zshrc").to_str().unwrap().to_owned();
    let calls = [shell("short", "echo x >> ~/.zshrc", ""), edit("long", &absolute), edit("other", ".zshrc")];
    sidecar.create_in("/w/shop", "s", &calls.concat());
    for path in ["~/.zshrc", &absolute] {
        assert_eq!(found(&mut sidecar, json!({"file": path})), ["s long changed", "s short changed"]);
    }
}

#[test]
fn a_search_without_matches_blames_the_path_only_if_nothing_else_was_asked() {
    let mut sidecar = Sidecar::start();
    sidecar.create_in("/w/shop", "s", &edit("e", "cart.ts"));
    for (arguments, advice) in [
        ("--file tax.ts", "no call changed or read a file with this path"),
        ("--file cart.ts --role user", "none within the filters; try with fewer"),
        ("--file cart.ts absent", "no session matches all that you gave; try the words, --file or --commit alone"),
        ("what happened in 1999", "try other words or another date, or end a word with * to match its start"),
    ] {
        let printed = sidecar.home.command().arg("search").args(arguments.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8(printed.stderr).unwrap(), format!("no matches: {advice}\n"));
    }
}

#[test]
fn an_acp_agent_may_name_a_file_only_beside_its_call_or_in_its_diff() {
    let acp = |id, of_call: Value, of_result: Value| {
        let entries = call(id, "tool", json!({"title": "Working"}), "Done").into_iter();
        entries.zip([of_call, of_result]).map(|(entry, acp)| with(entry, json!({"meta": {"acp": acp}}))).collect()
    };
    let file = json!([{"path": "/w/shop/cart.ts"}]);
    let calls: [Vec<Value>; _] = [
        acp("both", json!({"kind": "edit", "locations": file}), json!({"diffs": file})),
        acp("diff", json!({"kind": "edit"}), json!({"diffs": file})),
        acp("location", json!({"kind": "read", "locations": file}), json!({})),
        acp("search", json!({"kind": "search", "locations": file}), json!({})),
    ];
    let mut sidecar = Sidecar::start();
    sidecar.create_in("/w/shop", "a", &calls[..2].concat());
    sidecar.create_in("/w/shop", "b", &calls[2..].concat());
    assert_eq!(
        found(&mut sidecar, json!({"file": "cart.ts"})),
        ["a diff changed", "a both changed", "b location read"]
    );
}

#[test]
fn only_the_call_that_made_a_commit_is_found_by_its_hash() {
    const LONG: &str = "7a06504c1d2e3f405162738495a6b7c8d9e0f1a2";
    let script = json!("text(await tools.exec_command({\"cmd\": \"git commit -m Fix\"}))");
    let cases = [
        (shell("c", "git add . && git commit -m Fix", "[main 7a06504] Fix\n 1 file changed"), true),
        (shell("c", "git commit -m Fix", "Output: [main (root-commit) 7a06504] Fix"), true),
        (shell("c", "git cherry-pick x", "[detached HEAD 7a06504c1d] Fix"), true),
        (failing(shell("c", "git commit -m Fix && git push", "[main 7a06504] Fix\nrejected")), true),
        (shell("c", "git commit -qm Fix && git rev-parse HEAD", LONG), true),
        (call("c", "exec", script, r#"{"exit_code":0,"output":"[main 7a06504] Fix\n"}"#), true),
        (shell("c", "git commit -qm Next && git log --oneline", "1111111 Next\n7a06504 Fix"), false),
        (shell("c", "git commit -m Next; git log --oneline", "nothing to commit\n7a06504 Fix"), false),
        (shell("c", "git log", &format!("commit {LONG}\n\n    Fix")), false),
        (shell("c", "cat old.log", "[main 7a06504] Fix"), false),
        (shell("c", "git commit -m Fix", "[main 7a06504ff] Fix"), false),
    ];
    let mut sidecar = Sidecar::start();
    for (number, (entries, is_found)) in cases.into_iter().enumerate() {
        let id = format!("s{number}");
        sidecar.create_in("/w/shop", &id, &entries);
        for hash in ["7A06504C", LONG] {
            let hits = found(&mut sidecar, json!({"commit": hash, "sessionId": id}));
            assert_eq!(hits, Vec::from_iter(is_found.then(|| format!("{id} c committed"))), "{}", entries[0]);
        }
    }
    sidecar.append("s0", &edit("e", "cart.ts"));
    assert_eq!(
        found(&mut sidecar, json!({"commit": "7a06504", "file": "cart.ts"})),
        ["s0 c committed", "s0 e changed"]
    );
}

/// Commits a change to each of `files`, and returns the hash.
fn commit(repository: &Path, time: &str, files: &[&str]) -> String {
    files.iter().for_each(|file| drop(write(repository.join(file), time)));
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_AUTHOR_DATE", time).env("GIT_COMMITTER_DATE", time).current_dir(repository);
        let output = git.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]).args(arguments).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "Work"]] {
        git(arguments);
    }
    git(&["rev-parse", "HEAD"]).trim().to_owned()
}

#[test]
#[ignore = "it needs git, which a plain `cargo test` does not; .ci/run includes it"]
fn where_no_session_printed_a_hash_those_that_changed_its_files_just_before_are_likely() {
    let home = Home::new();
    let (shop, mut command) = (home.path("shop"), home.command());
    let first = commit(&shop, "2026-03-01T10:00:00Z", &["src/cart.ts"]);
    let second = commit(&shop, "2026-03-01T12:00:00Z", &["src/cart.ts", "tax ü.ts"]);
    command.env("PATH", std::env::var("PATH").unwrap()).current_dir(&shop);
    let mut sidecar = home.spawn(command).initialized(json!({}));
    let shop = shop.to_str().unwrap();
    for (folder, id, time, path) in [
        (shop, "old", "2026-02-01T11:00", "tax ü.ts"),
        (shop, "first", "2026-03-01T09:00", "src/cart.ts"),
        (shop, "cart", "2026-03-01T11:00", "src/cart.ts"),
        (shop, "tax", "2026-03-01T11:30", "tax ü.ts"),
        (shop, "other-file", "2026-03-01T11:00", "cart.ts"),
        ("/w/blog", "other-project", "2026-03-01T11:00", "src/cart.ts"),
        (shop, "after", "2026-03-01T12:01", "src/cart.ts"),
    ] {
        sidecar.create_in(folder, id, &timed(time, edit("e", path)));
    }
    assert_eq!(found(&mut sidecar, json!({"commit": first})), ["first e likelyCommitted"]);
    let likely = ["tax e likelyCommitted", "cart e likelyCommitted"];
    assert_eq!(found(&mut sidecar, json!({"commit": second[..7], "cwd": shop})), likely);

    assert_eq!(found(&mut sidecar, json!({"commit": "1234567"})), [""; 0]);
    assert_eq!(found(&mut sidecar, json!({"commit": second, "cwd": "/w/blog"})), [""; 0]);
    // A filter that hides the session which made the commit makes no other likely.
    sidecar.create_in("/w/blog", "maker", &shell("c", "git commit", &format!("[main {}] Work", &second[..7])));
    assert_eq!(found(&mut sidecar, json!({"commit": second, "cwd": shop})), [""; 0]);
}

#[test]
fn the_command_line_takes_a_file_or_a_commit_without_words() {
    let mut sidecar = Sidecar::start();
    let (home, entries) =
        (sidecar.home.clone(), [edit("e", "cart.ts"), shell("c", "git commit", "[main 7a06504] Fix")]);
    sidecar.create_in(home.path("").to_str().unwrap(), "s", &entries.concat());
    for (flags, snippet) in [(["--file", "./cart.ts"], "Edit cart.ts"), (["--commit", "7a06504"], "[main 7a06504] Fix")]
    {
        let printed = home.command().args(["search", "--json"]).args(flags).output().unwrap().stdout;
        assert_eq!(serde_json::from_slice::<Value>(&printed).unwrap()["hits"][0]["snippet"], snippet);
    }
    sidecar.append("s", &["e2", "e3", "e4"].map(|id| edit(id, "cart.ts")).concat());
    let printed =
        String::from_utf8(home.command().args(["search", "--file", "cart.ts"]).output().unwrap().stdout).unwrap();
    let expected = ["e4", "e3", "e2"].map(|id| format!("  {id}  changed  Edit cart.ts"));
    assert_eq!(Vec::from_iter(printed.lines().skip(1)), expected);
    let without_git =
        home.command().env("PATH", home.path("")).args(["search", "--json", "--commit", "1234567"]).output();
    assert_eq!(serde_json::from_slice::<Value>(&without_git.unwrap().stdout).unwrap()["hits"], json!([]));
}

#[test]
fn a_bad_file_or_commit_is_refused_by_name() {
    let mut sidecar = Sidecar::start();
    for (params, message) in [
        (json!({}), "query: is needed unless there is a `file` or a `commit`"),
        (json!({"file": ".."}), "file: must end in a file's name, with a letter or digit in it"),
        (json!({"commit": "7a0650"}), "commit: must be 7 to 40 hex digits"),
        (json!({"commit": "--output=x"}), "commit: must be 7 to 40 hex digits"),
    ] {
        assert_eq!(sidecar.error("session/search", params)["message"], format!("invalid params: {message}"));
    }
}
