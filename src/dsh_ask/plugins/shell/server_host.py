"""The process that stands in for `ask` beside a server left running. Killing it ends the server.

It reads what to run from stdin, and prints a line once the server has outlived its start. Its stderr is the
log, which gets the server's masked output and what the sandbox refused.
"""

import os
import pickle
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from dsh_ask.plugin import Launch
from dsh_ask.plugins.shell import denials, programs
from dsh_ask.plugins.shell.job import StreamDecoder
from dsh_ask.safety.sandbox.launcher import Launcher
from dsh_ask.safety.sandbox.policy import Policy
from dsh_ask.safety.sandbox.process import Process
from dsh_ask.safety.sandbox.title import hide_arguments
from dsh_ask.safety.secrets import Secrets
from dsh_ask.workspace.scratch import Scratch

LARGEST_LOG = 1 << 20
# A server that cannot start usually says so at once.
_STARTING_SECONDS = 1
_PAUSE_SECONDS = 0.2
_ADVICE = "Only a new start with sandbox_permissions can allow that."


class Log:
    """Copies what is new of `process` to stderr. A log that would pass `LARGEST_LOG` starts afresh."""

    def __init__(self, process: Process, secrets: Secrets) -> None:
        self._process = process
        self._secrets = secrets
        self._decoders = StreamDecoder(process.stdout), StreamDecoder(process.stderr)

    def update(self) -> bool:
        """Return whether there may be more."""
        process, has_ended = self._process, self._process.ended.is_set()
        text = "".join(decoder.read(has_ended) for decoder in self._decoders)
        while process.denials:
            if not (denial := process.denials.pop(0)).is_minor:
                text += f"[sandbox] Blocked: {denials.for_model([denial])}. {_ADVICE}\n"
        if has_ended and process.exit_code:
            text += f"[exit code: {process.exit_code}]\n"
        if text:
            self._write(self._secrets.mask(text).encode()[-LARGEST_LOG:])
        return not has_ended

    def _write(self, content: bytes) -> None:
        file = sys.stderr.buffer
        if file.tell() + len(content) > LARGEST_LOG:
            file.truncate(file.seek(0))
        file.write(content)
        file.flush()


def serve(launch: Launch, policy: Policy | None, secrets: Secrets) -> None:
    with ExitStack() as stack:
        scratch = stack.enter_context(closing(Scratch()))
        if policy:
            policy.temp = launch.env["TMPDIR"] = str(scratch.temp)
            programs.divert_caches(launch, scratch.temp)
            stack.callback(Path(policy.claims).unlink, missing_ok=True)
        launcher = stack.enter_context(closing(Launcher(dict(os.environ), scratch.folder)))
        argv = programs.prepare(launch, scratch.folder)
        process = launcher.start(argv, launch.env, launch.directory, policy)
        log = Log(process, secrets)
        process.ended.wait(_STARTING_SECONDS)
        if log.update():
            print(flush=True)
            while log.update():
                process.ended.wait(_PAUSE_SECONDS)


if __name__ == "__main__":
    hide_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    serve(*pickle.load(sys.stdin.buffer))
