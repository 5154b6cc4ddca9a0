"""Retries, failures and cancellation, against a server on loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.llm import CHAT, MESSAGES, PROTOCOLS, chunk, complete, logged, request_for, route_to, said, sse
from support.machine import KEY, wait_until
from support.model import Cut, Fail, Pause, Raw, Think, says

from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.errors import Cancelled, ContextOverflow, ProviderError
from dsh_ask.core.events import Status, TextDelta
from dsh_ask.core.messages import Text
from dsh_ask.core.routes import Compat, Price
from dsh_ask.llm.client import Client
from dsh_ask.llm.failures import from_response


@pytest.fixture
def stall():
    release = threading.Event()
    yield Pause(release)
    release.set()


def relayed(raw):
    """Another provider's error, as OpenRouter passes it on."""
    return json.dumps({"error": {"message": "Error", "metadata": {"raw": raw}}}).encode()


class Timekeeper(Cancellation):
    def __init__(self):
        super().__init__()
        self.sleeps = []

    def sleep(self, seconds):
        self.sleeps.append(seconds)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_requests_share_one_connection_and_carry_the_key(model, protocol):
    client = Client()
    compat = Compat(session_header="x-session")
    route = route_to(
        f"{model.url}/v1/?api=2", protocol, price=Price(1, 10), compat=compat, headers={"X-A": "b"}
    )
    model.script(Fail(503))
    for _ in range(3):
        assert complete(route, request_for(session="会"), client=client).cost == pytest.approx(0.0002)
    assert len({request.port for request in model.requests}) == 1
    request = model.requests[-1]
    assert request.path.startswith("/v1/") and request.path.endswith("s?api=2") and "//" not in request.path
    name, value = ("x-api-key", KEY) if protocol == MESSAGES else ("authorization", f"Bearer {KEY}")
    assert request.headers.items() >= {name: value, "x-a": "b", "x-session": "%E4%BC%9A"}.items()


def test_sixteen_agents_ask_at_once(model):
    everyone = threading.Barrier(16, timeout=60)

    def echo(request):
        everyone.wait()
        return request.messages[-1]["content"]

    model.respond, client = echo, Client()
    questions = [f"q{number}" for number in range(32)]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(
            lambda text: complete(route_to(model.url), request_for(text), client=client), questions
        )
        assert [reply.content[0].text for reply in replies] == questions
    assert len({request.port for request in model.requests}) == 16


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("trouble", [Fail(408), Fail(429), Fail(500), Fail(529), says(Think("hm"), Cut())])
def test_passing_trouble_is_retried(model, protocol, trouble):
    model.script(trouble, "fine")
    events = []
    assert complete(route_to(model.url, protocol), events=events).content == [Text("fine")]
    assert [event.state for event in events if isinstance(event, Status)] == ["retrying"]
    assert model.requests[0].body == model.requests[1].body


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (Fail(400), "refused the request"),
        (Fail(401), "dsh-ask login acme"),
        (Fail(402), "no credit"),
        (Fail(403), "denied access"),
        (Fail(404), "base URL"),
        (Fail(422), "refused the request"),
        (Fail(429, "insufficient_quota"), "no credit"),
        (Fail(429, headers={"Retry-After": 3600}), "3600 s"),
        (Fail(500, "tools param requires --jinja flag"), "--no-tools"),
    ],
)
def test_lasting_trouble_is_explained_at_once(model, refusal, advice):
    model.script(refusal)
    with pytest.raises(ProviderError, match=advice) as caught:
        complete(route_to(model.url))
    assert refusal.message in str(caught.value) and len(model.requests) == 1


