//! The validated restore: a switch is whole, or it does not happen.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Home, Sidecar, config, each, pick, user, with, write};

fn risky() -> Value {
    with(config(), json!({"approval": "yolo", "sandbox": "fullAccess", "baseUrl": "https://gateway.example/v1"}))
}

/// Gives `sidecar` a session that was made on another machine.
fn import_with(sidecar: &mut Sidecar, id: &str, config: Value) {
    let mut elsewhere = Sidecar::start();
    elsewhere.ok("session/create", json!({"sessionId": id, "config": config, "bindings": {"empty": ""}}));
    sidecar.ok("session/import", json!({"content": elsewhere.bundle(id)}));
}

/// All that a switch could change.
fn state(sidecar: &mut Sidecar) -> Value {
    json!({
        "active": sidecar.ok("session/active", json!({})),
        "sessions": sidecar.list(json!({})),
        "target": sidecar.get("target"),
        "rows": sidecar.home.query("SELECT * FROM sessions ORDER BY id"),
        "local": [sidecar.home.query("SELECT * FROM consents"), sidecar.home.query("SELECT * FROM last_sessions")],
    })
}

#[test]
fn every_refusal_names_all_its_problems_and_changes_nothing() {
    let invalid = |fields: &[&str]| json!([&["invalidConfig"], fields].concat());
    let override_with = |overrides: Value| json!({"overrides": overrides});
    let declared = json!({"providers": [{"id": "anthropic", "models": ["model-a"]}], "maxApproval": "auto", "maxSandbox": "readOnly"});
    let (any, none) = (json!({}), json!({}));
    let all_wrong =
        json!({"provider": 1, "model": "", "approval": "ask", "baseUrl": "x", "maxSteps": 1.5, "sandbox": "disabled"});
    let cases = [
        (&any, config(), json!({"sessionId": "nope"}), json!(["notFound"])),
        (&any, config(), json!({"expectedHead": "0".repeat(64)}), json!(["conflict"])),
        (&any, config(), json!({"accept": ["yolo"]}), json!(["invalidParams", "accept[0]"])),
        (&any, Value::Null, none.clone(), invalid(&["provider", "model", "approval"])),
        (&any, config(), override_with(json!({"provider": "Anthropic"})), invalid(&["provider"])),
        (&any, config(), override_with(json!({"model": " "})), invalid(&["model"])),
        (&any, config(), override_with(json!({"model": "model-b", "approval": null})), invalid(&["approval"])),
        (&any, config(), override_with(json!({"baseUrl": "ftp://host"})), invalid(&["baseUrl"])),
        (&any, config(), override_with(json!({"baseUrl": "https://me:pw@host"})), invalid(&["baseUrl"])),
        (&any, config(), override_with(json!({"baseUrl": "https://host/?api_key=k"})), invalid(&["baseUrl"])),
        (&any, config(), override_with(json!({"maxSteps": -1})), invalid(&["maxSteps"])),
        (&any, config(), override_with(json!({"maxSteps": "30"})), invalid(&["maxSteps"])),
        (&any, config(), override_with(json!({"settings": {"a": [{"authToken": "t"}]}})), invalid(&["settings"])),
        (
            &any,
            config(),
            override_with(all_wrong),
            invalid(&["provider", "model", "approval", "baseUrl", "maxSteps", "sandbox"]),
        ),
        (&declared, with(config(), json!({"provider": "openai"})), none.clone(), invalid(&["provider"])),
        (&declared, with(config(), json!({"model": "model-b"})), none.clone(), invalid(&["model"])),
        (&declared, risky(), json!({"accept": ["approval", "sandbox"]}), invalid(&["approval", "sandbox", "baseUrl"])),
        (&any, risky(), none.clone(), json!(["consentRequired", "approval", "baseUrl", "sandbox"])),
        (
            &any,
            risky(),
            json!({"accept": ["approval"], "overrides": {"baseUrl": null}}),
            json!(["consentRequired", "sandbox"]),
        ),
        (
            &any,
            risky(),
            json!({"accept": ["approval", "baseUrl", "sandbox"], "requireBindings": ["staffId", "empty"]}),
            json!(["missingBinding", "bindings.staffId", "bindings.empty"]),
        ),
    ];
    for (host, stored, params, expected) in cases {
        let mut sidecar = Sidecar::fresh().initialized(json!({"host": host}));
        import_with(&mut sidecar, "target", stored);
        sidecar.create("current", &[]);
        sidecar.ok("session/switch", json!({"sessionId": "current"}));

        let before = state(&mut sidecar);
        assert_eq!(sidecar.refusal("session/switch", with(json!({"sessionId": "target"}), params)), expected);
        assert_eq!(state(&mut sidecar), before, "{expected}");
    }
}

