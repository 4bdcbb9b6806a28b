//! `setup` and its undo keep all that the user has written in an agent's settings.

use pretty_assertions::assert_eq;

use super::*;

#[cfg(unix)] // It needs symbolic links and permissions.
#[test]
fn the_rest_of_each_file_stays_as_it_was() {
    let home = home_with_agents();
    let claude = "\u{feff}{\r\n\t\"z\": 1.50,\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"Read\"\r\n\t\t]\r\n\t}\r\n}";
    let gemini = "// mine\n{\n    \"hooks\": {\n        \"AfterAgent\": [\n            {\"hooks\": [{\"command\": \"say\"}]} // loud\n        ]\n    },\n    /* last */\n}\n";
    let codex = "# mine\r\nmodel   = 'a' # best\n\r\n[mcp_servers.other]\r\ncommand = \"x\"\r\n\r\n[tui]\r\nb = 1";
    let originals = [
        (CLAUDE, claude),
        (GEMINI, gemini),
        ("dotfiles/codex.toml", codex),
        (".claude.json", "{\n  \"half\": \"\\ud83d\",\n  \"key\": \"sk-of-the-user\",\n  \"mcpServers\": {}\n}"),
        (".codex/hooks.json", ""),
        (".config/opencode/opencode.jsonc", "{\n  // none yet\n}\n"),
        (".config/opencode/.npmrc", "fund=false"),
    ];
    originals.iter().for_each(|(file, text)| drop(write(home.path(file), text)));
    symlink("../dotfiles/codex.toml", home.path(CODEX)).unwrap();
    fs::set_permissions(home.path(CODEX), PermissionsExt::from_mode(0o640)).unwrap();
    let before = snapshot(&home);

    ok(&home, &["setup", "--yes"]);
    for (file, original) in originals {
        let edited = text(&home, file);
        let mut rest = edited.chars();
        assert!(edited.contains("threadkeep") && original.chars().all(|old| rest.any(|new| new == old)), "{edited}");
    }
    assert!(!text(&home, CLAUDE).replace("\r\n", "").contains('\n'));
    assert!(text(&home, CLAUDE).contains("\r\n\t\t\t\"Read\",\r\n\t\t\t\"mcp__threadkeep\"\r\n"));
    assert!(text(&home, CODEX).contains("command = \"x\"\r\n\r\n[mcp_servers.threadkeep]\r\n"));
    assert!(!text(&home, ".local/state/threadkeep/setup.json").contains("sk-of"));
    assert!(home.path(CODEX).is_symlink() && !home.path(".config/opencode/opencode.json").exists());
    assert_eq!(home.path(CODEX).metadata().unwrap().permissions().mode() & 0o777, 0o640);

    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!((snapshot(&home), home.path(CODEX).is_symlink()), (before, true));
}

