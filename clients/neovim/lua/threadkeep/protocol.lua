-- Generated from protocol/openrpc.json by scripts/generate.lua. Do not edit.

---@class threadkeep.ActiveSession
---@field config? threadkeep.Config|vim.NIL
---@field sessionId? threadkeep.SessionId|vim.NIL

---@class threadkeep.AgentFile
---@field agent string
---@field isMasked boolean
---@field path string

---@class threadkeep.AgentInfo
---@field agent threadkeep.Format
---@field canResume boolean
---@field installed boolean
---@field name string
---@field places string[]
---@field program? string|vim.NIL

---@class threadkeep.AgentListResult
---@field agents threadkeep.AgentInfo[]

---@class threadkeep.Ambiguous
---@field candidates string[]
---@field sessionId threadkeep.SessionId

---@alias threadkeep.ApiFormat "anthropic-messages"|"openai-responses"|"openai-chat"|"gemini-contents"|"a2a-1.0"|"a2a-0.3"

---@class threadkeep.AppendResult
---@field entryIds threadkeep.EntryId[]
---@field head threadkeep.Hash
---@field warnings? threadkeep.Warning[]

---@alias threadkeep.Approval "interactive"|"auto"|"yolo"

---@class threadkeep.BackfillReport
---@field ambiguous threadkeep.Ambiguous[]
---@field repaired threadkeep.Repaired[]

---@class threadkeep.BackupResult
---@field bytes integer
---@field path string

---@class threadkeep.BindingFilter
---@field name string
---@field value? string|vim.NIL

---@alias threadkeep.Bindings table<string, string>

---@class threadkeep.Block
---@field data? string|vim.NIL|any
---@field id? string|vim.NIL
---@field mimeType? string|vim.NIL
---@field name? string|vim.NIL
---@field provider? string|vim.NIL|string
---@field redacted? boolean
---@field signature? string|vim.NIL
---@field text? string
---@field type? "text"|"thinking"|"image"|"file"|"json"|"opaque"
---@field uri? string|vim.NIL
---@field value? any

---@class threadkeep.Branch
---@field active boolean
---@field at? threadkeep.Time|vim.NIL
---@field branchPoint? threadkeep.EntryId|vim.NIL
---@field entryCount integer
---@field entryId threadkeep.EntryId
---@field preview string

---@class threadkeep.BranchesResult
---@field branches threadkeep.Branch[]
---@field nextCursor? string|vim.NIL

---@class threadkeep.Capabilities
---@field maxMessageBytes integer
---@field methods string[]

---@alias threadkeep.ChangeKind "changed"|"created"|"deleted"

---@alias threadkeep.ChangedField "config"|"cwd"|"persona"|"bindings"|"plans"|"tags"|"metadata"|"checkpoints"|"parentSessionId"|"archived"|"trashedAt"|"entries"|"usage"|"title"

---@class threadkeep.Changes
---@field changes threadkeep.SessionChange[]
---@field overflowed boolean

---@class threadkeep.Checkpoint
---@field config? threadkeep.StoredConfig|vim.NIL
---@field createdAt threadkeep.Time
---@field entryId? threadkeep.EntryId|vim.NIL
---@field name string
---@field windowStart? integer|vim.NIL

---@class threadkeep.CheckpointResult
---@field checkpoint threadkeep.Checkpoint

---@class threadkeep.CheckpointsResult
---@field checkpoints threadkeep.Checkpoint[]

---@class threadkeep.Config
---@field approval threadkeep.Approval
---@field baseUrl? string|vim.NIL
---@field maxSteps? integer|vim.NIL
---@field model string
---@field provider string
---@field sandbox? threadkeep.Sandbox|vim.NIL
---@field settings? any

---@alias threadkeep.ConfigField "provider"|"model"|"approval"|"baseUrl"|"maxSteps"|"sandbox"|"settings"

---@alias threadkeep.Content string|threadkeep.Block[]

---@alias threadkeep.Decision "allow"|"deny"

---@alias threadkeep.Dimension "day"|"cwd"|"model"|"agent"

---@alias threadkeep.Empty table<string, any>

---@class threadkeep.EntriesResult
---@field entries threadkeep.Entry[]
---@field nextCursor? string|vim.NIL
---@field previousCursor? string|vim.NIL

