# Generated from protocol/openrpc.json by generate.py. Do not edit.

from . import errors
from ._failures import RpcError

PROTOCOL_VERSION = 1

# The methods that may be sent again, whatever their params.
REPEATABLE = {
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
}

ERRORS: dict[str, type[RpcError]] = {
    "busy": errors.BusyError,
    "cancelled": errors.CancelledError,
    "conflict": errors.ConflictError,
    "consentRequired": errors.ConsentRequiredError,
    "exportFailed": errors.ExportFailedError,
    "importFailed": errors.ImportFailedError,
    "internal": errors.InternalError,
    "invalidConfig": errors.InvalidConfigError,
    "invalidParams": errors.InvalidParamsError,
    "invalidRequest": errors.InvalidRequestError,
    "invalidSettings": errors.InvalidSettingsError,
    "methodNotFound": errors.MethodNotFoundError,
    "missingBinding": errors.MissingBindingError,
    "notFound": errors.NotFoundError,
    "notInitialized": errors.NotInitializedError,
    "parseError": errors.ParseError,
    "remote": errors.RemoteError,
    "schemaTooNew": errors.SchemaTooNewError,
    "storage": errors.StorageError,
    "syncFailed": errors.SyncFailedError,
    "tooLarge": errors.TooLargeError,
}
