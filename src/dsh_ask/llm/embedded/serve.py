"""The engine: a process that keeps one model loaded for all of a user's terminals, until it is idle.

A thread serves each connection. They take turns with the model, since one reply uses every core.
"""

import math
import os
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, cast

import mistralrs
import msgspec
from filelock import FileLock, Timeout

from dsh_ask.core.home import Home
from dsh_ask.core.lock import try_lock
from dsh_ask.llm.embedded import files
from dsh_ask.llm.embedded.messages import (
    STOP,
    Accepted,
    Failed,
    Finished,
    Generation,
    JobReport,
    Queued,
    Words,
)
from dsh_ask.llm.embedded.prompt import CALL_OPENING
from dsh_ask.net.channel import Channel, Listener

IDLE_SECONDS = 300
_POLL_SECONDS = 0.5
# On a CPU, mistral.rs keeps the attention state of every request, in blocks, and never evicts any.
_BLOCK_TOKENS = 512
_MOST_KEPT_TOKENS = 16_384
_FEWEST_KEPT_JOBS = 3


class LoadedModel:
    """A loaded model. It goes on from the longest prefix that it has read before."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._runner = _load(folder)
        self._kept_tokens = 0
        self._asked: Counter[bytes] = Counter()

    def reply(self, job: Generation) -> Iterator[Words | Finished]:
        """Raises `ValueError`."""
        messages = msgspec.to_builtins(job.turns)
        # A prompt that mistral.rs holds in full is read from its start, so a repeated one has to differ.
        prompt = msgspec.json.encode(messages)
        messages[-1]["content"] += " " * self._asked[prompt]
        self._asked[prompt] += 1
        request = mistralrs.ChatCompletionRequest(
            model="default",
            messages=messages,
            stream=True,
            max_tokens=job.max_tokens,
            grammar=job.grammar,
            grammar_type=job.grammar and "lark",
            enable_thinking=False,
            top_k=1,  # Any chance in a small model's choice of words costs right answers.
        )
        for chunk in cast(Iterator[Any], self._runner.send_chat_completion_request(request)):
            choice, usage = chunk.choices[0], chunk.usage
            yield Words(choice.delta.content or "", choice.delta.reasoning_content or "")
            if choice.finish_reason:
                self._kept_tokens += math.ceil(usage.total_tokens / _BLOCK_TOKENS) * _BLOCK_TOKENS
                yield Finished(choice.finish_reason, usage.prompt_tokens, usage.completion_tokens)

    def free_memory(self, last: Generation) -> None:
        """Only loading afresh empties the cache. The last job is read again, so that a follow-up is quick."""
        if self._kept_tokens > _MOST_KEPT_TOKENS and self._asked.total() > _FEWEST_KEPT_JOBS:
            del self._runner
            self._runner, self._kept_tokens = _load(self._folder), 0
            self._asked.clear()
            list(self.reply(Generation(last.turns, None, max_tokens=1)))


class EngineServer:
    """Serves the build of the first job. A job for another ends it, and that client starts a new one."""

    def __init__(self, address: Path) -> None:
        self._address = address
        self._listener = Listener(address)
        self._code = files.code_stamp()
        self._turn = threading.Lock()
        self._build = b""
        self._model: LoadedModel | None = None
        # The client that the model is working for.
        self._client: Channel | None = None
        self._last_used = time.monotonic()

    def run(self) -> NoReturn:
        threading.Thread(target=self._accept, daemon=True).start()
        while True:
            time.sleep(_POLL_SECONDS)
            with self._turn:
                is_idle = time.monotonic() - self._last_used > IDLE_SECONDS
                if is_idle or files.code_stamp() != self._code or not self._address.exists():
                    self._exit()

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._listen_to, args=(self._listener.accept(),), daemon=True).start()

    def _listen_to(self, client: Channel) -> None:
        has_left = threading.Event()
        received: list[bytes] = []
        with suppress(EOFError, OSError):
            while len(received) < 2:
                received += client.receive(_POLL_SECONDS)
                if received == [STOP]:
                    self._exit()
            if self._turn.locked():
                _send(client, Queued())
            threading.Thread(target=self._serve, args=(client, has_left, *received), daemon=True).start()
            while True:
                client.receive(_POLL_SECONDS)
        has_left.set()
        time.sleep(2 * _POLL_SECONDS)
        if self._client is client:  # Nothing else interrupts the reading of a long prompt.
            self._exit()
        client.close()

    def _serve(self, client: Channel, has_left: threading.Event, build: bytes, job: bytes) -> None:
        with self._turn:
            if has_left.is_set():
                return
            if self._build not in (b"", build):
                self._exit()
            self._build, self._client = build, client
            try:
                self._answer(client, has_left, msgspec.json.decode(job, type=Generation))
            except BaseException as problem:  # A panic in the engine is no `Exception`.
                sys.excepthook(type(problem), problem, problem.__traceback__)
                _send(client, Failed("local_engine" if self._model else "local_damaged", str(problem)))
                has_left.wait(_POLL_SECONDS)
                self._exit()
            self._client, self._last_used = None, time.monotonic()

    def _answer(self, client: Channel, has_left: threading.Event, job: Generation) -> None:
        _send(client, Accepted(is_loaded=self._model is not None))
        if self._model is None:
            folder = files.folder_of(self._build)
            self._model = LoadedModel(folder)
            _tidy_up(folder)
            _send(client, Accepted(is_loaded=True))
        text = ""
        try:
            for report in self._model.reply(job):
                if has_left.is_set():
                    return
                text += report.text if isinstance(report, Words) else ""
                _send(client, report)
        except ValueError as problem:
            if "sequence length" not in str(problem).lower():
                raise
            _send(client, Failed("overflow", str(problem)))
            return
        self._client = None
        if not text.startswith(CALL_OPENING):  # After a call, the next step is due at once.
            self._model.free_memory(job)

    def _exit(self) -> NoReturn:
        try:
            self._listener.close()
        finally:
            os._exit(0)


def _load(folder: Path) -> mistralrs.Runner:
    which = mistralrs.Which.Plain(str(folder), from_uqff=sorted(map(str, folder.glob("*.uqff"))))
    return mistralrs.Runner(which, max_seqs=1, prefix_cache_n=4, token_source="none")  # type: ignore[arg-type]


def _tidy_up(in_use: Path) -> None:
    """Unless a copy is being made. Then the engine that loads that one will."""
    with suppress(Timeout), FileLock(files.draft_lock(), timeout=0):
        shutil.rmtree(files.draft(), ignore_errors=True)
        files.prune(in_use)


def _send(client: Channel, report: JobReport) -> None:
    client.send(msgspec.json.encode(report))


def main() -> None:
    home = Home()
    if try_lock(home.engine_lock):  # Another terminal may have been quicker.
        EngineServer(home.engine).run()


if __name__ == "__main__":
    main()
