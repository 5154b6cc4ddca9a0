"""Taking every path of some changes to one side of them, all or nothing.

First all that would be displaced is saved in the journal, which changes nothing and shows whether there is
room. Only then is anything removed or put in place. So either side can be reached from any state between
the two, by running again: that is how an interrupted undo ends, and how a failed one is taken back.
"""

import errno
import os
import shutil
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec import Struct

from dsh_ask.safety.recorder import objects_folder, save_content
from dsh_ask.workspace.history import Change, Journal, State, is_git_index, states_now

_DRAFT = ".ask-undo.tmp"


class Move(Struct, gc=False):
    """One path, the state that it should be in now, and the state to give it."""

    path: str
    start: State | None
    end: State | None

    @property
    def reversed(self) -> "Move":
        return Move(self.path, self.end, self.start)


def moves_of(changes: Sequence[Change], *, backwards: bool) -> list[Move]:
    """Each folder comes before what it holds."""
    moves = [
        Move(each.path, each.after, each.before) if backwards else Move(each.path, each.before, each.after)
        for each in changes
    ]
    removed = {move.path for move in moves if move.end is None}

    def stays(move: Move) -> bool:
        """Any later commit may need an object, so one goes only with its whole repository."""
        folder = objects_folder(move.path)
        return folder is not None and folder not in removed and (not move.end or os.path.exists(move.path))

    return sorted((move for move in moves if not stays(move)), key=lambda move: move.path)


class Restorer:
    """Makes `moves`. A file for which `is_source` holds gets a new time, so that builds notice it."""

    def __init__(self, journal: Journal, moves: list[Move], is_source: Callable[[str], bool]) -> None:
        self._journal = journal
        self._moves = moves
        self._is_source = is_source
        self._in_place: set[str] = set()
        # Where each content has been put.
        self._placed: dict[str, str] = {}

    def prepare(self) -> None:
        """Raises `OSError`, with nothing changed."""
        names = Counter(move.start.content_name for move in self._moves if move.start)
        for move in self._moves:
            if move.start and move.start.is_file:
                saved = self._journal.saved(move.start)
                with suppress(FileNotFoundError):  # An interrupted run has saved and removed it.
                    if _must_stay_the_same_file(move, names[move.start.content_name], saved):
                        self._in_place.add(move.path)
                    save_content(move.path, saved, may_link=move.path not in self._in_place)
        for move in self._moves:
            if move.end and move.end.is_file and not os.path.exists(self._journal.saved(move.end)):
                raise FileNotFoundError(errno.ENOENT, "its saved content is missing", move.path)

    def run(self) -> None:
        """Raises `OSError`, after putting back what it had changed."""
        try:
            self._apply(self._moves)
        except OSError:
            with suppress(OSError):
                self._apply([move.reversed for move in self._moves])
            raise

    def release_links(self) -> None:
        """A file that is back in the workspace must not also have a name in the journal."""
        for move in self._moves:
            for state in (move.start, move.end):
                if state and state.is_file:
                    with suppress(OSError):
                        if os.path.samefile(move.path, saved := self._journal.saved(state)):
                            os.unlink(saved)

    def _apply(self, moves: list[Move]) -> None:
        folders = [sys.intern(os.path.dirname(move.path)) for move in moves]
        with _opened(set(folders)):
            now = states_now(move.path for move in moves)
            for move in reversed(moves):
                if (found := now[move.path]) and not _can_be_replaced(found, move.end):
                    _remove(move, found)
            ready: set[str] = set()
            self._placed.clear()
            for move, folder in zip(moves, folders, strict=True):
                if move.end and now[move.path] != move.end:
                    if folder not in ready:
                        _make_real_folder(folder)
                        ready.add(folder)
                    self._place(move, move.end)
        for move in reversed(moves):  # Last, since a folder's own mode may shut us out.
            if move.end and move.end.is_folder:
                _set_mode_and_owner(move.path, move.end)

    def _place(self, move: Move, state: State) -> None:
        if state.is_folder:
            os.makedirs(move.path, exist_ok=True)
        elif state.is_file:
            self._place_file(move, state)
        elif state.link:
            os.symlink(state.link, move.path)
        elif stat.S_ISFIFO(state.mode) and sys.platform != "win32":
            os.mkfifo(move.path)
            _set_mode_and_owner(move.path, state)

    def _place_file(self, move: Move, state: State) -> None:
        saved, is_source = self._journal.saved(state), self._is_source(move.path)
        status = os.stat(saved)
        if move.path in self._in_place:
            if not os.path.samefile(saved, move.path):
                shutil.copyfile(saved, move.path)
            _finish_file(move.path, state, is_source)
            return
        # The file itself goes back, with its other names, unless the journal will need it for comparing.
        is_needed = (is_source and status.st_nlink == 1) or is_git_index(move.path)
        if twin := self._placed.get(name := state.content_name):  # They were one file with two names.
            _link(twin, move.path)
        elif status.st_ino == state.inode and not is_needed:
            if State.of(saved, status) != state:
                _finish_file(saved, state, is_source=False)
            _link(saved, move.path)
        else:
            with _draft_for(move.path) as draft:
                shutil.copy2(saved, draft)
                _finish_file(draft, state, is_source)
        self._placed[name] = move.path


