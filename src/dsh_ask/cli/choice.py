"""`--provider`, `--model`, `--effort` and `--lang`: listing what there is, and saving what is chosen."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from dsh_ask.cli.arguments import Arguments
from dsh_ask.cli.console import note
from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.i18n import current_language, t
from dsh_ask.core.text import one_line
from dsh_ask.settings import Choice, Model, Provider, Settings
from dsh_ask.settings.model_choice import PARTS, Pick, parts_replaced

if TYPE_CHECKING:
    from dsh_ask.settings.discovery import Contact

_NAMED_EFFORTS = ("off", "none", "on", "minimal", "low", "medium", "high", "xhigh", "max")
_INDENT = "  "


def save_flags(settings: Settings, arguments: Arguments) -> None:
    """Save all of them, or raise `AskError` and save none."""
    if empty := [part for part in PARTS if arguments.get(part) == ""]:
        raise UsageError("cli.needs_value", flag=f"--{empty[0]}")
    flags = Choice(*map(arguments.get, PARTS))
    changes = {"lang": arguments.get("lang")} if "lang" in arguments else {}
    if replaced := parts_replaced(flags):
        picked = settings.pick(flags, note)
        ids = {"provider": picked.provider.id, "model": picked.model.id, "effort": picked.effort}
        if flags.model and picked.provider.is_embedded:  # Only the default until there is a key.
            replaced = PARTS
        changes |= {part: ids[part] for part in replaced}
    settings.file.save(changes)


def print_saved(settings: Settings, arguments: Arguments) -> None:
    print(t("choice.saved", file=settings.config_file))
    if "lang" in arguments:
        _print_line("lang", current_language())
    if any(part in arguments for part in PARTS):
        picked = settings.pick(Choice())
        _print_line("provider", picked.provider.id)
        _print_line("model", picked.model.id)
        _print_line("effort", describe_effort(picked))
        if problem := settings.registry.why_unusable(picked.provider):
            note(str(problem))


def describe_saved(arguments: Arguments) -> str:
    values = filter(None, map(arguments.get, (*PARTS, "lang")))
    return t("choice.saved_default", values=", ".join(values))


def describe_effort(picked: Pick) -> str:
    default = _default_effort(picked.provider, picked.model)
    unchosen = t("choice.model_default", effort=default) if default else t("choice.unknown_default")
    return picked.effort or unchosen


def print_providers(settings: Settings) -> None:
    """Those that are set up come first, with their models. The others are named briefly."""
    from dsh_ask.terminal.tables import print_table

    registry = settings.registry
    contacts = registry.refresh(settings.usable_providers())
    active = None
    with suppress(AskError):  # A choice that no longer works is a reason to look at this list.
        active = settings.pick(Choice())
    set_up, others = list[Provider](), list[Provider]()
    for name in registry.ids:
        try:
            provider = registry.get(name)
            (set_up if registry.is_set_up(provider) else others).append(provider)
        except AskError as problem:
            note(str(problem))
    headers = [t(f"choice.{name}") for name in ("model", "name", "window", "price", "efforts")]
    needs_no_download = {provider.id for provider in settings.ready_providers()}
    for provider in sorted(set_up, key=lambda each: each.id in contacts and contacts[each.id].is_down):
        state = (
            _state(contacts.get(provider.id))
            if provider.id in needs_no_download
            else t("choice.needs_download")
        )
        _print_folded(f"{provider.id} · {provider.name} · {state}")
        if provider.models:
            print_table(headers, _rows(provider, active))
        print()
    for provider in others:
        _print_folded(f"{provider.id} · {provider.name} · {_what_it_needs(settings, provider)}")
        if provider.models:
            _print_folded(", ".join(model.id for model in provider.models), _INDENT)
        if efforts := _all_efforts(provider):
            _print_folded(t("choice.line", name=t("choice.efforts"), value=", ".join(efforts)), _INDENT)
    print()
    names = ", ".join(f"{effort} = {t(f'choice.effort.{effort}')}" for effort in _NAMED_EFFORTS)
    _print_folded(t("choice.effort_names", names=names))
    print(t("choice.legend"), t("choice.how"), sep="\n")


def _print_line(name: str, value: str) -> None:
    print(one_line(t("choice.line", name=t(f"choice.{name}"), value=value)))


def _print_folded(text: str, indent: str = "") -> None:
    """A terminal gets it folded between words, so that an id can be copied whole."""
    import wcwidth

    from dsh_ask.terminal.streams import Stream

    lines = [indent + one_line(text)]
    if sys.stdout.isatty():
        columns, _ = Stream.behind(sys.stdout).size()
        lines = wcwidth.wrap(lines[0], columns, subsequent_indent=_INDENT, break_on_hyphens=False)
    print(*lines, sep="\n")


def _all_efforts(provider: Provider) -> list[str]:
    """Those of any of its models, from the least to the most."""
    offered = [effort for model in provider.models for effort in model.efforts]
    return [effort for effort in dict.fromkeys([*_NAMED_EFFORTS, *offered]) if effort in offered]


def _state(contact: "Contact | None") -> str:
    if contact is None or contact.is_confirmed:
        return t("choice.ready")
    return t("choice.down", cause=contact.problem) if contact.is_down else t("choice.unchecked")


def _what_it_needs(settings: Settings, provider: Provider) -> str:
    problem = settings.registry.why_unusable(provider)
    if not problem:
        return t("choice.not_chosen")
    if problem.key == "settings.no_key":
        return t("choice.needs_key", variable=provider.api_key_env, provider=provider.id)
    if problem.key == "settings.no_url_variable":
        return t("choice.needs_variable", variable=problem.values["variable"])
    return t("choice.needs_url") if problem.key == "settings.no_url" else str(problem)


def _rows(provider: Provider, active: Pick | None) -> Iterator[list[str]]:
    for model in provider.models:
        marks = [t("choice.default")] if model is provider.models[0] else []
        if active and (active.provider.id, active.model.id) == (provider.id, model.id):
            marks.append(t("choice.active"))
        default = _default_effort(provider, model)
        efforts = (f"{each} ({t('choice.default')})" if each == default else each for each in model.efforts)
        yield [
            f"{model.id} ({', '.join(marks)})" if marks else model.id,
            model.name if model.name != model.id else "",
            f"{model.window / 1e6:.2g}M" if model.window >= 1e6 else f"{model.window // 1000}K",
            f"{model.price.input:g}/{model.price.output:g}" if model.price else "-",
            ", ".join(efforts) or "-",
        ]


def _default_effort(provider: Provider, model: Model) -> str | None:
    return model.own_effort(provider.reasoning) or model.default_effort
