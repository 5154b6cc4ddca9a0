"""What the listener knows of one confined command, from one call to the next."""

import os
import sys

assert sys.platform == "linux"

from dsh_ask.safety.recorder import Recorder, statuses
from dsh_ask.safety.sandbox.claims import Claims
from dsh_ask.safety.sandbox.linux.landlock import Ruleset
from dsh_ask.safety.sandbox.policy import Policy
from dsh_ask.safety.sandbox.protocol import MessageSocket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dsh_ask.safety.sandbox.caches import Caches

_MOST_OPEN = 32


class WatchedCommand:
    """`notifications` is the descriptor on which seccomp delivers its calls."""

    def __init__(
        self, notifications: int, policy: Policy, env: dict[str, str], rules: Ruleset, channel: MessageSocket
    ) -> None:
        self.notifications = notifications
        self.policy = policy
        self.rules = rules
        self.channel = channel
        self.claims = Claims(policy.claims) if policy.claims else None
        # By their journals.
        self.recorders: dict[tuple[str, str], Recorder] = {}
        # The inodes of the files that it has given a second name, with whether all the names are in sight.
        self.linked: dict[int, bool] = {}
        # The inodes or paths of the sockets that it has bound, and of its UDP sockets that cannot send.
        self.sockets: set[str] = set()
        self.muted: dict[str, int] = {}
        self.umasks: dict[int, int] = {}
        self._env = env
        self._caches: Caches | None = None
        self._memories: dict[int, int] = {}
        self._names: dict[int, list[str]] = {}
        self._has_acted = False

    @property
    def caches(self) -> "Caches":
        if self._caches is None:
            from dsh_ask.safety.sandbox.caches import Caches

            self._caches = Caches(self._env)
        return self._caches

    def note_action(self) -> None:
        """It is doing something that a rollback would not take back, so it must never be run again."""
        if not self._has_acted:
            self._has_acted = True
            self.channel.send(("acted",))

    def names_of(self, status: os.stat_result) -> list[str]:
        """The names of a file in the workspace. Only a search can find them, so its result is kept."""

        def known() -> list[str]:
            paths = statuses(self._names.get(status.st_ino, ()))
            return [path for path, found in paths if found and os.path.samestat(found, status)]

        names = known()
        if not names or status.st_ino in self.linked or len(names) < len(self._names[status.st_ino]):
            self._names = {}
            for folder in self.policy.workspace:
                self._search(folder)
        return known()

    def _search(self, folder: str) -> None:
        try:
            for entry in os.scandir(folder):
                if entry.is_dir(follow_symlinks=False) and not self.policy.is_sealed(entry.path):
                    self._search(entry.path)
                else:
                    self._names.setdefault(entry.inode(), []).append(entry.path)
        except OSError:
            pass

    def read_memory(self, pid: int, address: int, size: int) -> bytes:
        """Raises `OSError`. A descriptor from before an `exec` reads nothing, or else a parent's memory."""
        if pid in self._memories and (content := os.pread(self._memories[pid], size, address)):
            return content
        if pid in self._memories or len(self._memories) >= _MOST_OPEN:
            self.forget_processes()
        self._memories[pid] = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        return os.pread(self._memories[pid], size, address)

    def forget_processes(self) -> None:
        while self._memories:
            os.close(self._memories.popitem()[1])
        self.umasks.clear()

    def umask_of(self, pid: int) -> int:
        if pid not in self.umasks:
            self.umasks[pid] = int(status_field(pid, b"Umask"), 8)
        return self.umasks[pid]

    def close(self) -> None:
        self.forget_processes()
        while self.recorders:
            self.recorders.popitem()[1].close()
        os.close(self.notifications)


def status_field(pid: int, name: bytes) -> bytes:
    with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
        return file.read(512).partition(b"\n%s:" % name)[2].split(None, 1)[0]
