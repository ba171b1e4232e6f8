"""The daemon: its metrics, its processes and its telemetry."""

import os
import signal
import subprocess
import time

import pytest
from harness import is_alive, wait_until

SERVE = "serve --simulate 2 --kernels rmsd,stencil"


def test_the_first_scrape_is_whole_and_well_formed(node):
    daemon = node.start(f"serve --simulate 2 --inject fault=nan,gpu=1 {node.scenario(gpu0={'start_error': 'no'})}")
    first = daemon.scrape()
    assert first.values("trials_total", gpu=0) == [0] * len(daemon.status()["gpus"][0]["kernels"])
    assert first.values("failure_ratio", gpu=0) == first.values("temperature_celsius") == []
    daemon.wait_for_verdict("fail")
    scrape = daemon.scrape()
    lint = subprocess.run(["promtool", "check", "metrics"], input=scrape.text, text=True, capture_output=True)
    assert lint.returncode == 0, lint.stderr
    assert all({"gpu", "UUID"} <= labels.keys() for name, labels, _ in scrape.samples if name != "build_info")
    assert len(scrape.samples) < 2 * 500
    assert scrape.values("gpu_failed") in ([0, 1], [1, 0]) and scrape.sum("gpu_failed", gpu=1) == 1
    assert scrape.sum("gpu_inconclusive", gpu=0) == scrape.sum("gpu_inconclusive", gpu=0, reason="unavailable") == 1
    assert scrape.sum("gpu_info", simulated="true", injected="true") == 2 == 2 * scrape.sum("gpu_info", serial="SIM000001")
    assert scrape.sum("last_trial_timestamp_seconds", gpu=1) == pytest.approx(time.time(), abs=30)


