// Generated from protocol/openrpc.json by `npm run generate`. Do not edit.

export const PROTOCOL_VERSION = 1;

/** The session that this process last switched to. Both fields are null before the first switch. */
export type ActiveSession = {
  config?: Config | null;
  sessionId?: SessionId | null;
};

export type AgentFile = {
  agent: string;
  /** If false, the file still holds the secret. */
  isMasked: boolean;
  path: string;
};

export type AgentInfo = {
  /** What to pass as `agent` or `format`. */
  agent: Format;
  /** Whether `session/resume` can get a session ready for it. */
  canResume: boolean;
  /** Whether its executable is on the sidecar's PATH. For an agent that is only read: whether it has a folder. */
  installed: boolean;
  /** What to show to people. */
  name: string;
  /** Those of its session folders and databases that exist. */
  places: Array<string>;
  /** Where its executable is. */
  program?: string | null;
};

export type AgentListResult = {
  agents: Array<AgentInfo>;
};

export type Ambiguous = {
  candidates: Array<string>;
  sessionId: SessionId;
};

/** An API that a window can be sent to. */
export type ApiFormat = "anthropic-messages" | "openai-responses" | "openai-chat" | "gemini-contents" | "a2a-1.0" | "a2a-0.3";

export type AppendResult = {
  /** One for each entry given, in order. */
  entryIds: Array<EntryId>;
  head: Hash;
  warnings?: Array<Warning>;
};

/** How much an agent may do without asking, from strictest to loosest. */
export type Approval = "interactive" | "auto" | "yolo";

export type BackfillReport = {
  /** Sessions that several members match. They are left as they are. */
  ambiguous: Array<Ambiguous>;
  repaired: Array<Repaired>;
};

export type BackupResult = {
  bytes: number;
  path: string;
};

export type BindingFilter = {
  name: string;
  /** By default, any value will do. */
  value?: string | null;
};

/** Names that tie a session to things in its host, such as `staffId`. */
export type Bindings = Record<string, string>;

/** One piece of content. Keys that its type does not define are kept. */
export type Block = {
  text: string;
  type: "text";
} | {
  type: "thinking";
} & Thinking | {
  type: "image";
} & Media | {
  type: "file";
} & Media | {
  type: "json";
  value: unknown;
} | {
  data: unknown;
  provider: string;
  type: "opaque";
};

export type Branch = {
  active: boolean;
  /** The time and the start of its last entry. */
  at?: Time | null;
  /** The last entry that it shares with the active branch. */
  branchPoint?: EntryId | null;
  entryCount: number;
  /** Its last entry. Rewind to that to return to the branch. */
  entryId: EntryId;
  preview: string;
};

export type BranchesResult = {
  /** The one with the latest entry first. */
  branches: Array<Branch>;
  nextCursor?: string | null;
};

export type Capabilities = {
  maxMessageBytes: number;
  /** The methods that can be called now. */
  methods: Array<string>;
};

export type ChangeKind = "changed" | "created" | "deleted";

export type ChangedField = "config" | "cwd" | "persona" | "bindings" | "plans" | "tags" | "metadata" | "checkpoints" | "parentSessionId" | "archived" | "trashedAt" | "entries" | "usage" | "title";

/** What has happened since the last notification. Each session is named once. */
export type Changes = {
  changes: Array<SessionChange>;
  /** The client fell so far behind that earlier changes are missing. It should list the sessions again. */
  overflowed: boolean;
};

export type Checkpoint = {
  /** Null leaves the config as it is on a restore. */
  config?: StoredConfig | null;
  createdAt: Time;
  /** The last entry of its branch; null if that was empty. */
  entryId?: EntryId | null;
  /** Unique within its session. */
  name: string;
  /** Where its window starts, if that does not follow from its branch's anchors. */
  windowStart?: number | null;
};

export type CheckpointResult = {
  checkpoint: Checkpoint;
};

export type CheckpointsResult = {
  /** Oldest first. */
  checkpoints: Array<Checkpoint>;
};

/** A complete and valid config. */
export type Config = {
  approval: Approval;
  /** An http or https URL without credentials. */
  baseUrl?: string | null;
  maxSteps?: number | null;
  model: string;
  provider: string;
  sandbox?: Sandbox | null;
  /** An object of the host's own settings, kept exactly. Keys and tokens are refused. */
  settings?: unknown;
};

/** The name of a config field. */
export type ConfigField = "provider" | "model" | "approval" | "baseUrl" | "maxSteps" | "sandbox" | "settings";

/** Plain text, or typed blocks. */
export type Content = string | Array<Block>;

export type Decision = "allow" | "deny";

export type Dimension = "day" | "cwd" | "model" | "agent";

/** It has no members. */
export type Empty = Record<string, never>;

export type EntriesResult = {
  /** The active branch, oldest first. */
  entries: Array<Entry>;
  nextCursor?: string | null;
  /** With `around`: the cursor for the pages before this one, which go backwards. Absent if there are none. */
  previousCursor?: string | null;
};

/** One item of a conversation. */
export type Entry = ({
  /** When it happened. An append fills in the current time. */
  at?: Time | null;
  /** Kept in the history, but left out of every window. */
  excluded?: boolean;
  /** Generated if absent. Give one to make a retry safe. */
  id?: EntryId | null;
  /** The caller's name for the message that it is a part of. */
  messageId?: string | null;
  /** The caller's own data, kept exactly. */
  meta?: unknown;
  /** It is still being streamed, and `session/revise` can replace it. */
  partial?: boolean;
  /** It comes first in every later window, whatever a handoff keeps. */
  pinned?: boolean;
  /** For each provider, fields that go back to it with this entry. */
  providerOptions?: Record<string, Record<string, unknown>> | null;
  /** The caller's name for the turn that it belongs to. */
  turnId?: string | null;
  usage?: Usage | null;
} & ({
  content: Content;
  kind: "message";
  role: Role;
  /** No person wrote it: injected context, a command's output, a subagent's task. */
  synthetic?: boolean;
} | {
  callId: string;
  input: unknown;
  kind: "toolCall";
  name: string;
} | {
  callId: string;
  content: ToolOutput;
  isError?: boolean | null;
  kind: "toolResult";
} | {
  callId: string;
  decision?: Decision | null;
  kind: "approval";
  reason?: string | null;
} | ({
  anchorType: string;
  content: Content;
  kind: "anchor";
} & ({
  /** This entry and all after it stay. */
  keepFrom: EntryId;
} | {
  /** These entries stay, in this order. The anchor's own id places its summary. */
  keep: Array<EntryId>;
} | object)) | {
  data?: unknown;
  kind: "event";
  name: string;
}));

/** Names an entry within its session: 1 to 256 bytes of text without control characters. */
export type EntryId = string;

export type EraseResult = {
  /** What else holds the secret, and is still there. */
  alsoIn: Array<Holder>;
  /** The sessions that had the entry: the one named, and any with the same entry id and body, as forks have. */
  sessionIds: Array<SessionId>;
  /** The sessions whose kept sources are gone, so that they no longer go back to their agent byte for byte. */
  sourcesDropped: Array<SessionId>;
};

