//! Syncing with a folder that somebody has tampered with. The input says which items of sound packs are changed. The
//! packs then get the names that fit their bytes, since a reader would otherwise only wait for them.
//!
//! Whatever a sync takes from the folder has to leave a store that verifies.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{self, Unstructured};
use serde_json::{Value, from_value, json};
use threadkeep::internals::task::Task;
use threadkeep::internals::{ImportParams, Service};
use threadkeep_fuzz::open_service;

const FIRST_LINE: &[u8] = b"threadkeep pack 1\n";
const MOST_CHANGES: usize = 4;

#[derive(Clone)]
struct Pack {
    cover: Value,
    /// What each says of itself, and its bytes.
    items: Vec<(Value, Vec<u8>)>,
}

/// The bytes of a database without sessions. Copying them is much faster than making the schema.
static EMPTY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let home = tempfile::tempdir().unwrap();
    drop(open_service(home.path()));
    fs::read(home.path().join("sessions.db")).unwrap()
});

/// Two machines' packs. Each has added a turn without knowing of the other's, and one has erased a secret.
static SOUND: LazyLock<Vec<Pack>> = LazyLock::new(|| {
    let mut packs = Vec::new();
    for name in ["laptop", "desktop"] {
        let home = tempfile::tempdir().unwrap();
        let (service, folder) = (open_service(home.path()), home.path().join("synced"));
        let content = Some(include_str!("../seed.bundle").to_owned());
        service.import(ImportParams { content, ..ImportParams::default() }, &Task::default()).unwrap();
        sync(&service, &folder).unwrap();
        let turn = json!({"kind": "message", "role": "user", "content": format!("{name} says key-of-the-{name}")});
        // An entry's content is kept as raw JSON, which can only be read from text.
        let params = json!({"sessionId": SEED_ID, "entries": [turn]}).to_string();
        service.append(serde_json::from_str(&params).unwrap()).unwrap();
        if name == "laptop" {
            service
                .erase_secret(from_value(json!({"secret": "key-of-the-desktop"})).unwrap(), &Task::default())
                .unwrap();
        }
        sync(&service, &folder).unwrap();
        packs.extend(fs::read_dir(folder).unwrap().map(|file| Pack::read(&fs::read(file.unwrap().path()).unwrap())));
    }
    packs
});
const SEED_ID: &str = "c4f14405-5a6f-42a8-9b3a-869add2076c3";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (home, mut input, mut packs) = (tempfile::tempdir().unwrap(), Unstructured::new(bytes), SOUND.clone());
    for _ in 0..MOST_CHANGES {
        if input.is_empty() || tamper(&mut packs, &mut input).is_err() {
            break;
        }
    }
    let folder = home.path().join("synced");
    fs::create_dir(&folder).unwrap();
    packs.into_iter().for_each(|pack| pack.write(&folder));

    fs::write(home.path().join("sessions.db"), &*EMPTY).unwrap();
    let service = open_service(home.path());
    service.list_remote(from_value(json!({"remote": folder})).unwrap(), &Task::default()).ok();
    let outcome = sync(&service, &folder);
    assert!(outcome.is_ok() || !bytes.is_empty(), "{outcome:?}");
    let problems = service.verify(&Task::default()).unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
});

fn sync(service: &Service, folder: &Path) -> Result<(), String> {
    let outcome = service.sync(from_value(json!({"remote": folder})).unwrap(), &Task::default());
    outcome.map(drop).map_err(|error| error.to_string())
}

impl Pack {
    fn read(file: &[u8]) -> Self {
        let (rest, length) = file.split_last_chunk::<8>().unwrap();
        let contents = zstd::decode_all(&rest[rest.len() - u64::from_le_bytes(*length) as usize..]).unwrap();
        let mut contents: Value = serde_json::from_slice(&contents).unwrap();
        let with_bytes = |item: &Value| {
            let [offset, length] = ["offset", "length"].map(|key| item[key].as_u64().unwrap() as usize);
            (item.clone(), zstd::decode_all(&file[offset..][..length]).unwrap())
        };
        let items = contents["items"].as_array().unwrap().iter().map(with_bytes).collect();
        Self { cover: contents["cover"].take(), items }
    }

    fn write(self, folder: &Path) {
        let (mut file, mut items) = (FIRST_LINE.to_vec(), Vec::new());
        for (mut item, bytes) in self.items {
            let frame = zstd::bulk::compress(&bytes, 1).unwrap();
            (item["offset"], item["length"]) = (file.len().into(), frame.len().into());
            file.extend(frame);
            items.push(item);
        }
        let contents = json!({"cover": self.cover, "items": items}).to_string();
        let frame = zstd::bulk::compress(contents.as_bytes(), 1).unwrap();
        file.extend([&frame[..], &(frame.len() as u64).to_le_bytes()].concat());
        fs::write(folder.join(format!("tk-{}.pack", &blake3::hash(&file).to_hex()[..32])), file).unwrap();
    }
}

fn tamper(packs: &mut [Pack], input: &mut Unstructured<'_>) -> arbitrary::Result<()> {
    let donors = &input.choose(packs)?.items;
    let mut donor = input.choose(donors)?.clone();
    let Pack { cover, items } = &mut packs[input.choose_index(packs.len())?];
    let index = input.choose_index(items.len())?;
    let (item, bytes) = &mut items[index];
    match input.int_in_range(0..=6)? {
        0 => drop(items.remove(index)),
        1 => items.push(donor),
        2 => *bytes = donor.1,
        3 => {
            let at = input.choose_index(bytes.len())?;
            bytes[at] ^= input.arbitrary::<u8>()?;
        }
        4 => change_a_part(cover, &mut donor.0, input)?,
        5 if let Ok(mut value) = serde_json::from_slice::<Value>(bytes) => {
            change_a_part(&mut value, &mut donor.0, input)?;
            *bytes = value.to_string().into_bytes();
        }
        _ => change_a_part(item, &mut donor.0, input)?,
    }
    Ok(())
}

fn change_a_part(value: &mut Value, donor: &mut Value, input: &mut Unstructured<'_>) -> arbitrary::Result<()> {
    let part = choose_leaf(value, input)?;
    *part = match (input.int_in_range(0..=4)?, &*part) {
        (0, _) => Value::Null,
        (1, _) => json!(input.choose(&[0, 1, u32::MAX.into(), i64::MAX as u64, u64::MAX])?),
        (2, Value::Number(number)) => json!(number.as_i64().unwrap_or(0).wrapping_add(input.arbitrary::<i8>()?.into())),
        (2, _) => json!([choose_leaf(donor, input)?]),
        _ => choose_leaf(donor, input)?.clone(),
    };
    Ok(())
}

fn choose_leaf<'a>(value: &'a mut Value, input: &mut Unstructured<'_>) -> arbitrary::Result<&'a mut Value> {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|members| members.len())).unwrap_or(0);
    if count == 0 {
        return Ok(value);
    }
    let index = input.choose_index(count)?;
    match value {
        Value::Array(items) => choose_leaf(&mut items[index], input),
        Value::Object(members) => choose_leaf(members.values_mut().nth(index).unwrap(), input),
        leaf => Ok(leaf),
    }
}
