//! `threadkeep setup`, its undo, its offer, and what `doctor` says of the hooks.

mod agents;
mod settings_files;

use std::collections::BTreeMap;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

#[cfg(unix)]
use super::pty::Pty;
use super::{Ran, claude_session, command, finish, install_script, json_of, ok, run};
use crate::support::{Home, each, files, native, pick, plain, write};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";

fn home_with_agents() -> Home {
    let home = Home::new();
    for (program, version) in
        [("claude", "2.1"), ("codex", "0.1"), ("gemini", "0.7"), ("pi", "1.1"), ("opencode", "1.9")]
    {
        install_script(&home, program, &format!("echo {version}"));
    }
    home
}

fn text(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap()
}

fn settings(home: &Home, file: &str) -> Value {
    serde_json::from_str(&text(home, file)).unwrap()
}

fn binary(home: &Home) -> String {
    plain(home.command().get_program().as_ref()).to_str().unwrap().to_owned()
}

fn hook(home: &Home, agent: &str) -> Value {
    let never_fail = if cfg!(windows) { "; exit 0" } else { " || true" };
    let mut hook =
        json!({"type": "command", "command": hook_call(&binary(home), agent, &home.database()) + never_fail});
    if cfg!(windows) && ["claude-code", "qwen-code"].contains(&agent) {
        hook["shell"] = json!("powershell");
    }
    json!([{"hooks": [hook]}])
}

fn hook_call(program: &str, agent: &str, database: &Path) -> String {
    if cfg!(windows) {
        format!("& '{program}' hook {agent} --db '{}'", database.display())
    } else {
        format!("{} hook {agent} --db {}", shell_words::quote(program), database.display())
    }
}

/// Every file and folder of the home, without the database's.
fn snapshot(home: &Home) -> BTreeMap<PathBuf, Option<String>> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![home.path("")]);
    while let Some(path) = waiting.pop() {
        let below = fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path());
        waiting.extend(below.filter(|it| *it != home.path("state")));
        let content = fs::read(&path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        found.insert(path, content);
    }
    found
}

/// Each file of a report with its action, by its path in the home.
fn actions(home: &Home, report: &Value) -> Value {
    let files = report["agents"].as_array().unwrap().iter().flat_map(|agent| agent["files"].as_array().unwrap());
    let name =
        |file: &Value| file["path"].as_str().unwrap().replace(&native(&format!("{}/", home.path("").display())), "");
    // A path with both kinds of slash gets a name that no test expects.
    files
        .map(|file| {
            (
                Vec::from_iter(name(file).split(std::path::MAIN_SEPARATOR).map(|it| it.replace('/', "?"))).join("/"),
                file["action"].clone(),
            )
        })
        .collect()
}

fn hook_health(home: &Home, agent: &str) -> Value {
    let findings: Value = serde_json::from_str(&run(home, &["doctor", "--json"]).out).unwrap();
    findings["hooks"].as_array().unwrap().iter().find(|hook| hook["agent"] == agent).unwrap().clone()
}

/// Wine has no PowerShell, so on Windows the test takes the words out of their quotes itself.
fn words_to_run(hook: &str) -> Vec<String> {
    if cfg!(unix) {
        return ["/bin/sh", "-c", hook].map(String::from).to_vec();
    }
    let call = hook.strip_prefix("& ").unwrap().strip_suffix("; exit 0").unwrap();
    let word = regex::Regex::new("'((?:[^'’]|''|’’)*)'|([a-z-]+)").unwrap();
    word.captures_iter(call).map(|found| found.extract::<1>().1[0].replace("''", "'").replace("’’", "’")).collect()
}

/// Runs Claude Code's hook as that agent does.
fn end_turn(home: &Home, settings_file: &str, transcript: &Path) -> Ran {
    let hook = settings(home, settings_file)["hooks"]["Stop"][0]["hooks"][0]["command"].clone();
    let input = write(home.path("state/input"), json!({"transcript_path": transcript}).to_string());
    let words = words_to_run(hook.as_str().unwrap());
    let mut shell = home.command_of(words[0].as_ref());
    shell.env_remove("THREADKEEP_DB").args(&words[1..]).stderr(Stdio::piped());
    finish(shell.stdin(fs::File::open(input).unwrap()))
}

