//! `store/erase`: masking a secret in all sessions, and in the agents' own files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::erase::PATIENCE;
use crate::agents::quotes::{self, Quotes};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::masking::{Secret, Secrets};
use crate::service::Service;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Holdings, Store};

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
        let (secrets, is_dry) = (Secrets::from_iter([params.secret.hash()?]), params.dry_run == Some(true));
        task.tell(TaskEvent::Lengthy);
        let (store, go_on) = (self.own_store()?, || task.check());
        let mut holdings = store.read(|reader| reader.holdings(&secrets, AllHoldings::new(), &go_on))?;
        if holdings.values().any(|held| held.is_in_structure) {
            let why = "is a word of the sessions' own format, such as a role or a time, so a mask would break them";
            return Err(Error::invalid_param("secret", why));
        }
        let Quotes { files, failures } = quotes::find(&secrets, &go_on)?;
        let mut warnings = Vec::from_iter(failures.iter().map(|failure| format!("not searched: {failure}")));

        // From here on the call neither fails nor stops, as it has changed something.
        go_on()?;
        if !is_dry {
            holdings = mask(&store, &secrets, holdings)?;
            warnings.extend(scrub(&store).err().map(|error| {
                format!("it is masked, but a backup or unused parts of the database may still hold it ({error}); erase it again")
            }));
        }
        warnings.extend(holdings.iter().filter_map(|(id, held)| what_stays(id, held)));
        for copy in store.damaged_copies() {
            warnings.push(format!("not searched: {}, which a restore has kept; delete it", copy.display()));
        }
        let wants_files_masked = !is_dry && params.mask_agent_files == Some(true);
        let mut agent_files = Vec::new();
        for (agent, file) in files {
            let path = file.path().to_string_lossy().into_owned();
            let outcome = wants_files_masked.then(|| quotes::mask(&file, &secrets));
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
        texts.for_each(|text| *text = secrets.masked_text(text).unwrap_or(std::mem::take(text)));
        holdings.retain(|id, held| !held.is_empty() && !secrets.are_in(id.as_str().as_bytes()));
        Ok(EraseSecretResult { session_ids: holdings.into_keys().collect(), agent_files, warnings })
    }
}

/// Erases here those of `secrets` that were only erased elsewhere so far. Returns how many those were.
pub(in crate::service) fn erase_secrets(
    store: &Store,
    secrets: &Secrets,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<usize> {
    let news = secrets.beyond(&store.read(|reader| reader.erased_secrets())?);
    if !news.is_empty() {
        let holdings = store.read(|reader| reader.holdings(&news, AllHoldings::new(), go_on))?;
        for warning in mask(store, &news, holdings)?.iter().filter_map(|(id, held)| what_stays(id, held)) {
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

/// `seen` was found without the write lock. Under it, only what has changed since is read again.
fn mask(store: &Store, secrets: &Secrets, seen: AllHoldings) -> Result<AllHoldings> {
    store.write(|writer| {
        let holdings = writer.holdings(secrets, seen, &|| Ok(()))?;
        writer.erase_secrets(secrets, &holdings).map(|()| holdings)
    })
}

fn scrub(store: &Store) -> Result<()> {
    let masked = store.read(|reader| reader.erased_secrets())?;
    store.scrub(PATIENCE)?;
    store.write(|writer| writer.note_scrubbed(&masked))
}

fn what_stays(id: &SessionId, held: &Holdings) -> Option<String> {
    if held.is_damaged {
        Some(format!("session {id} is damaged, and may still hold it; run `threadkeep restore`, and erase it again"))
    } else {
        let why = "has it in an id or a file's name, which cannot change; only a purge removes that";
        held.is_in_name.then(|| format!("session {id} {why}"))
    }
}
