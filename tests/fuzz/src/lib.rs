//! What the fuzz targets share: an input as a folder of files, and what has to hold for any that is accepted.

mod folder;
mod log;
mod mutate;

use std::io;

use threadkeep::internals::incoming::{Attributes, Incoming, Tree};
use threadkeep::internals::input::Input;
use threadkeep::internals::{Format, bundle, discover};
use threadkeep::internals::attribute::{Attribute, Profile};
use threadkeep::internals::json::Json;
use threadkeep::internals::log::LogState;
use threadkeep::internals::record::Record;

/// The whole of an importer's target.
#[macro_export]
macro_rules! importer {
    ($format:ident) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::import(threadkeep::internals::Format::$format, bytes));
    };
}

/// Whatever an importer reads has to be the same each time, and a log that the store accepts.
pub fn import(format: Format, bytes: &[u8]) {
    let folder = folder::unpack(bytes);
    let findings = discover::discover(folder.path(), Some(format), &|_| Ok(None)).unwrap();
    for tree in &findings.trees {
        check_tree(tree);
        for session in tree.sessions() {
            let reading = read(session);
            assert_eq!(reading, read(session), "a second reading differs");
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
    check_tree(&tree);
    for session in tree.sessions() {
        let (records, attributes) = read(session).expect("a verified bundle can be read");
        fold(&records, &attributes);
    }
}

fn check_tree(tree: &Tree) {
    let mut seen = vec![&tree.root.id];
    for subagent in &tree.subagents {
        assert!(subagent.parent.as_ref().is_some_and(|parent| seen.contains(&parent)), "a subagent lacks its parent");
        assert!(!seen.contains(&&subagent.id), "two sessions of a tree have one id");
        seen.push(&subagent.id);
    }
    for source in tree.sessions().flat_map(|session| &session.sources) {
        let size = io::copy(&mut source.input.read_from(0).unwrap(), &mut io::sink()).unwrap();
        assert_eq!(size, source.input.size());
    }
}

/// The session's records and attributes, unless it is refused.
fn read(session: &Incoming) -> Option<(Vec<Record>, Vec<Attribute>)> {
    let mut records = Vec::new();
    let reading = (session.read)(&mut |record| {
        records.push(record);
        Ok(())
    });
    let attributes = match reading.ok()?.attributes {
        Attributes::Exact(versions) => versions,
        Attributes::Observed(changes) => changes
            .into_iter()
            .map(|each| Attribute { key: each.key, counter: 1, at: None, value: each.value })
            .collect(),
    };
    Some((records, attributes))
}

/// Derives a session's state as the store does, which also has to read that state back.
fn fold(records: &[Record], attributes: &[Attribute]) {
    let (mut state, mut profile) = (LogState::default(), Profile::default());
    for record in records {
        state.absorb(record, record.digest());
    }
    Json::of(&state).decode::<LogState>().unwrap();
    attributes.iter().try_for_each(|attribute| profile.absorb(attribute)).unwrap();
}
