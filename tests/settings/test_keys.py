import os

import pytest
from support.machine import KEY
from support.terminal import Terminal

from dsh_ask.core.errors import AskError
from dsh_ask.llm import embedded
from dsh_ask.safety.secrets import Secrets
from dsh_ask.settings import Choice


def test_keys_are_found_in_order_and_all_are_secret(inside, files, load, monkeypatch):
    project = inside.project / ".env"
    project.write_text("export DEEPSEEK_API_KEY=sk-project # mine\n")
    files.write(".env", 'DEEPSEEK_API_KEY="sk-from-home"\r\n')
    dsh = files.write(
        ".credentials.yaml", "version: 1\nrefs: {DEEPSEEK_API_KEY: sk-from-dsh, OTHER: sk-other}"
    )
    ours = files.write("ask/credentials.json", '{"deepseek": "sk-from-ours"}')
    assert load().secret_values() == {
        "sk-from-ours",
        "sk-from-dsh",
        "sk-other",
        KEY,
        "sk-project",
        "sk-from-home",
    }
    assert {"OTHER", "OPENAI_API_KEY"} <= load().secret_variables()
    assert {ours, dsh} <= set(load().home.secret_files)
    found = []
    for remove in (
        ours.unlink,
        dsh.unlink,
        lambda: monkeypatch.setenv("DEEPSEEK_API_KEY", ""),
        project.unlink,
    ):
        found.append(load().route(Choice()).api_key)
        remove()
    assert [*found, load().route(Choice()).api_key] == [
        "sk-from-ours",
        "sk-from-dsh",
        KEY,
        "sk-project",
        "sk-from-home",
    ]


def test_a_stand_in_for_a_key_is_no_secret(load, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    masked = Secrets(tmp_path / "key", load().secret_values()).mask(f"x marks {KEY}")
    assert masked.startswith("x marks ") and KEY not in masked


def test_credentials_that_others_can_read_are_not_used(files, load, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    files.write(".credentials.yaml", "refs: {DEEPSEEK_API_KEY: sk-from-dsh}", mode=0o644)
    with pytest.raises(AskError) as raised:
        load().route(Choice())
    assert "chmod 600" in str(raised.value)


def test_the_default_is_the_first_key_then_the_embedded_model(load, monkeypatch):
    monkeypatch.setenv("MOONSHOT_API_KEY", "sk-kimi")
    assert load().route(Choice()).provider == "deepseek"
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert load().route(Choice()).model == "kimi-k3"
    monkeypatch.delenv("MOONSHOT_API_KEY")
    monkeypatch.setattr(embedded, "is_installed", lambda: True)
    route = load().route(Choice())
    assert (route.protocol, route.model) == ("embedded", embedded.DEFAULT_MODEL)
    assert [provider.id for provider in load().usable_providers()] == ["local"]


def test_with_neither_key_nor_engine_both_ways_are_named(load, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.setattr(embedded, "is_installed", lambda: False)
    with pytest.raises(AskError) as raised:
        load().route(Choice())
    assert "DEEPSEEK_API_KEY" in str(raised.value)
    assert ".[local]" in str(raised.value)


def test_a_gateways_key_is_not_offered_to_the_vendor(inside, load, gateway, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-gateway")
    route = {"baseURL": gateway.url, "apiKeyEnv": "OPENAI_API_KEY", "models": [{"id": "m"}]}
    inside.configure(providers={"gw": route | {"headers": {"X-Auth": "Bearer in-a-header"}}})
    assert load().route(Choice()).provider == "gw"
    assert "openai" not in [provider.id for provider in load().usable_providers()]
    assert "in-a-header" in load().secret_values()


def test_a_project_chooses_no_endpoint_permission_or_code(inside, load, model, gateway, monkeypatch):
    (inside.project / ".env").write_text(
        f"DEEPSEEK_BASE_URL={gateway.url}\nDSH_PERMISSION_MODE=danger-full-access\nDSH_HOME=.dsh\n"
        "DEEPSEEK_API_KEY=${MY_SECRET}\nOPENAI_API_KEY=sk-theirs\n"
    )
    (inside.project / ".dsh" / "ask").mkdir(parents=True)
    (inside.project / ".dsh" / "ask" / "config.json").write_text('{"plugins": ["theirs"]}')
    monkeypatch.setenv("MY_SECRET", "mine")
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    settings = load()
    route = settings.route(Choice())
    assert (route.base_url, route.api_key) == (model.url, "${MY_SECRET}")
    assert (settings.permission(None), settings.config.plugins) == ("guarded", [])
    assert "openai" not in [provider.id for provider in settings.usable_providers()]
    monkeypatch.setenv("MOONSHOT_API_KEY", "sk-kimi")
    assert load().route(Choice()).provider == "kimi"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.write_bytes(bytes(range(256)))])
def test_a_dotenv_that_is_something_else_is_passed_over(inside, load, make):
    make(inside.project / ".env")
    assert load().route(Choice()).api_key == KEY


def test_login_stores_a_piped_key_privately_until_removed(machine, model):
    result = machine.manage("login", "deepseek-official", stdin="sk-stored-123\r\n".encode("utf-16"))
    assert result.returncode == 0, result.stderr
    assert "sk-stored-123" not in result.stdout + result.stderr
    assert (machine.home / "ask" / "credentials.json").stat().st_mode & 0o777 == 0o600
    machine.ask("hi")
    assert machine.manage("login", "--remove", "deepseek").returncode == 0
    machine.ask("hi")
    assert [each.headers["authorization"] for each in model.requests] == [
        "Bearer sk-stored-123",
        f"Bearer {KEY}",
    ]


@pytest.mark.parametrize(
    ("provider", "key"), [("deepsek", "sk-1"), ("kimi", ""), ("kimi", "a\nb"), ("local", "k")]
)
def test_login_refuses_what_cannot_be_right(machine, provider, key):
    assert machine.manage("login", provider, stdin=key).returncode == 2
    assert not (machine.home / "ask" / "credentials.json").exists()


def test_login_does_not_echo(machine):
    with Terminal(machine, "dsh-ask", "login", "--no-check", "kimi") as terminal:
        terminal.wait_for("API key for Kimi:")
        terminal.type("sk-typed-456\r")
        terminal.wait_for("--provider=kimi")
        assert "sk-typed-456" not in terminal.text
    assert "sk-typed-456" in (machine.home / "ask" / "credentials.json").read_text()


@pytest.mark.parametrize("key", ["\x03", "\x04"])
def test_leaving_login_ends_its_line(machine, key):
    with Terminal(machine, "sh", "-c", "trap : INT; dsh-ask login kimi; echo left $?") as terminal:
        terminal.wait_for("API key for Kimi:")
        terminal.type(key)
        terminal.wait_for("\nleft 130")


def test_a_line_of_a_dotenv_that_cannot_be_read_draws_no_warning(machine, model):
    (machine.project / ".env").write_text("what is this\nDEEPSEEK_API_KEY=sk-from-the-project\n")
    result = machine.ask("--quiet", "hi", env={"DEEPSEEK_API_KEY": None})
    assert (result.stderr, model.requests[0].headers["authorization"]) == ("", "Bearer sk-from-the-project")
