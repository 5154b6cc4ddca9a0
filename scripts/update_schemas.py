"""Rewrite the shipped schemas of the built-in tools from their functions' signatures.

.venv/bin/python scripts/update_schemas.py [--print]
"""

import json
import os
import sys
import tempfile
from unittest.mock import patch

from dsh_ask import loader
from dsh_ask.agent import tools
from dsh_ask.app import inspect_installation
from dsh_ask.plugins.mcp.on_demand import offer_on_demand


def derive_all():
    schemas = {}

    def derive(function, signature):
        schemas[tools.full_name(function)] = signature().schema()
        return signature().schema()  # Another, since a plugin may change it.

    setups = [*loader.built_in(), lambda api: offer_on_demand(api, {"server": []})]
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, DSH_HOME=home),
        patch.object(tools, "_schema_of", derive),
        patch.object(loader, "built_in", lambda: setups),
    ):
        inspect_installation()
    return json.dumps(schemas, indent=2) + "\n"


if "--print" in sys.argv:
    print(derive_all(), end="")
else:
    tools.SCHEMAS_FILE.write_text(derive_all(), newline="\n")
