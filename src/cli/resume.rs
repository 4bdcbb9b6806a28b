//! `threadkeep resume`.

use std::process::ExitCode;

use anyhow::{anyhow, ensure};

use super::context::Context;
use super::launch::{self, Launch, Target};
use super::terminal::text;
use super::which::{self, WhichSession};
use super::{terminal, values};
use crate::agents;
use crate::model::config::{ConfigField, Overrides};
use crate::model::error::{Error, ErrorKind};
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::patch::Patch;
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::service::Service;
use crate::service::agents::resume::{ResumeParams, ResumeResult};
use crate::service::export::ResumeCommand;
use crate::service::sessions::get::SessionParams;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep resume 3f2a
  threadkeep resume --last --in codex
  threadkeep resume 3f2a --approval interactive --cwd .
  threadkeep resume 3f2a --print
  threadkeep resume 3f2a -- -p 'Run the tests again'")]
pub struct Args {
    #[command(flatten)]
    pub which: WhichSession,
    /// The agent, or a frontend from config.toml [default: the one that had the session last]
    #[arg(long = "in", value_name = "AGENT", value_parser = values::TargetName)]
    target: Option<String>,
    /// Work in this folder instead of the session's own
    #[arg(long, value_name = "FOLDER", value_parser = values::folder)]
    cwd: Option<String>,
    /// Resume a new fork that ends with this entry; `show --full` gives the ids
    #[arg(long, value_name = "ENTRY_ID")]
    at: Option<String>,
    /// Fit the conversation into this many tokens, or 0 for no limit [default: what leaves the model room to work]
    #[arg(long, value_name = "COUNT")]
    max_tokens: Option<u64>,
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
    let overrides = Overrides::from(args.overrides);
    let only_prints = args.print || context.wants_json;
    let require = |target: &Target| match target {
        Target::Agent(agent) if !only_prints => launch::require_installed(*agent),
        _ => Ok(()),
    };
    let named = args.target.as_deref().map(|name| named_target(&service, name)).transpose()?;
    if let Some(target) = &named {
        require(target)?;
    }
    let (id, cwd) = if args.which.is_last() {
        let last = which::last_used(&service, context)?;
        (last.id, args.cwd.or(last.moved_to))
    } else {
        (args.which.find(&service, context)?, args.cwd)
    };
    if args.which.is_last() && !context.wants_json {
        remark_on_chosen_session(&service, &id, cwd.as_deref())?;
    }
    let at_entry_id = args.at.as_ref().map(|prefix| service.resolve_entry(&id, prefix)).transpose()?;
    let (target, earlier_notes) = match named {
        Some(target) => (target, Vec::new()),
        None => {
            let caught_up = context.with_progress("Preparing", |task| service.catch_up(&id, task))?;
            (last_target(&service, &id, at_entry_id.as_ref())?, caught_up.into_warnings())
        }
    };
    require(&target)?;
    let mut ready = match target {
        Target::Frontend(name) => {
            let has_flags = !overrides.fields().is_empty() || !args.accept.is_empty();
            ensure!(!has_flags, "{name} checks the config itself, so it takes no overrides and no --accept here");
            ensure!(
                args.at.is_none() && args.max_tokens.is_none(),
                "--at and --max-tokens are for agents, and {name} is a frontend"
            );
            Launch::Frontend(service.resume_in_frontend(&id, &name, cwd).map_err(|error| advise(error, "resume"))?)
        }
        Target::Agent(agent) => {
            let (overrides, accept) = (Some(overrides), Some(args.accept));
            let params = ResumeParams {
                cwd,
                at_entry_id,
                max_tokens: args.max_tokens,
                overrides,
                accept,
                ..ResumeParams::new(id, Some(agent))
            };
            let mut ready = prepare_with_consent(&service, params, context)?;
            ready.warnings.retain(|warning| !earlier_notes.contains(warning));
            ready.warnings.splice(..0, earlier_notes);
            Launch::Agent(ready)
        }
    };
    drop(service);
    let (resume, env) = ready.command();
    let mut commands = std::mem::take(&mut resume.commands);
    if let Some(last) = commands.last_mut() {
        last.extend(args.arguments);
    }
    *resume = ResumeCommand::new(resume.cwd.take(), commands, env);
    if !only_prints {
        return launch::start(ready, context);
    }
    let line = resume.shell.clone();
    context.print(&ready, |out| {
        ready.print_notes();
        Ok(out.line(&line)?)
    })
}

