"""The protocols through the installed `ask`."""

import json

import pytest
from support import wire
from support.llm import CHAT, MESSAGES, PROTOCOLS, RESPONSES, chunk, sse
from support.machine import KEY
from support.model import Cut, Fail, Pause, Raw, Think, call, says


def use(machine, model, protocol):
    route = {"api": protocol, "baseURL": model.url, "apiKeyEnv": "DEEPSEEK_API_KEY", "models": [{"id": "m"}]}
    machine.configure(provider="acme", model="m", providers={"acme": route})


def test_a_bad_key_is_one_line_on_stderr(machine, model):
    model.script(Fail(401, f"Your api key {KEY} is invalid"))
    result = machine.ask("--quiet", "hi")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert "dsh-ask login deepseek" in result.stderr and KEY not in result.stderr


def test_text_that_arrives_a_byte_at_a_time_is_exact(machine, model):
    body = b"".join(wire.render("", says("平台", " 😀")))
    model.script(says(*(part for byte in body for part in (Raw(bytes([byte])), Pause(0.002 * (byte > 127))))))
    assert machine.ask("hi").stdout.rstrip("\n") == "平台 😀"


def test_a_cut_answer_fails_and_can_be_continued(machine, model):
    model.script(says("First half", Cut()))
    result = machine.ask("hi")
    assert result.returncode == 1 and "First half" in result.stdout and "ask -c continue" in result.stderr
    assert machine.ask("continue").returncode == 0
    assert "First half" in model.requests[1].text


@pytest.mark.parametrize(
    ("protocol", "opaque"), [(CHAT, "I should look"), (RESPONSES, "sealed-"), (MESSAGES, "signed-")]
)
def test_reasoning_goes_back_unchanged_from_a_new_process(machine, model, protocol, opaque):
    use(machine, model, protocol)
    model.script(
        says(Think("I should look"), call("glob", pattern="*")),
        says(Think("I should look no more"), "Empty."),
    )
    assert machine.ask("what is here").returncode == machine.ask("sure?").returncode == 0
    _, during, resumed = model.requests
    if protocol == MESSAGES:  # The marker moves on to the newest block.
        del during.messages[-1]["content"][-1]["cache_control"]
    assert resumed.messages[: len(during.messages)] == during.messages
    assert (during.text.count(opaque), resumed.text.count(opaque)) == (1, 2)


def test_geminis_signature_survives_a_new_process(machine, model):
    use(machine, model, CHAT)
    signed = {
        "id": "function-call-1",
        "type": "function",
        "function": {"name": "glob", "arguments": json.dumps({"pattern": "*"})},
        "extra_content": {"google": {"thought_signature": "Cq8BAb4+9vs/eyJhbGciOi" * 9}},
    }
    model.script(Raw(sse(chunk("stop", tool_calls=[signed]), "[DONE]")))
    assert machine.ask("what is here").returncode == machine.ask("sure?").returncode == 0
    assert [each["tool_calls"] for each in model.requests[-1].messages if "tool_calls" in each] == [[signed]]


def test_one_session_moves_through_every_protocol(machine, model):
    for number, protocol in enumerate(PROTOCOLS):
        use(machine, model, protocol)
        model.script(says(Think("hm"), call("glob", pattern=f"pattern{number}")), f"answer {number}")
        assert machine.ask("go on").stdout.strip() == f"answer {number}"
        assert all(f"pattern{each}" in model.requests[-1].text for each in range(number + 1))


@pytest.mark.parametrize("remark", [(), ("Writing it.",)])
def test_an_aborted_reply_fails_by_name_and_its_calls_do_not_run(machine, model, remark):
    model.script(says(*remark, call("write", file_path="a", content="x"), finish="abort"))
    result = machine.ask("hi")
    assert result.returncode == 1 and "abort" in result.stderr
    assert not (machine.project / "a").exists()
