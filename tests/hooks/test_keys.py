"""The choice between asking and running, the key that writes a command, and lines that start with `ask`."""

import select
import threading

import pytest
from support.machine import wait_until
from support.model import Pause, call, says
from support.prompt import SHELLS, open_shell, record_questions

from dsh_ask.shells.answers import command_in

CHOICE = "Enter asks it"
KEY = "\x07"
every_shell = pytest.mark.parametrize("shell", SHELLS)


def offer(prompt, line):
    prompt.write(line)
    prompt.type("\r")
    prompt.wait_for(CHOICE)


def wait_for_line(prompt, line):
    wait_until(lambda: prompt.text.endswith(f"]> {line}".rstrip()), lambda: prompt.text)


def fill_screen(prompt):
    """So that a message under the line has to scroll."""
    prompt.enter("seq 60")


@every_shell
def test_a_sentence_that_starts_with_a_command_waits_for_one_key(machine, shell):
    calls, line = record_questions(machine), "touch the file"
    with open_shell(machine, shell) as prompt:
        fill_screen(prompt)
        offer(prompt, line)
        assert line in prompt.text
        assert prompt.press("\r").splitlines()[1:] == ["(answer)"]
        offer(prompt, line)
        prompt.type("\x1b[D")
        prompt.wait_for_helper()
        wait_for_line(prompt, line)
        assert list(machine.project.iterdir()) == []
        prompt.prompts += shell == "zsh"  # It has finished with the line, and offers it again.
        prompt.type("s")
        wait_for_line(prompt, f"{line}s")
        prompt.type("\r")
        prompt.wait_for(CHOICE)
        assert prompt.press("r") == f"{line}s"
        assert prompt.output("echo next") == "next"
    assert sorted(path.name for path in machine.project.iterdir()) == ["files", "the"]
    assert [call["question"] for call in calls()] == [line]


@every_shell
def test_ctrl_c_at_the_choice_runs_nothing(machine, shell):
    calls = record_questions(machine)
    with open_shell(machine, shell) as prompt:
        offer(prompt, "touch the file")
        prompt.type("\x03")
        wait_until(lambda: CHOICE not in prompt.text, lambda: prompt.text)
        prompt.wait_for_helper()
        prompt.type("\x7f" * 20 + "echo $PWD/next")
        prompt.wait_for("/next")
        prompt.type("\r")
        prompt.wait_for("project/next")
    assert (list(machine.project.iterdir()), calls()) == ([], [])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_kill_in_a_sentence_spares_the_process_of_that_number(machine, shell):
    calls = record_questions(machine)
    with machine.start("cat", stdin=-1) as scratch, open_shell(machine, shell) as prompt:
        for line in ("kill whatever is on port {}", "kill port {}", "kill 掉占用 {} 端口的进程"):
            offer(prompt, line.format(scratch.pid))
            prompt.press("\r")
        assert (scratch.poll(), len(calls())) == (None, 3)
        prompt.enter(f"kill {scratch.pid}")
        assert scratch.wait() == -15


@every_shell
def test_the_key_places_a_command_and_runs_nothing(machine, model, shell):
    may_answer = threading.Event()
    model.script(
        call("bash", command="touch ran", description="make a file"),
        says(Pause(may_answer), "```sh\ntouch '空 file'\n```"),
        "Try:\n\n```console\n$ echo two\ntwo\n```",
    )
    with open_shell(machine, shell) as prompt:
        fill_screen(prompt)
        prompt.type(KEY)
        prompt.wait_for("The last answer has no command")
        prompt.write("make what's called an empty file")
        prompt.type(KEY)
        wait_until(lambda: prompt.text and len(model.requests) == 2)
        prompt.type("\r")
        wait_until(lambda: not select.select([prompt.slave], [], [], 0)[0], "the early Enter to be dropped")
        may_answer.set()
        wait_for_line(prompt, "touch '空 file'")
        assert list(machine.project.iterdir()) == []
        prompt.type(" more")
        wait_for_line(prompt, "touch '空 file' more")
        assert prompt.press("\r") == "touch '空 file' more"
        prompt.enter("how do I print two")
        prompt.enter("cd ..")
        prompt.type(KEY)
        wait_for_line(prompt, "echo two")
    assert sorted(path.name for path in machine.project.iterdir()) == ["more", "空 file"]
    assert f"one {shell} command" in model.requests[0].text
    assert len(model.requests) == 3 and "called an empty file" in model.requests[2].text


