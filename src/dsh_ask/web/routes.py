"""The HTTP routes. `/dsh-qb/` has the bubbles' interface and the page's files; `/api/` is the page's own."""

import mimetypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dsh_ask.core.errors import AskError
from dsh_ask.core.i18n import t
from dsh_ask.link.messages import Stop
from dsh_ask.safety.permissions import Decision
from dsh_ask.session.session import Limits
from dsh_ask.settings import Choice
from dsh_ask.web.access import WHEREABOUTS, Trust
from dsh_ask.web.bubbles import Bubble
from dsh_ask.web.feed import Subscriber, encode
from dsh_ask.web.handover import Handover
from dsh_ask.web.markup import render
from dsh_ask.web.service import WebService
from dsh_ask.web.turns import turn_options
from dsh_ask.workspace.change_set import Verb

LARGEST_BODY = 2**20

_STATIC = Path(__file__).parent / "static"

Words = Annotated[str, Meta(pattern=r"\S")]
Index = Annotated[int, Meta(ge=0)]
Shape = TypeVar("Shape")


class _About(Struct):
    id: str


class _Answer(_About):
    text: Words
    may_continue: bool = field(default=False, name="continue")


class _Challenge(Struct):
    challenge: str


class _Demo(Struct):
    text: Annotated[str, Meta(pattern=r"\S", max_length=2000)] = ""


class _Project(Struct):
    project: str
    limit: Index = 50


class _Search(Struct):
    q: Annotated[str, Meta(max_length=500)]
    start: Index = 0


class _Range(_About):
    start: Index | None = None
    end: Index | None = None


class _Message(_About):
    text: Words
    quote: str | None = None
    choice: Choice = field(default_factory=Choice)


class _Opening(Struct):
    text: Words
    cwd: Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]
    choice: Choice = field(default_factory=Choice)


class _Verdict(_About):
    decision: Decision


class _Record(_About):
    record: str


class _Turn(_Record):
    verb: Verb
    force: bool = False


class _Draft(Struct):
    text: str


class _Refusal(Exception):
    def __init__(self, status: int, key: str, **details: object) -> None:
        self.response = _json({"ok": False, "error": t(key), **details}, status)


def create_app(service: WebService, handover: Handover, page_key: str) -> Starlette:
    # Windows' registry may say otherwise, and a browser refuses a module of any other type.
    mimetypes.add_type("text/javascript", ".js")

    def page(request: Request) -> Response:
        key = page_key if request.scope["trust"] >= Trust.FULL else ""
        return HTMLResponse((_STATIC / "index.html").read_text("utf-8").replace("{key}", key))

    files = Mount("/dsh-qb", StaticFiles(directory=_STATIC))
    routes = [
        Route("/", page),
        _route(f"GET {WHEREABOUTS}", _Challenge, lambda asked: handover.whereabouts(asked.challenge)),
        _route("POST /api/pass", Struct, lambda _: handover.issue()),
        *_bubble_routes(service),
        *_session_routes(service),
        *_change_routes(service),
        files,
    ]
    return Starlette(routes=routes, max_body_size=LARGEST_BODY)


def _bubble_routes(service: WebService) -> list[Route]:
    def find(about: _About) -> Bubble:
        if bubble := service.bubbles.get(about.id):
            return bubble
        raise _Refusal(404, "web.no_bubble", gone=True)

    def answer(asked: _Answer) -> None:
        bubble = find(asked)
        outcome = service.answer(bubble, asked.text, may_continue=asked.may_continue)
        if outcome == "taken":
            raise _Refusal(409, "web.already_answered", taken=True)
        if outcome == "late":
            raise _Refusal(409, "web.late", late=True, session=bubble.root)

    async def events(request: Request) -> Response:
        return _events(service, Subscriber(bubbles_only=True), service.bubble_state)

    return [
        Route("/dsh-qb/events", events),
        _route("GET /dsh-qb/state", Struct, lambda _: service.bubble_state()),
        _route("GET /dsh-qb/demo", _Demo, lambda asked: service.demo(asked.text or t("web.demo"))),
        _route("POST /dsh-qb/answer", _Answer, answer),
        _route("POST /dsh-qb/dismiss", _About, lambda asked: service.dismiss(find(asked))),
        _route("POST /dsh-qb/config", dict[str, Any], service.configure),
    ]


