"""All settings behind one object."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dsh_ask.core.cache import Cache
from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.routes import Route
from dsh_ask.safety.permissions import MODES, Mode
from dsh_ask.settings.config import Config, ConfigFile, Default
from dsh_ask.settings.dsh import DshHome
from dsh_ask.settings.keys import Keyring
from dsh_ask.settings.model_choice import Choice, Notify, Pick, pick
from dsh_ask.settings.parsing import T, is_unevaluated
from dsh_ask.settings.providers import Provider
from dsh_ask.settings.registry import ProviderRegistry

_SMALL_WINDOW = 16_000


class Settings:
    """All settings. Files are read on first use and then kept, so make a new one for each question.

    Of the project in `cwd`, only keys in its `.env` are read: no endpoint, permission or code comes from it.
    """

    def __init__(self, home: Home, cwd: Path, profile: str | None = None) -> None:
        self.home = home
        self.config_file = home.config
        self.file = ConfigFile(home.config)
        self.dsh = DshHome(home, profile or os.environ.get("DSH_ASK_PROFILE") or "ask")
        self.keys = Keyring(home, cwd, self.dsh)
        self.registry = ProviderRegistry(home, self.file, self.dsh, self.keys)

    @property
    def config(self) -> Config:
        """Raises `AskError`."""
        return self.file.read()

    def section(self, key: str, type: type[T], default: Default) -> T | Default:
        """A top-level key of the config that a plugin declares. Raises `AskError`."""
        return self.file.section(key, type, default)

    def unknown_keys(self) -> list[str]:
        """A line for the user on each key that nothing reads. Plugins must have declared their sections."""
        return self.file.unknown_keys()

    def dsh_config(self, row_id: str) -> dict[str, Any]:
        """The config of one of DSH's rows, without the values that only JavaScript could give."""
        row = self.dsh.row(row_id)
        return {key: value for key, value in row.config.items() if not is_unevaluated(value)} if row else {}

    def permission(self, flag: Mode | None) -> Mode:
        variable = os.environ.get("DSH_PERMISSION_MODE")
        if not (flag or variable or self.file.sets("permission")):
            self.file.check_no_near_miss("permission")  # The default may allow more than the user meant.
        mode = (flag or variable or self.config.permission).strip().lower()
        if mode not in MODES:
            origin = "DSH_PERMISSION_MODE" if variable else self.config_file
            raise AskError("settings.bad_permission", origin=origin, mode=mode, modes=", ".join(MODES))
        return mode

    def pick(self, choice: Choice, notify: Notify = lambda text: None) -> Pick:
        """What `choice` comes to, whether or not there is a key for it. Raises `AskError`."""
        return pick(choice, self.registry, self.file, self.dsh, notify)

    def pick_usable(self, choice: Choice, notify: Notify = lambda text: None) -> Pick:
        """Raises `AskError` rather than send a question anywhere but where the settings say."""
        picked = self.pick(choice, notify)
        if problem := self.registry.why_unusable(picked.provider):
            is_chosen = choice.provider or "provider" in picked.origins
            if problem.key == "settings.no_key" and not is_chosen:
                raise AskError("settings.nothing_to_ask")
            raise problem
        return picked

    def route(self, choice: Choice, notify: Notify = lambda text: None) -> Route:
        """A local server is asked what the model can do there. Raises `AskError`."""
        picked = self.pick_usable(choice, notify)
        model = self.registry.as_served(picked.provider, picked.model)
        route = self.registry.route(picked.provider, model, picked.effort)
        if picked.provider.server and model is not picked.model:  # A server that is down has told us nothing.
            self._note_limits(route, picked.provider.server, notify)
        return route

    def _note_limits(self, route: Route, server: str, notify: Notify) -> None:
        """Once for each model, and again if they change."""
        noted = Cache(self.home.cache / "noted", tuple[int, bool])
        if noted.get((route.base_url, route.model)) != (route.window, route.tools):
            noted.put((route.base_url, route.model), (route.window, route.tools))
            if not route.tools:
                notify(t("settings.no_tools", model=route.model))
            elif route.is_small:
                notify(t("settings.small_model", model=route.model))
            if route.window < _SMALL_WINDOW:
                option = "OLLAMA_CONTEXT_LENGTH=32768" if server == "ollama" else "--ctx-size 32768"
                notify(t("settings.small_window", model=route.model, window=route.window, option=option))

    def exact_route(self, provider: str, model: str | None, effort: str | None) -> Route:
        """Saved choices play no part. Raises `AskError`, naming the valid choices."""
        route = self.route(Choice(provider, model, effort))
        if route.protocol == "embedded" and not _is_downloaded(route.model):
            raise AskError("settings.not_downloaded", model=route.model)
        return route

    def ready_providers(self) -> list[Provider]:
        """The usable ones, without the models that would first have to be downloaded."""
        ready = []
        for provider in self.usable_providers():
            if not provider.is_embedded:
                ready.append(provider)
            elif models := [model for model in provider.models if _is_downloaded(model.id)]:
                ready.append(replace(provider, models=models))
        return ready

    def usable_providers(self) -> list[Provider]:
        return self.registry.usable()

    def add_provider(self, name: str, route: Mapping[str, Any]) -> None:
        """The user's config still has the last word on it. Raises `AskError`."""
        self.registry.add(name, route)

    def secret_variables(self) -> set[str]:
        return self.registry.key_variables() | self.keys.variables()

    def secret_values(self) -> set[str]:
        return self.keys.values(self.secret_variables()) | self.registry.header_secrets()


def _is_downloaded(model: str) -> bool:
    from dsh_ask.llm.embedded import files

    return files.on_disk(model) is not None
