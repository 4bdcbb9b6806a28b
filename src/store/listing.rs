//! Lists of sessions: filters, and paging that stays stable while others write.

use rusqlite::ToSql;
use rusqlite::functions::FunctionFlags;
use serde::{Deserialize, Serialize};

use super::Reader;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::session::Shelf;
use crate::model::time::Time;

/// Conditions on the catalog. A session must meet all that are given.
#[derive(Default, Clone, PartialEq)]
pub struct Filter<'a> {
    pub shelves: &'a [Shelf],
    /// The key of the session's folder is one of these.
    pub projects: Option<&'a [String]>,
    /// If given, the session is one of these.
    pub only: Option<&'a [SessionId]>,
    /// The session is none of these, and no subagent that one of them started.
    pub except: &'a [SessionId],
    pub agent: Option<&'a str>,
    pub provider: Option<&'a str>,
    pub persona: Option<&'a str>,
    /// A binding's name, and its value. Without a value, any will do.
    pub binding: Option<(&'a str, Option<&'a str>)>,
    pub plan: Option<&'a str>,
    pub tag: Option<&'a str>,
    /// Part of the displayed title, in any case.
    pub title: Option<&'a str>,
    pub updated_since: Option<&'a Time>,
    pub updated_before: Option<&'a Time>,
}

/// The `WHERE` clause of a query that calls the catalog `c`. Callers' text is only ever a bound value.
#[derive(Default)]
pub(super) struct Conditions {
    pub sql: String,
    pub values: Vec<Box<dyn ToSql>>,
}

impl Conditions {
    /// Adds `condition`, which has one `?`, if there is a value for it.
    pub fn and(&mut self, condition: &str, value: Option<impl ToSql + 'static>) {
        if let Some(value) = value {
            self.sql.extend([" AND ", condition]);
            self.values.push(Box::new(value));
        }
    }

    pub fn params(&self) -> impl rusqlite::Params {
        rusqlite::params_from_iter(&self.values)
    }

    pub fn of(filter: &Filter<'_>) -> Self {
        let owned = |text: Option<&str>| text.map(str::to_owned);
        let has_item = |key: &str, test: &str| {
            format!(
                "EXISTS (SELECT 1 FROM attributes a, json_each(a.value) item
                 WHERE a.session_id = c.id AND a.key = '{key}' AND a.is_current AND {test})"
            )
        };
        let mut all = Self { sql: "1".to_owned(), values: Vec::new() };
        let shelf_bits = filter.shelves.iter().map(|&shelf| 1 << shelf as u8).reduce(|a, b| a | b);
        all.and("(? >> c.shelf) & 1", shelf_bits);
        match filter.projects {
            // The index has one project's sessions in order.
            Some([only]) => all.and("c.project_key = ?", Some(only.clone())),
            keys => {
                all.and("c.project_key IN (SELECT value FROM json_each(?))", keys.map(|it| Json::of(it).to_string()))
            }
        }
        all.and("c.id IN (SELECT value FROM json_each(?))", filter.only.map(|ids| Json::of(ids).to_string()));
        for id in filter.except {
            all.and("? NOT IN (c.id, coalesce(c.parent_id, ''))", Some(id.clone()));
        }
        all.and("c.agent = ?", owned(filter.agent));
        all.and("c.provider = ?", owned(filter.provider));
        all.and("c.persona_name = ?", owned(filter.persona));
        all.and("c.updated_at >= ?", filter.updated_since.map(Time::millis));
        all.and("c.updated_at < ?", filter.updated_before.map(Time::millis));
        all.and("instr(lowercase(coalesce(c.title, c.first_prompt, '')), ?)", filter.title.map(str::to_lowercase));
        all.and(&has_item("plans", "item.value ->> 'planId' = ?"), owned(filter.plan));
        all.and(&has_item("tags", "item.value = ?"), owned(filter.tag));
        if let Some((name, value)) = filter.binding {
            let test =
                if value.is_some() { "item.key = ? AND item.value = ?" } else { "item.key = ? AND item.value <> ?" };
            all.and(&has_item("bindings", test), Some(name.to_owned()));
            all.values.push(Box::new(value.unwrap_or_default().to_owned()));
        }
        all
    }
}

/// SQLite's own `lower` knows only ASCII.
pub(super) fn add_functions(db: &rusqlite::Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    Ok(db.create_scalar_function("lowercase", 1, flags, |call| Ok(call.get::<String>(0)?.to_lowercase()))?)
}

