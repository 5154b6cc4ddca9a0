"""Secrets in a table, under a heading that is a secret's name: CSV, TSV, and what SQL clients print."""

from collections.abc import Iterator
from re import Match

from dsh_ask.safety.secrets import values
from dsh_ask.safety.secrets.names import Kind, could_be_secret
from dsh_ask.safety.secrets.scanning import NUMBERING, Span, compiled

_LONGEST_HEADER = 2000
# Real tables have ragged rows, blank lines, and cells of several lines.
_MOST_SURPLUS, _MOST_MISFITS = 2, 10
_PREFIX = rf"(?:{NUMBERING}|[-+])"
_HEADING = r"""(?:"[\w .()/-]{1,64}+"|[^\s,;|"'()=\[\]{}]{1,64}+(?: \w{1,20}+){0,2}+)"""
_RULE = r"[-+|:= ]{3,}+(?=[\r\n])"
# Only a table with a rule may be padded, which tells a header from a list of arguments.
_HEADER = (
    rf"(?P<prefix>{_PREFIX})?(?P<headings>"
    rf"{_HEADING}?(?P<separator>[,;\t|]){_HEADING}(?:(?P=separator){_HEADING})*+"
    rf"|\|? *{_HEADING}(?: *\| *{_HEADING})++ *\|?(?=\r?\n{_PREFIX}?{_RULE})"
    r")(?=\r?\n)"
)


def find(text: str, named: list[tuple[Span, Kind]]) -> Iterator[Span]:
    table_ends: dict[str, int] = {}  # A row is not a header, which keeps the work linear.
    for (start, end), kind in named:
        name = text[start:end]
        if start < table_ends.get(name, 0) or not (header := _header_around(text, start, end)):
            continue
        for cell in _column(header, end):
            table_ends[name], value = cell[1], text[slice(*cell)]
            if could_be_secret(value) and values.is_argument(value, name, kind):
                yield cell


def _header_around(text: str, start: int, end: int) -> Match[str] | None:
    if not compiled(r'"?(?:[,;\t]| *[|\r\n])').match(text, end):
        return None
    earliest = max(start - _LONGEST_HEADER, 0)
    line_start = text.rfind("\n", earliest, start) + 1
    if line_start < earliest:
        return None
    header = compiled(_HEADER).match(text, line_start, end + _LONGEST_HEADER)
    # The first column of a drawn table lists options more often than passwords.
    is_first = header and not header["separator"] and not text[header.start("headings") : start].strip("| ")
    return None if is_first else header


def _column(header: Match[str], heading_end: int) -> Iterator[Span]:
    """The cells below one heading, until the lines stop looking like the table's rows."""
    text, separator = header.string, header["separator"] or "|"
    ends = [end for _, end in _cells(text, header.span("headings"), separator)]
    if heading_end not in ends:
        return
    prefix = f"{_PREFIX}?" if header["prefix"] else ""
    index, misfits = ends.index(heading_end), 0
    for row in compiled(rf"\n{prefix}(?:{_RULE}|([^\r\n]*))").finditer(text, header.end()):
        if row[1] is None:
            continue
        cells = _cells(text, row.span(1), separator)
        surplus = len(cells) - len(ends)
        if len(cells) > 1 and abs(surplus) <= _MOST_SURPLUS:
            misfits = 0
            # A field too many or too few may be on either side of ours.
            yield from cells[max(index + min(surplus, 0), 0) : index + max(surplus, 0) + 1]
        elif (misfits := misfits + 1) > _MOST_MISFITS:
            return


def _cells(text: str, line: Span, separator: str) -> list[Span]:
    """Without their quotes and padding."""
    pattern = rf' *+(?:"((?:[^"]|"")*+)"|((?: *+[^ {separator}])*+)) *+([{separator}]|\Z)'
    cells = []
    for cell in compiled(pattern).finditer(text, *line):
        cells.append(cell.span(2 if cell[1] is None else 1))
        if not cell[3]:
            break
    return cells
