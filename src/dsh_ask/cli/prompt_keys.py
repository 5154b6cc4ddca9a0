"""What the snippets run from a key, while the shell's editor waits. The result goes to stdout.

The line that is being edited is in `DSH_ASK_QUESTION`.
"""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from dsh_ask.app import Conversation
from dsh_ask.cli.signals import Interruption
from dsh_ask.core.errors import Abort, AskError, ToolError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.text import one_line
from dsh_ask.plugin import PluginAPI, ToolContext
from dsh_ask.session.default import TerminalDefault, pinned_session
from dsh_ask.session.history import History
from dsh_ask.session.store import Store
from dsh_ask.terminal.cells import clip, wrap
from dsh_ask.terminal.keys import Key, Keyboard, read_key
from dsh_ask.terminal.streams import Stream

_NO_TOOLS = "\n\n(For this message only: call no tools, "
_REQUEST = (
    "{sentence}" + _NO_TOOLS + "and reply with just one {shell} command line that does this, in a fenced "
    "block marked {shell}. It goes on my prompt, for me to edit and run.)"
)
_MOST_REFUSED_CALLS = 4
_TICK_SECONDS = 0.02
_MESSAGE_SECONDS = 6
_LONGEST_MESSAGE = 300
_SAVE, _RESTORE, _DOWN, _UP, _ERASE_BELOW = "\x1b7", "\x1b8", "\x1bD", "\x1bM", "\r\x1b[J"


def choose(shell: str) -> int:
    """Print `ask` or `run`, or nothing to go on editing."""
    operand = "".join(os.environ.get("DSH_ASK_QUESTION", "").split()[1:2])
    # No pattern can tell a Chinese file name from a phrase.
    if not operand.isascii() and os.path.lexists(operand):
        print("run", end="")
        return 0
    with _showing(t("init.choose"), shell) as keyboard:
        while not keyboard.has_input(1):
            pass
        key = read_key(keyboard, 0, pastes_are_marked=True)
    print({Key.ENTER: "ask", "a": "ask", "r": "run", "R": "run"}.get(key, ""), end="")
    return 0


def suggest(shell: str) -> int:
    """Print a command for the sentence on the line, or the last answer's if the line is empty."""
    from dsh_ask.shells.answers import command_in

    sentence = re.sub(r"^\s*(？|(\?|#|ask:?)(\s|$))", "", os.environ.get("DSH_ASK_QUESTION", "")).strip()
    try:
        answer = _ask_for_command(sentence, shell) if sentence else _last_answer()
    except AskError as problem:
        message = str(problem)
    else:
        if command := command_in(answer):
            print(command, end="")
            return 0
        message = answer if sentence else t("init.no_command")
    if message:
        with _showing(message[:_LONGEST_MESSAGE], shell) as keyboard:
            keyboard.has_input(_MESSAGE_SECONDS)  # The key that ends the wait is left for the shell.
    return 1


def _ask_for_command(sentence: str, shell: str) -> str:
    conversation = Conversation(
        session=pinned_session(),
        terminal_session=True,
        profile=os.environ.get("DSH_ASK_PROFILE") or None,
        permission_ceiling="guarded",
        plugins=[refuse_tools],
    )
    Interruption(conversation, before_forced_exit=lambda: None)
    with _showing(t("init.writing"), shell) as keyboard, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(conversation.ask, _REQUEST.format(sentence=sentence, shell=shell))
        # Other keys are dropped: an impatient Enter would run the command unseen.
        while not asking.done():
            if keyboard.read(_TICK_SECONDS) in ("\x03", "\x1b"):
                conversation.stop()
    result = asking.result()
    TerminalDefault(Home(), Path.cwd()).note_use(result.session)
    return "" if result.outcome == "cancelled" else result.text


def is_request_for_command(question: str) -> bool:
    return _NO_TOOLS in question


def refuse_tools(api: PluginAPI) -> None:
    """The tools stay on offer, since a request without them would miss the provider's cache."""
    refused: list[str] = []

    @api.before_tool
    def refuse(context: ToolContext) -> None:
        refused.append(context.name)
        if len(refused) > _MOST_REFUSED_CALLS:
            raise Abort(t("init.wanted_tools"))
        raise ToolError("Not run. Reply with the command; the user will run it.")


def _last_answer() -> str:
    store, last = Store(Home()), TerminalDefault(Home(), Path.cwd()).last_used
    session = last.session if last else pinned_session()
    folder = store.find(session) if session else None
    answer = History(store.read(folder).entries).last_of_kind("model") if folder else None
    return answer.message.text if answer else ""


@contextmanager
def _showing(message: str, shell: str) -> Iterator[Keyboard]:
    """Show `message` under the cursor, then put the screen and the cursor back as the editor left them."""
    keyboard = Keyboard()
    screen = Stream(keyboard.output)
    columns = screen.size()[0] - 1
    rows = wrap(one_line(message), columns)
    # bash wipes its line before it runs a key's command.
    line = clip(one_line(os.environ.get("DSH_ASK_QUESTION", "")), columns) if shell == "bash" else ""
    keyboard.take(signals=False)  # They would reach the shell too, in the middle of a key binding.
    try:
        # Any scrolling comes first, since a saved position does not move with the text.
        screen.write(_DOWN * len(rows) + _UP * len(rows) + _SAVE + line)
        screen.write("".join(_DOWN + _ERASE_BELOW + row for row in rows))
        yield keyboard
    finally:
        screen.write(_RESTORE + _SAVE + ("" if shell == "bash" else _DOWN) + _ERASE_BELOW + _RESTORE)
        keyboard.release()
