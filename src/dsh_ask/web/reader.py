"""The sessions of the home, in the shapes that the page draws."""

import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.text import one_line
from dsh_ask.session.listing import Listed, Listing, fill_in, top_level
from dsh_ask.session.log import FILE_NAME
from dsh_ask.session.search import match
from dsh_ask.session.transcript import (
    Aside,
    Call,
    Halt,
    Item,
    QuestionItem,
    ReplyItem,
    Totals,
    Transcript,
    open_transcript,
)
from dsh_ask.settings.registry import own_model_name
from dsh_ask.web.bubbles import Asker
from dsh_ask.web.markup import render

PAGE = 60  # items

_MOST_OPEN = 4
_MOST_HITS = 50
_LONGEST_QUESTION = 200
_SEARCH_SECONDS = 0.4

Json = dict[str, Any]


class SessionReader:
    """Lists, searches and reads sessions, and keeps the last few transcripts open."""

    def __init__(self, home: Home) -> None:
        self.listing = Listing(home)
        self._scanned: list[Listed] = []
        # Least recently used first.
        self._open: dict[str, Transcript] = {}
        self._summaries: dict[str, tuple[int, Json]] = {}
        self._scanning = threading.Lock()
        self._reading = threading.Lock()

    def stamp(self, session_id: str) -> object:
        """Changes whenever the session's log does. Raises `AskError` or `OSError`."""
        if folder := self.listing.store.find(session_id):
            status = (folder / FILE_NAME).stat()
            return status.st_size, status.st_mtime_ns
        return None

    def origin(self, root: str) -> Asker:
        with suppress(AskError), self._reading:
            listed = self.listing.find(root)
            question = one_line(self._transcript(listed).question[:_LONGEST_QUESTION])
            return Asker(root=root, title=listed.title or "", project=listed.cwd, question=question)
        return Asker(root=root)

    def transcript(self, session_id: str) -> Transcript:
        """Raises `AskError`."""
        listed = self.listing.find(session_id)
        with self._reading:
            return self._transcript(listed)

    def projects(self) -> list[Json]:
        """The most recently used first. This looks at the disk afresh; `sessions` does not."""
        first_scan_is_under_way = self._scanning.locked() and not self._scanned
        with self._scanning:
            if not (first_scan_is_under_way and self._scanned):
                self._scanned = self.listing.scan()
        counts = Counter(listed.cwd for listed in top_level(self._scanned))
        return [{"path": path, "count": count} for path, count in counts.items()]

    def sessions(self, project: str, limit: int) -> list[Json]:
        found = [
            listed for listed in top_level(self._scanned or self.listing.scan()) if listed.cwd == project
        ]
        return [_row(listed) for listed in fill_in(found[:limit])]

    def search(self, query: str, start: int) -> Json:
        """Search for a moment. `next` is where to go on, so hits show early and little is wasted."""
        if start == 0:
            self.projects()
        sessions, hits = self._scanned, []
        deadline = time.monotonic() + _SEARCH_SECONDS
        for index in range(start, len(sessions)):
            if hit := match(sessions[index], query):
                hits.append(_row(hit.session) | {"excerpt": hit.excerpt, "item": hit.item})
            if len(hits) == _MOST_HITS or time.monotonic() > deadline:
                return {"hits": hits, "next": index + 1}
        return {"hits": hits, "next": None}

    def read(self, session_id: str, start: int | None, end: int | None) -> Json:
        """Up to a page of items: from `start` if it is given, else those before `end`. Raises `AskError`."""
        listed = self.listing.find(session_id)
        with self._reading:
            try:
                transcript = self._transcript(listed)
                progress = transcript.progress()
            except AskError as problem:
                return _row(listed) | {"problem": str(problem)}
            count = len(transcript.items)
            end = count if end is None else min(end, count)
            start = max(end - PAGE, 0) if start is None else start
            return _row(listed) | {
                "totals": _totals(transcript),
                "limits": transcript.limits,
                "command": transcript.command,
                "progress": progress,
                "garbled": transcript.is_garbled,
                "queued": [_item(item) for item in transcript.queued.values()],
                "inherited": transcript.inherited,
                "count": count,
                "start": start,
                "items": [_item(item) for item in transcript.items[start : min(start + PAGE, end)]],
            }

    def subagents(self, session_id: str) -> list[Json]:
        with self._scanning:
            family = self.listing.subagents(session_id)
        fill_in([listed for _, listed in family])
        return [_row(listed) | self._summary(listed) | {"depth": depth} for depth, listed in family]

    def _transcript(self, listed: Listed) -> Transcript:
        known = self._open.pop(listed.path, None)
        transcript = self._open[listed.path] = open_transcript(listed, known)
        if len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]
        return transcript

    def _summary(self, listed: Listed) -> Json:
        """What a subagent has used, and the kind of halt that it came to, if any."""
        size, summary = self._summaries.get(listed.path, (-1, {"totals": Totals()}))
        if size != listed.size:
            with suppress(AskError):
                transcript = open_transcript(listed)
                progress, last = transcript.progress(), transcript.items[-1:]
                halt = next((item.kind for item in last if isinstance(item, Halt)), None)
                summary = {
                    "totals": _totals(transcript),
                    "halt": "interrupted" if progress == "killed" else halt,
                }
                if progress != "going":  # A kill would change this, but not the log.
                    self._summaries[listed.path] = (listed.size, summary)
        return summary


def _row(listed: Listed) -> Json:
    return {name: getattr(listed, name) for name in ("id", "title", "cwd", "updated", "condition", "parent")}


def _totals(transcript: Transcript) -> Totals:
    return replace(transcript.totals, model=own_model_name(transcript.totals.model))


def _item(item: Item) -> Json:
    match item:
        case QuestionItem(message, when, was_unread):
            parts = {"text": message.typed, "quote": message.source.quote, "attachments": message.attachments}
            return {"type": "question", "time": when, "unread": was_unread, **parts}
        case Aside(kind, text):
            return {"type": "aside", "kind": kind, "text": text}
        case Halt(kind, text):
            return {"type": "halt", "kind": kind, "text": text}
        case ReplyItem(data, calls, turn):
            # The bill under an answer is read as the whole turn's.
            return {
                "type": "reply",
                "reasoning": item.reasoning,
                "body": render(item.text),
                "calls": [_call(call) for call in calls],
                "model": data.message.source.model,
                "usage": data.usage and (data.usage if calls else turn.usage),
                "cost": data.cost if calls else turn.cost,
            }


def _call(call: Call) -> Json:
    return {
        "name": call.request.name,
        "summary": call.summary,
        "arguments": call.arguments,
        "diff": call.diff,
        "result": call.result and call.result.text,
        "flaw": call.flaw,
    }
