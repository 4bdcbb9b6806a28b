//! Writes a session's window as a new session of the agent's.

use super::note_for_model::Occasion;
use super::{CARRIED_PERCENT, Draft, Export, Purpose, SAME_AGENT_PERCENT, require_absolute};
use crate::formats::losses::Losses;
use crate::formats::output::write_failed;
use crate::model::error::{Error, Result};
use crate::model::fit::{Plan, Size, shortened, tokens_in};
use crate::model::link::Fit;
use crate::model::redact::{Findings, Redactor};
use crate::service::agent_configs::origin_agent;
use crate::service::conversation::window::{Fitted, GAP_TOKENS};
use crate::service::redact;

impl Export<'_> {
    /// `replaces_summary` is set if `window` has the history in place of a summary that the agent cannot read.
    pub(super) fn convert(
        &self,
        mut window: Fitted<'_>,
        replaces_summary: bool,
        report: Option<&mut Findings>,
    ) -> Result<Draft> {
        let no_folder = || Error::invalid_param("cwd", "the session has no folder, and an agent needs one");
        require_absolute(self.target.cwd.as_ref().ok_or_else(no_folder)?)?;
        let mut losses = self.unwritten(&window)?;
        losses.add_many(
            "a summary that only its provider can read gives way to the history before it",
            replaces_summary.into(),
        );

        if let Purpose::Resume { copies: [older, ..] } = self.target.purpose {
            let (agent, id) = (self.target.program.display_name(), &older.tree.root.native_id);
            losses.add_notable(format!(
                "{agent}'s session {id} cannot take the session as it is now, so a new one goes beside it"
            ));
        }

        let (limit, whole_tokens) = (self.limit()?, window.plan.whole_tokens);
        let is_too_long = limit.is_some_and(|limit| whole_tokens > limit);
        let mut note =
            self.note(Occasion::Conversion { is_too_long, is_redacted: report.is_some() }, &window, &mut losses)?;
        if let Some(report) = &report {
            // What the note repeats is reported where it stands in the window.
            note = note.map(|note| redact::text(&self.tree[0].id, report, note));
        }
        let note = note.map(|note| shortened(&note, limit.unwrap_or(u64::MAX) / 4));
        let note_tokens = note.as_ref().map_or(0, |note| tokens_in(note.len()));
        if let Some(limit) = limit.filter(|&limit| whole_tokens + note_tokens > limit) {
            window.plan.fit(limit.saturating_sub(note_tokens + GAP_TOKENS))?;
            losses.add_notable(describe_fit(&window.plan, limit));
        }
        let left_out_tokens = whole_tokens - window.plan.tokens();
        let handoff = self.log().state.tip.marks.handoff;
        let fit = match limit {
            Some(limit) if left_out_tokens > 0 => Some(Fit { limit, left_out_tokens, handoff }),
            _ => None,
        };
        let gap_tokens = if window.plan.gap().is_some() { GAP_TOKENS } else { 0 };
        let size = Size { tokens: window.plan.tokens() + note_tokens + gap_tokens, limit };

        let mut draft = Draft {
            files: self.new_files()?,
            present: None,
            losses,
            size,
            was_moved: false,
            native_id: String::new(),
            link: None,
        };
        let is_redacted = report.is_some();
        let redactor = report.map(|report| Redactor::new(&self.tree[0].id, report));
        let (sent, (native_id, sidecars)) =
            self.render((window, note), false, redactor, &mut draft, |outgoing, out| {
                if !outgoing.has_turns {
                    return Err(Error::export(
                        "the session's window is empty, so there is nothing for an agent to resume",
                    ));
                }
                self.target.program.convert(outgoing, out).map(|it| (it.path, (it.native_id, it.side_files)))
            })?;
        draft.native_id = native_id;
        for (path, bytes) in sidecars {
            draft.files.add(&path, |out| out.write_all(&bytes).map_err(write_failed))?;
        }
        self.relocate(&mut draft.files)?;
        // A redacted copy gets no link, so that what an agent adds to it never continues the original.
        if !is_redacted {
            draft.link = Some(self.link_to(&draft, None, sent, fit)?);
        }
        Ok(draft)
    }

    /// The most tokens that the conversion may have, or `None` for no limit.
    fn limit(&self) -> Result<Option<u64>> {
        let is_same_agent = origin_agent(self.reader, &self.tree[0].id)?
            .is_some_and(|origin| origin.name() == self.target.program.name());
        let percent = if is_same_agent { SAME_AGENT_PERCENT } else { CARRIED_PERCENT };
        let default =
            if matches!(self.target.purpose, Purpose::Lines) { 0 } else { self.target.share_of_context(percent) };
        Ok(Some(self.target.max_tokens.unwrap_or(default)).filter(|&limit| limit > 0))
    }

    /// Lists what the session has and no conversion can hold.
    fn unwritten(&self, window: &Fitted<'_>) -> Result<Losses> {
        let session = &self.session;
        let config = &self.target.choice.config;
        let mut losses = Losses::default();
        let outside = self.reader.entry_count(self.log())? - window.entry_count;
        losses.add_many("an entry outside the window (compacted, rewound, excluded, or an event) is left out", outside);
        losses.add_many("a subagent's own conversation is left out", self.tree.len() as u64 - 1);
        let fields = [
            ("persona", session.persona.is_some()),
            ("bindings", !session.bindings.as_map().is_empty()),
            ("plans", !session.plans.is_empty()),
            ("tags", !session.tags.is_empty()),
            ("metadata", session.metadata.is_some()),
            ("usage", !session.usage.tokens.is_zero()),
            ("baseUrl", config.base_url.is_some()),
            ("maxSteps", config.max_steps.is_some()),
        ];
        let unwritten: Vec<_> = fields.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
        if !unwritten.is_empty() {
            losses.add_many(format!("these are not written: {}", unwritten.join(", ")), 1);
        }
        Ok(losses)
    }
}

fn describe_fit(plan: &Plan, limit: u64) -> String {
    let done = [(plan.shortened_entries(), "shortened"), (plan.left_out_entries(), "of the oldest left out")];
    let done: Vec<_> =
        done.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    format!(
        "about {} tokens do not fit into {limit} (`maxTokens`), so not all entries go whole: {}; the session here keeps them",
        plan.whole_tokens,
        done.join(", ")
    )
}
