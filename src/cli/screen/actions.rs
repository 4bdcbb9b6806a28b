//! Carries out what the user asks for on the screen. An error becomes a status message, and the screen stays open.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::state::{Dialog, Screen};
use crate::cli::launch::{self, Launch, Target};
use crate::cli::resume::{self, Consent};
use crate::cli::terminal::{BAD, GOOD, text};
use crate::cli::{export, failure, rename};
use crate::model::id::SessionId;
use crate::service::agents::resume::ResumeParams;
use crate::service::sessions::fork::ForkParams;
use crate::service::sessions::get::SessionParams;
use crate::service::task::Task;

pub enum Action {
    Quit,
    Resume(Box<ResumeParams>),
    ResumeInFrontend(SessionId, String),
    Pick(SessionId),
    Fork(SessionId),
    Rename(SessionId, String),
    Export(SessionId, String),
    Delete(SessionId),
    Undelete(SessionId),
}

/// What the user has left the screen for.
pub enum Choice {
    Launch(Box<Launch>),
    Session(SessionId),
}

/// `Break` leaves the screen.
pub type Flow = ControlFlow<Option<Choice>>;

impl Action {
    pub fn resume(session_id: SessionId, target: Target) -> Self {
        match target {
            Target::Agent(agent) => Self::Resume(ResumeParams::new(session_id, Some(agent)).into()),
            Target::Frontend(name) => Self::ResumeInFrontend(session_id, name),
        }
    }

    /// What to show while it runs, if that can take a while.
    pub fn progress(&self) -> Option<&'static str> {
        match self {
            Self::Resume(_) => Some("Getting the session ready…"),
            Self::Fork(_) => Some("Forking…"),
            Self::Export(..) => Some("Exporting…"),
            _ => None,
        }
    }
}

impl Screen {
    pub fn perform(&mut self, action: Action, task: &Task) -> Flow {
        self.status = None;
        let flow = self.try_to_perform(action, task).unwrap_or_else(|error| {
            self.show_status(BAD, &failure::explain(&error));
            Flow::Continue(())
        });
        self.refresh();
        flow
    }

    fn try_to_perform(&mut self, action: Action, task: &Task) -> anyhow::Result<Flow> {
        let done = match action {
            Action::Quit => return Ok(Flow::Break(None)),
            Action::Resume(params) => return self.resume(params, task).map_err(|error| error.context("Cannot resume")),
            Action::ResumeInFrontend(id, name) => {
                let command = format!("threadkeep resume {}", self.service.short_id(&id)?);
                let ready = self.service.resume_in_frontend(&id, &name, None);
                let ready = ready.map_err(|error| resume::advise(error, &command).context("Cannot resume"))?;
                return Ok(Flow::Break(Some(Choice::Launch(Launch::Frontend(ready).into()))));
            }
            Action::Pick(id) => return Ok(Flow::Break(Some(Choice::Session(id)))),
            Action::Fork(session_id) => {
                let original = self.service.get(SessionParams { session_id: session_id.clone() })?.session;
                let title = original.display_title.map(|title| format!("Fork of {title}"));
                let params = ForkParams { session_id, at_entry_id: None, new_session_id: None, title };
                self.to_select = Some(self.service.fork(params, task)?.session.session_id);
                "Forked".to_owned()
            }
            Action::Rename(id, title) => {
                format!("Renamed to {}", text::title(&self.service.patch(rename::rename_params(id, title))?.session))
            }
            Action::Export(id, path) => {
                let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
                    (Some(below), Some(home)) => home.join(below),
                    _ => PathBuf::from(&path),
                };
                anyhow::ensure!(path.symlink_metadata().is_err(), "{} exists; choose another name", path.display());
                let exported = self.service.export(export::params_for_file(id, &path), task)?;
                let warning = export::secrets_warning(&exported);
                let losses = warning.iter().chain(&exported.losses).map(|loss| format!("; {loss}"));
                format!("Wrote {}{}", text::folder(&exported.files.concat()), losses.collect::<String>())
            }
            Action::Delete(session_id) => {
                let deleted = self.service.delete(SessionParams { session_id })?.session;
                self.deleted.push(deleted.session_id.clone());
                format!("Deleted {}; ctrl+z brings it back", text::title(&deleted))
            }
            Action::Undelete(session_id) => {
                self.to_select = Some(session_id.clone());
                format!("Brought back {}", text::title(&self.service.undelete(SessionParams { session_id })?.session))
            }
        };
        self.show_status(GOOD, &done);
        Ok(Flow::Continue(()))
    }

    fn resume(&mut self, params: Box<ResumeParams>, task: &Task) -> anyhow::Result<Flow> {
        launch::require_installed(self.service.agent_to_resume_in(&params)?)?;
        match self.service.resume((*params).clone(), task) {
            Ok(ready) => Ok(Flow::Break(Some(Choice::Launch(Launch::Agent(ready).into())))),
            Err(error) => {
                let command = format!("threadkeep resume {}", self.service.short_id(&params.session_id)?);
                let consent = Consent::asked_by(&error).ok_or_else(|| resume::advise(error, &command))?;
                self.dialog = Some(Dialog::Consent(params, consent));
                Ok(Flow::Continue(()))
            }
        }
    }
}
