//! Gives a session to opencode: as a document that its own command imports.

use super::{EXPORTS, Opencode, document, is_version_2, v1, v2};
use crate::agents::Program;
use crate::agents::kit::{Amendment, Command, Converted, Input, Losses, Operand, Outgoing, Resume};
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::source::SafePath;

impl Program for Opencode {
    fn executable(&self) -> &'static str {
        "opencode"
    }

    fn provider(&self, config: &Config) -> Option<String> {
        config.provider().filter(|provider| provider == "anthropic")
    }

    fn owns(&self, path: &SafePath) -> bool {
        matches!(path.names_below(EXPORTS).as_deref(), Some([name]) if name.starts_with("ses") && name.ends_with(".json"))
    }

    fn convert(&self, session: &Outgoing<'_>, losses: &mut Losses) -> Result<Converted> {
        v1::write::convert(session, losses)
    }

    fn amend(&self, session: &Outgoing<'_>, main: &Input, losses: &mut Losses) -> Result<Amendment> {
        let kept = document(main)?;
        let kept = kept.node().object();
        if is_version_2(&kept) {
            Ok(v2::write::amend(session, &kept, losses))
        } else {
            v1::write::amend(session, &kept, losses)
        }
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        let is_version_2 = document(session.main).is_ok_and(|document| is_version_2(&document.node().object()));
        let import: &[_] = if is_version_2 { &["opencode", "session", "import"] } else { &["opencode", "import"] };
        let files = session.files.iter().filter_map(|file| Operand::new(file.to_str()?));
        // Version 2 has no such flag, and takes the model from the document.
        let model = if is_version_2 { None } else { v1::model::selectable(session.config, session.is_native) };
        let open =
            Command::new(&["opencode", "--session"]).operand(session.native_id).option("--model", model.as_deref());
        files.map(|file| Command::new(import).operand(file)).chain([open]).collect()
    }
}

pub fn session_id(session: &Outgoing<'_>) -> String {
    format!("ses_{}", &session.seed.replace('-', "")[..26])
}
