"""The command lines that list, save and use a choice."""

import pytest
from support.terminal import Terminal


def test_bare_provider_lists_and_neither_chats_nor_saves(machine, model, files):
    model.listed_models = [
        {"id": "deepseek-v5", "effort": {"supported_levels": ["low", "ultra"], "default_level": "ultra"}},
        {"id": "text-embedding-9"},
    ]
    result = machine.ask("--provider")
    assert result.returncode == 0, result.stderr
    for provider in [
        "openai",
        "anthropic",
        "openrouter",
        "gemini",
        "qwen",
        "kimi",
        "glm",
        "opencode-go",
        "ollama",
        "llamacpp",
        "local",
    ]:
        assert f"\n{provider} · " in result.stdout
    lines = {line.split()[0]: line for line in reversed(result.stdout.splitlines()) if line}
    assert "DeepSeek V4.1 Flash" in lines["deepseek-flash"]
    assert "(default, active)" in lines["deepseek-flash"]
    assert lines["deepseek-flash"].endswith("off, low, high (default), max")
    assert lines["deepseek-v5"].endswith("low, ultra (default)")
    assert "xhigh = Extra high" in result.stdout
    assert "text-embedding-9" not in result.stdout
    assert not model.requests
    assert files.saved() is None


def test_a_terminal_gets_the_list_folded_between_ids_with_efforts_in_order(machine):
    words = machine.ask("--provider").stdout.partition("\nopenai · ")[2].split()
    with Terminal(machine, "ask", "--provider", columns=60, rows=200) as terminal:
        assert terminal.wait_for_exit() == 0
        shown = terminal.text.partition("\nopenai · ")[2]
    assert shown.partition("Save a choice")[0].split() == words[: words.index("Save")]
    assert "Efforts: minimal, low, medium, high" in shown


def test_listing_survives_a_provider_that_is_down_or_misdefined(machine, gateway):
    gateway.close()
    machine.configure(providers={"down": {"baseURL": gateway.url}, "odd": {"api": "smoke-signals"}})
    result = machine.ask("--provider")
    assert result.returncode == 0
    assert "deepseek-flash" in result.stdout
    assert "down · down · not working: Cannot reach" in result.stdout
    assert "providers.odd.api" in result.stderr


def test_provider_alone_saves_its_first_model_and_drops_the_rest(machine, model, files):
    machine.configure(provider="kimi", model="kimi-k3", effort="low", mine={"kept": [1, None]})
    result = machine.ask("--provider=deepseek")
    assert files.saved() == {"provider": "deepseek", "model": "deepseek-flash", "mine": {"kept": [1, None]}}
    assert "Provider: deepseek\nModel: deepseek-flash\nEffort: model default (high)\n" in result.stdout
    assert not model.requests


def test_provider_and_model_save_and_ask(machine, model, files):
    result = machine.ask("--provider=deepseek", "--model=deepseek-chat", "快速解释这段代码")
    assert result.stdout.strip() == "ok"
    assert result.stderr.count("deepseek-chat is no longer a current model id; using deepseek-flash") == 1
    assert model.requests[0].body["model"] == "deepseek-flash"
    assert files.saved() == {"provider": "deepseek", "model": "deepseek-flash"}


def test_model_alone_clears_the_effort(machine, model, files):
    machine.configure(model="deepseek-v4-pro", effort="max")
    result = machine.ask("--model=deepseek-chat")
    assert files.saved() == {"model": "deepseek-flash"}
    assert "Model: deepseek-flash" in result.stdout
    assert not model.requests


def test_effort_alone_keeps_the_model_and_applies_from_then_on(machine, model, files):
    machine.configure(model="deepseek-v4-pro")
    assert "Effort: high" in machine.ask("--effort=high").stdout
    assert files.saved() == {"model": "deepseek-v4-pro", "effort": "high"}
    assert not model.requests
    machine.ask("hi")
    assert model.requests[0].body["model"] == "deepseek-v4-pro"
    assert model.requests[0].body["reasoning_effort"] == "high"


def test_short_flags_save_both_and_ask(machine, model, files):
    assert machine.ask("-m", "deepseek-reasoner", "-e", "high", "审查这个设计").returncode == 0
    assert files.saved() == {"model": "deepseek-flash", "effort": "high"}
    assert model.requests[0].body["thinking"] == {"type": "enabled"}


def test_a_withdrawn_id_in_the_config_still_works(machine, model):
    machine.configure(provider="deepseek-official", model="deepseek-reasoner")
    assert "using deepseek-flash" in machine.ask("hi").stderr
    assert model.requests[0].body["model"] == "deepseek-flash"


