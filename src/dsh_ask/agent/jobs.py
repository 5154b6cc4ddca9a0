"""Work that goes on between an agent's steps. None of it outlives that agent."""

import threading
from collections.abc import Callable
from typing import Protocol

from dsh_ask.agent.output import Output
from dsh_ask.core.i18n import t
from dsh_ask.core.text import clip_end, one_line

LONGEST_WAIT_MS = 600_000
# How often a wait looks for Ctrl-C.
CHECK_SECONDS = 0.02
_LONGEST_LABEL = 80


class Job(Protocol):
    """Background work that the model can read, wait for and stop."""

    @property
    def status(self) -> str:
        """A few words for the model, such as "running" or "exit code 1"."""

    def read(self) -> Output:
        """What is new since the last read."""

    def wait(self, seconds: float) -> bool:
        """Whether the job has ended, after waiting at most `seconds` for that."""

    def stop(self) -> None: ...


class Jobs:
    """One agent's jobs, with their labels, by the id that the model knows them by."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self.by_id: dict[str, tuple[str, Job]] = {}
        self._mask = mask
        self._adding = threading.Lock()

    def add(self, label: str, job: Job) -> str:
        """Return the job's id."""
        label = clip_end(one_line(self._mask(label)), _LONGEST_LABEL)
        with self._adding:
            job_id = f"job-{len(self.by_id) + 1}"
            self.by_id[job_id] = (label, job)
        return job_id

    def stop_all(self, notify: Callable[[str], None]) -> None:
        running = [(label, job) for label, job in self.by_id.values() if not job.wait(0)]
        for _, job in running:
            job.stop()
        for label, _ in running:
            notify(t("jobs.stopped", label=label))
