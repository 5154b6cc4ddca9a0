"""What a small model is offered, and how the embedded one's calls are written and read."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.machine import missing
from support.model import call, says

from dsh_ask import ask
from dsh_ask.core.messages import Message, Source, Text, ToolCall, ToolSpec, user_message
from dsh_ask.core.routes import Request
from dsh_ask.llm import embedded
from dsh_ask.llm.embedded import engine, files, looks, prompt
from dsh_ask.llm.embedded.messages import Finished, Words

READ = ToolSpec("read", "Read a file.", {"properties": {"file_path": {}}, "required": ["file_path"]})
CALL = '{"tool": "read", "arguments": {"file_path": "笔记.txt"}}'
STEP = [
    Message("assistant", Source("model"), [ToolCall("1", "read", '{"file_path":"笔记.txt"}')]),
    Message("tool", Source("tool"), [Text("Buy milk.")], tool_call_id="1"),
]


@pytest.fixture
def serve(inside, model):
    def serve(**keys):
        route = {"baseURL": model.url, "models": [{"id": "m", **keys}]}
        inside.configure(providers={"mine": route}, provider="mine", model="m")

    return serve


@pytest.mark.parametrize(
    ("keys", "is_small"),
    [
        ({"contextWindow": 8192}, True),
        ({"contextWindow": 8193}, False),
        ({"contextWindow": 8192, "small": False}, False),
        ({"small": True}, True),
    ],
)
def test_a_small_model_gets_a_short_prompt_and_tools_that_only_look(serve, model, keys, is_small):
    serve(**keys)
    ask("hi")
    (request,) = model.requests
    assert (sorted(request.tool_names) == ["glob", "read", "search"]) is is_small
    assert ("search" in request.tool_names) is is_small
    assert (len(json.dumps(request.body)) < 1800) is is_small


def test_a_small_model_cannot_call_what_it_was_not_offered(serve, inside, model):
    serve(small=True)
    model.script(says(call("write", file_path="new.txt", content="x")), says("Done."))
    ask("hi", permission="danger-full-access")
    assert len(model.requests) == 2 and not (inside.project / "new.txt").exists()


@pytest.mark.parametrize("name", ["notes.txt", "docs/notes", "elsewhere/notes.txt"])
def test_a_small_model_may_leave_out_a_files_folder(serve, inside, model, name):
    serve(small=True)
    (inside.project / "docs").mkdir()
    (inside.project / "docs/notes.txt").write_text("Buy milk.\n" * 1000)
    model.script(says(call("read", file_path=name)), says("Milk."))
    ask("hi")
    result = model.requests[-1].results[-1]
    assert "Buy milk." in result and "docs/notes.txt" in result and len(result) < 2400


def test_a_small_model_reads_the_part_of_a_long_file_that_was_asked_about(serve, inside, model):
    serve(small=True)
    filler = "Nothing happened.\n" * 500
    (inside.project / "diary.txt").write_text(f"My diary\n{filler}We planted a walnut.\n{filler}")
    model.script(call("read", file_path="diary.txt"), "A walnut.")
    ask("what did we plant?")
    result = model.requests[-1].results[-1]
    assert result.startswith("My diary") and "walnut" in result and len(result) < 1300


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ("what is MAX_RETRIES set to?", "In src/net.py:\nMAX_RETRIES = 7"),
        ('who "retried" OR (NOT', "In "),
        ("what is this project for?", "In README.md:\nA kettle."),
        ("does no_such_name retry", "No matches."),
        ("db_password", "In src/db.ini:\nDB_PASSWORD=[secret"),
        ("mmTk9 password", "No matches."),
        ("only_ignored only_outside", "No matches."),
    ],
)
def test_search_puts_a_definition_first_and_shows_only_what_may_be_seen(serve, inside, model, query, start):
    serve(small=True)
    contents = {
        "README.md": "A kettle.",
        ".gitignore": "*.log",
        "run.log": "only_ignored",
        "../outside": "only_outside",
        "src/net.py": "MAX_RETRIES = 7",
        "src/use.py": "retry(MAX_RETRIES)",
        "src/db.ini": "DB_PASSWORD=zq8Xv31mmTk9_pw77",
        "tests/net.py": "MAX_RETRIES = 1",
    }
    for name, content in contents.items():
        (inside.project / name).parent.mkdir(exist_ok=True)
        (inside.project / name).write_text(content)
    (inside.project / "link").symlink_to("../outside")
    model.script(call("search", query=query), "Done.")
    ask("hi")
    assert model.requests[-1].results[-1].startswith(start)


def test_subagents_are_not_offered_a_model_that_is_not_downloaded(inside, model, monkeypatch):
    monkeypatch.setattr(embedded, "is_installed", lambda: True)
    monkeypatch.setattr(files, "original", lambda model: None)
    name = f"local/{embedded.DEFAULT_MODEL}"
    model.script(call("task_models"), call("subagent", description="d", prompt="p", model=name), says("No."))
    ask("hi")
    listing, refusal = model.requests[-1].results
    assert "local" not in listing and "not downloaded" in refusal

    files.quantised(embedded.DEFAULT_MODEL).mkdir(parents=True)
    model.script(call("task_models", provider="local"), says("Yes."))
    ask("hi")
    assert name in model.requests[-1].results[-1]


def request(*messages):
    return Request(session="", system="Be brief.", messages=list(messages), tools=[READ])


def test_each_step_extends_the_last_and_repeats_its_call_as_written():
    question = user_message("What must I buy?")
    before, after = prompt.turns(request(question)), prompt.turns(request(question, *STEP))
    assert after[:-2] == before and after[-2] == prompt.ChatMessage("assistant", CALL)
    assert "Buy milk." in after[-1].content
    assert not any("search" in turn.content for turn in after)


@pytest.mark.parametrize(
    ("question", "calls"),
    [
        ("what is in load_user.py?", [("read", "load_user.py")]),
        ("compare a.c, ../b.tar.gz and a.c.", [("read", "a.c"), ("read", "../b.tar.gz")]),
        ("does the Makefile use .github/ci", [("read", "Makefile"), ("read", ".github/ci")]),
        ("list src/", [("read", "src/")]),
        ("请看README.md里写了什么", [("read", "README.md")]),
        ("where is load_user called", [("search", "where is load_user called")]),
        ("what does UserStore do", [("search", "what does UserStore do")]),
        ("who is in AUTHORS", [("read", "AUTHORS")]),
        ("who calls toJSON", [("search", "who calls toJSON")]),
        ("who made JavaScript, macOS, MySQL and HTTPS", []),
        ("what is in this folder?", [("read", ".")]),
        ("What does this project do?", [("search", "What does this project do?")]),
        ("is TCP/IP in Python 3.11, e.g. at https://a.org/b.html or *.py...maybe", []),
    ],
)
def test_a_question_that_names_something_is_looked_up_without_the_model(question, calls):
    asked = replace(request(user_message(question)), tools=[READ, replace(READ, name="search")])
    assert [(each.name, *json.loads(each.arguments).values()) for each in looks.due_calls(asked)] == calls
    assert not looks.due_calls(replace(asked, tools=[]))
    assert not looks.due_calls(replace(asked, messages=[*asked.messages, *STEP]))


def test_a_due_call_is_run_before_any_model_is_loaded(machine):
    (machine.project / "notes.txt").write_text("Buy milk.")
    machine.configure(provider="local", maxSteps=1)
    if not embedded.is_installed():
        missing("the extra `local`")
    assert "Buy milk." in machine.ask("--json", "what does notes.txt say").stdout


FAILED_STEP = [STEP[0], replace(STEP[1], is_error=True)]


@pytest.mark.parametrize(
    ("messages", "allowed"),
    [
        ([user_message("what is a mutex")], ["weather"]),
        ([user_message("how do I undo my last commit")], ["weather"]),
        ([user_message("sum up a.txt"), *STEP, user_message("where is Peru")], ["weather"]),
        ([user_message("where are the tests")], ["read", "weather"]),
        ([user_message("sum up a.txt"), *STEP], ["weather"]),
        ([user_message("sum up a.txt"), *STEP, user_message("and then?")], ["read", "weather"]),
        ([user_message("sum up a.txt"), *FAILED_STEP * 2], ["read", "weather"]),
        ([user_message("sum up a.txt"), *FAILED_STEP * 3], []),
    ],
)
def test_the_model_may_look_only_while_that_can_help(messages, allowed):
    asked = replace(request(*messages), tools=[READ, replace(READ, name="weather")])
    assert [tool.name for tool in looks.allowed_tools(asked)] == allowed


@pytest.mark.parametrize(("question", "may_open"), [("give Ada as JSON", True), ("who made JSON", False)])
def test_an_answer_opens_with_a_brace_only_if_json_was_asked_for(question, may_open):
    assert prompt.grammar(request(user_message(question)), []).endswith(r"~/\{(?s:.*)/") is not may_open


@given(text=st.sampled_from([CALL, '{"name": "Ada"}', '{"to', f"Such as {CALL}"]), size=st.integers(1, 9))
def test_only_a_call_is_kept_out_of_the_answer(text, size):
    words = [Words(text[at : at + size], "") for at in range(0, len(text), size)]
    events = engine._events(iter([*words, Finished("stop", 1, 1)]), may_call=True)
    deltas = [event["choices"][0]["delta"] for event in events]
    assert "".join(delta.get("content", "") for delta in deltas) == ("" if text == CALL else text)
    assert ("tool_calls" in deltas[-1]) is (text == CALL)


def test_a_reply_that_loops_is_cut_off():
    *_, last = engine._events(itertools.repeat(Words("```\n", "")), may_call=False)
    assert last["choices"][0]["finish_reason"] == "length"
