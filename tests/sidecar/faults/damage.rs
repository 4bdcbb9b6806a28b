//! Random damage to a store that has no backup, no agent's files and no remote.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::{hello, sized};
use crate::support::damage::PAGE;
use crate::support::{Home, Sidecar, assistant, claude, config, each, fixture, handoff, user, with, write};

/// For each table that cannot be derived: the sessions that each row belongs to, in the order of the rows.
const OWNERS: [(&str, &str); 8] = [
    ("catalog", "SELECT json_array(id) FROM catalog ORDER BY id"),
    ("attributes", "SELECT json_array(session_id) FROM attributes ORDER BY rowid"),
    ("logs", "SELECT json_array(c.id) FROM logs l LEFT JOIN catalog c ON c.log = l.key ORDER BY l.key"),
    ("records", "SELECT json_array(c.id) FROM records r JOIN catalog c USING (log) ORDER BY r.log, r.seq"),
    ("sources", "SELECT json_array(c.id) FROM sources s JOIN catalog c USING (log) ORDER BY s.log, s.name"),
    (
        "source_chunks",
        "SELECT json_array(c.id) FROM source_chunks JOIN catalog c USING (log) ORDER BY log, name, offset",
    ),
    (
        "blob_parts",
        "SELECT (SELECT json_group_array(id) FROM uses WHERE blob = p.blob) FROM blob_parts p ORDER BY blob, offset",
    ),
    ("blobs", "SELECT (SELECT json_group_array(id) FROM uses WHERE blob = b.id) FROM blobs b ORDER BY b.id"),
];
const USES: &str = "CREATE TEMP TABLE uses AS
    WITH direct AS (SELECT id, blob FROM (SELECT log, blob FROM records UNION SELECT log, blob FROM source_chunks)
                    JOIN catalog USING (log))
    SELECT * FROM direct UNION SELECT id, part FROM direct JOIN blob_parts USING (blob)";

struct Original {
    bytes: Vec<u8>,
    /// What a client reads of each session.
    readings: BTreeMap<String, Vec<Value>>,
    bundles: BTreeMap<String, String>,
    /// The sessions that have data on each page.
    owners: BTreeMap<usize, BTreeSet<String>>,
}

#[derive(Debug, Clone, Copy)]
enum Damage {
    Zero { page: usize },
    Flip { byte: usize, bit: u8 },
    Cut { length: usize },
}

fn text(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| if rng.u8(..6) == 0 { ' ' } else { rng.lowercase() }).collect()
}

/// Sessions of each kind, whose rows share pages as they do in a store that has been used.
fn fill(sidecar: &mut Sidecar) -> Vec<String> {
    let mut rng = Rng::with_seed(3);
    for index in 0..4 {
        let id = claude::ID.replacen('a', &index.to_string(), 1);
        let texts: Vec<_> = (0..12).map(|_| text(&mut rng, 100)).collect();
        let chat = claude::chat(&Vec::from_iter(texts.iter().map(String::as_str))).replace(claude::ID, &id);
        sidecar.import(write(sidecar.home.path(&format!("files/{id}.jsonl")), chat));
    }
    sidecar.import(fixture("recorded/claude-code/subagent-bigoutput"));
    let ids: Vec<_> = (0..8).map(|index| format!("live-{index}")).collect();
    for id in &ids {
        sidecar.ok(
            "session/create",
            json!({"sessionId": id, "config": config(), "title": text(&mut rng, 30), "cwd": "/w"}),
        );
    }
    for turn in 0..8 {
        for id in &ids {
            let length = if rng.u8(..30) == 0 { 20_000 } else { rng.usize(20..400) };
            let reply = with(assistant(&format!("a{turn}")), json!({"content": text(&mut rng, length)}));
            sidecar.append(id, &[with(user(&format!("u{turn}")), json!({"content": text(&mut rng, 40)})), reply]);
        }
    }
    sidecar.ok("session/fork", json!({"sessionId": "live-0", "newSessionId": "fork"}));
    sidecar.append("live-1", &[handoff("summary", json!({"keepFrom": "u6"})), user("after")]);
    sidecar.ok("session/patch", json!({"sessionId": "live-2", "title": "renamed"}));
    sidecar.ok("session/rewind", json!({"sessionId": "live-3", "entryId": "a4"}));
    sidecar.append("live-3", &[user("instead")]);
    sidecar.ok("session/search", json!({"query": "after"}));
    serde_json::from_value(each(&sidecar.home.query("SELECT id FROM sessions"), "id")).unwrap()
}

