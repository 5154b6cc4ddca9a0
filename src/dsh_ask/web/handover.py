"""How an open tab gets from a server that has stopped to the next one.

A port that was free may have been anyone's, and a script that it served may still be running. So the next
server takes a new port, and listens on the old one only to say which. The tab believes that if it is signed
with its own server's secret, and goes there with a ticket. The tab has both in memory alone, and the disk has
only the ticket's digest, so neither the old port nor the disk yields a way in.
"""

import hashlib
import hmac
import secrets
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from dsh_ask.core.paths import write_private

_MOST_TABS = 200


class Pass(Struct):
    """What a tab keeps: the secret by which it knows its server, and its ticket for the next one."""

    secret: str
    ticket: str


class Whereabouts(Struct):
    """This server's port, signed for its own tabs and for those of the last server."""

    port: int
    own: str
    last: str


class _Tabs(Struct):
    """One server's tabs."""

    # 0 if the user chose it, and so may want it back for something else.
    port: int = 0
    secret: str = field(default_factory=secrets.token_urlsafe)
    digests: list[str] = []

    def sign(self, text: str) -> str:
        return hmac.digest(self.secret.encode(), text.encode(), "sha256").hex()


class Handover:
    """Receives the tabs of the last server that had any, and leaves a record of ours for the next."""

    def __init__(self, path: Path, port: int, *, is_port_fixed: bool) -> None:
        self._path = path
        self._port = port
        self._own = _Tabs(0 if is_port_fixed else port)
        self._writing = threading.Lock()
        try:
            self._last = msgspec.json.decode(path.read_bytes(), type=_Tabs)
        except (OSError, msgspec.DecodeError):
            self._last = _Tabs()

    @property
    def last_port(self) -> int:
        return self._last.port

    def issue(self) -> Pass:
        ticket = secrets.token_urlsafe()
        # On a full disk the page must still open, though this tab will not outlast the server.
        with self._writing, suppress(OSError):
            self._own.digests = [*self._own.digests, _digest(ticket)][-_MOST_TABS:]
            write_private(self._path, msgspec.json.encode(self._own))
        return Pass(self._own.secret, ticket)

    def whereabouts(self, challenge: str) -> Whereabouts:
        claim = f"{challenge} {self._port}"
        return Whereabouts(self._port, self._own.sign(claim), self._last.sign(claim))

    def expects(self, ticket: str) -> bool:
        return _digest(ticket) in self._last.digests

    def redeem(self, ticket: str) -> None:
        self._last.digests.remove(_digest(ticket))

    def revoke(self) -> None:
        self._path.unlink(missing_ok=True)


def _digest(ticket: str) -> str:
    return hashlib.sha256(ticket.encode(errors="replace")).hexdigest()
