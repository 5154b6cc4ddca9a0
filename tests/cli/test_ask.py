import json
import os
import subprocess
import threading

import pytest
from support.machine import KEY
from support.model import Cut, Fail, Pause, Think, call, says
from support.terminal import Terminal


def question_in(request):
    return request.messages[-1]["content"]


def test_stdout_holds_the_answer_and_nothing_else(machine, model):
    (machine.project / "a.txt").write_text("plum\n")
    model.script(says(Think("I should look."), call("read", file_path="a.txt")), says("It says ", "plum.\n"))
    run = machine.ask("what", "is", "in", "a.txt")
    assert (run.returncode, run.stdout) == (0, "It says plum.\n")
    assert "a.txt" in run.stderr
    assert "plum" not in run.stderr
    assert "plum" in model.requests[1].results[0]


def test_the_answer_streams_before_the_model_has_finished(machine, model):
    rest = threading.Event()
    model.script(says("first " * 101, Pause(rest), "second"))
    process = machine.start("ask", "hi")
    assert process.stdout.read(606) == b"first " * 101
    rest.set()
    assert process.communicate()[0] == b"second\n"


@pytest.mark.parametrize(
    ("words", "question"),
    [
        ("what does git commit -m do", "what does git commit -m do"),
        ("explain --new --provider --help", "explain --new --provider --help"),
        ("-- --version means what", "--version means what"),
        ("--new init the sessions", "init the sessions"),
    ],
)
def test_flags_end_at_the_first_word(machine, model, words, question):
    assert machine.ask(*words.split()).returncode == 0
    assert question_in(model.requests[0]) == question


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "No question"),
        (["--bogus", "hi"], "--bogus"),
        (["--session"], "needs a value"),
        (["--provider", "ollama", "hi"], "--provider=ollama"),
        (["--new=1", "hi"], "takes no value"),
        (["--new", "--session", "a", "hi"], "--new and --session"),
        (["--permission", "yolo", "hi"], "workspace-write"),
        (["--max-cost", "lots", "hi"], "number"),
        (["--max-cost", "nan", "hi"], "more than 0"),
        (["--session", "", "hi"], "session id"),
        (["--session", "x" * 300, "hi"], "session id"),
        (["--session", "notes.jsonl", "hi"], "session id"),
    ],
)
def test_a_usage_error_is_one_line_and_starts_nothing(machine, model, words, cause):
    run = machine.ask(*words)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr
    assert len(run.stderr.splitlines()) == 1
    assert (model.requests, machine.session_ids()) == ([], [])


def test_version_and_help(machine):
    assert machine.ask("--version").stdout == machine.manage("--version").stdout == "dsh-ask 0.2.0\n"
    assert "--session ID" in machine.ask("--help").stdout
    assert "独立会话" in machine.ask("--lang=zh", "--help").stdout
    assert machine.manage("nonsense").returncode == 2


def test_a_bad_key_gives_the_reason_on_stderr_only(machine, model):
    model.script(Fail(401, f"Authentication Fails, your api key {KEY} is invalid"))
    run = machine.ask("hi")
    assert (run.returncode, run.stdout) == (1, "")
    assert "Authentication Fails" in run.stderr
    assert KEY not in run.stderr + str(machine.log().entries)


@pytest.mark.parametrize("reply", [says("half an", finish="length"), says("half an", Cut())])
def test_an_answer_cut_short_fails_and_is_remembered(machine, model, reply):
    model.script(reply)
    run = machine.ask("hi")
    assert (run.returncode, run.stdout, len(model.requests)) == (1, "half an\n", 1)
    assert machine.ask("go on").returncode == 0
    assert "half an" in model.requests[1].text


def test_an_approval_with_nobody_to_ask_exits_3(machine, model, tmp_path):
    model.script(call("write", file_path=str(tmp_path / "outside"), content="x"), "I could not.")
    run = machine.ask("write it")
    assert (run.returncode, run.stdout) == (3, "I could not.\n")
    assert "--permission" in run.stderr
    assert not (tmp_path / "outside").exists()


def test_piped_input_is_attached_or_is_the_question(machine, model):
    machine.ask("--new", "why", stdin="error 7\n")
    machine.ask("--new", stdin="what is seven\n")
    machine.ask("--new", "--no-stdin", "why", stdin="error 7\n")
    attached, alone, skipped = map(question_in, model.requests)
    assert attached.startswith("why\n")
    assert "error 7" in attached
    assert (alone, skipped) == ("what is seven", "why")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_piped_input_in_any_encoding(machine, model, encoding):
    text = "平台错误：无法连接数据库，请检查配置文件中的地址和端口。\r\n第二次尝试也失败了。\r\n"
    model.script("“curly”")
    run = machine.ask("why", stdin=text.encode(encoding), env={"PYTHONIOENCODING": "cp1252"})
    assert run.stdout == "“curly”\n"
    assert text.replace("\r", "") in question_in(model.requests[0])


