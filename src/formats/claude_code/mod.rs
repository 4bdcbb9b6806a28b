//! Claude Code: a tree of records in `.claude/projects/<project>/<session>.jsonl`, with sidecars.

mod compaction;
mod files;
mod links;
mod message;
pub mod mirror;
mod read;
mod usage;
mod write;

pub(super) use write::EXPORTER;

use super::Format;
use super::importer::{Importer, Recognition};
use crate::model::config::Approval;
use crate::model::json::Object;

const ROOT: &str = ".claude/projects";

pub(super) const IMPORTER: Importer = Importer {
    format: Format::ClaudeCode,
    roots: &[ROOT],
    names_transcript: |name| {
        name.strip_suffix(".jsonl").is_some_and(|stem| is_uuid(stem) || stem.starts_with("agent-"))
    },
    has_sidecar_folder: true,
    recognise,
    claims: |_, _| false,
    gather: files::gather,
};

/// Record types that say nothing to a model, or whose content the agent makes anew on resume.
const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "agent_metadata",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attachment",
    "attribution-snapshot",
    "call-started",
    "content-replacement",
    "cost-state",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tag",
    "tools-used",
    "worktree-state",
];

fn recognise(record: &Object<'_>) -> Recognition {
    match &*record.tag("type") {
        "user" | "assistant" if record.get("message").object().has("content") => Recognition::Session,
        kind if BOOKKEEPING.contains(&kind) => Recognition::Bookkeeping,
        _ => Recognition::Foreign,
    }
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

/// `plan`, `dontAsk` and any mode that we do not know count as the strictest.
fn approval_of(permission_mode: &str) -> Approval {
    match permission_mode {
        "bypassPermissions" => Approval::Yolo,
        "acceptEdits" | "auto" => Approval::Auto,
        _ => Approval::Interactive,
    }
}

fn permission_mode_of(approval: Approval) -> &'static str {
    match approval {
        Approval::Interactive => "default",
        Approval::Auto => "acceptEdits",
        Approval::Yolo => "bypassPermissions",
    }
}

/// The name of the folder that holds the sessions of the project `cwd`.
fn project_slug(cwd: &str) -> String {
    const LONGEST: usize = 200;
    let slug: String = cwd.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    if slug.len() <= LONGEST {
        return if slug.is_empty() { "-".to_owned() } else { slug };
    }
    let hash = cwd.chars().fold(0_i32, |hash, c| hash.wrapping_mul(31).wrapping_add(c as i32)).unsigned_abs();
    let digits = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|&rest| rest > 0));
    let base36: Vec<char> = digits.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &slug[..LONGEST], base36.iter().rev().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::project_slug;

    #[test]
    fn slugs_are_those_of_the_agent() {
        assert_eq!(project_slug("/home/dev/my_shop.v2"), "-home-dev-my-shop-v2");
        assert_eq!(project_slug("/home/dev/café"), "-home-dev-caf-");
        assert_eq!(project_slug(&format!("/{}", "a".repeat(210))), format!("-{}-djaaup", "a".repeat(199)));
    }
}
