//! `threadkeep restore`, healing by an import, and what works while a store is damaged.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::{claude_session, import_all, json_of, ok, refusal, run};
use crate::support::released::Release;
use crate::support::{Home, Sidecar, config, each, native, pick, rounded, texts, user, with, write};

/// Each of the sessions `s` and `other` has four prompts, which lie in blobs of their own.
fn filled(home: Home) -> Sidecar {
    let mut sidecar = home.sidecar();
    for id in ["s", "other"] {
        sidecar.ok("session/create", json!({"sessionId": id, "config": config(), "title": format!("title of {id}")}));
        for prompt in ["one", "two", "three", "four"] {
            sidecar.append(id, &[with(user(prompt), json!({"content": format!("{id} {prompt}")}))]);
        }
    }
    sidecar.ok("session/search", json!({"query": "two"}));
    sidecar
}

/// A closed store in which a prompt of `s` is damaged, and the bundle that `s` had.
fn damaged() -> (Home, String) {
    let mut sidecar = filled(Home::new());
    let bundle = sidecar.bundle("s");
    let home = sidecar.close();
    home.query("VACUUM");
    home.garble(r#""content":"s two""#, r#""content":"s twe""#);
    (home, bundle)
}

fn outcomes(report: &Value) -> Value {
    let outcome = |session: &Value| json!([session["sessionId"], session["status"], session["lacks"]]);
    report["sessions"].as_array().unwrap().iter().map(outcome).collect()
}

fn all_whole() -> Value {
    json!([["other", "whole", []], ["s", "whole", []]])
}

#[test]
fn damage_is_an_error_that_names_the_session_and_the_command() {
    let (home, _) = damaged();
    let advice = "`threadkeep restore` brings back what it can";
    assert_eq!(
        refusal(&home, &["show", "s", "--json"]),
        format!("session s: the database is damaged (an entry does not match its checksum); {advice}")
    );
    assert!(ok(&home, &["show", "other"]).contains("other two"));
    assert_eq!(each(&json_of(&home, &["search", "two"])["hits"], "sessionId"), json!(["other"]));
}

#[test]
fn a_title_that_an_index_hides_is_damage_and_not_an_untitled_session() {
    let mut sidecar = filled(Home::new());
    sidecar.home.query("UPDATE attributes SET is_current = 0 WHERE session_id = 's' AND key = 'title'");
    let error = sidecar.error("session/get", json!({"sessionId": "s"}));
    assert!(error["message"].as_str().unwrap().starts_with("session s: the database is damaged"), "{error}");
    sidecar.home.restore(&[]);
    assert_eq!(sidecar.get("s")["title"], "title of s");
}

#[test]
fn it_asks_first_keeps_the_damaged_file_and_says_what_each_session_lacks() {
    let (home, _) = damaged();
    let before = std::fs::read(home.database()).unwrap();
    assert!(
        run(&home, &["restore"]).err.ends_with("nothing was changed; --yes rebuilds the database without asking\n")
    );
    assert!(std::fs::read(home.database()).unwrap() == before);

    let said = ok(&home, &["restore", "--yes"]);
    let kept = said.lines().find_map(|line| line.strip_prefix(&native("The damaged file is kept as ~/"))).unwrap();
    assert_eq!(
        said.replace(&native(&format!("~/{kept}")), "~/KEPT"),
        "partial  s  title of s\n         lacks 1 entry or other record\n2 sessions: 1 whole, 1 partial, 0 lost\n\
         The damaged file is kept as ~/KEPT\nIf you find another copy, `threadkeep restore FILE` fills in the rest.\n"
    );
    assert!(std::fs::read(home.path(kept)).unwrap() == before);
    let mut sidecar = home.sidecar().assert_durable("s");
    assert_eq!(texts(&sidecar.window("s")), ["s one", "s three", "s four"]);
    assert_eq!(each(&sidecar.list(json!({})), "sessionId"), json!(["other", "s"]));
}

#[test]
fn a_copy_that_turns_up_later_fills_the_gap_and_makes_no_fork() {
    for command in ["import", "restore"] {
        let (home, bundle) = damaged();
        home.restore(&[]);
        let mut sidecar = home.sidecar();
        sidecar.append("s", &[user("five")]);
        ok(&home, &[command, write(home.path("s.bundle"), bundle).to_str().unwrap()]);
        assert_eq!(texts(&sidecar.window("s")), ["s one", "s two", "s three", "s four", "five"]);
        assert_eq!(outcomes(&home.restore(&[])), all_whole());
        sidecar.assert_durable("s");
    }
}

#[test]
fn importing_a_good_copy_heals_a_flipped_bit_or_a_lost_page() {
    let with_lost_page = || {
        let mut sidecar = filled(Home::new());
        let (bundle, home) = (sidecar.bundle("s"), sidecar.close());
        home.zero_page(home.page_of("entries"));
        (home, bundle)
    };
    for (home, bundle) in [damaged(), with_lost_page()] {
        let mut sidecar = home.sidecar();
        let report = sidecar.ok("session/import", json!({"content": bundle}));
        assert_eq!(pick(&report["sessions"][0], &["status", "healed"]), json!({"status": "extended", "healed": true}));
        assert_eq!(sidecar.bundle("s"), bundle);
        sidecar.assert_verifies();
    }
}

#[test]
fn a_copy_that_lacks_the_damaged_part_is_no_success() {
    let (home, _) = damaged();
    let mut other = Sidecar::start();
    other.ok("session/create", json!({"sessionId": "s"}));
    let error = home.sidecar().error("session/import", json!({"content": other.bundle("s")}));
    assert!(error["message"].as_str().unwrap().contains("this copy does not have all that is lost"), "{error}");
}

#[test]
fn an_agents_session_comes_back_from_its_kept_file_or_from_the_agents_own() {
    let imported = || {
        let home = Home::new();
        let (file, id) = (claude_session(&home, &["first words", "a reply"]), import_all(&home));
        let bundle = home.sidecar().bundle(&id);
        home.query("VACUUM");
        (home, file, id, bundle)
    };
    let (home, file, id, bundle) = imported();
    std::fs::remove_file(file).unwrap();
    home.zero_page(home.page_of("records"));
    assert_eq!(home.restore(&[])["sessions"][0]["filledFrom"], json!(["its kept files"]));
    assert_eq!(home.sidecar().bundle(&id), bundle);

    let (home, _, id, bundle) = imported();
    home.zero_page(home.page_of("blobs"));
    assert_eq!(home.restore(&[])["sessions"][0]["filledFrom"], json!(["the agent's files"]));
    assert_eq!(home.sidecar().bundle(&id), bundle);

    // Once a read has met the damage, following the agents' folders is enough.
    let (home, _, id, bundle) = imported();
    home.query("UPDATE blobs SET data = cast(replace(data, 'a reply', 'a rePly') AS BLOB)");
    assert_eq!(run(&home, &["show", &id, "--json"]).code, 1);
    import_all(&home);
    assert_eq!(home.sidecar().bundle(&id), bundle);
}

#[test]
fn a_store_that_is_zeroed_or_deleted_comes_back_from_its_backup_with_its_consents() {
    let zero: fn(&Home) = |home| drop(write(home.database(), vec![0; 300_000]));
    for destroy in [zero, |home| std::fs::remove_file(home.database()).unwrap()] {
        let mut sidecar = filled(Home::new());
        let bundles = ["s", "other"].map(|id| sidecar.bundle(id));
        let home = sidecar.close();
        ok(&home, &["backup", "--automatic"]);
        let consents = home.query("SELECT * FROM consents");
        assert_ne!(consents, json!([]));
        destroy(&home);
        assert_eq!(outcomes(&home.restore(&[])), all_whole());
        let mut sidecar = home.sidecar();
        assert_eq!(["s", "other"].map(|id| sidecar.bundle(id)), bundles);
        assert_eq!(home.query("SELECT * FROM consents"), consents);
    }
}

#[test]
fn a_lost_header_schema_and_pointer_map_cost_nothing() {
    let mut sidecar = filled(Home::new());
    let bundle = sidecar.bundle("s");
    let home = sidecar.close();
    let schema = home.query("SELECT pageno FROM dbstat WHERE name = 'sqlite_schema' UNION SELECT 2");
    schema.as_array().unwrap().iter().for_each(|page| home.zero_page(page["pageno"].as_u64().unwrap() as usize));
    assert_eq!(outcomes(&home.restore(&[])), all_whole());
    assert_eq!(home.sidecar().bundle("s"), bundle);
}

#[test]
fn a_lost_schema_casts_no_doubt_on_kept_files() {
    let home = Home::new();
    claude_session(&home, &["first words"]);
    let id = import_all(&home);
    let schema = home.query("SELECT pageno FROM dbstat WHERE name = 'sqlite_schema'");
    schema.as_array().unwrap().iter().for_each(|page| home.zero_page(page["pageno"].as_u64().unwrap() as usize));
    assert_eq!(outcomes(&home.restore(&[])), json!([[id, "whole", []]]));
}

#[test]
fn a_sidecar_goes_on_through_a_restore_and_loses_no_write() {
    let (home, _) = damaged();
    let mut sidecar = home.sidecar();
    let mut restoring = home.command().args(["restore", "--yes"]).spawn().unwrap();
    let mut expected = texts(&sidecar.window("other"));
    let mut is_over = false;
    while !is_over {
        is_over = restoring.try_wait().unwrap().is_some();
        expected.push(expected.len().to_string());
        sidecar.append("other", &[user(expected.last().unwrap())]);
        // It leaves the lock free for a moment.
        sidecar.window("other");
    }
    assert!(restoring.wait().unwrap().success());
    assert_eq!(texts(&sidecar.window("s")), ["s one", "s three", "s four"]);
    assert_eq!(texts(&sidecar.assert_durable("other").window("other")), expected);
}

#[test]
fn an_idle_sidecar_does_not_hold_up_the_restore_of_a_file_without_a_header() {
    let home = filled(Home::new()).close();
    let mut sidecar = home.sidecar();
    let before = sidecar.snapshot("s");
    home.zero_page(1);
    assert_eq!(outcomes(&home.restore(&[])), all_whole());
    assert_eq!(sidecar.snapshot("s"), before);
    sidecar.append("s", &[user("five")]);
    sidecar.assert_durable("s");
}

#[test]
fn a_file_that_is_emptied_under_a_sidecar_comes_back_from_its_backup() {
    let home = filled(Home::new()).close();
    ok(&home, &["backup", "--automatic"]);
    let mut sidecar = home.sidecar();
    let bundle = sidecar.bundle("s");
    write(home.database(), "");
    sidecar.error("session/append", json!({"sessionId": "s", "entries": [user("lost")]}));
    assert_eq!(outcomes(&home.restore(&[])), all_whole());
    assert_eq!(sidecar.bundle("s"), bundle);

    #[cfg(windows)] // It does not let an open database be removed.
    drop(sidecar);
    std::fs::remove_file(home.database()).unwrap();
    assert_eq!(outcomes(&home.restore(&[])), all_whole());
    assert_eq!(home.sidecar().bundle("s"), bundle);
}

#[test]
fn a_backup_stands_in_for_lost_pages_of_bookkeeping() {
    for tables in [&["logs", "records"][..], &["catalog", "catalog_by_log"], &["links"], &["attributes"]] {
        let mut sidecar = filled(Home::new());
        sidecar.ok(
            "session/export",
            json!({"sessionId": "s", "format": "pi", "path": sidecar.home.path(""), "cwd": "/w"}),
        );
        let (bundle, home) = (sidecar.bundle("s"), sidecar.close());
        ok(&home, &["backup", "--automatic"]);
        Vec::from_iter(tables.iter().map(|table| home.page_of(table)))
            .into_iter()
            .for_each(|page| home.zero_page(page));
        home.restore(&[]);
        assert_eq!(home.sidecar().bundle("s"), bundle, "{tables:?}");
        import_all(&home);
        assert_eq!(
            home.query("SELECT id FROM sessions ORDER BY id"),
            json!([{"id": "other"}, {"id": "s"}]),
            "{tables:?}"
        );
    }
}

#[test]
fn the_commits_after_a_flipped_bit_in_the_wal_are_not_dropped() {
    for byte in [17, 32 + 24 + 100] {
        let home = filled(Home::new()).close();
        // While this reads, nothing is folded into the database, so that the turns are in the WAL alone.
        let (reading, copy) = (rusqlite::Connection::open(home.database()).unwrap(), Home::new());
        reading.execute_batch("BEGIN; SELECT count(*) FROM sessions").unwrap();
        let mut sidecar = home.sidecar();
        ["five", "six", "seven"].iter().for_each(|prompt| drop(sidecar.append("s", &[user(prompt)])));
        let (bundle, mut wal) = (sidecar.bundle("s"), std::fs::read(home.path("state/sessions.db-wal")).unwrap());
        wal[byte] ^= 1;
        write(copy.path("state/sessions.db-wal"), wal);
        std::fs::copy(home.database(), copy.database()).unwrap();
        assert_eq!(outcomes(&copy.restore(&[])), all_whole());
        assert_eq!(copy.sidecar().bundle("s"), bundle);
    }
}

#[test]
fn a_restore_brings_back_nothing_that_was_erased_or_purged() {
    let mut sidecar = filled(Home::new());
    sidecar.append("s", &[with(user("key"), json!({"content": "the key is hunter2-hunter2"}))]);
    sidecar.ok("store/backup", json!({"path": sidecar.home.path("old.db")}));
    sidecar.ok("session/erase", json!({"sessionId": "s", "entryId": "two"}));
    sidecar.ok("store/erase", json!({"secret": "hunter2-hunter2"}));
    sidecar.ok("session/delete", json!({"sessionId": "other"}));
    sidecar.ok("session/purge", json!({"all": true}));
    let (bundle, home) = (sidecar.bundle("s"), sidecar.close());
    home.zero_page(home.page_of("blobs"));
    assert_eq!(outcomes(&home.restore(&["old.db"])), json!([["s", "whole", []]]));
    assert_eq!(home.sidecar().bundle("s"), bundle);
}

#[test]
fn a_damaged_database_gives_its_whole_sessions_to_an_import_and_the_rest_to_a_restore() {
    let ((damaged, _), home) = (damaged(), Home::new());
    let file = damaged.database().to_string_lossy().into_owned();
    let imported = run(&home, &["import", &file]);
    assert_eq!(imported.code, 1);
    assert!(
        format!("{imported:?}").contains("session s is damaged there; `threadkeep restore` with this file"),
        "{imported:?}"
    );
    assert_eq!(each(&json_of(&home, &["list"])["sessions"], "sessionId"), json!(["other"]));
    assert_eq!(outcomes(&home.restore(&[&file]))[1], json!(["s", "partial", ["what was damaged in that file"]]));
}

#[test]
fn a_damaged_store_of_an_earlier_release_comes_back() {
    for release in Release::all() {
        let expected = release.home().sidecar().every_session();
        let home = release.home();
        home.zero_page(home.page_of("entries"));
        home.zero_page(home.page_of("logs"));
        home.restore(&[]);
        assert_eq!(rounded(home.sidecar().every_session()), rounded(expected));
    }
}

#[test]
fn it_leaves_another_programs_database_alone() {
    let home = Home::new();
    write(home.database(), "");
    home.query("CREATE TABLE notes (text)");
    let before = std::fs::read(home.database()).unwrap();
    assert_eq!(refusal(&home, &["restore", "--yes"]), "it is another program's database and was left untouched");
    assert!(std::fs::read(home.database()).unwrap() == before);
}

#[test]
fn search_does_without_a_damaged_index_and_a_repair_does_not_break_it() {
    for table in ["indexed", "segments", "segment_pages"] {
        let home = filled(Home::new()).close();
        let hits = json_of(&home, &["search", "two"]);
        home.zero_page(home.page_of(table));
        assert_eq!(json_of(&home, &["search", "two"]), hits, "{table}");
        assert_eq!(run(&home, &["doctor", "--repair"]).code, 1);
        assert_eq!(json_of(&home, &["search", "two"]), hits, "{table}");
    }
}

#[cfg(unix)] // Windows does not let an open database be removed.
#[test]
fn a_write_to_a_database_that_was_removed_or_replaced_is_refused() {
    for removed in ["state/sessions.db", "state/sessions.db-wal"] {
        let mut sidecar = filled(Home::new());
        std::fs::remove_file(sidecar.home.path(removed)).unwrap();
        write(sidecar.home.path(removed), "");
        let error = sidecar.error("session/append", json!({"sessionId": "s", "entries": [user("lost")]}));
        assert!(error["message"].as_str().unwrap().contains("was removed or replaced while in use"), "{error}");
    }
}
