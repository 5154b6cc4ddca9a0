"""Servers that are left running after `ask` exits."""

import os
import re
import signal
import socket
import sys

import pytest
from support.machine import is_running, program, wait_until
from support.model import call

from dsh_ask.plugins.shell.server_host import LARGEST_LOG

SERVE = f"{sys.executable} -Ium http.server 0"
WAIT = "until [ -e go ]; do sleep 0.05; done"


def kept(command, **arguments):
    return call("bash", command=command, keep_running=True, **arguments)


def hosts(run):
    return [int(pid) for pid in re.findall(r"Stop it with: kill (\d+)", "".join(run.notices))]


@pytest.fixture(autouse=True)
def stop_servers(run):
    yield
    for pid in filter(is_running, hosts(run)):
        os.kill(pid, signal.SIGTERM)


@pytest.fixture
def log(inside):
    return lambda: "".join(path.read_text() for path in inside.home.glob("ask/servers/*/*.log"))


def test_it_needs_approval_is_queried_freely_and_stops_as_told(run, inside, log):
    program("curl")
    start = kept(f"setsid sleep 600 & echo $! > pid; {SERVE}")
    assert run(start) == ["The user refused."]
    run(start, answer=True, session="main")
    assert "only this machine can reach it" in run.approvals[-1].reason
    port = wait_until(lambda: re.search(r"port (\d+)", log()))[1]
    pid = (inside.project / "pid").read_text()
    query = f"curl -s localhost:{port}/pid"
    assert run(query, session="main")[-1] == pid and run.grants == ["keep", "keep"]
    assert "Blocked" in run(query, session="another")[-1]
    os.kill(hosts(run)[0], signal.SIGTERM)
    wait_until(lambda: not is_running(int(pid)) and not is_running(hosts(run)[0]))
    (left,) = inside.home.glob("ask/servers/*/*")
    assert left.stat().st_mode & 0o777 == 0o600 and not list(inside.project.parent.glob("tmp/*"))


@pytest.mark.parametrize("permissions", [None, "network", "danger-full-access"])
def test_it_has_only_what_was_granted_once_ask_has_gone(run, inside, log, permissions):
    (inside.user_home / ".netrc").write_text("plain words\n")
    (inside.project / ".git/hooks").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as other:
        connect = f"echo > /dev/tcp/127.0.0.1/{other.getsockname()[1]} && echo connected"
        tries = f"touch made $TMPDIR/made ~/outside .git/hooks/x; cat ~/.net*; {connect}; echo over"
        run(kept(f"{WAIT}; {tries}", sandbox_permissions=permissions), answer=True)
        (inside.project / "go").touch()
        wait_until(lambda: not is_running(hosts(run)[0]))
    is_free = permissions == "danger-full-access"
    assert (inside.project / "made").exists() and ("connected" in log()) == bool(permissions)
    assert (inside.user_home / "outside").exists() == (inside.project / ".git/hooks/x").exists() == is_free
    assert ("plain words" in log()) == ("[sandbox] Blocked" not in log()) == is_free
    said = {None: "only this machine", "network": "whole network", "danger-full-access": "unconfined"}
    assert said[permissions] in run.approvals[-1].reason


def test_one_that_fails_at_once_is_not_said_to_run(run):
    (result,) = run(kept("echo taken; exit 3"), answer=True)
    assert result.startswith("taken\n[exit code: 3]\n[It has ended") and not hosts(run)


def test_logs_are_masked_and_bounded(run, inside, log, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", token := "f3a9c1d27be04a6f9d18")
    for number in range(60):
        (inside.home / f"ask/servers/{number}").mkdir(parents=True)
        (inside.home / f"ask/servers/{number}/old.log").touch()
    run(kept(f"{WAIT}; seq 400000; sleep 0.5; echo using $SHOP_TOKEN now"), answer=True)
    (inside.project / "go").touch()
    wait_until(lambda: not is_running(hosts(run)[0]))
    assert "using" in log() and token not in log() and len(log()) <= LARGEST_LOG
    assert len(list(inside.home.glob("ask/servers/*"))) <= 50
