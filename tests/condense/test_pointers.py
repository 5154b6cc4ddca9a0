"""Sending nothing twice, seen from the model's side."""

import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.machine import KEY, ROOT
from support.model import Fail, call, says

from dsh_ask.plugins.condense.repeats import find_repeats

LINES = [f"def step_{n}(value): return value + {n}  # The usual step." for n in range(1, 61)]
MIDDLE = LINES[29]
READ = call("read", file_path="app.py")
OVERFLOW = Fail(400, "This model's maximum context length is 20000 tokens.")


@pytest.fixture(autouse=True)
def app(machine):
    path = machine.project / "app.py"
    path.write_text("\n".join(LINES) + "\n")
    return path


def test_a_reread_after_an_edit_shows_the_change_and_leaves_earlier_messages_alone(ask, model):
    edit = call("edit", file_path="app.py", old_string=MIDDLE, new_string="added = 1\nchanged = 2")
    first, _, again = ask(READ, edit, READ)
    assert MIDDLE in first and "added = 1" in again and "changed = 2" in again
    assert re.findall(r"\[lines (\S+) as in the previous read of app.py;", again) == ["2-28", "33-60"]
    before, after = (request.messages for request in model.requests[-2:])
    assert after[: len(before)] == before


@pytest.mark.parametrize("first", [READ, "cat app.py", "cat -n app.py"])
@pytest.mark.parametrize("second", [READ, "sed -n 10,50p ./app.py"])
def test_it_does_not_matter_which_tool_showed_the_lines(ask, first, second):
    *_, again = ask(first, "true", second)
    assert " as in the previous " in again and MIDDLE not in again


def test_asking_again_at_once_gives_the_text_and_so_does_recall(ask):
    def recall(request):
        return call("recall", handle=re.search(r"r\d{9}", request.results[1])[0])

    part = call("read", file_path="app.py", offset=20, limit=20)
    whole, pointer, again, _, _, in_part, recalled = ask(READ, READ, READ, "true", READ, part, recall)
    assert MIDDLE not in pointer and whole == again == recalled and MIDDLE in in_part


def test_a_model_that_reads_in_circles_is_still_stopped(ask):
    assert ask(*[READ] * 5)[-1].startswith("Not run")


def test_a_later_question_points_back_and_gain_counts_it(machine, model):
    model.script(READ, "read", READ, "read again")
    machine.ask("one")
    machine.ask("two")
    assert MIDDLE not in model.requests[-1].results[1]
    row = next(line for line in machine.manage("gain").stdout.splitlines() if line.startswith("read "))
    assert re.search(r"9\d% +\$0\.000[1-9]$", row)


def test_a_subagent_and_its_parent_each_get_the_text(ask, model, app):
    app.with_name("other.py").write_text(app.read_text())
    other = call("read", file_path="other.py")
    child = call("subagent", description="look", prompt="look", run_in_background=False)
    *_, parents = ask(READ, child, READ, other, lambda request: "looked", other)
    assert all(MIDDLE in result for result in (*model.requests[4].results, parents))


def test_a_reread_after_compaction_gives_the_text(machine, model):
    model.script(READ, "word " * 900, OVERFLOW, "Notes.", READ, "done")
    machine.ask("one")
    machine.ask("two")
    (result,) = model.requests[-1].results
    assert MIDDLE in result


def test_nothing_is_pointed_to_when_compaction_is_about_to_remove_it(machine, model):
    model.script(READ, "word " * 900, says(READ, prompt_tokens=900_000), "Notes.", "done")
    machine.ask("one")
    machine.ask("two")
    (result,) = model.requests[-1].results
    assert MIDDLE in result


def test_lines_that_vanish_before_their_pointer_is_read_count_as_unseen(machine, model, app):
    write = call("write", file_path="app.py", content="short\n")
    model.script(call("bash", command="cat app.py"), "word " * 900, READ, OVERFLOW, "Notes.", write, "done")
    machine.ask("one")
    machine.ask("two")
    pointer, refusal = model.requests[-1].results
    assert "have since been cut" in pointer and "have not seen" in refusal and MIDDLE in app.read_text()


