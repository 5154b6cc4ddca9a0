"""The main path in Firefox. Playwright drives only its own build of that, so this uses Selenium."""

import pytest
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from support.machine import program, wait_until
from support.model import Pause, call, says
from support.web import doubt


@pytest.fixture
def firefox(tmp_path):
    options = FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("intl.accept_languages", "en-US")
    options.set_preference("network.proxy.type", 0)
    options.set_preference("network.dns.forceResolve", "127.0.0.1")  # Nothing can leave the machine.
    with Firefox(options, FirefoxService(program("geckodriver"))) as driver:
        driver.set_window_size(1400, 900)
        yield driver


def test_asking_answering_approving_reloading_and_restarting(machine, model, server, serve, firefox, gate):
    def shows(selector, text=""):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(each => each.value || each.innerText)"
        )
        wait_until(lambda: any(text in each for each in firefox.execute_script(script, selector)), selector)

    def click(selector):
        shows(selector)
        firefox.find_element("css selector", selector).click()

    def press(keys):
        ActionChains(firefox).send_keys(keys).perform()

    writing = call("write", file_path="../a.txt", content="hello\n")
    model.script(says(doubt("Which greeting?"), Pause(gate), "Thinking."), writing, "It is **written**.")
    firefox.get(server.url)
    shows(".picker option")
    press("nmake a file" + Keys.ENTER)
    shows(".bubble", "Which greeting?")
    shows("h1", "make a file")
    press("bhello" + Keys.ENTER)
    shows(".bubble .note", "sent")
    gate.set()
    shows(".approval", "+hello")
    assert firefox.title.startswith("(1) ")
    click(".approval .primary:not([aria-disabled])")
    shows(".markdown strong", "written")
    assert (machine.project.parent / "a.txt").read_text() == "hello\n"
    assert model.requests[1].messages[-1]["content"] == "> Which greeting?\n\nhello"
    click(".composer textarea")
    press("half a thought")
    firefox.refresh()
    shows(".composer textarea", "half a thought")
    server.stop()
    successor = serve()
    wait_until(lambda: firefox.current_url.startswith(f"{successor.origin}/#"))
    shows(".composer textarea", "half a thought")
    click(".changeset header button:not([aria-disabled])")
    shows(".changeset .state", "Undone")
    assert not (machine.project.parent / "a.txt").exists()
