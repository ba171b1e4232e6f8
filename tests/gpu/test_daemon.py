"""The whole product on a real GPU."""

import json
import signal
import time

import pytest
from harness import has_gpu, wait_until

pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
SMALL = "--gpus 0 --memory 1GiB"


def test_serve_passes_exports_real_rates_and_raises_no_xid(node):
    daemon = node.start("serve --gpus 0")
    status = daemon.wait_for(lambda s: s["verdict"] == "pass" and all(bug["trials"] for bug in s["gpus"][0]["reproducers"]), 60)
    gpu = status["gpus"][0]
    assert gpu["sms_covered"] == gpu["sms"] > 0
    daemon.wait_for(lambda s: s["gpus"][0]["phase"] == "sweep", 150)
    scrape = daemon.scrape()
    assert scrape.sum("failures_total") == scrape.sum("worker_restarts_total") == 0
    assert scrape.sum("xids_total") == scrape.sum("gpu_unwatched") == 0
    bug = {"kernel": "register_chain", "bug": "missing_barrier"}
    assert scrape.sum("reproducer_failures_total", blocks_per_sm=1, **bug) == 0
    assert scrape.sum("reproducer_failures_total", blocks_per_sm=2, **bug) > 0
    assert 0 < scrape.sum("reproducer_failure_ratio", **bug) < 1
    assert scrape.sum("fresh_operations_total", kernel="fp32") > 1e9
    assert len(scrape.values("exposure_seconds")) >= 6 and min(scrape.values("exposure_seconds")) > 1
    assert 10 < scrape.sum("temperature_celsius") < 110
    assert len(scrape.samples) < 600
    assert daemon.finish(signal.SIGTERM)[0] == 0


@pytest.mark.parametrize("fault", ["bitflip", "nan", "stuck", "dropped"])
def test_a_data_fault_fails_a_burn_in(node, fault):
    report = node.json(f"burn-in {SMALL} --duration 2s --kernels rmsd --inject fault={fault}", 1)
    assert report["injected"] and report["reason_code"] == "mismatch"
    assert report["gpus"][0]["incidents"][0]["mismatch"]["unwritten"] == (fault == "dropped")


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_fresh_worker_resumes_after(node, fault):
    run = node.start(f"burn-in {SMALL} --json --kernels fp32,rmsd --hang-timeout 1 --inject fault={fault},kernel=rmsd")
    wait_until(lambda: run.scrape().sum("worker_restarts_total", reason=fault) > 0)
    trials = run.scrape().sum("trials_total", kernel="fp32")
    wait_until(lambda: run.scrape().sum("trials_total", kernel="fp32") > trials)
    run.wait_for_verdict("fail")
    code, output = run.finish(signal.SIGINT)
    assert (code, json.loads(output)["reason_code"]) == (1, fault)


def test_a_faulting_reproducer_runs_only_on_request_and_blames_nobody(node):
    run = node.start(f"burn-in {SMALL} --json --duration 5s --kernels stencil --allow-faults")
    code, output = run.finish()
    gpu = json.loads(output)["gpus"][0]
    print(run.log)
    assert code == 0
    assert [(bug["trials"], bug["failures"]) for bug in gpu["reproducers"] if bug["bug"] == "out_of_bounds"] == [(1, 1)]
    assert any("Xid" in warning for warning in gpu["warnings"])


def test_less_memory_than_asked_for_is_no_pass(node):
    report = node.json("burn-in --gpus 0 --duration 3s --kernels memory --memory 1TiB", 2)
    assert "got only" in report["reason"]


def test_the_load_pauses_when_too_hot(node):
    report = node.json(f"burn-in {SMALL} --duration 2s --max-temperature 20", 2)
    assert report["gpus"][0]["state"] == "cooling" and report["gpus"][0]["trials"] == 0


def test_gpusoaks_own_kernels_heat_the_card(node):
    run = node.start(f"burn-in {SMALL} --exclude 'gemm_*,*:*' --duration 1m")

    def at_the_limit(status):
        readings = status["gpus"][0]["telemetry"]["readings"] if status["gpus"] else {}
        return readings and status["gpus"][0]["phase"] == "sustained" and readings["power_watts"] > 0.97 * readings["power_limit_watts"]

    gpu = run.wait_for(at_the_limit, 25)["gpus"][0]
    assert gpu["verdict"] == "pass" and gpu["voted_instead"] == []
    run.finish(signal.SIGINT)


def test_a_healthy_card_gets_no_health_warning_and_meets_its_own_baseline(node):
    line = "burn-in --gpus 0 --duration 16s --loopback --strict"
    report = node.json(line, 0)
    gpu = report["gpus"][0]
    print(gpu["readings_under_load"], gpu["warnings"], report["links"])
    assert gpu["vbios"] and gpu["ecc_mode"] and [link["state"] for link in report["links"]] == ["ok"]
    assert {"pcie_width", "max_sm_clock_hertz", "peak_fp32_operations_per_second"} <= gpu["readings_under_load"].keys()
    node.write_json("good.json", report)
    again = node.json(f"{line} --baseline good.json", 0)["gpus"][0]
    for first, second in zip(gpu["kernels"], again["kernels"]):
        for key in first.keys() & {"operations_per_second", "bytes_per_second"}:
            print(f"{first['kernel']}: {first[key]:.4g}, then {second[key] / first[key]:.3f} of that")


