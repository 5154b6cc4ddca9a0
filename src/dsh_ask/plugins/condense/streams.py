"""Shortening a result, each stream apart from the other, and keeping what it loses."""

from msgspec.structs import replace

from dsh_ask.core.messages import BYTES_PER_TOKEN
from dsh_ask.core.text import clip_middle
from dsh_ask.plugin import AgentContext, CommandOutput, Output, PluginAPI, ToolContext
from dsh_ask.plugins.condense.intent import command_name, intent_of
from dsh_ask.plugins.condense.ledger import record_saving
from dsh_ask.plugins.condense.pointers import Earlier, Invocation
from dsh_ask.plugins.condense.store import OutputStore, handle_for

# For what the tool adds: the exit code, a job's status, what the sandbox blocked.
_NOTES_ROOM = 2000


def shorten_page(api: PluginAPI, context: ToolContext, output: Output) -> None:
    """For a result of the `read` tool."""
    earlier, text = _earlier(context, output), output.text
    shown = earlier.point(text, handle_for(text), is_file=True)
    output.text = _keep(api, context.agent, "read", text, shown)
    output.details.points_to = sorted(earlier.used)


def shorten_streams(
    api: PluginAPI, context: ToolContext, output: Output, printed: CommandOutput, *, only_fit: bool
) -> None:
    """For what a command printed. A read is spared the import of the rules."""
    from dsh_ask.plugins.condense.rules import condense
    from dsh_ask.plugins.condense.rules.view import View

    agent, earlier = context.agent, _earlier(context, output)
    room = max(agent.result_limit - _NOTES_ROOM, agent.result_limit // 2)
    intent = "read" if only_fit else intent_of(printed.command)

    def show(text: str, limit: int) -> str:
        if not text:
            return text
        view = View(handle_for(text), intent, output.details.exit_code in (0, None), limit)
        try:
            shown = condense(text, view)
            if not only_fit:
                shown = earlier.point(shown, view.handle, is_file=intent in ("read", "tail", "search"))
        except Exception as problem:  # A fault in a rule must not cost the model its output.
            api.report_bug("condense", problem)
            return text
        return _keep(api, agent, command_name(printed.command), text, shown)

    stderr = show(printed.stderr, max(room // 2, room - len(printed.stdout)))
    output.command = replace(printed, stdout=show(printed.stdout, room - len(stderr)), stderr=stderr)
    output.text = output.command.render(agent.result_limit)
    output.details.points_to = sorted(earlier.used)


def _earlier(context: ToolContext, output: Output) -> Earlier:
    """Nothing, if compaction is about to remove it."""
    agent = context.agent
    has_room = agent.room_left() > len(output.text) / BYTES_PER_TOKEN
    return Earlier(agent.messages if has_room else [], Invocation(context.name, context.arguments))


def _keep(api: PluginAPI, agent: AgentContext, name: str, text: str, shown: str) -> str:
    """`shown`, once the raw text is stored and the saving recorded."""
    if shown == text:
        return text
    handle = handle_for(text)
    try:
        if handle in shown:
            OutputStore(api.home).save(agent.folder_name, handle, text)
    except OSError:
        return text  # A handle that leads nowhere would make the omissions final.
    # Without us the model would have got the text cut to the limit, not all of it.
    record_saving(api.home, handle, name, clip_middle(text, agent.result_limit), shown, agent.route)
    return shown
