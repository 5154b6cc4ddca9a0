"""The log that `DSH_ASK_DEBUG=1` turns on."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dsh_ask.core.errors import describe
from dsh_ask.core.i18n import t
from dsh_ask.core.ledger import append_rotating
from dsh_ask.core.text import clip_middle

SWITCH = "DSH_ASK_DEBUG"

_LARGEST_LOG = 5 << 20
_LONGEST_RECORD = 200_000


class DebugLog:
    """Requests, responses, sandbox decisions and tracebacks, all masked. Without a path it is off."""

    def __init__(self, path: Path | None = None, mask: Callable[[str], str] = str) -> None:
        self._path = path
        self.is_on = path is not None and os.environ.get(SWITCH, "0") not in ("", "0")
        self._mask = mask
        self._lock = threading.Lock()

    def write(self, topic: str, detail: object) -> None:
        """Never fails. `detail` is turned into text only if the log is on."""
        if not (self.is_on and self._path):
            return
        text = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        heading = f"--- {time.strftime('%Y-%m-%d %H:%M:%S')} [{os.getpid()}] {topic}"
        record = clip_middle(self._mask(f"{heading}\n{text.rstrip()}\n"), _LONGEST_RECORD)
        with self._lock, suppress(OSError):
            append_rotating(self._path, record.encode(errors="replace"), _LARGEST_LOG - _LONGEST_RECORD)

    def write_traceback(self, topic: str, problem: BaseException) -> None:
        if self.is_on:
            from traceback import format_exception

            self.write(topic, "".join(format_exception(problem)))

    def report_bug(self, place: str, problem: BaseException) -> str:
        """Log the traceback of a fault that the work can outlive, and return the line for the user."""
        self.write_traceback(f"bug in {place}", problem)
        return self._mask(t("agent.bug", place=place, cause=describe(problem), switch=SWITCH, log=self._path))
