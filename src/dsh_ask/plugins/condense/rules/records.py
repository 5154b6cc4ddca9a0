"""JSON without indentation, and lists of like records as tables. Every value is kept as it was spelled."""

import json
import re

from dsh_ask.plugins.condense.rules.logs import is_log
from dsh_ask.plugins.condense.rules.view import Verbatim, View

# Text that cannot be taken for a number, a keyword, a nested value or a cell's end.
_BARE = re.compile(r'(?!(?:true|false|null|-?\d[\d.eE+-]*)$)[^\s|"\[{][^|\x00-\x1f]*(?<! )')
_FEWEST = 3


class _Number(str):
    """A JSON number, kept as text because a float would lose digits."""

    __slots__ = ()


def looks_like_json(text: str) -> bool:
    """Going by its ends alone."""
    return bool(re.match(r'\s*[\[{][\[{"\n]', text)) and text[-100:].rstrip().endswith(("]", "}"))


def tabulate_json(lines: list[str], view: View) -> list[str]:
    text = "\n".join(lines).strip()
    if not text.startswith(("{", "[")):
        return lines
    try:
        documents = _decode(text)
        if len(documents) == len(lines) > 1 and is_log(text):
            return lines
        shown = _table(documents) or "\n".join(map(_render, documents))
        shown.encode()  # Half a surrogate pair can be written only as the escape that it came in.
    except (ValueError, RecursionError):
        return lines
    return [Verbatim(line) for line in (*shown.split("\n"), view.note("JSON reformatted"))]


def _decode(text: str) -> list[object]:
    decoder = json.JSONDecoder(parse_int=_Number, parse_float=_Number, object_pairs_hook=_without_duplicates)
    documents, at = [], 0
    while at < len(text):
        document, at = decoder.raw_decode(text, at)
        documents.append(document)
        while at < len(text) and text[at].isspace():
            at += 1
    return documents


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a repeated key would be lost")
    return record


def _render(value: object, *, tables: bool = True) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_render(k)}:{_render(v, tables=tables)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        if tables and (table := _table(value)):
            return f"[{table}\n]"
        return "[" + ",".join(_render(item, tables=tables) for item in value) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _table(items: list[object]) -> str | None:
    records = [_cells(item) for item in items if isinstance(item, dict)] if len(items) >= _FEWEST else []
    header = list(dict.fromkeys(name for record in records for name in record))
    if not header or len(records) < len(items) or sum(map(len, records)) < len(header) * len(records) / 3:
        return None
    if any(isinstance(item, dict) and any(map(_is_tabular, item.values())) for item in items):
        return None  # A cell cannot hold a table, and the inner ones save more.
    first = records[0]
    varying = [name for name in header if any(record.get(name) != first.get(name) for record in records)]
    columns = dict.fromkeys(varying or header)
    shared = ", ".join(f"{name}={first[name]}" for name in header if name not in columns)
    title = f"{len(records)} records" + (f", each with {shared}:" if shared else ":")
    rows = ("|".join(record.get(name, "") for name in columns) for record in records)
    return "\n".join([title, "|".join(columns), *rows])


def _is_tabular(value: object) -> bool:
    return isinstance(value, list) and len(value) > 2 * _FEWEST and isinstance(value[0], dict)


def _cells(record: dict[str, object], prefix: str = "") -> dict[str, str]:
    """Nested records become dotted columns. An empty cell is a missing key."""
    cells = {}
    for key, value in record.items():
        name = prefix + (_render(key) if "." in key else _cell(key))
        cells.update(_cells(value, f"{name}.") if value and isinstance(value, dict) else {name: _cell(value)})
    return cells


def _cell(value: object) -> str:
    return value if isinstance(value, str) and _BARE.fullmatch(value) else _render(value, tables=False)
