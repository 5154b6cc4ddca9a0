"""Who gets in. Whoever can post to this server can run commands as the user.

The token opens everything. A browser is given two lesser secrets instead, as it can keep neither well:
it sends a cookie to every port of this host, and it writes a page's storage to disk, where sandboxed
commands can read. The cookie alone shows the page's files and the bubbles. The rest needs both.
"""

import os
import secrets
import sys
import time
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dsh_ask.core.i18n import t
from dsh_ask.link.messages import Invitation
from dsh_ask.web.handover import Handover

HOST = "127.0.0.1"
WHEREABOUTS = "/whereabouts"

_TICKET_SECONDS = 30
_BUBBLE_READS = ("/dsh-qb/state", "/dsh-qb/events", "/dsh-qb/demo")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
}


class Trust(IntEnum):
    """How much a request has proved about its sender."""

    NONE = 0
    COOKIE = 1
    FULL = 2
    # Showed the secret in the address, so is given the cookie and the page's key.
    ARRIVING = 3


class Authenticator:
    """This server's secrets, and the check of a request against them."""

    def __init__(
        self, port: int, handover: Handover, on_stolen_ticket: Callable[[], object], *, is_port_fixed: bool
    ) -> None:
        self.page_key, self._token, self._cookie = (secrets.token_urlsafe(32) for _ in range(3))
        self._port = port
        self._handover = handover
        self._is_port_fixed = is_port_fixed
        self._cookie_name = f"dsh-ask-{port}"
        self._on_stolen_ticket = on_stolen_ticket
        self._tickets: dict[str, float] = {}
        self._used_tickets: set[str] = set()

    def invite(self) -> Invitation:
        ticket, origin = secrets.token_urlsafe(32), f"http://{HOST}:{self._port}"
        self._tickets[ticket] = time.monotonic() + _TICKET_SECONDS
        return Invitation(f"{origin}/?token={self._token}", f"{origin}/?ticket={ticket}")

    def is_foreign(self, request: Request) -> bool:
        """A browser calls our other ports `same-site`. Only a tab of the last server may come from one."""
        host = request.headers.get("host")
        ports = (
            (self._port, self._handover.last_port) if request.scope["path"] == WHEREABOUTS else (self._port,)
        )
        is_moving = self._handover.expects(request.query_params.get("ticket", ""))
        return (
            host not in [f"{name}:{port}" for name in (HOST, "localhost") for port in ports]
            or request.headers.get("origin") not in (None, f"http://{host}")
            or (request.headers.get("sec-fetch-site") not in (None, "none", "same-origin") and not is_moving)
        )

    def trust(self, request: Request) -> Trust:
        query, cookie = request.query_params, request.cookies.get(self._cookie_name, "")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if _same(query.get("token", ""), self._token):
            return Trust.ARRIVING
        if (scheme.lower() == "bearer" and _same(bearer, self._token)) or _same(cookie, self._token):
            return Trust.FULL
        if _same(cookie, self._cookie):
            if query.get("ticket") not in self._used_tickets and self._redeem(request):
                return Trust.ARRIVING
            if _same(query.get("key", ""), self.page_key):
                return Trust.FULL
            # An old tab sends this cookie to whatever now has its port.
            if request.scope["path"] not in _BUBBLE_READS or _may_be_this_user(request, self._port):
                return Trust.COOKIE
        return Trust.ARRIVING if self._redeem(request) else Trust.NONE

    def arrival_headers(self, request: Request) -> dict[str, str]:
        value = self._cookie if "sec-fetch-site" in request.headers else self._token
        cookie = {"set-cookie": f"{self._cookie_name}={value}; Path=/; HttpOnly; SameSite=Strict"}
        # Whatever had the port before us could put its own script in the cache, under the name of ours.
        return cookie | {"clear-site-data": '"cache"'} if self._is_port_fixed else cookie

    def _redeem(self, request: Request) -> bool:
        """A ticket shows in the list of processes, so a second claim means that one of the two is a thief."""
        ticket = request.query_params.get("ticket", "")
        if self._handover.expects(ticket) and _may_be_this_user(request, self._port):
            self._handover.redeem(ticket)
            return True
        if time.monotonic() > self._tickets.get(ticket, 0) or not _may_be_this_user(request, self._port):
            return False
        if ticket in self._used_tickets:
            self._on_stolen_ticket()
            return False
        self._used_tickets.add(ticket)
        return True


class Guard:
    """Wraps the whole application, so that no route and no error page can be left out."""

    def __init__(self, app: ASGIApp, access: Authenticator) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        is_foreign = self._access.is_foreign(request)
        trust = scope["trust"] = Trust.NONE if is_foreign else self._access.trust(request)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if trust == Trust.ARRIVING:
                    headers.update(self._access.arrival_headers(request))
            await send(message)

        app = self._app
        if trust < _needed(scope):
            app = PlainTextResponse(t("web.locked"), 403 if is_foreign else 401, {"connection": "close"})
        await app(scope, receive, send_with_headers)


def _needed(scope: Scope) -> Trust:
    if scope["path"] == WHEREABOUTS:
        return Trust.NONE
    is_open_to_cookie = scope["path"] == "/" or scope["path"].startswith("/dsh-qb/")
    return Trust.COOKIE if is_open_to_cookie and scope["method"] in ("GET", "HEAD") else Trust.FULL


def _same(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())


def _may_be_this_user(request: Request, port: int) -> bool:
    """Linux tells whose socket the other end is. Root relays for WSL, and needs no ticket to do harm."""
    if sys.platform == "linux" and request.client:
        ends = (f":{request.client.port:04X}", f":{port:04X}")
        tables = (path.read_text() for path in Path("/proc/net").glob("tcp*"))
        rows = (row.split() for table in tables for row in table.splitlines())
        owners = {int(row[7]) for row in rows if (row[1][-5:], row[2][-5:]) == ends and row[3] == "01"}
        return bool(owners) and owners <= {0, os.geteuid()}
    return True
