"""Nothing that the user types, or has yet to see, is lost."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect
from support.machine import wait_until
from support.model import Pause, call, says
from support.terminal import Terminal
from support.web import doubt, say, write_session

NARROW = {"width": 400, "height": 760}


def set_hidden(page, is_hidden):
    """A headless browser hides no tab."""
    page.evaluate(
        """value => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""",
        is_hidden,
    )


def wait_until_sent(page):
    """A message is kept until the server's reply, which the question itself can overtake."""
    wait_until(lambda: page.evaluate("!localStorage.getItem('unsent message old')"))


@pytest.mark.parametrize("keeps_port", [False, True])
def test_text_outlasts_a_reload_and_a_restart_and_the_old_tab_sends_again(
    machine, model, server, serve, visit, keeps_port
):
    write_session(machine, "old")
    model.script(says(doubt("Which name?"), call("write", file_path="../a.txt", content="x")))
    page = visit("#session=old")
    typed = {
        ".composer textarea": "half a message",
        ".approval input": "not there",
        ".bubble textarea": "b.txt",
    }
    with Terminal(machine, "ask", "make a file") as terminal:
        page.get_by_role("button", name="Which name?").click()
        for place, text in typed.items():
            page.fill(place, text)
        page.reload()
        for place, text in typed.items():
            expect(page.locator(place)).to_have_value(text)
        server.stop()
        expect(page.locator("#offline")).to_contain_text("not answering")
        page.press(".composer textarea", "Enter")
        expect(page.locator(".composer .error")).to_contain_text("not answering")
        page.keyboard.type(" and more")
        typed[".composer textarea"] += " and more"
        page.get_by_label("Reasoning effort").select_option("max")
        successor = serve("--no-open", f"--port={server.port if keeps_port else 0}")
        expect(page.locator("#offline")).to_be_hidden()
        expect(page).to_have_url(f"{successor.origin}/#session=old")
        expect(page.locator(".composer textarea")).to_be_focused()
        expect(page.get_by_label("Reasoning effort")).to_have_value("max")
        for place, text in typed.items():
            expect(page.locator(place)).to_have_value(text)
        page.press(".approval input", "Enter")
        assert terminal.wait_for_exit() == 0
    assert "not there" in model.requests[1].results[0]
    page.press(".composer textarea", "Enter")
    expect(page.locator(".question").last).to_have_text("half a message and more")
    wait_until_sent(page)
    page.reload()
    expect(page.locator(".composer textarea")).to_have_value("")


def test_a_tab_tells_another_program_on_its_port_nothing_and_follows_a_later_server(server, serve, visit):
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append((self.path.partition("?")[0], self.headers["cookie"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"own": "", "last": ""}')

        def do_POST(self):
            self.do_GET()

    page = visit()
    server.stop()
    expect(page.locator("#offline")).to_be_visible()
    with HTTPServer(("127.0.0.1", server.port), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, daemon=True).start()
        blocked = serve()
        say(page, "a private thought")
        expect(page.locator("#offline")).to_contain_text("copy what you have typed")
        wait_until(lambda: len(heard) > 3)
        stranger.shutdown()
    assert set(heard) == {("/whereabouts", None)}
    blocked.stop()
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    warning.value.dismiss()
    expect(page).to_have_url(f"{serve().origin}/")
    expect(page.locator(".composer textarea")).to_have_value("a private thought")


def test_a_closed_tabs_text_follows_to_the_next_server_until_it_is_sent(machine, server, serve, visit):
    write_session(machine, "old")
    page = visit("#session=old")
    page.fill(".composer textarea", "half a message")
    wait_until(lambda: server.get("/api/unsent"))
    page.goto("about:blank")
    server.stop()
    successor = serve()
    page.goto(f"{successor.url}#session=old")
    expect(page.locator(".composer textarea")).to_have_value("half a message")
    page.press(".composer textarea", "Enter")
    expect(page.locator(".question").last).to_have_text("half a message")
    wait_until(lambda: not successor.get("/api/unsent"))


def test_text_that_was_sent_just_before_a_reload_does_not_come_back(machine, server, visit):
    write_session(machine, "old")
    page = visit("#session=old")
    page.fill(".composer textarea", "a message")
    wait_until(lambda: server.get("/api/unsent"))
    page.route("**/api/unsent*", lambda route: route.abort())
    page.press(".composer textarea", "Enter")
    wait_until_sent(page)
    page.reload()
    page.unroute_all()
    page.reload()
    wait_until(lambda: not server.get("/api/unsent"))


def test_text_that_one_tab_sends_leaves_another_unless_it_was_typed_there(machine, server, visit):
    write_session(machine, "old")
    page = visit("#session=old")
    page.fill(".composer textarea", "first")
    other = page.context.new_page()
    other.goto(f"{server.url}#session=old")
    box = other.locator(".composer textarea")
    expect(box).to_have_value("first")
    page.press(".composer textarea", "Enter")
    expect(box).to_have_value("")
    box.fill("mine")
    say(page, "second")
    expect(other.locator(".bill")).to_have_count(3)
    expect(box).to_have_value("mine")


def test_a_reason_whose_request_is_gone_moves_to_the_composer(model, visit):
    model.script(call("write", file_path="../a.txt", content="x"))
    page = visit()
    say(page, "make a file")
    page.fill(".approval input", "use docs/ instead")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".composer textarea")).to_have_value("use docs/ instead")


