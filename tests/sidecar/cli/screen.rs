//! The Sessions screen, on a terminal of 80 by 24.

use pretty_assertions::assert_eq;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::pty::Pty;
use super::{claude_session, command, import_all, install, json_of};
use crate::support::{Home, assistant, config, each, eventually, handoff, user};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_E: &str = "\x05";
const CTRL_F: &str = "\x06";
const CTRL_O: &str = "\x0f";
const CTRL_R: &str = "\x12";
const CTRL_T: &str = "\x14";
const CTRL_U: &str = "\x15";
const CTRL_Z: &str = "\x1a";
const PAGE_UP: &str = "\x1b[5~";
const DOWN: &str = "\x1b[B";

fn open(home: &Home) -> Pty {
    let mut screen = Pty::run(command(home, &[]));
    screen.shows("Sessions");
    screen
}

#[test]
fn an_empty_store_says_how_to_fill_it_and_is_followed_live() {
    let home = Home::new();
    let mut screen = open(&home);
    screen.shows("threadkeep setup");
    let mut sidecar = home.sidecar();
    sidecar.create("s", &[user("old"), assistant("reply")]);
    screen.shows("▸ old");
    sidecar.append("s", &[handoff("the gist", json!({}))]);
    screen.shows("── the window begins here ──\n\nSummary").shows("\nthe gist");
    assert!(screen.press("\x1b").ends().success());
}

#[test]
fn typing_searches_titles_and_conversations_in_this_project_or_all() {
    let home = Home::new();
    let mut sidecar = home.sidecar();
    for (id, cwd, title) in [("a", home.path(""), "結帳".repeat(40)), ("b", home.path("other"), "Checkout".to_owned())]
    {
        sidecar.ok("session/create", json!({"sessionId": id, "config": config(), "cwd": cwd, "title": title}));
    }
    sidecar.append("a", &[user("the checksum is wrong")]);
    let mut screen = open(&home);
    let shown = screen.shows("1 session").shows("$0.00  now").screen();
    assert_eq!(shown.contents_between(3, 77, 3, 80), "now");
    screen.press("check").shows("1 of 1").shows("match: the checksum is wrong");
    screen.press("\t").shows("2 of 2").shows("▸ Checkout").press(DOWN).shows("▸ 結帳");
    screen.press("z").shows("Nothing matches.");
    assert!(screen.press(CTRL_C).ends().success());
}

#[test]
fn the_preview_jumps_to_the_hit_and_marks_it() {
    let home = Home::new();
    let mut entries: Vec<_> = (0..400).map(|number| assistant(&format!("reply-{number}"))).collect();
    let output = format!("{}a **zebra** crossed\n{}", "before\n".repeat(50), "after\n".repeat(50));
    entries[100] = json!({"kind": "toolCall", "callId": "c", "name": "Bash", "input": {"command": "look"}});
    entries[101] = json!({"kind": "toolResult", "callId": "c", "content": output});
    home.sidecar().create("s", &entries);
    let mut screen = open(&home);
    let shown = screen.shows("reply-399").press("zebra").shows("▌   │ a **zebra** crossed").screen();
    let row = shown.rows(0, 80).position(|row| row.starts_with("▌   │ a")).unwrap() as u16;
    // The list has one row, so the preview starts right below it.
    assert!(shown.rows(0, 80).nth(5).unwrap().starts_with("match: "));
    let is_marked = |column| shown.cell(row, column).unwrap().inverse();
    assert_eq!(Vec::from_iter((0..80).filter(|&column| is_marked(column))), [10, 11, 12, 13, 14]);
    screen.press(&PAGE_UP.repeat(4)).shows("→ Bash look").press(CTRL_U).shows("reply-399");
}

#[test]
fn keys_rename_fork_export_delete_and_undo() {
    let home = Home::new();
    home.sidecar().create("s", &[user("hello")]);
    let mut screen = open(&home);
    screen.press(CTRL_T).press(CTRL_U).press("Named\r").shows("▸ Named");
    screen.press(CTRL_E).press("\r").shows("Wrote ~/session-s.md");
    assert!(std::fs::read_to_string(home.path("session-s.md")).unwrap().contains("hello"));
    screen.press(CTRL_F).shows("▸ Fork of Named").press(CTRL_D).shows("▸ Named");
    assert_eq!(each(&json_of(&home, &["list", "--trash"])["sessions"], "title"), json!(["Fork of Named"]));
    screen.press(CTRL_Z).shows("▸ Fork of Named");
}

#[test]
fn a_refused_resume_flashes_its_reason_and_another_starts_the_agent() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    import_all(&home);
    install(&home, "codex");
    let mut screen = open(&home);
    screen.press(CTRL_R).shows("Cannot resume: `claude` is not on the PATH").shows("▸ hello");
    screen.press(CTRL_O).press(DOWN).press("\r").shows("codex resume ");
    assert!(screen.ends().success());
}

#[test]
fn a_signal_gives_the_terminal_back() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let home = Home::new();
        let mut screen = open(&home);
        kill_process(Pid::from_child(&screen.process), signal).unwrap();
        assert!(screen.ends().success());
    }
}

#[test]
fn the_screen_ends_when_its_terminal_is_closed() {
    for start in [Pty::run, Pty::run_as_controlling] {
        let home = Home::new();
        home.sidecar().create("s", &[user("hello")]);
        let mut screen = start(command(&home, &[]));
        screen.shows("▸ hello").hang_up();
        eventually(|| screen.process.try_wait().unwrap().ok_or("it still runs"));
    }
}