/// A place in the list as it was ordered when its first page was read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListPlace {
    last_used: i64,
    pub id: SessionId,
    /// The latest change at that time.
    pub as_of: i64,
}

impl Reader<'_> {
    /// Up to `limit` sessions under `parent` that come after `after`, last used first.
    ///
    /// A session that has been used since the first page keeps the place that it had then.
    pub fn list(
        &self,
        parent: Option<&SessionId>,
        filter: &Filter<'_>,
        after: Option<&ListPlace>,
        limit: usize,
    ) -> Result<Vec<ListPlace>> {
        // The journal only keeps later pages stable, so damage to it is no reason to refuse the first.
        let as_of = after.map_or_else(|| self.latest_change().unwrap_or(i64::MAX), |after| after.as_of);
        let conditions = |last_used: &str, only: Option<SessionId>| {
            let mut conditions = Conditions::of(filter);
            conditions.and("c.id = ?", only);
            conditions.and("c.listed_under IS ?", Some(parent.cloned()));
            if let Some(after) = after {
                conditions.and(&format!("({last_used}, c.id) < (?, ?)"), Some(after.last_used));
                conditions.values.push(Box::new(after.id.clone()));
            }
            conditions
        };
        let decode = |row: &rusqlite::Row<'_>| Ok(ListPlace { id: row.get(0)?, last_used: row.get(1)?, as_of });
        const MOVED: &str = "FROM changes WHERE seq > ? AND was_used IS NOT NULL";

        let mut found = self.despite_damage(|only| {
            let mut unmoved = conditions("c.last_used", only);
            if after.is_some() {
                unmoved.and(&format!("c.id NOT IN (SELECT session_id {MOVED})"), Some(as_of));
            }
            unmoved.values.push(Box::new(limit));
            let sql = format!(
                "SELECT c.id, c.last_used FROM catalog c WHERE {} ORDER BY c.last_used DESC, c.id DESC LIMIT ?",
                unmoved.sql
            );
            self.rows(&sql, unmoved.params(), decode)
        })?;
        if after.is_some() {
            let mut moved = conditions("m.was_used", None);
            moved.values.insert(0, Box::new(as_of));
            let sql = format!(
                "SELECT c.id, m.was_used FROM (SELECT session_id, was_used, min(seq) {MOVED} GROUP BY session_id) m
                 CROSS JOIN catalog c ON c.id = m.session_id WHERE {}",
                moved.sql
            );
            found.extend(self.rows(&sql, moved.params(), decode)?);
        }
        found.sort_by(|a, b| b.cmp(a));
        found.truncate(limit);
        Ok(found)
    }

    /// The ids of all sessions that meet `filter`, subagents too unless `top_level` is set.
    pub fn session_ids(&self, filter: &Filter<'_>, top_level: bool) -> Result<Vec<SessionId>> {
        self.despite_damage(|only| {
            let mut conditions = Conditions::of(filter);
            conditions.and("c.id = ?", only);
            if top_level {
                conditions.and("c.listed_under IS ?", Some(None::<SessionId>));
            }
            let sql = format!("SELECT c.id FROM catalog c WHERE {} ORDER BY c.id", conditions.sql);
            self.values(&sql, conditions.params())
        })
    }

    /// Runs `query` over the whole catalog. If that meets damage, it asks for one session at a time, in the order of
    /// their ids, and leaves out those for which it fails.
    pub(super) fn despite_damage<T>(&self, query: impl Fn(Option<SessionId>) -> Result<Vec<T>>) -> Result<Vec<T>> {
        match query(None) {
            Err(error) if error.is_damage() => {}
            outcome => return outcome,
        }
        let mut found = Vec::new();
        for id in self.every_id()? {
            let of_one = query(Some(id.clone())).map_err(|error| error.in_session(&id));
            found.extend(unless_damaged(of_one)?.into_iter().flatten());
        }
        Ok(found)
    }

    /// The catalog's indexes hold every id too, so one of them stands in if another is damaged.
    pub fn every_id(&self) -> Result<Vec<SessionId>> {
        let from = |index| self.values(&format!("SELECT id FROM main.catalog INDEXED BY {index} ORDER BY +id"), []);
        from("catalog_by_log").or_else(|_| from("catalog_by_use"))
    }
}

/// For work on many sessions, which leaves a damaged one out and says so.
pub fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_damage() => {
            tracing::warn!("left out: {error}");
            Ok(None)
        }
        read => read.map(Some),
    }
}
