"""The `web_fetch` tool."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from urllib.parse import unquote, urljoin

from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.errors import ToolError
from dsh_ask.core.home import Home
from dsh_ask.core.text import decode
from dsh_ask.net import NetworkError
from dsh_ask.net.connection import Download, DownloadLimits, HttpConnection
from dsh_ask.plugin import Output, ToolContext
from dsh_ask.plugins.web.consent import Consent
from dsh_ask.plugins.web.urls import Url, parse_url
from dsh_ask.safety.secrets import refuse_placeholders
from dsh_ask.workspace.access import LARGEST_FILE
from dsh_ask.workspace.images import caption, keep_image
from dsh_ask.workspace.pdf import is_pdf, read_pdf

_LIMITS = DownloadLimits(size=LARGEST_FILE, seconds=30)
_MOST_REDIRECTS = 5
_MOST_TAGS = 150_000
_PDF_ROOM = 400_000
_FIRST_PAGE = 24_000
_ERROR_PAGE = 1000
_NO_TEXT = "(No text. The page may need JavaScript.)"
# Some documentation sites send their Markdown source to a client that prefers it.
_HEADERS = {"Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
# Browsers read these labels as the larger encodings that pages really use.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso-8859-1": "cp1252",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
}


def fetch(home: Home, context: ToolContext, text: str) -> Output:
    refuse_placeholders(unquote(text))
    asked, agent = parse_url(text), context.agent
    url, response = _follow(asked, context)
    if response.status >= 300:
        explanation = ""
        with suppress(ToolError):
            explanation = _as_text(response, url, agent.cancellation)[:_ERROR_PAGE]
        raise ToolError(f"HTTP {response.status} from {url}\n{explanation}".strip())
    if image := keep_image(home, agent.route, Path(url.target), response.body):
        return Output(caption(image, response.body), [image])
    heading = "" if url == asked else f"(Redirected to {url})\n"
    fragment = " ".join(unquote(text.partition("#")[2]).split())
    content = _as_text(response, url, agent.cancellation, fragment) or _NO_TEXT
    return Output(heading + content, page_size=_FIRST_PAGE)


def _follow(url: Url, context: ToolContext) -> tuple[Url, Download]:
    """Each step connects only to the addresses that were checked, so a second lookup cannot change them."""
    consent, connection, previous = Consent(context), HttpConnection(), None
    for _ in range(_MOST_REDIRECTS + 1):
        addresses = consent.addresses_of(url, previous)
        try:
            response = connection.download(str(url), _HEADERS, _LIMITS, context.agent.cancellation, addresses)
        except NetworkError as error:
            raise ToolError(f"Cannot fetch {url}: {error.detail}") from None
        location = response.headers.get("location", "").encode("latin-1").decode(errors="replace")
        if not (location and 300 <= response.status < 400):
            return url, response
        try:
            previous, url = url, parse_url(urljoin(str(url), location))
        except (ToolError, ValueError) as problem:
            raise ToolError(f"{url} redirects to {location[:200]}. {problem}") from None
    raise ToolError(f"Gave up after {_MOST_REDIRECTS} redirects, at {url}")


def _as_text(response: Download, url: Url, cancellation: Cancellation, fragment: str = "") -> str:
    content_type = response.headers.get("content-type", "").lower()
    if is_pdf(response.body):
        pages = read_pdf(response.body, str(url), cancellation, room=_PDF_ROOM)
        is_whole = pages.last == pages.total
        return (
            pages.text if is_whole else f"(Only the first {pages.last} of {pages.total} pages.)\n{pages.text}"
        )
    text = _decoded(response.body, content_type)
    if text is None:
        raise ToolError(f"{url} is not text, a PDF or an image: {content_type}, {len(response.body)} bytes.")
    is_html = "html" in content_type if content_type else re.match(r"(?i)\s*<(!doctype )?html", text)
    # Servers label text of every kind as HTML.
    if is_html and re.search(r"<[!a-zA-Z]", text) and not re.match(r'\s*(\{\s*"|\[\s*[{"])', text):
        return _as_markdown(text, url, fragment, cancellation)
    return text


def _decoded(body: bytes, content_type: str) -> str | None:
    """Valid UTF-8 outranks a label, since servers often send a default one."""
    with suppress(UnicodeDecodeError):
        if b"\0" not in body:
            return body.decode("utf-8-sig")
    labels = f"{content_type} {body[:2048].decode('latin-1').lower()}"
    if (label := re.search(r"""charset=["']?([\w-]+)""", labels)) and b"\0" not in body:
        with suppress(LookupError, ValueError):
            return body.decode(_SUPERSETS.get(label[1], label[1]))
    decoded = decode(body)
    return decoded.text + decoded.caveat if decoded else None


def _as_markdown(html: str, url: Url, fragment: str, cancellation: Cancellation) -> str:
    """A small page can be made to take any time or memory, so a child converts it."""
    if html.count("<") <= _MOST_TAGS:
        command = [sys.executable, "-P", str(Path(__file__).with_name("markdown.py"))]
        child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        with cancellation.calling(child.kill):
            markdown, _ = child.communicate(f"{url}\n{fragment}\n{html}".encode(errors="replace"))
        cancellation.check()
        if child.returncode == 0:
            return markdown.decode()
    raise ToolError("The page is too large or too tangled to read.")