#[test]
fn a_switch_whose_commit_fails_changes_nothing() {
    let mut sidecar = Sidecar::start();
    sidecar.create("target", &[]);
    sidecar.home.query("CREATE TRIGGER fail BEFORE INSERT ON last_sessions BEGIN SELECT raise(ABORT, 'no room'); END");
    let before = state(&mut sidecar);
    let params = json!({"sessionId": "target", "overrides": {"approval": "yolo"}});
    assert_eq!(sidecar.refusal("session/switch", params), json!(["storage"]));
    assert_eq!(state(&mut sidecar), before);
}

#[test]
fn a_dry_run_answers_like_a_switch_and_changes_nothing() {
    let mut sidecar = Sidecar::start();
    import_with(&mut sidecar, "target", risky());
    let params = json!({"sessionId": "target", "accept": ["approval", "sandbox"], "overrides": {"baseUrl": null}});
    let before = state(&mut sidecar);
    let dry = sidecar.ok("session/switch", with(params.clone(), json!({"dryRun": true})));
    assert_eq!(state(&mut sidecar), before);
    assert_eq!(dry, with(sidecar.ok("session/switch", params), json!({"session": before["target"]})));
}

#[test]
fn consent_is_given_once_for_a_session_field_and_value() {
    let (mut here, mut there) = (Sidecar::start(), Sidecar::start());
    let switch = json!({"sessionId": "s"});
    there.ok("session/create", json!({"sessionId": "s", "config": risky()}));
    there.ok("session/switch", switch.clone());

    here.ok("session/import", json!({"content": there.bundle("s")}));
    here.ok("session/switch", json!({"sessionId": "s", "accept": ["approval", "baseUrl", "sandbox"]}));
    let mut here = here.restart();
    assert_eq!(here.ok("session/switch", switch.clone())["config"], risky());

    there.ok("session/switch", json!({"sessionId": "s", "overrides": {"baseUrl": "https://other.example"}}));
    here.ok("session/import", json!({"content": there.bundle("s")}));
    assert_eq!(here.refusal("session/switch", switch), json!(["consentRequired", "baseUrl"]));
    import_with(&mut here, "another", risky());
    assert_eq!(here.refusal("session/switch", json!({"sessionId": "another"}))[0], "consentRequired");
}

#[test]
fn overrides_repair_a_config_for_good() {
    let mut sidecar = Sidecar::start();
    import_with(&mut sidecar, "s", Value::Null);
    let switched = sidecar.ok("session/switch", json!({"sessionId": "s", "overrides": risky()}));
    assert_eq!(sidecar.ok("session/active", json!({})), json!({"sessionId": "s", "config": risky()}));
    assert_eq!(sidecar.moved("s").get("s")["config"], risky());

    let mut sidecar = sidecar.restart();
    let saved: Value = risky().as_object().unwrap().keys().map(|field| (field.clone(), "saved")).collect();
    assert_eq!(sidecar.ok("session/switch", json!({"sessionId": "s"})), with(switched, json!({"origins": saved})));
    sidecar.ok("session/patch", json!({"sessionId": "s", "config": config()}));
    assert_eq!(sidecar.ok("session/active", json!({})), json!({"sessionId": "s", "config": config()}));
}

