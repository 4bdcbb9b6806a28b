//! Translates between an agent's names for providers and ours.

/// Each of the agent's names that is not ours too, and then ours.
pub struct ProviderNames(pub &'static [(&'static str, &'static str)]);

impl ProviderNames {
    pub fn ours<'a>(&self, agents: &'a str) -> &'a str {
        self.0.iter().find(|(name, _)| *name == agents).map_or(agents, |(_, ours)| ours)
    }

    pub fn agents<'a>(&self, ours: &'a str) -> &'a str {
        self.0.iter().find(|(_, name)| *name == ours).map_or(ours, |(agents, _)| agents)
    }
}
