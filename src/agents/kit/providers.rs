//! Translates between an agent's names for providers and ours.

/// Pairs of the agent's name and ours. A provider that is not listed has the same name in both.
pub struct ProviderNames(pub &'static [(&'static str, &'static str)]);

impl ProviderNames {
    pub fn our_name<'a>(&self, agents_name: &'a str) -> &'a str {
        self.0.iter().find(|(theirs, _)| *theirs == agents_name).map_or(agents_name, |(_, ours)| ours)
    }

    pub fn agents_name<'a>(&self, our_name: &'a str) -> &'a str {
        self.0.iter().find(|(_, ours)| *ours == our_name).map_or(our_name, |(theirs, _)| theirs)
    }
}