#[test]
fn bindings_plans_and_persona_come_back_after_a_kill() {
    let mut sidecar = Sidecar::start();
    let given = json!({
        "persona": "reviewer", "bindings": {"staffId": "st-7", "goalId": "g 1"},
        "plans": [{"planId": "p", "phase": "apply", "state": "applied"}],
    });
    sidecar.ok("session/create", with(json!({"sessionId": "s", "config": config()}), given.clone()));
    sidecar.append("s", &[user("u")]);
    let home = sidecar.home.clone();
    drop(sidecar);

    for (host, prefix) in [(json!({}), "THREADKEEP_"), (json!({"envPrefix": "BOBBIT_"}), "BOBBIT_")] {
        let mut sidecar = home.spawn(home.command()).initialized(json!({"host": host}));
        let switched = sidecar.ok("session/switch", json!({"sessionId": "s", "requireBindings": ["staffId"]}));
        assert_eq!(pick(&switched["session"], &["persona", "bindings", "plans"]), given);
        let env = [("SESSION_ID", "s"), ("STAFF_ID", "st-7"), ("GOAL_ID", "g 1")];
        assert_eq!(
            switched["env"],
            env.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value)).collect::<Value>()
        );
    }
}

#[test]
fn a_switch_warns_of_what_the_user_may_not_expect() {
    let providers = json!([{"id": "anthropic"}, {"id": "forgetful", "canResume": false}]);
    let mut sidecar = Sidecar::fresh().initialized(json!({"host": {"providers": providers}}));
    let strict = with(config(), json!({"sandbox": "readOnly"}));
    let loose = with(risky(), json!({"provider": "forgetful"}));
    sidecar.ok("session/create", json!({"sessionId": "strict", "config": strict, "cwd": sidecar.home.path("")}));
    sidecar.ok("session/create", json!({"sessionId": "loose", "config": loose, "cwd": sidecar.home.path("gone")}));

    let mut warnings = |id| each(&sidecar.ok("session/switch", json!({"sessionId": id}))["warnings"], "kind");
    assert_eq!(warnings("loose"), json!(["cannotResume", "folderMissing"]));
    assert_eq!(warnings("strict"), json!([]));
    assert_eq!(warnings("loose"), json!(["approvalLoosened", "sandboxLoosened", "cannotResume", "folderMissing"]));
}

#[test]
fn the_last_session_is_offered_to_the_same_client_in_the_same_workspace() {
    let mut sidecar = Sidecar::fresh().initialized(json!({"workspace": "/w/shop"}));
    sidecar.create("s", &[]);
    sidecar.ok("session/switch", json!({"sessionId": "s"}));
    for (client, workspace, offered) in
        [("test", "/w/shop/", Some("s")), ("test", "/w/blog", None), ("other", "/w/shop", None)]
    {
        let mut next = sidecar.home.spawn(sidecar.home.command());
        let greeting = next.ok("initialize", json!({"clientInfo": {"name": client}, "workspace": workspace}));
        assert_eq!(greeting["lastSessionId"], json!(offered));
        assert_eq!(next.ok("session/active", json!({})), json!({"sessionId": null, "config": null}));
    }
}

#[test]
fn config_toml_extends_the_provider_list() {
    let home = Home::new();
    let mut command = home.command();
    command.env("THREADKEEP_CONFIG", write(home.path("config.toml"), "\nprovders = ['own']"));
    let mut sidecar = home.spawn(command);
    let error = sidecar.error("initialize", json!({"clientInfo": {"name": "test"}}));
    assert_eq!(error["data"], json!({"kind": "invalidSettings"}));
    assert!(error["message"].as_str().unwrap().contains("config.toml: line 2: unknown field `provders`"), "{error}");

    write(home.path("config.toml"), "providers = ['own']");
    let mut sidecar = sidecar.initialized(json!({}));
    for provider in ["own", "openai", "anthropic", "copilot", "kimi", "kimi-code", "kimi-code-anthropic", "google"] {
        let config = with(config(), json!({"provider": provider}));
        assert_eq!(sidecar.ok("session/create", json!({"config": config}))["session"]["config"], config);
    }
}
