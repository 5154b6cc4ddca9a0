"""`ask WORDS...`."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

from dsh_ask.app import Conversation, Extras, Options, load_settings
from dsh_ask.cli.arguments import Arguments, parse
from dsh_ask.cli.commands import ASK
from dsh_ask.cli.console import EXIT_PIPE_CLOSED, EXIT_UNAPPROVED, note, use_language
from dsh_ask.cli.signals import Interruption, interruptibly
from dsh_ask.cli.stdin import read_stdin
from dsh_ask.core import __version__
from dsh_ask.core.errors import UsageError
from dsh_ask.core.events import Event, Started
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.text import decode, is_unicode
from dsh_ask.safety.permissions import MODES, at_most
from dsh_ask.session.default import TerminalDefault, forget_closed_terminals, pinned_session
from dsh_ask.settings import Settings
from dsh_ask.terminal import Terminal

_SAVED_FLAGS = ("provider", "model", "effort", "lang")
_SESSION_FLAGS = ("new", "session", "continue", "resume")
_DEEPEST_NESTING = 2


def run(words: list[str]) -> int:
    arguments = _parse(words)
    use_language(arguments.get("lang"))
    if "help" in arguments:
        from dsh_ask.cli.help import print_help

        print_help(ASK, t("ask.examples"))
        return 0
    if "version" in arguments:
        print(f"dsh-ask {__version__}")
        return 0
    if url := os.environ.get("DSH_ASK_PARENT"):
        from dsh_ask.cli.nested import borrow_model

        borrow_model(arguments, url)
    settings = Settings(Home(), Path.cwd(), arguments.get("profile"))
    if arguments.get("provider") == "":
        if arguments.operands:  # The list would come in place of the answer.
            raise UsageError("ask.provider_apart", word=arguments.operands[0])
        from dsh_ask.cli.choice import print_providers

        print_providers(load_settings(arguments.get("profile")))
        return 0
    return _carry_out(arguments, settings)


def _carry_out(arguments: Arguments, settings: Settings) -> int:
    """Save the choices, switch the conversation and ask, each if the command line calls for it."""
    options = _options(arguments)
    saves = "once" not in arguments and any(name in arguments for name in _SAVED_FLAGS)
    if saves:
        from dsh_ask.cli.choice import save_flags

        settings = load_settings(arguments.get("profile"))
        save_flags(settings, arguments)
    question, extras = _gather(arguments, settings)
    will_ask = bool(question) or "retry" in arguments
    terminal = Terminal(settings, quiet="quiet" in arguments, json="json" in arguments)
    if saves:
        from dsh_ask.cli.choice import describe_saved, print_saved

        if will_ask:
            terminal.notify(describe_saved(arguments))
        else:
            print_saved(settings, arguments)
    switches = "continue" in arguments or "resume" in arguments or ("new" in arguments and not will_ask)
    if switches:
        from dsh_ask.cli.conversations import switch

        switch(arguments, terminal, will_ask=will_ask)
    if not will_ask and (saves or switches):
        return 0
    if "retry" in arguments:
        from dsh_ask.cli.conversations import prepare_retry

        options |= prepare_retry(arguments, options["session"], terminal)
    if os.environ.get("DSH_SHELL") == "1":  # A shell hook sent this; the user may have meant a command.
        options["permission_ceiling"] = at_most(options.get("permission_ceiling", "guarded"), "guarded")
    conversation = Conversation(**options | {"approve": terminal.approve})
    code = _converse(arguments, settings.home, terminal, conversation, question, extras)
    if not settings.config.plugins:  # One of those may count on Python to flush a file.
        gc.freeze()  # Or the exit would spend 5 ms on collecting what the system frees anyway.
    return code


def _parse(words: list[str]) -> Arguments:
    """Flags end at the question's first word, unless the question is that one quoted word."""
    arguments = parse(ASK, words, flags_first=True)
    first, *rest = arguments.operands or [""]
    if not any(word.startswith("-") for word in rest) or "--" in words[: -len(arguments.operands)]:
        return arguments
    if len(first.split()) > 1:
        return parse(ASK, words)
    # Chinese has no spaces to show that it was quoted, but then only flags follow it.
    with suppress(UsageError):
        if not first.isascii() and set((whole := parse(ASK, words)).operands) <= {first, "-"}:
            return whole
    flags = {f"--{flag.name}" for flag in ASK.all_flags}
    if flag := next((word for word in rest if word.partition("=")[0] in flags), None):
        use_language(arguments.get("lang"))
        note(t("ask.flag_in_question", flag=flag))
    return arguments


