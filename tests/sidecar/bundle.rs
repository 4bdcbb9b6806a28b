//! Export and import of the bundle.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{Sidecar, assistant, config, each, files, texts, user, with, write};

fn text() -> BoxedStrategy<Value> {
    prop_oneof![4 => "\\PC{0,12}", 2 => "(?s).{0,6}[\u{2028}\"\\\\\n]", 1 => "[a-z]{3}".prop_map(|s| s.repeat(7000))]
        .prop_map(Value::from)
        .boxed()
}

fn any_json() -> BoxedStrategy<Value> {
    let leaf =
        prop_oneof![text(), any::<i64>().prop_map(Value::from), (-1e9..1e9).prop_map(Value::from), Just(json!([null]))];
    let nested = |inner| prop::collection::btree_map("\\PC{0,4}", inner, 0..3).prop_map(|map| json!(map));
    leaf.prop_recursive(2, 6, 3, nested).boxed()
}

fn one_of(values: Value) -> BoxedStrategy<Value> {
    prop::sample::select(values.as_array().unwrap().clone()).boxed()
}

fn list(item: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    prop::collection::vec(item, 0..3).prop_map(Value::from).boxed()
}

/// An object with `fixed`'s members and these. A name that ends in `?` is sometimes left out.
fn object(fixed: Value, members: Vec<(&'static str, BoxedStrategy<Value>)>) -> BoxedStrategy<Value> {
    let member = |(name, value): (&'static str, BoxedStrategy<Value>)| {
        (value, any::<bool>()).prop_map(move |(value, left_out)| {
            (!left_out || !name.ends_with('?')).then(|| (name.trim_end_matches('?'), value))
        })
    };
    let members: Vec<_> = members.into_iter().map(member).collect();
    members.prop_map(move |members| with(members.into_iter().flatten().collect(), fixed.clone())).boxed()
}

fn content() -> BoxedStrategy<Value> {
    let yes = || one_of(json!([true]));
    let media =
        vec![("mimeType?", text()), ("data?", text()), ("uri", one_of(json!(["file:///a"]))), ("name?", text())];
    let thinking =
        vec![("text", text()), ("signature?", text()), ("provider?", text()), ("id?", text()), ("redacted?", yes())];
    let block = prop_oneof![
        object(json!({"type": "text"}), vec![("text", text()), ("unknownKey?", any_json())]),
        object(json!({"type": "thinking"}), thinking),
        object(json!({"type": "image"}), media.clone()),
        object(json!({"type": "file"}), media),
        object(json!({"type": "json"}), vec![("value", any_json())]),
        object(json!({"type": "opaque"}), vec![("provider", text()), ("data", any_json())]),
    ];
    prop_oneof![text(), list(block.boxed())].boxed()
}

fn entry() -> BoxedStrategy<Value> {
    let (yes, count) = (|| one_of(json!([true])), || (0..1_u64 << 40).prop_map(Value::from).boxed());
    let roles = one_of(json!(["user", "assistant", "system", "developer"]));
    let anchor = |kept| {
        object(
            with(json!({"kind": "anchor"}), kept),
            vec![("anchorType", one_of(json!(["handoff", "topic"]))), ("content", content())],
        )
    };
    let item = prop_oneof![
        object(
            json!({"kind": "message"}),
            vec![("role", roles), ("content", content()), ("synthetic?", yes()), ("pinned?", yes())]
        ),
        object(
            json!({"kind": "approval"}),
            vec![("callId", text()), ("decision?", one_of(json!(["allow", "deny"]))), ("reason?", text())]
        ),
        object(json!({"kind": "toolCall"}), vec![("callId", text()), ("name", text()), ("input", any_json())]),
        object(
            json!({"kind": "toolResult"}),
            vec![
                ("callId", text()),
                ("content", prop_oneof![content(), object(json!({}), vec![("own", any_json())])].boxed()),
                ("isError?", one_of(json!([true, false])))
            ]
        ),
        prop_oneof![anchor(json!({})), anchor(json!({"keepFrom": "0"})), anchor(json!({"keep": ["0"]}))],
        object(json!({"kind": "event"}), vec![("name", text()), ("data?", any_json())]),
    ];
    let tokens = [
        "inputTokens?",
        "outputTokens?",
        "reasoningTokens?",
        "cacheReadTokens?",
        "cacheWriteTokens?",
        "cacheWrite1hTokens?",
    ]
    .map(|name| (name, count()));
    let priced = [
        ("costUsd", (0.0..9.0).prop_map(Value::from).boxed()),
        ("model?", text()),
        ("replyId?", text()),
        ("agent?", text()),
    ];
    let common = vec![
        ("at", one_of(json!(["2026-01-01T00:00:00Z", "1999-12-31T23:59:59.123456-08:00"]))),
        ("excluded?", yes()),
        ("usage?", object(json!({}), tokens.into_iter().chain(priced).collect())),
        ("meta?", any_json()),
        ("partial?", yes()),
        ("turnId?", text()),
        ("messageId?", text()),
        ("providerOptions?", object(json!({}), vec![("own", object(json!({}), vec![("option", any_json())]))])),
    ];
    let entry = (item, object(json!({}), common)).prop_map(|(item, common)| with(item, common));
    entry.prop_filter("a handoff is never partial", |it| it["anchorType"] != "handoff" || it["partial"] != true).boxed()
}

fn fields() -> BoxedStrategy<Value> {
    let config = vec![
        ("approval", one_of(json!(["interactive", "auto", "yolo"]))),
        ("baseUrl?", one_of(json!(["http://localhost:1/v1"]))),
        ("maxSteps?", any::<u64>().prop_map(Value::from).boxed()),
        ("sandbox?", one_of(json!(["readOnly", "workspaceWrite", "fullAccess"]))),
        ("settings?", object(json!({}), vec![("own", any_json())])),
    ];
    let plan = object(json!({}), vec![("planId", text()), ("phase?", text()), ("state?", text())]);
    let members = vec![
        ("config?", object(json!({"provider": "openai", "model": "m"}), config)),
        ("cwd?", text()),
        ("title?", text()),
        ("persona?", text()),
        ("bindings?", object(json!({}), vec![("staffId?", "\\PC{0,8}".prop_map(Value::from).boxed())])),
        ("plans?", list(plan)),
        ("tags?", list(text())),
        ("metadata?", any_json()),
    ];
    object(json!({}), members)
}

/// The keys of every object in `value`.
fn keys(value: &Value, found: &mut BTreeSet<String>) {
    found.extend(value.as_object().into_iter().flat_map(|object| object.keys().cloned()));
    let members = value.as_object().into_iter().flat_map(|object| object.values());
    members.chain(value.as_array().into_iter().flatten()).for_each(|inner| keys(inner, found));
}

/// The name of every property that `schema` allows, at any depth.
fn properties(document: &Value, schema: &Value, found: &mut BTreeSet<String>) {
    if let Some(reference) = schema["$ref"].as_str() {
        return properties(document, document.pointer(&reference[1..]).unwrap(), found);
    }
    found.extend(schema["properties"].as_object().into_iter().flat_map(|object| object.keys().cloned()));
    let members = schema.as_object().into_iter().flat_map(|object| object.values());
    members.chain(schema.as_array().into_iter().flatten()).for_each(|inner| properties(document, inner, found));
}

#[test]
fn any_session_is_the_same_after_export_and_import() {
    let session = (fields(), fields(), prop::collection::vec(entry(), 0..8), any::<prop::sample::Index>());
    let sidecars = RefCell::new((Sidecar::start(), Sidecar::start()));
    let (cases, used) = (Cell::new(0), RefCell::new(BTreeSet::new()));
    let config = Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };

    let outcome = TestRunner::new(config).run(&prop::collection::vec(session, 1..4), |tree| {
        let (source, target) = &mut *sidecars.borrow_mut();
        let case = cases.replace(cases.get() + 1);
        for (index, (created, patched, entries, parent)) in tree.into_iter().enumerate() {
            let id = format!("{case}.{index}");
            let parent = (index > 0).then(|| format!("{case}.{}", parent.index(index)));
            let entries: Vec<_> =
                entries.into_iter().enumerate().map(|(n, e)| with(e, json!({"id": n.to_string()}))).collect();
            let calls = [
                ("session/create", with(created.clone(), json!({"parentSessionId": parent}))),
                ("session/append", json!({"entries": entries})),
                ("session/patch", patched.clone()),
            ];
            for (method, params) in calls {
                let params = with(params, json!({"sessionId": id}));
                keys(&params, &mut used.borrow_mut());
                source.ok(method, params);
            }
            let stored = source.get(&id);
            assert_eq!(with(stored.clone(), with(created, patched)), stored);
            assert_eq!(source.entries(&id), json!(entries));
        }

        let (root, path) = (format!("{case}.0"), source.home.path(&format!("{case}.bundle")));
        assert_eq!(
            source.ok("session/export", json!({"sessionId": root, "path": path})),
            json!({"files": [path], "losses": []})
        );
        assert_eq!(target.import_one(&path), (root.clone(), "created".to_owned()));
        assert_eq!(target.snapshot(&root), source.snapshot(&root));
        assert_eq!(target.bundle(&root), std::fs::read_to_string(&path).unwrap());
        Ok(())
    });
    outcome.unwrap();

    // A field that is added to the protocol fails here until the strategies above make it too.
    let (document, mut allowed) = (&*crate::support::schema::DOCUMENT, BTreeSet::new());
    let writes = ["session/create", "session/append", "session/patch"].map(Value::from);
    for method in document["methods"].as_array().unwrap().iter().filter(|method| writes.contains(&method["name"])) {
        allowed.extend(
            method["params"].as_array().unwrap().iter().map(|param| param["name"].as_str().unwrap().to_owned()),
        );
        properties(document, &method["params"], &mut allowed);
    }
    assert_eq!(allowed.difference(&used.borrow()).collect::<Vec<_>>(), ["expectedHead", "merge", "patch"]);
}

