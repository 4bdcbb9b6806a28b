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
use crate::store::{SecretPlaces, Store, Writer};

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

type SecretPlacesBySession = BTreeMap<SessionId, SecretPlaces>;

impl Service {
    pub fn erase_secret(&self, params: EraseSecretParams, task: &Task) -> Result<EraseSecretResult> {
        let (store, check_cancelled, is_dry) =
            (self.store_for_long_call()?, || task.check(), params.dry_run == Some(true));
        let secrets = params.secret.with_pieces(&store.read(|reader| reader.all_titles())?)?;
        if format_words::all().any(|word| params.secret.is_part_of(word)) {
            return Err(word_of_format());
        }
        task.tell(TaskEvent::Lengthy);
        let mut secret_places =
            store.read(|reader| reader.find_secrets(&secrets, SecretPlacesBySession::new(), &check_cancelled))?;
        if secret_places.values().any(|places| places.is_in_structure) {
            return Err(word_of_format());
        }
        let Leaks { files, failures } = leaks::find(&secrets, &check_cancelled)?;
        let mut warnings = Vec::from_iter(failures.iter().map(|failure| format!("not searched: {failure}")));

        check_cancelled()?;
        if !is_dry {
            secret_places = store.write(|writer| {
                let secret_places = mask(writer, &secrets, secret_places)?;
                writer.set_owes_remote_search(&secrets, true)?;
                Ok(secret_places)
            })?;
            // From here on the call neither fails nor stops, as it has changed something.
            if let Err(error) = scrub(&store) {
                warnings.push(format!(
                    "it is masked, but a backup or unused parts of the database may still hold it ({error}); erase it again"
                ));
            }
        }
        warnings.extend(secret_places.iter().flat_map(|(id, places)| warnings_about(id, places)));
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
        secret_places.retain(|id, places| places.has_text_to_mask() && !secrets.are_in(id.as_str().as_bytes()));
        Ok(EraseSecretResult { session_ids: secret_places.into_keys().collect(), agent_files, warnings })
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
        let secret_places =
            store.read(|reader| reader.find_secrets(&news, SecretPlacesBySession::new(), check_cancelled))?;
        let secret_places = store.write(|writer| mask(writer, &news, secret_places))?;
        for warning in secret_places.iter().flat_map(|(id, places)| warnings_about(id, places)) {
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
fn mask(writer: &Writer<'_>, secrets: &Secrets, seen: SecretPlacesBySession) -> Result<SecretPlacesBySession> {
    let secret_places = writer.find_secrets(secrets, seen, &|| Ok(()))?;
    writer.mask_secrets(secrets, &secret_places)?;
    Ok(secret_places)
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

fn warnings_about(id: &SessionId, places: &SecretPlaces) -> impl Iterator<Item = String> {
    let cases = [
        (places.is_damaged, "is damaged, and may still hold it; run `threadkeep restore`, and erase it again"),
        (places.is_in_name, "has it in an id or a file's name, which cannot change; only a purge removes that"),
        (places.is_in_structure, "has it as a word of its format, which cannot change; only a purge removes that"),
        (
            places.is_in_folder,
            "has it in its folder's path; with that masked, it can be resumed only in another folder",
        ),
    ];
    cases.into_iter().filter(|&(applies, _)| applies).map(move |(_, what)| format!("session {id} {what}"))
}
