"""Keeps, in `providerOptions`, the members of an SDK's value that an entry or a block has no field for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Leftovers:
    sdk: str
    """Not the name of the model's provider, whose options would go into a request as they are."""

    def keep(self, members: Mapping[str, Any]) -> Json:
        """What to add to the entry or block."""
        return {"providerOptions": {self.sdk: dict(members)}} if members else {}

    def of(self, entry_or_block: Mapping[str, Any]) -> Json:
        return dict(entry_or_block.get("providerOptions", {}).get(self.sdk, {}))

    def opaque(self, value: object) -> Json:
        """A block for a value that only this SDK understands."""
        return {"type": "opaque", "provider": self.sdk, "data": value}

    def is_opaque(self, block: Mapping[str, Any]) -> bool:
        return bool(block["type"] == "opaque" and block["provider"] == self.sdk)


def without(members: Mapping[str, Any], *taken: str) -> Json:
    return {key: value for key, value in members.items() if key not in taken}


def present(members: Mapping[str, Any]) -> Json:
    return {key: value for key, value in members.items() if value is not None}
