"""Nothing under the home grows without bound."""

import os
import time

import pytest

from dsh_ask.core.ledger import LARGEST_LEDGER
from dsh_ask.core.paths import prune


def aged(folder, *files):
    """Each is a name, a size, and an age in days."""
    for name, size, days in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x" * size)
        os.utime(folder / name, (time.time() - days * 86400,) * 2)


def test_each_limit_removes_the_oldest_files_and_their_empty_folders(tmp_path):
    aged(tmp_path, ("a/1", 30, 1), ("a/2", 1, 2), ("b/3", 1, 3), ("c/4", 1, 4), ("d/5", 1, 5))
    left = []
    for limits in (
        {"count": 4},
        {"count": 9, "days": 3.5},
        {"count": 9, "size": 31},
        {"count": 9, "size": 5},
    ):
        prune(tmp_path.glob("*/*"), **limits)
        left.append("".join(sorted(path.name for path in tmp_path.rglob("*"))))
    assert left == ["1234abc", "123ab", "12a", "1a"]


@pytest.mark.slow
def test_a_full_ledger_is_still_counted_until_the_next_one_is_full(machine):
    ledger = machine.home / "ask" / "usage.jsonl"
    totals = []
    for _ in range(2):
        machine.ask("one")
        with ledger.open("ab") as file:
            file.write(b"\n" + b" " * LARGEST_LEDGER)
        machine.ask("two")
        assert not ledger.exists()
        totals.append(machine.manage("usage").stdout)
    assert "200" in totals[0] and totals[1] == totals[0]
