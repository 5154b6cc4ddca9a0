"""`AGENTS.md` and its kin, with the files that they import."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dsh_ask.core.i18n import t
from dsh_ask.core.messages import own_kind
from dsh_ask.core.text import Decoded, clip_middle
from dsh_ask.plugin import AgentContext, Output, PluginAPI, ToolContext
from dsh_ask.workspace.guidance import names_in, project_root, read_markdown

_NAMES = ("agents.md", "claude.md", ".claude", "agents.local.md", "claude.local.md")
_CODE = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`"
_IMPORT = r"(?<![A-Za-z0-9_.+/-])@((?:\\ |[^\s,;!?*<>()\[\]\"'，。；：、（）])+)"
_DEEPEST_IMPORT = 5
_BUDGET = 65_536
_STANDING = "instructions"
_NESTED = "nested-instructions"


def setup(api: PluginAPI) -> None:
    instructions = Instructions(api)
    api.after_tool(instructions.note_reads)
    api.add_context(_STANDING, instructions.standing)
    api.add_context(_NESTED, instructions.nested)


class Instructions:
    """Finds the instruction files that apply, and words them for the model."""

    def __init__(self, api: PluginAPI) -> None:
        self._api = api
        # The directories of the files that any agent has read.
        self._visited: set[Path] = set()
        self._root = project_root(api.cwd)
        self._personal_folders = [api.home.root, Path.home() / ".agents"]
        self._standing_folders = self._down_to(api.cwd)
        self._listings: dict[Path, dict[str, Path]] = {}
        # These stay out even if `CLAUDE.md` imports them or links to them.
        self._overridden: set[str] = set()
        self._warned: set[str] = set()

    def note_reads(self, context: ToolContext, output: Output) -> None:
        self._visited.update(Path(path).parent for path in output.details.read)

    def standing(self, agent: AgentContext) -> str | None:
        """The user's own files, then the project's from its root down to here."""
        personal = self._files_in(self._personal_folders, _NAMES[:1])
        blocks = self._blocks(agent, [*personal, *self._files_in(self._standing_folders)])
        if blocks:
            return "\n\n".join(
                ["Follow these instruction files, which replace any earlier copies; later ones win.", *blocks]
            )
        was_told = agent.last_message(own_kind(_STANDING))
        return "The instruction files shown earlier no longer apply." if was_told else None

    def nested(self, agent: AgentContext) -> str | None:
        """Those of subdirectories in which a file was read, unless the model can still see them."""
        visited = sorted(self._visited | {file.path.parent for file in agent.root.attached})
        folders = dict.fromkeys(folder for directory in visited for folder in self._down_to(directory))
        blocks = self._blocks(
            agent, self._files_in(folder for folder in folders if folder not in self._standing_folders)
        )
        if not blocks:
            return None
        kind = own_kind(_NESTED)
        seen = "".join(message.text for message in agent.messages if message.source.kind == kind)
        unseen = [block for block in blocks if self._api.secrets.mask(block) not in seen]
        return "\n\n".join(["Follow these when working in their directories.", *unseen]) if unseen else None

    def _down_to(self, directory: Path) -> list[Path]:
        return [
            folder
            for folder in (*reversed(directory.parents), directory)
            if folder.is_relative_to(self._root)
        ]

    def _files_in(self, folders: Iterable[Path], wanted: tuple[str, ...] = _NAMES) -> list[Path]:
        files = []
        for folder in folders:
            if folder not in self._listings:  # Listed once a question, since a folder can be huge.
                self._listings[folder] = self._list(folder)
            files += [self._listings[folder][name] for name in wanted if name in self._listings[folder]]
        return files

    def _list(self, folder: Path) -> dict[str, Path]:
        """The file that stands for each of `_NAMES`."""
        names = names_in(folder)
        override = names.get("agents.override.md")
        if override and os.path.isfile(override) and os.path.getsize(override):
            if "agents.md" in names and not os.path.islink(override):
                self._overridden.add(os.path.realpath(names["agents.md"]))
            names["agents.md"] = override
        if ".claude" in names:
            names[".claude"] = names_in(names[".claude"]).get("claude.md", "")
        return {name: Path(names[name]) for name in _NAMES if names.get(name)}

    def _read(self, files: Iterable[Path], seen: set[str], depth: int = 0) -> Iterator[tuple[Path, Decoded]]:
        """Each file once, after those that it imports, which it therefore outranks."""
        for path in files:
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            if (decoded := read_markdown(path)) is None:
                self._warn(t("instructions.unreadable", path=path))
                continue
            if "@" in decoded.text and depth < _DEEPEST_IMPORT:
                yield from self._read(self._imports(path, decoded.text), seen, depth + 1)
            yield path, decoded

    def _imports(self, importer: Path, text: str) -> Iterator[Path]:
        """An `@word` that names no file is just a word, such as a user or a package."""
        is_personal = not importer.is_relative_to(self._root)
        boundary = os.path.realpath(importer.parent if is_personal else self._root)
        for word in re.findall(_IMPORT, re.sub(_CODE, " ", text)):
            name = word.partition("#")[0].rstrip(".:").replace("\\ ", " ").replace("\\", "/")
            path = importer.parent / os.path.expanduser(name)
            if not os.path.isfile(path):
                continue
            real = Path(os.path.realpath(path))
            if real.is_relative_to(boundary) and not self._may_be_private(real, boundary):
                yield real
            else:
                self._warn(t("instructions.not_imported", name=name, path=importer))

    def _may_be_private(self, path: Path, boundary: str) -> bool:
        """Such as `.env`, `.git/config` or our own keys."""
        is_hidden = any(part.startswith(".") for part in path.relative_to(boundary).parts)
        is_ours = path.is_relative_to(os.path.realpath(self._api.home.root))
        return (is_hidden or is_ours) and path.suffix.lower() not in (".md", ".mdc")

    def _blocks(self, agent: AgentContext, files: list[Path]) -> list[str]:
        """The nearest files get the budget first, and identical ones appear once."""
        room = min(_BUDGET, agent.route.window)
        blocks: dict[str, str] = {}
        for path, decoded in reversed(list(self._read(files, set(self._overridden)))):
            text = decoded.text + decoded.caveat
            if not text or text in blocks:
                continue
            if decoded.is_guess:
                self._warn(t("files.guessed", path=path, encoding=decoded.encoding))
            if len(text) > room:
                self._warn(t("instructions.too_long", path=path))
            if room > 0:
                blocks[text] = (
                    f'<instructions file="{path}">\n{clip_middle(text, max(room, 300))}\n</instructions>'
                )
            room -= len(text)
        return list(reversed(blocks.values()))

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._api.notify(warning)
