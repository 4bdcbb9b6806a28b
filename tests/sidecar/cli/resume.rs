//! `threadkeep resume`, with programs that stand in for the agents. `tests/agents/carry.py` runs the real ones.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

#[cfg(unix)]
use super::pty::Pty;
use super::{claude_session, command, finish, import_all, install, install_script, json_of, ok, refusal, run};
use crate::support::{Home, assistant, claude, files, native, texts, user, write};

#[test]
fn the_agent_starts_in_its_folder_with_the_bindings_and_the_printed_command_does_the_same() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    let id = import_all(&home);
    let staff = "it's $(me); ~ *";
    home.sidecar().ok("session/patch", json!({"sessionId": id, "bindings": {"staffId": staff}}));
    assert_eq!(refusal(&home, &["resume", &id]), "`claude` is not on the PATH; install it, or resume in another agent");

    install(&home, "claude");
    let before = files(&home.path(".claude"));
    let started = ok(&home, &["resume", &id[..4], "--", "-p", "go on"]);
    let shop = home.path("shop");
    let expected = format!("claude --resume {} --permission-mode default --model=model-a -p go on", claude::ID);
    assert_eq!(started, format!("{expected} in {} for {staff}\n", shop.display()));
    assert_eq!(files(&home.path(".claude")), before);

    #[cfg(unix)] // It needs a POSIX shell.
    {
        let printed = ok(&home, &["resume", &id, "--print", "--", "-p", "go on"]);
        assert_eq!(
            finish(
                std::process::Command::new("/bin/sh").env_clear().env("PATH", home.path("bin")).args(["-c", &printed])
            )
            .out,
            started
        );
    }

    std::fs::remove_dir(&shop).unwrap();
    let missing = format!(
        "the folder {} is not there; resume with --cwd, map it under [folders] in config.toml, or `threadkeep relocate` it",
        shop.display()
    );
    assert_eq!(refusal(&home, &["resume", &id]), missing);

    write(home.settings_file(), format!("[folders]\n{:?} = '~/code'", home.path("")));
    std::fs::create_dir_all(home.path("code/shop")).unwrap();
    assert!(ok(&home, &["resume", &id]).contains(&format!(" in {} for", home.path("code/shop").display())));
    assert_eq!(home.sidecar().get(&id)["cwd"], json!(shop));
}

