"""Ordinary CUDA programs, recorded and swept on a real GPU. They need CUPTI and the Sanitizer API."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, has_gpu

pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
PROGRAMS = BUILD / "tests/programs"


def run(node, *words):
    return subprocess.run([node.binary, *words], capture_output=True, text=True, cwd=node.folder, timeout=300)


def sweep(node, program, code=3):
    result = run(node, "sweep", "--gpus", "0", "--json", "--", PROGRAMS / program)
    assert result.returncode == code, result.stdout + result.stderr
    return {capsule["title"].partition("(")[0]: capsule for capsule in json.loads(result.stdout)["capsules"]}


def source_of(instruction):
    file, _, line = instruction["source"].partition(":")
    return (Path(__file__).parent.parent / "programs" / file).read_text().splitlines()[int(line) - 1]


def test_a_missing_barrier_needs_two_blocks_per_sm_or_a_delay(node):
    found = sweep(node, "missing_barrier")["diffuse"]
    assert {"resident_blocks", "delays"} <= set(found["needs"]), found
    assert found["rows"][1]["differences"][0]["buffer"] == "the buffer of argument 2"
    assert all("edge[" in source_of(instruction) for instruction in found["instructions"]) and found["instructions"]


def test_a_read_of_unwritten_shared_memory_needs_poison(node):
    found = sweep(node, "stale_shared")["sum_rows"]
    assert "shared_poison" in found["needs"] and "delays" not in found["needs"], found


def test_a_race_between_blocks_needs_them_to_start_apart(node):
    found = sweep(node, "block_race")["smooth_in_place"]
    assert "other_sms" in found["needs"] and "shared_poison" not in found["needs"], found


def test_kernels_with_no_race_are_told_apart(node):
    assert {title: (capsule["outcome"], capsule["needs"]) for title, capsule in sweep(node, "assorted").items()} == {
        "with_variables": ("same", []),
        "through_pointers": ("same", []),
        "with_atomics": ("rounding", []),
        "onto_new_memory": ("differs", ["unwritten_poison"]),
        "in_a_graph": ("same", []),
    }


def test_the_order_of_atomics_is_told_from_a_race_as_small_as_rounding(node):
    found = sweep(node, "atomics")
    outcomes = {"histogram": "same", "weighted_histogram": "rounding", "list": "reordered", "sum_with_race": "differs"}
    assert {title: capsule["outcome"] for title, capsule in found.items()} == outcomes, found
    race = found["sum_with_race"]
    assert race["needs"] == ["racing_loads"] and all(row["only_rounding"] for row in race["rows"] if row["failures"]), race
    assert any("neighbour =" in source_of(instruction) for instruction in race["instructions"]), race


def test_sums_in_shared_memory_are_told_from_a_store_that_races_with_them(node):
    found = sweep(node, "shared_sums")
    assert {title: capsule["outcome"] for title, capsule in found.items()} == {
        "float_sums": "rounding",
        "double_sums": "rounding",
        "histogram_by_block": "rounding",
        "sum_under_lock": "rounding",
        "sum_behind_other_barrier": "undecided",
        "sum_cleared_late": "differs",
        "sum_read_early": "undecided",
    }, found
    race = found["sum_cleared_late"]
    assert race["needs"][0] == "racing_stores", race
    assert ["a barrier is missing" in source_of(instruction) for instruction in race["instructions"]] == [True], race


def test_a_recorded_program_is_unchanged_and_its_capsules_pass_and_catch_a_fault(node):
    result = run(node, "capture", "--output", "suite", "--match", "with_variables", "--match", "through", "--match", "on_", "--", PROGRAMS / "assorted", "3")
    assert (result.returncode, result.stdout) == (3, subprocess.run([PROGRAMS / "assorted"], capture_output=True, text=True).stdout)
    assert "managed memory" in " ".join(result.stderr.split()) and "host's memory" in " ".join(result.stderr.split())
    assert [capsule["qualified"] for capsule in node.json("qualify suite --gpus 0", 0)["capsules"]] == [True, True]
    soak = "burn-in --gpus 0 --capsules suite --kernels 'capsule_*' --duration 3s"
    assert all(check["trials"] > 100 for check in node.json(soak, 0)["gpus"][0]["kernels"])
    report = node.json(f"{soak} --inject fault=bitflip,rate=0.01", 2)
    assert report["reason_code"] == "unresolved" and report["gpus"][0]["failures"] == report["gpus"][0]["faults_planted"] > 0


def test_one_worker_runs_many_capsules_whose_addresses_overlap(node):
    assert run(node, "capture", "--output", "suite", "--", PROGRAMS / "many_buffers").returncode == 0
    daemon = node.start(f"burn-in --gpus 0 --capsules {node.folder}/suite --kernels 'capsule_*'")
    status = daemon.wait_for(lambda s: s["gpus"] and sum(capsule["trials"] > 0 for capsule in s["gpus"][0]["reproducers"]) == 24, 60)
    assert [capsule["failures"] for capsule in status["gpus"][0]["reproducers"]] == [0] * 24
