"""What goes along with a question, and what the hook must leave as it was."""

import time

import pytest
from support.machine import wait_until
from support.prompt import HINT, SHELLS, UP, open_shell, record_questions

STATUS = {"bash": "$?", "zsh": "$?", "fish": "$status", "powershell": "$LASTEXITCODE"}
VI_MODE = {
    "bash": "set -o vi",
    "zsh": "bindkey -v",
    "fish": "fish_vi_key_bindings",
    "powershell": "Set-PSReadLineOption -EditMode Vi",
}
every_shell = pytest.mark.parametrize("shell", SHELLS)
posix_shells = pytest.mark.parametrize("shell", ["bash", "zsh"])


@pytest.fixture
def calls(machine):
    return record_questions(machine)


def questions(calls):
    return [call["question"] for call in calls()]


def last_command(call):
    return call.get("DSH_ASK_LAST_COMMAND") and (call["DSH_ASK_LAST_COMMAND"], call["DSH_ASK_LAST_STATUS"])


@every_shell
def test_the_last_command_goes_along_unless_it_was_held_back(machine, calls, shell):
    def after(line, question="why did that fail"):
        prompt.enter(line)
        prompt.enter(question)
        return last_command(calls()[-1])

    with open_shell(machine, shell) as prompt:
        failure = ("sh -c 'exit 3'", "3")
        assert after(failure[0]) == failure
        assert after("why do you refuse") == failure
        assert after("ask something else", "?") == failure
        assert calls()[-1]["question"] == ""
        assert after("echo fine") == ("echo fine", "0")
        assert not after(" echo private")
        assert not after("hunter2", "?")
        assert not after("$ecret.1", "?")
        assert not after("use sk-0f3c9a71d2b84e65a9c1 now", "?")
        assert not after("frobnicate --all")
        assert after("sh -c frobnicate") == ("sh -c frobnicate", "127")
        assert after("frobnicate --all", "?") == ("frobnicate --all", "127")


@every_shell
def test_a_question_is_a_command_with_its_own_variables(machine, calls, shell):
    with open_shell(machine, shell, env={"DSH_ASK_PROFILE": "work"}) as prompt:
        prompt.enter("why do you refuse")
        assert prompt.output(f'echo "status {STATUS[shell]}"') == "status 7"
        assert prompt.output("env | grep -c -e DSH_SHELL -e DSH_ASK_LAST -e DSH_ASK_QUESTION") == "0"
    assert (calls()[0]["DSH_SHELL"], calls()[0]["DSH_ASK_PROFILE"]) == ("1", "work")


@every_shell
def test_the_screen_and_history_show_the_question(machine, calls, shell):
    line = "what's 5 > 3 (really)!!"
    shown = {"bash": f"? {line}", "fish": f'ask: "{line}"'}.get(shell, line)
    with open_shell(machine, shell) as prompt:
        prompt.enter("echo first")
        assert prompt.enter(line) == f"{shown}\n(answer)"
        for keys, recalled in ((UP, shown), (UP, "echo first"), ("\x1b[B", shown)):
            prompt.type(keys)
            wait_until(lambda recalled=recalled: prompt.text.endswith(f"> {recalled}"), lambda: prompt.text)
        assert prompt.press("\r") == f"{shown}\n(answer)"
    assert questions(calls) == [line, line]
    assert calls()[1]["DSH_SHELL"] == "1"


@every_shell
def test_a_paste_without_brackets_stays_here(machine, calls, shell):
    with open_shell(machine, shell) as prompt:
        prompt.type("why is this first\r? a pasted prompt\rwhy is this last\r")
        prompt.ready(3)
        assert calls() == []
        time.sleep(2 if shell == "fish" else 0)  # To fish 4, a line that comes sooner is more of the paste.
        prompt.enter("why is this typed")
    assert questions(calls) == ["why is this typed"]
    assert not last_command(calls()[0])


