import json
from typing import get_args

import pytest
from support.machine import KEY
from support.model import Fail, Raw, call

from dsh_ask import AskError, ask, events
from dsh_ask.core.routes import Protocol
from dsh_ask.llm.protocols import WITH_SEARCH, adapter_for

SEARCH = call("web_search", queries=["first", "second"])
PAGES = [
    {"type": "web_search_result", "url": f"https://{name}.example/", "title": name.title()}
    for name in ("other", "cited")
]
NOTES = "It is 7, says https://cited.example/"
RESULT = f"{NOTES}\n\nSources:\n- [Cited](https://cited.example/)\n- [Other](https://other.example/)"
USAGE = {"input_tokens": 1000, "output_tokens": 0}


def stream(*events):
    return Raw("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())


def over_messages(found=PAGES, *deltas):
    blocks = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": found},
        {"type": "text", "text": NOTES},
    ]
    starts = (
        {"type": "content_block_start", "index": n, "content_block": each} for n, each in enumerate(blocks)
    )
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE}
    pieces = ({"type": "content_block_delta", "index": 2, "delta": each} for each in deltas)
    return stream(*starts, *pieces, end, {"type": "message_stop"})


def over_responses():
    output = [
        {"type": "web_search_call", "action": {"type": "search", "sources": PAGES}},
        {"type": "message", "content": [{"type": "output_text", "text": NOTES, "annotations": PAGES[1:]}]},
    ]
    return stream({"type": "response.completed", "response": {"output": output, "usage": USAGE}})


def test_deepseek_searches_at_its_messages_endpoint(inside, model, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_SEARCH_BASE_URL", f"{model.url}/anthropic/v1")
    model.script(SEARCH, over_messages())
    result = ask("a private question")
    _, search, last = model.requests
    assert (search.path, search.headers["x-api-key"]) == ("/anthropic/v1/messages", KEY)
    assert search.body["tools"] == [{"type": "web_search_20250305", "name": "web_search", "max_uses": 2}]
    assert ("first\\nsecond" in search.text, "private" in search.text) == (True, False)
    assert last.results == [RESULT]
    assert result.usage.input_tokens == 1200


@pytest.mark.parametrize(
    ("api", "reply"),
    [("anthropic-messages", over_messages()), ("openai-responses", over_responses())],
    ids=["anthropic", "openai"],
)
def test_the_fee_counts_towards_the_cost_and_its_limit(inside, model, api, reply):
    models = [{"id": "m", "price": {"input": 1, "output": 0}}]
    inside.configure(
        webSearch="provider",
        provider="own",
        providers={"own": {"api": api, "baseURL": model.url, "models": models}},
    )
    seen = []
    model.script(SEARCH, reply)
    result = ask("hi", plugins=[lambda api: api.on_event(seen.append)])
    assert [each.text for each in seen if isinstance(each, events.ToolFinished)] == [RESULT]
    assert [each.cost for each in seen if isinstance(each, events.Spent)] == pytest.approx(
        [0.0001, 0.011, 0.0001]
    )
    assert result.cost == pytest.approx(0.0112)
    model.script(SEARCH, reply)
    with pytest.raises(AskError, match=r"0\.005"):
        ask("hi", max_cost=0.005)


def test_a_page_that_is_cited_apart_from_the_text_comes_first(inside, model):
    inside.configure(webSearch="provider")
    pages = [{"url": f"https://{number}.example/"} for number in range(20)]
    citation = pages[-1] | {"title": "Last", "cited_text": "Seven"}
    model.script(SEARCH, over_messages(pages, {"type": "citations_delta", "citation": citation}))
    seen = []
    ask("hi", plugins=[lambda api: api.on_event(seen.append)])
    assert (
        "Sources:\n- [Last](https://19.example/) Seven\n- https://0.example/\n"
        in model.requests[-1].results[0]
    )
    assert [each.summary for each in seen if isinstance(each, events.ToolStarted)] == ["first, second"]


def test_a_failed_search_is_a_result_and_not_an_answer_from_memory(inside, model):
    inside.configure(webSearch="provider")
    failed = over_messages({"type": "web_search_tool_result_error", "error_code": "unavailable"})
    model.script(SEARCH, failed, SEARCH, Fail(400, "not enabled"), call("web_search", queries=[" "]))
    assert ask("hi").text == "ok"
    unsearched, refused, empty = model.requests[-1].results
    assert ("no search" in unsearched, "not enabled" in refused, empty) == (
        True,
        True,
        "Give 1 to 4 queries.",
    )


def test_it_is_offered_only_where_it_can_work(inside, model, monkeypatch):
    def is_offered(**config):
        inside.configure(**config)
        ask("hi")
        return "web_search" in model.requests[-1].tool_names

    assert not is_offered()
    monkeypatch.setattr("dsh_ask.plugins.web._HOSTS_WITH_SEARCH", ["127.0.0.1"])
    assert is_offered()
    assert not is_offered(webSearch="off")
    chat = {"own": {"baseURL": model.url, "models": [{"id": "m"}]}}
    assert not is_offered(webSearch="provider", provider="own", providers=chat)
    assert is_offered(webSearch="https://searx.example")
    with pytest.raises(AskError, match="webSearch must be"):
        is_offered(webSearch="searx.example")


def test_searxng(inside, model, site):
    hit = {"url": "https://a.example/", "title": "A", "content": "About\n a", "publishedDate": None}
    site.serve("/searx/search", json.dumps({"results": [hit]}))
    inside.configure(webSearch=f"http://{site.host}/searx/")
    model.script(call("web_search", queries=["a & b", "!! 中"]))
    ask("hi")
    assert model.requests[-1].results == ["Sources:\n- [A](https://a.example/) About a"]
    assert [path.partition("?")[2] for _, path in site.hits] == [
        "q=a+%26+b&format=json",
        "q=%22%21%21%22+%E4%B8%AD&format=json",
    ]
    site.serve("/searx/search", "<h1>Forbidden</h1>", status=403)
    model.script(SEARCH)
    ask("hi")
    assert "search.formats" in model.requests[-1].results[0]


def test_the_list_of_protocols_with_search_agrees_with_their_adapters():
    assert set(WITH_SEARCH) == {each for each in get_args(Protocol) if adapter_for(each).search_fields}
