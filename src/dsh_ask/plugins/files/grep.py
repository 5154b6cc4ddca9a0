"""The `grep` tool: the lines that match a regular expression, looked for in masked text only."""

import codecs
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import regex

from dsh_ask.core.errors import ToolError
from dsh_ask.core.text import Decoded, decode
from dsh_ask.plugin import AgentContext
from dsh_ask.plugins.files.deadline import Deadline, OutOfTime
from dsh_ask.plugins.files.hits import Glimpse, passages_with_hits
from dsh_ask.plugins.files.outline import outline_of
from dsh_ask.plugins.files.passages import Block, Passage, decode_sample, excerpt, stream_blocks
from dsh_ask.plugins.files.placeholders import is_inside_placeholder
from dsh_ask.plugins.files.sieve import BINARY, CANDIDATE, UNREADABLE, Sieve
from dsh_ask.plugins.files.sifting import sift
from dsh_ask.plugins.files.state import Files, room_for_result
from dsh_ask.plugins.files.walking import Entry, Walk
from dsh_ask.workspace.access import LARGEST_FILE, Unusable, largest_readable, load, resolved
from dsh_ask.workspace.lookalikes import locate_existing
from dsh_ask.workspace.notebook import as_cells, is_notebook
from dsh_ask.workspace.pdf import read_pdf

_MOST_MATCHES = 250
# A match cannot be interrupted, so this is also how long a stop may have to wait.
_SECONDS_PER_LINE = 0.5
_MOST_NAMED = 3
_MOST_IGNORED_FOLDERS = 100
_MOST_IGNORED_FILES = 300
_MOST_IGNORED_BYTES = 4 << 20
# Signs that the pattern was meant in another way.
_SYNTAX_NOTES = {
    r"\\[|<>]|\\\{\d|\]\\[+?]": r"Unlike in grep's basic syntax, \| \+ \{ and \< are plain characters.",
    r"\\n": "Each line is matched by itself, without its line end.",
    r"\w(?:\([^?|)]*\)|\[\w*\])(?![?*+{])|\$[\w{]|\w\+\+": r"To find ( [ $ or +, put \ before it.",
}


class _Enough(Exception):
    pass


def search_files(files: Files, agent: AgentContext, pattern: str, target: str, include: str | None) -> str:
    root = resolved(locate_existing(files.workspace, target))
    if not include and "*" in target and not os.path.lexists(root):  # The glob was given as the path.
        root, include = resolved(files.workspace.locate(".")), target
    search = _Search(files, agent, pattern)
    try:
        if os.path.isdir(root):
            search.scan_directory(root, include)
        elif root.suffix.lower() == ".pdf":
            search.scan_pdf(root)
        else:
            search.scan_file(root)
    except _Enough:
        search.notes.append("More lines match. Narrow the pattern, path or include.")
    except OutOfTime as problem:
        search.notes.append(f"{problem} Narrow the path or include.")
    except TimeoutError:
        search.notes.append("Stopped before the end: the pattern backtracks too much. Simplify it.")
    rows = [row for name in sorted(search.found) for row in search.found[name]]
    notes = search.notes if rows else [*_syntax_notes(pattern), *search.notes]
    return "\n".join([*(rows or ["No matches."]), *(f"({note})" for note in notes)])


def _syntax_notes(pattern: str) -> list[str]:
    bare = pattern.replace("\\\\", "")
    return [note for sign, note in _SYNTAX_NOTES.items() if re.search(rf"(?<!\\)(?:{sign})", bare)]


