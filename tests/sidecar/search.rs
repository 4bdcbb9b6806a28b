//! Full-text search.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::claude::{self, ID};
use crate::support::{Sidecar, assistant, each, fixture, pick, user, with, write};

fn saying(id: &str, text: &str) -> Value {
    with(user(id), json!({"content": text}))
}

fn found(sidecar: &mut Sidecar, params: Value) -> Value {
    each(&sidecar.all("session/search", params, "hits"), "entryId")
}

#[test]
fn a_users_text_is_never_syntax_by_accident() {
    let texts = [
        "run foo-bar now",
        "set a:b here",
        "written in C++, not Go",
        "plan c is plain",
        "he said \"hello",
        "Résumé für die Straße",
        "请检查数据库连接",
        "これは東京タワーです",
        "call getUserName(id)",
        "red green blue",
        "green red",
        "this AND NOT that (NEAR)",
        "JavaScript",
        "fooBar x bazQux",
        "cafe\u{301} 데이터베이스를",
    ];
    let cases: [(&str, &[usize]); _] = [
        ("foo-bar", &[0, 13]),
        ("a:b", &[1]),
        ("C++", &[2]),
        ("\"hello", &[4]),
        ("hello\"", &[4]),
        ("resume FUR strasse", &[5]),
        ("数据库", &[6]),
        ("库数", &[]),
        ("東京", &[7]),
        ("タワー", &[7]),
        ("UserName", &[8]),
        ("getusername", &[8]),
        ("user_name", &[8]),
        ("red green", &[9, 10]),
        ("\"red green\"", &[9]),
        ("gre*", &[9, 10]),
        ("gre", &[]),
        ("\"red gr\"*", &[9]),
        ("AND NOT (NEAR", &[11]),
        ("red OR blue", &[]),
        ("javascript", &[12]),
        ("barBaz", &[]),
        ("café 데이터", &[14]),
        ("terms:red", &[]),
        ("", &[]),
        ("* \" ^ ' ;-- \0", &[]),
        ("⑴ ″ ＂", &[]),
    ];
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &texts.iter().enumerate().map(|(id, text)| saying(&id.to_string(), text)).collect::<Vec<_>>());
    for (query, expected) in cases {
        let expected: Vec<_> = expected.iter().rev().map(usize::to_string).collect();
        assert_eq!(found(&mut sidecar, json!({"query": query, "order": "recency"})), json!(expected), "{query}");
    }
}

#[test]
fn a_hit_has_a_snippet_with_its_matches() {
    let mut sidecar = Sidecar::start();
    let text = format!("{} 🛒 Café\nat getUserName {}", "é".repeat(100), "z".repeat(200));
    sidecar.create("s", &[with(saying("e", &text), json!({"at": "2026-01-01T00:00:00Z"}))]);
    let hit = json!({
        "sessionId": "s", "entryId": "e", "role": "user", "at": "2026-01-01T00:00:00Z", "parentSessionId": null,
        "displayTitle": sidecar.get("s")["displayTitle"], "cwd": null, "agent": null,
        "snippet": format!("…{} 🛒 Café at getUserName {}…", "é".repeat(57), "z".repeat(120)),
        "matches": [{"start": 61, "end": 65}, {"start": 72, "end": 80}],
    });
    assert_eq!(
        sidecar.ok("session/search", json!({"query": "UserName cafe"})),
        json!({"hits": [hit], "nextCursor": null})
    );
}

#[test]
fn hits_are_ordered_and_filtered() {
    let mut sidecar = Sidecar::start();
    let dated = |entry: Value, day: u8| with(entry, json!({"at": format!("2026-01-0{day}T00:00:00Z")}));
    sidecar.ok("session/create", json!({"sessionId": "shop", "cwd": "/w/shop"}));
    sidecar.ok("session/create", json!({"sessionId": "child", "parentSessionId": "shop"}));
    sidecar.append(
        "shop",
        &[
            dated(saying("dense", "tea tea tea"), 1),
            dated(with(assistant("thin"), json!({"content": "tea and many other things"})), 4),
        ],
    );
    sidecar.append(
        "child",
        &[dated(
            json!({"id": "call", "kind": "toolCall", "callId": "c", "name": "grep", "input": {"for": ["tea"]}}),
            2,
        )],
    );
    sidecar.create("other", &[dated(saying("other", "tea for two"), 3)]);
    let cases = [
        (json!({}), json!(["dense", "call", "other", "thin"])),
        (json!({"order": "recency"}), json!(["thin", "other", "call", "dense"])),
        (json!({"cwd": "/w/shop/"}), json!(["dense", "thin"])),
        (json!({"sessionId": "shop"}), json!(["dense", "call", "thin"])),
        (json!({"role": "tool"}), json!(["call"])),
        (json!({"agent": "codex"}), json!([])),
        (json!({"since": "2026-01-02T00:00:00Z", "before": "2026-01-04T00:00:00Z"}), json!(["call", "other"])),
    ];
    for (params, expected) in cases {
        assert_eq!(found(&mut sidecar, with(json!({"query": "tea", "limit": 1}), params)), expected);
    }
    let cursor = sidecar.ok("session/search", json!({"query": "tea", "limit": 1}))["nextCursor"].take();
    assert_eq!(
        sidecar.refusal("session/search", json!({"query": "two", "cursor": cursor})),
        json!(["invalidParams", "cursor"])
    );
    assert_eq!(sidecar.refusal("session/search", json!({"query": "tea", "sessionId": "nope"})), json!(["notFound"]));
}

