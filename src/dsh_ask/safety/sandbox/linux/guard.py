"""Whether a change to a file may be made, and recording it first. Each function raises `Blocked` if not."""

import errno
import os
import stat
import sys

assert sys.platform == "linux"

from dsh_ask.safety.recorder import Recorder, Unrecordable, objects_folder, statuses, walk
from dsh_ask.safety.sandbox.linux.system_call import Blocked, FolderEntry, SystemCall, failure
from dsh_ask.safety.sandbox.policy import is_inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from dsh_ask.safety.sandbox.policy import FileAction

    Journal = tuple[str, str] | None
    # What becomes of a file's content: it stays, it loses its name, or it changes.
    Fate = Literal["stays", "goes", "changes"]


def before_create(call: SystemCall, path: str, *, is_folder: bool = False, is_link: bool = False) -> None:
    if is_link:
        _refuse_diversion(call, "create", path)
    _record(call, _admit(call, "create", path, is_folder=is_folder), "create", path, None)


def before_remove(call: SystemCall, path: str, status: os.stat_result) -> None:
    try:
        journal = _admit(call, "remove", path)
    except Blocked:
        if stat.S_ISDIR(status.st_mode) and os.listdir(path):  # Programs try this on every parent.
            raise failure(errno.ENOTEMPTY) from None
        raise
    _record(call, journal, "remove", path, status, "goes")


def before_write(call: SystemCall, path: str, status: os.stat_result, action: "FileAction" = "write") -> None:
    """For a change to a file's content or, since those name its content, to its times."""
    journal = _admit(call, action, path, checked=path)
    if action == "change" and objects_folder(path):  # Git marks whole packs as recently used.
        return
    if stat.S_ISREG(status.st_mode):
        _guard_other_names(call, journal, path, status, is_content=action == "write")
        _record(call, journal, action, path, status, "changes")
    elif stat.S_ISFIFO(status.st_mode) and action == "write" and journal and journal == call.policy.journal:
        call.command.note_action()  # Another program may be reading.


def after_new_times(call: SystemCall, path: str) -> None:
    for recorder in call.command.recorders.values():
        recorder.keep_name_unique(path)


def before_change(call: SystemCall, path: str, status: os.stat_result) -> None:
    """For a change of mode or owner."""
    journal = _admit(call, "change", path, checked=path)
    _guard_other_names(call, journal, path, status, is_content=False)
    _record(call, journal, "change", path, status)


def before_attribute(call: SystemCall, path: str, status: os.stat_result, name: str) -> None:
    """Extended attributes are not in the journal, but those of a new file go with it."""
    before_change(call, path, status)
    journal = call.policy.journal
    recorder = call.command.recorders.get(journal) if journal else None
    # `cp -p` sets an access list that only repeats the mode.
    if recorder and recorder.is_unsaved(status) and not name.startswith("system.posix_acl"):
        _go_on_unrecorded(call, journal, "change", path, Unrecordable("extended attributes are not kept"))


def before_link(call: SystemCall, source: str, status: os.stat_result, target: str) -> None:
    """A second name must not let a file be changed unseen, so most links fail as if to another disk."""
    policy, command = call.policy, call.command
    is_own = status.st_nlink <= 1 or command.linked.get(status.st_ino, False)
    if command.claims and not status.st_size and command.caches.is_link_test(target):
        is_own = False
    elif policy.is_in_workspace(source) and status.st_nlink:
        if not policy.is_in_workspace(target) or policy.need_to_write(source):
            raise failure(errno.EXDEV)
        _admit(call, "create", target)
        is_own = True
    elif status.st_nlink:
        try:
            # Package managers link from their caches, which gives no right to change what is there.
            is_cached = bool(command.claims) and command.caches.holds(source) and not policy.is_sealed(source)
            is_own = is_own and not (is_cached or policy.is_in_workspace(target))
            if not is_cached:
                _admit(call, "create", source)
        except Blocked:
            raise failure(errno.EXDEV) from None
    before_create(call, target)
    command.linked[status.st_ino] = is_own and command.linked.get(status.st_ino, True)


def before_move(call: SystemCall, old: FolderEntry, new: FolderEntry, *, is_swap: bool) -> None:
    assert old.status
    for end in (old, new):
        _refuse_diversion(call, "move", end.path)
    # Whichever end needs more is the one to report.
    for end in sorted((old, new), key=lambda end: call.policy.is_in_workspace(end.path)):
        _admit(call, "move", end.path)
    if new.status and is_swap:
        _record_move(call, new.path, new.status, old.path, is_replacing=True)
    elif new.status:
        _record(call, _admit(call, "move", new.path), "move", new.path, new.status, "goes")
    _record_move(call, old.path, old.status, new.path, is_replacing=new.status is not None)


