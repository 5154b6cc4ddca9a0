"""Every provider, its key, and whether it can be used.

A provider starts as its entry in the catalog, if it has one. Layers are then laid over it, weakest first:
DSH's routes, those that plugins add, and ask's config. Its models are the catalog's and those that its
`/models` last gave, unless a layer lists them. Providers are assembled one at a time and on demand, so a
fault in one does not stop questions to another.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core.cache import Cache
from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.home import Home
from dsh_ask.core.routes import Compat, Route
from dsh_ask.settings.config import ConfigFile
from dsh_ask.settings.dsh import DshHome, DshRow
from dsh_ask.settings.keys import ApiKey, Keyring
from dsh_ask.settings.parsing import advise, validate
from dsh_ask.settings.providers import Model, Provider, build_route

if TYPE_CHECKING:
    from dsh_ask.settings.discovery import Contact

Table = dict[str, Any]
Described = TypeVar("Described", Provider, Model, Compat)

DEEPSEEK = "deepseek"
_OFFICIAL_DEEPSEEK = "deepseek-official"
_CRUCIAL_KEYS = {"baseurl": "baseURL", "url": "baseURL", "apikeyenv": "apiKeyEnv", "apikey": "apiKeyEnv"}
# DSH's route keys that stand for a default of every model.
_DEFAULTS = {
    "defaultContextWindow": "contextWindow",
    "defaultMaxTokens": "maxTokens",
    "defaultInput": "input",
}


class Layer(Struct):
    """What one source says of a provider or a model, and where, for messages."""

    table: Mapping[str, Any]
    file: Path | str = "catalog.json"
    place: str = ""

    def over(self, record: Described) -> Described:
        """`record` with the fields that this layer gives. Raises `AskError`."""
        table = {"id": getattr(record, "id", ""), **self.table}
        parsed = validate(table, type(record), self.file, self.place)
        given = {str(key).lower(): value for key, value in self.table.items()}
        names = zip(record.__struct_fields__, record.__struct_encode_fields__, strict=True)
        changes = {field: getattr(parsed, field) for field, key in names if key.lower() in given}
        if "compat" in changes and not isinstance(record, Compat):  # It alone is merged key by key.
            changes["compat"] = Layer(given["compat"]).over(record.compat)
        return replace(record, **changes)


class _ModelTables(Struct, rename="camel"):
    models: list[Table] = []
    model_overrides: dict[str, Table] = {}


class ProviderRegistry:
    """The providers that the catalog, DSH, plugins and the config describe."""

    def __init__(self, home: Home, config: ConfigFile, dsh: DshHome, keys: Keyring) -> None:
        self._config = config
        self._dsh = dsh
        self._keys = keys
        self._listings = Cache(home.cache / "models", list[Table])
        self._added: list[tuple[str, Layer]] = []

    @property
    def ids(self) -> list[str]:
        return list(self._layers)

    def find(self, name: str) -> Provider | None:
        """By id or alias, in any letter case. Raises `AskError` if its definition is faulty."""
        ids = {alias: id for id, entry in _catalog().items() for alias in entry.get("aliases", ())}
        ids |= {id.lower(): id for id in self._layers}
        found = name if name in self._layers else ids.get(name.lower())
        return self._assemble(found) if found else None

    def get(self, name: str) -> Provider:
        """Raises `AskError`."""
        if provider := self.find(name):
            return provider
        raise UsageError("settings.unknown_provider", name=name, advice=advise(name, self.ids))

    def sound(self) -> list[Provider]:
        """All whose definition has no fault."""
        found = []
        for name in self.ids:
            with suppress(AskError):
                found.append(self._assemble(name))
        return found

    def usable(self) -> list[Provider]:
        return list(filter(self.is_set_up, self.sound()))

    def default_id(self) -> str:
        """A project's `.env` may supply the key for DSH's shipped default, but picks no other provider."""
        in_turn = sorted(self.ids, key=lambda name: "pickedLast" in _entry(name) and not self._layers[name])
        if name := next(filter(self._has_own_key, in_turn), None):
            return name
        if self._keys.dsh_file_is_exposed:
            return DEEPSEEK  # Its key is probably in there: say so, rather than let a lesser model answer.
        return next((provider.id for provider in self.usable()), DEEPSEEK)

    def add(self, name: str, route: Mapping[str, Any]) -> None:
        layer = Layer(route, "add_provider", name)
        layer.over(Provider(id=name))
        self._added.append((name, layer))
        with suppress(AttributeError):  # They have not been gathered yet.
            del self._layers

    def is_set_up(self, provider: Provider) -> bool:
        """Whether the user, rather than the catalog or a project, has made this provider ready for use."""
        if self.why_unusable(provider):
            return False
        if provider.is_embedded or self._layers[provider.id] or provider.id == self._config.read().provider:
            return True
        return bool(self.key(provider)) if provider.id == DEEPSEEK else self._has_own_key(provider.id)

    def why_unusable(self, provider: Provider) -> AskError | None:
        if provider.is_embedded:
            from dsh_ask.llm import embedded

            return None if embedded.is_installed() else AskError("settings.no_engine")
        if not provider.base_url:
            if variable := _entry(provider.id).get("baseURLEnv"):
                return AskError("settings.no_url_variable", provider=provider.id, variable=variable)
            return AskError("settings.no_url", provider=provider.id, config=self._config.path)
        if not provider.has_url:
            return AskError("settings.bad_url", provider=provider.id, origin=provider.origins["baseURL"])
        return self._keys.why_unusable(provider.id, provider.api_key_env)

    def key(self, provider: Provider) -> ApiKey | None:
        return self._keys.find(provider.id, provider.api_key_env)

    def route(self, provider: Provider, model: Model, effort: str | None) -> Route:
        key = self.key(provider)
        return build_route(provider, model, effort, key.value if key else None)

    def _has_own_key(self, provider_id: str) -> bool:
        """Whether the user has set a key for this provider: not a project's, nor one meant for a gateway."""
        key = self._keys.find(provider_id, self._key_variable(provider_id), in_project=False)
        if key is None:
            return False
        return key.file == self._keys.own_file or not self._key_belongs_to_other_route(provider_id)

    def key_variables(self) -> set[str]:
        tables = [table for id in self.ids for table in (*self._tables(id), _entry(id).get("otherKey", {}))]
        names = (table.get("apiKeyEnv") for table in tables)
        return {name for name in names if isinstance(name, str)}

    def header_secrets(self) -> set[str]:
        """A gateway may take its key in a header of the route."""
        tables = (table.get("headers") for id in self.ids for table in self._tables(id))
        return {
            value.removeprefix("Bearer ")
            for headers in tables
            if isinstance(headers, dict)
            for name, value in headers.items()
            if isinstance(value, str) and any(word in str(name).lower() for word in ("auth", "key", "token"))
        }

    def refresh(self, providers: Iterable[Provider]) -> dict[str, "Contact"]:
        """Fetch the model lists of those that can be asked. Returns how that went for each, by id."""
        from dsh_ask.settings.discovery import contact_all

        asked = [each for each in providers if not (each.is_embedded or self.why_unusable(each))]
        contacts = contact_all([(each, self.route(each, each.unlisted, None)) for each in asked])
        for provider, contact in zip(asked, contacts, strict=True):
            if provider.discovers and contact.models is not None:
                self._listings.put(provider.cache_key, contact.models)
        return {provider.id: contact for provider, contact in zip(asked, contacts, strict=True)}

    def as_served(self, provider: Provider, model: Model) -> Model:
        """`model` as its local server has it now. Any fault is left for the request to meet."""
        if not provider.server:
            return model
        from dsh_ask.settings.local_servers import describe

        try:
            served = describe(
                provider.server, self.route(provider, provider.unlisted, None), model.id, may_load=True
            )
        except AskError:
            return model
        listed = {table["id"]: table for table in self._listings.get(provider.cache_key) or ()}
        if listed.get(model.id) != served:
            self._listings.put(provider.cache_key, list((listed | {model.id: served}).values()))
        return self._assemble(provider.id, [served]).model(model.id) or Layer(served).over(model)

    def _tables(self, provider_id: str) -> list[Mapping[str, Any]]:
        """Unchecked, so that a faulty provider's key is still known to be a secret."""
        layers = (*self._other_key(provider_id), *self._layers[provider_id])
        return [_entry(provider_id), *(layer.table for layer in layers)]

    def _other_key(self, provider_id: str) -> list[Layer]:
        """The vendor's second variable, if only that is set and no route names one."""
        entry = _entry(provider_id)
        other = entry.get("otherKey")
        if not (other and os.environ.get(other["apiKeyEnv"], "").strip()):
            return []
        is_named = any("apiKeyEnv" in layer.table for layer in self._layers[provider_id])
        has_usual = self._keys.find(provider_id, entry["apiKeyEnv"], in_project=False)
        return [] if is_named or has_usual else [Layer(other, other["apiKeyEnv"])]

    def _key_variable(self, provider_id: str) -> str | None:
        names = [table["apiKeyEnv"] for table in self._tables(provider_id) if "apiKeyEnv" in table]
        return names[-1] if names and isinstance(names[-1], str) else None

    def _key_belongs_to_other_route(self, provider_id: str) -> bool:
        """Whether a catalog provider's key variable also serves a provider that is more likely meant."""
        if self._layers[provider_id] or _url_from_environment(provider_id) or provider_id == DEEPSEEK:
            return False
        chosen = self._config.read().provider
        meant = (
            name
            for name, layers in self._layers.items()
            if name != provider_id and (layers or name in (chosen, _entry(provider_id).get("variantOf")))
        )
        return self._key_variable(provider_id) in map(self._key_variable, meant)

    @cached_property
    def _layers(self) -> dict[str, list[Layer]]:
        layers: dict[str, list[Layer]] = {name: [] for name in _catalog()}
        theirs = _dsh_routes(self._dsh)
        # To DSH, a route that the user named "deepseek" is not the official one.
        official = layers.setdefault(_OFFICIAL_DEEPSEEK if DEEPSEEK in theirs else DEEPSEEK, [])
        if row := self._dsh.row("llm-deepseek"):
            official.append(_dsh_deepseek(row))
        for name, layer in theirs.items():
            layers.setdefault(name, []).append(layer)
        routes = self._config.read().providers.items()
        saved = [(name, Layer(route, self._config.path, f"providers.{name}")) for name, route in routes]
        for name, layer in (*self._added, *saved):
            _check_spelling(layer)
            layers.setdefault(DEEPSEEK if name == _OFFICIAL_DEEPSEEK else name, []).append(layer)
        return layers

    def _assemble(self, name: str, served: Iterable[Table] = ()) -> Provider:
        given = (*_url_from_environment(name), *self._other_key(name), *self._layers[name])
        layers = [_without_nulls(each) for each in given]
        provider = Layer(_entry(name)).over(Provider(id=name, name=name))
        for layer in layers:
            provider = layer.over(provider)
            provider.origins |= dict.fromkeys(layer.table, str(layer.file))
        provider.id, provider.base_url = name, provider.base_url.strip().rstrip("/")
        if provider.base_url.count("/") == 2:
            provider.base_url += provider.base_path
        if provider.base_url.endswith(":11434/v1"):
            provider.server = provider.server or "ollama"
        provider.unlisted = _model_defaults(provider, layers)
        listed = _embedded_models() if provider.is_embedded else self._listings.get(provider.cache_key)
        provider.models = _models(provider, _known_models(provider, [*(listed or ()), *served]), layers)
        provider.discovers &= not provider.is_embedded and not any(
            each.table.get("models") for each in layers
        )
        return provider


