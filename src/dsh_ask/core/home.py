"""The layout of `$DSH_HOME`."""

import os
from pathlib import Path


class Home:
    """Every path that we use under the home that we share with DSH. Nothing is created here."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = root = root or Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()

        # Shared with DSH and its plugins.
        self.sessions = root / "sessions"
        self.profiles = root / "profiles"
        self.skills = root / "skills"
        self.dotenv = root / ".env"
        self.dsh_credentials = root / ".credentials.yaml"
        self.dsh_settings = root / "settings.yaml"
        self.bubbles_config = root / "dsh-question-bubbles" / "config.json"
        self.rtk_storage = root / "storages" / "rtk"

        # Ours alone.
        self.own = own = root / "ask"
        self.config = own / "config.json"
        self.credentials = own / "credentials.json"
        self.placeholder_key = own / "placeholder.key"
        # Tokens for MCP servers. The SDK chooses the file's name.
        self.mcp_logins = own / "oauth.sqlite3"
        self.grants = own / "grants"
        self.terminals = own / "terminals"
        self.creation_lock = own / "create.lock"
        self.write_lock = own / "write.lock"
        self.images = own / "images"
        self.usage_ledger = own / "usage.jsonl"
        self.gain_ledger = own / "gain.jsonl"
        self.models = own / "models"
        self.engine = self.models / "engine"
        self.engine_lock = self.models / "engine.lock"
        self.engine_log = self.models / "engine.log"
        self.web = own / "web"
        # Exists while the web server listens, and after one was killed.
        self.link = self.web / "link"
        self.web_tabs = self.web / "tabs.json"
        self.cache = own / "cache"
        self.debug_log = own / "debug.log"

        # Neither file tools nor commands may read these.
        self.secret_files = (
            self.credentials,
            self.dsh_credentials,
            self.dotenv,
            self.placeholder_key,
            self.mcp_logins,
            self.web_tabs,
        )

    def session_data(self, name: str) -> Path:
        """A folder with an entry for each session, named like the session's own folder."""
        folder = self.own / name
        if not name.replace("-", "_").isidentifier() or folder in vars(self).values():
            raise ValueError(f"{name!r} cannot name a folder of session data")
        return folder
