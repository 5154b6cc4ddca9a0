"""The file tools. They are declared here, and each imports its workings when it is first called."""

from typing import TYPE_CHECKING, Annotated

from dsh_ask.core.messages import own_kind
from dsh_ask.plugin import AgentContext, Output, PluginAPI, ToolContext, once, tool_from_function
from dsh_ask.workspace.notes import UndoNote

if TYPE_CHECKING:
    from dsh_ask.plugins.files.state import Files


def setup(api: PluginAPI) -> None:
    seen_folder = api.session_data("seen")
    api.session_data("undo")
    api.session_data("undone")

    @once
    def files() -> "Files":
        from dsh_ask.plugins.files.state import Files

        return Files(api, seen_folder)

    @api.tool(parallel=True, for_small_models=True)
    def read(
        context: ToolContext,
        file_path: str,
        offset: Annotated[int | None, "First line or PDF page, from 1"] = None,
        limit: int | None = None,
        column: int | None = None,
    ) -> Output:
        """Read a text file (up to 2000 lines), a PDF or an image.
        The first line and every tenth start with their number and |.
        """
        from dsh_ask.plugins.files.read import read_file

        return read_file(files(), context, file_path, offset, limit, column)

    @api.tool()
    def write(context: ToolContext, file_path: str, content: str) -> Output:
        """Create a file, or replace one that you have read."""
        from dsh_ask.plugins.files.write import write_file

        return write_file(files(), context, file_path, content)

    @api.tool()
    def edit(
        context: ToolContext, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> Output:
        """Replace exact text, which must be unique unless replace_all.
        [secret#...] stands for a hidden value: copy it whole, within its file.
        """
        from dsh_ask.plugins.files.edit import edit_file

        return edit_file(files(), context, file_path, old_string, new_string, replace_all)

    @api.tool(parallel=True, shown=("pattern", "path"), for_small_models=True)
    def glob(context: ToolContext, pattern: str, path: str | None = None) -> str:
        """Find files by glob, newest first. A pattern without / matches at any depth."""
        from dsh_ask.plugins.files.glob import list_files

        return list_files(files().workspace, context.agent, pattern, path or ".")

    @api.tool(parallel=True, shown=("pattern", "path", "include"))
    def grep(
        context: ToolContext,
        pattern: str,
        path: str | None = None,
        include: Annotated[str | None, "Glob"] = None,
    ) -> str:
        """Find lines by regex. Skips git-ignored files unless path names them."""
        from dsh_ask.plugins.files.grep import search_files

        return search_files(files(), context.agent, pattern, path or ".", include)

    def search(context: ToolContext, query: str) -> str:
        """Find the passages of the project's files that best match some words."""
        from dsh_ask.plugins.files.search import search_project

        return search_project(files(), context.agent, query)

    tool = tool_from_function(search, parallel=True, for_small_models=True)
    tool.suits = lambda route: route.is_small
    api.add_tool(tool)

    @api.before_request
    def note_attachments(agent: AgentContext) -> None:
        if agent.attached:
            files().seen.record_attachments(agent)

    def report_undo(agent: AgentContext) -> str | None:
        """The note is kept until the log is seen to hold it, so that a crash cannot lose it."""
        note = UndoNote(api.home, agent.folder_name)
        if not (text := note.read()):
            return None
        told = agent.last_message(own_kind("undo"))
        if told and told.text == api.secrets.mask(text):
            note.clear()
        return text

    api.add_context("undo", report_undo)
