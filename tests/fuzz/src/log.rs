//! The rules that the store holds an imported log to.

use std::collections::HashMap;

use threadkeep::internals::id::EntryId;
use threadkeep::internals::json::{self, Json};
use threadkeep::internals::record::{Facts, Op, Record, Visibility};

/// Each entry's visibility, and the length of the branch that ends with it.
type Entries<'a> = HashMap<&'a EntryId, (Visibility, u64)>;

pub fn check(records: &[Record]) {
    let mut entries = Entries::new();
    for record in records {
        check_storable(record);
        match (&record.header().op, record.facts()) {
            (Op::Entry { id, parent, .. }, Facts::Entry(facts)) => {
                let added = (facts.visibility, length(&entries, parent.as_ref()) + 1);
                assert!(entries.insert(id, added).is_none(), "entry {id} is added twice");
            }
            (Op::Revise { id, .. }, Facts::Entry(facts)) => {
                assert_eq!(entries.get(id).map(|entry| entry.0), Some(facts.visibility), "a revision matches no entry");
            }
            (Op::Exclude { id, .. }, _) => assert!(entries.contains_key(id), "there is no entry {id} to exclude"),
            (Op::Rewind { to, window_start }, _) => {
                assert!(window_start.unwrap_or(0) <= length(&entries, to.as_ref()), "a window starts past its end");
            }
            _ => {}
        }
    }
}

fn length(entries: &Entries<'_>, end: Option<&EntryId>) -> u64 {
    end.map_or(0, |id| entries.get(id).expect("a branch ends with an entry that is not there").1)
}

/// A record that is stored as text has to come back as the same record.
fn check_storable(record: &Record) {
    assert!(!json::nests_too_deep(record.body().text().as_bytes()), "a body nests too deep to be read back");
    let header = Json::of(record.header()).decode().unwrap();
    assert_eq!(Record::decode(header, record.body().clone()).as_ref(), Ok(record));
}
