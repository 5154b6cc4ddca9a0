"""The child that turns the HTML on its stdin into Markdown: the page's content, with its code untouched."""

import copy
import gc
import re
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urldefrag, urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

from dsh_ask.core.text import fence_for
from dsh_ask.workspace.limits import limit_memory, limit_time

_SECONDS = 5
_DEEPEST = 3000
# Cells that are written out for spans, which can make a small table any size.
_MOST_SPANNED = 20_000
_NEVER_CONTENT = {"script", "style", "template", "svg", "iframe", "select", "title"}
# Line numbers, and the marks that link to a heading, as the usual site generators write them.
_DECORATIONS = {"linenos", "lineno", "linenodiv", "gutter", "lnt", "ln", "line-numbers-wrapper"}
_DECORATIONS |= {"react-syntax-highlighter-line-number", "headerlink", "hash-link", "mw-editsection"}
_LINES = {"line", "code-line", "token-line"}
# Most tags of a page with code only colour a word.
_PLAIN_SPAN = r'<span class="([\w-]+)">((?:[^<&]|&#?\w+;)*+)</span>'
_LANGUAGE = r"(?:^| )(?:language-|lang-|highlight-source-|highlight-|brush: ?)([\w+#-]+)"
# Stands for a code block, so that no list or quote around it can indent it. It is taken out of the page.
_CODE_MARK = "\0"
# Stands where the URL's fragment leads. Unicode keeps this character for such private use.
_ANCHOR_MARK = "\ufdd0"
# Half of what the model gets at once.
_FAR = 12_000

# The elements whose end tag a page may leave out, by the start tag that implies it.
_BLOCKS = "p div ul ol dl table pre blockquote section h1 h2 h3 h4 h5 h6"
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCKS.split(), ("p",)),
    "li": ("p", "li"),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    "tr": ("p", "td", "th", "tr", "caption", "colgroup"),
    **dict.fromkeys(
        ("thead", "tbody", "tfoot"), ("p", "td", "th", "tr", "caption", "colgroup", "thead", "tbody")
    ),
}


class _Page(BeautifulSoup):
    """Python's parser would nest `<td>a<td>b`. Those that know better are many times our size."""

    def handle_starttag(self, name: str, *others: Any, **options: Any) -> Tag | None:
        if len(self.tagStack) > _DEEPEST:
            raise RecursionError  # As converting it would, but seconds later.
        while self.currentTag and self.currentTag.name in _IMPLIED_ENDS.get(name, ()):
            self.handle_endtag(self.currentTag.name)
        return super().handle_starttag(name, *others, **options)


class _Converter(MarkdownConverter):
    def __init__(self, base: str, address: str) -> None:
        super().__init__(
            heading_style=ATX,
            bullets="-",
            wrap=True,
            wrap_width=None,
            escape_asterisks=False,
            escape_underscores=False,
            table_infer_header=True,
        )
        self._base = base
        self._address = address

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        target = str(el.get("href") or "#").strip()
        with suppress(ValueError):  # Such as for `http://[your-host]/`.
            target = target if target.startswith("#") else urljoin(self._base, target)
            if "#" in target and urldefrag(urljoin(self._address, target)).url == self._address:
                target = "#"
        if target.startswith(("#", "javascript:", "data:")) or "_noformat" in parent_tags:
            return "" if text.strip(" \u200b") in ("¶", "§", "#") else text
        label = " ".join(text.split())
        if not label or _CODE_MARK in label:
            return text
        return text if label == target else text.replace(text.strip(), f"[{label}]({target})")

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"[image: {alt}]" if (alt := str(el.get("alt") or "").strip()) else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"^{text}" if text.strip() else ""

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return str(super().convert_td(el, text.replace("|", r"\|"), parent_tags))  # type: ignore[misc]

    convert_th = convert_td


def to_markdown(html: str, address: str = "", fragment: str = "") -> str:
    """If `fragment` leads far into a long page, the result starts there."""
    html = re.sub(_PLAIN_SPAN, _unwrapped, html.replace(_CODE_MARK, "").replace("\r\n", "\n"))
    page = _Page(html, "html.parser")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    base = str(page.base.get("href") or "") if page.base else ""
    if fragment and (anchor := page.find(id=fragment) or page.find("a", attrs={"name": fragment})):
        (anchor.find_parent("pre") or anchor).insert_before(_ANCHOR_MARK)
    for tag in page.find_all(_is_decoration):
        tag.decompose()
    content = _main_content(page)
    for table in content.find_all("table"):
        _simplify(table)
    for pre in content.find_all("pre"):
        _part_versions(pre, page)
    outermost = [pre for pre in content.find_all("pre") if not pre.find_parent("pre")]
    blocks = [_take_code(pre, number) for number, pre in enumerate(outermost)]
    prose = _Converter(base, address).convert_soup(content)
    first, *rest = re.sub(r"\n\s*\n", "\n\n", prose).split(_CODE_MARK)
    parts = [first]
    for number, after in zip(rest[::2], rest[1::2], strict=True):
        parts += [blocks[int(number)], after]
    text = "\n\n".join(part.rstrip().lstrip("\n") for part in parts if part.strip())
    text = _from_anchor(text, fragment)
    return f"# {title}\n\n{text}" if text and title and not content.h1 else text


def _unwrapped(span: re.Match[str]) -> str:
    return span[0] if span[1] in _DECORATIONS or span[1] in _LINES else span[2]