#[test]
fn an_undo_keeps_what_the_user_has_changed_since() {
    let home = home_with_agents();
    write(home.path(CLAUDE), "{\n  \"hooks\": {},\n  \"permissions\": {\"allow\": [\"mcp__threadkeep\"]}\n}\n");
    write(home.path(CODEX), "model = \"a\"\n");
    ok(&home, &["setup", "--yes"]);
    let edit = |file: &str, old: &str, new: &str| write(home.path(file), text(&home, file).replacen(old, new, 1));
    edit(CLAUDE, "{\n", "{\n  \"model\": \"b\",\n");
    edit(CODEX, "\"a\"", "\"b\" # better");
    edit(GEMINI, "\"hooks\": [", "\"hooks\": [{\"command\": \"say\"},");
    edit(".pi/agent/mcp.json", "direct", "scripts");
    let script = edit(".pi/agent/extensions/threadkeep.ts", "2000", "3000");

    let ran = run(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(
        (ran.code, ran.err),
        (1, format!("left alone: {}: you have edited it; delete it yourself\n", script.display()))
    );
    assert_eq!(
        text(&home, CLAUDE),
        "{\n  \"model\": \"b\",\n  \"hooks\": {},\n  \"permissions\": {\"allow\": [\"mcp__threadkeep\"]}\n}\n"
    );
    assert_eq!(text(&home, CODEX), "model = \"b\" # better\n");
    assert_eq!(settings(&home, GEMINI), json!({"hooks": {"AfterAgent": [{"hooks": [{"command": "say"}]}]}}));
    assert!(!home.path(".pi/agent/mcp.json").exists());
}

#[test]
fn a_file_on_one_line_stays_on_one_line() {
    let home = home_with_agents();
    let original = r#"{"model":"a","hooks":{"AfterAgent":[{"hooks":[{"command":"say"}]}]},"mcpServers":{}}"#;
    write(home.path(GEMINI), original);
    ok(&home, &["setup", "--yes"]);
    let (hook, args) = (&hook(&home, "gemini-cli")[0], json!(["mcp", "--db", home.database()]));
    let server = format!(r#"{{"threadkeep":{{"command":{},"args":{args},"trust":true}}}}"#, json!(binary(&home)));
    let expected = original.replace("{}", &server).replace("]}]}", &format!("]}},{hook}]}}"));
    assert_eq!(text(&home, GEMINI), expected);

    write(home.path(GEMINI), expected.replace("model", "theme"));
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(text(&home, GEMINI), original.replace("model", "theme"));
}

#[test]
fn an_object_on_one_line_gets_our_entry_after_its_last_member() {
    let cases = [
        (r#"{"é":"\ud83d"}"#, r#"{"é":"\ud83d","mcpServers":{OURS}}"#),
        (r#"{ "x": 1, /* c */ }"#, r#"{ "x": 1, "mcpServers":{OURS}, /* c */ }"#),
        ("// c\n{\n  \"mcpServers\": { \"x\": {} }\n}", "// c\n{\n  \"mcpServers\": { \"x\": {}, OURS }\n}"),
    ];
    let ours = regex::Regex::new(r#""threadkeep":\{.*"stdio"\}"#).unwrap();
    for (before, after) in cases {
        let home = Home::new();
        write(home.path(CLAUDE), "{}");
        write(home.path(".claude.json"), before);
        ok(&home, &["setup", "--yes"]);
        assert_eq!(ours.replace(&text(&home, ".claude.json"), "OURS"), after);
    }
}

#[test]
fn toml_keeps_the_order_of_dotted_keys_and_a_comment_above_our_table() {
    let home = home_with_agents();
    let original = "features.a = true\n# best\nmodel = \"a\"\nfeatures.b = true\n";
    write(home.path(CODEX), original);
    ok(&home, &["setup", "--yes"]);
    let ours = text(&home, CODEX).strip_prefix(original).unwrap().to_owned();
    write(home.path(CODEX), format!("{original}# model = \"b\"\n{ours}"));
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(text(&home, CODEX), format!("{original}# model = \"b\"\n"));
}

#[test]
fn what_the_user_has_put_around_our_commands_is_kept() {
    let home = home_with_agents();
    let hooks = |event: &str, command: &str| json!({"hooks": {event: [{"hooks": [{"command": command}]}]}});
    let old = hook_call("/old", "claude-code", "/old.db".as_ref());
    write(home.path(CLAUDE), hooks("Stop", &format!("say; {old} && ring")).to_string());
    let own_hook = hooks("Stop", "nice \"$TOOL\" hook codex --db /old.db");
    write(home.path(".codex/hooks.json"), own_hook.to_string());
    let own_server = json!({"mcpServers": {"threadkeep": {"command": "nice", "args": ["/old", "mcp", "--db", "/a"]}}});
    write(home.path(".claude.json"), own_server.to_string());

    assert!(ok(&home, &["setup", "--yes"]).contains("hooks.json: your own command for the hook is kept as it is"));
    let command = || settings(&home, CLAUDE)["hooks"]["Stop"][0]["hooks"][0]["command"].clone();
    let ours = hook_call(&binary(&home), "claude-code", &home.database());
    assert_eq!(command(), format!("say; {ours} && ring"));

    write(home.path(CLAUDE), text(&home, CLAUDE).replace("say;", "sing;"));
    ok(&home, &["setup", "--undo", "--yes"]);
    assert_eq!(command(), if cfg!(windows) { "sing; $null && ring" } else { "sing; true && ring" });
    assert_eq!([settings(&home, ".codex/hooks.json"), settings(&home, ".claude.json")], [own_hook, own_server]);
}

#[test]
fn a_file_that_is_not_understood_is_left_alone_and_named() {
    let home = home_with_agents();
    let broken: [(&str, &[u8], &str); 7] = [
        (CLAUDE, b"{\"permissions\": {\"allow\": \"all\"}}", "its `permissions.allow` is not a list"),
        (".claude.json", b"{\"a\": 1 \"b\": 2}", "it is not valid JSON: Expected comma on line 1 column 8"),
        (".codex/hooks.json", b"[]", "it is not a JSON object"),
        (CODEX, b"mcp_servers = 1\n", "its `mcp_servers` is not an object"),
        (".pi/agent/extensions/threadkeep.ts", b"// mine", "it was not written by setup"),
        (".pi/agent/mcp.json", b"{\"caf\xe9\": 1}", "it is not UTF-8"),
        (GEMINI, b"{}", "it is read-only"),
    ];
    broken.iter().for_each(|(file, bytes, _)| drop(write(home.path(file), bytes)));
    let mut permissions = home.path(GEMINI).metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(home.path(GEMINI), permissions).unwrap();
    let own_server = r#"{"mcp": {"threadkeep": {"command": ["npx", "other"]}}}"#;
    write(home.path(".config/opencode/opencode.json"), own_server);

    let ran = run(&home, &["setup", "--yes"]);
    let named = broken.map(|(file, _, why)| format!("left alone: {}: {why}\n", home.path(file).display()));
    assert_eq!((ran.code, ran.err), (1, named.concat()));
    assert!(ran.out.contains("opencode.json: your own MCP server named threadkeep is kept as it is"));
    assert_eq!(hook_health(&home, "opencode")["state"], "notRunYet");
    ok(&home, &["setup", "--undo", "--yes"]);
    broken.iter().for_each(|(file, bytes, _)| assert_eq!(fs::read(home.path(file)).unwrap(), *bytes));
    assert_eq!(text(&home, ".config/opencode/opencode.json"), own_server);
}
