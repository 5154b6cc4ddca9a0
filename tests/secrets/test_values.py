"""Masking by value: what is learned, and what the model has disclosed."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model import call

from dsh_ask.safety.secrets import Secrets

VALUE = "k9Zp-q2x7"
KNOWN = "provider-key-1234"


@pytest.fixture
def secrets(tmp_path):
    return Secrets(tmp_path / "key", [KNOWN])


def found(secrets, text):
    return list(secrets.hide(text)[1].values())


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DB_PASSWORD", VALUE, VALUE),
        ("PGPASSWORD", "BlueHarbour", "BlueHarbour"),
        ("MYSQL_PWD", "hunter2", "hunter2"),
        ("npm_config__authToken", VALUE, VALUE),
        ("APP_SECRET", "plumtreeharbourlamp", "plumtreeharbourlamp"),
        ("MAPS_KEY", "a1b2c3d4e5f6a7b8", "a1b2c3d4e5f6a7b8"),
        ("AWS_SECRET_ACCESS_KEY", "/k9ZpQ2x7/aB3dE5fG7h", "/k9ZpQ2x7/aB3dE5fG7h"),
        ("DATABASE_URL", f"postgres://app:{VALUE}@db/app", VALUE),
        ("DATABASE_URL", "postgres://app:k9%40Zp7x@db/app", "k9@Zp7x"),
        ("ConnectionStrings__Main", f"Server=db;Password={VALUE};", VALUE),
        ("SIGNING_KEY", "-----BEGIN X-----\nk9ZpQ2x7aB3dE5fG7h\n-----END X-----", "k9ZpQ2x7aB3dE5fG7h"),
    ],
)
def test_a_value_with_a_secrets_name_is_masked_anywhere(secrets, name, value, secret):
    assert found(secrets, f"saw {secret}.") == []
    secrets.learn({name: value})
    assert found(secrets, f"saw {secret}.") == [secret]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home/me/app2"),
        ("PWD", "/2024/app"),
        ("OLDPWD", "/Users/me/app2"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-a1b2c3/agent.1"),
        ("DB_PASSWORD_FILE", "db-pass-2"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "keys/account-1.json"),
        ("TLS_PRIVATE_KEY", r"C:\keys\site1"),
        ("USE_AUTH_TOKEN", "disabled"),
        ("DB_PASSWORD", "12345678"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("POSTGRES_PASSWORD", "my_app"),
        ("DB_PASSWORD", "${OTHER_1}"),
        ("SORT_KEY", "created_at_descending"),
        ("DATABASE_URL", "postgres://postgres:postgres@db/app"),
        ("HOME_PAGE", "https://x.test:8443/users/a1@b"),
    ],
)
def test_other_values_are_not_learned(secrets, name, value):
    secrets.learn({name: value})
    assert found(secrets, f"saw {value.removeprefix('postgres://')}") == []


@pytest.mark.parametrize(
    "line",
    ["A_SECRET={}", "export A_SECRET='{}' # old", 'a_secret = "{}"\r', "A_SECRET={} # old", "# A_SECRET={}"],
)
def test_a_dotenv_file_is_learned(secrets, line):
    secrets.learn_dotenv(f"HOST=web-01x\n{line.format(VALUE)}\n")
    assert found(secrets, f"web-01x {VALUE} old") == [VALUE]


@pytest.mark.parametrize(
    ("text", "is_learned"),
    [
        ("A=1\nDB_PASSWORD={}\n", True),
        ('sub/.env:3:export DB_PASSWORD="{}"', True),
        ("DB_\x1b[31mPASSWORD\x1b[m={}", True),
        ('    password = "{}"', False),
        ("DB_PASSWORD={} ./run", False),
    ],
)
def test_dotenv_lines_are_learned_when_they_are_masked(secrets, text, is_learned):
    assert VALUE not in secrets.mask(text.format(VALUE))
    assert bool(found(secrets, VALUE)) == is_learned
    assert secrets.evident(VALUE) == set()


def test_threads_lose_nothing_that_they_learn(secrets):
    values = [f"{VALUE}-{number:03}" for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(secrets.mask, [f"A_SECRET={value}" for value in values]))
    assert found(secrets, " ".join(values)) == values


def test_what_the_model_wrote_is_not_masked_from_it(secrets):
    token = "ghp_" + "a1B2" * 9
    text = f"DB_PASSWORD={VALUE}\n{token}\n"
    placeholders = list(secrets.hide(text)[1])
    assert secrets.disclose(text) == placeholders
    assert secrets.disclose(text) == []
    shown = f"{VALUE} pass\x1b[31mword: k9\x1b[mZp-q2x7\n{token}\nA_SECRET={VALUE}8"
    assert found(secrets, shown) == [f"{VALUE}8"]


def test_a_resumed_session_keeps_what_was_disclosed(secrets):
    resumed = Secrets(secrets.key_file, [])
    resumed.disclosed.update(secrets.disclose(f"password: {VALUE}"))
    assert found(resumed, f"DB_PASSWORD={VALUE}") == []


def test_a_mention_discloses_nothing(secrets):
    assert secrets.disclose("grep postgres .env") == []
    assert found(secrets, "DB_PASSWORD=postgres") == ["postgres"]


def test_a_provider_key_stays_masked(secrets):
    assert secrets.disclose(f"API_KEY={KNOWN}") == []
    assert found(secrets, f"API_KEY={KNOWN}") == [KNOWN]


def test_a_later_question_learns_again_from_the_files_that_were_read(machine, model):
    (machine.project / "k.yml").write_text(f"- name: DB_PASSWORD\n  value: {VALUE}\n")
    model.script(call("read", file_path="k.yml"), "ok", call("bash", command="grep -n value k.yml"))
    machine.ask("read it")
    machine.ask("search it")
    assert "2:  value: [secret#" in model.requests[-1].results[-1]


@pytest.mark.parametrize("command", ["grep -n value 'h.xml'", "grep -rn value .", "tail -1 h.xml"])
def test_a_value_is_masked_when_a_command_shows_it_without_its_name(machine, model, command):
    (machine.project / "h.xml").write_text(
        f"<value>8080</value>\n<name>db.password</name>\n<value>{VALUE}</value>\n"
    )
    model.script(call("bash", command=command))
    machine.ask("search")
    assert "<value>[secret#" in model.requests[-1].results[-1]
    assert VALUE not in model.requests[-1].text


@pytest.mark.parametrize(
    "command",
    [
        "grep alice users.csv",
        "grep -rn alice .",
        "cut -d, -f3 <users.csv | tail -1 >&2",
        "awk '/password/{print $3}' app.toml",
        """python3 -c "import json; print(json.load(open('db.json'))['password'])" """,
    ],
)
def test_a_secret_that_a_command_cuts_out_of_a_file_is_masked(machine, model, command):
    (machine.project / "users.csv").write_text(f"id,name,password\n1,bob,Other-pa55word\n2,alice,{VALUE}\n")
    (machine.project / "app.toml").write_text(f'[db]\npassword = "{VALUE}"\n')
    (machine.project / "db.json").write_text(f'{{"password": "{VALUE}"}}')
    model.script(call("bash", command=command))
    machine.ask("look")
    assert "[secret#" in model.requests[-1].results[-1]
    assert VALUE not in model.requests[-1].text


@pytest.mark.parametrize("command", ["cat t.csv", "cut -d, -f3 t.csv", "tail -n +2 t.csv | tr , ' '"])
def test_a_ragged_table_keeps_all_its_passwords(machine, model, command):
    rows = ['1,al,"Ocean,Drum93",ops', "", "2,bo,Wint3rFig,ops,", "3,Lone9Pine,ops", "4,Li, Jr,Tall7Oak,ops"]
    (machine.project / "t.csv").write_text(
        "\n".join(["id,name,password,role", *rows, "5,di,sunflower,ops\n"])
    )
    model.script(call("bash", command=command))
    machine.ask("why does the import fail")
    assert "[secret#" in (shown := model.requests[-1].results[-1])
    assert not re.findall("Ocean|Drum93|Wint3rFig|Lone9Pine|Tall7Oak|sunflower", shown)


def test_each_file_that_a_command_names_gives_away_its_secrets(machine, model):
    (machine.project / "a.csv").write_text("id,password\n1,sunflower\n")
    (machine.project / "b.csv").write_text("id,password\n1,Wint3rFig\n")
    model.script(call("bash", command="tail -qn1 a.csv b.csv | tee /dev/stderr"))
    machine.ask("look")
    assert model.requests[-1].results[-1].count("1,[secret#") == 4


def test_a_password_that_is_also_an_ordinary_word_of_its_file_stays_that_word(machine, model):
    (machine.project / "compose.yml").write_text("image: postgres\nPOSTGRES_PASSWORD: postgres\n")
    model.script(call("bash", command="grep image compose.yml"))
    machine.ask("which database")
    assert model.requests[-1].results == ["image: postgres\n"]