---@class threadkeep.Entry
---@field anchorType? string
---@field at? threadkeep.Time|vim.NIL
---@field callId? string
---@field content? threadkeep.Content|threadkeep.ToolOutput
---@field data? any
---@field decision? threadkeep.Decision|vim.NIL
---@field excluded? boolean
---@field id? threadkeep.EntryId|vim.NIL
---@field input? any
---@field isError? boolean|vim.NIL
---@field keep? threadkeep.EntryId[]
---@field keepFrom? threadkeep.EntryId
---@field kind? "message"|"toolCall"|"toolResult"|"approval"|"anchor"|"event"
---@field messageId? string|vim.NIL
---@field meta? any
---@field name? string
---@field partial? boolean
---@field pinned? boolean
---@field providerOptions? table<string, table<string, any>>|vim.NIL
---@field reason? string|vim.NIL
---@field role? threadkeep.Role
---@field synthetic? boolean
---@field turnId? string|vim.NIL
---@field usage? threadkeep.Usage|vim.NIL

---@alias threadkeep.EntryId string

---@class threadkeep.EraseResult
---@field alsoIn threadkeep.Holder[]
---@field sessionIds threadkeep.SessionId[]
---@field sourcesDropped threadkeep.SessionId[]

---@class threadkeep.EraseSecretResult
---@field agentFiles threadkeep.AgentFile[]
---@field sessionIds threadkeep.SessionId[]
---@field warnings string[]

---@class threadkeep.ErrorData
---@field backfill? threadkeep.BackfillReport|vim.NIL
---@field erasureCount? integer
---@field head? threadkeep.Hash
---@field kind threadkeep.ErrorKind
---@field problems? threadkeep.FieldProblem[]|threadkeep.FileProblem[]|threadkeep.SessionProblem[]
---@field pulled? threadkeep.Synced[]
---@field pushed? threadkeep.Synced[]
---@field requiredVersion? integer
---@field sessions? threadkeep.Imported[]
---@field skipped? threadkeep.Skipped[]
---@field supportedVersion? integer
---@field waiting? threadkeep.Waiting|vim.NIL
---@field warnings? threadkeep.FormatWarning[]

---@alias threadkeep.ErrorKind "methodNotFound"|"cancelled"|"notFound"|"importFailed"|"exportFailed"|"tooLarge"|"parseError"|"invalidRequest"|"invalidParams"|"notInitialized"|"internal"|"invalidConfig"|"consentRequired"|"missingBinding"|"conflict"|"busy"|"storage"|"remote"|"syncFailed"|"invalidSettings"|"schemaTooNew"

---@class threadkeep.ExportResult
---@field content? string|vim.NIL
---@field files string[]
---@field likelySecrets? threadkeep.SecretCount[]|vim.NIL
---@field losses string[]
---@field nativeId? string|vim.NIL
---@field notableLosses? string[]|vim.NIL
---@field redactions? threadkeep.Redaction[]|vim.NIL
---@field resume? threadkeep.ResumeCommand|vim.NIL
---@field size? threadkeep.Size|vim.NIL

---@class threadkeep.FieldProblem
---@field code threadkeep.ProblemCode
---@field field string
---@field message string
---@field value? string|vim.NIL

---@class threadkeep.FileProblem
---@field code threadkeep.ProblemCode
---@field line? integer|vim.NIL
---@field message string
---@field path string

---@class threadkeep.ForkOrigin
---@field entryId? threadkeep.EntryId|vim.NIL
---@field sessionId threadkeep.SessionId

---@alias threadkeep.Format "bundle"|"markdown"|"html"|"claude-code"|"codex"|"pi"|"gemini-cli"|"opencode"|"qwen-code"|"copilot-cli"|"goose"|"cline"|"vscode-chat"|"cursor"|"agentkit"|"bobbit"|"cleveragents"|"sessions-table"|"atif"

---@class threadkeep.FormatWarning
---@field agent string
---@field message string
---@field path string
---@field version? string|vim.NIL

---@class threadkeep.FormattedSwitchResult
---@field config threadkeep.Config
---@field env table<string, string>
---@field localCwd? string|vim.NIL
---@field origins table<string, threadkeep.ValueOrigin>
---@field session threadkeep.Session
---@field warnings threadkeep.Warning[]
---@field window threadkeep.WindowResult

---@class threadkeep.Fragment
---@field entryIds threadkeep.EntryId[]
---@field html string
---@field isShortened? boolean

---@alias threadkeep.Hash string

