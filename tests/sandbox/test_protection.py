"""What stays out of reach inside a writable workspace, and what happens where the sandbox falls short."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.machine import is_running, program, wait_until

from dsh_ask.core.i18n import t
from dsh_ask.safety.sandbox import launcher, seatbelt
from dsh_ask.safety.sandbox.launcher import describe
from dsh_ask.safety.sandbox.process import KEPT_AT_EACH_END, Denial, OutputBuffer, Unavailable

RACE = r"""
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
volatile char path[16] = "safe_config";
void *swap(void *_) { for (;;) { memcpy((char *)path, ".git/", 5); usleep(1); memcpy((char *)path, "safe_", 5); usleep(1); } }
int main() {
    pthread_t thread;
    pthread_create(&thread, 0, swap, 0);
    for (int n = 0; n < 5000; n++) {
        int file = open((char *)path, O_WRONLY | O_CREAT | O_APPEND, 0644);
        if (file >= 0) { write(file, "x", 1); close(file); }
    }
}
"""  # noqa: E501


@pytest.fixture
def config(box):
    (box.workspace / ".git/hooks").mkdir(parents=True)
    (box.workspace / ".git/config").write_text("original")
    return box.workspace / ".git/config"


@pytest.mark.parametrize(
    "command",
    [
        "echo x > .git/config",
        "rm -rf .git",
        "mv .git old",
        "chmod 0 .git/config",
        "touch .git/hooks/pre-commit",
        "mkdir -p d/hooks; mv .git/hooks old; mv d/hooks .git/",
        "printf 'original\\n[core]\\npager = x\\n' > .git/config.lock; mv .git/config.lock .git/config",
        "ln -s .. .git/modules",
        "mkdir -p sub/.git",
    ],
)
def test_git_is_protected_while_files_can_change(box, config, command):
    result = box.run(f"sed -i s/o/O/ file; touch new; {command}", writes="files")
    assert (box.workspace / "file").read_text() == "Original" and (box.workspace / "new").exists()
    assert result.needs == {"workspace"}
    assert config.read_text() == "original" and config.stat().st_mode & 0o400


def test_a_program_that_swaps_a_path_after_the_check_gains_nothing(box, config):
    source = box.temp / "race.c"
    source.write_text(RACE)
    subprocess.run([program("gcc"), "-pthread", "-o", box.temp / "race", source], check=True)
    assert box.run("$TMPDIR/race", writes="files").needs == {"workspace"}
    assert config.read_text() == "original" and (box.workspace / "safe_config").read_text()
    box.run("$TMPDIR/race", confined=False)
    assert config.read_text() != "original"


def test_a_nested_repository_is_protected(box):
    (box.workspace / "vendor/.git").mkdir(parents=True)
    assert box.run("rm -rf vendor", writes="files").needs == {"workspace"}
    assert (box.workspace / "vendor/.git").exists()


def test_a_sealed_folder_can_be_neither_changed_nor_swapped(box):
    home = box.workspace / "dot/dsh"
    home.mkdir(parents=True)
    result = box.run(
        "touch dot/free dot/dsh/x; mv dot other; rmdir dot/dsh", writes="all", sealed=[str(home)]
    )
    assert sorted(os.listdir(home.parent)) == ["dsh", "free"] and not os.listdir(home)
    assert result.needs == {"unconfined"}


def test_a_link_in_place_of_a_writable_folder_opens_nothing(box):
    box.temp.rmdir()
    box.temp.symlink_to(box.outside)
    box.run("echo x > $TMPDIR/file")
    assert (box.outside / "file").read_text() == "original"


def test_a_hidden_file_is_unreadable_and_its_neighbours_are_not(box):
    (box.outside / "keys").write_text("secret")
    result = box.run("ls $OUTSIDE; cat $OUTSIDE/file $OUTSIDE/keys", hidden=[str(box.outside / "keys")])
    assert result.text.startswith("file\nkeys\noriginal") and "secret" not in result.text
    assert "secret" in box.run("cat $OUTSIDE/keys").text


def test_what_a_command_makes_beside_a_hidden_file_can_be_read(box):
    (box.workspace / "keys").write_text("secret")
    command = "mkdir d; echo a > d/a; echo b > b; echo c > $TMPDIR/c; mv $TMPDIR/c .; cat d/a b c keys"
    result = box.run(
        f"umask 022; {command}; stat -c %a d b", writes="files", hidden=[str(box.workspace / "keys")]
    )
    assert result.text.startswith("a\nb\nc\n755\n644\n") and "secret" not in result.text and not result.needs


def test_commands_from_many_threads_keep_their_own_output_and_denials(box):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda number: box.run(f"echo {number}; touch {number} 2>&-"), range(32)))
    for number, result in enumerate(results):
        assert result.text == f"{number}\n"
        assert [denial.target for denial in result.denials] == [str(box.workspace / str(number))]


def waiting_child(supervisor):
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children")
    return int(wait_until(children.read_text))


def test_a_supervisor_serves_again_and_keeps_nothing_of_the_last_command(box):
    first = box.run("touch a; echo $PPID", writes="all")
    waiting_child(int(first.text))
    held = os.listdir(f"/proc/{int(first.text)}/fd")
    first.stop()
    for _ in range(10):
        result = box.run("touch b 2>&-; echo $PPID")
        assert (result.text, result.needs) == (first.text, {"workspace"})
    wait_until(lambda: len(os.listdir(f"/proc/{int(first.text)}/fd")) <= len(held))


def test_a_process_made_in_advance_serves_only_under_the_same_rules(box):
    supervisor = int(box.run("echo $PPID").text)
    ready = waiting_child(supervisor)
    assert int(box.run("echo $$").text) == ready
    for changes in ({"network": True}, {}, {"hidden": [str(box.outside)]}):
        ready = waiting_child(supervisor)
        result = box.run("echo $$; cat $OUTSIDE/file", **changes)
        assert int(result.text.split()[0]) != ready and not is_running(ready)
        assert ("original" in result.text) == ("hidden" not in changes)
    ready = waiting_child(supervisor)
    os.kill(supervisor, signal.SIGKILL)
    wait_until(lambda: not is_running(ready))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_process_made_in_advance_is_replaced_if_it_was_signalled(box, number):
    ready = waiting_child(int(box.run("echo $PPID").text))
    os.kill(ready, number)
    wait_until(lambda: Path(f"/proc/{ready}/stat").read_text().split()[2] in "ZT")
    assert box.run("echo again").text == "again\n"


def test_commands_go_on_after_the_keeper_was_killed(box):
    program("ps")
    pids = box.run("echo $PPID $(ps -o ppid= $PPID)").text.split()
    for pid in pids:
        os.kill(int(pid), 9)
        wait_until(lambda pid=pid: not is_running(pid))
    assert box.run("echo again").text == "again\n"


def test_without_landlock_nothing_runs(box, monkeypatch):
    monkeypatch.setattr(launcher, "NEWEST_LANDLOCK_ABI", 0)
    with pytest.raises(Unavailable, match="Landlock"):
        box.run("touch new")
    assert not (box.workspace / "new").exists()
    assert describe() == t("sandbox.missing", problem=t("sandbox.no_landlock"))


def test_where_another_listener_is_in_force_there_is_no_sandbox(box):
    probe = "from dsh_ask.safety.sandbox.launcher import describe; print(describe())"
    text = box.run(f"LC_ALL=en_US.UTF-8 {sys.executable} -c '{probe}'").text
    assert "on WSL, change networkingMode" in text and "every command asks first" in text


def test_a_long_stream_keeps_whole_lines_at_both_ends():
    stream, lines = OutputBuffer(), [b"%099d\n" % number for number in range(250_000)]
    content = b"".join(lines)
    for start in range(0, len(content), 65536):
        stream.add(content[start : start + 65536])
    head, rest = stream.take().split(b"[... ")
    omitted, tail = rest.split(b" bytes omitted ...]\n")
    assert content.startswith(head) and content.endswith(tail) and len(head) % 100 == len(tail) % 100 == 0
    assert len(head) + int(omitted) + len(tail) == len(content) and len(tail) <= KEPT_AT_EACH_END


def test_a_seatbelt_profile_quotes_paths_and_grants_only_what_is_asked(box):
    assert "network-outbound" not in seatbelt.profile(box.policy(), {}, "tag")
    assert str(box.workspace) not in seatbelt.profile(box.policy(network=True), {}, "tag")
    odd = box.policy(workspace=['/a") (b'], writes="files", building=True)
    assert r'(subpath "/a\") (b")' in seatbelt.profile(odd, {}, "tag")


@pytest.mark.parametrize(
    ("report", "denial"),
    [
        ("touch(7) deny(1) file-write-create /w/a b", Denial("workspace", "write", "/w/a b", "touch")),
        ("git(7) deny(1) file-write-create /w/.git/index.lock", None),
        (
            "curl(7) deny(1) network-outbound remote:*:443",
            Denial("network", "connect", "remote:*:443", "curl"),
        ),
        ("d(7) deny(1) network-outbound /run/d.sock", Denial("unconfined", "connect", "/run/d.sock", "d")),
        ("ls(7) deny(1) mach-lookup com.apple.diagnosticd", None),
        (
            "p(7) deny(1) mach-lookup pasteboard",
            Denial("unconfined", "connect", "pasteboard", "p", is_minor=True),
        ),
        ("bash(7) deny(1) file-write-data /dev/tty", None),
    ],
)
def test_seatbelt_reports_become_denials(box, report, denial):
    policy = box.policy(workspace=["/w"])
    assert seatbelt.read_denial(f"Sandbox: {report}\ntag", policy, "git diff") == denial
