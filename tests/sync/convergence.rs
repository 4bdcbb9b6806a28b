//! Three stores make random changes and sync at random.

use fastrand::Rng;

use super::random_user::{RandomUser, seeds};
use crate::Remote;
use crate::machine::converge;

const STEPS: usize = 70;

#[test]
fn three_stores_converge_and_lose_nothing() {
    let remote = Remote::start();
    for seed in seeds() {
        eprintln!("seed {seed}");
        remote.clear();
        let (mut machines, mut rng) = (remote.sharing::<3>(&["start"]), Rng::with_seed(seed));
        let mut user = RandomUser::default();
        for step in 0..STEPS {
            let machine = rng.usize(..3);
            eprint!("{machine}: ");
            user.act(&mut machines[machine], &format!("n{step}"), &mut rng);
        }
        converge(&remote, &mut machines.each_mut());

        user.assert_nothing_is_lost(&mut machines[0]);
    }
}
