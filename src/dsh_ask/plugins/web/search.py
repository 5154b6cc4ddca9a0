"""The `web_search` tool: through the model's provider, or through SearXNG."""

import re
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core.errors import ToolError
from dsh_ask.core.messages import Details, text_of, user_message
from dsh_ask.core.routes import Request, Route, SearchResult
from dsh_ask.core.text import one_line
from dsh_ask.llm.protocols import adapter_for
from dsh_ask.net import NetworkError
from dsh_ask.net.connection import DownloadLimits, HttpConnection
from dsh_ask.plugin import AgentContext, Output, PluginAPI

_MOST_QUERIES = 4
_RESULTS_PER_QUERY = 8
_LONGEST_EXCERPT = 300
_MOST_TOKENS = 8000
# What Anthropic and OpenAI charge beside the tokens, in US dollars. DeepSeek names no such fee.
_FEE = 0.01
_SEARXNG_LIMITS = DownloadLimits(size=4 << 20, seconds=20)
_BRIEF = (
    "Search the web once for each line below. Then note what the results say about each, in a few short "
    "lines with exact names, numbers and dates, and the URL of each fact. Add nothing from memory."
)


class _SearxngResult(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _SearxngReply(Struct):
    results: list[_SearxngResult]
    unresponsive_engines: list[list[str]] = []


def ask_provider(api: PluginAPI, agent: AgentContext, route: Route, queries: list[str]) -> Output:
    """The search runs inside a request of its own, so the pages that it reads stay out of the prefix."""
    queries = _checked(queries)
    search_fields = adapter_for(route.protocol).search_fields
    assert search_fields, "The tool is offered only on routes that can search."
    fee = 0 if route.compat.thinking_format == "deepseek" else _FEE
    route = replace(
        route,
        body=route.body | search_fields(len(queries)),
        max_tokens=_MOST_TOKENS,
        price=route.price and replace(route.price, per_search=route.price.per_search or fee),
    )
    question = user_message("\n".join([_BRIEF, "", *queries]))
    reply = api.complete(
        agent, route, Request(session=agent.session_id, system="", messages=[question], tools=[])
    )
    notes = text_of(reply.content).strip()
    if not reply.searches:
        raise ToolError(f"The provider ran no search. Its model said: {notes[:_LONGEST_EXCERPT]}")
    cited_first = sorted(reply.found, key=lambda result: result.url not in notes)
    return _output(_distinct(cited_first)[: _RESULTS_PER_QUERY * len(queries)], notes)


def ask_searxng(base_url: str, agent: AgentContext, queries: list[str]) -> Output:
    connection, found, failures = HttpConnection(), [], []
    endpoint = f"{base_url.partition('?')[0].rstrip('/').removesuffix('/search')}/search"
    for query in _checked(queries):
        plain = re.sub(r"(?<!\S)!!\S*", r'"\g<0>"', query)  # Such a word would ask for a redirect.
        url = f"{endpoint}?{urlencode({'q': plain, 'format': 'json'})}"
        try:
            response = connection.download(url, {}, _SEARXNG_LIMITS, agent.cancellation)
            reply = msgspec.json.decode(response.body, type=_SearxngReply)
        except NetworkError as error:
            failures.append(f"SearXNG did not answer ({error.detail}).")
        except (msgspec.DecodeError, UnicodeDecodeError):
            advice = " Its search.formats must list json." if response.status == 403 else ""
            failures.append(f"SearXNG gave HTTP {response.status} and no results.{advice}")
        else:
            best = reply.results[:_RESULTS_PER_QUERY]
            found += [
                SearchResult(each.url, each.title or "", each.content or "") for each in best if each.url
            ]
            if reply.unresponsive_engines and not best:
                failures.append(f"Engines failed: {'; '.join(map(': '.join, reply.unresponsive_engines))}.")
    trouble = " ".join(dict.fromkeys(failures))
    if trouble and not found:
        raise ToolError(trouble)
    return _output(_distinct(found), trouble)


def _checked(queries: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(filter(None, map(one_line, queries))))
    if not 1 <= len(distinct) <= _MOST_QUERIES:
        raise ToolError(f"Give 1 to {_MOST_QUERIES} queries.")
    return distinct


def _distinct(results: list[SearchResult]) -> list[SearchResult]:
    by_url: dict[str, SearchResult] = {}
    for result in results:
        by_url.setdefault(result.url, result)
    return list(by_url.values())


def _line(result: SearchResult) -> str:
    link = f"[{one_line(result.title)}]({result.url})" if result.title else result.url
    return f"- {link} {one_line(result.excerpt)[:_LONGEST_EXCERPT]}".rstrip()


def _output(results: list[SearchResult], notes: str) -> Output:
    if not results:
        return Output("No results.")
    text = "\n".join([notes, "", "Sources:", *map(_line, results)]).strip()
    return Output(text, details=Details(sources=[each.url for each in results]))
