"""The items that the API refuses once an exclusion or a handoff has taken away what they belong to."""

from .content import Json


def orphans(items: list[Json]) -> set[int]:
    """The places of answers without their call, and of reasoning that led to nothing.

    The SDK itself leaves out a call that has no output.
    """
    found: set[int] = set()
    calls: set[object] = set()
    for place, item in enumerate(items):
        if (call_id := _answered_call(item)) is None:
            calls.add(item.get("call_id") or item.get("id"))
        elif call_id not in calls:
            found.add(place)
    is_model_next = False
    for place, item in reversed(list(enumerate(items))):
        if item.get("type") == "reasoning":
            if not is_model_next:
                found.add(place)
        elif place not in found:
            is_model_next = item.get("role", "assistant") == "assistant" and _answered_call(item) is None
    return found


def _answered_call(item: Json) -> object:
    if item.get("type") == "mcp_approval_response":
        return item.get("approval_request_id")
    return item.get("call_id") if str(item.get("type")).endswith("_output") else None