fn read(sidecar: &mut Sidecar, id: &str) -> Vec<Result<Value, Value>> {
    let methods = ["session/get", "session/entries", "session/window"];
    methods.map(|method| sidecar.call(method, json!({"sessionId": id}))).into()
}

impl Original {
    fn new() -> Self {
        let mut sidecar = Home::new().sidecar();
        let ids = fill(&mut sidecar);
        let reading = |id: &String| (id.clone(), read(&mut sidecar, id).into_iter().map(Result::unwrap).collect());
        let readings = ids.iter().map(reading).collect();
        let bundles = ids.iter().map(|id| (id.clone(), own_lines(&mut sidecar, id))).collect();
        let home = sidecar.close();
        Self { owners: owners(&home), bytes: std::fs::read(home.database()).unwrap(), readings, bundles }
    }

    fn random_damage(&self, rng: &mut Rng) -> Vec<Damage> {
        let pages = self.bytes.len() / PAGE;
        let zero = |rng: &mut Rng| Damage::Zero { page: rng.usize(1..=pages) };
        // Much of a small store's pages is unused, and a flip there would test nothing.
        let flip = |rng: &mut Rng| {
            let byte = std::iter::repeat_with(|| rng.usize(..self.bytes.len())).find(|&byte| self.bytes[byte] != 0);
            Damage::Flip { byte: byte.unwrap(), bit: rng.u8(..8) }
        };
        match rng.u8(..10) {
            0..4 => vec![zero(rng)],
            4..7 => vec![flip(rng)],
            7 => vec![Damage::Cut { length: rng.usize(..self.bytes.len()) }],
            8 => (0..4).flat_map(|_| [zero(rng), flip(rng)]).collect(),
            _ => (rng.usize(1..=pages)..=pages).take(16).map(|page| Damage::Zero { page }).collect(),
        }
    }

    fn damaged_home(&self, damage: &[Damage]) -> Home {
        let (home, mut bytes) = (Home::new(), self.bytes.clone());
        for fault in damage {
            match *fault {
                Damage::Zero { page } => bytes[(page - 1) * PAGE..][..PAGE].fill(0),
                Damage::Flip { byte, bit } => bytes[byte] ^= 1 << bit,
                Damage::Cut { length } => bytes.truncate(length),
            }
        }
        write(home.database(), bytes);
        home
    }

    /// Each read gives what was stored, or an error that names the way out.
    fn assert_serves_nothing_wrong(&self, home: &Home) {
        let mut sidecar = home.spawn(home.command());
        let assert_is_helpful = |error: Value| {
            let is_lost = error["data"]["kind"] == "notFound";
            assert!(is_lost || error["message"].as_str().unwrap().contains("`threadkeep restore`"), "{error}");
        };
        if let Err(error) = sidecar.call("initialize", hello()) {
            return assert_is_helpful(error);
        }
        for (id, expected) in &self.readings {
            for (answer, expected) in read(&mut sidecar, id).into_iter().zip(expected) {
                answer.map_or_else(assert_is_helpful, |answer| assert_eq!(&answer, expected));
            }
        }
        for (method, params) in [("session/list", json!({})), ("session/search", json!({"query": "after"}))] {
            sidecar.call(method, params).map_or_else(assert_is_helpful, drop);
        }
    }

    /// Returns the sessions that have not come back whole.
    fn restore(&self, home: &Home) -> BTreeSet<String> {
        let (report, mut incomplete) = (home.restore(&[]), BTreeSet::from_iter(self.bundles.keys().cloned()));
        let mut sidecar = home.sidecar();
        sidecar.assert_verifies();
        for session in report["sessions"].as_array().unwrap() {
            let id = session["sessionId"].as_str().unwrap();
            if session["status"] == "whole" {
                assert_eq!(own_lines(&mut sidecar, id), self.bundles[id]);
                incomplete.remove(id);
            } else if session["status"] == "partial" {
                let entries = sidecar.entries(id).as_array().unwrap().clone();
                let has_all = |bundle: &String| {
                    let original = entries_in(bundle);
                    entries.iter().all(|entry| original.contains(&with(entry.clone(), json!({"at": null}))))
                };
                // One whose id is lost has got a new one.
                assert!(self.bundles.get(id).map_or_else(|| self.bundles.values().any(has_all), has_all), "{id}");
                sidecar.window(id);
            }
        }
        incomplete
    }
}

