"""Which GPU architectures a build is for, and which compiler it takes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ALL = "75-real;80-real;86-real;89-real;90-real;100-real;120-real"


def architectures(folder, local, listing):
    tool = folder / "nvidia-smi"
    tool.write_text(f"#!/bin/sh\nprintf '{listing}'\n")
    tool.chmod(0o755)
    settings = ["-Dchosen_architectures=ON", f"-DCMAKE_CUDA_ARCHITECTURES={ALL}", f"-DGPUSOAK_LOCAL_GPUS={local}"]
    environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
    result = subprocess.run(["cmake", *settings, "-P", ROOT / "cmake/Architectures.cmake"], env=environment, capture_output=True, text=True, check=True)
    return [int(number) for number in re.findall(r"(\d+)a?-real", result.stdout)]


@pytest.mark.parametrize(
    ("listing", "expected"),
    [("9.0\\n9.0\\n", [90]), ("12.0\\n8.0\\n", [80, 120]), ("8.7\\n", [86]), ("10.3\\n", [100]), ("6.1\\n7.5\\n", [75])],
)
def test_a_local_build_is_for_the_gpus_that_are_present(tmp_path, listing, expected):
    assert architectures(tmp_path, "ON", listing) == expected


def test_without_a_gpu_it_is_for_one_architecture_unless_a_driver_is_silent(tmp_path):
    assert len(architectures(tmp_path, "ON", "No devices were found\\n")) == (7 if Path("/dev/nvidiactl").exists() else 1)


def test_hopper_gets_the_code_that_has_wgmma():
    for chosen in ("90", "80-real;90-real", "native"):
        settings = ["-Dchosen_architectures=ON", f"-DCMAKE_CUDA_ARCHITECTURES={chosen}", "-DCMAKE_CUDA_ARCHITECTURES_NATIVE=90-real"]
        assert subprocess.check_output(["cmake", *settings, "-P", ROOT / "cmake/Architectures.cmake"], text=True).endswith("90a-real\n")


def test_any_other_build_is_for_all(tmp_path):
    assert len(architectures(tmp_path, "OFF", "9.0\\n")) == 7


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("driver", "capability", "offered", "expected", "reason"),
    [
        ("580.65.06", "9.0", ["13.0", "12.9"], "13.0", ""),
        ("535.104.05", "9.0", ["13.0", "12.9"], "12.9", "CUDA 13 needs driver 580, and this is 535"),
        ("535.104.05", "8.7", ["11.8", "12.0", "12.4"], "12.4", "needs CUDA 12.4"),
        ("580.65.06", "7.0", ["13.0", "12.9"], "12.9", "compute capability 7.0"),
        ("580.65.06", "10.3", ["12.4", "13.0"], "13.0", "compute capability 10.3"),
        ("No devices were found", "No devices were found", ["13.0"], "13.0", ""),
        ("550.54.14", "9.0", ["13.0"], "", "driver 580"),
    ],
)
def test_an_nvcc_that_does_not_suit_the_machine_is_passed_over(tmp_path, driver, capability, offered, expected, reason):
    codes = {"11.8": "70 80 90", "12.0": "70 80 90", "12.4": "70 80 90", "12.9": "70 80 90 100", "13.0": "75 80 90 100"}
    program(tmp_path / "nvidia-smi", f'case $1 in *driver_version) echo "{driver}";; *) echo "{capability}";; esac')
    for version in offered:
        program(tmp_path / version, f'case $1 in --version) echo "release {version}, V{version}.1";; *) printf "sm_%s\\n" {codes[version]};; esac')
    command = [ROOT / "deploy/find-nvcc", "", *(tmp_path / version for version in offered)]
    result = subprocess.run(command, env={"PATH": f"{tmp_path}:{os.defpath}"}, capture_output=True, text=True, check=False)
    assert (result.returncode, Path(result.stdout.strip()).name) == (0 if expected else 1, expected)
    assert reason in result.stderr and bool(reason) == bool(result.stderr)


@pytest.mark.skipif(os.geteuid() != 0, reason="passing for another system takes root")
def test_on_another_system_run_says_what_to_install_and_never_calls_apt(tmp_path):
    (tmp_path / "os-release").write_text('ID="rocky"\nVERSION_ID="8.10"\n')
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("bash", "cat", "dirname", "mount", "readlink", "sed", "sh", "uname", "unshare"):
        (tools / name).symlink_to(shutil.which(name))
    command = ["unshare", "--mount", "sh", "-c", 'mount --bind "$HOME/os-release" /etc/os-release && exec "$0" list', ROOT / "run"]
    result = subprocess.run(command, env={"PATH": str(tools), "HOME": str(tmp_path)}, capture_output=True, text=True, check=False)
    (sentence,) = result.stderr.splitlines()
    assert result.returncode == 70 and sentence.startswith("Install micromamba")