def _session_routes(service: WebService) -> list[Route]:
    sessions = service.sessions

    def start(asked: _Opening) -> object:
        options = turn_options(os.path.expanduser(asked.cwd), asked.choice, Limits())
        return {"id": service.start(asked.text, options)}

    def send(asked: _Message) -> object:
        return {"steered": service.send(asked.id, asked.text, asked.choice, asked.quote)}

    def decide(asked: _Verdict) -> None:
        if not service.decide(asked.id, asked.decision):
            raise _Refusal(409, "web.already_decided")

    async def events(request: Request) -> Response:
        session = request.query_params.get("watch")
        probes: dict[str, Callable[[], object]] = {"listed": sessions.listing.stamp}
        if session:
            probes["grew"] = partial(sessions.stamp, session)
            probes["changed"] = lambda: service.changes(session).stamp()
        reader = Subscriber(bubbles_only=False, session=session, probes=probes)
        return _events(service, reader, lambda: service.page_state(session))

    def glance(request: Request) -> Response:
        """For a hidden tab: a stream that ends at once."""
        with service.feed.lock:
            return Response(encode("glance", service.page_state(None)), media_type="text/event-stream")

    return [
        Route("/api/events", events),
        Route("/api/glance", glance),
        _route("GET /api/models", Struct, lambda _: service.models()),
        _route("GET /api/projects", Struct, lambda _: sessions.projects()),
        _route("GET /api/sessions", _Project, lambda asked: sessions.sessions(asked.project, asked.limit)),
        _route("GET /api/search", _Search, lambda asked: sessions.search(asked.q, asked.start)),
        _route("GET /api/session", _Range, lambda asked: sessions.read(asked.id, asked.start, asked.end)),
        _route("GET /api/subagents", _About, lambda asked: sessions.subagents(asked.id)),
        _route("POST /api/start", _Opening, start),
        _route("POST /api/send", _Message, send),
        _route("POST /api/stop", _About, lambda asked: {"ok": service.runs.send(asked.id, Stop())}),
        _route("POST /api/decide", _Verdict, decide),
        _route("GET /api/unsent", Struct, lambda _: service.unsent.read()),
        _route("POST /api/unsent", dict[str, str | None], service.unsent.update),
        _route("POST /api/markdown", _Draft, lambda asked: render(asked.text)),
    ]


def _change_routes(service: WebService) -> list[Route]:
    def records(asked: _About) -> object:
        return service.changes(asked.id).records(service.sessions.transcript(asked.id))

    def turn(asked: _Turn) -> object:
        return {"conflicts": service.changes(asked.id).turn(asked.record, asked.verb, force=asked.force)}

    return [
        _route("GET /api/changes", _About, records),
        _route("GET /api/change", _Record, lambda asked: service.changes(asked.id).contents(asked.record)),
        _route("POST /api/change", _Turn, turn),
    ]


def _route(signature: str, shape: type[Shape], handle: Callable[[Shape], object]) -> Route:
    """A route that checks its query or JSON body against `shape`, and runs `handle` where it may block."""
    method, path = signature.split()

    async def endpoint(request: Request) -> Response:
        try:
            if method == "GET":
                asked = msgspec.convert(dict(request.query_params), shape, strict=False)
            else:
                asked = msgspec.json.decode(await request.body(), type=shape)
            result = await run_in_threadpool(handle, asked)
        except _Refusal as refusal:
            return refusal.response
        except (msgspec.DecodeError, UnicodeError, RecursionError, ClientDisconnect) as problem:
            return _json({"ok": False, "error": str(problem)}, 400)
        except AskError as problem:
            return _json({"ok": False, "error": str(problem)}, 409)
        except OSError as problem:
            return _json({"ok": False, "error": t("cli.system_error", cause=problem)}, 500)
        return _json({"ok": True} if result is None else result)

    return Route(path, endpoint, methods=[method])


def _events(service: WebService, reader: Subscriber, hello: Callable[[], object]) -> Response:
    return StreamingResponse(service.feed.stream(reader, hello), media_type="text/event-stream")


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
