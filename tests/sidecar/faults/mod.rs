//! Real processes under faults. `THREADKEEP_FAULTS=full` runs the same tests at full size; see docs/reliability.md.

mod crowd;
mod damage;
#[cfg(target_os = "linux")]
mod deaf_client;
#[cfg(target_os = "linux")]
mod disk;
mod journal;
mod kills;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::claude::{ID, record, saying};
use crate::support::{Home, write};

fn sized<T>(quick: T, full: T) -> T {
    if std::env::var_os("THREADKEEP_FAULTS").is_some_and(|size| size == "full") { full } else { quick }
}

fn hello() -> Value {
    json!({"clientInfo": {"name": "test"}})
}

/// Seeded words, which compress less well than prose.
fn words(bytes: usize) -> String {
    let mut rng = Rng::with_seed(1);
    (0..bytes).map(|_| if rng.u8(..6) == 0 { ' ' } else { rng.lowercase() }).collect()
}

/// Writes a Claude Code session of about `megabytes`, and a subagent. A longer one starts with a shorter one.
fn transcript(home: &Home, megabytes: usize) -> PathBuf {
    const TURN_BYTES: usize = 8_000;

    let (words, mut rng) = (words(1 << 20), Rng::with_seed(2));
    let mut chat = |name: String, turns: usize| {
        let path = write(home.path(&name), "");
        let mut file = BufWriter::new(File::create(&path).unwrap());
        for turn in 0..turns {
            let parent = turn.checked_sub(1).map(|previous| previous.to_string()).unwrap_or_default();
            let record = record(["user", "assistant"][turn % 2], &turn.to_string(), &parent);
            let text = &words[rng.usize(..words.len() - TURN_BYTES)..][..TURN_BYTES];
            // The words need no escaping, which would be slow in a debug build.
            writeln!(file, "{}", saying(record, json!({"content": "@"})).to_string().replacen('@', text, 1)).unwrap();
        }
        file.flush().unwrap();
        path
    };
    chat(format!("p/{ID}/subagents/agent-a.jsonl"), 4);
    chat(format!("p/{ID}.jsonl"), (megabytes << 20) / TURN_BYTES)
}
