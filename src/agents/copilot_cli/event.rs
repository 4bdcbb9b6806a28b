//! The types of event in a log, and how to tell a subagent's events from the main agent's.

use crate::model::json::Object;

/// The types that the reader handles.
const READ: &[&str] = &[
    "abort",
    "assistant.message",
    "permission.requested",
    "session.binary_asset",
    "session.compaction_complete",
    "session.compaction_start",
    "session.context_changed",
    "session.context_cleared",
    "session.import_legacy",
    "session.info",
    "session.mode_notice_delivered",
    "session.model_change",
    "session.permissions_changed",
    "session.resume",
    "session.shutdown",
    "session.start",
    "session.usage_record",
    "skill.context_delivered",
    "skill.context_delivered_ref",
    "skill.invoked",
    "subagent.started",
    "system.notification",
    "tool.execution_complete",
    "tool.user_requested",
    "user.message",
];

/// The starts of the types that add nothing to what the model is sent.
const BOOKKEEPING: &[&str] = &[
    "assistant.fusion_phase_",
    "assistant.intent",
    "assistant.reasoning",
    "assistant.turn_",
    "assistant.usage",
    "external_tool.",
    "hook.",
    "human_response.",
    "mcp.",
    // The request for a summary, which repeats the history.
    "model.",
    "permission.",
    "session.auto_mode_resolved",
    "session.autopilot_",
    "session.canvas.",
    "session.completion_receipt",
    "session.error",
    "session.fusion_",
    "session.handoff",
    "session.idle",
    "session.mode_changed",
    "session.model_deselected",
    "session.permission_recovery",
    "session.plan_changed",
    "session.remote_steerable_changed",
    "session.request_body_compression_disabled",
    "session.schedule_",
    "session.session_limits_changed",
    "session.task_complete",
    "session.title_changed",
    "session.truncation",
    "session.usage_checkpoint",
    "session.warning",
    "session.workspace_file_changed",
    "skill.invoked_ref",
    "subagent.",
    "system.message",
    "tool.execution_start",
    "tool_search.",
];

pub fn is_read(kind: &str) -> bool {
    READ.contains(&kind)
}

pub fn is_known(kind: &str) -> bool {
    is_read(kind) || BOOKKEEPING.iter().any(|start| kind.starts_with(start))
}

/// Every line of a subagent contains one of these. Searching for them is much faster than parsing the line.
pub const SIGNS_OF_A_SUBAGENT: [&str; 3] = ["\"agentId\"", "\"parentToolCallId\"", "\"subagent.started\""];

/// The names of the subagent that an event belongs to: its id, and that of the call which started it. Older versions
/// give only the second, and the main agent's events have neither.
pub fn subagent_names(event: &Object<'_>, data: &Object<'_>) -> Vec<String> {
    let call = data.get(if event.tag("type") == "subagent.started" { "toolCallId" } else { "parentToolCallId" });
    [event.get("agentId"), call].into_iter().filter_map(|name| name.string()).filter(|name| !name.is_empty()).collect()
}
