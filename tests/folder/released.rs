//! A folder that a release filled stays usable. `RELEASE=1 cargo test --test folder released` keeps this version's.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::shared_folder::SharedFolder;
use crate::support::released::Release;
use crate::support::{Home, files, write};

/// The key is made for this fixture, and protects nothing else.
const KEY_FILE: &str = "folder.key";

#[test]
fn each_released_folder_is_pulled_whole_and_can_be_continued() {
    if let Some(release) = Release::being_written().filter(|release| !release.0.join(KEY_FILE).exists()) {
        keep_folder_of(&release);
    }
    // Version 0.1.0 could not sync through a folder.
    let releases = Vec::from_iter(Release::all().into_iter().filter(|release| !release.0.ends_with("0.1.0")));
    assert!(!releases.is_empty());
    for release in releases {
        let folder = SharedFolder::start();
        folder.add(&files(&release.0.join("folder")));
        let [mut laptop, mut desktop] = [folder.home(""), folder.home("")].map(|home| {
            write(home.key_file(), release.text(KEY_FILE));
            home.sidecar()
        });
        laptop.pull();
        assert_eq!(laptop.every_session(), release.json("sessions.json"));
        laptop.say("full", "later");
        laptop.push();
        desktop.pull();
        assert_eq!(desktop.bundles(), laptop.bundles());
    }
}

fn keep_folder_of(release: &Release) {
    let (home, drive) = (release.home(), Home::new());
    let key = std::fs::read(SharedFolder::start().home_with_access().key_file()).unwrap();
    write(home.key_file(), &key);
    home.sidecar().ok("remote/push", json!({"remote": drive.folder("Sync")}));
    for (name, bytes) in files(&drive.path("Sync")) {
        write(release.0.join("folder").join(name), bytes);
    }
    write(release.0.join(KEY_FILE), key);
}
