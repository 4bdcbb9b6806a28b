# Generated from protocol/openrpc.json by generate.py. Do not edit.
"""One exception for each kind of refusal."""

from . import types
from ._failures import RpcError


class BusyError(RpcError):
    """The error whose `kind` is `busy`."""

    data: types.BusyErrorData


class CancelledError(RpcError):
    """The error whose `kind` is `cancelled`."""

    data: types.CancelledErrorData


class ConflictError(RpcError):
    """The error whose `kind` is `conflict`."""

    data: types.ConflictErrorData


class ConsentRequiredError(RpcError):
    """The error whose `kind` is `consentRequired`."""

    data: types.ConsentRequiredErrorData


class ExportFailedError(RpcError):
    """The error whose `kind` is `exportFailed`."""

    data: types.ExportFailedErrorData


class ImportFailedError(RpcError):
    """The error whose `kind` is `importFailed`."""

    data: types.ImportFailedErrorData


class InternalError(RpcError):
    """The error whose `kind` is `internal`."""

    data: types.InternalErrorData


class InvalidConfigError(RpcError):
    """The error whose `kind` is `invalidConfig`."""

    data: types.InvalidConfigErrorData


class InvalidParamsError(RpcError):
    """The error whose `kind` is `invalidParams`."""

    data: types.InvalidParamsErrorData


class InvalidRequestError(RpcError):
    """The error whose `kind` is `invalidRequest`."""

    data: types.InvalidRequestErrorData


class InvalidSettingsError(RpcError):
    """The error whose `kind` is `invalidSettings`."""

    data: types.InvalidSettingsErrorData


class MethodNotFoundError(RpcError):
    """The error whose `kind` is `methodNotFound`."""

    data: types.MethodNotFoundErrorData


class MissingBindingError(RpcError):
    """The error whose `kind` is `missingBinding`."""

    data: types.MissingBindingErrorData


class NotFoundError(RpcError):
    """The error whose `kind` is `notFound`."""

    data: types.NotFoundErrorData


class NotInitializedError(RpcError):
    """The error whose `kind` is `notInitialized`."""

    data: types.NotInitializedErrorData


class ParseError(RpcError):
    """The error whose `kind` is `parseError`."""

    data: types.ParseErrorData


class RemoteError(RpcError):
    """The error whose `kind` is `remote`."""

    data: types.RemoteErrorData


class SchemaTooNewError(RpcError):
    """The error whose `kind` is `schemaTooNew`."""

    data: types.SchemaTooNewErrorData


class StorageError(RpcError):
    """The error whose `kind` is `storage`."""

    data: types.StorageErrorData


class SyncFailedError(RpcError):
    """The error whose `kind` is `syncFailed`."""

    data: types.SyncFailedErrorData


class TooLargeError(RpcError):
    """The error whose `kind` is `tooLarge`."""

    data: types.TooLargeErrorData
