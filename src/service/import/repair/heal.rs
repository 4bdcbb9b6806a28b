//! Before an import, mends those of its sessions that are damaged here. The import itself would not: it compares only
//! hashes, and would find them unchanged.

use std::collections::BTreeSet;

use super::copies::Copies;
use super::session::{InPlace, mend_in_place};
use super::{foreign, rebuild};
use crate::agents::kit::Tree;
use crate::formats::bundle::SavedSession;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::service::import::cache::ImportCache;
use crate::service::task::Task;
use crate::store::{Backups, Store};

const ORIGIN: &str = "the imported copy";

/// The sessions of an import that are worth checking. To check all would cost far more than to skip unchanged files.
pub struct Suspects<'a> {
    ids: BTreeSet<SessionId>,
    with_gaps: Vec<SessionId>,
    saved: &'a [Vec<SavedSession>],
    trees: Vec<&'a Tree>,
}

#[derive(Default)]
pub struct Healing {
    /// The sessions at the top of the trees that are better now.
    pub healed: BTreeSet<SessionId>,
    pub failures: Vec<Error>,
}

impl<'a> Suspects<'a> {
    /// `was_named` says that the user chose what to import, and did not just follow the agents' folders.
    pub fn among(
        store: &Store,
        saved: &'a [Vec<SavedSession>],
        trees: &'a [Tree],
        cache: &ImportCache,
        was_named: bool,
    ) -> Self {
        let noted = store.noted_as_damaged();
        let with_gaps = store.read(|reader| reader.sessions_with_gaps()).unwrap_or_default();
        let is_suspect = |tree: &&Tree| {
            tree.copies().any(|copy| {
                // These are closures so that they run only when needed, since an import may meet 10,000 unchanged
                // files.
                let is_unchanged = || cache.result_if_unchanged(copy, true).is_some();
                let has_grown = || cache.get(copy).is_some() && !is_unchanged();
                noted.contains(&copy.id)
                    || with_gaps.contains(&copy.id) && (was_named || !is_unchanged())
                    || was_named && trees.len() == 1 && !has_grown()
            })
        };
        let trees: Vec<_> = trees.iter().filter(is_suspect).collect();
        let of_agents = trees.iter().flat_map(|tree| tree.copies()).map(|copy| &copy.id);
        let ids = saved.iter().flatten().map(|session| &session.id).chain(of_agents).cloned().collect();
        Self { ids, with_gaps, saved, trees }
    }
}

/// Checks `suspects`, and mends the damaged ones from the copies that are being imported.
pub fn heal(store: &Store, suspects: &Suspects<'_>, task: &Task) -> Result<Healing> {
    let mut damaged = Vec::new();
    for id in &suspects.ids {
        task.check()?;
        if is_damaged(store, id)? {
            damaged.push(id);
        }
    }
    store.change_damage_notes(|ids| ids.retain(|id| !suspects.ids.contains(id) || damaged.contains(&id)));
    let with_gaps: Vec<_> = suspects.with_gaps.iter().filter(|id| suspects.ids.contains(id)).collect();
    if damaged.is_empty() && with_gaps.is_empty() {
        return Ok(Healing::default());
    }
    let mut copies = Copies::default();
    copies.add(ORIGIN, suspects.saved.iter().flatten());
    copies.add_agent_files(ORIGIN, &suspects.trees, task)?;

    let (mut healed, mut failures) = (Vec::new(), Vec::new());
    // SQLite cannot be trusted to write around a broken page, so the whole file is made anew.
    if !damaged.is_empty() && Store::open(store.path())?.read(|reader| reader.check_structure()).is_err() {
        let with_backups = |_: &[SessionId]| {
            for path in Backups::of(store.path()).all() {
                let trees = foreign::read(&path, None, task).map(|backup| backup.trees).unwrap_or_default();
                copies.add(&path.to_string_lossy(), trees.iter().flatten());
            }
            Ok(copies)
        };
        let (kept, rebuilt) = rebuild::in_place(store.path(), with_backups, task)?;
        let incomplete = rebuilt.sessions.values().filter(|it| it.lacks_anything()).count();
        let advice = if incomplete > 0 {
            "; some sessions lack parts, for which `threadkeep restore` looks further"
        } else {
            ""
        };
        tracing::warn!("the database was damaged and has been rebuilt, and the old file is {}{advice}", kept.display());
        healed.extend(damaged.into_iter().filter(|id| rebuilt.sessions.get(id).is_some_and(|it| !it.is_lost)));
    } else {
        for id in BTreeSet::from_iter(damaged.iter().chain(&with_gaps).copied()) {
            match mend_in_place(store, id, copies.of(id)) {
                Ok(InPlace::Written(_)) => healed.push(id),
                Err(error) if error.stops_all() => return Err(error),
                _ if damaged.contains(&id) => {
                    failures.push(Error::damaged("this copy does not have all that is lost").in_session(id));
                }
                _ => {}
            }
        }
    }
    store.change_damage_notes(|ids| ids.retain(|id| !healed.contains(&id)));
    let healed = store.read(|reader| healed.iter().map(|id| Ok(reader.root_of(id)?.0)).collect())?;
    Ok(Healing { healed, failures })
}

fn is_damaged(store: &Store, id: &SessionId) -> Result<bool> {
    let problems = store.read(|reader| match reader.find(id)? {
        Some(_) => reader.problems_of(id, &Store::temporary()?),
        None => Ok(Vec::new()),
    });
    match problems {
        Ok(problems) => Ok(!problems.is_empty()),
        Err(error) if error.stops_all() => Err(error),
        Err(_) => Ok(true),
    }
}
