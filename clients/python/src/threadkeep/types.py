# Generated from protocol/openrpc.json by generate.py. Do not edit.
"""What the sidecar takes and gives. At run time these are plain dicts."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from typing_extensions import NotRequired, ReadOnly, TypedDict

Approval: TypeAlias = Literal["interactive", "auto", "yolo"]

Sandbox: TypeAlias = Literal["readOnly", "workspaceWrite", "fullAccess"]


class Config(TypedDict):
    """A complete and valid config."""

    approval: Approval
    baseUrl: NotRequired[str | None]
    """An http or https URL without credentials."""
    maxSteps: NotRequired[int | None]
    model: str
    provider: str
    sandbox: NotRequired[Sandbox | None]
    settings: NotRequired[Any]
    """An object of the host's own settings, kept exactly. Keys and tokens are refused."""


SessionId: TypeAlias = str


class ActiveSession(TypedDict):
    """The session that this process last switched to. Both fields are null before the first switch."""

    config: NotRequired[Config | None]
    sessionId: NotRequired[SessionId | None]


class AgentFile(TypedDict):
    agent: str
    isMasked: bool
    """If false, the file still holds the secret."""
    path: str


Format: TypeAlias = Literal[
    "bundle",
    "markdown",
    "html",
    "claude-code",
    "codex",
    "pi",
    "gemini-cli",
    "opencode",
    "qwen-code",
    "copilot-cli",
    "goose",
    "cline",
    "vscode-chat",
    "cursor",
    "agentkit",
    "bobbit",
    "cleveragents",
    "sessions-table",
    "atif",
]


class AgentInfo(TypedDict):
    agent: Format
    """What to pass as `agent` or `format`."""
    canResume: bool
    """Whether `session/resume` can get a session ready for it."""
    installed: bool
    """Whether its executable is on the sidecar's PATH. For an agent that is only read: whether it has a folder."""
    name: str
    """What to show to people."""
    places: list[str]
    """Those of its session folders and databases that exist."""
    program: NotRequired[str | None]
    """Where its executable is."""


class AgentListResult(TypedDict):
    agents: list[AgentInfo]


class Ambiguous(TypedDict):
    candidates: list[str]
    sessionId: SessionId


ApiFormat: TypeAlias = Literal[
    "anthropic-messages",
    "openai-responses",
    "openai-chat",
    "gemini-contents",
    "a2a-1.0",
    "a2a-0.3",
]

EntryId: TypeAlias = str

Hash: TypeAlias = str

ConfigField: TypeAlias = Literal["provider", "model", "approval", "baseUrl", "maxSteps", "sandbox", "settings"]

WarningKind: TypeAlias = Literal[
    "approvalLoosened",
    "sandboxLoosened",
    "configChanged",
    "settingsImported",
    "sandboxMissing",
    "baseUrlDropped",
    "modelKept",
    "folderMissing",
    "cannotResume",
    "busy",
    "mediaMissing",
]


class Warning(TypedDict):
    """Something that a frontend should show, though the call succeeded."""

    field: NotRequired[ConfigField | None]
    """The config field that it is about."""
    kind: WarningKind
    message: str


class AppendResult(TypedDict):
    entryIds: list[EntryId]
    """One for each entry given, in order."""
    head: Hash
    warnings: NotRequired[list[Warning]]


class Repaired(TypedDict):
    sessionId: SessionId
    value: str


class BackfillReport(TypedDict):
    ambiguous: list[Ambiguous]
    """Sessions that several members match. They are left as they are."""
    repaired: list[Repaired]


class BackupResult(TypedDict):
    bytes: int
    path: str


class BindingFilter(TypedDict):
    name: str
    value: NotRequired[str | None]
    """By default, any value will do."""


Bindings: TypeAlias = dict[str, str]


class TextBlock(TypedDict):
    text: str
    type: Literal["text"]


class ThinkingBlock(TypedDict):
    id: NotRequired[str | None]
    """The provider's id for this reasoning, where it needs that back."""
    provider: NotRequired[str | None]
    """Who issued `signature`."""
    redacted: NotRequired[bool]
    """The provider withheld the text, and `signature` holds it encrypted."""
    signature: NotRequired[str | None]
    """Opaque data that only `provider` can check: a signature, or encrypted reasoning."""
    text: str
    type: Literal["thinking"]


class ImageBlock(TypedDict):
    data: NotRequired[str | None]
    """The bytes, in base64."""
    mimeType: NotRequired[str | None]
    name: NotRequired[str | None]
    uri: NotRequired[str | None]
    type: Literal["image"]


class FileBlock(TypedDict):
    data: NotRequired[str | None]
    """The bytes, in base64."""
    mimeType: NotRequired[str | None]
    name: NotRequired[str | None]
    uri: NotRequired[str | None]
    type: Literal["file"]


class JsonBlock(TypedDict):
    type: Literal["json"]
    value: Any


class OpaqueBlock(TypedDict):
    data: Any
    provider: str
    type: Literal["opaque"]


Block: TypeAlias = TextBlock | ThinkingBlock | ImageBlock | FileBlock | JsonBlock | OpaqueBlock

Time: TypeAlias = str


class Branch(TypedDict):
    active: bool
    at: NotRequired[Time | None]
    """The time and the start of its last entry."""
    branchPoint: NotRequired[EntryId | None]
    """The last entry that it shares with the active branch."""
    entryCount: int
    entryId: EntryId
    """Its last entry. Rewind to that to return to the branch."""
    preview: str


class BranchesResult(TypedDict):
    branches: list[Branch]
    """The one with the latest entry first."""
    nextCursor: NotRequired[str | None]


class Capabilities(TypedDict):
    maxMessageBytes: int
    methods: list[str]
    """The methods that can be called now."""


ChangeKind: TypeAlias = Literal["changed", "created", "deleted"]

ChangedField: TypeAlias = Literal[
    "config",
    "cwd",
    "persona",
    "bindings",
    "plans",
    "tags",
    "metadata",
    "checkpoints",
    "parentSessionId",
    "archived",
    "trashedAt",
    "entries",
    "usage",
    "title",
]


class SessionChange(TypedDict):
    client: NotRequired[str | None]
    """The name of the client that made the change. It is absent if several did, or if none is known."""
    fields: list[ChangedField]
    """What has changed. It is empty if the session was only used."""
    head: NotRequired[Hash | None]
    """The session's head now, unless it is gone."""
    kind: ChangeKind
    sessionId: SessionId


class Changes(TypedDict):
    """What has happened since the last notification. Each session is named once."""

    changes: list[SessionChange]
    overflowed: bool
    """The client fell so far behind that earlier changes are missing. It should list the sessions again."""


class StoredConfig(TypedDict):
    """A config as it is stored. An imported one may lack a field or hold a wrong value in it; `session/switch`
    returns the checked form.
    """

    approval: NotRequired[Any]
    baseUrl: NotRequired[Any]
    maxSteps: NotRequired[Any]
    model: NotRequired[Any]
    provider: NotRequired[Any]
    sandbox: NotRequired[Any]
    settings: NotRequired[Any]


class Checkpoint(TypedDict):
    config: NotRequired[StoredConfig | None]
    """Null leaves the config as it is on a restore."""
    createdAt: Time
    entryId: NotRequired[EntryId | None]
    """The last entry of its branch; null if that was empty."""
    name: str
    """Unique within its session."""
    windowStart: NotRequired[int | None]
    """Where its window starts, if that does not follow from its branch's anchors."""


class CheckpointResult(TypedDict):
    checkpoint: Checkpoint


class CheckpointsResult(TypedDict):
    checkpoints: list[Checkpoint]
    """Oldest first."""


Content: TypeAlias = str | list[Block]

