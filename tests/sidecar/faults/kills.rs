//! `kill -9` at random moments. The seed fixes the moments; what they hit is up to the scheduler.
//!
//! Each sidecar is stopped first, to see whether it is in the middle of its work. A test goes on until enough were.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fastrand::Rng;
use pretty_assertions::assert_eq;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde_json::{Value, json};

use super::{hello, sized, transcript, words};
use crate::support::{Home, Sidecar, each, files, pick, user, with};

/// Only so that a test fails, and does not hang, if no kill ever lands inside a call.
const MOST_KILLS: usize = 1_000;

/// Kills sidecars at moments that are spread over the time which the same calls took before.
struct Killer {
    rng: Rng,
    spans: BTreeMap<usize, Duration>,
    kills: usize,
    /// Whether the stopped sidecar of this home has begun to change something, and has not finished.
    is_at_work: fn(&Home) -> bool,
    kills_at_work: usize,
}

impl Killer {
    /// Runs `round` until there have been enough kills, and enough of them inside a call.
    fn run(name: &str, quick: usize, is_at_work: fn(&Home) -> bool, mut round: impl FnMut(&mut Self, usize)) {
        let seed = std::env::var("THREADKEEP_SEED").map_or(1, |seed| seed.parse().unwrap());
        let mut killer =
            Self { rng: Rng::with_seed(seed), spans: BTreeMap::new(), kills: 0, is_at_work, kills_at_work: 0 };
        let mut number = 0;
        while killer.kills < sized(quick, 200) || killer.kills_at_work < sized(2, 20) {
            assert!(killer.kills < MOST_KILLS, "only {} kills landed inside a call", killer.kills_at_work);
            round(&mut killer, number);
            number += 1;
        }
        println!("{name}: {} kills, {} of them in the middle of a change", killer.kills, killer.kills_at_work);
    }

    /// Sends `calls`, kills the sidecar, and returns the results that came. The first of each `kind` is only timed.
    fn interrupt(&mut self, mut sidecar: Sidecar, kind: usize, method: &str, calls: &[Value]) -> Vec<Value> {
        let started = Instant::now();
        calls.iter().for_each(|params| _ = sidecar.send(method, params));
        let replies = if let Some(span) = self.spans.get_mut(&kind) {
            std::thread::sleep(span.mul_f64(self.rng.f64()));
            #[cfg(unix)] // Without signals it runs on, and may finish between the look and the kill.
            stop(&sidecar);
            let is_at_work = (self.is_at_work)(&sidecar.home);
            let replies = sidecar.kill();
            let is_interrupted = replies.len() < calls.len();
            // This follows the machine's load, so that about one kill in six comes after the last reply.
            *span = span.mul_f64(if is_interrupted { 1.04 } else { 0.82 });
            self.kills += 1;
            self.kills_at_work += usize::from(is_at_work && is_interrupted);
            replies
        } else {
            let replies = calls.iter().map(|_| sidecar.receive()).collect();
            self.spans.insert(kind, started.elapsed());
            replies
        };
        replies.iter().map(|reply| reply.get("result").unwrap_or_else(|| panic!("{reply}")).clone()).collect()
    }
}

#[cfg(unix)]
fn stop(sidecar: &Sidecar) {
    use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

    let pid = Pid::from_child(&sidecar.process);
    kill_process(pid, Signal::STOP).unwrap();
    assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().is_some_and(|(_, status)| status.stopped()));
}

fn holds_write_lock(home: &Home) -> bool {
    let Ok(database) = Connection::open_with_flags(home.database(), OpenFlags::SQLITE_OPEN_READ_WRITE) else {
        return false;
    };
    database.busy_timeout(Duration::ZERO).unwrap();
    let refusal = database.execute_batch("BEGIN IMMEDIATE").err();
    refusal.and_then(|error| error.sqlite_error_code()) == Some(ErrorCode::DatabaseBusy)
}

fn is_staging(home: &Home) -> bool {
    holds_write_lock(home) || home.query("SELECT key FROM logs WHERE staged") != json!([])
}

