"""`dsh-ask mcp [SERVER...]`, `dsh-ask mcp login SERVER` and `dsh-ask mcp logout SERVER`."""

from pathlib import Path

from dsh_ask.cli.arguments import Arguments, Command, Flag
from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.errors import UsageError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.text import one_line
from dsh_ask.plugins.mcp.servers import Server, configured
from dsh_ask.plugins.mcp.tool_cache import CachedTools, ToolCache
from dsh_ask.plugins.mcp.tools import tool_name
from dsh_ask.settings import Settings
from dsh_ask.settings.parsing import advise

COMMAND = Command("mcp", (Flag("profile", value="NAME"),), ("[login|logout]", "[SERVER...]"))

_LONGEST_DESCRIPTION = 80


def run(arguments: Arguments) -> int:
    settings = Settings(Home(), Path.cwd(), arguments.get("profile"))
    servers = {server.name: server for server in configured(settings, Path.cwd())}
    action, names = "", arguments.operands
    if names and names[0] in ("login", "logout") and (names[1:] or names[0] not in servers):
        action, *names = names
        if len(names) != 1:
            raise UsageError("cli.operands", usage=f"dsh-ask mcp {action} SERVER")
    if not servers:
        print(t("mcp.none", config=settings.config_file))
        return 1 if names else 0
    if unknown := [name for name in names if name not in servers]:
        raise UsageError("mcp.unknown", name=unknown[0], advice=advise(unknown[0], servers))
    chosen = [servers[name] for name in dict.fromkeys(names or servers)]
    from dsh_ask.plugins.mcp.login import log_in, log_out

    if action == "logout":
        log_out(chosen[0], settings.home)
        print(t("mcp.logged_out", name=chosen[0].name))
        return 0
    if action == "login":
        log_in(chosen[0], settings.home)
    return _check(chosen, settings.home)


def _check(servers: list[Server], home: Home) -> int:
    from dsh_ask.plugins.mcp.pool import START_SECONDS, Pool

    pool = Pool(home)
    try:
        failures = pool.learn(servers, START_SECONDS, Cancellation())
    finally:
        pool.close(hurry=True)
    for server in servers:
        if cause := failures.get(server.name):
            print(one_line(t("mcp.broken", name=server.name, cause=cause, file=server.file)))
        else:
            _print_tools(server, ToolCache(home).recall(server))
    return 1 if failures else 0


def _print_tools(server: Server, known: CachedTools) -> None:
    from dsh_ask.terminal.tables import print_table

    tools = [tool for tool in known.tools or () if server.definition.offers(tool.name)]
    print(one_line(t("mcp.works", name=server.name, count=len(tools), file=server.file)))
    rows = (
        (
            tool_name(server.name, tool.name),
            t("mcp.allowed" if server.definition.allows(tool.name) else "mcp.asks"),
            one_line(tool.description)[:_LONGEST_DESCRIPTION],
        )
        for tool in tools
    )
    print_table((t("mcp.tool"), t("mcp.approval"), t("mcp.description")), rows)
    if known.left_out:
        print(one_line(t("mcp.tools_left_out", name=server.name, tools=", ".join(known.left_out))))
    print()
