"""One HTTP connection, kept between requests and used by one thread at a time."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, count
from urllib.parse import urlsplit

import pycurl
from msgspec import Struct

from dsh_ask.core import __version__
from dsh_ask.core.cancellation import Cancellation
from dsh_ask.net import NetworkError, NetworkFault, environment
from dsh_ask.net.preconnect import Preconnect

_CONNECT_SECONDS = 20
# pycurl cannot be woken from another thread, so this is how late a cancellation can be noticed.
_POLL_SECONDS = 0.02
# A round costs the same for one delta as for a hundred, so a long, fast stream is read in batches.
_SHORTEST_ROUND = 0.002
_ROUNDS_BEFORE_PACING = 100
_READ_SIZE = 1 << 16
_FAULTS: dict[int, NetworkFault] = {
    pycurl.E_PEER_FAILED_VERIFICATION: "untrusted",
    pycurl.E_SSL_CACERT_BADFILE: "bad_authorities",
    pycurl.E_URL_MALFORMAT: "bad_url",
}
_NEVER_CONNECTED = (
    pycurl.E_COULDNT_RESOLVE_PROXY,
    pycurl.E_COULDNT_RESOLVE_HOST,
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_OPERATION_TIMEDOUT,
    pycurl.E_SSL_CONNECT_ERROR,
    97,  # CURLE_PROXY, which pycurl does not name.
)


class HttpResponse(Struct):
    """A response whose headers have arrived. Their names are in lower case."""

    status: int
    headers: dict[str, str]
    # `Retry-After` in seconds, in whichever form it came.
    retry_after: float | None
    # The body as it arrives, with `b""` now and then while nothing does. Reading raises `NetworkError`.
    chunks: Iterator[bytes]


class DownloadLimits(Struct):
    """The most bytes, after decompression, and the most seconds that a download may take."""

    size: int
    seconds: int


class Download(Struct):
    """A whole response. Header names are in lower case."""

    status: int
    headers: dict[str, str]
    body: bytes


class HttpConnection:
    """Raises `NetworkError` or `Cancelled`. Redirects are not followed, since headers may hold a key."""

    def __init__(self) -> None:
        self._multi = pycurl.CurlMulti()
        self._preconnect: Preconnect | None = None
        self._needs_more_trust = False

    def preconnect(self, url: str) -> None:
        """Resolve, connect and shake hands in the background, sending no request."""
        curl = _new_transfer(url)
        self._preconnect = Preconnect(curl, self._perform(curl, url))

    @contextmanager
    def request(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        idle_timeout: float,
        cancellation: Cancellation,
    ) -> Iterator[HttpResponse]:
        """A POST, or a GET if there is no `body`. Leaving the block abandons what has not been read."""
        cancellation.check()
        curl = _new_transfer(url)
        head: list[bytes] = []
        curl.setopt(pycurl.HTTPHEADER, [*map(_header_line, headers.items()), b"Expect:"])
        curl.setopt(pycurl.HEADERFUNCTION, head.append)
        if body is not None:
            curl.setopt(pycurl.POSTFIELDS, body)
        with closing(self._receive(curl, url, idle_timeout, cancellation)) as chunks:
            for first in chunks:
                if first or (curl.getinfo(pycurl.RESPONSE_CODE) >= 200 and not head[-1].strip()):
                    break
            received = _parse_headers(head)
            wait = curl.getinfo(pycurl.RETRY_AFTER) if "retry-after" in received else None
            yield HttpResponse(curl.getinfo(pycurl.RESPONSE_CODE), received, wait, chain([first], chunks))

    def download(
        self,
        url: str,
        headers: Mapping[str, str],
        limits: DownloadLimits,
        cancellation: Cancellation,
        addresses: Sequence[str] = (),
    ) -> Download:
        """A GET from a server that is not trusted. `addresses` stand in for a lookup of its name."""
        curl, body, deadline = _new_transfer(url), bytearray(), time.monotonic() + limits.seconds
        head: list[bytes] = []

        def keep(chunk: bytes) -> int:
            body.extend(chunk)
            return len(chunk) if len(body) <= limits.size else 0  # Which ends the transfer.

        curl.setopt(pycurl.HTTPHEADER, list(map(_header_line, headers.items())))
        curl.setopt(pycurl.HEADERFUNCTION, head.append)
        curl.setopt(pycurl.WRITEFUNCTION, keep)
        curl.setopt(pycurl.ACCEPT_ENCODING, "")
        if addresses:
            curl.setopt(pycurl.RESOLVE, [_resolve_entry(url, addresses)])
        with closing(self._perform(curl, url)) as steps:
            for _ in steps:
                cancellation.check()
                if max(len(body), curl.getinfo(pycurl.CONTENT_LENGTH_DOWNLOAD_T)) > limits.size:
                    raise NetworkError("dropped", f"it is larger than {limits.size >> 20} MiB")
                if time.monotonic() > deadline:
                    raise NetworkError("silent", f"it takes more than {limits.seconds} s")
        return Download(curl.getinfo(pycurl.RESPONSE_CODE), _parse_headers(head), bytes(body))

    def _receive(
        self, curl: pycurl.Curl, url: str, idle_timeout: float, cancellation: Cancellation
    ) -> Generator[bytes]:
        arrived: list[bytes] = []
        curl.setopt(pycurl.WRITEFUNCTION, arrived.append)
        if self._preconnect:
            self._preconnect.wait(cancellation, _POLL_SECONDS)
        heard_at, sent = time.monotonic(), 0
        with closing(self._perform(curl, url)) as steps:
            for _ in steps:
                if self._preconnect:
                    self._preconnect.hand_over()
                    self._preconnect = None
                cancellation.check()
                chunk = b"".join(arrived)
                arrived.clear()
                if chunk or curl.getinfo(pycurl.SIZE_UPLOAD_T) > sent:
                    heard_at, sent = time.monotonic(), curl.getinfo(pycurl.SIZE_UPLOAD_T)
                elif time.monotonic() - heard_at > idle_timeout:
                    raise NetworkError("silent", f"{idle_timeout:g} s")
                yield chunk

    def _perform(self, curl: pycurl.Curl, url: str) -> Generator[None]:
        """Run a transfer to its end, pausing after each round of network activity."""
        if not self._needs_more_trust:
            try:
                return (yield from self._attempt(curl, url))
            except NetworkError as error:
                if error.kind != "untrusted":
                    raise
            self._needs_more_trust = True  # The handshake failed, so nothing has been sent.
        environment.use_trust(curl, thorough=True)
        yield from self._attempt(curl, url)

    def _attempt(self, curl: pycurl.Curl, url: str) -> Generator[None]:
        multi = self._multi
        multi.add_handle(curl)
        try:
            for rounds in count():
                began = time.monotonic()
                _, running = multi.perform()
                yield
                if not running:
                    break
                if rounds > _ROUNDS_BEFORE_PACING:
                    time.sleep(max(began + _SHORTEST_ROUND - time.monotonic(), 0))
                due = multi.timeout() / 1000
                seconds = min(due, _POLL_SECONDS) if due >= 0 else _POLL_SECONDS
                if not multi.select(seconds) and not any(multi.fdset()):
                    time.sleep(seconds / 10)  # With no socket to watch, `select` returns at once.
            for _, code, message in multi.info_read()[2]:
                raise _error(curl, url, code, message)
        finally:
            multi.remove_handle(curl)


def _new_transfer(url: str) -> pycurl.Curl:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise NetworkError("bad_url", str(error)) from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise NetworkError("bad_url", url.rpartition("@")[2])
    curl = pycurl.Curl()
    curl.setopt(pycurl.URL, url.encode())
    curl.setopt(pycurl.USERAGENT, f"dsh-ask/{__version__}")
    curl.setopt(pycurl.CONNECTTIMEOUT, _CONNECT_SECONDS)
    curl.setopt(pycurl.TCP_KEEPALIVE, True)
    curl.setopt(pycurl.NOSIGNAL, True)
    curl.setopt(pycurl.BUFFERSIZE, _READ_SIZE)
    # HTTP/2 has nothing to give one request at a time, and allowing it makes libcurl pass over
    # a connection on which it has yet to see a response.
    curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
    environment.use_proxy(curl, parts)
    if parts.scheme == "https":
        environment.use_trust(curl)
    return curl


def _resolve_entry(url: str, addresses: Sequence[str]) -> str:
    parts = urlsplit(url)
    host, *others = (f"[{each}]" if ":" in each else each for each in (parts.hostname or "", *addresses))
    return f"{host}:{parts.port or (443 if parts.scheme == 'https' else 80)}:{','.join(others)}"


def _error(curl: pycurl.Curl, url: str, code: int, message: str) -> NetworkError:
    if code in _FAULTS:
        return NetworkError(_FAULTS[code], message)
    if code not in _NEVER_CONNECTED and curl.getinfo(pycurl.HTTP_CONNECTCODE) < 300:
        return NetworkError("dropped", message)
    if variable := environment.proxy_variable(urlsplit(url)):
        # libcurl quotes a proxy's URL, password included, when it cannot make sense of it.
        return NetworkError("proxy", f"{variable}: {message.rpartition('@')[2]}")
    return NetworkError("unreachable", message)


def _header_line(header: tuple[str, str]) -> bytes:
    line = f"{header[0]}: {header[1].strip()}"
    if not (line.isascii() and line.isprintable()):
        raise NetworkError("bad_header", header[0])
    return line.encode()


def _parse_headers(lines: list[bytes]) -> dict[str, str]:
    """Those of the last response: a proxy's, or a 100 Continue, may come before it."""
    last = b"".join(lines).decode("latin-1").rpartition("\nHTTP/")[2]
    fields = (line.partition(":") for line in last.split("\n")[1:])
    return {name.lower(): value.strip() for name, colon, value in fields if colon}
