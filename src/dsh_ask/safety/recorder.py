"""Writing a journal: the state of each path before and after a step, and the content that the step destroys.

A step is one command or one write by a file tool. A journal is a folder that holds a `log`, to which any
number of processes append, and a file for each saved content. The old state is logged before the change is
made, so a crash can leave a record without its change, but never a change without its record.

Content is named by the inode, time and size that it had, and saved only when it is about to be lost. So a
rename saves nothing, and a removal takes a hard link. `workspace.history` reads all this back.

The supervisor imports this module, so it keeps to the imports that `sandbox.keeper` allows.
"""

import errno
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    Status = os.stat_result | None

LOG = "log"
# The kinds of record. A void step was rolled back, and counts for nothing.
BEFORE, AFTER, VOID = "B", "A", "V"
# The most content that one step may save.
BUDGET = 2 << 30

_CLONE = 0x40049409


class Unrecordable(Exception):
    """The change could not be undone. Nothing has been changed."""


def record(kind: str, step: str, path: str = "", state: str = "", link: str = "") -> bytes:
    """No path holds a NUL, so the opening pair marks a record's start even after a torn one."""
    return os.fsencode(f"\0\0{kind}{step}\0/{path}\0/{state}\0/{link}\0\n")


def state_text(status: os.stat_result) -> str:
    fields = status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino, status.st_uid, status.st_gid
    return "%d %d %d %d %d %d" % fields  # noqa: UP031


def objects_folder(path: str) -> str | None:
    """The git object store that holds `path`, if one does."""
    git, found, rest = path.rpartition(f".git{os.sep}")
    names = rest.split(os.sep) if found else []
    if "objects" not in names[:-1] or {"refs", "logs"} & set(names):
        return None
    return git + found + os.sep.join(names[: names.index("objects") + 1])


def content_name(inode: int, time: int, size: int) -> str:
    return f"{inode}_{time}_{size}"


def statuses(paths: "Iterable[str]") -> "Iterator[tuple[str, Status]]":
    """What is at each real path now. Nothing is, if a link has taken the place of a folder on the way."""
    is_real: dict[str, bool] = {}
    for path in paths:
        folder = path[: path.rfind(os.sep)]
        try:
            status = os.lstat(path)
        except OSError:
            yield path, None
            continue
        if folder not in is_real:
            is_real[folder] = os.path.realpath(folder + os.sep).rstrip(os.sep) == folder
        yield path, status if is_real[folder] else None


def walk(path: str, status: os.stat_result) -> "Iterator[tuple[str, os.stat_result]]":
    """`path` and all under it, without following links. Raises `OSError`."""
    yield path, status
    if stat.S_ISDIR(status.st_mode):
        for name in os.listdir(path):
            child = os.path.join(path, name)
            yield from walk(child, os.lstat(child))


