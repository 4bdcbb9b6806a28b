//! Reads a trajectory's steps as entries.

use super::files::{self, EMBEDDED};
use super::{COPIED, media, metrics};
use crate::agents::kit::{AgentCopy, Transcript, embedded_json};
use crate::model::attribute::{Change, key};
use crate::model::config::{Approval, Config};
use crate::model::content::{Block, Content, Part, Thinking};
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object, object};
use crate::model::time::Time;
use crate::model::usage::Usage;

pub fn read(copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
    let document = files::document(copy.main()?)?;
    let trajectory = files::trajectory(&document, copy.main()?)?;
    let agent = trajectory.get("agent").object();
    let mut reader = Reader {
        copy,
        transcript,
        provider: agent.get("extra").object().get("provider").string(),
        usual_model: agent.get("model_name").string(),
        has_subagents: trajectory.has(EMBEDDED),
        has_costs: false,
        latest: None,
    };
    reader.configure(reader.usual_model.clone(), None)?;
    let steps = trajectory.get("steps").array();
    for (index, step) in steps.iter().enumerate() {
        match step.as_object() {
            Some(step) => reader.step(&format!("step {}", index + 1), &step)?,
            None => reader.transcript.problem(format_args!("`steps[{index}]` is not an object")),
        }
    }
    reader.totals(&trajectory)?;
    let latest = reader.latest;
    transcript.set_document_version(latest, Some(steps.len() as u64), attributes(&trajectory));
    Ok(())
}

fn attributes(trajectory: &Object<'_>) -> Vec<Change> {
    let (extra, agent) = (trajectory.get("extra").object(), trajectory.get("agent").object());
    let of_agent = agent.get("extra").object();
    let folders = [extra.get("cwd"), of_agent.get("cwd")].into_iter().chain(of_agent.get("cwds").items());
    let agent = object! {"name": agent.get("name").string(), "version": agent.get("version").string()};
    vec![
        Change::new(key::CWD, &folders.filter_map(Node::string).find(|folder| !folder.is_empty())),
        Change::new(key::AUTO_TITLE, &extra.get("title").string()),
        Change::new(key::METADATA, &object! {"agent": agent}),
        Change::new(key::REDACTED, &extra.get("redacted").is_true().then_some(true)),
    ]
}

struct Reader<'a, 't> {
    copy: &'a AgentCopy,
    transcript: &'a mut Transcript<'t>,
    provider: Option<String>,
    usual_model: Option<String>,
    has_subagents: bool,
    has_costs: bool,
    latest: Option<Time>,
}

impl Reader<'_, '_> {
    fn step(&mut self, native_id: &str, step: &Object<'_>) -> Result<()> {
        let (at, extra) = (step.get("timestamp").time(), step.get("extra").object());
        self.latest = Time::latest(self.latest.as_ref(), at.as_ref());
        // Harbor puts the steps of Claude Code's subagents among their parent's.
        let excluded = extra.get("is_sidechain").is_true();
        let is_synthetic = extra.get("synthetic").is_true();
        let message = self.content(step.get("message"))?;
        let mut entries = match &*step.tag("source") {
            "user" => {
                let synthetic = is_synthetic || excluded || self.copy.parent.is_some();
                Vec::from_iter(message.map(|content| Item::Message { role: Role::User, content, synthetic }.into()))
            }
            "agent" => reply(step, message, is_synthetic),
            "system" if extra.get("context_management").object().tag("boundary") == "replace" => {
                let summary = self.summary(step)?.or(message).unwrap_or_else(|| String::new().into());
                let entry = Entry { at, excluded, ..Item::handoff(summary, Kept::Nothing {}).into() };
                return self.transcript.add(self.transcript.tip(), native_id, entry).map(drop);
            }
            "system" => Vec::from_iter(message.map(|content| Item::synthetic(Role::System, content).into())),
            other => {
                self.transcript.unknown(other);
                vec![Item::Event { name: other.to_owned(), data: Some(step.keeping(|_| true)) }.into()]
            }
        };
        self.add_results(native_id, step, &mut entries)?;

        let model = step.get("model_name").string().or_else(|| self.usual_model.clone());
        if step.tag("source") == "agent" && !excluded {
            self.configure(model.clone(), at.clone())?;
        }
        // Another trajectory has paid for a copied step.
        let is_copied = step.get("is_copied_context").is_true();
        let usage = metrics::OF_STEP.read(&step.get("metrics").object());
        if !is_copied && let Some(usage) = usage {
            self.has_costs |= usage.cost_usd.is_some();
            let usage = Usage { model: model.map(|name| self.provider_and_model(&name).1), ..usage };
            match entries.first_mut() {
                Some(first) => first.usage = Some(usage),
                None => self.transcript.usage(usage, at.clone())?,
            }
        }
        for entry in entries {
            let meta = entry.meta.or_else(|| is_copied.then(|| Json::of(&object! {}.with(COPIED, &true))));
            self.transcript.add(self.transcript.tip(), native_id, Entry { at: at.clone(), excluded, meta, ..entry })?;
        }
        Ok(())
    }

