"""`--continue`, `--resume`, `--retry` and a bare `--new`: finding the conversation that the user means."""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import chain, filterfalse, islice
from pathlib import Path

from dsh_ask.app import Options
from dsh_ask.cli.arguments import Arguments
from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.text import one_line
from dsh_ask.session.default import TerminalDefault, pinned_session
from dsh_ask.session.history import last_question, read_message
from dsh_ask.session.listing import Listed, Listing, fill_in
from dsh_ask.session.session import LIMITS, Limits, last_note
from dsh_ask.session.store import Store, id_of
from dsh_ask.terminal import Terminal
from dsh_ask.terminal.cells import clip, clip_start, width

_MOST_LISTED = 9
_SHORTEST_PART = 4
# A longer id was pasted or generated, so it has no slips of the finger.
_LONGEST_TYPED = 30
_GENERATED = r"session-([0-9a-f]{8})-[0-9a-f-]{27}"


def switch(arguments: Arguments, terminal: Terminal, *, will_ask: bool) -> None:
    """Change the conversation that a plain `ask` continues here. Raises `AskError`."""
    if not will_ask and ("file" in arguments or "system" in arguments):
        raise UsageError("ask.no_question")
    listing, default, chosen = Listing(Home()), TerminalDefault(Home(), Path.cwd()), None
    if "resume" in arguments:
        chosen = _choose(listing, arguments.get("resume") or "", terminal)
        listing.store.read(chosen.folder)  # One that cannot be continued must not replace one that can.
    elif "continue" in arguments:
        chosen = _used_last(listing, default)
        if not (chosen or will_ask):
            raise AskError("conversation.none")
    default.move_to(chosen.id if chosen else None)
    if not will_ask:
        default.note_use(chosen.id if chosen else "")
        terminal.notify(t("conversation.continuing", title=chosen.title) if chosen else t("conversation.new"))
    if chosen and not _is_from_here(chosen):
        terminal.notify(t("session.other_project", id=_short_id(chosen), origin=chosen.cwd or "?"))
    if pinned_session():
        terminal.notify(t("conversation.pinned"))


def prepare_retry(arguments: Arguments, named: str | None, terminal: Terminal) -> Options:
    """The session whose question is asked again, and that question's limits. Raises `AskError`."""
    from dsh_ask.cli.prompt_keys import is_request_for_command, refuse_tools

    store, default = Store(Home()), TerminalDefault(Home(), Path.cwd())
    has_switched = "continue" in arguments or "resume" in arguments
    session = named or (default.session_id if has_switched else _asked_last(default))
    folder = store.find(session, Path.cwd()) if session else None
    entries = store.read(folder).entries if folder else []
    if (question := last_question(entries)) is None:
        raise AskError("conversation.nothing_to_retry")
    message = read_message(question).message
    terminal.hint(t("conversation.retrying", question=message.typed.partition("\n\n")[0]))
    limits = last_note(entries, LIMITS, Limits)
    options = _keep_limits(limits, arguments, terminal) if limits else Options()
    if is_request_for_command(message.typed):
        options["plugins"] = [refuse_tools]
    _offer_undo(message.id, arguments, terminal)
    return options | Options(session=named if session == default.session_id else session)


def warn_if_mistyped(created: str, terminal: Terminal) -> None:
    if meant := _resembling(created, [each for each in Store(Home()).ids() if each != created]):
        terminal.notify(t("conversation.mistyped", id=created, meant=meant))


def _resembling(typed: str, ids: list[str]) -> str | None:
    typed, by_folded = typed.casefold(), {each.casefold(): each for each in ids}
    close = [each for each in by_folded if typed in each] if len(typed) >= _SHORTEST_PART else []
    if len(typed) <= _LONGEST_TYPED:
        close = get_close_matches(typed, by_folded, cutoff=0.75) + close
    # Ids that differ only in a number are a series.
    series = re.sub(r"\d+", "0", typed)
    slips = (each for each in close if each == typed or re.sub(r"\d+", "0", each) != series)
    return by_folded.get(next(slips, ""))


def _keep_limits(limits: Limits, arguments: Arguments, terminal: Terminal) -> Options:
    """The permission is only a ceiling, so that a retry never widens the saved one."""
    options, flags = Options(), []
    if "permission" not in arguments:
        options["permission_ceiling"] = limits.permission
        if limits.permission == "read-only":
            flags.append("--permission read-only")
        if limits.no_tools:
            options["no_tools"] = True
            flags.append("--no-tools")
    if limits.max_cost is not None and "max-cost" not in arguments:
        options["max_cost"] = limits.max_cost
        flags.append(f"--max-cost {limits.max_cost:g}")
    if flags:
        terminal.hint(t("conversation.same_limits", flags=" ".join(flags)))
    return options


