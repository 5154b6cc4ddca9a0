"""The process that downloads and quantises a model, once. Its exit gives back the memory that this takes."""

import os
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import mistralrs
import msgspec
from filelock import FileLock
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import tqdm

from dsh_ask.core.paths import make_private_directory
from dsh_ask.llm.embedded import files
from dsh_ask.llm.embedded.messages import Downloading, Failed, PreparationReport, Quantising
from dsh_ask.llm.failures import AttemptError

_WANTED = ["*.json", "*.jinja", "model*.safetensors"]
_PROGRESS_STEPS = 200

Send = Callable[[PreparationReport], None]


def prepare(model: str, send: Send) -> None:
    source = files.original(model)
    try:
        source = source or _download(model, send)
    except Exception as problem:
        raise _explain(problem) from None
    if lacking := files.lacking(source):
        raise AttemptError("local_incomplete", ", ".join(lacking))
    if not files.chat_template(source):
        raise AttemptError("local_no_chat")
    send(Quantising())
    target = files.quantised(model)
    with FileLock(files.draft_lock()):
        if not target.is_dir():  # Another terminal may have made it meanwhile.
            _quantise(source, target)


def _quantise(source: Path, target: Path) -> None:
    draft = files.draft()
    shutil.rmtree(draft, ignore_errors=True)
    # Reading the weights at 16 bits, where the engine would choose 32, takes a third less memory.
    which = mistralrs.Which.Plain(
        str(source),
        write_uqff=str(make_private_directory(draft) / "model.uqff"),
        dtype=mistralrs.ModelDType.BF16,
    )
    mistralrs.Runner(which, in_situ_quant=files.QUANTISATION, token_source="none")  # type: ignore[arg-type]
    for template in source.glob("chat_template.jinja"):
        shutil.copyfile(template, draft / template.name)
    draft.rename(target)


def _download(model: str, send: Send) -> Path:
    if hub.constants.HF_HUB_OFFLINE:
        raise AttemptError("local_offline", "HF_HUB_OFFLINE")
    files = hub.snapshot_download(model, allow_patterns=_WANTED, ignore_patterns=["*/*"], dry_run=True)
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise AttemptError("local_incomplete", "model.safetensors")
    total = sum(file.file_size or 0 for file in files if file.will_download)
    done = reported = 0

    class _ProgressBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal done, reported
            done = min(done + int(n or 0), total)
            if (done - reported) * _PROGRESS_STEPS >= total > 0:
                reported = done
                send(Downloading(done, total))

    send(Downloading(0, total))
    # The largest go last, so that a cache which has the weights has everything.
    for file in sorted(files, key=lambda file: file.file_size or 0):
        path = hub.hf_hub_download(model, file.filename, tqdm_class=_ProgressBar)
    return Path(path).parent


def _explain(problem: BaseException) -> AttemptError:
    """The hub's client wraps what went wrong in advice about its cache."""
    if isinstance(problem, AttemptError):
        return problem
    while isinstance(problem, errors.DryRunError | errors.LocalEntryNotFoundError) and problem.__cause__:
        problem = problem.__cause__
    if isinstance(problem, errors.HFValidationError):
        return AttemptError("local_unknown", str(problem))
    if isinstance(problem, errors.HfHubHTTPError):
        status = problem.response.status_code
        return AttemptError(
            "local_unknown" if status in (401, 403, 404) else "local_offline", f"HTTP {status}"
        )
    is_disk = isinstance(problem, OSError) and problem.errno and not isinstance(problem, ConnectionError)
    return AttemptError("local_disk" if is_disk else "local_offline", str(problem) or type(problem).__name__)


def main() -> None:
    """Reports go to stdout, one a line. The process ends when stdin does, as its parent has then gone."""
    pipe = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # The engine logs to stdout.

    def send(report: PreparationReport) -> None:
        pipe.write(msgspec.json.encode(report) + b"\n")

    def exit_when_orphaned() -> None:
        sys.stdin.buffer.read()
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
    try:
        prepare(sys.argv[1], send)
    except AttemptError as failure:
        send(Failed(failure.kind, failure.detail))
    except BaseException as problem:  # A panic in the engine is no `Exception`.
        sys.excepthook(type(problem), problem, problem.__traceback__)
        send(Failed("local_engine", str(problem) or type(problem).__name__))
    os._exit(0)


if __name__ == "__main__":
    main()