fn has_unfinished_file(home: &Home) -> bool {
    let out = home.path("out");
    files(&out).len() > finished(&out).len()
}

#[test]
fn an_acknowledged_append_is_kept_a_batch_is_whole_and_a_retry_adds_nothing() {
    let (text, mut home) = (words(2_000), Home::new());
    Killer::run("append", 10, holds_write_lock, |killer, round| {
        if round % 10 == 0 {
            home = Home::new();
        }
        let (id, mut sidecar) = (format!("s{round}"), home.sidecar());
        sidecar.create(&id, &[]);
        let entries: Vec<_> = (0..30).map(|n| with(user(&format!("e{n}")), json!({"content": text[n..]}))).collect();
        let calls: Vec<_> = entries.chunks(3).map(|batch| json!({"sessionId": id, "entries": batch})).collect();
        let (earlier, later) = calls.split_at(round % calls.len());
        earlier.iter().for_each(|params| _ = sidecar.ok("session/append", params.clone()));
        let acknowledged = earlier.len() + killer.interrupt(sidecar, 0, "session/append", later).len();

        let mut sidecar = home.sidecar();
        let stored = |sidecar: &mut Sidecar| -> Vec<Value> {
            let entries = sidecar.entries(&id);
            entries.as_array().unwrap().iter().map(|entry| pick(entry, &["id", "kind", "role", "content"])).collect()
        };
        let kept = stored(&mut sidecar);
        assert!(kept.len() >= 3 * acknowledged && kept.len() % 3 == 0, "{} of {acknowledged} batches", kept.len());
        assert_eq!(kept, entries[..kept.len()]);
        calls.into_iter().for_each(|params| _ = sidecar.ok("session/append", params));
        assert_eq!(stored(&mut sidecar), entries);
        sidecar.assert_verifies();
    });
}

#[test]
fn a_switch_changes_the_config_and_the_last_session_together() {
    const SWITCHES: usize = 6;

    let (home, ids) = (Home::new(), ["a", "b"]);
    ids.iter().for_each(|id| home.sidecar().create(id, &[user("u")]));
    let switch =
        |step: usize| json!({"sessionId": ids[step % 2], "overrides": {"model": format!("m{step}"), "maxSteps": step}});
    (0..2).for_each(|step| _ = home.sidecar().ok("session/switch", switch(step)));

    let mut done = 1;
    Killer::run("switch", 10, holds_write_lock, |killer, _| {
        let calls: Vec<_> = (done + 1..=done + SWITCHES).map(switch).collect();
        let acknowledged = done + killer.interrupt(home.sidecar(), 0, "session/switch", &calls).len();

        let mut sidecar = home.spawn(home.command());
        let last = sidecar.ok("initialize", hello())["lastSessionId"].take();
        let mut overrides = |id: &str| pick(&sidecar.get(id)["config"], &["model", "maxSteps"]);
        done = ids.iter().map(|id| overrides(id)["maxSteps"].as_u64().unwrap() as usize).max().unwrap();
        assert!(done >= acknowledged);
        assert_eq!(last, ids[done % 2]);
        for step in [done - 1, done] {
            assert_eq!(overrides(ids[step % 2]), switch(step)["overrides"]);
        }
        let head = sidecar.get(ids[done % 2])["head"].take();
        assert_eq!(sidecar.ok("session/switch", switch(done))["session"]["head"], head);
        sidecar.assert_verifies();
    });
}

/// The head of every session, each followed by those of its subagents.
fn heads(sidecar: &mut Sidecar) -> Vec<Value> {
    let sessions = sidecar.list(json!({}));
    let with_children = |session: &Value| {
        json!([session["head"], each(&sidecar.list(json!({"parentSessionId": session["sessionId"]})), "head")])
    };
    sessions.as_array().unwrap().iter().map(with_children).collect()
}