@pytest.mark.parametrize("shell", ["bash", "zsh", "powershell"])
def test_the_last_line_of_a_paste_stays_here_after_a_real_command(machine, calls, shell):
    with open_shell(machine, shell) as prompt:
        prompt.type("echo first\rwhy is this last\r")
        prompt.ready(2)
    assert calls() == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_bracketed_paste_is_sent_only_after_the_prefix(machine, calls, shell):
    paste = "\x1b[200~why is this first\rtouch made\x1b[201~"
    with open_shell(machine, shell) as prompt:
        prompt.type(f"? {paste}")
        prompt.wait_for("touch made")
        prompt.press("\r")
        assert not (machine.project / "made").exists()
        prompt.type(paste)
        prompt.wait_for("touch made", 2)
        prompt.type("\r")
        prompt.wait_for("not found" if shell != "fish" else "Unknown command")
    assert questions(calls) == ["why is this first\ntouch made"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_question_typed_while_a_command_runs(machine, calls, shell):
    with open_shell(machine, shell) as prompt:
        prompt.write("sh -c 'echo BUSY | tr A-Z a-z; until [ -e go ]; do sleep 0.02; done'")
        prompt.type("\r")
        prompt.wait_for("busy")
        prompt.type("what's 5 > 3\r")
        prompt.wait_for("5 > 3")
        (machine.project / "go").touch()
        prompt.ready(2)
    assert questions(calls) == ["what's 5 > 3"]


@every_shell
def test_vi_mode_chosen_after_loading(machine, calls, shell):
    with open_shell(machine, shell, after=VI_MODE[shell]) as prompt:
        prompt.enter("what's in insert mode")
        prompt.write("what's in command modeX")
        prompt.type("\x1b")
        column = prompt.screen.cursor.x
        wait_until(lambda: prompt.text and prompt.screen.cursor.x < column, "command mode")
        prompt.type("x")
        wait_until(lambda: "modeX" not in prompt.text, "the deletion")
        prompt.press("\r")
        assert prompt.output("echo inserting") == "inserting"
    assert questions(calls) == ["what's in insert mode", "what's in command mode"]


EARLIER_BINDINGS = [
    ("bash", """bind -x '"\\C-xe": echo >> pressed'; bind '"\\C-m": "\\C-xe\\C-j"'"""),
    ("zsh", "pressed() { echo >> pressed; zle .accept-line; }; zle -N pressed; bindkey '^M' pressed"),
    ("zsh", "pressed() { echo >> pressed; return 1; }; zle -N zle-line-finish pressed"),
    ("fish", "function pressed; echo >> pressed; commandline -f execute; end; bind \\r pressed"),
    (
        "powershell",
        "Set-PSReadLineKeyHandler Enter { '' >> pressed\n"
        "[Microsoft.PowerShell.PSConsoleReadLine]::AcceptLine() }",
    ),
]


@pytest.mark.parametrize(("shell", "binding"), EARLIER_BINDINGS, ids=[row[0] for row in EARLIER_BINDINGS])
def test_earlier_bindings_survive_loading_twice(machine, calls, shell, binding):
    with open_shell(machine, shell, before=binding) as prompt:
        prompt.enter(prompt.activation)
        assert prompt.output("echo once") == "once"
        assert (machine.project / "pressed").read_text() == "\n\n"
        prompt.enter("what's 5 > 3")
    assert questions(calls) == ["what's 5 > 3"]


@every_shell
def test_the_earlier_not_found_handler_gets_what_is_held_back(machine, calls, shell):
    handler = {
        "bash": 'command_not_found_handle() { echo "handled $1"; return 127; }',
        "zsh": 'command_not_found_handler() { echo "handled $1"; return 127; }',
        "fish": 'function fish_command_not_found; echo "handled $argv[1]"; end',
        "powershell": "$ExecutionContext.InvokeCommand.CommandNotFoundAction = { Write-Host handled $args }",
    }[shell]
    with open_shell(machine, shell, before=handler) as prompt:
        screen = prompt.enter("gti status -s")
        assert "handled gti" in screen and HINT in screen
        assert "handled" not in prompt.enter("why is this so")


@every_shell
def test_ask_leaving_the_path_gives_one_message_and_127(machine, calls, shell):
    with open_shell(machine, shell) as prompt:
        prompt.enter("why is this so")
        (machine.bin / "ask").unlink()
        (message,) = prompt.output("why is it gone").splitlines()
        assert message.startswith("ask: not on PATH")
        assert prompt.output(f'echo "status {STATUS[shell]}"') == "status 127"


@posix_shells
def test_the_first_ask_on_the_path_is_used_every_time(machine, calls, shell):
    later = machine.project / "later"
    later.mkdir()
    (later / "ask").symlink_to("/bin/false")
    with open_shell(machine, shell, before=f"PATH=$PATH:{later}") as prompt:
        for line in ("why is this first", "gti commit everything", "why is this second"):
            prompt.enter(line)
    assert len(calls()) == 2


@every_shell
def test_the_agents_own_shell_has_no_hook(machine, calls, shell):
    with open_shell(machine, shell, env={"DSH_ASK_DEPTH": "1"}) as prompt:
        assert HINT not in prompt.enter("why is this so") + prompt.enter("gti status")
    assert calls() == []


@every_shell
def test_strict_options_and_the_c_locale(machine, calls, shell):
    options = {
        "bash": "set -u; bind 'set convert-meta off'",
        "zsh": "set -u; setopt ksh_arrays sh_word_split",
        "fish": "",
        "powershell": "Set-StrictMode -Version Latest; $ErrorActionPreference = 'Stop'",
    }[shell]
    with open_shell(machine, shell, before=options, env={"LC_ALL": "C"}) as prompt:
        assert prompt.output("echo one") == "one"
        assert prompt.output("documentation for this module") == "(answer)"
        assert prompt.output("?") == "(answer)"
        assert HINT in prompt.enter("gti commit everything")
        if shell != "zsh":  # Its editor turns what the locale lacks into question marks.
            for line in ("解释一下", "？为什么"):
                prompt.press(f"{line}\r")
            assert questions(calls)[2:] == ["解释一下", "为什么"]


@every_shell
def test_scripts_and_answers_to_a_prompt_are_never_questions(machine, calls, shell):
    (machine.project / "script.ps1").write_text("why is this so\n")
    read = {"bash": "read -ep Name: x", "zsh": "x=; vared -p Name: x", "fish": "read -P Name: x"}
    with open_shell(machine, shell) as prompt:
        prompt.enter(". ./script.ps1")
        prompt.write(read.get(shell, "$x = Read-Host Name"))
        prompt.type("\r")
        wait_until(lambda: prompt.text.endswith("\nName:"), lambda: prompt.text)
        prompt.press("why is this so\r")
        assert prompt.output("echo $x") == "why is this so"
    assert calls() == []


@posix_shells
def test_here_documents_and_continuation_lines(machine, calls, shell):
    with open_shell(machine, shell, before="PS2='more> '") as prompt:
        for count, line in enumerate(["cat <<END >made", "why is this so", "? and this"], 1):
            prompt.type(f"{line}\r")
            prompt.wait_for("more>", count)
        prompt.press("END\r")
    assert (machine.project / "made").read_text() == "why is this so\n? and this\n"
    assert calls() == []


@posix_shells
def test_special_parameters_and_history_expansion_survive(machine, calls, shell):
    pipes, match = (
        ("${PIPESTATUS[*]}", "${BASH_REMATCH[1]}") if shell == "bash" else ("$pipestatus", "$match")
    )
    with open_shell(machine, shell) as prompt:
        prompt.enter("true | sh -c 'exit 4' | sh -c 'exit 5'")
        assert prompt.output(f"echo $? {pipes}") == "5 0 4 5"
        assert prompt.output("echo $_") == "5"
        prompt.enter("[[ abc =~ a(b)c ]]")
        assert prompt.output(f"x={match}; echo $x") == "b"
        prompt.enter("why is this so")
        assert prompt.output("echo $_") == "b"
        assert prompt.output("echo !!").splitlines()[-1] == "echo b"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_ordinary_commands_start_no_process(machine, calls, shell):
    def children_faults():
        with open(f"/proc/{prompt.process.pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[8]

    with open_shell(machine, shell) as prompt:
        prompt.enter("true")
        before = children_faults()
        for line in ("echo one two three", "X=1 true", "false"):
            prompt.enter(line)
        assert children_faults() == before
        prompt.enter("/bin/true")
        assert children_faults() != before


def test_powershell_keeps_and_sets_its_success_flag(machine, calls):
    with open_shell(machine, "powershell") as prompt:
        for line, succeeded in (("why do you refuse", False), ("why is this so", True), ("false", False)):
            prompt.enter(line)
            assert prompt.output("$?") == str(succeeded)
        prompt.enter("Get-Item missing")
        prompt.enter("?")
    assert last_command(calls()[-1]) == ("Get-Item missing", "1")


def test_bash_without_an_editor_has_a_guarded_handler(machine, calls):
    (machine.project / "script").write_text("why is this so\n")
    (machine.project / "files").touch()
    handler = 'command_not_found_handle() { echo "handled $1"; return 127; }'
    held_back = [
        "gti commit everything",
        "hunter2",
        "list the file?",
        "why is $HOME so",
        "echo $(why is this so)",
    ]
    held_back += [". ./script", "eval why is this so", "why is this | cat", "f() { why is this so; }; f"]
    with open_shell(machine, "bash", before=handler, flags=["--noediting"], wait=False) as prompt:
        for count, line in enumerate([*held_back, "why is this so", "? which port", "解释一下"], 1):
            prompt.wait_for(f"[{count}]>")
            prompt.type(f"{line}\r")
        prompt.wait_for("(answer)", 3)
        assert prompt.text.count("\nhandled") == len(held_back)
        assert HINT in prompt.text
    assert questions(calls) == ["why is this so", "which port", "解释一下"]


def test_zsh_writes_the_question_to_its_history_file(machine, calls):
    options = "HISTFILE=~/history; SAVEHIST=100; setopt share_history hist_ignore_space"
    with open_shell(machine, "zsh", before=options) as prompt:
        for line in ("echo one", "what's 5 > 3", " ? off the record", "echo two"):
            prompt.enter(line)
    rows = (machine.user_home / "history").read_text().splitlines()
    assert [row.partition(";")[2] for row in rows] == ["echo one", "what's 5 > 3", "echo two"]


def test_enter_in_fishs_list_of_completions_chooses_and_sends_nothing(machine, calls):
    for name in ("note-a", "note-b"):
        (machine.project / name).touch()
    with open_shell(machine, "fish") as prompt:
        prompt.write("what is in note-")
        prompt.type("\t")
        prompt.wait_for("note-b")
        prompt.type("\t")
        prompt.wait_for("in note-a")
        prompt.type("\r")
        wait_until(lambda: "note-b" not in prompt.text, lambda: prompt.text)
        prompt.press("today\r")
    assert questions(calls) == ["what is in note-a today"]


def test_bash_still_runs_a_command_that_was_bound_to_enter(machine, calls):
    with open_shell(machine, "bash", before="""bind -x '"\\C-j": touch pressed'""") as prompt:
        prompt.type("\n")
        wait_until((machine.project / "pressed").exists, "the earlier binding")
