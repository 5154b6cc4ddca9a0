"""Starting, reaching and stopping the processes that run mistral.rs.

In our own process it would log to the screen, hold the interpreter through Ctrl-C, take the session down
with it when memory ran out, and have to be loaded for every question.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.home import Home
from dsh_ask.core.lock import try_lock
from dsh_ask.core.paths import make_private_directory, open_private
from dsh_ask.llm.embedded import files
from dsh_ask.llm.embedded.messages import STOP, Accepted, Failed, Generation, JobReport, PreparationReport
from dsh_ask.llm.failures import AttemptError
from dsh_ask.net.channel import connect

_POLL_SECONDS = 0.02
# On Windows, a process without a console of its own would end with the terminal.
_OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def prepare(model: str, cancellation: Cancellation) -> Generator[PreparationReport]:
    """Download and quantise a model, in a process that ends with ours. Raises `AttemptError`."""
    with _start("prepare", model, streams=subprocess.PIPE) as process, cancellation.calling(process.kill):
        for line in process.stdout or ():
            report = msgspec.json.decode(line, type=PreparationReport)
            if isinstance(report, Failed):
                raise AttemptError(report.kind, report.detail)
            yield report
        cancellation.check()
        if process.wait():
            raise _stopped()


def submit(folder: Path, job: Generation, cancellation: Cancellation) -> Generator[JobReport]:
    """The engine's reports, until the caller closes this. Raises `AttemptError` or `Cancelled`."""
    process: subprocess.Popen[bytes] | None = None
    has_started = False
    while True:
        with (
            suppress(EOFError, FileNotFoundError, ConnectionError),
            closing(connect(Home().engine)) as engine,
        ):
            engine.send(files.build(folder))
            engine.send(msgspec.json.encode(job))
            while True:
                cancellation.check()
                for message in engine.receive(_POLL_SECONDS):
                    report = msgspec.json.decode(message, type=JobReport)
                    has_started = has_started or isinstance(report, Accepted)
                    yield report
        if has_started or (process and process.returncode):
            raise _stopped()
        # There is no engine yet, or the one that there was has made way.
        if (process is None or process.returncode == 0) and not is_engine_running():
            process = _start("serve", streams=subprocess.DEVNULL)
            threading.Thread(target=process.wait, daemon=True).start()
        cancellation.sleep(_POLL_SECONDS)


def is_engine_running() -> bool:
    if not Home().engine_lock.exists():
        return False
    if lock := try_lock(Home().engine_lock):
        lock.release()
    return lock is None


def stop_engine() -> None:
    """Returns once it has gone."""
    while is_engine_running():
        with (
            suppress(EOFError, FileNotFoundError, ConnectionError),
            closing(connect(Home().engine)) as engine,
        ):
            engine.send(STOP)
            engine.receive(1)
        time.sleep(_POLL_SECONDS)


def _start(module: str, *arguments: str, streams: int) -> subprocess.Popen[bytes]:
    home = Home()
    make_private_directory(home.models)
    with open(home.engine_log, "wb", opener=open_private) as log:
        return subprocess.Popen(
            # -P: nothing is imported from the working directory.
            [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
            stdin=streams,
            stdout=log if streams == subprocess.DEVNULL else streams,
            stderr=log,
            # The engine must not keep the user's folder in use.
            cwd=None if arguments else home.root.anchor,
            env=os.environ | {"DSH_HOME": str(home.root), "NO_COLOR": "1", "HF_HUB_DISABLE_TELEMETRY": "1"},
            start_new_session=True,
            creationflags=_OWN_CONSOLE,
        )


def _stopped() -> AttemptError:
    return AttemptError("local_stopped", str(Home().engine_log))
