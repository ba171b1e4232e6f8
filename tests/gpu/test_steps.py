"""Whole steps of ordinary programs on a real GPU, and the search for an SM behind a real fence."""

import importlib.util
import json
import sys
import time
from pathlib import Path

import pytest
from harness import BUILD, has_gpu

pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
needs_torch = pytest.mark.skipif(has_gpu() and not importlib.util.find_spec("torch"), reason="needs a GPU with PyTorch")
TWO_STREAMS = BUILD / "tests/programs/two_streams"
TORCH = (sys.executable, Path(__file__).parent.parent / "programs/torch_steps.py")


def sweep(node, step, code, *program):
    result = node.capture(f"--gpus 0 --json --step {step}", *program, command="sweep")
    assert result.returncode == code, result.stdout + result.stderr
    return json.loads(result.stdout)["capsules"]


@pytest.mark.parametrize("step, words", [("profiler", []), ("graph", ["graph"])])
def test_a_right_step_is_clean(node, step, words):
    whole, sums = sweep(node, step, 0, TWO_STREAMS, "none", *words)
    assert (whole["launch"], whole["outcome"], sums["outcome"]) == ("26 nodes on 2 streams", "same", "rounding")
    assert {"stream_order", "unwritten_poison"} <= {row["disturbance"] for row in whole["rows"]}


def test_a_missing_wait_is_found(node):
    found = sweep(node, "launches:2-24", 3, TWO_STREAMS, "missing_wait")[0]
    assert "(consume) wait for node 1 (produce)" in found["findings"][0], found


def test_an_unwritten_read_across_kernels_is_found(node):
    found = sweep(node, "graph", 3, TWO_STREAMS, "unwritten", "graph")[0]
    assert found["needs"] == ["unwritten_poison"] and "(consume) depends" in found["findings"][0], found


@needs_torch
@pytest.mark.parametrize(
    "step, flaw, needs",
    [
        ("nvtx:step --launch 3", "none", []),
        ("nvtx:step --launch 3", "unwritten", ["unwritten_poison"]),
        ("graph", "unwritten", ["unwritten_poison"]),
        ("graph", "missing_wait", ["stream_order"]),
    ],
)
def test_the_same_holds_under_pytorchs_allocator(node, step, flaw, needs):
    found = sweep(node, step, 3 if needs else 0, *TORCH, flaw)[0]
    assert found["needs"] == needs, found


def wait_for_sm(node, flags):
    start = time.monotonic()
    run = node.start(f"burn-in --gpus 0 --duration 60s {flags}")
    (gpu,) = run.wait_for(lambda status: status["verdict"] == "fail" and status["gpus"][0]["suspect_sms"], 60)["gpus"]
    print(f"named after {time.monotonic() - start:.1f} s:", gpu["reason"], gpu["incidents"][0]["diagnosis"]["text"])
    assert gpu["suspect_sms"] == [17]
    return gpu


def test_a_defect_that_begins_after_the_recording_is_traced_to_its_node_and_its_sm(node):
    worn_at = time.monotonic() + 11
    assert node.capture("--step profiler --output suite", TWO_STREAMS, "10").returncode == 0
    node.run("qualify suite --gpus 0", 0)
    time.sleep(max(0, worn_at - time.monotonic()))
    gpu = wait_for_sm(node, f"--capsules {node.folder}/suite --kernels 'capsule_*'")
    assert "node 22 (wear_out) is the first" in gpu["reason"]


def test_the_librarys_sm_is_found(node):
    wait_for_sm(node, "--kernels gemm_bf16 --inject fault=bitflip,sm=17,rate=0.05")
