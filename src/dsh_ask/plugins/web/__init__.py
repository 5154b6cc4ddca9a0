"""`web_fetch` and `web_search`."""

import os
from typing import Annotated
from urllib.parse import urlsplit

from msgspec.structs import replace

from dsh_ask.core.errors import AskError
from dsh_ask.core.routes import Route
from dsh_ask.llm.protocols import WITH_SEARCH
from dsh_ask.plugin import Output, PluginAPI, ToolContext, tool_from_function

# A gateway that speaks their protocols need not have their search.
_HOSTS_WITH_SEARCH = ("api.deepseek.com", "api.anthropic.com", "api.openai.com")


def setup(api: PluginAPI) -> None:
    written = api.config("webSearch", str, "auto").strip()
    choice = written.lower()
    searxng = written if choice.startswith(("http://", "https://")) else None
    if not searxng and choice not in ("auto", "provider", "off"):
        raise AskError("fetch.bad_search", file=api.settings.config_file)

    @api.tool(parallel=True)
    def web_fetch(context: ToolContext, url: str) -> Output:
        """Read a web page as Markdown; also text, JSON and PDF."""
        from dsh_ask.plugins.web.fetch import fetch

        return fetch(api.home, context, url)

    def web_search(context: ToolContext, queries: Annotated[list[str], "1 to 4"]) -> Output:
        """Search the web. Cite the URLs that you rely on."""
        from dsh_ask.plugins.web.search import ask_provider, ask_searxng

        if searxng:
            return ask_searxng(searxng, context.agent, queries)
        return ask_provider(api, context.agent, search_route(context.agent.route), queries)

    def can_search(route: Route) -> bool:
        target = search_route(route)
        is_known = urlsplit(target.base_url).hostname in _HOSTS_WITH_SEARCH or bool(_deepseek_override(route))
        return target.protocol in WITH_SEARCH and (is_known or choice == "provider")

    if choice != "off":
        tool = tool_from_function(web_search, parallel=True)
        api.add_tool(tool if searxng else replace(tool, suits=can_search))


def search_route(route: Route) -> Route:
    """The same model and key, without the effort. DeepSeek searches only at its Messages endpoint."""
    if route.compat.thinking_format != "deepseek":
        return replace(route, body={})
    root = route.base_url.removesuffix("/v1").removesuffix("/anthropic")
    url = _deepseek_override(route) or f"{root}/anthropic/v1"
    return replace(
        route, protocol="anthropic-messages", base_url=url, body={"thinking": {"type": "disabled"}}
    )


def _deepseek_override(route: Route) -> str:
    return os.environ.get("DEEPSEEK_SEARCH_BASE_URL", "").strip() if route.provider == "deepseek" else ""