Decision: TypeAlias = Literal["allow", "deny"]

Dimension: TypeAlias = Literal["day", "cwd", "model", "agent"]

Empty: TypeAlias = dict[str, Any]

Role: TypeAlias = Literal["user", "assistant", "system", "developer"]

Usd: TypeAlias = float


class Usage(TypedDict):
    """What one model request used."""

    agent: NotRequired[str | None]
    """The agent that made the request, if the session was carried to it."""
    cacheReadTokens: NotRequired[int | None]
    cacheWrite1hTokens: NotRequired[int | None]
    """How many of the cache writes are kept for an hour, which costs more."""
    cacheWriteTokens: NotRequired[int | None]
    costUsd: NotRequired[Usd | None]
    """If absent, the cost is estimated from list prices."""
    inputTokens: NotRequired[int | None]
    """Input tokens, without the cached ones."""
    model: NotRequired[str | None]
    """The model that answered, if it may differ from the session's."""
    outputTokens: NotRequired[int | None]
    reasoningTokens: NotRequired[int | None]
    """How many of the output tokens were reasoning."""
    replyId: NotRequired[str | None]
    """The provider's id for the reply. If several sessions hold that reply, `usage/totals` counts it once."""


class MessageEntry(TypedDict):
    content: Content
    kind: Literal["message"]
    role: Role
    synthetic: NotRequired[bool]
    """No person wrote it: injected context, a command's output, a subagent's task."""
    at: NotRequired[Time | None]
    """When it happened. An append fills in the current time."""
    excluded: NotRequired[bool]
    """Kept in the history, but left out of every window."""
    id: NotRequired[EntryId | None]
    """Generated if absent. Give one to make a retry safe."""
    messageId: NotRequired[str | None]
    """The caller's name for the message that it is a part of."""
    meta: NotRequired[Any]
    """The caller's own data, kept exactly."""
    partial: NotRequired[bool]
    """It is still being streamed, and `session/revise` can replace it."""
    pinned: NotRequired[bool]
    """It comes first in every later window, whatever a handoff keeps."""
    providerOptions: NotRequired[dict[str, dict[str, Any]] | None]
    """For each provider, fields that go back to it with this entry."""
    turnId: NotRequired[str | None]
    """The caller's name for the turn that it belongs to."""
    usage: NotRequired[Usage | None]


class ToolCallEntry(TypedDict):
    callId: str
    input: Any
    kind: Literal["toolCall"]
    name: str
    at: NotRequired[Time | None]
    """When it happened. An append fills in the current time."""
    excluded: NotRequired[bool]
    """Kept in the history, but left out of every window."""
    id: NotRequired[EntryId | None]
    """Generated if absent. Give one to make a retry safe."""
    messageId: NotRequired[str | None]
    """The caller's name for the message that it is a part of."""
    meta: NotRequired[Any]
    """The caller's own data, kept exactly."""
    partial: NotRequired[bool]
    """It is still being streamed, and `session/revise` can replace it."""
    pinned: NotRequired[bool]
    """It comes first in every later window, whatever a handoff keeps."""
    providerOptions: NotRequired[dict[str, dict[str, Any]] | None]
    """For each provider, fields that go back to it with this entry."""
    turnId: NotRequired[str | None]
    """The caller's name for the turn that it belongs to."""
    usage: NotRequired[Usage | None]


ToolOutput: TypeAlias = Content | dict[str, Any]


class ToolResultEntry(TypedDict):
    callId: str
    content: ToolOutput
    isError: NotRequired[bool | None]
    kind: Literal["toolResult"]
    at: NotRequired[Time | None]
    """When it happened. An append fills in the current time."""
    excluded: NotRequired[bool]
    """Kept in the history, but left out of every window."""
    id: NotRequired[EntryId | None]
    """Generated if absent. Give one to make a retry safe."""
    messageId: NotRequired[str | None]
    """The caller's name for the message that it is a part of."""
    meta: NotRequired[Any]
    """The caller's own data, kept exactly."""
    partial: NotRequired[bool]
    """It is still being streamed, and `session/revise` can replace it."""
    pinned: NotRequired[bool]
    """It comes first in every later window, whatever a handoff keeps."""
    providerOptions: NotRequired[dict[str, dict[str, Any]] | None]
    """For each provider, fields that go back to it with this entry."""
    turnId: NotRequired[str | None]
    """The caller's name for the turn that it belongs to."""
    usage: NotRequired[Usage | None]


class ApprovalEntry(TypedDict):
    callId: str
    decision: NotRequired[Decision | None]
    kind: Literal["approval"]
    reason: NotRequired[str | None]
    at: NotRequired[Time | None]
    """When it happened. An append fills in the current time."""
    excluded: NotRequired[bool]
    """Kept in the history, but left out of every window."""
    id: NotRequired[EntryId | None]
    """Generated if absent. Give one to make a retry safe."""
    messageId: NotRequired[str | None]
    """The caller's name for the message that it is a part of."""
    meta: NotRequired[Any]
    """The caller's own data, kept exactly."""
    partial: NotRequired[bool]
    """It is still being streamed, and `session/revise` can replace it."""
    pinned: NotRequired[bool]
    """It comes first in every later window, whatever a handoff keeps."""
    providerOptions: NotRequired[dict[str, dict[str, Any]] | None]
    """For each provider, fields that go back to it with this entry."""
    turnId: NotRequired[str | None]
    """The caller's name for the turn that it belongs to."""
    usage: NotRequired[Usage | None]


class AnchorEntry(TypedDict):
    anchorType: str
    content: Content
    kind: Literal["anchor"]
    keepFrom: NotRequired[EntryId]
    """This entry and all after it stay."""
    keep: NotRequired[list[EntryId]]
    """These entries stay, in this order. The anchor's own id places its summary."""
    at: NotRequired[Time | None]
    """When it happened. An append fills in the current time."""
    excluded: NotRequired[bool]
    """Kept in the history, but left out of every window."""
    id: NotRequired[EntryId | None]
    """Generated if absent. Give one to make a retry safe."""
    messageId: NotRequired[str | None]
    """The caller's name for the message that it is a part of."""
    meta: NotRequired[Any]
    """The caller's own data, kept exactly."""
    partial: NotRequired[bool]
    """It is still being streamed, and `session/revise` can replace it."""
    pinned: NotRequired[bool]
    """It comes first in every later window, whatever a handoff keeps."""
    providerOptions: NotRequired[dict[str, dict[str, Any]] | None]
    """For each provider, fields that go back to it with this entry."""
    turnId: NotRequired[str | None]
    """The caller's name for the turn that it belongs to."""
    usage: NotRequired[Usage | None]


class EventEntry(TypedDict):
    data: NotRequired[Any]
    kind: Literal["event"]
    name: str
    at: NotRequired[Time | None]
    """When it happened. An append fills in the current time."""
    excluded: NotRequired[bool]
    """Kept in the history, but left out of every window."""
    id: NotRequired[EntryId | None]
    """Generated if absent. Give one to make a retry safe."""
    messageId: NotRequired[str | None]
    """The caller's name for the message that it is a part of."""
    meta: NotRequired[Any]
    """The caller's own data, kept exactly."""
    partial: NotRequired[bool]
    """It is still being streamed, and `session/revise` can replace it."""
    pinned: NotRequired[bool]
    """It comes first in every later window, whatever a handoff keeps."""
    providerOptions: NotRequired[dict[str, dict[str, Any]] | None]
    """For each provider, fields that go back to it with this entry."""
    turnId: NotRequired[str | None]
    """The caller's name for the turn that it belongs to."""
    usage: NotRequired[Usage | None]