#[test]
fn a_cut_or_altered_bundle_is_refused_whole() {
    let mut source = Sidecar::start();
    let (id, _) = source.import_one(crate::support::fixture("recorded/claude-code/minimal-handbuilt"));
    source.ok("session/create", json!({"parentSessionId": id, "title": "child"}));
    let bundle = source.bundle(&id);
    let lines: Vec<_> = bundle.split_inclusive('\n').collect();

    let without_line = (0..lines.len()).map(|at| [&lines[..at], &lines[at + 1..]].concat().concat());
    let cut = (0..bundle.len() - 1).step_by(97).map(|at| bundle[..bundle.floor_char_boundary(at)].to_owned());
    let altered =
        bundle.match_indices(['a', '1']).step_by(9).map(|(at, _)| format!("{}b{}", &bundle[..at], &bundle[at + 1..]));
    let mut target = Sidecar::start();
    for content in without_line.chain(cut).chain(altered).chain([bundle.repeat(2)]) {
        assert_eq!(target.error("session/import", json!({"content": content}))["data"]["kind"], "importFailed");
    }
    let newer = target.error("session/import", json!({"content": bundle.replacen(":1}", ":2,\"new\":0}", 1)}));
    assert_eq!(newer["message"], "(content):1: the bundle has version 2, and this Threadkeep reads 1; upgrade it");
    assert_eq!(target.home.query("SELECT * FROM logs"), json!([]));
}