---@class threadkeep.Hit
---@field agent? string|vim.NIL
---@field at? threadkeep.Time|vim.NIL
---@field cwd? string|vim.NIL
---@field displayTitle? string|vim.NIL
---@field entryId threadkeep.EntryId
---@field matches threadkeep.MatchRange[]
---@field parentSessionId? threadkeep.SessionId|vim.NIL
---@field relation? threadkeep.Relation|vim.NIL
---@field role threadkeep.Speaker
---@field sessionId threadkeep.SessionId
---@field snippet string

---@class threadkeep.Holder
---@field attribute? string
---@field entryId? threadkeep.EntryId
---@field sessionId threadkeep.SessionId
---@field source? string

---@class threadkeep.Host
---@field confirm? threadkeep.ConfigField[]|vim.NIL
---@field envPrefix? string|vim.NIL
---@field maxApproval? threadkeep.Approval|vim.NIL
---@field maxSandbox? threadkeep.Sandbox|vim.NIL
---@field providers? threadkeep.HostProvider[]|vim.NIL

---@class threadkeep.HostProvider
---@field canResume? boolean|vim.NIL
---@field id string
---@field models? string[]|vim.NIL

---@class threadkeep.ImportReport
---@field backfill? threadkeep.BackfillReport|vim.NIL
---@field problems threadkeep.FileProblem[]
---@field sessions threadkeep.Imported[]
---@field skipped threadkeep.Skipped[]
---@field warnings? threadkeep.FormatWarning[]

---@alias threadkeep.ImportStatus "created"|"unchanged"|"extended"|"forked"

---@class threadkeep.Imported
---@field format string
---@field healed? boolean
---@field nativeId string
---@field reread? boolean
---@field restored? boolean
---@field sessionId threadkeep.SessionId
---@field shelf? threadkeep.Shelf|vim.NIL
---@field status threadkeep.ImportStatus
---@field subagentCount integer
---@field unknownRecords? table<string, integer>

---@class threadkeep.InitializeResult
---@field capabilities threadkeep.Capabilities
---@field lastSessionId? threadkeep.SessionId|vim.NIL
---@field protocolVersion integer
---@field serverInfo threadkeep.ProgramInfo

---@class threadkeep.ListResult
---@field nextCursor? string|vim.NIL
---@field sessions threadkeep.Session[]

---@class threadkeep.ListedSource
---@field hash threadkeep.Hash
---@field lastUsed threadkeep.Time
---@field nativeId string
---@field sessionId threadkeep.SessionId
---@field subpath? string|vim.NIL

---@class threadkeep.MatchRange
---@field end integer
---@field start integer

---@class threadkeep.Media
---@field data? string|vim.NIL
---@field mimeType? string|vim.NIL
---@field name? string|vim.NIL
---@field uri? string|vim.NIL

---@class threadkeep.Member
---@field cwd? string|vim.NIL
---@field id string
---@field name string
---@field worktree? string|vim.NIL

---@class threadkeep.Origin
---@field format string
---@field nativeId string

---@class threadkeep.Overrides
---@field approval? threadkeep.Approval|vim.NIL
---@field baseUrl? string|vim.NIL
---@field maxSteps? integer|vim.NIL
---@field model? string|vim.NIL
---@field provider? string|vim.NIL
---@field sandbox? threadkeep.Sandbox|vim.NIL
---@field settings? any

---@class threadkeep.PatchResult
---@field session threadkeep.Session
---@field warnings? threadkeep.Warning[]

---@class threadkeep.PendingApproval
---@field callId string
---@field entryId? threadkeep.EntryId|vim.NIL
---@field input any
---@field name string
---@field reason? string|vim.NIL

---@class threadkeep.Plan
---@field phase? string|vim.NIL
---@field planId string
---@field state? string|vim.NIL

---@alias threadkeep.ProblemCode "tooLarge"|"missing"|"invalid"|"unknownProvider"|"notOffered"|"aboveMaximum"|"holdsCredential"|"needsConsent"|"folderMissing"|"unreadable"|"unrecognised"|"damaged"|"unfinished"|"conflict"|"refused"

---@class threadkeep.ProgramInfo
---@field name string
---@field version? string|vim.NIL

---@class threadkeep.Redaction
---@field count integer
---@field entryId? threadkeep.EntryId|vim.NIL
---@field field string
---@field rule string
---@field sessionId threadkeep.SessionId

---@alias threadkeep.Relation "changed"|"read"|"committed"|"likelyCommitted"

---@class threadkeep.RelocateResult
---@field sessions threadkeep.Relocated[]

