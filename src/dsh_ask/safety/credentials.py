"""The well-known places where other programs keep credentials. The model reaches none of them unasked."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_SSH = ("ssh", "scp", "sftp", "ssh-add", "ssh-keygen")
_NPM = ("npm", "npx", "pnpm", "yarn", "bun")
_BROWSERS = (
    *(
        ".mozilla",
        ".config/mozilla",
        "snap/firefox",
        "snap/chromium",
        ".config/google-chrome",
        ".config/chromium",
    ),
    *(".config/microsoft-edge", ".config/BraveSoftware", ".config/vivaldi", ".config/opera"),
    *(f"Library/Application Support/{name}" for name in ("Google/Chrome", "Firefox", "Microsoft Edge")),
    *("Library/Application Support/BraveSoftware", "Library/Safari", "Library/Cookies"),
    *("AppData/Local/Google/Chrome", "AppData/Local/Microsoft/Edge", "AppData/Roaming/Mozilla"),
)
_OTHERS = (
    *(
        ".cargo/credentials.toml",
        ".cargo/credentials",
        ".pypirc",
        ".gem/credentials",
        ".pgpass",
        ".vault-token",
    ),
    *(".password-store", ".local/share/keyrings", "Library/Keychains", ".terraform.d/credentials.tfrc.json"),
)


class CredentialStore(Struct, frozen=True):
    """A file or folder under the home directory, and the programs that use it."""

    name: str
    # The variable that moves it.
    variable: str = ""
    # These cannot start without it.
    needed_by: tuple[str, ...] = ()
    # These need it once they use the network.
    sent_by: tuple[str, ...] = ()
    # Those that need it also talk to an agent or a daemon, so they have to run unconfined.
    has_daemon: bool = False
    # If it is mostly settings, it is hidden only when it matches this.
    secret: str = ""

    @property
    def path(self) -> str:
        chosen = os.environ.get(self.variable, "").partition(os.pathsep)[0]
        return os.path.realpath(chosen if os.path.isabs(chosen) else os.path.expanduser(f"~/{self.name}"))


_STORES = (
    CredentialStore(".ssh", needed_by=_SSH, has_daemon=True),
    CredentialStore(".gnupg", "GNUPGHOME", ("gpg", "gpg2"), has_daemon=True),
    CredentialStore(".docker/config.json", needed_by=("docker", "docker-compose"), has_daemon=True),
    CredentialStore(".aws", needed_by=("aws",), sent_by=("terraform", "tofu")),
    CredentialStore(".azure", "AZURE_CONFIG_DIR", ("az",), has_daemon=True),
    CredentialStore(".config/gcloud", "CLOUDSDK_CONFIG", ("gcloud", "gsutil", "bq"), has_daemon=True),
    CredentialStore(".kube", "KUBECONFIG", ("kubectl", "helm", "oc")),
    CredentialStore(".config/gh", "GH_CONFIG_DIR", ("gh",)),
    CredentialStore(".config/glab-cli", "GLAB_CONFIG_DIR", ("glab",)),
    CredentialStore(".netrc", "NETRC", sent_by=("git", "go", "pip", "poetry", "uv")),
    CredentialStore(".git-credentials", sent_by=("git",)),
    CredentialStore(".config/git/credentials", sent_by=("git",)),
    CredentialStore(
        ".npmrc", "NPM_CONFIG_USERCONFIG", sent_by=_NPM, secret=r"_(auth\w*|password)\s*=\s*[^$\s]"
    ),
    CredentialStore(".yarnrc.yml", needed_by=("yarn",), secret=r"npmAuth\w+:\s*[\"']?[^$\s\"']"),
    CredentialStore(".config/pypoetry/auth.toml", needed_by=("poetry",)),
    CredentialStore(".m2/settings.xml", needed_by=("mvn", "mvnw"), secret=r"<(password|passphrase)>[^$<]"),
    CredentialStore(
        ".gradle/gradle.properties", needed_by=("gradle", "gradlew"), secret=r"(?i)password|token|secret"
    ),
    *map(CredentialStore, (*_BROWSERS, *_OTHERS)),
)


def existing_stores() -> dict[str, CredentialStore]:
    """By their real paths."""
    home = os.path.expanduser("~")
    likely = (
        each for each in _STORES if os.environ.get(each.variable) or os.path.exists(f"{home}/{each.name}")
    )
    return {path: store for store in likely if _holds_a_secret(path := store.path, store)}


def named_in(command: str, stores: dict[str, CredentialStore]) -> list[str]:
    """The paths of the stores that a command spells out."""
    starts = r"(?:~|\$HOME|\$\{HOME\})[\"']?/"
    return [
        path
        for path, store in stores.items()
        if re.search(rf"(?:{starts}{re.escape(store.name)}|{re.escape(path)})(?![\w.-])", command)
    ]


def _holds_a_secret(path: str, store: CredentialStore) -> bool:
    with suppress(OSError):
        if store.secret:
            return bool(re.search(store.secret.encode(), Path(path).read_bytes().replace(b"\0", b"")))
    return os.path.exists(path)
