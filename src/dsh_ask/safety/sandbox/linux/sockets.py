"""Calls that reach the network or a daemon.

Without the network grant, a command may connect only to the proxy and to what the question's own processes
listen on, and it can be reached only through loopback. Programs open UDP sockets just to look up routes, so
they get one that cannot send. A Unix datagram socket comes connected to a closed peer, so it reaches no path.
"""

import _socket
import errno
import os
import sys

assert sys.platform == "linux"

from dsh_ask.safety.sandbox import known_programs
from dsh_ask.safety.sandbox.claims import is_claimed_in
from dsh_ask.safety.sandbox.linux import guard
from dsh_ask.safety.sandbox.linux.command import status_field
from dsh_ask.safety.sandbox.linux.kernel import add_descriptor, real_path, syscall
from dsh_ask.safety.sandbox.linux.system_call import (
    CWD,
    Blocked,
    Handlers,
    NewDescriptor,
    NotYet,
    SystemCall,
    failure,
    signed,
)

FAST_OPEN = 0x20000000  # Sending with this flag connects.

_INTERNET = (_socket.AF_INET, _socket.AF_INET6)
_CONNECTED = (_socket.SOCK_STREAM, _socket.SOCK_SEQPACKET)
_KIND = 0xF
_NETLINK_BETWEEN_PROCESSES = 2
_LARGEST_ADDRESS = 128
_LISTENING = "0A"
# libc and Go connect to these to learn which address they would send from.
_ROUTE_LOOKUP_PORTS = (0, 9, 65535)


class _Address:
    """A `sockaddr`, read once."""

    def __init__(self, call: SystemCall, at: int, size: int) -> None:
        self.raw = raw = call.read(at, min(size % 2**32, _LARGEST_ADDRESS))
        self.family = int.from_bytes(raw[:2], sys.byteorder)
        self.port = int.from_bytes(raw[2:4])

    @property
    def host(self) -> str:
        packed = self.raw[4:8] if self.family == _socket.AF_INET else self.raw[8:24]
        return _socket.inet_ntop(self.family, packed).removeprefix("::ffff:")

    @property
    def is_loopback(self) -> bool:
        return self.host.startswith("127.") or self.host == "::1"

    @property
    def is_local(self) -> bool:
        return self.is_loopback or self.host in ("0.0.0.0", "::")

    @property
    def unix_name(self) -> str:
        """An abstract name is written with "@"."""
        name = self.raw[2:]
        return os.fsdecode(name.replace(b"\0", b"@") if name.startswith(b"\0") else name.partition(b"\0")[0])


def create(call: SystemCall, family: int, flags: int, protocol: int) -> NewDescriptor | None:
    if family == _socket.AF_UNIX:
        if flags & _KIND in _CONNECTED and call.command.claims:
            return None
        end, peer = _socket.socketpair()
        peer.close()
        return NewDescriptor.of(call.keep(end.detach()), flags)
    if family == _socket.AF_NETLINK and protocol != _NETLINK_BETWEEN_PROCESSES:
        return None  # This is how `ip` and `ss` read. Changing anything takes a capability.
    if family not in _INTERNET or flags & _KIND not in (_socket.SOCK_STREAM, _socket.SOCK_DGRAM):
        raise Blocked("unconfined", "call", f"socket, family {family}")
    if flags & _KIND == _socket.SOCK_STREAM and protocol in (0, _socket.IPPROTO_TCP):
        return None
    if call.policy.network or protocol not in (0, _socket.IPPROTO_UDP) or flags & _KIND != _socket.SOCK_DGRAM:
        _use_network(call)
        return None
    muted = _socket.socket(family, flags)
    try:
        muted.shutdown(_socket.SHUT_WR)
    except OSError:  # It complains that it is not connected, but takes effect.
        pass
    descriptor = call.keep(muted.detach())
    call.command.muted[real_path(descriptor)] = family
    return NewDescriptor.of(descriptor, flags)


def create_pair(call: SystemCall, flags: int) -> None:
    # One end of a datagram pair can send to any path.
    if flags & _KIND not in _CONNECTED and not call.policy.is_open:
        raise Blocked("unconfined", "call", "socketpair")


