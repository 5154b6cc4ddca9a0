"""Undo after kills, full disks, wrong clocks and damaged records, and beside the user's own work."""

import hashlib
import json
import os
import re
import signal
import time
from base64 import b64encode

import pytest
from support.machine import is_running, missing, program, wait_until
from support.model import call

from dsh_ask.workspace import change_set, restore

START = "mkdir d; for n in a b d/c; do echo $n > $n; done"
CHANGE = "echo x >> a; rm b; mv d e; mkdir new; touch new/f"


@pytest.mark.parametrize("victim", ["ask", "supervisor", "both"])
def test_after_a_kill(work, inside, model, victim):
    work.shell(START)
    before = work.tree()
    model.script(call("bash", command=f"{CHANGE}; echo $PPID $$ > pids; exec sleep 600"))
    ask = inside.start("ask", "go")
    pids = work.folder / "pids"
    supervisor, shell = map(int, wait_until(lambda: pids.exists() and pids.read_text().split()))
    for pid in {"ask": [ask.pid], "supervisor": [supervisor, shell], "both": [supervisor, shell, ask.pid]}[
        victim
    ]:
        os.kill(pid, signal.SIGKILL)
    ask.communicate()
    wait_until(lambda: not is_running(supervisor))
    assert (work.verb("undo")[0], work.tree()) == (0, before)


