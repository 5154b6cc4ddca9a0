"""What masking needs of a conversation: the files with secrets read in it, and a look at each answer."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_ask.core.events import Event, Replied, TextDelta
from dsh_ask.core.i18n import t
from dsh_ask.core.messages import Details
from dsh_ask.plugin import AgentContext, Output, PluginAPI, ToolContext
from dsh_ask.safety.secrets import find_placeholder
from dsh_ask.safety.secrets.scanning import compiled
from dsh_ask.settings.keys import read_dotenv

_PATH = r"[^\s'\"|&;<>()=,]+"
# A search's lines that say nothing of their secret, with the file that they are from.
_BARE_HIT = (
    r"(?m)^([^:\n]{1,204}+)(?=:)(?:(?<=\.[ct]sv|\.pem|\.key)|(?=:(?:\d+:)?[ \t\"<-]*+[Vv]alue\"?[:>]))"
)
_BARE_HIT_HINTS = ("sv:", ".pem:", ".key:", "alue")
_MOST_FILES = 100
_LARGEST_FILE = 1 << 20


def setup(api: PluginAPI) -> None:
    resumed: set[AgentContext] = set()
    answer: list[str] = []

    def learn_from(details: Details | None, *, had_secrets: bool = False) -> None:
        for path in details.read if details else ():
            if ".env" in os.path.basename(path).lower():
                api.secrets.learn_dotenv(read_dotenv(Path(path)))
            elif had_secrets:
                api.secrets.find(read_dotenv(Path(path)))

    @api.before_tool
    def learn_from_earlier_questions(context: ToolContext) -> None:
        if context.agent not in resumed:
            for message in context.agent.messages:
                learn_from(message.source.details, had_secrets=bool(find_placeholder(message.text)))
            resumed.add(context.agent)

    @api.after_tool
    def learn_from_read(context: ToolContext, output: Output) -> None:
        learn_from(output.details)

    @api.after_tool
    def mask_values_without_names(context: ToolContext, output: Output) -> Output | None:
        """`grep`, `jq` or `cut` may print a secret without what gives it away. Its file has both."""
        if not (printed := output.command):
            return None
        directory = context.cwd / str(context.arguments.get("workdir") or "")
        before = [printed.stdout, printed.stderr]
        streams = api.secrets.mask_excerpts(before, _named_files(directory, printed.command, printed.stdout))
        if streams == before:
            return None
        printed.stdout, printed.stderr = streams
        output.text = printed.render(context.agent.result_limit)
        return output

    @api.on_event
    def flag_placeholders(event: Event) -> None:
        """The user may save the answer over a file that holds the real secret."""
        if isinstance(event, TextDelta) and not event.agent:
            answer.append(event.text)
        elif isinstance(event, Replied) and not event.agent:
            if placeholder := find_placeholder("".join(answer)):
                api.notify(t("agent.placeholder_in_answer", placeholder=placeholder))
            answer.clear()


def _named_files(directory: Path, command: str, stdout: str) -> Iterator[str]:
    """The text of the files that a command names, or a search that it made."""
    names = compiled(_PATH).findall(command)
    if any(hint in stdout for hint in _BARE_HIT_HINTS):
        names += compiled(_BARE_HIT).findall(stdout)
    for name in list(dict.fromkeys(names))[:_MOST_FILES]:
        path = directory / os.path.expanduser(name)
        with suppress(OSError, ValueError):
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                yield path.read_text("utf-8", "replace")
