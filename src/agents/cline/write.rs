//! Writes turns as the messages that Cline resumes.

use std::io::Read;
use std::path::Path;

use super::files::{is_session_file, path_of};
use super::{
    COMPACTION_ENDING, Cline, FILE_VERSION, MANIFEST_ENDING, MESSAGES_ENDING, PROVIDERS, ROOT, document, manifest,
};
use crate::agents::kit::{
    AgentSettings, Command, ConfigSource, Converted, Input, LaunchConfig, Losses, MainFile, OutgoingSession, Output,
    Resume, ReturningSession, TurnWriter,
};
use crate::agents::{AgentHome, Program};
use crate::formats::blocks::{is_model_image, text_of};
use crate::formats::lines;
use crate::model::config::Approval;
use crate::model::content::{Block, Media, Part};
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Members, Object, object};
use crate::model::replay::{Call, InputSource, Turn};
use crate::model::source::SafePath;
use crate::model::time::Time;

impl Program for Cline {
    fn executable(&self) -> &'static str {
        "cline"
    }

    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings> {
        let settings = home.settings(".cline/data/settings/providers.json");
        let settings = settings.node().object();
        let (providers, last_used) = (settings.get("providers").object(), settings.tag("lastUsedProvider"));
        Ok(AgentSettings {
            provider: (!last_used.is_empty()).then(|| PROVIDERS.our_name(&last_used).to_owned()),
            model: providers.get(&last_used).object().get("settings").object().get("model").string(),
            added_providers: providers.iter().map(|(name, _)| PROVIDERS.our_name(name).to_owned()).collect(),
            ..AgentSettings::default()
        })
    }

    fn can_use_provider(&self, provider: &str, agent_settings: &AgentSettings, source: ConfigSource) -> bool {
        agent_settings.lists_provider(provider) || source == ConfigSource::Caller && agent_settings.provider.is_none()
    }

    /// Cline does not record which provider signed a block of reasoning, and would send it to any. So none is written.
    fn provider(&self, _: &LaunchConfig) -> Option<String> {
        None
    }

    fn rules_files(&self) -> &'static [&'static str] {
        &["AGENTS.md", ".clinerules"]
    }

    fn is_session_path(&self, path: &SafePath) -> bool {
        matches!(path.names_below(ROOT).as_deref(), Some([id, name]) if is_session_file(id, name))
    }

    fn convert(&self, session: &OutgoingSession<'_>, Output { turns, file, losses }: Output<'_>) -> Result<Converted> {
        // The agent sorts its sessions by the time in their ids.
        let suffix: String = session.seed.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        let id = format!("{}_{suffix}", session.updated_at.millis().max(0));
        let head = object! {"version": FILE_VERSION, "updated_at": session.updated_at.normalized(), "agent": "lead"};
        let head = Json::of(&head.with("sessionId", &id));
        file.push(head.text().trim_end_matches('}'));
        file.push(",\"messages\":[");
        Writer { session, file: &mut *file, losses, written: 0, is_first: true }.write(turns);
        file.push("\n]}\n");
        Converted::new(&id, path_of(&id, MESSAGES_ENDING))?
            .with_side_file(path_of(&id, MANIFEST_ENDING), manifest::of_conversion(session, &id))
    }

    /// The earlier messages are copied byte for byte, because a compaction is valid only while their hash stays the
    /// same.
    fn amend(
        &self,
        session: &OutgoingSession<'_>,
        main: &Input,
        Output { turns, file, losses }: Output<'_>,
    ) -> Result<()> {
        let mut text = String::new();
        lines::utf8_from(main, 0)?.read_to_string(&mut text).map_err(|error| main.unreadable(error))?;
        let fields = Object::parse(text.trim()).unwrap_or_default();
        let list = fields.member("messages").map_or(text.trim(), |list| list.text());
        let open_list = list.strip_suffix(']').ok_or_else(|| Error::export("the session has no list of messages"))?;
        let open_list = open_list.trim_end();
        // The list is a part of the text, so their addresses tell where it lies.
        let (before, after) = text.split_at(open_list.as_ptr().addr() - text.as_ptr().addr() + open_list.len());
        file.push(before);
        Writer { session, file: &mut *file, losses, written: 0, is_first: open_list == "[" }.write(turns);
        file.push(after);
        Ok(())
    }

    fn can_resume_from_native_files(&self, returning: &ReturningSession<'_>) -> bool {
        let is_of_lead = |main: Json| ["", "lead"].contains(&&*main.node().object().tag("agent"));
        // A kept file has a relative path, and goes back with a manifest that is made to fit.
        let main = Path::new(&returning.main.path);
        let is_found = main.is_relative() || returning.is_moved || manifest::points_to_messages_file(main);
        // Its system prompt names the folder and the machine.
        is_found && !returning.breaks_bound_reasoning() && document(returning.main).is_ok_and(is_of_lead)
    }

    fn rewrite_for_path(&self, file: &Input, place: &Path, cwd: Option<&str>) -> Result<Option<Vec<u8>>> {
        let name = place.to_string_lossy();
        if name.ends_with(MESSAGES_ENDING) || name.ends_with(COMPACTION_ENDING) {
            return Ok(None);
        }
        manifest::rewritten_for_path(file, place, cwd)
    }

    fn contains_all_of(&self, new: &Input, old: &Input) -> bool {
        let (Ok(new), Ok(old)) = (document(new), document(old)) else { return false };
        let (new, old) = (new.node().object(), old.node().object());
        match (new.get("messages").as_array(), old.get("messages").as_array()) {
            (Some(new), Some(old)) => {
                old.len() <= new.len() && old.iter().zip(new).all(|(old, new)| old.same_value(new))
            }
            _ => manifest::is_manifest(&old) && manifest::differ_only_in_paths(&old, &new),
        }
    }

    fn resume(&self, session: &Resume<'_>) -> Vec<Command> {
        // By default it approves every call, and it has no mode in between.
        let is_yolo = session.launch.config.approval_without_sandbox() == Approval::Yolo;
        let command = Command::new(&["cline", "--id"]).operand(session.native_id);
        let command = command.words(&["--auto-approve", if is_yolo { "true" } else { "false" }]);
        let command = command.option("--provider", session.launch.provider().map(|name| PROVIDERS.agents_name(name)));
        vec![command.option("--model", session.launch.model_name())]
    }
}

