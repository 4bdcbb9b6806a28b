//! Hands a window to an agent's writer, turn by turn.

use serde::Serialize;
use std::cell::RefCell;
use std::rc::Rc;

use super::{Draft, Export, Purpose};
use crate::agents::AGENTS;
use crate::agents::kit::{Losses, OutgoingSession, Output};
use crate::model::attribute::Attribute;
use crate::model::config::Config;
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::id::derived_uuid;
use crate::model::image::ImageLimits;
use crate::model::json::Json;
use crate::model::link::Sent;
use crate::model::redact::Redactor;
use crate::model::replay::{Providers, RepairKind, Replay};
use crate::model::source::SafePath;
use crate::service::conversation::window::{Fitted, Recipient};
use crate::service::redact;

impl Export<'_> {
    pub(super) fn recipient(&self) -> Recipient {
        let program = self.target.program;
        let adapt = move |entry: Entry| {
            let is_users = matches!(entry.item, Item::Message { role: Role::User, .. });
            let mut others = AGENTS.iter().filter(|agent| is_users && agent.name() != program.name());
            others.try_fold(entry, |entry, agent| agent.rewrite_for_other_agents(entry))
        };
        Recipient {
            provider: program.provider(&self.target.choice),
            images: Some(ImageLimits::AGENT),
            adapt: Rc::new(adapt),
        }
    }

    /// Lets `write` make the main file of `draft` from the window's turns. The note comes before them, but after a
    /// summary.
    pub(super) fn render<T>(
        &self,
        (mut window, note): (Fitted<'_>, Option<String>),
        is_moved: bool,
        mut redactor: Option<Redactor<'_>>,
        draft: &mut Draft,
        write: impl FnOnce(&OutgoingSession<'_>, Output<'_>) -> Result<(SafePath, T)>,
    ) -> Result<(Sent, T)> {
        let (session, choice) = (&self.session, &self.target.choice);
        let is_resumed_here = matches!(self.target.purpose, Purpose::Resume { .. });
        let seed = self
            .seed(&(&note, window.plan.tokens(), is_resumed_here, choice.agent_settings.has_run), redactor.is_some())?;
        let auto_title = self.reader.profile(&session.session_id)?.auto_title;
        // The agent has another system prompt than the one that the reasoning was made under.
        window.unbind_reasoning(self.log().state.tip.length)?;
        let (has_summary, has_note) = (window.has_summary, note.is_some());

        let mut sent = Sent::default();
        let mut failure = None;
        let repairs = RefCell::new(Losses::default());
        let repaired = |kind| {
            if let Some(loss) = describe(kind) {
                repairs.borrow_mut().add(loss);
            }
        };
        let mask = |entry| match &mut redactor {
            Some(redactor) => redact::entry(entry, redactor, &mut repairs.borrow_mut()),
            None => Ok(entry),
        };
        let entries = window.entries(mask, |repair| repaired(repair.kind));
        let entries =
            entries.map_while(|entry| self.task.check().and(entry).map_err(|error| failure = Some(error)).ok());
        let mut entries = entries.inspect(|entry| sent.add(entry)).peekable();
        let summary = entries.next_if(|entry| entry.item.as_handoff().is_some());
        let at = summary.as_ref().or(entries.peek()).and_then(|first| first.at.clone());
        let note = note.map(|note| Entry { at, ..Item::synthetic(Role::User, note).into() });

        let target = self.target.program.provider(choice);
        let session_provider = choice.config.provider();
        let providers = Providers { target: target.as_deref(), session: session_provider.as_deref() };
        let parts = Replay::in_parts(summary.into_iter().chain(note).chain(entries), providers);
        let mut turns = parts.flat_map(|part| {
            for repair in &part.repairs {
                repaired(repair.kind);
            }
            part.turns
        });
        let first: Vec<_> = turns.by_ref().take(2).collect();
        let outgoing = OutgoingSession {
            seed: &seed,
            cwd: self.target.cwd.as_deref().unwrap_or_default(),
            title: session.title.as_deref(),
            auto_title: auto_title.as_deref(),
            display_title: session.display_title.as_deref(),
            launch: choice,
            is_moved,
            is_resumed_here,
            has_turns: first.len() > usize::from(has_note && !is_moved),
            has_summary,
            created_at: &session.created_at,
            updated_at: &session.updated_at,
        };
        let (mut turns, losses) = (first.into_iter().chain(turns), &mut draft.losses);
        let written = draft.files.add_main(|file| write(&outgoing, Output { turns: &mut turns, file, losses }));
        drop(turns);
        draft.losses.absorb(repairs.into_inner());
        // The writer only saw the turns end early, so the cause is in `failure`.
        if let Some(error) = failure {
            return Err(error);
        }
        Ok((sent, written?))
    }

    /// A UUID that differs whenever the written bytes may. `more` is whatever else those depend on.
    fn seed(&self, more: &impl Serialize, is_redacted: bool) -> Result<String> {
        let (session, choice) = (&self.session, &self.target.choice);
        // A config that is not in the log yet is not in the head either.
        let has_unsaved = !is_redacted && session.config != self.log().state.config;
        let unsaved = if has_unsaved { session.config.as_ref() } else { None };
        // Nor is the state of a partial entry.
        let partial: Vec<_> = self.reader.partial_states(&session.session_id)?.iter().map(Attribute::hash).collect();
        let identity = (&session.session_id, self.target.program.name(), &self.target.cwd, &session.title);
        let agent = (
            &choice.model,
            &choice.agent_settings.provider,
            &choice.agent_settings.model,
            choice.agent_settings.major_version,
        );
        let all = Json::of(&(identity, session.head, unsaved.map(Config::hash), partial, agent, more));
        // An erasure changes the bytes and not the head, and the agent's earlier copy must not be taken up again.
        let erasures = self.reader.erasure_count(&session.session_id, self.log())?;
        Ok(match erasures + self.reader.erased_secrets()?.count() as u64 {
            0 => derived_uuid(&[all.text().as_bytes()]),
            count => derived_uuid(&[all.text().as_bytes(), &count.to_le_bytes()]),
        })
    }
}

/// Says what a repair has done, for the list of losses. It is `None` for those that one sentence covers for the whole
/// window.
fn describe(repair: RepairKind) -> Option<&'static str> {
    Some(match repair {
        RepairKind::InterruptedCall => "a call without a result is given one that says it was interrupted",
        RepairKind::StrayResult => "a result without a call is left out",
        RepairKind::MovedResult => "a late result is moved up to its call",
        RepairKind::EmptyBlock => "an empty block is left out",
        RepairKind::DroppedReasoning => "reasoning that the agent's provider did not sign is left out",
        RepairKind::MovedReasoning => "reasoning is moved to the start of its reply",
        RepairKind::AddedPrompt => "a user message is put before the first reply",
        RepairKind::RenamedCall => "a call's id or name is changed to one that APIs accept",
        RepairKind::WrappedInput => "a call's input is wrapped in an object",
        RepairKind::DeniedCall => "a call that was denied is given a result that says so",
        RepairKind::WaitingCall => "a call that waits for approval is given a result that says it has not run",
        RepairKind::DroppedProviderData => "a provider's own blocks, options, citations or cache marks are left out",
        RepairKind::DroppedSystemMessage => "a system message before the window is left out",
        RepairKind::ReplacedMedia => "an image or a file is replaced by a note",
        RepairKind::RelabelledImage => "an image is labelled with the type of its bytes",
        RepairKind::ScaledImage => "an image is scaled down or converted",
        RepairKind::Shortened | RepairKind::DroppedTurns | RepairKind::UnreadableSummary => return None,
    })
}
