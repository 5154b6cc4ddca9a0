import json
import os
import random
import subprocess
import threading
from itertools import product

import pytest
import regex
from support.file_calls import glob, grep
from support.model import call, says
from support.pdf import pdf

from dsh_ask.app import Conversation
from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.events import ToolStarted
from dsh_ask.plugins.files import deadline, sifting
from dsh_ask.plugins.files.walking import Walk

FILES = ["a.py", "src/b.py", "src/deep/c.py", "src/d.ts", ".github/e.yml", "app/[id]/f.tsx"]


@pytest.fixture
def tree(put):
    for age, name in enumerate(FILES):
        os.utime(put(name, f"first\nhello from {name}\n"), (1000 - age, 1000 - age))
    put(".git/config", "hello")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", FILES[:3]),
        ("**/*.py", FILES[:3]),
        ("./*.py", FILES[:1]),
        ("src/*.py", ["src/b.py"]),
        ("src/**/*.{py,ts}", FILES[1:4]),
        ("{src,.github}/*", ["src/b.py", "src/d.ts", ".github/e.yml"]),
        ("src/", FILES[1:4]),
        ("*", FILES),
        ("!*.py", FILES[3:]),
        ("app/[id]/*.tsx", FILES[5:]),
        ("**/[id]/f.tsx", FILES[5:]),
        ("[ab].py", FILES[:2]),
        ("*.ts, *.tsx", ["src/d.ts", "app/[id]/f.tsx"]),
        ("nowhere/*", ["No files match."]),
    ],
)
def test_glob_lists_files_newest_first(use, tree, pattern, expected):
    assert use(glob(pattern))[0].splitlines() == expected


def test_glob_takes_a_directory_or_an_absolute_pattern(use, tree, machine):
    results = use(glob("*.py", path="src/deep"), glob(f"{machine.project}/src/*.ts"), glob("*", path="none"))
    assert results[:2] == ["src/deep/c.py", "src/d.ts"]
    assert "not a directory" in results[2]


@pytest.mark.parametrize("is_repository", [True, False])
def test_ignored_files_never_crowd_out_the_projects_own(use, put, is_repository):
    put(".git/HEAD" if is_repository else "plain")
    put("../.gitignore", "*")
    put(".gitignore", "vendor/\n")
    put("own.js", "hello")
    for number in range(120):
        put(f"vendor/{number}.js", "hello")
    listed, inside, found, named = use(
        glob("*.js"), glob("*.js", path="vendor"), grep("hello"), grep("hello", path="vendor")
    )
    assert listed.splitlines()[:2] == ["own.js", "Ignored by git:"]
    assert len(listed.splitlines()) == 13
    assert inside.splitlines()[100:] == ["(The newest 100 of 120 files. Narrow the pattern or path.)"]
    assert found == "own.js\n1: hello"
    assert named.count("hello") == 120


def test_grep_groups_lines_by_file(use, tree):
    assert use(grep(r"^hel+o \w+ .*py$", path="src"), grep("(?i)HELLO", include="*.{yml,ts}")) == [
        "src/b.py\n2: hello from src/b.py\nsrc/deep/c.py\n2: hello from src/deep/c.py",
        ".github/e.yml\n2: hello from .github/e.yml\nsrc/d.ts\n2: hello from src/d.ts",
    ]