def test_secrets_in_piped_input_reach_neither_model_nor_log(machine, model):
    machine.ask("why", stdin=f"the key is {KEY}\n")
    assert KEY not in model.requests[0].text
    assert all(KEY.encode() not in bytes(entry.data) for entry in machine.log().entries)


def test_arguments_that_are_not_utf8_do_not_crash(machine, model):
    assert machine.ask(os.fsdecode(b"caf\xe9 au lait")).returncode == 0
    assert "au lait" in question_in(model.requests[0])


def test_a_question_survives_an_ascii_locale(machine, model):
    machine.ask("这是什么", env={"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"})
    assert question_in(model.requests[0]) == "这是什么"


def test_names_that_are_not_utf8_get_a_message(machine):
    odd = machine.project / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    (odd / "a.txt").write_text("text")
    runs = [
        machine.ask("hi", cwd=odd),
        machine.ask("--session", odd.name, "hi"),
        machine.ask("-f", odd / "a.txt", "hi"),
    ]
    assert [run.returncode for run in runs] == [2, 2, 0]


def test_a_model_that_gives_no_answer_is_reminded_once_and_then_fails(machine, model):
    model.script(Think("It is 4."), "4", Think("Hm."), says())
    first, second = machine.ask("2+2?"), machine.ask("3+3?")
    assert (first.returncode, first.stdout) == (0, "4\n")
    assert (second.returncode, second.stdout, len(model.requests)) == (1, "", 4)


def test_an_inherited_pipe_is_given_up_on_with_a_note(machine, model):
    with machine.start("ask", "hi", stdin=subprocess.PIPE) as process:
        assert process.stdout.read() == b"ok\n"
        assert b"--no-stdin" in process.stderr.read()
    assert process.returncode == 0


def test_a_slow_pipe_is_waited_for_visibly_and_before_locking(machine, model):
    with Terminal(
        machine, "sh", "-c", "(while [ ! -e go ]; do sleep 0.05; done; echo late) | ask why"
    ) as terminal:
        terminal.wait_for("Waiting for the end")
        assert machine.session_ids() == []
        (machine.project / "go").touch()
        assert terminal.wait_for_exit() == 0
    assert "late" in question_in(model.requests[0])


def test_a_slow_pipeline_in_a_script_is_waited_for(machine, model):
    machine.run("sh", "-c", "(sleep 4.5; echo late) | ask why")
    assert "late" in question_in(model.requests[0])


def test_a_dash_waits_without_a_terminal(machine, model):
    process = machine.start("ask", "why", "-", stdin=subprocess.PIPE)
    assert b"Waiting" in process.stderr.readline()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(4)
    process.communicate(b"late")
    assert "late" in question_in(model.requests[0])


def test_endless_input_is_refused_in_bounded_memory(machine, model):
    run = machine.run("sh", "-c", "ulimit -d 200000; yes | ask why")
    assert run.returncode == 1
    assert "16 MiB" in run.stderr
    assert (model.requests, machine.session_ids()) == ([], [])


def test_binary_input_is_refused(machine, model):
    run = machine.ask("why", stdin=bytes(range(256)) * 8)
    assert (run.returncode, model.requests) == (1, [])
    assert "not text" in run.stderr


def test_no_tools_makes_a_plain_chat(machine, model):
    machine.ask("--no-tools", "hi")
    assert "tools" not in model.requests[0].body
    assert [message["role"] for message in model.requests[0].messages] == ["system", "user", "user"]


def test_system_text_lasts_for_its_session_and_cannot_change(machine, model):
    machine.ask("--system", "Speak like a pirate.", "hi")
    machine.ask("again")
    assert all(request.messages[0]["content"].endswith("like a pirate.") for request in model.requests)
    run = machine.ask("--system", "Speak like a poet.", "hi")
    assert (run.returncode, len(model.requests)) == (2, 2)
    assert "--new" in run.stderr


def test_prompt_and_tools_fit_their_budget_and_depend_on_nothing_around(machine, model, tmp_path):
    machine.configure(webSearch="provider")  # As with the provider's own address.
    machine.ask("--new", "hi")
    with Terminal(machine, "ask", "--permission", "read-only", "hi", env={"LANG": "zh_CN.UTF-8"}) as terminal:
        terminal.wait_for_exit()
    machine.ask("--new", "hi", cwd=tmp_path, stdin="piped")
    assert len(model.requests) == 3
    fixed = {
        json.dumps([r.messages[0], r.body["tools"]], separators=(",", ":"), ensure_ascii=False)
        for r in model.requests
    }
    assert len(fixed) == 1
    assert len(fixed.pop().encode()) <= 8000
