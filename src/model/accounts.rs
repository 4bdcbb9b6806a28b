//! What one session has used and cost, folded from its log.
//!
//! A request's cost is reported with it, or estimated from list prices. Some agents report a running total as well,
//! which then replaces the cost of that agent's requests so far.

use serde::{Deserialize, Serialize};

use super::price::UserPrices;
use super::time::Time;
use super::usage::{Tokens, Totals, Usd};

/// The most models that get a sum of their own. Further ones share a sum, since callers may name any number and a
/// session's state has to stay small.
const MOST_SUMS: usize = 64;

/// What one or more requests used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// The agent that the session was carried to, or `None` for the agent that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub model: Option<String>,
    pub tokens: Tokens,
    pub cost: Cost,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cost {
    Reported(f64),
    Estimated(f64),
    Unknown,
}

/// An agent's running total of cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum CostReport {
    /// By the session's own agent. It includes inherited turns and subagents.
    Own(Usd),
    /// By an agent that the session was carried to, since that carry.
    Carried { agent: String, carry: String, usd: Usd },
}

/// What a record changes in the store's list of requests.
pub enum Booking {
    Request {
        at: Option<Time>,
        reply_id: Option<String>,
        charge: Charge,
    },
    /// `agent`'s requests after the record `after` have cost `usd` together.
    Settlement {
        agent: Option<String>,
        after: u64,
        usd: f64,
    },
}

/// A session's usage and cost so far. It is part of the log's state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Accounts {
    /// What the session has used itself.
    own: Sums,
    /// For a fork: what its copied history had used.
    #[serde(skip_serializing_if = "Option::is_none")]
    inherited: Option<Sums>,
    /// The last record of that history.
    pub inherited_until: u64,
    /// Each agent's latest running total.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reports: Vec<TakenReport>,
}

/// One charge for each agent, model and kind of cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sums(Vec<Charge>);

/// A running total that has been counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct TakenReport {
    agent: Option<String>,
    carry: Option<String>,
    /// The number of its record.
    seq: u64,
    /// The total that it gave.
    usd: f64,
    /// What the agent's requests in this session had cost with it.
    settled: f64,
}

impl Cost {
    /// Zero if it is unknown.
    pub fn amount(self) -> f64 {
        match self {
            Self::Reported(usd) | Self::Estimated(usd) => usd,
            Self::Unknown => 0.0,
        }
    }

    /// None if they are of different kinds.
    fn plus(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Reported(a), Self::Reported(b)) => Some(Self::Reported(a + b)),
            (Self::Estimated(a), Self::Estimated(b)) => Some(Self::Estimated(a + b)),
            (Self::Unknown, Self::Unknown) => Some(Self::Unknown),
            _ => None,
        }
    }
}

impl Charge {
    /// The user's price replaces an estimate, but not what an agent has reported.
    pub fn totals(&self, prices: &UserPrices) -> Totals {
        let cost = match (self.cost, &self.model) {
            (Cost::Reported(_), _) | (_, None) => self.cost,
            (_, Some(model)) => prices.cost(model, self.tokens).map_or(self.cost, Cost::Estimated),
        };
        Totals {
            tokens: self.tokens,
            cost_usd: (cost != Cost::Unknown).then_some(cost.amount()),
            cost_estimated: matches!(cost, Cost::Estimated(_)),
            cost_incomplete: cost == Cost::Unknown,
        }
    }
}

impl Accounts {
    pub fn usage(&self, prices: &UserPrices) -> Totals {
        self.own.totals(prices)
    }

    pub fn inherited_usage(&self, prices: &UserPrices) -> Option<Totals> {
        self.inherited.as_ref().map(|inherited| inherited.totals(prices))
    }

    /// What a running total of the session's own agent would be by now.
    pub fn origin_agent_total(&self) -> Totals {
        let inherited = self.inherited.as_ref().map(|inherited| inherited.totals_of(None));
        self.own.totals_of(None).plus(inherited.unwrap_or_default())
    }

    /// Whether `agent`, or with none the session's own, reports a running total. That includes its subagents.
    pub fn has_reports_of(&self, agent: Option<&str>) -> bool {
        self.reports.iter().any(|report| report.agent.as_deref() == agent)
    }

    pub fn add(&mut self, charge: Charge) {
        self.own.add(charge);
    }

    /// Counts all usage up to the record `seq` as inherited: a fork has copied it from another session.
    pub fn inherit(&mut self, seq: u64) {
        let inherited = self.inherited.get_or_insert_default();
        for charge in self.own.0.drain(..) {
            inherited.add(charge);
        }
        for report in &mut self.reports {
            report.settled = 0.0;
        }
        self.inherited_until = seq;
    }

    /// Replaces the cost of an agent's requests so far with its running total `report`, which is the record `seq`.
    pub fn settle(&mut self, report: &CostReport, seq: u64) -> Booking {
        let (agent, carry, usd) = match report {
            CostReport::Own(usd) => (None, None, usd.amount()),
            CostReport::Carried { agent, carry, usd } => (Some(agent.clone()), Some(carry.clone()), usd.amount()),
        };
        let earlier = self.reports.extract_if(.., |earlier| earlier.agent == agent).next().unwrap_or_default();
        let cost = match report {
            CostReport::Own(_) => {
                let inherited = self.inherited.as_ref().map(|inherited| inherited.totals_of(None)).unwrap_or_default();
                let rest = (usd - inherited.known_cost()).max(0.0);
                if inherited.cost_estimated { Cost::Estimated(rest) } else { Cost::Reported(rest) }
            }
            CostReport::Carried { .. } => {
                let counted = if earlier.carry == carry { earlier.usd } else { 0.0 };
                Cost::Reported(earlier.settled + (usd - counted).max(0.0))
            }
        };
        let tokens = self.own.totals_of(agent.as_deref()).tokens;
        self.own.0.retain(|charge| charge.agent != agent);
        self.own.add(Charge { agent: agent.clone(), model: None, tokens, cost });
        if self.reports.len() < MOST_SUMS {
            self.reports.push(TakenReport { agent: agent.clone(), carry, seq, usd, settled: cost.amount() });
        }
        Booking::Settlement {
            agent,
            after: earlier.seq.max(self.inherited_until),
            usd: cost.amount() - earlier.settled,
        }
    }
}

impl Sums {
    fn add(&mut self, charge: Charge) {
        for sum in self.0.iter_mut().filter(|sum| sum.agent == charge.agent && sum.model == charge.model) {
            if let Some(cost) = sum.cost.plus(charge.cost) {
                (sum.tokens, sum.cost) = (sum.tokens.plus(charge.tokens), cost);
                return;
            }
        }
        if self.0.len() < MOST_SUMS || charge.agent.is_none() && charge.model.is_none() {
            self.0.push(charge);
        } else {
            self.add(Charge { agent: None, model: None, ..charge });
        }
    }

    fn totals(&self, prices: &UserPrices) -> Totals {
        self.0.iter().map(|charge| charge.totals(prices)).fold(Totals::default(), Totals::plus)
    }

    /// Sums up one agent's charges. It ignores the user's prices, since what follows from a log has to be the same on
    /// every machine.
    fn totals_of(&self, agent: Option<&str>) -> Totals {
        let charges = self.0.iter().filter(|charge| charge.agent.as_deref() == agent);
        charges.map(|charge| charge.totals(&UserPrices::default())).fold(Totals::default(), Totals::plus)
    }
}
