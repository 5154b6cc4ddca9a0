"""What each server offered when it last ran, so that a question can offer its tools without starting it."""

import time
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core.cache import Cache
from dsh_ask.core.home import Home
from dsh_ask.plugins.mcp.servers import Server

# Raise this when `schemas.py` changes what it gives, so that servers are asked again.
_FORMAT = 2
_FIRST_RETRY_SECONDS = 300
_LONGEST_RETRY_SECONDS = 7 * 24 * 3600


class RemoteTool(Struct):
    """A tool as its server describes it, with the schema made portable."""

    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool


class CachedTools(Struct):
    """What is remembered of one server. `tools` is `None` until the server has answered once."""

    tools: list[RemoteTool] | None = None
    # The tools that it lists in a form that cannot be used.
    left_out: list[str] = []
    failure: str = ""
    failures: int = 0
    retry_at: float = 0

    @property
    def is_worth_asking(self) -> bool:
        return self.tools is None and time.time() >= self.retry_at


class ToolCache:
    """What is remembered of every server, on disk."""

    def __init__(self, home: Home) -> None:
        self._cache = Cache(home.cache / "mcp", CachedTools)

    def recall(self, server: Server) -> CachedTools:
        return self._cache.get(_identity(server)) or CachedTools()

    def keep_tools(self, server: Server, tools: list[RemoteTool], left_out: Iterable[str] = ()) -> None:
        self._cache.put(_identity(server), CachedTools(tools, sorted(left_out)))

    def keep_failure(self, server: Server, cause: str) -> None:
        """Tools that are known stay on offer: dropping them would cost every session its cached prefix."""
        known = self.recall(server)
        pause = min(_FIRST_RETRY_SECONDS * 4**known.failures, _LONGEST_RETRY_SECONDS)
        failed = replace(known, failure=cause, failures=known.failures + 1, retry_at=time.time() + pause)
        self._cache.put(_identity(server), failed)


def _identity(server: Server) -> object:
    """All that decides what runs, so that editing a server's entry starts afresh."""
    entry = server.definition
    return _FORMAT, server.name, entry.command, entry.args, entry.env, entry.cwd, entry.url, entry.headers
