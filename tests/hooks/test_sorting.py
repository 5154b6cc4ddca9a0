"""One table of lines, typed into every shell."""

import json
from pathlib import Path

import pytest
from support.machine import program, shared, wait_until
from support.prompt import HINT, SHELLS, open_shell, record_questions

QUESTIONS = [
    "what is this?",
    "list the file?",
    "what's this for",
    "what’s this for",
    "is 5 > 3",
    "explain foo (the bar)",
    "why does $HOME differ # really",
    "what's 5 > 3 (really)?",
    "it's odd, isn't it",
    """why "a" `touch made` $(touch made) !! ; touch made | cat & {a,b} ~ * \\""",
    "hello; touch made",
    "why   three    spaces",
    "Can you fix it",
    "the build is broken",
    "get the list of ports",
    "Which port is open",
    "define idempotent for me",
    "documentation for this module",
    "notes need tidying up",
    "README.md explains what exactly",
    "解释src/main.py的作用",
    "你好",
    "git是什么",
    "len(x)是什么意思",
    "src/main.py是做什么的",
    "“幂等”是什么意思？",
    "为什么 5 > 3 (真的)",
    "これは何ですか",
    "이것은무엇",
    "où est le fichier",
    "it still fails here",
    "how do I undo git commit --amend",
    "what does ls -la do",
    "解释 ls -la",
    "add a --verbose flag",
    "fix it",
    "try again",
    "why?",
]
FORCED = {
    "? which port is open": "which port is open",
    "? find big logs > made": "find big logs > made",
    "? what does ls -la do": "what does ls -la do",
    "?   time": "time",
    "？为什么": "为什么",
    "? 解释 ls -la 的输出": "解释 ls -la 的输出",
    "？ what's new": "what's new",
    " ? kept private": "kept private",
}
HELD_BACK = [
    "gti status -s",
    "gti commit everything now",
    "gitt push origin main",
    "got push origin main",
    "it push origin main",
    "mkdr one two three",
    "grap needle some files",
    "GIT push origin main",
    "ehco hi 你好",
    "hunter2",
    "Tr0ub4dor.3",
    "frobnicate -9 1234",
    "frobnicate widgets",
    "is -la",
    "is notes",
    "frobnicate delete pod x",
    "frobnicate-all old things",
    "frobnicate pods; frobnicate nodes",
    "why is sk-0f3c9a71d2b84e65a9c1 refused",
    "这个ghp_aBcDeFgHiJkLmNoPqRsTuVwXyZ能用吗",
    "is AKIAIOSFODNN7EXAMPLE still valid",
    "use wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY for me",
    "use postgres://bob:hunter@db/app for this",
    "my password is hunter2",
    "use 4f9d2c1b8a7e6f5d4c3b2a19 as the key",
]
LEFT_ALONE = [
    "which git sh",
    "echo this is the end, is it not",
    "printf what is this",
    "echo 这是什么",
    "ls 文档",
    "touch 新文件",
    "grep the README.md",
    "grep -r 什么 README.md",
    "git commit -m 修好了",
    "git add . # this is the one",
    "git log --grep 'what is this'",
    "echo 你好 big world",
    "ls|grep 中文 x",
    "greet one whole world",
    "COUNT+=1 echo one two",
    "GREETING=hi echo one two",
    "name=张三",
    "./missing one two three",
    "~/missing",
    "bin/missing one two",
    "scripts/部署.sh",
    "deploy.sh one two three",
    "文档",
    "notes && echo moved on",
    ".. && echo moved",
    "# what is this for",
    " why is this indented",
]
POSIX = [
    "for word in this that; do :; done",
    "if true; then echo yes; fi",
    "time echo to go",
    "shout () { echo one two; }",
    "问候() { echo one two; }",
    "(why is this so)",
    "echo $(why is this so)",
    "eval why is this so",
    "true && why is this so",
    "ll one two three",
]
OWN_SYNTAX = {
    "bash": POSIX,
    "zsh": [*POSIX, "where git"],
    "fish": ["for word in one two; end", "echo (why is this so)", "eval why is this so", "ll"],
    "powershell": ["if ($true) { 'a b' }", "$(why is this so)", "1 + 2", "1..3 | sort", "where git"],
}
POSIX_SETUP = "greet() { why is this so; }; alias ll='echo'; "
SETUP = {
    "bash": POSIX_SETUP + "shopt -s autocd",
    "zsh": POSIX_SETUP + "setopt autocd rc_quotes",
    "fish": "function greet; why is this so; end; abbr ll echo",
    "powershell": "function greet { why is this so }",
}


@pytest.fixture
def calls(machine):
    for name in ("files", "README.md", "deploy.sh"):
        (machine.project / name).touch(0o755 if name.endswith(".sh") else 0o644)
    # Each leads back to the project, so that `autocd` goes nowhere.
    for name in ("notes", "文档"):
        (machine.project / name).symlink_to(".")
    (machine.bin / "git").symlink_to("/bin/true")
    return record_questions(machine)


@pytest.mark.parametrize("shell", SHELLS)
def test_questions_arrive_as_typed_and_nothing_in_them_runs(machine, calls, shell):
    files = sorted(machine.project.iterdir())
    with open_shell(machine, shell, before=SETUP[shell]) as prompt:
        for line, question in ({line: line for line in QUESTIONS} | FORCED).items():
            screen = prompt.enter(line)
            assert screen.splitlines()[1:] == ["(answer)"], screen
            assert calls()[-1]["question"] == question
    assert sorted(machine.project.iterdir()) == files


