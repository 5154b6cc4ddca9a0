"""Git and build tools run with no prompt, and what they did is undone."""

import os
import sys
import time

import pytest
from support.machine import BIN, program
from support.model import call

REPOSITORY = (
    "git init -q; echo build/ > .gitignore; echo 1 > a; git add .; git commit -qm one; "
    "git checkout -qb side; echo 2 > b; git add b; git commit -qm two; git checkout -q main; "
    "git remote add origin .; git fetch -q; "
    "echo edited > a; echo mine > untracked; mkdir build; echo ignored > build/x"
)


@pytest.mark.parametrize(
    "command",
    [
        "git add -A",
        "git commit -qam three",
        "git stash -qu",
        "git checkout -q side",
        "git checkout -qb other origin/side; git checkout -q main; git branch -qD other",
        "git reset -q --hard side",
        "git clean -qfdx",
        "git commit -qam three; git rebase -q side; git gc -q --prune=now",
    ],
)
def test_git(work, command):
    work.shell(REPOSITORY)
    assert work.check_round_trip(command) == (["(no output)"], True) and not work.asked
    for verb in ("undo", "redo"):
        work.shell("sleep 0.01; touch a; git status")  # As a prompt or an editor does.
        assert work.verb(verb)[0] == 0
        assert not work.shell("git fsck --no-dangling").stdout


def test_undo_keeps_the_objects_that_a_later_commit_needs(work):
    work.shell(REPOSITORY)
    work.ask("git hash-object -w untracked; touch new")
    work.shell("git add untracked; git commit -qm later")
    assert work.verb("undo")[0] == 0 and work.shell("git fsck; git show HEAD:untracked").stdout == "mine\n"


def test_commands_that_only_look_leave_no_record(work, inside):
    work.shell(REPOSITORY + "; touch -d 2001-01-01 .gitignore; echo 'x = 1' > m.py")
    work.ask("git status; git diff; git log; git stash list", f"{sys.executable} -c 'import m'")
    assert not (inside.home / "ask/undo").exists()


def test_a_linked_work_tree(work):
    work.shell(REPOSITORY + "; git worktree add -q ../linked side")
    main, work.folder = work.folder, work.folder.parent / "linked"
    assert work.check_round_trip("echo 3 > b; git commit -qam three") == (["(no output)"], True)
    work.ask("git config user.name other", f"touch {main}/.git/hooks/pre-commit", f"touch {main}/a")
    assert [each.grant for each in work.asked] == ["workspace", "workspace", "unconfined"]
    assert work.verb("undo")[0] == 0 and work.shell("git log -1 --format=%s").stdout == "two\n"


def test_make_rebuilds_after_an_undo_in_either_direction(work):
    program("make"), program("gcc")
    (work.folder / "Makefile").write_text("app: main.c n.h\n\tcc -o app main.c\n")
    work.shell("echo '#include \"n.h\"\nint main() { return N; }' > main.c; echo '#define N 1' > n.h; make")

    def result():
        time.sleep(0.02)
        return work.shell("make -s; ./app || echo $?").stdout

    work.ask("sed -i s/1/2/ n.h")
    assert (result(), time.sleep(0.02), work.verb("undo")[0], result()) == ("2\n", None, 0, "1\n")
    work.shell("sleep 0.02; sed -i s/1/3/ n.h")
    work.ask("make")
    assert (work.verb("undo")[0], result()) == (0, "3\n")


def test_a_formatter(work):
    work.shell("for n in a b c; do echo \"x  =  '$n'\" > $n.py; done")
    assert work.check_round_trip(f"{BIN}/ruff format")[1] and not work.asked
    assert work.verb("diff", "--stat")[1].splitlines()[:-1] == [f"M {name}.py  +1 -1" for name in "abc"]


def test_diff_names_the_question_and_sums_up_generated_trees(work):
    work.shell(REPOSITORY)
    generate = "mkdir -p node_modules/x; touch node_modules/x/{1,2,3} build/y"
    work.ask(generate, "echo 2 > a; mv untracked moved; chmod +x a", question="tidy up")
    work.ask("true", question="and now?")
    work.shell("echo later > a")
    assert work.verb("diff")[1].splitlines() == [
        *("M a  mode 644 → 755", "--- a/a", "+++ b/a", "@@ -1,1 +1,1 @@", "-edited", "+2"),
        *("A moved  moved from untracked", "D untracked  moved to moved"),
        *("M build/  1 added", "A node_modules/  3 added", "Changes of “tidy up”:"),
    ]


def test_an_unconfined_command_is_undone_by_its_snapshot(work):
    work.shell(REPOSITORY)
    unconfined = call(
        "bash", command="git commit -qam x; rm -r build", sandbox_permissions="danger-full-access"
    )
    assert work.check_round_trip(unconfined, answer=True)[1]
    assert "cannot take back" in work.verb("undo")[1]


def test_a_moved_file_has_no_extra_name_in_the_journal(work):
    work.shell("echo x > log")
    assert work.check_round_trip("mv log old; gzip old; gunzip old; mv old kept")[0] == ["(no output)"]
    assert os.stat(work.folder / "kept").st_nlink == 1
