"""Ollama and llama.cpp. Stand-ins cover what the real servers cannot show with the small test model."""

import json
import os
import random
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from support.machine import missing, program, wait_until

from dsh_ask.settings import Choice

WINDOW = 1024


def lines(*chunks):
    return b"".join(json.dumps(chunk).encode() + b"\n" for chunk in chunks)


@pytest.fixture
def ollama(machine, model):
    model.listed_models = [{"id": "seer:latest"}]
    model.pages["/api/show"] = {"capabilities": ["completion", "tools", "vision", "thinking"]}
    model.pages["/api/ps"] = {"models": [{"name": "seer:latest", "context_length": 65536}]}
    machine.configure(providers={"ollama": {"baseURL": f"{model.url}/v1"}}, provider="ollama")


def test_ollama_gets_calls_results_and_thinking_in_its_own_form(machine, model, ollama):
    calls = [{"id": "c1", "function": {"name": "glob", "arguments": {"pattern": "*.none"}}}]
    model.pages["/api/chat"] = lines(
        {"message": {"thinking": "Hm."}}, {"message": {"tool_calls": calls}}, {"done": True, "eval_count": 3}
    )
    machine.configure(maxSteps=2)
    machine.ask("-m", "seer", "-e", "low", "look")
    body = [body for path, body in model.visits if path == "/api/chat"][-1]
    assert (body["model"], body["think"], body["truncate"]) == ("seer:latest", "low", False)
    reply, result = body["messages"][-2:]
    assert (reply["thinking"], reply["tool_calls"]) == ("Hm.", calls)
    assert (result["role"], result["tool_name"]) == ("tool", "glob")


def test_what_ollama_says_of_a_model_is_used(load, model, ollama):
    route = load().route(Choice(model="seer"))
    assert (route.window, route.vision, route.tools) == (65536, True, True)
    cloud = {"remote_host": "h", "model_info": {"x.context_length": 200_000}}
    model.pages["/api/show"] = {"capabilities": ["completion"], **cloud}
    route = load().route(Choice(model="seer"))
    assert (route.window, route.vision, route.tools) == (200_000, False, False)
    assert load().registry.get("ollama").models[0].efforts == []


def test_nothing_is_claimed_of_a_model_whose_server_is_down(machine):
    route = {"baseURL": f"http://{free_address()}/v1", "retryPolicy": {"maxRetries": 0}}
    machine.configure(providers={"ollama": route}, provider="ollama", model="seer")
    assert machine.ask("hi").stderr.startswith("ask: Cannot reach ollama")


@contextmanager
def serving(command, url, **env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | env, **quiet) as server:

        def is_up():
            with suppress(OSError), direct.open(f"{url}/v1/models"):
                return True
            return False

        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            wait_until(is_up, command[0], seconds=120)
            yield
        finally:
            server.terminate()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def real_servers(tmp_path_factory):
    """Their URLs. Ollama converts the test model, and llama.cpp serves the same file."""
    ollama, llama_server = program("ollama"), program("llama-server")
    hub = pytest.importorskip("huggingface_hub")
    config = hub.try_to_load_from_cache("HuggingFaceTB/SmolLM2-135M-Instruct", "config.json")
    source = os.path.dirname(config) if isinstance(config, str) else missing("the small test model")
    home, first, second = tmp_path_factory.mktemp("ollama"), free_address(), free_address()
    shutil.copytree(source, home / "source")
    (home / "source/Modelfile").write_text("FROM .")
    env = {
        "HOME": str(home),
        "OLLAMA_HOST": first,
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with serving([ollama, "serve"], f"http://{first}", OLLAMA_CONTEXT_LENGTH=str(WINDOW), **env):
        create = [ollama, "create", "small"]
        subprocess.run(create, env=os.environ | env, cwd=home / "source", check=True, capture_output=True)
        weights = max((home / "models/blobs").iterdir(), key=os.path.getsize)
        options = [
            "-m",
            weights,
            "--alias",
            "small",
            "-c",
            str(WINDOW),
            "-t",
            "1",
            "--port",
            second.partition(":")[2],
        ]
        with serving([llama_server, *options], f"http://{second}"):
            yield {"ollama": f"http://{first}/v1", "llamacpp": f"http://{second}/v1"}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["ollama", "llamacpp"])
def test_a_question_a_follow_up_and_an_overflow_on_the_real_server(machine, real_servers, name):
    route = {"baseURL": real_servers[name], "body": {"temperature": 0, "stop": [".", "\n"]}}
    machine.configure(providers={name: route})
    first = machine.ask(f"--provider={name}", "-m", "small", "What is the capital of France?")
    assert (first.returncode, "Paris" in first.stdout) == (0, True), first.stderr
    assert f"window of {WINDOW} tokens" in first.stderr
    assert "cannot call tools" in first.stderr

    second = machine.ask("What is the capital of Germany?", env={"DSH_ASK_DEBUG": 1})
    assert (second.returncode, bool(second.stdout.strip())) == (0, True), second.stderr
    assert "Paris" in (machine.home / "ask/debug.log").read_text()
    assert "window of" not in second.stderr

    # Each digit is a token, so our estimate passes this and only the server can tell.
    digits = "".join(random.Random(1).choices("0123456789", k=WINDOW))
    third = machine.ask("--new", f"{digits}\nWhat is the capital of Spain?", env={"DSH_ASK_DEBUG": 1})
    assert "failure: overflow" in (machine.home / "ask/debug.log").read_text()
    assert (third.returncode, "did not fit" in third.stderr) == (0, True), third.stderr
