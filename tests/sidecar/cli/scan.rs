//! `scan`, the warning of `export`, and the user's own patterns.

use pretty_assertions::assert_eq;
use serde_json::json;

use super::*;
use crate::support::{user, with};

/// Built at run time, so that no secret scanner finds it here.
fn token() -> String {
    format!("ghp_{}", "Q7z3".repeat(9))
}

fn said(id: &str, text: &str) -> Value {
    with(user(id), json!({"content": text}))
}

fn leaky() -> Home {
    let home = Home::new();
    let mut sidecar = home.sidecar();
    sidecar.create("a", &[said("u1", &format!("Use {}", token())), said("u2", "password: hunter2"), user("u3")]);
    sidecar.create("b", &[user("u1")]);
    sidecar.ok("session/create", json!({"sessionId": "c", "parentSessionId": "b", "title": token()}));
    sidecar.ok("session/patch", json!({"sessionId": "c", "title": "Scout"}));
    sidecar.create("d", &[user("u1")]);
    sidecar.ok("session/delete", json!({"sessionId": "a"}));
    home
}

#[test]
fn a_scan_lists_secrets_by_session_without_printing_them() {
    let home = leaky();
    let out = "a  Use [REDACTED:github-token]  in the trash
  #1 github-token  content of entry u1
  #2 password  content of entry u2
c  Scout  subagent of b
  #1 github-token  title
2 likely secrets in 2 of 4 sessions
";
    let err = "to see one: `threadkeep show ID --full` has each entry with its id
to remove one: revoke it, and give it to `threadkeep erase` on stdin
";
    assert_eq!(run(&home, &["scan"]), Ran { code: 0, out: out.into(), err: err.into() });

    let secrets = json!([{"number": 1, "rule": "github-token", "places": [{"field": "title"}]}]);
    let child = json!({"sessionId": "c", "displayTitle": "Scout", "parentSessionId": "b", "shelf": "active", "secrets": secrets});
    let expected = json!({"scanned": 2, "secretCount": 1, "sessions": [child], "unreadable": []});
    assert_eq!(json_of(&home, &["scan", "b", "c"]), expected);
    let nothing = Ran { code: 0, out: "No likely secrets in 1 session\n".into(), err: String::new() };
    assert_eq!(run(&home, &["scan", "d"]), nothing);
}

#[test]
fn a_scan_finds_what_only_the_kept_source_holds() {
    let home = Home::new();
    let unread = with(claude::record("user", "u", ""), json!({"unknownField": {"dbPassword": "hunter2"}}));
    home.sidecar().import_one(write(home.path("own.jsonl"), claude::lines(&[unread])));
    let places = json!([{"field": format!("source/{}.jsonl", claude::ID)}]);
    let secrets = json_of(&home, &["scan"])["sessions"][0]["secrets"].take();
    assert_eq!(secrets, json!([{"number": 1, "rule": "password", "places": places}]));
}

#[test]
fn a_damaged_session_is_named_and_the_others_are_scanned() {
    let home = leaky();
    let damage = "UPDATE records SET body_hash = zeroblob(32) WHERE log = (SELECT log FROM catalog WHERE id = 'a')";
    rusqlite::Connection::open(home.database()).unwrap().execute(damage, []).unwrap();
    let ran = run(&home, &["scan"]);
    let out = "c  Scout  subagent of b\n  #1 github-token  title\n1 likely secret in 1 of 3 sessions\n";
    assert_eq!((ran.code, ran.out.as_str(), ran.err.contains("not scanned: a: ")), (1, out, true), "{ran:?}");
}

#[test]
fn an_export_warns_unless_it_is_redacted() {
    let home = leaky();
    let warning = "warning: the export holds 2 likely secrets (github-token, password); --redact masks them, and \
                   `threadkeep scan a` says where they are\n";
    let page = |flags: &[&str]| run(&home, &[&["export", "--format", "markdown"], flags].concat());
    let lost = "lost: a page cannot be imported: ids, signatures, settings, metadata and kept sources are left out\n";
    let remarks = [page(&["a"]).err, page(&["a", "--redact"]).err, page(&["d"]).err];
    assert_eq!(remarks, [format!("{lost}{warning}"), format!("{lost}masked: 2 places\n"), lost.to_owned()]);
}

#[test]
fn the_users_patterns_count_in_scans_and_exports() {
    let home = Home::new();
    home.sidecar().create("s", &[said("u", "Ticket acme-12345, door pin 0042, [REDACTED:acme] before")]);
    let settings = "[redact.patterns]\nacme = 'acme(-[0-9]+)?'\ndoor = 'pin (?<secret>[0-9]{4})'\n";
    let settings = write(home.path("patterns.toml"), settings);
    let with_settings = |args: &[&str]| run(&home, &[&["--config", settings.to_str().unwrap()], args].concat());
    let masked = "Ticket [REDACTED:acme], door pin [REDACTED:door], [REDACTED:acme] before";
    let listed = "  #1 acme  content of entry u\n  #2 door  content of entry u\n2 likely secrets in 1 of 1 session\n";
    assert_eq!(with_settings(&["scan"]).out, format!("s  {masked}\n{listed}"));
    assert!(with_settings(&["export", "s", "--redact"]).out.contains(masked));
    assert!(with_settings(&["export", "s"]).err.contains("2 likely secrets (acme, door)"));
}

#[test]
fn a_bad_pattern_is_named_but_not_quoted() {
    let home = Home::new();
    let cases = [
        ("acme = 'hunter2('", "the pattern `acme` is not a valid regular expression: unclosed group"),
        ("acme = '(hunter2)?'", "the pattern `acme` matches an empty text"),
        ("'a]b' = 'hunter2'", "a pattern's name may have only letters, digits, - and _"),
    ];
    for (line, cause) in cases {
        let settings = write(home.path("patterns.toml"), format!("[redact.patterns]\nfine = 'x'\n{line}\n"));
        let message = refusal(&home, &["--config", settings.to_str().unwrap(), "scan"]);
        assert_eq!(message, format!("{}: line 3: {cause}", settings.display()));
    }
}
