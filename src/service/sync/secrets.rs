//! Passing on erased secrets. Only their hashes travel, and each side masks all that it holds.

use super::pass::{Direction, Syncing};
use crate::model::error::Result;
use crate::model::masking::Secrets;
use crate::model::problem::SessionProblem;
use crate::service::upkeep::erase_secret::erase_secrets;

impl Syncing<'_> {
    /// Takes in `theirs`, and in a push sends ours. Returns whether that has changed the remote.
    pub fn exchange_secrets(
        &mut self,
        direction: Direction,
        theirs: &Secrets,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        self.report.erasure_count += erase_secrets(self.store, theirs, go_on)?;
        self.secrets = self.store.read(|reader| reader.erased_secrets())?;
        let owed = self.secrets.beyond(theirs);
        if direction == Direction::Pull || owed.is_empty() {
            return Ok(false);
        }
        for (session_id, error) in self.remote.erase_secrets(&owed)? {
            let message = format!("{error}, so it may still hold an erased secret; a purge removes it");
            self.report.problems.push(SessionProblem { session_id, code: error.kind.into(), message });
        }
        self.report.erasure_count += owed.count();
        Ok(true)
    }
}
