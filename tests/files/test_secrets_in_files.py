import base64
import random
import re

import pytest
from support.file_calls import edit, grep, read, write
from support.machine import KEY

from dsh_ask.safety.secrets.scanning import PLACEHOLDER

ENV = "DB_PASSWORD=hunter2zz\r\nPORT=80\r\n"
BODY = base64.encodebytes(random.Random(1).randbytes(1140)).decode()
PEM = f"-----BEGIN {'PRIVATE'} KEY-----\n{BODY}-----END {'PRIVATE'} KEY-----\n"


@pytest.fixture
def env(put):
    return put(".env.local", ENV)


@pytest.fixture
def placeholder(use, env):
    return re.search(PLACEHOLDER, use(read(env))[0])[0]


def test_no_secret_reaches_the_model_or_the_log(machine, model, env):
    machine.ask("-f", env, "why", "-", stdin=f"the key is {KEY}")
    seen = model.requests[0].text + str([entry.read(dict) for entry in machine.log().entries])
    assert "PORT=80" in seen
    assert "hunter2zz" not in seen
    assert KEY not in seen


def test_a_secret_survives_edits_of_its_own_file_in_a_later_question(use, env, placeholder):
    use(write(env, f"PORT=81\nDB_PASSWORD={placeholder}\n"))
    assert env.read_bytes() == b"PORT=81\r\nDB_PASSWORD=hunter2zz\r\n"
    use(edit(env, f"DB_PASSWORD={placeholder}\n", ""), edit(env, "PORT", f"PG_PASSWORD={placeholder}\nPORT"))
    assert env.read_bytes() == b"PG_PASSWORD=hunter2zz\r\nPORT=81\r\n"


def test_a_placeholder_is_never_written_anywhere(use, env, placeholder, machine):
    results = use(write("copy", f"DB_PASSWORD={placeholder}"), edit(env, "80", placeholder[:-3]))
    assert all("does not hold" in result for result in results)
    assert (list(machine.project.iterdir()), env.read_bytes()) == ([env], ENV.encode())


def test_a_file_that_quotes_a_placeholder_can_be_edited(use, put):
    file = put("notes", "It shows [secret#0123456789ab] there.")
    use(read(file), edit(file, "there", "here"))
    assert file.read_text() == "It shows [secret#0123456789ab] here."


def test_an_edit_cannot_match_inside_a_secret_or_its_placeholder(use, env, placeholder):
    results = use(*(edit(env, old, "x") for old in ("=hunter", "=wrong", "secret", placeholder[5:])))
    assert len(set(results)) == 1
    assert env.read_bytes() == ENV.encode()


def test_a_file_that_holds_a_learned_value_without_its_name_can_be_edited(use, env, put):
    file = put("notes", "Try hunter2zz there.")
    assert "hunter2zz" not in use(read(env), read(file), edit(file, "there", "here"))[1]
    assert file.read_text() == "Try hunter2zz here."


def test_an_edit_cannot_unmask_a_secret(use, env, placeholder):
    assert "would expose" in use(edit(env, "DB_PASSWORD", "NOTE"))[0]
    assert env.read_bytes() == ENV.encode()


@pytest.mark.parametrize(
    "probe", ["{}", "={}", r"=({}|\[)", "={}|secret", "=(?!{})", "={}|[0-9a-f]]", "={}|#"]
)
def test_grep_answers_a_right_guess_as_it_does_a_wrong_one(use, env, probe):
    right, wrong = use(grep(probe.format("hunt")), grep(probe.format("humt")))
    assert right == wrong


@pytest.mark.parametrize("probe", [r"{}|\d|[a-f]", r"=[^{}]", r"=\S*{}|t#", r"{}|\w(?<=#.)"])
def test_no_guess_shows_in_whether_a_file_is_skipped(use, put, probe):
    put("a", "DB_PASSWORD=HUNTXYZZQ")
    right, wrong = use(grep(probe.format("HUNT")), grep(probe.format("MUMK")))
    assert right == wrong


def test_no_guess_shows_in_whether_a_pattern_runs_away(use, put):
    put("a", "a" * 60 + "! DB_PASSWORD=HUNTXYZZQ")
    right, wrong = use(*(grep(rf"^(?!(a|aa)+(?<!!)\1{{2}}$).*{guess}") for guess in ("HUNT", "MUMK")))
    assert right == wrong


def test_a_value_learned_far_away_is_masked_in_a_large_file(use, put):
    put("run.log", ENV + "waiting\n" * 5000 + "login with hunter2zz\n")
    assert re.fullmatch(f"run.log\n5003: login with {PLACEHOLDER}", use(grep("login"))[0])


@pytest.mark.parametrize("rows", [400, 800_000])
def test_a_column_is_masked_far_below_its_heading(use, put, rows):
    put("users.csv", "id,name,password\n" + "1,somebody or other,\n" * rows + "2,alice,hunter2zz\n")
    found, page = use(grep("alice"), read("users.csv", offset=rows + 2))
    assert re.fullmatch(f"users.csv\n{rows + 2}: 2,alice,{PLACEHOLDER}", found)
    assert "hunter2zz" not in page


def test_a_long_private_key_is_masked_far_from_its_markers(use, put):
    begin, line, *_, end = PEM.splitlines()
    put("key.asc", "\n".join([begin, *[line] * 500, f"{line[:50]}Needle", *[line] * 500, end]))
    assert use(grep("Needle")) == ["No matches."]


def test_grep_still_finds_the_line(use, env, placeholder):
    assert use(grep(r"PASSWORD=\S+")) == [f".env.local\n1: DB_PASSWORD={placeholder}"]


def test_the_middle_of_a_private_key_is_masked(use, put):
    put("key.pem", PEM)
    page, lines, guess = use(read("key.pem", offset=8, limit=1), grep("^[^-]"), grep(re.escape(BODY[:20])))
    assert re.match(f"8\\|{PLACEHOLDER}\n", page)
    assert re.fullmatch(rf"key.pem(\n\d+: {PLACEHOLDER}){{20}}", lines)
    assert guess.startswith("No matches")


def test_an_approval_shows_placeholders(use, put):
    file, details = put("../outside.env", ENV), []
    use(read(file), edit(file, "80", "81"), approve=lambda approval: details.append(approval.detail))
    assert re.search(f" DB_PASSWORD={PLACEHOLDER}\n-PORT=80\n\\+PORT=81", details[0])
