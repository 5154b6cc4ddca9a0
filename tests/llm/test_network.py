"""Proxies, private authorities, and the connection that is opened ahead."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from support.llm import complete, route_to
from support.machine import program, wait_until
from support.model import Cut, Fail, Model, says

from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.errors import Cancelled, ProviderError
from dsh_ask.core.messages import Text
from dsh_ask.llm.client import Client
from dsh_ask.net import NetworkError, environment
from dsh_ask.net.connection import HttpConnection

OK = [Text("ok")]
# Only ever asked for through a proxy of ours, so it is never looked up.
REMOTE = "http://model.invalid/v1"


class Handshakes:
    """Stands in for a server's TLS context, noting each connection once it is ready for a request."""

    def __init__(self, authority=None):
        self.sockets = []
        self._context = authority and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if authority:
            authority.issue_cert("127.0.0.1").configure_cert(self._context)

    def wrap_socket(self, connection, **options):
        self.sockets.append(self._context.wrap_socket(connection, **options) if self._context else connection)
        return self.sockets[-1]


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


@pytest.fixture
def private(authority):
    with closing(Model(tls=Handshakes(authority))) as server:
        yield server


@pytest.fixture
def dead_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(params=["http", "https"])
def watched(request, authority, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    handshakes = Handshakes(authority if request.param == "https" else None)
    with closing(Model(tls=handshakes)) as server:
        yield server, route_to(server.url.replace("https", request.param)), handshakes.sockets


@pytest.mark.parametrize("is_ready", [True, False], ids=["opened in time", "still opening"])
def test_the_first_request_uses_the_connection_opened_ahead(watched, is_ready):
    server, route, sockets = watched
    server.accept_delay = 0.2
    client = Client()
    client.connect(route)
    if is_ready:
        wait_until(lambda: sockets)
        assert not server.requests
    client.connect(route)
    assert complete(route, client=client).content == complete(route, client=client).content == OK
    assert (len(sockets), len(server.requests)) == (1, 2)


def test_an_opened_connection_that_the_server_drops_costs_no_retry(watched):
    _, route, sockets = watched
    client, events = Client(), []
    client.connect(route)
    wait_until(lambda: sockets and not any(each.name == "connect" for each in threading.enumerate()))
    sockets[0].shutdown(socket.SHUT_RDWR)
    assert complete(route, client=client, events=events).content == OK
    assert len(events) == 1


def test_a_handshake_that_hangs_holds_up_neither_start_nor_stop():
    with socket.create_server(("127.0.0.1", 0)) as mute, ThreadPoolExecutor() as pool:
        route, client, cancellation = (
            route_to(f"https://127.0.0.1:{mute.getsockname()[1]}"),
            Client(),
            Cancellation(),
        )
        client.connect(route)
        asking = pool.submit(complete, route, client=client, cancellation=cancellation)
        with mute.accept()[0] as connection:
            assert connection.recv(1)
            cancellation.request()
            assert isinstance(asking.exception(timeout=15), Cancelled)


def test_a_server_that_is_not_running_is_named(dead_url):
    client = Client()
    client.connect(route_to(dead_url))
    with pytest.raises(ProviderError, match=r"Cannot reach acme.*127\.0\.0\.1.*running"):
        complete(route_to(dead_url), client=client)


def test_an_unknown_authority_is_refused_with_the_fix(private):
    with pytest.raises(ProviderError, match="set SSL_CERT_FILE"):
        complete(route_to(private.url))
    assert not private.requests


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_ssl_cert_file_is_trusted_however_it_was_saved(private, tmp_path, monkeypatch, encoding):
    path = tmp_path / "ca.pem"
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    assert complete(route_to(private.url)).content == OK


@pytest.mark.parametrize("place", ["SSL_CERT_DIR", "system directory", "system bundle"])
def test_ssl_cert_file_adds_to_the_other_authorities(private, machine, tmp_path, monkeypatch, place):
    folder = tmp_path / "certs"
    folder.mkdir()
    digest = machine.run(
        program("openssl"), "x509", "-hash", "-noout", "-in", tmp_path / "ca.pem"
    ).stdout.strip()
    (folder / f"{digest}.0").write_bytes((tmp_path / "ca.pem").read_bytes())
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
    if place == "SSL_CERT_DIR":
        monkeypatch.setenv(place, str(folder))
    elif place == "system directory":
        monkeypatch.setattr(environment, "_SYSTEM_DIRECTORY", str(folder))
    else:
        monkeypatch.setattr(environment, "_SYSTEM_DIRECTORY", str(tmp_path))
        monkeypatch.setattr(environment, "_SYSTEM_BUNDLES", [str(tmp_path / "ca.pem")])
    assert complete(route_to(private.url)).content == OK


def test_an_authority_that_is_only_in_the_system_bundle_is_trusted(private, tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(tmp_path / "0123abcd.0")
    monkeypatch.setattr(environment, "_SYSTEM_DIRECTORY", str(tmp_path))
    monkeypatch.setattr(environment, "_SYSTEM_BUNDLES", [str(tmp_path / "ca.pem")])
    assert complete(route_to(private.url)).content == OK
    assert len(private.requests) == 1


@pytest.mark.parametrize("name", ["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
def test_other_clients_authorities_are_trusted_and_may_be_stale(private, tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, str(tmp_path / "gone.pem"))
    with pytest.raises(ProviderError, match="not trusted"):
        complete(route_to(private.url))
    whole = (tmp_path / "ca.pem").read_bytes()
    (tmp_path / "cut.pem").write_bytes(whole + whole[:200])
    monkeypatch.setenv(name, str(tmp_path / "cut.pem"))
    assert complete(route_to(private.url)).content == OK


@pytest.mark.parametrize("content", [None, b"", b"not a certificate", bytes(range(256))])
def test_a_useless_ssl_cert_file_is_named(private, tmp_path, monkeypatch, content):
    if content is not None:
        (tmp_path / "bad.pem").write_bytes(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "bad.pem"))
    with pytest.raises(ProviderError, match="Point SSL_CERT_FILE at a PEM file"):
        complete(route_to(private.url))


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY"])
def test_the_specific_proxy_beats_all_proxy(model, dead_url, monkeypatch, name):
    monkeypatch.setenv("all_proxy", dead_url.replace("http", "socks"))
    monkeypatch.setenv(name, model.url)
    assert complete(route_to(REMOTE)).content == OK
    assert model.requests[0].path == f"{REMOTE}/chat/completions"


def test_https_is_tunnelled_through_its_own_proxy(model, dead_url, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", dead_url.replace("http", "socks"))
    monkeypatch.setenv("HTTPS_PROXY", model.url)
    with pytest.raises(ProviderError, match=r"HTTPS_PROXY: CONNECT.*501"):
        complete(route_to(REMOTE.replace("http", "https")))


def test_socks_means_version_five_with_the_name_left_to_the_proxy(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{proxy.getsockname()[1]}")
        asking = pool.submit(complete, route_to(REMOTE, retries=0))
        with proxy.accept()[0] as connection:
            assert connection.recv(99)[0] == 5
            connection.sendall(b"\5\0")
            assert b"model.invalid" in connection.recv(99)
        assert "ALL_PROXY" in str(asking.exception())


@pytest.mark.parametrize(
    "proxy", ["{scheme}://me:hunter2@{place}", "odd://me:hunter2@{place}", "http://me:hunter2@["]
)
def test_a_useless_proxy_is_named_without_its_password(dead_url, monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy.format(scheme="http", place=dead_url.removeprefix("http://")))
    with pytest.raises(ProviderError, match="http_proxy") as caught:
        complete(route_to(REMOTE))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_direct(model, dead_url, monkeypatch, host):
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, dead_url)
    assert complete(route_to(model.url.replace("127.0.0.1", host))).content == OK


@pytest.mark.parametrize("hosts", ["a.test 127.0.0.1", "a.test, 127.0.0.1"])
def test_no_proxy_may_have_spaces(model, dead_url, monkeypatch, hosts):
    monkeypatch.setenv("http_proxy", dead_url)
    monkeypatch.setenv("NO_PROXY", hosts)
    # We do not exempt this spelling of the loopback address, and libcurl reads it as the usual one.
    assert complete(route_to(model.url.replace("127.0.0.1", "127.1"))).content == OK


def test_any_url_gives_its_status_headers_and_body(model):
    def fetch(path, body=None):
        with connection.request(model.url + path, {}, body, 60, Cancellation()) as response:
            return response, b"".join(response.chunks)

    connection = HttpConnection()
    model.script(Fail(302, "moved", headers={"Location": "/b", "Retry-After": 4}), says("half", Cut()))
    page, body = fetch("/a?q=1")
    assert (page.status, page.headers["content-type"], body) == (200, "application/json", b'{"data": []}')
    moved, body = fetch("/a", b"{}")
    assert (moved.status, moved.headers["location"], moved.retry_after) == (302, "/b", 4) and b"moved" in body
    with pytest.raises(NetworkError) as caught:
        fetch("/a", b"{}")
    assert caught.value.kind == "dropped"
