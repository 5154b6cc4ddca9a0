"""Every interface, on generated inputs of usual size and ten times that.

python benchmarks/wide.py [--runs N] [WORD...]    only the scenarios whose names hold a WORD
"""

import argparse
import os
import ssl
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import trustme
from harness import END, furnish, measure, middle, prerendered, print_table, prose, randomly
from support.family import PROTOCOLS, is_child, routes
from support.file_server import FileServer
from support.machine import KEY, Machine
from support.model import Model, Pause, Think, call, says
from support.pdf import pdf

from dsh_ask.core.home import Home
from dsh_ask.core.messages import Message, Source, Text, ToolCall, tool_message, user_message
from dsh_ask.session.history import EndReason
from dsh_ask.session.store import Store

SCENARIOS = []
TERMINAL = ("stdin", "stdout", "stderr")
UNPINNED = ("env", "-u", "DSH_ASK_SESSION", "ask")
# With no terminal to choose at, it prints the list and fails.
LIST_ONLY = ("sh", "-c", "! ask --resume 2>&1")


def scenario(name, *sizes, **options):
    """The function prepares a machine and returns the command to time."""

    def register(prepare):
        SCENARIOS.append((name, sizes or (None,), prepare, options))
        return prepare

    return register


def one_call(model, tool_call):
    model.respond = lambda request: END if request.results else tool_call
    return ["ask", "--new", "go"]


def write_session(machine, turns, name=None):
    session = Store(Home(machine.home)).create(machine.project, name)
    for turn in range(turns):
        session.start_turn()
        request = ToolCall(f"call_{turn:012}", "bash", '{"command":"make"}')
        for content in ([request], [Text("".join(prose(40)))]):
            session.start_step()
            if content == [request]:
                session.set_system_prompt("system")
                session.add_input(user_message("".join(prose(10))))
            session.add_reply(
                Message("assistant", Source("model", "deepseek-official", "deepseek-flash"), content)
            )
            session.save()
            if content == [request]:
                session.add_result(tool_message(request, "".join(prose(100)), is_error=False))
            session.end_step()
        session.end_turn(EndReason("completed"))
        session.save()
    session.close()


@scenario("plain question, TLS", tls=True)
@scenario("plain question, terminal", terminal=TERMINAL)
@scenario("plain question")
def plain(machine, model, size):
    return ["ask", "--new", "hi"]


@scenario("plain question, Python API")
def python_api(machine, model, size):
    return [sys.executable, "-c", "import dsh_ask; print(dsh_ask.ask('hi').text)"]


@scenario("plain question; DSH home, AGENTS.md, 10 MCP servers and skills:", 50, 500)
def well_furnished(machine, model, size):
    furnish(machine, skills=size)
    return ["ask", "--new", "hi"]


for protocol in PROTOCOLS:

    @scenario(f"{protocol} protocol, deltas:", 5_000, 50_000)
    def streaming(machine, model, size, protocol=protocol):
        machine.configure(providers=routes(model), provider=protocol)
        model.respond = prerendered(*prose(size), END)
        return ["ask", "--new", "hi"]


