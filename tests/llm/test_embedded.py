"""The embedded engine, with a real model from the Hugging Face cache and no hub but one on loopback."""

import json
import os
import re
import shutil
import signal
import sys
import threading
from contextlib import closing
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.llm import complete, request_for, route_to, said
from support.machine import is_running, missing, wait_until
from support.model import call, says

from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.errors import ContextOverflow, ProviderError
from dsh_ask.core.events import Notice, Status, TextDelta
from dsh_ask.core.home import Home
from dsh_ask.core.messages import ToolSpec
from dsh_ask.core.paths import PACKAGE
from dsh_ask.core.routes import Request
from dsh_ask.llm import embedded
from dsh_ask.llm.embedded import files, processes, prompt
from dsh_ask.llm.embedded.messages import Failed, Finished, Generation, Words
from dsh_ask.settings import Choice, Settings

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "CANDLE_NUM_THREADS": "1"}  # More of them crawl on a busy machine.


@pytest.fixture(scope="module", autouse=True)
def weights():
    if not embedded.is_installed():
        missing("the extra `local`")
    return files.original(SMALL) or missing(f"{SMALL} in the Hugging Face cache")


@pytest.fixture(autouse=True)
def no_engine_is_left(machine):
    yield
    machine.manage("unload")


@pytest.fixture(scope="module")
def copy(weights, tmp_path_factory):
    """The small model, quantised once for the tests that only run it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSH_HOME", str(tmp_path_factory.mktemp("home")))
        list(processes.prepare(str(weights), Cancellation()))
        return files.quantised(str(weights))


@pytest.fixture
def ready(here, weights, copy):
    shutil.copytree(copy, files.quantised(str(weights)))
    # The prompt that teaches tools is slow to read.
    limits = {"defaultMaxTokens": 60, "models": [{"id": str(weights), "tools": False}]}
    here.configure(provider="local", model=str(weights), providers={"local": limits})
    return here


@pytest.fixture
def hub(weights):
    """Offers the small model as `acme/small`, as far as the hub's client needs."""
    commit = "c" * 40
    sizes = {path.name: path.stat().st_size for path in weights.iterdir() if path.is_file()}
    tree = [{"type": "file", "path": name, "size": size, "oid": "0" * 40} for name, size in sizes.items()]

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            server.paths.append(self.path)

        def do_GET(self):
            name = self.path.rpartition("/")[2]
            if "/resolve/" in self.path and name in sizes:
                content = (weights / name).read_bytes()
            else:
                about = {
                    "id": "acme/small",
                    "sha": commit,
                    "siblings": [{"rfilename": each} for each in sizes],
                }
                content = json.dumps(tree if "/tree/" in self.path else about).encode()
            self.send_response(200 if "acme/small" in self.path else 404)
            self.send_header("content-length", str(len(content)))
            self.send_header("etag", sha1(name.encode()).hexdigest())
            self.send_header("x-repo-commit", commit)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        server.env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": None}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def here(inside, monkeypatch):
    for name, value in ONE_THREAD.items():
        monkeypatch.setenv(name, value)
    inside.env |= ONE_THREAD
    return inside


def local(model):
    return route_to("", "embedded", model=str(model), max_tokens=12)


def workers(parent):
    children = Path(f"/proc/{parent}/task").glob("*/children")
    return [int(pid) for path in children for pid in path.read_text().split()]


def engine_pid():
    """The process that holds this home's lock."""
    inode = Home().engine_lock.stat().st_ino
    return int(re.search(rf"(\d+) \w+:\w+:{inode} ", Path("/proc/locks").read_text())[1])


def test_the_first_question_downloads_and_quantises_and_the_second_does_neither(machine, hub):
    (machine.project / "mistralrs.py").write_text("raise SystemExit('imported from the project')")
    limits = {"defaultMaxTokens": 100, "models": [{"id": "acme/small", "tools": False}]}
    machine.configure(provider="local", model="acme/small", providers={"local": limits})
    env = hub.env | ONE_THREAD
    first = machine.ask("--json", QUESTION, env=env)
    events = [json.loads(line) for line in first.stdout.splitlines()]
    assert (first.returncode, first.stderr) == (0, ""), events[-1]
    progress = [event["progress"] for event in events if event.get("state") == "downloading"]
    assert progress == sorted(progress) and progress[0] == 0 and progress[-1] > 0.99 and len(progress) > 5
    assert "quantising" in first.stdout
    assert first.stdout.index("(0.3 GB), this once. With an API key") < first.stdout.index('"downloading"')
    # So small a model keeps to the subject, but is not always right.
    assert re.search("Paris|France", "".join(event["text"] for event in events if event["type"] == "text"))

    hub.paths.clear()
    machine.manage("unload")
    shutil.rmtree(machine.user_home / ".cache" / "huggingface")
    second = machine.ask("--new", QUESTION, env=env)
    assert second.returncode == 0 and "Paris" in second.stdout and not hub.paths
    assert "acme/small is answering" in second.stderr and "dsh-ask login" in second.stderr
    assert not any(word in second.stderr for word in ("quantising", "Downloading", "INFO", "mistralrs"))


