"""Where a model's files are, and what they say of it. Nothing here uses the network."""

import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from dsh_ask.core.home import Home
from dsh_ask.core.text import checksum

# Slower to make than Q8_0, once; but the engine reads a prompt six times as fast with it on a CPU.
QUANTISATION = "Q4K"
# The engine keeps every token's attention state in memory, whatever a model claims that it can take.
_LARGEST_WINDOW = 32_768
_MOST_COPIES = 4


def store() -> Path:
    return Home().models


def quantised(model: str) -> Path:
    """Where our copy belongs. It is made again for a new engine, or when a user's folder changes."""
    identity = [model, QUANTISATION, _engine_version()]
    if _is_folder(model):
        files = sorted(path for path in Path(model).iterdir() if path.is_file())
        identity += [f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in files]
    return store() / f"{_label(model)}.{_digest(*identity)}"


def draft() -> Path:
    """Where a copy is made, by whoever holds `draft_lock`."""
    return store() / "draft"


def draft_lock() -> Path:
    return store() / "quantising.lock"


def prune(in_use: Path) -> None:
    """Keep only the copies that this engine made, one for each of the models that it loaded last."""
    in_use.touch()
    copies = sorted(filter(Path.is_dir, store().glob("*.*")), key=os.path.getmtime, reverse=True)
    others = [copy for copy in copies if copy.stem != in_use.stem and _made_by(copy) == _made_by(in_use)]
    for copy in set(copies) - {in_use, *others[: _MOST_COPIES - 1]}:
        shutil.rmtree(copy, ignore_errors=True)


def original(model: str) -> Path | None:
    """The user's folder, or a whole copy in the Hugging Face cache."""
    if _is_folder(model):
        return Path(model)
    # The cache's layout is documented. The hub's own look-up would import its whole HTTP client.
    from huggingface_hub.constants import HF_HUB_CACHE

    cached = Path(HF_HUB_CACHE, "models--" + model.replace("/", "--"))
    try:
        snapshot = cached / "snapshots" / (cached / "refs" / "main").read_text("ascii")
    except (OSError, ValueError):
        return None
    return None if lacking(snapshot) else snapshot


def on_disk(model: str) -> Path | None:
    """Our copy, or else what it would be made from."""
    return copy if (copy := quantised(model)).is_dir() else original(model)


def lacking(folder: Path) -> list[str]:
    """The files that the engine needs and that `folder` does not have."""
    shards = set(_read(folder / "model.safetensors.index.json").get("weight_map", {}).values())
    weights = sorted(shards) or ["model.safetensors"]
    needed = ["config.json", "tokenizer.json", "tokenizer_config.json", *weights]
    return [name for name in needed if not (folder / name).is_file()]


def chat_template(folder: Path) -> str:
    separate = folder / "chat_template.jinja"
    if separate.is_file():
        return separate.read_text(encoding="utf-8", errors="replace")
    return str(_read(folder / "tokenizer_config.json").get("chat_template") or "")


def window(folder: Path) -> int:
    claimed: int = _read(folder / "config.json").get("max_position_embeddings") or _LARGEST_WINDOW
    return min(claimed, _LARGEST_WINDOW)


def code_stamp() -> str:
    """Changes when dsh-ask or mistral.rs is upgraded or removed."""
    try:
        times = [str(path.stat().st_mtime_ns) for path in sorted(Path(__file__).parent.glob("*.py"))]
        return _digest(_engine_version(), *times)
    except OSError:
        return ""


def build(folder: Path) -> bytes:
    """Names the code and the model that a running engine must have."""
    return f"{code_stamp()} {folder.name}".encode()


def folder_of(build: bytes) -> Path:
    return store() / build.decode().partition(" ")[2]


def _engine_version() -> str:
    """From the name of its metadata's folder, since `importlib.metadata` would delay each first word."""
    spec = find_spec("mistralrs")
    found = Path(spec.origin).parents[1].glob("mistralrs-*.dist-info") if spec and spec.origin else ()
    return " ".join(path.stem.removeprefix("mistralrs-") for path in found)


def _made_by(copy: Path) -> object:
    return _read(copy / "uqff_report.json").get("generated_by")


def _is_folder(model: str) -> bool:
    """Settings make a folder's path absolute, so a project cannot pass off a folder as a model id."""
    return os.path.isabs(model) and os.path.isdir(model)


def _label(model: str) -> str:
    return re.sub(r"[^\w-]+", "-", Path(model).name) + "-" + _digest(model)


def _digest(*parts: str) -> str:
    return checksum(os.fsencode(" ".join(parts)))


def _read(path: Path) -> dict[str, Any]:
    """Damage is left for the engine to report."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict)
    except (OSError, ValueError):
        return {}
