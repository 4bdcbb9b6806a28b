//! The state that follows from a log: its head, its config, its counts and its cost. It is updated one record at a
//! time, so an append never reads the whole log.

use super::accounts::{Accounts, Booking, Charge, Cost};
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::hash::Hash;
use super::id::EntryId;
use super::record::{self, Facts, Op, Record, Visibility};
use super::time::Time;
use super::usage::{Usage, Usd};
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
    /// Backups by version 0.1.0 lack it.
    #[serde(default)]
    pub accounts: Accounts,
    pub updated_at: Option<Time>,
    /// How many of its records are conversation. Backups by version 0.1.0 lack it.
    #[serde(default)]
    pub conversation_length: u64,
}

impl LogState {
    /// Updates the state for one more record, and returns what that changes in the list of requests. The caller moves
    /// the tip, since that needs the entry tree.
    pub fn absorb(&mut self, record: &Record) -> Option<Booking> {
        let header = record.header();
        self.records += 1;
        self.conversation_length += u64::from(header.op.is_conversation());
        self.head = record::chain(self.head, record.digest());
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
            (Op::Revise { is_prompt_after_all: Some(true), .. }, Facts::Entry(entry)) => {
                self.prompt_count += 1;
                self.first_prompt = self.first_prompt.take().or_else(|| entry.excerpt.clone());
                None
            }
            (Op::Revise { is_prompt_after_all: Some(false), .. }, _) => {
                self.prompt_count = self.prompt_count.saturating_sub(1);
                if self.prompt_count == 0 {
                    self.first_prompt = None;
                }
                None
            }
            (Op::Inherit, _) => {
                self.accounts.inherit(self.records);
                None
            }
            (_, Facts::Config(config)) => {
                self.config.clone_from(config);
                self.config_seq = Some(self.records);
                None
            }
            (_, Facts::Usage(usage)) => Some(self.charge(usage, header.at.as_ref())),
            (_, Facts::Cost(report)) => Some(self.accounts.settle(report, self.records)),
            (_, Facts::Total(total)) => {
                let counted = self.accounts.origin_agent_total();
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

    fn charge(&mut self, usage: &Usage, at: Option<&Time>) -> Booking {
        let (config, tokens) = (self.config.as_ref(), usage.tokens());
        let model = usage.model.clone().or_else(|| config?.model());
        let estimate = || price::list_cost(config.and_then(Config::provider).as_deref(), model.as_deref()?, tokens, at);
        let cost = match usage.cost_usd {
            Some(usd) => Cost::Reported(usd.amount()),
            None if tokens.is_zero() => Cost::Reported(0.0),
            None => estimate().map_or(Cost::Unknown, Cost::Estimated),
        };
        let charge = Charge { agent: usage.agent.clone(), model, tokens, cost };
        self.accounts.add(charge.clone());
        Booking::Request { at: at.cloned(), reply_id: usage.reply_id.clone(), charge }
    }
}
