"""`dsh-ask login PROVIDER`."""

import sys
from contextlib import suppress
from getpass import getpass

from dsh_ask.app import load_settings
from dsh_ask.cli.arguments import Arguments, Command, Flag
from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.i18n import t
from dsh_ask.core.text import decode
from dsh_ask.settings import Choice, Provider
from dsh_ask.settings.discovery import contact_all
from dsh_ask.settings.providers import build_route

COMMAND = Command("login", (Flag("remove"), Flag("no-check")), ("PROVIDER",))

_LONGEST_KEY = 16_384


def run(arguments: Arguments) -> int:
    settings = load_settings(None)
    provider = settings.registry.get(arguments.operands[0])
    keys = settings.keys
    if "remove" in arguments:
        if provider.id not in keys.stored:
            raise AskError("login.none_stored", provider=provider.id)
        keys.store(provider.id, None)
        print(t("login.removed", provider=provider.id))
        return 0
    if provider.is_embedded:
        raise UsageError("login.keyless", provider=provider.id)
    key = _read_key(provider.name)
    if "no-check" not in arguments and provider.has_url:
        _check(provider, key)
    keys.store(provider.id, key)
    print(t("login.stored", provider=provider.id, file=keys.own_file))
    with suppress(AskError):
        if settings.pick(Choice()).provider.id == provider.id:
            return 0
    print(t("login.choose", provider=provider.id))
    return 0


def _check(provider: Provider, key: str) -> None:
    """Raises `AskError` if the provider rejects the key."""
    (contact,) = contact_all([(provider, build_route(provider, provider.unlisted, None, key))])
    if contact.problem and contact.rejects_key:
        raise AskError("login.rejected", provider=provider.id, detail=contact.problem.values["detail"])
    if contact.is_confirmed:
        print(t("login.accepted", provider=provider.id))
    else:
        print(t("login.unchecked"), contact.problem or "")


def _read_key(provider: str) -> str:
    key = ""
    if sys.stdin and sys.stdin.isatty():
        try:
            key = getpass(t("login.prompt", provider=provider))
        except (EOFError, KeyboardInterrupt):
            print(file=sys.stderr)  # Only Enter ends the prompt's line.
            raise KeyboardInterrupt from None
    elif sys.stdin and (piped := decode(sys.stdin.buffer.read(_LONGEST_KEY))):
        key = piped.text
    key = key.strip()
    if not (0 < len(key) < _LONGEST_KEY and key.isascii() and key.isprintable()) or " " in key:
        raise UsageError("login.not_a_key")
    return key
