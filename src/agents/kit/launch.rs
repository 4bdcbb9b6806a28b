//! Decides which model and config an agent is started with, from the session's config and the agent's settings.

use crate::agents::Program;
use crate::model::config::Config;
use crate::model::models::{self, UserContexts};

/// What an agent's settings files on this machine say. Where they are silent, it holds the agent's defaults.
#[derive(Clone, Default)]
pub struct AgentSettings {
    pub provider: Option<String>,
    pub model: Option<String>,
    /// The providers that the user has added to the agent.
    pub added_providers: Vec<String>,
    /// The most tokens that the agent sends in one request, even if the model could take more.
    pub context: Option<u64>,
    /// The first number of the installed version. Only agents whose versions need different files fill it in.
    pub major_version: Option<u64>,
    /// Whether the agent has been started in this home before. Only Codex fills it in.
    pub has_run: bool,
}

impl AgentSettings {
    /// Whether the user probably has a key for `provider` in this agent. It is for agents that work with any provider.
    pub fn prefers(&self, provider: &str) -> bool {
        match &self.provider {
            Some(configured) => configured == provider,
            // Agents differ in how they want Google's key, so Google counts only if no other provider has been added.
            None => {
                matches!(provider, "anthropic" | "openai") || provider == "google" && self.added_providers.is_empty()
            }
        }
    }

    /// Whether the settings name `provider`, as the default or as an added one.
    pub fn lists_provider(&self, provider: &str) -> bool {
        self.provider.iter().chain(&self.added_providers).any(|configured| configured == provider)
    }
}

/// Who chose a session's provider and model, as seen from the agent that is about to resume it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigSource {
    /// This agent did. So it knows the model, and understands the config's `settings`.
    SameAgent,
    OtherAgent,
    /// A frontend, or the user.
    Caller,
}

/// The config and the model that an agent is to be started with.
#[derive(Clone)]
pub struct LaunchConfig {
    /// The session's config. A writer must not give the agent a looser `approval` or `sandbox` than it has.
    pub config: Config,
    pub source: ConfigSource,
    pub agent_settings: AgentSettings,
    /// The provider and the model to ask for. Without them, the agent uses its default.
    pub model: Option<(String, String)>,
    /// Whether the user named the model in this very request, as with `--model`.
    pub is_named: bool,
    /// Why `model` is `None` although the session has one. It is shown to the user.
    pub objection: Option<String>,
}

impl LaunchConfig {
    /// Uses the session's model unless there is a reason not to.
    pub fn new(
        program: &dyn Program,
        agent_settings: AgentSettings,
        config: Config,
        source: ConfigSource,
        is_named: bool,
    ) -> Self {
        let mut launch = Self { config, source, agent_settings, model: None, is_named, objection: None };
        if let Some((provider, model)) = launch.config.provider().zip(launch.config.model()) {
            match launch.objection_to(program, &provider, &model) {
                Some(why) => launch.objection = Some(format!("{why}, so the agent's default model is used")),
                None => launch.model = Some((provider, model)),
            }
        }
        launch
    }

    fn objection_to(&self, program: &dyn Program, provider: &str, model: &str) -> Option<String> {
        // Only the agent that had such a model knows the endpoint which served it.
        let lacks_endpoint =
            self.source == ConfigSource::OtherAgent && !self.is_named && models::is_served_elsewhere(provider, model);
        if lacks_endpoint || !program.can_use_provider(provider, &self.agent_settings, self.source) {
            return Some(format!("{provider}/{model} may not be available in {}", program.display_name()));
        }
        // A user who names a retired model still gets it.
        if !self.is_named && models::is_retired(provider, model) {
            return Some(format!("{model} is retired"));
        }
        None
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
        let model = self.model_name().or(self.agent_settings.model.as_deref());
        if let Some(set_by_user) = model.and_then(|model| users.of(model)) {
            return set_by_user;
        }
        let model_limit = model.and_then(models::context).unwrap_or(models::CAREFUL_CONTEXT);
        model_limit.min(self.agent_settings.context.unwrap_or(u64::MAX))
    }
}
