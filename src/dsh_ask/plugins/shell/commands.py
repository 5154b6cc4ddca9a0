"""From the permission mode and a command's access to a policy, and from that to a running process."""

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from dsh_ask.core.paths import make_private_directory
from dsh_ask.plugin import AgentContext, Launch, PluginAPI
from dsh_ask.plugins.shell import programs
from dsh_ask.plugins.shell.access import Access, ShellCommand
from dsh_ask.plugins.shell.lending import ModelLender
from dsh_ask.safety.credentials import existing_stores
from dsh_ask.safety.sandbox import launcher
from dsh_ask.safety.sandbox.policy import Policy
from dsh_ask.safety.sandbox.process import Process
from dsh_ask.safety.sandbox.title import hide_arguments
from dsh_ask.workspace.tree import Tree

if TYPE_CHECKING:
    from dsh_ask.workspace.snapshot import Snapshot


class Commands:
    """Starts the commands of one question. Making this starts the sandbox's own process."""

    def __init__(self, api: PluginAPI, root: AgentContext) -> None:
        self.api = api
        self.env = programs.child_environment(api.settings)
        self.scratch = api.scratch()
        self.launcher = launcher.Launcher(self.env, self.scratch.folder)
        api.on_close(self.launcher.close)
        if os.path.basename(sys.argv[0]) == "ask":  # Not a program that uses the Python API.
            hide_arguments()
        self._lender = ModelLender(api, root)
        # An unconfined `ask` can fend for itself, unless its key was among the variables that we remove.
        self._has_removed_key = any(value.strip() == root.route.api_key for value in os.environ.values())
        self.tree = Tree(api.cwd)
        self.stores = existing_stores()
        self.scratch_journal = make_private_directory(self.scratch.folder / "journal")
        self._caches = make_private_directory(self.scratch.folder / "cache")
        home = api.home
        self.servers = home.session_data("servers") / root.folder_name
        # A link on the way to the home is sealed too: a new one would lead `ask` to another config.
        links = [
            path.parent.resolve() / path.name for path in (home.root, *home.root.parents) if path.is_symlink()
        ]
        self._sealed = sorted({*map(os.path.realpath, (home.root, home.own, home.config)), *map(str, links)})
        self._own_secrets = [os.path.realpath(path) for path in home.secret_files]

    @cached_property
    def sandbox_problem(self) -> str | None:
        return self.launcher.find_problem()

    def policy(self, access: Access) -> Policy | None:
        """`None` is unconfined."""
        mode = self.api.permission
        if mode == "danger-full-access" or "unconfined" in access.grants:
            return None
        policy = Policy(self.tree.folders, str(self.scratch.temp))
        policy.folders, policy.sealed = [str(self._caches)], self._sealed
        policy.ports = [self._lender.port]
        policy.spares = str(self.api.home.cache / "spares")
        hidden = {path: store for path, store in self.stores.items() if path not in access.targets}
        policy.hidden = [*self._own_secrets, *hidden]
        for path, store in hidden.items():
            need = "unconfined" if store.has_daemon else "credentials"
            policy.wanted_by |= dict.fromkeys(store.needed_by, (need, path))  # type: ignore[arg-type]
        if mode != "read-only":
            policy.claims, policy.holds = str(self.scratch.claims), launcher.SEES_CALLS
            policy.servers = str(self.servers)
            self.widen(policy, access)
        return policy

    def widen(self, policy: Policy, access: Access) -> None:
        """Set all that can change while a command runs."""
        policy.is_open = "unconfined" in access.grants
        if policy.is_open or "workspace" in access.grants:
            policy.writes = "all"
        elif not self.tree.why_confirmed and (policy.holds or access.writes_by_snapshot):
            policy.writes = "files"
        policy.writes_links = policy.is_open or "links" in access.grants
        is_excused = policy.is_open or "unrecorded" in access.grants
        policy.must_record = self.api.permission == "guarded" and not is_excused
        policy.network = policy.is_open or "network" in access.grants
        local = (target.removeprefix("localhost:") for target in access.targets)
        policy.ports = [self._lender.port, *(int(port) for port in local if port.isdecimal())]

    def snapshot(self) -> "Snapshot":
        """Of the workspace, not yet taken."""
        from dsh_ask.workspace.snapshot import Snapshot

        skipped = [*self._sealed, str(self.scratch.folder)]
        return Snapshot(self.tree.folders, skipped, make_private_directory(self.api.home.own))

    def start(self, command: ShellCommand, policy: Policy | None) -> Process:
        """Raises `Unavailable`."""
        launch = Launch(command.text, command.shell, dict(self.env), [], command.directory)
        if self.api.permission != "danger-full-access":
            launch.env["TMPDIR"] = str(self.scratch.temp)
        if policy or self._has_removed_key:
            launch.env["DSH_ASK_PARENT"] = self._lender.url
        if policy:
            programs.divert_caches(launch, self._caches)
        if policy and policy.proxy_port:
            programs.use_proxy(launch, policy.proxy_port)
        self.api.prepare_command(launch)
        if policy:
            policy.folders += map(os.path.realpath, launch.writable)
        argv = programs.prepare(launch, self.scratch.folder)
        rules = vars(policy) if policy else "no sandbox"
        self.api.debug.write("command", f"{launch.command}\nin {launch.directory}, under {rules}")
        return self.launcher.start(argv, launch.env, launch.directory, policy)
