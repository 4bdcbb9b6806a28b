//! One project that has another path on each machine. Each machine is a scratch home, and bundles go between them.

use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::calls::edit;
use crate::support::{Home, Sidecar, assistant, claude, each, files_hold, native, texts, user, with, write};

const SSH: &str = "git@example.com:acme/shop.git";
const HTTPS: &str = "https://me:hunter2-token@example.com/acme/shop";

fn send(from: &mut Sidecar, to: &mut Sidecar) {
    for id in each(&from.list(json!({})), "sessionId").as_array().unwrap() {
        to.ok("session/import", json!({"content": from.bundle(id.as_str().unwrap())}));
    }
}

fn ids_in(machine: &mut Sidecar, folder: &str) -> Vec<String> {
    let mut ids: Vec<String> =
        serde_json::from_value(each(&machine.list(json!({"cwd": folder})), "sessionId")).unwrap();
    ids.sort();
    ids
}

fn resumed_in(machine: &mut Sidecar, id: &str) -> Value {
    machine.ok("session/resume", json!({"sessionId": id, "agent": "pi", "dryRun": true}))["resume"]["cwd"].take()
}

/// What a command prints with `--json`, when it is run in `folder`.
fn run_in(home: &Home, folder: &str, args: &[&str]) -> Value {
    let output = home.command().arg("--json").args(args).current_dir(folder).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn every_filter_finds_the_project_by_its_home_its_remote_or_the_map() {
    for way in ["home", "remote", "map"] {
        let (first, second) = (Home::new(), Home::new());
        let (theirs, ours) = match way {
            "home" => (first.folder("code/shop"), second.folder("code/shop")),
            "remote" => (first.clone_of(HTTPS, "code/shop"), second.clone_of(SSH, "store")),
            _ => (first.folder("code/shop"), second.folder("work/shop")),
        };
        if way == "map" {
            second.set_settings(&format!("[folders]\n{:?} = '~/work'", first.path("code")));
        }
        let (mut laptop, mut desktop) = (first.sidecar(), second.sidecar());
        let work = |id: &str, folder: &str| {
            let reply = with(assistant(&format!("{id} answer")), json!({"usage": {"inputTokens": 5}}));
            [vec![user(&format!("{id} basket"))], edit(id, &format!("{folder}/cart.ts")), vec![reply]].concat()
        };
        laptop.create_in(&theirs, "theirs", &work("theirs", &theirs));
        laptop.create_in(&first.folder("diary"), "diary", &work("diary", "/diary"));
        desktop.create_in(&ours, "ours", &work("ours", &ours));
        send(&mut laptop, &mut desktop);

        assert_eq!(ids_in(&mut desktop, &ours), ["ours", "theirs"], "{way}");
        assert_eq!(ids_in(&mut desktop, &theirs).last().unwrap(), "theirs");
        for params in [
            json!({"query": "basket", "cwd": ours}),
            json!({"query": "basket", "cwd": ours, "match": "best"}),
            json!({"file": format!("{ours}/cart.ts")}),
        ] {
            let mut found = each(&desktop.ok("session/search", params)["hits"], "sessionId");
            found.as_array_mut().unwrap().sort_by_key(Value::to_string);
            assert_eq!(found, json!(["ours", "theirs"]), "{way}");
        }
        let groups = desktop.ok("usage/totals", json!({"cwd": ours, "groupBy": ["cwd"]}))["groups"].take();
        assert_eq!((each(&groups, "cwd"), &groups[0]["usage"]["inputTokens"]), (json!([ours]), &json!(10)));
        let switched = desktop.ok("session/switch", json!({"sessionId": "theirs"}));
        assert_eq!((&switched["session"]["cwd"], &switched["localCwd"]), (&json!(theirs), &json!(ours)));
        assert_eq!(resumed_in(&mut desktop, "theirs"), json!(ours));
        let export = json!({"sessionId": "theirs", "format": "pi", "path": second.path("out")});
        assert_eq!(desktop.ok("session/export", export)["resume"]["cwd"], json!(ours));

        desktop.ok("session/fork", json!({"sessionId": "theirs", "newSessionId": "fork"}));
        desktop.ok("session/prune", json!({"cwd": ours, "before": "2999-01-01T00:00:00Z", "confirm": true}));
        assert_eq!(each(&desktop.list(json!({})), "sessionId"), json!(["diary"]));
        assert_eq!(desktop.ok("store/verify", json!({}))["problems"], json!([]));
    }
}

#[test]
fn a_turn_on_the_second_machine_comes_back_and_leaves_the_folder_as_it_was() {
    let (first, second) = (Home::new(), Home::new());
    let (theirs, ours) = (first.clone_of(SSH, "shop"), second.clone_of(HTTPS, "src/store"));
    let (mut laptop, mut desktop) = (first.sidecar(), second.sidecar());
    let (id, _) =
        laptop.import_one(write(first.path("s.jsonl"), claude::in_folder(&claude::chat(&["q1", "a1"]), &theirs)));
    send(&mut laptop, &mut desktop);

    let ready = run_in(&second, &ours, &["resume", "--last"]);
    assert_eq!((&ready["sessionId"], &ready["resume"]["cwd"]), (&json!(id), &json!(ours)));
    let file = ready["files"][0].as_str().unwrap();
    let written = std::fs::read_to_string(file).unwrap();
    let last =
        written.lines().rev().find_map(|line| line.parse::<Value>().unwrap()["uuid"].as_str().map(str::to_owned));
    let edit =
        json!([{"type": "tool_use", "id": "t", "name": "Edit", "input": {"file_path": format!("{ours}/cart.ts")}}]);
    let result = json!([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]);
    let turn = claude::lines(&[
        claude::record("user", "q2", &last.unwrap()),
        claude::saying(claude::record("assistant", "a2", "q2"), json!({"content": edit})),
        claude::saying(claude::record("user", "r2", "a2"), json!({"content": result})),
    ]);
    write(file, written + &claude::in_folder(&turn, &ours));
    assert_eq!(desktop.import_one(file), (id.clone(), "extended".to_owned()));
    // From now on the clone is known, wherever the user is.
    assert_eq!(resumed_in(&mut desktop, &id), json!(ours));
    let project = ours.replace(|each: char| !each.is_ascii_alphanumeric(), "-");
    let listed = desktop.ok("source/list", json!({"format": "claude-code", "project": project}));
    assert_eq!(each(&listed["sources"], "sessionId"), json!([id]));

    send(&mut desktop, &mut laptop);
    assert_eq!(texts(&laptop.entries(&id))[..4], ["q1", "a1", "q2", "Edit"]);
    assert_eq!([laptop.get(&id)["cwd"].take(), resumed_in(&mut laptop, &id)], [json!(theirs), json!(theirs)]);
    let hits = laptop.ok("session/search", json!({"file": format!("{theirs}/cart.ts")}));
    assert_eq!(each(&hits["hits"], "sessionId"), json!([id]));
}

#[test]
fn clones_and_worktrees_on_one_machine_stay_apart_and_subfolders_match() {
    let (first, second) = (Home::new(), Home::new());
    let (mut laptop, mut desktop) = (first.sidecar(), second.sidecar());
    let (shop, copy, fix) = (first.clone_of(SSH, "shop"), first.clone_of(SSH, "copy"), first.folder("fix"));
    write(first.path("fix/.git"), "gitdir: ../shop/.git/worktrees/fix\n");
    write(first.path("shop/.git/worktrees/fix/commondir"), "../..\n");
    let game = first.clone_of("git@example.com:acme/game", "app");
    let sessions = [("shop", shop), ("copy", copy), ("fix", fix), ("web", first.folder("shop/web")), ("game", game)];
    for (id, folder) in &sessions {
        laptop.create_in(folder, id, &[user(id)]);
    }
    for (id, folder) in &sessions {
        assert_eq!(ids_in(&mut laptop, folder), [*id]);
    }

    send(&mut laptop, &mut desktop);
    let (store, copy) = (second.clone_of(HTTPS, "store"), second.clone_of(HTTPS, "copy"));
    assert_eq!(ids_in(&mut desktop, &store), ["fix", "shop"]);
    assert_eq!(ids_in(&mut desktop, &copy), ["copy", "fix", "shop"]);
    assert_eq!(ids_in(&mut desktop, &second.folder("store/web")), ["web"]);
    assert_eq!(ids_in(&mut desktop, &second.clone_of("git@example.com:me/blog", "app")), [""; 0]);
}

#[test]
fn a_session_without_a_sighting_is_found_under_the_usual_homes() {
    let mut sidecar = Sidecar::start();
    let folders = ["/home/x-1/shop", "/Users/x-1/shop", r"Q:\Users\x-1\shop", "/srv/x-1/shop", "/home/x-1/other"];
    for (id, folder) in ["linux", "mac", "windows", "server", "other"].into_iter().zip(folders) {
        sidecar.create_in(folder, id, &[user(id)]);
    }
    let shop = sidecar.home.folder("shop");
    let listed = run_in(&sidecar.home, &shop, &["list", "--cwd", "."]);
    assert_eq!(each(&listed["sessions"], "sessionId"), json!(["windows", "mac", "linux"]));
    assert_eq!(resumed_in(&mut sidecar, "windows"), json!(shop));
}

#[test]
fn a_session_from_a_bundle_is_relocated_and_its_first_machine_still_finds_it() {
    let (first, second) = (Home::new(), Home::new());
    let (theirs, ours) = (first.folder("shop"), second.folder("store"));
    let (mut laptop, mut desktop) = (first.sidecar(), second.sidecar());
    laptop.create_in(&theirs, "s", &[user("hello")]);
    send(&mut laptop, &mut desktop);

    desktop.ok("project/relocate", json!({"from": theirs, "to": ours}));
    assert_eq!([resumed_in(&mut desktop, "s"), desktop.get("s")["cwd"].take()], [ours.as_str(); 2]);
    send(&mut desktop, &mut laptop);
    assert_eq!(ids_in(&mut laptop, &theirs), ["s"]);
    assert_eq!(resumed_in(&mut laptop, "s"), json!(theirs));
}

/// Neither machine can tell that from a move.
#[test]
fn a_machine_with_the_same_home_finds_a_relocated_session_in_its_old_folder() {
    let mut sidecar = Sidecar::start();
    let (old, new) = (sidecar.home.folder("shop"), sidecar.home.folder("store"));
    sidecar.create_in(&old, "s", &[user("hello")]);
    sidecar.ok("project/relocate", json!({"from": old, "to": new}));
    assert_eq!([ids_in(&mut sidecar, &old).len(), ids_in(&mut sidecar, &new).len()], [0, 1]);

    std::fs::remove_dir(&new).unwrap();
    assert_eq!(ids_in(&mut sidecar, &old), ["s"]);
    assert_eq!(resumed_in(&mut sidecar, "s"), json!(old));
    // A session that is given to another project forgets the first.
    sidecar.ok("session/patch", json!({"sessionId": "s", "cwd": native("/elsewhere")}));
    assert_eq!(ids_in(&mut sidecar, &old), [""; 0]);
}

#[test]
fn no_token_is_stored_and_a_redacted_export_has_no_sighting() {
    let mut sidecar = Sidecar::start();
    let (home, shop) = (sidecar.home.folder(""), sidecar.home.clone_of(HTTPS, "shop"));
    sidecar.create_in(&shop, "s", &[user("hello")]);
    let stored = sidecar.home.query("SELECT value FROM attributes WHERE key = 'sightings'");
    let expected =
        json!([{"folder": shop, "home": home, "repository": {"top": shop, "remote": "example.com/acme/shop"}}]);
    assert_eq!(stored[0]["value"].as_str().unwrap().parse::<Value>().unwrap(), expected);
    assert!(!files_hold(&sidecar.home, "hunter2-token"));

    for format in ["bundle", "html", "markdown"] {
        let params = json!({"sessionId": "s", "inline": true, "redact": true, "format": format});
        let content = sidecar.ok("session/export", params)["content"].to_string();
        assert!(content.contains("hello") && !content.contains("acme") && !content.contains("sightings"), "{content}");
    }
    sidecar.ok("store/erase", json!({"secret": "example.com/acme"}));
    assert!(!files_hold(&sidecar.home, "example.com/acme"));
    sidecar.assert_durable("s");
}
