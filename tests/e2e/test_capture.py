"""capture, with the real library inside a program that has a stand-in for the driver and for CUPTI."""

import json
import signal
import stat
import subprocess

import pytest
from harness import wait_until


@pytest.fixture
def program(node):
    return node.on_fake_cuda("run_program")


def manifest(file):
    return json.loads(open(file).readlines()[2])


def test_the_program_keeps_its_output_and_status_and_the_listing_says_what_was_skipped(node, program):
    result = node.capture("--output out/capsules --max-size 2MiB", *program, "7")
    assert (result.returncode, result.stdout) == (7, "counted 4\n")
    listing = " ".join(result.stderr.split())
    assert listing.count("with_variables_") == 2 and "2 x 32 threads" in listing and "Recorded 2 capsules" in listing
    for why in ("managed memory", "host's memory", "several GPUs", "limit of 2 MiB", "texture"):
        assert why in listing
    assert all(stat.S_IMODE(path.stat().st_mode) in (0o600, 0o700) for path in [node.folder / "out", *(node.folder / "out").rglob("*")])


def test_a_capsule_has_the_variables_what_pointers_lead_to_and_what_was_never_written(node, program):
    listing = json.loads(node.capture("--output out --match 'with_var*(float const' --json", *program, "0").stdout)
    assert listing["skipped"] == [] and listing["recorded"][0]["title"] == "with_variables(float const*, float*)"
    first, second = (manifest(entry["file"]) for entry in listing["recorded"])
    buffers = {buffer["before"]["bytes"]: buffer for buffer in first["buffers"]}
    assert set(buffers) == {1000, 64, 300_000, 4} and buffers[4]["variable"] == "factor"
    assert [size for size, buffer in buffers.items() if buffer["before"] != buffer["after"]] == [1000]
    assert buffers[64]["unwritten"] == [{"offset": 8, "bytes": 56}] and buffers[1000]["unwritten"] == [{"offset": 0, "bytes": 1000}]
    assert {"argument": 1, "address": buffers[1000]["address"] + 8} in first["nodes"][0]["pointers"]
    assert [buffer["unwritten"] for buffer in second["buffers"] if buffer["before"]["bytes"] == 1000] == [[]]


def test_the_nth_launch_is_recorded(node, program):
    listing = json.loads(node.capture("--output out --launch 3 --json", *program, "0").stdout)
    assert [entry["launch"] for entry in listing["recorded"]] == ["1 x 32 threads"]


def test_sweep_records_and_sweeps_in_one_command(node, program):
    result = node.capture("--simulate 1 --match with_variables --json", *program, "0", command="sweep")
    assert result.returncode == 0 and "counted 4" in result.stderr
    assert [capsule["outcome"] for capsule in json.loads(result.stdout)["capsules"]] == ["same", "same"]
    assert node.capture("--simulate 1 --match nothing", *program, "0", command="sweep").returncode == 2


def test_a_program_that_runs_on_is_ended_once_enough_is_recorded(node, program):
    endless = ["sh", "-c", '"$@"; exec sleep 600', "sh", *program, "0"]
    result = node.capture("--simulate 1 --match with_variables --stop-after 1 --json", *endless, command="sweep")
    assert result.returncode == 0 and len(json.loads(result.stdout)["capsules"]) == 1 and "counted" not in result.stderr


def test_without_cupti_the_program_still_runs_and_the_way_to_get_it_is_given(node, program):
    result = node.capture("--output out --cupti .", *program, "0")
    assert (result.returncode, result.stdout) == (2, "counted 4\n") and "cuda-cupti" in result.stderr


def test_a_signal_reaches_the_program_and_its_status_comes_back(node):
    line = [node.binary, "capture", "--output", "out", "--", "sh", "-c", "touch started; exec sleep 20"]
    with subprocess.Popen(line, cwd=node.folder, stderr=subprocess.DEVNULL) as process:
        wait_until((node.folder / "started").exists)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "flags, words, complaint",
    [
        ("", ["true"], "needs --output"),
        ("--output out", [], "-- PROGRAM"),
        ("--output out true", [], "put -- before"),
        ("--output out", ["no-such-program"], "can't run no-such-program"),
        ("--output /proc/x", ["true"], "can't write"),
        ("--output out --max-size 50%", ["true"], "up to 32GiB"),
        ("--output out --step nvtx:", ["true"], "nvtx:NAME"),
        ("--output out --step launches:9-3", ["true"], "from 9"),
        ("--output out --step profiler --match x", ["true"], "can only choose a graph"),
    ],
)
def test_bad_arguments_are_named(node, flags, words, complaint):
    result = node.capture(flags, *words)
    assert result.returncode == 64 and complaint in result.stderr