def _record_move(call: SystemCall, old: str, status: os.stat_result, new: str, *, is_replacing: bool) -> None:
    is_in_workspace = is_inside(old, call.policy.workspace) or is_inside(new, call.policy.workspace)
    if not (is_in_workspace or _admit(call, "move", old) or _admit(call, "move", new)):
        return
    for path, found in walk(old, status):
        target = new + path[len(old) :]
        source_journal, target_journal = _admit(call, "move", path), _admit(call, "move", target)
        # A file that leaves its journal's sight may change there.
        fate: Fate = "stays" if source_journal == target_journal else "changes"
        if fate == "changes" and found.st_nlink > 1 and stat.S_ISREG(found.st_mode):
            raise failure(errno.EXDEV)  # So may its other names. Callers copy it instead.
        _record(call, source_journal, "move", path, found, fate)
        _record(
            call, target_journal, "move", target, dict(statuses([target]))[target] if is_replacing else None
        )


def _admit(
    call: SystemCall, action: "FileAction", path: str, *, checked: str = "", is_folder: bool = False
) -> "Journal":
    """The journal in which to record a change to `path`, if any. `checked` is what must be writable."""
    policy, command = call.policy, call.command
    need = policy.need_to_write(path)
    if need and command.claims and not policy.is_sealed(path):
        if need == "unconfined" and command.claims.take_scratch(path):
            return policy.scratch_journal
        if command.caches.holds(path):
            package = command.caches.package_of(path)
            if package is None or command.claims.take(package):
                return None
        elif is_folder and command.caches.lies_above(path):
            return None
    if need and not os.access(checked or os.path.dirname(path), os.W_OK):
        raise failure(errno.EACCES)  # No grant helps where the user has no access either.
    if need == "unconfined" and policy.is_open:
        return None
    if need:
        raise Blocked(need, action, path)
    if is_inside(path, (policy.temp, *policy.folders)):
        return policy.scratch_journal if is_inside(path, [policy.temp]) else None
    if policy.holds and policy.journal is None:
        raise Blocked("journal", action, path)
    return policy.journal


def _refuse_diversion(call: SystemCall, action: "FileAction", path: str) -> None:
    """A move or a link on the way to a protected path would carry it off, or put another in its place."""
    policy = call.policy
    if not policy.is_open and any(is_inside(each, [path]) for each in (*policy.sealed, *policy.hidden)):
        raise Blocked("unconfined", action, path)
    if policy.writes == "files" and policy.is_in_workspace(path):
        leads_to_code = any(is_inside(each, [path]) for each in policy.git_code)
        if leads_to_code or (action == "create" and "/.git/" in path.lower()):
            raise Blocked("workspace", action, path)


def _guard_other_names(
    call: SystemCall, journal: "Journal", path: str, status: os.stat_result, *, is_content: bool
) -> None:
    """A file's other names change with it. Those in the workspace are recorded, and any other asks."""
    policy, is_own = call.policy, call.command.linked.get(status.st_ino)
    if status.st_nlink == 1 or not stat.S_ISREG(status.st_mode):
        return
    if not (is_own and policy.is_in_workspace(path)):
        # Package managers set the modes and times of what is in their caches, or linked from there.
        is_bookkeeping = not is_content and (is_own is not None or journal is None)
        if is_own or is_bookkeeping:
            return
    try:
        count = _recorder(call, journal).count_names(path, status) if journal else status.st_nlink
    except Unrecordable as problem:
        _go_on_unrecorded(call, journal, "write", path, problem)
        return
    names = call.command.names_of(status) if count > 1 and policy.is_in_workspace(path) else [path]
    if len(names) < count and not policy.writes_links:
        raise Blocked("links", "share", path)
    for name in names:
        _record(call, _admit(call, "write", name), "write", name, status)


def _record(
    call: SystemCall,
    journal: "Journal",
    action: "FileAction",
    path: str,
    status: os.stat_result | None,
    fate: "Fate" = "stays",
) -> None:
    if journal is None:
        return
    try:
        if status and fate != "stays":
            _recorder(call, journal).save(path, status, may_link=fate == "goes")
        else:
            _recorder(call, journal).note(path, status)
    except Unrecordable as problem:
        _go_on_unrecorded(call, journal, action, path, problem)


def _recorder(call: SystemCall, journal: tuple[str, str]) -> Recorder:
    recorders = call.command.recorders
    if journal not in recorders:
        recorders[journal] = Recorder(*journal)
    return recorders[journal]


def _go_on_unrecorded(
    call: SystemCall, journal: "Journal", action: "FileAction", path: str, problem: Unrecordable
) -> None:
    if call.policy.must_record and journal == call.policy.journal:
        raise Blocked("unrecorded", action, path, str(problem))
    call.command.note_action()