---@class threadkeep.Relocated
---@field cwd string
---@field sessionId threadkeep.SessionId

---@class threadkeep.RemoteListResult
---@field nextCursor? string|vim.NIL
---@field sessions threadkeep.RemoteSession[]

---@class threadkeep.RemoteSession
---@field cwd? string|vim.NIL
---@field displayTitle? string|vim.NIL
---@field head threadkeep.Hash
---@field origin? threadkeep.Origin|vim.NIL
---@field promptCount integer
---@field pushedBy string
---@field sessionId threadkeep.SessionId
---@field shelf threadkeep.Shelf
---@field updatedAt threadkeep.Time

---@alias threadkeep.RemoteUrl string

---@class threadkeep.RemovalResult
---@field freedBytes integer
---@field sessions threadkeep.Removed[]

---@class threadkeep.Removed
---@field displayTitle? string|vim.NIL
---@field sessionId threadkeep.SessionId
---@field updatedAt threadkeep.Time

---@class threadkeep.RenderResult
---@field earlierCount integer
---@field fragments threadkeep.Fragment[]
---@field header string
---@field isActiveBranch boolean
---@field laterCount integer
---@field linkedSessionIds threadkeep.SessionId[]
---@field session threadkeep.Session
---@field style string

---@class threadkeep.Repair
---@field entryId? threadkeep.EntryId|vim.NIL
---@field kind threadkeep.RepairKind

---@alias threadkeep.RepairKind "interruptedCall"|"strayResult"|"movedResult"|"emptyBlock"|"droppedReasoning"|"movedReasoning"|"renamedCall"|"wrappedInput"|"replacedMedia"|"addedPrompt"|"deniedCall"|"waitingCall"|"droppedProviderData"|"droppedSystemMessage"|"shortened"|"droppedTurns"|"relabelledImage"|"scaledImage"|"unreadableSummary"

---@class threadkeep.Repaired
---@field sessionId threadkeep.SessionId
---@field value string

---@class threadkeep.ResumeCommand
---@field commands string[][]
---@field cwd? string|vim.NIL
---@field shell string

---@class threadkeep.ResumeResult
---@field agent threadkeep.Format
---@field env table<string, string>
---@field files string[]
---@field losses string[]
---@field nativeId string
---@field notableLosses string[]
---@field resume threadkeep.ResumeCommand
---@field sessionId threadkeep.SessionId
---@field size threadkeep.Size
---@field warnings string[]

---@class threadkeep.ReviseResult
---@field head threadkeep.Hash
---@field warnings? threadkeep.Warning[]

---@class threadkeep.RewindResult
---@field session threadkeep.Session
---@field warnings threadkeep.Warning[]
---@field window threadkeep.WindowPage

---@alias threadkeep.Role "user"|"assistant"|"system"|"developer"

---@alias threadkeep.Sandbox "readOnly"|"workspaceWrite"|"fullAccess"

---@alias threadkeep.SearchMatch "all"|"best"

---@alias threadkeep.SearchOrder "relevance"|"recency"

---@class threadkeep.SearchResult
---@field hits threadkeep.Hit[]
---@field nextCursor? string|vim.NIL

---@class threadkeep.SecretCount
---@field count integer
---@field rule string

---@class threadkeep.Session
---@field archived boolean
---@field bindings threadkeep.Bindings
---@field client? string|vim.NIL
---@field config? threadkeep.StoredConfig|vim.NIL
---@field createdAt threadkeep.Time
---@field cwd? string|vim.NIL
---@field displayTitle? string|vim.NIL
---@field entryCount integer
---@field forkedFrom? threadkeep.ForkOrigin|vim.NIL
---@field head threadkeep.Hash
---@field inheritedUsage? threadkeep.Totals|vim.NIL
---@field metadata? any
---@field origin? threadkeep.Origin|vim.NIL
---@field parentSessionId? threadkeep.SessionId|vim.NIL
---@field persona? string|vim.NIL
---@field plans threadkeep.Plan[]
---@field preview? string|vim.NIL
---@field promptCount integer
---@field redacted? boolean
---@field sessionId threadkeep.SessionId
---@field tags string[]
---@field title? string|vim.NIL
---@field trashedAt? threadkeep.Time|vim.NIL
---@field updatedAt threadkeep.Time
---@field usage threadkeep.Totals