    /// Adds the step's results to `entries`, which has its calls.
    fn add_results(&mut self, native_id: &str, step: &Object<'_>, entries: &mut Vec<Entry>) -> Result<()> {
        let results: Vec<_> = files::results(step).collect();
        let mut unanswered = Vec::new();
        for (index, entry) in entries.iter_mut().enumerate() {
            if let Item::ToolCall { call_id, .. } = &mut entry.item {
                if call_id.is_empty() {
                    *call_id = format!("{native_id} call {index}");
                }
                if !results.iter().any(|result| result.tag("source_call_id") == **call_id) {
                    unanswered.push(call_id.clone());
                }
            }
        }
        let mut results_without_call_id = results.iter().filter(|result| !result.has("source_call_id")).count();
        for result in &results {
            let (content, subagent) = (self.content(result.get("content"))?, self.subagent(result));
            let mut call_id = result.get("source_call_id").string();
            if !result.has("source_call_id") {
                // One screen of a terminal may answer several commands. It goes to the last of them.
                let silent = unanswered.drain(..unanswered.len().saturating_sub(results_without_call_id));
                entries.extend(silent.map(|call_id| Entry::from(tool_result(call_id, None, None))));
                call_id = (!unanswered.is_empty()).then(|| unanswered.remove(0));
                results_without_call_id -= 1;
            }
            let is_error = result.get("extra").object().first_of(&["is_error", "tool_result_is_error"]).bool();
            let item = match call_id {
                Some(call_id) => Some(tool_result(call_id, content, is_error)),
                None => content.map(|content| Item::synthetic(Role::User, content)),
            };
            let meta = subagent.map(|id| Json::of(&object! {"subagent": id}));
            entries.extend(item.map(|item| Entry { meta, ..item.into() }));
        }
        Ok(())
    }

    /// What a compaction leaves as the context.
    fn summary(&mut self, step: &Object<'_>) -> Result<Option<Content>> {
        let mut contents = Vec::new();
        for result in files::results(step) {
            self.subagent(&result);
            contents.extend(self.content(result.get("content"))?);
        }
        Ok(contents.into_iter().reduce(|all, more| Content::Blocks([all.blocks(), more.blocks()].concat())))
    }

    /// The id of the first subagent that `result` refers to.
    fn subagent(&mut self, result: &Object<'_>) -> Option<String> {
        let reference = result.get("subagent_trajectory_ref").items().next()?;
        self.has_subagents = true;
        files::declared_id(&reference.object())
    }

