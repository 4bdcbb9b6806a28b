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
    config: Option<Config>,
    /// Whether the agent has chosen `config`, and was not just given it.
    is_agents_own: bool,
    /// Whether we wrote the copy.
    is_carried: bool,
}

pub struct AgentConfigs {
    /// The oldest first. A fork has those of its original.
    stays: Vec<Stay>,
    own_agent: Option<&'static dyn Program>,
    /// The length of the session's own conversation.
    length: u64,
    is_inherited: bool,
}

impl AgentConfigs {
    pub fn load(reader: &Reader<'_>, id: &SessionId) -> Result<Self> {
        let mut stays = stays_of(reader, id)?;
        let original = reader.profile(id)?.forked_from.filter(|_| stays.is_empty());
        let original = original.map(|origin| reader.find(&origin.session_id)).transpose()?.flatten();
        if let Some(original) = &original {
            stays = stays_of(reader, &original.id)?;
        }
        let length = reader.session(id)?.log.state.conversation_length;
        Ok(Self { stays, own_agent: own_agent(reader, id)?, length, is_inherited: original.is_some() })
    }

    /// The agents that have added turns after the first `known` conversation records, in order.
    pub fn with_turns_after(&self, known: u64) -> impl DoubleEndedIterator<Item = &'static dyn Agent> {
        let has_turns = move |stay: &&Stay| stay.end > stay.start.max(known) && stay.start < self.length;
        self.stays.iter().filter(has_turns).map(|stay| stay.agent)
    }

    /// The agent that has added the latest turns, or else the one that the session came from.
    pub fn last_agent(&self) -> Option<&'static dyn Program> {
        self.with_turns_after(0).rev().find_map(Agent::program).or(self.own_agent)
    }

    /// The config to resume with in `program`. What another agent has left in `current` gives way, and what a caller
    /// has set since stays.
    pub fn config_for(&self, program: &dyn Program, current: Config) -> Config {
        use ConfigField::{Approval, BaseUrl, Model, Provider, Sandbox, Settings};

        let is_its = |stay: &&Stay| stay.agent.name() == program.name();
        let has_had_turns = self.stays.iter().filter(is_its).any(|stay| stay.end > stay.start);
        let own =
            self.stays.iter().filter(is_its).rev().find_map(|stay| stay.config.as_ref()).filter(|_| has_had_turns);
        let others = || self.stays.iter().filter(|stay| !is_its(stay)).filter_map(|stay| stay.config.as_ref());
        // An agent without a mode of its own gets the strictest so far, so that no detour loosens it.
        let strictest =
            || self.stays.iter().rev().filter_map(|stay| stay.config.as_ref()).min_by_key(|it| it.approval());
        let permissions = own.filter(|_| program.records_approval()).or_else(strictest);

        let mut config = current.clone();
        for (fields, wanted) in [(&[Provider, Model, BaseUrl][..], own), (&[Approval, Sandbox, Settings], permissions)]
        {
            let is_from = |other: &Config| fields.iter().all(|&field| current.agrees_with(other, field));
            if let Some(wanted) = wanted.filter(|_| others().any(is_from) && !own.is_some_and(is_from)) {
                fields.iter().for_each(|&field| config.set(field, wanted.get(field).cloned()));
            }
        }
        config
    }

    pub fn source_of(&self, config: &Config, program: &dyn Program) -> ConfigSource {
        let is_its = |agent: &dyn Agent| agent.name() == program.name();
        let choosers = Vec::from_iter(self.choosers_of(config).map(|stay| stay.agent));
        let only_agent = self.own_agent.filter(|_| self.stays.iter().all(|stay| stay.config.is_none()));
        match self.own_agent {
            _ if choosers.iter().any(|&agent| is_its(agent)) => ConfigSource::SameAgent,
            _ if !choosers.is_empty() => ConfigSource::OtherAgent,
            Some(own) if is_its(own) => ConfigSource::SameAgent,
            _ if only_agent.is_some() => ConfigSource::OtherAgent,
            _ => ConfigSource::Caller,
        }
    }

    /// Whether an agent has used the provider of `config` after a carry, and so has been set up for it.
    pub fn has_carried_to(&self, config: &Config) -> bool {
        !self.is_inherited && self.choosers_of(config).any(|stay| stay.is_carried)
    }

    /// The stays whose agent has chosen the provider of `config`.
    fn choosers_of(&self, config: &Config) -> impl Iterator<Item = &Stay> {
        let has_provider = |own: &Config| own.agrees_with(config, ConfigField::Provider);
        self.stays.iter().filter(move |stay| stay.is_agents_own && stay.config.as_ref().is_some_and(has_provider))
    }
}

fn stays_of(reader: &Reader<'_>, id: &SessionId) -> Result<Vec<Stay>> {
    let (log, links) = (reader.session(id)?.log, reader.links_of(id)?);
    if links.is_empty() {
        return Ok(Vec::new());
    }
    let (sources, configs, mut stays) = (reader.sources(&log)?, reader.configs(&log)?, Vec::new());
    for (index, link) in links.iter().enumerate() {
        let Some(agent) = link.agent.as_deref().and_then(agents::named) else { continue };
        // The links to a copy that we wrote share its kept file, which tells of the latest that has had turns.
        let next = links[index + 1..].iter().find(|next| link.written.is_some() && next.copy_id == link.copy_id);
        let is_its =
            |covers: &Coverage| covers.records > link.start() && next.is_none_or(|it| covers.records <= it.start());
        let covers = link.main_source(&sources).and_then(|main| main.covers).filter(is_its);
        let (recorded, written) = (covers.and_then(|covers| covers.config), link.written.as_ref());
        let hash = recorded.or(written.and_then(|written| written.config));
        stays.push(Stay {
            agent,
            start: link.start(),
            end: link.reached.max(covers.unwrap_or_default().records),
            config: configs.iter().find(|config| Some(config.hash()) == hash).cloned(),
            is_agents_own: recorded.is_some() || written.is_some_and(|written| written.is_config_agents_own),
            is_carried: written.is_some(),
        });
    }
    stays.sort_by_key(|stay| (stay.end, stay.start));
    Ok(stays)
}

/// The agent that a session came from. A fork's is that of its original.
pub(in crate::service) fn own_agent(reader: &Reader<'_>, id: &SessionId) -> Result<Option<&'static dyn Program>> {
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
