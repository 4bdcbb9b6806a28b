//! The arguments that say which session a command is about.

use super::context::Context;
use super::values;
use crate::model::error::ErrorKind;
use crate::model::id::SessionId;
use crate::service::Service;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct WhichSession {
    /// The session's id here or in its agent, or a unique start of that
    id: Option<String>,
    /// The session that was used last in this folder, or else anywhere
    #[arg(long)]
    last: bool,
}

impl WhichSession {
    pub fn is_last(&self) -> bool {
        self.last
    }

    /// It need not have been imported yet.
    pub fn find(&self, service: &Service, context: &Context) -> anyhow::Result<SessionId> {
        let Some(id) = &self.id else {
            let here = values::folder(".").ok();
            return context.working("Looking", |task| service.find_last_used(here.as_deref(), task));
        };
        if !id.is_empty() && service.resolve(id).is_err_and(|error| error.kind == ErrorKind::NotFound) {
            context.working("Looking", |task| service.import_native(id, task))?;
        }
        Ok(service.resolve(id)?)
    }
}
