"""A failed command's output, read back from the terminal."""

import json
import random
import shlex
from contextlib import contextmanager

import pytest
from support.machine import KEY, program, wait_until
from support.prompt import SHELLS, open_shell
from support.terminal import Terminal

from dsh_ask.shells.scrollback import cut_output

MULTIPLEXERS = {
    "tmux": ["-u", "-S", "../tmux", "-f", "/dev/null", "new-session"],
    "zellij": ["--config", "../zellij.kdl", "--session", "t", "options", "--default-shell"],
}
ENDINGS = {"tmux": ["-S", "../tmux", "kill-server"], "zellij": ["kill-session", "t"]}
ZELLIJ = 'default_layout "compact"\npane_frames false\nshow_startup_tips false\nshow_release_notes false\n'


@contextmanager
def open_pane(machine, shell, multiplexer="tmux"):
    root = machine.project.parent
    (root / "zellij.kdl").write_text(ZELLIJ + 'on_force_close "quit"\n')
    inside = [program(multiplexer), *MULTIPLEXERS[multiplexer]]
    try:
        with open_shell(machine, shell, inside=inside) as prompt:
            yield prompt
    finally:
        machine.run(program(multiplexer), *ENDINGS[multiplexer])


def attachment(request):
    question = [message for message in request.messages if message["role"] == "user"][-1]
    return json.dumps(question["content"]).rpartition("last shell command")[2]


@pytest.mark.parametrize(
    ("shell", "multiplexer"), [*((shell, "tmux") for shell in SHELLS), ("bash", "zellij")]
)
def test_the_first_question_after_a_failure_carries_its_output(machine, model, shell, multiplexer):
    (machine.project / "build").write_text(
        f"seq -f '   Compiling part%g v1.0.0' 400; printf '%110s' ''; echo {KEY}; echo 'error: 坏了'; exit 3"
    )
    with open_pane(machine, shell, multiplexer) as prompt:
        prompt.enter("echo EARLIER")
        prompt.enter("sh build")
        assert "Attached the output of `sh build` (lines: 402)" in prompt.enter("why did that fail")
        assert "Attached" not in prompt.enter("why is that so")
        prompt.enter("cat missing")
        prompt.press("\r")
        prompt.enter("ask what's wrong?")
    first, second, third = map(attachment, model.requests)
    assert json.dumps("error: 坏了\n[exit status 3]")[1:-1] in first
    for part in ("EARLIER", KEY[:8], KEY[-8:], "]> ", "recall", "part200"):
        assert part not in first
    assert "sh build\\n[exit status 3]" in second
    assert ["older than your last answer" in each for each in (first, second, third)] == [False, True, False]
    assert "No such file or directory\\n[exit status 1]" in third


def test_output_stays_here_when_its_command_does_or_the_user_says_so(machine, model):
    (machine.project / "fail").write_text("echo OUTPUT; exit $1")
    with open_pane(machine, "bash") as prompt:
        for line in ("sh fail 0", " sh fail 3", "X=1 missing; sh fail 127"):
            prompt.enter(line)
            prompt.enter("why did that fail")
        machine.configure(attachOutput=False)
        prompt.enter("sh fail 3")
        prompt.enter("why did that fail")
    assert len(model.requests) == 4 and "OUTPUT" not in model.requests[-1].text


def test_rows_that_a_transient_prompt_has_padded_stay_apart(machine, model):
    (machine.project / "fail").write_text(
        "printf '\\033[A\\r%-120s%s\\n' '[1]> sh fail' 'error: bad'; exit 3"
    )
    with open_pane(machine, "zsh") as prompt:
        prompt.enter("sh fail")
        prompt.enter("why did that fail")
    assert "sh fail\\nerror: bad\\n[exit status 3]" in attachment(model.requests[0])


