import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BINARY, BUILD, Process

# What no installation can supply.
HARDWARE_AND_RIGHTS = re.compile("needs a GPU|a Hopper card|has a driver|root|namespaces|right to mount")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """With GPUSOAK_NO_SKIPS, a test that lacks a tool fails."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("GPUSOAK_NO_SKIPS") and not HARDWARE_AND_RIGHTS.search(report.longrepr[2]):
        report.outcome, report.longrepr = "failed", report.longrepr[2]


class Node:
    """gpusoak's commands, with a state folder and an environment of their own."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.state = folder / "state"
        self.binary = BINARY
        self.cleanup = cleanup
        self.environment = {**os.environ, "XDG_STATE_HOME": str(folder / "xdg")}
        self.environment.pop("CUDA_VISIBLE_DEVICES", None)

    def arguments(self, line):
        return [*shlex.split(line), *([] if self.state is None else ["--state-dir", str(self.state)])]

    def run(self, line, code=None):
        result = subprocess.run(
            [self.binary, *self.arguments(line)], capture_output=True, text=True, env=self.environment, cwd=self.folder, timeout=300
        )
        assert code is None or result.returncode == code, result.stdout[-3000:] + result.stderr
        return result

    def json(self, line, code):
        return json.loads(self.run(line + " --json", code).stdout)

    def start(self, line):
        return self.cleanup.enter_context(Process(self.arguments(line), self.environment, self.binary))

    def capture(self, flags, *program, command="capture"):
        line = [self.binary, command, *shlex.split(flags), "--", *program]
        return subprocess.run(line, capture_output=True, text=True, env=self.environment, cwd=self.folder, timeout=300)

    def on_fake_cuda(self, function, text=""):
        """A command that runs a program of fake_program.cpp, and exits with the argument that is added to it."""
        libraries = self.folder / "driver"
        if not libraries.exists():
            libraries.mkdir()
            for name in ("libcuda.so.1", "libcupti.so.13", "libc10_cuda.so"):
                (libraries / name).symlink_to(BUILD / "tests/libfake_program.so")
        call = f"ctypes.CDLL('libcuda.so.1').{function}(b'{BUILD}/tests/assorted.cubin', b'{text}')"
        return ["env", f"LD_LIBRARY_PATH={libraries}", sys.executable, "-c", f"import ctypes, sys; {call}; sys.exit(int(sys.argv[1]))"]

    def write_json(self, name, content):
        draft = self.folder / "draft"
        draft.write_text(json.dumps(content))
        return draft.rename(self.folder / name)

    def scenario(self, **fates):
        """Sets what happens to the simulated GPUs, as gpu0=..., and returns the flag."""
        return f"--scenario {self.write_json('scenario.json', {name[3:]: fate for name, fate in fates.items()})}"

    def confine(self, *devices, set_up=":"):
        """Gives gpusoak a /dev of its own with these empty files, and takes the right to ignore permissions. Returns that folder."""
        folder = self.folder / "dev"
        folder.mkdir()
        for name in (*devices, "null", "urandom"):
            (folder / name).touch()
        script = f"{set_up}; for f in null urandom; do mount --bind /dev/$f {folder}/$f; done; mount --rbind {folder} /dev"
        self.binary = self.folder / "confined"
        self.binary.write_text(f"""#!/bin/sh\nexec unshare -rm sh -ec '{script}; exec setpriv --bounding-set=-all --inh-caps=-all "$0" "$@"' {BINARY} "$@"\n""")
        self.binary.chmod(0o755)
        if self.run("list --simulate 1").returncode != 0:
            pytest.skip("needs user and mount namespaces")
        return folder

    def use_fake_driver(self, **description):
        libraries = self.folder / "driver"
        if not libraries.exists():
            libraries.mkdir()
            for name in ("libnvidia-ml.so.1", "libcuda.so.1"):
                (libraries / name).symlink_to(BUILD / "tests/libfake_driver.so")
        self.environment["LD_LIBRARY_PATH"] = str(libraries)
        self.environment["FAKE_DRIVER"] = str(self.write_json("driver.json", description))


@pytest.fixture
def node():
    # Shorter than pytest's folders, since the reports that name it have to fit a terminal.
    with tempfile.TemporaryDirectory(prefix="gpusoak-") as folder, contextlib.ExitStack() as cleanup:
        yield Node(Path(folder), cleanup)


@pytest.fixture
def make(node):
    """Writes a capsule for simulated GPUs into the folder suite, and returns its file."""

    def make(flaw="none", title=None, architecture=90, size=4096):
        (node.folder / "suite").mkdir(mode=0o700, exist_ok=True)
        arguments = [node.folder / "suite", flaw, title or flaw, architecture, size]
        return Path(subprocess.check_output([BUILD / "tests/make_capsule", *map(str, arguments)], text=True))

    return make
