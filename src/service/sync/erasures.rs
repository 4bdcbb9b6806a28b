//! Passes erased entries and secrets between the two sides. Only ids and hashes travel, and each side then erases what
//! it holds.

use super::context::{Direction, SyncContext};
use crate::model::error::Result;
use crate::model::masking::Secrets;
use crate::service::upkeep::erase;
use crate::service::upkeep::erase_secret::adopt_erased_secrets;

impl SyncContext<'_> {
    /// Erases here what the remote has erased and, in a push, erases there what we have. A push needs the remote's
    /// erasures too, or it could bring a secret back.
    pub fn exchange_erasures(&mut self, direction: Direction, check_cancelled: &dyn Fn() -> Result<()>) -> Result<()> {
        if let Some(folder) = self.remote.as_folder() {
            folder.rescan()?;
            if direction == Direction::Push {
                folder.erase_in_late_packs()?;
            }
        }
        loop {
            let (theirs, their_secrets) = self.remote.erasures()?;
            self.remote_erasures = theirs.count() + their_secrets.count();
            if self.exchange_secrets(direction, &their_secrets, check_cancelled)? {
                continue;
            }
            self.tombstones = self.store.read(|reader| reader.tombstones())?;
            let learnt = theirs.beyond(&self.tombstones);
            if !learnt.is_empty() {
                erase::erase_bodies(self.store, &learnt)?;
                self.tombstones = self.store.read(|reader| reader.tombstones())?;
            }
            let owed = if direction == Direction::Push { self.tombstones.beyond(&theirs) } else { Vec::new() };
            if owed.is_empty() {
                self.report.erasure_count += learnt.len();
                return Ok(());
            }
            // Each side erases an entry's other revisions with it, so there may be more to learn.
            self.remote.erase(&owed)?;
            self.report.erasure_count += learnt.len() + owed.len();
        }
    }

    /// Takes in `theirs`, and in a push sends ours. Returns whether that has changed the remote.
    fn exchange_secrets(
        &mut self,
        direction: Direction,
        theirs: &Secrets,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        self.report.erasure_count += adopt_erased_secrets(self.store, theirs, check_cancelled)?;
        self.secrets = self.store.read(|reader| reader.erased_secrets())?;
        // If the user has erased a secret again, the remote is searched again, although it lists that secret.
        let settled = theirs.beyond(&self.store.read(|reader| reader.secrets_owing_remote_search())?);
        let owed = self.secrets.beyond(&settled);
        if direction == Direction::Pull || owed.is_empty() {
            return Ok(false);
        }
        for (session_id, error) in self.remote.mask_and_list_secrets(&owed)? {
            self.unsearched.insert(session_id.clone());
            self.report_problem(&session_id, error.kind.into(), &error);
        }
        self.store.write(|writer| writer.set_owes_remote_search(&owed, false))?;
        self.report.erasure_count += owed.count();
        Ok(true)
    }
}
