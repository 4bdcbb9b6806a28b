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
        let Some(id) = &self.id else { return Ok(last_used(service, context)?.id) };
        match service.resolve(id) {
            Ok(found) if found.as_str().starts_with(id) => return Ok(found),
            // Who has an agent's id at hand has just been in that agent.
            Ok(found) => drop(context.working("Looking", |task| service.catch_up(&found, task))?),
            Err(error) if error.kind == ErrorKind::NotFound && !id.is_empty() => {
                context.working("Looking", |task| service.import_native(id, task))?;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(service.resolve(id)?)
    }
}

pub fn last_used(service: &Service, context: &Context) -> anyhow::Result<LastUsed> {
    let here = values::folder(".").ok();
    context.working("Looking", |task| service.find_last_used(here.as_deref(), task))
}
