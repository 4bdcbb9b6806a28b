//! Syncing one project that has another path on each machine.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::Remote;
use crate::machine::{converge, moves};
use crate::support::{claude, each, eventually, user, write};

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