/// A session's bundle, without its subagents.
fn own_lines(sidecar: &mut Sidecar, id: &str) -> String {
    let bundle = sidecar.bundle(id);
    let lines =
        bundle.lines().skip(2).take_while(|line| !line.starts_with("{\"session\"") && !line.starts_with("{\"end\""));
    lines.collect::<Vec<_>>().join("\n")
}

/// Each version of each entry, without its time.
fn entries_in(bundle: &str) -> Vec<Value> {
    let records = bundle.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["record"].take());
    let entries = records.filter(|record| record["body"]["kind"].is_string());
    entries.map(|record| with(record["body"].clone(), json!({"id": record["header"]["id"], "at": null}))).collect()
}

/// SQLite's own account of its pages tells which rows lie on each.
fn owners(home: &Home) -> BTreeMap<usize, BTreeSet<String>> {
    let (database, mut owners) =
        (rusqlite::Connection::open(home.database()).unwrap(), BTreeMap::<_, BTreeSet<_>>::new());
    database.execute_batch(USES).unwrap();
    for (table, sql) in OWNERS {
        // A cell's path sorts as its row does. An overflow page's path is its cell's, and then a `+`.
        let mut cells = BTreeMap::<String, Vec<usize>>::new();
        let pages = "SELECT path, pageno, iif(pagetype = 'leaf' OR wr, ncell, 0) FROM dbstat JOIN pragma_table_list USING (name) WHERE name = ?";
        for page in database.prepare(pages).unwrap().query_map([table], |row| row.try_into()).unwrap() {
            let (path, number, count): (String, usize, usize) = page.unwrap();
            let overflowing = path.split_once('+').map(|(cell, _)| cell.to_owned());
            for cell in (0..count).map(|index| format!("{path}{index:03x}")).chain(overflowing) {
                cells.entry(cell + "~").or_default().push(number);
            }
        }
        let mut rows = database.prepare(sql).unwrap();
        let rows: Vec<String> = rows.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(cells.len(), rows.len(), "{table}");
        for (pages, sessions) in cells.values().zip(rows) {
            let sessions: Vec<Option<String>> = serde_json::from_str(&sessions).unwrap();
            pages.iter().for_each(|&page| owners.entry(page).or_default().extend(sessions.iter().flatten().cloned()));
        }
    }
    owners
}

#[test]
fn damage_gives_no_wrong_text_and_a_lost_page_costs_only_its_own_sessions() {
    let (original, runs) = (Original::new(), sized(20, 1_000));
    let first: u64 = std::env::var("THREADKEEP_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut harmful, mut lost_pages, mut their_cost) = (0, 0, 0);
    for seed in first..first + runs {
        let damage = original.random_damage(&mut Rng::with_seed(seed));
        eprintln!("seed {seed}: {damage:?}");
        let home = original.damaged_home(&damage);
        original.assert_serves_nothing_wrong(&home);
        let incomplete = original.restore(&home);
        harmful += u64::from(!incomplete.is_empty());
        if let [Damage::Zero { page }] = damage[..] {
            let owners = original.owners.get(&page).cloned().unwrap_or_default();
            assert!(incomplete.is_subset(&owners), "it cost {incomplete:?}, and the page had {owners:?}");
            (lost_pages, their_cost) = (lost_pages + 1, their_cost + incomplete.len());
        }
    }
    let (sessions, pages) = (original.bundles.len(), original.bytes.len() / PAGE);
    eprintln!(
        "{sessions} sessions on {pages} pages; {harmful} of {runs} runs cost something; {lost_pages} single pages cost {their_cost}"
    );
    assert!(harmful > 0 && lost_pages > 0);
}
