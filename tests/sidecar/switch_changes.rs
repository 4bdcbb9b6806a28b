//! What a switch tells a client of changes that it did not make, and the ways to answer.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::{Home, Sidecar, config, each, pick, user, with};

const GATEWAY: &str = "https://gateway.example/v1";

fn client(home: &Home, name: &str, host: Value) -> Sidecar {
    home.spawn(home.command()).initialized(json!({"clientInfo": {"name": name}, "host": host}))
}

fn switch(sidecar: &mut Sidecar, params: Value) -> Value {
    sidecar.ok("session/switch", with(json!({"sessionId": "s"}), params))
}

fn refusal(sidecar: &mut Sidecar, params: Value) -> Value {
    sidecar.refusal("session/switch", with(json!({"sessionId": "s"}), params))
}

/// Each as `kind field`.
fn warnings(result: &Value) -> Vec<String> {
    let text = |warning: &Value, key: &str| warning[key].as_str().unwrap_or_default().to_owned();
    let all = result["warnings"].as_array().into_iter().flatten();
    all.map(|warning| format!("{} {}", text(warning, "kind"), text(warning, "field")).trim_end().to_owned()).collect()
}

fn merge(sidecar: &mut Sidecar, patch: Value) -> Value {
    sidecar.ok("session/patch", with(json!({"sessionId": "s", "merge": true}), patch))
}

/// A home in which client `a` has switched to a strict session, and client `b` has since merged `change` into it.
fn changed_by_another(change: Value) -> Home {
    let home = Home::new();
    let mut a = client(&home, "a", json!({}));
    a.ok("session/create", json!({"sessionId": "s", "config": with(config(), json!({"sandbox": "readOnly"}))}));
    switch(&mut a, json!({}));
    merge(&mut client(&home, "b", json!({})), json!({"config": change}));
    home
}

#[test]
fn another_clients_change_warns_once_after_a_restart_too() {
    let cases: [(_, &[&str]); 6] = [
        (json!({"approval": "yolo", "baseUrl": GATEWAY}), &["approvalLoosened approval", "configChanged baseUrl"]),
        (json!({"sandbox": "workspaceWrite"}), &["sandboxLoosened sandbox"]),
        (json!({"sandbox": null}), &["sandboxLoosened sandbox"]),
        (json!({"provider": "openai"}), &["configChanged provider"]),
        (json!({"settings": {"tools": ["rm"]}}), &["configChanged settings"]),
        (json!({"model": "other", "maxSteps": 3}), &[]),
    ];
    for (change, expected) in cases {
        let home = changed_by_another(change);
        let mut a = client(&home, "a", json!({}));
        assert_eq!(warnings(&switch(&mut a, json!({"dryRun": true}))), expected);
        assert_eq!(warnings(&switch(&mut a, json!({}))), expected);
        assert_eq!(switch(&mut a, json!({}))["warnings"], json!([]));
        assert_eq!(switch(&mut client(&home, "b", json!({})), json!({}))["warnings"], json!([]));
    }
}

#[test]
fn a_host_that_confirms_a_field_is_refused_until_the_user_accepts_or_overrides_it() {
    let home = changed_by_another(json!({"approval": "yolo", "baseUrl": GATEWAY, "provider": "openai"}));
    let mut a = client(&home, "a", json!({"confirm": ["approval", "baseUrl"]}));
    assert_eq!(refusal(&mut a, json!({})), json!(["consentRequired", "approval", "baseUrl"]));
    assert_eq!(refusal(&mut a, json!({"accept": ["baseUrl"]})), json!(["consentRequired", "approval"]));
    assert_eq!(a.ok("session/active", json!({})), json!({"sessionId": null, "config": null}));

    let answers = json!({"accept": ["baseUrl"], "overrides": {"approval": "auto"}});
    assert_eq!(warnings(&switch(&mut a, answers)), ["configChanged provider"]);
    assert_eq!(switch(&mut a, json!({}))["warnings"], json!([]));
}

#[test]
fn neither_a_merging_patch_nor_a_fork_nor_a_rewind_takes_on_another_clients_change() {
    let home = changed_by_another(json!({}));
    let (mut a, mut b) = (client(&home, "a", json!({"confirm": ["approval"]})), client(&home, "b", json!({})));
    let active = switch(&mut a, json!({}))["config"].take();
    merge(&mut b, json!({"config": {"approval": "yolo"}}));
    b.append("s", &[user("unchecked")]);
    merge(&mut a, json!({"config": {"model": "other"}}));
    assert_eq!(a.ok("session/active", json!({}))["config"], with(active, json!({"model": "other"})));

    let refused = json!(["consentRequired", "approval"]);
    assert_eq!(refusal(&mut a, json!({})), refused);
    a.ok("session/fork", json!({"sessionId": "s", "newSessionId": "fork"}));
    assert_eq!(refusal(&mut a, json!({"sessionId": "fork"})), refused);
    assert_eq!(a.refusal("session/rewind", json!({"sessionId": "s", "entryId": "unchecked"})), refused);
}