Entry: TypeAlias = MessageEntry | ToolCallEntry | ToolResultEntry | ApprovalEntry | AnchorEntry | EventEntry


class EntriesResult(TypedDict):
    entries: list[Entry]
    """The active branch, oldest first."""
    nextCursor: NotRequired[str | None]
    previousCursor: NotRequired[str | None]
    """With `around`: the cursor for the pages before this one, which go backwards. Absent if there are none."""


class EntryIdHolder(TypedDict):
    entryId: EntryId
    sessionId: SessionId


class AttributeHolder(TypedDict):
    attribute: str
    sessionId: SessionId


class SourceHolder(TypedDict):
    source: str
    sessionId: SessionId


Holder: TypeAlias = EntryIdHolder | AttributeHolder | SourceHolder


class EraseResult(TypedDict):
    alsoIn: list[Holder]
    """What else holds the secret, and is still there."""
    sessionIds: list[SessionId]
    """The sessions that had the entry: the one named, and any with the same entry id and body, as forks have."""
    sourcesDropped: list[SessionId]
    """The sessions whose kept sources are gone, so that they no longer go back to their agent byte for byte."""


class EraseSecretResult(TypedDict):
    agentFiles: list[AgentFile]
    """The agents' own files that held it."""
    sessionIds: list[SessionId]
    """The sessions that held it, subagents and the trash included."""
    warnings: list[str]
    """Where it may still be, because something could not be searched or masked."""


ErrorKind: TypeAlias = Literal[
    "methodNotFound",
    "cancelled",
    "notFound",
    "importFailed",
    "exportFailed",
    "tooLarge",
    "parseError",
    "invalidRequest",
    "invalidParams",
    "notInitialized",
    "internal",
    "invalidConfig",
    "consentRequired",
    "missingBinding",
    "conflict",
    "busy",
    "storage",
    "remote",
    "syncFailed",
    "invalidSettings",
    "schemaTooNew",
]

ProblemCode: TypeAlias = Literal[
    "tooLarge",
    "missing",
    "invalid",
    "unknownProvider",
    "notOffered",
    "aboveMaximum",
    "holdsCredential",
    "needsConsent",
    "folderMissing",
    "unreadable",
    "unrecognised",
    "damaged",
    "unfinished",
    "conflict",
    "refused",
]


class FieldProblem(TypedDict):
    """One field at fault."""

    code: ProblemCode
    field: str
    message: str
    value: NotRequired[str | None]
    """With `needsConsent`: the value to ask the user about."""


class FileProblem(TypedDict):
    code: ProblemCode
    line: NotRequired[int | None]
    """Counted from 1."""
    message: str
    path: str


class SessionProblem(TypedDict):
    code: ProblemCode
    message: str
    sessionId: SessionId


Shelf: TypeAlias = Literal["active", "archived", "trashed"]

ImportStatus: TypeAlias = Literal["created", "unchanged", "extended", "forked"]


class Imported(TypedDict):
    format: str
    healed: NotRequired[bool]
    """It was damaged in the store, and this copy has made it whole again or filled some of its gaps."""
    nativeId: str
    """The session's id in the file that it came from."""
    reread: NotRequired[bool]
    """A newer reader has read its files again, and made other records of them."""
    restored: NotRequired[bool]
    """Its agent went on with it, so it has come back from the trash or from a purge."""
    sessionId: SessionId
    shelf: NotRequired[Shelf | None]
    """Present if it is archived or in the trash, where lists do not show it unasked."""
    status: ImportStatus
    subagentCount: int
    unknownRecords: NotRequired[dict[str, int]]
    """How many records of each unknown type were seen. They are kept in the source."""


class Skipped(TypedDict):
    path: str
    reason: str


class FormatWarning(TypedDict):
    """Files, tables or records of an agent's that no reader knows."""

    agent: str
    message: str
    path: str
    """Where they are, or one of them."""
    version: NotRequired[str | None]
    """The agent's version, by what it wrote or else by what is installed. Null if neither tells."""


SyncStatus: TypeAlias = Literal["created", "extended", "forked", "purged", "trashed", "kept"]


class Synced(TypedDict):
    forkId: NotRequired[SessionId | None]
    """With `forked`: the session that holds this machine's continuation."""
    sessionId: SessionId
    status: SyncStatus


class Waiting(TypedDict):
    fileCount: int
    """Files that are cut short or damaged."""
    sessionCount: int
    """Sessions with a change that builds on a file which has not arrived."""


class ErrorData(TypedDict):
    """The `data` of every error."""

    kind: ReadOnly[ErrorKind]
    problems: ReadOnly[NotRequired[list[FieldProblem] | list[FileProblem] | list[SessionProblem]]]
    backfill: ReadOnly[NotRequired[BackfillReport | None]]
    """Present if `backfill` was asked for."""
    sessions: ReadOnly[NotRequired[list[Imported]]]
    """The sessions that are in the store now. Subagents are counted with their parent."""
    skipped: ReadOnly[NotRequired[list[Skipped]]]
    warnings: ReadOnly[NotRequired[list[FormatWarning]]]
    """For the agents' own folders: what they hold that this version cannot read."""
    erasureCount: ReadOnly[NotRequired[int]]
    """How many erased bodies and secrets one side learnt of from the other."""
    pulled: ReadOnly[NotRequired[list[Synced]]]
    """The sessions that changed here, subagents included."""
    pushed: ReadOnly[NotRequired[list[Synced]]]
    """The sessions that changed on the remote."""
    waiting: ReadOnly[NotRequired[Waiting | None]]
    """What a folder has only a part of so far. It is no failure: a later call finds it whole."""
    head: ReadOnly[NotRequired[Hash]]
    """The session's actual head."""
    requiredVersion: ReadOnly[NotRequired[int]]
    """The oldest schema version that may use the database."""
    supportedVersion: ReadOnly[NotRequired[int]]
    """The schema version of this Threadkeep."""


class SecretCount(TypedDict):
    """How many different secrets of one kind there seem to be."""

    count: int
    rule: str


class Redaction(TypedDict):
    """Credentials of one kind that were masked in one place."""

    count: int
    entryId: NotRequired[EntryId | None]
    field: str
    """The field of that entry, or else of the session."""
    rule: str
    sessionId: SessionId
    """The stored session that holds them."""


class ResumeCommand(TypedDict):
    """How to go on with an exported session in its agent."""

    commands: list[list[str]]
    """Each program with its arguments, to be run in order."""
    cwd: NotRequired[str | None]
    """The folder to run it in."""
    shell: str
    """The same as one line, quoted for a POSIX shell."""


class Size(TypedDict):
    """How much of a model's context a conversation takes."""

    limit: NotRequired[int | None]
    """What it was fitted into. Null if there was no limit."""
    tokens: int
    """An estimate."""


class ExportResult(TypedDict):
    content: NotRequired[str | None]
    """The file, for an inline export."""
    files: list[str]
    """What was written, the main file first."""
    likelySecrets: NotRequired[list[SecretCount] | None]
    """Without `redact`: a warning that the export seems to hold these secrets. Absent if none was found."""
    losses: list[str]
    """What the format could not hold."""
    nativeId: NotRequired[str | None]
    """For an agent's format: the id under which that agent knows the session."""
    notableLosses: NotRequired[list[str] | None]
    """For an agent's format: those of `losses` that a person can act on."""
    redactions: NotRequired[list[Redaction] | None]
    """With `redact`: what was masked, and where."""
    resume: NotRequired[ResumeCommand | None]
    size: NotRequired[Size | None]
    """For an agent's format."""


class ForkOrigin(TypedDict):
    """The session that a fork came from."""

    entryId: NotRequired[EntryId | None]
    """The last entry that both share, if that is known."""
    sessionId: SessionId


