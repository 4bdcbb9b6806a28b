//! The folders that sessions name, with their sightings.

use rusqlite::{Row, params};

use super::Reader;
use super::listing::Conditions;
use crate::model::attribute::key;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::project::SessionFolder;

impl Reader<'_> {
    /// Each folder with each value of its sessions' sightings. Its cost does not grow with the number of sessions.
    pub fn distinct_folders(&self) -> Result<Vec<SessionFolder>> {
        self.despite_damage(|only| {
            let Some(id) = only else { return self.skip_through_folders() };
            Ok(Vec::from_iter(self.folder_of(&id)?))
        })
    }

    fn skip_through_folders(&self) -> Result<Vec<SessionFolder>> {
        let sql = "SELECT project_path, sightings FROM catalog INDEXED BY catalog_folders
                   WHERE project_path IS NOT NULL AND (project_path, sightings) >= (?, ?)
                   ORDER BY project_path, sightings LIMIT 1";
        let (mut all, mut from) = (Vec::new(), (String::new(), String::new()));
        while let Some(found) = self.row(sql, params![from.0, from.1], texts)? {
            if found < from {
                return Err(super::sql::damaged("the index of folders is out of order"));
            }
            // To skip the equal rows, the next query starts at this text plus a space, and no JSON sorts between the
            // two. With `>`, SQLite would step through them all.
            from = (found.0.clone(), format!("{} ", found.1));
            all.push(decode(found));
        }
        Ok(all)
    }

    pub fn folder_of(&self, id: &SessionId) -> Result<Option<SessionFolder>> {
        let Some(path) = self.attribute(id, key::CWD)?.and_then(|cwd| cwd.node().string()) else { return Ok(None) };
        Ok(Some(SessionFolder::new(path, &self.attribute(id, key::SIGHTINGS)?.unwrap_or_else(Json::null))))
    }

    /// Each session that has a folder, with that folder. Given a `path`, only those that spell theirs so.
    pub fn folders(&self, path: Option<&str>) -> Result<Vec<(SessionId, SessionFolder)>> {
        let mut conditions = Conditions { sql: "project_path IS NOT NULL".to_owned(), values: Vec::new() };
        conditions.and("project_path = ?", path.map(str::to_owned));
        let sql = format!("SELECT project_path, sightings, id FROM catalog WHERE {} ORDER BY +id", conditions.sql);
        self.rows(&sql, conditions.params(), |row| Ok((row.get(2)?, decode(texts(row)?))))
    }
}

fn texts(row: &Row<'_>) -> Result<(String, String)> {
    Ok((row.get(0)?, row.get(1)?))
}

fn decode((path, sightings): (String, String)) -> SessionFolder {
    SessionFolder::new(path, &Json::from_compact(sightings).unwrap_or_else(|_| Json::null()))
}
