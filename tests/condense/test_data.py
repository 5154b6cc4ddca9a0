"""Listings, tables, JSON, logs and progress bars."""

import json
import random
import re

import pytest
from support.machine import program


def test_paths_keep_their_order_and_their_folders(condensed):
    paths = [f"./src/{folder}/{name}_module.py" for folder in ("one", "two", "one") for name in "zyxw"]
    assert condensed("\n".join([*paths, "./src/one/has space.py"])).split("\n")[:4] == [
        *(
            f"./src/{folder}/{{z_module.py y_module.py x_module.py w_module.py}}"
            for folder in ("one", "two", "one")
        ),
        "./src/one/has space.py",
    ]


def test_a_long_listing_says_what_is_usual_once_and_what_is_not_each_time(project):
    for n in range(20):
        project.write(f"file  {n}", "x" * n).chmod(0o755 if n == 4 else 0o644)
    _, shown = project.run("ls -l")
    assert shown.count("-rw-r--r--") == 1 and "file  4 (mode=-rwxr-xr-x)\n" in shown
    assert all(f"file  {n}" in shown for n in range(20))


def test_an_empty_cell_does_not_shift_its_row(condensed):
    rows = [
        ("NAME", "PORTS", "STATUS"),
        *((f"web-{n}", f"80{n}" * (n % 2), f"Up {n} hours") for n in range(30)),
    ]
    shown = condensed("".join(f"{name:20}{ports:20}{status}\n" for name, ports, status in rows))
    assert ("web-2||Up 2 hours" in shown) or (f"{'web-2':40}Up 2 hours" in shown)


def test_a_powershell_table(project):
    program("pwsh")
    names = [f"module_{n}.py" for n in range(15)] + ["a_name_too_long_for_its_column_to_hold.py"]
    for name in names:
        project.write(name, name)
    raw, shown = project.run("pwsh -NoProfile -Command Get-ChildItem")
    assert all(f"{len(name)} {name}" in shown for name in names) and len(shown) < len(raw) / 2


def test_records_become_a_table_that_keeps_types_and_spelling(condensed):
    rows = [{"id": n, "kind": "order", "to": {"city": f"城市{n}"}, "note": None} for n in range(12)]
    for row, note in zip(rows, ["null", "12", "a|b", "", "two\nlines", [1, {}], "plain text"], strict=False):
        row["note"] = note
    del rows[7]["note"]
    shown = condensed(
        json.dumps({"total": 0, "items": rows}, indent=2).replace('"total": 0', '"total": 1.10e400')
    )
    assert shown.split("\n")[:11] == [
        '{"total":1.10e400,"items":[12 records, each with kind=order:',
        "id|to.city|note",
        *(f"{n}|城市{n}|{cell}" for n, cell in enumerate(['"null"', '"12"', '"a|b"', '""', '"two\\nlines"'])),
        *("5|城市5|[1,{}]", "6|城市6|plain text", "7|城市7|", "8|城市8|null"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '{\n    "a": 1,\n' + '    "b": 2, "b": 3,\n' + '    "c": 4\n}',
        "[" * 5000,
        json.dumps(["\ud800", *range(99)], indent=8),
        '{"a": ',
    ],
)
def test_json_that_would_lose_something_is_left_alone(condensed, text):
    assert condensed(text) == text


@pytest.mark.parametrize(
    "layout",
    [
        "2031-05-06 07:{:02}:{:02},123 INFO {}",
        "May  6 07:{:02}:{:02} host app[77]: {}",
        '{{"time":"2031-05-06T07:{:02}:{:02}Z","level":"info","msg":"{}"}}',
    ],
)
def test_a_log_keeps_whatever_is_rare(condensed, layout):
    chance = random.Random(1)
    messages = [
        f"GET /item/{chance.randrange(999)} 200 {chance.randrange(5, 50)}ms cache=hit" for _ in range(600)
    ]
    rare = [
        "GET /item/5 200 150ms cache=hit",
        "GET /item/6 200 20ms cache=stale",
        "switched to the standby",
        *(f"GET /item/{n} 503 20ms cache=hit" for n in range(10)),
        *(f"payment {n} failed" for n in range(12)),
    ]
    for at, message in enumerate(rare, 1):
        messages[at * 20] = message
    log = "".join(layout.format(*divmod(at, 60), message) + "\n" for at, message in enumerate(messages))
    shown = condensed(log, "tail -n 600 app.log")
    assert all(message in shown for message in (*rare, messages[0], messages[-1]))
    assert len(shown) < len(log) / 10


def test_a_training_log_keeps_its_best_and_its_broken_step(condensed):
    losses = [f"{abs(n - 60) / 100 + 0.25:.2f}" if n != 80 else "nan" for n in range(100)]
    shown = condensed("".join(f"INFO epoch {n} loss={loss}\n" for n, loss in enumerate(losses)))
    assert "epoch 60 loss=0.25" in shown and "epoch 80 loss=nan" in shown and shown.count("\n") < 12


