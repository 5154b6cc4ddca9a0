"""A loopback HTTP proxy for one command. It reaches the allowed hosts, by way of the user's own proxy."""

import os
import re
import socket
import threading
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from urllib.parse import SplitResult, unquote, urlsplit

import pycurl

from dsh_ask.net.environment import is_this_machine, proxy_variable, use_proxy

_LONGEST_HEAD = 64 << 10
_CHUNK = 256 << 10
_CONNECT_SECONDS = 30
_HOST = r"[a-z0-9_.:-]{1,253}"


class Proxy:
    """Serves `listener`. A request for any other host waits, and `on_wanted` is told of the host."""

    def __init__(self, listener: socket.socket, on_wanted: Callable[[str], object]) -> None:
        self.was_used = False
        # Why the last connection failed. Most programs report only the status, 502.
        self.failure = ""
        self._listener = listener
        self._on_wanted = on_wanted
        self._allowed: set[str] = set()
        self._wanted: set[str] = set()
        self._is_closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._accept, daemon=True).start()

    def allow(self, hosts: Iterable[str]) -> None:
        with self._changed:
            self._allowed.update(hosts)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # Closing alone would not wake `accept`.
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), ExitStack() as stack:
            # Or the second piece of each reply waits 40 ms. libcurl sets this on the other side.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            try:
                request, rest = _read_head(client)
                method, target, version = request[0].decode("ascii").split()
                url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
                if not self._wait_for(_name_of(url)):
                    return
                if method != "CONNECT" and (upstream := _plain_proxy(url)):
                    server = socket.create_connection(
                        (upstream.hostname, upstream.port or 1080), _CONNECT_SECONDS
                    )
                    request += _authorization(upstream)
                else:
                    server = _tunnel(url, stack)
                    path = url._replace(scheme="", netloc="").geturl() or "/"
                    request[0] = f"{method} {path} {version}".encode()
            except (ValueError, OSError, pycurl.error) as problem:
                self.failure = " ".join(str(problem.args[-1]).split())
                reason = self.failure.encode("ascii", "replace")
                client.sendall(b"HTTP/1.1 502 %s\r\nContent-Length: 0\r\n\r\n" % reason)
                return
            stack.enter_context(server).settimeout(None)
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
                server.sendall(rest)
                _relay(client, server)
            else:
                _forward_one(request, rest, client, server)

    def _wait_for(self, host: str) -> bool:
        with self._changed:
            if host not in self._allowed | self._wanted:
                self._wanted.add(host)
                self._on_wanted(host)
            self._changed.wait_for(lambda: host in self._allowed or self._is_closed)
            self.was_used |= not self._is_closed
            return not self._is_closed


def _name_of(url: SplitResult) -> str:
    """The host, with its port unless that is the web's. Raises `ValueError`."""
    if url.scheme not in ("http", "https") or not re.fullmatch(_HOST, host := url.hostname or ""):
        raise ValueError("Not a web address")
    if is_this_machine(host):
        return f"localhost:{_port_of(url)}"
    return host if _port_of(url) in (80, 443) else f"{host}:{url.port}"


def _port_of(url: SplitResult) -> int:
    return url.port or (80 if url.scheme == "http" else 443)


def _read_head(source: socket.socket) -> tuple[list[bytes], bytes]:
    """The lines of a request's or response's head, and what came after it."""
    received = b""
    while b"\r\n\r\n" not in received:
        if len(received) > _LONGEST_HEAD or not (chunk := source.recv(_CHUNK)):
            raise ConnectionError("Not an HTTP message")
        received += chunk
    head, _, rest = received.partition(b"\r\n\r\n")
    return head.split(b"\r\n"), rest


def _plain_proxy(url: SplitResult) -> SplitResult | None:
    """The user's proxy, if it takes plain requests. Many refuse a tunnel to any port but 443."""
    from urllib.request import proxy_bypass

    proxy = os.environ.get(proxy_variable(url) or "", "").strip()
    upstream = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    return upstream if proxy and upstream.scheme == "http" and not proxy_bypass(url.netloc) else None


def _authorization(proxy: SplitResult) -> list[bytes]:
    login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return [b"Proxy-Authorization: Basic " + b64encode(login)] if proxy.username else []


def _tunnel(url: SplitResult, stack: ExitStack) -> socket.socket:
    """A bare connection. libcurl makes it, since it knows every kind of proxy, and `NO_PROXY`."""
    curl, host = stack.enter_context(closing(pycurl.Curl())), url.hostname or ""
    use_proxy(curl, url)
    curl.setopt(pycurl.URL, f"http://{f'[{host}]' if ':' in host else host}:{_port_of(url)}")
    curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
    curl.setopt(pycurl.CONNECT_ONLY, True)
    curl.setopt(pycurl.CONNECTTIMEOUT, _CONNECT_SECONDS)
    curl.setopt(pycurl.NOSIGNAL, True)
    curl.perform()
    return socket.socket(fileno=os.dup(curl.getinfo(pycurl.ACTIVESOCKET)))


def _forward_one(request: list[bytes], body: bytes, client: socket.socket, server: socket.socket) -> None:
    """A next request might be for another host, so both sides are told to close, and none is passed on."""
    sizes = [line.partition(b":")[2] for line in request if line.lower().startswith(b"content-length:")]
    is_chunked = any(line.lower().startswith(b"transfer-encoding:") for line in request)
    if is_chunked or not all(size.strip().isdigit() for size in sizes):
        client.sendall(b"HTTP/1.1 411 Length Required\r\nContent-Length: 0\r\n\r\n")
        return
    length = int(sizes[0]) if sizes else 0
    server.sendall(_closing_head(request) + body[:length])
    threading.Thread(target=_copy, args=(client, server, length - len(body)), daemon=True).start()
    response, rest = _read_head(server)
    is_interim = response[0].split()[1:2] == [b"100"]
    client.sendall((b"\r\n".join([*response, b"", b""]) if is_interim else _closing_head(response)) + rest)
    _copy(server, client)


def _closing_head(lines: list[bytes]) -> bytes:
    kept = [line for line in lines if not line.lower().startswith((b"connection:", b"proxy-connection:"))]
    return b"\r\n".join([*kept, b"Connection: close", b"", b""])


def _relay(one: socket.socket, other: socket.socket) -> None:
    back = threading.Thread(target=_copy, args=(other, one), daemon=True)
    back.start()
    _copy(one, other)
    back.join()


def _copy(source: socket.socket, target: socket.socket, length: int | None = None) -> None:
    """So many bytes, or all until `source` ends, which then ends `target` too."""
    left = 2**63 if length is None else length
    with suppress(OSError):
        while left > 0 and (chunk := source.recv(min(left, _CHUNK))):
            target.sendall(chunk)
            left -= len(chunk)
    with suppress(OSError):
        if length is None:
            target.shutdown(socket.SHUT_WR)