def test_lines_that_are_pointed_to_count_as_seen_but_a_pointer_cannot_be_written(ask):
    def copy(request):
        return call("write", file_path="app.py", content=request.results[1])

    *_, copied, written = ask("cat app.py", READ, copy, call("write", file_path="app.py", content="short\n"))
    assert "is a notice" in copied and written == "Replaced app.py."


def test_a_file_that_went_back_names_the_version_that_it_matches(ask):
    *_, last = ask(READ, "sed -i.old s/usual/other/ app.py", READ, "mv app.py.old app.py", READ)
    assert "[lines 2-59 as in the first read of app.py;" in last


@pytest.mark.parametrize("command", ["sh check", "cat state; sh check"])
def test_a_rerun_shows_what_changed_and_its_verdict(ask, app, command):
    steps = "seq -f 'module %g matches its schema'"
    script = f"{steps} 1 20; cat state; {steps} 21 40; echo '2 failed'; {steps} 41 60; exit 1"
    app.with_name("check").write_text(script)
    *_, again = ask("echo old > state", command, "echo new > state", command)
    assert "\nnew\n" in again and "\n2 failed\n" in again and again.endswith("[exit code: 1]")
    assert "module 10 " not in again


@pytest.mark.slow
def test_a_rerun_still_names_every_test_that_fails(ask, app):
    tests = (f"def test_{n}():\n    raise ValueError('case {n} ' * 40)\n" for n in range(10))
    app.with_name("test_app.py").write_text("".join(tests))
    command = f"{sys.executable} -m pytest -q -p no:cacheprovider"
    *_, again = ask(command, "true", command)
    assert " as in the previous " in again and all(f"_ test_{n} _" in again for n in range(10))


def test_a_line_after_a_pointer_stays_under_its_own_heading(ask, app):
    app.with_name("b.py").write_text(app.read_text().replace("step", "leap"))
    *_, again = ask("head -99 app.py b.py", "echo last >> b.py", "head -99 app.py b.py")
    assert again.index("==> b.py <==") < again.index("last") and again.count(" as in ") == 2


def test_a_secrets_placeholder_is_never_only_pointed_to(ask, app):
    app.write_text(app.read_text().replace(LINES[9], f"API_KEY = '{KEY}'"))
    _, again = ask("cat app.py", READ)
    assert "[secret#" in again and MIDDLE not in again


def test_off_points_to_nothing(ask, inside):
    inside.configure(compress="off")
    assert all(MIDDLE in result for result in ask(READ, READ, "cat app.py"))


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 30)), max_size=6), st.integers(0, 59))
def test_the_source_and_the_line_above_a_pointer_give_back_what_it_stands_for(slices, doubled):
    source = [*LINES, LINES[doubled]]
    lines = [line for start, count in slices for line in source[start : start + count]]
    for repeat in find_repeats(lines, [source], lambda at: False):
        above = lines[repeat.start - 1]
        assert source.count(above) == 1
        assert (
            source[source.index(above) + 1 :][: repeat.end - repeat.start] == lines[repeat.start : repeat.end]
        )


def test_the_replay_starts_afresh_for_each_session_and_runs_nothing(app):
    row = {"tool": "shell", "command": f"cat app.py; rm {app}", "exit_code": 0, "output": app.read_text()}
    rows = "".join(json.dumps(row | {"session": name, "step": n}) + "\n" for n, name in enumerate("aab", 1))
    command = [sys.executable, ROOT / "benchmarks" / "replay.py"]
    printed = subprocess.run(command, input=rows, capture_output=True, text=True, check=True).stdout
    assert [MIDDLE in json.loads(line) for line in printed.splitlines()] == [True, False, True]
    assert app.exists()