def connect(call: SystemCall, descriptor: int, at: int, size: int) -> int | None:
    address = _Address(call, at, size)
    raw = address.raw
    if address.family == _socket.AF_UNIX:
        raw = _check_unix_peer(call, address)
    elif address.family in _INTERNET and _name_of(call, descriptor) in call.command.muted:
        is_lookup = address.port in _ROUTE_LOOKUP_PORTS or (
            address.is_local and not _bound_to(address.port, "udp")
        )
        if call.policy.network or not is_lookup:
            _unmute(call, descriptor)
    elif address.family in _INTERNET:
        _check_internet_peer(call, address)
    if (ours := _borrow(call, descriptor)) is None:
        return None
    was_blocking = os.get_blocking(ours)
    os.set_blocking(ours, False)
    try:
        return syscall("connect", ours, raw, len(raw))
    except OSError as problem:
        if was_blocking and problem.errno in (errno.EINPROGRESS, errno.EALREADY, errno.EAGAIN):
            raise NotYet from None
        raise
    finally:
        os.set_blocking(ours, was_blocking)


def bind(call: SystemCall, descriptor: int, at: int, size: int) -> None:
    address, claims = _Address(call, at, size), call.command.claims
    if address.family == _socket.AF_UNIX:
        if claims is None:
            raise Blocked("unconfined", "listen", address.unix_name)
        if address.unix_name and not address.unix_name.startswith("@"):
            entry = call.entry(call.locate(CWD, address.unix_name))
            if entry.status:
                raise failure(errno.EADDRINUSE)
            guard.before_create(call, entry.path)
            _claim(call, f"socket:{entry.path}")
    elif _name_of(call, descriptor) in call.command.muted:
        _unmute(call, descriptor)
    elif address.family in _INTERNET and address.is_loopback:
        call.command.sockets.add(f"loopback {_name_of(call, descriptor)}")


def listen(call: SystemCall, descriptor: int, backlog: int) -> int | None:
    name, ours = _name_of(call, descriptor), _borrow(call, descriptor)
    if call.command.claims is None:
        _use_network(call)
        return None
    _claim(call, name)
    if ours is None:
        if f"loopback {name}" not in call.command.sockets and name not in _unix_sockets().values():
            _use_network(call)
        return None
    socket = _socket.socket(fileno=os.dup(ours))
    try:
        if socket.family in _INTERNET and not call.policy.network:
            socket.setsockopt(_socket.SOL_SOCKET, _socket.SO_BINDTODEVICE, b"lo")
        socket.listen(signed(backlog))
    finally:
        socket.close()
    return 0


def send(call: SystemCall, descriptor: int, flags: int) -> None:
    if flags & FAST_OPEN:
        _use_network(call)
    elif _name_of(call, descriptor) in call.command.muted:
        _unmute(call, descriptor)


def _check_unix_peer(call: SystemCall, address: _Address) -> bytes:
    """Return the address to use in the caller's place."""
    name = address.unix_name
    if name.startswith("@"):
        raw, owner = address.raw, _unix_sockets().get(name)
        if owner is None:
            raise failure(errno.ECONNREFUSED)
    else:
        # libc looks for daemons that are seldom there: a missing socket fails here, unrecorded.
        file = call.pin(call.locate(CWD, name))
        name = real_path(file)
        raw, owner = address.raw[:2] + b"/proc/self/fd/%d\0" % file, f"socket:{name}"
    if name.startswith(known_programs.HOST_SERVICES):
        _use_network(call)
        raise failure(errno.EACCES)  # libc goes on to ask a name server itself.
    if not _reach_own(call, [owner]) and not call.policy.is_open:
        raise Blocked("unconfined", "connect", name)
    return raw


