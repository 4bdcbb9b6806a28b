//! Remembers what was purged, so that following the agents' folders does not bring it back.

use std::collections::HashSet;

use super::{Reader, Writer};
use crate::model::error::Result;
use crate::model::id::SessionId;

impl Reader<'_> {
    /// The ids that purged sessions' files import as, unless those sessions have been brought back.
    pub fn purged_copies(&self) -> Result<HashSet<SessionId>> {
        let sql = "SELECT copy_id FROM purged_copies WHERE session_id NOT IN (SELECT id FROM catalog)";
        self.values(sql, []).map(HashSet::from_iter)
    }
}

impl Writer<'_> {
    /// Call it while the session is still there.
    pub fn note_purged_copies(&self, session: &SessionId) -> Result<()> {
        let profile = self.profile(session)?;
        // A fork that an import made has another id than its file.
        let diverged = profile.origin.filter(|_| profile.forked_from.is_some() && profile.parent.is_none());
        let diverged = diverged.map(|origin| SessionId::imported(&origin.format, &origin.native_id, ""));
        for copy in self.copies_of(session)?.iter().chain(&diverged).chain([session]) {
            self.execute("INSERT OR IGNORE INTO purged_copies VALUES (?, ?)", [copy, session])?;
        }
        Ok(())
    }
}
