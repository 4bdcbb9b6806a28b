//! `threadkeep erase`.

use std::fs::File;
use std::path::PathBuf;

use pretty_assertions::assert_eq;

#[cfg(unix)]
use super::pty::Pty;
use super::{Ran, claude_session, command, finish, import_all, json_of, ok, refusal, run};
use crate::support::{Home, files_hold, write};

const SECRET: &str = "zq7hunter2xk9w4mv";

/// Returns the session's short id, and the agent's file.
fn with_secret(home: &Home) -> (String, PathBuf) {
    let file = claude_session(home, &[&format!("use {SECRET} now"), "noted"]);
    import_all(home);
    (ok(home, &["list"]).lines().last().unwrap().split(' ').next().unwrap().to_owned(), file)
}

fn piped(home: &Home, input: &str, args: &[&str]) -> Ran {
    let input = File::open(write(home.path("input"), input)).unwrap();
    let ran = finish(command(home, &[&["erase"], args].concat()).env("THREADKEEP_LOG", "trace").stdin(input));
    assert!(!format!("{ran:?}").contains(SECRET));
    ran
}

fn holds(file: &PathBuf) -> bool {
    std::fs::read_to_string(file).unwrap().contains(SECRET)
}

#[test]
fn a_script_has_to_say_yes_and_to_ask_for_the_agents_files() {
    let home = Home::new();
    let ((id, file), line) = (with_secret(&home), format!("{SECRET}\r\n"));
    let path = file.display();
    let preview = format!("It is in 1 session:\n  {id}\nIt is in 1 agent file:\n  {path}\n");
    for (args, code) in [(&[][..], 1), (&["--dry-run"], 0)] {
        let ran = piped(&home, &line, args);
        assert_eq!((ran.code, ran.out, files_hold(&home, SECRET)), (code, preview.clone(), true));
    }

    let ran = piped(&home, &line, &["--yes"]);
    assert_eq!(ran.out, format!("Masked it in 1 session:\n  {id}\nIt is still in 1 agent file:\n  {path}\n"));
    assert_eq!((ran.code, files_hold(&home, SECRET), holds(&file)), (0, false, true));
    assert!(ok(&home, &["show", &id]).contains("use [erased] now"));

    let ran = piped(&home, &line, &["--yes", "--agent-files"]);
    assert_eq!(ran.out, format!("No session here holds it\nMasked it in 1 agent file:\n  {path}\n"));
    assert_eq!((ran.code, holds(&file)), (0, false));
}

#[test]
fn a_secret_that_is_missing_or_an_argument_is_refused() {
    let home = Home::new();
    assert!(refusal(&home, &["erase", "--yes"]).contains("is empty"));
    for argument in [SECRET.to_owned(), format!("--secret={SECRET}"), format!("-----BEGIN {SECRET}")] {
        let message = refusal(&home, &["erase", "--yes", &argument]);
        assert!(message.starts_with("erase takes the secret on stdin") && !message.contains(SECRET), "{message}");
    }
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_terminal_never_shows_the_secret() {
    let home = Home::new();
    let (_, file) = with_secret(&home);
    let start = || Pty::run_as_controlling(command(&home, &["erase"]));
    assert!(!start().shows("Secret to erase").press("zq7\x03").ends().success());
    assert!(!start().shows("Secret to erase").press(SECRET).press("\r").shows("[y/N]").press("\r").ends().success());
    assert!(files_hold(&home, SECRET));

    let mut terminal = start();
    terminal.shows("Secret to erase").press(&format!("\x1b[200~{SECRET}\r\x1b[201~x\x7f\r"));
    terminal.shows("for good? [y/N]").press("y\r").shows("files too? [y/N]").press("y\r");
    assert!(terminal.shows("Masked it in 1 agent file").ends().success());
    assert!(!terminal.screen().contents().contains(SECRET) && !files_hold(&home, SECRET) && !holds(&file));
}

#[test]
fn a_restore_masks_what_was_imported_after_the_database_was_lost() {
    let home = Home::with_backups();
    with_secret(&home);
    piped(&home, SECRET, &["--yes"]);
    for suffix in ["", "-wal", "-shm"] {
        std::fs::remove_file(format!("{}{suffix}", home.database().display())).ok();
    }
    let id = import_all(&home);
    assert!(files_hold(&home, SECRET));
    home.restore(&[]);
    assert!(ok(&home, &["show", &id]).contains("use [erased] now") && !files_hold(&home, SECRET));
}

#[test]
fn a_changed_hash_is_damage_and_a_restore_takes_the_good_one_from_a_backup() {
    let home = Home::with_backups();
    let (id, _) = with_secret(&home);
    piped(&home, SECRET, &["--yes"]);
    let hashes = || home.query("SELECT hex(hash) FROM erased_secrets");
    let before = hashes();
    home.query("UPDATE erased_secrets SET hash = zeroblob(32)");
    assert_eq!(
        refusal(&home, &["resume", &id, "--print"]),
        "the database is damaged (the hash of an erased secret does not match its checksum); \
         `threadkeep restore` brings back what it can"
    );
    home.restore(&[]);
    assert_eq!(hashes(), before);
}

#[test]
fn a_title_that_was_cut_inside_a_secret_is_neither_printed_nor_kept() {
    let (home, start) = (Home::new(), &SECRET[..9]);
    let words = "the staging database, please, at";
    let prompt = format!(
        "<command-name>/migrate</command-name>\n<command-args>{words} postgres://application:{SECRET}@db/app</command-args>"
    );
    claude_session(&home, &[&prompt, "done"]);
    let id = import_all(&home);
    let title = || json_of(&home, &["list"])["sessions"][0]["displayTitle"].take();
    assert_eq!(title(), format!("/migrate {words} postgres://application:{}…", &SECRET[..15]));

    let page = home.path("page.md");
    ok(&home, &["export", &id, page.to_str().unwrap(), "--redact"]);
    for shown in [run(&home, &["scan", "--json"]).out, std::fs::read_to_string(page).unwrap()] {
        assert!(shown.contains(&format!("/migrate {words}…")) && !shown.contains(start), "{shown}");
    }

    piped(&home, SECRET, &["--yes"]);
    assert_eq!(title(), format!("/migrate {words} postgres://application:[erased]"));
    claude_session(&home, &[&prompt, "done", "and now?", "nothing"]);
    assert_eq!((import_all(&home), files_hold(&home, start)), (id, false));
}
