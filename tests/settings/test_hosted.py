"""What hosted providers need on the first day: the right address, key and request."""

import time

import pytest
from support.machine import KEY
from support.model import Fail, Think, call, says

from dsh_ask.core.errors import AskError
from dsh_ask.core.messages import Usage
from dsh_ask.llm.failures import from_error
from dsh_ask.llm.pricing import cost_of
from dsh_ask.settings import Choice

UNVERIFIED = "Your organization must be verified to generate reasoning summaries."


@pytest.fixture
def openai(machine, model):
    machine.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": model.url}
    machine.configure(provider="openai", effort="low")


def test_a_refused_summary_is_dropped_and_not_asked_for_again(machine, model, openai):
    model.respond = lambda request: Fail(400, UNVERIFIED) if "summary" in request.body["reasoning"] else "ok"
    assert [machine.ask("hi").stdout for _ in range(2)] == ["ok\n"] * 2
    assert [request.body["reasoning"] for request in model.requests[1:]] == [{"effort": "low"}] * 2


def test_a_gateway_without_responses_gets_chat_completions(machine, model, openai):
    model.respond = lambda request: Fail(404)
    assert machine.ask("hi").returncode == 1
    model.respond = lambda request: Fail(404) if request.path == "/responses" else "ok"
    assert [machine.ask("hi").stdout for _ in range(2)] == ["ok\n"] * 2
    assert [request.path for request in model.requests].count("/responses") == 2
    assert model.requests[-1].body["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("name", "variable", "url"),
    [
        ("moonshotai-cn", "MOONSHOT_API_KEY", "https://api.moonshot.cn/v1"),
        ("KIMI-CN", "MOONSHOT_API_KEY", "https://api.moonshot.cn/v1"),
        ("zai", "ZAI_API_KEY", "https://api.z.ai/api/coding/paas/v4"),
        ("zai-coding-cn", "ZAI_CODING_CN_API_KEY", "https://open.bigmodel.cn/api/coding/paas/v4"),
        ("qwen-cn", "DASHSCOPE_API_KEY", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    ],
)
def test_a_key_goes_only_to_the_region_that_was_chosen(inside, load, monkeypatch, name, variable, url):
    monkeypatch.setenv(variable, KEY)
    route = load().route(Choice(name))
    assert (route.base_url, route.api_key, route.price) == (url, KEY, None)
    assert len(load().usable_providers()) == len({each.api_key_env for each in load().usable_providers()})
    inside.configure(provider=route.provider)
    assert [each.id for each in load().usable_providers() if each.api_key_env == variable] == [route.provider]


def test_anthropics_token_is_sent_as_a_bearer(machine, model):
    env = {"ANTHROPIC_AUTH_TOKEN": "tok-12345678", "ANTHROPIC_BASE_URL": model.url, "DEEPSEEK_API_KEY": None}
    machine.ask("hi", env=env)
    machine.ask("hi", env=env | {"ANTHROPIC_API_KEY": KEY})
    sent = [(each.headers.get("authorization"), each.headers.get("x-api-key")) for each in model.requests]
    assert sent == [("Bearer tok-12345678", None), (None, KEY)]


def test_googles_other_variable_and_azures_endpoint(load, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "google-key")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    with pytest.raises(AskError, match="Set AZURE_OPENAI_ENDPOINT"):
        load().route(Choice("azure"))
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    assert load().route(Choice("gemini")).api_key == "google-key"
    assert {"google-key", "azure-key"} <= load().secret_values()
    route = load().route(Choice("azure", "my-deployment"))
    assert (route.base_url, route.model) == ("https://mine.openai.azure.com/openai/v1", "my-deployment")


def test_a_route_of_the_users_own_comes_before_a_key_that_lies_about(inside, load, monkeypatch, model):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    assert load().route(Choice()).provider == "groq"
    monkeypatch.setenv("GW_KEY", KEY)
    inside.configure(providers={"gw": {"baseURL": model.url, "apiKeyEnv": "GW_KEY", "models": [{"id": "m"}]}})
    assert load().route(Choice()).provider == "gw"


@pytest.mark.parametrize(("name", "markers"), [("anthropic/claude-sonnet-5.5", 2), ("openai/gpt-6-luna", 0)])
def test_claude_through_openrouter_is_marked_for_the_cache(machine, model, name, markers):
    machine.configure(providers={"openrouter": {"baseURL": model.url}}, provider="openrouter", model=name)
    model.script(call("glob", pattern="*"))
    machine.ask("hi", env={"OPENROUTER_API_KEY": KEY})
    assert [request.text.count("cache_control") for request in model.requests] == [markers] * 2
    assert model.requests[0].headers["x-session-id"]


def test_limits_are_read_as_their_vendors_mean_them():
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41s"}
    gemini = from_error([{"error": {"code": 429, "message": "Quota exceeded", "details": [wait]}}], 429)
    assert (gemini.kind, gemini.retry_after) == ("rate_limit", 41)
    for message, kind in [
        ("Allocated quota exceeded, please increase your quota limit.", "rate_limit"),
        ("Free allocated quota exceeded.", "balance"),
        ("You exceeded your current quota.", "balance"),
    ]:
        assert from_error({"error": {"code": "insufficient_quota", "message": message}}, 429).kind == kind


def test_a_long_prompt_pays_its_tier_on_every_token(inside, load):
    price = {"input": 1, "output": 2, "tiers": [{"above": 1000, "input": 5, "output": 10}]}
    inside.configure(
        providers={"gw": {"baseURL": "http://127.0.0.1:1", "models": [{"id": "m", "price": price}]}}
    )
    route = load().route(Choice("gw"))
    costs = [cost_of(Usage(tokens, 100, 500), route, time.gmtime()) for tokens in (500, 501)]
    assert costs == pytest.approx([1200 / 1e6, 6005 / 1e6])


def test_the_list_puts_what_works_first_and_calls_nothing_else_ready(machine, model, gateway):
    model.pages["/models"] = Fail(401, "bad key")
    gateway.pages["/unlisted/models"] = Fail(404)
    routes = {
        "llamacpp": {"baseURL": "http://127.0.0.1:1/v1"},
        "quiet": {"baseURL": f"{gateway.url}/unlisted", "models": [{"id": "m"}]},
        "gw": {"baseURL": gateway.url, "models": [{"id": "m"}]},
    }
    machine.configure(providers=routes)
    lines = [line.split(" · ") for line in machine.ask("--provider").stdout.splitlines() if " · " in line]
    states = [(name, state.split()[0]) for name, _, state in lines if name != "local"]
    assert states[:4] == [("quiet", "set"), ("gw", "ready"), ("deepseek", "not"), ("llamacpp", "not")]
    assert "ready" not in dict(states[4:]).values()


def test_login_keeps_the_old_key_if_the_new_one_is_rejected(machine, model):
    stored = machine.home / "ask/credentials.json"
    assert "accepts" in machine.manage("login", "deepseek", stdin="sk-first").stdout
    model.pages["/models"] = Fail(401, "no such key: sk-second")
    refused = machine.manage("login", "deepseek", stdin="sk-second")
    assert (refused.returncode, "sk-second" in refused.stderr + stored.read_text()) == (1, False)
    offline = machine.manage(
        "login", "deepseek", stdin="sk-third", env={"DEEPSEEK_BASE_URL": "http://127.0.0.1:1"}
    )
    assert "could not be checked" in offline.stdout
    assert "sk-third" in stored.read_text()


def verdicts(result):
    return [line.partition(": ")[2].partition(" · ")[0] for line in result.stdout.splitlines()[3:]]


def test_the_live_check_reports_what_works(machine, model):
    model.script(
        says(Think("Easy."), "one ", "two"),
        says(Think("A call."), call("get_code")),
        lambda request: says(request.results[0], cached_tokens=64),
    )
    result = machine.manage("doctor", "--live")
    assert (result.returncode, verdicts(result)) == (0, ["works"] * 5)
    assert "A call." in model.requests[-1].text


def test_the_live_check_reports_a_limit_without_waiting_it_out(machine, model):
    model.script(Fail(429, "Slow down", {"retry-after": 1}))
    result = machine.manage("doctor", "--live")
    assert (verdicts(result), len(model.requests)) == (["FAILS"], 1) and "Slow down" in result.stdout


def test_the_live_check_reports_what_fails_and_no_secret(machine, model):
    model.script(
        "one", says(Think("A call."), call("get_code")), Fail(400, f"{KEY} and Zq1-other77 are wrong")
    )
    result = machine.manage("doctor", "--live", env={"DB_PASSWORD": "Zq1-other77"})
    assert (result.returncode, verdicts(result)) == (1, ["not seen", "FAILS", "FAILS", "not seen", "works"])
    assert not any(secret in result.stdout for secret in (KEY, "Zq1"))
