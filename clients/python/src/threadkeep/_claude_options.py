"""A checked config as options of the Claude Agent SDK."""

from dataclasses import replace

from claude_agent_sdk import ClaudeAgentOptions, PermissionMode

from .types import Approval, Config

_MODES: dict[Approval, PermissionMode] = {"interactive": "default", "auto": "acceptEdits", "yolo": "bypassPermissions"}
# Claude Code has more modes than there are approvals. A config names these in `settings.permissionMode`.
_FINER_MODES: dict[Approval, list[PermissionMode]] = {"interactive": ["plan", "dontAsk"], "auto": ["auto"]}


def with_config(options: ClaudeAgentOptions, config: Config, env: dict[str, str]) -> ClaudeAgentOptions:
    base_url = config.get("baseUrl")
    return replace(
        options,
        model=config["model"],
        permission_mode=permission_mode(config),
        max_turns=config.get("maxSteps") or options.max_turns,
        env={**options.env, **env, **({"ANTHROPIC_BASE_URL": base_url} if base_url else {})},
    )


def permission_mode(config: Config) -> PermissionMode:
    approval = _approval_without_sandbox(config)
    settings = config.get("settings")
    named = settings.get("permissionMode") if isinstance(settings, dict) else None
    return next((mode for mode in _FINER_MODES.get(approval, []) if mode == named), _MODES[approval])


def _approval_without_sandbox(config: Config) -> Approval:
    """These options set no sandbox, so the agent must ask before it does what the config's sandbox would forbid."""
    if config.get("sandbox") == "readOnly":
        return "interactive"
    if config.get("sandbox") == "workspaceWrite" and config["approval"] == "yolo":
        return "auto"
    return config["approval"]
