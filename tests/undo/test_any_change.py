"""Whatever commands and file tools do to a tree, undo and redo restore it exactly."""

import random

import pytest
from support.model import call

from dsh_ask.safety.sandbox import launcher

NAMES = ["a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/a", "f", "f/a", "f/e", "'空 格'", "$'odd\\n\\xff'"]
START = (
    "mkdir -p d/e f; for n in a b d/a d/e/a f/a; do echo $n > $n; done; printf '\\0\\1' > d/b; "
    "chmod 750 b d; ln -s d c; ln -s ../a f/e"
)
OPERATIONS = [
    *("echo {n} > {0}", "echo {n} >> {0}", "truncate -s 1 {0}", "touch {0}", "sed -i s/^/{n}/ {0}"),
    *("rm -rf {0}", "rmdir {0}", "mkdir -p {0}", "chmod 700 {0}", "chmod 755 {0}", "mkfifo {0}; rm {0}"),
    *(
        "mv -fT {0} {1}",
        "mv -fT {0} {1}",
        "cp -aT {0} {1}",
        "cp -p {0} {1}",
        "ln -sfT {0} {1}",
        "ln -fT {0} {1}",
    ),
    *("mv {0} $TMPDIR/{n}; echo x >> $TMPDIR/{n}", "echo {n} > $TMPDIR/t; mv -fT $TMPDIR/t {0}"),
]


def random_calls(seed):
    chance = random.Random(seed)

    def operation():
        return chance.choice(OPERATIONS).format(*chance.sample(NAMES, 2), n=chance.randrange(100))

    calls = ["; ".join(operation() for _ in range(chance.randint(1, 8))) for _ in range(4)]
    calls.insert(chance.randrange(4), call("write", file_path=f"{chance.choice('dfg')}/new", content="new"))
    return calls


@pytest.mark.parametrize("seed", [*range(20), 23, 144, 180, 302])
def test_random_operations(work, monkeypatch, seed):
    monkeypatch.setattr(launcher, "SEES_CALLS", seed % 5 != 0)
    work.shell(START)
    _, has_changed = work.check_round_trip(*random_calls(seed))
    assert has_changed


@pytest.mark.parametrize("seed", [*range(100, 108), 149, 223, 242])
def test_several_questions_are_undone_and_redone_in_order(work, seed):
    work.shell(START)
    trees = [work.tree()]
    for number in range(3):
        work.ask(*random_calls(seed * 3 + number), f"echo >> mark{number}")
        trees.append(work.tree())
    for verb, expected in [
        *(("undo", each) for each in trees[2::-1]),
        *(("redo", each) for each in trees[1:]),
    ]:
        code, said = work.verb(verb)
        assert (code, work.tree().items() ^ expected.items()) == (0, set()), said


@pytest.mark.parametrize("seed", range(200, 208))
def test_a_refused_command_leaves_no_trace(work, seed):
    work.shell(START)
    before = work.tree()
    commands = [each for each in random_calls(seed) if isinstance(each, str)]
    assert "rolled back" in work.ask("; ".join([*commands, "touch ~/outside"]))[0]
    assert work.tree() == before and work.verb("undo")[0] == 1


def test_old_content_under_a_new_name_is_saved_after_a_pause(work):
    work.shell(START)
    work.check_round_trip("ln a new; sleep 1; echo other > new")