class _Search:
    def __init__(self, files: Files, agent: AgentContext, pattern: str) -> None:
        try:
            self._regex = regex.compile(pattern, regex.MULTILINE)
        except regex.error as problem:
            raise ToolError(f"Invalid regex: {problem}. Escape a literal ( [ {{ or . with \\.") from None
        # Each file's heading and rows, by its name.
        self.found: dict[str, list[str]] = {}
        self.notes: list[str] = []
        self._files = files
        self._agent = agent
        self._secrets = files.api.secrets
        self._deadline = Deadline(agent.cancellation)
        self._stores = files.workspace.credential_stores
        self._outline = outline = outline_of(pattern)
        self._sieve = Sieve(outline.pattern, outline.needles, outline.ignores_case, LARGEST_FILE)
        # What matches in a part of a line then matches in all of it.
        self._is_local = not re.search(r"\(\?(?:<?!|>)|[*+}]\+", pattern)
        self._matches_left = _MOST_MATCHES
        self._room = room_for_result(agent)

    def scan_directory(self, root: Path, include: str | None) -> None:
        walk = Walk(root, include, self._deadline)
        judged: defaultdict[int, list[str]] = defaultdict(list)
        links: list[str] = []
        with closing(sift(_regular(walk.own_files(), links), self._sieve)) as verdicts:
            for path, verdict in verdicts:
                self._deadline.check()
                judged[verdict].append(path)
                if verdict == CANDIDATE and self._is_allowed(path):
                    with suppress(Unusable):  # Saying so would show that it fits the sieve.
                        self.scan_file(Path(path))
        fits_nothing = include and not (judged or links)
        if unreadable := len(judged[UNREADABLE]) + walk.unreadable:
            self.notes.append(f"Files or directories that could not be read: {unreadable}.")
        if pdfs := [path for path in judged[BINARY] if path.lower().endswith(".pdf")]:
            self.notes.append(f"A PDF is searched only if path names it: {self._some_of(pdfs)}.")
        if self.found:
            return
        if not self._look_at_ignored(walk) and fits_nothing:
            self.notes.append("No file fits include, which is a glob such as *.{ts,tsx} or src/**/*.py.")
        binaries = [path for path in judged[BINARY] if not path.lower().endswith(".pdf")]
        for kind, paths in (("Binary files", binaries), ("Links", links)):
            if paths:
                self.notes.append(f"{kind} were skipped: {self._some_of(paths)}.")

    def scan_file(self, path: Path) -> None:
        decoded, blocks = self._open(path)
        for row in self._rows(blocks):
            if row.isascii():  # It reads the same in any encoding.
                self._add(path, row)
            else:
                self._files.report_guess(self._agent, path, decoded)
                self._add(path, row, decoded.caveat)

    def scan_pdf(self, path: Path) -> None:
        content = load(path, most=largest_readable(path))
        pages = read_pdf(content, path, self._agent.cancellation, room=LARGEST_FILE)
        if pages.last < pages.total:
            self.notes.append(f"Only {pages.last} of {pages.total} pages could be searched in time.")
        passage = Passage("\n".join(pages.texts))
        numbers = (number for number, text in enumerate(pages.texts, 1) for _ in text.split("\n"))
        for number, line in zip(numbers, passage.masked_lines(self._secrets), strict=False):
            if match := self._find(line, passage):
                self._add(path, f"page {number}: {excerpt(line, match.start())}")

    def _look_at_ignored(self, walk: Walk) -> bool:
        """Search those nearest the top, as there may be gigabytes of them. Returns whether any was found."""
        paths = list(islice(_regular(walk.ignored_files(_MOST_IGNORED_FOLDERS), []), _MOST_IGNORED_FILES))
        searched, room = [], _MOST_IGNORED_BYTES
        for path in paths:
            with suppress(OSError):
                if (size := os.lstat(path).st_size) <= room:
                    searched.append(path)
                    room -= size
        if matching := list(filter(self._matches, searched)):
            self.notes.append(f"Ignored files match: {self._some_of(matching)}. Set path to search them.")
        elif walk.ignored or searched != paths:
            self.notes.append("Ignored files were skipped. Set path to search them.")
        return bool(paths)

    def _matches(self, path: str) -> bool:
        with suppress(Unusable):
            if self._sieve.judge(path) == CANDIDATE and self._is_allowed(path):
                return any(self._rows(self._open(Path(path))[1]))
        return False

    def _is_allowed(self, path: str) -> bool:
        try:
            return not self._stores.holds(path)
        except OSError:
            return False

    def _some_of(self, paths: list[str]) -> str:
        names = [self._files.workspace.display_name(path) for path in paths[:_MOST_NAMED]]
        return ", ".join(names) + (f" and {len(paths) - len(names)} more" if paths[_MOST_NAMED:] else "")

    def _rows(self, blocks: Iterable[Block]) -> Iterator[str]:
        hits = (hit for block in blocks for hit in passages_with_hits(block, self._sieve, self._secrets))
        for passage, glimpse in hits:
            if glimpse and self._is_local and (row := self._row_in(glimpse)):
                yield row
                continue
            for number, line in enumerate(passage.masked_lines(self._secrets), passage.first_line):
                if match := self._find(line, passage):
                    yield f"{number}: {excerpt(line, match.start())}"

    def _row_in(self, glimpse: Glimpse) -> str | None:
        passage = glimpse.passage
        (line,) = passage.masked_lines(self._secrets)
        if (match := self._find(line, passage)) and glimpse.vouches_for(line, match.span()):
            return f"{passage.first_line}: {excerpt(line, match.start())}"
        return None

    def _find(self, line: str, passage: Passage) -> "regex.Match[str] | None":
        self._deadline.check()
        try:
            return self._first(self._regex.finditer(line, timeout=_SECONDS_PER_LINE), passage)
        except TimeoutError:
            # If only its secret fits the sieve, giving up on this line would show that.
            hits = () if self._sieve.first_suspect(line.encode()) is None else self._sieve.finditer(line)
            if self._first(hits, passage) is None:
                return None
            raise

    def _first(self, matches: "Iterable[regex.Match[str]]", passage: Passage) -> "regex.Match[str] | None":
        for match in matches:
            if self._outline.has_gaps or not is_inside_placeholder(match.string, match.span(), passage.text):
                return match
        return None

    def _open(self, path: Path) -> tuple[Decoded, Iterable[Block]]:
        if os.path.isfile(path) and path.stat().st_size > largest_readable(path):
            sample = decode_sample(path)
            return sample, stream_blocks(path, sample.encoding, self._deadline.check)
        content = load(path, most=largest_readable(path))
        if not (is_notebook(path) or b"\0" in content or self._sieve.needs_decoding(content)):
            return Decoded("", "utf-8"), [Block(content.removeprefix(codecs.BOM_UTF8))]
        if (decoded := decode(content)) is None:
            raise Unusable("binary", path)
        return decoded, [Block((as_cells(path, decoded.text) or decoded.text).encode(errors="replace"))]

    def _add(self, path: Path, row: str, caveat: str = "") -> None:
        name = self._files.workspace.display_name(path)
        rows = self.found.get(name, [name])
        self._matches_left -= 1
        self._room -= len(row) + 1 + (0 if name in self.found else len(name) + 1)
        if caveat and rows[0] == name:
            rows[0] += caveat
            self._room -= len(caveat)
        if self._matches_left < 0 or self._room < 0:
            raise _Enough
        self.found[name] = [*rows, row]


def _regular(entries: Iterable[Entry], links: list[str]) -> Iterator[str]:
    """The paths of the regular files. Those of links are added to `links`."""
    for entry in entries:
        if entry.is_file(follow_symlinks=False):
            yield entry.path
        elif entry.is_symlink():
            links.append(entry.path)
