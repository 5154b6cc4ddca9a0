"""Test runners, compilers and linters, on what the real ones print."""

import pytest
from support.machine import program

MANY_FAILURES = """
import pytest

def price(n):
    return RATE * n

@pytest.mark.parametrize("n", range(45))
def test_price(n):
    assert price(n)

@pytest.mark.parametrize("n", range(30))
def test_fine(n):
    pass

def test_totals():
    print("ledger opened at 07:00")
    assert {"a": 1, "b": 2, "c": 3} == {"a": 1, "b": 5, "c": 6}
"""


@pytest.mark.slow
def test_a_mass_failure_shows_each_cause_once_and_names_every_test(project):
    project.write("test_shop.py", MANY_FAILURES)
    raw, shown = project.run("pytest -v")
    assert shown.count("E       NameError: name 'RATE' is not defined") == 1
    assert all(f"test_price[{n}]" in shown for n in range(45))
    for needed in (
        "test_shop.py:5",
        "{'b': 2} != {'b': 5}",
        "{'c': 3} != {'c': 6}",
        "ledger opened at 07:00",
    ):
        assert needed in shown
    assert "46 failed, 30 passed" in shown and "test_fine" not in shown
    assert "[30 lines of passing tests omitted; recall r123456789]" in shown
    assert len(shown) < len(raw) / 4
    assert all(f"\n  test_price[{n}]\n" in shown for n in range(1, 45))


def test_failures_that_differ_only_in_what_they_printed_are_not_merged(project):
    body = "def test_{0}():\n    print('    seed {0}')\n    print('E   quoted')\n    assert False\n"
    project.write("test_seeds.py", "".join(map(body.format, range(12))))
    _, shown = project.run("pytest")
    assert all(f"    seed {n}\n" in shown for n in range(12))


def test_a_failing_doctest_keeps_what_it_got(project):
    body = 'def f{0}():\n    """\n    >>> {0} + 100\n    0\n    """\n'
    project.write("sums.py", "".join(map(body.format, range(5))))
    _, shown = project.run("pytest --doctest-modules")
    assert all(f"Got:\n    {n + 100}" in shown for n in range(5))


def test_unittest_failures_are_grouped_too(project):
    tests = "".join(f"    def test_{n}(self):\n        load()\n" for n in range(20))
    source = f"import json, unittest\ndef load():\n    json.loads('{{')\nclass T(unittest.TestCase):\n{tests}"
    project.write("test_u.py", source)
    raw, shown = project.run("python -m unittest")
    assert all(f"T.test_{n})" in shown for n in range(20)) and "FAILED (errors=20)" in shown
    assert 'test_u.py", line 3, in load' in shown and "library frames omitted" in shown
    assert len(shown) < len(raw) / 3


def test_the_import_machinery_is_library_frames(project):
    project.write("app.py", "def broken(:\n")
    project.write("test_app.py", "import app\n")
    raw, shown = project.run("pytest")
    assert "SyntaxError" in shown and "test_app.py:1" in shown
    assert "<frozen " in raw and "<frozen " not in shown


def test_a_repeated_warning_keeps_every_place_and_an_error_its_source(project):
    program("gcc")
    for n in range(10):
        project.write(
            f"unit{n}.c", "\n" * n + f"int f{n}(int spare) {{ return {'oops' if n == 7 else 0}; }}\n"
        )
    raw, shown = project.run("gcc -Wall -Wextra -fsyntax-only *.c")
    assert shown.count("unused parameter") == 1 and all(f"unit{n}.c:{n + 1}:" in shown for n in range(10))
    assert "In function ‘f7’:\nunit7.c:8:28: error: ‘oops’ undeclared" in shown
    assert "int f7(int spare) { return oops; }" in shown and "‘f9’" not in shown
    assert len(shown) < len(raw) / 2


