"""What the page says is what happened."""

import re

import pytest
from playwright.sync_api import expect
from support.machine import wait_until
from support.model import Fail, Pause, call, says
from support.web import doubt, say, write_session


def test_a_bubble_names_its_project_and_its_current_question(machine, model, server, visit):
    for name in ("shop", "blog"):
        (folder := machine.project / name).mkdir()
        model.script("Hello.", says(doubt("Skip it?"), "Fixed."))
        for question in ("hello", "fix the failing test"):
            machine.ask("--session", name, question, cwd=folder)
    expect(visit().locator(".bubble .source a")).to_have_text(
        ["blog · fix the failing test", "shop · fix the failing test"]
    )
    first = server.bubbles()[0]
    assert (first["project"], first["question"]) == (str(machine.project / "shop"), "fix the failing test")


def test_a_killed_run_is_shown_as_interrupted_with_what_it_never_read(machine, model, visit, start_ask, gate):
    model.script(says(doubt("Go on?"), Pause(gate)))
    process = start_ask("work")
    wait_until(lambda: model.requests)
    page = visit("#session=main")
    say(page, "and hurry")
    expect(page.locator(".queued")).to_be_visible()
    assert "Stopped" not in machine.manage("show", "main").stdout
    process.kill()
    expect(page.locator(".halt")).to_have_text("Interrupted")
    expect(page.locator(".question small")).to_contain_text("before the model read this")
    expect(page.locator(".bubble")).to_have_attribute("data-state", "moved_on")
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    shown = machine.manage("show", "main").stdout
    assert "and hurry" in shown
    assert "*Stopped before the end.*" in shown


def test_a_log_that_goes_bad_while_it_is_shown_is_reported(machine, visit):
    path = write_session(machine, "log", steps=9).path
    sound = path.read_bytes()
    page = visit("#session=log")
    expect(page.locator(".markdown")).to_be_visible()
    path.write_bytes(sound[:1000] + bytes(8) + sound[1008:])
    expect(page.locator(".problem h2")).to_have_text("Damaged")
    assert "is damaged" in machine.manage("show", "log").stderr


