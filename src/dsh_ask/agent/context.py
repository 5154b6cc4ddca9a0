"""What tools and hooks are shown of the agent that they serve."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from dsh_ask.agent.inbox import Inbox
from dsh_ask.agent.jobs import Jobs
from dsh_ask.agent.runtime import Runtime
from dsh_ask.core.events import Notice
from dsh_ask.core.messages import Message
from dsh_ask.core.routes import Route
from dsh_ask.safety.permissions import Approval, Grant, UserRefused
from dsh_ask.session.session import Session

if TYPE_CHECKING:
    from dsh_ask.session.subagents import ChildSessions
    from dsh_ask.workspace.journal import QuestionJournal

_LONGEST_RESULT = 64_000
# A small model loses its way in more, and on a CPU takes long to read it.
_LONGEST_SMALL_RESULT = 2_400
# The session note that lists the placeholders of values which the model wrote itself.
_DISCLOSED = "disclosed"


class AttachedFile(Struct):
    """A text file that came with the question. `is_whole` is false if it was cut to fit."""

    path: Path
    content: bytes
    message_id: str = ""
    is_whole: bool = True


class AgentContext:
    """One running agent: the root, or a subagent."""

    def __init__(
        self,
        runtime: Runtime,
        session: Session,
        route: Route,
        inbox: Inbox,
        tools: Collection[str],
        parent: "AgentContext | None",
        task: str,
    ) -> None:
        self.session_id = session.id
        self.folder_name = session.folder_name
        self.parent = parent
        self.root: AgentContext = parent.root if parent else self
        self.label = f"{task} · {route.model}" if parent else ""
        self.route = route
        self.tools = tools
        # The most characters that one tool result may have: about a quarter of a small window.
        self.result_limit = min(_LONGEST_SMALL_RESULT if route.is_small else _LONGEST_RESULT, route.window)
        self.inbox = inbox
        self.cancellation = inbox.cancellation
        self.jobs = Jobs(runtime.secrets.mask)
        # The input that joins at the current step.
        self.arrivals: Sequence[Message] = ()
        self.attached: Sequence[AttachedFile] = ()
        # The last call to which the user said no.
        self.refused_call = ""
        # The tokens that the conversation can still grow by before it is compacted.
        self.room_left: Callable[[], float] = lambda: math.inf
        self._runtime = runtime
        self._session = session
        runtime.secrets.disclosed.update(session.note(_DISCLOSED, list[str]) or ())

    @property
    def children(self) -> "ChildSessions":
        from dsh_ask.session.subagents import ChildSessions

        return ChildSessions(self._runtime.store, self._session, self._runtime.cwd)

    @property
    def messages(self) -> list[Message]:
        """All that the model can still see."""
        return [item.message for item in self._session.history.items]

    def last_message(self, kind: str) -> Message | None:
        """The newest of `messages` whose source is of this kind."""
        item = self._session.history.last_of_kind(kind)
        return item.message if item else None

    def results_in_view(self) -> set[str]:
        """The calls whose results the model had before it, in full, when it last replied."""
        received = dropwhile(lambda message: message.role != "assistant", reversed(self.messages))
        calls = {message.tool_call_id for message in received if message.tool_call_id}
        return calls - self._session.history.shortened

    def disclose(self, text: str) -> None:
        """Stop masking the secrets in `text`, for good: the model wrote it, so they are no secret from it."""
        if self._runtime.secrets.disclose(text):
            self.root._session.set_note(_DISCLOSED, sorted(self._runtime.secrets.disclosed))

    def notify(self, text: str) -> None:
        """Show the user one lasting line."""
        masked = self._runtime.secrets.mask(text)
        self._runtime.events.publish(Notice(masked, session=self.session_id, agent=self.label))


class ToolContext:
    """One tool call. A tool function gets this if its first parameter is annotated with this class."""

    def __init__(
        self, runtime: Runtime, agent: AgentContext, call_id: str, name: str, arguments: dict[str, Any]
    ) -> None:
        self.agent = agent
        self.cwd = runtime.cwd
        self.call_id = call_id
        self.name = name
        self.arguments = arguments
        self._gate = runtime.gate
        self._runtime = runtime

    @property
    def journal(self) -> "QuestionJournal":
        """Where changes to the user's files are recorded for `undo`."""
        root = self.agent.root
        return self._runtime.journal(root.session_id, root.folder_name)

    def require(self, approval: Approval) -> None:
        """Return if the action may go ahead, asking the user when needed. Raise `ToolError` if not."""
        approval.session, approval.agent = self.agent.session_id, self.agent.label
        approval.call_id = self.call_id
        try:
            self._gate.require(approval)
        except UserRefused:
            self.agent.refused_call = self.call_id
            raise
        self.agent.cancellation.check()

    def is_granted(self, grant: Grant, subject: str) -> bool:
        """Whether the user has allowed this already, for this question or always."""
        return self._gate.granted(Approval(grant, subject))