def _options(arguments: Arguments) -> Options:
    choosers = [name for name in _SESSION_FLAGS if name in arguments]
    if len(choosers) > 1:
        raise UsageError("ask.two_sessions", one=choosers[0], other=choosers[1])
    if "retry" in arguments and (arguments.operands or "file" in arguments or "new" in arguments):
        raise UsageError("ask.retry_alone")
    if (depth := os.environ.get("DSH_ASK_DEPTH", "")).isdecimal() and int(depth) > _DEEPEST_NESTING:
        raise UsageError("ask.nested_too_deep")
    options = Options(
        session=arguments.get("session") if choosers else pinned_session(),
        terminal_session="new" not in arguments,
        profile=arguments.get("profile"),
        permission=next((mode for mode in MODES if mode == arguments.get("permission")), None),
        system=arguments.get("system"),
        no_tools="no-tools" in arguments,
        captured=not (os.isatty(1) or "json" in arguments),
        max_cost=arguments.number("max-cost", float),
    )
    if "once" in arguments:
        options |= Options(
            provider=arguments.get("provider"), model=arguments.get("model"), effort=arguments.get("effort")
        )
    return options


def _gather(arguments: Arguments, settings: Settings) -> tuple[str, Extras]:
    """The question, and all that goes with it."""
    words = arguments.operands
    wants_stdin = "-" in words[:1] + words[-1:]
    if wants_stdin:
        words = words[1:] if words[0] == "-" else words[:-1]
    # The hooks' variables are for this one call, not for the commands that it runs.
    question = os.environ.pop("DSH_ASK_QUESTION", "") or " ".join(words)
    if not is_unicode(question) and (decoded := decode(os.fsencode(question))):
        question = decoded.text + decoded.caveat  # The terminal's encoding is not the locale's.
        if decoded.is_guess:
            note(t("files.guessed", path=t("agent.the_question"), encoding=decoded.encoding))
    texts: dict[str, str] = {}
    if "DSH_ASK_LAST_STATUS" in os.environ:
        from dsh_ask.cli.last_command import with_last_command

        question, texts = with_last_command(question, settings)
    ignores_stdin = "no-stdin" in arguments or "retry" in arguments
    is_piped = sys.stdin is not None and not sys.stdin.isatty() and not ignores_stdin
    may_only_save = any(name in arguments for name in _SAVED_FLAGS)
    if wants_stdin or is_piped:
        piped = read_stdin(required=wants_stdin or not (question or may_only_save))
        if not question:
            question = piped.strip()
        elif piped.strip():
            texts["stdin"] = piped
    extras = Extras(files=arguments.flags.get("file", ()), texts=texts)
    if schema_file := arguments.get("schema"):
        from dsh_ask.plugins.schema import load_schema

        extras["schema"] = load_schema(Path(schema_file))
    return question, extras


def _converse(
    arguments: Arguments,
    home: Home,
    terminal: Terminal,
    conversation: Conversation,
    question: str,
    extras: Extras,
) -> int:
    def show(event: Event) -> None:
        terminal.show(event)
        if isinstance(event, Started) and event.parent is None:
            _introduce(event, home, terminal, is_named="session" in arguments)

    interruption = Interruption(conversation, before_forced_exit=terminal.restore)
    with terminal.watching(conversation):
        if "retry" in arguments:
            result = interruptibly(lambda: conversation.retry(show, schema=extras.get("schema")))
        else:
            result = interruptibly(lambda: conversation.ask(question, show, **extras))
    if interruption.exit_code:
        return interruption.exit_code
    forget_closed_terminals(home)
    if terminal.pipe_closed:
        return EXIT_PIPE_CLOSED
    if result.outcome == "cancelled":
        return 130
    if result.unapproved:
        first = result.unapproved[0]
        note(t("ask.unapproved", subject=first.subject, reason=first.reason))
        return EXIT_UNAPPROVED
    return 0


def _introduce(started: Started, home: Home, terminal: Terminal, *, is_named: bool) -> None:
    """Remember the conversation for `--continue`, and say if it is not the last question's."""
    has_switched = TerminalDefault(home, Path.cwd()).note_use(started.session)
    if started.title is None:
        terminal.hint(t("conversation.new"))
        if is_named:
            from dsh_ask.cli.conversations import warn_if_mistyped

            warn_if_mistyped(started.session, terminal)
    elif has_switched:
        terminal.hint(t("conversation.continuing", title=started.title))
