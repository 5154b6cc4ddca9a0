"""`dsh-ask show`."""

import json
from collections.abc import Iterator
from pathlib import Path

from dsh_ask.cli.arguments import Arguments, Command, Flag
from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.text import fence_for, one_line, without_controls
from dsh_ask.session.default import current_session
from dsh_ask.session.listing import Listed, Listing
from dsh_ask.session.session import LOST
from dsh_ask.session.transcript import Aside, Halt, Item, QuestionItem, ReplyItem, Transcript, open_transcript
from dsh_ask.settings.registry import own_model_name

COMMAND = Command("show", (Flag("full"),), ("[ID]",))


def run(arguments: Arguments) -> int:
    listed = Listing(Home()).find(arguments.operands[0] if arguments.operands else _this_terminals())
    transcript = open_transcript(listed)
    blocks = _document(listed, transcript, full="full" in arguments)
    print(without_controls("\n\n".join(filter(None, blocks))))
    if transcript.is_garbled:
        raise AskError("show.garbled", path=listed.path)
    return 0


def _this_terminals() -> str:
    session = current_session(Home(), Path.cwd())
    if session is None:
        raise AskError("show.no_session")
    return session


def _document(listed: Listed, transcript: Transcript, *, full: bool) -> Iterator[str]:
    totals = transcript.totals
    tokens = t("show.tokens", input=totals.usage.prompt_tokens, output=totals.usage.output_tokens)
    cost = "" if totals.cost is None else f"${totals.cost:.4f}"
    model = own_model_name(totals.model)
    yield f"# {listed.title or one_line(listed.id)}"
    yield " · ".join(filter(None, (_code(listed.id), _code(listed.cwd), model, tokens, cost)))
    speaker = None
    ending = [Halt("interrupted", "")] if transcript.progress() == "killed" else []
    if transcript.is_garbled:
        ending = [Halt(LOST, "")]
    items = [*transcript.items, *transcript.queued.values(), *ending]
    for item in items:
        if isinstance(item, QuestionItem) or (isinstance(item, ReplyItem) and speaker is not ReplyItem):
            speaker = type(item)
            yield f"## {t('show.user' if speaker is QuestionItem else 'show.assistant')}"
        yield from _blocks(item, full=full)
    if items and isinstance(items[-1], Halt) and not listed.parent:
        yield t("show.go_on", command=_code(transcript.command))


def _blocks(item: Item, *, full: bool) -> Iterator[str]:
    match item:
        case QuestionItem():
            yield item.text.strip()
            yield f"*{t('show.unread')}*" if item.was_unread else ""
        case Aside() if full:
            yield _quoted(item.text)
        case Halt() if item.kind == LOST:
            yield f"*{t('show.lost')}*"
        case Halt():
            key = "show.stopped" if item.kind in ("aborted", "interrupted") else "show.failed"
            yield f"*{t(key, cause=one_line(item.text) or item.kind)}*"
        case ReplyItem():
            yield _quoted(item.reasoning) if full else ""
            yield item.text.strip()
            for call in item.calls:
                flaw = call.flaw and t(f"show.call_{call.flaw}")
                yield " ".join(
                    filter(None, (f"- **{one_line(call.request.name)}**", _code(call.summary), flaw))
                )
                if full and call.diff:
                    yield _fenced("\n".join(call.diff), "diff")
                elif full and len(call.arguments) > 1:  # A lone argument is the summary above.
                    yield _fenced(json.dumps(call.arguments, ensure_ascii=False, indent=2), "json")
                if full and call.result:
                    yield _fenced(call.result.text)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


def _code(text: str) -> str:
    fence, padding = fence_for(text, 1), " " if "`" in text else ""
    return text and f"{fence}{padding}{one_line(text)}{padding}{fence}"


def _fenced(text: str, language: str = "") -> str:
    text = without_controls(text).rstrip()
    return f"{fence_for(text, 3)}{language}\n{text}\n{fence_for(text, 3)}"
