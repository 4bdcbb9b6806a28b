//! Machines whose readers have made different records of one file.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::Remote;
use crate::machine::converge;
use crate::support::misread::{REPAIRED, transcript};
use crate::support::{Sidecar, claude, texts};

/// Two machines that share the misread session.
pub fn misreading(remote: &Remote) -> ([Sidecar; 2], String) {
    let mut machines = [(); 2].map(|()| remote.machine());
    let id = machines[0].import_misread();
    machines.iter_mut().for_each(|machine| drop(machine.sync()));
    (machines, id)
}

#[test]
fn they_end_with_one_session_the_newer_reading_whoever_syncs_first() {
    for order in [[0, 1], [1, 0]] {
        for both_reread in [false, true] {
            let remote = Remote::start();
            let (mut machines, id) = misreading(&remote);
            machines[1].work_on(&id);
            let own_work = machines[1].own_work(&id);
            machines[..=usize::from(both_reread)].iter_mut().for_each(|machine| drop(machine.import_agents()));

            converge(&remote, &mut machines.get_disjoint_mut(order).unwrap());
            assert_eq!(machines[0].ids(), [&*id]);
            assert_eq!(texts(&machines[0].window(&id)), [&REPAIRED[..], &["added here"]].concat());
            assert_eq!(machines[0].own_work(&id), own_work);
        }
    }
}

#[test]
fn an_erasure_holds_and_a_machine_without_the_file_is_repaired_too() {
    let remote = Remote::start();
    let ([mut laptop, mut desk], id) = misreading(&remote);
    desk.work_on(&id);
    let secret = desk.entries(&id)[0]["id"].take();
    desk.ok("session/erase", json!({"sessionId": id, "entryId": secret}));
    converge(&remote, &mut [&mut desk, &mut laptop]);

    laptop.give_claude(&transcript());
    laptop.import_agents();
    assert_eq!(
        (laptop.push(), desk.pull()),
        (vec![format!("pushed {id} extended")], vec![format!("pulled {id} extended")])
    );
    converge(&remote, &mut [&mut laptop, &mut desk]);
    assert_eq!(texts(&desk.window(&id))[1..], [&REPAIRED[1..], &["added here"]].concat());
    assert!(!desk.bundle(&id).contains("xyzzyplugh") && !remote.holds("xyzzyplugh"));
}

#[test]
fn the_agent_goes_on_where_the_newer_reading_has_come_by_sync() {
    let remote = Remote::start();
    let ([mut laptop, mut desk], _) = misreading(&remote);
    laptop.import_agents();
    converge(&remote, &mut [&mut laptop, &mut desk]);
    desk.give_claude(&(transcript() + &claude::lines(&[claude::record("user", "thanks", "a3")])));
    assert_eq!(desk.import_agents(), json!([{"status": "extended"}]));
    converge(&remote, &mut [&mut desk, &mut laptop]);
    assert_eq!(laptop.conversations(), [format!("{} thanks", REPAIRED.join(" "))]);
}

#[test]
fn turns_on_both_sides_fork_once_and_both_are_repaired() {
    for order in [[0, 1], [1, 0]] {
        let remote = Remote::start();
        let (mut machines, id) = misreading(&remote);
        machines[0].import_agents();
        machines[0].say(&id, "here");
        machines[1].say(&id, "there");
        converge(&remote, &mut machines.get_disjoint_mut(order).unwrap());
        machines[0].import_agents();
        converge(&remote, &mut machines.get_disjoint_mut(order).unwrap());
        assert_eq!(machines[1].conversations(), ["here", "there"].map(|last| format!("{} {last}", REPAIRED.join(" "))));
        assert_eq!(machines[1].ok("usage/totals", json!({}))["total"]["inputTokens"], 300);
    }
}