export type EraseSecretResult = {
  /** The agents' own files that held it. */
  agentFiles: Array<AgentFile>;
  /** The sessions that held it, subagents and the trash included. */
  sessionIds: Array<SessionId>;
  /** Where it may still be, because something could not be searched or masked. */
  warnings: Array<string>;
};

/** The `data` of every error. */
export type ErrorData = ({
  kind: ErrorKind;
} & ({
  problems: Array<FieldProblem>;
} | ImportReport | SyncReport | {
  /** The session's actual head. */
  head: Hash;
} | {
  /** The oldest schema version that may use the database. */
  requiredVersion: number;
  /** The schema version of this Threadkeep. */
  supportedVersion: number;
} | object));

export type ErrorKind = "methodNotFound" | "cancelled" | "notFound" | "importFailed" | "exportFailed" | "tooLarge" | "parseError" | "invalidRequest" | "invalidParams" | "notInitialized" | "internal" | "invalidConfig" | "consentRequired" | "missingBinding" | "conflict" | "busy" | "storage" | "remote" | "syncFailed" | "invalidSettings" | "schemaTooNew";

export type ExportResult = {
  /** The file, for an inline export. */
  content?: string | null;
  /** What was written, the main file first. */
  files: Array<string>;
  /** Without `redact`: a warning that the export seems to hold these secrets. Absent if none was found. */
  likelySecrets?: Array<SecretCount> | null;
  /** What the format could not hold. */
  losses: Array<string>;
  /** For an agent's format: the id under which that agent knows the session. */
  nativeId?: string | null;
  /** For an agent's format: those of `losses` that a person can act on. */
  notableLosses?: Array<string> | null;
  /** With `redact`: what was masked, and where. */
  redactions?: Array<Redaction> | null;
  resume?: ResumeCommand | null;
  /** For an agent's format. */
  size?: Size | null;
};

/** One field at fault. */
export type FieldProblem = {
  code: ProblemCode;
  field: string;
  message: string;
  /** With `needsConsent`: the value to ask the user about. */
  value?: string | null;
};

export type FileProblem = {
  code: ProblemCode;
  /** Counted from 1. */
  line?: number | null;
  message: string;
  path: string;
};

/** The session that a fork came from. */
export type ForkOrigin = {
  /** The last entry that both share, if that is known. */
  entryId?: EntryId | null;
  sessionId: SessionId;
};

/** A format that sessions are imported from or exported to. */
export type Format = "bundle" | "markdown" | "html" | "claude-code" | "codex" | "pi" | "gemini-cli" | "opencode" | "qwen-code" | "copilot-cli" | "goose" | "cline" | "vscode-chat" | "cursor" | "agentkit" | "bobbit" | "cleveragents" | "sessions-table" | "atif";

/** Files, tables or records of an agent's that no reader knows. */
export type FormatWarning = {
  agent: string;
  message: string;
  /** Where they are, or one of them. */
  path: string;
  /** The agent's version, by what it wrote or else by what is installed. Null if neither tells. */
  version?: string | null;
};

/** The result of a switch with a `format`. */
export type FormattedSwitchResult = {
  config: Config;
  /** The session's id and bindings, as variables for the agent's process. */
  env: Record<string, string>;
  /** Where the session's folder is on this machine, if that is not its `cwd`. */
  localCwd?: string | null;
  /** Where each field of `config` came from. */
  origins: Record<string, ValueOrigin>;
  session: Session;
  warnings: Array<Warning>;
  /** The window's first page. */
  window: WindowResult;
};

/** One entry as HTML. A tool call includes its result. */
export type Fragment = {
  /** The entry, and then its result if it has one. */
  entryIds: Array<EntryId>;
  html: string;
  /** It is too large to show whole. `session/entries` has all of it. */
  isShortened?: boolean;
};

/** A BLAKE3 hash in lower-case hex. */
export type Hash = string;

export type Hit = {
  /** The format that the session was imported from. */
  agent?: string | null;
  at?: Time | null;
  /** The folder of the session's project. */
  cwd?: string | null;
  displayTitle?: string | null;
  entryId: EntryId;
  matches: Array<MatchRange>;
  /** Set if the session is a subagent. */
  parentSessionId?: SessionId | null;
  /** Only in a search for a `file` or a `commit`. */
  relation?: Relation | null;
  role: Speaker;
  sessionId: SessionId;
  /** Plain text on one line, around the first match, or around the best place for a question. `…` marks a cut. */
  snippet: string;
};

export type Holder = ({
  sessionId: SessionId;
} & ({
  entryId: EntryId;
} | {
  attribute: string;
} | {
  source: string;
}));

/** What the host can run. Every restored config is checked against it. */
export type Host = {
  /** The fields for which an unexpected value is `consentRequired`, and not only a warning. */
  confirm?: Array<ConfigField> | null;
  /** Starts the name of each variable in a switch's `env`. The default is `THREADKEEP_`. */
  envPrefix?: string | null;
  maxApproval?: Approval | null;
  maxSandbox?: Sandbox | null;
  /** If any are given, they replace the built-in list. */
  providers?: Array<HostProvider> | null;
};

export type HostProvider = {
  /** False adds a warning to each switch to this provider. */
  canResume?: boolean | null;
  id: string;
  /** If any are given, no other model is accepted. */
  models?: Array<string> | null;
};

export type ImportReport = {
  /** Present if `backfill` was asked for. */
  backfill?: BackfillReport | null;
  /** Damage that was bridged, and in a failed import whatever could not be read. */
  problems: Array<FileProblem>;
  /** The sessions that are in the store now. Subagents are counted with their parent. */
  sessions: Array<Imported>;
  skipped: Array<Skipped>;
  /** For the agents' own folders: what they hold that this version cannot read. */
  warnings?: Array<FormatWarning>;
};

export type ImportStatus = "created" | "unchanged" | "extended" | "forked";

export type Imported = {
  format: string;
  /** It was damaged in the store, and this copy has made it whole again or filled some of its gaps. */
  healed?: boolean;
  /** The session's id in the file that it came from. */
  nativeId: string;
  /** A newer reader has read its files again, and made other records of them. */
  reread?: boolean;
  /** Its agent went on with it, so it has come back from the trash or from a purge. */
  restored?: boolean;
  sessionId: SessionId;
  /** Present if it is archived or in the trash, where lists do not show it unasked. */
  shelf?: Shelf | null;
  status: ImportStatus;
  subagentCount: number;
  /** How many records of each unknown type were seen. They are kept in the source. */
  unknownRecords?: Record<string, number>;
};

export type InitializeResult = {
  capabilities: Capabilities;
  /** The session that this client last switched to in this workspace. It is offered, not made active. */
  lastSessionId?: SessionId | null;
  protocolVersion: number;
  serverInfo: ProgramInfo;
};

export type ListResult = {
  nextCursor?: string | null;
  /** Last used first, as of the first page. */
  sessions: Array<Session>;
};

export type ListedSource = {
  /** It changes with the lines. */
  hash: Hash;
  /** When the session was last appended to or otherwise used. */
  lastUsed: Time;
  nativeId: string;
  sessionId: SessionId;
  subpath?: string | null;
};

/** A match within a snippet, counted in Unicode code points. `end` is exclusive. */
export type MatchRange = {
  end: number;
  start: number;
};

