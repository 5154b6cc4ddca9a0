"""What `ask` and the engine's processes say to each other."""

from msgspec import Struct

from dsh_ask.llm.embedded.prompt import ChatMessage
from dsh_ask.llm.failures import FailureKind

# The first message on a connection is this, or the `files.build` that the client needs. A job follows
# that. Only these two must mean the same in every release.
STOP = b"stop"


class Generation(Struct):
    """A reply to write."""

    turns: list[ChatMessage]
    grammar: str | None
    max_tokens: int


class Downloading(Struct, tag=True):
    """How far the download is, in bytes."""

    done: int
    total: int


class Quantising(Struct, tag=True):
    """The download is done, and quantising has begun."""


class Queued(Struct, tag=True):
    """The engine is busy with another job."""


class Accepted(Struct, tag=True):
    """The engine has taken the job, and may have to load the model first."""

    is_loaded: bool


class Words(Struct, tag=True):
    """The next piece of a reply."""

    text: str
    reasoning: str


class Failed(Struct, tag=True):
    """The process has given up."""

    kind: FailureKind
    detail: str


class Finished(Struct, tag=True):
    """The reply is whole."""

    reason: str
    prompt_tokens: int
    completion_tokens: int


PreparationReport = Downloading | Quantising | Failed
JobReport = Queued | Accepted | Words | Failed | Finished