@pytest.mark.parametrize("fault", ["bitflip", "nan", "stuck", "dropped", "hang", "crash"])
def test_a_fault_on_a_link_is_caught(node, fault):
    # Each kind of data fault goes into both checks in selftest.
    kernel = "peer_copy" if fault in ("bitflip", "stuck", "hang") else "peer_access"
    line = f"check --gpus 0 --loopback --kernels 'peer_*' --hang-timeout 1 --inject fault={fault},link=0-0,kernel={kernel},rate=0.1"
    report = node.json(line, 2 if fault in ("hang", "crash") else 1)
    assert report["gpus"][0]["reason_code"] == "unresolved" and "link from GPU 0 to GPU 0" in report["reason"] and kernel in report["reason"]


def test_check_passes_alone_and_beside_a_daemon(node):
    def timed_check():
        start = time.monotonic()
        gpu = node.json("check --gpus 0", 0)["gpus"][0]
        print(f"check: {time.monotonic() - start:.2f} s, {gpu['memory_covered_bytes'] / 2**30:.0f} GiB")

    timed_check()
    daemon = node.start("serve --gpus 0 --loopback")
    daemon.wait_for(lambda status: status["links"] and status["links"][0]["state"] == "ok" and status["gpus"][0]["phase"] != "links")
    timed_check()
    assert daemon.scrape().sum("gpu_state_seconds_total", state="yielded") == 0


def test_selftest_catches_everything(node):
    start = time.monotonic()
    report = node.json("selftest --gpus 0", 0)
    print(f"selftest: {report['caught']} of {report['planted']} in {time.monotonic() - start:.1f} s")
    assert report["caught"] == report["planted"] > 0


# A trial of mma_bf16 at full speed takes a hundred times as long as one of the others.
@pytest.mark.parametrize("kernel, rate", [("rmsd", 0.0001), ("stencil", 0.0001), ("mma_bf16", 0.01)])
@pytest.mark.parametrize("sm", [0, 17, 39])
def test_a_rare_fault_on_one_sm_names_that_sm(node, kernel, rate, sm):
    run = node.start(f"burn-in {SMALL} --json --duration 60s --kernels {kernel} --inject fault=bitflip,sm={sm},rate={rate}")
    status = run.wait_for(lambda s: s["gpus"] and s["gpus"][0]["suspect_sms"], 59)
    code, output = run.finish(signal.SIGINT)
    gpu = json.loads(output)["gpus"][0]
    print(f"{kernel}, SM {sm}: named after {status['seconds']:.1f} s, {gpu['failures']} failures in {gpu['trials']} trials")
    assert (code, gpu["suspect_sms"], list(gpu["wrong_tiles_by_sm"])) == (1, [sm], [str(sm)])


def test_replay_measures_an_incidents_rate(node):
    fault = "--inject fault=bitflip,rate=0.01"
    incident = node.json(f"burn-in {SMALL} --duration 2s --kernels rmsd {fault}", 1)["gpus"][0]["incidents"][0]["id"]
    again = node.json(f"replay {incident} --trials 20000 --seed 1 {fault}", 1)
    assert again["lower_bound"] < 0.0125 and again["upper_bound"] > 0.008
    assert node.json(f"replay {incident} --trials 20000", 0)["failures"] == 0


def sweep(node, subject):
    result = node.json(f"sweep {subject} --gpus 0", 0)
    print(subject, *result["findings"], sep="\n  ")
    return result


def test_sweep_finds_that_the_missing_barrier_needs_a_second_resident_block(node):
    result = sweep(node, "register_chain:missing_barrier")
    assert result["needs"][0] == "more_than_one_block_per_sm"
    # A small block alone leaves its SM mostly waiting. A ratio near 1 would mean that something else was timed.
    smallest, *_, largest = result["one_block_costs"]
    assert smallest["block"] <= 128 and smallest["slowdown"] > 1.3
    assert smallest["slowdown"] > largest["slowdown"] == result["one_block_slowdown"] > 1


def test_sweep_finds_that_shared_scratch_needs_a_second_warp(node):
    assert sweep(node, "romberg:shared_scratch")["needs"] == ["more_than_one_warp"]


def test_sweep_finds_that_stale_shared_needs_a_second_block_and_poison(node):
    result = sweep(node, "rmsd:stale_shared")
    assert result["needs"] == ["more_than_one_block"]
    assert result["without_poison"]["trials"] > 0 == result["without_poison"]["failures"]
