//! What users get wrong when they set up a folder.

use std::fs;

use age::secrecy::ExposeSecret;
use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::converge;
use crate::shared_folder::SharedFolder;
use crate::support::{Sidecar, user, write};
use crate::sync::commands::run;

fn failure_of_sync(machine: &mut Sidecar, remote: impl serde::Serialize) -> String {
    machine.error("remote/sync", json!({"remote": remote}))["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_mistyped_path_is_pointed_out() {
    let folder = SharedFolder::start();
    let [laptop] = folder.sharing(&["u1"]);
    let typo = folder.beside("Snyc");
    let sync = || run(&laptop.home, &["sync", "--remote", typo.to_str().unwrap()]);
    let note = "had no sessions yet; if another machine has pushed, check the path, or wait for its files";
    let first = format!("ID WAY STATUS TITLE\ns pushed added u1\nPushed 1 session.\nnote: {} {note}", typo.display());
    assert_eq!([sync(), sync()], [(0, first), (0, "Up to date.".to_owned())]);
}

#[test]
fn a_file_is_no_folder() {
    let mut laptop = Sidecar::start();
    let file = write(laptop.home.path("notes"), "kept");
    assert_eq!(failure_of_sync(&mut laptop, &file), format!("the folder {}: is a file; name a folder", file.display()));
}

#[cfg(unix)]
#[test]
fn a_link_to_a_drive_that_is_not_mounted_is_named() {
    let mut laptop = Sidecar::start();
    let (link, remote) = (laptop.home.path("Sync"), laptop.home.path("Sync/threadkeep"));
    std::os::unix::fs::symlink(laptop.home.path("drive/Sync"), &link).unwrap();
    let why = format!("is not there, as the link {} leads nowhere; mount its drive", link.display());
    assert_eq!(failure_of_sync(&mut laptop, &remote), format!("the folder {}: {why}", remote.display()));
}

#[test]
fn a_folder_that_holds_the_database_is_refused() {
    let mut laptop = Sidecar::start();
    let (database, remote) = (laptop.home.database(), laptop.home.path("state"));
    let why = format!("holds the database {}, which a sync tool would damage; keep the two apart", database.display());
    assert_eq!(failure_of_sync(&mut laptop, &remote), format!("the folder {}: {why}", remote.display()));
}

#[test]
fn a_folder_that_holds_the_key_or_a_copy_of_it_is_refused() {
    let folder = SharedFolder::start();
    let key = folder.path().join("sync.key");
    let mut machines = [folder.machine(), folder.home(&format!("key_file = {key:?}")).sidecar()];
    fs::copy(machines[0].home.key_file(), &key).unwrap();
    for machine in &mut machines {
        machine.create("s", &[user("u1")]);
        let why = format!("holds the key {}, so it hides nothing; take the key out of it", key.display());
        assert_eq!(failure_of_sync(machine, folder.url()), format!("the folder {}: {why}", folder.url()));
    }
    assert_eq!(folder.files().len(), 1);
    fs::remove_file(key).unwrap();
    assert_eq!(machines[0].sync(), ["pushed s created"]);
}

#[test]
fn machines_that_each_made_a_key_are_told_the_way_out() {
    let folder = SharedFolder::start();
    let (mut laptop, mut desktop) = (folder.machine(), folder.machine());
    let key = desktop.home.key_file();
    fs::remove_file(&key).unwrap();
    run(&desktop.home, &["key"]);
    laptop.create("s", &[user("u1")]);
    desktop.create("t", &[user("u2")]);
    let other = folder.held_back(|| desktop.push());
    laptop.push();
    folder.add(&other);

    fs::copy(laptop.home.key_file(), &key).unwrap();
    let name = other.keys().next().unwrap();
    let expected = format!(
        "the folder {}: its files have different keys, and {} does not open {}; give all machines the same key, and \
         then remove that file, so that its machine pushes again",
        folder.url(),
        laptop.home.key_file().display(),
        name.display()
    );
    assert_eq!(failure_of_sync(&mut laptop, folder.url()), expected);
    fs::remove_file(folder.path().join(name)).unwrap();
    converge(&folder, &mut [&mut desktop, &mut laptop]);
    assert_eq!(laptop.conversations(), ["u1", "u2"]);
}

#[test]
fn a_key_file_with_two_kinds_of_keys_is_named() {
    let folder = SharedFolder::start();
    let mut laptop = folder.machine();
    #[expect(deprecated, reason = "it is the kind that `age-keygen` makes by default")]
    let classic = age::x25519::Identity::generate().to_string();
    let path = laptop.home.key_file();
    write(&path, format!("{}\n{}", fs::read_to_string(&path).unwrap(), classic.expose_secret()));
    let expected = format!("the key file {}: age cannot mix its kinds of keys; keep one of them", path.display());
    assert_eq!(failure_of_sync(&mut laptop, folder.url()), expected);
}
