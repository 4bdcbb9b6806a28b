//! How much is written, and how much stays.

use fastrand::Rng;
use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::converge;
use crate::shared_folder::{Files, SharedFolder};
use crate::support::{assistant, claude, user, with, write};

/// Text that hardly compresses.
fn noise(rng: &mut Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

fn size_of(files: &Files) -> usize {
    files.values().map(Vec::len).sum()
}

#[test]
fn a_turn_writes_little_more_than_itself() {
    let (folder, mut rng) = (SharedFolder::start(), Rng::with_seed(1));
    let mut laptop = folder.machine();
    let transcript = laptop.home.path(&format!("{}.jsonl", claude::ID));
    let (id, _) = laptop.import_one(write(&transcript, claude::long_chat(500)));
    laptop.push();

    laptop.import_one(write(&transcript, claude::long_chat(501)));
    let turn = claude::long_chat(501).len() - claude::long_chat(500).len();
    let written = size_of(&folder.added_by(|| laptop.push()));
    assert!(written <= 3 * turn + 4096, "{written} bytes for {turn}");
    for length in [10, 1_000, 100_000] {
        laptop.append(&id, &[with(user(&format!("u{length}")), json!({"content": noise(&mut rng, length)}))]);
        let written = size_of(&folder.added_by(|| laptop.push()));
        assert!(written <= length + 4096, "{written} bytes for {length}");
    }
}

#[test]
fn many_small_pushes_end_in_few_files() {
    let (folder, mut rng) = (SharedFolder::start(), Rng::with_seed(2));
    let [mut laptop, mut desktop] = folder.sharing(&[]);
    for turn in 0..100 {
        laptop.append("s", &[with(user(&format!("u{turn}")), json!({"content": noise(&mut rng, 1_000)}))]);
        laptop.push();
        assert!(folder.files().len() <= 40);
    }
    assert!(folder.size() < 250_000, "{}", folder.size());
    converge(&folder, &mut [&mut desktop, &mut laptop]);
}

#[test]
fn states_that_later_ones_replace_do_not_pile_up() {
    let (folder, mut rng) = (SharedFolder::start(), Rng::with_seed(3));
    let [mut laptop, mut desktop] = folder.sharing(&["u1"]);
    let mut reply = || with(assistant("reply"), json!({"content": noise(&mut rng, 50_000), "partial": true}));
    laptop.append("s", &[reply()]);
    for _ in 0..40 {
        laptop.ok("session/revise", json!({"sessionId": "s", "entryId": "reply", "entry": reply()}));
        laptop.push();
        assert!(folder.size() < 250_000, "{}", folder.size());
    }
    converge(&folder, &mut [&mut desktop, &mut laptop]);
}

#[test]
fn a_purge_takes_its_session_out_of_every_machine_s_files() {
    let (folder, mut rng) = (SharedFolder::start(), Rng::with_seed(4));
    let (mut laptop, mut desktop) = (folder.machine(), folder.machine());
    laptop.create("kept", &[user("kept words")]);
    laptop.create("s", &[user("first words"), with(user("large"), json!({"content": noise(&mut rng, 200_000)}))]);
    laptop.ok("session/patch", json!({"sessionId": "s", "title": "title words"}));
    converge(&folder, &mut [&mut laptop, &mut desktop]);
    desktop.say("s", "last words");
    desktop.purge("s");
    desktop.push();

    let held = ["kept words", "first words", "title words", "last words"].map(|text| folder.holds(text));
    assert_eq!(held, [true, false, false, false]);
    assert!(folder.size() < 10_000, "{}", folder.size());
    converge(&folder, &mut [&mut laptop, &mut desktop]);
    assert_eq!(laptop.conversations(), ["kept words"]);
}