/// With `--last`, the user has not seen which session it is.
fn remark_on_chosen_session(service: &Service, id: &SessionId, cwd: Option<&str>) -> anyhow::Result<()> {
    let session = service.get(SessionParams { session_id: id.clone() })?.session;
    let session_folder = service.projects()?.local_folder(session.cwd.as_deref().unwrap_or_default());
    let folder = text::folder(cwd.unwrap_or(&session_folder));
    terminal::remark("session", &format!("{}  {}  {folder}", service.short_id(id)?, text::title(&session)));
    Ok(())
}

fn last_target(service: &Service, id: &SessionId, at: Option<&EntryId>) -> anyhow::Result<Target> {
    if let Some(target) = Target::last(service, id, at)? {
        return Ok(target);
    }
    let hint = match service.get(SessionParams { session_id: id.clone() })?.session.client {
        Some(client) => format!(", or give {client:?} a command under [frontends] in config.toml"),
        None => String::new(),
    };
    Err(anyhow!("the session came from no agent that can resume it; choose one with --in{hint}"))
}

fn named_target(service: &Service, name: &str) -> anyhow::Result<Target> {
    let all = Target::all(service);
    let named = all.iter().find(|target| target.name() == name).cloned();
    named.or_else(|| agents::named(name)?.program().map(Target::Agent)).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(Target::name).collect();
        anyhow!("{name:?} is neither an agent nor a frontend in config.toml; choose from {}", names.join(", "))
    })
}

/// Gets the session ready, and asks the user for any consent that this needs.
fn prepare_with_consent(
    service: &Service,
    mut params: ResumeParams,
    context: &Context,
) -> anyhow::Result<ResumeResult> {
    loop {
        let error = match context.with_progress("Preparing", |task| Ok(service.resume(params.clone(), task)))? {
            Ok(ready) => return Ok(ready),
            Err(error) => error,
        };
        match Consent::asked_by(&error) {
            Some(consent) if terminal::confirm(&consent.question)? == Some(true) => {
                params.accept.get_or_insert_default().extend(consent.fields)
            }
            _ => return Err(advise(error, "resume")),
        }
    }
}

/// The flag that overrides a field of the config, such as `--base-url` for `baseUrl`.
fn flag_for(field: &str) -> String {
    format!("--{}", field.replace("Url", "-url").replace("Steps", "-steps"))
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
        let values =
            problems.iter().filter_map(|problem| Some(format!("{} {:?}", problem.field, problem.value.as_ref()?)));
        let question = format!("This session was saved with {}. Allow that?", Vec::from_iter(values).join("; "));
        Some(Self { question, fields })
    }
}

/// Words a refusal to resume, with the flags that the user can add to `command` to get past it.
pub fn advise(error: Error, command: &str) -> anyhow::Error {
    let problems = error.field_problems();
    let listed = |word: fn(&FieldProblem) -> String, between| Vec::from_iter(problems.iter().map(word)).join(between);
    let faults = listed(|problem| format!("{} {}", problem.field, problem.message), "; ");
    let flags = listed(|problem| flag_for(&problem.field), " and ");
    let with_code = |code| problems.iter().find(|problem| problem.code == code);
    match error.kind {
        ErrorKind::ConsentRequired => {
            let fields = listed(|problem| problem.field.clone(), ",");
            anyhow!("{faults}; {command} with --accept {fields}, or with another {flags}")
        }
        ErrorKind::InvalidConfig => anyhow!("the config cannot be used: {faults}; {command} with another {flags}"),
        _ if let Some(missing) = with_code(ProblemCode::FolderMissing) => anyhow!(
            "{}; {command} with --cwd, map it under [folders] in config.toml, or `threadkeep relocate` it",
            missing.message
        ),
        _ => error.into(),
    }
}
