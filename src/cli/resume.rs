//! `threadkeep resume`.

use std::process::ExitCode;

use anyhow::anyhow;

use super::context::Context;
use super::{launch, terminal, values};
use crate::agents::Program;
use crate::model::config::Overrides;
use crate::model::error::{Error, ErrorKind};
use crate::model::json::Json;
use crate::model::patch::Patch;
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::model::restore::ConfigField;
use crate::service::agents::resume::ResumeParams;
use crate::service::export::ResumeCommand;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep resume 3f2a
  threadkeep resume 3f2a --in codex
  threadkeep resume 3f2a --approval interactive --cwd .
  threadkeep resume 3f2a --print
  threadkeep resume 3f2a -- -p 'Run the tests again'")]
pub struct Args {
    /// The session's id, or a unique start of it
    id: String,
    /// The agent [default: the one that the session came from]
    #[arg(long = "in", value_name = "AGENT", value_parser = values::program())]
    agent: Option<&'static dyn Program>,
    /// Work in this folder instead of the session's own
    #[arg(long, value_name = "FOLDER", value_parser = values::folder)]
    cwd: Option<String>,
    /// Get the session ready, but only print the command
    #[arg(long)]
    print: bool,
    /// Consent to these saved values, which came from outside
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    #[arg(value_parser = values::one_of::<ConfigField>(&["approval", "sandbox", "baseUrl"]))]
    accept: Vec<ConfigField>,
    /// More arguments for the agent
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
    #[command(flatten)]
    overrides: OverrideArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Overrides, which are saved with the session (an empty value clears one)")]
struct OverrideArgs {
    /// The provider, such as anthropic
    #[arg(long)]
    provider: Option<String>,
    /// The model
    #[arg(long)]
    model: Option<String>,
    /// interactive, auto or yolo
    #[arg(long, value_name = "MODE")]
    approval: Option<String>,
    /// readOnly, workspaceWrite or fullAccess
    #[arg(long, value_name = "MODE")]
    sandbox: Option<String>,
    /// The provider's address
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The most steps in a turn
    #[arg(long, value_name = "COUNT")]
    max_steps: Option<String>,
}

impl From<OverrideArgs> for Overrides {
    fn from(args: OverrideArgs) -> Self {
        let patch = |value: Option<String>| match value {
            None => Patch::Leave,
            Some(text) if text.is_empty() => Patch::Clear,
            Some(text) => Patch::Set(Json::of(&text)),
        };
        let steps = args.max_steps.as_ref().and_then(|text| text.parse::<u64>().ok());
        Self {
            provider: patch(args.provider),
            model: patch(args.model),
            approval: patch(args.approval),
            base_url: patch(args.base_url),
            max_steps: steps.map_or_else(|| patch(args.max_steps), |steps| Patch::Set(Json::of(&steps))),
            sandbox: patch(args.sandbox),
            settings: Patch::Leave,
        }
    }
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let mut params = ResumeParams {
        cwd: args.cwd,
        overrides: Some(args.overrides.into()),
        accept: Some(args.accept),
        ..ResumeParams::new(service.resolve(&args.id)?, args.agent)
    };
    let agent = service.agent_to_resume_in(&params).map_err(|error| advise(error, "resume"))?;
    let only_prints = args.print || context.wants_json;
    if !only_prints {
        launch::require(agent)?;
    }
    let mut ready = loop {
        let error = match context.working("Preparing", |task| Ok(service.resume(params.clone(), task)))? {
            Ok(ready) => break ready,
            Err(error) => error,
        };
        match Consent::asked_by(&error) {
            Some(consent) if terminal::confirm(&consent.question)? == Some(true) => {
                params.accept.get_or_insert_default().extend(consent.fields)
            }
            _ => return Err(advise(error, "resume")),
        }
    };
    drop(service);
    let ResumeCommand { cwd, mut commands, .. } = ready.resume;
    if let Some(last) = commands.last_mut() {
        last.extend(args.arguments);
    }
    ready.resume = ResumeCommand::new(cwd, commands, &ready.env);
    if !only_prints {
        return launch::start(&ready);
    }
    context.print(&ready, |out| {
        launch::tell(&ready);
        Ok(out.line(&ready.resume.shell)?)
    })
}

/// What to ask a user whose consent a resume needs.
pub struct Consent {
    pub question: String,
    pub fields: Vec<ConfigField>,
}

impl Consent {
    pub fn asked_by(error: &Error) -> Option<Self> {
        if error.kind != ErrorKind::ConsentRequired {
            return None;
        }
        let problems = error.field_problems();
        let fields = problems.iter().filter_map(|problem| Json::of(&problem.field).decode().ok()).collect();
        let values = problems.iter().filter_map(|it| Some(format!("{} {:?}", it.field, it.value.as_ref()?)));
        let question = format!("This session was saved with {}. Allow that?", Vec::from_iter(values).join("; "));
        Some(Self { question, fields })
    }
}

/// A refusal with the flags that get `command` past it.
pub fn advise(error: Error, command: &str) -> anyhow::Error {
    let problems = error.field_problems();
    let listed = |word: fn(&FieldProblem) -> String, between| Vec::from_iter(problems.iter().map(word)).join(between);
    let faults = listed(|problem| format!("{} {}", problem.field, problem.message), "; ");
    let flags = listed(|it| format!("--{}", it.field.replace("Url", "-url").replace("Steps", "-steps")), " and ");
    let with_code = |code| problems.iter().find(|problem| problem.code == code);
    match error.kind {
        ErrorKind::ConsentRequired => {
            let fields = listed(|problem| problem.field.clone(), ",");
            anyhow!("{faults}; {command} with --accept {fields}, or with another {flags}")
        }
        ErrorKind::InvalidConfig if with_code(ProblemCode::UnknownProvider).is_some() => anyhow!(
            "the saved config cannot be used: {faults}; add it to `providers` in config.toml, or {command} with {flags}"
        ),
        ErrorKind::InvalidConfig => anyhow!("the saved config cannot be used: {faults}; {command} with {flags}"),
        _ if let Some(missing) = with_code(ProblemCode::FolderMissing) => anyhow!(
            "{}; {command} with --cwd, map it under [folders] in config.toml, or `threadkeep relocate` it for all machines",
            missing.message
        ),
        _ if let Some(missing) = with_code(ProblemCode::Missing) => {
            anyhow!("{}; choose one with --in", missing.message)
        }
        _ => error.into(),
    }
}
