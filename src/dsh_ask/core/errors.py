"""Errors, sorted by who can act on them. Anything else is a bug and keeps its traceback."""

from dsh_ask.core.i18n import t


class AskError(Exception):
    """For the user: one line from the catalog that names the cause and the fix."""

    exit_code = 1

    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(key)
        self.key = key
        self.values = values

    @property
    def account(self) -> str:
        """The line without any advice that holds only in the terminal that asked."""
        return t(self.key, **self.values)

    def __str__(self) -> str:
        return self.account


class Unfinished(AskError):
    """The work stopped part of the way, and the next question can take it up."""

    def __str__(self) -> str:
        return t("agent.unfinished", account=self.account)


class UsageError(AskError):
    """The command line or the arguments of a call are wrong."""

    exit_code = 2


class ProviderError(AskError):
    """A model request failed, and retrying either did not help or was not safe."""


class ContextOverflow(ProviderError):
    """The request does not fit the model's window."""


class Refused(ProviderError):
    """The provider will not take the request as it stands, perhaps for something in the conversation."""


class CutShort(ProviderError, Unfinished):
    """The stream broke after some of the answer had been shown."""


class OutputLimit(Unfinished):
    """The model's answer stopped at the most tokens that it may write."""

    def __init__(self) -> None:
        super().__init__("agent.length")


class SystemRefusal(AskError):
    """An `OSError` that nothing closer to it could explain."""

    def __init__(self, cause: OSError) -> None:
        super().__init__("cli.system_error", cause=cause)


class Abort(AskError):
    """Raised by a plugin's hook to fail the question, with a line of its own for the user."""

    def __init__(self, reason: str) -> None:
        super().__init__("plugins.aborted", reason=reason)


class ToolError(Exception):
    """For the model: the text becomes the result of its call. Always English, like the prompt."""


class NotAllowed(ToolError):
    """The user, or their permission mode, does not let the call go ahead."""


class Cancelled(Exception):
    """The work was stopped on request."""


def describe(problem: BaseException) -> str:
    return f"{type(problem).__name__}: {problem}"