def test_waits_obey_the_server_or_else_grow_and_end(model):
    model.script(
        Fail(429, headers={"Retry-After": 7}), Fail(429, headers={"Retry-After": 0}), *[Fail(503)] * 9
    )
    clock = Timekeeper()
    with pytest.raises(ProviderError, match="HTTP 503"):
        complete(route_to(model.url, retries=4), cancellation=clock)
    assert clock.sleeps[:2] == [7, 0] and 0 < clock.sleeps[2] < clock.sleeps[3] and len(model.requests) == 5


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_answer_that_has_begun_is_never_repeated(model, protocol):
    model.script(says("half", Cut()))
    events = []
    with pytest.raises(ProviderError, match=r"cut short.*ask -c continue"):
        complete(route_to(model.url, protocol), events=events)
    assert said(events, TextDelta) == "half" and len(model.requests) == 1


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8 tokens",
        "Prompt is too long",
        "The input token count (9) exceeds the maximum",
        "request exceeds the available context size",
        "Range of input length should be [1, 8]",
        "Prompt too long",
        "Prompt exceeds max length",
        "prompt too long; exceeded max context length by 9 tokens",
        "invalid params, context window exceeds limit",
        "This model's maximum prompt length is 8 but the request contains 9 tokens",
        "Please reduce the length of the messages or completion",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "The input (9 tokens) is longer than the model's context length (8 tokens).",
        "Input is too long for requested model.",
        "prompt token count of 9 exceeds the limit of 8",
        "Input length 9 exceeds the maximum allowed input length of 8 tokens",
        "Input tokens exceed the configured limit of 8 tokens",
        "Prompt has 9 tokens, but the configured context size is 8 tokens",
        "Your input exceeds the context window of this model",
        "input length and `max_tokens` exceed context limit: 7 + 2 > 8",
        "Your request exceeded model token limit: 8",
        "context_length_exceeded",
        "model_context_window_exceeded",
    ],
)
def test_overflow_has_its_own_error(model, message):
    model.script(Fail(400, message))
    with pytest.raises(ContextOverflow):
        complete(route_to(model.url))


@pytest.mark.parametrize(
    ("status", "body", "kind", "detail"),
    [
        (400, b'[{"error": {"message": "API key not valid"}}]', "key", "HTTP 400: API key not valid"),
        (
            429,
            b'{"message": "input token count per minute"}',
            "rate_limit",
            "HTTP 429: input token count per minute",
        ),
        (502, b"<html><h1>Bad gateway</h1></html>", "server", "HTTP 502"),
        (404, b"no route", "not_found", "HTTP 404: no route"),
        (413, b"", "overflow", "HTTP 413"),
        (400, b"Too many tokens, please wait", "rate_limit", "HTTP 400: Too many tokens, please wait"),
        (400, b"Token limit exceeded (TPM)", "rate_limit", "HTTP 400: Token limit exceeded (TPM)"),
        (400, b"max_tokens exceeds the limit of 8", "refused", "HTTP 400: max_tokens exceeds the limit of 8"),
        (
            400,
            relayed('{"error": {"message": "Prompt too long"}}'),
            "overflow",
            "HTTP 400: Error: Prompt too long",
        ),
        (400, relayed({"message": "bad schema"}), "refused", "HTTP 400: Error: bad schema"),
        (502, relayed("<html>Bad gateway</html>"), "server", "HTTP 502: Error"),
        (429, relayed("busy upstream"), "rate_limit", "HTTP 429: Error: busy upstream"),
    ],
)
def test_error_bodies_of_every_shape(status, body, kind, detail):
    failure = from_response(status, body)
    assert (failure.kind, failure.detail) == (kind, detail)


def test_refused_signatures_are_dropped_for_good(model):
    route = route_to(model.url, MESSAGES)
    model.script(
        says(Think("old"), "a"), Fail(400, "bound to a different conversation"), says(Think("new"), "b")
    )
    history = ["one"]
    for question in ("two", "three", "four"):
        history += [logged(route, complete(route, request_for(*history))), question]
    assert ['"old"' in request.text for request in model.requests] == [False, True, False, False]
    assert '"new"' in model.requests[-1].text


def test_user_messages_are_joined_for_a_template_that_insists(model):
    model.script(Fail(500, "Conversation roles must alternate user/assistant"))
    complete(route_to(model.url), request_for("context", "question"))
    assert model.requests[1].messages[1:] == [{"role": "user", "content": "context\n\nquestion"}]


