"""Every question pays for every import, so adding one has to be a decision."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from dsh_ask.agent.tools import SCHEMAS_FILE

# What we import on the way to a plain question. Whatever these import in turn is theirs to decide.
FOREIGN = """
    _socket binascii collections.abc contextlib fcntl functools gc importlib io ipaddress
    itertools msgspec os pathlib pycurl re signal threading time typing urllib.parse uuid
""".split()  # noqa: SIM905
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# Features that a plain question does not use.
UNUSED = """
    agent.compaction cli.verbs net.channel link.reporter llm.embedded plugins.bubbles.detector
    plugins.condense.rules
    plugins.files.edit plugins.files.read plugins.mcp.pool plugins.subagents.team
    plugins.web.fetch plugins.web.search safety.sandbox session.subagents agent.signature
    session.listing session.transcript shells terminal.live terminal.markdown web workspace.journal
""".split()  # noqa: SIM905
MOST_OF_OURS = 116
# What those would import, were they left to.
SPARED = {"dataclasses", "inspect", "msgspec.inspect", "platform", "textwrap", "typing_extensions"}

REPORT = "import sys; print(*sys.modules, file=open('modules', 'w'))"


def modules_after(machine, code):
    run = machine.run(sys.executable, "-c", f"{code}\n{REPORT}", "hi", env={"DSH_ASK_SESSION": None})
    assert run.returncode == 0, run.stderr
    return set((machine.project / "modules").read_text().split())


@pytest.mark.parametrize(
    "is_furnished", [False, True], ids=["bare", "with a DSH home, instructions and a skill"]
)
def test_a_plain_question_imports_only_what_is_listed(machine, model, is_furnished):
    files = {
        "profiles/web/cordis.patch.yml": "- id: agent-default-model\n  config: {model: deepseek-flash}\n",
        "skills/a.md": "---\nname: a\ndescription: 技能\n---\nText",
        "AGENTS.md": "规则",
        "ask/config.json": '{"lang": "zh"}',
    }
    for name, text in files.items() if is_furnished else ():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(text, "utf-8")
    machine.ask("the first question fills the caches")

    libraries = f"import {', '.join([*FOREIGN, ZSTD])}, encodings.utf_8_sig"
    allowed = modules_after(machine, libraries) - SPARED
    loaded = modules_after(machine, "from dsh_ask.cli import ask_main; assert ask_main() == 0") - allowed
    ours = {name.removeprefix("dsh_ask.") for name in loaded if name.startswith("dsh_ask.")}
    assert sorted(name for name in loaded if not name.startswith("dsh_ask")) == []
    assert sorted(ours.intersection(UNUSED)) == []
    assert len(ours) <= MOST_OF_OURS, sorted(ours)


@pytest.mark.parametrize("name", UNUSED)
def test_the_unused_modules_exist(name):
    assert find_spec(f"dsh_ask.{name}")


def test_the_python_api_leaves_libraries_whole(machine, model):
    code = "import dsh_ask; dsh_ask.ask('hi'); import pycurl; assert pycurl.AsyncCurlMulti"
    assert "dataclasses" in modules_after(machine, code)


def test_the_shipped_schemas_are_those_of_the_tools(machine):
    run = machine.run(sys.executable, Path(__file__).parents[2] / "scripts/update_schemas.py", "--print")
    assert run.stdout == SCHEMAS_FILE.read_text(), f"Run scripts/update_schemas.py. {run.stderr}"
