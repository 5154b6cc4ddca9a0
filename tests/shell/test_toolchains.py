"""From an empty home, each toolchain installs with one prompt, and then builds, tests and formats with none.

The packages are made here, and come from a loopback server. Each question is then undone.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.file_server import FileServer
from support.machine import BIN, PATIENCE, missing, program

pytestmark = pytest.mark.timeout(400 * PATIENCE)
REAL_HOME = Path.home()
MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


class Registry:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def add(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def registry(tmp_path):
    with FileServer(tmp_path / "registry") as server:
        yield Registry(tmp_path / "registry", server.url)
        server.shutdown()


@pytest.fixture
def check(run, inside):
    def check(files, install, *commands, shows):
        for name, text in files.items():
            (inside.project / name).parent.mkdir(parents=True, exist_ok=True)
            (inside.project / name).write_text(text)
        before = sorted(inside.project.rglob("*"))
        results = run(*filter(None, (install, *commands)), answer=True, session="main")
        assert not any("[exit code" in result or "[sandbox]" in result for result in results), "".join(
            results
        )
        reasons = [each.reason for each in run.approvals]
        assert [(each.grant, each.subject) for each in run.approvals] == (
            [("network", install)] if install else []
        ), reasons
        assert shows in "".join(results)
        assert inside.manage("undo").returncode == 0 and sorted(inside.project.rglob("*")) == before
        assert all((inside.project / name).read_text() == text for name, text in files.items())
        assert inside.manage("redo").returncode == 0 and shows in "".join(run(*commands))
        run.approvals.clear()

    return check


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (info := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_python(check, run, registry, installer):
    details = {"METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n", "RECORD": ""}
    details["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files = {f"tiny-1.dist-info/{name}": text for name, text in details.items()}
    registry.add("tiny/tiny-1-py3-none-any.whl", zipped(files | {"tiny.py": "WORD = 'imported'"}))
    install = {
        "pip": f"{sys.executable} -m venv .venv && .venv/bin/pip --isolated install -qi {registry.url} tiny",
        "uv": f"{BIN}/uv venv -qp {sys.executable} && {BIN}/uv pip install -qi {registry.url} tiny",
    }
    project = {"test_a.py": "import tiny\nprint( tiny.WORD )\n"}
    check(project, install[installer], ".venv/bin/python test_a.py", f"{BIN}/ruff format", shows="imported")
    if installer == "uv":
        run(
            "echo x >> $(echo ~/.cache/uv/archive-v*/*/tiny.py)",
            "touch ~/.cache/uv/archive-v*/*/ ~/.cache/other",
        )
        assert run.grants == ["unconfined", "unconfined"]


def test_node(check, run, registry):
    program("npm")
    about = {"name": "tiny", "version": "1.0.0", "bin": "cli.js"}
    code = "#!/usr/bin/env node\nconsole.log('from tiny')"
    registry.add("tiny.tgz", tarred({"package/package.json": json.dumps(about), "package/cli.js": code}))
    version = about | {"bin": {"tiny": "cli.js"}, "dist": {"tarball": f"{registry.url}/tiny.tgz"}}
    registry.add(
        "tiny", json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})
    )
    project = {"package.json": '{"scripts": {"test": "tiny"}}'}
    check(project, f"npm install --no-audit --registry {registry.url} tiny", "npm test", shows="from tiny")
    for _ in range(2):  # The second finds the package in its cache.
        npx = f"cd $TMPDIR; npx --yes --no-audit --registry {registry.url} tiny@1"
        assert "from tiny" in run(npx, answer=True)[0]
    assert set(run.grants) == {"network"}


def test_package_managers_may_probe_their_caches(run, inside):
    archive, probe = "~/.cache/uv/archive-v0", "~/.local/share/pnpm/_tmp_1"
    run(f"mkdir -p {archive}/old; touch {archive}/old/a")
    results = run(
        f"mkdir {archive}/new; mv -T {archive}/new {archive}/old",
        f"touch a; mkdir -p {probe}; ln a {probe}/b && echo linked",
    )
    assert "not empty" in results[0] and results[1] == "linked\n" and not run.grants
    run(f"echo unseen > {probe}/b")
    assert run.grants == ["links"] and (inside.project / "a").read_text() == ""


def test_rust(check, run, registry, monkeypatch):
    program("cargo"), program("cargo-fmt")
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarred(
        {"tiny-1.0.0/Cargo.toml": manifest.format("tiny"), "tiny-1.0.0/src/lib.rs": "pub const N: u8 = 1;"}
    )
    row = {
        "name": "tiny",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }
    registry.add("config.json", json.dumps({"dl": registry.url + "/{crate}.crate"}))
    registry.add("ti/ny/tiny", json.dumps(row))
    registry.add("tiny.crate", crate)
    project = {
        "Cargo.toml": manifest.format("app") + '[dependencies]\ntiny = { version = "1", registry = "own" }\n',
        ".cargo/config.toml": f'[registries.own]\nindex = "sparse+{registry.url}/"\n',
        "src/main.rs": "fn main() {}\n#[test] fn one() { assert_eq!(tiny::N, 1) }\n",
    }
    check(project, "cargo fetch", "cargo build", "cargo fmt", "cargo test", shows="1 passed")
    run(
        "touch $(echo ~/.cargo/registry/src/*/tiny-*)/build.rs",
        "touch ~/.cargo/config.toml",
        "mkdir ~/.cargo/bin",
    )
    assert run.grants == ["unconfined"] * 3


def test_go(check, registry, monkeypatch):
    program("go")
    for name, value in {
        "GOPROXY": registry.url,
        "GOSUMDB": "off",
        "GOFLAGS": "-modcacherw",
        "CGO_ENABLED": "0",
    }.items():
        monkeypatch.setenv(name, value)
    module = {"go.mod": "module tiny.test/tiny\n", "tiny.go": "package tiny\nconst N = 1\n"}
    versions = {"list": "v1.0.0\n", "v1.0.0.info": '{"Version": "v1.0.0"}', "v1.0.0.mod": module["go.mod"]}
    versions["v1.0.0.zip"] = zipped({f"tiny.test/tiny@v1.0.0/{name}": text for name, text in module.items()})
    for name, content in versions.items():
        registry.add(f"tiny.test/tiny/@v/{name}", content)
    project = {
        "go.mod": "module app\n",
        "a.go": 'package main\nimport "tiny.test/tiny"\nfunc main() { println(tiny.N+41) }\n',
    }
    check(project, "go mod tidy", "go build", "go fmt", "./app", shows="42")


def test_c(check):
    program("make"), program("gcc")
    ccache = program("ccache")
    project = {"Makefile": f"test: a.o\n\tcc a.o -o app && ./app\nCC = {ccache} cc\n"}
    project["a.c"] = '#include <stdio.h>\nint main() { puts("built"); }\n'
    check(project, "", "make -j2", shows="built")


def test_java(check, registry):
    program("mvn")
    plugins = MAVEN_REPOSITORY / "org/apache/maven/plugins/maven-compiler-plugin"
    if not plugins.exists():
        missing("libmaven-compiler-plugin-java")
    version = next(plugins.glob("*/*.jar")).parent.name
    subprocess.run(["ln", "-s", MAVEN_REPOSITORY, registry.folder], check=True)
    central = f"<id>central</id><url>{registry.url}</url>"
    sources = f"<repositories><repository>{central}</repository></repositories>"
    sources += sources.replace("repositor", "pluginRepositor")
    names = (
        "<modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
    )
    level = "".join(f"<maven.compiler.{name}>8</maven.compiler.{name}>" for name in ("source", "target"))
    project = {
        "pom.xml": f"<project>{names}<properties>{level}</properties>{sources}</project>",
        "src/main/java/A.java": 'class A {public static void main(String[] a) {System.out.print("built");}}',
    }
    # Java takes its home from the system, not from the environment.
    goal = f"org.apache.maven.plugins:maven-compiler-plugin:{version}:compile"
    build = f"MAVEN_OPTS=-Duser.home=$HOME mvn -q {goal}"
    check(project, build, f"{build} -o", "java -cp target/classes A", shows="built")
