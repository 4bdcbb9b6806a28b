//! Importing a source again.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::support::claude::{ID, chat, long_chat};
use crate::support::{Sidecar, each, eventually, pick, texts, user, write};

fn import(sidecar: &mut Sidecar, transcript: impl AsRef<[u8]>) -> (String, String) {
    sidecar.import_one(write(sidecar.home.path(&format!("p/{ID}.jsonl")), transcript))
}

fn titled(title: &str) -> String {
    format!("{}\n", json!({"type": "custom-title", "customTitle": title}))
}

#[test]
fn the_same_or_less_is_unchanged_and_more_is_extended() {
    let mut sidecar = Sidecar::start();
    let (id, status) = import(&mut sidecar, chat(&["a", "b"]));
    assert_eq!(status, "created");
    assert_eq!(
        sidecar.home.query("SELECT last_used FROM sessions"),
        json!([{"last_used": "2026-03-01T10:00:00.000Z"}])
    );
    let before = sidecar.bundle(&id);
    for transcript in [chat(&["a", "b"]), chat(&["a"]), chat(&["a", "b"]).replace('\n', "\r\n")] {
        assert_eq!(import(&mut sidecar, transcript), (id.clone(), "unchanged".to_owned()));
        assert_eq!(sidecar.bundle(&id), before);
    }

    assert_eq!(import(&mut sidecar, chat(&["a", "b", "c"])).1, "extended");
    let mut fresh = Sidecar::start();
    import(&mut fresh, chat(&["a", "b", "c"]));
    assert_eq!(sidecar.bundle(&id), fresh.bundle(&id));
}

#[test]
fn a_local_rename_or_override_is_no_divergence_and_is_not_undone() {
    let mut sidecar = Sidecar::start();
    let (id, _) = import(&mut sidecar, titled("theirs") + &chat(&["a", "b"]));
    sidecar.ok("session/patch", json!({"sessionId": id, "title": "mine"}));
    sidecar.ok("session/switch", json!({"sessionId": id, "overrides": {"model": "mine"}}));

    let grown = titled("theirs") + &chat(&["a", "b", "c", "d"]) + &titled("theirs");
    assert_eq!(import(&mut sidecar, &grown), (id.clone(), "extended".to_owned()));
    let session = sidecar.get(&id);
    assert_eq!(
        json!([session["title"], session["config"]["model"], session["entryCount"]]),
        json!(["mine", "mine", 4])
    );

    assert_eq!(import(&mut sidecar, grown + &titled("newer")).1, "extended");
    assert_eq!(sidecar.get(&id)["title"], "newer");
}

#[test]
fn conversation_added_on_both_sides_forks_once_with_its_subagents() {
    let mut sidecar = Sidecar::start();
    write(sidecar.home.path(&format!("p/{ID}/subagents/agent-a.jsonl")), chat(&["task"]));
    let (id, _) = import(&mut sidecar, chat(&["a"]));
    sidecar.append(&id, &[user("mine")]);
    assert_eq!(import(&mut sidecar, chat(&["a"])).1, "unchanged");
    let before = sidecar.snapshot(&id);

    let (fork, status) = import(&mut sidecar, chat(&["a", "theirs"]));
    assert_eq!(status, "forked");
    assert_eq!(import(&mut sidecar, chat(&["a", "theirs"])), (fork.clone(), "unchanged".to_owned()));
    assert_eq!(import(&mut sidecar, chat(&["a", "theirs", "more"])), (fork.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window(&fork)), ["a", "theirs", "more"]);
    assert_eq!(each(&sidecar.list(json!({"parentSessionId": fork})), "displayTitle"), json!(["task"]));
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id, fork]));
    assert_eq!(sidecar.snapshot(&id), before);
}

#[test]
fn a_rewritten_source_extends_its_session_and_the_dropped_turns_stay_as_a_branch() {
    let mut sidecar = Sidecar::start();
    let (id, _) = import(&mut sidecar, chat(&["a", "b", "c"]));
    assert_eq!(import(&mut sidecar, chat(&["a", "other"])), (id.clone(), "extended".to_owned()));
    assert_eq!(import(&mut sidecar, chat(&["a", "other"])).1, "unchanged");
    assert_eq!(import(&mut sidecar, chat(&["a", "other", "more"])), (id.clone(), "extended".to_owned()));
    assert_eq!(texts(&sidecar.window(&id)), ["a", "other", "more"]);
    assert_eq!(sidecar.branches(&id), ["c", "more"]);
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!([id]));
    sidecar.assert_durable(&id);
}