def can_give_owner(state: State) -> bool:
    if sys.platform == "win32":
        return True
    user, groups = os.geteuid(), (os.getegid(), *os.getgroups())
    return user == 0 or (state.user == user and state.group in groups)


def _must_stay_the_same_file(move: Move, moving_names: int, saved: str) -> bool:
    """It was changed in place, and a rename would part it from names elsewhere, or would be refused."""
    if not (move.start and move.end and move.end.is_file and move.start.inode == move.end.inode):
        return False
    status, folder = os.lstat(move.path), os.path.dirname(move.path)
    our_names = moving_names + (os.path.exists(saved) and os.path.samefile(saved, move.path))
    is_mounted = status.st_dev != os.stat(folder).st_dev
    return status.st_nlink > our_names or is_mounted or not os.access(folder, os.W_OK)


def _can_be_replaced(found: State, wanted: State | None) -> bool:
    if wanted is None:
        return False
    return found == wanted or (found.is_folder and wanted.is_folder) or (found.is_file and wanted.is_file)


def _remove(move: Move, found: State) -> None:
    if not found.is_folder:
        os.unlink(move.path)
        return
    _remove_draft(os.path.join(move.path, _DRAFT))
    if move.end or not os.listdir(move.path):  # A folder stays for the sake of what the user has put in it.
        os.rmdir(move.path)


def _link(source: str, path: str) -> None:
    try:
        os.link(source, path)
    except FileExistsError:
        with _draft_for(path) as draft:
            os.link(source, draft)


@contextmanager
def _draft_for(path: str) -> Iterator[str]:
    """A name for a new file, which then takes the place of `path` in one step."""
    draft = os.path.join(os.path.dirname(path), _DRAFT)
    try:
        _remove_draft(draft)  # An interrupted run may have left one.
        yield draft
        os.replace(draft, path)
    finally:
        _remove_draft(draft)


def _remove_draft(draft: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(draft)


def _make_real_folder(folder: str) -> None:
    if os.path.realpath(folder) != folder:
        raise NotADirectoryError(errno.ENOTDIR, "a link has taken its place", folder)
    os.makedirs(folder, exist_ok=True)


def _finish_file(path: str, state: State, is_source: bool) -> None:
    _set_mode_and_owner(path, state)
    if is_source:
        os.utime(path)
    else:
        os.utime(path, ns=(state.time, state.time))


def _set_mode_and_owner(path: str, state: State) -> None:
    status = os.lstat(path)
    if sys.platform != "win32" and (status.st_uid, status.st_gid) != (state.user, state.group):
        with suppress(PermissionError):  # Only root can give a file away.
            os.chown(path, state.user, state.group)
    if status.st_mode != state.mode:
        os.chmod(path, stat.S_IMODE(state.mode))


@contextmanager
def _opened(folders: set[str]) -> Iterator[None]:
    """Make read-only folders writable for a moment."""
    modes = {}
    for folder in sorted(folders):
        with suppress(OSError):
            if not os.access(folder, os.W_OK | os.X_OK) and stat.S_ISDIR(mode := os.lstat(folder).st_mode):
                os.chmod(folder, mode | stat.S_IRWXU)
                modes[folder] = mode
    try:
        yield
    finally:
        for folder, mode in reversed(modes.items()):
            with suppress(OSError):
                os.chmod(folder, mode)
