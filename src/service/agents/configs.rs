//! Which agents have had a session, and with what config. Going back to one restores its own.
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
struct Stay {
    agent: &'static dyn Agent,
    /// The conversation records that the copy had at the start and at the end.
    start: u64,
    end: u64,
    /// The config that we wrote, and the one that the agent has recorded since, if that was another.
    given: Option<Config>,
    recorded: Option<Config>,
    /// Whether the agent has chosen its last config, then or in an earlier stay.
    is_agents_choice: bool,
}

impl Stay {
    fn config(&self) -> Option<&Config> {
        self.recorded.as_ref().or(self.given.as_ref())
    }

    fn is_in(&self, agent: &dyn Agent) -> bool {
        self.agent.name() == agent.name()
    }
}

pub struct AgentConfigs {
    /// The oldest first. A fork starts with those of its original.
    stays: Vec<Stay>,
    origin_agent: Option<&'static dyn Program>,
}

impl AgentConfigs {
    pub fn load(reader: &Reader<'_>, id: &SessionId) -> Result<Self> {
        let mut stays = stays_of(reader, id)?;
        let original = reader.profile(id)?.forked_from.map(|origin| reader.find(&origin.session_id));
        if let Some(original) = original.transpose()?.flatten() {
            let length = reader.session(id)?.log.state.conversation_length;
            let shared = stays.iter().map(|stay| stay.start).min().unwrap_or(length);
            let inherited = stays_of(reader, &original.id)?.into_iter().filter(|stay| stay.start < shared);
            stays.splice(..0, inherited.map(|stay| Stay { end: stay.end.min(shared), ..stay }));
        }
        Ok(Self { stays, origin_agent: origin_agent(reader, id)? })
    }

    /// The agents that have added turns after the first `known` conversation records, in order.
    pub fn with_turns_after(&self, known: u64) -> impl Iterator<Item = &'static dyn Agent> {
        self.stays.iter().filter(move |stay| stay.end > stay.start.max(known)).map(|stay| stay.agent)
    }

    /// The agent that has added the latest of the first `length` conversation records, or else the one that the
    /// session came from.
    pub fn last_agent(&self, length: u64) -> Option<&'static dyn Program> {
        let mut with_turns = self.stays.iter().rev().filter(|stay| stay.end.min(length) > stay.start);
        with_turns.find_map(|stay| stay.agent.program()).or(self.origin_agent)
    }

    /// The config to resume with in `program`.
    ///
    /// Say a session went from Claude Code (Opus, `interactive`) to Codex, which left `current` at GPT and `auto`.
    /// Claude Code then gets Opus and `interactive` back, and Gemini CLI keeps GPT but gets `interactive`. Values that
    /// no agent has had must have been set by a caller since, and they stay.
    pub fn config_for(&self, program: &dyn Program, current: Config) -> Config {
        use ConfigField::{Approval, BaseUrl, Model, Provider, Sandbox, Settings};

        let (here, elsewhere): (Vec<_>, Vec<_>) = self.stays.iter().partition(|stay| stay.is_in(program));
        let last_here = here.last().filter(|_| here.iter().any(|stay| stay.end > stay.start));
        let remembered = last_here.and_then(|stay| stay.config());
        let mut left_by_agents: Vec<_> = elsewhere.iter().filter_map(|stay| stay.config()).collect();

        let mut config = current.clone();
        let mut restore = |fields: &[ConfigField], left: &[&Config], to_keep: Option<&Config>, wanted: &Config| {
            let is_current = |other: &Config| fields.iter().all(|&field| current.agrees_with(other, field));
            if left.iter().copied().any(is_current) && !to_keep.is_some_and(is_current) {
                fields.iter().for_each(|&field| config.set(field, wanted.get(field).cloned()));
            }
        };
        if let Some(remembered) = remembered {
            restore(&[Provider, Model, BaseUrl], &left_by_agents, Some(remembered), remembered);
        }
        if let Some(remembered) = remembered.filter(|_| program.records_approval()) {
            restore(&[Approval, Sandbox, Settings], &left_by_agents, Some(remembered), remembered);
        } else {
            // What this agent has recorded says nothing of the user's wishes, but what it was given does.
            left_by_agents.extend(here.iter().filter_map(|stay| stay.recorded.as_ref()));
            let given = here.last().and_then(|stay| stay.given.as_ref());
            restore(&[Approval, Sandbox, Settings], &left_by_agents, given, &self.strictest());
        }
        config
    }

    /// The strictest approval, with its settings, and the strictest sandbox that the session has had in an agent.
    fn strictest(&self) -> Config {
        let configs = || self.stays.iter().flat_map(|stay| stay.given.iter().chain(&stay.recorded));
        let sandboxed = configs().filter(|config| config.sandbox.is_some()).min_by_key(|config| config.sandbox());
        let by_approval = configs().min_by_key(|config| config.approval()).cloned().unwrap_or_default();
        Config { sandbox: sandboxed.and_then(|config| config.sandbox.clone()), ..by_approval }
    }

    pub fn source_of(&self, config: &Config, program: &dyn Program) -> ConfigSource {
        let choosers: Vec<_> = self.choosers_of(config).collect();
        let is_from_it = self.origin_agent.map(|own| own.name() == program.name());
        match is_from_it {
            _ if choosers.iter().any(|stay| stay.is_in(program)) => ConfigSource::SameAgent,
            _ if !choosers.is_empty() => ConfigSource::OtherAgent,
            Some(true) => ConfigSource::SameAgent,
            // Its sources are gone, or it was recorded through ACP.
            Some(false) if self.stays.iter().all(|stay| stay.config().is_none()) => ConfigSource::OtherAgent,
            _ => ConfigSource::Caller,
        }
    }

    /// Whether an agent has used the provider of `config` after a carry, and so has been set up for it.
    pub fn has_carried_to(&self, config: &Config) -> bool {
        self.choosers_of(config).any(|stay| stay.given.is_some())
    }

    /// The stays whose agent has chosen the provider of `config`.
    fn choosers_of(&self, config: &Config) -> impl Iterator<Item = &Stay> {
        let has_provider = |own: &Config| own.agrees_with(config, ConfigField::Provider);
        self.stays.iter().filter(move |stay| stay.is_agents_choice && stay.config().is_some_and(has_provider))
    }
}

