//! `session/backfill`: giving sessions a binding that was never stored with them.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::attribute::{Bindings, Change, key};
use crate::model::backfill::{self, Member};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::report::{Ambiguous, BackfillReport, Repaired};
use crate::model::session::Shelf;
use crate::service::Service;
use crate::service::projects::{self, Viewpoint};
use crate::store::{Filter, Store};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BackfillParams {
    /// The binding's name, such as `staffId`.
    pub binding: String,
    /// A session gets a member's id if its title is that member's name and its worktree or folder is that member's.
    pub registry: Vec<Member>,
    /// Answer, but change nothing.
    pub dry_run: Option<bool>,
}

impl Service {
    pub fn backfill(&self, params: BackfillParams) -> Result<BackfillReport> {
        // This refuses a name that no binding may have.
        Bindings::default().with(&params.binding, "").map_err(|why| Error::invalid_param("binding", why))?;
        let store = self.store();
        let filter = Filter { shelves: Shelf::OUTSIDE_TRASH, ..Filter::default() };
        fill_in_binding(&store, &store.read(|reader| reader.session_ids(&filter, false))?, &params)
    }
}

/// Gives the binding to each of `sessions` that lacks it and that exactly one member of the registry matches.
pub(in crate::service) fn fill_in_binding(
    store: &Store,
    sessions: &[SessionId],
    params: &BackfillParams,
) -> Result<BackfillReport> {
    let (binding, is_dry) = (&params.binding, params.dry_run == Some(true));
    let report = store.write(|writer| {
        let mut report = BackfillReport::default();
        let projects = projects::load(writer, Viewpoint::Current)?;
        for stored in sessions.iter().filter_map(|id| writer.find(id).transpose()) {
            let stored = stored?;
            let session = writer.describe(stored.clone())?;
            let local_cwd = session.cwd.as_deref().map(|cwd| projects.local_folder(cwd));
            let session_id = stored.id;
            let candidates = backfill::candidates(&session, &local_cwd, &params.registry);
            match &candidates[..] {
                _ if session.bindings.has(binding) => {}
                [] => {}
                [value] => {
                    let bindings =
                        session.bindings.with(binding, value).map_err(|why| Error::invalid_param("registry", why))?;
                    if !is_dry {
                        // The change gets no time, so that it does not move the session's `updatedAt`.
                        writer.change_attributes(&session_id, vec![Change::new(key::BINDINGS, &bindings)], None)?;
                        writer.publish(&session_id, &stored.log)?;
                    }
                    report.repaired.push(Repaired { session_id, value: value.clone() });
                }
                _ => report.ambiguous.push(Ambiguous { session_id, candidates }),
            }
        }
        Ok(report)
    })?;
    if !is_dry {
        for Repaired { session_id, value } in &report.repaired {
            tracing::warn!(session = session_id.as_str(), binding, value, "a missing binding was filled in");
        }
    }
    Ok(report)
}