#[test]
fn every_agent_gets_the_hook_and_the_server_once_and_an_undo_leaves_nothing() {
    let home = home_with_agents();
    claude_session(&home, &["hello", "hi"]);
    let before = snapshot(&home);

    let report = json_of(&home, &["setup", "--yes"]);
    let created = json!({
        CLAUDE: "create", ".claude.json": "create", ".codex/hooks.json": "create", CODEX: "create", GEMINI: "create",
        ".pi/agent/extensions/threadkeep.ts": "create", ".pi/agent/mcp.json": "create",
        ".config/opencode/plugins/threadkeep.js": "create", ".config/opencode/opencode.json": "create",
        ".config/opencode/.npmrc": "create",
    });
    assert_eq!(actions(&home, &report), created);
    assert_eq!(each(&report["imported"][0]["sessions"], "status"), json!(["created"]));
    assert_eq!(
        report["agents"][1]["advice"],
        json!(["the hook is not trusted yet: start Codex, type /hooks, and trust it"])
    );

    let (program, args) = (binary(&home), json!(["mcp", "--db", home.database()]));
    let server = |key: &str, value: Value| json!({"threadkeep": {"command": program, "args": args, key: value}});
    let allowed = json!({"allow": ["mcp__threadkeep"]});
    assert_eq!(settings(&home, CLAUDE), json!({"hooks": {"Stop": hook(&home, "claude-code")}, "permissions": allowed}));
    assert_eq!(settings(&home, ".claude.json"), json!({"mcpServers": server("type", json!("stdio"))}));
    assert_eq!(settings(&home, ".codex/hooks.json"), json!({"hooks": {"Stop": hook(&home, "codex")}}));
    let database = home.database().display().to_string();
    let in_toml = |path: &str| toml::Value::from(path);
    assert_eq!(
        text(&home, CODEX),
        format!(
            "[mcp_servers.threadkeep]\ncommand = {}\nargs = [\"mcp\", \"--db\", {}]\n",
            in_toml(&program),
            in_toml(&database)
        )
    );
    let gemini =
        json!({"hooks": {"AfterAgent": hook(&home, "gemini-cli")}, "mcpServers": server("trust", json!(true))});
    assert_eq!(settings(&home, GEMINI), gemini);
    assert_eq!(settings(&home, ".pi/agent/mcp.json"), json!({"mcpServers": server("exposure", json!("direct"))}));
    let local = json!({"type": "local", "command": [program, "mcp", "--db", database]});
    assert_eq!(settings(&home, ".config/opencode/opencode.json"), json!({"mcp": {"threadkeep": local}}));

    let installed = snapshot(&home);
    let again = actions(&home, &json_of(&home, &["setup", "--yes"]));
    assert_eq!(again, created.as_object().unwrap().keys().map(|file| (file, "none")).collect::<Value>());
    assert_eq!(snapshot(&home), installed);

    for _ in 0..2 {
        ok(&home, &["setup", "--undo", "--yes"]);
        assert_eq!(snapshot(&home), before);
    }
    assert_eq!(each(&json_of(&home, &["list"])["sessions"], "displayTitle"), json!(["hello"]));
}

#[test]
fn without_consent_it_shows_the_plan_and_changes_nothing() {
    let home = Home::new();
    write(home.path(CLAUDE), "{}");
    let before = files(&home.path(""));
    let ran = run(&home, &["setup"]);
    let plan = [
        "AGENT        ACTION  FILE                     FOR",
        "Claude Code  edit    ~/.claude/settings.json  hook, permission",
        "Claude Code  create  ~/.claude.json           MCP server",
    ]
    .map(native);
    assert_eq!((ran.code, ran.out.lines().take(3).collect::<Vec<_>>()), (1, plan.iter().map(String::as_str).collect()));
    assert_eq!(ran.err, "threadkeep: nothing was changed, because there is no terminal to ask on; add --yes\n");
    let planned: Value = serde_json::from_str(&run(&home, &["setup", "--json"]).out).unwrap();
    assert_eq!(pick(&planned, &["applied", "imported"]), json!({"applied": false, "imported": null}));
    #[cfg(unix)] // It needs a pseudo-terminal.
    assert!(!Pty::run(command(&home, &["setup"])).shows("Go ahead?").press("n\n").ends().success());
    assert_eq!(files(&home.path("")), before);
}

