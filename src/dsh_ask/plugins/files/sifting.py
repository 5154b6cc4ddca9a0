"""Running the sieve over a large tree in several processes, as threads would only wait for the GIL."""

import marshal
import os
import sys
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from itertools import cycle, islice

from dsh_ask.core.errors import ToolError
from dsh_ask.plugins.files.sieve import SCRIPT, Needles, Sieve

# About as long as a process takes to start. Most projects are done by then.
_SECONDS_ALONE = 0.015
_BATCH = 128
_BATCHES_AHEAD = 4
# The walk cannot feed more.
_MOST_WORKERS = 4


def sift(paths: Iterator[str], sieve: Sieve) -> Generator[tuple[str, int], None, None]:
    """Each path with its verdict, in order. Close the generator to end the workers."""
    spent = 0.0
    while spent < _SECONDS_ALONE:
        start = time.perf_counter()
        if (path := next(paths, None)) is None:
            return
        verdict = sieve.judge(path)
        spent += time.perf_counter() - start
        yield path, verdict
    with ExitStack() as stack:
        workers = [_Worker(sieve, stack) for _ in range(min(os.cpu_count() or 1, _MOST_WORKERS))]
        waiting: deque[tuple[_Worker, list[str]]] = deque()
        for worker in cycle(workers):
            if batch := list(islice(paths, _BATCH)):
                worker.send("\0".join(batch))
                waiting.append((worker, batch))
            if not waiting:
                return
            if not batch or len(waiting) > _BATCHES_AHEAD * len(workers):
                oldest, batch = waiting.popleft()
                yield from zip(batch, oldest.receive(len(batch)), strict=True)


class _Worker:
    """A process that runs the sieve until `stack` closes. Its replies are too short to fill their pipe."""

    def __init__(self, sieve: Sieve, stack: ExitStack) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        process = Popen([sys.executable, "-P", SCRIPT], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        stack.callback(process.communicate)
        stack.callback(process.kill)
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self.send(sieve.arguments)

    def send(self, value: str | tuple[str, Needles, bool, int]) -> None:
        try:
            self._requests.write(marshal.dumps(value))
            self._requests.flush()
        except OSError:
            raise _Lost from None

    def receive(self, count: int) -> bytes:
        if len(verdicts := self._replies.read(count)) < count:
            raise _Lost
        return verdicts


class _Lost(ToolError):
    def __init__(self) -> None:
        super().__init__("The search failed: a process that it started has ended. Try again.")
