//! Listing, loading and deleting, with each of the three kinds of agent.

use pretty_assertions::assert_eq;

use super::*;
use crate::support::{each, user};

const TRANSCRIPT_WARNING: &str = "The agent cannot resume this session, so it is given a transcript of the \
    conversation with your next prompt. It may have forgotten details.";

fn history() -> Vec<Value> {
    vec![chunk("user_message", "Hello"), chunk("agent_message", "Hi")]
}

fn settings(mode: &str, model: &str, models: &[&str]) -> Value {
    let options: Vec<_> = models.iter().map(|model| json!({"value": model})).collect();
    json!({
        "modes": {"currentModeId": mode, "availableModes": [{"id": "plan"}, {"id": "yolo"}]},
        "configOptions": [{"id": "llm", "category": "model", "type": "select", "currentValue": model, "options": options}],
    })
}

fn restored_by(means: &str) -> Value {
    json!({"_meta": {"threadkeep": {"restoredBy": means}}})
}

#[test]
fn an_agent_that_loads_replays_and_that_is_not_recorded_again() {
    let home = home_with_session(json!({}));
    let before = recorded(&home, "s");
    let mut proxy = Proxy::with_agent(&home, json!({"loadSession": true}));
    proxy.load("s");
    let request = proxy.agent.receive();
    proxy.agent.update("s", chunk("user_message", "Its own"));
    proxy.agent.send(json!({"id": request["id"], "result": null}));
    let (shown, answer) = proxy.editor.until_answer();
    assert_eq!((shown, &answer["result"]), (vec![chunk("user_message", "Its own")], &restored_by("load")));
    proxy.agent.update("s", chunk("agent_message", "Replayed late"));
    proxy.editor.receive();
    assert_eq!(proxy.prompt("s", "More")["prompt"], json!([text("More")]));
    assert_eq!(recorded(&home, "s"), json!([before[0], before[1], before[2], said("user", "More")]));
}

#[test]
fn an_agent_that_resumes_gets_our_replay() {
    let mut proxy = Proxy::with_agent(&home_with_session(json!({})), json!({"sessionCapabilities": {"resume": {}}}));
    proxy.load("s");
    assert_eq!(
        proxy.agent.serve("session/resume", json!({})),
        json!({"sessionId": "s", "cwd": "/shop", "mcpServers": []})
    );
    let (shown, answer) = proxy.editor.until_answer();
    assert_eq!((shown, &answer["result"]), (history(), &restored_by("resume")));
}