ValueOrigin: TypeAlias = Literal["saved", "imported", "override"]


class Totals(TypedDict):
    """A sum of usage."""

    cacheReadTokens: int
    cacheWrite1hTokens: NotRequired[int]
    """How many of the cache writes are kept for an hour, if any are known to be."""
    cacheWriteTokens: int
    costEstimated: NotRequired[bool]
    """Some of the cost was estimated from list prices."""
    costIncomplete: NotRequired[bool]
    """Some tokens have no known price, so the true cost is higher."""
    costUsd: NotRequired[float | None]
    """Null if tokens were used and none of them has a known price."""
    inputTokens: int
    """Input tokens, without the cached ones."""
    outputTokens: int
    reasoningTokens: NotRequired[int]
    """How many of the output tokens were reasoning, if any are known to be."""


class Origin(TypedDict):
    """Where an imported session was written."""

    format: str
    nativeId: str


class Plan(TypedDict):
    """A plan that the session works on."""

    phase: NotRequired[str | None]
    planId: str
    state: NotRequired[str | None]


class Session(TypedDict):
    """A session without its entries. It holds no local state, so every copy of it reads the same."""

    archived: bool
    bindings: Bindings
    client: NotRequired[str | None]
    """The name of the client that created it."""
    config: NotRequired[StoredConfig | None]
    createdAt: Time
    cwd: NotRequired[str | None]
    displayTitle: NotRequired[str | None]
    """What to call it in a list: `title`, else the agent's own title, else the first prompt's start."""
    entryCount: int
    """How many entries the active branch has."""
    forkedFrom: NotRequired[ForkOrigin | None]
    head: Hash
    """The hash of the log's last record. Two copies with the same head have the same log."""
    inheritedUsage: NotRequired[Totals | None]
    """For a fork: what its copied history had used. If the agent had lost the original, that is in `usage` instead."""
    metadata: NotRequired[Any]
    origin: NotRequired[Origin | None]
    parentSessionId: NotRequired[SessionId | None]
    """For a subagent: the session that started it."""
    persona: NotRequired[str | None]
    plans: list[Plan]
    preview: NotRequired[str | None]
    """The start of the message that was added last, on any branch."""
    promptCount: int
    """How many messages a person sent, on any branch."""
    redacted: NotRequired[bool]
    """It came from a redacted export, so masks stand for its credentials."""
    sessionId: SessionId
    tags: list[str]
    title: NotRequired[str | None]
    """The title that a person gave."""
    trashedAt: NotRequired[Time | None]
    """When it was deleted, if it is in the trash."""
    updatedAt: Time
    usage: Totals
    """What this session used itself."""


class PendingApproval(TypedDict):
    """A tool call that waits for approval."""

    callId: str
    entryId: NotRequired[EntryId | None]
    """The `approval` entry that asked."""
    input: Any
    name: str
    reason: NotRequired[str | None]


RepairKind: TypeAlias = Literal[
    "interruptedCall",
    "strayResult",
    "movedResult",
    "emptyBlock",
    "droppedReasoning",
    "movedReasoning",
    "renamedCall",
    "wrappedInput",
    "replacedMedia",
    "addedPrompt",
    "deniedCall",
    "waitingCall",
    "droppedProviderData",
    "droppedSystemMessage",
    "shortened",
    "droppedTurns",
    "relabelledImage",
    "scaledImage",
    "unreadableSummary",
]


class Repair(TypedDict):
    """A way in which a replay differs from the log."""

    entryId: NotRequired[EntryId | None]
    kind: RepairKind


class WindowResult(TypedDict):
    """What a model gets on resume: `entries`, or with a `format`, `messages` and `repairs`."""

    entries: NotRequired[list[Entry] | None]
    """Present unless a `format` was given."""
    messages: NotRequired[list[Any] | None]
    """With a `format`: the request's `messages`, its `input` for `openai-responses`, its `contents` for `gemini-
    contents`, or A2A Messages.
    """
    nextCursor: NotRequired[str | None]
    pendingApprovals: NotRequired[list[PendingApproval] | None]
    """The calls that wait for approval. It is on the first page, if the window has any `approval` entry."""
    repairs: NotRequired[list[Repair] | None]
    """With a `format` or `maxTokens`: how the window differs from the stored log."""
    request: NotRequired[Any]
    """With an A2A format: a request whose message holds a transcript. Add the next prompt to its parts."""
    size: NotRequired[Size | None]
    """With `maxTokens`: the size of all pages together."""
    system: NotRequired[list[Any] | None]
    """With `anthropic-messages`: the request's `system` blocks. With `gemini-contents`: the parts of
    `systemInstruction`.
    """
    task: NotRequired[Any]
    """With an A2A format: a Task whose `history` is `messages`."""
    windowStart: int
    """The position in `session/entries` of the window's earliest entry."""


class FormattedSwitchResult(TypedDict):
    """The result of a switch with a `format`."""

    config: Config
    env: dict[str, str]
    """The session's id and bindings, as variables for the agent's process."""
    localCwd: NotRequired[str | None]
    """Where the session's folder is on this machine, if that is not its `cwd`."""
    origins: dict[str, ValueOrigin]
    """Where each field of `config` came from."""
    session: Session
    warnings: list[Warning]
    window: WindowResult
    """The window's first page."""


class Fragment(TypedDict):
    """One entry as HTML. A tool call includes its result."""

    entryIds: list[EntryId]
    """The entry, and then its result if it has one."""
    html: str
    isShortened: NotRequired[bool]
    """It is too large to show whole. `session/entries` has all of it."""


class MatchRange(TypedDict):
    """A match within a snippet, counted in Unicode code points. `end` is exclusive."""

    end: int
    start: int


Relation: TypeAlias = Literal["changed", "read", "committed", "likelyCommitted"]

Speaker: TypeAlias = Literal["user", "assistant", "tool", "system"]


class Hit(TypedDict):
    agent: NotRequired[str | None]
    """The format that the session was imported from."""
    at: NotRequired[Time | None]
    cwd: NotRequired[str | None]
    """The folder of the session's project."""
    displayTitle: NotRequired[str | None]
    entryId: EntryId
    matches: list[MatchRange]
    parentSessionId: NotRequired[SessionId | None]
    """Set if the session is a subagent."""
    relation: NotRequired[Relation | None]
    """Only in a search for a `file` or a `commit`."""
    role: Speaker
    sessionId: SessionId
    snippet: str
    """Plain text on one line, around the first match, or around the best place for a question. `…` marks a cut."""


class HostProvider(TypedDict):
    canResume: NotRequired[bool | None]
    """False adds a warning to each switch to this provider."""
    id: str
    models: NotRequired[list[str] | None]
    """If any are given, no other model is accepted."""


class Host(TypedDict):
    """What the host can run. Every restored config is checked against it."""

    confirm: NotRequired[list[ConfigField] | None]
    """The fields for which an unexpected value is `consentRequired`, and not only a warning."""
    envPrefix: NotRequired[str | None]
    """Starts the name of each variable in a switch's `env`. The default is `THREADKEEP_`."""
    maxApproval: NotRequired[Approval | None]
    maxSandbox: NotRequired[Sandbox | None]
    providers: NotRequired[list[HostProvider] | None]
    """If any are given, they replace the built-in list."""


class ImportReport(TypedDict):
    backfill: NotRequired[BackfillReport | None]
    """Present if `backfill` was asked for."""
    problems: list[FileProblem]
    """Damage that was bridged, and in a failed import whatever could not be read."""
    sessions: list[Imported]
    """The sessions that are in the store now. Subagents are counted with their parent."""
    skipped: list[Skipped]
    warnings: NotRequired[list[FormatWarning]]
    """For the agents' own folders: what they hold that this version cannot read."""


