"""The server's side of the link: every running `ask` of this home, the page's own turns included."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from queue import Empty, SimpleQueue

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from dsh_ask.core.errors import AskError
from dsh_ask.core.events import (
    Done,
    Doubt,
    DoubtChanged,
    Notice,
    ReasoningDelta,
    Received,
    Started,
    Status,
    TextDelta,
)
from dsh_ask.link.messages import (
    Ack,
    AnyControl,
    ApprovalNeeded,
    ApprovalSettled,
    Invitation,
    Report,
    Saved,
    UrlRequest,
)
from dsh_ask.net.channel import Channel, Listener
from dsh_ask.safety.permissions import Approval, Verdict
from dsh_ask.web.bubbles import Asker, Bubble, Bubbles
from dsh_ask.web.feed import Feed

_ACK_SECONDS = 5
_LONGEST_DRAFT = 2**20
_LASTING: tuple[Verdict, ...] = ("question", "always")


class Run:
    """The connection to one `ask`, and the acknowledgements that it owes by their numbers."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.root = ""
        self.awaited: dict[int, SimpleQueue[bool]] = {}


class RunningAgent(Struct):
    """A running agent. `reasoning` and `text` are what it has streamed that its log does not hold yet."""

    run: Run
    has_saved: bool = False
    status: str = "preparing"
    detail: str = ""
    reasoning: str = ""
    text: str = ""


class WaitingApproval(Asker):
    """An approval as the page gets it."""

    id: str
    request: Approval
    # What each yes that outlasts this call would cover.
    scopes: dict[Verdict, str]
    lapses: bool


class Runs:
    """Follows what runs report, and sends them the page's steers, answers, decisions and stops."""

    def __init__(
        self,
        feed: Feed,
        bubbles: Bubbles,
        origin_of: Callable[[str], Asker],
        invite: Callable[[], Invitation],
    ) -> None:
        self.live: dict[str, RunningAgent] = {}
        self.approvals: dict[str, WaitingApproval] = {}
        self._feed = feed
        self._bubbles = bubbles
        self._origin_of = origin_of
        self._invite = invite
        self._numbers = count(1)

    def serve(self, listener: Listener) -> None:
        """Never returns."""
        while True:
            try:
                threading.Thread(target=self._serve_run, args=(Run(listener.accept()),), daemon=True).start()
            except OSError:  # Out of descriptors, or the run has gone already.
                time.sleep(0.1)

    def send(self, session: str, control: AnyControl) -> bool:
        """False if the session is not running, or has stopped listening. Raises `AskError` if it hangs."""
        ack: SimpleQueue[bool] = SimpleQueue()
        with self._feed.lock:
            if (live := self.live.get(session)) is None:
                return False
            control.number = next(self._numbers)
            live.run.awaited[control.number] = ack
        live.run.channel.send(msgspec.json.encode(control))
        try:
            return ack.get(timeout=_ACK_SECONDS)
        except Empty:
            raise AskError("web.not_responding") from None

    def _serve_run(self, run: Run) -> None:
        decoder: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)
        with closing(run.channel), suppress(OSError, EOFError):
            while True:
                for line in run.channel.receive(1):
                    with suppress(msgspec.DecodeError):  # From another version of ask.
                        self._handle(run, decoder.decode(line))
        with self._feed.lock:
            for session in [session for session, live in self.live.items() if live.run is run]:
                self._end(run, Done("cancelled", session=session))
            for ack in run.awaited.values():
                ack.put(False)

    def _handle(self, run: Run, report: Report) -> None:
        origin = asdict(self._origin_of(run.root)) if isinstance(report, Doubt | ApprovalNeeded) else {}
        session = report.session
        with self._feed.lock:
            match report:
                case UrlRequest():
                    run.channel.send(msgspec.json.encode(self._invite()))
                case Ack() if report.number in run.awaited:
                    run.awaited.pop(report.number).put(report.accepted)
                case Started():
                    run.root = run.root or session
                    self.live[session] = RunningAgent(run)
                    self._feed.publish("started", {"session": session, "parent": report.parent})
                case Done():
                    self._end(run, report)
                case Doubt():
                    self._bubbles.add(Bubble(**asdict(report), **origin))
                case DoubtChanged():
                    self._bubbles.change(report.id, report.state)
                case Received():
                    self._bubbles.note_input(run.root, report.text)
                case ApprovalNeeded():
                    self._await(report, origin)
                case ApprovalSettled():
                    self._settle(report.id)
                case Notice():
                    self._feed.publish("notice", {"text": report.text}, watching=session or run.root)
                case _ if session in self.live:
                    self._follow(self.live[session], report)

    def _follow(self, live: RunningAgent, report: Report) -> None:
        change: dict[str, str] = {}
        match report:
            case Saved():
                if not live.has_saved:  # The first save is the one that gives a new session its title.
                    self._feed.publish("titled", {"session": report.session})
                live.has_saved, live.reasoning, live.text = True, "", ""
                live.status, live.detail = "working", ""
            case Status():
                percent = "" if report.progress is None else f" {report.progress:.0%}"
                live.status, live.detail = report.state, report.detail + percent
            case ReasoningDelta() if len(live.reasoning) < _LONGEST_DRAFT:
                live.reasoning += report.text
                live.status, live.detail, change["reasoning"] = "thinking", "", report.text
            case TextDelta() if len(live.text) < _LONGEST_DRAFT:
                live.text += report.text
                live.status, live.detail, change["text"] = "writing", "", report.text
            case _:
                return
        change |= {"status": live.status, "detail": live.detail}
        self._feed.publish("saved" if isinstance(report, Saved) else "live", change, watching=report.session)

    def _end(self, run: Run, done: Done) -> None:
        # A later run may have taken the session over before this one's last words were read.
        if (live := self.live.get(done.session)) and live.run is run:
            del self.live[done.session]
            self._feed.publish("ended", {"session": done.session})
            self._bubbles.end_run(done.session)
            for approval in [each for each in self.approvals.values() if each.root == done.session]:
                self._settle(approval.id)

    def _await(self, needed: ApprovalNeeded, origin: dict[str, str]) -> None:
        request = needed.request
        scopes = {verdict: request.scope(verdict) for verdict in _LASTING}
        self.approvals[needed.id] = WaitingApproval(needed.id, request, scopes, request.lapses, **origin)
        self._feed.publish("approvals", [*self.approvals.values()])

    def _settle(self, approval_id: str) -> None:
        if self.approvals.pop(approval_id, None):
            self._feed.publish("approvals", [*self.approvals.values()])