/// Writes each message just as Cline would rewrite it, so that it reads the same after the next turn there.
struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    file: &'a mut MainFile,
    losses: &'a mut Losses,
    written: usize,
    /// Whether the list has no message yet.
    is_first: bool,
}

impl TurnWriter for Writer<'_> {
    fn input(&mut self, at: &Time, source: InputSource, blocks: &[Block]) {
        let notice = object! {"displayRole": "system", "userRunSpan": 0};
        let metadata = match source {
            InputSource::Prompt => None,
            // The agent's next summary starts from this one.
            InputSource::Summary if self.is_first => {
                let summary = text_of(blocks);
                Some(object! {"kind": "compaction_summary", "summary": summary}.and(notice))
            }
            InputSource::Summary | InputSource::Synthetic | InputSource::System => Some(notice),
        };
        let content = self.content(blocks);
        self.message("user", at, &content, metadata);
    }

    fn reply(&mut self, at: &Time, blocks: &[Block], calls: &[Call]) {
        let text = Some(self.losses.text_of(blocks)).filter(|text| !text.is_empty());
        let mut content = Vec::from_iter(text.map(|text| object! {"type": "text", "text": text}));
        let tool_use =
            |call: &Call| object! {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input};
        content.extend(calls.iter().map(tool_use));
        self.message("assistant", at, &content, None);
        for call in calls {
            let output = if call.result.iter().any(|block| image(block).is_some()) {
                Json::of(&self.content(&call.result))
            } else {
                Json::of(&self.losses.text_of(&call.result))
            };
            let result = object! {"type": "tool_result", "tool_use_id": call.id, "name": call.name, "content": output};
            self.message("user", at, &[result.with("is_error", &call.is_error.then_some(true))], None);
        }
    }
}

impl Writer<'_> {
    fn write(mut self, turns: impl Iterator<Item = Turn>) {
        self.losses.add_sandbox_of(&self.session.launch.config);
        self.session.write_turns(turns, &mut self);
    }

    fn content(&mut self, blocks: &[Block]) -> Vec<Members> {
        let block = |block: &Block| {
            image(block)
                .unwrap_or_else(|| object! {"type": "text", "text": self.losses.text_of(std::slice::from_ref(block))})
        };
        blocks.iter().map(block).collect()
    }

    fn message(&mut self, role: &str, at: &Time, content: &[Members], metadata: Option<Members>) {
        let id = self.session.uuid(self.written);
        let message = object! {"id": id, "role": role, "content": content, "ts": at.millis(), "metadata": metadata};
        self.file.push(if self.is_first { "\n" } else { ",\n" });
        self.file.push(Json::of(&message).text());
        self.is_first = false;
        self.written += 1;
    }
}

fn image(block: &Block) -> Option<Members> {
    let Part::Image(Media { data: Some(data), mime_type: Some(mime), .. }) = &block.part else { return None };
    is_model_image(mime).then(|| object! {"type": "image", "data": data, "mediaType": mime})
}
