//! ATIF, the Agent Trajectory Interchange Format: a session as one JSON document, for evaluation and training.
//!
//! It belongs to no one agent, and has no place in a home folder. `files` and `read` import it. `steps` groups a
//! session's entries as ATIF does, and `write` spells them.

mod files;
mod media;
mod metrics;
mod read;
mod steps;
mod write;

use super::kit::{AgentCopy, DiskFile, Findings, Transcript, WriteDocument};
use super::{Agent, Confidence};
use crate::model::error::Result;
use crate::model::json::Object;

/// The version that is written.
const VERSION: &str = "ATIF-v1.8";
/// In an entry's `meta`, it says that its step was a copy, so that an export can say so again.
const COPIED: &str = "copiedContext";

pub struct Atif;

impl Agent for Atif {
    fn name(&self) -> &'static str {
        "atif"
    }

    fn display_name(&self) -> &'static str {
        "ATIF"
    }

    fn recognise(&self, trajectory: &Object<'_>) -> Confidence {
        // The version may be left out.
        let has_its_shape = || {
            let first_step = trajectory.get("steps").items().next();
            trajectory.get("agent").object().has("name") && first_step.is_some_and(|step| step.object().has("step_id"))
        };
        if trajectory.tag("schema_version").starts_with("ATIF-") || has_its_shape() {
            Confidence::Sure
        } else {
            Confidence::Foreign
        }
    }

    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        files::gather(files, findings);
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        read::read(copy, transcript)
    }

    fn document_writer(&self) -> Option<WriteDocument> {
        Some(write::write)
    }
}
