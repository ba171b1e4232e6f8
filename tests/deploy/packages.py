"""A release's files, and a way to install packages that leaves nothing on the machine."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--net", "--ipc", "--uts"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="installing a package takes root")


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr
    return result.stdout


def toolchain():
    """The folder of the release's toolchain, or None if the build used the system's."""
    found = re.search(r"^GPUSOAK_TOOLCHAIN:\w+=(.+)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found and Path(found[1])


def is_release():
    return (BUILD / "dist").exists()


def released(suffix):
    (file,) = (BUILD / "dist").glob("*" + suffix)
    return file


def installed(package, folder, script):
    """Installs a .deb or an .rpm into an overlay, in private namespaces, and gives what the script prints there."""
    return output(*NAMESPACES, HERE / "with-package", package, folder, script)
