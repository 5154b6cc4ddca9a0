import re
import socket
import sys
from urllib.parse import urlsplit

import pytest
from starlette.requests import Request
from support.machine import wait_until

from dsh_ask.web.access import Authenticator, Trust
from dsh_ask.web.handover import Handover
from dsh_ask.web.routes import LARGEST_BODY

READS = [
    "/",
    "/dsh-qb/client.js",
    "/dsh-qb/events",
    "/dsh-qb/state",
    "/dsh-qb/demo?text=x",
    "/api/projects",
    "/api/glance",
    "/api/unsent",
    "/x",
]
WRITES = [
    "/dsh-qb/answer",
    "/dsh-qb/config",
    "/api/start",
    "/api/send",
    "/api/decide",
    "/api/change",
    "/api/pass",
]
BROWSER = {"Sec-Fetch-Site": "none"}


def status(server, method, path, headers=None, body=None):
    with server.open(method, path, body, headers) as response:
        return response.status


def arrive(server, address, headers):
    """The cookie and the page's key that a visit earns."""
    with server.open("GET", f"/?{urlsplit(address).query}", headers=headers) as response:
        assert response.status == 200
        assert "HttpOnly; SameSite=Strict" in response.headers["set-cookie"]
        key = re.search('name="page-key" content="(.*)"', response.read().decode())[1]
        return {"Cookie": response.headers["set-cookie"].partition(";")[0]}, key


@pytest.fixture
def opened(machine, serve):
    """A server, and the address that it gave to the browser."""
    browser, record = machine.bin / "browser", machine.bin / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {record}\n')
    browser.chmod(0o755)
    server = serve("--port=0", env={"BROWSER": browser})
    return server, wait_until(lambda: record.exists() and record.read_text().strip())


def test_every_route_needs_the_secret(server):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"dsh-ask-{server.port}=é"}):
        assert {status(server, "GET", path, headers) for path in READS} == {401}
        assert {status(server, "POST", path, headers, b"{}") for path in WRITES} == {401}
    assert status(server, "GET", "/?token=&ticket=", {}) == 401
    assert server.bubbles() == []


def test_other_sites_are_refused_even_with_the_secret(server):
    secret = {"Authorization": f"Bearer {server.token}"}
    for foreign in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "https://example.invalid"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Host": f"example.invalid:{server.port}"},
    ):
        assert status(server, "GET", "/dsh-qb/state", secret | foreign) == 403, foreign
    own = {"Origin": server.origin, "Sec-Fetch-Site": "same-origin"}
    assert status(server, "POST", "/dsh-qb/config", secret | own, b"{}") == 200


def test_a_scripts_cookie_opens_everything(server):
    cookie, _ = arrive(server, server.url, {})
    assert status(server, "POST", "/dsh-qb/config", cookie, b"{}") == 200


def test_neither_of_a_browsers_secrets_can_act_alone(server):
    cookie, key = arrive(server, server.url, BROWSER)
    assert server.token not in cookie["Cookie"] + key
    assert status(server, "GET", "/dsh-qb/demo?text=x", cookie) == 200
    assert key not in server.open("GET", "/", headers=cookie).read().decode()
    assert status(server, "GET", "/api/projects", cookie) == 401
    assert {status(server, "POST", path, cookie, b"{}") for path in WRITES} == {401}
    assert status(server, "GET", f"/api/projects?key={key}", {}) == 401
    assert status(server, "GET", f"/api/projects?key={key}", cookie) == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose a connection is")
def test_a_cookie_shows_the_bubbles_to_no_other_user(server, tmp_path):
    cookie, _ = arrive(server, server.url, BROWSER)
    handover = Handover(tmp_path / "tabs.json", server.port, is_port_fixed=False)
    access = Authenticator(server.port, handover, lambda: None, is_port_fixed=False)
    given = access.arrival_headers(Request({"type": "http", "headers": [(b"sec-fetch-site", b"none")]}))
    headers = [(b"cookie", given["set-cookie"].partition(";")[0].encode())]
    # No socket of this user's has that port.
    stranger = {"type": "http", "headers": headers, "query_string": b"", "client": ("127.0.0.1", 1)}
    assert access.trust(Request(stranger | {"path": "/dsh-qb/state"})) == Trust.NONE
    assert access.trust(Request(stranger | {"path": "/dsh-qb/client.js"})) == Trust.COOKIE
    assert status(server, "GET", "/dsh-qb/state", cookie) == 200


def test_the_browser_gets_a_ticket_and_the_token_is_never_on_disk(machine, opened):
    server, address = opened
    assert server.token not in address
    cookie, key = arrive(server, address, BROWSER)
    assert status(server, "GET", f"/api/projects?key={key}", cookie) == 200
    assert status(server, "GET", f"/?{urlsplit(address).query}", cookie) == 200  # The same browser, again.
    files = [path for path in machine.project.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if server.token.encode() in path.read_bytes()]