#[test]
fn each_agent_gets_the_session_once_where_its_variable_points() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    let id = import_all(&home);
    let agents = [
        ("codex", "CODEX_HOME", "sessions"),
        ("pi", "PI_CODING_AGENT_DIR", "sessions"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/tmp"),
        ("claude", "CLAUDE_CONFIG_DIR", "projects"),
        ("opencode", "XDG_DATA_HOME", "opencode"),
    ];
    for (agent, variable, below) in agents {
        let resume = || {
            let ran =
                finish(command(&home, &["resume", &id, "--in", agent, "--json"]).env(variable, home.path(variable)));
            serde_json::from_str::<Value>(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"))
        };
        let (first, second) = (resume(), resume());
        assert!(
            first["files"][0]
                .as_str()
                .unwrap()
                .starts_with(home.path(&format!("{variable}/{below}")).to_str().unwrap()),
            "{first}"
        );
        // opencode has a session only once its own import has run.
        let again = if agent == "opencode" { first["files"].clone() } else { json!([]) };
        assert_eq!((&second["files"], &second["resume"]), (&again, &first["resume"]), "{agent}");
    }
}

#[test]
fn an_archived_codex_thread_is_unarchived_wherever_its_variable_points() {
    let (home, thread) = (Home::new(), "00000000-0000-7000-8000-000000000001");
    let records = [
        json!({"type": "session_meta", "payload": {"id": thread, "cwd": home.path(""), "model": "model-a"}}),
        json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": "hello"}}),
    ];
    let path = home.path(&format!("moved/archived_sessions/rollout-2026-03-01T10-00-00-{thread}.jsonl"));
    ok(&home, &["import", write(path, claude::lines(&records)).to_str().unwrap()]);
    let id = import_all(&home);
    let ran = finish(command(&home, &["resume", &id, "--print"]).env("CODEX_HOME", home.path("moved")));
    assert!(ran.out.contains(&format!("codex unarchive {thread} && ")), "{ran:?}");
}

#[test]
fn turns_that_the_agent_added_are_imported_first() {
    let home = Home::new();
    claude_session(&home, &["one", "two"]);
    let id = import_all(&home);
    claude_session(&home, &["one", "two", "three", "four"]);
    let ready = json_of(&home, &["resume", &id, "--in", "pi"]);
    assert_eq!(ready["warnings"], json!(["what claude-code had added was imported first"]));
    assert!(std::fs::read_to_string(ready["files"][0].as_str().unwrap()).unwrap().contains("four"));
    assert_eq!(json_of(&home, &["resume", &id])["files"], json!([]));
}

#[test]
fn turns_that_were_added_here_extend_the_agents_own_file() {
    let home = Home::new();
    let path = claude_session(&home, &["one", "two"]);
    let (id, original) = (import_all(&home), std::fs::read_to_string(&path).unwrap());
    home.sidecar().append(&id, &[user("ours"), assistant("reply")]);
    assert_eq!(json_of(&home, &["resume", &id])["files"], json!([path]));
    assert!(std::fs::read_to_string(&path).unwrap().strip_prefix(&original).unwrap().contains("ours"));
    assert_eq!(json_of(&home, &["resume", &id])["files"], json!([]));
}

#[test]
fn where_both_sides_went_on_the_agents_file_stays_as_it_is() {
    let home = Home::new();
    claude_session(&home, &["one", "two"]);
    let id = import_all(&home);
    home.sidecar().append(&id, &[user("ours")]);
    let path = claude_session(&home, &["one", "two", "theirs"]);
    let theirs = std::fs::read(&path).unwrap();

    let ready = json_of(&home, &["resume", &id]);
    assert_eq!(std::fs::read(&path).unwrap(), theirs);
    assert!(std::fs::read_to_string(ready["files"][0].as_str().unwrap()).unwrap().contains("ours"));
    let fork = ready["warnings"][0].as_str().unwrap().rsplit(' ').next().unwrap();
    assert_eq!(texts(&json_of(&home, &["show", fork])["entries"]), ["one", "two", "theirs"]);
}

#[test]
fn a_config_from_outside_needs_consent_or_repair() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let config = json!({"provider": "anthropic", "model": "model-a", "approval": "yolo"});
    let mut sidecar = elsewhere.sidecar();
    sidecar.ok("session/create", json!({"sessionId": "s", "config": config, "cwd": home.path("")}));
    sidecar.append("s", &[user("hello")]);
    ok(&home, &["import", elsewhere.database().to_str().unwrap()]);
    install(&home, "claude");

    let resume = ["resume", "s", "--in", "claude"];
    assert!(refusal(&home, &resume[..2]).starts_with("the session came from no agent that can resume it; choose one"));
    let needed =
        "approval \"yolo\" needs the user's consent; resume with --accept approval, or with another --approval";
    assert_eq!(refusal(&home, &resume), needed);
    let invalid = refusal(&home, &[&resume[..], &["--approval", "bold"]].concat());
    let why = "approval \"bold\" is not one of interactive, auto or yolo";
    assert_eq!(invalid, format!("the config cannot be used: {why}; resume with another --approval"));
    #[cfg(unix)] // It needs a pseudo-terminal.
    assert_eq!(Pty::run(command(&home, &resume)).shows("Allow that? [y/N]").press("\n").ends().code(), Some(1));
    assert!(!home.path(".claude").exists());

    #[cfg(unix)] // It needs a pseudo-terminal.
    Pty::run(command(&home, &resume)).shows("Allow that? [y/N]").press("y\n").shows("bypassPermissions");
    #[cfg(windows)]
    ok(&home, &[&resume[..], &["--accept", "approval"]].concat());
    assert!(run(&home, &resume).out.contains("--permission-mode bypassPermissions"));
    assert!(ok(&home, &[&resume[..], &["--approval", "auto"]].concat()).contains("--permission-mode acceptEdits"));
}

