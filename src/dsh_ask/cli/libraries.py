"""Importing our two main libraries without the parts that a question has no use for.

Those would add a sixth to its start. A program that uses the Python API gets its libraries whole.
"""

import sys
from importlib import import_module
from types import ModuleType


def import_lean() -> None:
    platform = _Deferred("platform")
    vars(platform)["system"] = lambda: sys.platform.title()
    stand_ins = {
        "typing_extensions": None,  # msgspec takes it if it is there, but needs nothing of it.
        "msgspec.inspect": _Deferred("msgspec.inspect"),  # These two are for making schemas.
        "textwrap": _Deferred("textwrap"),
        "platform": platform,  # `uuid` only asks it whether this is Linux or AIX.
    }
    hidden = [name for name in stand_ins if name not in sys.modules]
    sys.modules.update({name: stand_ins[name] for name in hidden})  # type: ignore[misc]
    try:
        import_module("msgspec")
    finally:
        for name in hidden:
            if sys.modules.get(name) is stand_ins[name]:
                del sys.modules[name]
    sys.modules.setdefault("pycurl.async_multi", _Absent("pycurl.async_multi"))


class _Deferred(ModuleType):
    """Imports the module of its name when something is first wanted from it."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        value = vars(self)[name] = getattr(import_module(self.__name__), name)
        return value


class _Absent(ModuleType):
    """Stands in for pycurl's asyncio support, which would bring in `dataclasses` and `inspect`."""

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)