fn stays_of(reader: &Reader<'_>, id: &SessionId) -> Result<Vec<Stay>> {
    let (log, links) = (reader.session(id)?.log, reader.links_of(id)?);
    let (sources, configs, mut stays) = (reader.sources(&log)?, reader.configs(&log)?, Vec::new());
    let config = |hash| configs.iter().find(|config| Some(config.hash()) == hash).cloned();
    for (index, link) in links.iter().enumerate() {
        let Some(agent) = link.agent.as_deref().and_then(agents::named) else { continue };
        // The links to a copy that we wrote share its kept file, which tells of the latest that has had turns.
        let next = links[index + 1..].iter().find(|next| link.written.is_some() && next.copy_id == link.copy_id);
        let is_its =
            |covers: &Coverage| covers.records > link.start() && next.is_none_or(|it| covers.records <= it.start());
        let covers = link.main_source(&sources).and_then(|main| main.covers).filter(is_its).unwrap_or_default();
        let written = link.written.as_ref();
        stays.push(Stay {
            agent,
            start: link.start(),
            end: link.reached.max(covers.records),
            given: config(written.and_then(|written| written.config)),
            recorded: config(covers.config),
            is_agents_choice: covers.config.is_some() || written.is_some_and(|written| written.is_config_agents_own),
        });
    }
    // A bundle has the kept files of a session's copies, but not the links to them.
    for source in sources.iter().filter(|source| links.iter().all(|link| link.name_in_copy(&source.name).is_none())) {
        if let Some((covers, agent)) =
            source.covers.zip(agents::programs().find(|agent| agent.is_session_path(&source.path)))
        {
            let (start, end) = (covers.records.saturating_sub(1), covers.records);
            stays.push(Stay {
                agent,
                start,
                end,
                given: None,
                recorded: config(covers.config),
                is_agents_choice: true,
            });
        }
    }
    stays.sort_by_key(|stay| (stay.end, stay.start));
    Ok(stays)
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
