"""Who listens to the changes of which session."""

from collections.abc import Callable
from dataclasses import dataclass

from ._calls import Params, tell
from .types import Changes


@dataclass(eq=False)
class Subscription:
    on_change: Callable[[Changes], object]
    session_id: str | None
    """None stands for every session."""

    @property
    def params(self) -> Params:
        """Those of `session/subscribe` and of `session/unsubscribe`."""
        return {} if self.session_id is None else {"sessionId": self.session_id}

    def report(self, changes: Changes) -> None:
        """The sidecar sends what any subscription asked for, so each picks out its own."""
        own = [change for change in changes["changes"] if self.session_id in (None, change["sessionId"])]
        if own or changes["overflowed"]:
            tell(self.on_change, Changes(changes=own, overflowed=changes["overflowed"]))
