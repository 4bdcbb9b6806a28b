//! How an agent is set up on this machine, and what it is asked to run a session with.

use crate::agents::Program;
use crate::model::config::Config;
use crate::model::models::{self, UserContexts};

/// What an agent's own settings say, or else what it does by default.
#[derive(Clone, Default)]
pub struct AgentSettings {
    pub provider: Option<String>,
    pub model: Option<String>,
    /// The providers that the user has added to it.
    pub added_providers: Vec<String>,
    /// The most tokens that it sends, whatever the model could take.
    pub context: Option<u64>,
    /// The first number of its version, where that matters and is known.
    pub major_version: Option<u64>,
    /// Whether it has an index of its sessions from an earlier start, where that matters.
    pub has_run: bool,
}

impl AgentSettings {
    /// For an agent that takes any provider: whether the user is likely to have a key for this one there.
    pub fn prefers(&self, provider: &str) -> bool {
        match &self.provider {
            Some(own) => own == provider,
            // Agents differ in how they want Google's key, so any other set-up is the better guess.
            None => {
                matches!(provider, "anthropic" | "openai") || provider == "google" && self.added_providers.is_empty()
            }
        }
    }

    /// Whether its settings name the provider.
    pub fn names(&self, provider: &str) -> bool {
        self.provider.iter().chain(&self.added_providers).any(|own| own == provider)
    }
}

/// Where a session's provider and model come from, as the agent that is to get them sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigSource {
    /// That agent then knows the model, and the `settings` are its own.
    SameAgent,
    OtherAgent,
    /// A frontend, or the user.
    Caller,
}

/// What an agent is to run a session with.
#[derive(Clone)]
pub struct LaunchConfig {
    /// Whatever is written for `approval` and `sandbox` must not be looser than these.
    pub config: Config,
    pub source: ConfigSource,
    pub setup: AgentSettings,
    /// The provider and the model to ask for. Without them, the agent uses its default.
    pub model: Option<(String, String)>,
    /// Whether the user has just named that model.
    pub is_named: bool,
    /// Why the session's model is not asked for.
    pub objection: Option<String>,
}

impl LaunchConfig {
    /// A model that the user has just named is asked for even if it is retired.
    pub fn new(
        program: &dyn Program,
        setup: AgentSettings,
        config: Config,
        source: ConfigSource,
        is_named: bool,
    ) -> Self {
        let (model, agent) = (config.provider().zip(config.model()), program.display_name());
        let objection = model.as_ref().and_then(|(provider, model)| {
            // The endpoint that served such a model is known only to the agent that had it.
            let lacks_endpoint =
                source == ConfigSource::OtherAgent && !is_named && models::is_served_elsewhere(provider, model);
            if lacks_endpoint || !program.can_use_provider(provider, &setup, source) {
                Some(format!("{provider}/{model} may not be available in {agent}"))
            } else {
                (!is_named && models::is_retired(provider, model)).then(|| format!("{model} is retired"))
            }
        });
        let objection = objection.map(|why| format!("{why}, so the agent's default model is used"));
        Self { model: model.filter(|_| objection.is_none()), is_named, objection, config, source, setup }
    }

    pub fn is_from_same_agent(&self) -> bool {
        self.source == ConfigSource::SameAgent
    }

    pub fn provider(&self) -> Option<&str> {
        self.model.as_ref().map(|(provider, _)| provider.as_str())
    }

    pub fn model_name(&self) -> Option<&str> {
        self.model.as_ref().map(|(_, name)| name.as_str())
    }

    /// `provider/model`, as agents that take any provider spell it.
    pub fn qualified_model(&self) -> Option<String> {
        self.model.as_ref().map(|(provider, model)| format!("{provider}/{model}"))
    }

    /// How many tokens the agent can send to the model that it will use.
    pub fn context(&self, users: &UserContexts) -> u64 {
        let model = self.model_name().or(self.setup.model.as_deref());
        model.and_then(|model| users.of(model)).unwrap_or_else(|| {
            let known = model.and_then(models::context).unwrap_or(models::CAREFUL_CONTEXT);
            known.min(self.setup.context.unwrap_or(u64::MAX))
        })
    }
}