@cache
def _catalog() -> dict[str, Table]:
    """A variant is another region or plan of a provider. It has the same models, at prices of its own."""
    entries = msgspec.json.decode(
        Path(__file__).with_name("catalog.json").read_bytes(), type=dict[str, Table]
    )
    for name, entry in entries.items():
        if base := entries.get(entry.get("variantOf", "")):
            models = [model | {"price": None} for model in base["models"]]
            entries[name] = base | {"aliases": [], "dshId": None, "models": models} | entry
    return entries


def _entry(name: str) -> Table:
    """What the catalog knows of a provider, by its id or an alias."""
    aliased = (each for each in _catalog().values() if name in each.get("aliases", ()))
    return _catalog().get(name) or next(aliased, {})


def _url_from_environment(name: str) -> list[Layer]:
    variable = _entry(name).get("baseURLEnv", "")
    url = os.environ.get(variable, "").strip()
    return [Layer({"baseURL": url}, variable)] if url else []


def _dsh_routes(dsh: DshHome) -> dict[str, Layer]:
    routes: dict[str, Layer] = {}
    place = "llm-pi-ai.providers"
    for row in dsh.versions("llm-pi-ai"):
        given = validate(row.config.get("providers") or {}, dict[str, Table | None], row.file, place)
        for name, route in given.items():
            routes.setdefault(name, Layer({**(route or {}), "dshId": name}, row.file, f"{place}.{name}"))
    return routes


