//! Many sidecars on one database. Any error that reaches a client fails a test. Times are only printed.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::{hello, sized, transcript};
use crate::support::{Home, Sidecar, config, texts, user};

/// Runs `work` for each of `sidecars`, all at the same instant.
pub fn together<T: Send>(sidecars: &mut [Sidecar], work: impl Fn(usize, &mut Sidecar) -> T + Sync) -> Vec<T> {
    let (start, work) = (&Barrier::new(sidecars.len()), &work);
    std::thread::scope(|scope| {
        let spawn = |(number, sidecar)| {
            scope.spawn(move || {
                start.wait();
                work(number, sidecar)
            })
        };
        let threads: Vec<_> = sidecars.iter_mut().enumerate().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn sixteen_make_one_database_at_once_and_sixteen_more_join_them() {
    for _ in 0..sized(1, 10) {
        let home = Home::new();
        let mut sidecars: Vec<_> = (0..32).map(|_| home.spawn(home.command())).collect();
        sidecars.iter_mut().for_each(|sidecar| _ = sidecar.error("session/active", json!({})));
        together(&mut sidecars[..16], |_, sidecar| sidecar.ok("initialize", hello()));
        together(&mut sidecars, |number, sidecar| {
            if number >= 16 {
                sidecar.ok("initialize", hello());
            }
            let id = format!("s{number}");
            sidecar.create(&id, &[user(&id)]);
            sidecar.ok("session/switch", json!({"sessionId": id}));
            assert_eq!(sidecar.ok("session/search", json!({"query": id}))["hits"][0]["sessionId"], id);
        });
        assert_eq!(sidecars[0].ok("store/verify", json!({})), json!({"sessionCount": 32, "problems": []}));
    }
}

#[test]
fn others_write_while_one_imports() {
    let (home, megabytes) = (Home::new(), sized(12, 1024));
    let path = transcript(&home, megabytes);
    let mut sidecars: Vec<_> = (0..sized(3, 31)).map(|_| home.sidecar()).collect();
    let (mut importer, time_between_turns) = (home.sidecar(), Duration::from_millis(sized(20, 250)));

    let (imported, mut waits) = std::thread::scope(|scope| {
        let import = scope.spawn(|| {
            let (started, id) =
                (Instant::now(), importer.send("session/import", json!({"path": path, "workDoneToken": 1})));
            let reply = std::iter::repeat_with(|| importer.receive()).find(|message| message["id"] == id).unwrap();
            assert_eq!(reply["result"]["sessions"][0]["status"], "created", "{reply}");
            println!("importing {megabytes} MiB took {:.1?}", started.elapsed());
            // A search returns once the index is built, which must not hold the others up either.
            importer.ok("session/search", json!({"query": "teapot"}));
            reply["result"]["sessions"][0]["sessionId"].as_str().unwrap().to_owned()
        });
        let waits = together(&mut sidecars, |number, sidecar| {
            let (id, mut sent, mut waits) = (format!("s{number}"), Vec::new(), Vec::new());
            sidecar.create(&id, &[]);
            while sent.is_empty() || !import.is_finished() {
                let (text, started) = (format!("e{}", sent.len()), Instant::now());
                sidecar.append(&id, &[user(&text)]);
                waits.push(started.elapsed());
                sent.push(text);
                std::thread::sleep(time_between_turns);
            }
            assert_eq!(texts(&sidecar.entries(&id)), sent);
            waits
        });
        (import.join().unwrap(), waits.concat())
    });

    // Blobs are numbered in the order of their commits, so this is each writer that got in between two of the import's.
    let in_between = home.query(&format!(
        "WITH owned AS (SELECT id, blob FROM catalog JOIN records USING (log)),
              import AS (SELECT min(blob) AS first, max(blob) AS last FROM owned WHERE id = '{imported}')
         SELECT count(DISTINCT id) AS writers FROM owned, import WHERE id GLOB 's*' AND blob BETWEEN first AND last"
    ));
    assert_eq!(in_between, json!([{"writers": sidecars.len()}]));
    waits.sort();
    let [median, high, longest] = [50, 99, 100].map(|percent| waits[(waits.len() - 1) * percent / 100]);
    println!("{} appends beside it: median {median:.1?}, 99% {high:.1?}, longest {longest:.1?}", waits.len());
}

#[test]
fn of_two_racing_writers_one_wins_with_an_expected_head_and_both_are_whole_without() {
    let home = Home::new();
    let mut writers = [home.sidecar(), home.sidecar()];
    for round in 0..sized(10, 300) {
        let id = format!("s{round}");
        let head =
            writers[0].ok("session/create", json!({"sessionId": id, "config": config()}))["session"]["head"].take();
        let batch = |name: &str, writer: usize| [0, 1, 2].map(|n| format!("{name}-{writer}-{n}")).to_vec();
        let mut race = |name: &str, head: Value| {
            together(&mut writers, |writer, sidecar| {
                let entries: Vec<_> = batch(name, writer).iter().map(|text| user(text)).collect();
                sidecar.call("session/append", json!({"sessionId": id, "entries": entries, "expectedHead": head}))
            })
        };
        let (guarded, free) = (race("guarded", head), race("free", Value::Null));

        let winner = usize::from(guarded[0].is_err());
        let conflict = json!({"kind": "conflict", "head": guarded[winner].as_ref().unwrap()["head"]});
        assert_eq!(guarded[1 - winner].as_ref().unwrap_err()["data"], conflict);
        let last = usize::from(free[1].as_ref().unwrap()["head"] == writers[0].get(&id)["head"]);
        let expected = [batch("guarded", winner), batch("free", 1 - last), batch("free", last)].concat();
        assert_eq!(texts(&writers[0].entries(&id)), expected);
    }
    writers[0].assert_verifies();
}
