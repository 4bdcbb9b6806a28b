//! Syncing one project that has another path on each machine.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::Remote;
use crate::machine::{converge, moves};
use crate::support::{Sidecar, claude, each, eventually, user, write};

#[test]
fn a_project_is_synced_by_its_folder_on_each_machine() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    // The first session is stored without a sighting, as its folder is not there yet.
    let outside = tempfile::tempdir().unwrap();
    let theirs = outside.path().join("shop").to_str().unwrap().to_owned();
    laptop.create_in(&theirs, "old", &[user("old")]);
    laptop.home.clone_of("git@example.com:acme/shop.git", &theirs);
    laptop.create_in(&laptop.home.folder("diary"), "diary", &[user("diary")]);
    laptop.push();

    let ours = json!({"cwd": desktop.home.clone_of("https://example.com/acme/shop", "store")});
    assert_eq!(each(&desktop.ok("remote/list", ours.clone())["sessions"], "sessionId"), json!(["old"]));
    assert_eq!(moves(&desktop.ok("remote/pull", ours.clone())), ["pulled old created"]);
    desktop.say("old", "more");
    desktop.create_in(ours["cwd"].as_str().unwrap(), "new", &[user("new")]);
    desktop.create_in(&desktop.home.folder("private"), "private", &[user("private")]);
    assert_eq!(moves(&desktop.ok("remote/push", ours.clone())), ["pushed new created", "pushed old extended"]);
    let pulled = moves(&laptop.ok("remote/pull", json!({"cwd": theirs})));
    assert_eq!(pulled, ["pulled new created", "pulled old extended"]);

    let settings = format!("[sync]\nprojects = ['~/diary', '~/mapped']\n[folders]\n{theirs:?} = '~/mapped'");
    let mut third = remote.home(&settings).sidecar();
    eventually(|| Some(third.ids()).filter(|ids| *ids != ["diary", "old"]).map_or(Ok(()), Err));
    drop(third);

    // The desktop then has no session left that names the laptop's folder.
    desktop.purge("old");
    desktop.ok("remote/push", ours);
    laptop.pull();
    assert_eq!(laptop.ids(), ["diary", "new"]);

    let file = write(outside.path().join("s.jsonl"), claude::in_folder(&claude::chat(&["q", "a"]), &theirs));
    assert_eq!(laptop.import_one(&file), desktop.import_one(&file));
    converge(&remote, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.conversations(), ["diary", "new", "private", "q a"]);
}

#[test]
fn relocating_on_either_machine_leaves_the_other_whole() {
    let remote = Remote::start();
    let (mut laptop, mut desktop) = (remote.machine(), remote.machine());
    let (theirs, ours) = (laptop.home.folder("shop"), desktop.home.folder("store"));
    let ids_in = |machine: &mut Sidecar, folder: &str| each(&machine.list(json!({"cwd": folder})), "sessionId");
    laptop.create_in(&theirs, "s", &[user("hello")]);
    laptop.push();
    desktop.pull();
    assert_eq!(ids_in(&mut desktop, &ours), json!([]));

    let relocate = |machine: &mut Sidecar, other: &mut Sidecar, from: &str, to: &str| {
        let params = json!({"from": from, "to": to});
        let moved = json!({"sessions": [{"sessionId": "s", "cwd": to}]});
        assert_eq!(machine.ok("project/relocate", params.clone()), moved);
        assert_eq!(machine.ok("project/relocate", params), json!({"sessions": []}));
        converge(&remote, &mut [machine, other]);
    };
    let assert_in = |machine: &mut Sidecar, folder: &str, cwd: &str| {
        assert_eq!(ids_in(machine, folder), json!(["s"]));
        let mut resume = machine.ok("session/resume", json!({"sessionId": "s", "agent": "pi", "dryRun": true}));
        assert_eq!([resume["resume"]["cwd"].take(), machine.get("s")["cwd"].take()], [folder, cwd]);
    };
    relocate(&mut desktop, &mut laptop, &theirs, &ours);
    assert_in(&mut laptop, &theirs, &theirs);
    assert_in(&mut desktop, &ours, &theirs);

    let [their_new, our_new] = [&theirs, &ours].map(|old| {
        std::fs::rename(old, format!("{old}-new")).unwrap();
        format!("{old}-new")
    });
    relocate(&mut desktop, &mut laptop, &ours, &our_new);
    relocate(&mut laptop, &mut desktop, &theirs, &their_new);
    assert_in(&mut laptop, &their_new, &their_new);
    assert_in(&mut desktop, &our_new, &their_new);
    assert_eq!([ids_in(&mut laptop, &theirs), ids_in(&mut desktop, &ours)], [json!([]), json!([])]);
}
