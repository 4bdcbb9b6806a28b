//! What the fuzz targets share: an input as a folder of files, and what has to hold for any that is accepted.

mod database;
mod folder;
mod log;
mod mutate;

use std::io;
use std::path::Path;

use threadkeep::internals::attribute::{Attribute, Profile};
use threadkeep::internals::id::SessionId;
use threadkeep::internals::initialize::{InitializeParams, ProgramInfo};
use threadkeep::internals::input::Input;
use threadkeep::internals::json::Json;
use threadkeep::internals::kit::{AgentCopy, SearchScope, Source};
use threadkeep::internals::locations::Locations;
use threadkeep::internals::log::LogState;
use threadkeep::internals::record::Record;
use threadkeep::internals::{Format, Service, bundle, discover};

/// The whole of an importer's target.
#[macro_export]
macro_rules! importer {
    ($agent:literal) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::import($agent, bytes));
    };
}

/// Its database and settings are in `folder`.
pub fn open_service(folder: &Path) -> Service {
    let settings = folder.join("config.toml");
    std::fs::write(&settings, "").unwrap();
    let locations = Locations { database: Some(folder.join("sessions.db")), settings: Some(settings) };
    let client_info = ProgramInfo { name: "fuzz".to_owned(), version: None };
    Service::open(&locations, InitializeParams { client_info, workspace: None, host: None }).unwrap()
}

/// The input is a folder of the agent's files.
pub fn import(agent: &str, bytes: &[u8]) {
    check_reader(agent, folder::unpack(bytes).path());
}

/// The input is the SQL that makes the agent's database.
pub fn import_database(agent: &str, bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("theirs.db");
    database::execute(&path, &String::from_utf8_lossy(bytes));
    check_reader(agent, &path);
}

/// Whatever an importer reads has to be the same each time, and a log that the store accepts.
fn check_reader(agent: &str, path: &Path) {
    let format = Format::named(agent).unwrap();
    let findings = discover::discover(path, Some(format), SearchScope::All, &|_| Ok(None)).unwrap();
    for tree in &findings.trees {
        check_tree(tree.copies().map(|copy| (&copy.id, copy.parent.as_ref(), &*copy.sources)));
        for copy in tree.copies() {
            let reading = read(copy);
            assert_eq!(reading, read(copy), "a second reading differs");
            if let Some((records, attributes)) = reading {
                log::check(&records);
                fold(&records, &attributes);
            }
        }
    }
}

/// A bundle that opens has been verified, so all of it can be read. Whether its log holds together is for the store.
pub fn read_bundle(bytes: &[u8]) {
    let Ok(tree) = bundle::open(&Input::memory("fuzz", bytes)) else { return };
    check_tree(tree.iter().map(|session| (&session.id, session.profile.parent.as_ref(), &*session.sources)));
    for session in &tree {
        let mut records = Vec::new();
        let read = (session.records)(&mut |record| {
            records.push(record);
            Ok(())
        });
        read.expect("a verified bundle can be read");
        fold(&records, &session.attributes);
    }
}

/// Each member is a session's id, its parent and its sources.
fn check_tree<'a>(members: impl Iterator<Item = (&'a SessionId, Option<&'a SessionId>, &'a [Source])>) {
    let mut seen = Vec::new();
    for (id, parent, sources) in members {
        assert!(seen.is_empty() || parent.is_some_and(|parent| seen.contains(&parent)), "a subagent lacks its parent");
        assert!(!seen.contains(&id), "two sessions of a tree have one id");
        seen.push(id);
        for source in sources {
            // A source that is made from a database's rows is refused if those are damaged, and then has no bytes.
            let size = source.input.read_from(0).map_or(0, |mut bytes| io::copy(&mut bytes, &mut io::sink()).unwrap());
            assert_eq!(size, source.input.size());
        }
    }
}

/// The session's records and attributes, unless it is refused.
fn read(copy: &AgentCopy) -> Option<(Vec<Record>, Vec<Attribute>)> {
    let mut records = Vec::new();
    let reading = copy.read(&mut |record| {
        records.push(record);
        Ok(())
    });
    let versions = reading.ok()?.attributes.into_iter();
    Some((records, versions.map(|each| Attribute { key: each.key, counter: 1, at: None, value: each.value }).collect()))
}

/// Derives a session's state as the store does, which also has to read that state back.
fn fold(records: &[Record], attributes: &[Attribute]) {
    let (mut state, mut profile) = (LogState::default(), Profile::default());
    for record in records {
        state.absorb(record);
    }
    Json::of(&state).decode::<LogState>().unwrap();
    attributes.iter().try_for_each(|attribute| profile.absorb(attribute)).unwrap();
}
