"""The passages that best match some words. A small model reads these, as it gets lost in a whole file."""

import os
import re
import sqlite3
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import accumulate, groupby
from pathlib import Path

from msgspec import Struct

from dsh_ask.core.text import decode
from dsh_ask.llm.embedded.looks import names_in_code
from dsh_ask.plugin import AgentContext
from dsh_ask.plugins.files.deadline import Deadline
from dsh_ask.plugins.files.passages import Passage
from dsh_ask.plugins.files.state import Files
from dsh_ask.plugins.files.walking import Walk
from dsh_ask.workspace.access import Unusable, load

# In characters. A longer file is seldom written by hand.
_LONGEST_FILE, _MOST_INDEXED = 300_000, 10_000_000
_SHORTEST_PASSAGE, _LONGEST_PASSAGE, _MOST_SHOWN = 150, 450, 1200
_MOST_FILES = 8
# What a question is phrased with. Such words are rare in code, so they would count for much.
_FILLER = re.compile(
    r"(?i)wh(at|ich|o|en|ere|y)|how|is|are|was|were|be|do|does|did|has|have|can|a|an|the|this|that|it|its|i|me"
    r"|my|we|our|s|of|in|on|at|to|for|from|by|with|about|and|or|there|here|use[ds]?|set|define[ds]?"
    r"|files?|folder|directory|project|repo|repository|package|code|class|function|method"
    r"|please|you|tell|show|explain|describe|summari[sz]e"
)
# Tests, lock files and past releases say much that is not true of the project as it is.
_SECONDARY = re.compile(r"(?i)(?<![a-z])(tests?|spec|lock|changes|changelog|history|news)(?![a-z])")
_DEFINITION = re.compile(
    r"(?m)\b(?:class|def|fn|func|function|struct|enum|trait|interface|type|define) +(?:\(\w+ \S+\) )?(\w+)"
    r"|^[ \t]*(?:(?:export|pub|const|static|let|var) )*"
    r"(?:self\.|this\.|\")?([\w-]+)\"?(?:: [^=\n]+)? ?(?:=|: )"
)


class _Text(Struct, order=True):
    """A file, or a passage of one. `place` counts a file's passages."""

    path: str
    place: int
    content: str


def search_project(files: Files, agent: AgentContext, query: str) -> str:
    """A passage must hold a name from code, if the query has any. A vague query gets the README."""
    names = names_in_code(query)
    wanted = re.compile("|".join(names), re.IGNORECASE)
    texts = list(_project_files(files, agent, wanted))
    # Masking is slow, so only the best files are masked. Passages are chosen by their masked text alone.
    passages = _passages(files, _ranked(texts, query)[:_MOST_FILES])
    chosen = _fitting(_ranked([each for each in passages if wanted.search(each.content)], query))
    if not chosen and not names:
        readmes = [text for text in texts if text.path.upper().startswith("README")]
        chosen = _fitting(_passages(files, readmes[:1]))
    paths = [passage.path for passage in chosen]
    chosen.sort(key=lambda passage: (paths.index(passage.path), passage.place))
    groups = groupby(chosen, lambda passage: passage.path)
    return "\n\n".join(f"In {path}:\n{_joined(group)}" for path, group in groups) or "No matches."


def passages_for_question(agent: AgentContext, lines: list[str]) -> str:
    """Those of one file, after its first, which says what the file is. Empty if none matches."""
    question, passages = agent.last_message("user"), _split("", lines)
    best = _ranked(passages[1:], question.typed if question else "")
    return _joined(sorted(_fitting([passages[0], *best]))) if best else ""


def _project_files(files: Files, agent: AgentContext, wanted: re.Pattern[str]) -> Iterator[_Text]:
    """Those nearest the top, as far as there is room."""
    workspace, room = files.workspace, _MOST_INDEXED
    stores = workspace.credential_stores
    for entry in Walk(workspace.locate("."), None, Deadline(agent.cancellation)).own_files():
        with suppress(OSError, Unusable):
            is_allowed = entry.is_file(follow_symlinks=False) and not stores.holds(entry.path)
            decoded = decode(load(Path(entry.path), most=_LONGEST_FILE)) if is_allowed else None
            if decoded and wanted.search(decoded.text):
                yield _Text(workspace.display_name(entry.path), 0, decoded.text)
                room -= len(decoded.text)
        if room < 0:
            return


def _passages(files: Files, texts: list[_Text]) -> list[_Text]:
    masked = ((text.path, Passage(text.content).masked_lines(files.api.secrets)) for text in texts)
    return [passage for path, lines in masked for passage in _split(path, lines)]


def _split(path: str, lines: list[str]) -> list[_Text]:
    """A passage ends at a blank line where it can."""
    parts = [""]
    for line in lines:
        for piece in textwrap.wrap(line, _LONGEST_PASSAGE) if len(line) > _LONGEST_PASSAGE else [line]:
            if len(parts[-1]) + len(piece) > (_LONGEST_PASSAGE if piece.strip() else _SHORTEST_PASSAGE):
                parts.append("")
            parts[-1] += f"{piece}\n"
    return [_Text(path, place, part.strip("\n")) for place, part in enumerate(filter(str.strip, parts))]


def _ranked(texts: list[_Text], query: str) -> list[_Text]:
    """Best first, by BM25, without those that match less than half as well as the best."""
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query) if not _FILLER.fullmatch(word))
    if not words:
        return []
    rows = ((os.fsencode(text.path), _defined_names(text.content), text.content) for text in texts)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(path, names, content, tokenize=porter)")
        index.executemany("INSERT INTO texts VALUES (?, ?, ?)", rows)
        # A word counts five times in a name that the text defines.
        found = index.execute("SELECT rowid - 1, -bm25(texts, 1, 5, 1) FROM texts(?)", [words]).fetchall()
    scores = Counter({at: score / (2 if _SECONDARY.search(texts[at].path) else 1) for at, score in found})
    least = max(scores.values(), default=0) / 2
    return [texts[at] for at, score in scores.most_common() if score >= least]


def _defined_names(text: str) -> str:
    return " ".join(declared or assigned for declared, assigned in _DEFINITION.findall(text))


def _fitting(passages: list[_Text]) -> list[_Text]:
    sizes = accumulate(len(passage.content) for passage in passages)
    return [passage for passage, size in zip(passages, sizes, strict=True) if size <= _MOST_SHOWN]


def _joined(passages: Iterable[_Text]) -> str:
    return "\n...\n".join(passage.content for passage in passages)