def clone(source: str, target: str) -> bool:
    """Copy a file without copying its blocks, if the file system can."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    if sys.platform == "linux":
        import fcntl

        with open(source, "rb", buffering=0) as old, open(target, "wb", buffering=0) as new:
            try:
                fcntl.ioctl(new, _CLONE, old.fileno())
            except OSError:
                return False
        return True
    return False


def save_content(path: str, saved: str, *, may_link: bool) -> None:
    """`may_link` means that `path` is about to lose the file, and not to change it. Raises `OSError`."""
    if may_link:
        try:
            return os.link(path, saved)
        except FileExistsError:
            return None
        except OSError:  # Another disk, or another user's file.
            pass
    # A link of the journal's own would change with the file, so it gives way to a copy.
    if os.path.exists(saved) and not os.path.samefile(path, saved):
        return None
    import shutil

    draft = f"{saved}.{os.urandom(4).hex()}"
    try:
        if not clone(path, draft):
            shutil.copyfile(path, draft)
        shutil.copystat(path, draft)
        os.chmod(draft, 0o600)
        os.replace(draft, saved)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def has_same_content(one: str, other: str) -> bool:
    import filecmp

    filecmp.clear_cache()  # It takes two files of one size and time for the same.
    return filecmp.cmp(one, other, shallow=False)


def is_being_written(path: str) -> bool:
    """Whether any process has the file open for writing. Only Linux tells, by refusing a lease."""
    if sys.platform != "linux":
        return False
    import _signal as signal  # type: ignore[import-not-found]
    import fcntl

    try:
        with open(path, "rb", buffering=0) as file:
            # Whoever opens the file meanwhile signals us, and the usual SIGIO would be fatal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as problem:
        return problem.errno == errno.EAGAIN
    return False


class Recorder:
    """Records one step in the journal at `folder`. Methods raise `Unrecordable`, except `settle`."""

    def __init__(self, folder: str, step: str, budget: int = BUDGET) -> None:
        self._folder = folder
        self._step = step
        self._room = budget
        # The paths whose state after the step is still to be logged.
        self.unsettled: set[str] = set()
        # Contents from before the step, and those that the step made and so need not save.
        self._unsaved: set[str] = set()
        self._own: set[str] = set()
        try:
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._log = os.open(os.path.join(folder, LOG), flags, 0o600)
        except OSError as problem:
            raise Unrecordable(problem.strerror) from None

    def close(self) -> None:
        self.settle(everything=True)
        os.close(self._log)

    def note(self, path: str, status: "Status") -> None:
        """Call before any change to `path`, with what is there now."""
        if path in self.unsettled:
            return
        self.append(self._describe(BEFORE, path, status))
        self.unsettled.add(path)
        if status and stat.S_ISREG(status.st_mode) and (name := _name_of(status)) not in self._own:
            self._unsaved.add(name)

    def save(self, path: str, status: os.stat_result, *, may_link: bool) -> None:
        """Call before the content at `path` changes or goes."""
        self.note(path, status)
        if not self.is_unsaved(status):
            return
        if status.st_size > self._room:
            raise Unrecordable(f"over {BUDGET >> 30} GiB would have to be kept")
        name = _name_of(status)
        try:
            save_content(path, os.path.join(self._folder, name), may_link=may_link)
        except OSError as problem:
            raise Unrecordable(problem.strerror) from None
        self._unsaved.remove(name)
        self._room -= status.st_size

    def is_unsaved(self, status: os.stat_result) -> bool:
        return _name_of(status) in self._unsaved

    def count_names(self, path: str, status: os.stat_result) -> int:
        """The file's hard links, once the journal has given up its own for a copy."""
        saved = os.path.join(self._folder, _name_of(status))
        if status.st_nlink == 1 or not (os.path.exists(saved) and os.path.samefile(path, saved)):
            return status.st_nlink
        try:
            save_content(path, saved, may_link=False)
        except OSError as problem:
            raise Unrecordable(problem.strerror) from None
        return status.st_nlink - 1

    def keep_name_unique(self, path: str) -> None:
        """Call after setting a file's times. `cp -p` can give new content the name of the old."""
        while os.path.exists(saved := os.path.join(self._folder, _name_of(status := os.stat(path)))):
            if has_same_content(path, saved):
                break
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + 1))
            if os.stat(path).st_mtime_ns == status.st_mtime_ns:  # The disk keeps no nanoseconds.
                break

    def settle(self, *, everything: bool = False) -> None:
        """Log the state of the paths that the step is done with. A later change to one is the user's."""
        records = []
        for path, status in statuses(list(self.unsettled)):
            if status and stat.S_ISREG(status.st_mode) and not everything:
                if is_being_written(path):
                    continue
                if status.st_nlink == 1:  # Or it may be a new name for old content.
                    self._own.add(_name_of(status))
            self.unsettled.remove(path)
            records.append(self._describe(AFTER, path, status))
        try:
            self.append(b"".join(records))
        except Unrecordable:  # The reader takes the state that it finds, as after a crash.
            pass

    def append(self, records: bytes) -> None:
        try:
            if os.write(self._log, records) < len(records):
                raise Unrecordable(os.strerror(errno.ENOSPC))
        except OSError as problem:
            raise Unrecordable(problem.strerror) from None

    def _describe(self, kind: str, path: str, status: "Status") -> bytes:
        if status is None:
            return record(kind, self._step, path)
        try:
            link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else ""
        except OSError:
            return record(kind, self._step, path)
        return record(kind, self._step, path, state_text(status), link)


def _name_of(status: os.stat_result) -> str:
    return content_name(status.st_ino, status.st_mtime_ns, status.st_size)
