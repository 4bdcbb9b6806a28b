//! `threadkeep push`, `pull`, `sync` and `list --remote`.

use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::Remote;
use crate::support::{Home, user};

/// Its exit status and all that it printed, with single spaces.
pub fn run(home: &Home, args: &[&str]) -> (i32, String) {
    let output = home.command().args(args).stdin(Stdio::null()).stderr(Stdio::piped()).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let lines = printed.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    (output.status.code().unwrap(), Vec::from_iter(lines).join("\n"))
}

#[test]
fn the_commands_say_what_they_moved() {
    let mut remote = Remote::start();
    let desktop = remote.home_with_access();
    let (mut laptop, url) = (remote.machine(), remote.url());
    laptop.create("3f2a-tea", &[user("tea")]);
    laptop.create("9c1b-cake", &[user("cake")]);
    let ok = |text: &str| (0, text.to_owned());

    let one = "ID WAY STATUS TITLE\n3f2a-tea pushed added tea\nPushed 1 session.";
    let (status, printed) = run(&laptop.home, &["push", "3f"]);
    // The first use of a folder ends with a note.
    assert_eq!((status, printed.split("\nnote: ").next()), (0, Some(one)));
    let report: Value = serde_json::from_str(&run(&laptop.home, &["sync", "--json"]).1).unwrap();
    let pushed = json!([{"sessionId": "9c1b-cake", "status": "created"}]);
    assert_eq!(report, json!({"pulled": [], "pushed": pushed, "erasureCount": 0, "problems": []}));
    assert_eq!(run(&laptop.home, &["sync"]), ok("Up to date."));

    let by = remote.pusher_name();
    let listed = format!("ID TITLE BY PROMPTS AGE\n9c1b-cake cake {by} 1 now\n3f2a-tea tea {by} 1 now");
    assert_eq!(run(&desktop, &["list", "--remote", &url]), ok(&listed));
    assert_eq!(run(&desktop, &["pull", "3f", "--remote", &url]), ok(&one.replace("ushed", "ulled")));
    let check = || {
        let (status, findings) = run(&laptop.home, &["doctor", "--json"]);
        (status, findings.parse::<Value>().unwrap()["remote"]["problem"].is_string())
    };
    assert_eq!(check(), (0, false));
    remote.go_offline();
    assert_eq!(check(), (1, true));
    let misplaced = run(&laptop.home, &["push", "postgres://ada:hunter2@localhost/sessions"]);
    assert_eq!(misplaced, (1, "threadkeep: sessionId: is a URL; give --remote, or set one in config.toml".to_owned()));
    let unset = "threadkeep: remote: none is set; give --remote, or set one in config.toml";
    assert_eq!(run(&desktop, &["pull"]), (1, unset.to_owned()));
}