def _dsh_deepseek(row: DshRow) -> Layer:
    """The `llm-deepseek` row has its own words for some things."""
    effort = "off" if row.config.get("thinking") == "disabled" else row.config.get("reasoningEffort")
    route = row.config | {"reasoning": effort, "defaultMaxTokens": row.config.get("maxTokens")}
    return Layer(route, row.file, row.id)


def _check_spelling(layer: Layer) -> None:
    """Passing over a misspelt `baseURL` would send a gateway's key to the vendor."""
    for key in layer.table:
        right = _CRUCIAL_KEYS.get(key.lower().replace("_", "").replace("-", ""), key)
        if key != right:
            raise AskError("settings.misspelt", file=layer.file, place=f"{layer.place}.{key}", right=right)


def _without_nulls(layer: Layer) -> Layer:
    return replace(layer, table={key: value for key, value in layer.table.items() if value is not None})


def _model_defaults(provider: Provider, layers: list[Layer]) -> Model:
    model = Layer(_entry(provider.id).get("modelDefaults", {})).over(Model("", compat=provider.compat))
    for layer in layers:
        defaults = {ours: layer.table[theirs] for theirs, ours in _DEFAULTS.items() if theirs in layer.table}
        model = replace(layer, table=defaults).over(model)
    return model


def _known_models(provider: Provider, listed: list[Table]) -> dict[str, Model]:
    """The catalog's models by id, brought up to date by what the provider lists."""
    catalogued = _entry(provider.id).get("models", ())
    known = {each["id"]: Layer(each).over(provider.assume(each["id"])) for each in catalogued}
    for table in listed:
        before = known.get(table["id"]) or provider.assume(table["id"])
        known[before.id] = after = Layer(table).over(before)
        # DeepSeek lists its levels, but turning thinking off is not one of them.
        if "off" in before.efforts and "off" not in after.efforts:
            after.reasoning_efforts = ["off", *after.efforts]
    return known


def _models(provider: Provider, known: dict[str, Model], layers: list[Layer]) -> list[Model]:
    """The last list that a layer gives, or else all that are known; with their overrides."""
    models = list(known.values())
    overrides: dict[str, Layer] = {}
    for layer in layers:
        tables = validate(layer.table, _ModelTables, layer.file, layer.place)
        if tables.models:
            models = [
                Layer(each).over(known.get(each["id"]) or provider.assume(each["id"]))
                for each in tables.models
            ]
        for name, table in tables.model_overrides.items():
            overrides[name] = Layer(table, layer.file, f"{layer.place}.modelOverrides.{name}")
    return [overrides[model.id].over(model) if model.id in overrides else model for model in models]


def own_model_name(logged: str) -> str:
    """A log's `provider/model`, which has DSH's id for the provider, as the user knows it."""
    provider, slash, model = logged.partition("/")
    own_id = next((id for id, entry in _catalog().items() if entry.get("dshId") == provider), provider)
    return own_id + slash + model


def _embedded_models() -> list[Table]:
    from dsh_ask.llm import embedded

    return [{"id": embedded.DEFAULT_MODEL, "contextWindow": embedded.window(embedded.DEFAULT_MODEL)}]
