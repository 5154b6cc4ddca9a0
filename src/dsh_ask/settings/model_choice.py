"""Which provider, model and effort a question gets.

There are up to three choices, weakest first: DSH's default model, the one saved in ask's config, and the
flags. Each replaces the part that it names and drops the parts that depend on it: a provider drops the
model and effort, and a model drops the effort. What is still open then gets its default: the first provider
with a key, and its first model. Each part is checked against the registry, which asks the provider for its
models only if a flag names something unknown. A model id from a file is passed on even if nothing lists it.
"""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.i18n import t
from dsh_ask.settings.config import ConfigFile
from dsh_ask.settings.dsh import DshHome
from dsh_ask.settings.parsing import advise, validate
from dsh_ask.settings.providers import NO_THINKING, Model, Provider
from dsh_ask.settings.registry import ProviderRegistry

Notify = Callable[[str], object]
# The file behind each part of a choice that a file supplied.
Origins = dict[str, Path]

PARTS = ("provider", "model", "effort")


class Choice(Struct):
    """The ids that one source names. `None` leaves a part open."""

    provider: str | None = None
    model: str | None = None
    effort: str | None = None


class Pick(Struct):
    """A choice with nothing left open."""

    provider: Provider
    model: Model
    effort: str | None
    origins: Origins


class _DshDefault(Struct, rename="camel"):
    provider: str = "deepseek-official"
    model: str | None = None
    reasoning_effort: str | None = None


def pick(flags: Choice, registry: ProviderRegistry, config: ConfigFile, dsh: DshHome, notify: Notify) -> Pick:
    """Raises `AskError`."""
    choice, origins = _combine(_sources(flags, config, dsh))
    provider = _provider(registry, choice.provider, origins.get("provider"), config.path)
    if provider.discovers and _needs_listing(provider, flags, choice):
        registry.refresh([provider])
        provider = registry.get(provider.id)
    if name := choice.model:
        model = _known_model(provider, name, notify) or _unknown_model(registry, provider, name, origins)
    elif provider.models:
        model = provider.models[0]
    else:
        raise registry.why_unusable(provider) or AskError("settings.no_models", provider=provider.id)
    return Pick(provider, model, _effort(model, choice.effort, origins.get("effort")), origins)


def parts_replaced(choice: Choice) -> tuple[str, ...]:
    """The first part that `choice` names, and those that depend on it."""
    return next((PARTS[index:] for index, part in enumerate(PARTS) if getattr(choice, part)), ())


def _sources(flags: Choice, config: ConfigFile, dsh: DshHome) -> list[tuple[Choice, Path | None]]:
    """Weakest first. What a stronger one voids is not even read, so that it cannot get in the way."""
    sources: list[tuple[Choice, Path | None]] = [(flags, None)]
    if not flags.provider:
        saved = Choice(*(getattr(config.read(), part).strip() for part in PARTS))
        sources.insert(0, (saved, config.path))
        if not saved.provider and (row := dsh.row("agent-default-model")):
            default = validate(row.config, _DshDefault, row.file, row.id)
            sources.insert(0, (Choice(default.provider, default.model, default.reasoning_effort), row.file))
    return sources


def _combine(sources: list[tuple[Choice, Path | None]]) -> tuple[Choice, Origins]:
    combined, origins = Choice(), Origins()
    for choice, file in sources:
        for part in parts_replaced(choice):
            setattr(combined, part, getattr(choice, part) or None)
            origins.pop(part, None)
            if file and getattr(choice, part):
                origins[part] = file
    return combined, origins


def _provider(registry: ProviderRegistry, name: str | None, file: Path | None, config: Path) -> Provider:
    if file is None or not name:
        return registry.get(name or registry.default_id())
    if provider := registry.find(name):
        return provider
    if file == config:
        advice = advise(name, registry.ids)
        raise AskError("settings.unknown_saved_provider", file=file, name=name, advice=advice)
    key = "settings.dsh_account" if name == "deepseek-account" else "settings.dsh_unknown_route"
    raise AskError(key, file=file, name=name, config=config)


def _needs_listing(provider: Provider, flags: Choice, choice: Choice) -> bool:
    """Only when a flag names what we do not know, or there would be no model at all."""
    if not choice.model:
        return not provider.models
    model = provider.model(provider.renamed.get(choice.model, choice.model))
    if model is None:
        return bool(flags.model or flags.effort)
    return bool(flags.effort and not model.own_effort(flags.effort))


def _known_model(provider: Provider, name: str, notify: Notify) -> Model | None:
    if model := provider.model(name):
        return model
    if model := provider.model(provider.renamed.get(name, "")):
        notify(t("settings.renamed_model", old=name, new=model.id))
        return model
    return _embedded_model(provider, name) if provider.is_embedded else None


def _unknown_model(registry: ProviderRegistry, provider: Provider, name: str, origins: Origins) -> Model:
    file = origins.get("model")
    # A model that was saved alone must not follow a changed default to another provider.
    if provider.models and not (file and file == origins.get("provider")):
        prefix, _, rest = name.partition("/")
        if not file and (owner := registry.find(prefix)) and owner.model(rest):
            raise UsageError("settings.model_with_provider", provider=owner.id, model=rest)
        for owner in registry.sound():
            if owner.model(name) or name in owner.renamed:
                error = AskError if file else UsageError
                raise error("settings.model_of_other", model=name, provider=provider.id, owner=owner.id)
    if provider.is_embedded:
        raise UsageError("settings.bad_local_model", model=name)
    if provider.models and not file:
        advice = advise(name, [model.id for model in provider.models])
        raise UsageError("settings.unknown_model", model=name, provider=provider.id, advice=advice)
    return provider.assume(name)


def _embedded_model(provider: Provider, name: str) -> Model | None:
    from dsh_ask.llm import embedded

    if os.path.isdir(folder := os.path.expanduser(name)):
        name = os.path.abspath(folder)
    elif name.count("/") != 1 or name.startswith((".", "/", "~")) or name.endswith("/"):
        return None
    return replace(provider.assume(name), window=embedded.window(name))


def _effort(model: Model, effort: str | None, file: Path | None) -> str | None:
    if effort is None or model.own_effort(effort) or (effort in NO_THINKING and not model.efforts):
        return model.own_effort(effort)
    advice = advise(effort, model.efforts) if model.efforts else t("settings.no_efforts")
    if file:
        raise AskError(
            "settings.unknown_saved_effort", file=file, effort=effort, model=model.id, advice=advice
        )
    raise UsageError("settings.unknown_effort", effort=effort, model=model.id, advice=advice)
