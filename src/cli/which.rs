//! The arguments that say which session a command is about.

use super::context::Context;
use super::values;
use crate::model::error::ErrorKind;
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::agents::copies::LastUsed;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct WhichSession {
    /// The session's id here or in its agent, or a unique start of that
    id: Option<String>,
    /// The session that was used last in this folder, or else at the top of its git repository, or else anywhere
    #[arg(long)]
    last: bool,
}

impl WhichSession {
    pub fn is_last(&self) -> bool {
        self.last
    }

    /// Finds the session, and imports it first if only its agent has it.
    pub fn find(&self, service: &Service, context: &Context) -> anyhow::Result<SessionId> {
        let Some(id) = &self.id else { return Ok(last_used(service, context)?.id) };
        match service.resolve(id) {
            Ok(found) if found.as_str().starts_with(id) => return Ok(found),
            // The user gave the agent's id, so they have probably just used that agent. Import its latest turns.
            Ok(found) => drop(context.with_progress("Looking", |task| service.catch_up(&found, task))?),
            Err(error) if error.kind == ErrorKind::NotFound && !id.is_empty() => {
                context.with_progress("Looking", |task| service.import_native(id, task))?;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(service.resolve(id)?)
    }
}

pub fn last_used(service: &Service, context: &Context) -> anyhow::Result<LastUsed> {
    let here = values::folder(".").ok();
    context.with_progress("Looking", |task| service.find_last_used(here.as_deref(), task))
}
