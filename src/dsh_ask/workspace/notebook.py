"""A Jupyter notebook as its cells and what they printed, without the data of its pictures."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
from msgspec import Struct

from dsh_ask.core.text import without_controls

_INLINE_DATA = r"(data:[\w/+.-]+;base64,)[\w+/=]{100,}"
_STRING = r'"(?:[^"\\]|\\.)*+"'
_LIST_ITEM = rf"(?m)([ \t]*){_STRING},?\r?$"
_SOURCE = rf'"source"\s*:\s*(?:{_STRING}|\[(?:\s*{_STRING},?)*+)'
_HEADING = r"(?m)\n?^\[Cell(?: \d+)?: (code|markdown|raw)\]$\n?"

# The format allows a text to be one string or a list of its lines.
_Text = str | list[str]


class _Output(Struct):
    text: _Text = ""
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class _Cell(Struct):
    cell_type: str
    source: _Text = ""
    outputs: list[_Output] = []


class _Notebook(Struct):
    cells: list[_Cell]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def as_cells(path: Path, text: str) -> str | None:
    """`None` for any other file, and for a notebook that is not valid, as after a merge conflict."""
    if not is_notebook(path):
        return None
    try:
        cells = msgspec.json.decode(text, type=_Notebook).cells
    except (msgspec.DecodeError, RecursionError):
        return None
    rows = (row for number, cell in enumerate(cells, 1) for row in _rows(number, cell))
    return re.sub(_INLINE_DATA, r"\1...", "\n".join(rows)) or "[No cells]"


def find_in_cells(text: str, old: str) -> list[tuple[int, int]]:
    """Where a notebook's JSON holds `old`, written as in a cell. Output counts only if no source has it."""
    characters = (
        r'\\n(?:",\s*")?' if each == "\n" else f"(?:{'|'.join(map(re.escape, _json_forms(each)))})"
        for each in old
    )
    # Each escape is passed over whole, so that no match begins inside one.
    matches = re.finditer(rf"({''.join(characters)})|\\u....|\\.", text)
    spans = [match.span() for match in matches if match[1]]
    edges = _source_edges(text)
    return [span for span in spans if bisect(edges, span[0]) % 2] or spans


def cell_numbers(text: str, positions: list[int]) -> list[int]:
    """Those of the cells whose source holds one of these positions of the JSON."""
    edges = _source_edges(text)
    return [(passed + 1) // 2 for position in positions if (passed := bisect(edges, position)) % 2]


def has_heading(source: str) -> bool:
    return re.search(_HEADING, source) is not None


def split_at_headings(text: str) -> str:
    """The valid notebook `text`, in which each line like `[Cell: code]` has started a new cell."""
    notebook = json.loads(text)
    notebook["cells"] = [part for cell in notebook["cells"] for part in _split(cell)]
    indent = re.match(r"\{\r?\n([ \t]*)", text)
    body = json.dumps(notebook, indent=indent[1] if indent else None, ensure_ascii=text.isascii())
    return f"{body}\n" if text.endswith("\n") else body


def _split(cell: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Output and metadata stay with the first part, or with the last if the others were put before it."""
    first, *rest = re.split(_HEADING, "".join(cell.get("source", "")))
    if not rest:
        yield cell
        return
    parts = [(cell["cell_type"], first)] if first else []
    parts += zip(rest[::2], rest[1::2], strict=True)
    for index, (kind, source) in enumerate(parts):
        part: dict[str, Any] = {"cell_type": kind, "metadata": {}}
        if kind == "code":
            part |= {"execution_count": None, "outputs": []}
        if "id" in cell:
            part["id"] = uuid4().hex[:8]
        is_heir = index == (0 if first else len(parts) - 1) and kind == cell["cell_type"]
        yield (cell if is_heir else dict(sorted(part.items()))) | {"source": source.splitlines(keepends=True)}


def _source_edges(text: str) -> list[int]:
    return [edge for match in re.finditer(_SOURCE, text) for edge in match.span()]


def as_stored(text: str, position: int, new: str) -> str:
    """`new` as JSON for that place. Where each line of a cell is a string on its own line, so are these."""
    lines = [_json_forms(line)[0] for line in new.split("\n")]
    item = re.compile(_LIST_ITEM).match(text, text.rfind("\n", 0, position) + 1)
    return (f'\\n",\n{item[1]}"' if item else "\\n").join(lines)


def _json_forms(text: str) -> list[str]:
    return list(dict.fromkeys(json.dumps(text, ensure_ascii=escapes)[1:-1] for escapes in (False, True)))


def _rows(number: int, cell: _Cell) -> Iterator[str]:
    yield f"[Cell {number}: {cell.cell_type}]"
    yield "".join(cell.source).removesuffix("\n")
    if printed := [text for output in cell.outputs if (text := _printed(output).rstrip())]:
        yield "[Output]"
        yield from printed


def _printed(output: _Output) -> str:
    if output.ename:
        return without_controls("\n".join(output.traceback) or f"{output.ename}: {output.evalue}")
    if pictures := [kind for kind in output.data if kind.startswith("image/")]:
        return f"[{pictures[0]}, not shown]"
    text = output.text or output.data.get("text/markdown") or output.data.get("text/plain")
    if not isinstance(text, str | list):
        return "".join(f"[{kind}, not shown]" for kind in output.data)
    # Of a progress bar, only the last state is kept.
    lines = "".join(map(str, text)).split("\n")
    return without_controls("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))
