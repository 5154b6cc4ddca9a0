"""The rules that the sandbox enforces. The keeper imports this, so it uses neither msgspec nor `typing`."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal

    # What a blocked call waits for. The first two are things that `ask` sets up, and the rest are grants.
    Need = Literal[
        "journal", "proxy", "workspace", "links", "unrecorded", "host", "network", "credentials", "unconfined"
    ]
    Writes = Literal["nothing", "files", "all"]
    FileAction = Literal["write", "create", "remove", "move", "change"]
    Action = (
        FileAction
        | Literal["read", "share", "connect", "listen", "network", "signal", "control", "call", "run"]
    )

# Writing to these changes nothing.
PLAIN_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_GIT_SETTINGS = ("config", "config.worktree", "commondir")


def is_inside(path: str, folders: "Iterable[str]") -> bool:
    for folder in folders:
        if path.startswith(folder) and (path[len(folder) : len(folder) + 1] in "/" or folder == "/"):
            return True
    return False


class Policy:
    """What one command may write, read and reach. All paths are real paths."""

    def __init__(self, workspace: list[str], temp: str) -> None:
        self.workspace = workspace
        # "files" is all but what makes git run code.
        self.writes: Writes = "nothing"
        # Whether that includes files with a hard link elsewhere, which change there too.
        self.writes_links = False
        # The paths that make git run code, beyond those whose names show it.
        self.git_code: list[str] = []
        # Always writable. A rollback covers `temp`, but not `folders`, which hold caches.
        self.temp = temp
        self.folders: list[str] = []
        # Never writable, and not readable either.
        self.sealed: list[str] = []
        self.hidden: list[str] = []
        # The hidden credentials that a program cannot work without, by its name, and what it needs for them.
        self.wanted_by: dict[str, tuple[Need, str]] = {}
        # Where to keep spare files for `linux.landlock`.
        self.spares = ""

        self.network = False
        # Loopback ports that the user has allowed.
        self.ports: list[int] = []
        # The loopback port of the proxy, and the program that it is ready for.
        self.proxy_port = 0
        self.proxy_user = ""
        # The file of `Claims`. It opens toolchains' caches, new scratch files and the question's own sockets.
        self.claims = ""
        # The folder with the claims of the servers that the conversation has left running.
        self.servers = ""

        # A blocked call waits for a new policy, where it would otherwise fail.
        self.holds = False
        # The folder and the step in which to record changes to the workspace, and to scratch files.
        self.journal: tuple[str, str] | None = None
        self.scratch_journal: tuple[str, str] | None = None
        self.must_record = False
        # The user has let it go unconfined, but it could not be started again.
        self.is_open = False

    def need_to_write(self, path: str) -> "Need | None":
        """The least grant under which `path` can change, or `None` if it already can."""
        if is_inside(path, (self.temp, *self.folders)):
            return None
        if not self.is_in_workspace(path):
            return "unconfined"
        if self.writes == "files":
            return "workspace" if runs_git_code(path) or is_inside(path, self.git_code) else None
        return None if self.writes == "all" else "workspace"

    def is_in_workspace(self, path: str) -> bool:
        # The root holds the devices and the kernel's settings, which are more than a workspace.
        return is_inside(path, self.workspace) and not (self.workspace == ["/"] or self.is_sealed(path))

    def is_sealed(self, path: str) -> bool:
        return is_inside(path, self.sealed) or is_inside(path, self.hidden)


def runs_git_code(path: str) -> bool:
    """Whether it is a `.git` itself, or a hook or setting in one. Some disks ignore letter case."""
    _, found, rest = f"{path.lower()}/".rpartition("/.git/")
    if not found:
        return False
    names = rest.split("/")[:-1]
    if not names:
        return True
    return not {"refs", "objects"} & set(names) and ("hooks" in names or names[-1] in _GIT_SETTINGS)
