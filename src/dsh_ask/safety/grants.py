"""What the user has allowed for good. Each grant is a file, so concurrent runs cannot lose each other's."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_ask.core.home import Home
from dsh_ask.core.paths import prune, write_private

_MOST_GRANTS = 500


class Granted(Struct, frozen=True, omit_defaults=True):
    """One permission in one workspace. `target` is a host or a credential store; without one it has all."""

    workspace: str
    grant: str
    subject: str
    target: str = ""
    # `subject` is how the commands start, and not one whole command.
    is_prefix: bool = False

    @property
    def id(self) -> str:
        return sha256(msgspec.json.encode(self)).hexdigest()[:32]


class Grants:
    """The lasting grants of all workspaces. Past `_MOST_GRANTS`, those longest unused go."""

    def __init__(self, home: Home) -> None:
        self._folder = home.grants

    def use(self, granted: Granted) -> bool:
        """Whether it has been given."""
        with suppress(OSError):
            os.utime(self._path(granted))
        return self._path(granted).exists()

    def all(self) -> list[Granted]:
        found = []
        for path in self._folder.glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                found.append(msgspec.json.decode(path.read_bytes(), type=Granted))
        return sorted(found, key=msgspec.structs.astuple)

    def add(self, granted: Granted) -> None:
        write_private(self._path(granted), msgspec.json.encode(granted))
        prune(self._folder.glob("*.json"), count=_MOST_GRANTS)

    def revoke(self, granted: Granted) -> None:
        self._path(granted).unlink(missing_ok=True)

    def _path(self, granted: Granted) -> Path:
        return self._folder / f"{granted.id}.json"