---@class threadkeep.SessionChange
---@field client? string|vim.NIL
---@field fields threadkeep.ChangedField[]
---@field head? threadkeep.Hash|vim.NIL
---@field kind threadkeep.ChangeKind
---@field sessionId threadkeep.SessionId

---@alias threadkeep.SessionId string

---@class threadkeep.SessionPatch
---@field bindings? table<string, string|vim.NIL>|vim.NIL
---@field config? threadkeep.Config|threadkeep.Overrides|vim.NIL
---@field cwd? string|vim.NIL
---@field merge? boolean|vim.NIL
---@field metadata? any
---@field persona? string|vim.NIL
---@field plans? threadkeep.Plan[]|vim.NIL
---@field tags? string[]|vim.NIL
---@field title? string|vim.NIL

---@class threadkeep.SessionProblem
---@field code threadkeep.ProblemCode
---@field message string
---@field sessionId threadkeep.SessionId

---@class threadkeep.SessionResult
---@field session threadkeep.Session

---@alias threadkeep.Shelf "active"|"archived"|"trashed"

---@class threadkeep.Size
---@field limit? integer|vim.NIL
---@field tokens integer

---@class threadkeep.Skipped
---@field path string
---@field reason string

---@class threadkeep.SourceAppendResult
---@field appended integer
---@field sessionId threadkeep.SessionId

---@class threadkeep.SourceKey
---@field format threadkeep.Format
---@field nativeId string
---@field project string
---@field subpath? string|vim.NIL

---@class threadkeep.SourceListResult
---@field nextCursor? string|vim.NIL
---@field sources threadkeep.ListedSource[]

---@class threadkeep.SourceReadResult
---@field lines any[]
---@field nextCursor? string|vim.NIL
---@field sessionId? threadkeep.SessionId|vim.NIL

---@class threadkeep.SourceWindowResult
---@field isKept boolean
---@field key threadkeep.SourceKey
---@field lines any[]
---@field nextCursor? string|vim.NIL
---@field sessionId? threadkeep.SessionId|vim.NIL

---@class threadkeep.SpaceResult
---@field entryBytes integer
---@field freeBytes integer
---@field path string
---@field searchIndexBytes integer
---@field sessionCount integer
---@field sourceBytes integer
---@field totalBytes integer

---@alias threadkeep.Speaker "user"|"assistant"|"tool"|"system"

---@class threadkeep.StoreProblem
---@field message string
---@field sessionId? threadkeep.SessionId|vim.NIL

---@class threadkeep.StoredConfig
---@field approval? any
---@field baseUrl? any
---@field maxSteps? any
---@field model? any
---@field provider? any
---@field sandbox? any
---@field settings? any

---@class threadkeep.SwitchResult
---@field config threadkeep.Config
---@field env table<string, string>
---@field localCwd? string|vim.NIL
---@field origins table<string, threadkeep.ValueOrigin>
---@field session threadkeep.Session
---@field warnings threadkeep.Warning[]
---@field window threadkeep.WindowPage

---@class threadkeep.SyncReport
---@field erasureCount integer
---@field problems threadkeep.SessionProblem[]
---@field pulled threadkeep.Synced[]
---@field pushed threadkeep.Synced[]
---@field waiting? threadkeep.Waiting|vim.NIL

---@alias threadkeep.SyncStatus "created"|"extended"|"forked"|"purged"|"trashed"|"kept"

---@class threadkeep.Synced
---@field forkId? threadkeep.SessionId|vim.NIL
---@field sessionId threadkeep.SessionId
---@field status threadkeep.SyncStatus

---@class threadkeep.Thinking
---@field id? string|vim.NIL
---@field provider? string|vim.NIL
---@field redacted? boolean
---@field signature? string|vim.NIL
---@field text string

---@alias threadkeep.Time string

---@alias threadkeep.ToolOutput threadkeep.Content|table<string, any>

---@class threadkeep.Totals
---@field cacheReadTokens integer
---@field cacheWrite1hTokens? integer
---@field cacheWriteTokens integer
---@field costEstimated? boolean
---@field costIncomplete? boolean
---@field costUsd? number|vim.NIL
---@field inputTokens integer
---@field outputTokens integer
---@field reasoningTokens? integer

---@class threadkeep.TotalsResult
---@field groups threadkeep.UsageGroup[]
---@field total threadkeep.Totals

---@class threadkeep.UpdateHostResult
---@field problems threadkeep.FieldProblem[]

---@class threadkeep.UpkeepResult
---@field problems threadkeep.StoreProblem[]
---@field sessionCount integer

