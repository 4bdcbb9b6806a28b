//! `store/erase`: masking a secret in all sessions, and in the agents' own files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::erase::PATIENCE;
use crate::agents::format_words;
use crate::agents::leaks::{self, Leaks};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::masking::{Secret, Secrets};
use crate::service::Service;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Holdings, Store, Writer};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EraseSecretParams {
    /// The exact text, of at least 8 characters. Only a hash of it is kept.
    pub secret: Secret,
    /// Mask it in the agents' own files too.
    pub mask_agent_files: Option<bool>,
    /// Say where it is, but change nothing.
    pub dry_run: Option<bool>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EraseSecretResult {
    /// The sessions that held it, subagents and the trash included.
    pub session_ids: Vec<SessionId>,
    /// The agents' own files that held it.
    pub agent_files: Vec<AgentFile>,
    /// Where it may still be, because something could not be searched or masked.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentFile {
    pub agent: String,
    pub path: String,
    /// If false, the file still holds the secret.
    pub is_masked: bool,
}

type AllHoldings = BTreeMap<SessionId, Holdings>;

impl Service {
    pub fn erase_secret(&self, params: EraseSecretParams, task: &Task) -> Result<EraseSecretResult> {
        let (store, check_cancelled, is_dry) =
            (self.store_for_long_call()?, || task.check(), params.dry_run == Some(true));
        let secrets = params.secret.with_pieces(&store.read(|reader| reader.all_titles())?)?;
        if format_words::all().any(|word| params.secret.is_part_of(word)) {
            return Err(word_of_format());
        }
        task.tell(TaskEvent::Lengthy);
        let mut holdings = store.read(|reader| reader.holdings(&secrets, AllHoldings::new(), &check_cancelled))?;
        if holdings.values().any(|held| held.is_in_structure) {
            return Err(word_of_format());
        }
        let Leaks { files, failures } = leaks::find(&secrets, &check_cancelled)?;
        let mut warnings = Vec::from_iter(failures.iter().map(|failure| format!("not searched: {failure}")));

        check_cancelled()?;
        if !is_dry {
            holdings = store.write(|writer| {
                let holdings = mask(writer, &secrets, holdings)?;
                writer.set_owes_remote_search(&secrets, true)?;
                Ok(holdings)
            })?;
            // From here on the call neither fails nor stops, as it has changed something.
            if let Err(error) = scrub(&store) {
                warnings.push(format!(
                    "it is masked, but a backup or unused parts of the database may still hold it ({error}); erase it again"
                ));
            }
        }
        warnings.extend(holdings.iter().flat_map(|(id, held)| warnings_about(id, held)));
        for copy in store.damaged_copies() {
            warnings.push(format!("not searched: {}, which a restore has kept; delete it", copy.display()));
        }
        let wants_files_masked = !is_dry && params.mask_agent_files == Some(true);
        let mut agent_files = Vec::new();
        for (agent, file) in files {
            let path = file.path().to_string_lossy().into_owned();
            let outcome = wants_files_masked.then(|| leaks::mask(agent, &file, &secrets));
            if let Some(Err(error)) = &outcome {
                warnings.push(format!("not masked: {path}: {error}"));
            }
            agent_files.push(AgentFile {
                agent: agent.name().to_owned(),
                path,
                is_masked: matches!(outcome, Some(Ok(()))),
            });
        }

        // Even a name that holds the secret must not be shown.
        let texts = warnings.iter_mut().chain(agent_files.iter_mut().map(|file| &mut file.path));
        for text in texts {
            if let Some(masked) = secrets.masked_text(text) {
                *text = masked;
            }
        }
        holdings.retain(|id, held| held.has_text_to_mask() && !secrets.are_in(id.as_str().as_bytes()));
        Ok(EraseSecretResult { session_ids: holdings.into_keys().collect(), agent_files, warnings })
    }
}

/// Erases here those of `secrets` that were only erased elsewhere so far. Returns how many those were.
pub(in crate::service) fn adopt_erased_secrets(
    store: &Store,
    secrets: &Secrets,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<usize> {
    let news = secrets.beyond(&store.read(|reader| reader.erased_secrets())?);
    if !news.is_empty() {
        let holdings = store.read(|reader| reader.holdings(&news, AllHoldings::new(), check_cancelled))?;
        let holdings = store.write(|writer| mask(writer, &news, holdings))?;
        for warning in holdings.iter().flat_map(|(id, held)| warnings_about(id, held)) {
            tracing::warn!("a secret was erased elsewhere, and {}", news.masked_text(&warning).unwrap_or(warning));
        }
        finish_scrub(store)?;
    }
    Ok(news.count())
}

/// Scrubs the file, if a secret has been masked since that last succeeded.
pub(in crate::service) fn finish_scrub(store: &Store) -> Result<()> {
    if store.read(|reader| reader.owes_scrub())?
        && let Err(error) = scrub(store)
    {
        tracing::warn!(%error, "unused parts of the database may hold an erased secret until the next sync or erasure");
    }
    Ok(())
}

/// Masks `secrets` in all sessions. `seen` is what a search without the write lock has found, so that we need only read
/// again what has changed since.
fn mask(writer: &Writer<'_>, secrets: &Secrets, seen: AllHoldings) -> Result<AllHoldings> {
    let holdings = writer.holdings(secrets, seen, &|| Ok(()))?;
    writer.mask_secrets(secrets, &holdings)?;
    Ok(holdings)
}

fn scrub(store: &Store) -> Result<()> {
    let masked = store.read(|reader| reader.erased_secrets())?;
    store.scrub(PATIENCE)?;
    store.write(|writer| writer.note_scrubbed(&masked))
}

fn word_of_format() -> Error {
    let why = "is a word of the sessions' own format, such as a key, a role or a time, so a mask would break them; \
               add some of what stands beside it";
    Error::invalid_param("secret", why)
}

fn warnings_about(id: &SessionId, held: &Holdings) -> impl Iterator<Item = String> {
    let cases = [
        (held.is_damaged, "is damaged, and may still hold it; run `threadkeep restore`, and erase it again"),
        (held.is_in_name, "has it in an id or a file's name, which cannot change; only a purge removes that"),
        (held.is_in_structure, "has it as a word of its format, which cannot change; only a purge removes that"),
        (held.is_in_folder, "has it in its folder's path; with that masked, it can be resumed only in another folder"),
    ];
    cases.into_iter().filter(|&(applies, _)| applies).map(move |(_, what)| format!("session {id} {what}"))
}
