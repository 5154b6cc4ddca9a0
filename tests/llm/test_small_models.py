"""What a small model is offered, and how the embedded one's calls are written and read."""

import itertools
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.model import call, says

from dsh_ask import ask
from dsh_ask.core.messages import Message, Source, Text, ToolCall, ToolSpec, user_message
from dsh_ask.core.routes import Request
from dsh_ask.llm import embedded
from dsh_ask.llm.embedded import engine, files, prompt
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
    assert (sorted(request.tool_names) == ["glob", "grep", "read"]) is is_small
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
    assert not any("grep" in turn.content for turn in after)


def test_a_model_that_keeps_looking_has_to_answer():
    assert "read" not in prompt.grammar(request(user_message("Sum up a.txt"), *STEP), is_small=True)
    assert "read" in prompt.grammar(request(user_message("Is ab.txt like cd.txt?"), *STEP), is_small=True)
    circling = [user_message("What must I buy?"), *[STEP[0], replace(STEP[1], is_error=True)] * 3]
    assert "read" in prompt.grammar(request(*circling[:-2]), is_small=True)
    assert "read" not in prompt.grammar(request(*circling), is_small=True)
    assert "read" in prompt.grammar(request(*circling), is_small=False)
    assert "read" in prompt.grammar(request(*circling, user_message("And then?")), is_small=True)


@pytest.mark.parametrize(
    ("question", "choices"),
    [
        ("what is a mutex", ["ANSWER", "read", "grep"]),
        ("What does this project do?", ["read", "grep"]),
        ("where is load_user called", ["grep"]),
        ("what is in load_user.py", ["read"]),
        ("explain .gitignore", ["read"]),
        ("who made JavaScript", ["ANSWER", "grep"]),
    ],
)
def test_the_form_of_a_question_narrows_the_first_step(question, choices):
    both = replace(request(user_message(question)), tools=[READ, replace(READ, name="grep")])
    start = prompt.grammar(both, is_small=True).splitlines()[0]
    assert re.findall("ANSWER|read|grep", start) == choices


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