def _check_internet_peer(call: SystemCall, address: _Address) -> None:
    policy = call.policy
    if address.is_loopback and address.port == policy.proxy_port:
        if policy.holds and (program := known_programs.program_name(call.argv())) != policy.proxy_user:
            raise Blocked("proxy", "connect", program)
    elif policy.network or (address.is_local and address.port in policy.ports):
        call.command.note_action()
    elif not (address.is_local and call.command.claims):
        raise Blocked("network", "connect", f"{address.host}:{address.port}")
    elif not (listeners := _bound_to(address.port, "tcp")):
        raise failure(errno.ECONNREFUSED)
    elif not _reach_own(call, listeners):
        raise Blocked("host", "connect", f"localhost:{address.port}")


def _reach_own(call: SystemCall, sockets: list[str]) -> bool:
    """Whether they are all the question's or its servers'. What another command does for this one lasts."""
    command, claims = call.command, call.command.claims
    if not (claims and all(name in claims or is_claimed_in(call.policy.servers, name) for name in sockets)):
        return False
    if not command.sockets.issuperset(sockets):
        command.note_action()
    return True


def _claim(call: SystemCall, name: str) -> None:
    assert call.command.claims
    call.command.claims.add(name)
    call.command.sockets.add(name)


def _use_network(call: SystemCall) -> None:
    if not call.policy.network:
        raise Blocked("network", "network")
    call.command.note_action()


def _unmute(call: SystemCall, descriptor: int) -> None:
    """Put a socket that can send in its place."""
    _use_network(call)
    family = call.command.muted.pop(_name_of(call, descriptor))
    with open(f"/proc/{call.pid}/fdinfo/{signed(descriptor)}") as details:
        flags = int(details.read().partition("flags:")[2].split()[0], 8)
    fresh = call.keep(_socket.socket(family, _socket.SOCK_DGRAM | flags & os.O_NONBLOCK).detach())
    add_descriptor(
        call.command.notifications, call.key, fresh, flags & os.O_CLOEXEC, number=signed(descriptor)
    )


def _name_of(call: SystemCall, descriptor: int) -> str:
    """Such as `socket:[1234]`."""
    try:
        return os.readlink(f"/proc/{call.pid}/fd/{signed(descriptor)}")
    except FileNotFoundError:
        raise failure(errno.EBADF) from None


def _borrow(call: SystemCall, descriptor: int) -> int | None:
    """Our own descriptor for the caller's socket. Containers often forbid this, and it is then `None`."""
    try:
        process = call.keep(syscall("pidfd_open", int(status_field(call.pid, b"Tgid")), 0))
        return call.keep(syscall("pidfd_getfd", process, signed(descriptor), 0))
    except OSError as problem:
        if problem.errno in (errno.EPERM, errno.ENOSYS):
            return None
        raise


def _bound_to(port: int, protocol: str) -> list[str]:
    """The sockets that take connections or datagrams on a port."""
    found = []
    for table in filter(os.path.exists, (f"/proc/net/{protocol}", f"/proc/net/{protocol}6")):
        with open(table) as file:
            file.readline()
            for _, local, _, state, *rest in map(str.split, file):
                if protocol == "tcp" and state != _LISTENING:  # These come first.
                    break
                if int(local[-4:], 16) == port:
                    found.append(f"socket:[{rest[5]}]")
    return found


def _unix_sockets() -> dict[str, str]:
    """Those that have been bound, by their names. An accepted one repeats the name of its listener."""
    with open("/proc/net/unix", errors="surrogateescape") as file:
        rows = [line.rstrip("\n").split(None, 7) for line in file][1:]
    return {row[7]: f"socket:[{row[6]}]" for row in rows if len(row) > 7 and row[5] == "01"}


HANDLERS: Handlers = {
    "socket": lambda call, a: create(call, *(register % 2**32 for register in a[:3])),
    "socketpair": lambda call, a: create_pair(call, a[1]),
    "connect": lambda call, a: connect(call, *a[:3]),
    "bind": lambda call, a: bind(call, *a[:3]),
    "listen": lambda call, a: listen(call, *a[:2]),
    "sendto": lambda call, a: send(call, a[0], a[3]),
    "sendmsg": lambda call, a: send(call, a[0], a[2]),
    "sendmmsg": lambda call, a: send(call, a[0], a[3]),
}