/** An image or a file, by value or by reference. */
export type Media = {
  /** The bytes, in base64. */
  data?: string | null;
  mimeType?: string | null;
  name?: string | null;
  uri?: string | null;
};

/** Somebody whom sessions are bound to, such as a staff member. */
export type Member = {
  cwd?: string | null;
  /** The binding's value. */
  id: string;
  name: string;
  worktree?: string | null;
};

/** Where an imported session was written. */
export type Origin = {
  format: string;
  nativeId: string;
};

/** Repairs to a stored config. An absent field stays, and null clears it. */
export type Overrides = {
  approval?: Approval | null;
  baseUrl?: string | null;
  maxSteps?: number | null;
  model?: string | null;
  provider?: string | null;
  sandbox?: Sandbox | null;
  settings?: unknown;
};

export type PatchResult = {
  session: Session;
  warnings?: Array<Warning>;
};

/** A tool call that waits for approval. */
export type PendingApproval = {
  callId: string;
  /** The `approval` entry that asked. */
  entryId?: EntryId | null;
  input: unknown;
  name: string;
  reason?: string | null;
};

/** A plan that the session works on. */
export type Plan = {
  phase?: string | null;
  planId: string;
  state?: string | null;
};

export type ProblemCode = "tooLarge" | "missing" | "invalid" | "unknownProvider" | "notOffered" | "aboveMaximum" | "holdsCredential" | "needsConsent" | "folderMissing" | "unreadable" | "unrecognised" | "damaged" | "unfinished" | "conflict" | "refused";

export type ProgramInfo = {
  name: string;
  version?: string | null;
};

/** Credentials of one kind that were masked in one place. */
export type Redaction = {
  count: number;
  entryId?: EntryId | null;
  /** The field of that entry, or else of the session. */
  field: string;
  rule: string;
  /** The stored session that holds them. */
  sessionId: SessionId;
};

/** What a call has to do with the `file` or the `commit` of a search. */
export type Relation = "changed" | "read" | "committed" | "likelyCommitted";

export type RelocateResult = {
  sessions: Array<Relocated>;
};

export type Relocated = {
  /** Its new folder on this machine. */
  cwd: string;
  sessionId: SessionId;
};

export type RemoteListResult = {
  nextCursor?: string | null;
  /** Without subagents. */
  sessions: Array<RemoteSession>;
};

/** What can be known of a remote session without pulling it. */
export type RemoteSession = {
  cwd?: string | null;
  displayTitle?: string | null;
  head: Hash;
  origin?: Origin | null;
  promptCount: number;
  /** Who last pushed it: the database role, or in a folder the name of the machine. */
  pushedBy: string;
  sessionId: SessionId;
  shelf: Shelf;
  updatedAt: Time;
};

/** A folder such as `~/Sync/threadkeep`. Or a PostgreSQL database: a URL such as `postgres://user@host/database?sslmode=verify-full`, or libpq's `key=value` pairs. */
export type RemoteUrl = string;

export type RemovalResult = {
  /** How much smaller the database has become. */
  freedBytes: number;
  /** What was removed, or in a preview would be. Subagents go with their parent. */
  sessions: Array<Removed>;
};

export type Removed = {
  displayTitle?: string | null;
  sessionId: SessionId;
  updatedAt: Time;
};

export type RenderResult = {
  /** How many entries come before this part. */
  earlierCount: number;
  /** Oldest first. */
  fragments: Array<Fragment>;
  /** The session's title, facts and subagents, as HTML. */
  header: string;
  /** False if `around` is on a branch that a rewind has left. The part and the counts then cover only what was left. */
  isActiveBranch: boolean;
  /** How many entries come after it. */
  laterCount: number;
  /** A link to `#session-N` means the session at index N here. The first is this one, and the others are its subagents. */
  linkedSessionIds: Array<SessionId>;
  session: Session;
  /** The style sheet of the HTML export. */
  style: string;
};

/** A way in which a replay differs from the log. */
export type Repair = {
  entryId?: EntryId | null;
  kind: RepairKind;
};

export type RepairKind = "interruptedCall" | "strayResult" | "movedResult" | "emptyBlock" | "droppedReasoning" | "movedReasoning" | "renamedCall" | "wrappedInput" | "replacedMedia" | "addedPrompt" | "deniedCall" | "waitingCall" | "droppedProviderData" | "droppedSystemMessage" | "shortened" | "droppedTurns" | "relabelledImage" | "scaledImage" | "unreadableSummary";

export type Repaired = {
  sessionId: SessionId;
  value: string;
};

/** How to go on with an exported session in its agent. */
export type ResumeCommand = {
  /** Each program with its arguments, to be run in order. */
  commands: Array<Array<string>>;
  /** The folder to run it in. */
  cwd?: string | null;
  /** The same as one line, quoted for a POSIX shell. */
  shell: string;
};

/** How to start the agent, which now has the session. */
export type ResumeResult = {
  agent: Format;
  /** Variables for the agent's process: the session's id, its bindings, and any that the agent itself needs. */
  env: Record<string, string>;
  /** What was written, the main file first. Nothing, if the agent had the session already. */
  files: Array<string>;
  /** What the agent's format could not hold. */
  losses: Array<string>;
  /** The id under which the agent knows the session. */
  nativeId: string;
  /** Those of `losses` that a person can act on. */
  notableLosses: Array<string>;
  resume: ResumeCommand;
  /** With `atEntryId`, the fork's. */
  sessionId: SessionId;
  size: Size;
  warnings: Array<string>;
};

export type ReviseResult = {
  /** It moves only when the entry is finished. */
  head: Hash;
  warnings?: Array<Warning>;
};

export type RewindResult = {
  session: Session;
  warnings: Array<Warning>;
  /** The window's first page. */
  window: WindowPage;
};

export type Role = "user" | "assistant" | "system" | "developer";

/** What an agent's commands may touch, from strictest to loosest. */
export type Sandbox = "readOnly" | "workspaceWrite" | "fullAccess";

export type SearchMatch = "all" | "best";

export type SearchOrder = "relevance" | "recency";

export type SearchResult = {
  hits: Array<Hit>;
  nextCursor?: string | null;
};

/** How many different secrets of one kind there seem to be. */
export type SecretCount = {
  count: number;
  rule: string;
};

/** A session without its entries. It holds no local state, so every copy of it reads the same. */
export type Session = {
  archived: boolean;
  bindings: Bindings;
  /** The name of the client that created it. */
  client?: string | null;
  config?: StoredConfig | null;
  createdAt: Time;
  cwd?: string | null;
  /** What to call it in a list: `title`, else the agent's own title, else the first prompt's start. */
  displayTitle?: string | null;
  /** How many entries the active branch has. */
  entryCount: number;
  forkedFrom?: ForkOrigin | null;
  /** The hash of the log's last record. Two copies with the same head have the same log. */
  head: Hash;
  /** For a fork: what its copied history had used. If the agent had lost the original, that is in `usage` instead. */
  inheritedUsage?: Totals | null;
  metadata?: unknown;
  origin?: Origin | null;
  /** For a subagent: the session that started it. */
  parentSessionId?: SessionId | null;
  persona?: string | null;
  plans: Array<Plan>;
  /** The start of the message that was added last, on any branch. */
  preview?: string | null;
  /** How many messages a person sent, on any branch. */
  promptCount: number;
  /** It came from a redacted export, so masks stand for its credentials. */
  redacted?: boolean;
  sessionId: SessionId;
  tags: Array<string>;
  /** The title that a person gave. */
  title?: string | null;
  /** When it was deleted, if it is in the trash. */
  trashedAt?: Time | null;
  updatedAt: Time;
  /** What this session used itself. */
  usage: Totals;
};

