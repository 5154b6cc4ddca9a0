"""Command lines, described as data: one table gives parsing, help and shell completion."""

from collections.abc import Sequence

from msgspec import Struct

from dsh_ask.core.errors import UsageError


class Flag(Struct):
    """An option of a command. `value` names its argument in help; without one the flag is a switch."""

    name: str
    short: str = ""
    value: str = ""
    choices: tuple[str, ...] = ()
    # The argument may be left out, so it must be attached with `=`.
    optional: bool = False

    @property
    def spellings(self) -> tuple[str, ...]:
        return (f"-{self.short}", f"--{self.name}") if self.short else (f"--{self.name}",)


class Command(Struct):
    """What `ask` or a verb accepts. Its help is in the catalog area `name`: `summary` and `flag.NAME`."""

    name: str
    flags: tuple[Flag, ...] = ()
    # As shown in help. Brackets make one optional, and `...` repeats it.
    operands: tuple[str, ...] = ()
    # What an operand may be, where the choices are fixed.
    choices: tuple[str, ...] = ()

    @property
    def all_flags(self) -> tuple[Flag, ...]:
        return (*self.flags, Flag("lang", value="LANG", choices=("zh", "en")), Flag("help", "h"))

    @property
    def by_spelling(self) -> dict[str, Flag]:
        return {spelling: flag for flag in self.all_flags for spelling in flag.spellings}


class Arguments(Struct):
    """A parsed command line: every value of each flag that was given, and the remaining words."""

    flags: dict[str, list[str]]
    operands: list[str]

    def __contains__(self, name: str) -> bool:
        return name in self.flags

    def get(self, name: str) -> str | None:
        """A flag's last value."""
        return self.flags[name][-1] if name in self.flags else None

    def number(self, name: str, kind: type[int] | type[float] = int) -> float | None:
        """A flag's value as a number. Raises `UsageError`."""
        text = self.get(name)
        try:
            return None if text is None else kind(text)
        except ValueError:
            raise UsageError("cli.not_a_number", flag=name, value=text) from None


def parse(command: Command, words: Sequence[str], *, flags_first: bool = False) -> Arguments:
    """With `flags_first`, flags end at the first operand. Raises `UsageError`."""
    flags = command.by_spelling
    found, operands = _split(command, words, flags_first)
    arguments = Arguments({}, list(words[len(words) - len(operands) :]) if flags_first else operands)
    for spelling, value in found:
        flag = flags[spelling]
        _check_choice(f"--{flag.name}", value, flag.choices)
        arguments.flags.setdefault(flag.name, []).append(value)
    if "help" not in arguments:
        _check_operands(command, arguments.operands)
    return arguments


def _split(
    command: Command, words: Sequence[str], flags_first: bool
) -> tuple[list[tuple[str, str]], list[str]]:
    """The flags with their values, and the operands."""
    if not any(word.startswith("-") for word in words):
        return [], list(words)
    from getopt import GetoptError, getopt, gnu_getopt

    flags = command.by_spelling
    attached = [f"{word}=" if word in flags and flags[word].optional else word for word in words]
    short = "".join(f"{flag.short}:" if flag.value else flag.short for flag in flags.values() if flag.short)
    long = [f"{flag.name}=" if flag.value else flag.name for flag in command.all_flags]
    try:
        return (getopt if flags_first else gnu_getopt)(attached, short, long)
    except GetoptError as problem:
        raise _explain(problem.opt, command) from None


def _explain(name: str, command: Command) -> UsageError:
    spelling = f"-{name}" if len(name) == 1 else f"--{name}"
    if flag := command.by_spelling.get(spelling):
        return UsageError("cli.needs_value" if flag.value else "cli.takes_no_value", flag=spelling)
    return UsageError("cli.unknown_flag", flag=spelling, program=program_name(command))


def _check_operands(command: Command, operands: list[str]) -> None:
    fewest = sum(not name.startswith("[") for name in command.operands)
    repeats = any("..." in name for name in command.operands)
    if len(operands) < fewest or (len(operands) > len(command.operands) and not repeats):
        raise UsageError("cli.operands", usage=" ".join((program_name(command), *command.operands)))
    for operand in operands:
        _check_choice(command.operands[0], operand, command.choices)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if choices and value not in choices:
        raise UsageError("cli.bad_choice", name=name, value=value, choices=", ".join(choices))


def program_name(command: Command) -> str:
    return command.name if command.name in ("ask", "dsh-ask") else f"dsh-ask {command.name}"
