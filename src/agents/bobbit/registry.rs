//! Reads `sessions.json`, or the backup that bobbit itself would use in its place.

use std::collections::HashMap;

use super::row::{Provenance, Row};
use crate::agents::kit::{DiskFile, Findings};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::json::{Json, Node};

const NAME: &str = "sessions.json";
const VERSION: u64 = 2;
const BACKUPS: u32 = 5;

pub struct Registry {
    pub rows: Vec<Row>,
    pub provenance: Provenance,
}

/// Whether `file` is a registry although its first record does not show that. It may be damaged.
pub fn is_registry(file: &DiskFile) -> bool {
    let by_content = || match lines::document(&file.input()) {
        Ok(Ok(document)) => items(document.node()).is_ok_and(|all| all.iter().any(|row| Row::is_like(&row.object()))),
        Ok(Err(_)) => true,
        Err(_) => false,
    };
    let has_backup = || backup_names(file).any(|name| file.folder.has_file(&name));
    file.name() == NAME && (has_backup() || by_content())
}

impl Registry {
    pub fn load(file: &DiskFile, findings: &mut Findings) -> Result<Self> {
        let path = file.input().path;
        let fault = match read(file)? {
            Ok(Contents { items, epoch }) => {
                let provenance = Provenance { path, epoch, fallback: None };
                return Ok(Self { rows: rows(&items, file, findings), provenance });
            }
            Err(fault) => fault,
        };
        for name in backup_names(file) {
            let Some(backup) = findings.find_file(&file.folder, &name)? else { continue };
            if let Ok(Contents { items, epoch }) = read(&backup)? {
                let fallback = Some(format!("is read from {name}, because {fault}"));
                let provenance = Provenance { path, epoch, fallback };
                return Ok(Self { rows: rows(&items, &backup, findings), provenance });
            }
        }
        Err(file.input().refuse(None, format!("{fault}, and there is no usable backup beside it")))
    }
}

fn backup_names(file: &DiskFile) -> impl Iterator<Item = String> {
    (1..=BACKUPS).map(|number| format!("{}.bak.{number}", file.name()))
}

struct Contents {
    items: Vec<Json>,
    epoch: Option<u64>,
}

/// Reads a registry. The outer error is a failure to read the file, and the inner one says why it is no registry.
fn read(file: &DiskFile) -> Result<Result<Contents, String>> {
    Ok(match lines::document(&file.input())? {
        Ok(document) => items(document.node()).map(|items| Contents {
            items: items.into_iter().map(Node::to_json).collect(),
            epoch: document.node().object().get("epoch").u64(),
        }),
        Err(error) => Err(lines::describe_invalid(&error)),
    })
}

fn items(document: Node<'_>) -> Result<Vec<Node<'_>>, String> {
    if let Some(items) = document.as_array() {
        return Ok(items);
    }
    let envelope = document.object();
    match (envelope.get("version").u64(), envelope.get("sessions").as_array()) {
        (Some(VERSION), Some(items)) => Ok(items),
        (Some(version), _) if version != VERSION => Err(format!("the file has version {version}, which is unknown")),
        _ => Err("the file is not a list of sessions with a known version".to_owned()),
    }
}

/// Parses the rows. If two have the same id, the later replaces the earlier.
fn rows(items: &[Json], file: &DiskFile, findings: &mut Findings) -> Vec<Row> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for (number, item) in (1..).zip(items) {
        let Some(row) = Row::new(item) else {
            findings.skip(&file.path(), &format!("row {number} has no id"));
            continue;
        };
        match *places.entry(row.id.clone()).or_insert(rows.len()) {
            place if place < rows.len() => rows[place] = row,
            _ => rows.push(row),
        }
    }
    if items.is_empty() {
        findings.skip(&file.path(), "it lists no sessions");
    }
    rows
}
