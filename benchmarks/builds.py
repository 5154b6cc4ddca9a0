"""What the sandbox, its proxy and the journal add to real work, against the bare command.

    python benchmarks/builds.py [TREE [PROJECT COMMAND]]

curl downloads from a loopback server: directly, and under `ask` through a tunnel of the proxy, as for HTTPS.
TREE is a large folder, which is copied and then removed. PROJECT is built with COMMAND, each time from a
fresh copy. The time under `ask` is that of the whole question, less that of one that runs `true`.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from statistics import median

from harness import print_table
from support.file_server import FileServer
from support.machine import Machine
from support.model import Model, call

from dsh_ask.core.home import Home
from dsh_ask.safety.grants import Granted, Grants

ROUNDS = 5
# Each is curl's options and a path.
DOWNLOADS = {
    "Download 1 GiB": ("", "large"),
    "1,000 connections of 1 KiB": ("-H Connection:close", "small?[1-1000]"),
    "1,000 requests of 1 KiB on one connection": ("", "small?[1-1000]"),
}


class Handler(SimpleHTTPRequestHandler):
    """Keeps connections open and sends at once, as a package index does."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass


def seconds(action):
    subprocess.run(["sync"])
    start = time.monotonic()
    action()
    return time.monotonic() - start


def compare(machine, model, prepare, *commands):
    def bare():
        for command in commands:
            assert machine.run("bash", "-c", command).returncode == 0

    def asked(*texts):
        model.script(*(call("bash", command=text, timeoutMs=600_000) for text in texts))
        assert machine.ask("--new", "go").returncode == 0
        assert not any("[exit code" in result for result in model.requests[-1].results)

    rounds = []
    for _ in range(ROUNDS):
        prepare()
        plain = seconds(bare)
        prepare()
        rounds.append((plain, seconds(lambda: asked(*commands)) - seconds(lambda: asked("true"))))
    plain, confined = map(median, zip(*rounds, strict=True))
    return f"{plain:.2f}", f"{confined:.2f}", f"{confined / plain:.2f}"


def downloads(machine, model):
    for name, size in (("large", 1 << 30), ("small", 1 << 10)):
        with open(machine.user_home / name, "wb") as file:
            file.truncate(size)
    with FileServer(machine.user_home) as server:
        server.RequestHandlerClass = partial(Handler, directory=machine.user_home)
        for label, (options, path) in DOWNLOADS.items():
            # Loopback would otherwise pass the proxy by.
            command = f"curl -sSf --proxytunnel --noproxy '' {options} '{server.url}/{path}' > /dev/null"
            host = f"localhost:{server.server_port}"
            Grants(Home(machine.home)).add(Granted(str(machine.project), "network", command, host))
            yield label, *compare(machine, model, lambda: None, command)
        server.shutdown()


def main(tree=None, project=None, command=None):
    with tempfile.TemporaryDirectory() as root, closing(Model()) as model:
        machine = Machine(Path(root).resolve(), model)
        machine.env["RUSTUP_HOME"] = str(Path.home() / ".rustup")
        rows = list(downloads(machine, model))
        if tree:
            count = sum(1 for _ in Path(tree).rglob("*"))
            timings = compare(machine, model, lambda: None, f"cp -r '{tree}' copy", "rm -rf copy")
            rows.append((f"Copy and remove {count:,} entries", *timings))

        def fresh_copy():
            shutil.rmtree(machine.project)
            shutil.copytree(project, machine.project, symlinks=True)

        if project:
            rows.append((f"`{command}`", *compare(machine, model, fresh_copy, command)))
    print_table(("Work", "Bare, s", "Under ask, s", "Ratio"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
