"""`dsh-ask undo`."""

from dsh_ask.cli.arguments import Arguments, Command, Flag
from dsh_ask.cli.console import note
from dsh_ask.core.errors import AskError
from dsh_ask.core.i18n import t

COMMAND = Command("undo", (Flag("session", value="ID"), Flag("force"), Flag("skip")))


def run(arguments: Arguments) -> int:
    from dsh_ask.cli.changes import last_done, turn

    if (change_set := last_done(arguments)) is None:
        raise AskError("undo.nothing")
    if "skip" in arguments:
        change_set.header.status = "skipped"
        change_set.save()
        note(t("undo.skipped", question=change_set.title))
    else:
        turn(change_set, "undo", arguments)
    return 0
