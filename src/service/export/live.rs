//! Exports into the folders that an agent is using, where nothing may be lost.

use super::{ExportResult, agent, snapshot};
use crate::agents::{HomeFiles, Program};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::task::Task;

impl Service {
    /// A file of the agent's is replaced only by one that starts with it. Otherwise the agent gets a new session.
    pub(in crate::service) fn export_live(
        &self,
        id: &SessionId,
        program: &'static dyn Program,
        cwd: &str,
        spares_original: bool,
        task: &Task,
    ) -> Result<ExportResult> {
        let mut files = HomeFiles::within(program.layout().home()?, true)?;
        files.spares_original = spares_original;
        let prepared = self.own_store()?.read(|reader| {
            agent::prepare(reader, &snapshot(reader, id, task)?, program, files, Some(cwd.to_owned()), None, task)
        })?;
        // An inbox holds only our own earlier exports.
        match prepared.endangered().filter(|_| program.layout().inbox.is_none()) {
            Some(_) if !spares_original => return self.export_live(id, program, cwd, true, task),
            Some(path) => return Err(Error::export(format!("{} is in the way; move it elsewhere", path.display()))),
            None => {}
        }
        if let Some((copy, handover)) = &prepared.handover {
            self.store().write(|writer| writer.add_handover(copy, handover))?;
        }
        prepared.commit()
    }
}
