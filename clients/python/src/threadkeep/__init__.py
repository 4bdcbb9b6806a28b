"""A client for Threadkeep, the sidecar that keeps AI coding agents' sessions."""

from . import errors, types
from ._async import AsyncClient
from ._blocking import Client
from ._calls import Cancellation, Progress
from ._failures import BinaryNotFoundError, OutcomeUnknownError, RpcError, SidecarError, ThreadkeepError
from ._options import Options, find_binary

__all__ = [
    "AsyncClient",
    "BinaryNotFoundError",
    "Cancellation",
    "Client",
    "Options",
    "OutcomeUnknownError",
    "Progress",
    "RpcError",
    "SidecarError",
    "ThreadkeepError",
    "errors",
    "find_binary",
    "types",
]