#[test]
fn the_hashes_are_those_that_the_specification_describes() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("u")]);
    let bundle = sidecar.bundle("s");
    let pair = |a: &[u8], b: &[u8]| {
        blake3::hash(&[&(a.len() as u64).to_le_bytes(), a, &(b.len() as u64).to_le_bytes(), b].concat())
    };
    let mut head = blake3::Hash::from([0; 32]);
    for line in bundle.lines().filter_map(|line| line.strip_prefix(r#"{"record":{"header":"#)) {
        let (header, rest) = line.split_once(r#","body":"#).unwrap();
        let body = rest.rsplit_once(r#","hash":"#).unwrap().0;
        head = pair(head.as_bytes(), pair(header.as_bytes(), blake3::hash(body.as_bytes()).as_bytes()).as_bytes());
    }
    assert_eq!(sidecar.get("s")["head"], head.to_string());

    let (before, trailer) = bundle.split_at(bundle.rfind(r#"{"end":"#).unwrap());
    let counts = json!({"sessions": 1, "attributes": 2, "records": 2, "sources": 0});
    let checksum = blake3::hash(before.as_bytes()).to_string();
    assert_eq!(
        serde_json::from_str::<Value>(trailer).unwrap(),
        json!({"end": {"counts": counts, "checksum": checksum}})
    );
}

#[test]
fn an_export_overwrites_only_if_told_to_and_leaves_no_other_file() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[user("u")]);
    let (folder, path) = (sidecar.home.path("out"), write(sidecar.home.path("out/s.bundle"), "precious"));
    let only = |text: &str| [("s.bundle".into(), text.as_bytes().to_vec())].into();
    let refused = [
        (json!({"path": path}), json!(["exportFailed"])),
        (json!({"path": folder, "overwrite": true}), json!(["exportFailed"])),
        (json!({"path": path.join("below")}), json!(["exportFailed"])),
        (json!({"path": path, "overwrite": true, "sessionId": "nope"}), json!(["notFound"])),
        (json!({}), json!(["invalidParams", "path"])),
    ];
    for (params, expected) in refused {
        assert_eq!(sidecar.refusal("session/export", with(json!({"sessionId": "s"}), params)), expected);
    }
    assert_eq!(files(&folder), only("precious"));

    let (params, bundle) = (json!({"sessionId": "s", "path": path, "overwrite": true}), sidecar.bundle("s"));
    sidecar.ok("session/export", params.clone());
    assert_eq!(files(&folder), only(&bundle));

    sidecar.home.query("UPDATE blobs SET data = cast(replace(cast(data AS TEXT), 'user', 'USER') AS BLOB)");
    assert_eq!(sidecar.refusal("session/export", params), json!(["storage"]));
    assert_eq!(files(&folder), only(&bundle));
}

#[test]
fn two_copies_merge_unless_both_added_conversation() {
    let mut here = Sidecar::start();
    here.create("s", &[user("a")]);
    let mut there = here.moved("s");
    let bring = |from: &mut Sidecar, to: &mut Sidecar| {
        to.ok("session/import", json!({"content": from.bundle("s")}))["sessions"][0].take()
    };

    here.ok("session/patch", json!({"sessionId": "s", "title": "Renamed"}));
    there.append("s", &[assistant("b")]);
    assert_eq!(bring(&mut there, &mut here)["status"], "extended");
    assert_eq!(bring(&mut here, &mut there)["status"], "extended");
    assert_eq!(bring(&mut there, &mut here)["status"], "unchanged");
    assert_eq!(here.bundle("s"), there.bundle("s"));

    here.append("s", &[user("here")]);
    there.append("s", &[user("there")]);
    let forked = bring(&mut there, &mut here);
    let fork = forked["sessionId"].as_str().unwrap();
    assert_eq!(forked["status"], "forked");
    assert_eq!(here.get(fork)["forkedFrom"], json!({"sessionId": "s", "entryId": "b"}));

    there.append("s", &[assistant("more")]);
    assert_eq!(bring(&mut there, &mut here), with(forked.clone(), json!({"status": "extended"})));
    assert_eq!(texts(&here.entries("s")), ["a", "b", "here"]);
    assert_eq!(texts(&here.entries(fork)), ["a", "b", "there", "more"]);
    assert_eq!(each(&here.list(json!({})), "title"), json!(["Renamed", "Renamed"]));
}

/// A large import lets its tree wait for several transactions, and the later records then name entries that it lacks.
#[test]
fn a_session_of_many_transactions_keeps_its_branches_revisions_and_configs() {
    let mut sidecar = Sidecar::start();
    sidecar.create("s", &[]);
    for round in 0..16 {
        let id = |number: usize| format!("e{round}-{number}");
        let entry = |number| with(user(&id(number)), json!({"content": "word ".repeat(3_000), "partial": number == 0}));
        sidecar.append("s", &(0..100).map(entry).collect::<Vec<_>>());
        sidecar.ok("session/revise", json!({"sessionId": "s", "entryId": id(0), "entry": user(&id(0))}));
        sidecar.ok("session/exclude", json!({"sessionId": "s", "entryIds": [id(1)]}));
        sidecar.ok("session/rewind", json!({"sessionId": "s", "entryId": id(2)}));
        let config = with(config(), json!({"model": format!("model-{round}")}));
        sidecar.ok("session/patch", json!({"sessionId": "s", "config": config}));
    }
    let path = sidecar.home.path("s.bundle");
    sidecar.ok("session/export", json!({"sessionId": "s", "path": path}));

    let mut other = Sidecar::start();
    other.import_one(path);
    assert_eq!(other.snapshot("s"), sidecar.snapshot("s"));
    // This derives the tree anew, a record at a time, and compares every row.
    assert_eq!(other.ok("store/verify", json!({}))["problems"], json!([]));
}
