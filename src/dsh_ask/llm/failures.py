"""Why one attempt failed, whether another could help, and what to tell the user."""

import re
from contextlib import suppress
from typing import Any, Literal

import msgspec

from dsh_ask.core.errors import ContextOverflow, CutShort, ProviderError, Refused
from dsh_ask.core.routes import Route
from dsh_ask.core.text import decode, one_line
from dsh_ask.net import NetworkFault

# Each names a message in the catalog's `llm` area.
ProviderFault = Literal[
    "key", "balance", "forbidden", "not_found", "refused", "overflow", "rate_limit", "server", "redirected"
]
ProtocolFault = Literal["signatures", "alternation", "summary", "no_tools", "unreadable", "unknown_finish"]
ModelFileFault = Literal["local_unknown", "local_offline", "local_disk", "local_incomplete", "local_no_chat"]
EngineFault = Literal["local_missing", "local_engine", "local_damaged", "local_stopped", "local_nested"]
FailureKind = NetworkFault | ProviderFault | ProtocolFault | ModelFileFault | EngineFault

# The most retries that are worth making, where there are any. A route sets its own limit as well.
_RETRIES = {"rate_limit": 1000, "server": 1000, "dropped": 1000, "unreachable": 2, "proxy": 1, "silent": 1}
_LONGEST_DETAIL = 400

# Providers share no error codes, so these patterns are looked for anywhere in an error, in lower case.
_PATTERNS: dict[FailureKind, tuple[str, ...]] = {
    "overflow": (
        r"(prompt|input) (is )?too long",
        r"max(imum)? (context|prompt|allowed input) length",
        r"(exceeds?|(longer|greater|larger) than) [\w' ]{0,30}context[ _](window|length|size|limit)",
        r"context[ _](window|length|size)[ _](exceed|is \d)",
        r"(prompt|input)( length| tokens?| token count)?( of)?[ (\d,)]*( tokens\)?)? exceed",
        r"exceed_context_size|exceeded model token limit|token limit exceeded|too many (input )?tokens",
        r"input token count|range of input length|reduce the length of the (messages|input|prompt)",
    ),
    "signatures": ("bound to a different conversation", "invalid `signature`", "invalid_encrypted_content"),
    "alternation": ("roles must alternate",),
    "summary": (r"reasoning\.summary", "to generate reasoning summaries"),
    # DashScope's limit per minute has the code of OpenAI's empty account.
    "rate_limit": ("error-code#token-limit", "(?<!free )allocated quota exceeded"),
    "balance": ("insufficient_quota", "insufficient balance", "credit balance is too low"),
    "key": ("api key not valid", "api_key_invalid", "incorrect api key"),
    "no_tools": ("--jinja", "--enable-auto-tool-choice", "does not support tools"),
}
# A limit on tokens per minute is worded much like an overflow, and does not always come as a 429.
_RATE_LIMIT = r"rate.?limit|throttl|too many requests|per (min|hour|day)|\b[tr]p[md]\b|please wait"
# An HTTP status, and the names that an error inside a stream has in place of one.
_CODES: dict[FailureKind, tuple[str, ...]] = {
    "refused": ("400", "invalid_request_error", "invalid_prompt"),
    "key": ("401", "authentication_error"),
    "balance": ("402", "billing_error"),
    "forbidden": ("403", "permission_error"),
    "not_found": ("404", "not_found_error"),
    "server": ("408",),
    "overflow": ("413", "request_too_large"),
    "rate_limit": ("429", "rate_limit_error", "rate_limit_exceeded"),
}
_ERROR_BY_KIND = {"overflow": ContextOverflow, "refused": Refused, "cut_short": CutShort}


class AttemptError(Exception):
    """One attempt at a request failed. The client retries it, or turns this into a `ProviderError`."""

    def __init__(self, kind: FailureKind, detail: str = "") -> None:
        self.kind = kind
        self.detail = detail
        self.retries = _RETRIES.get(kind, 0)
        self.retry_after: float | None = None

    def safe_detail(self, route: Route) -> str:
        return one_line(route.redact(self.detail))[:_LONGEST_DETAIL].rstrip(".")

    def for_user(self, route: Route, kind: str | None = None) -> ProviderError:
        kind = kind or self.kind
        return _ERROR_BY_KIND.get(kind, ProviderError)(
            f"llm.{kind}",
            provider=route.provider,
            model=route.model,
            detail=self.safe_detail(route),
            seconds=round(self.retry_after or 0),
        )


def from_response(status: int, body: bytes) -> AttemptError:
    try:
        return from_error(msgspec.json.decode(body), status)
    except (msgspec.DecodeError, UnicodeDecodeError):
        text = decode(body)
        return from_error(_unless_html(text.text) if text else "", status)


def from_error(error: Any, status: int | None = None) -> AttemptError:
    """Classify an error as any provider shapes it. `status` is `None` inside a stream."""
    fields = _innermost(error)
    message = str(fields.get("message") or fields.get("detail") or fields.get("code") or error or "")
    if cause := _upstream_message(fields):
        message = f"{message}: {cause}"
    detail = f"HTTP {status}: {message}".removesuffix(": ") if status else message
    codes = [status] if status else [fields.get(name) for name in ("status_code", "code", "type")]
    failure = AttemptError(_kind_by_wording(str(error).lower(), _kind_by_code(codes)), detail)
    if delay := re.search(r"'retryDelay': '(\d+(?:\.\d+)?)s'", str(fields.get("details"))):  # Gemini's.
        failure.retry_after = float(delay[1])
    return failure


def _kind_by_code(codes: list[Any]) -> FailureKind:
    for code in map(str, codes):
        if kind := next((kind for kind, known in _CODES.items() if code in known), None):
            return kind
        if re.fullmatch(r"[345]\d\d", code):
            return "server" if code.startswith("5") else "refused"
    return "server"


def _kind_by_wording(text: str, by_code: FailureKind) -> FailureKind:
    for kind, patterns in _PATTERNS.items():
        if re.search("|".join(patterns), text):
            is_rate_limit = kind == "overflow" and (by_code == "rate_limit" or re.search(_RATE_LIMIT, text))
            return "rate_limit" if is_rate_limit else kind
    return by_code


def _innermost(error: Any) -> dict[str, Any]:
    match error:
        case [inner, *_] | {"error": dict() as inner}:
            return _innermost(inner)
        case {"message": str()}:
            return dict(error)
        case {"error": str(message)} | str(message):
            return {"message": message}
    return error if isinstance(error, dict) else {}


def _upstream_message(fields: dict[str, Any]) -> str:
    """OpenRouter says "Provider returned error", and keeps that provider's response in its metadata."""
    match fields:
        case {"metadata": {"raw": raw}} if raw:
            with suppress(msgspec.DecodeError, TypeError):
                raw = msgspec.json.decode(raw)
            return _unless_html(str(_innermost(raw).get("message") or raw))
    return ""


def _unless_html(text: str) -> str:
    return "" if text.lstrip().startswith("<") else text
