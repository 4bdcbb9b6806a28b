//! Resuming a frontend's own sessions in that frontend, and picking one for it.

use pretty_assertions::assert_eq;
use serde_json::json;

#[cfg(unix)]
use super::{command, pty::Pty};
use super::{install, json_of, ok, refusal};
use crate::support::{Home, write};

/// A home with the frontend `test`, and its session `s`.
fn home_with_frontend(persona: Option<&str>) -> Home {
    let home = Home::new();
    let settings = r#"frontends.test.command = ["chat", "--persona", "{persona}", "--resume={sessionId}"]"#;
    write(home.path("config.toml"), settings);
    install(&home, "chat");
    let fields = json!({"sessionId": "s", "title": "Tea", "persona": persona, "bindings": {"staffId": "7"}, "cwd": home.path("bin")});
    home.sidecar().ok("session/create", fields);
    home
}

const CONFIG: [&str; 2] = ["--config", "config.toml"];

#[test]
fn a_session_goes_back_to_its_frontend_with_its_persona() {
    let home = home_with_frontend(Some("a {sessionId}; b"));
    let started = format!("chat --persona a {{sessionId}}; b --resume=s in {} for 7", home.path("bin").display());
    assert_eq!(ok(&home, &[&CONFIG[..], &["resume", "s"]].concat()).trim_end(), started);
    let env = json!({
        "THREADKEEP_DB": home.database(), "THREADKEEP_PERSONA": "a {sessionId}; b", "THREADKEEP_SESSION_ID": "s",
        "THREADKEEP_STAFF_ID": "7",
    });
    assert_eq!(json_of(&home, &[&CONFIG[..], &["resume", "s", "--in", "test"]].concat())["env"], env);

    #[cfg(unix)] // It needs a pseudo-terminal.
    {
        let mut screen = Pty::run(command(&home, &CONFIG));
        screen.shows("▸ Tea").press("\x0f").shows("Resume in:  test  claude-code").press("\x1b").shows("ctrl+r resume");
        screen.press("\x12").shows("chat --persona a {sessionId}; b --resume=s");
        assert!(screen.ends().success());
    }
}

#[test]
fn a_persona_that_is_absent_is_left_out_and_one_like_a_flag_is_refused() {
    let resume = [&CONFIG[..], &["resume", "s"]].concat();
    let started = ok(&home_with_frontend(None), &resume);
    assert_eq!(started.split_once(" in ").unwrap().0, "chat --resume=s");
    let home = home_with_frontend(Some("--yolo"));
    assert_eq!(refusal(&home, &resume), r#""--yolo" would read as a flag; write the argument as --flag={persona}"#);
    let advice = r#"choose one with --in, or give "test" a command under [frontends] in config.toml"#;
    assert_eq!(
        refusal(&home, &["resume", "s"]),
        format!("the session came from no agent that can resume it; {advice}")
    );
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn pick_prints_only_the_chosen_id_to_the_program_that_reads_it() {
    let home = home_with_frontend(None);
    for (key, printed) in [("\r", "picked [s] 0"), ("\x1b", "picked [] 1")] {
        let mut shell = home.command_of("/bin/sh".as_ref());
        shell.args(["-c", r#"id=$("$0" pick 2>&1); echo "picked [$id] $?""#]).arg(home.command().get_program());
        let mut screen = Pty::run_as_controlling(shell);
        screen.shows("▸ Tea").shows("enter choose").press(key).shows(printed);
        assert!(screen.ends().success());
    }
}

#[test]
fn a_dot_in_a_programs_name_does_not_lead_to_another_program() {
    let home = home_with_frontend(None);
    write(home.path("config.toml"), r#"frontends.test.command = ["chat.next", "{sessionId}"]"#);
    install(&home, "chat.next");
    let started = format!("chat.next s in {} for 7\n", home.path("bin").display());
    assert_eq!(ok(&home, &[&CONFIG[..], &["resume", "s"]].concat()), started);
}
