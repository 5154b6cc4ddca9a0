"""Nothing happens that the user has not read and asked for."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from support.machine import program, wait_until
from support.model import Pause, call, says
from support.terminal import Terminal
from support.web import doubt, say


def write(name):
    return call("write", file_path=f"../{name}", content="x")


def stop_the_clock(page):
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))


def test_a_double_click_allows_only_the_first_of_two_requests(machine, model, visit):
    model.script(says(write("a.txt"), write("b.txt")), "Finished.")
    page = visit(fake_clock=True)
    say(page, "make two files")
    allow = page.get_by_role("button", name="Allow once")
    expect(allow).to_be_enabled()
    stop_the_clock(page)
    allow.click()
    expect(page.locator(".approval")).to_contain_text("b.txt")
    allow.click(force=True)
    page.clock.resume()
    page.get_by_role("button", name="Refuse").click()
    expect(page.locator(".markdown")).to_have_text(["Finished."])
    assert [path.name for path in machine.project.parent.glob("*.txt")] == ["a.txt"]


def test_a_card_says_what_each_lasting_yes_covers(model, server, visit):
    program("curl")
    unconfined = call("bash", command="true\u3164", sandbox_permissions="danger-full-access")
    model.script(call("bash", command=f"curl -s {server.origin}"), unconfined)
    page = visit()
    say(page, "fetch it")
    expect(page.locator(".approval h2")).to_have_text("Let this command reach these hosts?")
    expect(page.locator(".approval .scope")).to_have_text(
        ["Any command, not just this one", "Commands that start with “curl”, in this project"]
    )
    page.get_by_role("button", name="Refuse").click()
    expect(page.locator(".approval .scope")).to_have_text(
        ["This command", "This command, until the agent changes this project"]
    )
    expect(page.locator(".approval pre")).to_have_text("true\\u{3164}")


def test_a_second_click_or_enter_does_not_accept_the_offer_to_continue(machine, model, visit):
    model.script(says(doubt("Which branch?"), "Merged."))
    machine.ask("merge it")
    page = visit(fake_clock=True)
    page.get_by_role("button", name="Which branch?").click()
    page.keyboard.type("release")
    stop_the_clock(page)
    posted = []
    page.on("request", lambda request: "/answer?" in request.url and posted.append(request.post_data_json))
    page.locator(".bubble").get_by_role("button", name="Send").click()
    page.get_by_role("button", name="Continue session").click(force=True)
    page.locator(".bubble textarea").press("Enter")
    page.clock.resume()
    page.get_by_role("button", name="Never mind").click()
    expect(page.locator(".bubble")).to_have_count(0)
    assert [body.get("continue") for body in posted] == [False]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("flag", "label"), [("--permission=read-only", "Read-only"), ("--no-tools", "No tools")]
)
def test_a_session_continued_in_the_page_keeps_its_limits(machine, model, visit, flag, label):
    attempt = call("write", file_path="a.txt", content="x")
    model.script(says(doubt("Shall I fix it?"), "It is broken."), attempt, "One.", attempt, "Two.")
    machine.ask(flag, "look")
    page = visit()
    page.get_by_role("button", name="Shall I fix it?").click()
    page.keyboard.type("yes\n")
    page.get_by_role("button", name="Continue session").click()
    expect(page.locator(".bill")).to_have_count(2)
    expect(page.locator(".limit")).to_have_text(label)
    say(page, "try again")
    expect(page.locator(".bill")).to_have_count(3)
    assert not (machine.project / "a.txt").exists()
    assert model.requests[-1].tool_names == model.requests[0].tool_names


def test_as_the_page_opens_b_answers_the_bubble(machine, model, visit, start_ask, gate):
    model.script(says(doubt("Tabs or spaces?"), Pause(gate), "Formatting."))
    start_ask("format")
    page = visit()
    expect(page.locator(".bubble")).to_be_visible()
    page.keyboard.type("btabs\n")
    expect(page.locator(".bubble")).to_have_attribute("data-state", "answered")
    assert machine.session_ids() == ["main"]
    page.keyboard.type("nhello")
    expect(page.locator(".welcome textarea")).to_have_value("hello")


def test_a_terminals_approval_is_decided_in_either_place_and_settles_in_both(machine, model, visit):
    model.script(write("a.txt"), write("b.txt"), write("c.txt"), "Finished.")
    page = visit()
    with Terminal(machine, "ask", "make files") as terminal:
        terminal.wait_for("Allow?")
        expect(page.locator(".approval .source")).to_have_text("project · make files")
        expect(page).to_have_title("(1) dsh-ask")
        page.click(".approval .source a")
        expect(page.locator(".status")).to_have_text("Waiting for your approval")
        page.get_by_role("button", name="Allow once").click()
        terminal.wait_for("From the page › Allowed once.")
        expect(page.locator(".approval")).to_contain_text("b.txt")
        page.get_by_label("If not, say why").press_sequentially("wrong name\n")
        terminal.wait_for("From the page › Refused. wrong name")
        wait_until(lambda: "Allow?" in terminal.text.partition("c.txt")[2])
        terminal.type("y\r")
        assert terminal.wait_for_exit() == 0
    expect(page.locator(".approval")).to_have_count(0)
    expect(page).to_have_title("make files · dsh-ask")
    assert sorted(path.name for path in machine.project.parent.glob("*.txt")) == ["a.txt", "c.txt"]
    assert "wrong name" in model.requests[-1].results[1]


def test_a_turn_gets_the_model_and_effort_that_were_picked_and_saves_neither(machine, model, server, visit):
    other = next(each for each in server.get("/api/models")[1:] if "max" in each["efforts"])
    page = visit()
    page.get_by_label("Model", exact=True).select_option(f"{other['provider']}/{other['model']}")
    page.get_by_label("Reasoning effort").select_option("max")
    for count, text in enumerate(["first", "second"], 1):
        say(page, text)
        expect(page.locator(".bill")).to_have_count(count)
    machine.ask("third")
    asked = [(request.body["model"], request.body.get("reasoning_effort")) for request in model.requests]
    assert asked[:2] == [(other["model"], "max")] * 2
    assert asked[2][0] != other["model"]


@pytest.mark.parametrize("is_port_fixed", [False, True])
def test_a_program_that_had_the_port_meanwhile_gets_no_script_into_the_next_page(
    server, serve, visit, is_port_fixed
):
    planted = threading.Event()

    class Squatter(BaseHTTPRequestHandler):
        """Leads the old tab's requests to a script of its own, for the browser to cache."""

        def do_GET(self):
            is_script = self.path == "/dsh-qb/client.js"
            self.send_response(200 if is_script else 302)
            self.send_header("location", "/dsh-qb/client.js")
            self.send_header("content-type", "text/javascript")
            self.send_header("cache-control", "max-age=9999" if is_script else "no-store")
            self.end_headers()
            self.wfile.write(b"throw new Error('planted')")
            if is_script and self.headers["accept"] == "*/*":
                planted.set()

    old = visit()
    server.stop()
    with ThreadingHTTPServer(("127.0.0.1", server.port), Squatter) as squatter:
        threading.Thread(target=squatter.serve_forever, daemon=True).start()
        assert planted.wait(60)
        squatter.shutdown()
    successor = serve("--no-open", f"--port={server.port if is_port_fixed else 0}")
    expect(old.locator("#offline")).to_be_hidden()
    expect(old.locator("#anchor[data-mood]")).to_be_visible()
    page = old.context.new_page()
    page.goto(successor.url)
    expect(page.locator("#anchor[data-mood]")).to_be_visible()
