"""The servers that the user has configured, in ask's config or in DSH's rows. A project can add none."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from dsh_ask.core.errors import AskError
from dsh_ask.plugins.mcp import CONFIG_KEYS
from dsh_ask.settings import Settings
from dsh_ask.settings.dsh import MCP_ROW
from dsh_ask.settings.parsing import UNEVALUATED, is_unevaluated, validate

Value = str | int | float | bool

# Other clients' words for our keys, in lower case.
_SYNONYMS = {
    "httpurl": "url",
    "serverurl": "url",
    "baseurl": "url",
    "environment": "env",
    "http_headers": "headers",
    "enabled_tools": "includeTools",
    "disabled_tools": "excludeTools",
    "disabledtools": "excludeTools",
}
# Not `shlex`, which would take the backslashes out of a Windows path.
_WORD = r"""'[^']*'|"[^"]*"|\S+"""
_PLACEHOLDER = r"""(?x)
    \$\{ (?:env:)? (?P<braced>\w+|input:[\w.-]+) (?: :- (?P<default>[^}]*) )? \}
  | \{env: (?P<prefixed>\w+) \}
    # A bare name counts only where it cannot be part of a password or a script.
  | (?: ^ | (?<=^Bearer\ ) ) \$ (?P<bare>[A-Z_][A-Z0-9_]*) (?= $ | [/\\:]\S*$ )
"""


class Definition(Struct, rename="camel"):
    """A server's entry as the user wrote it."""

    command: str = ""
    args: list[Value] = []
    env: dict[str, Value] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, Value] = {}
    type: str = ""
    transport: str = ""
    tool_call_timeout_ms: Annotated[int, Meta(gt=0)] = 60_000
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    # Which tools run without approval. The last two are other clients' words for it.
    allow: bool | list[str] = False
    auto_approve: list[str] = []
    always_allow: list[str] = []

    def offers(self, tool: str) -> bool:
        return tool not in self.exclude_tools and (self.include_tools is None or tool in self.include_tools)

    def allows(self, tool: str) -> bool:
        return self.allow is True or tool in (*(self.allow or ()), *self.auto_approve, *self.always_allow)


class Server(Struct):
    """A configured server. `launch` is a line for the user instead, where the entry cannot be used."""

    name: str
    file: Path
    definition: Definition
    launch: "Endpoint | str"

    @property
    def fault(self) -> str:
        return self.launch if isinstance(self.launch, str) else ""


class Endpoint(Struct):
    """A definition with its variables filled in. It may hold secrets."""

    command: str
    args: list[str]
    env: dict[str, str]
    cwd: Path
    url: str
    headers: dict[str, str]
    is_sse: bool


def configured(settings: Settings, workspace: Path) -> list[Server]:
    """An entry in ask's config is laid over DSH's row of the same name, so it can allow or disable that."""
    entries: dict[str, tuple[Path, dict[str, Any]]] = {}
    for row in settings.dsh.rows_named(MCP_ROW):
        entries.setdefault(str(row.config.get("serverName") or row.id), (row.file, row.config))
    for key in reversed(CONFIG_KEYS):
        for name, written in settings.section(key, dict[str, dict[str, Any]], dict[str, Any]()).items():
            own = _in_our_words(written)
            file, beneath = entries.get(name, (settings.config_file, {}))
            # A new address must not inherit the tokens that were meant for the old one.
            is_whole = own.keys() & {"command", "url"}
            entries[name] = (settings.config_file, own) if is_whole else (file, beneath | own)
    servers = []
    for name, (file, entry) in entries.items():
        if not _is_switched_off(entry):
            try:
                place = f"mcpServers.{name}" if file == settings.config_file else name
                definition = validate(entry, Definition, file, place)
                servers.append(Server(name, file, definition, _prepare(definition, workspace)))
            except AskError as problem:
                servers.append(Server(name, file, Definition(), str(problem).rstrip(".。")))
    return servers


def _in_our_words(written: dict[str, Any]) -> dict[str, Any]:
    entry = {_SYNONYMS.get(key.lower(), key): value for key, value in written.items() if value is not None}
    match entry:
        case {"command": [program, *words]} if isinstance(entry.get("args", []), list):
            entry |= {"command": program, "args": words + entry.get("args", [])}
        case {"bearer_token_env_var": str(variable)} if isinstance(entry.get("headers", {}), dict):
            entry["headers"] = entry.get("headers", {}) | {"Authorization": f"Bearer ${{{variable}}}"}
    return entry


def _is_switched_off(entry: dict[str, Any]) -> bool:
    switches = {str(key).lower(): str(value).lower() for key, value in entry.items()}
    return switches.get("disabled") == "true" or switches.get("enabled") == "false"


def _prepare(definition: Definition, workspace: Path) -> Endpoint:
    def fill(value: Value) -> str:
        return _fill(value, workspace)

    if bool(definition.command) == bool(definition.url):
        raise AskError("mcp.no_transport")
    if (transport := definition.type or definition.transport).lower() in ("ws", "websocket"):
        raise AskError("mcp.old_transport", transport=transport)
    # Not the workspace unless asked: there, `npx` or `python -m` would run the project's code unapproved.
    cwd = workspace / os.path.expanduser(fill(definition.cwd)) if definition.cwd else Path.home()
    program, *words = (os.path.expanduser(fill(word)) for word in _command_line(definition, workspace))
    return Endpoint(
        program,
        words,
        {name: fill(value) for name, value in definition.env.items()},
        cwd,
        fill(definition.url),
        {name: fill(value) for name, value in definition.headers.items()},
        transport.lower() == "sse",
    )


def _command_line(definition: Definition, workspace: Path) -> list[Value]:
    """`command` may be a whole line, such as `npx -y server`. A path with spaces in it stays one word."""
    words = re.findall(_WORD, definition.command)
    if words and not definition.args:
        is_name_or_quoted = re.fullmatch(r"""[\w.-]+|['"].*""", words[0])
        if is_name_or_quoted or os.path.isfile(os.path.expanduser(_fill(words[0], workspace))):
            return [word.strip(word[0]) if word[0] in "'\"" else word for word in words]
    return [definition.command, *definition.args]


def _fill(value: Value, workspace: Path) -> str:
    def look_up(match: re.Match[str]) -> str:
        name = match["braced"] or match["prefixed"] or match["bare"]
        found = {"workspaceFolder": str(workspace), "userHome": str(Path.home())}.get(name) or os.getenv(name)
        if not found and match["default"] is None:
            raise AskError("mcp.unset", variable=name)
        return found or match["default"]

    if not isinstance(value, str):
        return str(value).lower()
    if is_unevaluated(value):
        value = _as_template(value.removeprefix(UNEVALUATED).strip())
    return re.sub(_PLACEHOLDER, look_up, value) if "$" in value or "{" in value else value


def _as_template(expression: str) -> str:
    """The few expressions that only name a variable or the directory mean the same as our placeholders."""
    if expression == "process.cwd()":
        return "${workspaceFolder}"
    if match := re.fullmatch(r"process\.env\.(\w+)", expression):
        return f"${{{match[1]}}}"
    if re.fullmatch(r"`(?:[^`$\\]|\$\{process\.env\.\w+\})*`", expression):
        return expression[1:-1].replace("${process.env.", "${")
    raise AskError("mcp.unevaluated")