#[test]
fn a_fork_is_like_its_original_and_has_the_same_id_on_every_machine() {
    let forks = [(); 2].map(|()| {
        let mut sidecar = Sidecar::start();
        let (id, _) = import(&mut sidecar, chat(&["a", "b"]));
        sidecar.ok("session/patch", json!({"sessionId": id, "title": "mine", "bindings": {"goal": "g"}}));
        sidecar.append(&id, &[user("mine")]);
        let (fork, status) = import(&mut sidecar, chat(&["a", "other"]));
        let fields = ["cwd", "createdAt", "bindings", "origin", "title"];
        assert_eq!(pick(&sidecar.get(&fork), &fields), pick(&sidecar.get(&id), &fields));
        (fork, status)
    });
    assert_eq!((&forks[0], forks[1].1.as_str()), (&forks[1], "forked"));
}

#[test]
fn a_new_subagent_extends_its_session_and_a_vanished_one_stays() {
    let mut sidecar = Sidecar::start();
    let (id, _) = import(&mut sidecar, chat(&["a"]));
    let subagent = write(sidecar.home.path(&format!("p/{ID}/subagents/agent-a.jsonl")), chat(&["task"]));
    assert_eq!(import(&mut sidecar, chat(&["a"])).1, "extended");
    std::fs::remove_file(subagent).unwrap();
    assert_eq!(import(&mut sidecar, chat(&["a"])).1, "unchanged");
    assert_eq!(each(&sidecar.list(json!({"parentSessionId": id})), "displayTitle"), json!(["task"]));
}

#[test]
fn a_big_extension_gives_the_same_session_and_leaves_no_old_copy() {
    let (mut extended, mut fresh) = (Sidecar::start(), Sidecar::start());
    for sidecar in [&extended, &fresh] {
        write(sidecar.home.path(&format!("p/{ID}/tool-results/out.txt")), "sidecar");
    }
    import(&mut extended, long_chat(1200));
    assert_eq!(import(&mut extended, long_chat(2200)).1, "extended");
    let (id, _) = import(&mut fresh, long_chat(2200));
    assert!(extended.bundle(&id) == fresh.bundle(&id));
    let rows = "SELECT (SELECT count(*) FROM records) AS records, (SELECT count(*) FROM source_chunks) AS chunks";
    assert_eq!(extended.home.query(rows), fresh.home.query(rows));
}

#[test]
fn an_import_that_is_killed_is_never_seen_and_its_space_is_reclaimed() {
    let mut sidecar = Sidecar::start();
    let path = write(sidecar.home.path("long.jsonl"), long_chat(6000));
    sidecar.send("session/import", json!({"path": path}));
    eventually(|| sidecar.home.query("SELECT key FROM logs").get(0).map(drop).ok_or("nothing is staged"));
    let mut sidecar = sidecar.restart();
    assert_eq!(sidecar.list(json!({})), json!([]));
    assert_eq!(sidecar.home.query("SELECT staged FROM logs"), json!([{"staged": 1}]));

    import(&mut sidecar, chat(&["a"]));
    let left = sidecar.home.query("SELECT (SELECT count(*) FROM logs) AS logs, count(*) AS blobs FROM blobs");
    assert_eq!(pick(&left[0], &["logs", "blobs"]), json!({"logs": 1, "blobs": 2}));
}

#[test]
fn a_remembered_tree_is_read_again_once_any_file_changes_or_it_is_purged() {
    let mut sidecar = Sidecar::start();
    write(sidecar.home.path(&format!("p/{ID}.jsonl")), chat(&["a"]));
    let subagent = write(sidecar.home.path(&format!("p/{ID}/subagents/agent-a.jsonl")), chat(&["one"]));
    // A file that has only just changed is not remembered. Another store shows when both are old enough.
    let import_settled = |sidecar: &mut Sidecar| {
        let mut witness = Sidecar::start();
        crate::support::eventually(|| {
            witness.import(sidecar.home.path("p"));
            let stamped = witness.home.query("SELECT count(*) AS n FROM seen_copies WHERE note ->> 'stamps' <> '{}'");
            if stamped == json!([{"n": 2}]) { Ok(()) } else { Err(stamped) }
        });
        sidecar.import_one("p")
    };
    let (id, _) = import_settled(&mut sidecar);
    assert_eq!(sidecar.home.query("SELECT count(*) AS n FROM seen_copies"), json!([{"n": 2}]));
    assert_eq!(import_settled(&mut sidecar).1, "unchanged");

    let modified = subagent.metadata().unwrap().modified().unwrap();
    write(&subagent, chat(&["two"]));
    // Only Unix tells of a change whose time has been set back.
    let time = if cfg!(unix) { modified } else { std::time::SystemTime::now() };
    std::fs::File::options().write(true).open(&subagent).unwrap().set_modified(time).unwrap();
    assert_eq!(import_settled(&mut sidecar).1, "extended");

    sidecar.ok("session/delete", json!({"sessionId": id}));
    sidecar.ok("session/purge", json!({"all": true}));
    assert_eq!(sidecar.import_one("p"), (id, "created".to_owned()));
}
