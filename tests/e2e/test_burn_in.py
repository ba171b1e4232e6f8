"""Verdicts and exit codes."""

import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest
from harness import BINARY, wait_until

QUICK = "--kernels rmsd,stencil --duration 2s"


def verdicts(report):
    return [gpu["reason_code"] or gpu["verdict"] for gpu in report["gpus"]]


def test_a_healthy_node_passes_every_check(node):
    report = node.json("burn-in --simulate 2 --duration 5s", 0)
    assert (report["format"], report["verdict"], report["simulated"], report["injected"]) == (1, "pass", True, False)
    assert {"host", "started", "ended", "version", "driver"} <= report.keys()
    assert report["selected_kernels"] == [kernel["kernel"] for kernel in node.json("list", 0)["kernels"]]
    for gpu in report["gpus"]:
        assert gpu["uuid"].startswith("SIM-") and gpu["serial"] and gpu["pci"] and gpu["last_pass"]
        assert gpu["sms_covered"] == 24 and gpu["reproducers"] == gpu["incidents"] == []
        assert [check["kernel"] for check in gpu["kernels"]] + ["peer_copy", "peer_access"] == [name for name in report["selected_kernels"] if name not in gpu["not_applicable"]]
        assert all(check["trials"] > 0 == check["failures"] and 0 < check["failure_ratio_upper_bound"] < 1 for check in gpu["kernels"])


def test_one_faulty_gpu_of_eight_is_named_alone(node):
    result = node.run(f"burn-in --simulate 8 {QUICK} --inject fault=bitflip,gpu=5", 1)
    assert result.stdout.startswith("FAIL [SIMULATED, INJECTED]: GPU 5 of 8")
    assert re.findall(r"^(\d) +(\w+) +stopped", result.stdout, re.M) == [(str(i), "FAIL" if i == 5 else "pass") for i in range(8)]
    assert set(re.findall(r"error .*?GPU (\d)", result.stderr)) == {"5"}


@pytest.mark.parametrize("fault", ["bitflip", "nan", "stuck", "dropped", "crash"])
def test_each_fault_fails_its_gpu(node, fault):
    report = node.json(f"burn-in --simulate 2 {QUICK} --inject fault={fault},gpu=1", 1)
    assert verdicts(report) == ["pass", "crash" if fault == "crash" else "mismatch"]


def test_a_hang_holds_up_nothing_else(node):
    start = time.monotonic()
    run = node.start("burn-in --simulate 2 --kernels rmsd --duration 6s --hang-timeout 1 --json --inject fault=hang,gpu=0")
    wait_until(lambda: run.scrape().sum("gpu_inconclusive", gpu=0, reason="hung"))
    trials = run.scrape().sum("trials_total", gpu=1)
    wait_until(lambda: run.scrape().sum("worker_restarts_total", gpu=0, reason="hang") >= 2)
    assert run.scrape().sum("trials_total", gpu=1) > trials
    code, output = run.finish()
    assert (code, verdicts(json.loads(output))) == (1, ["hang", "pass"])
    assert json.loads(output)["seconds"] < 6.5 and time.monotonic() - start < 20


def test_a_gpu_that_cannot_start_is_no_pass(node):
    report = node.json(f"burn-in --simulate 2 {QUICK} {node.scenario(gpu1={'start_error': 'out of memory'})}", 2)
    assert verdicts(report) == ["pass", "unavailable"] and "out of memory" in report["reason"]


def test_a_failure_outranks_an_inconclusive_gpu(node):
    node.run(f"burn-in --simulate 2 {QUICK} --inject fault=nan,gpu=0 {node.scenario(gpu1={'start_error': 'no'})}", 1)


def test_too_few_gpus_is_no_pass(node):
    report = node.json(f"burn-in --simulate 2 --expect-gpus 3 {QUICK}", 2)
    assert (report["reason_code"], verdicts(report)) == ("missing", ["pass", "pass"])


def test_hidden_gpus_do_not_count_as_expected_ones(node):
    node.environment["CUDA_VISIBLE_DEVICES"] = "0"
    assert "hides 1 more" in node.json(f"burn-in --simulate 2 --expect-gpus 2 {QUICK}", 2)["reason"]