def test_a_zeroed_end_is_marked_and_the_rest_is_shown_and_continued(machine, model, visit):
    path = write_session(machine, "log", steps=9).path
    sound = path.read_bytes()
    page = visit("#session=log")
    expect(page.locator(".call")).to_have_count(9)
    path.write_bytes(sound[: len(sound) * 2 // 3].ljust(len(sound), b"\0"))
    expect(page.locator(".halt.error")).to_contain_text("is lost")
    expect(page.locator(".markdown")).to_have_count(0)
    shown = machine.manage("show", "log")
    assert (shown.returncode, "echo step 3" in shown.stdout, "is damaged" in shown.stderr) == (1, True, True)
    model.script("Going on.")
    say(page, "go on")
    expect(page.locator(".bill")).to_have_count(1)
    assert "output 3" in model.requests[0].results
    expect(page.locator(".halt.error")).to_contain_text("is lost")
    shown = machine.manage("show", "log")
    assert (shown.returncode, "is lost" in shown.stdout) == (0, True)


def test_the_bill_under_an_answer_is_its_whole_turns(machine, visit):
    write_session(machine, "log", steps=2)
    page = visit("#session=log")
    say(page, "and then?")
    expect(page.locator(".bill")).to_have_count(2)
    expect(page.locator(".bill").first).to_have_text("m1 · 300 in · 30 out · $0.0300")
    expect(page.locator(".bill").last).not_to_contain_text("$0.03")


def test_an_overwrite_counts_the_lines_that_it_removed(machine, model, visit):
    (machine.project / "a.txt").write_text("1\n2\n3\n4\n5\n")
    model.script(call("read", file_path="a.txt"), call("write", file_path="a.txt", content="new\n"))
    machine.ask("rewrite it")
    expect(visit("#session=main").locator(".reply .changes")).to_have_text("+1−5")


def test_a_failed_subagent_has_its_model_and_a_mark(machine, model, visit):
    delegation = call("subagent", description="Tidy up", prompt="tidy", run_in_background=False)
    model.script(delegation, Fail(401))
    machine.ask("delegate")
    page = visit("#session=main")
    expect(page.locator(".subagents li .flaw")).to_have_text("Failed")
    expect(page.locator(".subagents .model")).to_contain_text(model.requests[1].body["model"])


def test_calls_that_were_refused_or_stopped_did_not_fail(machine, model, visit):
    writing = call("write", file_path="../a.txt", content="x")
    model.script(call("read", file_path="absent"), writing, "Nobody to ask.")
    machine.ask("try")
    model.script(says(writing, call("glob", pattern="*")), call("bash", command="echo go; touch ~/a"))
    model.script(says(call("bash", command="echo go; touch began; sleep 60"), call("glob", pattern="*.py")))
    page = visit("#session=main")
    say(page, "try again")
    for subject in ("a.txt", "touch"):
        page.locator(".approval", has_text=subject).get_by_role("button", name="Refuse").click()
    wait_until((machine.project / "began").exists)
    page.get_by_role("button", name="Stop").click()
    flaws = ["Failed", *["Refused"] * 4, *["Stopped"] * 2]
    expect(page.locator(".call .flaw")).to_have_text(flaws)
    assert re.findall(r"\((\w+)\)$", machine.manage("show").stdout.title(), re.MULTILINE) == flaws


def test_a_model_has_one_name(machine, visit):
    machine.ask("hello")
    page = visit("#session=main")
    name = page.locator(".picker option").first.inner_text()
    expect(page.locator(".heading .facts")).to_contain_text(name)
    assert f" {name} " in machine.manage("show").stdout


def test_a_retry_gives_its_cause_and_delay(model, visit):
    model.script(Fail(429, "slow down", {"retry-after": 50}))
    page = visit()
    say(page, "hello")
    expect(page.locator(".status")).to_contain_text("after 50.0 s")
    page.reload()
    expect(page.locator(".status")).to_contain_text("slow down")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_advice_to_continue_names_the_session(machine, model, visit, language):
    machine.configure(maxSteps=1)
    model.script(call("glob", pattern="*"))
    assert "`ask " in machine.ask("--session", "my work", "--lang", language, "look").stderr
    halt = visit("#session=my+work").locator(".halt")
    expect(halt).to_contain_text("maxSteps")
    expect(halt).not_to_contain_text("`ask ")
    shown = machine.manage("show", "my work").stdout
    assert re.findall("`ask .*`", shown) == ["`ask --session 'my work'`"]


def test_the_list_the_search_and_the_open_session_follow_the_disk(machine, visit):
    write_session(machine, "first", "apple pie")
    page = visit("#session=first")
    expect(page.locator("#list a")).to_have_count(1)
    write_session(machine, "second", "apple tart", cwd=machine.user_home)
    expect(page.locator("#list a")).to_have_count(2)
    page.fill("#search", "apple")
    expect(page.locator("#list mark")).to_have_count(2)
    write_session(machine, "third", "apple cake")
    machine.manage("rm", "first")
    expect(page.locator("#list a .title")).to_have_text(["apple cake", "apple tart"])
    expect(page.locator(".problem")).to_contain_text("first")


def test_a_hit_in_a_result_is_unfolded_and_sending_leaves_the_hit(machine, model, visit):
    (machine.project / "a.txt").write_text("hay\n" * 200 + "needle\n")
    model.script(call("read", file_path="a.txt"), *(call("glob", pattern=f"{n}*") for n in range(70)))
    machine.ask("look")
    model.script("The new answer.")
    page = visit()
    page.fill("#search", "needle")
    page.locator("#list a", has=page.locator("mark")).click()
    expect(page.locator(".result mark")).to_be_in_viewport()
    say(page, "and then?")
    expect(page.locator(".bill")).to_have_count(2)
    page.reload()
    expect(page.get_by_text("The new answer.")).to_be_in_viewport()
