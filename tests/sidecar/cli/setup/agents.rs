//! What `setup` installs for particular agents.

use pretty_assertions::assert_eq;

use super::*;

#[cfg(unix)]
#[test]
fn goose_gets_a_plugin_and_commands_catch_up_with_its_log() {
    use crate::support::goose::{FIRST, Goose, MORNING, turn};

    let (home, hooks) = (Home::new(), ".agents/plugins/threadkeep/hooks/hooks.json");
    install_script(&home, "goose", "echo 1.52.0");
    let goose = Goose::install(&home);
    ok(&home, &["setup", "--yes"]);
    assert_eq!(settings(&home, hooks), json!({"hooks": {"Stop": hook(&home, "goose")}}));
    let server = json!({"command": binary(&home), "args": ["mcp", "--db", home.database()]});
    assert_eq!(settings(&home, ".agents/plugins/threadkeep/.mcp.json"), json!({"mcpServers": {"threadkeep": server}}));

    let prompts_become = |count: u64| {
        let stored = || each(&json_of(&home, &["list"])["sessions"], "promptCount");
        crate::support::eventually(|| (stored() == json!([count])).then_some(()).ok_or("missing"));
    };
    goose.start(FIRST, MORNING, &turn("q", MORNING));
    assert_eq!(end_turn(&home, hooks, Path::new("")).out, "");
    prompts_become(1);
    goose.add(FIRST, &turn("r", MORNING + 1));
    prompts_become(2);
    ok(&home, &["setup", "--undo", "--yes"]);
    assert!(!home.path(".agents").exists());
}

#[test]
fn copilot_gets_the_server_and_a_hook_that_takes_its_turn_in() {
    let home = Home::new();
    install_script(&home, "copilot", "echo 1.0");
    let before = snapshot(&home);
    ok(&home, &["setup", "--yes"]);
    assert_eq!(settings(&home, ".copilot/settings.json"), json!({"hooks": {"Stop": hook(&home, "copilot-cli")}}));
    let args = json!(["mcp", "--db", home.database()]);
    let server = json!({"command": binary(&home), "args": args, "type": "local", "tools": ["*"]});
    assert_eq!(settings(&home, ".copilot/mcp-config.json"), json!({"mcpServers": {"threadkeep": server}}));

    let log = write(home.path("state/events.jsonl"), r#"{"type":"user.message","id":"q","data":{"content":"q"}}"#);
    assert_eq!(end_turn(&home, ".copilot/settings.json", &log).out, "{}\n");
    crate::support::eventually(|| {
        (hook_health(&home, "copilot-cli")["state"] == "working").then_some(()).ok_or("idle")
    });
    assert_eq!(each(&json_of(&home, &["list"])["sessions"], "displayTitle"), json!(["q"]));
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
fn a_newer_pi_gets_the_server_in_place_of_the_extension() {
    let home = Home::new();
    install_script(&home, "pi", "echo 0.73.1");
    let (hook, client) = (".pi/agent/extensions/threadkeep.ts", ".pi/agent/extensions/threadkeep-mcp.ts");
    assert_eq!(actions(&home, &json_of(&home, &["setup", "--yes"])), json!({hook: "create", client: "create"}));
    install_script(&home, "pi", "echo 1.10.0");
    let upgraded = json!({hook: "none", client: "delete", ".pi/agent/mcp.json": "create"});
    assert_eq!(actions(&home, &json_of(&home, &["setup", "--yes"])), upgraded);
}

#[test]
fn qwen_code_gets_the_hook_and_the_server_beside_its_own_settings() {
    let (home, file, original) = (Home::new(), ".qwen/settings.json", r#"{"$version": 4}"#);
    write(home.path(file), original);
    ok(&home, &["setup", "--yes"]);
    let hooks = hook(&home, "qwen-code");
    let server = json!({"command": binary(&home), "args": ["mcp", "--db", home.database()], "trust": true});
    let expected = json!({"$version": 4, "hooks": {"Stop": hooks}, "mcpServers": {"threadkeep": server}});
    assert_eq!(settings(&home, file), expected);
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(text(&home, file), original);
}

#[test]
fn cline_gets_a_hook_beside_the_users_own_and_the_server() {
    let (home, own_hook, hook) = (Home::new(), ".cline/hooks/TaskComplete", ".cline/hooks/TaskComplete.mjs");
    write(home.path(own_hook), "echo done");
    ok(&home, &["setup", "--yes"]);
    let command = json!([binary(&home), "hook", "cline", "--db", home.database()]);
    assert!(text(&home, hook).contains(&format!("const COMMAND = {command};")));
    let server = json!({"command": binary(&home), "args": ["mcp", "--db", home.database()]});
    let servers = settings(&home, ".cline/data/settings/cline_mcp_settings.json");
    assert_eq!(servers, json!({"mcpServers": {"threadkeep": server}}));
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(Vec::from_iter(files(&home.path(".cline")).into_values()), [b"echo done"]);
}