def _offer_undo(message_id: str, arguments: Arguments, terminal: Terminal) -> None:
    from dsh_ask.cli.changes import turn
    from dsh_ask.workspace.change_set import recorded_change_sets
    from dsh_ask.workspace.report import items_of

    found = (each for each in recorded_change_sets(Home()) if each.header.origin.message == message_id)
    change_set = next((each for each in found if each.header.status == "done"), None)
    if not (change_set and (names := [item.name for item in items_of(change_set.changes(), Path.cwd())])):
        return
    terminal.hint(t("conversation.answer_changed", files=", ".join(names)))
    choice = terminal.choose(
        t("conversation.undo_first"), t("conversation.undo_keys"), ("y", "yes", "n", "no")
    )
    if choice is None:
        terminal.notify(t("conversation.changes_kept"))
    elif choice.startswith("y"):
        try:
            turn(change_set, "undo", arguments, is_retry=True)
        except AskError as problem:
            # Its advice names flags that only `dsh-ask undo` has.
            raise AskError("conversation.cannot_undo") if problem.key == "undo.refused" else problem from None


def _asked_last(default: TerminalDefault) -> str | None:
    """A question about one directory may do harm in another, so that takes an explicit `--continue`."""
    last = default.last_used
    if last and last.session and (directory := os.fsdecode(last.directory)) != _here():
        raise UsageError("conversation.asked_elsewhere", directory=directory)
    return last.session if last else default.session_id


def _used_last(listing: Listing, default: TerminalDefault) -> Listed | None:
    last = default.last_used
    if last and not last.session:  # The user has just asked for a fresh start.
        return None
    for session in (last.session if last else None, default.session_id):
        if session and listing.store.find(session, Path.cwd()):
            return listing.find(session)
    newest = next(filter(_is_from_here, _matching(listing, "", Path(_here()))), None)
    return fill_in([newest])[0] if newest else None


def _choose(listing: Listing, part: str, terminal: Terminal) -> Listed:
    if part and listing.store.find(part, Path.cwd()):
        return listing.find(part)
    from_here = filter(_is_from_here, _matching(listing, part, Path(_here())))
    from_elsewhere = filterfalse(_is_from_here, _matching(listing, part))
    shown = fill_in(list(islice(chain(from_here, from_elsewhere), _MOST_LISTED)))
    if not shown:
        raise AskError("sessions.not_found", id=part) if part else AskError("conversation.none")
    if part and len(shown) == 1:
        return shown[0]
    print(*_rows(shown, terminal.columns), sep="\n", file=sys.stderr)
    numbers = [str(number) for number in range(1, len(shown) + 1)]
    number = terminal.choose(t("conversation.which"), t("conversation.which_keys"), numbers)
    if number is None:
        raise UsageError("conversation.ambiguous", part=part) if part else UsageError("conversation.name_one")
    return shown[int(number) - 1]


def _matching(listing: Listing, part: str, cwd: Path | None = None) -> Iterator[Listed]:
    folders = listing.store.folders(cwd)
    return listing.resumable(
        each for each in folders if not part or part.casefold() in id_of(each).casefold()
    )


def _is_from_here(listed: Listed) -> bool:
    return listed.cwd == _here()


@cache
def _here() -> str:
    return str(Path.cwd().resolve())


def _rows(sessions: Sequence[Listed], columns: int) -> list[str]:
    ids = [clip(_short_id(each), columns // 4) for each in sessions]
    rows = []
    for number, (listed, name) in enumerate(zip(sessions, ids, strict=True), 1):
        when = time.strftime("%m-%d %H:%M", time.localtime(listed.updated / 1000))
        padding = " " * (max(map(width, ids)) - width(name))
        place = "" if _is_from_here(listed) else f"  ({clip_start(one_line(listed.cwd), columns // 4)})"
        rows.append(
            clip(f"{number}  {when}  {name}{padding}  {listed.title}", columns - 1 - width(place)) + place
        )
    return rows


def _short_id(listed: Listed) -> str:
    return generated[1] if (generated := re.fullmatch(_GENERATED, listed.id)) else one_line(listed.id)
