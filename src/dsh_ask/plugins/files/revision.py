"""The one way in which a tool changes a file: never from a stale read, approved, recorded, and atomic."""

import os
import re
from pathlib import Path

from dsh_ask.core.errors import ToolError
from dsh_ask.core.i18n import t
from dsh_ask.core.lock import locked
from dsh_ask.core.messages import Details
from dsh_ask.core.text import clip_middle
from dsh_ask.plugin import ToolContext
from dsh_ask.plugins.files.placeholders import restore_secrets
from dsh_ask.plugins.files.seen import SeenLines
from dsh_ask.plugins.files.state import Files
from dsh_ask.safety.permissions import Approval
from dsh_ask.safety.recorder import Unrecordable
from dsh_ask.workspace.access import LARGEST_FILE, Unusable, load, resolved
from dsh_ask.workspace.diffs import unified_diff
from dsh_ask.workspace.document import Document, with_plain_line_ends
from dsh_ask.workspace.rewrite import rewrite

# What we put in the place of text that the model is not shown, or after it.
_OUR_NOTICES = (
    r"\[\.\.\. \d+ (?:more characters|(?:characters|bytes) omitted \.\.\.)\]"
    r"|\(Lines \d+-\d+(?: of \d+)?\. Continue at offset \d+\.\)"
    r"|\(Line \d+ goes on at offset \d+, column \d+\.\)|\(The file's exact name is .+\.\)"
    r"|\(Not Unicode: read as [\w-]+, which is a guess\.\)"
    r"|; recall r\d{9}\]|\[More: continue with lines=[\d:]+-\]|\[Cut to fit the context window\.\]"
)
_LONGEST_KEPT_DIFF = 200_000


class Revision:
    """A file as the agent knows it. Every step raises `ToolError` with the file untouched."""

    def __init__(self, files: Files, context: ToolContext, name: str, *, must_exist: bool) -> None:
        self._files = files
        self._context = context
        self._requested = files.workspace.locate(name)
        self._path = path = resolved(self._requested)
        self.name = files.workspace.display_name(path)
        if files.api.permission == "read-only":
            context.require(Approval("write", str(path)))
        if name.endswith(("/", os.sep)):
            raise ToolError(f"{name} names a directory. Directories are made for the files written in them.")
        self._before = load(path) if must_exist else _load_if_present(path)
        self.is_new = self._before is None
        self._document = Document(path, self._before or b"")
        self.known = SeenLines()
        if self._before is not None:
            self.known = files.seen.known(context.agent, path, self._before)
            # Root may write anything, so the mode is asked too.
            if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
                raise ToolError(f"Not changed: {self.name} is write-protected.")
        self.masked, values = files.api.secrets.hide(self._document.text)
        files.hidden.setdefault(path, {}).update(values)

    def commit(self, masked: str, written: str) -> Details | None:
        """Make `masked`, with its secrets restored, the file's text. `None` if it already is.

        `written` is the part of it that the model has just given.
        """
        files, path = self._files, self._path
        self._refuse_our_notices(written)
        text = restore_secrets(files.api.secrets, path, files.hidden[path], self._document.text, masked)
        after = self._document.encode(text)
        if after == self._before:
            return None
        if len(after) > LARGEST_FILE:
            raise Unusable("too_large", path, megabytes=LARGEST_FILE >> 20)
        diff = "\n".join(unified_diff(self.name, None if self.is_new else self.masked, masked))
        is_scratch = files.workspace.is_scratch(path)
        if not is_scratch and (reason := files.workspace.why_approval_is_needed(self._requested)):
            self._context.require(Approval("write", str(path), diff, t(reason)))
        self._save(after, is_scratch=is_scratch)
        self._context.agent.disclose(masked)
        calls = self.known.calls or {self._context.call_id}
        files.seen.record(self._context.agent, path, after, self._lines_seen_in(masked, written), *calls)
        return Details(diff=clip_middle(diff, _LONGEST_KEPT_DIFF), changed=[] if is_scratch else [str(path)])

    def _refuse_our_notices(self, written: str) -> None:
        """Only a notice that the model was really shown counts: a file may well talk about such notices."""
        for notice in set(re.findall(_OUR_NOTICES, written)):
            shown = (message for message in self._context.agent.messages if message.role != "assistant")
            if notice not in self.masked and any(notice in message.text for message in shown):
                raise ToolError(
                    f"Not changed: {notice!r} is a notice from the tools, and not part of any file. It marks "
                    "text that you have not seen. Use edit to change only what you have seen."
                )

    def _save(self, after: bytes, *, is_scratch: bool) -> None:
        try:
            with locked(self._files.api.home.write_lock):  # Keeps out other agents, in any process.
                self._check_unchanged()
                # Other programs take no lock of ours, so look once more just before the file is replaced.
                if is_scratch:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                write = rewrite if is_scratch else self._context.journal.write
                write(self._path, after, self._check_unchanged)
        except OSError as problem:
            raise ToolError(f"Not changed: cannot save {self.name}: {problem.strerror}.") from None
        except Unrecordable as problem:
            raise ToolError(f"Not changed: cannot record {self.name} for undo: {problem}.") from None

    def _check_unchanged(self) -> None:
        if resolved(self._requested) != self._path or _load_if_present(self._path) != self._before:
            raise ToolError(f"Not changed: {self.name} was changed by something else just now. Read it.")

    def _lines_seen_in(self, masked: str, written: str) -> list[int] | None:
        if self.known.lines is None:
            return None
        known = {line for number, line in enumerate(lines_in(self.masked), 1) if number in self.known.lines}
        known.update(lines_in(written))
        return [number for number, line in enumerate(lines_in(masked), 1) if line in known]


def lines_in(text: str) -> list[str]:
    """As `read` counts them."""
    return with_plain_line_ends(text).split("\n")


def _load_if_present(path: Path) -> bytes | None:
    return load(path) if os.path.lexists(path) else None
