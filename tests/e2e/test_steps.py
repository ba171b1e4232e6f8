"""Whole steps, recorded by the real library on a stand-in for the driver, and finished and run on simulated GPUs."""

import json

import pytest


def record(node, flags, flaw="", command="capture", code=0):
    result = node.capture(f"--simulate 1 --json {flags}", *node.on_fake_cuda("run_steps", flaw), "0", command=command)
    assert result.returncode == code, result.stdout + result.stderr
    return json.loads(result.stdout)


def manifest(listing):
    (step,) = listing["recorded"]
    return json.loads(open(step["file"]).readlines()[2])


@pytest.mark.parametrize("step", ["profiler", "nvtx:train --launch 2", "'nvtx:in*'", "launches:5-8"])
def test_a_step_has_the_order_that_the_program_asked_for(node, step):
    listing = record(node, f"--output suite --step {step}")
    nodes = manifest(listing)["nodes"]
    assert listing["recorded"][0]["launch"] == "4 nodes on 2 streams" and not list(node.folder.glob("suite/draft*"))
    assert [sorted(each["after"]) for each in nodes] == [[], [0], [0], [1, 2]]
    assert [each["varies"] for each in nodes] == [False, False, True, False]
    assert [sum(output["bytes"] for output in each["outputs"]) for each in nodes] == [256] * 4
    assert [(each["offset"], each["bytes"]) for each in manifest(listing)["restored"]] == [(0, 256)]


def test_a_step_that_the_program_never_ends_is_kept_and_one_that_never_begins_is_no_success(node):
    assert len(manifest(record(node, "--output suite --step launches:13-99"))["nodes"]) == 5
    assert record(node, "--output suite --step nvtx:nothing", code=2)["recorded"] == []
    result = node.capture("--output suite --step launches:1-9", *node.on_fake_cuda("run_program"), "0")
    assert (result.returncode, result.stdout) == (2, "counted 4\n") and "Skipped the step: it uses managed memory" in result.stderr


def test_the_kernels_of_a_graph_are_recorded_singly(node):
    listing = record(node, "--output suite --match '3 x 32'")
    capsule = manifest(listing)
    assert capsule["kind"] == "launch" and capsule["title"].startswith("with_variables")
    assert sorted(buffer["before"] != buffer["after"] for buffer in capsule["buffers"]) == [False, True]


@pytest.mark.parametrize("flaw, step", [("", "profiler"), ("host_waits", "profiler"), ("", "graph")])
def test_a_right_step_is_clean_and_its_node_with_atomics_is_swept_by_itself(node, flaw, step):
    whole, single = record(node, f"--step {step}", flaw, "sweep")["capsules"]
    assert whole["outcome"] == "same" and "unwritten_poison" in [row["disturbance"] for row in whole["rows"]]
    assert single["title"].startswith("with_atomics")


def test_a_missing_wait_is_found_with_both_nodes(node):
    found = record(node, "--step profiler", "missing_wait", "sweep", 3)["capsules"][0]
    assert (found["needs"], found["missing_wait"]) == (["stream_order"], {"node": 2, "for": 1})
    assert "node 2 (onto_new_memory) wait for node 1 (with_variables)" in found["findings"][0]


@pytest.mark.parametrize("step", ["nvtx:train --launch 3", "graph"])
def test_a_read_of_what_an_earlier_kernel_left_unwritten_is_found_in_reused_memory(node, step):
    found = record(node, f"--step {step}", "unwritten", "sweep", 3)["capsules"][0]
    assert found["needs"] == ["unwritten_poison"] and "node 2 (onto_new_memory) depends" in found["findings"][0]


def test_only_a_right_step_qualifies_and_its_failure_names_the_node_and_the_sm(node):
    for flaw in ("", "missing_wait", "unwritten"):
        record(node, "--output suite --step profiler", flaw)
    (good,) = [each["kernel"] for each in node.json("qualify suite --simulate 2 --gpus 1", 0)["capsules"] if each["qualified"]]
    (listed,) = node.json(f"list --simulate 1 --capsules suite --kernels {good}", 0)["capsules"]
    assert (listed["nodes"], listed["varying_nodes"], listed["compared_share"]) == (4, 1, pytest.approx(0.75))
    line = f"--simulate 1 --capsules {node.folder}/suite --kernels {good}"
    assert node.json(f"check {line}", 0)["gpus"][0]["trials"] > 0
    report = node.json(f"burn-in {line} --duration 1s --inject fault=bitflip", 2)
    assert "is the first that differs" in report["reason"] and "test for longer" in report["reason"]
    assert report["gpus"][0]["incidents"][0]["mismatch"]["node"] in (1, 2, 4)
    node.run("clear --simulate 1 --gpus 0", 0)
    assert node.start(f"serve {line} --inject fault=bitflip,sm=9,rate=0.2").wait_for_verdict("fail", 90)["gpus"][0]["suspect_sms"] == [9]


def test_a_draft_waits_for_an_idle_gpu(node):
    busy = node.scenario(gpu0={"processes": ["python"]})
    assert "draft is kept" in record(node, f"--output suite --step graph {busy}", code=2)["problems"][0]
    assert [each["qualified"] for each in node.json("qualify suite --simulate 1", 0)["capsules"]] == [True]
    assert not list(node.folder.glob("suite/draft*"))