class ProgramInfo(TypedDict):
    name: str
    version: NotRequired[str | None]


class InitializeResult(TypedDict):
    capabilities: Capabilities
    lastSessionId: NotRequired[SessionId | None]
    """The session that this client last switched to in this workspace. It is offered, not made active."""
    protocolVersion: int
    serverInfo: ProgramInfo


class ListResult(TypedDict):
    nextCursor: NotRequired[str | None]
    sessions: list[Session]
    """Last used first, as of the first page."""


class ListedSource(TypedDict):
    hash: Hash
    """It changes with the lines."""
    lastUsed: Time
    """When the session was last appended to or otherwise used."""
    nativeId: str
    sessionId: SessionId
    subpath: NotRequired[str | None]


class Media(TypedDict):
    """An image or a file, by value or by reference."""

    data: NotRequired[str | None]
    """The bytes, in base64."""
    mimeType: NotRequired[str | None]
    name: NotRequired[str | None]
    uri: NotRequired[str | None]


class Member(TypedDict):
    """Somebody whom sessions are bound to, such as a staff member."""

    cwd: NotRequired[str | None]
    id: str
    """The binding's value."""
    name: str
    worktree: NotRequired[str | None]


class Overrides(TypedDict):
    """Repairs to a stored config. An absent field stays, and null clears it."""

    approval: NotRequired[Approval | None]
    baseUrl: NotRequired[str | None]
    maxSteps: NotRequired[int | None]
    model: NotRequired[str | None]
    provider: NotRequired[str | None]
    sandbox: NotRequired[Sandbox | None]
    settings: NotRequired[Any]


class PatchResult(TypedDict):
    session: Session
    warnings: NotRequired[list[Warning]]


class Relocated(TypedDict):
    cwd: str
    """Its new folder on this machine."""
    sessionId: SessionId


class RelocateResult(TypedDict):
    sessions: list[Relocated]


class RemoteSession(TypedDict):
    """What can be known of a remote session without pulling it."""

    cwd: NotRequired[str | None]
    displayTitle: NotRequired[str | None]
    head: Hash
    origin: NotRequired[Origin | None]
    promptCount: int
    pushedBy: str
    """Who last pushed it: the database role, or in a folder the name of the machine."""
    sessionId: SessionId
    shelf: Shelf
    updatedAt: Time


class RemoteListResult(TypedDict):
    nextCursor: NotRequired[str | None]
    sessions: list[RemoteSession]
    """Without subagents."""


RemoteUrl: TypeAlias = str


class Removed(TypedDict):
    displayTitle: NotRequired[str | None]
    sessionId: SessionId
    updatedAt: Time


class RemovalResult(TypedDict):
    freedBytes: int
    """How much smaller the database has become."""
    sessions: list[Removed]
    """What was removed, or in a preview would be. Subagents go with their parent."""


class RenderResult(TypedDict):
    earlierCount: int
    """How many entries come before this part."""
    fragments: list[Fragment]
    """Oldest first."""
    header: str
    """The session's title, facts and subagents, as HTML."""
    isActiveBranch: bool
    """False if `around` is on a branch that a rewind has left. The part and the counts then cover only what was
    left.
    """
    laterCount: int
    """How many entries come after it."""
    linkedSessionIds: list[SessionId]
    """A link to `#session-N` means the session at index N here. The first is this one, and the others are its
    subagents.
    """
    session: Session
    style: str
    """The style sheet of the HTML export."""


class ResumeResult(TypedDict):
    """How to start the agent, which now has the session."""

    agent: Format
    env: dict[str, str]
    """Variables for the agent's process: the session's id, its bindings, and any that the agent itself needs."""
    files: list[str]
    """What was written, the main file first. Nothing, if the agent had the session already."""
    losses: list[str]
    """What the agent's format could not hold."""
    nativeId: str
    """The id under which the agent knows the session."""
    notableLosses: list[str]
    """Those of `losses` that a person can act on."""
    resume: ResumeCommand
    sessionId: SessionId
    """With `atEntryId`, the fork's."""
    size: Size
    warnings: list[str]


class ReviseResult(TypedDict):
    head: Hash
    """It moves only when the entry is finished."""
    warnings: NotRequired[list[Warning]]


class WindowPage(TypedDict):
    """A page of the entries that a model gets on resume."""

    entries: list[Entry]
    nextCursor: NotRequired[str | None]
    pendingApprovals: NotRequired[list[PendingApproval] | None]
    """The calls that wait for approval. It is on the first page, if the window has any `approval` entry."""
    windowStart: int
    """The position in `session/entries` of the window's earliest entry."""


class RewindResult(TypedDict):
    session: Session
    warnings: list[Warning]
    window: WindowPage
    """The window's first page."""


SearchMatch: TypeAlias = Literal["all", "best"]

SearchOrder: TypeAlias = Literal["relevance", "recency"]


class SearchResult(TypedDict):
    hits: list[Hit]
    nextCursor: NotRequired[str | None]


class SessionPatch(TypedDict):
    """The params of `session/patch`, without the session's id."""

    bindings: NotRequired[Mapping[str, str | None] | None]
    """With `merge`, a null value removes that binding."""
    config: NotRequired[Config | Overrides | None]
    cwd: NotRequired[str | None]
    merge: NotRequired[bool | None]
    """Merge `bindings`, `metadata` and `config` by key, as in RFC 7386."""
    metadata: NotRequired[Any]
    persona: NotRequired[str | None]
    plans: NotRequired[list[Plan] | None]
    tags: NotRequired[list[str] | None]
    title: NotRequired[str | None]


class SessionResult(TypedDict):
    session: Session


class SourceAppendResult(TypedDict):
    appended: int
    """How many of the lines were added."""
    sessionId: SessionId
    """The session that the key names. It exists once it has a line."""


class SourceKey(TypedDict):
    """Names one transcript as its agent does."""

    format: Format
    """An agent that keeps a session as one file of lines."""
    nativeId: str
    project: str
    """The name of the project's folder among the agent's files."""
    subpath: NotRequired[str | None]
    """A subagent's path below its session, such as `subagents/agent-1`. Absent for the main transcript."""


class SourceListResult(TypedDict):
    nextCursor: NotRequired[str | None]
    sources: list[ListedSource]
    """In the order of their file names, imported and moved ones included."""


class SourceReadResult(TypedDict):
    lines: list[Any]
    """Oldest first. An imported file's damaged lines are left out."""
    nextCursor: NotRequired[str | None]
    sessionId: NotRequired[SessionId | None]
    """Null if the key has no lines, or its session is in the trash."""


class SourceWindowResult(TypedDict):
    isKept: bool
    """If false, the first append to `key` must begin with `lines`."""
    key: SourceKey
    """Where the lines that follow these are to be appended."""
    lines: list[Any]
    nextCursor: NotRequired[str | None]
    sessionId: NotRequired[SessionId | None]
    """Null if the key names no session, or one in the trash."""


class SpaceResult(TypedDict):
    """What the parts leave of `totalBytes` is tables and their indexes."""

    entryBytes: int
    """Compressed. A long string that an entry shares with a source counts in both."""
    freeBytes: int
    """Unused, and given back by a purge."""
    path: str
    searchIndexBytes: int
    sessionCount: int
    """Subagents and the trash included."""
    sourceBytes: int
    totalBytes: int


class StoreProblem(TypedDict):
    message: str
    sessionId: NotRequired[SessionId | None]
    """Null for the file as a whole."""