#[test]
fn the_agents_variables_and_awkward_paths_are_honoured() {
    let home = home_with_agents();
    // Windows allows neither in a name.
    let awkward = |name: &str| if cfg!(windows) { name.replace(['"', '\\'], "’") } else { name.to_owned() };
    let (before, moved) = (snapshot(&home), home.path(&awkward("it's \"here\"")));
    let database = home.path(&awkward("state/my $HOME's `best` \\ \"one\".db"));
    let settings = home.settings_file().strip_prefix(home.path("")).unwrap().to_owned();
    let mut setup = command(&home, &["setup", "--yes", "--config", settings.to_str().unwrap(), "--db"]);
    for variable in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME"] {
        setup.env(variable, moved.join(variable));
    }
    assert_eq!(finish(setup.arg(&database)).code, 0);
    let written = [
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CLAUDE_CONFIG_DIR/settings.json",
        "CODEX_HOME/config.toml",
        "CODEX_HOME/hooks.json",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "PI_CODING_AGENT_DIR/extensions/threadkeep.ts",
        "PI_CODING_AGENT_DIR/mcp.json",
        "XDG_CONFIG_HOME/opencode/.npmrc",
        "XDG_CONFIG_HOME/opencode/opencode.json",
        "XDG_CONFIG_HOME/opencode/plugins/threadkeep.js",
    ];
    assert_eq!(Vec::from_iter(files(&moved).into_keys()), written.map(PathBuf::from));
    let codex: Value = toml::from_str(&fs::read_to_string(moved.join("CODEX_HOME/config.toml")).unwrap()).unwrap();
    let args = json!(["mcp", "--db", database, "--config", home.settings_file()]);
    let env = json!({"XDG_CONFIG_HOME": moved.join("XDG_CONFIG_HOME")});
    assert_eq!(codex["mcp_servers"]["threadkeep"], json!({"command": binary(&home), "args": args, "env": env}));

    let transcript = write(home.path("state/a.jsonl"), crate::support::claude::chat(&["hello"]));
    assert_eq!(end_turn(&home, &awkward("it's \"here\"/CLAUDE_CONFIG_DIR/settings.json"), &transcript).out, "{}\n");
    super::eventually(|| {
        let listed = json_of(&home, &["list", "--db", database.to_str().unwrap()]);
        if each(&listed["sessions"], "displayTitle") == json!(["hello"]) { Ok(()) } else { Err(listed) }
    });

    // Neither the variables nor the database have to be named again.
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
fn a_binary_that_has_moved_fails_no_agent_and_is_repaired() {
    let home = home_with_agents();
    write(home.path(CLAUDE), "{ }");
    let (before, old) = (snapshot(&home), home.path("old binary.exe"));
    // A file that this process has written may still be open in a child that another test is starting.
    #[cfg(unix)]
    assert!(std::process::Command::new("cp").arg(binary(&home)).arg(&old).status().unwrap().success());
    #[cfg(windows)]
    fs::copy(binary(&home), &old).unwrap();
    assert_eq!(finish(home.command_of(&old).args(["setup", "--yes"]).env("PATH", home.path("bin"))).code, 0);
    fs::remove_file(&old).unwrap();

    #[cfg(unix)] // It needs the shell.
    assert_eq!(end_turn(&home, CLAUDE, Path::new("/absent")).code, 0);
    let problem = format!("{} is gone; `threadkeep setup` repairs the hook", old.display());
    assert_eq!(pick(&hook_health(&home, "pi"), &["state", "problem"]), json!({"state": "broken", "problem": problem}));
    assert_eq!(run(&home, &["doctor"]).code, 1);

    ok(&home, &["setup", "--yes"]);
    assert_eq!(settings(&home, CLAUDE)["hooks"]["Stop"], hook(&home, "claude-code"));
    assert_eq!(
        snapshot(&home).into_iter().find(|(_, text)| text.as_ref().is_some_and(|it| it.contains("old binary"))),
        None
    );
    ok(&home, &["doctor"]);
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
fn doctor_says_whether_each_hook_works_and_when_it_last_ran() {
    let home = home_with_agents();
    let state = |agent| hook_health(&home, agent)["state"].clone();
    assert_eq!(state("claude-code"), "notInstalled");
    ok(&home, &["setup", "--yes"]);
    assert_eq!([state("claude-code"), state("codex")], ["notRunYet", "blocked"]);

    end_turn(&home, CLAUDE, &write(home.path("a.jsonl"), "nonsense\n"));
    let failed =
        super::eventually(|| Some(hook_health(&home, "claude-code")).filter(|it| it["state"] == "broken").ok_or(()));
    assert!(
        failed["problem"]
            .as_str()
            .unwrap()
            .starts_with(&format!("its last run failed: {}", home.path("a.jsonl").display()))
    );
    end_turn(&home, CLAUDE, &claude_session(&home, &["hello"]));
    let mended = hook_health(&home, "claude-code");
    assert_eq!(
        pick(&mended, &["state", "lastFailure"]),
        json!({"state": "working", "lastFailure": failed["lastFailure"]})
    );
    let minute = mended["lastRunAt"].as_str().unwrap()[..16].replace('T', " ");
    assert!(
        ok(&home, &["doctor"]).contains(&format!("claude-code  works      {minute}\ncodex        blocked    never\n"))
    );

    let turn_off = |file: &str, setting: &str| write(home.path(file), text(&home, file).replacen('{', setting, 1));
    turn_off(CLAUDE, r#"{"disableAllHooks": true,"#);
    turn_off(GEMINI, r#"{/* no */ "hooksConfig": {"enabled": false},"#);
    assert_eq!([state("claude-code"), state("gemini-cli")], ["blocked", "blocked"]);
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_bare_first_start_offers_setup_once() {
    for (answer, is_set_up) in [("y\n", true), ("n\n", false)] {
        let home = Home::new();
        write(home.path(CLAUDE), "{}");
        let mut first = Pty::run(command(&home, &[]));
        first.shows("Go ahead?").press(answer);
        if is_set_up {
            first.shows("Press Enter").press("\n");
        }
        assert!(first.shows("Sessions").press("\x1b").ends().success());
        assert_eq!(text(&home, CLAUDE).contains("hook claude-code"), is_set_up);
        assert!(Pty::run(command(&home, &[])).shows("Sessions").press("\x1b").ends().success());
    }
}

#[cfg(unix)] // It needs a pseudo-terminal.
#[test]
fn a_user_who_has_sessions_is_only_told_of_setup() {
    let home = Home::new();
    claude_session(&home, &["hello"]);
    super::import_all(&home);
    let mut screen = Pty::run(command(&home, &[]));
    assert!(screen.shows("▸ hello").press("\x1b").ends().success());
    screen.shows("note: `threadkeep setup` keeps");
}
