//! The state that follows from a log, folded one record at a time.

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::hash::Hash;
use super::id::EntryId;
use super::record::{self, Facts, Op, Record, Visibility};
use super::time::Time;
use super::usage::{Totals, Usage, Usd};
use super::window::WindowMarks;
use super::{json, price};

/// The end of a branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tip {
    /// The last entry; none if the branch is empty.
    pub entry: Option<EntryId>,
    /// How many entries the branch has.
    pub length: u64,
    pub marks: WindowMarks,
}

impl Tip {
    /// The branch with one more entry.
    pub fn followed_by(&self, entry: EntryId, visibility: Visibility) -> Self {
        let marks = match visibility {
            Visibility::Handoff => WindowMarks { handoff: Some(self.length), restored_start: None },
            Visibility::Always | Visibility::Never => self.marks,
        };
        Self { entry: Some(entry), length: self.length + 1, marks }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LogState {
    /// How many records the log has, which is also the sequence number of the last.
    pub records: u64,
    pub head: Hash,
    pub tip: Tip,
    #[serde(deserialize_with = "json::known_or_null")]
    pub config: Option<Config>,
    /// The sequence number of the record that set `config`.
    pub config_seq: Option<u64>,
    pub prompt_count: u64,
    pub first_prompt: Option<String>,
    /// The start of the latest message.
    pub preview: Option<String>,
    pub usage: Totals,
    pub inherited_usage: Option<Totals>,
    /// How many total costs the agent has reported.
    pub cost_reports: u64,
    pub updated_at: Option<Time>,
    /// How many of its records are conversation. Backups by version 0.1.0 lack it.
    #[serde(default)]
    pub conversation_length: u64,
}

/// What a record means for the accounts.
pub enum Charge {
    Request {
        at: Option<Time>,
        model: Option<String>,
        totals: Totals,
    },
    /// The agent's own total has replaced the cost so far.
    Reported,
    /// All usage so far is another session's.
    Inherited,
}

impl LogState {
    /// Takes in everything about `record` but the tip, whose new place only the entry tree knows.
    pub fn absorb(&mut self, record: &Record, digest: Hash) -> Option<Charge> {
        let header = record.header();
        self.records += 1;
        self.conversation_length += u64::from(header.op.is_conversation());
        self.head = record::chain(self.head, digest);
        self.updated_at = Time::latest(self.updated_at.as_ref(), header.at.as_ref());
        match (&header.op, record.facts()) {
            (op @ (Op::Entry { .. } | Op::Revise { finishes: true, .. }), Facts::Entry(entry)) => {
                if entry.is_prompt {
                    self.prompt_count += u64::from(matches!(op, Op::Entry { .. }));
                    self.first_prompt = self.first_prompt.take().or_else(|| entry.excerpt.clone());
                }
                self.preview = entry.excerpt.clone().or(self.preview.take());
                entry.usage.as_ref().map(|usage| self.charge(usage, header.at.as_ref()))
            }
            (Op::Inherit, _) => {
                let inherited = self.inherited_usage.unwrap_or_default();
                self.inherited_usage = Some(inherited.plus(std::mem::take(&mut self.usage)));
                Some(Charge::Inherited)
            }
            (_, Facts::Config(config)) => {
                self.config.clone_from(config);
                self.config_seq = Some(self.records);
                None
            }
            (_, Facts::Usage(usage)) => Some(self.charge(usage, header.at.as_ref())),
            (_, Facts::Cost(total)) => {
                let inherited = self.inherited_usage.unwrap_or_default();
                self.usage = Totals {
                    tokens: self.usage.tokens,
                    cost_usd: Some((total.amount() - inherited.known_cost()).max(0.0)),
                    cost_estimated: inherited.cost_estimated,
                    cost_incomplete: false,
                };
                self.cost_reports += 1;
                Some(Charge::Reported)
            }
            (_, Facts::Total(total)) => {
                let counted = self.usage.plus(self.inherited_usage.unwrap_or_default());
                let cost_usd =
                    total.cost_usd.and_then(|cost| Usd::new((cost.amount() - counted.known_cost()).max(0.0)));
                Some(
                    self.charge(
                        &Usage { cost_usd, ..total.tokens().beyond(counted.tokens).into() },
                        header.at.as_ref(),
                    ),
                )
            }
            (_, Facts::Prompts(count)) => {
                self.prompt_count = self.prompt_count.max(u64::from(*count));
                None
            }
            (_, Facts::Entry(_) | Facts::None) => None,
        }
    }

    fn charge(&mut self, usage: &Usage, at: Option<&Time>) -> Charge {
        let config = self.config.as_ref();
        let model = usage.model.clone().or_else(|| config?.model());
        let totals = Totals::of(usage, |tokens| {
            price::estimate(config.and_then(Config::provider).as_deref(), model.as_deref()?, tokens, at)
        });
        self.usage = self.usage.plus(totals);
        Charge::Request { at: at.cloned(), model, totals }
    }
}