def test_a_retry_of_the_keys_request_runs_nothing_either(machine, model):
    model.script("`ls -a`", call("bash", command="touch ran"), "`ls -A`")
    with open_shell(machine, "zsh") as prompt:
        prompt.write("list everything")
        prompt.type(KEY)
        wait_for_line(prompt, "ls -a")
        prompt.type("\x15")
        assert "`ls -A`" in prompt.enter("ask --retry")
    assert list(machine.project.iterdir()) == [] and "Not run" in model.requests[-1].results[0]


@every_shell
def test_another_key_and_a_failure_that_leaves_the_line(machine, model, shell):
    model.script("That needs more than a command.", says(Pause(threading.Event())))
    with open_shell(machine, shell, "--key=Alt-E") as prompt:
        prompt.write("echo world peace")
        prompt.type("\x1be")
        prompt.wait_for("That needs more than a command.")
        prompt.type("s")
        wait_for_line(prompt, "echo world peaces")
        prompt.wait_for_helper()
        prompt.type("\x1be")
        wait_until(lambda: prompt.text and len(model.requests) == 2, lambda: prompt.text)
        prompt.type("\x1b")
        wait_until(lambda: "Writing" not in prompt.text, lambda: prompt.text)
        prompt.wait_for_helper()
        assert "peaces" in prompt.text


@pytest.mark.parametrize(
    ("answer", "command"),
    [
        ("```\nerror: no\n```\nFix:\n```bash\n# why\nls -a\n```\nor\n```sh\nls\n```", "ls -a"),
        ("1. First\n\n   ```sh\n   cd a &&\n     ls\n   ```", "cd a &&\n  ls"),
        ("```console\n$ ls \\\n  -a\nfile\n```", "ls \\\n  -a"),
        ("`ls -z` has no such flag as `z`. Use `ls -a`, not `no such program`.", "ls -a"),
        ("```\nls -a\n```", "ls -a"),
        ("ls -a | sort", "ls -a | sort"),
        ("```sh\nls\x1b[2K\r -a\n```", "ls -a"),
        ("```python\nprint(1)\n```\nIt is in `ls`.", ""),
        ("ls is not enough here.", ""),
        ("", ""),
    ],
)
def test_the_command_in_an_answer(answer, command):
    assert command_in(answer) == command


AS_TYPED = [
    "what's wrong?",
    "what's 5 > 3 in $HOME; touch made",
    "it's odd, isn't it",
    "it's 很奇怪 & `x` !! \\n {a,b} #1",
    """why "a b" isn't set""",
    "--new -m x where's the users' file",
]
CHOKES = {
    "bash": ["explain foo (the bar)"],
    "zsh": ["explain foo (the bar)", "is 5 > 3?", "delete *.pyc files"],
    "fish": ["delete *.pyc files"],
    "powershell": ["what’s wrong"],
}


@every_shell
def test_an_ask_line_is_taken_as_typed_only_if_the_shell_would_choke(machine, shell):
    calls = record_questions(machine)
    (machine.project / "a.txt").touch()
    with open_shell(machine, shell) as prompt:
        for line in AS_TYPED + CHOKES[shell]:
            assert prompt.output(f"ask {line}") == "(answer)"
            assert calls()[-1]["arguments"] == line.split()
        for line, arguments in {
            "what is this?": ["what", "is", "this?"],
            """"what's this" 'a b' $HOME""": ["what's this", "a b", str(machine.user_home)],
            "explain *.txt | cat": ["explain", "a.txt"],
            """--system 'be brief' "it's $(echo odd)" """.strip(): ["--system", "be brief", "it's odd"],
        }.items():
            prompt.enter(f"ask {line}")
            assert calls()[-1]["arguments"] == arguments
    assert [path.name for path in machine.project.iterdir()] == ["a.txt"]
    assert not any("DSH_SHELL" in call for call in calls())


@every_shell
def test_an_ask_line_gets_the_last_failure_and_nothing_else(machine, shell):
    def after(line):
        prompt.enter(line)
        prompt.enter("ask why")
        return calls()[-1].get("DSH_ASK_LAST_COMMAND")

    calls = record_questions(machine)
    with open_shell(machine, shell) as prompt:
        assert after("sh -c 'exit 3'") == "sh -c 'exit 3'"
        assert (calls()[-1]["DSH_ASK_LAST_STATUS"], calls()[-1]["DSH_ASK_LINE"]) == ("3", "ask why")
        assert after("ask again") and not calls()[-1].get("DSH_ASK_LINE")
        assert prompt.output("env | grep -c -e DSH_ASK_LAST -e DSH_ASK_LINE") == "0"
        for line in ("echo fine", " sh -c 'exit 3'", "hunter2", "frobnicate --all"):
            assert not after(line), line
