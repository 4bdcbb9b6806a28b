"""A checkpointer for LangGraph. It needs the extra `threadkeep[langgraph]`."""

from ._saver import ThreadkeepSaver

__all__ = ["ThreadkeepSaver"]