    /// None if it is empty.
    fn content(&mut self, content: Node<'_>) -> Result<Option<Content>> {
        let Some(parts) = content.as_array() else {
            return Ok(Some(content.to_plain_text()).filter(|text| !text.is_empty()).map(Content::Text));
        };
        let mut blocks = Vec::<Block>::new();
        for part in parts {
            let fields = part.object();
            let mut media = || media::read(self.copy, self.transcript, &fields.get("source").object());
            blocks.push(match &*fields.tag("type") {
                "text" => Block::text(fields.get("text").to_plain_text()),
                "image" => Part::Image(media()?).into(),
                "audio" => Part::File(media()?).into(),
                other => {
                    self.transcript.unknown(&format!("content:{other}"));
                    Part::Json { value: part.to_json() }.into()
                }
            });
        }
        Ok((!blocks.is_empty()).then_some(Content::Blocks(blocks)))
    }

    /// ATIF has no approval mode, so the session gets the strictest.
    fn configure(&mut self, model: Option<String>, at: Option<Time>) -> Result<()> {
        let (provider, model) = model.map(|name| self.provider_and_model(&name)).unzip();
        let config = Config {
            provider: provider.flatten().as_ref().map(Json::of),
            model: model.as_ref().map(Json::of),
            approval: Some(Json::of(&Approval::Interactive)),
            ..Config::default()
        };
        self.transcript.configure(config, at)
    }

    /// Harbor's agents name a model as `provider/model`.
    fn provider_and_model(&self, name: &str) -> (Option<String>, String) {
        match (&self.provider, name.split_once('/')) {
            (None, Some(("gemini", model))) => (Some("google".to_owned()), model.to_owned()),
            (None, Some((provider, model))) => (Some(provider.to_owned()), model.to_owned()),
            _ => (self.provider.clone(), name.to_owned()),
        }
    }

    /// Records the trajectory's totals, unless they may include another session's usage.
    fn totals(&mut self, trajectory: &Object<'_>) -> Result<()> {
        let totals = trajectory.get("final_metrics").object();
        let is_continuation = trajectory.get("agent").object().get("extra").object().has("continuation_index");
        if is_continuation {
            return Ok(());
        }
        let Some(total) = metrics::OF_TRAJECTORY.read(&totals) else { return Ok(()) };
        let cost = total.cost_usd;
        if !self.has_subagents || totals.get("extra").object().get("tokens_exclude_subagents").is_true() {
            self.transcript.total_usage(Usage { cost_usd: None, ..total }, self.latest.clone())?;
        }
        if !self.has_costs
            && let Some(cost) = cost
        {
            self.transcript.total_cost(cost)?;
        }
        Ok(())
    }
}

/// An agent's step without its results.
fn reply(step: &Object<'_>, message: Option<Content>, synthetic: bool) -> Vec<Entry> {
    let content = match step.get("reasoning_content").string().filter(|text| !text.is_empty()) {
        Some(text) => {
            let mut blocks = vec![Block::from(Part::Thinking(Thinking { text, ..Thinking::default() }))];
            blocks.extend(message.iter().flat_map(|said| said.blocks().into_owned()));
            Some(Content::Blocks(blocks))
        }
        None => message,
    };
    let calls = step.get("tool_calls").items().map(Node::object).map(|call| {
        let arguments = call.get("arguments");
        let is_wrapped = call.get("extra").object().get("arguments_wrapped").is_true();
        Item::ToolCall {
            call_id: call.get("tool_call_id").to_plain_text(),
            name: call.get("function_name").to_plain_text(),
            input: if is_wrapped { arguments.object().get("input").to_json() } else { embedded_json(arguments) },
        }
    });
    let message = content.map(|content| Item::Message { role: Role::Assistant, content, synthetic });
    message.into_iter().chain(calls).map(Entry::from).collect()
}

fn tool_result(call_id: String, content: Option<Content>, is_error: Option<bool>) -> Item {
    Item::ToolResult { call_id, content: content.unwrap_or_else(|| String::new().into()), is_error }
}
