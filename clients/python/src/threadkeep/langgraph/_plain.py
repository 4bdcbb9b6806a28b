"""Values that hold no messages, as JSON. What JSON would change goes through the checkpointer's serializer."""

import base64
import copy
import math
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from .._provider_options import Json


def is_json(value: object) -> bool:
    if type(value) is dict:
        return all(type(key) is str and is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(is_json, value))
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (str, int, bool)


def dump(value: object, serde: SerializerProtocol) -> Json:
    # Text stays text, so that an export can mask a credential in it. A serializer of the app's own may encrypt.
    if type(serde) is JsonPlusSerializer and is_json(value):
        return {"json": value}
    kind, data = serde.dumps_typed(value)
    return {"serialized": kind, "base64": base64.b64encode(data).decode()}


def load(dumped: Json, serde: SerializerProtocol) -> Any:
    if "json" in dumped:
        # A graph may change in place what it is given.
        return copy.deepcopy(dumped["json"])
    return serde.loads_typed((dumped["serialized"], base64.b64decode(dumped["base64"])))
