"""The last command's output, read back from the terminal.

No common terminal but kitty says where a command's output starts and ends, so both are found in the text. The
line that is running now shows what a prompt looks like. Whatever is in doubt is left out.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_MOST_ROWS = 5000
_PATIENCE_SECONDS = 2
# tmux keeps 2,000 rows by default, and drops a tenth of them at a time.
_FULL_HISTORY = 1800
_TAIL_ROWS = 200
_PADDING = " " * 4
# Programs start their own lines with these too.
_COMMON_MARKS = ("$", ">", "#", "%")


def read_output(command: str, running: str) -> str:
    """What `command` printed, or nothing. `running` is the next line that was entered, as it is shown."""
    for variable, read in _TERMINALS.items():
        if os.environ.get(variable):
            with suppress(OSError, subprocess.SubprocessError):
                # Only tmux keeps what a command clears away, so there a missing line has scrolled off.
                if output := cut_output(read(), command, running, keeps_all=read is _tmux):
                    return output
    return ""


def cut_output(screen: str, command: str, running: str, *, keeps_all: bool = False) -> str:
    """The rows between the echo of `command` and the next prompt."""
    screen = "\n".join(row.rstrip() for row in screen.rstrip().split("\n"))
    here = next(_echoes(running, screen), None)
    if here is None or here.end() < len(screen):  # Another pane's text: the variables are inherited.
        return ""
    prompt, above = _prompt_of(here), screen[: here.start()].rpartition("\n")[0]
    echo = next((echo for echo in _echoes(command, above) if _resembles(_prompt_of(echo), prompt)), None)
    if echo:
        rows = above[echo.end() :].split("\n")
    else:
        rows = above.split("\n")
        is_cut_off = keeps_all and len(rows) >= _FULL_HISTORY and not _has_prompt(rows[:-_TAIL_ROWS], prompt)
        rows = ["[earlier output has scrolled away]", *rows[-_TAIL_ROWS:]] if is_cut_off else []
    rows = _before_prompts(rows, prompt)
    if echo and _ends_with_upper_prompt(rows, above[: echo.start()].split("\n")):
        rows.pop()
    return "\n".join(rows).strip("\n")


def _echoes(line: str, screen: str) -> Iterator[re.Match[str]]:
    """Newest first. An editor may break a long line anywhere, and draw a second prompt to its right."""
    letters = r"\s*".join(map(re.escape, "".join(line.split())))
    return reversed(list(re.finditer(rf"{letters}(?:  .*)?$", screen, re.MULTILINE)))


def _prompt_of(echo: re.Match[str]) -> str:
    return echo.string[echo.string.rfind("\n", 0, echo.start()) + 1 : echo.start()].strip()


def _resembles(one: str, other: str) -> bool:
    """The directory, time or status in a prompt may change, but hardly both of its ends."""
    return bool(one and other) and (one[:2] == other[:2] or one[-1] == other[-1])


def _starts_with(prompt: str, row: str) -> bool:
    return bool(re.match(re.sub(r"\d+", r"\\d+", re.escape(prompt)) + "( |$)", row.lstrip()))


def _has_prompt(rows: list[str], prompt: str) -> bool:
    return prompt not in _COMMON_MARKS and any(_starts_with(prompt, row) for row in rows)


def _before_prompts(rows: list[str], prompt: str) -> list[str]:
    """Without the prompts that were left empty or abandoned."""
    if prompt not in _COMMON_MARKS:
        return rows[: next((at for at, row in enumerate(rows) if _starts_with(prompt, row)), None)]
    while rows and (not rows[-1] or _starts_with(prompt, rows[-1])):
        rows = rows[:-1]
    return rows


def _ends_with_upper_prompt(rows: list[str], before_command: list[str]) -> bool:
    """A prompt of two rows shows the directory in the first, which a blank row or a corner sets apart."""
    if min(len(rows), len(before_command)) < 2:
        return False
    row, earlier = rows[-1], before_command[-2]
    is_set_apart = not rows[-2] or row.startswith(("╭", "┌"))
    names_directory = not {"~", Path.cwd().name}.isdisjoint(re.split(r"[][\s/\\():]", row))
    return is_set_apart and names_directory and row[:2] == earlier[:2] and ": " not in row


def _run(*command: str) -> str:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_PATIENCE_SECONDS
    ).stdout.decode(errors="replace")


def _tmux() -> str:
    """A row that an editor has padded to the edge counts as wrapped, and comes joined to the next."""
    text = _run("tmux", "capture-pane", "-pJ", "-S", f"-{_MOST_ROWS}", "-t", os.environ["TMUX_PANE"])
    full_row = f".{{{shutil.get_terminal_size().columns}}}(?=.)"
    return re.sub(full_row, lambda row: f"{row[0]}\n" if row[0].endswith(_PADDING) else row[0], text)


def _zellij() -> str:
    dump = ("zellij", "action", "dump-screen", "--full")
    with suppress(subprocess.CalledProcessError):
        return _run(*dump)
    with TemporaryDirectory() as folder:  # Before 0.44 it can only write a file.
        _run(*dump, path := os.path.join(folder, "screen"))
        return Path(path).read_text("utf-8", "replace")


def _kitty() -> str:
    return _run("kitty", "@", "get-text", "--self", "--extent=all")


def _wezterm() -> str:
    """Its rows come as they are wrapped, and a secret that is cut in two would not be masked."""
    text = _run("wezterm", "cli", "get-text", f"--start-line=-{_MOST_ROWS}")
    columns = os.get_terminal_size(2).columns
    rows = (row.rstrip() for row in text.split("\n"))
    return "".join(row if len(row) == columns else f"{row}\n" for row in rows)


# By the variable that each sets. A multiplexer runs inside a terminal, so it comes first.
_TERMINALS: dict[str, Callable[[], str]] = {
    "TMUX_PANE": _tmux,
    "ZELLIJ_SESSION_NAME": _zellij,
    "KITTY_WINDOW_ID": _kitty,
    "WEZTERM_PANE": _wezterm,
}