def test_kitty(machine, model):
    def remote(*words):
        return machine.run("kitty", "@", "--to=unix:../kitty", *words).stdout

    def enter(line, count):
        wait_until(lambda: remote("get-text").count("ready>") == count, lambda: remote("get-text"))
        remote("send-text", f"{line}\\r")

    activation = machine.manage("init", "bash").stdout
    (machine.user_home / ".bashrc").write_text(f"PS1='ready> '\n{activation}")
    options = ["-o", "allow_remote_control=yes", f"--listen-on=unix:{machine.project.parent}/kitty"]
    with machine.start(program("xvfb-run"), "-a", program("kitty"), *options, "bash"):
        try:
            enter("cat missing", 1)
            enter("why did that fail", 2)
            wait_until(lambda: model.requests, lambda: remote("get-text"))
        finally:
            remote("close-window")
    assert "No such file or directory\\n[exit status 1]" in attachment(model.requests[0])


def test_rows_that_wezterm_wrapped_are_joined_before_masking(machine, model):
    """A script stands in for WezTerm, which prints one line for each row of the screen."""
    rows = ["$ make", "x " * 45 + KEY[:10], KEY[10:], "$ ask why"]
    (machine.bin / "wezterm").write_text(f"#!/bin/sh\nprintf '%s\\n' {shlex.join(rows)}")
    (machine.bin / "wezterm").chmod(0o755)
    last = {"DSH_ASK_LAST_COMMAND": "make", "DSH_ASK_LAST_STATUS": "2", "DSH_ASK_LINE": "ask why"}
    with Terminal(machine, "ask", "why", env={"WEZTERM_PANE": "0"} | last, columns=100) as terminal:
        assert terminal.wait_for_exit() == 0
    sent = attachment(model.requests[0])
    assert "x x x" in sent and KEY[10:] not in sent


@pytest.mark.parametrize(
    ("screen", "output"),
    [
        ("$ make\nold\n$ make\nnew\n\nlast\n$ why\n\n\n", "new\n\nlast"),
        ("me@x:~$ make\nsh: cannot run: make\nme@x:~/b$ why", "sh: cannot run: make"),
        ("➜  a make\nbad\n➜  a git:(main) ✗ why", "bad"),
        ("[9:01] ❯ make      main\nbad\n[9:02] ❯ secret^C\nx y\n[9:03] ❯\n[9:04] ❯ why    main", "bad"),
        ("> make\n> jest\nbad\n>\n> secret^C\n> why", "> jest\nbad"),
        ("$ ma\nke\nbad\n$ w\nhy", "bad"),
        ("$ cat secrets\nsecret\n$ why", ""),
        ("$ make\nbad\n$ why\nanother pane", ""),
        ("$ make\n$ why", ""),
        ("\nme in ~/a\n❯ make\nbad\n\nme in ~/a took 2s\n❯ why", "bad"),
        ("┌──(me)-[~]\n└─$ make\nbad\n┌──(me)-[~]\n└─$\n┌──(me)-[~]\n└─$ why", "bad"),
        ("$ make\n\nno rule in ~/a\n$ why", "no rule in ~/a"),
        ("error: not in ~/a\n$ make\n\nerror: not in ~/a\n$ why", "error: not in ~/a"),
        ("", ""),
    ],
)
def test_where_the_output_starts_and_ends(screen, output):
    assert cut_output(screen, "make", "why") == output


def test_a_command_that_has_scrolled_away_leaves_its_tail_if_nothing_else_is_there():
    rows = "".join(f"row {number}\n" for number in range(1900))
    assert cut_output(f"{rows}me$ why", "make", "why", keeps_all=True).endswith("row 1899")
    assert cut_output(f"{rows}me$ why", "make", "why") == ""
    assert cut_output(f"me$ cat secrets\n{rows}me$ why", "make", "why", keeps_all=True) == ""


def test_nothing_from_before_the_command_is_ever_taken():
    choose = random.Random(1).choices
    for _ in range(500):
        prompt, command = choose(["$", "❯", "me@x ~>", "[1]"])[0], choose(["make", "a|b (c", "ls  -l *"])[0]
        before = choose(["SECRET", f"{prompt} {command}", f"SECRET {command}", prompt, ""], k=6)
        after = choose(["out", f"see {command}", prompt, "", "why"], k=4)
        screen = "\n".join([*before, f"{prompt} {command}", *after, f"{prompt} why"])
        assert "SECRET" not in cut_output(screen, command, "why")