@pytest.mark.parametrize("pattern", ["配置文件", r"\p{Han}+文件", "port.$", "[[:alpha:]]{4}。"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_grep_finds_text_however_it_was_saved(use, put, encoding, pattern):
    line = "这是一个配置文件，用来说明程序的各项设置。请不要随意修改其中的内容，尤其是 port。"
    put("a.txt", f"{line}\r\n".encode(encoding))
    caveat = "\n(Not Unicode: read as gb18030, which is a guess.)" if encoding == "gbk" else ""
    assert use(grep(pattern)) == [f"a.txt{caveat}\n1: {line}"]


def test_a_guessed_encoding_is_named_only_where_it_shows(use, put):
    put("a.c", "int total;\n/* Le résumé de l'été a été écrit à Noël. */\n".encode("cp1252"))
    plain, both = use(grep("(?i)TOTAL"), grep(r"total|r\wsum"))
    assert plain == "a.c\n1: int total;"
    assert regex.fullmatch(r"a.c\n\(Not Unicode.*\)\n1: int total;\n2: /\* Le résumé .*", both)


@pytest.mark.parametrize("pattern", [r"\Atwo\z", r"^two(?!\s)", r"(?<!\s)two", r"two\s*+$"])
def test_grep_matches_each_line_by_itself(use, put, pattern):
    put("a", "one\ntwo\nthree\n")
    assert use(grep(pattern), grep(r"one\s+two", path="a")) == ["a\n2: two", "No matches."]


def test_grep_passes_over_what_is_not_text(use, put, machine):
    put("program", b"\0\1hello")
    put(os.fsdecode(b"odd\xff"), "hello")
    put("plain", "hello")
    put("sub/plain.pyc", "hello")
    os.mkfifo(machine.project / "fifo")
    (machine.project / "loop").symlink_to(".")
    assert use(grep("hello")) == ["odd?\n1: hello\nplain\n1: hello"]
    assert use(grep("absent")) == [
        "No matches.\n(Binary files were skipped: program, sub/plain.pyc.)\n(Links were skipped: loop.)"
    ]


def test_grep_says_what_it_left_out(use, put):
    put("many", "hit\n" * 300)
    put("wide", "x" * 100_000 + "needle" + "x" * 100_000)
    many, wide, none, bad = use(grep("hit"), grep("needle"), grep("absent"), grep("f("))
    assert many.endswith("250: hit\n(More lines match. Narrow the pattern, path or include.)")
    assert regex.fullmatch(r"wide\n1: \[...\]x{100}needlex{194}\[...\]", wide)
    assert none == "No matches."
    assert bad.startswith("Invalid regex")


def test_a_runaway_pattern_is_stopped(use, put):
    put("a", "a" * 60 + "!")
    assert "backtracks too much" in use(grep(r"^(a|aa)+(?<!!)\1{2}$"))[0]


def test_both_tools_have_a_time_limit(use, tree, monkeypatch):
    monkeypatch.setattr(deadline, "SECONDS", 0)
    assert all("Stopped after" in result for result in use(grep("hello"), glob("*")))


def test_a_stop_ends_a_search(inside, model, put):
    put("slow", ("a" * 24 + "!\n") * 100_000)
    model.script(says(call("grep", pattern=r"^(a|aa)+(?<!!)\1{2}$", path="slow")))
    conversation, summaries = Conversation(), []

    def stop_soon(event):
        if isinstance(event, ToolStarted):
            summaries.append(event.summary)
            threading.Timer(0.2, conversation.stop).start()

    result = conversation.ask("go", stop_soon)
    assert result.outcome == "cancelled"
    assert summaries == [r"^(a|aa)+(?<!!)\1{2}$ slow"]
    assert any("Interrupted" in str(entry.read(dict)) for entry in inside.log(result.session).entries)


@pytest.mark.parametrize(
    ("rules", "folder"),
    [
        ({".gitignore": "out/*\n!out/.gitkeep"}, "out"),
        ({".gitignore": "out/\ndist/"}, "out"),
        ({".gitignore": "out/**"}, "out/dist"),
        ({"out/.gitignore": "*"}, "out"),
        ({"out/.gitignore": "*"}, "out/dist"),
    ],
)
def test_a_named_folder_is_searched_however_it_is_ignored(use, put, rules, folder):
    for name, text in {
        ".git/HEAD": "",
        "out/.gitkeep": "",
        "out/dist/a.js": "hello",
        "b": "",
        **rules,
    }.items():
        put(name, text)
    assert use(grep("hello", path=folder), grep("hello")) == [
        "out/dist/a.js\n1: hello",
        "No matches.\n(Ignored files match: out/dist/a.js. Set path to search them.)",
    ]


NAMES = ["a.c", "b.c", "a.log", "#x", "é ", "-", "]"]
FOLDERS = ["", "src/", "src/build/", "src/x/deep/", "build/", "x/"]
RULES = r"""
    * ** */ **/ /* *.c *.log a.* ?.c /a.c [a].c [!a].c [^b-].c [!-a] []] [[:alpha:]].log [z-a] [ \#x #x x?
    x[!y] src /src/ src/* src/** src/**/ src/*/ build build/ /build src/build **/deep/*.c src/**/a.c s**c
""".split()  # noqa: SIM905
RULES += ["é\\ ", "b.c  ", ""]


@pytest.mark.slow
def test_what_is_ignored_is_what_git_ignores(inside, put):
    subprocess.run(["git", "init", "-q"], cwd=inside.project, check=True)
    (inside.user_home / ".gitconfig").write_text("[core]\n\texcludesFile = ~/mine\n")
    for folder, name in product(FOLDERS, NAMES):
        put(folder + name)
    chance = random.Random(0)
    for _ in range(200):
        for name in (inside.user_home / "mine", ".git/info/exclude", ".gitignore", "src/.gitignore"):
            rules = [chance.choice(["", "!"]) + rule for rule in chance.choices(RULES, k=chance.randrange(4))]
            put(name, "\r\n".join(rules))
        git = ["git", "ls-files", "-z", "--others", "--exclude-standard"]
        expected = set(subprocess.check_output(git, cwd=inside.project).decode().split("\0")[:-1])
        for folder in ("", "src/"):
            wanted = {name for name in expected if name.startswith(folder)}
            if any(not name.endswith(".gitignore") for name in wanted):
                walk = Walk(inside.project / folder, None, deadline.Deadline(Cancellation()))
                found = {os.path.relpath(entry, inside.project) for entry in walk.own_files()}
                assert found == wanted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"pattern": "total", "include": "*.rs"}, "No file fits include"),
        ({"pattern": r"total\|sum"}, "basic syntax"),
        ({"pattern": r"\<total\>"}, "basic syntax"),
        ({"pattern": "total(cart)"}, "put \\ before it"),
        ({"pattern": "$price"}, "put \\ before it"),
        ({"pattern": r";\nend"}, "Each line is matched by itself"),
        ({"pattern": "buried"}, "Ignored files were skipped"),
    ],
)
def test_a_miss_says_why(use, put, arguments, cause):
    put("a.ts", "total(cart) + $price;\nend\n")
    plain, explained = use(grep(r"absent\(x\)|(a|b)z", include="*.ts"), lambda: bury(put), grep(**arguments))
    assert plain == "No matches."
    assert cause in explained


