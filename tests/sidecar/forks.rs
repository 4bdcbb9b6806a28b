//! Forks share their original's rows. Nothing that a client can see may tell them from forks with rows of their own.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::calls::{call, edit};
use crate::support::{Sidecar, assistant, claude, each, files_hold, pick, texts, user, with, write};

const TIME: &str = "2026-03-01T10:00:00.000Z";

fn fork(sidecar: &mut Sidecar, original: &str, id: &str) {
    sidecar.ok("session/fork", json!({"sessionId": original, "newSessionId": id}));
}

fn purge(sidecar: &mut Sidecar, id: &str) {
    sidecar.ok("session/delete", json!({"sessionId": id}));
    sidecar.ok("session/purge", json!({"sessionId": id}));
}

fn prompts(count: usize) -> Vec<Value> {
    (0..count).map(|index| user(&format!("e{index}"))).collect()
}

fn stored_records(sidecar: &Sidecar) -> Value {
    sidecar.home.query("SELECT count(*) AS count FROM records")[0]["count"].take()
}

/// Each hit as `session/entry`, in the order of the search.
fn hits(sidecar: &mut Sidecar, params: Value) -> Vec<String> {
    let hits = sidecar.all("session/search", params, "hits");
    let name = |hit: &Value| format!("{}/{}", hit["sessionId"].as_str().unwrap(), hit["entryId"].as_str().unwrap());
    hits.as_array().unwrap().iter().map(name).collect()
}

#[test]
fn a_fork_stores_only_its_last_entry_and_what_is_new() {
    let mut sidecar = Sidecar::start();
    sidecar.create("f0", &prompts(100));
    for index in 1..=20 {
        fork(&mut sidecar, &format!("f{}", index - 1), &format!("f{index}"));
        sidecar.append(&format!("f{index}"), &[user(&format!("turn{index}"))]);
    }
    assert_eq!(stored_records(&sidecar), 101 + 20 * 3);
    let expected = [texts(&prompts(100).into()), (1..=20).map(|index| format!("turn{index}")).collect()].concat();
    assert_eq!(texts(&sidecar.entries("f20")), expected);
    let reused = json!({"sessionId": "f20", "entries": [with(user("e5"), json!({"content": "other"}))]});
    assert_eq!(sidecar.error("session/append", reused)["data"]["kind"], "conflict");
    sidecar.assert_durable("f20");
}

#[test]
fn the_forks_of_a_purged_session_go_on_sharing_one_copy() {
    let mut sidecar = Sidecar::start();
    sidecar.create("original", &prompts(100));
    for id in ["a", "b", "c"] {
        fork(&mut sidecar, "original", id);
    }
    let before = sidecar.entries("c");
    purge(&mut sidecar, "original");
    assert_eq!(stored_records(&sidecar), 100 + 3 * 2);
    assert_eq!(sidecar.entries("c"), before);
    assert_eq!(hits(&mut sidecar, json!({"query": "e7"})), ["c/e7", "b/e7", "a/e7"]);
    sidecar.assert_verifies();
}

#[test]
fn a_shared_entry_is_found_in_each_session_that_is_searched() {
    let mut sidecar = Sidecar::start();
    sidecar.create("a", &[vec![user("shared")], edit("call", "/w/main.rs"), vec![assistant("last")]].concat());
    sidecar.ok("session/fork", json!({"sessionId": "a", "newSessionId": "b", "title": "trying redis"}));
    fork(&mut sidecar, "b", "c");
    sidecar.append("a", &[user("later")]);

    assert_eq!(hits(&mut sidecar, json!({"query": "shared", "limit": 1})), ["c/shared", "b/shared", "a/shared"]);
    assert_eq!(hits(&mut sidecar, json!({"query": "shared", "match": "best"})), ["a/shared"]);
    assert_eq!(hits(&mut sidecar, json!({"query": "redis", "match": "best", "sessionId": "b"})), ["b/shared"]);
    assert_eq!(hits(&mut sidecar, json!({"file": "main.rs"})), ["a/call"]);
    sidecar.ok("session/delete", json!({"sessionId": "a"}));
    for (scope, session) in [(json!({}), "b"), (json!({"sessionId": "c"}), "c")] {
        let mut found = |params| hits(&mut sidecar, with(scope.clone(), params));
        assert_eq!(found(json!({"query": "shared", "match": "best"})), [format!("{session}/shared")]);
        assert_eq!(found(json!({"file": "main.rs"})), [format!("{session}/call")]);
        assert_eq!(found(json!({"query": "later", "match": "best"})), [""; 0]);
    }
}