---@class threadkeep.Usage
---@field agent? string|vim.NIL
---@field cacheReadTokens? integer|vim.NIL
---@field cacheWrite1hTokens? integer|vim.NIL
---@field cacheWriteTokens? integer|vim.NIL
---@field costUsd? threadkeep.Usd|vim.NIL
---@field inputTokens? integer|vim.NIL
---@field model? string|vim.NIL
---@field outputTokens? integer|vim.NIL
---@field reasoningTokens? integer|vim.NIL
---@field replyId? string|vim.NIL

---@class threadkeep.UsageGroup
---@field agent? string|vim.NIL
---@field cwd? string|vim.NIL
---@field day? string|vim.NIL
---@field model? string|vim.NIL
---@field usage threadkeep.Totals

---@alias threadkeep.Usd number

---@alias threadkeep.ValueOrigin "saved"|"imported"|"override"

---@class threadkeep.Waiting
---@field fileCount integer
---@field sessionCount integer

---@class threadkeep.Warning
---@field field? threadkeep.ConfigField|vim.NIL
---@field kind threadkeep.WarningKind
---@field message string

---@alias threadkeep.WarningKind "approvalLoosened"|"sandboxLoosened"|"configChanged"|"settingsImported"|"sandboxMissing"|"baseUrlDropped"|"modelKept"|"folderMissing"|"cannotResume"|"busy"|"mediaMissing"

---@class threadkeep.WindowPage
---@field entries threadkeep.Entry[]
---@field nextCursor? string|vim.NIL
---@field pendingApprovals? threadkeep.PendingApproval[]|vim.NIL
---@field windowStart integer

---@class threadkeep.WindowResult
---@field entries? threadkeep.Entry[]|vim.NIL
---@field messages? any[]|vim.NIL
---@field nextCursor? string|vim.NIL
---@field pendingApprovals? threadkeep.PendingApproval[]|vim.NIL
---@field repairs? threadkeep.Repair[]|vim.NIL
---@field request? any
---@field size? threadkeep.Size|vim.NIL
---@field system? any[]|vim.NIL
---@field task? any
---@field windowStart integer

---@class threadkeep.ErrorDetails.busy
---@field kind "busy"

---@class threadkeep.ErrorDetails.cancelled
---@field kind "cancelled"

---@class threadkeep.ErrorDetails.conflict
---@field head? threadkeep.Hash
---@field kind "conflict"

---@class threadkeep.ErrorDetails.consentRequired
---@field kind "consentRequired"
---@field problems threadkeep.FieldProblem[]

---@class threadkeep.ErrorDetails.exportFailed
---@field kind "exportFailed"

---@class threadkeep.ErrorDetails.importFailed
---@field backfill? threadkeep.BackfillReport|vim.NIL
---@field kind "importFailed"
---@field problems? threadkeep.FileProblem[]
---@field sessions? threadkeep.Imported[]
---@field skipped? threadkeep.Skipped[]
---@field warnings? threadkeep.FormatWarning[]

---@class threadkeep.ErrorDetails.internal
---@field kind "internal"

---@class threadkeep.ErrorDetails.invalidConfig
---@field kind "invalidConfig"
---@field problems threadkeep.FieldProblem[]

---@class threadkeep.ErrorDetails.invalidParams
---@field kind "invalidParams"
---@field problems? threadkeep.FieldProblem[]

---@class threadkeep.ErrorDetails.invalidRequest
---@field kind "invalidRequest"

---@class threadkeep.ErrorDetails.invalidSettings
---@field kind "invalidSettings"

---@class threadkeep.ErrorDetails.methodNotFound
---@field kind "methodNotFound"

---@class threadkeep.ErrorDetails.missingBinding
---@field kind "missingBinding"
---@field problems threadkeep.FieldProblem[]

---@class threadkeep.ErrorDetails.notFound
---@field kind "notFound"

---@class threadkeep.ErrorDetails.notInitialized
---@field kind "notInitialized"

---@class threadkeep.ErrorDetails.parseError
---@field kind "parseError"

---@class threadkeep.ErrorDetails.remote
---@field erasureCount? integer
---@field kind "remote"
---@field problems? threadkeep.SessionProblem[]
---@field pulled? threadkeep.Synced[]
---@field pushed? threadkeep.Synced[]
---@field waiting? threadkeep.Waiting|vim.NIL

