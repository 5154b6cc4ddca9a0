"""Putting a question and what came with it into one message, which leaves room for the rest."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from dsh_ask.agent.context import AttachedFile
from dsh_ask.agent.runtime import Runtime
from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.i18n import t
from dsh_ask.core.messages import Image, Message, Text, user_input
from dsh_ask.core.routes import Route
from dsh_ask.core.text import clip_middle, decode

# What the message may take of the window, in UTF-8 bytes per token of it: a little over half.
_ROOM_PER_TOKEN = 1.8


class Question:
    """The first message of a run, and the text files that are in it."""

    def __init__(self, runtime: Runtime, route: Route) -> None:
        self.files: dict[str, AttachedFile] = {}
        self._runtime = runtime
        self._route = route
        self._images: list[Image] = []

    def compose(
        self,
        words: str,
        files: Sequence[str | Path] = (),
        texts: Mapping[str, str] | None = None,
        schema: Mapping[str, Any] | None = None,
        quote: str | None = None,
    ) -> Message:
        """The message, masked. Raises `AskError` for a file that cannot be attached."""
        if not words.strip():
            raise UsageError("ask.no_question")
        mask = self._runtime.secrets.mask
        attached = {mask(name): text for name, text in (texts or {}).items()} | {
            mask(str(file)): self._attach(Path(file), mask(str(file))) for file in files
        }
        # Masked first, since a secret that is cut in two would not be recognised.
        words, *bodies = self._fit(
            [t("agent.the_question"), *attached], [*map(mask, (words, *attached.values()))]
        )
        message = user_input(words, quote and mask(quote))
        message.source.images = self._images
        for file in self.files.values():
            file.message_id = message.id
        for name, body in zip(attached, bodies, strict=True):
            _append(message, name, f"<attachment name={_json(name)}>\n{body.rstrip()}\n</attachment>")
        if schema is not None:
            demand = "Your final message must be only JSON that fits this schema:"
            _append(message, "schema", f"{demand}\n\n{mask(_json(schema))}")
        return message

    def _fit(self, names: list[str], texts: list[str]) -> list[str]:
        """Short texts stay whole, and long ones share the room that is left alike."""
        room, fitted = self._route.window * _ROOM_PER_TOKEN, list(texts)
        for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
            share = room / (len(texts) - done) / max(len(texts[index].encode()), 1)
            fitted[index] = clip_middle(texts[index], max(int(len(texts[index]) * share), 1000))
            room -= len(fitted[index].encode())
            if fitted[index] != texts[index]:
                self._runtime.notify(
                    t("agent.attachment_cut", name=names[index], percent=max(int(share * 100), 0))
                )
                if file := self.files.get(names[index]):
                    file.is_whole = False
        return fitted

    def _attach(self, path: Path, name: str) -> str:
        from dsh_ask.workspace.access import Unusable, Workspace, largest_readable, load
        from dsh_ask.workspace.lookalikes import locate_existing

        workspace = Workspace(self._runtime.cwd, self._runtime.home)
        try:
            found = locate_existing(workspace, path)
            if found != workspace.locate(path):
                self._runtime.notify(t("files.lookalike", typed=path, path=workspace.display_name(found)))
            content = load(found, allow_pipe=True, most=largest_readable(found))  # As in `-f <(git diff)`.
            if not content and found.is_fifo():
                raise AskError("files.empty_pipe", path=found)
            return self._present(found, name, content)
        except Unusable as problem:
            raise AskError(f"files.{problem.reason}", path=path, **problem.values) from None

    def _present(self, path: Path, name: str, content: bytes) -> str:
        """The text that stands for a file. Raises `Unusable`."""
        from dsh_ask.workspace.access import Unusable, resolved
        from dsh_ask.workspace.document import with_plain_line_ends
        from dsh_ask.workspace.images import caption, keep_image
        from dsh_ask.workspace.notebook import as_cells
        from dsh_ask.workspace.pdf import is_pdf, read_pdf

        runtime = self._runtime
        if image := keep_image(runtime.home, self._route, path, content):
            self._images.append(image)
            return caption(image, content)
        if is_pdf(content):
            room = int(self._route.window * _ROOM_PER_TOKEN)
            pages = read_pdf(content, path, runtime.cancellation, room=room)
            if pages.last == pages.total:
                return pages.text
            runtime.notify(t("files.pdf_cut", path=name, last=pages.last, total=pages.total))
            return f"{pages.text}\n(Pages 1-{pages.last} of {pages.total}. The read tool has the rest.)"
        if (decoded := decode(content)) is None:
            raise Unusable("binary", path)
        if decoded.is_guess:
            runtime.notify(t("files.guessed", path=name, encoding=decoded.encoding))
        cells = as_cells(path, decoded.text)
        self.files[name] = AttachedFile(resolved(path), content, is_whole=not cells)
        return with_plain_line_ends(cells or decoded.text) + decoded.caveat


def _append(message: Message, name: str, text: str) -> None:
    message.source.attachments.append(name)
    message.content.append(Text(f"\n\n{text}"))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
