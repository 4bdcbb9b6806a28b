//! Gives a session to goose: as a document that its own command imports. Its database is never written to.

use super::document::{MESSAGES, export_in};
use super::write::mode_for;
use super::{EXPORT_ENDING, EXPORTS, Goose, PROVIDERS, SESSIONS, SETTINGS, identity, message, write};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Operand, OutgoingSession, Output, Resume,
    ReturningSession, yaml,
};
use crate::agents::{AgentHome, Program};
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::source::SafePath;

impl Program for Goose {
    fn executable(&self) -> &'static str {
        "goose"
    }

    /// Later versions have a section for each provider, with its model.
    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let settings = home.settings_text(&format!("{SETTINGS}/config.yaml"));
        let setting = |name: &str| std::env::var(name).ok().or_else(|| yaml::value(&settings, name));
        let providers = yaml::section(&settings, "providers");
        let provider = setting("GOOSE_PROVIDER").or_else(|| yaml::value(&settings, "active_provider"));
        let model =
            setting("GOOSE_MODEL").or_else(|| yaml::value(&yaml::section(&providers, provider.as_ref()?), "model"));
        Ok(AgentSettings {
            provider: provider.as_deref().map(|provider| PROVIDERS.our_name(provider).to_owned()),
            model,
            added_providers: yaml::keys(&providers).map(|provider| PROVIDERS.our_name(provider).to_owned()).collect(),
            ..AgentSettings::default()
        })
    }

    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        match source {
            ConfigSource::SameAgent => true,
            ConfigSource::OtherAgent => agent_settings.prefers(provider),
            ConfigSource::Caller => {
                agent_settings.lists_provider(provider) || matches!(provider, "anthropic" | "google" | "openai")
            }
        }
    }

    fn may_have_key(&self, provider: &str, agent_settings: &AgentSettings, _: &AgentHome) -> bool {
        agent_settings.provider.is_none() || agent_settings.lists_provider(provider)
    }

    fn provider(&self, launch: &LaunchConfig) -> Option<String> {
        (launch.provider() == Some("anthropic")).then(|| "anthropic".to_owned())
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["AGENTS.md", ".goosehints"]
    }

    fn records_approval(&self) -> bool {
        true
    }

    fn imports_under_new_id(&self) -> bool {
        true
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        let is_in =
            |folder, ending| matches!(path.names_below(folder).as_deref(), Some([name]) if name.ends_with(ending));
        is_in(EXPORTS, ".json") || is_in(SESSIONS, ".jsonl")
    }

    fn convert(&self, session: &OutgoingSession<'_>, out: Output<'_>) -> Result<Converted> {
        let id = format!("threadkeep-{}", identity::short(session.seed));
        write::convert(session, &id, out);
        Converted::new(&id, format!("{EXPORTS}/{id}{EXPORT_ENDING}"))
    }

    fn amend(&self, session: &OutgoingSession<'_>, main: &Input, out: Output<'_>) -> Result<()> {
        write::amend(session, main, out)
    }

    /// goose looks at early files only when it first makes its database, and refuses a document with a damaged message.
    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        let Ok(Some(export)) = export_in(returning.main) else { return false };
        let is_whole = || export.node().object().get(MESSAGES).items().all(message::is_whole);
        returning.is_current || !returning.breaks_bound_reasoning() && is_whole()
    }

    /// It takes the mode from its settings each time, whatever the session had, and has no flag for it.
    fn variables(&self, config: &Config) -> Vec<(&'static str, &'static str)> {
        vec![("GOOSE_MODE", mode_for(config))]
    }

    /// goose first has to import a document, and picks a new id for it. So such a session is resumed by its name.
    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let file = session.files.first().and_then(|file| Operand::new(file.to_str()?));
        let export = file.and_then(|_| export_in(session.main).ok()?);
        let mut commands = Vec::new();
        let mut open = Command::new(&["goose", "session", "--resume"]);
        if let Some((file, export)) = file.zip(export) {
            commands.push(Command::new(&["goose", "session", "import"]).operand(file));
            let name = export.node().object().first_of(&["name", "description"]).to_plain_text();
            open = open.option("--name", Some(&name));
        } else {
            open = open.words(&["--session-id"]).operand(session.native_id);
        }
        let provider = session.launch.provider().map(|name| PROVIDERS.agents_name(name));
        commands.push(open.option("--provider", provider).option("--model", session.launch.model_name()));
        commands
    }
}