export type SessionChange = {
  /** The name of the client that made the change. It is absent if several did, or if none is known. */
  client?: string | null;
  /** What has changed. It is empty if the session was only used. */
  fields: Array<ChangedField>;
  /** The session's head now, unless it is gone. */
  head?: Hash | null;
  kind: ChangeKind;
  sessionId: SessionId;
};

/** Names a session: 1 to 256 bytes of text without control characters. */
export type SessionId = string;

/** The params of `session/patch`, without the session's id. */
export type SessionPatch = {
  /** With `merge`, a null value removes that binding. */
  bindings?: (Record<string, (string | null)> | null);
  config?: Config | Overrides | null;
  cwd?: string | null;
  /** Merge `bindings`, `metadata` and `config` by key, as in RFC 7386. */
  merge?: boolean | null;
  metadata?: unknown;
  persona?: string | null;
  plans?: Array<Plan> | null;
  tags?: Array<string> | null;
  title?: string | null;
};

export type SessionProblem = {
  code: ProblemCode;
  message: string;
  sessionId: SessionId;
};

export type SessionResult = {
  session: Session;
};

/** Where a session is kept. Lists show the active ones unless they are asked for others. */
export type Shelf = "active" | "archived" | "trashed";

/** How much of a model's context a conversation takes. */
export type Size = {
  /** What it was fitted into. Null if there was no limit. */
  limit?: number | null;
  /** An estimate. */
  tokens: number;
};

export type Skipped = {
  path: string;
  reason: string;
};

export type SourceAppendResult = {
  /** How many of the lines were added. */
  appended: number;
  /** The session that the key names. It exists once it has a line. */
  sessionId: SessionId;
};

/** Names one transcript as its agent does. */
export type SourceKey = {
  /** An agent that keeps a session as one file of lines. */
  format: Format;
  nativeId: string;
  /** The name of the project's folder among the agent's files. */
  project: string;
  /** A subagent's path below its session, such as `subagents/agent-1`. Absent for the main transcript. */
  subpath?: string | null;
};

export type SourceListResult = {
  nextCursor?: string | null;
  /** In the order of their file names, imported and moved ones included. */
  sources: Array<ListedSource>;
};

export type SourceReadResult = {
  /** Oldest first. An imported file's damaged lines are left out. */
  lines: Array<unknown>;
  nextCursor?: string | null;
  /** Null if the key has no lines, or its session is in the trash. */
  sessionId?: SessionId | null;
};

export type SourceWindowResult = {
  /** If false, the first append to `key` must begin with `lines`. */
  isKept: boolean;
  /** Where the lines that follow these are to be appended. */
  key: SourceKey;
  lines: Array<unknown>;
  nextCursor?: string | null;
  /** Null if the key names no session, or one in the trash. */
  sessionId?: SessionId | null;
};

/** What the parts leave of `totalBytes` is tables and their indexes. */
export type SpaceResult = {
  /** Compressed. A long string that an entry shares with a source counts in both. */
  entryBytes: number;
  /** Unused, and given back by a purge. */
  freeBytes: number;
  path: string;
  searchIndexBytes: number;
  /** Subagents and the trash included. */
  sessionCount: number;
  sourceBytes: number;
  totalBytes: number;
};

/** Who an entry's text comes from. */
export type Speaker = "user" | "assistant" | "tool" | "system";

export type StoreProblem = {
  message: string;
  /** Null for the file as a whole. */
  sessionId?: SessionId | null;
};

/** A config as it is stored. An imported one may lack a field or hold a wrong value in it; `session/switch` returns the checked form. */
export type StoredConfig = {
  approval?: unknown;
  baseUrl?: unknown;
  maxSteps?: unknown;
  model?: unknown;
  provider?: unknown;
  sandbox?: unknown;
  settings?: unknown;
};

export type SwitchResult = {
  config: Config;
  /** The session's id and bindings, as variables for the agent's process. */
  env: Record<string, string>;
  /** Where the session's folder is on this machine, if that is not its `cwd`. */
  localCwd?: string | null;
  /** Where each field of `config` came from. */
  origins: Record<string, ValueOrigin>;
  session: Session;
  warnings: Array<Warning>;
  /** The window's first page. */
  window: WindowPage;
};

export type SyncReport = {
  /** How many erased bodies and secrets one side learnt of from the other. */
  erasureCount: number;
  /** In a failed call, the sessions that could not be moved. */
  problems: Array<SessionProblem>;
  /** The sessions that changed here, subagents included. */
  pulled: Array<Synced>;
  /** The sessions that changed on the remote. */
  pushed: Array<Synced>;
  /** What a folder has only a part of so far. It is no failure: a later call finds it whole. */
  waiting?: Waiting | null;
};

export type SyncStatus = "created" | "extended" | "forked" | "purged" | "trashed" | "kept";

export type Synced = {
  /** With `forked`: the session that holds this machine's continuation. */
  forkId?: SessionId | null;
  sessionId: SessionId;
  status: SyncStatus;
};

/** A model's reasoning. */
export type Thinking = {
  /** The provider's id for this reasoning, where it needs that back. */
  id?: string | null;
  /** Who issued `signature`. */
  provider?: string | null;
  /** The provider withheld the text, and `signature` holds it encrypted. */
  redacted?: boolean;
  /** Opaque data that only `provider` can check: a signature, or encrypted reasoning. */
  signature?: string | null;
  text: string;
};

/** An ISO 8601 time, kept as it was spelled. One without an offset is read as UTC. */
export type Time = string;

/** A string, blocks, or a JSON object. Any other JSON value goes in a `json` block. */
export type ToolOutput = Content | Record<string, unknown>;

/** A sum of usage. */
export type Totals = {
  cacheReadTokens: number;
  /** How many of the cache writes are kept for an hour, if any are known to be. */
  cacheWrite1hTokens?: number;
  cacheWriteTokens: number;
  /** Some of the cost was estimated from list prices. */
  costEstimated?: boolean;
  /** Some tokens have no known price, so the true cost is higher. */
  costIncomplete?: boolean;
  /** Null if tokens were used and none of them has a known price. */
  costUsd?: number | null;
  /** Input tokens, without the cached ones. */
  inputTokens: number;
  outputTokens: number;
  /** How many of the output tokens were reasoning, if any are known to be. */
  reasoningTokens?: number;
};

export type TotalsResult = {
  /** In the order of their keys. */
  groups: Array<UsageGroup>;
  total: Totals;
};

export type UpdateHostResult = {
  /** What the new host cannot run of the active config. The session stays active; switch again to repair it. */
  problems: Array<FieldProblem>;
};

export type UpkeepResult = {
  /** What is wrong. After a rebuild it is what that could not repair. */
  problems: Array<StoreProblem>;
  /** How many sessions were gone through, subagents included. */
  sessionCount: number;
};

