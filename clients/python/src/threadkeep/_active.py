"""What a client remembers of its active session, so that a new sidecar gets the same config and no other."""

from dataclasses import dataclass
from typing import get_args

from ._calls import Params
from .types import Config, ConfigField

# These may remove the active session without naming it, as a subagent goes with its parent.
_REMOVALS = {"session/delete", "session/purge", "session/prune", "source/delete"}
_CONFIG_RESTORES = {"session/rewind", "checkpoint/restore", "session/resume"}


@dataclass
class Active:
    switch: Params
    """The params of the switch that made it active."""
    config: Config | None
    """None if it has none, and from a change until the sidecar has said what came of that."""

    @property
    def session_id(self) -> str:
        return str(self.switch["sessionId"])

    def may_change_by(self, method: str, params: Params) -> bool:
        """Whether this call can give the session another config, or remove it."""
        if method in _REMOVALS:
            return True
        if params.get("sessionId") != self.session_id:
            return False
        if method == "session/append":
            patch = params.get("patch")
            return isinstance(patch, dict) and "config" in patch
        return method in _CONFIG_RESTORES or (method == "session/patch" and "config" in params)

    def switch_again(self) -> Params | None:
        """A switch that overrides every field, and so takes nothing from what others have stored since."""
        if self.config is None:
            return None
        return {
            **{key: self.switch[key] for key in ("sessionId", "requireBindings", "exclusive") if key in self.switch},
            "overrides": {field: self.config.get(field) for field in get_args(ConfigField)},
            "save": False,
            # A config without a sandbox needs consent even as an override, and this one was in use already.
            "accept": ["sandbox"],
        }