def test_an_answer_outlasts_escape_and_an_answer_from_elsewhere(model, server, visit, start_ask, gate):
    model.script(says(doubt("Tabs or spaces?"), Pause(gate), "Formatting."))
    process = start_ask("format")
    page = visit()
    page.get_by_role("button", name="Tabs or spaces?").click()
    page.keyboard.type("tabs")
    for key in ("Escape", "b"):
        page.keyboard.press(key)
    expect(page.locator(".bubble textarea")).to_have_value("tabs")
    server.post("/dsh-qb/answer", id=server.bubbles()[0]["id"], text="spaces")
    expect(page.locator(".bubble .note")).to_have_text("not sent")
    with page.expect_response("**/api/send*"):
        page.get_by_role("button", name="Send anyway").click()
    gate.set()
    process.wait(60)
    assert all(f"spaces?\\n\\n{answer}" in model.requests[1].text for answer in ("spaces", "tabs"))


def test_the_tab_that_loses_a_race_to_answer_says_so(model, server, visit, start_ask, gate):
    model.script(says(doubt("Tabs or spaces?"), Pause(gate), "Formatting."))
    start_ask("format")
    page = visit()

    def lose(route):
        server.post("/dsh-qb/answer", id=route.request.post_data_json["id"], text="spaces")
        route.continue_()

    page.route("**/dsh-qb/answer*", lose)
    page.get_by_role("button", name="Tabs or spaces?").click()
    page.keyboard.type("tabs\n")
    expect(page.locator(".bubble .note")).to_have_text("not sent")
    expect(page.locator(".bubble textarea")).to_have_value("tabs")


def test_a_steer_and_an_answer_outlast_a_reload_and_a_stop_and_show_as_unread(model, visit, start_ask, gate):
    model.script(says(doubt("Tabs or spaces?"), Pause(gate)))
    process = start_ask("format")
    wait_until(lambda: model.requests)
    page = visit("#session=main")
    say(page, "skip the tests")
    page.get_by_role("button", name="Tabs or spaces?").click()
    page.keyboard.type("tabs\n")
    expect(page.locator(".bubble .note")).to_have_text("✓ sent")
    page.reload()
    expect(page.locator(".queued p")).to_have_text(["skip the tests", "tabs"])
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".bubble .note")).to_have_text("stopped, not read")
    expect(page.locator(".question small")).to_contain_text(["before the model read this"] * 2)
    in_terminal = process.communicate(timeout=60)[1].decode()
    assert all(f"From the page › {text}\n" in in_terminal for text in ("skip the tests", "tabs", "Stop"))
    say(page, "go on")
    expect(page.locator(".bubble")).to_have_count(0)
    expect(page.locator(".bill")).to_have_count(1)
    assert "skip the tests" in model.requests[1].text


def test_a_bubble_waits_until_it_is_seen_and_the_title_counts_it(server, visit):
    page = visit(fake_clock=True, viewport=NARROW)
    set_hidden(page, True)
    for text in ("older", "newer"):
        server.get("/dsh-qb/demo", text=text)
    expect(page).to_have_title("(2) dsh-ask")
    page.clock.run_for(60_000)
    expect(page.locator(".bubble")).to_have_count(2)
    set_hidden(page, False)
    wait_until(lambda: page.clock.run_for(31_000) or page.locator(".bubble").count() < 2)
    expect(page.locator(".bubble .ask")).to_have_text(["older"])  # It was off the screen until now.
    expect(page).to_have_title("(1) dsh-ask")


def test_on_a_narrow_screen_the_answer_box_stays_whole_and_in_sight(server, visit):
    server.post("/dsh-qb/config", maxBubbles=3)
    page = visit(viewport=NARROW)
    for number in range(5):
        server.get("/dsh-qb/demo", text=f"question {number}")
    expect(page.locator("#waiting")).to_have_text("2 more")
    page.keyboard.type("bhalf")
    for number in range(5, 8):
        server.get("/dsh-qb/demo", text=f"question {number}")
    expect(page.locator("#waiting")).to_have_text("5 more")
    expect(page.locator(".bubble:has(form)")).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".bubble textarea")).to_be_focused()


def test_with_the_server_down_nothing_seems_to_work(server, visit):
    server.get("/dsh-qb/demo")
    page = visit()
    expect(page.locator(".bubble")).to_be_visible()
    server.stop()
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".bubble > .error")).to_contain_text("not answering")
    page.click("#anchor")
    page.get_by_label("Show bubbles").click()
    expect(page.locator("#panel .error")).to_contain_text("not answering")
    expect(page.get_by_label("Show bubbles")).to_be_checked()