#[test]
fn a_session_from_before_an_upgrade_is_guarded_from_then_on() {
    for release in crate::support::released::Release::all() {
        let (home, session) = (release.home(), json!({"sessionId": "full"}));
        let change = json!({"config": {"approval": "yolo", "sandbox": "fullAccess"}});
        merge(&mut client(&home, "b", json!({})), with(session.clone(), change));
        // The client of that name wrote the release's sessions.
        let mut a = client(&home, "test", json!({"confirm": ["approval", "sandbox"]}));
        assert_eq!(refusal(&mut a, session), json!(["consentRequired", "approval", "sandbox"]));
    }
}

#[test]
fn a_new_provider_does_not_get_the_old_ones_endpoint() {
    let old = json!({"provider": "openai", "model": "m", "approval": "auto", "baseUrl": GATEWAY});
    let cases: [(_, _, &[&str]); 3] = [
        (json!({"provider": "anthropic"}), None, &["baseUrlDropped baseUrl", "modelKept model"]),
        (json!({"provider": "anthropic", "model": "c", "baseUrl": GATEWAY}), Some(GATEWAY), &[]),
        (json!({"provider": "openai"}), Some(GATEWAY), &[]),
    ];
    for (change, base_url, expected) in cases {
        let calls = [
            ("session/switch", json!({"overrides": change})),
            ("session/patch", json!({"config": change, "merge": true})),
        ];
        for (method, params) in calls {
            let mut sidecar = Sidecar::start();
            sidecar.ok("session/create", json!({"sessionId": "s", "config": old}));
            let result = sidecar.ok(method, with(params, json!({"sessionId": "s"})));
            assert_eq!(warnings(&result), expected);
            assert_eq!(result["session"]["config"]["baseUrl"].as_str(), base_url);
        }
    }
}

#[test]
fn settings_from_outside_are_marked_and_stay_so_through_a_merge() {
    let mut elsewhere = Sidecar::start();
    let settings = json!({"permissionMode": "bypassPermissions"});
    elsewhere.ok("session/create", json!({"sessionId": "s", "config": with(config(), json!({"settings": settings}))}));
    let mut here = elsewhere.moved("s");
    merge(&mut here, json!({"config": {"maxSteps": 1, "settings": {"theme": "dark"}}}));
    let mut echoing = elsewhere.moved("s");
    let read_back = with(echoing.get("s")["config"].take(), json!({"model": "other"}));
    echoing.ok("session/patch", json!({"sessionId": "s", "config": read_back}));
    assert_eq!(switch(&mut echoing, json!({}))["origins"]["settings"], "imported");

    let switched = switch(&mut here, json!({"overrides": {"model": "other"}}));
    let origins = json!({"provider": "imported", "model": "override", "approval": "imported", "maxSteps": "saved", "settings": "imported"});
    assert_eq!((warnings(&switched), &switched["origins"]), (vec!["settingsImported settings".to_owned()], &origins));

    let mut careful = client(&here.home, "test", json!({"confirm": ["settings"]}));
    assert_eq!(refusal(&mut careful, json!({})), json!(["consentRequired", "settings"]));
    switch(&mut careful, json!({"accept": ["settings"]}));
    let again = pick(&switch(&mut careful, json!({})), &["warnings", "origins"]);
    assert_eq!(again, json!({"warnings": [], "origins": with(origins, json!({"model": "saved"}))}));
}

#[test]
fn a_stricter_host_can_override_for_itself_alone_and_can_change_its_mind() {
    let mut owner = Sidecar::start();
    let yolo = with(config(), json!({"approval": "yolo"}));
    let created = owner.ok("session/create", json!({"sessionId": "s", "config": yolo}))["session"].take();
    let mut strict = client(&owner.home, "strict", json!({"maxApproval": "auto", "maxSandbox": "readOnly"}));
    let switched = switch(&mut strict, json!({"overrides": {"approval": "auto"}, "save": false}));
    assert_eq!(warnings(&switched), ["sandboxMissing sandbox"]);
    assert_eq!(strict.ok("session/active", json!({}))["config"], with(config(), json!({"approval": "auto"})));
    assert_eq!(owner.get("s"), created);

    let stricter = strict.ok("host/update", json!({"host": {"maxApproval": "interactive"}}));
    assert_eq!(each(&stricter["problems"], "code"), json!(["aboveMaximum"]));
    assert_eq!(
        strict.refusal("host/update", json!({"host": {"envPrefix": "1"}})),
        json!(["invalidParams", "host.envPrefix"])
    );
    strict.ok("host/update", json!({"host": {"maxSandbox": "readOnly", "confirm": ["sandbox"], "envPrefix": "X_"}}));
    assert_eq!(refusal(&mut strict, json!({})), json!(["consentRequired", "sandbox"]));
    let switched = switch(&mut strict, json!({"accept": ["sandbox"]}));
    assert_eq!(
        (warnings(&switched), &switched["env"]),
        (vec!["approvalLoosened approval".to_owned()], &json!({"X_SESSION_ID": "s"}))
    );
}