---@class threadkeep.ErrorDetails.schemaTooNew
---@field kind "schemaTooNew"
---@field requiredVersion? integer
---@field supportedVersion? integer

---@class threadkeep.ErrorDetails.storage
---@field kind "storage"

---@class threadkeep.ErrorDetails.syncFailed
---@field erasureCount? integer
---@field kind "syncFailed"
---@field problems? threadkeep.SessionProblem[]
---@field pulled? threadkeep.Synced[]
---@field pushed? threadkeep.Synced[]
---@field waiting? threadkeep.Waiting|vim.NIL

---@class threadkeep.ErrorDetails.tooLarge
---@field backfill? threadkeep.BackfillReport|vim.NIL
---@field kind "tooLarge"
---@field problems? threadkeep.FileProblem[]
---@field sessions? threadkeep.Imported[]
---@field skipped? threadkeep.Skipped[]
---@field warnings? threadkeep.FormatWarning[]

---@alias threadkeep.ErrorDetails
---| threadkeep.ErrorDetails.busy
---| threadkeep.ErrorDetails.cancelled
---| threadkeep.ErrorDetails.conflict
---| threadkeep.ErrorDetails.consentRequired
---| threadkeep.ErrorDetails.exportFailed
---| threadkeep.ErrorDetails.importFailed
---| threadkeep.ErrorDetails.internal
---| threadkeep.ErrorDetails.invalidConfig
---| threadkeep.ErrorDetails.invalidParams
---| threadkeep.ErrorDetails.invalidRequest
---| threadkeep.ErrorDetails.invalidSettings
---| threadkeep.ErrorDetails.methodNotFound
---| threadkeep.ErrorDetails.missingBinding
---| threadkeep.ErrorDetails.notFound
---| threadkeep.ErrorDetails.notInitialized
---| threadkeep.ErrorDetails.parseError
---| threadkeep.ErrorDetails.remote
---| threadkeep.ErrorDetails.schemaTooNew
---| threadkeep.ErrorDetails.storage
---| threadkeep.ErrorDetails.syncFailed
---| threadkeep.ErrorDetails.tooLarge

---@alias threadkeep.Method
---| '$/cancelRequest' # Cancels a waiting or long call.
---| 'agent/import' # Imports the sessions in the agents' own folders.
---| 'agent/list' # Lists the agents, and which are on this machine.
---| 'checkpoint/create' # Names the session's present state.
---| 'checkpoint/delete' # Forgets a checkpoint's name.
---| 'checkpoint/list' # Lists a session's checkpoints.
---| 'checkpoint/restore' # Restores a branch, window and config.
---| 'exit' # Ends the process, with status 0 if `shutdown` came first.
---| 'host/update' # Replaces what `initialize` declared of the host.
---| 'initialize' # Opens the database. It must come first.
---| 'initialized' # Accepted for LSP clients, and not required.
---| 'project/relocate' # Moves a project's sessions to its new folder.
---| 'remote/list' # Lists the remote's sessions, last updated first.
---| 'remote/pull' # Fetches what this store lacks.
---| 'remote/push' # Sends what the remote lacks.
---| 'remote/sync' # Pulls, and then pushes.
---| 'rpc.discover' # Gives the OpenRPC document.
---| 'session/active' # Names the active session.
---| 'session/append' # Adds entries, all or none, durably before the reply.
---| 'session/archive' # Hides a session from lists, but not from search.
---| 'session/backfill' # Fills in a missing binding from a registry.
---| 'session/branches' # Lists the ends of a session's branches.
---| 'session/create' # Creates a session, without making it active.
---| 'session/delete' # Moves a session and its subagents to the trash.
---| 'session/entries' # Pages through the active branch.
---| 'session/erase' # Removes an entry's text from the database's files.
---| 'session/exclude' # Takes entries out of the window, or puts them back.
---| 'session/export' # Writes a session with its subagents.
---| 'session/fork' # Copies a session up to an entry.
---| 'session/get' # Describes a session.
---| 'session/import' # Reads sessions from a file or a folder.
---| 'session/list' # Lists sessions, last used first.
---| 'session/patch' # Changes a session's config or attributes.
---| 'session/prune' # Previews the removal of old sessions, or carries it out.
---| 'session/purge' # Removes sessions in the trash for good.
---| 'session/render' # Gives a part of the transcript as HTML.
---| 'session/resume' # Gets a session ready for an agent, and says how to start that.
---| 'session/revise' # Replaces a partial entry, or finishes it.
---| 'session/rewind' # Goes back to an entry, or over to another branch.
---| 'session/search' # Finds entries by their words, or sessions by a question, a file or a commit.
---| 'session/subscribe' # Starts `session/changed` notifications.
---| 'session/switch' # Checks a session's config and makes it active.
---| 'session/undelete' # Brings a session back from the trash.
---| 'session/unsubscribe' # Ends `session/changed` notifications.
---| 'session/window' # Gives what a model gets on resume.
---| 'shutdown' # Waits for running calls. Only `exit` may follow.
---| 'source/append' # Adds an agent's own lines, and their entries.
---| 'source/delete' # Removes a transcript's session for good.
---| 'source/list' # Lists a project's transcripts, or a session's subagents.
---| 'source/read' # Pages through an agent's own lines.
---| 'source/window' # Gives the lines that make an agent see the window.
---| 'store/backup' # Copies the database while it is in use.
---| 'store/erase' # Masks a secret in every session, for good.
---| 'store/rebuild' # Derives all that can be derived anew.
---| 'store/space' # Says what takes up space.
---| 'store/verify' # Checks the file, the hash chains and all that is derived.
---| 'usage/totals' # Sums tokens and cost.

