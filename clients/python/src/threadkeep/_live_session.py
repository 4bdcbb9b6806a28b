"""The frameworks have no trash, so their adapters take a session in it for deleted."""

from ._async import AsyncClient
from .errors import NotFoundError
from .types import Session


async def live_session(client: AsyncClient, session_id: str) -> Session | None:
    """None if there is no such session, or it is in the trash."""
    try:
        session = (await client.session_get(session_id=session_id))["session"]
    except NotFoundError:
        return None
    return None if session.get("trashedAt") else session