def _from_anchor(text: str, fragment: str) -> str:
    position, text = text.find(_ANCHOR_MARK), text.replace(_ANCHOR_MARK, "")
    if position < _FAR or len(text) < 2 * _FAR:
        return text.lstrip()
    rest = text[text.rfind("\n", 0, position) + 1 :].lstrip()
    return f"(From #{fragment} on. Fetch the URL without it for what comes before.)\n{rest}"


def _is_decoration(tag: Tag) -> bool:
    if tag.name in _NEVER_CONTENT:
        return True
    if tag.name == "button":  # Unless it is the title of a tab, or of a section that folds.
        return tag.get("role") != "tab" and not tag.has_attr("aria-expanded")
    if _DECORATIONS.isdisjoint(tag.get_attribute_list("class")):
        return False
    return not re.search(r"[^\W\d]", tag.get_text().replace("edit", ""))


def _main_content(page: Tag) -> Tag:
    """Pages misuse these elements, so none is trusted to hold nearly nothing, or to be spared nearly all."""

    def size(tag: Tag) -> int:
        return sum(map(len, tag.stripped_strings))

    sizes = ((size(tag), tag) for tag in page.find_all(lambda tag: _role(tag) == "main"))
    whole = size(page)
    length, content = max(sizes, key=lambda each: each[0], default=(0, page))
    if length <= whole / 20:
        length, content = whole, page
    for tag in content.find_all(lambda tag: _role(tag) in ("navigation", "banner", "contentinfo")):
        if not tag.decomposed and size(tag) < length / 2 and not tag.pre:
            tag.decompose()
    return content


def _role(tag: Tag) -> object:
    if tag.name == "footer" and not tag.find_parent(["main", "article", "section", "blockquote"]):
        return "contentinfo"
    return tag.get("role") or {"main": "main", "nav": "navigation"}.get(tag.name)


def _simplify(table: Tag) -> None:
    """A Markdown cell holds one line, and spans no rows."""
    spanned = sum(
        _span(cell, "rowspan") * _span(cell, "colspan") - 1 for cell in table.find_all(["td", "th"])
    )
    if spanned > _MOST_SPANNED or table.find(["table", "pre"]):
        parts = table.find_all(["thead", "tbody", "tfoot", "tr", "td", "th"])
        for tag in [table, *(part for part in parts if part.find_parent("table") is table)]:
            tag.name = "div"
        return
    rows = table.find_all("tr")
    for number, row in enumerate(rows):
        column = 0
        for cell in row.find_all(["td", "th"]):
            if (span := _span(cell, "rowspan")) > 1 and number + 1 < len(rows):
                below = copy.copy(cell)
                below["rowspan"] = str(span - 1)
                _insert(below, rows[number + 1], column)
            column += _span(cell, "colspan")


def _insert(cell: Tag, row: Tag, column: int) -> None:
    for other in row.find_all(["td", "th"]):
        if column <= 0:
            other.insert_before(cell)
            return
        column -= _span(other, "colspan")
    row.append(cell)


def _span(cell: Tag, attribute: str) -> int:
    written = str(cell.get(attribute))
    return max(int(written[:4]), 1) if written.isdecimal() else 1


def _part_versions(pre: Tag, page: BeautifulSoup) -> None:
    """One block may hold a sample in several languages, of which a switch shows one."""
    versions = pre.find_all("code", class_=re.compile(_LANGUAGE), recursive=False)
    if len({str(code["class"]) for code in versions}) > 1:
        for code in reversed(versions[1:]):
            pre.insert_after(code.extract())
            code.wrap(page.new_tag("pre"))


def _take_code(pre: Tag, number: int) -> str:
    """Put a mark in place of a code block, and return the block."""
    for line_break in pre.find_all("br"):
        line_break.replace_with("\n")
    for control in pre.find_all(_is_control):
        control.decompose()
    for line in reversed(pre.find_all(_is_line)):
        before, after = line.previous_sibling, line.next_sibling
        if line.name == "div" and isinstance(before, str) and before.rpartition("\n")[2].strip():
            line.insert_before("\n")
        if not line.get_text().endswith("\n") and not (isinstance(after, str) and after.startswith("\n")):
            line.append("\n")
    code = pre.get_text().removeprefix("\n").rstrip("\n")
    owners = filter(None, (pre.code, pre, pre.parent, pre.parent and pre.parent.parent))
    named = re.search(_LANGUAGE, " ".join(name for tag in owners for name in tag.get_attribute_list("class")))
    fence = fence_for(code, 3)
    pre.name = "p"
    pre.string = f"{_CODE_MARK}{number}{_CODE_MARK}"
    return f"{fence}{named[1] if named else ''}\n{code}\n{fence}" if code.strip() else ""


def _is_control(tag: Tag) -> bool:
    """A button, or a line's number that links to that line."""
    if tag.name == "a":
        return tag.text.isdecimal() and tag.get("href") in (f"#{tag.text}", f"#L{tag.text}")
    return tag.name in ("summary", "button")


def _is_line(tag: Tag) -> bool:
    """Whether a style sheet, rather than the text, may be what ends a line of code after this."""
    if tag.name == "code":
        return isinstance(tag.next_sibling, Tag) and tag.next_sibling.name == "code"
    return tag.name in ("div", "p", "li") or not _LINES.isdisjoint(tag.get_attribute_list("class"))


if __name__ == "__main__":
    gc.disable()  # The tree lives as long as the process.
    limit_memory()
    limit_time(_SECONDS)
    sys.setrecursionlimit(_DEEPEST)
    address, fragment, html = sys.stdin.buffer.read().decode().split("\n", 2)
    sys.stdout.buffer.write(to_markdown(html, address, fragment).encode(errors="replace"))
