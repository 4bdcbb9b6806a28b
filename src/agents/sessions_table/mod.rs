//! Imports a frontend's own SQLite file, if it has a table `sessions` with the same ten columns as our view `sessions`.
//!
//! Such a table describes sessions but holds no conversation, so each row becomes a session without entries.

use std::collections::HashSet;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::kit::{AgentCopy, DiskFile, Findings, Input, Source, Transcript, Tree, database};
use super::{Agent, Confidence};
use crate::formats::lines;
use crate::model::attribute::{Change, key};
use crate::model::config::{Approval, Config};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Node, Object, nests_too_deep};
use crate::model::time::Time;
use crate::model::usage::Usd;

const COLUMNS: [&str; 10] = [
    "id",
    "persona_name",
    "actor_identity",
    "title",
    "prompt_count",
    "total_cost",
    "created_at",
    "last_used",
    "project_path",
    "meta_json",
];
/// A timestamp below this counts seconds, and any other counts milliseconds. In milliseconds, this one is in 1973.
const FIRST_MILLISECONDS: f64 = 1e11;

pub struct SessionsTable;

impl Agent for SessionsTable {
    fn name(&self) -> &'static str {
        "sessions-table"
    }

    fn display_name(&self) -> &'static str {
        "a table of sessions"
    }

    /// It has no files but its database.
    fn recognise(&self, _: &Object<'_>) -> Confidence {
        Confidence::Foreign
    }

    fn gather(&self, _: Vec<DiskFile>, _: &mut Findings) {}

    fn gather_database(&self, database: &Connection, file: &DiskFile, findings: &mut Findings) -> Result<bool> {
        let input = file.input();
        gather(database, file, findings).map_err(|error| input.unreadable(error))
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        let input = copy.main()?;
        let row = lines::document(input)?.map_err(|error| input.refuse(None, lines::describe_invalid(&error)))?;
        read(transcript, &row.node().object())
    }
}

/// Returns whether the database has such a table.
fn gather(database: &Connection, file: &DiskFile, findings: &mut Findings) -> rusqlite::Result<bool> {
    let names =
        |sql| database.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>();
    let mut tables =
        names("SELECT lower(name) FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY 1")?;
    if tables.extract_if(.., |table| table == "sessions").count() == 0 {
        return Ok(false);
    }
    let columns = names("SELECT lower(name) FROM pragma_table_info('sessions')")?;
    if !COLUMNS.iter().all(|wanted| columns.iter().any(|column| column == wanted)) {
        return Ok(false);
    }
    if !tables.is_empty() {
        findings.skip(&file.path(), &format!("only its table `sessions` is read, and not {}", tables.join(", ")));
    }
    let (mut statement, input) = (database.prepare("SELECT * FROM sessions ORDER BY id")?, file.input());
    let (mut rows, mut ids) = (statement.query([])?, HashSet::new());
    while let Some(row) = rows.next()? {
        findings.add(session(&document(row)?, &input, &mut ids));
    }
    Ok(true)
}

/// The row as one JSON object, which is kept as the session's source. Further columns are kept too.
fn document(row: &Row<'_>) -> rusqlite::Result<Json> {
    let names: Vec<_> = row.as_ref().column_names().map(str::to_lowercase).collect();
    let mut members = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let value = match row.get_ref(index)? {
            // Some programs bind their text as bytes.
            ValueRef::Blob(bytes) => database::cell(ValueRef::Text(bytes)),
            other => database::cell(other),
        };
        members.extend(value.map(|value| (name.as_str(), value)));
    }
    Ok(Json::of(&Members::from_iter(members)))
}

/// `ids` are those of the rows before it.
fn session(row: &Json, database: &Input, ids: &mut HashSet<String>) -> Result<Tree> {
    let id = row.node().object().get("id").to_plain_text();
    if id.is_empty() {
        return Err(database.refuse(None, "a row of `sessions` has no `id`"));
    }
    if !ids.insert(id.clone()) {
        return Err(database.refuse(None, format!("a second row of `sessions` has the id {id:?}")));
    }
    let input = Input::memory(format!("{}#{id}", database.path), row.text().as_bytes());
    Ok(AgentCopy::new(&SessionsTable, &id, vec![Source::new("row.json", "row.json", input)?]).into_tree())
}

fn read(transcript: &mut Transcript<'_>, row: &Object<'_>) -> Result<()> {
    let text = |column| Some(row.get(column).to_plain_text()).filter(|text| !text.is_empty());
    let created_at = decode_cell(transcript, row, "created_at", time);
    let last_used = decode_cell(transcript, row, "last_used", time);
    let metadata = decode_cell(transcript, row, "meta_json", |cell| {
        Json::parse(&Some(cell.to_plain_text()).filter(|text| !nests_too_deep(text.as_bytes()))?).ok()
    });
    let attributes = vec![
        Change::new(key::CREATED_AT, &created_at.or(last_used.clone())),
        Change::new(key::TITLE, &text("title")),
        Change::new(key::PERSONA, &text("persona_name")),
        Change::new(key::CWD, &text("project_path")),
        Change::new(key::METADATA, &metadata.filter(|metadata| metadata.text() != "{}")),
    ];
    transcript.set_document_version(last_used.clone(), None, attributes);
    transcript.configure(config(text("actor_identity")), None)?;

    let prompts = decode_cell(transcript, row, "prompt_count", |cell| number(cell).filter(|count| *count >= 0.0));
    transcript.total_prompts(prompts.unwrap_or(0.0) as u32, last_used)?;
    let cost = decode_cell(transcript, row, "total_cost", |cell| Usd::new(number(cell)?));
    if let Some(cost) = cost {
        transcript.total_cost(cost)?;
    }
    Ok(())
}

/// Decodes one cell. If `decode` refuses it, that is reported, and the value stays only in the stored row.
fn decode_cell<T>(
    transcript: &mut Transcript<'_>,
    row: &Object<'_>,
    column: &str,
    decode: impl Fn(Node<'_>) -> Option<T>,
) -> Option<T> {
    let cell = Some(row.get(column)).filter(|cell| !cell.is_null() && cell.text() != r#""""#)?;
    let value = decode(cell);
    if value.is_none() {
        transcript.problem(format_args!("`{column}` has a value that it cannot have, which was left out"));
    }
    value
}

/// `identity` is `provider/model`. The table has no approval mode, so the session gets the strictest.
fn config(identity: Option<String>) -> Config {
    let (provider, model) = match identity.as_deref().map(|identity| identity.split_once('/').ok_or(identity)) {
        Some(Ok((provider, model))) => (Some(provider), Some(model)),
        Some(Err(model)) => (None, Some(model)),
        None => (None, None),
    };
    let approval = Some(Json::of(&Approval::Interactive));
    Config { provider: provider.map(Json::of), model: model.map(Json::of), approval, ..Config::default() }
}

/// SQLite lets a column hold its numbers as text.
fn number(cell: Node<'_>) -> Option<f64> {
    cell.to_plain_text().parse().ok()
}

fn time(cell: Node<'_>) -> Option<Time> {
    match number(cell) {
        Some(seconds) if seconds < FIRST_MILLISECONDS => Time::from_millis((seconds * 1000.0) as i64),
        Some(millis) => Time::from_millis(millis as i64),
        None => cell.time().as_ref().map(Time::normalized),
    }
}
