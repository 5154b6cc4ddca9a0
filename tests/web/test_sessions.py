import base64
import json
import shutil
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.machine import shared
from support.model import call
from support.web import write_session

from dsh_ask.core.home import Home
from dsh_ask.session.store import Store
from dsh_ask.web.markup import render

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


@pytest.fixture
def dsh_logs(machine):
    for home in (shared("data/dsh-sessions"), shared("data/dsh-sessions/legacy")):
        for log in home.glob("sessions/*/*/*"):
            (machine.home / log.relative_to(home)).parent.mkdir(parents=True)
            shutil.copyfile(log, machine.home / log.relative_to(home))


def listed(machine, *words):
    rows = map(json.loads, machine.manage("sessions", "--json", *words).stdout.splitlines())
    return {row["id"]: row for row in rows}


def write_family(machine):
    parent = write_session(machine, "parent", steps=2)
    fork = write_session(
        machine, "fork", parent=parent.header, seed=parent.finished_turns(), is_subagent=True
    )
    write_session(machine, "grandchild", steps=1, parent=fork.header, is_subagent=True)
    write_session(machine, "copy", parent=parent.header, seed=parent.finished_turns())


def test_dshs_own_sessions_are_listed_and_read(machine, dsh_logs, server):
    rows = listed(machine)
    assert rows["tool-turn"]["title"] == "Edit the notes. @tools"
    assert {rows[name]["condition"] for name in ("from-v0", "from-v3")} == {"older"}
    assert not any(row["parent"] for row in rows.values())
    for session, row in rows.items():
        assert ("problem" in server.get("/api/session", id=session)) == (row["condition"] == "older")
    shown = machine.manage("show", "--full", "tool-turn").stdout
    assert " @@\n alpha\n-beta\n+gamma\n```" in shown
    assert "> Look at the files first." in shown
    children = server.get("/api/subagents", id="delegating-parent")
    assert "Spawned child" in [child["title"] for child in children]
    assert [child["totals"]["model"] for child in children] == ["deepseek/deepseek-flash"] * 2


def test_damage_is_shown_and_hides_nothing(machine, server):
    names = ("sound", "torn", "empty", "garbage", "middle", "future")
    paths = {name: write_session(machine, name, steps=3).path for name in names}
    paths["torn"].write_bytes(paths["torn"].read_bytes()[:-5])
    paths["empty"].write_bytes(b"")
    paths["garbage"].write_bytes(b"not a log")
    content = paths["middle"].read_bytes()
    paths["middle"].write_bytes(content[:900] + bytes(40) + content[940:])
    paths["future"].rename(paths["future"].with_name("session.v9.jsonl.zstd"))
    conditions = {name: row["condition"] for name, row in listed(machine).items()}
    assert conditions == dict(zip(names, ["sound"] * 2 + ["damaged"] * 3 + ["newer"], strict=True))
    assert machine.manage("sessions").stdout.count("[damaged]") == 3
    assert {"sound", "torn"} <= listed(machine, "output", "2").keys()
    for name in names[2:]:
        assert server.get("/api/session", id=name)["problem"]
        result = machine.manage("show", name)
        assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert machine.manage("rm", *names[2:]).returncode == 0
    assert machine.session_ids() == ["sound", "torn"]


def test_search_reads_what_was_said_but_not_the_system_prompt(machine):
    write_session(machine, "one", "first", 'Привет: the 缓存 is at "C:\\Temp".')
    write_session(machine, "two", "second", steps=8)
    assert list(listed(machine, "пРИВЕТ", "缓存", "FIRST")) == ["one"]
    assert list(listed(machine, '"c:\\temp"')) == ["one"]
    assert list(listed(machine, "output", "7")) == ["two"]
    assert "the 缓存 is" in machine.manage("sessions", "缓存").stdout
    assert machine.manage("sessions", "boilerplate").returncode == 1
    assert listed(machine, "first", "second") == {}


def test_the_tree_counts_inherited_turns_once(machine, server):
    write_family(machine)
    assert listed(machine).keys() == {"parent", "copy"}
    rows = server.get("/api/subagents", id="parent")
    found = [
        (row["id"], row["depth"], row["totals"]["usage"]["inputTokens"], row["totals"]["cost"])
        for row in rows
    ]
    assert found == [("fork", 1, 100, 0.01), ("grandchild", 2, 200, 0.02)]


def test_a_session_begun_again_under_its_old_id_is_read_afresh(machine, server):
    write_session(machine, "reused", "old")
    server.get("/api/session", id="reused")
    machine.manage("rm", "reused")
    write_session(machine, "reused", "new", steps=5)
    assert server.get("/api/session", id="reused")["items"][0]["text"] == "new"


def test_show_defaults_to_this_terminal_and_prints_no_control_codes(machine, model):
    model.script("**Bold** \x1b]0;title\x07\x1b[2Janswer\r")
    own = {"DSH_ASK_SESSION": None}
    shown = machine.run("sh", "-c", "ask my question >/dev/null && dsh-ask show", env=own).stdout
    assert shown.startswith("# my question\n")
    assert shown.endswith("## You\n\nmy question\n\n## Assistant\n\n**Bold** answer\n")
    assert "no session" in machine.manage("show", env=own).stderr


def test_rm_takes_subagents_but_refuses_while_one_is_busy(machine):
    write_family(machine)
    store = Store(Home(machine.home))
    with closing(store.open(store.find("grandchild"))):
        assert "another process" in machine.manage("rm", "parent").stderr
    assert machine.manage("rm", "parent", "mistyped").returncode == 1
    assert len(machine.session_ids()) == 4
    assert machine.manage("rm", "parent").returncode == 0
    assert machine.session_ids() == ["copy"]


def test_rm_leaves_nothing_of_the_session_but_what_another_shares(machine, model):
    (machine.project / "a.txt").write_text("private")
    (machine.project / "a.png").write_bytes(PIXEL)
    model.script(
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="private", new_string="public"),
        call("bash", command="seq 100000"),
    )
    for session in ("doomed", "other"):
        machine.ask("--session", session, "--permission", "workspace-write", "-f", "a.png", "go")
    assert len(list((machine.home / "ask").rglob("doomed"))) == 3
    machine.manage("rm", "doomed")
    assert not list(machine.home.rglob("doomed"))
    assert list(machine.home.rglob("*.png"))
    machine.manage("rm", "other")
    assert not list(machine.home.rglob("*.png"))


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node[0], node[1]
            yield from elements(node[2:])


PIECES = [*"[]()<>!*`|-#\n :", "```", "img", "javascript:", "data:", "http://x", "<script>", "1. ", "&#106;"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_markdown_never_yields_anything_that_loads_or_runs(text):
    for tag, attributes in elements(render(f"{text} ![a]({text}) [b]({text})")):
        assert tag not in ("img", "script", "")
        assert attributes.keys() <= {"href", "title", "class", "start"}
        assert attributes.get("href", "http://").startswith("http://")
