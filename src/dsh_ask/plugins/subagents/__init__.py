"""Subagents, each on its own model and effort. All but the tools' signatures loads on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from dsh_ask.plugin import Output, PluginAPI, Tool, ToolContext, once, tool_from_function

if TYPE_CHECKING:
    from dsh_ask.plugins.subagents.config import SubagentsConfig
    from dsh_ask.plugins.subagents.team import Team
    from dsh_ask.session.subagents import Kind

_SPAWN = (
    "Delegate a self-contained task to an agent that sees only `prompt`. Siblings run at once. A background "
    "agent reports back when it stops: do not poll, just end your reply."
)
_FORK = "Like subagent, but it also sees this conversation's finished turns."


def setup(api: PluginAPI) -> None:
    config = _read_config(api) if api.config("subagents", dict, None) else None

    @once
    def team() -> "Team":
        from dsh_ask.plugins.subagents.team import Team

        return Team(api, config or _read_config(api))

    api.add_tool(_delegation_tool(team, config, "subagent", "spawn", _SPAWN))
    api.add_tool(_delegation_tool(team, config, "subagent_fork", "fork", _FORK))

    @api.tool(parallel=True, shown=("provider", "query"))
    def task_models(provider: str | None = None, query: str | None = None) -> str:
        """List providers for subagents, or with an argument, models with their efforts and prices."""
        from dsh_ask.plugins.subagents.task_models import describe_models

        return describe_models(api.settings, provider, query)

    @api.tool()
    def send_message(context: ToolContext, agent_id: str, message: str) -> str:
        """Give a child agent another turn, or message "parent"."""
        return team().send(context.agent, agent_id, message)

    @api.tool()
    def interrupt_agent(context: ToolContext, agent_id: str) -> str:
        """Stop a subagent's current turn."""
        return team().interrupt(context.agent, agent_id)

    @api.tool(parallel=True)
    def list_agents(context: ToolContext, scope: Literal["children", "descendants"] | None = None) -> str:
        """List your subagents."""
        return "\n".join(team().describe(context.agent, deep=scope == "descendants")) or "No subagents."


def _read_config(api: PluginAPI) -> "SubagentsConfig":
    from dsh_ask.plugins.subagents.config import SubagentsConfig

    return api.config("subagents", SubagentsConfig, SubagentsConfig())


def _delegation_tool(
    team: "Callable[[], Team]", config: "SubagentsConfig | None", name: str, kind: "Kind", description: str
) -> Tool:
    def delegate(
        context: ToolContext,
        description: Annotated[str, "3-5 words"],
        prompt: str,
        run_in_background: Annotated[bool | None, "false waits for the result"] = None,
        model: Annotated[str | None, "provider/model-id; default: yours"] = None,
        reasoning_effort: Annotated[str | None, "effort id, or default"] = None,
    ) -> Output:
        from dsh_ask.plugins.subagents.team import Task

        return team().delegate(
            context.agent, Task(kind, description, prompt, run_in_background, model, reasoning_effort)
        )

    tool = tool_from_function(delegate, name=name, description=description, parallel=True)
    if config and not config.of(kind).enable_run_in_background:
        del tool.spec.parameters["properties"]["run_in_background"]
    return tool