class SwitchResult(TypedDict):
    config: Config
    env: dict[str, str]
    """The session's id and bindings, as variables for the agent's process."""
    localCwd: NotRequired[str | None]
    """Where the session's folder is on this machine, if that is not its `cwd`."""
    origins: dict[str, ValueOrigin]
    """Where each field of `config` came from."""
    session: Session
    warnings: list[Warning]
    window: WindowPage
    """The window's first page."""


class SyncReport(TypedDict):
    erasureCount: int
    """How many erased bodies and secrets one side learnt of from the other."""
    problems: list[SessionProblem]
    """In a failed call, the sessions that could not be moved."""
    pulled: list[Synced]
    """The sessions that changed here, subagents included."""
    pushed: list[Synced]
    """The sessions that changed on the remote."""
    waiting: NotRequired[Waiting | None]
    """What a folder has only a part of so far. It is no failure: a later call finds it whole."""


class Thinking(TypedDict):
    """A model's reasoning."""

    id: NotRequired[str | None]
    """The provider's id for this reasoning, where it needs that back."""
    provider: NotRequired[str | None]
    """Who issued `signature`."""
    redacted: NotRequired[bool]
    """The provider withheld the text, and `signature` holds it encrypted."""
    signature: NotRequired[str | None]
    """Opaque data that only `provider` can check: a signature, or encrypted reasoning."""
    text: str


class UsageGroup(TypedDict):
    """A key is null if it is not grouped by, or not known."""

    agent: NotRequired[str | None]
    cwd: NotRequired[str | None]
    day: NotRequired[str | None]
    model: NotRequired[str | None]
    usage: Totals


class TotalsResult(TypedDict):
    groups: list[UsageGroup]
    """In the order of their keys."""
    total: Totals


class UpdateHostResult(TypedDict):
    problems: list[FieldProblem]
    """What the new host cannot run of the active config. The session stays active; switch again to repair it."""


class UpkeepResult(TypedDict):
    problems: list[StoreProblem]
    """What is wrong. After a rebuild it is what that could not repair."""
    sessionCount: int
    """How many sessions were gone through, subagents included."""


class AgentImportParams(TypedDict):
    agent: NotRequired[Format | None]
    """By default, every agent."""


class CheckpointCreateParams(TypedDict):
    name: str
    session_id: SessionId
    window_start: NotRequired[int | None]
    """Where its window starts, if not where the session's does now."""


class CheckpointDeleteParams(TypedDict):
    name: str
    session_id: SessionId


class CheckpointListParams(TypedDict):
    session_id: SessionId


class CheckpointRestoreParams(TypedDict):
    name: str
    session_id: SessionId
    accept: NotRequired[list[ConfigField] | None]
    expected_head: NotRequired[Hash | None]
    overrides: NotRequired[Overrides | None]
    """As in `session/switch`."""


class HostUpdateParams(TypedDict):
    host: Host
    """It replaces all that was declared before."""


class ProjectRelocateParams(TypedDict):
    from_: str
    """The old folder, however it is spelled. Sessions in folders below it move too."""
    to: str
    dry_run: NotRequired[bool | None]
    """Answer, but change nothing."""


class RemoteListParams(TypedDict):
    cursor: NotRequired[str | None]
    cwd: NotRequired[str | None]
    """The project's folder, on this machine, or as its sessions have it."""
    limit: NotRequired[int | None]
    """The default is 100."""
    remote: NotRequired[RemoteUrl | None]
    """By default, `remote` in `config.toml`."""
    shelves: NotRequired[list[Shelf] | None]
    """The default is `['active']`."""


class RemotePullParams(TypedDict):
    cwd: NotRequired[str | None]
    """Only the sessions of this project."""
    remote: NotRequired[RemoteUrl | None]
    """By default, `remote` in `config.toml`."""
    session_id: NotRequired[SessionId | None]
    """Only this session, with its parent and its subagents."""


class RemotePushParams(TypedDict):
    cwd: NotRequired[str | None]
    """Only the sessions of this project."""
    remote: NotRequired[RemoteUrl | None]
    """By default, `remote` in `config.toml`."""
    session_id: NotRequired[SessionId | None]
    """Only this session, with its parent and its subagents."""


class RemoteSyncParams(TypedDict):
    cwd: NotRequired[str | None]
    """Only the sessions of this project."""
    remote: NotRequired[RemoteUrl | None]
    """By default, `remote` in `config.toml`."""
    session_id: NotRequired[SessionId | None]
    """Only this session, with its parent and its subagents."""


class SessionAppendParams(TypedDict):
    entries: list[Entry]
    session_id: SessionId
    expected_head: NotRequired[Hash | None]
    """Refuse with `conflict` unless this is the session's head. A pure retry is not refused."""
    patch: NotRequired[SessionPatch | None]
    """Applied in the same transaction, before the entries. A pure retry does not apply it again."""


class SessionArchiveParams(TypedDict):
    session_id: SessionId
    archived: NotRequired[bool | None]
    """False brings it back into the lists. The default is true."""


class SessionBackfillParams(TypedDict):
    binding: str
    """The binding's name, such as `staffId`."""
    registry: list[Member]
    """A session gets a member's id if its title is that member's name and its worktree or folder is that member's."""
    dry_run: NotRequired[bool | None]
    """Answer, but change nothing."""


class SessionBranchesParams(TypedDict):
    session_id: SessionId
    cursor: NotRequired[str | None]
    limit: NotRequired[int | None]
    """The default is 100."""


class SessionCreateParams(TypedDict):
    bindings: NotRequired[Bindings | None]
    config: NotRequired[Config | None]
    cwd: NotRequired[str | None]
    """The project's folder."""
    metadata: NotRequired[Any]
    """The caller's own data, kept exactly."""
    parent_session_id: NotRequired[SessionId | None]
    """Makes it a subagent of that session."""
    persona: NotRequired[str | None]
    plans: NotRequired[list[Plan] | None]
    session_id: NotRequired[SessionId | None]
    """Generated if absent."""
    tags: NotRequired[list[str] | None]
    title: NotRequired[str | None]


class SessionDeleteParams(TypedDict):
    session_id: SessionId


class SessionEntriesParams(TypedDict):
    session_id: SessionId
    after: NotRequired[EntryId | None]
    """Start with the entry after this one."""
    around: NotRequired[EntryId | None]
    """Start with a page that has this entry in its middle."""
    cursor: NotRequired[str | None]
    from_end: NotRequired[bool | None]
    """Start with the last page, and go backwards. Each page is still oldest first."""
    limit: NotRequired[int | None]
    """By default, as many as fit on a page."""


class SessionEraseParams(TypedDict):
    entry_id: EntryId
    session_id: SessionId
    secret: NotRequired[str | None]
    """The secret, to look for elsewhere; kept sources that hold it are dropped. By default the entry's texts, and
    the words in them that look like keys, are looked for, and sources that hold them are only named.
    """


class SessionExcludeParams(TypedDict):
    entry_ids: list[EntryId]
    session_id: SessionId
    excluded: NotRequired[bool | None]
    """False puts them back. The default is true."""


class SessionExportParams(TypedDict):
    session_id: SessionId
    cwd: NotRequired[str | None]
    """For an agent's format: the absolute project folder to resume in, if not the session's own."""
    format: NotRequired[Format | None]
    """The default is `bundle`."""
    inline: NotRequired[bool | None]
    """Return the file as `content`, instead of writing it to `path`."""
    max_tokens: NotRequired[int | None]
    """For an agent's format: fit the conversation into about this many tokens. By default, a conversion leaves the
    model room to work. 0 means no limit.
    """
    overwrite: NotRequired[bool | None]
    """Replace files that exist."""
    path: NotRequired[str | None]
    """The file to write. For an agent's format it is a home folder, and files land where that agent looks."""
    redact: NotRequired[bool | None]
    """Mask common credentials in the export. This is best effort, and the store keeps them."""


