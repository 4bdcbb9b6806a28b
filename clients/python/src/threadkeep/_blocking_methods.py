# Generated from protocol/openrpc.json by generate.py. Do not edit.

from collections.abc import Iterator
from typing import Any, overload

from typing_extensions import Unpack

from . import types
from ._calls import Caller, Cancellation, OnProgress, wire


class Methods(Caller):
    def agent_import(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.AgentImportParams],
    ) -> types.ImportReport:
        """Imports the sessions in the agents' own folders."""
        result: types.ImportReport = self.call("agent/import", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def agent_list(self) -> types.AgentListResult:
        """Lists the agents, and which are on this machine."""
        result: types.AgentListResult = self.call("agent/list", {})
        return result

    def checkpoint_create(self, **params: Unpack[types.CheckpointCreateParams]) -> types.CheckpointResult:
        """Names the session's present state."""
        result: types.CheckpointResult = self.call("checkpoint/create", wire(params))
        return result

    def checkpoint_delete(self, **params: Unpack[types.CheckpointDeleteParams]) -> types.CheckpointResult:
        """Forgets a checkpoint's name."""
        result: types.CheckpointResult = self.call("checkpoint/delete", wire(params))
        return result

    def checkpoint_list(self, **params: Unpack[types.CheckpointListParams]) -> types.CheckpointsResult:
        """Lists a session's checkpoints."""
        result: types.CheckpointsResult = self.call("checkpoint/list", wire(params))
        return result

    def checkpoint_restore(self, **params: Unpack[types.CheckpointRestoreParams]) -> types.RewindResult:
        """Restores a branch, window and config."""
        result: types.RewindResult = self.call("checkpoint/restore", wire(params))
        return result

    def host_update(self, **params: Unpack[types.HostUpdateParams]) -> types.UpdateHostResult:
        """Replaces what `initialize` declared of the host."""
        result: types.UpdateHostResult = self.call("host/update", wire(params))
        return result

    def project_relocate(self, **params: Unpack[types.ProjectRelocateParams]) -> types.RelocateResult:
        """Moves a project's sessions to its new folder."""
        result: types.RelocateResult = self.call("project/relocate", wire(params))
        return result

    def remote_list(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.RemoteListParams],
    ) -> types.RemoteListResult:
        """Lists the remote's sessions, last updated first."""
        result: types.RemoteListResult = self.call("remote/list", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def remote_list_pages(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.RemoteListParams],
    ) -> Iterator[types.RemoteListResult]:
        """Each page of `remote/list`."""
        result: Iterator[types.RemoteListResult] = self.pages(
            "remote/list",
            wire(params),
            on_progress=on_progress,
            cancel=cancel,
        )
        return result

    def remote_pull(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.RemotePullParams],
    ) -> types.SyncReport:
        """Fetches what this store lacks."""
        result: types.SyncReport = self.call("remote/pull", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def remote_push(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.RemotePushParams],
    ) -> types.SyncReport:
        """Sends what the remote lacks."""
        result: types.SyncReport = self.call("remote/push", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def remote_sync(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.RemoteSyncParams],
    ) -> types.SyncReport:
        """Pulls, and then pushes."""
        result: types.SyncReport = self.call("remote/sync", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def rpc_discover(self) -> Any:
        """Gives the OpenRPC document."""
        result: Any = self.call("rpc.discover", {})
        return result

    def session_active(self) -> types.ActiveSession:
        """Names the active session."""
        result: types.ActiveSession = self.call("session/active", {})
        return result

    def session_append(self, **params: Unpack[types.SessionAppendParams]) -> types.AppendResult:
        """Adds entries, all or none, durably before the reply."""
        result: types.AppendResult = self.call("session/append", wire(params))
        return result

    def session_archive(self, **params: Unpack[types.SessionArchiveParams]) -> types.SessionResult:
        """Hides a session from lists, but not from search."""
        result: types.SessionResult = self.call("session/archive", wire(params))
        return result

    def session_backfill(self, **params: Unpack[types.SessionBackfillParams]) -> types.BackfillReport:
        """Fills in a missing binding from a registry."""
        result: types.BackfillReport = self.call("session/backfill", wire(params))
        return result

    def session_branches(self, **params: Unpack[types.SessionBranchesParams]) -> types.BranchesResult:
        """Lists the ends of a session's branches."""
        result: types.BranchesResult = self.call("session/branches", wire(params))
        return result

    def session_branches_pages(self, **params: Unpack[types.SessionBranchesParams]) -> Iterator[types.BranchesResult]:
        """Each page of `session/branches`."""
        result: Iterator[types.BranchesResult] = self.pages("session/branches", wire(params))
        return result

    def session_create(self, **params: Unpack[types.SessionCreateParams]) -> types.SessionResult:
        """Creates a session, without making it active."""
        result: types.SessionResult = self.call("session/create", wire(params))
        return result

    def session_delete(self, **params: Unpack[types.SessionDeleteParams]) -> types.SessionResult:
        """Moves a session and its subagents to the trash."""
        result: types.SessionResult = self.call("session/delete", wire(params))
        return result

    def session_entries(self, **params: Unpack[types.SessionEntriesParams]) -> types.EntriesResult:
        """Pages through the active branch."""
        result: types.EntriesResult = self.call("session/entries", wire(params))
        return result

    def session_entries_pages(self, **params: Unpack[types.SessionEntriesParams]) -> Iterator[types.EntriesResult]:
        """Each page of `session/entries`."""
        result: Iterator[types.EntriesResult] = self.pages("session/entries", wire(params))
        return result

    def session_erase(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionEraseParams],
    ) -> types.EraseResult:
        """Removes an entry's text from the database's files."""
        result: types.EraseResult = self.call("session/erase", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_exclude(self, **params: Unpack[types.SessionExcludeParams]) -> types.SessionResult:
        """Takes entries out of the window, or puts them back."""
        result: types.SessionResult = self.call("session/exclude", wire(params))
        return result

    def session_export(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionExportParams],
    ) -> types.ExportResult:
        """Writes a session with its subagents."""
        result: types.ExportResult = self.call("session/export", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_fork(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionForkParams],
    ) -> types.SessionResult:
        """Copies a session up to an entry."""
        result: types.SessionResult = self.call("session/fork", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_get(self, **params: Unpack[types.SessionGetParams]) -> types.SessionResult:
        """Describes a session."""
        result: types.SessionResult = self.call("session/get", wire(params))
        return result

    def session_import(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionImportParams],
    ) -> types.ImportReport:
        """Reads sessions from a file or a folder."""
        result: types.ImportReport = self.call("session/import", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_list(self, **params: Unpack[types.SessionListParams]) -> types.ListResult:
        """Lists sessions, last used first."""
        result: types.ListResult = self.call("session/list", wire(params))
        return result

    def session_list_pages(self, **params: Unpack[types.SessionListParams]) -> Iterator[types.ListResult]:
        """Each page of `session/list`."""
        result: Iterator[types.ListResult] = self.pages("session/list", wire(params))
        return result

    def session_patch(self, **params: Unpack[types.SessionPatchParams]) -> types.PatchResult:
        """Changes a session's config or attributes."""
        result: types.PatchResult = self.call("session/patch", wire(params))
        return result

    def session_prune(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionPruneParams],
    ) -> types.RemovalResult:
        """Previews the removal of old sessions, or carries it out."""
        result: types.RemovalResult = self.call("session/prune", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_purge(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionPurgeParams],
    ) -> types.RemovalResult:
        """Removes sessions in the trash for good."""
        result: types.RemovalResult = self.call("session/purge", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_render(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionRenderParams],
    ) -> types.RenderResult:
        """Gives a part of the transcript as HTML."""
        result: types.RenderResult = self.call("session/render", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_resume(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionResumeParams],
    ) -> types.ResumeResult:
        """Gets a session ready for an agent, and says how to start that."""
        result: types.ResumeResult = self.call("session/resume", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_revise(self, **params: Unpack[types.SessionReviseParams]) -> types.ReviseResult:
        """Replaces a partial entry, or finishes it."""
        result: types.ReviseResult = self.call("session/revise", wire(params))
        return result

    def session_rewind(self, **params: Unpack[types.SessionRewindParams]) -> types.RewindResult:
        """Goes back to an entry, or over to another branch."""
        result: types.RewindResult = self.call("session/rewind", wire(params))
        return result

    def session_search(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionSearchParams],
    ) -> types.SearchResult:
        """Finds entries by their words, or sessions by a question, a file or a commit."""
        result: types.SearchResult = self.call("session/search", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def session_search_pages(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SessionSearchParams],
    ) -> Iterator[types.SearchResult]:
        """Each page of `session/search`."""
        result: Iterator[types.SearchResult] = self.pages(
            "session/search",
            wire(params),
            on_progress=on_progress,
            cancel=cancel,
        )
        return result

    @overload
    def session_switch(
        self,
        *,
        format: None = None,
        **params: Unpack[types.SessionSwitchParams],
    ) -> types.SwitchResult: ...

    @overload
    def session_switch(
        self,
        *,
        format: types.ApiFormat,
        **params: Unpack[types.SessionSwitchParams],
    ) -> types.FormattedSwitchResult: ...

    def session_switch(self, **params: Any) -> types.SwitchResult | types.FormattedSwitchResult:
        """Checks a session's config and makes it active."""
        result: types.SwitchResult | types.FormattedSwitchResult = self.call("session/switch", wire(params))
        return result

    def session_undelete(self, **params: Unpack[types.SessionUndeleteParams]) -> types.SessionResult:
        """Brings a session back from the trash."""
        result: types.SessionResult = self.call("session/undelete", wire(params))
        return result

    def session_window(self, **params: Unpack[types.SessionWindowParams]) -> types.WindowResult:
        """Gives what a model gets on resume."""
        result: types.WindowResult = self.call("session/window", wire(params))
        return result

    def session_window_pages(self, **params: Unpack[types.SessionWindowParams]) -> Iterator[types.WindowResult]:
        """Each page of `session/window`."""
        result: Iterator[types.WindowResult] = self.pages("session/window", wire(params))
        return result

    def source_append(self, **params: Unpack[types.SourceAppendParams]) -> types.SourceAppendResult:
        """Adds an agent's own lines, and their entries."""
        result: types.SourceAppendResult = self.call("source/append", wire(params))
        return result

    def source_delete(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.SourceDeleteParams],
    ) -> types.RemovalResult:
        """Removes a transcript's session for good."""
        result: types.RemovalResult = self.call("source/delete", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def source_list(self, **params: Unpack[types.SourceListParams]) -> types.SourceListResult:
        """Lists a project's transcripts, or a session's subagents."""
        result: types.SourceListResult = self.call("source/list", wire(params))
        return result

    def source_list_pages(self, **params: Unpack[types.SourceListParams]) -> Iterator[types.SourceListResult]:
        """Each page of `source/list`."""
        result: Iterator[types.SourceListResult] = self.pages("source/list", wire(params))
        return result

    def source_read(self, **params: Unpack[types.SourceReadParams]) -> types.SourceReadResult:
        """Pages through an agent's own lines."""
        result: types.SourceReadResult = self.call("source/read", wire(params))
        return result

    def source_read_pages(self, **params: Unpack[types.SourceReadParams]) -> Iterator[types.SourceReadResult]:
        """Each page of `source/read`."""
        result: Iterator[types.SourceReadResult] = self.pages("source/read", wire(params))
        return result

    def source_window(self, **params: Unpack[types.SourceWindowParams]) -> types.SourceWindowResult:
        """Gives the lines that make an agent see the window."""
        result: types.SourceWindowResult = self.call("source/window", wire(params))
        return result

    def source_window_pages(self, **params: Unpack[types.SourceWindowParams]) -> Iterator[types.SourceWindowResult]:
        """Each page of `source/window`."""
        result: Iterator[types.SourceWindowResult] = self.pages("source/window", wire(params))
        return result

    def store_backup(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.StoreBackupParams],
    ) -> types.BackupResult:
        """Copies the database while it is in use."""
        result: types.BackupResult = self.call("store/backup", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def store_erase(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.StoreEraseParams],
    ) -> types.EraseSecretResult:
        """Masks a secret in every session, for good."""
        result: types.EraseSecretResult = self.call("store/erase", wire(params), on_progress=on_progress, cancel=cancel)
        return result

    def store_rebuild(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
    ) -> types.UpkeepResult:
        """Derives all that can be derived anew."""
        result: types.UpkeepResult = self.call("store/rebuild", {}, on_progress=on_progress, cancel=cancel)
        return result

    def store_space(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
    ) -> types.SpaceResult:
        """Says what takes up space."""
        result: types.SpaceResult = self.call("store/space", {}, on_progress=on_progress, cancel=cancel)
        return result

    def store_verify(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
    ) -> types.UpkeepResult:
        """Checks the file, the hash chains and all that is derived."""
        result: types.UpkeepResult = self.call("store/verify", {}, on_progress=on_progress, cancel=cancel)
        return result

    def usage_totals(
        self,
        *,
        on_progress: OnProgress | None = None,
        cancel: Cancellation | None = None,
        **params: Unpack[types.UsageTotalsParams],
    ) -> types.TotalsResult:
        """Sums tokens and cost."""
        result: types.TotalsResult = self.call("usage/totals", wire(params), on_progress=on_progress, cancel=cancel)
        return result
