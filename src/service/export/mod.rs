//! `session/export`: writes a session out.
//!
//! `bundle`, `page` and `document` each write one file. `agent` writes a session into an agent's home folder, so that
//! the agent can resume it.

pub(super) mod agent;
mod bundle;
mod command;
mod document;
mod page;

pub use command::ResumeCommand;

use crate::agents::kit::LaunchConfig;
use crate::model::fit::Size;
use crate::service::agent_configs::AgentConfigs;
use crate::service::projects;
use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use super::redact::{self, Credentials};
use super::task::{Task, TaskEvent};
use crate::agents::{AgentHome, Format, Program};
use crate::formats::losses::Losses;
use crate::formats::output::{self, PendingFile};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::redact::{Findings, Redaction, Redactor, SecretCount};
use crate::store::{Reader, Store, StoredSession};
use agent::{Purpose, Target};
use document::Document;

/// From this many records on, other calls should not wait for an export.
const LENGTHY_RECORDS: u64 = 2_000;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExportParams {
    pub session_id: SessionId,
    /// The file to write. For an agent's format it is a home folder, and files land where that agent looks.
    pub path: Option<PathBuf>,
    /// Return the file as `content`, instead of writing it to `path`.
    pub inline: Option<bool>,
    /// The default is `bundle`.
    pub format: Option<Format>,
    /// For an agent's format: the absolute project folder to resume in, if not the session's own.
    pub cwd: Option<String>,
    /// For an agent's format: fit the conversation into about this many tokens. By default, a conversion leaves the
    /// model room to work. 0 means no limit.
    pub max_tokens: Option<u64>,
    /// Mask common credentials in the export. This is best effort, and the store keeps them.
    pub redact: Option<bool>,
    /// Replace files that exist.
    pub overwrite: Option<bool>,
    /// The file is only passing through `path`, so nothing can lie beside it.
    #[serde(skip)]
    pub is_path_temporary: bool,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExportResult {
    /// What was written, the main file first.
    pub files: Vec<String>,
    /// What the format could not hold.
    pub losses: Vec<String>,
    /// For an agent's format: those of `losses` that a person can act on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notable_losses: Option<Vec<String>>,
    /// For an agent's format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// With `redact`: what was masked, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redactions: Option<Vec<Redaction>>,
    /// Without `redact`: a warning that the export seems to hold these secrets. Absent if none was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub likely_secrets: Option<Vec<SecretCount>>,
    /// For an agent's format: the id under which that agent knows the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<ResumeCommand>,
    /// The file, for an inline export.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

impl ExportResult {
    fn reporting(self, credentials: Credentials, findings: &Findings) -> Self {
        match credentials {
            Credentials::Masked => Self { redactions: Some(findings.redactions()), ..self },
            Credentials::Kept => Self { likely_secrets: Some(findings.counts()).filter(|all| !all.is_empty()), ..self },
        }
    }
}

impl Service {
    pub fn export(&self, params: ExportParams, task: &Task) -> Result<ExportResult> {
        if params.path.is_some() == (params.inline == Some(true)) {
            return Err(Error::invalid_param("path", "give either `path` or `inline`"));
        }
        if let Some(path) = &params.path {
            self.refuse_database_file(path)?;
        }
        let store = self.store_for_long_call()?;
        let credentials = if params.redact == Some(true) { Credentials::Masked } else { Credentials::Kept };
        let format = params.format.unwrap_or(Format::Bundle);
        match format.program() {
            Some(program) => self.export_to_agent(&store, params, program, credentials, task),
            None => self.export_to_file(&store, params, format, credentials, task),
        }
    }

    /// Exports a bundle, a page or a document.
    fn export_to_file(
        &self,
        store: &Store,
        params: ExportParams,
        format: Format,
        credentials: Credentials,
        task: &Task,
    ) -> Result<ExportResult> {
        let ExportParams { session_id, path, cwd, max_tokens, overwrite, is_path_temporary, .. } = params;
        let overwrite = overwrite == Some(true);
        let mut findings = Findings::new(&self.settings.redact.patterns);
        let markup = format.markup();
        if !format.can_export() {
            return Err(Error::invalid_param("format", format!("{format:?} can be imported, but not exported")));
        }
        if cwd.is_some() || max_tokens.is_some() {
            let field = if cwd.is_some() { "cwd" } else { "maxTokens" };
            return Err(Error::invalid_param(field, "is for an agent's format only"));
        }
        let folder = if is_path_temporary { None } else { path.as_deref().and_then(Path::parent) };
        let mut attachments = Vec::new();
        let mut written = store.read(|reader| {
            let tree = snapshot(reader, &session_id, task)?;
            if let Some(write) = format.agent().and_then(|agent| agent.document_writer()) {
                let (findings, attachments) = (&mut findings, &mut attachments);
                let document = Document { reader, tree: &tree, credentials, findings, folder, attachments, task };
                return write_file(path.as_deref(), overwrite, |out| document.write(write, out));
            }
            write_file(path.as_deref(), overwrite, |out| match (markup, credentials) {
                (Some(markup), _) => page::write(reader, &tree, markup, credentials, &mut findings, out, task),
                (None, Credentials::Masked) => bundle::write_redacted(reader, &tree, &mut findings, out, task),
                (None, Credentials::Kept) => {
                    bundle::write(reader, &tree, &mut findings, out, task).map(|()| Losses::default())
                }
            })
        })?;
        // An attachment is named by its content, so it can only overwrite an identical file.
        for attachment in attachments {
            written.files.push(attachment.commit(true)?.to_string_lossy().into_owned());
        }
        Ok(written.reporting(credentials, &findings))
    }

    /// Writes the session into the home folder `params.path`, where `program` looks for it.
    fn export_to_agent(
        &self,
        store: &Store,
        params: ExportParams,
        program: &'static dyn Program,
        credentials: Credentials,
        task: &Task,
    ) -> Result<ExportResult> {
        let ExportParams { session_id, path, cwd, max_tokens, overwrite, .. } = params;
        let overwrite = overwrite == Some(true);
        let mut findings = Findings::new(&self.settings.redact.patterns);

        let home =
            path.ok_or_else(|| Error::invalid_param("inline", "an agent's format needs a home folder as `path`"))?;
        let home = AgentHome::at(std::path::absolute(&home).map_err(|error| output::unwritable(&home, error))?);
        let setup = program.read_settings(&home)?;
        let (result, ready) = store.read(|reader| {
            let tree = snapshot(reader, &session_id, task)?;
            let mut report = (credentials == Credentials::Masked).then_some(&mut findings);
            let session = redact::describe(reader, &tree[0], report.as_deref_mut())?;
            let config = session.config.clone().unwrap_or_default();
            let source = AgentConfigs::load(reader, &session_id)?.source_of(&config, program);
            let choice = LaunchConfig::new(program, setup, config, source, false);
            let context = choice.context(&self.settings.contexts);
            let purpose = Purpose::Export { overwrite };
            let cwd = match (cwd, credentials) {
                // A redacted copy is for others, to whom this machine's folders mean nothing.
                (None, Credentials::Kept) => {
                    let local = projects::local_folder(reader, session.cwd.as_deref())?;
                    local.filter(|local| Some(local) != session.cwd.as_ref())
                }
                (cwd, _) => cwd,
            };
            let target = Target { program, choice, home, cwd, purpose, max_tokens, context };
            let prepared = agent::prepare(reader, &tree, session, target, report, task)?;
            if credentials == Credentials::Kept {
                for draft in prepared.open_files() {
                    redact::search_file(&mut Redactor::new(&session_id, &mut findings), "", draft?, task)?;
                }
            }
            Ok((prepared.describe()?, prepared.stage(reader)?))
        })?;
        store.write(|writer| ready.commit(writer))?;
        Ok(result.reporting(credentials, &findings))
    }
}

/// Loads the session and its subagents, and tells `task` that writers need not wait: the transaction keeps them as they
/// are now.
pub(super) fn snapshot(reader: &Reader<'_>, id: &SessionId, task: &Task) -> Result<Vec<StoredSession>> {
    let tree = reader.tree(id)?;
    task.tell(TaskEvent::Concerns(HashSet::new()));
    if tree.iter().map(|session| session.log.state.records).sum::<u64>() > LENGTHY_RECORDS {
        task.tell(TaskEvent::Lengthy);
    }
    Ok(tree)
}

/// Exports one file, to `path` or else inline.
fn write_file(
    path: Option<&Path>,
    overwrite: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<Losses>,
) -> Result<ExportResult> {
    let mut result = ExportResult::default();
    let write = |out: &mut dyn Write| write(out).map(|losses| result.losses = losses.into_list());
    let Some(path) = path else {
        return Ok(ExportResult { content: Some(output::inline(write)?), ..result });
    };
    if !overwrite {
        output::refuse_existing(path)?;
    }
    let path = PendingFile::write(path, write)?.commit(overwrite)?;
    Ok(ExportResult { files: vec![path.to_string_lossy().into_owned()], ..result })
}