@pytest.mark.parametrize("verb", ["undo", "redo"])
@pytest.mark.parametrize("steps", range(4))
def test_an_interrupted_undo_can_be_finished_or_taken_back(work, monkeypatch, steps, verb):
    work.shell(START)
    before = work.tree()
    work.ask(CHANGE)
    after, place, budget = work.tree(), restore.Restorer._place, iter(range(steps))

    def place_or_die(*arguments):
        if next(budget, None) is None:
            raise KeyboardInterrupt
        place(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(restore.Restorer, "_place", place_or_die)
        assert work.verb("undo")[0] == 130
    assert work.tree() not in (before, after)
    assert (work.verb(verb)[0], work.tree()) == (0, before if verb == "undo" else after)


def test_a_draft_that_a_crash_left_does_not_stop_the_next_undo(work):
    work.shell("echo old > a")
    before = work.tree()
    work.ask("echo new > b; mv b a")
    work.shell(f"echo half > {restore._DRAFT}")
    assert (work.verb("undo")[0], work.tree()) == (0, before)


def test_ctrl_c_lets_an_undo_finish(work, monkeypatch):
    work.shell(START)
    before, place = work.tree(), restore.Restorer._place
    work.ask(CHANGE)
    monkeypatch.setattr(
        restore.Restorer, "_place", lambda *arguments: signal.raise_signal(signal.SIGINT) or place(*arguments)
    )
    assert (work.verb("undo")[0], work.tree()) == (0, before)


def test_redo_takes_the_question_that_was_undone_last_whatever_the_clock_says(work, monkeypatch):
    now = time.time_ns()
    for name, hours in (("a", 0), ("b", -1)):
        monkeypatch.setattr(time, "time_ns", lambda hours=hours: now + hours * 3600 * 10**9)
        work.ask(f"touch {name}")
        work.verb("undo")
    work.verb("redo")
    assert list(work.tree()) == ["b"]


def test_an_owner_that_could_not_be_given_back_is_no_conflict(work, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    if os.geteuid():
        missing("root, to give a file another group")
    work.shell("echo a > f; chgrp 4321 f")
    work.ask("sed -i s/a/b/ f")
    monkeypatch.setattr(os, "chown", refuse)
    monkeypatch.setattr(os, "geteuid", lambda: 1234)
    assert [work.verb(verb)[0] for verb in ("undo", "redo", "undo")] == [0, 0, 0]


def test_an_undo_that_fails_changes_nothing(work):
    work.shell(START)
    work.ask("echo x >> a; rm b; mkdir b")
    work.shell("touch b/mine")
    after = work.tree()
    code, said = work.verb("undo")
    assert (code, work.tree()) == (1, after) and "Nothing was changed: b" in said
    work.shell("rm b/mine")
    assert work.verb("undo")[0] == 0


def test_a_full_disk_stops_the_change_and_loses_nothing(work, inside, model):
    work.shell("head -c 300000 /dev/urandom > big; echo a > a")
    before = work.tree()
    model.script(call("bash", command="echo x >> a"), call("bash", command="touch new; rm big"))
    store = inside.home / "ask/undo"
    script = f"mkdir -p {store}; mount -t tmpfs -o size=128k none {store}; ask go; echo $?; ls; dsh-ask undo"
    done = inside.run(program("unshare"), "-rm", "sh", "-c", script)
    assert done.stdout.split()[-3:] == ["3", "a", "big"] and "No space left" in done.stderr
    assert (done.returncode, work.tree()) == (0, before)


def test_a_clock_that_jumps_neither_reorders_nor_expires_records(work, monkeypatch):
    now = time.time_ns()
    for name, days in (("a", 0), ("b", 400), ("c", -400)):
        monkeypatch.setattr(change_set.time, "time_ns", lambda days=days: now + days * 86400 * 10**9)
        monkeypatch.setattr(change_set.time, "time", lambda days=days: now / 10**9 + days * 86400)
        work.ask(f"touch {name}")
    assert [work.verb("undo")[1].split()[-1] for _ in range(3)] == ["c", "b", "a"]


def test_a_large_question_evicts_no_fresh_record(work, monkeypatch):
    monkeypatch.setattr(change_set, "_KEPT_BYTES", 10)
    work.ask("echo small > a")
    for number in range(2):
        work.ask(f"seq 1000 > big{number}", session="other")
    assert work.verb("undo", "--session", "main")[0] == 0 and not (work.folder / "a").exists()


@pytest.mark.parametrize("name", ["question.json", "log"])
def test_another_sessions_damaged_record_is_no_obstacle(work, inside, name):
    work.ask("touch a")
    work.ask("touch b", session="other")
    next((inside.home / "ask/undo/other").glob(f"*/{name}")).write_bytes(b"\0\0B1\0/x\0/1 y\0/\0\n{")
    work.ask("touch c")
    assert [work.verb("undo", "--session", "main")[0] for _ in range(2)] == [0, 0]
    code, said = work.verb("undo", "--session", "other")
    assert code == 1 and "damaged" in said and list(work.tree()) == ["b"]


def test_a_record_of_version_1_still_undoes(work, inside):
    work.shell("echo new > a; mkdir d; echo made > d/b")
    (folder := inside.home / f"ask/undo/main/{time.time_ns():020}").mkdir(parents=True)

    def change(name, *versions, **more):
        digests = [text and hashlib.sha256(text).hexdigest() for text in versions]
        for digest, text in zip(digests, versions, strict=True):
            if text:
                (folder / digest).write_bytes(text)
        return {"location": b64encode(bytes(work.folder / name)).decode(), "versions": digests, **more}

    origin = {"session": "main", "workspace": b64encode(bytes(work.folder)).decode(), "terminal": ""}
    changes = [change("a", b"old\n", b"mid\n", b"new\n"), change("d/b", None, b"made\n", new_directories=1)]
    (folder / "turn.json").write_text(json.dumps({"origin": origin, "changes": changes}))
    after = work.tree()
    assert "-old\n+new" in work.verb("diff")[1]
    assert (work.verb("undo")[0], list(work.tree()), (work.folder / "a").read_text()) == (0, ["a"], "old\n")
    assert (work.verb("redo")[0], work.tree()) == (0, after)


def test_what_the_user_does_while_a_command_runs_is_not_undone(work, inside, model):
    work.shell(START)
    model.script(call("bash", command="echo x >> a; mkdir new; until [ -e ../go ]; do sleep 0.05; done"))
    ask = inside.start("ask", "go")
    log = wait_until(lambda: next((inside.home / "ask/undo").glob("*/*/log"), None))
    wait_until(lambda: log.read_bytes().count(b"\0\0A") == 2)
    assert "still running" in work.verb("undo")[1]
    work.shell("echo mine >> b; touch new/mine; echo mine >> a; touch ../go")
    ask.communicate()
    assert "You have changed a since" in work.verb("undo")[1]
    assert work.verb("undo", "--force")[0] == 0
    assert (work.folder / "b").read_text() == "b\nmine\n" and (work.folder / "new/mine").exists()


def test_a_file_that_a_program_is_writing_is_left_alone(work):
    work.ask("echo x > db")
    with open(work.folder / "db", "a"):
        assert "Another program is writing db" in work.verb("undo")[1]
    assert work.verb("undo")[0] == 0


def test_force_takes_the_users_version_of_a_moved_file_back_with_it(work):
    work.shell("mkdir node_modules; echo old > node_modules/a")
    work.ask("mv node_modules/a node_modules/b")
    work.shell("echo mine >> node_modules/b")
    assert work.verb("undo", "--force")[0] == 0 and work.shell("cat node_modules/a").stdout == "old\nmine\n"
    assert work.verb("redo")[0] == 0 and work.shell("cat node_modules/*").stdout == "old\nmine\n"


def test_many_edits_keep_only_the_first_and_last_version(work, inside):
    work.shell("seq 20000 > a")
    work.ask(*(f"sed -i s/^{n}$/x/ a" for n in range(1, 6)))
    kept = sum(path.stat().st_size for path in (inside.home / "ask/undo").rglob("*") if path.is_file())
    assert kept < 2.1 * (work.folder / "a").stat().st_size


@pytest.mark.parametrize(("verb", "opposite"), [("undo", "redo"), ("redo", "undo")])
def test_the_users_version_is_still_theirs_after_it_was_forced_away_and_brought_back(work, verb, opposite):
    work.shell("echo old > a")
    work.ask("echo new > a")
    if verb == "redo":
        work.verb("undo")
    work.shell("echo mine >> a")
    mine = work.tree()
    assert work.verb(verb, "--force")[0] == work.verb(opposite)[0] == 0
    code, said = work.verb(verb)
    assert code == 1 and "You have changed a since" in said and work.tree() == mine
    assert work.verb(verb, "--force")[0] == 0 and "mine" not in (work.folder / "a").read_text()


def test_the_model_is_told_only_where_undoing_and_redoing_ended_up(work, model):
    work.ask("echo 1 > a", question="first")
    work.ask("echo 2 > b", question="second")
    for verb in ("undo", "undo", "redo", "undo", "redo"):
        assert work.verb(verb)[0] == 0
    work.ask("true")
    told = re.findall(r"the user (\w+) all your changes for the request '(\w+)'", model.requests[-1].text)
    assert told == [("undid", "second"), ("redid", "first")]
