import inspect
import os
import signal
import tempfile
from collections import Counter

import pytest
from hypothesis import settings
from support.machine import Machine, missing
from support.model import Model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.register_profile("fast", settings.get_profile("seeded"), max_examples=20)

# These import packages that only the full tier installs, so `--fast` does not even collect them.
SLOW_FILES = ("web/page", "condense/test_properties.py")
# Packages that are slow to load or only in the full tier, and a fixture that starts an MCP server.
SLOW_NAMES = {"anthropic", "openai", "mcp", "sample"}
# How many of each file's tests that run a whole question are in the fast tier.
FAST_QUESTIONS = {"as a process": 1, "in process": 5}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="leave out the slow tests")


def pytest_configure(config):
    settings.load_profile("fast" if config.getoption("--fast") else "seeded")
    # `nohup` and a script's `&` ignore these. The programs under test would inherit that, but not a handler.
    for name in ("SIGHUP", "SIGINT", "SIGQUIT"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: None)


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--fast") and any(map(collection_path.match, SLOW_FILES)):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    """`--fast` keeps the unit tests, and a sample of those that run a whole question."""
    if not config.getoption("--fast"):
        return
    conftests = [plugin for name, plugin in config.pluginmanager.list_name_plugin() if "conftest" in name]
    fast, sampled, questions = [], set(), Counter()
    for item in items:
        if is_slow(item, conftests) or item.function in sampled:
            continue
        if "machine" in item.fixturenames or "box" in item.fixturenames:
            sampled.add(item.function)  # One case of a parametrised test is enough.
        if "machine" in item.fixturenames:
            kind = "in process" if "inside" in item.fixturenames else "as a process"
            questions[item.path, kind] += 1
            if questions[item.path, kind] > FAST_QUESTIONS[kind]:
                continue
        fast.append(item)
    config.hook.pytest_deselected(items=list(set(items) - set(fast)))
    items[:] = fast


def is_slow(item, conftests):
    if item.get_closest_marker("slow") or item.get_closest_marker("timeout"):
        return True
    places = (item.module, *conftests)
    fixtures = [getattr(place, name, None) for name in item.fixturenames for place in places]
    functions = functions_reached([item.function, *fixtures])
    names = {name.partition(".")[0] for function in functions for name in function.__code__.co_names}
    # Whatever needs another program, a model or outside data calls `missing` when that is absent.
    return missing in functions or not SLOW_NAMES.isdisjoint([*names, *item.fixturenames])


def functions_reached(pending):
    """These functions, the functions that they name, and so on."""
    reached = set()
    while pending:
        function = inspect.unwrap(pending.pop())
        if inspect.isfunction(function) and function not in reached:
            reached.add(function)
            pending += map(function.__globals__.get, function.__code__.co_names)
    return reached


@pytest.fixture
def model():
    server = Model()
    yield server
    server.close()


@pytest.fixture
def machine(tmp_path, model):
    return Machine(tmp_path, model)


@pytest.fixture
def inside(machine, monkeypatch):
    """The scratch machine's environment and directory, in this process, for the Python API."""
    for name in os.environ.keys() - {"CI", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", None)  # It remembers the last TMPDIR.
    monkeypatch.chdir(machine.project)
    return machine