/** What one model request used. */
export type Usage = {
  /** The agent that made the request, if the session was carried to it. */
  agent?: string | null;
  cacheReadTokens?: number | null;
  /** How many of the cache writes are kept for an hour, which costs more. */
  cacheWrite1hTokens?: number | null;
  cacheWriteTokens?: number | null;
  /** If absent, the cost is estimated from list prices. */
  costUsd?: Usd | null;
  /** Input tokens, without the cached ones. */
  inputTokens?: number | null;
  /** The model that answered, if it may differ from the session's. */
  model?: string | null;
  outputTokens?: number | null;
  /** How many of the output tokens were reasoning. */
  reasoningTokens?: number | null;
  /** The provider's id for the reply. If several sessions hold that reply, `usage/totals` counts it once. */
  replyId?: string | null;
};

/** A key is null if it is not grouped by, or not known. */
export type UsageGroup = {
  agent?: string | null;
  cwd?: string | null;
  day?: string | null;
  model?: string | null;
  usage: Totals;
};

/** An amount in US dollars, from 0 to 10^12. */
export type Usd = number;

/** Where a config field's value came from. */
export type ValueOrigin = "saved" | "imported" | "override";

export type Waiting = {
  /** Files that are cut short or damaged. */
  fileCount: number;
  /** Sessions with a change that builds on a file which has not arrived. */
  sessionCount: number;
};

/** Something that a frontend should show, though the call succeeded. */
export type Warning = {
  /** The config field that it is about. */
  field?: ConfigField | null;
  kind: WarningKind;
  message: string;
};

export type WarningKind = "approvalLoosened" | "sandboxLoosened" | "configChanged" | "settingsImported" | "sandboxMissing" | "baseUrlDropped" | "modelKept" | "folderMissing" | "cannotResume" | "busy" | "mediaMissing";

/** A page of the entries that a model gets on resume. */
export type WindowPage = {
  entries: Array<Entry>;
  nextCursor?: string | null;
  /** The calls that wait for approval. It is on the first page, if the window has any `approval` entry. */
  pendingApprovals?: Array<PendingApproval> | null;
  /** The position in `session/entries` of the window's earliest entry. */
  windowStart: number;
};

/** What a model gets on resume: `entries`, or with a `format`, `messages` and `repairs`. */
export type WindowResult = {
  /** Present unless a `format` was given. */
  entries?: Array<Entry> | null;
  /** With a `format`: the request's `messages`, its `input` for `openai-responses`, its `contents` for `gemini-contents`, or A2A Messages. */
  messages?: Array<unknown> | null;
  nextCursor?: string | null;
  /** The calls that wait for approval. It is on the first page, if the window has any `approval` entry. */
  pendingApprovals?: Array<PendingApproval> | null;
  /** With a `format` or `maxTokens`: how the window differs from the stored log. */
  repairs?: Array<Repair> | null;
  /** With an A2A format: a request whose message holds a transcript. Add the next prompt to its parts. */
  request?: unknown;
  /** With `maxTokens`: the size of all pages together. */
  size?: Size | null;
  /** With `anthropic-messages`: the request's `system` blocks. With `gemini-contents`: the parts of `systemInstruction`. */
  system?: Array<unknown> | null;
  /** With an A2A format: a Task whose `history` is `messages`. */
  task?: unknown;
  /** The position in `session/entries` of the window's earliest entry. */
  windowStart: number;
};

