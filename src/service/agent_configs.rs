//! Works out which agents have had a session, and with what config, so that going back to one restores its config.
//!
//! Nothing is stored for this. Each link and each kept source already names the last config of its copy.

use std::collections::HashSet;

use crate::agents::kit::ConfigSource;
use crate::agents::{self, Agent, Program};
use crate::model::attribute::key;
use crate::model::config::{Config, ConfigField};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::recording::AcpLink;
use crate::model::source::Coverage;
use crate::store::Reader;

/// The time that a session has spent in one copy, since we last wrote to that.
struct AgentPeriod {
    agent: &'static dyn Agent,
    /// The conversation records that the copy had at the start and at the end.
    start: u64,
    end: u64,
    /// The config that we wrote, and the one that the agent has recorded since, if that was another.
    given: Option<Config>,
    recorded: Option<Config>,
    /// Whether the agent chose its last config itself, in this period or an earlier one.
    is_chosen_by_agent: bool,
}

impl AgentPeriod {
    fn config(&self) -> Option<&Config> {
        self.recorded.as_ref().or(self.given.as_ref())
    }

    fn is_in(&self, agent: &dyn Agent) -> bool {
        self.agent.name() == agent.name()
    }
}

pub struct AgentConfigs {
    /// The oldest first. A fork's begin with those of its original.
    periods: Vec<AgentPeriod>,
    origin_agent: Option<&'static dyn Program>,
}

impl AgentConfigs {
    pub fn load(reader: &Reader<'_>, id: &SessionId) -> Result<Self> {
        let mut periods = periods_of(reader, id)?;
        let original = reader.profile(id)?.forked_from.map(|origin| reader.find(&origin.session_id));
        if let Some(original) = original.transpose()?.flatten() {
            let length = reader.session(id)?.log.state.conversation_length;
            let shared = periods.iter().map(|period| period.start).min().unwrap_or(length);
            let inherited = periods_of(reader, &original.id)?.into_iter().filter(|period| period.start < shared);
            periods.splice(..0, inherited.map(|period| AgentPeriod { end: period.end.min(shared), ..period }));
        }
        Ok(Self { periods, origin_agent: origin_agent(reader, id)? })
    }

    /// The agents that have added turns after the first `known` conversation records, in order.
    pub fn with_turns_after(&self, known: u64) -> impl Iterator<Item = &'static dyn Agent> {
        self.periods.iter().filter(move |period| period.end > period.start.max(known)).map(|period| period.agent)
    }

    /// The agent that has added the latest of the first `length` conversation records, or else the one that the
    /// session came from.
    pub fn last_agent(&self, length: u64) -> Option<&'static dyn Program> {
        let mut with_turns = self.periods.iter().rev().filter(|period| period.end.min(length) > period.start);
        with_turns.find_map(|period| period.agent.program()).or(self.origin_agent)
    }

    /// The config to resume with in `program`.
    ///
    /// Say a session went from Claude Code (Opus, `interactive`) to Codex, which left `current` at GPT and `auto`.
    /// Claude Code then gets Opus and `interactive` back, and Gemini CLI keeps GPT but gets `interactive`. Values that
    /// no agent has had must have been set by a caller since, and they stay.
    pub fn config_for(&self, program: &dyn Program, current: Config) -> Config {
        use ConfigField::{Approval, BaseUrl, Model, Provider, Sandbox, Settings};

        let (here, elsewhere): (Vec<_>, Vec<_>) = self.periods.iter().partition(|period| period.is_in(program));
        let has_turns_here = here.iter().any(|period| period.end > period.start);
        let last_here = if has_turns_here { here.last() } else { None };
        let remembered = last_here.and_then(|period| period.config());
        let mut left_by_agents: Vec<_> = elsewhere.iter().filter_map(|period| period.config()).collect();

        let mut config = current.clone();
        // Sets `fields` to the values in `wanted`, if another agent left their present values and `to_keep` has others.
        let mut restore = |fields: &[ConfigField], left: &[&Config], to_keep: Option<&Config>, wanted: &Config| {
            let is_current = |other: &Config| fields.iter().all(|&field| current.agrees_with(other, field));
            if left.iter().copied().any(is_current) && !to_keep.is_some_and(is_current) {
                for &field in fields {
                    config.set(field, wanted.get(field).cloned());
                }
            }
        };
        if let Some(remembered) = remembered {
            restore(&[Provider, Model, BaseUrl], &left_by_agents, Some(remembered), remembered);
        }
        if program.records_approval()
            && let Some(remembered) = remembered
        {
            restore(&[Approval, Sandbox, Settings], &left_by_agents, Some(remembered), remembered);
        } else {
            // What this agent has recorded says nothing of the user's wishes, but what it was given does.
            left_by_agents.extend(here.iter().filter_map(|period| period.recorded.as_ref()));
            let given = here.last().and_then(|period| period.given.as_ref());
            restore(&[Approval, Sandbox, Settings], &left_by_agents, given, &self.strictest());
        }
        config
    }

    /// The strictest approval, with its settings, and the strictest sandbox that the session has had in an agent.
    fn strictest(&self) -> Config {
        let configs = || self.periods.iter().flat_map(|period| period.given.iter().chain(&period.recorded));
        let sandboxed = configs().filter(|config| config.sandbox.is_some()).min_by_key(|config| config.sandbox());
        let by_approval = configs().min_by_key(|config| config.approval()).cloned().unwrap_or_default();
        Config { sandbox: sandboxed.and_then(|config| config.sandbox.clone()), ..by_approval }
    }

    /// Who has chosen the provider of `config`: `program` itself, another agent, or a caller.
    pub fn source_of(&self, config: &Config, program: &dyn Program) -> ConfigSource {
        let choosers: Vec<_> = self.choosers_of(config).collect();
        let is_from_it = self.origin_agent.map(|origin| origin.name() == program.name());
        match is_from_it {
            _ if choosers.iter().any(|period| period.is_in(program)) => ConfigSource::SameAgent,
            _ if !choosers.is_empty() => ConfigSource::OtherAgent,
            Some(true) => ConfigSource::SameAgent,
            // Its sources are gone, or it was recorded through ACP.
            Some(false) if self.periods.iter().all(|period| period.config().is_none()) => ConfigSource::OtherAgent,
            _ => ConfigSource::Caller,
        }
    }

    /// Whether an agent has used the provider of `config` after a carry, and so has been set up for it.
    pub fn has_carried_to(&self, config: &Config) -> bool {
        self.choosers_of(config).any(|period| period.given.is_some())
    }

    /// The periods in which the agent chose the provider of `config`.
    fn choosers_of(&self, config: &Config) -> impl Iterator<Item = &AgentPeriod> {
        let has_provider = |chosen: &Config| chosen.agrees_with(config, ConfigField::Provider);
        self.periods.iter().filter(move |period| period.is_chosen_by_agent && period.config().is_some_and(has_provider))
    }
}

