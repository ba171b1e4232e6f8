"""Fresh trials, on simulated GPUs."""

import json

import pytest
from harness import wait_until


def test_a_pass_says_how_rare_a_defect_it_would_have_seen(node):
    line = "burn-in --simulate 1 --duration 2s --kernels integer,wgmma_bf16,gemm_bf16,memory"
    checks = {check["kernel"]: check for check in node.json(line, 0)["gpus"][0]["kernels"]}
    for name in ("integer", "wgmma_bf16"):
        assert checks[name]["fresh_operations"] == pytest.approx(24 * checks[name]["fresh_operations_per_sm"])
        assert 3 < checks[name]["rarest_defect_seen"] * checks[name]["fresh_operations_per_sm"] < 3.2
    assert checks["gemm_bf16"]["fresh_operations"] > 0 == checks["memory"]["fresh_operations"]
    assert checks["gemm_bf16"]["rarest_defect_seen"] is checks["memory"]["rarest_defect_seen"] is None
    assert "would have seen a defect on one SM that spoils 1 in " in node.run(line, 0).stdout.replace("\n", " ")
    assert "would have seen" not in node.run(f"{line} --inject fault=bitflip", 1).stdout


def test_serve_keeps_counting_fresh_operations(node):
    daemon = node.start("serve --simulate 1 --kernels fp32")
    daemon.wait_for_verdict("pass")
    first = daemon.scrape().sum("fresh_operations_total", kernel="fp32")
    assert first > 0
    wait_until(lambda: daemon.scrape().sum("fresh_operations_total", kernel="fp32") > first)


def test_a_fresh_failure_is_an_ordinary_incident(node):
    fault = "--inject fault=stuck,gpu=0,sm=9"
    gpu = node.json(f"burn-in --simulate 2 --duration 2s --kernels wgmma_bf16 {fault}", 1)["gpus"][0]
    incident = gpu["incidents"][0]
    assert incident["fresh"] and "fresh data" in incident["text"]
    assert incident["sms"] == gpu["suspect_sms"] == [9]
    assert incident["second_opinions"] == {"asked": 1, "answered": 1, "same_wrong_bits": 0}

    again = node.json(f"replay {incident['id']} --simulate 1 --trials 5 {fault}", 1)
    assert (again["seed"], again["mismatch"]["fingerprint"]) == (incident["seed"], incident["mismatch"]["fingerprint"])
    assert node.json(f"replay {incident['id']} --simulate 1 --trials 5", 0)["failures"] == 0

    for change, message in [({"fresh": False, "variant": "sustained"}, "no cached trials"), ({"kernel": "memory", "variant": "patterns"}, "no fresh trials")]:
        (node.folder / "bad.json").write_text(json.dumps({**incident, **change}))
        assert message in node.run("replay bad.json --simulate 1", 64).stderr
