"""File contents, diffs and search hits: whatever is kept must work in an edit."""

import re

import pytest

from dsh_ask.plugins.condense.intent import intent_of

MODULE = "".join(f"def step_{n}(value):\n\tif value:  \n\t\treturn {n}\n\n" for n in range(40))


@pytest.mark.parametrize(
    ("intent", "commands"),
    {
        "read": [
            "cat a.py",
            "sed -n 1,80p a.py",
            "head -n 500 server.log",
            "pytest -q; /bin/cat a.py | head",
            "cd x && for f in *.py; do cat $f; done",
            "find . -name '*.py' -exec cat {} +",
            "ls | xargs cat",
            "sudo bash -c 'cd /etc && cat hosts'",
            "git show HEAD~1:src/a.py",
            "git diff --color-words",
            "Get-Content a.json -TotalCount 3",
            "cat a.py 2>/dev/null",
        ],
        "tail": ["tail -n 400 app.log", "Get-Content app.log -Tail 90", "cat app.log | tail -300"],
        "search": ["grep -rn 'a|b' .", "git grep x", "tail -99 log | grep x", "gci *.py | Select-String x"],
        "filter": [
            "ps aux | grep x",
            "make -n",
            "pytest 2>&1 | tail -15",
            "git diff | tail -300",
            "ls | Where-Object Length",
        ],
        "watch": ["gh run watch 7", "gh pr checks --watch | tail -300"],
        "run": [
            "",
            "git show HEAD",
            "git commit -m 'cat food'",
            "cat a.json | jq .",
            "pytest -v | tail -300",
            "pytest | cat",
            "sed -i s/a/b/ x && make",
            "cat > a.py <<'EOF'\nhead = 1\ncat x\nEOF\npytest",
            "echo 'unclosed",
        ],
    }.items(),
)
def test_intent(intent, commands):
    assert {command: intent_of(command) for command in commands} == dict.fromkeys(commands, intent)


def test_files_pass_unchanged_whatever_they_look_like(project):
    project.write("notes.txt", "\x1b[1mINFO tick\x1b[0m\r\n" * 200 + "=" * 70)
    for command in ("cat notes.txt", "ls; head -n 150 notes.txt", "sed -n 2,90p notes.txt && echo done"):
        raw, shown = project.run(command)
        assert shown == raw
    project.write("table.py", "    (0, 0, 0),\n" * 200)
    raw, shown = project.run("tail -n 150 table.py")
    assert shown == raw


def test_a_diff_passes_whole_whatever_its_lines_look_like(project):
    project.write("a.py", MODULE + "-- comment\nend\n")
    project.commit()
    ticks = "".join(f"INFO tick {n}\n" for n in range(200))
    project.write("a.py", MODULE.replace("return 30\n", "return 30\r\n") + f"{ticks}++ x\nend").chmod(0o755)
    raw, shown = project.run("git diff HEAD")
    assert shown == raw


def test_a_huge_file_in_a_diff_hides_no_other(project):
    project.commit()
    project.write("a.lock", "".join(f"package-{n} sha256:{n:064}\n" for n in range(5000)))
    project.write("z.py", MODULE)
    _, shown = project.run("git add -A && git diff --staged")
    assert len(shown) <= 64_000 and re.search(
        r"\[\d{4} lines omitted; recall r\d+\]\ndiff --git a/z.py", shown
    )
    assert "".join(f"+{line}\n" for line in MODULE.split("\n")[:-1]) in shown


@pytest.mark.parametrize("options", ["", "--oneline"])
def test_a_long_history_shows_its_newest_commits_whole(project, options):
    project.commit()
    change = "for f in a b c d e; do seq -f $f$n-%g 30 > $f; done; git add .; git commit -m $n"
    project.run(f"for n in $(seq 60); do {change}; done")
    raw, shown = project.run(f"git log -p {options}")
    assert len(raw) > 64_000 >= len(shown) and shown.startswith(raw[:25_000])


@pytest.mark.parametrize("options", ["-rn", "-rn -C1", "-r"])
def test_search_hits_can_be_put_back_together(project, options):
    for name in ("src/deep/mod-1-a.py", "src/deep/mod-1-a.py-old.py", "src/other.py"):
        project.write(name, MODULE.replace("return 3\n", "return 3\r\n"))
    raw, shown = project.run(f"grep {options} return src")
    rebuilt, path = [], ""
    for line in shown.split("\n")[:-2]:
        if line.startswith("src/"):
            path = line
        else:
            separator = re.match(r"(?:\d+([:-]))?", line)[1] or ""
            rebuilt.append(line if line == "--" else path + separator + line)
    assert rebuilt == raw.split("\n")[:-1] and len(shown) < len(raw) * 0.7


def test_too_many_hits_still_name_every_file(project):
    for n in range(60):
        project.write(f"src/file{n}.py", MODULE * 3)
    _, shown = project.run("grep -rn value src")
    assert len(shown) <= 64_000 and all(f"src/file{n}.py\n" in shown for n in range(60))
    assert len(re.findall(r"\[\d+ lines omitted", shown)) == 60
