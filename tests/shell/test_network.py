"""The network by host, the question's own sockets, and other programs' credentials."""

import http.server
import socket
import subprocess
import sys
import threading
import time

import pytest
from support.machine import program
from support.model import call

from dsh_ask import Decision

PYTHON = f"{sys.executable} -I"


@pytest.fixture
def web(monkeypatch):
    """Stands in for the user's own proxy, and answers for every host itself."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append((self.path, self.headers.get("proxy-authorization"), body))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\npage\n")

        do_POST = do_GET  # noqa: N815

        def do_CONNECT(self):
            seen.append(self.path)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.close_connection = False

        def log_message(self, *arguments):
            pass

    seen = []
    program("curl")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:pw@127.0.0.1:{server.server_port}")
        yield seen
        server.shutdown()


def test_the_prompt_names_program_and_host_and_the_connection_waits(run, inside, web):
    def slowly(approval):
        time.sleep(0.3)
        return not web

    command = "echo once >> log; curl -s -d data http://a.test/x http://a.test/y; cat log"
    assert run(command, answer=slowly) == ["page\npage\nonce\n"]
    (approval,) = run.approvals
    assert (approval.grant, approval.targets) == ("network", ["a.test"]) and "curl wants" in approval.reason
    assert web == [(f"http://a.test/{name}", "Basic bWU6cHc=", b"data") for name in "xy"]


def test_a_tunnel_goes_through_the_users_proxy(run, web):
    assert run("curl -s -p http://a.test:8443/x", answer=True) == ["page\n"]
    assert web[0] == "a.test:8443" and run.approvals[0].targets == ["a.test:8443"]


def test_the_model_is_told_why_an_allowed_connection_failed(run, monkeypatch):
    program("curl")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}")
        (result,) = run("curl -sS https://a.test/", answer=True)
    assert "502" in result and "the proxy could not make it: Failed to connect" in result
    assert "hunter2" not in result


def test_each_host_asks_and_a_no_rolls_back(run, inside, web):
    command = "curl -s http://a.test/ http://b.test/ > page; touch ~/after"
    (result,) = run(command, answer=lambda approval: approval.targets == ["a.test"])
    assert [path for path, *_ in web] == ["http://a.test/"] and run.grants == ["network", "network"]
    assert "Blocked: connect to b.test" in result and not list(inside.project.iterdir())


def test_a_command_that_gives_up_waiting_does_not_run_on(run, inside, web):
    (inside.project / "a").touch()

    def too_late(approval):
        time.sleep(1)
        assert (inside.project / "a").exists()

    run("curl -sm 0.2 http://a.test/; rm a", answer=too_late)
    assert run.grants == ["network"] and (inside.project / "a").exists()


def test_always_covers_the_prefix_with_its_hosts(run, web):
    run("curl -s http://a.test/1", answer=Decision("always"))
    results = run(
        "curl -sS http://a.test/2 | head -1", "curl -s http://b.test/", "env curl -s http://a.test/"
    )
    assert results[0] == "page\n" and [each.prefix for each in run.approvals] == ["curl", "curl", ""]


@pytest.mark.parametrize("send", ["sendto(b'x', address)", "connect(address); s.send(b'x')"])
def test_a_program_that_ignores_the_proxy_is_offered_the_whole_network(run, send):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(5)
        code = (
            f"from socket import *; address = {server.getsockname()}; s = socket(type=SOCK_DGRAM); s.{send}"
        )
        assert run(f'{PYTHON} -c "{code}"', answer=True) == ["(no output)"] and server.recv(9) == b"x"
    assert [(each.grant, each.targets) for each in run.approvals] == [("network", [])]


def test_a_dev_server_is_started_queried_and_stopped_with_no_prompt(run, inside):
    serve = call(
        "bash",
        command=f"echo $$ > $TMPDIR/pid; {PYTHON} -um http.server 0 > $TMPDIR/log",
        run_in_background=True,
    )
    port = "until grep -qs port $TMPDIR/log; do sleep 0.05; done; port=$(grep -oP 'port \\K\\d+' $TMPDIR/log)"
    (inside.project / "a").write_text("served\n")
    query = f"{port}; curl -s localhost:$port/a; ss -ltnH sport $port | grep -o %lo"
    results = run(serve, query, "pkill -P $(cat $TMPDIR/pid) && echo stopped")
    assert results[1:] == ["served\n%lo\n", "stopped\n"] and not run.grants


def test_a_closed_port_is_no_denial(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        (result,) = run(f"echo > /dev/tcp/127.0.0.1/{unused.getsockname()[1]}")
    assert "Connection refused" in result and not run.grants


@pytest.mark.parametrize(
    "code",
    [
        "import multiprocessing as m; m.Manager().list(); assert m.Pool(2).map(abs, [-1]) == [1]",
        "import pty, sys; assert pty.spawn(['sh', '-c', 'test -t 0 && stty sane < /dev/tty']) == 0",
        "a = socket(AF_UNIX); a.bind('s'); a.listen(); socket(AF_UNIX).connect('s')",
        "a = socket(AF_UNIX); a.bind(''); a.listen(); socket(AF_UNIX).connect(a.getsockname())",
        "a = create_server(('', 0)); create_connection(('localhost', a.getsockname()[1]))",
    ],
)
def test_what_test_suites_use_needs_no_prompt(run, code):
    # A test's own TMPDIR is too long for the name of a socket.
    assert (
        run(f'TMPDIR=/tmp {PYTHON} -c "from socket import *; {code}"') == ["(no output)"] and not run.grants
    )


def test_new_scratch_files_are_free_and_shared_with_file_tools(run, inside, tmp_path):
    name = f"/tmp/ask-test-{tmp_path.name}-{time.time_ns()}"
    results = run(
        f"echo a > {name}; echo b > $TMPDIR/b",
        call("write", file_path=f"{name}.2", content="c\n"),
        call("edit", file_path="$TMPDIR/b", old_string="b", new_string="d"),
        f"echo e >> {name}; cat {name} {name}.2 $TMPDIR/b; rm {name}.2",
    )
    assert results[3] == "a\ne\nc\nd\n" and not run.grants and not (inside.home / "ask/undo").exists()
    run(f"echo x >> {name}", call("write", file_path=str(tmp_path / "new"), content=""))
    subprocess.run(["rm", name], check=True)
    assert run.grants == ["unconfined", "write"]


@pytest.fixture
def stores(inside):
    for name in (".ssh/id_ed25519", ".config/gh/hosts.yml", ".netrc", ".mozilla/firefox/a/logins.json"):
        (inside.user_home / name).parent.mkdir(parents=True, exist_ok=True)
        (inside.user_home / name).write_text("plain words\n")
    (inside.user_home / ".npmrc").write_text("fund=false\n")
    (inside.project / "link").symlink_to(inside.user_home / ".ssh")


def test_credentials_are_hidden_from_commands_and_file_tools(run, inside, stores):
    results = run(
        "cd; grep -r plain . ; cat .ssh/id*; cat .npmrc",
        "cat link/*; ln link/id_ed25519 a; mv ~/.moz* b",
        call("read", file_path="link/id_ed25519"),
        call("grep", pattern="plain", path="~"),
        call("grep", pattern="plain", path="link"),
    )
    assert not any("plain words" in result for result in results)
    assert "fund=false" in results[0] and ".ssh is hidden" in results[0]


def test_a_command_that_needs_credentials_says_so_and_gets_only_those(run, inside, stores):
    (inside.bin / "gh").write_text("#!/bin/sh\ncat ~/.config/gh/hosts.yml ~/.netrc 2>/dev/null; true\n")
    (inside.bin / "gh").chmod(0o755)
    assert run("rev ~/.ssh/id_ed25519", "gh pr view 1", answer=True) == ["sdrow nialp\n", "plain words\n"]
    assert [(each.grant, each.targets, each.prefix) for each in run.approvals] == [
        ("credentials", [str(inside.user_home / ".ssh")], ""),
        ("credentials", [str(inside.user_home / ".config/gh")], "gh pr view"),
    ]


def test_a_download_that_would_send_credentials_asks_once_for_both(run, inside, stores, web):
    run("echo once >> log; git ls-remote http://a.test/r", answer=True)
    assert [each.targets for each in run.approvals] == [["a.test", str(inside.user_home / ".netrc")]]
    assert web and (inside.project / "log").read_text() == "once\n"


def test_editors_and_pagers_return_at_once_and_pgrep_finds_no_wrapper(run, monkeypatch):
    for name in ("EDITOR", "GIT_PAGER"):
        monkeypatch.setenv(name, "sleep 600;")
    commit = "git -c user.name=a -c user.email=a@localhost commit -q --allow-empty"
    command = f"cd $TMPDIR; git init -q; {commit} -m a; {commit} --amend; git -p log --format=%s"
    assert run(command, "pgrep -f no-such-wor[d] || echo none no-such-word") == ["a\n", "none no-such-word\n"]


def test_pgrep_finds_neither_the_question_nor_our_helpers(machine, model):
    program("pgrep")
    word = f"word{time.time_ns()}"
    helpers = "ps -o comm=,args= -p $PPID,$(ps -o ppid= -p $PPID | xargs) | xargs"
    model.script(call("bash", command=f"pgrep -f {word} || {helpers}"))
    machine.ask("is", word, "running")
    assert model.requests[-1].results == ["ask ask ask ask\n"]
