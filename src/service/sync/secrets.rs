//! Passing on erased secrets. Only their hashes travel, and each side masks all that it holds.

use super::pass::{Direction, Syncing};
use crate::model::error::Result;
use crate::model::masking::Secrets;
use crate::service::upkeep::erase_secret::adopt_erased_secrets;

impl Syncing<'_> {
    /// Takes in `theirs`, and in a push sends ours. Returns whether that has changed the remote.
    pub fn exchange_secrets(
        &mut self,
        direction: Direction,
        theirs: &Secrets,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        self.report.erasure_count += adopt_erased_secrets(self.store, theirs, go_on)?;
        self.secrets = self.store.read(|reader| reader.erased_secrets())?;
        // To erase a secret again is to ask for another search.
        let settled = theirs.beyond(&self.store.read(|reader| reader.secrets_owing_remote_search())?);
        let owed = self.secrets.beyond(&settled);
        if direction == Direction::Pull || owed.is_empty() {
            return Ok(false);
        }
        for (session_id, error) in self.remote.mask_and_list_secrets(&owed)? {
            self.unsearched.insert(session_id.clone());
            self.note_problem(&session_id, error.kind.into(), &error);
        }
        self.store.write(|writer| writer.set_owes_remote_search(&owed, false))?;
        self.report.erasure_count += owed.count();
        Ok(true)
    }
}
