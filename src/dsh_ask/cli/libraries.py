"""Importing our two main libraries without the parts that we never use, which take a seventh of a start.

Only the commands do this. A program that uses the Python API gets its libraries whole.
"""

import sys
from types import ModuleType


def import_lean() -> None:
    # msgspec needs nothing of this on the Pythons that we support, but loads it if it is installed.
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]
    sys.modules.setdefault("pycurl.async_multi", _Unused("pycurl.async_multi"))


class _Unused(ModuleType):
    """Stands in for pycurl's asyncio support, which would bring in `dataclasses` and `inspect`."""

    def __getattr__(self, name: str) -> None:
        if name.startswith("_"):
            raise AttributeError(name)
