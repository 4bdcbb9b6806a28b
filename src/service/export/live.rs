//! Exports into the folders that an agent is using, where nothing may be lost.

use super::{ExportResult, agent, snapshot};
use crate::formats::homes::Agent;
use crate::formats::outgoing::Exporter;
use crate::formats::output::HomeFiles;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::task::Task;

impl Service {
    /// A file of the agent's is replaced only by one that starts with it. Otherwise the agent gets a new session.
    pub(in crate::service) fn export_live(
        &self,
        id: &SessionId,
        (to, exporter): (&Agent, &'static Exporter),
        cwd: &str,
        spares_original: bool,
        task: &Task,
    ) -> Result<ExportResult> {
        let mut files = HomeFiles::within(to.home()?, true)?;
        files.spares_original = spares_original;
        let prepared = self.own_store()?.read(|reader| {
            agent::prepare(reader, &snapshot(reader, id, task)?, exporter, files, Some(cwd.to_owned()), None, task)
        })?;
        // An inbox holds only our own earlier exports.
        match prepared.endangered().filter(|_| !to.has_inbox()) {
            Some(_) if !spares_original => return self.export_live(id, (to, exporter), cwd, true, task),
            Some(path) => return Err(Error::export(format!("{} is in the way; move it elsewhere", path.display()))),
            None => {}
        }
        if let Some((copy, handover)) = &prepared.handover {
            self.store().write(|writer| writer.add_handover(copy, handover))?;
        }
        prepared.commit()
    }
}