def test_messages_with_different_notes_stay_apart(condensed):
    error = (
        "error[E0308]: mismatched types\n --> src/a.rs:{0}:5\n"
        "  |\n{0} |     value\n  |     ^^^^^ expected `{1}`\n\n"
    )
    shown = condensed("".join(error.format(line, "u8" if line < 9 else "bool") for line in range(1, 10)))
    assert "9 |     value\n  |     ^^^^^ expected `bool`" in shown
    assert shown.count("mismatched types") == 2 and "src/a.rs:8:5" in shown


def test_a_second_run_in_one_command_keeps_its_own_failures(project):
    project.write("test_shop.py", MANY_FAILURES)
    _, shown = project.run("pytest -q -k 'price and 1'; pytest -q -k 'price and 2'")
    assert shown.count("E       NameError") == 2


@pytest.mark.parametrize(
    "prefix",
    ["build\tRun tests\t2031-05-06T07:00:00.1234567Z ", "web:test: ", "api-1  | ", "[unit] ", "#8 1.25 "],
)
def test_a_prefix_is_said_once_and_hides_nothing_from_the_rules(condensed, prefix):
    lines = [*(f"(pass) cart > case {n} [0.1ms]" for n in range(40)), "(fail) cart > total", " 40 pass"]
    heading, *rest = condensed("".join(f"{prefix}{line}\n" for line in lines) + "done\n").splitlines()
    assert prefix.split()[0] in heading
    assert rest == [
        "[40 lines of passing tests omitted; recall r123456789]",
        *lines[40:],
        "[end of prefix]",
        "done",
    ]


def test_node_keeps_its_failure_and_loses_its_passes(project):
    program("node")
    tests = "".join(f"test('case {n}', () => assert.equal({n}, {n + (n == 11)}));\n" for n in range(20))
    project.write("a.test.js", f"const test = require('node:test'), assert = require('assert');\n{tests}")
    raw, shown = project.run("node --test --test-reporter=tap")
    assert all(text in shown for text in ("not ok 12 - case 11", "11 == 12", "a.test.js:13", "# pass 19"))
    assert "case 3" not in shown and len(shown) < len(raw) / 2


def test_download_steps_fold_but_the_step_before_a_failure_stays(condensed):
    steps = "".join(f"Collecting lib{n}\n  Downloading lib{n}-1.0.tar.gz (5 kB)\n" for n in range(20))
    done = condensed(f"{steps}Successfully installed lib0-1.0\n")
    assert done == "[40 routine lines omitted; recall r123456789]\nSuccessfully installed lib0-1.0\n"
    assert "lib19-1.0.tar.gz" in condensed(f"{steps}error: subprocess-exited-with-error\n", succeeded=False)


@pytest.mark.parametrize("indent", ["", "  "])
@pytest.mark.parametrize(
    "ending", ["", "3 tests to write\n", "=== 40 passed in 0.1s ===\n", "  2 passing (5ms)\n"]
)
def test_a_checklist_is_not_a_test_run(condensed, indent, ending):
    checks = "".join(f"{indent}✓ move service {name}\n" for name in "abcdefghijklmnop") + ending
    assert condensed(checks) == checks


def test_tests_that_were_picked_by_name_are_all_named(project):
    project.write("test_shop.py", MANY_FAILURES)
    raw, shown = project.run("pytest -v -k 'fine or price'")
    assert shown.count("PASSED") == 30 and len(shown) < len(raw) / 2


def test_a_callers_own_filter_is_respected(project):
    project.write("test_shop.py", MANY_FAILURES)
    for tail in ("grep PASSED", "tail -40"):
        raw, shown = project.run(f"pytest -v -k fine | {tail}")
        assert shown == raw and raw.count("PASSED") == 30


def test_failures_of_one_name_in_several_files_keep_their_ids(project):
    cases = "".join(f"    def test_{n}(self):\n        assert 1 == 2\n" for n in range(6))
    project.write("shared.py", f"class Cases:\n{cases}")
    for name in "ab":
        project.write(f"test_{name}.py", "from shared import Cases\nclass TestAll(Cases): pass\n")
    raw, shown = project.run("pytest -p no:cacheprovider")
    assert len(shown) < len(raw)
    assert all(f"FAILED test_{name}.py::TestAll::test_{n}" in shown for name in "ab" for n in range(6))