fn periods_of(reader: &Reader<'_>, id: &SessionId) -> Result<Vec<AgentPeriod>> {
    let (log, links) = (reader.session(id)?.log, reader.links_of(id)?);
    let sources = reader.sources(&log)?;
    let configs = reader.configs(&log)?;
    let mut periods = Vec::new();
    let config = |hash| configs.iter().find(|config| Some(config.hash()) == hash).cloned();
    for (index, link) in links.iter().enumerate() {
        let Some(agent) = link.agent.as_deref().and_then(agents::named) else { continue };
        // The links to a copy that we wrote share its kept file, which tells of the latest that has had turns.
        let next = links[index + 1..].iter().find(|next| link.written.is_some() && next.copy_id == link.copy_id);
        let is_its =
            |covers: &Coverage| covers.records > link.start() && next.is_none_or(|it| covers.records <= it.start());
        let covers = link.main_source(&sources).and_then(|main| main.covers).filter(is_its).unwrap_or_default();
        let written = link.written.as_ref();
        periods.push(AgentPeriod {
            agent,
            start: link.start(),
            end: link.reached.max(covers.records),
            given: config(written.and_then(|written| written.config)),
            recorded: config(covers.config),
            is_chosen_by_agent: covers.config.is_some() || written.is_some_and(|written| written.is_config_agents_own),
        });
    }
    // A bundle has the kept files of a session's copies, but not the links to them.
    for source in sources.iter().filter(|source| links.iter().all(|link| link.name_in_copy(&source.name).is_none())) {
        if let Some((covers, agent)) =
            source.covers.zip(agents::programs().find(|agent| agent.is_session_path(&source.path)))
        {
            let (start, end) = (covers.records.saturating_sub(1), covers.records);
            periods.push(AgentPeriod {
                agent,
                start,
                end,
                given: None,
                recorded: config(covers.config),
                is_chosen_by_agent: true,
            });
        }
    }
    periods.sort_by_key(|period| (period.end, period.start));
    Ok(periods)
}

/// The agent that a session came from. A fork's is that of its original.
pub(in crate::service) fn origin_agent(reader: &Reader<'_>, id: &SessionId) -> Result<Option<&'static dyn Program>> {
    let (mut next, mut seen) = (Some(id.clone()), HashSet::new());
    while let Some(id) = next.filter(|id| seen.insert(id.clone())) {
        let profile = reader.profile(&id)?;
        if let Some(origin) = profile.origin {
            return Ok(agents::named(&origin.format).and_then(Agent::program));
        }
        if let Some(link) = reader.attribute(&id, key::ACP)?.and_then(|link| link.decode::<AcpLink>().ok()) {
            return Ok(agents::named(&link.agent).and_then(Agent::program));
        }
        next = profile.forked_from.map(|origin| origin.session_id);
    }
    Ok(None)
}
