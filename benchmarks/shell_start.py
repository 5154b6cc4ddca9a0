"""What each snippet adds to a shell's start: `python benchmarks/shell_start.py [RUNS]`.

A real terminal is timed from launch until a typed `exit` has ended it, so work that a
snippet puts off until the first prompt, or the first Enter, counts too. The last column leaves that out.
"""

import os
import pty
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from dsh_ask.shells import SHELLS
from dsh_ask.shells.snippet import render

# The program, its arguments, its startup file, and a line that sets the prompt to READY.
LAUNCH = {
    "bash": ("bash", ["-i"], ".bashrc", "PS1=READY"),
    "zsh": ("zsh", ["-d"], ".zshrc", "PS1=READY"),
    "fish": ("fish", [], ".config/fish/config.fish", "function fish_prompt; echo READY; end"),
    "powershell": ("pwsh", ["-NoLogo"], ".config/powershell/profile.ps1", "function prompt { 'READY' }"),
}
# What shells ask of a terminal, and wait for: the cursor's place, and the terminal's kind.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[0c": b"\x1b[?6c"}


def make_home(root: Path, name: str, *, hooked: bool) -> Path:
    shell, (_, _, startup, prompt) = SHELLS[name], LAUNCH[name]
    home = root / f"{name}-{hooked}"
    for folder in (
        Path(startup).parent,
        *(f"{base}/fish/generated_completions" for base in (".cache", ".local/share")),
    ):
        (home / folder).mkdir(parents=True, exist_ok=True)
    snippet = home / shell.template
    snippet.write_text(render(shell, prefix_only=False) if hooked else "", encoding=shell.encoding)
    (home / startup).write_text(f"{prompt}\n{shell.source} {shell.quote(str(snippet))}\n")
    return home


def start(name: str, home: Path) -> tuple[float, float, float]:
    """Milliseconds on the clock, of CPU, and until the prompt was shown."""
    program, arguments, _, _ = LAUNCH[name]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8"}
    environment |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    began = time.perf_counter()
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe(program, [program, *arguments], environment)
    shown = 0.0
    try:
        while output := os.read(terminal, 65536):
            for question, answer in ANSWERS.items():
                os.write(terminal, answer * output.count(question))
            if b"READY" in output and not shown:
                shown = time.perf_counter() - began
                os.write(terminal, b"exit\r")
    except OSError:  # Linux reports the end of a terminal as an error.
        pass
    usage = os.wait4(pid, 0)[2]
    os.close(terminal)
    return (time.perf_counter() - began) * 1000, (usage.ru_utime + usage.ru_stime) * 1000, shown * 1000


def main(runs: int) -> None:
    print("| shell | plain (ms) | hooked (ms) | added (ms) | added CPU (ms) | added before the prompt (ms) |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        for name in (name for name in SHELLS if shutil.which(LAUNCH[name][0])):
            homes = [make_home(Path(root), name, hooked=hooked) for hooked in (False, True)]
            pairs = [[start(name, home) for home in homes] for _ in range(runs + 1)][1:]
            plain, hooked = (
                [statistics.median(column) for column in zip(*side, strict=True)]
                for side in zip(*pairs, strict=True)
            )
            added = (f"{after - before:.1f}" for before, after in zip(plain, hooked, strict=True))
            print(f"| {name} | {plain[0]:.1f} | {hooked[0]:.1f} | {' | '.join(added)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 31)
