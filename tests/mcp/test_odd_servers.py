"""Servers as they really are: loose with the protocol, and large."""

import json
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from support.model import Fail, call, says

from dsh_ask import ask

RAW = Path(__file__).with_name("raw_server.py")


def tool(name, description="", **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "inputSchema": schema}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def serve(inside, monkeypatch):
    monkeypatch.setattr("dsh_ask.plugins.mcp.tools._PATIENCE_SECONDS", 120)

    def configure(tools, names=("raw",), **more):
        listing = inside.user_home / "tools.json"
        listing.write_text(json.dumps(tools))
        entry = {"command": sys.executable, "args": [str(RAW), str(listing)], "allow": True} | more
        inside.configure(mcpServers=dict.fromkeys(names, entry))

    return configure


def offered(request):
    return [name for name in request.tool_names if name.startswith("mcp")]


@pytest.mark.slow
def test_odd_tools_are_mended_or_named(inside, serve, model):
    odd = [
        {"name": "bare"},
        {"name": "empty", "inputSchema": {}, "description": 7, "annotations": [], "outputSchema": "x"},
        {"title": "nameless"},
    ]
    serve([tool("good"), tool("unwanted"), *odd], excludeTools=["unwanted"])
    ask("hi")
    assert offered(model.requests[0]) == ["mcp__raw__bare", "mcp__raw__empty", "mcp__raw__good"]
    assert "nameless" in inside.manage("mcp").stdout


def test_results_keep_their_text_and_their_data_once(serve, model):
    serve([tool("look") | {"outputSchema": {"type": "object", "required": ["title"]}}])
    results = {
        'Two found.\n{"ids":[7,8]}': {"content": [text("Two found.")], "structuredContent": {"ids": [7, 8]}},
        '{"a": 1, "b": 2}': {"content": [text('{"a": 1, "b": 2}')], "structuredContent": {"a": 1, "b": 2}},
        "12": {"content": [text("12")], "structuredContent": {"result": "12"}},
        '{"result":[1]}': {"structuredContent": [1]},
        "good\n[malformed content: {'type': 'chart'}]": {"content": [text("good"), {"type": "chart"}]},
        "a,b": {"content": [{"type": "resource", "resource": {"uri": "file:///t.csv", "blob": "YSxi"}}]},
    }
    model.script(says(*(call("mcp__raw__look", result=result) for result in results.values())))
    ask("hi")
    assert model.requests[-1].results == list(results)


def test_a_long_result_goes_on_through_recall(serve, model):
    serve([tool("look")])
    rows = "\n".join(f"row {number}" for number in range(10_000))
    model.script(call("mcp__raw__look", result={"content": [text(rows)]}))
    ask("hi")
    page, _, marker = model.requests[-1].results[0].rpartition("\n")
    assert rows.startswith(f"{page}\n")
    assert "recall" in marker


@pytest.mark.parametrize(
    "words", ["Invalid schema for function 'mcp__raw__odd'", "tools.{}.input_schema: bad"]
)
def test_a_tool_that_the_provider_refuses_is_left_out_by_name(inside, serve, model, words):
    def respond(request):
        if "mcp__raw__odd" in request.tool_names:
            return Fail(400, words.format(request.tool_names.index("mcp__raw__odd")))
        return "answered"

    serve([tool("good"), tool("odd")])
    model.respond = respond
    assert ask("hi").text == "answered"
    assert offered(model.requests[-1]) == ["mcp__raw__good"]
    assert "without the tool mcp__raw__odd" in inside.ask("again").stderr


def test_a_refusal_of_a_built_in_tool_is_an_error(machine, model):
    model.respond = lambda request: Fail(400, "tools.0.input_schema: bad")
    assert (machine.ask("hi").returncode, len(model.requests)) == (1, 1)


LARGE = [
    tool(f"{verb}_{thing}", f"{verb.title()} a {thing}. {'Details. ' * 40}", ids={"type": "array"})
    for verb in ("create", "delete", "get", "list", "update")
    for thing in ("invoice", "issue", "label", "milestone", "release", "webhook")
]


@pytest.mark.slow
def test_large_servers_are_loaded_on_demand_and_the_prefix_holds(serve, model):
    ask("hi")
    serve(LARGE, [f"service{number}" for number in range(10)])
    name = "mcp__service3__list_invoice"
    model.script(
        call("mcp_search", query="list invoices on service3"),
        call("mcp_call", name=name, arguments='{"ids": "[1]"}'),
        call(name, ids=[2]),
        call("mcp_call", name="bash", arguments={"command": "true"}),
    )
    seen = []
    ask("hi", plugins=[lambda api: api.before_tool(lambda context: seen.append(context.name))])
    plain, *requests = model.requests
    assert offered(requests[0]) == ["mcp_search", "mcp_call"]
    assert requests[0].size - plain.size < 2000
    for earlier, later in pairwise(requests):
        assert later.body["tools"] == earlier.body["tools"]
        assert later.messages[: len(earlier.messages)] == earlier.messages
    found, forwarded, direct, refused = requests[-1].results
    assert json.loads(found.partition("\n")[0])["name"] == name
    assert (forwarded, direct, refused[:7]) == ('{"ids": [1]}', '{"ids": [2]}', "Not run")
    assert seen == ["mcp_search", name, name, "mcp_call"]


def test_a_tool_can_be_named_as_the_overview_names_it(serve, model):
    serve(LARGE)
    model.script(
        call("mcp_search", query="get_issue"),
        call("mcp_call", name="get_issue", arguments={"ids": [1]}),
        call("mcp_call", name="raw.get-issue"),
    )
    ask("hi")
    found, called, mistyped = model.requests[-1].results
    assert (json.loads(found)["name"], called) == ("mcp__raw__get_issue", '{"ids": [1]}')
    assert "nearest names: mcp__raw__get_issue" in mistyped


def test_a_call_on_demand_needs_the_tools_own_approval(serve, model):
    serve(LARGE, allow=["get_issue"])
    model.script(*(call("mcp_call", name=f"mcp__raw__{verb}_issue") for verb in ("get", "delete")))
    asked = []
    ask("hi", approve=lambda approval: bool(asked.append(approval.subject)))
    assert asked == ["mcp__raw__delete_issue"]
    assert model.requests[-1].results == ["{}", "The user refused."]
