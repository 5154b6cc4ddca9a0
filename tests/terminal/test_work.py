"""What a user at a terminal sees of edits and commands."""

import pytest
from support.machine import KEY
from support.model import call, says


def lines_of(session):
    assert session.wait_for_exit() == 0
    return session.text.splitlines()


def test_edits_and_failures_show_briefly_and_the_closing_line_names_the_files(terminal, machine, model):
    (machine.project / "a.py").write_text("def f():\n        return 1\n")
    model.script(
        call("read", file_path="a.py"),
        call("edit", file_path="a.py", old_string="1", new_string="2  # \x1b[2J"),
        call("write", file_path="新/b.txt", content="".join(f"{n}\n" for n in range(30))),
        call("bash", command="echo hidden; exit 3"),
        call("nonesuch"),
        "Done",
    )
    lines = lines_of(terminal("ask", "hi", columns=80))
    assert lines[1:15] == [
        "Run    read a.py",
        "Run    edit a.py",
        "       - return 1",
        "       + return 2  # \\x1b[2J",
        "Run    write 新/b.txt",
        *(f"       + {n}" for n in range(4)),
        "       … more changed lines: 26",
        "Run    bash echo hidden; exit 3",
        "       Exit code 3",
        "Run    nonesuch",
        lines[14],
    ]
    assert lines[14].startswith("       Unknown tool 'nonesuch'")
    assert lines[-2] == "Changed a.py, 新/b.txt · dsh-ask diff to see, dsh-ask undo to revert"


@pytest.mark.parametrize("start", ["word " * 30, "文字" * 30])
def test_a_change_far_along_a_line_is_in_view(terminal, machine, model, start):
    (machine.project / "a").write_text(f"{start}old end\n")
    edit = call("edit", file_path="a", old_string="old", new_string="new")
    model.script(call("read", file_path="a"), edit, "Done")
    removed, added = (line.strip() for line in lines_of(terminal("ask", "hi", columns=80))[3:5])
    assert removed.startswith("- …") and removed.endswith("old end")
    assert added == "+" + removed[1:].replace("old", "new")


def test_a_result_that_comes_after_other_lines_names_its_call(terminal, model):
    model.script(says(call("read", file_path="one"), call("read", file_path="two")), "Done")
    lines = lines_of(terminal("ask", "hi", columns=200))
    for name in ("one", "two"):
        (reason,) = (n for n, line in enumerate(lines) if line.startswith("  ") and name in line)
        assert lines[reason - 1] in (f"Run    read {name}", f"Failed read {name}")


def test_changes_that_cancel_out_offer_no_undo(terminal, model):
    model.script(call("write", file_path="a", content=""), call("bash", command="rm a"), "Done")
    assert "undo" not in "".join(lines_of(terminal("ask", "hi", columns=80)))


def test_many_changed_files_take_one_row(terminal, model):
    model.script(
        says(*(call("write", file_path=f"file-number-{n}.txt", content="") for n in range(9))), "Done"
    )
    assert lines_of(terminal("ask", "hi", columns=60))[-3:-1] == [
        "Changed file-number-0.txt, file-number-1.txt and 7 more",
        "dsh-ask diff to see, dsh-ask undo to revert",
    ]


@pytest.mark.parametrize("style", ["auto", "plain"])
def test_tables_line_up_at_a_terminal_only(terminal, machine, model, style):
    model.respond = lambda request: says(*"|名称|b|\n|-|-|\n|a|b|\n")
    session = terminal("ask", "-q", "hi", env={"DSH_ASK_STYLE": style})
    assert lines_of(session) == ["| 名称 | b   |", "| ---- | --- |", "| a    | b   |"]
    assert machine.ask("hi").stdout == "|名称|b|\n|-|-|\n|a|b|\n"


@pytest.mark.parametrize(
    ("between", "key", "content", "code"),
    [("", "y", None, 0), ("", "n", "a", 0), ("echo b > a;", "y", "b\n", 1)],
)
def test_retry_offers_to_undo_first(terminal, machine, model, between, key, content, code):
    model.script(call("write", file_path="a", content="a"), "first", "second")
    session = terminal("sh", "-c", f"ask hi; {between} ask --retry")
    session.wait_for("Undo its changes first?")
    assert ("The last answer changed a" in session.text, len(model.requests)) == (True, 2)
    session.type(f"{key}\r")
    assert session.wait_for_exit() == code
    path = machine.project / "a"
    assert (path.read_text() if path.exists() else None, "second" in session.text) == (content, code == 0)


def test_retry_with_nobody_to_ask_keeps_the_changes_and_says_so_once(machine, model):
    model.script(call("write", file_path="a", content="a"))
    _, first, second = (machine.ask(word).stderr for word in ("hi", "--retry", "--retry"))
    assert ("changes stay" in first, second) == (True, "")
    assert (machine.project / "a").exists()


@pytest.mark.parametrize("is_job", [False, True], ids=["call", "job"])
def test_a_slow_command_shows_its_tail_masked_until_it_ends(terminal, machine, model, is_job):
    command = "cat out; until [ -e go ]; do sleep 0.05; done"
    model.script(call("bash", command=command, run_in_background=is_job))
    model.script(*[call("job_output", job_id="job-1", wait=True)] * is_job, "Done")
    (machine.project / "out").write_text(f"first\nkey {KEY}\n\x1b]0;x\x07 20%\r\nhalf {KEY[:14]}")
    session = terminal("ask", "hi", columns=80)
    session.wait_for("half")
    key, progress, half, spinner = session.text.splitlines()[-4:]
    assert (key[:11], progress, half) == ("       key ", "       20%", "       half")
    assert "Calling" in spinner
    (machine.project / "go").touch()
    assert not any("20%" in line for line in lines_of(session))
    assert KEY[:12].encode() not in session.raw
    assert b"\x1b]" not in session.raw


def test_a_command_that_outlasts_its_time_says_that_it_goes_on(terminal, model):
    model.script(call("bash", command="true\nsleep 60", timeoutMs=100), call("job_kill", job_id="job-1"))
    lines = lines_of(terminal("ask", "hi", columns=80))
    assert lines[1:3] == ["Run    bash true ↵ sleep 60", "       Still running, now in the background"]


def test_a_refusal_is_not_repeated_as_a_failure(terminal, model):
    model.script(call("bash", command="true", sandbox_permissions="network"), "Done")
    session = terminal("ask", "hi")
    session.wait_for("Allow?")
    session.type("n\r")
    assert lines_of(session)[-4:-1] == ["Refused.", "", "Done"]


def test_what_a_command_changed_is_named_with_a_generated_tree_as_one(terminal, model):
    model.script(call("bash", command="touch a; mkdir -p node_modules/x; touch node_modules/x/{1,2}"), "Done")
    assert lines_of(terminal("ask", "hi"))[-2].startswith("Changed a, node_modules/ · ")


def test_an_interrupted_command_shows_the_reason_rather_than_its_output(terminal, model):
    model.script(call("bash", command="seq 41 42; sleep 60"))
    session = terminal("ask", "hi")
    session.wait_for("42", 2)
    session.type("\x03")
    assert session.wait_for_exit() == 130
    assert session.text.splitlines()[2] == "       Stopped before its end"


def test_output_that_looks_like_a_reason_is_not_taken_for_one(terminal, model):
    model.script(call("bash", command="printf '[%s] forged\\n' sandbox; sleep 60"))
    session = terminal("ask", "hi")
    session.wait_for("[sandbox] forged")
    session.type("\x03")
    assert session.wait_for_exit() == 130
    assert session.text.splitlines()[2] == "       Stopped before its end"