def test_a_ticket_claimed_twice_stops_the_server_and_no_tab_follows(opened, serve):
    server, address = opened
    arrive(server, address, BROWSER)
    ticket = server.post("/api/pass")[1]["ticket"]
    assert status(server, "GET", f"/?{urlsplit(address).query}", BROWSER) == 401
    assert "two programs" in server.process.communicate(timeout=30)[1].decode()
    assert server.process.returncode == 1
    assert status(serve(), "GET", f"/?ticket={ticket}", BROWSER) == 401


def test_a_tabs_ticket_opens_the_next_server_once_and_its_old_port_opens_nothing(machine, server, serve):
    ticket = server.post("/api/pass")[1]["ticket"]
    assert status(server, "GET", f"/?ticket={ticket}", BROWSER) == 401
    server.stop()
    assert ticket not in (machine.home / "ask/web/tabs.json").read_text()
    successor, moving = serve(), {"Sec-Fetch-Site": "same-site"}
    assert server.get("/whereabouts", challenge="x")["port"] == successor.port
    assert status(server, "GET", f"/?token={successor.token}", BROWSER) == 403
    assert status(successor, "GET", f"/?token={server.token}", BROWSER) == 401
    cookie, key = arrive(successor, f"/?ticket={ticket}", moving)
    assert status(successor, "GET", f"/api/projects?key={key}", cookie) == 200
    assert status(successor, "GET", f"/?ticket={ticket}", moving) == 403


def test_a_port_that_the_user_chose_is_not_held_by_the_next_server(server, serve):
    server.stop()
    chosen = serve("--no-open", f"--port={server.port}")
    chosen.post("/api/pass")
    chosen.stop()
    serve()
    with pytest.raises(ConnectionRefusedError):
        chosen.get("/whereabouts", challenge="x")


def test_only_the_latest_unsent_text_is_kept(server):
    server.post("/api/unsent", **{str(number): "text" for number in range(100)})
    server.post("/api/unsent", **{"0": "edited", "new": "text"})
    assert list(server.get("/api/unsent")) == [*map(str, range(2, 100)), "0", "new"]
    for key in "abc":
        server.post("/api/unsent", **{key: "x" * 900_000})
    assert list(server.get("/api/unsent")) == ["b", "c"]


def test_refusals_and_pages_alike_carry_the_policy(server):
    for headers in (None, {}):
        policy = server.open("GET", "/", headers=headers).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_bad_requests_are_refused_and_harm_nothing(server):
    for body in (b"", b"{", b"[]", b'{"id": 1, "text": "a"}', b'{"id": "a", "text": " "}', b'{"id": "\xff"}'):
        assert status(server, "POST", "/dsh-qb/answer", body=body) == 400, body
    assert server.post("/dsh-qb/answer", id="unknown", text="a")[0] == 404
    oversized = {"Authorization": f"Bearer {server.token}", "Content-Length": str(LARGEST_BODY + 1)}
    assert status(server, "POST", "/dsh-qb/answer", oversized) == 413
    assert status(server, "GET", "/dsh-qb/../routes.py") == 404
    assert status(server, "GET", "/api/session?id=../..") == 409


def test_slow_senders_and_readers_are_cut_off(server):
    head = f"HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\nAuthorization: Bearer {server.token}\r\n"
    openings = ["", "GET / HTT", f"POST /dsh-qb/config {head}Content-Length: 9\r\n\r\n{{"]
    senders = [socket.create_connection(("127.0.0.1", server.port), 60) for _ in openings]
    for sender, opening in zip(senders, openings, strict=True):
        sender.sendall(opening.encode())
    attentive = server.events()
    body = '{"text": "%s"}' % ("x" * 900_000)
    request = f"POST /api/markdown {head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    with socket.create_connection(("127.0.0.1", server.port), 60) as reader, pytest.raises(ConnectionError):
        for _ in range(1000):
            reader.sendall(request)
    for sender in senders:
        with sender:
            assert sender.recv(1) == b""
    server.get("/dsh-qb/demo", text="still here?")
    assert attentive.next("q")["text"] == "still here?"


def test_a_second_server_points_to_the_first(machine, server):
    second = machine.manage("web", "--no-open")
    assert (second.returncode, second.stdout.strip()) == (0, server.url)
    assert "already running" in second.stderr


def test_a_port_that_cannot_be_had_is_one_line(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port, code in ((taken.getsockname()[1], 1), (70000, 2), ("x", 2)):
            result = machine.manage("web", "--no-open", f"--port={port}")
            assert (result.returncode, len(result.stderr.splitlines())) == (code, 1)
            assert "--port" in result.stderr
