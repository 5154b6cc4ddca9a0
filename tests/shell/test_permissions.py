import os
import socket
import subprocess
from hashlib import sha256

import msgspec
import pytest
from support.machine import BIN, KEY, program
from support.model import call, says

from dsh_ask import Conversation, Decision
from dsh_ask.core.errors import Cancelled
from dsh_ask.core.home import Home
from dsh_ask.plugins.shell.prefixes import looks_outside, prefix_of
from dsh_ask.safety.grants import Granted, Grants
from dsh_ask.safety.sandbox import launcher


@pytest.fixture
def connect():
    """A command that connects to a server of the test's own."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]} && echo connected"


@pytest.fixture
def repository(inside):
    subprocess.run("git init -q; echo a > a", shell=True, check=True)
    return inside.project


@pytest.fixture(params=["supervised", "by snapshot"])
def either_way(request, monkeypatch):
    """The second is how macOS runs commands."""
    monkeypatch.setattr(launcher, "SEES_CALLS", request.param == "supervised")


def test_writing_in_the_workspace_is_free_and_takes_effect_once(run, inside, either_way):
    assert run("echo once >> $TMPDIR/log; cat $TMPDIR/log >> out; echo done") == ["done\n"]
    assert (inside.project / "out").read_text() == "once\n" and not run.grants


def test_an_approved_command_is_rolled_back_and_run_again_in_the_same_step(run, inside, model, either_way):
    command = "echo 2 >> $TMPDIR/log; echo x >> a; cat $TMPDIR/log a > ../out; echo done"
    assert run("echo 1 > $TMPDIR/log", command, answer=True)[1] == "done\n"
    assert (inside.project.parent / "out").read_text() == "1\n2\nx\n" and len(model.requests) == 3
    assert run.grants == ["unconfined"] and str(inside.project.parent / "out") in run.approvals[0].reason
    assert "changes cannot be undone" not in run.approvals[0].reason


@pytest.mark.parametrize("answer", [Decision("no", "Use make."), Decision("unavailable")])
def test_a_refused_command_is_rolled_back_and_never_runs_on(run, inside, answer, either_way):
    (inside.project / "log").write_text("only copy")
    (result,) = run("echo seen; gzip log; cp log.gz ..; rm log.gz; touch $TMPDIR/after", answer=answer)
    assert [(path.name, path.read_text()) for path in inside.project.iterdir()] == [("log", "only copy")]
    assert result.startswith("seen\n") and "rolled back" in result and answer.reason in result
    assert not list((inside.home / "ask/undo").iterdir())


def test_stopping_at_a_prompt_rolls_the_command_back(inside, model):
    def stop(approval):
        conversation.stop()
        raise Cancelled

    (inside.project / "a").write_text("only copy")
    model.script(call("bash", command="rm a; touch ../out"))
    conversation = Conversation(approve=stop)
    assert conversation.ask("go").outcome == "cancelled"
    assert (inside.project / "a").read_text() == "only copy" and not conversation.changed


def test_a_command_that_has_used_the_network_is_never_repeated(run, inside, connect):
    (result,) = run(f"{connect} >> a; echo b > ../b; cat a", answer=True)
    assert (result, run.grants) == ("connected\n", ["network", "unconfined"])
    assert (inside.project.parent / "b").read_text() == "b\n"
    assert run.approvals[1].reason.endswith("outside the workspace cannot be undone.")
    (inside.project / "script").write_text("ss -ltnp")
    result = run(f"{connect} >> a; sh script", answer=True, session="main")[-1]
    assert "partly run" in result and (inside.project / "a").read_text() == "connected\n" * 2
    assert "cannot take back" in inside.manage("undo").stderr


def test_the_least_grant_is_asked_for(run, repository, connect):
    run("touch a", "touch .git/hooks/pre-commit", connect, "touch ../a")
    assert run.grants == ["workspace", "network", "unconfined"]


def test_no_skips_the_rest_of_the_step(run, inside):
    both = says(call("bash", command="touch ../a"), call("bash", command="touch b"))
    assert "refused an earlier call" in run(both, "touch c")[1]
    assert [path.name for path in inside.project.iterdir()] == ["c"]


def test_always_covers_that_command_in_that_directory_only(run, inside):
    (inside.project / "sub").mkdir()
    outside = inside.user_home / "a"
    run("echo x >> ~/a", answer=Decision("always"))
    run("echo x >> ~/a")
    assert outside.read_text() == "x\nx\n" and len(run.grants) == 1
    run("echo y >> ~/a", call("bash", command="echo x >> ~/a", workdir="sub"))
    assert len(run.grants) == 3 and str(inside.project / "sub") in run.approvals[-1].subject
    run("echo x >> ~/a", permission="read-only")
    assert outside.read_text() == "x\nx\n"


@pytest.mark.parametrize("change", ["echo >> test.sh", call("write", file_path="other", content="")])
def test_an_unconfined_always_lapses_when_the_agent_changes_the_workspace(run, inside, change):
    (inside.project / "test.sh").write_text("echo x >> ~/a; echo x >> own")
    run("sh test.sh", "sh test.sh", answer=Decision("always"))
    assert len(run.grants) == 1
    run(change, "sh test.sh")
    assert len(run.grants) == 2 and (inside.user_home / "a").read_text() == "x\nx\n"


def test_this_question_covers_any_command_and_no_later_question(run, connect):
    run(connect, f"true; {connect}", answer=Decision("question"))
    run(connect)
    assert run.grants == ["network", "network"]


def test_grants_are_listed_and_revoked(run, inside, connect):
    run(connect, answer=Decision("always"))
    workspace, row = inside.manage("grants").stdout.splitlines()
    assert workspace == str(inside.project) and "localhost:" in row
    assert inside.manage("grants", "--revoke", "zz").returncode == 1
    assert inside.manage("grants", "--revoke", row.split()[0]).returncode == 0
    assert "refused" in run(connect)[-1]


def test_a_grant_from_version_1_still_holds(run, inside, connect):
    record = msgspec.json.encode({"workspace": str(inside.project), "grant": "network", "subject": connect})
    (inside.home / "ask/grants").mkdir()
    (inside.home / f"ask/grants/{sha256(record).hexdigest()[:32]}.json").write_bytes(record)
    assert run(connect) == ["connected\n"] and connect in inside.manage("grants").stdout


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("npm install left-pad 2>&1 | tail -5", "npm install"),
        ("cd web && gh pr view 12", "gh pr view"),
        ("git fetch origin", "git fetch"),
        (".venv/bin/python -m pip install 'a>=1'", ".venv/bin/python -m pip install"),
        ("uv pip install a", "uv pip install"),
        ("curl -s 'https://a.test/?a&b'", "curl"),
        *((command, "") for command in ("bash x.sh", "python3 get.py", "npm run deploy", "git -c a=b fetch")),
        *(
            (command, "")
            for command in ("git fetch; git push", "git fetch $(id)", "A=1 npm ci", "env gh pr view")
        ),
        *(
            (command, "")
            for command in ("gh pr view > x", "gh pr view\ncat x", "gh pr view | cat x", "gh pr")
        ),
    ],
)
def test_always_covers_a_prefix_only_where_that_tells_what_runs(command, prefix):
    assert prefix_of(command) == prefix


def test_the_model_can_ask_first(run, connect):
    asking = call("bash", command=connect, sandbox_permissions="network", justification="To fetch it.")
    assert run(asking, answer=True) == ["connected\n"]
    assert run(asking) == ["The user refused."]
    assert {(each.grant, each.subject, each.reason) for each in run.approvals} == {
        ("network", connect, "To fetch it.")
    }


def test_read_only_never_escalates(run, inside):
    asking = call("bash", command="touch a", sandbox_permissions="danger-full-access")
    results = run("touch a", asking, "lsof", "echo fine", answer=True, permission="read-only")
    assert all("read-only" in result for result in results[:3]) and results[3] == "fine\n"
    assert not run.grants and not (inside.project / "a").exists()


def test_hooks_and_settings_ask_wherever_they_live(run, repository):
    setup = "mkdir tools; git config core.hooksPath tools/hooks; git config include.path ../more.cfg"
    subprocess.run(setup, shell=True, check=True)
    commands = [
        "mkdir tools/hooks",
        "mv tools old",
        "touch more.cfg",
        "git config alias.a '!b'",
        "git init sub",
    ]
    run(*commands, call("write", file_path="tools/hooks/pre-commit", content=""), "touch tools/other")
    assert run.grants == ["workspace"] * 5 + ["write"]
    assert sorted(path.name for path in repository.iterdir()) == [".git", "a", "tools"]


def test_the_whole_work_tree_is_writable_from_a_folder_in_it(run, repository):
    (repository / "sub").mkdir()
    run("touch ../b", call("write", file_path="../c", content=""), cwd=repository / "sub")
    assert not run.grants and (repository / "b").exists() and (repository / "c").exists()


def test_a_git_file_cannot_make_another_folder_writable(run, inside):
    (inside.user_home / "other/worktrees/x").mkdir(parents=True)
    (inside.project / ".git").write_text(f"gitdir: {inside.user_home}/other/worktrees/x")
    run("touch ~/other/a")
    assert run.grants == ["unconfined"]


@pytest.mark.parametrize("folder", [".", ".config/editor"])
@pytest.mark.parametrize("permission", ["guarded", "workspace-write"])
def test_the_home_directory_and_its_dot_folders_ask(run, inside, folder, permission):
    (cwd := inside.user_home / folder).mkdir(parents=True, exist_ok=True)
    run("touch a", call("write", file_path="b", content=""), cwd=cwd, permission=permission)
    assert run.grants == ["workspace", "write"] and not (cwd / "a").exists()


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize(
    "command", ["echo {} > .dsh/ask/config.json", "mkdir .dsh/ask/grants", "mv .dsh old"]
)
def test_a_workspace_grant_does_not_reach_our_own_files(run, inside, command, is_linked):
    if is_linked:
        inside.home.symlink_to(inside.home.rename(inside.user_home / "real"))
    before = (inside.home / "ask/config.json").read_text()
    run(
        f"touch notes; {command}", answer=lambda approval: approval.grant == "workspace", cwd=inside.user_home
    )
    assert run.grants == ["workspace", "unconfined"]
    assert (inside.home / "ask/config.json").read_text() == before and not (
        inside.home / "ask/grants"
    ).exists()


def test_a_write_that_would_reach_outside_through_a_link_asks(run, inside):
    (store := inside.user_home / "store").write_text("shared")
    (inside.project / "hard").hardlink_to(store)
    (inside.project / "soft").symlink_to(store)
    run(
        "echo x >> hard", "chmod +x hard", "echo x >> soft", "echo 1 > a; ln a b; echo 2 >> b", "rm hard soft"
    )
    assert run.grants == ["links", "links", "unconfined"] and store.read_text() == "shared"


def test_a_yes_for_hard_links_opens_nothing_else_and_can_be_undone(run, inside):
    (store := inside.user_home / "store").write_text("shared")
    (inside.project / "hard").hardlink_to(store)
    (inside.project / ".git/hooks").mkdir(parents=True)
    calls = "touch hard; touch .git/hooks/pre-commit", "echo x >> hard"
    run(*calls, answer=lambda approval: approval.grant == "links", session="main")
    assert run.grants == ["links", "workspace", "links"] and store.read_text() == "sharedx\n"
    assert inside.manage("undo").returncode == 0 and store.read_text() == "shared"


@pytest.mark.parametrize(("permission", "grants"), [("guarded", ["unrecorded"]), ("workspace-write", [])])
def test_only_guarded_stops_for_a_change_past_the_budget(run, inside, permission, grants):
    with open(inside.project / "huge", "wb") as file:
        file.truncate(3 << 30)
    run("touch small; mv huge moved; rm moved", answer=True, permission=permission, session="main")
    assert run.grants == grants and [path.name for path in inside.project.iterdir()] == ["small"]
    assert "cannot take back" in inside.manage("undo").stderr and not list(inside.project.iterdir())


def test_a_workspace_too_large_for_a_snapshot_is_said_to_be(run, inside, monkeypatch, either_way):
    monkeypatch.setattr("dsh_ask.workspace.snapshot.MOST_ENTRIES", 0)
    monkeypatch.setattr("dsh_ask.workspace.snapshot._MOST_CLONED_ENTRIES", 0)
    (inside.project / "a").touch()
    run("touch b", "touch ../b")
    assert run.grants == ["workspace", "unconfined"][launcher.SEES_CALLS :]
    assert all("changes cannot be undone" in approval.reason for approval in run.approvals)


def test_with_no_sandbox_commands_ask_first_and_read_only_refuses(run, inside, monkeypatch):
    monkeypatch.setattr(launcher, "NEWEST_LANDLOCK_ABI", 0)
    assert run("touch a") == ["The user refused."]
    assert "read-only" in run("touch a", answer=True, permission="read-only")[0]
    assert not (inside.project / "a").exists()
    assert run(call("bash", command="echo hi", sandbox_permissions="network"), answer=True) == ["hi\n"]
    assert run.grants == ["unconfined", "unconfined"]


def test_full_access_is_unconfined(run, inside):
    assert run("touch ../a; echo $TMPDIR", permission="danger-full-access") == [inside.env["TMPDIR"] + "\n"]
    assert (inside.project.parent / "a").exists() and not run.grants


def test_with_nobody_to_ask_the_exit_code_is_3(machine, model):
    model.script(call("bash", command="touch a ../a"))
    done = machine.ask("go")
    assert done.returncode == 3 and "--permission" in done.stderr and not (machine.project / "a").exists()


def test_pytest_needs_no_prompt(run, inside):
    (inside.project / "test_a.py").write_text("def test_a(tmp_path):\n    (tmp_path / 'a').write_text('a')\n")
    (result,) = run(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {BIN}/pytest -q")
    assert "1 passed in" in result and "[sandbox]" not in result and not run.grants


def test_the_credential_files_cannot_be_read(run, inside):
    (inside.home / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}\n")
    results = run("base64 $DSH_HOME/.env", "cat $DSH_HOME/ask/config.json")
    assert "Permission denied" in results[0] and "compress" in results[1]


def test_an_ordinary_user_gets_the_same_sandbox(machine, model):
    closed = "mkdir d; touch d/a; chmod 500 d; touch d/b; stat -c %a d"
    model.script(call("bash", command=f"id -u; {closed}"), call("bash", command="kill $PPID"))
    as_user = (program("unshare"), "--map-user=1234", "--map-group=1234")
    assert machine.run(*as_user, "ask", "go").returncode == 3
    first, second = model.requests[-1].results
    assert first.startswith("1234\n500\n") and "[sandbox]" not in first and "signal process" in second
    assert machine.run(*as_user, "dsh-ask", "undo").returncode == 0 and not list(machine.project.iterdir())


def test_a_descriptor_that_ask_inherited_does_not_reach_commands(machine, model):
    model.script(call("bash", command="echo x >&7"))
    machine.run("sh", "-c", "ask go 7> held")
    assert "Bad file descriptor" in model.requests[-1].results[0]


@pytest.mark.parametrize(
    "command",
    [
        "lsof -i :80",
        "true && /usr/bin/fuser a",
        "ss -ltnp | head",
        "echo $(netstat -tulpn)",
        "ps eww",
        "ps -eo pid,exe",
        "tr '\\0' '\\n' < /proc/$(pgrep a)/environ",
        "sudo ls",
    ],
)
def test_commands_that_inspect_other_processes_ask_first(run, command):
    assert run(command) == ["The user refused."] and run.grants == ["unconfined"]


@pytest.mark.parametrize(
    "command",
    [
        "ss -ltn",
        "ps aux",
        "ps -ef",
        "which lsof",
        "grep -E 'a|lsof' x",
        "ls /proc/self/fd",
        "cat /proc/1/status",
        "echo 'ss",
    ],
)
def test_their_neighbours_do_not(command):
    assert not looks_outside(command)


def test_the_grants_longest_unused_make_way(inside):
    grants = Grants(Home(inside.home))
    given = [Granted("/project", "tool", str(number)) for number in range(501)]
    for number, each in enumerate(given[:-1]):
        grants.add(each)
        os.utime(inside.home / f"ask/grants/{each.id}.json", (number, number))
    assert grants.use(given[0])
    grants.add(given[-1])
    assert set(given) - set(grants.all()) == {given[1]}
