"""What is known of particular programs. It grants nothing: it only decides when the user is asked."""

import os
from itertools import pairwise

# Holds the text of a command, which as an argument would be found by the command's own `pgrep -f`.
COMMAND_VARIABLE = "DSH_ASK_COMMAND"
# In the sandbox these silently omit other processes' details, or cannot gain the privilege they need.
_ALWAYS_ASK = {"lsof", "fuser", "lsfd", "lslocks", "lsns", "pmap", "pwdx", "sudo", "su", "doas", "pkexec"}
PROGRAMS_TO_CHECK = {*_ALWAYS_ASK, "ss", "netstat", "ps"}

_BETTER_NAMES = {
    "git-remote-http": "git",
    "git-remote-https": "git",
    "pip3": "pip",
    "__pip-runner__.py": "pip",
    "yarn.js": "yarn",
}
_PRIVATE_COLUMNS = {"environ", "exe", "cwd", "fds", "wchan", "pss", "uss"}
_GIT_READERS = {"diff", "status", "describe"}
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree"}
# libc tries these for the names of users and hosts, and goes on to its other sources.
_NAME_SERVICES = ("/run/systemd/userdb/", "/var/lib/sss/", "/run/samba/winbindd/")
HOST_SERVICES = ("/run/systemd/resolve/", "/run/avahi-daemon/")
# Caches and folders that a program tries on its own and works without, by the start of the program's name.
_OPTIONAL_PATHS = {
    "": ("/run/nscd/socket", "/proc/*/comm", "/proc/*/coredump_filter", "/proc/*/oom_score_adj"),
    "go": ("~/.config", "*/.config/go", "*/go/telemetry"),
    "java": ("~/.java", "~/.java/*"),
    "man": ("/var/cache/man/*",),
    "npm": ("~/.npm",),
    "pwsh": (
        *("~/.cache", "~/.cache/powershell", "~/.cache/powershell/*"),
        *("~/.local", "~/.local/share", "~/.local/share/powershell", "*/powershell/Modules"),
        "*/powershell/StartupProfileData-NonInteractive",
    ),
    "pytest": ("*/.benchmarks",),
    "python": ("*/.benchmarks",),
    "rustc": ("~/.rustup",),  # pip asks it for its version.
    "top": ("~/.config", "~/.config/procps"),
}


def needs_to_be_unconfined(argv: list[str]) -> bool:
    """Whether the sandbox would make this program fail or mislead, with no denial to show for it."""
    name, words = os.path.basename(argv[0]), argv[1:]
    if name in ("ss", "netstat"):
        short_options = (word for word in words if word.startswith("-") and not word.startswith("--"))
        return any("p" in word for word in short_options) or any(word.startswith("--pr") for word in words)
    if name == "ps":
        shows_environment = bool(words) and words[0].isalpha() and "e" in words[0]
        columns = {column.partition("=")[0] for word in words for column in word.split(",")}
        return shows_environment or bool(columns & _PRIVATE_COLUMNS)
    return name in _ALWAYS_ASK


def is_housekeeping(target: str, argv: list[str]) -> bool:
    """Whether the program run as `argv` gives the same answer without reaching `target`."""
    name, parts = os.path.basename(argv[0]), target.split("/")
    if "/pkg/tool/" in argv[0]:  # Go's compiler and its kin count their runs, as `go` does.
        name = "go"
    elif name == "go" and "-w" in argv and "telemetry" not in parts:
        return False
    if parts[-1] == "index.lock":
        return name == "git" and _git_verb(argv) in _GIT_READERS
    if "__pycache__" in parts and name.lower().startswith(("python", "pytest")):
        return not {"compileall", "py_compile"} & set(argv)
    if target.startswith(_NAME_SERVICES) or "/go/telemetry/" in target or "/hsperfdata_" in target:
        return True
    prefixes = filter(name.startswith, _OPTIONAL_PATHS)
    return any(_matches(target, pattern) for prefix in prefixes for pattern in _OPTIONAL_PATHS[prefix])


def program_name(argv: list[str]) -> str:
    """What the user would call it: the script or module, and not its interpreter."""
    name = os.path.basename(argv[0].partition(" ")[0])  # npm puts its whole command line first.
    if name.startswith(("python", "node")) and not {"-c", "-e"} & set(argv[1:3]):
        name = os.path.basename(next((word for word in argv[1:] if word[:1] not in "-"), name))
    return _BETTER_NAMES.get(name, name)


def without_upstreams(git_config: bytes) -> list[bytes]:
    """Its lines, but for those that say which branch a branch tracks."""
    kept, is_branch = [], False
    for line in map(bytes.strip, git_config.split(b"\n")):
        if line.startswith(b"["):
            is_branch = line.startswith(b'[branch "') and line.endswith(b'"]') and line.count(b"]") == 1
        is_upstream = line.startswith((b"[", b"remote =", b"merge =", b"rebase =")) and b"\\" not in line
        if line and not (is_branch and is_upstream):
            kept.append(line)
    return kept


def _matches(path: str, pattern: str) -> bool:
    """Match a pattern with `~` and at most one `*`. `fnmatch` would import `re`."""
    if pattern.startswith("~"):
        pattern = os.path.realpath(os.path.expanduser("~")) + pattern[1:]
    start, star, end = pattern.partition("*")
    return path.startswith(start) and path.endswith(end) if star else path == pattern


def _git_verb(argv: list[str]) -> str | None:
    for previous, word in pairwise(argv):
        if not word.startswith("-") and previous not in _GIT_OPTIONS_WITH_VALUE:
            return word
    return None