class SessionForkParams(TypedDict):
    session_id: SessionId
    at_entry_id: NotRequired[EntryId | None]
    """The fork's last entry, on any branch. It gets the window and config as of that entry. By default it is the
    session as it is now.
    """
    new_session_id: NotRequired[SessionId | None]
    """The fork's id. Generated if absent."""
    title: NotRequired[str | None]
    """By default, the original's."""


class SessionGetParams(TypedDict):
    session_id: SessionId


class SessionImportParams(TypedDict):
    backfill: NotRequired[bool | None]
    """Fill in missing bindings from the agent's own list of members, if it keeps one, as `session/backfill` does."""
    content: NotRequired[str | None]
    """The text of a bundle, instead of `path`."""
    format: NotRequired[Format | None]
    """Take only this format. By default each file's is detected from its content."""
    only: NotRequired[SessionId | None]
    """Take only the session with this id or native id, with its subagents."""
    path: NotRequired[str | None]
    """A file, another Threadkeep database or a backup, or a folder to search. In a home folder only the agents'
    session folders are searched.
    """
    strict: NotRequired[bool | None]
    """Refuse a damaged session instead of bridging the damage."""


class SessionListParams(TypedDict):
    agent: NotRequired[str | None]
    """The format that the session was imported from."""
    before: NotRequired[Time | None]
    """`updatedAt` is earlier than this."""
    binding: NotRequired[BindingFilter | None]
    cursor: NotRequired[str | None]
    cwd: NotRequired[str | None]
    """The project's folder, however it is spelled. Its sessions from other machines count too."""
    limit: NotRequired[int | None]
    """The default is 100."""
    parent_session_id: NotRequired[SessionId | None]
    """This session's subagents, instead of the top-level sessions."""
    persona: NotRequired[str | None]
    plan_id: NotRequired[str | None]
    provider: NotRequired[str | None]
    shelves: NotRequired[list[Shelf] | None]
    """The default is `['active']`."""
    since: NotRequired[Time | None]
    """`updatedAt` is this or later."""
    tag: NotRequired[str | None]
    title: NotRequired[str | None]
    """A part of `displayTitle`, in any case."""


class SessionPatchParams(TypedDict):
    session_id: SessionId
    bindings: NotRequired[Mapping[str, str | None] | None]
    """With `merge`, a null value removes that binding."""
    config: NotRequired[Config | Overrides | None]
    cwd: NotRequired[str | None]
    merge: NotRequired[bool | None]
    """Merge `bindings`, `metadata` and `config` by key, as in RFC 7386."""
    metadata: NotRequired[Any]
    persona: NotRequired[str | None]
    plans: NotRequired[list[Plan] | None]
    tags: NotRequired[list[str] | None]
    title: NotRequired[str | None]


class SessionPruneParams(TypedDict):
    before: Time
    """Sessions that were last updated before this time, with their subagents."""
    confirm: NotRequired[bool | None]
    """Without it, this is a preview that changes nothing."""
    cwd: NotRequired[str | None]
    shelves: NotRequired[list[Shelf] | None]
    """By default, all but the archive, which is where a user puts what is to be kept."""


class SessionPurgeParams(TypedDict):
    all: NotRequired[bool | None]
    """The whole trash, in place of `sessionId`."""
    session_id: NotRequired[SessionId | None]
    """A session in the trash."""


class SessionRenderParams(TypedDict):
    session_id: SessionId
    around: NotRequired[EntryId | None]
    """The entry in the middle of the part, on any branch. By default the part is the session's start."""
    from_end: NotRequired[bool | None]
    """Give the session's end."""
    limit: NotRequired[int | None]
    """The most entries. The default is 100, and more than 1,000 count as that."""


class SessionResumeParams(TypedDict):
    session_id: SessionId
    accept: NotRequired[list[ConfigField] | None]
    agent: NotRequired[Format | None]
    """By default, the agent that added the latest turns."""
    at_entry_id: NotRequired[EntryId | None]
    """Resume a new fork that ends with this entry."""
    cwd: NotRequired[str | None]
    """The folder to work in, if not the session's own."""
    dry_run: NotRequired[bool | None]
    """Check and answer, but change nothing. What the agents have added since the last import is not taken in."""
    expected_head: NotRequired[Hash | None]
    """Refuse with `conflict` unless this is the session's head, before anything is taken in from the agents."""
    max_tokens: NotRequired[int | None]
    """As in `session/export`."""
    overrides: NotRequired[Overrides | None]
    """As in `session/switch`."""
    save: NotRequired[bool | None]
    """False leaves the session's saved config as it is."""


class SessionReviseParams(TypedDict):
    entry: Entry
    """Its whole new state. Leaving `partial` out finishes it. It keeps its place and its time."""
    entry_id: EntryId
    """An entry that was appended with `partial: true`, and has not been finished."""
    session_id: SessionId


class SessionRewindParams(TypedDict):
    entry_id: EntryId | None
    """The entry to end with, on any branch. Null goes back to before the first."""
    session_id: SessionId
    accept: NotRequired[list[ConfigField] | None]
    expected_head: NotRequired[Hash | None]
    keep_config: NotRequired[bool | None]
    """Keep the present config, instead of going back to that of the entry."""
    overrides: NotRequired[Overrides | None]
    """As in `session/switch`."""


class SessionSearchParams(TypedDict):
    agent: NotRequired[str | None]
    """The format that the session was imported from."""
    before: NotRequired[Time | None]
    commit: NotRequired[str | None]
    """Finds the call that made this commit, or else those that likely did. 7 to 40 hex digits."""
    cursor: NotRequired[str | None]
    cwd: NotRequired[str | None]
    file: NotRequired[str | None]
    """Finds the calls that changed this file, then those that read it. An absolute path, or its last names."""
    limit: NotRequired[int | None]
    """The default is 20."""
    match: NotRequired[SearchMatch | None]
    """The default is `all`."""
    order: NotRequired[SearchOrder | None]
    """The default is `relevance`."""
    query: NotRequired[str | None]
    """Words, or with `match: best` a question. `'a phrase'` and `prefix*` work, and nothing else is syntax. It may
    be left out with `file` or `commit`. With them, it only chooses among their sessions.
    """
    role: NotRequired[Speaker | None]
    session_id: NotRequired[SessionId | None]
    """Only this session and its subagents."""
    since: NotRequired[Time | None]
    """Only entries from this time on."""


class SessionSwitchParams(TypedDict):
    session_id: SessionId
    accept: NotRequired[list[ConfigField] | None]
    """The fields to whose values the user consents."""
    dry_run: NotRequired[bool | None]
    """Check and answer, but change nothing."""
    exclusive: NotRequired[bool | None]
    """Hold the session until this sidecar switches away or ends. Refuse with `busy` if another holds it."""
    expected_head: NotRequired[Hash | None]
    """Refuse with `conflict` unless this is the session's head."""
    overrides: NotRequired[Overrides | None]
    """Repairs to the stored config. They are checked too."""
    provider: NotRequired[str | None]
    """With `format`: as in `session/window`, whose reasoning and data the window may hold."""
    require_bindings: NotRequired[list[str] | None]
    """Refuse with `missingBinding` unless the session has these bindings."""
    save: NotRequired[bool | None]
    """False applies `overrides` to this switch alone. By default they are recorded in the log."""


class SessionUndeleteParams(TypedDict):
    session_id: SessionId


