"""Defects that need rare operands, compiled into test builds. The detector knows nothing of defect.cuh and row_defects.cuh."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import BINARY, BUILD, has_gpu

pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
DEFECTIVE_SM = 17
RARE_INPUT_SM = 100


@pytest.mark.parametrize("kernel", ["fp32", "integer", "wgmma_bf16"])
def test_a_burn_in_names_the_sm_and_replay_repeats_the_failure(node, kernel):
    if kernel in node.json("list --gpus 0", 0)["gpus"][0]["not_applicable"]:
        pytest.skip(f"this card lacks {kernel}")
    node.binary = BUILD / "tests/gpusoak_defective"
    run = node.start(f"burn-in --gpus 0 --memory 1GiB --json --duration 60s --kernels {kernel}")
    status = run.wait_for(lambda s: s["gpus"] and s["gpus"][0]["suspect_sms"], 59)
    code, output = run.finish(signal.SIGINT)
    report = json.loads(output)
    gpu = report["gpus"][0]
    incident = gpu["incidents"][0]
    print(f"{kernel}: named after {status['seconds']:.1f} s; {incident['text']}")
    assert (code, report["injected"], report["reason_code"]) == (1, False, "mismatch")
    assert (gpu["suspect_sms"], list(gpu["wrong_tiles_by_sm"]), incident["sms"]) == ([DEFECTIVE_SM], [str(DEFECTIVE_SM)], [DEFECTIVE_SM])

    again = node.json(f"replay {incident['id']} --trials 20", 1)
    assert again["diagnosis"]["suspect_sms"] == [DEFECTIVE_SM] or not incident["fresh"]
    node.binary = BINARY
    assert node.json(f"replay {incident['id']} --trials 20", 0)["failures"] == 0


@pytest.fixture
def defective_rows(node):
    """Each defective SM's instruction."""
    if "wgmma_bf16" in node.json("list --gpus 0", 0)["gpus"][0]["not_applicable"]:
        pytest.skip("needs a Hopper card")
    node.binary = BUILD / "tests/gpusoak_defective_rows"
    names = re.findall(r'"(.+)"', Path(__file__).with_name("row_defects.inc").read_text())
    return {6 * number + offset: name for number, name in enumerate(names) for offset in range(6)}


def test_a_default_burn_in_names_the_sms_of_defects_in_many_instructions_at_once(node, defective_rows):
    run = node.start("burn-in --gpus 0 --json --duration 5m")
    status = run.wait_for(lambda s: s["seconds"] > 298 or (s["gpus"] and len(set(s["gpus"][0]["suspect_sms"]) & set(defective_rows)) >= 0.9 * len(defective_rows)), 310)
    code, output = run.finish(signal.SIGINT)
    report = json.loads(output)
    gpu = report["gpus"][0]
    named = {sm: row["name"] for row in gpu["instructions"] for sm in row.get("suspect_sms", [])}
    print(f"{len(named)} of {len(defective_rows)} SMs in {len(set(named.values()))} instructions after {status['seconds']:.0f} s")
    print(f"not named: {[(sm, name) for sm, name in defective_rows.items() if sm not in named]}")
    print(f"exposure {gpu['exposure_seconds']:.0f} s; {gpu['incidents'][0]['text']}")
    assert (code, report["injected"], gpu["untested"]) == (1, False, [])
    assert named.items() <= {**defective_rows, RARE_INPUT_SM: "MUFU.EX2"}.items()
    assert set(named) == set(gpu["suspect_sms"]) and len(named) >= 0.9 * len(defective_rows)
    assert {lane % 32 for row in gpu["instructions"] for lane in row.get("wrong_lanes", [])} == {5}

    incident = next(each for each in gpu["incidents"] if each["operands"])
    assert node.json(f"replay {incident['id']} --trials 5", 1)["mismatch"]["operands"] == incident["operands"]
    node.binary = BINARY
    assert node.json(f"replay {incident['id']} --trials 5", 0)["failures"] == 0


def test_a_defect_that_needs_one_input_on_one_lane_is_found_within_a_lap(node, defective_rows):
    def laps(gpu):
        return next(row["laps"] for row in gpu["instructions"] if row["name"] == "MUFU.EX2")

    run = node.start("serve --gpus 0 --kernels approximate --idle-after 1s")
    status = run.wait_for(lambda s: s["gpus"] and (RARE_INPUT_SM in s["gpus"][0]["suspect_sms"] or laps(s["gpus"][0]) > 1), 400)
    gpu = status["gpus"][0]
    (incident,) = [each for each in gpu["incidents"] if each["sms"] == [RARE_INPUT_SM]]
    print(f"after {laps(gpu):.2f} laps and {status['seconds']:.0f} s: {incident['text']}")
    assert (incident["instruction"], incident["lane"], incident["operands"]) == ("MUFU.EX2", 2 * 32 + 5, ["0x3e9b1c47"])
