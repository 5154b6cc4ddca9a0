"""What an undo leaves for the model to read at the session's next question."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_ask.core.home import Home
from dsh_ask.core.paths import prune, write_private

if TYPE_CHECKING:
    from dsh_ask.workspace.change_set import Verb
    from dsh_ask.workspace.report import ReportEntry

_MOST_NAMED = 20
_MOST_SESSIONS = 1000


class UndoNote:
    """The text for one session, kept until the model has been told."""

    def __init__(self, home: Home, session_folder: str) -> None:
        self._path = home.session_data("undone") / session_folder

    def read(self) -> str:
        try:
            return self._path.read_text("utf-8")
        except FileNotFoundError:
            return ""

    def add(self, verb: "Verb", question: str, items: "Sequence[ReportEntry]", cwd: Path) -> None:
        """The names of `items` are relative to `cwd`."""
        from datetime import datetime

        earlier, opposite = self.read(), _account("redo" if verb == "undo" else "undo", question, items, cwd)
        if earlier.endswith(opposite):  # Only where it ended up matters.
            earlier = earlier.removesuffix(opposite).rpartition("\n")[0]
        # The time tells one undo from an earlier one of the same files.
        moment = datetime.now().isoformat(" ", "milliseconds")
        text = f"{earlier}\nAt {moment} {_account(verb, question, items, cwd)}"
        write_private(self._path, text.lstrip().encode(errors="replace"))
        prune(self._path.parent.iterdir(), count=_MOST_SESSIONS)

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


def _account(verb: "Verb", question: str, items: "Sequence[ReportEntry]", cwd: Path) -> str:
    did, gone = ("undid", "added") if verb == "undo" else ("redid", "removed")
    names = [
        f"{cwd / item.name} ({'removed' if item.kind == gone else 'restored'})"
        for item in items[:_MOST_NAMED]
    ]
    return "\n".join([f"the user {did} all your changes for the request {question!r}:", *names])