#[test]
fn the_last_session_needs_no_import_and_its_new_turns_come_back_when_the_agent_exits() {
    let home = Home::new();
    assert_eq!(refusal(&home, &["show", "--last"]), "there is no session yet, here or in an agent's folder");
    claude_session(&home, &["hello", "hi"]);
    assert!(refusal(&home, &["resume", "--last", "--in", "codex"]).starts_with("`codex` is not on the PATH"));
    assert_eq!(json_of(&home, &["list"])["sessions"], json!([]));

    let turn = json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": "in codex"}});
    // Ctrl-C reaches both processes, and is the agent's business.
    let script = if cfg!(windows) {
        write(home.path("turn"), format!("{turn}\n"));
        r#"for /r "%USERPROFILE%\.codex" %%f in (*.jsonl) do type "%USERPROFILE%\turn" >> "%%f""#.to_owned()
            + "\r\nexit 7"
    } else {
        format!("for file in $HOME/.codex/sessions/*/*/*/*; do echo '{turn}' >> $file; done; kill -INT $PPID; exit 7")
    };
    install_script(&home, "codex", &script);
    let ran = run(&home, &["resume", "--last", "--in", "codex"]);
    let id = json_of(&home, &["list"])["sessions"][0]["sessionId"].as_str().unwrap().to_owned();
    let told = format!(
        "session: {}  hello  {}\nsize: about 113 tokens, of at most 116.3k\n\
         lost: anthropic/model-a may not be available in Codex, so the agent's default model is used\n",
        &id[..8],
        native("~/shop")
    );
    assert_eq!((ran.code, ran.err), (7, told));
    assert_eq!(texts(&home.sidecar().window(&id)), ["hello", "hi", "in codex"]);

    let again = json_of(&home, &["resume", &id]);
    assert_eq!((&again["agent"], &again["files"]), (&json!("codex"), &json!([])));
    for native in [claude::ID, &again["nativeId"].as_str().unwrap()[..13]] {
        assert_eq!(json_of(&home, &["show", native])["session"]["sessionId"], id);
    }
}

#[test]
fn the_last_session_of_a_folder_may_be_one_that_was_moved_there() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    let new = home.path("new");
    std::fs::create_dir(&new).unwrap();
    let moved = json_of(&home, &["resume", claude::ID, "--cwd", new.to_str().unwrap()]);
    home.sidecar().ok("session/create", json!({"sessionId": "later", "cwd": home.path("elsewhere")}));

    let last = finish(command(&home, &["resume", "--last", "--json"]).current_dir(&new));
    let last: Value = serde_json::from_str(&last.out).unwrap();
    assert_eq!((&last["sessionId"], &last["resume"]["cwd"]), (&moved["sessionId"], &json!(new)));
}

#[cfg(unix)] // It needs signals.
#[test]
fn a_request_to_stop_is_passed_on_to_the_agent() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    install_script(&home, "claude", "trap 'exit 9' TERM; kill -TERM $PPID; while :; do :; done");
    assert_eq!(run(&home, &["resume", claude::ID]).code, 9);
}

#[test]
fn at_an_entry_a_fork_is_resumed() {
    let home = Home::new();
    claude_session(&home, &["one", "two", "three", "four"]);
    let shown = json_of(&home, &["show", claude::ID]);
    let (id, entry) = (shown["session"]["sessionId"].as_str().unwrap(), shown["entries"][1]["id"].as_str().unwrap());
    assert_eq!(refusal(&home, &["resume", id, "--at", "zz", "--print"]), "no entry's id starts with zz");
    let fork = json_of(&home, &["resume", id, "--at", &entry[..6]])["sessionId"].take();
    assert_eq!(texts(&home.sidecar().window(fork.as_str().unwrap())), ["one", "two"]);
    assert_eq!(home.sidecar().get(id), shown["session"]);
}

#[test]
fn the_installed_version_decides_what_is_written() {
    let home = Home::new();
    claude_session(&home, &["hello", "hi"]);
    let id = import_all(&home);
    install_script(&home, "opencode", "echo opencode v3.0.1");
    let refused = refusal(&home, &["resume", &id, "--in", "opencode"]);
    assert_eq!(refused, "opencode 3 is installed, and Threadkeep can write only for versions 1 and 2");
    assert!(!home.path(".local/share/opencode").exists());

    for (version, import) in [("1.19.5", "opencode import "), ("opencode v2.2.5", "opencode session import ")] {
        install_script(&home, "opencode", &format!("echo {version}"));
        assert!(ok(&home, &["resume", &id, "--in", "opencode", "--print"]).contains(import), "{version}");
    }
    for (version, has_flag) in [("0.73.1", false), ("1.10.0", true)] {
        install_script(&home, "pi", &format!("echo {version}"));
        let command = ok(&home, &["resume", &id, "--in", "pi", "--sandbox", "readOnly", "--print"]);
        assert_eq!(command.contains("--no-mcp"), has_flag, "{version}");
    }
}