class SessionWindowParams(TypedDict):
    session_id: SessionId
    cursor: NotRequired[str | None]
    format: NotRequired[ApiFormat | None]
    """Give `messages` that this API accepts, in place of `entries`."""
    include_unseen: NotRequired[bool | None]
    """Without `format`: leave the approvals and events, which a model never sees, in their places among `entries`."""
    max_tokens: NotRequired[int | None]
    """Fit the window into about this many tokens: old tool output is shortened first, and then the oldest turns are
    left out. 0 means no limit.
    """
    provider: NotRequired[str | None]
    """With `format`: whose signed reasoning may be sent. By default, the format's vendor."""
    window_start: NotRequired[int | None]
    """Start at this position of `session/entries`, from 0 to `entryCount`, whatever the anchors say."""


class SourceAppendParams(TypedDict):
    key: SourceKey
    lines: list[Any]
    """JSON objects, each kept exactly as one line."""
    batch_id: NotRequired[str | None]
    """Makes a retry safe: the same lines under this id again add nothing, and other lines are a `conflict`."""
    unique_by: NotRequired[str | None]
    """A line that has this member is left out if the very same line is kept already."""


class SourceDeleteParams(TypedDict):
    key: SourceKey


class SourceListParams(TypedDict):
    format: Format
    project: str
    cursor: NotRequired[str | None]
    forks: NotRequired[bool | None]
    """Also list the forks of the project's sessions that have no lines of their own. `source/window` reads those."""
    limit: NotRequired[int | None]
    native_id: NotRequired[str | None]
    """List this session's subagents, instead of the project's main transcripts."""


class SourceReadParams(TypedDict):
    key: SourceKey
    cursor: NotRequired[str | None]
    limit: NotRequired[int | None]


class SourceWindowParams(TypedDict):
    key: SourceKey
    """For a session without lines of its own, such as a fork, `nativeId` is the session's id."""
    cursor: NotRequired[str | None]


class StoreBackupParams(TypedDict):
    path: str
    overwrite: NotRequired[bool | None]
    """Replace a file that exists."""


class StoreEraseParams(TypedDict):
    secret: str
    """The exact text, of at least 8 characters. Only a hash of it is kept."""
    dry_run: NotRequired[bool | None]
    """Say where it is, but change nothing."""
    mask_agent_files: NotRequired[bool | None]
    """Mask it in the agents' own files too."""


class UsageTotalsParams(TypedDict):
    agent: NotRequired[str | None]
    """Only the requests that this agent made, also in sessions that were carried to it."""
    before: NotRequired[Time | None]
    cwd: NotRequired[str | None]
    group_by: NotRequired[list[Dimension] | None]
    """One group for each combination of these that occurs."""
    since: NotRequired[Time | None]
    """This and `before` are widened to whole quarters of an hour."""
    time_zone: NotRequired[str | None]
    """An IANA name such as `Europe/Paris`, for where days begin. The default is UTC."""


class BusyErrorData(ErrorData):
    kind: ReadOnly[Literal["busy"]]


class CancelledErrorData(ErrorData):
    kind: ReadOnly[Literal["cancelled"]]


class ConflictErrorData(ErrorData):
    head: ReadOnly[NotRequired[Hash]]
    kind: ReadOnly[Literal["conflict"]]


class ConsentRequiredErrorData(ErrorData):
    kind: ReadOnly[Literal["consentRequired"]]
    problems: ReadOnly[list[FieldProblem]]


class ExportFailedErrorData(ErrorData):
    kind: ReadOnly[Literal["exportFailed"]]


class ImportFailedErrorData(ErrorData):
    backfill: ReadOnly[NotRequired[BackfillReport | None]]
    """Present if `backfill` was asked for."""
    kind: ReadOnly[Literal["importFailed"]]
    problems: ReadOnly[NotRequired[list[FileProblem]]]
    """Damage that was bridged, and in a failed import whatever could not be read."""
    sessions: ReadOnly[NotRequired[list[Imported]]]
    """The sessions that are in the store now. Subagents are counted with their parent."""
    skipped: ReadOnly[NotRequired[list[Skipped]]]
    warnings: ReadOnly[NotRequired[list[FormatWarning]]]
    """For the agents' own folders: what they hold that this version cannot read."""


class InternalErrorData(ErrorData):
    kind: ReadOnly[Literal["internal"]]


class InvalidConfigErrorData(ErrorData):
    kind: ReadOnly[Literal["invalidConfig"]]
    problems: ReadOnly[list[FieldProblem]]


class InvalidParamsErrorData(ErrorData):
    kind: ReadOnly[Literal["invalidParams"]]
    problems: ReadOnly[NotRequired[list[FieldProblem]]]


class InvalidRequestErrorData(ErrorData):
    kind: ReadOnly[Literal["invalidRequest"]]


class InvalidSettingsErrorData(ErrorData):
    kind: ReadOnly[Literal["invalidSettings"]]


class MethodNotFoundErrorData(ErrorData):
    kind: ReadOnly[Literal["methodNotFound"]]


class MissingBindingErrorData(ErrorData):
    kind: ReadOnly[Literal["missingBinding"]]
    problems: ReadOnly[list[FieldProblem]]


class NotFoundErrorData(ErrorData):
    kind: ReadOnly[Literal["notFound"]]


class NotInitializedErrorData(ErrorData):
    kind: ReadOnly[Literal["notInitialized"]]


class ParseErrorData(ErrorData):
    kind: ReadOnly[Literal["parseError"]]


class RemoteErrorData(ErrorData):
    erasureCount: ReadOnly[NotRequired[int]]
    """How many erased bodies and secrets one side learnt of from the other."""
    kind: ReadOnly[Literal["remote"]]
    problems: ReadOnly[NotRequired[list[SessionProblem]]]
    """In a failed call, the sessions that could not be moved."""
    pulled: ReadOnly[NotRequired[list[Synced]]]
    """The sessions that changed here, subagents included."""
    pushed: ReadOnly[NotRequired[list[Synced]]]
    """The sessions that changed on the remote."""
    waiting: ReadOnly[NotRequired[Waiting | None]]
    """What a folder has only a part of so far. It is no failure: a later call finds it whole."""


class SchemaTooNewErrorData(ErrorData):
    kind: ReadOnly[Literal["schemaTooNew"]]
    requiredVersion: ReadOnly[NotRequired[int]]
    supportedVersion: ReadOnly[NotRequired[int]]


class StorageErrorData(ErrorData):
    kind: ReadOnly[Literal["storage"]]


class SyncFailedErrorData(ErrorData):
    erasureCount: ReadOnly[NotRequired[int]]
    """How many erased bodies and secrets one side learnt of from the other."""
    kind: ReadOnly[Literal["syncFailed"]]
    problems: ReadOnly[NotRequired[list[SessionProblem]]]
    """In a failed call, the sessions that could not be moved."""
    pulled: ReadOnly[NotRequired[list[Synced]]]
    """The sessions that changed here, subagents included."""
    pushed: ReadOnly[NotRequired[list[Synced]]]
    """The sessions that changed on the remote."""
    waiting: ReadOnly[NotRequired[Waiting | None]]
    """What a folder has only a part of so far. It is no failure: a later call finds it whole."""


class TooLargeErrorData(ErrorData):
    backfill: ReadOnly[NotRequired[BackfillReport | None]]
    """Present if `backfill` was asked for."""
    kind: ReadOnly[Literal["tooLarge"]]
    problems: ReadOnly[NotRequired[list[FileProblem]]]
    """Damage that was bridged, and in a failed import whatever could not be read."""
    sessions: ReadOnly[NotRequired[list[Imported]]]
    """The sessions that are in the store now. Subagents are counted with their parent."""
    skipped: ReadOnly[NotRequired[list[Skipped]]]
    warnings: ReadOnly[NotRequired[list[FormatWarning]]]
    """For the agents' own folders: what they hold that this version cannot read."""