return {
  version = 1,
  formats = {
    'bundle',
    'markdown',
    'html',
    'claude-code',
    'codex',
    'pi',
    'gemini-cli',
    'opencode',
    'qwen-code',
    'copilot-cli',
    'goose',
    'cline',
    'vscode-chat',
    'cursor',
    'agentkit',
    'bobbit',
    'cleveragents',
    'sessions-table',
    'atif',
  },
  config_fields = {
    'provider',
    'model',
    'approval',
    'baseUrl',
    'maxSteps',
    'sandbox',
    'settings',
  },
  approvals = {
    'interactive',
    'auto',
    'yolo',
  },
  sandboxes = {
    'readOnly',
    'workspaceWrite',
    'fullAccess',
  },
  object_paths = {
    ['checkpoint/restore'] = {
      'overrides',
      'overrides.settings',
    },
    ['host/update'] = {
      'host',
      'host.providers.*',
    },
    ['initialize'] = {
      'clientInfo',
      'host',
      'host.providers.*',
    },
    ['session/append'] = {
      'entries.*',
      'entries.*.content.*',
      'entries.*.input',
      'entries.*.meta',
      'entries.*.providerOptions',
      'entries.*.providerOptions.*',
      'entries.*.usage',
      'patch',
      'patch.bindings',
      'patch.config',
      'patch.config.settings',
      'patch.metadata',
      'patch.plans.*',
    },
    ['session/backfill'] = {
      'registry.*',
    },
    ['session/create'] = {
      'bindings',
      'config',
      'config.settings',
      'metadata',
      'plans.*',
    },
    ['session/list'] = {
      'binding',
    },
    ['session/patch'] = {
      'bindings',
      'config',
      'config.settings',
      'metadata',
      'plans.*',
    },
    ['session/resume'] = {
      'overrides',
      'overrides.settings',
    },
    ['session/revise'] = {
      'entry',
      'entry.content.*',
      'entry.input',
      'entry.meta',
      'entry.providerOptions',
      'entry.providerOptions.*',
      'entry.usage',
    },
    ['session/rewind'] = {
      'overrides',
      'overrides.settings',
    },
    ['session/switch'] = {
      'overrides',
      'overrides.settings',
    },
    ['source/append'] = {
      'key',
    },
    ['source/delete'] = {
      'key',
    },
    ['source/read'] = {
      'key',
    },
    ['source/window'] = {
      'key',
    },
  },
  repeatable = {
    ['agent/list'] = true,
    ['checkpoint/list'] = true,
    ['host/update'] = true,
    ['remote/list'] = true,
    ['remote/pull'] = true,
    ['remote/push'] = true,
    ['remote/sync'] = true,
    ['session/active'] = true,
    ['session/branches'] = true,
    ['session/entries'] = true,
    ['session/get'] = true,
    ['session/list'] = true,
    ['session/render'] = true,
    ['session/revise'] = true,
    ['session/search'] = true,
    ['session/subscribe'] = true,
    ['session/unsubscribe'] = true,
    ['session/window'] = true,
    ['source/list'] = true,
    ['source/read'] = true,
    ['source/window'] = true,
    ['store/space'] = true,
    ['store/verify'] = true,
    ['usage/totals'] = true,
  },
}