def test_a_model_that_is_not_downloaded_is_not_called_ready(machine):
    assert "local · Embedded model · needs a download" in machine.ask("--provider").stdout


def test_the_hubs_cache_is_read_without_importing_its_client(machine, hub):
    fetch = "import huggingface_hub as hub; print(hub.snapshot_download('acme/small'))"
    snapshot = Path(machine.run(sys.executable, "-c", fetch, env=hub.env).stdout.strip())
    machine.configure(providers={"local": {"models": [{"id": "acme/small"}]}})
    listed = machine.ask("--provider", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert "Embedded model · ready" in listed.stdout and "httpx" not in listed.stderr
    (snapshot / "model.safetensors").unlink()
    assert "needs a download" in machine.ask("--provider").stdout


def test_a_nested_ask_starts_no_download(machine, hub):
    result = machine.ask("--provider=local", "--model=acme/small", "hi", env=hub.env | {"DSH_ASK_DEPTH": 1})
    assert (result.returncode, hub.paths) == (1, []) and "your own prompt" in result.stderr


def test_the_live_check_starts_no_download(machine, hub):
    machine.configure(provider="local", model="acme/small")
    result = machine.manage("doctor", "--live", env=hub.env)
    assert (result.returncode, hub.paths) == (1, []) and "not downloaded" in result.stderr


def test_terminals_share_one_private_engine_until_it_is_unloaded(ready):
    asks = [ready.start("ask", QUESTION, env={"DSH_ASK_SESSION": name}) for name in "ab"]
    outputs = [process.communicate() for process in asks]
    assert all(b"Paris" in out for out, _ in outputs), outputs
    assert sum(b"is answering" in errors for _, errors in outputs) == 1
    engine = engine_pid()
    assert "Paris" in ready.ask(QUESTION).stdout and engine_pid() == engine
    assert Home().engine.stat().st_mode & 0o077 == 0
    assert "has stopped" in ready.manage("unload").stderr
    wait_until(lambda: not is_running(engine))
    assert "not running" in ready.manage("unload").stderr


def test_loading_a_model_removes_drafts_and_copies_that_are_outdated_or_long_unused(ready, weights):
    in_use = files.quantised(str(weights))
    report = (in_use / "uqff_report.json").read_text()
    names = ["draft", "old-engine.1", f"{in_use.stem}.old-files", "a.1", "b.1", "c.1", "d.1"]
    for age, name in enumerate(names):
        (copy := files.store() / name).mkdir()
        older = report.replace('"mistralrs_version": "', '"mistralrs_version": "0.')
        (copy / "uqff_report.json").write_text(older if name == "old-engine.1" else report)
        os.utime(copy, (0, 1000 - age))
    assert "Paris" in ready.ask(QUESTION).stdout
    assert {path.name for path in files.store().iterdir() if path.is_dir()} == {
        in_use.name,
        "a.1",
        "b.1",
        "c.1",
    }


def test_a_sandboxed_command_cannot_reach_the_engine(ready, model):
    ready.ask(QUESTION)
    path = Home().engine.resolve()
    script = f"import socket; socket.socket(socket.AF_UNIX).connect('{path}'); print(6 * 7)"
    model.script(says(call("bash", command=f'{sys.executable} -c "{script}"')), says("Done."))
    ready.ask("--new", "--provider=deepseek", "-m", "deepseek-flash", "Connect.")
    result = model.requests[-1].results[-1]
    assert "42\n" not in result and "sandbox" in result


def test_the_engine_exits_when_idle(here):
    code = "from dsh_ask.llm.embedded import serve; serve.IDLE_SECONDS = 0; serve.main()"
    Home().models.mkdir(parents=True)
    assert here.run(sys.executable, "-c", code).returncode == 0
    assert not Home().engine.exists()


def test_the_engine_exits_on_an_upgrade(ready, weights, tmp_path, monkeypatch):
    package = shutil.copytree(PACKAGE, tmp_path / "site" / "dsh_ask")
    ready.ask(QUESTION, env={"PYTHONPATH": package.parent})
    engine = engine_pid()
    (package / "llm/embedded/serve.py").touch()
    wait_until(lambda: not is_running(engine))

    ready.ask(QUESTION, env={"PYTHONPATH": package.parent})
    engine = engine_pid()
    assert "Paris" in ready.ask("--new", QUESTION).stdout and engine_pid() != engine  # Another installation.


def test_ctrl_c_ends_an_engine_that_is_reading_a_long_prompt(ready):
    process = ready.start("ask", "--json", "word " * 3000)
    states = (json.loads(line).get("state") for line in process.stdout)
    assert "loading" in states and "requesting" in states
    engine = engine_pid()
    process.send_signal(signal.SIGINT)
    process.communicate()
    wait_until(lambda: not is_running(engine))


def test_a_call_is_held_to_its_schema(ready, weights):
    schema = {"type": "object", "properties": {"unit": {"enum": ["furlong"]}}, "required": ["unit"]}
    request = Request(session="", system="", messages=[], tools=[ToolSpec("measure", "", schema)])
    grammar = prompt.grammar(request, request.tools).replace("ANSWER | ", "")
    job = Generation([prompt.ChatMessage("user", QUESTION)], grammar, 40)
    with closing(processes.submit(files.quantised(str(weights)), job, Cancellation())) as reports:
        reply = takewhile(lambda report: not isinstance(report, Finished | Failed), reports)
        text = "".join(report.text for report in reply if isinstance(report, Words))
    assert json.loads(text) == {"tool": "measure", "arguments": {"unit": "furlong"}}


def test_the_engine_survives_an_overflow_and_is_replaced_after_a_crash(ready, weights, debug, tmp_path):
    events = []
    for _ in range(2):
        complete(local(weights), replace(request_for(QUESTION), tools=[]), events=events, debug=debug)
    log = (tmp_path / "debug.log").read_text()
    assert QUESTION in log and "Paris" in log
    assert "Paris" in said(events, TextDelta)
    assert len([event for event in events if isinstance(event, Notice)]) == 1
    engine = engine_pid()
    with pytest.raises(ContextOverflow):
        complete(local(weights), request_for("word " * 9000))

    class Killer(list):
        def append(self, event):
            if event == Status("requesting"):
                os.kill(engine, signal.SIGKILL)

    with pytest.raises(ProviderError, match="lack of memory"):
        complete(local(weights), events=Killer())
    next(files.quantised(str(weights)).glob("*.uqff")).write_bytes(b"damaged")
    with pytest.raises(ProviderError, match="Delete that folder"):
        complete(local(weights))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_ask_stops_the_quantising_and_leaves_no_half_made_copy(machine, weights, number):
    process = machine.start("ask", "--provider=local", f"--model={weights}", QUESTION, env=ONE_THREAD)
    wait_until((machine.home / "ask" / "models" / "draft").exists, seconds=200)
    (worker,) = workers(process.pid)
    process.send_signal(number)
    _, errors = process.communicate(timeout=60)
    assert (
        process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[number] and b"Traceback" not in errors
    )
    command = Path(f"/proc/{worker}/cmdline")
    wait_until(lambda: not (command.exists() and command.read_bytes()), seconds=200)
    if number == signal.SIGINT:
        assert not list(machine.home.glob("ask/models/*.*/"))


@pytest.mark.parametrize(
    ("name", "is_online", "advice"),
    [
        ("acme/typo", True, "Check the id"),
        ("acme/a--b", True, "Check the id"),
        ("acme/small", False, "Go online"),
    ],
)
def test_a_model_that_cannot_be_had(machine, hub, name, is_online, advice):
    result = machine.ask(
        "--quiet", "--provider=local", f"--model={name}", "hi", env=hub.env if is_online else {}
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert advice in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr


def test_folders_that_are_no_usable_model(here, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    with pytest.raises(ProviderError, match=r"lacks config\.json.*GGUF"):
        complete(local(folder))
    for name in files.lacking(folder):
        (folder / name).write_text("{}")
    with pytest.raises(ProviderError, match="no chat template"):
        complete(local(folder))
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    with pytest.raises(ProviderError, match="cannot run"):
        complete(local(folder))


def test_without_the_extra_the_error_says_how_to_get_it(here, monkeypatch):
    monkeypatch.setattr(embedded, "find_spec", lambda name: None)
    with pytest.raises(ProviderError, match=r"\.\[local\]"):
        complete(local(SMALL))


def test_a_model_has_tools_whatever_its_template_says(here, weights):
    route = Settings(Home(), here.project).route(Choice("local", str(weights)))
    assert route.tools and "tools" not in files.chat_template(weights)


def test_a_models_own_files_give_its_window(here, weights, tmp_path):
    assert embedded.window(str(weights)) == 8192
    before = files.quantised(str(tmp_path))
    (tmp_path / "config.json").write_text('{"max_position_embeddings": 1000000}')
    assert embedded.window(str(tmp_path)) == 32768
    assert files.quantised(str(tmp_path)) != before