#[test]
fn a_shared_call_is_found_by_what_only_its_fork_has() {
    let mut sidecar = Sidecar::start();
    sidecar.create_in("/w", "a", &[edit("call", "src/main.rs"), vec![assistant("last")]].concat());
    fork(&mut sidecar, "a", "b");
    sidecar.append("b", &[user("memcached")]);
    sidecar.ok("session/patch", json!({"sessionId": "b", "cwd": "/elsewhere"}));

    assert_eq!(hits(&mut sidecar, json!({"file": "main.rs"})), ["a/call"]);
    assert_eq!(hits(&mut sidecar, json!({"file": "main.rs", "query": "memcached"})), ["b/call"]);
    assert_eq!(hits(&mut sidecar, json!({"file": "/elsewhere/src/main.rs"})), ["b/call"]);
}

#[test]
fn the_output_of_our_tools_gives_no_hit_in_a_fork_that_shares_the_call() {
    let mut sidecar = Sidecar::start();
    sidecar.create("a", &[vec![user("first")], call("call", "search_sessions", json!({}), "zebra")].concat());
    fork(&mut sidecar, "a", "b");
    assert_eq!(hits(&mut sidecar, json!({"query": "zebra", "match": "best"})), [""; 0]);
}

#[test]
fn a_hit_for_the_title_of_a_fork_points_at_its_first_prompt() {
    let mut sidecar = Sidecar::start();
    sidecar.create("a", &prompts(3));
    sidecar.ok("session/fork", json!({"sessionId": "a", "newSessionId": "b", "title": "trying redis"}));
    assert_eq!(hits(&mut sidecar, json!({"query": "redis", "match": "best"})), ["b/e0"]);
}

#[test]
fn a_fork_that_is_made_between_two_pages_of_a_search_repeats_no_hit() {
    for order in ["relevance", "recency"] {
        let mut sidecar = Sidecar::start();
        sidecar.create("a", &prompts(2));
        fork(&mut sidecar, "a", "b");
        fork(&mut sidecar, "a", "c");
        let search = json!({"query": "e0", "order": order, "limit": 2});
        let first = sidecar.ok("session/search", search.clone());
        fork(&mut sidecar, "a", "d");
        let second = sidecar.ok("session/search", with(search, json!({"cursor": first["nextCursor"]})));
        assert_eq!([first, second].map(|page| each(&page["hits"], "sessionId")), [json!(["c", "b"]), json!(["a"])]);
    }
}

#[test]
fn an_erasure_reaches_the_forks_that_share_the_entry() {
    let mut sidecar = Sidecar::start();
    let secret = "hunter2-a1b2c3d4e5";
    sidecar.create("a", &[user("first"), with(user("key"), json!({"content": secret})), user("last")]);
    fork(&mut sidecar, "a", "b");
    fork(&mut sidecar, "b", "c");
    let erased = sidecar.ok("session/erase", json!({"sessionId": "b", "entryId": "key"}));
    assert_eq!(erased["sessionIds"], json!(["a", "b", "c"]));
    assert!(!files_hold(&sidecar.home, secret));
    sidecar.assert_durable("c");
}

#[test]
fn a_cost_that_the_agent_reports_later_leaves_a_fork_as_it_was() {
    let mut sidecar = Sidecar::start();
    let usage = json!({"id": "reply", "usage": {"input_tokens": 10, "output_tokens": 5}});
    let reply = claude::saying(claude::record("assistant", "a", "q"), usage);
    let mut records = vec![claude::record("user", "q", ""), reply, claude::record("user", "more", "a")];
    let file = write(sidecar.home.path("s.jsonl"), claude::lines(&records));
    let (id, _) = sidecar.import_one(&file);
    fork(&mut sidecar, &id, "before");

    records.push(json!({"type": "cost-state", "totalCostUSD": 0.5}));
    sidecar.import_one(write(&file, claude::lines(&records)));
    let last = sidecar.entries(&id)[2]["id"].take();
    sidecar.ok("session/fork", json!({"sessionId": id, "newSessionId": "after", "atEntryId": last}));
    sidecar.assert_verifies();
    purge(&mut sidecar, &id);
    let totals = sidecar.ok("usage/totals", json!({}));
    assert_eq!(pick(&totals["total"], &["inputTokens", "outputTokens"]), json!({"inputTokens": 10, "outputTokens": 5}));
}

#[test]
fn a_restore_finds_the_shared_rows_when_the_list_of_shares_is_lost() {
    let mut sidecar = Sidecar::start();
    sidecar.create("a", &prompts(5));
    fork(&mut sidecar, "a", "b");
    sidecar.append("b", &[user("own"), user("last")]);
    fork(&mut sidecar, "b", "c");
    let before = sidecar.snapshot("c");
    let home = sidecar.close();
    home.zero_page(home.page_of("shares"));
    home.restore(&[]);
    assert_eq!(home.sidecar().snapshot("c"), before);
}

