"""A `ConversationStore` for pydantic-ai. It needs the extra `threadkeep[pydantic-ai]`."""

from ._live import LiveSave
from ._store import ThreadkeepStore

__all__ = ["LiveSave", "ThreadkeepStore"]