def test_a_log_of_a_million_characters_keeps_its_counts_and_whatever_is_rare(condensed):
    chance = random.Random(1)
    entries = [f"INFO request {chance.getrandbits(128):032x} took {20 + n % 9}ms" for n in range(30_000)]
    entries[12_345] = "INFO request 0123456789abcdef0123456789abcdef took 900ms"
    entries[23_456] = "ERROR lost the lease\n    at renew (lease.js:7:1)"
    shown = condensed("\n".join(entries))
    assert all(entries[at] in shown for at in (0, 12_345, 23_456, -1))
    hidden = int(re.search(r"\[(\d+) more like that", shown)[1])
    assert hidden + shown.count("INFO") == 29_999 and len(shown) < 1000


def test_a_huge_test_run_still_loses_only_its_passes(condensed):
    lines = [f"tests/test_orders.py::test_total[{n}] PASSED [ 50%]" for n in range(30_000)]
    lines[7777] = "tests/test_orders.py::test_refund SKIPPED (no bank) [ 50%]"
    shown = condensed("\n".join([*lines, "29999 passed, 1 skipped in 9s"]), "pytest -v")
    assert shown.split("\n")[:2] == ["[29999 lines of passing tests omitted; recall r123456789]", lines[7777]]


def test_a_huge_text_that_is_no_log_is_folded_if_its_lines_are_alike(condensed):
    lines = [f"copied part {n} of the archive to shelf {n % 977}" for n in range(30_000)]
    lines[15_000] = "the shelf is nearly full"
    shown = condensed("\n".join(lines))
    assert lines[15_000] in shown and "more like that" in shown and len(shown) < 1000


def test_huge_json_is_cut_with_its_records_whole(condensed):
    records = [{"id": n, "size": n * 37 % 1001, "state": "open"} for n in range(20_000)]
    records[9999]["state"] = "failed"
    text = json.dumps(records, indent=2)
    shown = condensed(text)
    assert shown.startswith(text[:20_000]) and shown.endswith(text[-10_000:]) and '"failed"' in shown
    assert condensed(text, limit=10**7).startswith("[20000 records:")


def test_rows_of_numbers_are_the_answer_and_stay(condensed):
    for row in ("2031-05-06 07:00:00,account{0},{1}\n", "user {0} owes {1}\n", "{1}\n"):
        text = "".join(row.format(n, n * 37 % 1001) for n in range(300))
        assert condensed(text) == text


@pytest.mark.parametrize(
    ("command", "row"),
    [
        ("./payments", "2031-05-06 07:00:{0:02} payment {1} settled\n"),
        ("./payments", "payment {0} settled\n"),
        ("./payments | sort -k3", "INFO payment {1} settled\n"),
    ],
)
def test_a_list_of_payments_is_not_a_log(condensed, command, row):
    text = "".join(row.format(n, 1000 + n * 37 % 101) for n in range(160))
    assert condensed(text, command) == text


@pytest.mark.parametrize("divider", ["--- db ---", "Logs of db:", "==> db.log <=="])
def test_a_folded_log_stays_under_its_own_command(condensed, divider):
    web, db = ("".join(f"INFO took {n}ms\n" for n in span) for span in (range(100, 220), range(220, 350)))
    above, below = condensed(f"{web}{divider}\n{db}").split(divider)
    assert "[118 more like" in above and "219ms" in above and "[128 more like" in below and "220ms" in below


def test_a_watched_table_keeps_its_last_drawing_whole(condensed):
    def drawing(done):
        rows = (f"check-{n}\t{'pass' if n < done else 'pending'}\thttps://ci.test/{n}\n" for n in range(12))
        return "Refreshing every 10 seconds.\n\n" + "".join(rows)

    text = drawing(0) + "connection lost\n" + "".join(map(drawing, range(13)))
    shown = condensed(text, "gh pr checks 7 --watch")
    assert shown.endswith(drawing(12)) and "connection lost" in shown and len(shown) < len(text) / 5


def test_a_repeated_block_is_shown_once_between_its_own_first_and_last_lines(condensed):
    block = "".join(f"step {word} went through the usual checks and passed on\n" for word in "abcdefghij")
    shown = condensed(f"one\n{block}two\n{block}three\n")
    first, *_, last = block.splitlines()
    marker = "[8 lines as they first came above; recall r123456789]"
    assert shown == f"one\n{block}two\n{first}\n{marker}\n{last}\nthree\n"


def test_a_progress_bar_keeps_its_last_state_and_any_message(condensed):
    frames = [f"copying {n:3}%|{'█' * (n // 10):10}| {n}/100 [9 it/s]" for n in range(101)]
    frames[40] = "disk nearly full"
    shown = condensed("\r".join(frames) + "\n")
    assert "disk nearly full" in shown and frames[-1] in shown and len(shown) < 250