#[test]
fn an_agent_that_keeps_nothing_gets_a_transcript_once() {
    let home = home_with_session(json!({}));
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.load("s");
    assert_eq!(proxy.agent.serve("session/new", json!({"sessionId": "n"})), json!({"cwd": "/shop", "mcpServers": []}));
    assert_eq!(proxy.editor.until_answer().0, [history(), vec![remark(TRANSCRIPT_WARNING)]].concat());

    assert_eq!(proxy.prompt("s", "/help"), json!({"sessionId": "n", "prompt": [text("/help")]}));
    proxy.finish("n", &[]);
    let prompt = proxy.prompt("s", "More")["prompt"].take();
    let lines: Vec<_> = prompt[0]["text"].as_str().unwrap().lines().skip(2).collect();
    let expected =
        [r#"{"role":"user","text":"Hello"}"#, r#"{"role":"assistant","text":"Hi"}"#, "</conversation-history>"];
    assert_eq!((lines, &prompt[1]), (expected.to_vec(), &text("More")));
    proxy.agent.send(json!({"id": 9, "method": "fs/read_text_file", "params": {"sessionId": "n"}}));
    assert_eq!(proxy.editor.receive()["params"], json!({"sessionId": "s"}));
    proxy.finish("n", &[]);
    assert_eq!(proxy.prompt("s", "Again")["prompt"], json!([text("Again")]));
    assert_eq!(recorded(&home, "s")[5], said("user", "More"));
}

#[test]
fn only_a_session_that_is_gone_gives_way_to_a_new_one() {
    let mut proxy = Proxy::with_agent(&home_with_session(json!({})), json!({"loadSession": true}));
    for error in
        [json!({"code": -32000, "message": "Session key not found"}), json!({"code": -32603, "message": "Busy"})]
    {
        proxy.load("s");
        proxy.agent.answer("session/load", json!({"error": error}));
        assert_eq!(proxy.editor.receive()["error"], error);
    }
    proxy.load("s");
    proxy.agent.answer("session/load", json!({"error": {"code": -32002, "message": "Gone"}}));
    proxy.agent.serve("session/new", json!({"sessionId": "n"}));
    assert_eq!(proxy.editor.until_answer().1["result"], restored_by("transcript"));
}

#[test]
fn a_session_of_another_agent_or_changed_elsewhere_is_not_loaded_natively() {
    let home = home_with_session(settings("plan", "big", &["big"]));
    let mut other = Proxy::start(&home, &[]).initialized("other", json!({"loadSession": true}));
    other.load("s");
    other.agent.serve("session/new", with(json!({"sessionId": "n"}), settings("yolo", "own", &["own"])));
    let warning = remark("This session's settings are another agent's. It goes on with mode yolo and model own.");
    assert_eq!(other.editor.until_answer().0, [history(), vec![remark(TRANSCRIPT_WARNING), warning]].concat());
    drop(other);

    let first_request = || {
        let mut proxy = Proxy::with_agent(&home, json!({"loadSession": true}));
        proxy.load("s");
        proxy.agent.receive()["method"].take()
    };
    assert_eq!(first_request(), "session/load");
    home.sidecar().append("s", &[user("elsewhere")]);
    assert_eq!(first_request(), "session/new");
}

#[test]
fn the_saved_model_and_mode_are_applied_before_the_answer() {
    let (home, models) = (Home::new(), ["big", "small"]);
    let mut proxy = Proxy::with_agent(&home, json!({}));
    proxy.create(with(json!({"sessionId": "s"}), settings("yolo", "small", &models)));
    let choice = json!({"sessionId": "s", "configId": "llm", "value": "big"});
    proxy.exchange("session/set_config_option", choice.clone(), settings("yolo", "big", &models));
    proxy.exchange("session/set_mode", json!({"sessionId": "s", "modeId": "plan"}), json!({}));
    drop(proxy);

    let mut proxy = Proxy::with_agent(&home, json!({"loadSession": true}));
    proxy.load("s");
    proxy.agent.serve("session/load", settings("yolo", "small", &models));
    assert_eq!(proxy.agent.serve("session/set_config_option", settings("yolo", "big", &models)), choice);
    assert_eq!(proxy.agent.serve("session/set_mode", json!({})), json!({"sessionId": "s", "modeId": "plan"}));
    assert_eq!(proxy.editor.receive()["result"], with(settings("plan", "big", &models), restored_by("load")));
}

#[test]
fn a_load_that_cannot_restore_fails_whole() {
    let home = home_with_session(settings("plan", "big", &["big"]));
    let (before, now) =
        (home.sidecar().snapshot("s"), with(json!({"sessionId": "n"}), settings("yolo", "small", &["small"])));
    let mut proxy = Proxy::with_agent(&home, json!({"sessionCapabilities": {"close": {}}}));
    proxy.load("s");
    proxy.agent.serve("session/new", now.clone());
    proxy.agent.update("n", chunk("agent_message", "Unheard"));
    proxy.agent.answer("session/set_mode", json!({"error": {"code": 1, "message": "No"}}));
    assert_eq!(proxy.agent.serve("session/close", json!({})), json!({"sessionId": "n"}));
    let reason =
        "The saved settings cannot be restored: llm: \"big\" is not among those that the agent offers (\"small\")";
    let advice = "To go on with the agent's own, run `threadkeep acp` with --accept-defaults";
    assert_eq!(
        proxy.editor.receive()["error"]["message"],
        format!("{reason}; mode: the agent refused \"plan\": No. {advice}")
    );
    proxy.editor.ask("session/prompt", json!({"sessionId": "s", "prompt": []}));
    assert_eq!(proxy.editor.receive()["error"]["code"], -32002);
    assert_eq!(home.sidecar().snapshot("s"), before);

    let mut lenient = Proxy::start(&home, &["--accept-defaults"]).initialized("fake", json!({}));
    lenient.load("s");
    lenient.agent.serve("session/new", now);
    lenient.agent.serve("session/set_mode", json!({}));
    let warning = remark(&format!("{reason}. It goes on with mode plan and model small."));
    assert_eq!(lenient.editor.until_answer().0.last(), Some(&warning));
}

#[test]
fn a_mode_that_was_imported_or_set_by_another_client_is_not_applied() {
    let imported = home_with_session(settings("yolo", "big", &["big"])).sidecar().moved("s");
    let mut patched = home_with_session(settings("plan", "big", &["big"])).sidecar();
    let loosened: Value = patched.get("s")["config"].to_string().replace("plan", "yolo").parse().unwrap();
    patched.ok("session/patch", json!({"sessionId": "s", "config": with(loosened, json!({"provider": "openai"}))}));
    for sidecar in [imported, patched] {
        let mut proxy = Proxy::with_agent(&sidecar.home, json!({"loadSession": true}));
        proxy.load("s");
        proxy.agent.serve("session/load", settings("plan", "big", &["big"]));
        let warning = "This session's settings were chosen elsewhere, so only its model was restored.";
        assert_eq!(
            proxy.editor.until_answer().0,
            [remark(&format!("{warning} It goes on with mode plan and model big."))]
        );
    }
}

#[test]
fn a_session_has_one_living_owner() {
    let home = Home::new();
    let (mut first, mut second) = (Proxy::with_agent(&home, json!({})), Proxy::with_agent(&home, json!({})));
    first.create(json!({"sessionId": "s"}));
    second.load("s");
    assert_eq!(second.editor.receive()["error"]["message"], "session s is open in another editor; close it there");
    first.prompt("s", "Cut");
    drop(first);
    second.load("s");
    second.agent.serve("session/new", json!({"sessionId": "n"}));
    let shown = [chunk("user_message", "Cut"), remark("This turn was interrupted."), remark(TRANSCRIPT_WARNING)];
    assert_eq!(second.editor.until_answer().0, shown);
}

#[test]
fn the_agents_own_sessions_are_listed_adopted_and_deleted() {
    let home = home_with_session(json!({}));
    let mut proxy = Proxy::with_agent(&home, json!({"loadSession": true, "sessionCapabilities": {"list": {}}}));
    let list = |proxy: &mut Proxy| {
        let own = json!({"sessions": [{"sessionId": "s", "cwd": "/shop"}, {"sessionId": "old", "cwd": "/shop"}]});
        each(&proxy.exchange("session/list", json!({"cwd": "/shop"}), own)["sessions"], "sessionId")
    };
    assert_eq!(list(&mut proxy), json!(["s", "old"]));

    proxy.load("old");
    let request = proxy.agent.receive();
    history().into_iter().for_each(|update| proxy.agent.update("old", update));
    proxy.agent.send(json!({"id": request["id"], "result": {}}));
    assert_eq!(proxy.editor.until_answer().0, history());
    assert_eq!(recorded(&home, "old"), json!([said("user", "Hello"), said("assistant", "Hi")]));

    for id in ["s", "unknown"] {
        proxy.editor.ask("session/delete", json!({"sessionId": id}));
        assert_eq!(proxy.editor.receive()["result"], json!({}));
    }
    assert_eq!(list(&mut proxy), json!(["old"]));
}

#[test]
fn another_machines_session_is_listed_and_loaded_in_this_machines_folder() {
    let (first, second) = (Home::new(), Home::new());
    let (theirs, ours) = (first.folder("shop"), second.folder("shop"));
    let mut proxy = Proxy::with_agent(&first, json!({}));
    proxy.exchange("session/new", json!({"cwd": theirs, "mcpServers": []}), json!({"sessionId": "s"}));
    proxy.prompt("s", "Hello");
    proxy.finish("s", &[]);
    second.sidecar().ok("session/import", json!({"content": first.sidecar().bundle("s")}));

    let mut proxy = Proxy::with_agent(&second, json!({}));
    for params in [json!({"cwd": ours}), json!({})] {
        proxy.editor.ask("session/list", params);
        assert_eq!(each(&proxy.editor.receive()["result"]["sessions"], "cwd"), json!([ours]));
    }
    proxy.editor.ask("session/load", json!({"sessionId": "s", "cwd": ours, "mcpServers": []}));
    assert_eq!(proxy.agent.serve("session/new", json!({"sessionId": "t"}))["cwd"], json!(ours));
    assert_eq!(proxy.editor.until_answer().1["error"], json!(null));
    assert_eq!(second.sidecar().get("s")["cwd"], json!(theirs));
}