@pytest.mark.slow
def test_the_timeout_is_for_silence_not_for_the_whole(model, stall):
    model.script(says(*[Raw(b": keep-alive\n\n"), Pause(0.1)] * 25, "late"), says(stall), says(stall))
    events = []
    assert complete(route_to(model.url, idle_timeout=2), events=events).content == [Text("late")]
    assert events[0] == Status("queued")
    with pytest.raises(ProviderError, match="sent nothing"):
        complete(route_to(model.url, idle_timeout=0.2))


def test_a_whole_reply_stands_whatever_the_server_does_next(model, stall):
    answer = chunk("stop", content="a")
    model.script(says(Raw(sse(answer, "[DONE]")), stall), says(Raw(sse(answer)), Cut()))
    for _ in range(2):
        assert complete(route_to(model.url, idle_timeout=600)).content == [Text("a")]
    assert not stall.until.is_set() and len(model.requests) == 2


@pytest.mark.parametrize("is_backing_off", [False, True])
def test_cancellation_ends_any_wait_and_the_client_stays_usable(model, stall, is_backing_off):
    model.script(Fail(429, headers={"Retry-After": 100}) if is_backing_off else says("a", stall))
    client, cancellation, events = Client(), Cancellation(), []
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(
            complete, route_to(model.url), client=client, events=events, cancellation=cancellation
        )
        wait_until(lambda: events)
        cancellation.request()
        assert isinstance(asking.exception(timeout=20), Cancelled)
    assert complete(route_to(model.url), client=client).content == [Text("ok")]


def test_an_echoed_key_and_control_characters_stay_out_of_errors(model):
    model.script(Fail(401, f"{'x' * 385} {KEY}\n\x1b[2J"), Fail(401, f"bad\x1b[2J\n{KEY}"))
    for _ in range(2):
        with pytest.raises(ProviderError, match=r"\*\*\*") as caught:
            complete(route_to(model.url))
        assert KEY[:4] not in str(caught.value) and str(caught.value).isprintable()


def test_a_line_break_in_a_key_adds_no_header(model):
    complete(route_to(model.url, api_key=f" {KEY}\r\n"))
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
    with pytest.raises(ProviderError, match="line break") as caught:
        complete(route_to(model.url, api_key=f"{KEY}\r\nx-extra: 1"))
    assert KEY not in str(caught.value) and len(model.requests) == 1


def test_a_redirect_is_named_and_not_followed(model):
    model.script(Fail(307, headers={"Location": f"{model.url}/elsewhere"}))
    with pytest.raises(ProviderError, match="/elsewhere"):
        complete(route_to(model.url))
    assert len(model.requests) == 1


@pytest.mark.parametrize("url", ["", "127.0.0.1/v1", "ftp://127.0.0.1", "http://[", "http://127.0.0.1:port"])
def test_a_bad_base_url_fails_the_request_and_not_the_opening(url):
    client = Client()
    client.connect(route_to(url))
    with pytest.raises(ProviderError, match="base URL of acme is not valid"):
        complete(route_to(url), client=client)


@pytest.mark.parametrize("protocol", [CHAT, MESSAGES])
def test_listing_models(model, protocol):
    model.listed_models = [{"id": "a", "context_window": 5}]
    assert Client().list_models(route_to(model.url, protocol)) == model.listed_models
    model.listed_models = "nonsense"
    with pytest.raises(ProviderError, match="base URL"):
        Client().list_models(route_to(model.url, protocol))


def test_the_debug_log_has_every_attempt_and_no_credential(model, debug, tmp_path):
    url = model.url.replace("//", "//me:hunter2@") + "/v1?token=in-the-query"
    model.script(Fail(503, f"busy {KEY}"), says(Think("half a thought"), Cut()), "fine")
    complete(route_to(url, headers={"X-Auth": "in-a-header"}), request_for("why"), debug=debug)
    log = (tmp_path / "debug.log").read_text()
    assert log.count(f"request: POST {model.url}/v1/chat/completions\n") == log.count('"content":"why"') == 3
    assert 'response: HTTP 503\n{"error": {"message": "busy ***"}}' in log
    assert log.count("response: HTTP 200") == 2 and "half a thought" in log and '"content": "fine"' in log
    assert not any(secret in log for secret in (KEY, "hunter2", "in-the-query", "in-a-header"))
