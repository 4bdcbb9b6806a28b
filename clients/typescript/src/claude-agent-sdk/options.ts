// A checked config as options of `query`.

import type { Options, PermissionMode } from "@anthropic-ai/claude-agent-sdk";
import type { Approval, Config, SwitchResult } from "../protocol.js";

/** The first is the approval's own mode. A config names one of the others in `settings.permissionMode`. */
const MODES: Record<Approval, [PermissionMode, ...PermissionMode[]]> = {
  interactive: ["default", "plan", "dontAsk"],
  auto: ["acceptEdits", "auto"],
  yolo: ["bypassPermissions"],
};

export function withConfig(options: Options, { config, env }: SwitchResult): Options {
  const permissionMode = permissionModeOf(config);
  return {
    ...options,
    model: config.model,
    permissionMode,
    // The SDK wants this as a sign of consent, which the check has had.
    ...(permissionMode === "bypassPermissions" && { allowDangerouslySkipPermissions: true }),
    ...(config.maxSteps ? { maxTurns: config.maxSteps } : {}),
    env: { ...(options.env ?? process.env), ...env, ...(config.baseUrl ? { ANTHROPIC_BASE_URL: config.baseUrl } : {}) },
  };
}

export function permissionModeOf(config: Config): PermissionMode {
  const modes = MODES[approvalWithoutSandbox(config)];
  const named = (config.settings as { permissionMode?: unknown } | null | undefined)?.permissionMode;
  return modes.find((mode) => mode === named) ?? modes[0];
}

/** These options set no sandbox, so the agent must ask before it does what the config's sandbox would forbid. */
function approvalWithoutSandbox({ approval, sandbox }: Config): Approval {
  if (sandbox === "readOnly") return "interactive";
  return sandbox === "workspaceWrite" && approval === "yolo" ? "auto" : approval;
}