/// Two stores get the same moves. In the second, each fork comes from a bundle, and so has rows of its own.
#[test]
fn forks_that_share_behave_as_forks_that_do_not() {
    let seeds = std::env::var("FORK_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut twins = Twins::start(seed);
        for turn in 0..70 {
            twins.make_a_move(turn);
            if turn % 10 == 9 {
                twins.assert_alike(&format!("seed {seed}, turn {turn}"));
            }
        }
    }
}

struct Twins {
    sharing: Sidecar,
    copying: Sidecar,
    random: fastrand::Rng,
    /// Each session, with the ids of the entries on all its branches.
    sessions: Vec<(String, Vec<String>)>,
}

impl Twins {
    fn start(seed: u64) -> Self {
        let (mut sharing, random) = (Sidecar::start(), fastrand::Rng::with_seed(seed));
        sharing.create("first", &prompts(4));
        let sessions = vec![("first".to_owned(), texts(&prompts(4).into()))];
        Self { copying: sharing.moved("first"), sharing, random, sessions }
    }

    fn make_a_move(&mut self, turn: usize) {
        let place = self.random.usize(..self.sessions.len());
        let (session, entries) = self.sessions[place].clone();
        // Recent entries are preferred, so that some of the sharing lasts.
        let entry = &entries[self.random.usize(..entries.len()).max(self.random.usize(..entries.len()))];
        let new_id = format!("n{turn}");
        let usage = json!({"inputTokens": turn + 1, "outputTokens": 1, "costUsd": 0.25});
        let reply =
            |id: &str| with(assistant(id), json!({"at": TIME, "content": format!("word {id}"), "usage": usage}));
        let (method, params) = match self.random.usize(..20) {
            0..=3 => return self.fork(place, &new_id, None),
            4..=5 => return self.fork(place, &new_id, Some(entry)),
            6 if self.sessions.len() > 1 => {
                self.sessions.remove(place);
                purge(&mut self.sharing, &session);
                return purge(&mut self.copying, &session);
            }
            7..=8 => ("session/rewind", json!({"entryId": entry})),
            9 => ("session/exclude", json!({"entryIds": [entry], "excluded": self.random.bool()})),
            10..=11 => ("session/revise", json!({"entryId": entry, "entry": reply(entry)})),
            kind => {
                self.sessions[place].1.push(new_id.clone());
                let partial = json!({"partial": true, "at": TIME});
                (
                    "session/append",
                    json!({"entries": [if kind == 12 { with(assistant(&new_id), partial) } else { reply(&new_id) }]}),
                )
            }
        };
        let params = with(json!({"sessionId": session}), params);
        let [shared, copied] =
            [&mut self.sharing, &mut self.copying].map(|store| store.call(method, params.clone()).err());
        assert_eq!(shared, copied);
        assert!(shared.is_none() || method == "session/revise", "{shared:?}");
    }

    fn fork(&mut self, place: usize, id: &str, at_entry: Option<&String>) {
        let (original, mut entries) = self.sessions[place].clone();
        self.sharing.ok("session/fork", json!({"sessionId": original, "newSessionId": id, "atEntryId": at_entry}));
        self.copying.ok("session/import", json!({"content": self.sharing.bundle(id)}));
        entries.truncate(entries.iter().position(|entry| Some(entry) == at_entry).map_or(usize::MAX, |last| last + 1));
        self.sessions.push((id.to_owned(), entries));
    }

    fn assert_alike(&mut self, when: &str) {
        let [shared, copied] = [&mut self.sharing, &mut self.copying].map(|store| {
            let mut seen = vec![store.ok("store/verify", json!({}))["problems"].take()];
            let mut everywhere = hits(store, json!({"query": "word", "limit": 7}));
            everywhere.sort();
            seen.extend([json!(everywhere), store.ok("usage/totals", json!({}))["total"].take()]);
            for (id, _) in &self.sessions {
                let mut within = hits(store, json!({"query": "word", "sessionId": id}));
                within.sort();
                let backwards =
                    store.all("session/entries", json!({"sessionId": id, "fromEnd": true, "limit": 3}), "entries");
                let branches = store.all("session/branches", json!({"sessionId": id}), "branches");
                seen.extend([store.entries(id), store.window(id), each(&backwards, "id"), branches, json!(within)]);
            }
            seen
        });
        assert_eq!(shared[0], json!([]), "{when}");
        assert_eq!(shared, copied, "{when}");
    }
}