#[test]
fn an_exclusive_switch_holds_a_session_until_its_sidecar_leaves_it_or_dies() {
    let mut first = Sidecar::start();
    ["s", "other"].iter().for_each(|id| first.create(id, &[]));
    let (mut second, exclusive) = (first.home.sidecar(), json!({"exclusive": true}));
    switch(&mut first, exclusive.clone());
    assert_eq!(switch(&mut first, json!({}))["warnings"], json!([]));
    assert_eq!(refusal(&mut first, json!({"sessionId": "none", "exclusive": true})), json!(["notFound"]));
    assert_eq!(refusal(&mut second, exclusive.clone()), json!(["busy"]));
    assert_eq!(warnings(&switch(&mut second, json!({}))), ["busy"]);

    switch(&mut first, json!({"sessionId": "other"}));
    assert_eq!(switch(&mut second, exclusive.clone())["warnings"], json!([]));
    second.kill();
    assert_eq!(switch(&mut first, exclusive)["warnings"], json!([]));
}

#[test]
fn a_switch_gives_the_window_in_a_format() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("u")]);
    let window = sidecar.ok("session/window", json!({"sessionId": "s", "format": "openai-chat"}));
    assert_eq!(switch(&mut sidecar, json!({"format": "openai-chat"}))["window"], window);

    sidecar.append("s", &[with(user("own"), json!({"providerOptions": {"groq": {"name": "ann"}}}))]);
    let window = switch(&mut sidecar, json!({"format": "openai-chat", "provider": "groq"}))["window"].take();
    assert_eq!((&window["messages"][1]["name"], &window["repairs"]), (&json!("ann"), &json!([])));
}

#[test]
fn a_merging_patch_keeps_the_keys_that_it_does_not_name() {
    let mut sidecar = Sidecar::start();
    let fields = json!({
        "sessionId": "s", "bindings": {"staffId": "7", "old": "x"}, "metadata": {"a": {"b": 1, "c": 2}},
        "config": with(config(), json!({"maxSteps": 2, "settings": {"a": 1, "b": 2}})),
    });
    sidecar.ok("session/create", fields);
    let patch = json!({
        "bindings": {"goalId": "g", "old": null}, "metadata": {"a": {"b": null, "d": 3}},
        "config": {"maxSteps": null, "settings": {"b": null, "c": 3}},
    });
    let expected = json!({
        "bindings": {"staffId": "7", "goalId": "g"}, "metadata": {"a": {"c": 2, "d": 3}},
        "config": with(config(), json!({"settings": {"a": 1, "c": 3}})),
    });
    assert_eq!(pick(&merge(&mut sidecar, patch)["session"], &["bindings", "metadata", "config"]), expected);
    let without_merge = json!({"sessionId": "s", "bindings": {"old": null}});
    assert_eq!(sidecar.refusal("session/patch", without_merge), json!(["invalidParams", "bindings.old"]));
}

#[test]
fn the_documented_providers_are_known_and_a_typo_gets_the_nearest() {
    let readme = include_str!("../../protocol/README.md");
    let listed = readme.split("The built-in providers are").nth(1).unwrap().split("\n\n").next().unwrap();
    let documented: Vec<_> = listed.split('`').skip(1).step_by(2).collect();
    let source =
        include_str!("../../src/model/restore/host.rs").split("= &[").nth(1).unwrap().split(']').next().unwrap();
    assert_eq!(documented, source.split('"').skip(1).step_by(2).collect::<Vec<_>>());

    let mut sidecar = Sidecar::start();
    let create = |provider| json!({"config": with(config(), json!({"provider": provider}))});
    ["ollama", "lmstudio", "vertex"]
        .into_iter()
        .for_each(|provider| drop(sidecar.ok("session/create", create(provider))));
    for (typo, guess) in
        [("antropic", r#" (did you mean "anthropic"?)"#), ("OpenAI", r#" (did you mean "openai"?)"#), ("zzz", "")]
    {
        let message = format!("{typo:?}{guess} is not a known provider; `providers` in config.toml adds one");
        assert_eq!(sidecar.error("session/create", create(typo))["data"]["problems"][0]["message"], message);
    }
}

#[test]
fn a_models_own_tokens_are_no_credentials() {
    let mut sidecar = Sidecar::start();
    let mut is_taken = |key: &str, value: &str| {
        sidecar.call("session/create", json!({"config": with(config(), json!({"settings": {key: value}}))})).is_ok()
    };
    let harmless = [("eos_token", "END"), ("padToken", "x"), ("FIM_PREFIX_TOKEN", "x"), ("tool_token", "<|tool|>")];
    assert_eq!(harmless.map(|(key, value)| is_taken(key, value)), [true; 4]);
    let secret = ["token", "backendToken", "BACKEND_TOKEN", "access_token", "keypad_token", "apiKey"];
    assert_eq!(secret.map(|key| is_taken(key, "abc")), [false; 6]);
}