def test_a_selected_gpu_that_is_not_there_is_missing(node):
    assert node.json("burn-in --simulate 2 --gpus 2", 2)["reason_code"] == "missing"


def test_no_trial_is_no_pass(node):
    assert node.json("burn-in --simulate 1 --duration 0.01s", 2)["verdict"] == "inconclusive"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_is_no_pass_and_the_report_still_comes(node, stop):
    # The tests themselves may run under nohup, which gpusoak would respect.
    node.cleanup.callback(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL))
    run = node.start("burn-in --simulate 2 --kernels rmsd --json")
    run.wait_for_verdict("pass")
    os.killpg(run.pid, stop)
    code, output = run.finish()
    report = json.loads(output)
    assert (code, verdicts(report)) == (2, ["untested"] * 2) and "interrupted" in report["reason"]


def test_a_killed_run_leaves_no_earlier_report_in_place(node):
    page = node.folder / "page.html"
    page.write_text("PASS")
    run = node.start(f"burn-in --simulate 1 --kernels rmsd --html {page}")
    run.finish(signal.SIGKILL)
    assert not page.exists()


@pytest.mark.parametrize(("fault", "code"), [("", 70), ("--inject fault=nan", 1)])
def test_a_report_that_cannot_be_printed_is_no_pass(node, fault, code):
    with open("/dev/full", "w") as full:
        command = [BINARY, *node.arguments(f"burn-in --simulate 1 --kernels rmsd --duration 1s {fault}")]
        assert subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL).returncode == code


@pytest.mark.parametrize("what", ["--simulate 1 --kernels rmsd", "--simulate 2 --kernels peer_copy"])
def test_time_in_which_a_worker_stood_still_is_not_time_under_test(node, what):
    run = node.start(f"burn-in {what} --duration 8s --json")
    run.wait_for_verdict("pass")
    (worker,) = run.children("worker")
    os.kill(worker, signal.SIGSTOP)
    time.sleep(5)
    os.kill(worker, signal.SIGCONT)
    code, output = run.finish()
    assert code == 2 and "it was not under test for" in json.loads(output)["reason"]


def test_a_gpu_that_a_job_uses_is_left_alone(node):
    report = node.json(f"burn-in --simulate 2 {QUICK} {node.scenario(gpu0={'processes': ['python']})}", 2)
    assert verdicts(report) == ["busy", "pass"] and report["gpus"][0]["trials"] == 0


def test_less_memory_than_asked_for_is_no_pass(node):
    assert "got only 16.0 GiB of the 20.0 GiB" in node.json("burn-in --simulate 1 --kernels memory --duration 1s --memory 20GiB", 2)["reason"]


def test_the_same_wrong_bits_on_every_gpu_point_to_software(node):
    assert verdicts(node.json(f"burn-in --simulate 3 {QUICK} --inject fault=stuck", 2)) == ["software_suspected"] * 3


def test_different_wrong_bits_on_every_gpu_do_not(node):
    assert verdicts(node.json(f"burn-in --simulate 3 {QUICK} --inject fault=bitflip", 1)) == ["mismatch"] * 3


def on_a_terminal(node, line, **variables):
    screen, terminal = pty.openpty()
    environment = {key: value for key, value in node.environment.items() if key != "NO_COLOR"} | {"TERM": "xterm"} | variables
    process = subprocess.Popen([BINARY, *node.arguments(line)], stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    shown = subprocess.run(["cat"], stdin=screen, capture_output=True).stdout.decode()
    assert process.wait() == 0
    return shown


def test_progress_is_live_and_in_colour_on_a_terminal_and_plain_elsewhere(node):
    line = "burn-in --simulate 2 --kernels rmsd --duration 6s"
    plain = node.run(line, 0)
    assert "\x1b" not in plain.stderr + plain.stdout and re.search(r"5s of 6s: GPU 1 .* trials", plain.stderr)

    shown = on_a_terminal(node, line.replace("6s", "2s"))
    assert shown.count("\x1b[4A") >= 3 and "\x1b[1;32mPASS" in shown.rpartition("\x1b[J")[2]
    assert re.search(r"GPU +Result +Phase +Trials +Failures", shown)
    assert not re.search(r"\x1b\[[0-9;]*m", on_a_terminal(node, line.replace("6s", "1s"), NO_COLOR="1"))
