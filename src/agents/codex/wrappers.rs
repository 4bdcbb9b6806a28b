//! What Codex writes in the user's name, or around what they typed.

use crate::agents::kit::Wrapper::{self, Heading, Notice, Tag};

/// Text that describes the agent's own tools and surroundings. It would mislead any other agent, and makes no entry.
pub const SETUP: &[Wrapper] = &[
    Tag("apps_instructions"),
    Tag("collaboration_mode"),
    Tag("environment_context"),
    Tag("model_switch"),
    Notice("<permissions instructions>"),
    Tag("personality_spec"),
    Tag("plugins_instructions"),
    Tag("skills_instructions"),
];

pub const WRAPPERS: &[Wrapper] = &[
    // Context from the editor and the desktop app.
    Heading("## My request for Codex:"),
    Notice("# Context from my IDE setup"),
    Notice("# Diff comments"),
    Notice("# Files mentioned by the user"),
    Notice("# In app browser"),
    Notice("# Review findings"),
    Notice("# Selected text"),
    Tag("ide_selection"),
    // Instructions, skills and plugins.
    Notice("# AGENTS.md instructions"),
    Tag("hook_prompt"),
    Tag("recommended_plugins"),
    Tag("skill"),
    Tag("user_instructions"),
    // What keeps the agent going, or stops it.
    Tag("codex_internal_context"),
    Tag("goal_context"),
    Tag("heartbeat"),
    Tag("turn_aborted"),
    // Commands, other agents and summaries.
    Tag("subagent_notification"),
    Tag("user_action"),
    Tag("user_shell_command"),
    Notice("Another language model started to solve this problem"),
];
