"""Running the home's one server, or finding the one that is running."""

import asyncio
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import uvicorn

from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.lock import try_lock
from dsh_ask.core.paths import make_private_directory
from dsh_ask.link.messages import Invitation, UrlRequest
from dsh_ask.net.channel import Listener, connect
from dsh_ask.web.access import HOST, Authenticator, Guard
from dsh_ask.web.deadlines import ImpatientProtocol
from dsh_ask.web.handover import Handover
from dsh_ask.web.routes import create_app
from dsh_ask.web.service import WebService

_KNOCK_SECONDS = 10
# Browsers refuse some of the lower ones.
_PORTS = range(20_000, 2**16)
_PORT_ATTEMPTS = 20


def serve(home: Home, port: int, on_ready: Callable[[Invitation], object]) -> Invitation | None:
    """Serve until a signal comes. If this home has a server already, return its invitation instead.

    Port 0 is a random one. Raises `AskError`.
    """
    address = home.link
    deadline = time.monotonic() + _KNOCK_SECONDS
    while (lock := try_lock(make_private_directory(address.parent) / "server.lock")) is None:
        if invitation := _knock(address):
            return invitation
        if time.monotonic() > deadline:
            raise AskError("web.other_server_hangs")
        time.sleep(0.1)
    try:
        listening = _bind(port) if port else _bind_anywhere()
        with listening, closing(Listener(address)) as link:
            _Server(home, listening, is_port_fixed=bool(port)).run_beside(link, on_ready)
    finally:
        lock.release()
    return None


class _Server(uvicorn.Server):
    def __init__(self, home: Home, listening: socket.socket, *, is_port_fixed: bool) -> None:
        self._listening = listening
        self._ticket_was_stolen = False
        port = listening.getsockname()[1]
        self._handover = Handover(home.web_tabs, port, is_port_fixed=is_port_fixed)
        self._access = Authenticator(port, self._handover, self._abandon, is_port_fixed=is_port_fixed)
        self._service = WebService(home, self._access.invite)
        config = uvicorn.Config(
            Guard(create_app(self._service, self._handover, self._access.page_key), self._access),
            http=ImpatientProtocol,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)

    def run_beside(self, link: Listener, on_ready: Callable[[Invitation], object]) -> None:
        # Uvicorn raises the signal again when it is done, which would skip our own cleaning up.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self.handle_exit)
        threading.Thread(target=self._service.runs.serve, args=(link,), daemon=True).start()
        sockets = [self._listening]
        if self._handover.last_port:
            with suppress(AskError):  # Another program has it, so the old tabs go on saying what to do.
                sockets.append(_bind(self._handover.last_port))
        on_ready(self._access.invite())
        self.run(sockets)
        if self._ticket_was_stolen:
            self._handover.revoke()
            raise AskError("web.stolen_ticket")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(asyncio.to_thread(self._service.close), super().shutdown(sockets))

    def _abandon(self) -> None:
        self._ticket_was_stolen = self.should_exit = True


def _bind(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as problem:
        raise AskError("web.cannot_listen", port=port, cause=os.strerror(problem.errno or 0)) from None


def _bind_anywhere() -> socket.socket:
    """Never by choice the last port, where another user's program may since have fed an old tab a script.

    Nor is it left to the system, whose choice that program could force by holding the other ports.
    """
    for _ in range(_PORT_ATTEMPTS - 1):
        with suppress(AskError):
            return _bind(secrets.choice(_PORTS))
    return _bind(secrets.choice(_PORTS))


def _knock(address: Path) -> Invitation | None:
    with suppress(OSError, EOFError), closing(connect(address)) as channel:
        channel.send(msgspec.json.encode(UrlRequest()))
        for line in channel.receive(2):
            return msgspec.json.decode(line, type=Invitation)
    return None
