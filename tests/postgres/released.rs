//! A remote that a release filled stays usable. `RELEASE=1 tests/postgres/run released` keeps this version's.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::converge;
use crate::server::Server;
use crate::support::released::Release;
use crate::support::write;

#[test]
fn each_released_remote_is_pulled_whole_and_can_be_continued() {
    let server = Server::start();
    if let Some(release) = Release::being_written().filter(|release| !release.0.join("remote.sql").exists()) {
        release.home().sidecar().ok("remote/push", json!({"remote": server.url()}));
        write(release.0.join("remote.sql"), server.dump());
    }
    for release in Release::all() {
        server.restore(&release.text("remote.sql"));
        let mut machine = server.machine();
        machine.pull();
        assert_eq!(machine.every_session(), release.json("sessions.json"));
        machine.say("full", "later");
        machine.create("new", &[]);
        converge(&server, &mut [&mut machine]);
    }
}
