"""One adapter per wire protocol. None of them does any I/O beyond reading the images that it sends."""

from importlib import import_module

from dsh_ask.core.routes import Protocol, Route
from dsh_ask.llm.protocols.adapter import Adapter

_MODULES: dict[Protocol, str] = {
    "openai-completions": "chat",
    "openai-responses": "responses",
    "anthropic-messages": "messages",
    "ollama-chat": "ollama",
    "embedded": "chat",
}
# Those whose adapter has `search_fields`. Asking the adapter would mean importing it for every question.
WITH_SEARCH: tuple[Protocol, ...] = ("openai-responses", "anthropic-messages")


def adapter_for(protocol: Protocol) -> Adapter:
    adapter: Adapter = import_module(f"{__name__}.{_MODULES[protocol]}").ADAPTER
    return adapter


def largest_image(route: Route) -> float:
    """In MiB. An image that the provider refuses would stay in the conversation."""
    return adapter_for(route.protocol).largest_image
