"""The `read` tool: numbered lines of a text or a notebook, pages of a PDF, or an image."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dsh_ask.core.errors import ToolError
from dsh_ask.core.messages import Details
from dsh_ask.core.text import decode
from dsh_ask.plugin import AgentContext, Output, ToolContext
from dsh_ask.plugins.files.deadline import Deadline
from dsh_ask.plugins.files.finding import find_file
from dsh_ask.plugins.files.passages import Block, Passage, decode_sample, stream_blocks
from dsh_ask.plugins.files.state import Files, room_for_result
from dsh_ask.safety.secrets import Secrets
from dsh_ask.workspace.access import Unusable, largest_readable, load, resolved
from dsh_ask.workspace.images import caption, keep_image
from dsh_ask.workspace.notebook import as_cells
from dsh_ask.workspace.numbering import numbered
from dsh_ask.workspace.pdf import is_pdf, read_pdf

_MOST_LINES = 2000
_LONGEST_LINE = 2000
_MOST_ENTRIES = 200


class _Part(Struct):
    """The lines or pages that are wanted. From a `column`, it is the rest of one of them."""

    first: int
    count: int
    column: int


def read_file(
    files: Files, context: ToolContext, name: str, offset: int | None, limit: int | None, column: int | None
) -> Output:
    if min(offset or 0, limit or 0, column or 0) < 0:
        raise ToolError("offset, limit and column cannot be negative.")
    part = _Part(offset or 1, min(limit or _MOST_LINES, _MOST_LINES), column or 1)
    # A small model gives up rather than follow a suggestion.
    path = find_file(files.workspace, context.agent, name, may_guess=context.agent.route.is_small)
    if os.path.isdir(path):
        return Output(_listing(path))
    is_huge = os.path.isfile(path) and path.stat().st_size > largest_readable(path)
    output = _read_huge(files, context.agent, path, part) if is_huge else _read(files, context, path, part)
    if path != files.workspace.locate(name):
        output.text += f"\n(The file's exact name is {files.workspace.display_name(path)}.)"
    return output


def _listing(folder: Path) -> str:
    try:
        with os.scandir(folder) as entries:
            names = sorted(f"{entry.name}/" if os.path.isdir(entry) else entry.name for entry in entries)
    except OSError as problem:
        raise Unusable("unreadable", folder, cause=problem.strerror) from None
    more = [f"({len(names) - _MOST_ENTRIES} more. Use glob.)"] if len(names) > _MOST_ENTRIES else []
    return "\n".join([f"{folder} is a directory. Entries: {len(names)}", *names[:_MOST_ENTRIES], *more])


def _read(files: Files, context: ToolContext, path: Path, part: _Part) -> Output:
    agent, content = context.agent, load(path, most=largest_readable(path))
    details = Details(read=[str(resolved(path))])
    if image := keep_image(files.api.home, agent.route, path, content):
        return Output(caption(image, content), [image])
    if is_pdf(content):
        return Output(_pdf_pages(files, agent, path, content, part), details=details)
    if (decoded := decode(content)) is None:
        raise Unusable("binary", path)
    cells = as_cells(path, decoded.text)
    lines = Passage(cells or decoded.text).masked_lines(files.api.secrets)
    page, shown = _page(agent, iter(lines[part.first - 1 :]), part, total=len(lines))
    if agent.route.is_small and part == _Part(1, _MOST_LINES, 1) and len(shown) < len(lines):
        from dsh_ask.plugins.files.search import passages_for_question

        if passages := passages_for_question(agent, lines):  # It would never turn the page.
            page, shown = passages, []
    # A notebook's cells are not its lines, so `write` could drop what was left out.
    seen = [] if cells else None if len(shown) == len(lines) else shown
    files.seen.record(agent, resolved(path), content, seen, context.call_id)
    files.report_guess(agent, path, decoded)
    return Output(page + decoded.caveat, details=details)


def _read_huge(files: Files, agent: AgentContext, path: Path, part: _Part) -> Output:
    decoded = decode_sample(path)
    blocks = stream_blocks(path, decoded.encoding, Deadline(agent.cancellation).check, part.column)
    page, _ = _page(agent, _lines_from(part.first, blocks, files.api.secrets), part, total=None)
    files.report_guess(agent, path, decoded)
    return Output(page + decoded.caveat, details=Details(read=[str(resolved(path))]))


def _pdf_pages(files: Files, agent: AgentContext, path: Path, content: bytes, part: _Part) -> str:
    room = room_for_result(agent)
    start = part.column - 1
    count = 1 if start else part.count
    pages = read_pdf(content, path, agent.cancellation, room=room, first=part.first, count=count)
    if not pages.texts:
        raise ToolError(f"offset {part.first} is past the end of the PDF ({pages.total} pages).")
    text = files.api.secrets.mask(pages.text)[start:]
    if len(text) > room:
        return (
            f"{text[:room]}\n(Page {part.first} goes on at offset {part.first}, column {start + room + 1}.)"
        )
    if pages.last < pages.total:
        text += f"\n(Pages {pages.first}-{pages.last} of {pages.total}. Continue at offset {pages.last + 1}.)"
    return text


def _lines_from(first: int, blocks: Iterator[Block], secrets: Secrets) -> Iterator[str]:
    for block in blocks:
        skipped = max(first - block.first_line, 0)
        if skipped <= block.content.count(b"\n"):
            yield from block.decoded().masked_lines(secrets)[skipped:]


def _page(agent: AgentContext, lines: Iterator[str], part: _Part, total: int | None) -> tuple[str, list[int]]:
    """The page, and the numbers of the lines that it shows whole. A line read alone may fill the page."""
    if total == 0:
        return "(The file is empty.)", []
    rows: list[str] = []
    notes: list[str] = []
    whole: list[int] = []
    room, start = room_for_result(agent), part.column - 1
    count = 1 if start or part.first == total else part.count
    end = start + (room if count == 1 else _LONGEST_LINE)
    for number, line in enumerate(lines, part.first):
        cut = f" [... {len(line) - end} more characters]" if len(line) > end else ""
        row = numbered(number, line[start:end] + cut, is_first=not rows)
        room -= len(row) + 1
        if rows and (len(rows) == count or room < 0):
            extent = f" of {total}" if total else ""
            notes.append(f"(Lines {part.first}-{number - 1}{extent}. Continue at offset {number}.)")
            break
        if start and start >= len(line):
            raise ToolError(f"column {part.column} is past the end of line {number}.")
        rows.append(row)
        if cut and not notes:
            notes.append(f"(Line {number} goes on at offset {number}, column {end + 1}.)")
        if not cut and not start:
            whole.append(number)
    if not rows:
        extent = f" ({total} lines)" if total else ""
        raise ToolError(f"offset {part.first} is past the end of the file{extent}.")
    return "\n".join([*rows, *notes]), whole
