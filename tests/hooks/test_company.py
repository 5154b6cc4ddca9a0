"""The hook beside other tools that take over the prompt."""

from pathlib import Path

import pytest
from support.machine import missing, program, wait_until
from support.prompt import SHELLS, open_shell, record_questions

STARSHIP = {
    "bash": 'eval "$({} init bash)"',
    "zsh": 'eval "$({} init zsh)"',
    "fish": "{} init fish | source; enable_transience",
    "powershell": "Invoke-Expression (& {} init powershell)",
}
either_order = pytest.mark.parametrize("place", ["before", "after"])


def package_file(path):
    return path if Path(path).exists() else missing(path)


def run_until(prompt, line, ending):
    prompt.type(line)
    wait_until(lambda: line in prompt.text.splitlines()[-1], lambda: prompt.text)
    prompt.type("\r")
    wait_until(lambda: prompt.text.endswith(ending), lambda: prompt.text)


@either_order
@pytest.mark.parametrize("shell", SHELLS)
def test_starship(machine, shell, place):
    beside_pwsh = Path(program("pwsh")).resolve().parents[1] / "bin" / "starship"
    starship = beside_pwsh if beside_pwsh.exists() else program("starship")
    calls = record_questions(machine)
    (machine.user_home / ".config").mkdir()
    (machine.user_home / ".config" / "starship.toml").write_text(
        "add_newline = false\nformat = 'star${status}:'\n[status]\ndisabled = false\nformat = '$status'\n"
    )
    with open_shell(machine, shell, **{place: STARSHIP[shell].format(starship)}, wait=False) as prompt:
        prompt.wait_for("star:")
        run_until(prompt, "sh -c 'exit 3'", "star3:")
        run_until(prompt, "what's there to refuse", "(answer)\nstar7:")
    (call,) = calls()
    assert (call["question"], call["DSH_ASK_LAST_STATUS"]) == ("what's there to refuse", "3")


@either_order
def test_zsh_autosuggestions_and_highlighting(machine, place):
    calls = record_questions(machine)
    names = ("zsh-autosuggestions", "zsh-syntax-highlighting")
    plugins = "\n".join(f"source {package_file(f'/usr/share/{name}/{name}.zsh')}" for name in names)
    with open_shell(machine, "zsh", **{place: plugins}) as prompt:
        prompt.enter("what's 5 > 3 really")
        prompt.write("what's 5 > 3")
        prompt.wait_for("what's 5 > 3 really", 2)
        assert prompt.press("\r") == "what's 5 > 3\n(answer)"
    assert [call["question"] for call in calls()] == ["what's 5 > 3 really", "what's 5 > 3"]


@either_order
def test_a_debug_trap_in_the_manner_of_bash_preexec(machine, place):
    """It reports the first command after each prompt, unless that command's output is redirected."""
    calls = record_questions(machine)
    trap = """before() { [[ -t 1 && $armed ]] || return 0; armed=; echo "next: $BASH_COMMAND"; }
trap before DEBUG; PROMPT_COMMAND+=$'\\narmed=1'"""
    with open_shell(machine, "bash", **{place: trap}) as prompt:
        assert prompt.output("sh -c 'exit 3'") == "next: sh -c 'exit 3'"
        prompt.enter("why did that fail")
    assert calls()[0]["DSH_ASK_LAST_STATUS"] == "3"


ZSH_THEMES = {
    "replaces the hook": "finish() { : }; zle -N zle-line-finish finish",
    "adds a hook": "autoload -U add-zle-hook-widget; finish() { : }; add-zle-hook-widget line-finish finish",
    "redraws the line, and starts late": """
        shrink() { zle earlier; zle .reset-prompt; zle -R }
        late() { zle -l earlier && return; zle -A zle-line-finish earlier; zle -N zle-line-finish shrink }
        zle -N zle-line-init late""",
}


@either_order
@pytest.mark.parametrize("theme", ZSH_THEMES)
def test_zsh_keeps_the_hook_and_the_question_when_its_startup_file_is_read_again(machine, theme, place):
    calls = record_questions(machine)
    with open_shell(machine, "zsh", **{place: ZSH_THEMES[theme]}, wait=False) as prompt:
        for count in (1, 2, 3):
            prompt.wait_for_editor()
            wait_until(lambda: prompt.text.endswith("]>"))
            run_until(prompt, f"why is this {count}", "]>")
            prompt.wait_for("(answer)", count)
            prompt.wait_for_editor()
            run_until(prompt, "source ~/.zshrc", "]>")
        assert "__dsh_ask" not in prompt.text and prompt.text.count("why is this") == 3
    assert len(calls()) == 3


def test_fish_keeps_the_hook_when_a_plugin_binds_enter_again(machine):
    calls = record_questions(machine)
    with open_shell(machine, "fish") as prompt:
        prompt.enter("function theirs; echo >> pressed; commandline -f execute; end; bind \\r theirs")
        prompt.enter("why is this so")
    assert len(calls()) == 1 and (machine.project / "pressed").read_text() == "\n"


@either_order
def test_bash_stays_out_under_ble_sh_and_says_so_once(machine, place):
    """ble.sh is known by its variable. It reads readline's bindings, so they must be as they were."""
    with open_shell(machine, "bash", **{place: "BLE_VERSION=0.4"}) as prompt:
        assert "999" not in prompt.output("bind -s")
        assert prompt.text.count("another plugin controls Enter") == 1


def test_bash_steps_out_when_ble_sh_is_loaded_later(machine):
    with open_shell(machine, "bash") as prompt:
        assert "another plugin controls Enter" in prompt.enter("BLE_VERSION=0.4")
        assert '"\\C-j", "\\C-m"' in prompt.output("bind -q accept-line")