#[test]
fn paging_reaches_every_match_of_a_common_word_once() {
    let mut sidecar = Sidecar::start();
    let ids: Vec<_> = (0..2_100).map(|index| format!("{index:04}")).collect();
    sidecar.create("s", &ids.iter().map(|id| saying(id, "common")).collect::<Vec<_>>());
    for order in ["relevance", "recency"] {
        let hits = found(&mut sidecar, json!({"query": "common", "limit": 700, "order": order}));
        assert_eq!(hits, json!(ids.iter().rev().collect::<Vec<_>>()));
    }
}

#[test]
fn compacted_history_subagents_and_another_process_are_seen() {
    let mut sidecar = Sidecar::start();
    sidecar.import(fixture("recorded/claude-code"));
    let mut hits = |query| sidecar.ok("session/search", json!({"query": query, "agent": "claude-code"}))["hits"].take();
    assert_eq!(each(&hits("ANS_cedar"), "snippet"), json!(["ANS_cedar voilà, 完了 ✅"]));
    assert_eq!(
        pick(&hits("OUT_kidhazel")[0], &["displayTitle", "role"]),
        json!({"displayTitle": "Check stock", "role": "tool"})
    );

    let mut other = sidecar.home.sidecar();
    other.create("s", &[]);
    for round in ["first", "second"] {
        other.append("s", &[saying(round, &format!("{round}marker"))]);
        assert_eq!(found(&mut sidecar, json!({"query": format!("{round}marker")})), json!([round]));
    }
    assert_eq!(found(&mut sidecar.moved("s"), json!({"query": "secondmarker"})), json!(["second"]));
    assert_eq!(found(&mut sidecar.restart(), json!({"query": "secondmarker"})), json!(["second"]));
}

#[test]
fn a_rewritten_entry_is_found_by_its_new_text_only() {
    let mut sidecar = Sidecar::start();
    let (path, old) = (sidecar.home.path(&format!("{ID}.jsonl")), claude::record("user", "before", ""));
    let new = claude::saying(old.clone(), json!({"content": "after"}));
    for (records, expected) in [(vec![old.clone()], [1, 0]), (vec![old, new], [0, 1])] {
        sidecar.import(write(&path, claude::lines(&records)));
        assert_eq!(
            ["before", "after"].map(|query| found(&mut sidecar, json!({"query": query})).as_array().unwrap().len()),
            expected
        );
    }
}

/// Each round's search adds a segment to the index, so that segments are merged, and some have several pages.
#[test]
fn the_index_finds_what_reading_every_entry_finds() {
    let (mut sidecar, mut rng) = (Sidecar::start(), fastrand::Rng::with_seed(7));
    let common = ["tea", "teas", "team", "pot", "pots", "the", "of", "x1", "zebra", "über"];
    let word = |rng: &mut fastrand::Rng| match rng.u8(..3) {
        0 => format!("w{}", rng.u16(..3_000)),
        _ => rng.choice(common).unwrap().to_owned(),
    };
    // By session and entry, the time and the words.
    let mut stored = std::collections::BTreeMap::<(String, String), (u32, Vec<String>)>::new();
    for round in 0..30 {
        let (session, mut entries) = (format!("s{round}"), Vec::new());
        for number in 0..rng.usize(1..8) {
            let length = if rng.u8(..12) == 0 { 6_000 } else { rng.usize(1..12) };
            let (id, words) = (format!("{round:02}-{number}"), Vec::from_iter((0..length).map(|_| word(&mut rng))));
            let minute = rng.u32(..200);
            let at = format!("2026-01-01T{:02}:{:02}:00Z", minute / 60, minute % 60);
            entries.push(with(saying(&id, &words.join(" ")), json!({"at": at})));
            stored.insert((session.clone(), id), (minute, words));
        }
        sidecar.create(&session, &entries);
        if round % 7 == 6 {
            let gone = format!("s{}", round - rng.usize(1..6));
            sidecar.ok("session/delete", json!({"sessionId": gone}));
            sidecar.ok("session/purge", json!({"sessionId": gone}));
            stored.retain(|(session, _), _| *session != gone);
        }

        for _ in 0..6 {
            let mut phrase = || Vec::from_iter((0..rng.usize(1..4)).map(|_| word(&mut rng)));
            let mut terms = vec![(phrase(), false), (phrase(), true)];
            terms[1].0.last_mut().unwrap().pop();
            rng.shuffle(&mut terms);
            terms.truncate(rng.usize(1..3));
            let has = |words: &[String], (phrase, is_prefix): &(Vec<String>, bool)| {
                let (last, start) = phrase.split_last().unwrap();
                let ends_so = |word: &String| word == last || *is_prefix && word.starts_with(last);
                words.windows(phrase.len()).any(|run| run.starts_with(start) && ends_so(&run[start.len()]))
            };
            let matching = stored.iter().filter(|(_, (_, words))| terms.iter().all(|term| has(words, term)));
            let mut expected = Vec::from_iter(matching.map(|((_, id), (minute, _))| (minute, id)));
            expected.sort_by(|a, b| b.cmp(a));
            let expected = json!(Vec::from_iter(expected.into_iter().map(|(_, id)| id)));

            let spelled = |(phrase, is_prefix): &(Vec<String>, bool)| {
                format!("\"{}\"{}", phrase.join(" "), if *is_prefix { "*" } else { "" })
            };
            let query = Vec::from_iter(terms.iter().map(spelled)).join(" ");
            assert_eq!(
                found(&mut sidecar, json!({"query": query, "order": "recency", "limit": 25})),
                expected,
                "{query}"
            );
        }
    }
    sidecar.assert_verifies();
}