def bury(put):
    put(".gitignore", "*.dump")
    put("a.dump", "." * 5_000_000 + "buried")


@pytest.mark.parametrize(("first", "encoding"), [("a\0b", "utf-8"), ("no BOM", "utf-16-le")])
def test_a_nul_does_not_make_source_binary(use, put, first, encoding):
    put("a.ts", (first + "\n// words" * 40 + "\nhello\n").encode(encoding))
    assert use(grep("hello"))[0].endswith("42: hello")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_far_apart_in_a_large_file_keep_their_numbers(use, put, end):
    hits = (1, 2, 400, 2999, 3000)
    put("a", "\ufeff" + end.join("é hit" if n in hits else "一些 other words" for n in range(1, 3001)))
    assert use(grep(r"^\w hit$")) == ["\n".join(["a", *(f"{number}: é hit" for number in hits)])]


def test_several_processes_find_what_one_does(use, put, monkeypatch):
    for number in range(250):
        put(f"{number % 7}/{number}", f"value {number}" if number % 50 else b"\0\1\2")
    calls = grep(r"value \d*7$"), grep("absent"), grep("value|v")
    monkeypatch.setattr(sifting, "_SECONDS_ALONE", 100)
    alone = use(*calls)
    monkeypatch.setattr(sifting, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(sifting, "_BATCH", 3)
    assert use(*calls) == alone
    assert alone[0].count("value") == 25


def test_a_minified_line_gives_its_first_match_however_it_is_searched(use, put):
    filler = "var a=b(c);" * 5000
    put("a.js", f"one\n{filler}mark(1){filler}mark(2){filler}end\nmark(3)")
    patterns = [r"mark\(\d", r"mark\(\d(?!.*mark)", r"mark\([^d]*$", r"^var.{8}var", r"mark\(1.*end$"]
    found = [regex.findall(r"(?m)^(\d): .*?(?:(mark\(\d)|$)", each) for each in use(*map(grep, patterns))]
    first, second, third = ("2", "mark(1"), ("2", "mark(2"), ("3", "mark(3")
    assert found == [[first, third], [second, third], [third], [("2", "")], [first]]


@pytest.mark.parametrize("length", [20, 9500, 15_000])
def test_a_secret_in_a_minified_line_stays_hidden(use, put, length):
    secret = "".join(random.Random(1).choices("abcdXYZ0189", k=length)) + "Qz7needle"
    filler = "var a=b(c); " * 5000
    put("a.js", f"{filler}DB_PASSWORD={secret} beside(); {filler}\n")
    inside, beside = use(grep("needle"), grep("beside"))
    assert inside == "No matches."
    assert "] beside();" in beside
    assert "needle" not in beside


def test_a_notebook_is_searched_as_it_is_read(use, put):
    cell = {"cell_type": "code", "source": ["import os\n", 'print("é")']}
    put("a.ipynb", json.dumps({"cells": [cell]}, indent=1))
    assert use(grep("^import"), grep(r'print\("é')) == ["a.ipynb\n2: import os", 'a.ipynb\n3: print("é")']


def test_a_pdf_is_searched_by_page_when_it_is_named(use, put):
    put("a.pdf", pdf("one\ntwo", "", "three\ntorque") + bytes(200))
    named, among_others = use(grep("torque|two", path="a.pdf"), grep("torque"))
    assert named == "a.pdf\npage 1: two\npage 3: torque"
    assert "only if path names it: a.pdf" in among_others


def test_a_glob_given_as_the_path_filters(use, put):
    for name in ("src/deep/a.ts", "src/b.js", "c.ts"):
        put(name, "word")
    assert use(grep("word", path="src/**/*.ts")) == [f"{os.path.join('src', 'deep', 'a.ts')}\n1: word"]