export interface Methods {
  /** Cancels a waiting or long call. */
  "$/cancelRequest": {
    params: {
      /** The id of the request to cancel. */
      id: unknown;
    };
    result: null;
  };
  /** Imports the sessions in the agents' own folders. */
  "agent/import": {
    params: {
      /** By default, every agent. */
      agent?: Format | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: ImportReport;
  };
  /** Lists the agents, and which are on this machine. */
  "agent/list": {
    params: Record<string, never>;
    result: AgentListResult;
  };
  /** Names the session's present state. */
  "checkpoint/create": {
    params: {
      name: string;
      sessionId: SessionId;
      /** Where its window starts, if not where the session's does now. */
      windowStart?: number | null;
    };
    result: CheckpointResult;
  };
  /** Forgets a checkpoint's name. */
  "checkpoint/delete": {
    params: {
      name: string;
      sessionId: SessionId;
    };
    result: CheckpointResult;
  };
  /** Lists a session's checkpoints. */
  "checkpoint/list": {
    params: {
      sessionId: SessionId;
    };
    result: CheckpointsResult;
  };
  /** Restores a branch, window and config. */
  "checkpoint/restore": {
    params: {
      name: string;
      sessionId: SessionId;
      accept?: Array<ConfigField> | null;
      expectedHead?: Hash | null;
      /** As in `session/switch`. */
      overrides?: Overrides | null;
    };
    result: RewindResult;
  };
  /** Ends the process, with status 0 if `shutdown` came first. */
  exit: {
    params: Record<string, never>;
    result: null;
  };
  /** Replaces what `initialize` declared of the host. */
  "host/update": {
    params: {
      /** It replaces all that was declared before. */
      host: Host;
    };
    result: UpdateHostResult;
  };
  /** Opens the database. It must come first. */
  initialize: {
    params: {
      clientInfo: ProgramInfo;
      host?: Host | null;
      /** The folder that the client has open. The last active session is remembered for it. */
      workspace?: string | null;
    };
    result: InitializeResult;
  };
  /** Accepted for LSP clients, and not required. */
  initialized: {
    params: Record<string, never>;
    result: null;
  };
  /** Moves a project's sessions to its new folder. */
  "project/relocate": {
    params: {
      /** The old folder, however it is spelled. Sessions in folders below it move too. */
      from: string;
      to: string;
      /** Answer, but change nothing. */
      dryRun?: boolean | null;
    };
    result: RelocateResult;
  };
  /** Lists the remote's sessions, last updated first. */
  "remote/list": {
    params: {
      cursor?: string | null;
      /** The project's folder, on this machine, or as its sessions have it. */
      cwd?: string | null;
      /** The default is 100. */
      limit?: number | null;
      /** By default, `remote` in `config.toml`. */
      remote?: RemoteUrl | null;
      /** The default is `["active"]`. */
      shelves?: Array<Shelf> | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: RemoteListResult;
  };
  /** Fetches what this store lacks. */
  "remote/pull": {
    params: {
      /** Only the sessions of this project. */
      cwd?: string | null;
      /** By default, `remote` in `config.toml`. */
      remote?: RemoteUrl | null;
      /** Only this session, with its parent and its subagents. */
      sessionId?: SessionId | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: SyncReport;
  };
  /** Sends what the remote lacks. */
  "remote/push": {
    params: {
      /** Only the sessions of this project. */
      cwd?: string | null;
      /** By default, `remote` in `config.toml`. */
      remote?: RemoteUrl | null;
      /** Only this session, with its parent and its subagents. */
      sessionId?: SessionId | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: SyncReport;
  };
  /** Pulls, and then pushes. */
  "remote/sync": {
    params: {
      /** Only the sessions of this project. */
      cwd?: string | null;
      /** By default, `remote` in `config.toml`. */
      remote?: RemoteUrl | null;
      /** Only this session, with its parent and its subagents. */
      sessionId?: SessionId | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: SyncReport;
  };
  /** Gives the OpenRPC document. */
  "rpc.discover": {
    params: Record<string, never>;
    result: unknown;
  };
  /** Names the active session. */
  "session/active": {
    params: Record<string, never>;
    result: ActiveSession;
  };
  /** Adds entries, all or none, durably before the reply. */
  "session/append": {
    params: {
      entries: Array<Entry>;
      sessionId: SessionId;
      /** Refuse with `conflict` unless this is the session's head. A pure retry is not refused. */
      expectedHead?: Hash | null;
      /** Applied in the same transaction, before the entries. A pure retry does not apply it again. */
      patch?: SessionPatch | null;
    };
    result: AppendResult;
  };
  /** Hides a session from lists, but not from search. */
  "session/archive": {
    params: {
      sessionId: SessionId;
      /** False brings it back into the lists. The default is true. */
      archived?: boolean | null;
    };
    result: SessionResult;
  };
  /** Fills in a missing binding from a registry. */
  "session/backfill": {
    params: {
      /** The binding's name, such as `staffId`. */
      binding: string;
      /** A session gets a member's id if its title is that member's name and its worktree or folder is that member's. */
      registry: Array<Member>;
      /** Answer, but change nothing. */
      dryRun?: boolean | null;
    };
    result: BackfillReport;
  };
  /** Lists the ends of a session's branches. */
  "session/branches": {
    params: {
      sessionId: SessionId;
      cursor?: string | null;
      /** The default is 100. */
      limit?: number | null;
    };
    result: BranchesResult;
  };
  /** Creates a session, without making it active. */
  "session/create": {
    params: {
      bindings?: Bindings | null;
      config?: Config | null;
      /** The project's folder. */
      cwd?: string | null;
      /** The caller's own data, kept exactly. */
      metadata?: unknown;
      /** Makes it a subagent of that session. */
      parentSessionId?: SessionId | null;
      persona?: string | null;
      plans?: Array<Plan> | null;
      /** Generated if absent. */
      sessionId?: SessionId | null;
      tags?: Array<string> | null;
      title?: string | null;
    };
    result: SessionResult;
  };
  /** Moves a session and its subagents to the trash. */
  "session/delete": {
    params: {
      sessionId: SessionId;
    };
    result: SessionResult;
  };
  /** Pages through the active branch. */
  "session/entries": {
    params: {
      sessionId: SessionId;
      /** Start with the entry after this one. */
      after?: EntryId | null;
      /** Start with a page that has this entry in its middle. */
      around?: EntryId | null;
      cursor?: string | null;
      /** Start with the last page, and go backwards. Each page is still oldest first. */
      fromEnd?: boolean | null;
      /** By default, as many as fit on a page. */
      limit?: number | null;
    };
    result: EntriesResult;
  };
  /** Removes an entry's text from the database's files. */
  "session/erase": {
    params: {
      entryId: EntryId;
      sessionId: SessionId;
      /** The secret, to look for elsewhere; kept sources that hold it are dropped. By default the entry's texts, and the words in them that look like keys, are looked for, and sources that hold them are only named. */
      secret?: string | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: EraseResult;
  };
  /** Takes entries out of the window, or puts them back. */
  "session/exclude": {
    params: {
      entryIds: Array<EntryId>;
      sessionId: SessionId;
      /** False puts them back. The default is true. */
      excluded?: boolean | null;
    };
    result: SessionResult;
  };
  /** Writes a session with its subagents. */
  "session/export": {
    params: {
      sessionId: SessionId;
      /** For an agent's format: the absolute project folder to resume in, if not the session's own. */
      cwd?: string | null;
      /** The default is `bundle`. */
      format?: Format | null;
      /** Return the file as `content`, instead of writing it to `path`. */
      inline?: boolean | null;
      /** For an agent's format: fit the conversation into about this many tokens. By default, a conversion leaves the model room to work. 0 means no limit. */
      maxTokens?: number | null;
      /** Replace files that exist. */
      overwrite?: boolean | null;
      /** The file to write. For an agent's format it is a home folder, and files land where that agent looks. */
      path?: string | null;
      /** Mask common credentials in the export. This is best effort, and the store keeps them. */
      redact?: boolean | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: ExportResult;
  };
  /** Copies a session up to an entry. */
  "session/fork": {
    params: {
      sessionId: SessionId;
      /** The fork's last entry, on any branch. It gets the window and config as of that entry. By default it is the session as it is now. */
      atEntryId?: EntryId | null;
      /** The fork's id. Generated if absent. */
      newSessionId?: SessionId | null;
      /** By default, the original's. */
      title?: string | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: SessionResult;
  };
  /** Describes a session. */
  "session/get": {
    params: {
      sessionId: SessionId;
    };
    result: SessionResult;
  };
  /** Reads sessions from a file or a folder. */
  "session/import": {
    params: {
      /** Fill in missing bindings from the agent's own list of members, if it keeps one, as `session/backfill` does. */
      backfill?: boolean | null;
      /** The text of a bundle, instead of `path`. */
      content?: string | null;
      /** Take only this format. By default each file's is detected from its content. */
      format?: Format | null;
      /** Take only the session with this id or native id, with its subagents. */
      only?: SessionId | null;
      /** A file, another Threadkeep database or a backup, or a folder to search. In a home folder only the agents' session folders are searched. */
      path?: string | null;
      /** Refuse a damaged session instead of bridging the damage. */
      strict?: boolean | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: ImportReport;
  };
  /** Lists sessions, last used first. */
  "session/list": {
    params: {
      /** The format that the session was imported from. */
      agent?: string | null;
      /** `updatedAt` is earlier than this. */
      before?: Time | null;
      binding?: BindingFilter | null;
      cursor?: string | null;
      /** The project's folder, however it is spelled. Its sessions from other machines count too. */
      cwd?: string | null;
      /** The default is 100. */
      limit?: number | null;
      /** This session's subagents, instead of the top-level sessions. */
      parentSessionId?: SessionId | null;
      persona?: string | null;
      planId?: string | null;
      provider?: string | null;
      /** The default is `["active"]`. */
      shelves?: Array<Shelf> | null;
      /** `updatedAt` is this or later. */
      since?: Time | null;
      tag?: string | null;
      /** A part of `displayTitle`, in any case. */
      title?: string | null;
    };
    result: ListResult;
  };
  /** Changes a session's config or attributes. */
  "session/patch": {
    params: {
      sessionId: SessionId;
      /** With `merge`, a null value removes that binding. */
      bindings?: (Record<string, (string | null)> | null);
      config?: Config | Overrides | null;
      cwd?: string | null;
      /** Merge `bindings`, `metadata` and `config` by key, as in RFC 7386. */
      merge?: boolean | null;
      metadata?: unknown;
      persona?: string | null;
      plans?: Array<Plan> | null;
      tags?: Array<string> | null;
      title?: string | null;
    };
    result: PatchResult;
  };
  /** Previews the removal of old sessions, or carries it out. */
  "session/prune": {
    params: {
      /** Sessions that were last updated before this time, with their subagents. */
      before: Time;
      /** Without it, this is a preview that changes nothing. */
      confirm?: boolean | null;
      cwd?: string | null;
      /** By default, all but the archive, which is where a user puts what is to be kept. */
      shelves?: Array<Shelf> | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: RemovalResult;
  };
  /** Removes sessions in the trash for good. */
  "session/purge": {
    params: {
      /** The whole trash, in place of `sessionId`. */
      all?: boolean | null;
      /** A session in the trash. */
      sessionId?: SessionId | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: RemovalResult;
  };
  /** Gives a part of the transcript as HTML. */
  "session/render": {
    params: {
      sessionId: SessionId;
      /** The entry in the middle of the part, on any branch. By default the part is the session's start. */
      around?: EntryId | null;
      /** Give the session's end. */
      fromEnd?: boolean | null;
      /** The most entries. The default is 100, and more than 1,000 count as that. */
      limit?: number | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: RenderResult;
  };
  /** Gets a session ready for an agent, and says how to start that. */
  "session/resume": {
    params: {
      sessionId: SessionId;
      accept?: Array<ConfigField> | null;
      /** By default, the agent that added the latest turns. */
      agent?: Format | null;
      /** Resume a new fork that ends with this entry. */
      atEntryId?: EntryId | null;
      /** The folder to work in, if not the session's own. */
      cwd?: string | null;
      /** Check and answer, but change nothing. What the agents have added since the last import is not taken in. */
      dryRun?: boolean | null;
      /** Refuse with `conflict` unless this is the session's head, before anything is taken in from the agents. */
      expectedHead?: Hash | null;
      /** As in `session/export`. */
      maxTokens?: number | null;
      /** As in `session/switch`. */
      overrides?: Overrides | null;
      /** False leaves the session's saved config as it is. */
      save?: boolean | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: ResumeResult;
  };
  /** Replaces a partial entry, or finishes it. */
  "session/revise": {
    params: {
      /** Its whole new state. Leaving `partial` out finishes it. It keeps its place and its time. */
      entry: Entry;
      /** An entry that was appended with `partial: true`, and has not been finished. */
      entryId: EntryId;
      sessionId: SessionId;
    };
    result: ReviseResult;
  };
  /** Goes back to an entry, or over to another branch. */
  "session/rewind": {
    params: {
      /** The entry to end with, on any branch. Null goes back to before the first. */
      entryId: EntryId | null;
      sessionId: SessionId;
      accept?: Array<ConfigField> | null;
      expectedHead?: Hash | null;
      /** Keep the present config, instead of going back to that of the entry. */
      keepConfig?: boolean | null;
      /** As in `session/switch`. */
      overrides?: Overrides | null;
    };
    result: RewindResult;
  };
  /** Finds entries by their words, or sessions by a question, a file or a commit. */
  "session/search": {
    params: {
      /** The format that the session was imported from. */
      agent?: string | null;
      before?: Time | null;
      /** Finds the call that made this commit, or else those that likely did. 7 to 40 hex digits. */
      commit?: string | null;
      cursor?: string | null;
      cwd?: string | null;
      /** Finds the calls that changed this file, then those that read it. An absolute path, or its last names. */
      file?: string | null;
      /** The default is 20. */
      limit?: number | null;
      /** The default is `all`. */
      match?: SearchMatch | null;
      /** The default is `relevance`. */
      order?: SearchOrder | null;
      /** Words, or with `match: best` a question. `"a phrase"` and `prefix*` work, and nothing else is syntax. It may be left out with `file` or `commit`. With them, it only chooses among their sessions. */
      query?: string | null;
      role?: Speaker | null;
      /** Only this session and its subagents. */
      sessionId?: SessionId | null;
      /** Only entries from this time on. */
      since?: Time | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: SearchResult;
  };
  /** Starts `session/changed` notifications. */
  "session/subscribe": {
    params: {
      /** This session alone. By default, all of them. */
      sessionId?: SessionId | null;
    };
    result: Empty;
  };
  /** Checks a session's config and makes it active. */
  "session/switch": {
    params: {
      sessionId: SessionId;
      /** The fields to whose values the user consents. */
      accept?: Array<ConfigField> | null;
      /** Check and answer, but change nothing. */
      dryRun?: boolean | null;
      /** Hold the session until this sidecar switches away or ends. Refuse with `busy` if another holds it. */
      exclusive?: boolean | null;
      /** Refuse with `conflict` unless this is the session's head. */
      expectedHead?: Hash | null;
      format?: never;
      /** Repairs to the stored config. They are checked too. */
      overrides?: Overrides | null;
      /** With `format`: as in `session/window`, whose reasoning and data the window may hold. */
      provider?: string | null;
      /** Refuse with `missingBinding` unless the session has these bindings. */
      requireBindings?: Array<string> | null;
      /** False applies `overrides` to this switch alone. By default they are recorded in the log. */
      save?: boolean | null;
    };
    result: SwitchResult;
  };
  /** Brings a session back from the trash. */
  "session/undelete": {
    params: {
      sessionId: SessionId;
    };
    result: SessionResult;
  };
  /** Ends `session/changed` notifications. */
  "session/unsubscribe": {
    params: {
      /** This session alone. By default, all of them. */
      sessionId?: SessionId | null;
    };
    result: Empty;
  };
  /** Gives what a model gets on resume. */
  "session/window": {
    params: {
      sessionId: SessionId;
      cursor?: string | null;
      /** Give `messages` that this API accepts, in place of `entries`. */
      format?: ApiFormat | null;
      /** Without `format`: leave the approvals and events, which a model never sees, in their places among `entries`. */
      includeUnseen?: boolean | null;
      /** Fit the window into about this many tokens: old tool output is shortened first, and then the oldest turns are left out. 0 means no limit. */
      maxTokens?: number | null;
      /** With `format`: whose signed reasoning may be sent. By default, the format's vendor. */
      provider?: string | null;
      /** Start at this position of `session/entries`, from 0 to `entryCount`, whatever the anchors say. */
      windowStart?: number | null;
    };
    result: WindowResult;
  };
  /** Waits for running calls. Only `exit` may follow. */
  shutdown: {
    params: Record<string, never>;
    result: null;
  };
  /** Adds an agent's own lines, and their entries. */
  "source/append": {
    params: {
      key: SourceKey;
      /** JSON objects, each kept exactly as one line. */
      lines: Array<unknown>;
      /** Makes a retry safe: the same lines under this id again add nothing, and other lines are a `conflict`. */
      batchId?: string | null;
      /** A line that has this member is left out if the very same line is kept already. */
      uniqueBy?: string | null;
    };
    result: SourceAppendResult;
  };
  /** Removes a transcript's session for good. */
  "source/delete": {
    params: {
      key: SourceKey;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: RemovalResult;
  };
  /** Lists a project's transcripts, or a session's subagents. */
  "source/list": {
    params: {
      format: Format;
      project: string;
      cursor?: string | null;
      /** Also list the forks of the project's sessions that have no lines of their own. `source/window` reads those. */
      forks?: boolean | null;
      limit?: number | null;
      /** List this session's subagents, instead of the project's main transcripts. */
      nativeId?: string | null;
    };
    result: SourceListResult;
  };
  /** Pages through an agent's own lines. */
  "source/read": {
    params: {
      key: SourceKey;
      cursor?: string | null;
      limit?: number | null;
    };
    result: SourceReadResult;
  };
  /** Gives the lines that make an agent see the window. */
  "source/window": {
    params: {
      /** For a session without lines of its own, such as a fork, `nativeId` is the session's id. */
      key: SourceKey;
      cursor?: string | null;
    };
    result: SourceWindowResult;
  };
  /** Copies the database while it is in use. */
  "store/backup": {
    params: {
      path: string;
      /** Replace a file that exists. */
      overwrite?: boolean | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: BackupResult;
  };
  /** Masks a secret in every session, for good. */
  "store/erase": {
    params: {
      /** The exact text, of at least 8 characters. Only a hash of it is kept. */
      secret: string;
      /** Say where it is, but change nothing. */
      dryRun?: boolean | null;
      /** Mask it in the agents' own files too. */
      maskAgentFiles?: boolean | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: EraseSecretResult;
  };
  /** Derives all that can be derived anew. */
  "store/rebuild": {
    params: {
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: UpkeepResult;
  };
  /** Says what takes up space. */
  "store/space": {
    params: {
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: SpaceResult;
  };
  /** Checks the file, the hash chains and all that is derived. */
  "store/verify": {
    params: {
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: UpkeepResult;
  };
  /** Sums tokens and cost. */
  "usage/totals": {
    params: {
      /** Only the requests that this agent made, also in sessions that were carried to it. */
      agent?: string | null;
      before?: Time | null;
      cwd?: string | null;
      /** One group for each combination of these that occurs. */
      groupBy?: Array<Dimension> | null;
      /** This and `before` are widened to whole quarters of an hour. */
      since?: Time | null;
      /** An IANA name such as `Europe/Paris`, for where days begin. The default is UTC. */
      timeZone?: string | null;
      /** Report progress with `$/progress` under this token. */
      workDoneToken?: unknown;
    };
    result: TotalsResult;
  };
}

/** The methods that give another result when they get a certain param. */
export interface Overloads {
  /** Checks a session's config and makes it active. */
  "session/switch": {
    params: {
      sessionId: SessionId;
      /** The fields to whose values the user consents. */
      accept?: Array<ConfigField> | null;
      /** Check and answer, but change nothing. */
      dryRun?: boolean | null;
      /** Hold the session until this sidecar switches away or ends. Refuse with `busy` if another holds it. */
      exclusive?: boolean | null;
      /** Refuse with `conflict` unless this is the session's head. */
      expectedHead?: Hash | null;
      /** Give the window as `session/window` does with this format. */
      format: ApiFormat | null;
      /** Repairs to the stored config. They are checked too. */
      overrides?: Overrides | null;
      /** With `format`: as in `session/window`, whose reasoning and data the window may hold. */
      provider?: string | null;
      /** Refuse with `missingBinding` unless the session has these bindings. */
      requireBindings?: Array<string> | null;
      /** False applies `overrides` to this switch alone. By default they are recorded in the log. */
      save?: boolean | null;
    };
    result: FormattedSwitchResult;
  };
}

export interface Notifications {
  "session/changed": Changes;
}

/** What an error of each kind holds. */
export interface ErrorDataByKind {
  busy: {
    kind: "busy";
  };
  cancelled: {
    kind: "cancelled";
  };
  conflict: {
    head?: Hash;
    kind: "conflict";
  };
  consentRequired: {
    kind: "consentRequired";
    problems: Array<FieldProblem>;
  };
  exportFailed: {
    kind: "exportFailed";
  };
  importFailed: {
    /** Present if `backfill` was asked for. */
    backfill?: BackfillReport | null;
    kind: "importFailed";
    /** Damage that was bridged, and in a failed import whatever could not be read. */
    problems?: Array<FileProblem>;
    /** The sessions that are in the store now. Subagents are counted with their parent. */
    sessions?: Array<Imported>;
    skipped?: Array<Skipped>;
    /** For the agents' own folders: what they hold that this version cannot read. */
    warnings?: Array<FormatWarning>;
  };
  internal: {
    kind: "internal";
  };
  invalidConfig: {
    kind: "invalidConfig";
    problems: Array<FieldProblem>;
  };
  invalidParams: {
    kind: "invalidParams";
    problems?: Array<FieldProblem>;
  };
  invalidRequest: {
    kind: "invalidRequest";
  };
  invalidSettings: {
    kind: "invalidSettings";
  };
  methodNotFound: {
    kind: "methodNotFound";
  };
  missingBinding: {
    kind: "missingBinding";
    problems: Array<FieldProblem>;
  };
  notFound: {
    kind: "notFound";
  };
  notInitialized: {
    kind: "notInitialized";
  };
  parseError: {
    kind: "parseError";
  };
  remote: {
    /** How many erased bodies and secrets one side learnt of from the other. */
    erasureCount?: number;
    kind: "remote";
    /** In a failed call, the sessions that could not be moved. */
    problems?: Array<SessionProblem>;
    /** The sessions that changed here, subagents included. */
    pulled?: Array<Synced>;
    /** The sessions that changed on the remote. */
    pushed?: Array<Synced>;
    /** What a folder has only a part of so far. It is no failure: a later call finds it whole. */
    waiting?: Waiting | null;
  };
  schemaTooNew: {
    kind: "schemaTooNew";
    requiredVersion?: number;
    supportedVersion?: number;
  };
  storage: {
    kind: "storage";
  };
  syncFailed: {
    /** How many erased bodies and secrets one side learnt of from the other. */
    erasureCount?: number;
    kind: "syncFailed";
    /** In a failed call, the sessions that could not be moved. */
    problems?: Array<SessionProblem>;
    /** The sessions that changed here, subagents included. */
    pulled?: Array<Synced>;
    /** The sessions that changed on the remote. */
    pushed?: Array<Synced>;
    /** What a folder has only a part of so far. It is no failure: a later call finds it whole. */
    waiting?: Waiting | null;
  };
  tooLarge: {
    /** Present if `backfill` was asked for. */
    backfill?: BackfillReport | null;
    kind: "tooLarge";
    /** Damage that was bridged, and in a failed import whatever could not be read. */
    problems?: Array<FileProblem>;
    /** The sessions that are in the store now. Subagents are counted with their parent. */
    sessions?: Array<Imported>;
    skipped?: Array<Skipped>;
    /** For the agents' own folders: what they hold that this version cannot read. */
    warnings?: Array<FormatWarning>;
  };
}

/** The field that holds a page's items. */
export const ITEMS = {
  "remote/list": "sessions",
  "session/branches": "branches",
  "session/entries": "entries",
  "session/list": "sessions",
  "session/search": "hits",
  "source/list": "sources",
  "source/read": "lines",
  "source/window": "lines",
} as const;

/** The methods that may be sent again, whatever their params. */
export const REPEATABLE: ReadonlySet<string> = new Set([
  "agent/list",
  "checkpoint/list",
  "host/update",
  "remote/list",
  "remote/pull",
  "remote/push",
  "remote/sync",
  "session/active",
  "session/branches",
  "session/entries",
  "session/get",
  "session/list",
  "session/render",
  "session/revise",
  "session/search",
  "session/subscribe",
  "session/unsubscribe",
  "session/window",
  "source/list",
  "source/read",
  "source/window",
  "store/space",
  "store/verify",
  "usage/totals",
]);
