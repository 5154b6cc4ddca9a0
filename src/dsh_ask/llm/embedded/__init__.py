"""An open model that runs on this machine. Nothing in this module loads the engine."""

from importlib.util import find_spec

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_DEFAULT_WINDOW = 8192


def is_installed() -> bool:
    return all(map(find_spec, ("mistralrs", "huggingface_hub")))


def window(model: str) -> int:
    """In tokens. A model that has yet to be downloaded is taken to have the default's."""
    if model == DEFAULT_MODEL or not is_installed():
        return _DEFAULT_WINDOW
    from dsh_ask.llm.embedded import files

    source = files.on_disk(model)
    return files.window(source) if source else _DEFAULT_WINDOW
