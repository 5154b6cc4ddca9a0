"""Shortens outputs and rereads before the model gets them, and keeps the raw text for the `recall` tool."""

from typing import Annotated, Any, Literal, cast

from dsh_ask.plugin import Launch, Output, PluginAPI, ToolContext, tool_from_function
from dsh_ask.plugins.condense.rtk import find_rtk

Compress = Literal["builtin", "rtk", "off"]

# Less than this has little to give, and is spared the import of the rules.
SHORT_OUTPUT = 500

_RTK_GUIDANCE = "The rtk tool prints less than the shell, but may drop details. Use it for overviews."


def shorten(api: PluginAPI, context: ToolContext, output: Output, *, only_fit: bool = False) -> Output | None:
    """`only_fit` changes nothing unless the text is too long for one result."""
    if len(output.text) < SHORT_OUTPUT:
        return None
    if output.command:
        from dsh_ask.plugins.condense.streams import shorten_streams

        shorten_streams(api, context, output, output.command, only_fit=only_fit)
    elif context.name == "read" and not only_fit:
        from dsh_ask.plugins.condense.streams import shorten_page

        shorten_page(api, context, output)
    else:
        return None  # What a hook returns is masked again.
    return output


def setup(api: PluginAPI) -> None:
    api.session_data("output")
    compress: Compress = api.config("compress", cast(Any, Compress), "builtin")
    shell = api.find_tool("bash") or api.find_tool("pwsh")
    program = find_rtk(api.home, api.cwd) if api.offers_tools else None
    # Commands whose output RTK has already filtered.
    filtered: set[str] = set()

    @api.before_command
    def use_rtk(launch: Launch) -> None:
        if program and (compress == "rtk" or "rtk" in launch.command):
            from dsh_ask.plugins.condense.rewriting import send_through_rtk

            command = launch.command
            filtered.discard(command)
            if send_through_rtk(launch, program, api.home, rewrite=compress == "rtk"):
                filtered.add(command)

    @api.after_tool
    def condense(context: ToolContext, output: Output) -> Output | None:
        is_filtered = output.command is not None and output.command.command in filtered
        return shorten(api, context, output, only_fit=compress == "off" or is_filtered)

    @api.after_tool
    def paginate(context: ToolContext, output: Output) -> Output | None:
        if output.page_size is None:
            return None
        from dsh_ask.plugins.condense.pages import first_page

        output.text = first_page(api.home, context, output.text, output.page_size)
        return output

    @api.tool(parallel=True, shown=("handle", "lines", "pattern"))
    def recall(
        context: ToolContext,
        handle: str,
        lines: Annotated[str, "Such as 40-90"] = "",
        pattern: Annotated[str, "Regex"] = "",
    ) -> str:
        """Read the raw output behind a [...; recall HANDLE] marker, instead of rerunning the command."""
        from dsh_ask.plugins.condense.recall import read_for_model

        return read_for_model(api.home, context.agent, handle, lines, pattern)

    def rtk(context: ToolContext, command: str) -> str | Output:
        """Run `rtk COMMAND`, such as `git status` or `gain`."""
        assert shell
        return shell.run(context, {"command": f"rtk {command.strip().removeprefix('rtk ')}"})

    tool = tool_from_function(rtk)
    if program and shell:
        api.add_prompt_section(_RTK_GUIDANCE)
        api.add_tool(tool)
