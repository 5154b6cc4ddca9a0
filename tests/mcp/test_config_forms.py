import sys
from pathlib import Path

import pytest

from dsh_ask.core.home import Home
from dsh_ask.plugins.mcp.servers import configured
from dsh_ask.settings import Settings

URL = "https://mcp.example.com/"


def servers(machine, entry, key="mcpServers"):
    machine.configure(**{key: {"one": entry}})
    return configured(Settings(Home(machine.home), machine.project), machine.project)


def test_other_clients_entries(inside, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0")
    bearer = {"Authorization": "Bearer t0"}
    for entry, wanted in [
        ({"httpUrl": URL, "headers": {"Authorization": "Bearer $TOKEN"}}, {"url": URL, "headers": bearer}),
        ({"serverUrl": URL, "bearer_token_env_var": "TOKEN"}, {"url": URL, "headers": bearer}),
        ({"type": "sse", "url": URL, "env": None}, {"is_sse": True}),
        (
            {"command": ["npx", "-y"], "environment": {"T": "{env:TOKEN}"}},
            {"args": ["-y"], "env": {"T": "t0"}},
        ),
        (
            {"command": r'node "C:\my tools\a.js" -v'},
            {"command": "node", "args": [r"C:\my tools\a.js", "-v"]},
        ),
        ({"command": f"{sys.executable} -m x"}, {"command": sys.executable, "args": ["-m", "x"]}),
        ({"command": '"/opt/my tools/run" -v'}, {"command": "/opt/my tools/run", "args": ["-v"]}),
        ({"command": "/opt/my tools/run"}, {"command": "/opt/my tools/run", "args": []}),
        ({"command": "x", "args": ["~", "$HOME", "${userHome}"]}, {"args": [str(Path.home())] * 3}),
        ({"command": "x", "args": ["pa$TOKEN", "$TOKEN && ls"]}, {"args": ["pa$TOKEN", "$TOKEN && ls"]}),
    ]:
        (server,) = servers(inside, entry)
        assert {name: getattr(server.launch, name) for name in wanted} == wanted


@pytest.mark.parametrize("key", ["servers", "mcp", "mcp_servers"])
def test_other_clients_sections(inside, key):
    assert [server.name for server in servers(inside, {"url": URL}, key)] == ["one"]


@pytest.mark.parametrize("switch", [{"enabled": False}, {"disabled": True}, {"Enabled": "false"}])
def test_a_server_can_be_switched_off(inside, switch):
    assert servers(inside, {"command": 7} | switch) == []


@pytest.mark.parametrize("value", ["$NOT_SET", "${input:NOT_SET}"])
def test_a_value_that_cannot_be_filled_in_is_named(inside, value):
    (server,) = servers(inside, {"command": "x", "env": {"T": value}})
    assert "NOT_SET" in server.fault
