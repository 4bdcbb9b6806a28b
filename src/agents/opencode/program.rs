//! Gives a session to opencode: as a document that its own command imports.

use super::{DATA, EXPORTS, Opencode, SETTINGS, document, is_version_2, v1, v2};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, FileOrFolder, Input, LaunchConfig, Operand, OutgoingSession,
    Output, Resume, ReturningSession, database, walk,
};
use crate::agents::{AgentHome, Program, installed_major_version};
use crate::model::error::{Error, Result};
use crate::model::source::SafePath;

impl Program for Opencode {
    fn executable(&self) -> &'static str {
        "opencode"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let major_version = installed_major_version(self.executable()).or_else(|| version_of_database(home));
        if let Some(major) = major_version.filter(|major| !(1..=2).contains(major)) {
            return Err(Error::export(format!(
                "opencode {major} is installed, and Threadkeep can write only for versions 1 and 2"
            )));
        }
        let settings = home.settings(&format!("{SETTINGS}/opencode.json"));
        let settings = settings.node().object();
        let model = settings.tag("model");
        let (provider, model) =
            model.split_once('/').map(|(provider, model)| (provider.to_owned(), model.to_owned())).unzip();
        let added_providers =
            settings.first_of(&["provider", "providers"]).object().iter().map(|(name, _)| name.to_owned()).collect();
        Ok(AgentSettings { provider, model, added_providers, major_version, ..AgentSettings::default() })
    }

    /// Version 2 can only be given a model in the document, and then refuses to go on if it does not know that one.
    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        match source {
            ConfigSource::SameAgent => true,
            _ if agent_settings.major_version == Some(2) => false,
            ConfigSource::OtherAgent => agent_settings.prefers(provider),
            ConfigSource::Caller => {
                agent_settings.lists_provider(provider) || matches!(provider, "anthropic" | "google" | "openai")
            }
        }
    }

    fn provider(&self, launch: &LaunchConfig) -> Option<String> {
        launch.provider().filter(|&provider| provider == "anthropic").map(str::to_owned)
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["AGENTS.md", "CLAUDE.md"]
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        matches!(path.names_below(EXPORTS).as_deref(), Some([name]) if name.starts_with("ses") && name.ends_with(".json"))
    }

    fn convert(&self, session: &OutgoingSession<'_>, out: Output<'_>) -> Result<Converted> {
        let id = format!("ses_{}", &session.seed.replace('-', "")[..26]);
        match session.launch.agent_settings.major_version {
            Some(2) => v2::write::convert(session, &id, out)?,
            _ => v1::write::convert(session, &id, out)?,
        }
        Converted::new(&id, super::path_of(&id))
    }

    fn amend(&self, session: &OutgoingSession<'_>, main: &Input, out: Output<'_>) -> Result<()> {
        let kept = document(main)?;
        let kept = kept.node().object();
        if is_version_2(&kept) { v2::write::amend(session, &kept, out) } else { v1::write::amend(session, &kept, out) }
    }

    /// Neither version imports the other's documents. Of a session that is there, version 1 takes only the new
    /// messages, and version 2 nothing.
    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        let version = version_of(returning.main);
        let can_import = returning.launch.agent_settings.major_version.is_none_or(|installed| installed == version);
        returning.is_current || can_import && (!returning.agent_has_it || version == 1 && !returning.is_moved)
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let version = version_of(session.main);
        let import: &[_] = if version == 2 { &["opencode", "session", "import"] } else { &["opencode", "import"] };
        let files = session.files.iter().filter_map(|file| Operand::new(file.to_str()?));
        // Version 2 has no `--model`.
        let has_model_flag = session.launch.agent_settings.major_version.unwrap_or(version) == 1;
        let model = if has_model_flag { session.launch.qualified_model() } else { None };
        let open =
            Command::new(&["opencode", "--session"]).operand(session.native_id).option("--model", model.as_deref());
        files.map(|file| Command::new(import).operand(file)).chain([open]).collect()
    }
}

fn version_of(main: &Input) -> u64 {
    if document(main).is_ok_and(|document| is_version_2(&document.node().object())) { 2 } else { 1 }
}

/// For a home whose opencode is not on the PATH. Once version 2 has run there, it is taken to be the one in use.
fn version_of_database(home: &AgentHome) -> Option<u64> {
    let Ok(FileOrFolder::File(file)) = walk::open(&home.locate(DATA).join("opencode.db")) else { return None };
    let tables = database::read(&file, |database| Ok(database::table_names(database)?)).ok()?;
    Some(if tables.iter().any(|name| name == "session_v2") { 2 } else { 1 })
}