def test_prometheus_scrapes_it(node, tmp_path):
    daemon = node.start(SERVE)
    target = {"job_name": "gpusoak", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{daemon.port}"]}]}
    config = node.write_json("prometheus.yml", {"scrape_configs": [target]})
    address = "127.0.0.1:19489"
    command = ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/tsdb", f"--web.listen-address={address}"]
    server = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    node.cleanup.callback(server.wait)
    node.cleanup.callback(server.kill)
    query = ["promtool", "query", "instant", f"http://{address}", "count(rate(gpusoak_trials_total[1m]) > 0)"]
    assert wait_until(lambda: "=> 4 @" in subprocess.run(query, capture_output=True, text=True).stdout, 60, 0.5)


def test_status_gives_the_verdict_as_its_exit_code(node):
    assert node.run("status", 2).stdout.startswith("INCONCLUSIVE: no daemon")
    daemon = node.start(f"{SERVE} --inject fault=bitflip,gpu=1")
    daemon.wait_for(lambda s: [g["verdict"] for g in s["gpus"]] == ["pass", "fail"])
    assert len(node.run("status", 1).stdout.splitlines()[0]) <= 80
    assert len(node.json("status --gpus 0", 0)["gpus"]) == 1
    daemon.finish(signal.SIGKILL)
    assert node.run("status", 1).stdout.startswith("FAIL [SIMULATED, INJECTED]: GPU 1: mismatch; GPU 0: unavailable")
    assert all(gpu["last_tested"] for gpu in node.json("status", 1)["gpus"] if gpu["trials"])
    node.run("status --gpus 0", 2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(node, stop):
    daemon = node.start(SERVE)
    daemon.wait_for_verdict("pass")
    children = daemon.children()
    assert len(children) == 3
    assert daemon.finish(stop)[0] == 0
    wait_until(lambda: not any(map(is_alive, children)))
    node.run("status", 2)


def test_a_minute_of_standing_still_blames_nobody(node):
    daemon = node.start(f"{SERVE} --hang-timeout 1")
    daemon.wait_for_verdict("pass")
    os.killpg(daemon.pid, signal.SIGSTOP)
    time.sleep(60)
    os.killpg(daemon.pid, signal.SIGCONT)
    trials = daemon.scrape().sum("trials_total")
    time.sleep(2)
    scrape = daemon.scrape()
    assert scrape.sum("trials_total") > trials and scrape.sum("worker_restarts_total") == 0
    assert daemon.status()["verdict"] == "pass"


def test_a_worker_that_is_stopped_or_killed_from_outside_is_not_blamed(node):
    daemon = node.start("serve --simulate 1 --kernels rmsd --hang-timeout 1")
    daemon.wait_for_verdict("pass")
    (worker,) = daemon.children("worker")
    os.kill(worker, signal.SIGSTOP)
    time.sleep(3)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: daemon.scrape().sum("worker_restarts_total", reason="killed") == 1)
    trials = daemon.scrape().sum("trials_total")
    wait_until(lambda: daemon.scrape().sum("trials_total") > trials)
    assert daemon.status()["verdict"] == "pass" and daemon.scrape().sum("worker_restarts_total") == 1


def test_restarts_back_off(node):
    daemon = node.start("serve --simulate 1 --kernels rmsd --inject fault=crash")
    wait_until(lambda: daemon.scrape().sum("worker_restarts_total", reason="crash") == 4)
    assert daemon.status()["seconds"] >= 0.5 + 1


def test_a_card_that_has_failed_or_awaits_a_reset_is_to_be_drained(node):
    daemon = node.start(f"serve --simulate 4 --kernels rmsd {node.scenario()}")
    daemon.wait_for_verdict("pass")
    node.scenario(gpu0={"xids": [48]}, gpu1={"xids": [62]}, gpu2={"readings": {"row_remap_pending": 1}})
    status = daemon.wait_for(lambda s: [gpu["drain"] for gpu in s["gpus"]] == [True, True, True, False])
    assert [gpu["verdict"] for gpu in status["gpus"]] == ["fail", "inconclusive", "inconclusive", "pass"]
    assert [daemon.scrape().sum("drain", gpu=index) for index in range(4)] == [1, 1, 1, 0]


def test_a_second_daemon_is_refused(node):
    daemon = node.start(SERVE)
    assert "another gpusoak is using the state" in node.run(f"{SERVE} --listen 127.0.0.1:0", 2).stderr
    node.state = node.folder / "other"
    assert "Address already in use" in node.run(f"{SERVE} --listen 127.0.0.1:{daemon.port}", 2).stderr
    daemon.wait_for_verdict("pass")


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"xids": [48]}, "xid"),
        ({"xids": [79]}, "lost"),
        ({"xids": [143]}, "needs_reset"),
        ({"readings": {"ecc_uncorrectable_errors_total": 4}}, "ecc"),
        ({"readings": {"row_remap_failed": 1}}, "remap_failed"),
        ({"readings": {"row_remap_pending": 1}}, "remap_pending"),
    ],
)
def test_the_drivers_alarms_bear_on_the_verdict(node, event, reason):
    harmless = {"xids": [13, 31, 43], "readings": {"ecc_uncorrectable_errors_total": 3, "ecc_corrected_errors_total": 99}}
    daemon = node.start(f"{SERVE} {node.scenario(gpu0=harmless, gpu1={'readings': harmless['readings']})}")
    daemon.wait_for_verdict("pass")
    assert daemon.scrape().sum("xids_total", gpu=0) == 3 and daemon.scrape().values("xids_total", xid=79) == [0, 0]
    node.scenario(gpu0=harmless, gpu1=event)
    status = daemon.wait_for(lambda s: s["verdict"] != "pass")
    assert [gpu["reason_code"] for gpu in status["gpus"]] == ["", reason]


@pytest.mark.parametrize(("flag", "limit"), [("", 90), ("--max-temperature 70", 70)])
def test_the_load_pauses_while_a_card_is_too_hot(node, flag, limit):
    def heat(degrees):
        return node.scenario(gpu0={"readings": {"temperature_celsius": degrees, "slowdown_temperature_celsius": 90}})

    daemon = node.start(f"{SERVE} {flag} {heat(limit - 1)}")
    daemon.wait_for_verdict("pass")
    heat(limit)
    daemon.wait_for(lambda s: s["gpus"][0]["state"] == "cooling")
    heat(limit - 2)
    time.sleep(0.7)
    trials = daemon.scrape().sum("trials_total", gpu=0)
    time.sleep(1)
    assert daemon.scrape().sum("trials_total", gpu=0) == trials
    heat(limit - 5)
    wait_until(lambda: daemon.scrape().sum("trials_total", gpu=0) > trials)


def test_workers_run_at_a_lower_priority_than_the_supervisor_and_the_monitor(node):
    daemon = node.start("serve --simulate 1 --kernels rmsd")
    daemon.wait_for_verdict("pass")
    (worker,), (monitor,) = daemon.children("worker"), daemon.children("monitor")
    own, of_monitor, of_worker = (os.getpriority(os.PRIO_PROCESS, pid) for pid in (daemon.pid, monitor, worker))
    assert own == of_monitor and of_worker == min(own + 10, 19)
