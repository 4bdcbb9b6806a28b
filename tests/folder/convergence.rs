//! Three machines make random changes, and an unreliable tool carries their files. The third is a clone of one of the
//! others, from a backup that is some steps old.

use fastrand::Rng;
use pretty_assertions::assert_eq;
use serde_json::json;

use crate::courier::Courier;
use crate::shared_folder::{Files, SharedFolder};
use crate::support::{Sidecar, files, user, write};
use crate::sync::random_user::{RandomUser, seeds};

const STEPS: usize = 90;
/// So many turns in a row make a machine merge its small files.
const LONG_RUN: usize = 34;

#[test]
fn three_machines_end_up_alike_and_lose_nothing() {
    for seed in seeds() {
        eprintln!("seed {seed}");
        let (folder, mut rng, mut random_user) = (SharedFolder::start(), Rng::with_seed(seed), RandomUser::default());
        let mut courier = Courier::new(&folder, rng.fork());
        let mut machines = vec![folder.machine(), folder.machine()];
        machines.iter().for_each(|_| courier.add_machine(&Files::new()));
        machines[0].create("s", &[user("start")]);
        come_to_rest(&mut courier, &mut machines);

        let (backup_step, long_run_step) = (rng.usize(..STEPS / 3), rng.usize(..2 * STEPS));
        let mut backup = None;
        for step in 0..STEPS {
            let number = rng.usize(..machines.len());
            let machine = &mut machines[number];
            eprint!("{number}: ");
            courier.on_machine(number, || random_user.act(machine, &format!("n{step}"), &mut rng));
            if step == long_run_step {
                courier.on_machine(number, || push_many_turns(machine));
            }
            if rng.u8(..30) == 0 {
                eprintln!("{number}: a sync without the drive");
                courier.on_empty_mount_point(|| drop(machine.sync()));
            }
            if step == backup_step {
                backup = Some((files(&machine.home.path("state")), courier.files_of(number)));
            }
            if let Some((state, folder_copy)) = backup.take_if(|_| step == backup_step + 10) {
                machines.push(clone_of(&state, &folder));
                courier.add_machine(&folder_copy);
            }
            courier.deliver_some();
        }
        come_to_rest(&mut courier, &mut machines);

        for (number, machine) in machines.iter_mut().enumerate() {
            courier.on_machine(number, || {
                let mut newcomer = folder.machine();
                newcomer.pull();
                assert_eq!(machine.bundles(), newcomer.bundles());
                let left = Vec::from_iter(random_user.erased_texts().into_iter().filter(|text| folder.holds(text)));
                assert_eq!(left, [] as [&str; 0]);
            });
            machine.assert_verifies();
        }
        let bundles = Vec::from_iter(machines.iter_mut().map(Sidecar::bundles));
        assert_eq!([&bundles[1], &bundles[2]], [&bundles[0]; 2]);
        random_user.assert_nothing_is_lost(&mut machines[0]);
    }
}

fn push_many_turns(machine: &mut Sidecar) {
    machine.create("long", &[]);
    for turn in 0..LONG_RUN {
        machine.say("long", &format!("turn{turn}"));
        machine.push();
    }
}

/// A machine with another's database, and with its index of the folder.
fn clone_of(state: &Files, folder: &SharedFolder) -> Sidecar {
    let home = folder.home("[backups]\nenabled = false");
    for (name, bytes) in state {
        write(home.path("state").join(name), bytes);
    }
    home.sidecar()
}

/// Delivers everything and lets all machines sync, until nothing moves any more.
fn come_to_rest(courier: &mut Courier<'_>, machines: &mut [Sidecar]) {
    for _ in 0..12 {
        courier.deliver_all();
        let sync = |(number, machine): (usize, &mut Sidecar)| {
            courier.on_machine(number, || machine.ok("remote/sync", json!({})))
        };
        let reports = Vec::from_iter(machines.iter_mut().enumerate().map(sync));
        eprintln!("{}", json!(reports));
        let at_rest = json!({"pulled": [], "pushed": [], "erasureCount": 0, "problems": []});
        if !courier.deliver_all() && reports.iter().all(|report| *report == at_rest) {
            return;
        }
    }
    panic!("they do not come to rest");
}
