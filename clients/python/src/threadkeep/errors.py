# Generated from protocol/openrpc.json by generate.py. Do not edit.
"""One exception for each kind of refusal."""

from ._failures import RpcError


class CancelledError(RpcError):
    """The error whose `kind` is `cancelled`."""


class ConflictError(RpcError):
    """The error whose `kind` is `conflict`."""


class ConsentRequiredError(RpcError):
    """The error whose `kind` is `consentRequired`."""


class ExportFailedError(RpcError):
    """The error whose `kind` is `exportFailed`."""


class ImportFailedError(RpcError):
    """The error whose `kind` is `importFailed`."""


class InternalError(RpcError):
    """The error whose `kind` is `internal`."""


class InvalidConfigError(RpcError):
    """The error whose `kind` is `invalidConfig`."""


class InvalidParamsError(RpcError):
    """The error whose `kind` is `invalidParams`."""


class InvalidRequestError(RpcError):
    """The error whose `kind` is `invalidRequest`."""


class InvalidSettingsError(RpcError):
    """The error whose `kind` is `invalidSettings`."""


class MethodNotFoundError(RpcError):
    """The error whose `kind` is `methodNotFound`."""


class MissingBindingError(RpcError):
    """The error whose `kind` is `missingBinding`."""


class NotFoundError(RpcError):
    """The error whose `kind` is `notFound`."""


class NotInitializedError(RpcError):
    """The error whose `kind` is `notInitialized`."""


class ParseError(RpcError):
    """The error whose `kind` is `parseError`."""


class RemoteError(RpcError):
    """The error whose `kind` is `remote`."""


class SchemaTooNewError(RpcError):
    """The error whose `kind` is `schemaTooNew`."""


class StorageError(RpcError):
    """The error whose `kind` is `storage`."""


class SyncFailedError(RpcError):
    """The error whose `kind` is `syncFailed`."""


class TooLargeError(RpcError):
    """The error whose `kind` is `tooLarge`."""