@pytest.mark.parametrize("once", [(), ("--once",)])
@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--provider=depseek"], "Did you mean deepseek?"),
        (["--model=deepseek-v4-pr"], "Did you mean deepseek-v4-pro?"),
        (["--effort=hgih"], "Did you mean high? Valid: off, low, high, max."),
        (["--model=deepseek-flash", "--effort=medium", "--lang=en"], 'no effort "medium"'),
        (["--model=kimi-k3"], "ask --provider=kimi --model=kimi-k3"),
        (["--model=kimi/kimi-k3"], "ask --provider=kimi --model=kimi-k3"),
        (["--provider=local", "--model=nonsense"], "neither a folder nor"),
    ],
)
def test_an_invalid_choice_saves_and_asks_nothing(machine, model, files, flags, advice, once):
    machine.configure(model="deepseek-v4-pro", effort="max")
    before = files.config.read_bytes()
    result = machine.ask(*once, *flags, "hi")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert advice in result.stderr
    assert files.config.read_bytes() == before
    assert not model.requests


def test_once_follows_the_same_rules_without_saving(machine, model, files):
    machine.configure(model="deepseek-flash", effort="max")
    machine.ask("--once", "-m", "deepseek-v4-pro", "hi")
    machine.ask("--once", "-e", "off", "hi")
    first, second = (request.body for request in model.requests)
    assert first["model"] == "deepseek-v4-pro"
    assert "reasoning_effort" not in first
    assert (second["model"], second["thinking"]) == ("deepseek-flash", {"type": "disabled"})
    assert files.saved() == {"model": "deepseek-flash", "effort": "max"}


def test_a_model_that_the_provider_lists_is_valid_and_remembered(machine, model, files):
    model.listed_models = [{"id": "deepseek-v5", "effort": {"supported_levels": ["ultra"]}}]
    assert machine.ask("-m", "deepseek-v5", "-e", "ultra").returncode == 0
    model.listed_models = []
    machine.ask("hi")
    assert model.requests[0].body["reasoning_effort"] == "ultra"


def test_a_provider_can_be_saved_before_its_key(machine, files):
    result = machine.ask("--provider=anthropic")
    assert result.returncode == 0
    assert files.saved()["provider"] == "anthropic"
    assert "dsh-ask login anthropic" in result.stderr


def test_a_keyless_server_gives_its_first_model(machine, gateway, files):
    gateway.listed_models = [{"id": "qwen3:8b"}, {"id": "llama4"}]
    machine.configure(providers={"ollama": {"baseURL": f"{gateway.url}/v1"}})
    assert machine.ask("--provider=ollama", "hi").stdout.strip() == "ok"
    assert files.saved()["model"] == "qwen3:8b"
    assert "authorization" not in gateway.requests[0].headers


def test_lang_saves_and_starts_no_chat(machine, model, files):
    assert "语言：zh" in machine.ask("--lang=zh").stdout
    assert "Language: en" in machine.ask("--lang=en").stdout
    assert files.saved() == {"lang": "en"}
    assert not model.requests


def test_lang_with_help_saves_nothing(machine, files):
    assert machine.ask("--lang=en", "--help", env={"LANG": "zh_CN.UTF-8"}).stdout.startswith("Usage:")
    assert files.saved() is None


def test_lang_saves_and_asks(machine, model, files):
    assert machine.ask("--lang", "en", "Explain this code").stdout.strip() == "ok"
    assert files.saved() == {"lang": "en"}
    assert "Explain this code" in model.requests[0].text


@pytest.mark.parametrize(
    ("flag", "saved", "locale", "is_english", "has_hint"),
    [
        ("en", "zh", "zh_CN.UTF-8", True, False),
        (None, "zh", "en_US.UTF-8", False, False),
        (None, None, "en_US.UTF-8", True, False),
        (None, None, "zh_CN.UTF-8", False, False),
        (None, None, "C", False, True),
    ],
)
def test_language_order_and_the_english_hint(machine, flag, saved, locale, is_english, has_hint):
    machine.configure(lang=saved)
    flags, env = [f"--lang={flag}"] if flag else [], {"LANG": locale}
    error = machine.ask(*flags, "--provider=nope", env=env).stderr
    assert ("Unknown provider" if is_english else "未知的 provider") in error
    for text in (error, machine.ask(*flags, "--help", env=env).stdout):
        assert ("For English, run: ask --lang=en" in text) == has_hint
