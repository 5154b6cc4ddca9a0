"""The two commands. This module imports almost nothing, so that an early Ctrl-C shows no traceback."""

import gc
import sys


def ask_main() -> int:
    return _main("ask")


def manage_main() -> int:
    return _main("manage")


def _main(name: str) -> int:
    try:
        gc.disable()  # Imports make no garbage worth looking for.
        from dsh_ask.cli.libraries import import_lean

        import_lean()
        from dsh_ask.cli.console import run_command

        command = __import__(f"{__name__}.{name}", fromlist=["run"])
        gc.freeze()
        gc.set_threshold(50_000)  # Nor does loading a long session or a large output.
        gc.enable()
        return run_command(command.run, sys.argv[1:])
    except KeyboardInterrupt:
        return 130