@pytest.mark.parametrize("shell", SHELLS)
def test_typos_and_secrets_stay_here_with_a_hint(machine, calls, shell):
    with open_shell(machine, shell) as prompt:
        for line in HELD_BACK:
            assert HINT in prompt.enter(line), line
        assert calls() == []


@pytest.mark.parametrize("shell", SHELLS)
def test_shell_syntax_is_left_alone(machine, calls, shell):
    program("which")
    with open_shell(machine, shell, before=SETUP[shell]) as prompt:
        for line in LEFT_ALONE + OWN_SYNTAX[shell]:
            assert HINT not in prompt.enter(line), line
            assert calls() == [], line


@pytest.mark.parametrize("shell", SHELLS)
def test_prefix_only_takes_nothing_else(machine, calls, shell):
    with open_shell(machine, shell, "--prefix-only") as prompt:
        for line in ("why is this so", "解释一下", "gti status"):
            assert HINT not in prompt.enter(line)
        prompt.enter("? what's 5 > 3")
    assert [call["question"] for call in calls()] == ["what's 5 > 3"]


# Lines are read from a file and only sorted. None is run.
SORT_ALL = {
    "bash": """while IFS= read -r line; do __dsh_ask_sort "$line"; __dsh_ask_is_sentence "$line"
        echo "$__dsh_ask_verdict $?"; done <lines >verdicts""",
    "zsh": """setopt extended_glob; while IFS= read -r line; do __dsh_ask_sort "$line"
        __dsh_ask_is_sentence "$line"; echo "$__dsh_ask_verdict $?"; done <lines >verdicts""",
    "fish": """while read line; echo (__dsh_ask_sort $line) (__dsh_ask_is_sentence $line; echo $status)
        end <lines >verdicts""",
    "powershell": """Get-Content lines | ForEach-Object {
        "$(__DshAskSort $_) $([int] -not (__DshAskIsSentence $_))" } >verdicts""",
}
USUAL_PROGRAMS = """apt brew bun cargo conda convert crontab curl docker ffmpeg gh go jq kubectl man mise
    mysql nginx node npm open ping pip pnpm psql python rsync ssh sudo systemctl tmux vim watch wget write
    yarn zip"""


def diverted(machine, shell, lines):
    """The lines that go to the model or to the choice."""
    (machine.project / "lines").write_text("".join(f"{line}\n" for line in lines))
    (machine.project / "sort.ps1").write_text(SORT_ALL[shell])
    with open_shell(machine, shell) as prompt:
        prompt.write(". ./sort.ps1")
        prompt.type("\r")
        wait_until(lambda: "[2]>" in prompt.text, lambda: prompt.text, seconds=200)
    verdicts = (machine.project / "verdicts").read_text().splitlines()
    kinds = ("question 0", "question 1", "command 0", "mistake 0")
    return [line for line, verdict in zip(lines, verdicts, strict=True) if verdict in kinds]


@pytest.fixture
def usual_programs(machine):
    for name in USUAL_PROGRAMS.split():
        (machine.bin / name).symlink_to("/bin/true")


@pytest.mark.parametrize("shell", SHELLS)
def test_natural_questions_reach_the_model_or_the_choice(machine, usual_programs, shell):
    """`unseen_questions.txt` was written after the rules, and measures them until they are fitted to it."""
    files = sorted(Path(__file__).parent.glob("*questions.txt"))
    questions = [line for file in files for line in file.read_text().splitlines()]
    missed = set(questions) - set(diverted(machine, shell, questions))
    assert len(missed) <= len(questions) * 0.05, missed


@pytest.mark.parametrize("shell", SHELLS)
def test_terse_sentences_are_told_from_commands_like_them(machine, usual_programs, shell):
    sentences = ["cut a release", "pip vs uv", "while loop in bash", "python not found", "npm install 失败"]
    sentences += ["ssh permission denied", "docker rm -f safe?", "go build went wrong help"]
    sentences += ["git undo last commit", "docker remove stopped containers", "npm global path windows"]
    sentences += ["export PATH permanently", "python reverse list", "git rebase 冲突处理", ".env not loading"]
    commands = ["cat a b", "cp a backup", "while read line", "ls -l /dev/sd?", "go vet --not x", "mkdir 失败"]
    commands += [
        "git push origin main",
        "git pushf origin main",
        "docker restart web worker",
        "ssh box uptime",
    ]
    commands += [
        "brew install jq tree",
        "zip backup notes",
        "grep todo notes",
        "yarn why react",
        "make all docs",
    ]
    commands += ["kubectl get pods", "tmux set mouse on", "git add 文档", "ssh box uptime", "make all docs"]
    for name in ("notes", "文档"):
        (machine.project / name).mkdir()
    assert diverted(machine, shell, sentences + commands) == sentences


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_no_command_of_a_real_run_is_diverted(machine, usual_programs, shell):
    rows = map(json.loads, shared("data/agent-runs/dev.jsonl").read_text().rstrip("\n").split("\n"))
    commands = {row["command"] for row in rows if row["tool"] == "shell"}
    assert diverted(machine, shell, sorted(command for command in commands if "\n" not in command)) == []
