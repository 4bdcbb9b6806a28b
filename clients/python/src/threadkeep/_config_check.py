"""The check that an SDK's store runs on a session's config before an agent may use it."""

from ._async import AsyncClient
from ._calls import log
from .types import Config, ConfigField, Overrides, SwitchResult

# These decide what an agent may do, and who gets the conversation and the key.
CONFIRMED: list[ConfigField] = ["approval", "sandbox", "provider", "baseUrl", "settings"]


async def check_config(
    client: AsyncClient,
    session_id: str,
    default: Config | None,
    overrides: Overrides | None,
    accept: list[ConfigField] | None,
) -> SwitchResult:
    """Switches to a session that exists. It gets `default` only if it has no config that names a model."""
    host = client.host or {}
    # An agent that runs unattended has nobody to read a warning, so it is refused, unless the app chose otherwise.
    if host.get("confirm") is None:
        await client.host_update(host={**host, "confirm": CONFIRMED})
    session = (await client.session_get(session_id=session_id))["session"]
    if default and not (session.get("config") or {}).get("model"):
        overrides = {**default, **(overrides or {})}
    switched = await client.session_switch(session_id=session_id, overrides=overrides, accept=accept)
    for warning in switched["warnings"]:
        log.warning("Session %s: %s", session_id, warning["message"])
    return switched