#[test]
fn an_import_is_whole_or_absent_and_a_retry_completes_it() {
    // The long one is staged in more than one transaction, as a new session and as an extension.
    let (sources, mut reference) = ([Home::new(), Home::new()], Sidecar::start());
    let (short, long) = (transcript(&sources[0], 1), transcript(&sources[1], 5));
    reference.import(&long);
    let whole = heads(&mut reference);

    Killer::run("import", 3, is_staging, |killer, round| {
        let (mut sidecar, extends) = (Sidecar::start(), round % 2 == 1);
        if extends {
            sidecar.import(&short);
        }
        let (home, before) = (sidecar.home.clone(), heads(&mut sidecar));
        let replies = killer.interrupt(sidecar, round % 2, "session/import", &[json!({"path": long})]);

        let mut sidecar = home.sidecar();
        let after = heads(&mut sidecar);
        assert!(after == whole || (after == before && replies.is_empty()), "{after:?}");
        let expected = if after == whole { "unchanged" } else { ["created", "extended"][round % 2] };
        assert_eq!(sidecar.import_one(&long).1, expected);
        assert_eq!(heads(&mut sidecar), whole);
        assert_eq!(home.query("SELECT key FROM logs WHERE staged"), json!([]));
        sidecar.assert_verifies();
    });
}

/// The files below `folder`, without those that are part of the work on them.
fn finished(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = files(folder);
    found.retain(|path, _| !path.to_str().unwrap().contains(".threadkeep-"));
    found
}

#[test]
fn an_export_is_whole_or_absent_and_a_retry_removes_what_was_left() {
    let home = Home::new();
    let (id, _) = home.sidecar().import_one(transcript(&home, 1));
    let (out, temporary) = (home.path("out"), home.path("tmp"));
    std::fs::create_dir(&temporary).unwrap();
    let start = || {
        let mut command = home.command();
        command.env("TMPDIR", &temporary);
        home.spawn(command).initialized(json!({}))
    };
    let exports = [json!({"path": out.join("s.bundle")}), json!({"path": out, "format": "claude-code"})];

    let mut references = BTreeMap::new();
    Killer::run("export", 6, has_unfinished_file, |killer, round| {
        std::fs::create_dir(&out).unwrap();
        let params = with(exports[round % 2].clone(), json!({"sessionId": id}));
        let replies = killer.interrupt(start(), round % 2, "session/export", std::slice::from_ref(&params));

        let found = finished(&out);
        let (main, whole) = references
            .entry(round % 2)
            .or_insert_with(|| (PathBuf::from(replies[0]["files"][0].as_str().unwrap()), found.clone()));
        assert!(found.iter().all(|(path, bytes)| whole.get(path) == Some(bytes)), "a file is half written");
        assert!(found == *whole || (!main.exists() && replies.is_empty()), "{:?}", found.keys());

        start().ok("session/export", with(params, json!({"overwrite": true})));
        assert!(finished(&out) == *whole);
        let with_text = |folder| files(folder).into_values().filter(|bytes| !bytes.is_empty()).count();
        assert_eq!((with_text(&out), with_text(&temporary)), (whole.len(), 0));
        std::fs::remove_dir_all(&out).unwrap();
    });
    start().assert_verifies();
}

#[test]
fn a_database_whose_making_was_cut_short_is_completed() {
    let shape = |home: &Home| {
        let settings =
            "SELECT * FROM pragma_user_version, pragma_application_id, pragma_auto_vacuum, pragma_journal_mode";
        [settings, "SELECT name, sql FROM sqlite_schema ORDER BY name"].map(|sql| home.query(sql))
    };
    let expected = shape(&Sidecar::start().home);
    Killer::run("migration", 10, holds_write_lock, |killer, _| {
        let mut sidecar = Sidecar::fresh();
        // Once it has answered, the time to start the process is no part of the span.
        sidecar.error("session/active", json!({}));
        let home = sidecar.home.clone();
        killer.interrupt(sidecar, 0, "initialize", &[hello()]);

        let mut sidecar = home.sidecar();
        sidecar.create("s", &[user("u")]);
        assert_eq!(shape(&home), expected);
        sidecar.assert_verifies();
    });
}