@scenario("Markdown to a terminal, deltas:", 5_000, 50_000, terminal=TERMINAL)
def markdown(machine, model, size):
    block = [
        *prose(85),
        "\n\n**Note** `x`:\n",
        "```python\n",
        *["def f(a):", " return", " 'b'\n"] * 4,
        "```\n",
    ]
    model.respond = prerendered(*block * (size // len(block)), END)
    return ["ask", "--new", "hi"]


@scenario("reasoning with bubbles, terminal, deltas:", 5_000, 50_000, terminal=TERMINAL)
def reasoning(machine, model, size):
    doubts = ["\nThe user didn't say which cache to clear.\n", "⟦問⟧Keep the old format?⟦/問⟧"]
    model.respond = prerendered(*map(Think, [*prose(size // 2), *doubts, *prose(size // 2)]), END)
    return ["ask", "--new", "hi"]


@scenario("reasoning with no sentence break, KB:", 100, 1_000)
def unbroken_reasoning(machine, model, size):
    model.respond = prerendered(*[Think("and then maybe this ")] * (size * 50), END)
    return ["ask", "--new", "hi"]


@scenario("command output, KB:", 1_000, 10_000)
def command_output(machine, model, size):
    lines = (
        f"12:{n % 60:02}:07 INFO worker-{n % 7} took {randomly.randrange(999):3} ms for job {n:8}\n"
        for n in range(size * 20)
    )
    (machine.project / "log").write_text("".join(lines))
    return one_call(model, call("bash", command="tr a a < log"))


@scenario("piped input, KB:", 100, 1_000)
def piped(machine, model, size):
    (machine.project / "log").write_text("".join(prose(size * 180)))
    return ["sh", "-c", "exec ask --new why < log"]


for search in (call("grep", pattern=r"needle\w+"), call("glob", pattern="**/f7*7.py")):

    @scenario(f"{search.name}, files:", 10_000, 100_000)
    def searching(machine, model, size, search=search):
        text = "".join(prose(400))
        for n in range(size):
            folder = machine.project / f"d{n // 1000}" / f"d{n // 50 % 20}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"f{n}.py").write_text(text + "needle_here\n" * (n % 5000 == 0))
        return one_call(model, search)


@scenario("resume, turns with tool results:", 200, 2_000)
def resuming(machine, model, size):
    write_session(machine, size, "main")
    return ["ask", "hi"]


@scenario("read, after steps:", 200, 2_000)
def reading_late(machine, model, size):
    write_session(machine, size // 2, "main")
    (machine.project / "notes").write_text("".join(prose(4000)))
    replies = cycle([call("read", file_path="notes"), END])
    model.respond = lambda request: next(replies)
    return ["ask", "go"]


@scenario("PDF, pages:", 50, 500)
def reading_a_pdf(machine, model, size):
    pages = (" ".join(prose(300)).replace("\n", "") for _ in range(size))
    (machine.project / "a.pdf").write_bytes(pdf(*pages))
    return one_call(model, call("read", file_path="a.pdf"))


@scenario("web_fetch, KB:", 300, 3_000)
def fetching(machine, model, size):
    paragraphs = (f"<p>{''.join(prose(180))}<a href='/{n}'>more</a></p>" for n in range(size))
    (machine.project / "page.html").write_text(f"<main>{''.join(paragraphs)}</main>")
    url = f"{FileServer(machine.project).url}/page.html"
    return [*one_call(model, call("web_fetch", url=url)), url]


@scenario("dsh-ask undo, removed files:", 10_000, 100_000, expect="")
def undoing_a_tree(machine, model, size):
    for n in range(size):
        (folder := machine.project / "tree" / str(n // 100)).mkdir(parents=True, exist_ok=True)
        (folder / str(n)).write_text("text")

    def remove():
        model.script(call("bash", command="rm -r tree", timeoutMs=600_000))
        machine.ask("remove it")
        assert not (machine.project / "tree").exists()

    machine.before_each_run = remove
    return ["dsh-ask", "undo"]


for name, patch in {
    "opened early": "",
    "opened with the request": "Client.connect = lambda *_: None",
}.items():

    @scenario(f"100 ms TLS handshake {name}, turns:", 200, 2_000, tls=True)
    def slow_handshake(machine, model, size, patch=patch):
        write_session(machine, size, "main")
        model.accept_delay = 0.1
        program = [
            "from dsh_ask.cli import ask_main",
            "from dsh_ask.llm.client import Client",
            patch,
            "ask_main()",
        ]
        return [sys.executable, "-c", "\n".join(program), "hi"]


@scenario("resume in a home with sessions:", 1_000, 10_000)
@scenario("ask -c in a new terminal, sessions:", 1_000, 10_000, command=[*UNPINNED, "-c", "hi"])
@scenario("ask --resume=PART, sessions:", 1_000, 10_000, command=[*UNPINNED, "--resume=billing", "hi"])
@scenario("ask --resume, its list, sessions:", 1_000, 10_000, command=LIST_ONLY, expect="9  ")
@scenario("dsh-ask sessions, sessions:", 1_000, 10_000, command=["dsh-ask", "sessions"], expect="")
def crowded_home(machine, model, size):
    write_session(machine, 1, "billing-report")
    for _ in range(size):
        write_session(machine, 1)
    return ["ask", "hi"]


@scenario("dsh-ask show, turns:", 200, 2_000, expect="make")
def showing(machine, model, size):
    write_session(machine, size, "main")
    return ["dsh-ask", "show"]


@scenario("subagents that each wait 1 s:", 8, wait=1)
@scenario("subagents:", 10, 100, wait=0)
def subagents(machine, model, size, wait):
    def respond(request):
        if is_child(request):
            return says(Pause(wait), "report")
        if not request.results:
            return says(*(call("subagent", description="task", prompt=str(n)) for n in range(size)))
        return END if request.text.count("has stopped") == size else "waiting"

    model.respond = respond
    return ["ask", "--new", "go"]


for words in (
    "ask --help",
    "ask --provider",
    "dsh-ask --help",
    "dsh-ask doctor",
    "dsh-ask usage",
    "dsh-ask gain",
    "dsh-ask diff",
    "dsh-ask mcp",
    "dsh-ask init zsh --print",
):

    @scenario(words, expect="")
    def managing(machine, model, size, words=words):
        model.script(
            call("write", file_path="new.txt", content="".join(prose(500))), call("bash", command="seq 5000")
        )
        machine.ask("write it")
        return words.split()


@scenario(
    "dsh-ask condense, a 5 KB log",
    expect="recall",
    stdin=b"12:00:01 INFO a job was taken off the queue\n" * 120,
)
def condensing(machine, model, size):
    return ["dsh-ask", "condense"]


@scenario("dsh-ask login", expect="", stdin=KEY.encode())
def logging_in(machine, model, size):
    return ["dsh-ask", "login", "deepseek"]


@scenario("dsh-ask undo", expect="")
@scenario("dsh-ask rm", expect="", command=["dsh-ask", "rm", "main"])
def removing(machine, model, size):
    def make_a_change():
        model.script(call("write", file_path=f"{randomly.random()}.txt", content="new"))
        machine.ask("write it")

    machine.before_each_run = make_a_change
    return ["dsh-ask", "undo"]


def time_scenario(prepare, size, runs, tls=False, command=None, wait=None, **options):
    with tempfile.TemporaryDirectory() as root:
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        model = Model(tls=context if tls else None)
        model.respond = prerendered(*prose(20), END)
        machine = Machine(Path(root), model)
        machine.before_each_run = lambda: None
        if tls:
            system_bundle = Path(ssl.get_default_verify_paths().cafile or os.devnull).read_bytes()
            (machine.user_home / "ca.pem").write_bytes(system_bundle + authority.cert_pem.bytes())
            machine.env["SSL_CERT_FILE"] = str(machine.user_home / "ca.pem")
        prepared = prepare(machine, model, size, *([] if wait is None else [wait]))
        timings = []
        for _ in range(runs + 1):
            machine.before_each_run()
            timings.append(measure(machine, model, *(command or prepared), **options))
        model.close()
        return middle(timings[1:]), bool(model.requests)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("words", nargs="*", default=[""])
    options = parser.parse_args()

    def rows():
        for name, sizes, prepare, extras in SCENARIOS:
            if any(word in name for word in options.words):
                results = [time_scenario(prepare, size, options.runs, **extras) for size in sizes]

                def column(field, results=results):
                    return " / ".join(f"{getattr(timing, field):,.0f}" for timing, _ in results)

                title = f"{name} {' / '.join(f'{size:,}' for size in sizes)}" if sizes[0] else name
                yield (
                    title,
                    column("to_request") if results[0][1] else "",
                    *map(column, ("wall", "cpu", "memory")),
                )

    print_table(["scenario", "to request, ms", "wall, ms", "CPU, ms", "peak MiB"], rows())


if __name__ == "__main__":
    main()
